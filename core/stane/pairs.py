"""A network as the kernels read it: pairs in tiles of 32, with a bit for each snapshot.

The exact likelihood takes every pair. Tile (b, d) then holds the pairs (i, i + d mod N) for the 32
nodes i of block b, so both ends of a tile are runs of consecutive nodes and nothing is listed.
The sampled likelihood, and predictions, list their pairs: down the first lane of every tile, then
down the second. So a tile seldom has a node twice, which would make its sums wait for each other.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.network import Entries, Network
from core.stane.holdout import Holdout, is_hidden, pair_hash
from core.stane.lanes import WIDTH, inlined, kernel, load, spread, total, where
from core.stane.model import Floats, Labels

Bits = NDArray[np.uint32]


class Pairs(NamedTuple):
    """A named tuple, because compiled code can take one."""

    n_nodes: int
    snapshots: Labels  # (T,): the network's index of each snapshot here
    edges: Bits  # (tiles, T)
    observed: Bits  # (tiles, T); an edge counts only where this is set
    ends: NDArray[np.int32]  # (tiles, 2, 32) if the pairs are listed, else empty
    weights: NDArray[np.float32]  # (tiles, 32) if listed: how many pairs each stands for

    @property
    def listed(self) -> bool:
        return len(self.ends) > 0

    @property
    def n_entries(self) -> float:
        """How many observed entries the sums stand for."""
        if not self.listed:
            return float(np.bitwise_count(self.observed).sum())
        return _weighted_count(self.observed, self.weights)

    @property
    def densities(self) -> Floats:
        """(T,): the share of each snapshot's observed pairs that are edges, without weights."""
        return count_bits(self.edges & self.observed) / np.maximum(count_bits(self.observed), 1)

    def without(self, holdout: Holdout) -> "Pairs":
        return self._replace(observed=self.observed & ~_hidden_bits(self, holdout.rule))

    def only(self, holdout: Holdout) -> "Pairs":
        return self._replace(observed=self.observed & _hidden_bits(self, holdout.rule))


def all_pairs(network: Network, snapshots: Labels) -> Pairs:
    n = network.n_nodes
    return _lay_out(network, snapshots, bare_pairs(n, None), partial(_mark_among_all, n))


def listed_pairs(network: Network, snapshots: Labels, keys: Labels) -> Pairs:
    """The pairs with these sorted, distinct keys i·N + j. There is at least one."""
    n = network.n_nodes
    listed = np.diff(np.searchsorted(keys, np.arange(n + 1) * n)) > 0  # as the first of a pair
    return _lay_out(network, snapshots, bare_pairs(n, keys), partial(_mark_among, keys, listed))


