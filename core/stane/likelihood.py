"""One fused pass over the pairs: the negative log-likelihood, and sums that give its derivatives.

Every derivative of the likelihood is a sum over entries of one number per entry, such as the
residual P - A, times a product of node values. So one kernel gives the gradient, the curvature,
and the products with residual matrices that the starts need. It never builds an N×N matrix.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numba import njit, prange

from core.stane.lanes import (
    WIDTH,
    Lanes,
    accumulate,
    aligned,
    decay,
    inlined,
    kernel,
    load,
    log1p,
    scratch,
    sign_bits,
    spread,
    store,
    times_sign,
    total,
    where,
)
from core.stane.model import Floats, Model
from core.stane.pairs import Pairs
from core.stane.squares import SQUARE, scatter_square
from core.stane.tiles import (
    Factors,
    Singles,
    axis_places,
    expect,
    fill_logits,
    locate,
    multiply_ends,
    padded,
    product_room,
    sum_terms,
    value_room,
)

# The work is cut into blocks by its size alone and summed in order, so the bits of the result do
# not depend on the number of threads. Each block has its own copy of the node sums.
_MOST_BLOCKS = 16
_ENTRIES_OF_ONE_BLOCK = 50_000  # beyond it, blocks grow as much in size as in number
_BYTES_OF_COPIES = 32e6
_TILES_IN_SINGLE_PRECISION = 256  # a snapshot's sums move to double precision this often
_FACTORS_PER_LOG = 64  # each is at most 2, so their product stays in range
_GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio: its multiples spread evenly, with no period
_ALL = np.uint32(2**WIDTH - 1)
_LOWER_HALF = np.uint32(2 ** (WIDTH // 2) - 1)


class Term(IntEnum):
    """The number that each observed entry contributes."""

    RESIDUAL = 0  # P - A
    VARIANCE = 1  # P (1 - P)
    LOSS = 2  # the entry's negative log-likelihood


@dataclass(frozen=True)
class Probes:
    """What the terms w[t,i,j] are multiplied by. See `Sums`."""

    X: Floats  # (N, F)
    Y: Floats  # (K, N, G)
    C: Floats  # (T, G)

    @classmethod
    def of(
        cls, model: Model, X: Floats | None = None, Y: Floats | None = None, C: Floats | None = None
    ) -> "Probes":
        """Probes with no columns where none are given, and C = 1 unless it is."""
        X = model.Z[:, :0] if X is None else X
        Y = model.U[:, :, :0] if Y is None else Y
        return cls(X, Y, np.ones((model.n_snapshots, Y.shape[2])) if C is None else C)


@dataclass(frozen=True)
class Sums:
    tile_losses: Floats  # (tiles,)
    by_node: Floats  # (N, F): Σ_t Σ_j w[t,i,j] X[j,f]
    by_group: Floats  # (K, N, G): Σ_{t in k} Σ_j w[t,i,j] C[t,g] Y[k,j,g]
    by_snapshot: Floats  # (T, 1 + G): Σ_{i<j} w[t,i,j], then Σ_{i<j} w[t,i,j] Y[k,i,g] Y[k,j,g]

    @property
    def loss(self) -> float:
        return float(self.tile_losses.sum())


def sweep(
    pairs: Pairs,
    model: Model,
    term: Term = Term.RESIDUAL,
    probes: Probes | None = None,
    share: float = 1.0,
) -> Sums:
    """Visit every observed entry once; or estimate the sums from an even `share` of the tiles.

    The default probes are X = [1, Z], Y = U and C = V. The residual sums are then the gradient:
    `by_node` for [alpha, Z], `by_group` for U, and `by_snapshot` for [beta, V].
    """
    n, n_groups = model.n_nodes, model.n_groups
    if probes is None:
        factors, C, n_shared = Factors.of(pairs, model), model.V, 1 + model.shared_rank
    else:
        factors, C = Factors.of(pairs, model, probes.X, probes.Y), probes.C
        n_shared = probes.X.shape[1]
    n_dynamic, weights = C.shape[1], padded(1.0, C)
    n_sums = n_shared + n_groups * n_dynamic
    shape = (n, n_sums + -n_sums % SQUARE) if pairs.listed else (n_sums, factors.nodes.shape[1])
    copies = _BYTES_OF_COPIES // (4 * math.prod(shape) + 1)
    most = min(math.sqrt(share * pairs.edges.size * WIDTH / _ENTRIES_OF_ONE_BLOCK), copies)
    n_blocks = 2 ** int(math.log2(min(max(most, 2), _MOST_BLOCKS)))
    sums = np.zeros(len(pairs.edges)), aligned(n_blocks, *shape), np.zeros((n_blocks, weights.size))
    _sweep(pairs, factors, weights, (n_shared, n_dynamic), int(term), share, sums)
    nodes, snapshots = _add_blocks(pairs, *sums[1:])
    by_group = nodes[:, n_shared:n_sums].reshape(n, n_groups, n_dynamic).swapaxes(0, 1)
    return Sums(sums[0], nodes[:, :n_shared], by_group, snapshots[:, : 1 + n_dynamic])


@inlined
def _link(
    pairs: Pairs, tile: int, term: int, whole: bool, share: float, terms: Singles, decays: Singles
) -> Lanes:
    """Replace the logits in `terms` with the terms, and return each pair's loss.

    With e = exp(-|x|) and miss = [x > 0] - A, an entry's loss is miss·x + log(1 + e). One log
    serves a product of many (1 + e), which is kept less 1 so that tiny losses are not rounded away.
    A `whole` tile has no unobserved entry.
    """
    edges, observed = pairs.edges, pairs.observed
    n_snapshots, row = edges.shape[1], np.uintp(tile)
    weight = load(pairs.weights, tile * WIDTH) if len(pairs.ends) else spread(1.0)
    weight *= 1 / share
    for t in range(n_snapshots):  # a loop of its own: a processor overlaps short turns better
        store(decays, t * WIDTH, decay(load(terms, t * WIDTH)))
    loss = spread(0.0)
    for first in range(0, n_snapshots, _FACTORS_PER_LOG):
        product = spread(0.0)
        for t in range(np.uintp(first), np.uintp(min(first + _FACTORS_PER_LOG, n_snapshots))):
            at = np.intp(t) * WIDTH
            x, e = load(terms, at), load(decays, at)
            guess = where(sign_bits(x), 0.0, weight)
            miss = where(edges[row, t], guess - weight, guess)
            if not whole:
                e, miss = where(observed[row, t], e, 0.0), where(observed[row, t], miss, 0.0)
            loss += miss * x
            product = product * (e + 1.0) + e
            if term == Term.RESIDUAL:
                store(terms, at, miss - times_sign(e / (e + 1.0), x) * weight)
            elif term == Term.VARIANCE:
                store(terms, at, e / ((e + 1.0) * (e + 1.0)) * weight)
            else:
                store(terms, at, miss * x + log1p(e) * weight)
        loss += log1p(product) * weight
    return loss


@kernel
def _sweep_tiles(
    pairs: Pairs,
    factors: Factors,
    C: Singles,
    n_probes: tuple[int, int],
    term: int,
    share: float,
    tiles: tuple[int, int],
    losses: Floats,
    node_sums: Singles,
    snapshot_sums: Floats,
) -> None:
    n_shared, n_dynamic = n_probes
    n_groups, listed = len(factors.bounds) - 1, len(pairs.ends) > 0
    n_sums = n_shared + n_groups * n_dynamic
    values = value_room(pairs, factors)
    sums = scratch(2 * node_sums.shape[1]).reshape(-1, 2 * WIDTH) if listed else node_sums
    row, first_probe = values.shape[1], factors.n_values - n_sums
    products = product_room(n_groups, factors.weights)
    own_probes = first_probe > 1
    probe_products = product_room(n_groups, C) if own_probes else products
    terms, decays = scratch(len(C)), scratch(len(C))
    by_group, by_snapshot = scratch(n_groups * C.shape[1]), scratch(C.size)

    places = axis_places(n_groups, n_dynamic)
    chosen = [
        tile for tile in range(tiles[0], tiles[1]) if np.uint32(tile * _GOLDEN) < share * 2**32
    ]
    for count, tile in enumerate(chosen, 1):
        runs = locate(pairs, factors.nodes, tile, values)
        fill_logits(factors, values, runs, products, terms)
        seen = _ALL
        for t in range(len(C)):
            seen &= pairs.observed[np.uintp(tile), t]
        if term == Term.RESIDUAL and seen == _ALL:  # constants give usual cases loops of their own
            losses[tile] = total(_link(pairs, tile, Term.RESIDUAL, True, share, terms, decays))
        elif term == Term.RESIDUAL:
            losses[tile] = total(_link(pairs, tile, Term.RESIDUAL, False, share, terms, decays))
        else:
            losses[tile] = total(_link(pairs, tile, term, False, share, terms, decays))
        if listed:
            expect(pairs, node_sums, tile)
        if own_probes:
            multiply_ends(values, runs, first_probe + n_shared, places, probe_products)
        sum_terms(factors, terms, probe_products, C, by_group, by_snapshot)

        by_pair = spread(0.0)
        for k in range(n_groups):
            by_pair += load(by_group, k * C.shape[1] * WIDTH)
        for f in range(n_shared, n_sums):
            w = load(by_group, places[f - n_shared])
            _credit(sums, f * row, values, (first_probe + f) * row, runs, w)
        for f in range(n_shared):
            _credit(sums, f * row, values, (first_probe + f) * row, runs, by_pair)
        if listed:
            _scatter(pairs, sums, tile, node_sums)
        if count % _TILES_IN_SINGLE_PRECISION == 0 or count == len(chosen):
            for f in range(len(snapshot_sums)):
                snapshot_sums[f] += total(where(_LOWER_HALF, load(by_snapshot, f * WIDTH // 2), 0))
            for f in range(C.size // 2):
                store(by_snapshot, f * WIDTH, spread(0.0))


@inlined
def _credit(
    sums: Singles, to: int, values: Singles, probe: int, runs: tuple[int, int], w: Lanes
) -> None:
    """Add to each end of each pair its term times the other end's probe."""
    accumulate(sums, to + runs[0], w * load(values, probe + runs[1]))
    accumulate(sums, to + runs[1], w * load(values, probe + runs[0]))


