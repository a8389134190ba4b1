"""The steps that compiled code takes on one tile of 32 pairs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.stane.lanes import (
    LINE,
    WIDTH,
    Lanes,
    accumulate_product,
    aligned,
    inlined,
    kernel,
    load,
    prefetch,
    scratch,
    spread,
    store,
)
from core.stane.model import Floats, Labels, Model
from core.stane.pairs import Pairs, tile_starts
from core.stane.squares import SQUARE, gather_square

Singles = NDArray[np.float32]
Places = NDArray[np.uint32]

# A group's axes are handled four at a time, which is what fits in registers. Before them comes a
# constant axis whose weight is beta, and after them as many zeros as make whole fours.
STEP = 4


class Factors(NamedTuple):
    """A model as the kernels read it."""

    nodes: Singles  # each node's alpha, 1, Z, U and probes; one row per value if pairs are unlisted
    weights: Singles  # (T, padded): beta, V, zeros
    members: NDArray[np.uint32]  # the snapshots, sorted by group
    bounds: NDArray[np.uint32]  # (K + 1,): where each group begins among them
    shared_rank: int
    places: Places  # see `axis_places`
    n_values: int  # for each node; listed pairs have zeros beyond, to make whole squares

    @classmethod
    def of(cls, pairs: Pairs, model: Model, *probes: Floats) -> "Factors":
        n = model.n_nodes
        parts = (model.alpha[:, None], np.ones((n, 1)), model.Z, model.U, *probes)
        columns = [p.swapaxes(0, 1).reshape(n, -1) if p.ndim == 3 else p for p in parts]
        n_values = sum(column.shape[1] for column in columns)
        if pairs.listed:
            columns.append(np.zeros((n, -n_values % SQUARE)))
        nodes = aligned(n, sum(column.shape[1] for column in columns))
        np.concatenate(columns, axis=1, out=nodes)
        members, bounds = _by_group(model.groups, model.n_groups)
        return cls(
            nodes if pairs.listed else _wrapped(nodes),
            padded(model.beta, model.V),
            members,
            bounds,
            model.shared_rank,
            axis_places(model.n_groups, model.dynamic_rank),
            n_values,
        )


def padded(constant: Floats | float, weights: Floats) -> Singles:
    n_snapshots, rank = weights.shape
    result = np.zeros((n_snapshots, (rank // STEP + 1) * STEP), dtype=np.float32)
    result[:, 0], result[:, 1 : 1 + rank] = constant, weights
    return result


@kernel
def _by_group(groups: Labels, n_groups: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    bounds = np.zeros(n_groups + 1, dtype=np.uint32)
    for k in groups:
        bounds[k] += 1
    for k in range(n_groups):
        bounds[k + 1] += bounds[k]
    members = np.empty(len(groups), dtype=np.uint32)
    for t in range(len(groups) - 1, -1, -1):
        bounds[groups[t]] -= 1
        members[bounds[groups[t]]] = t
    return members, bounds


@kernel
def _wrapped(nodes: Singles) -> Singles:
    """Transpose, and continue past the last node with the first, as far as any tile reaches."""
    n, n_values = nodes.shape
    width = ((n + n // 2) // WIDTH + 2 | 1) * WIDTH  # an odd multiple spreads rows over the cache
    wrapped = scratch(n_values * width // WIDTH).reshape(n_values, width)
    for value in range(n_values):
        for i in range(n):
            wrapped[value, i] = nodes[i, value]
        for i in range(width - n):
            wrapped[value, np.uintp(n + i)] = wrapped[value, i]
    return wrapped


@inlined
def value_room(pairs: Pairs, factors: Factors) -> Singles:
    """Where `locate` leaves the values of a tile's nodes, one row per value."""
    if not len(pairs.ends):
        return factors.nodes
    n_values = factors.nodes.shape[1]
    return scratch(2 * n_values).reshape(n_values, 2 * WIDTH)


@inlined
def product_room(n_groups: int, weights: Singles) -> Singles:
    """Where `multiply_ends` leaves a vector for each group and each column of `weights`."""
    products = scratch(n_groups * weights.shape[1])
    for k in range(n_groups):
        store(products, k * weights.shape[1] * WIDTH, spread(1.0))
    return products