def bare_pairs(n_nodes: int, keys: Labels | None) -> Pairs:
    """These pairs, or all, with no snapshots yet. Spare lanes pair node 0 with itself."""
    ends = np.zeros((0 if keys is None else -(-len(keys) // WIDTH), 2, WIDTH), dtype=np.int32)
    if keys is not None:
        _down_the_lanes(keys, n_nodes, ends)
    n_tiles = n_nodes // 2 * -(-n_nodes // WIDTH) if keys is None else len(ends)
    bits, weights = np.empty((n_tiles, 0), np.uint32), np.ones((len(ends), WIDTH), np.float32)
    return Pairs(n_nodes, np.empty(0, np.int64), bits, bits, ends, weights)


def count_bits(bits: NDArray[Any]) -> Floats:
    """(T,): the lanes that are set in each snapshot."""
    return np.bitwise_count(bits).sum(axis=0, dtype=float)


def unpacked(bits: Bits) -> NDArray[np.bool_]:
    """A yes or no for each lane, along a new last axis."""
    lanes = np.unpackbits(bits.astype("<u4").view(np.uint8), bitorder="little")
    return lanes.view(bool).reshape(*bits.shape, WIDTH)


@kernel
def _down_the_lanes(keys: Labels, n_nodes: int, ends: NDArray[np.int32]) -> None:
    for tile in range(len(ends)):
        for lane, place in enumerate(range(tile, len(keys), len(ends))):
            ends[tile, 0, lane], ends[tile, 1, lane] = divmod(keys[place], n_nodes)


def _lay_out(network: Network, snapshots: Labels, bare: Pairs, mark: Callable[..., None]) -> Pairs:
    shape = len(bare.edges), len(snapshots)
    edges, observed = np.zeros(shape, dtype=np.uint32), np.zeros(shape, dtype=np.uint32)
    pairs = bare._replace(snapshots=snapshots, edges=edges, observed=observed)
    columns = np.full(network.n_snapshots, -1)
    columns[snapshots] = np.arange(len(snapshots))
    for bits, entries in ((edges, network.edges), (observed, network.unobserved)):
        mark(bits, _plain(entries), columns)
    _observe_the_rest(pairs, _plain(network.presence))
    return pairs


def _plain(array: NDArray[np.int32]) -> NDArray[np.int32]:
    """A read-only array is another type to numba, and would compile its kernels again."""
    return np.require(array, np.int32, ["C", "W"])


@inlined
def tile_starts(n_nodes: int, tile: int) -> tuple[int, int]:
    """The first node of each run of an unlisted tile. The runs wrap around at N."""
    block, diagonal = divmod(tile, n_nodes // 2)
    return block * WIDTH, block * WIDTH + diagonal + 1


@inlined
def lane_ends(n: int, runs: tuple[int, int], lane: int) -> tuple[int, int]:
    """The two nodes in one lane of an unlisted tile; node 0 twice if the lane is spare."""
    left, right = runs
    last = n // 2 if 2 * (right - left) == n else n  # the longest diagonal meets itself
    i, j = left + lane, right + lane - n * (right + lane >= n)
    return (min(i, j), max(i, j)) if i < last else (0, 0)


@kernel
def list_ends(pairs: Pairs, tile: int) -> NDArray[np.int32]:
    """(2, 32): the two nodes in each lane of a tile. A spare lane has the same node twice."""
    if len(pairs.ends):
        return pairs.ends[tile]
    ends, runs = np.empty((2, WIDTH), dtype=np.int32), tile_starts(pairs.n_nodes, tile)
    for lane in range(WIDTH):
        ends[0, lane], ends[1, lane] = lane_ends(pairs.n_nodes, runs, lane)
    return ends


@kernel
def _mark_among_all(n: int, bits: Bits, entries: Entries, columns: Labels) -> None:
    """Set the bit of each entry whose snapshot is laid out."""
    for e in range(len(entries)):
        column, i, j = columns[np.uint32(entries[e, 0])], entries[e, 1], entries[e, 2]
        left, diagonal = (i, j - i - 1) if 2 * (j - i) <= n else (j, n - j + i - 1)
        if column >= 0:
            tile = np.uintp(left // WIDTH * (n // 2) + diagonal)
            bits[tile, np.uintp(column)] |= np.uint32(1 << left % WIDTH)


def _mark_among(
    keys: Labels, listed: NDArray[np.bool_], bits: Bits, entries: Entries, columns: Labels
) -> None:
    """The same for listed pairs. Sorting the entries is far faster than searching for each."""
    codes = _codes(entries, columns, listed)
    codes.sort()
    _walk_along(keys, bits, codes, len(columns))


@kernel
def _codes(entries: Entries, columns: Labels, listed: NDArray[np.bool_]) -> Labels:
    """A number for each entry that may be laid out, which sorts by pair and then by column."""
    codes, count = np.empty(len(entries), dtype=np.int64), 0
    for e in range(len(entries)):
        column, i, j = columns[entries[e, 0]], entries[e, 1], entries[e, 2]
        codes[count] = (i * len(listed) + j) * len(columns) + column
        count += listed[i] & (column >= 0)
    return codes[:count]


@kernel
def _walk_along(keys: Labels, bits: Bits, codes: Labels, n_columns: int) -> None:
    slot = 0
    for code in codes:
        key, column = divmod(code, n_columns)
        while slot < len(keys) - 1 and keys[slot] < key:
            slot += 1
        if keys[slot] == key:
            lane, tile = divmod(slot, len(bits))
            bits[tile, column] |= np.uint32(1 << lane)


@kernel
def _observe_the_rest(pairs: Pairs, presence: NDArray[np.int32]) -> None:
    """`observed` comes with the unobserved entries. Make it the others whose nodes are present."""
    snapshots = pairs.snapshots
    always = (presence[:, 0] <= snapshots[0]) & (snapshots[-1] <= presence[:, 1])
    for tile in range(len(pairs.observed)):
        ends, row = list_ends(pairs, tile), pairs.observed[tile]
        in_use = 0
        for lane in range(WIDTH):
            i, j = np.uint32(ends[0, lane]), np.uint32(ends[1, lane])
            in_use |= (i != j) << lane
            if not (always[i] and always[j]):
                first = max(presence[i, 0], presence[j, 0])
                last = min(presence[i, 1], presence[j, 1])
                for t in range(len(row)):
                    row[t] |= np.uint32((not first <= snapshots[t] <= last) << lane)
        for t in range(len(row)):
            row[t] = ~row[t] & np.uint32(in_use)


@kernel
def _hidden_bits(pairs: Pairs, rule: tuple[int, int, int]) -> Bits:
    hidden = np.empty_like(pairs.observed)
    hashes = np.empty(WIDTH, dtype=np.uint32)
    for tile in range(len(hidden)):
        ends = list_ends(pairs, tile)
        for lane in range(WIDTH):
            hashes[lane] = pair_hash(rule, ends[0, lane], ends[1, lane])
        for t in range(len(pairs.snapshots)):
            bits = 0
            for lane in range(len(hashes)):
                bits |= is_hidden(rule, hashes[lane], pairs.snapshots[t]) << lane
            hidden[tile, t] = bits
    return hidden


@kernel
def _weighted_count(bits: Bits, weights: NDArray[np.float32]) -> float:
    count = 0.0
    for tile in range(len(bits)):
        summed = spread(0.0)
        for t in range(bits.shape[1]):
            summed += where(bits[tile, t], 1.0, 0.0)
        count += total(summed * load(weights, tile * WIDTH))
    return count