@inlined
def _scatter(pairs: Pairs, sums: Singles, tile: int, node_sums: Singles) -> None:
    """Add a listed tile's sums to its nodes, and clear them."""
    for column in range(0, 2 * WIDTH, SQUARE):
        for f in range(0, len(sums), SQUARE):
            scatter_square(node_sums, pairs.ends, 2 * WIDTH * tile + column, sums, f, column)
    for vector in range(2 * len(sums)):
        store(sums, vector * WIDTH, spread(0.0))


@njit(cache=True, nogil=True, parallel=True)
def _sweep(
    pairs: Pairs,
    factors: Factors,
    C: Singles,
    n_probes: tuple[int, int],
    term: int,
    share: float,
    sums: tuple[Floats, Singles, Floats],
) -> None:
    losses, node_sums, snapshot_sums = sums
    n_blocks = len(node_sums)
    for block in prange(n_blocks):
        tiles = block * len(losses) // n_blocks, (block + 1) * len(losses) // n_blocks
        by_node, by_snapshot = node_sums[block], snapshot_sums[block]
        _sweep_tiles(pairs, factors, C, n_probes, term, share, tiles, losses, by_node, by_snapshot)


@kernel
def _add_blocks(pairs: Pairs, node_sums: Singles, snapshot_sums: Floats) -> tuple[Floats, Floats]:
    n = pairs.n_nodes
    n_blocks, rows, columns = node_sums.shape
    summed = np.zeros((rows, columns))
    for block in range(n_blocks):
        for a in range(rows):
            for b in range(columns):
                summed[a, b] += node_sums[block, a, b]
    nodes = summed
    if not len(pairs.ends):
        nodes = np.empty((n, len(summed)))
        for f in range(len(summed)):
            for i in range(columns - 1, n - 1, -1):
                summed[f, i - n] += summed[f, i]
            for i in range(n):
                nodes[i, f] = summed[f, i]
    return nodes, snapshot_sums.sum(axis=0).reshape(len(pairs.snapshots), -1)