@inlined
def locate(pairs: Pairs, nodes: Singles, tile: int, values: Singles) -> tuple[int, int]:
    """The columns of `values` at which the tile's two runs of nodes begin."""
    if not len(pairs.ends):
        return tile_starts(pairs.n_nodes, tile)
    for column in range(0, 2 * WIDTH, SQUARE):
        for value in range(0, nodes.shape[1], SQUARE):
            gather_square(nodes, pairs.ends, 2 * WIDTH * tile + column, values, value, column)
    # Amid scattered reads, a processor stops fetching even these steady streams ahead by itself.
    for stream in (pairs.edges, pairs.observed):
        for t in range(0, stream.shape[1], LINE):
            prefetch(stream, (tile + 2) * stream.shape[1] + t)
    for lane in range(0, WIDTH, LINE):
        prefetch(pairs.weights, (tile + 2) * WIDTH + lane)
    for lane in range(0, 2 * WIDTH, LINE):
        prefetch(pairs.ends, (tile + 3) * 2 * WIDTH + lane)
    expect(pairs, nodes, min(tile + 1, len(pairs.ends) - 1))
    return 0, WIDTH


@inlined
def expect(pairs: Pairs, by_node: Singles, tile: int) -> None:
    """Start fetching the rows of a listed tile's second ends, which lie anywhere in memory."""
    for value in range(0, by_node.shape[1], LINE):
        for lane in range(WIDTH):
            prefetch(by_node, pairs.ends[np.uintp(tile), 1, lane] * by_node.shape[1] + value)


@kernel
def axis_places(n_groups: int, rank: int) -> Places:
    """Where the vector of each group's each axis lies among the padded ones."""
    places = np.empty(n_groups * rank, dtype=np.uint32)
    for axis in range(len(places)):
        places[axis] = (axis // rank * (rank // STEP + 1) * STEP + 1 + axis % rank) * WIDTH
    return places


@inlined
def multiply_ends(
    values: Singles,
    runs: tuple[int, int],
    first: int,
    places: Places,
    products: Singles,
) -> None:
    """Form U[k,i,r] U[k,j,r] from the rows of `values` that begin at `first`."""
    for axis in range(len(places)):
        at = (first + axis) * values.shape[1]
        store(products, places[axis], load(values, at + runs[0]) * load(values, at + runs[1]))


@inlined
def _four(vectors: Singles, first: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    at = first * WIDTH
    return (
        load(vectors, at),
        load(vectors, at + WIDTH),
        load(vectors, at + 2 * WIDTH),
        load(vectors, at + 3 * WIDTH),
    )


@inlined
def fill_logits(
    factors: Factors, values: Singles, runs: tuple[int, int], products: Singles, logits: Singles
) -> None:
    """Leave the tile's logits in `logits`, a vector per snapshot."""
    _, V, members, bounds, shared_rank, places, _ = factors
    row, n_groups = values.shape[1], len(bounds) - 1
    shared = load(values, runs[0]) + load(values, runs[1])
    for r in range(2, 2 + shared_rank):
        shared += load(values, r * row + runs[0]) * load(values, r * row + runs[1])
    multiply_ends(values, runs, 2 + shared_rank, places, products)
    for step in range(V.shape[1] // STEP):
        r = STEP * step
        for k in range(n_groups):
            a, b, c, d = _four(products, k * V.shape[1] + r)
            for m in range(bounds[k], bounds[k + 1]):
                t = members[m]
                logit = load(logits, t * WIDTH) if step else shared
                logit = logit + a * V[t, r] + b * V[t, r + 1] + c * V[t, r + 2] + d * V[t, r + 3]
                store(logits, t * WIDTH, logit)


@inlined
def sum_terms(
    factors: Factors,
    terms: Singles,
    products: Singles,
    C: Singles,
    by_group: Singles,
    by_snapshot: Singles,
) -> None:
    """Set by_group[k,g] to Σ_t terms[t] C[t,g]; add terms[t] products[k,g] to by_snapshot[t,g]."""
    members, bounds, half = factors.members, factors.bounds, WIDTH // 2
    for step in range(C.shape[1] // STEP):
        g = STEP * step
        for k in range(len(bounds) - 1):
            a, b, c, d = _four(products, k * C.shape[1] + g)
            sum_a = sum_b = sum_c = sum_d = spread(0.0)
            for m in range(bounds[k], bounds[k + 1]):
                t = members[m]
                w = load(terms, t * WIDTH)
                sum_a, sum_b = sum_a + w * C[t, g], sum_b + w * C[t, g + 1]
                sum_c, sum_d = sum_c + w * C[t, g + 2], sum_d + w * C[t, g + 3]
                at = (t * C.shape[1] + g) * half
                accumulate_product(by_snapshot, at, w, a)
                accumulate_product(by_snapshot, at + half, w, b)
                accumulate_product(by_snapshot, at + 2 * half, w, c)
                accumulate_product(by_snapshot, at + 3 * half, w, d)
            at = (k * C.shape[1] + g) * WIDTH
            store(by_group, at, sum_a)
            store(by_group, at + WIDTH, sum_b)
            store(by_group, at + 2 * WIDTH, sum_c)
            store(by_group, at + 3 * WIDTH, sum_d)
