"""The pair memory: what a pair's own ties in other snapshots add to a prediction.

A low rank cannot remember single pairs. So to the logit at t is added one shrunken Newton step on
the pair's residuals in its other observed snapshots s, with w = exp(-|t - s| / span):

    Σ w (A - P) / (Σ w P (1 - P) + shrinkage)
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from core.stane.lanes import (
    WIDTH,
    kernel,
    load,
    scratch,
    sigmoid,
    softplus,
    spread,
    store,
    total,
    where,
)
from core.stane.model import Labels, Model
from core.stane.pairs import Bits, Pairs
from core.stane.spec import ModelSpec
from core.stane.tiles import Factors, Singles, fill_logits, locate, product_room, value_room

_SPANS = (0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 16.0, 64.0)
_OFF = 1e6  # a shrinkage that leaves nothing
_SHRINKAGES = (0.125, 0.25, 0.35, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 4.0, 8.0, 32.0, _OFF)
_ENTRIES_TO_CHOOSE_BY = 500_000  # two numbers need no more
_ENTRIES_AT_ONCE = 2**18  # a megabyte of logits stays in cache


class Memory(NamedTuple):
    span: float
    shrinkage: float

    @classmethod
    def of(cls, spec: ModelSpec) -> "Memory":
        """The memory of a resolved spec."""
        if not spec.pair_memory:
            return cls(1.0, np.inf)
        return cls(float(spec.memory_span), float(spec.memory_shrinkage))


def predicted_logits(pairs: Pairs, model: Model, memory: Memory) -> Iterator[tuple[slice, Singles]]:
    """The logits of all the pairs' entries, a run of tiles at a time: (tiles, T, 32)."""
    factors, (n_tiles, n_snapshots) = Factors.of(pairs, model), pairs.edges.shape
    step = max(_ENTRIES_AT_ONCE // (n_snapshots * WIDTH), 1)
    for start in range(0, n_tiles, step):
        stop = min(start + step, n_tiles)
        yield slice(start, stop), _logits(pairs, factors, memory, np.arange(start, stop))


def choose_memory(spec: ModelSpec, pairs: Pairs, scored: Pairs, model: Model) -> Memory:
    """The memory with the least loss on the entries of `scored`, remembering those of `pairs`.

    The two may be the same, since no entry is part of its own memory.
    """
    factors = Factors.of(pairs, model)
    n_tiles = len(pairs.edges)
    count = int(np.bitwise_count(scored.observed).sum())
    share = min(1.0, _ENTRIES_TO_CHOOSE_BY * (10 if pairs.listed else 1) / max(count, 1))
    tiles = np.sort(
        np.random.default_rng(spec.seed).permutation(n_tiles)[: int(share * n_tiles) + 1]
    )

    @cache
    def loss(memory: Memory) -> float:
        return _loss(pairs, scored.observed, tiles, _logits(pairs, factors, memory, tiles))

    spans = _SPANS if spec.memory_span == "auto" else (spec.memory_span,)
    shrinkages = _SHRINKAGES if spec.memory_shrinkage == "auto" else (spec.memory_shrinkage,)
    at, best = None, (len(spans) // 2, len(shrinkages) // 2)
    while at != best:
        at = best
        around = [(at[0] + a, at[1] + b) for a, b in ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 0))]
        around = [(a, b) for a, b in around if 0 <= a < len(spans) and 0 <= b < len(shrinkages)]
        around.append((at[0], len(shrinkages) - 1))
        best = min(around, key=lambda p: loss(Memory(spans[p[0]], shrinkages[p[1]])))
    return Memory(spans[best[0]], shrinkages[best[1]])


@kernel
def _logits(pairs: Pairs, factors: Factors, memory: Memory, tiles: Labels) -> Singles:
    n_snapshots = len(pairs.snapshots)
    values = value_room(pairs, factors)
    products = product_room(len(factors.bounds) - 1, factors.weights)
    logits, work = scratch(n_snapshots), scratch(4 * n_snapshots)
    result = scratch(len(tiles) * n_snapshots)
    fades = np.zeros(n_snapshots + 1, dtype=np.float32)  # from snapshot t - 1 to t
    for t in range(1, n_snapshots):
        fades[t] = np.exp((pairs.snapshots[t - 1] - pairs.snapshots[t]) / memory.span)

    for place, tile in enumerate(tiles):
        fill_logits(factors, values, locate(pairs, factors.nodes, tile, values), products, logits)
        residuals = variances = spread(0.0)
        for t in range(n_snapshots):  # forwards, noting each entry's terms and its sums of the past
            P, seen, at = sigmoid(load(logits, t * WIDTH)), pairs.observed[tile, t], 4 * t * WIDTH
            residual = where(seen, where(pairs.edges[tile, t], 1.0 - P, -P), _NEXT_TO_NOTHING)
            variance = where(seen, P - P * P, 0.0) + _NEXT_TO_NOTHING
            store(work, at, residual)
            store(work, at + WIDTH, variance)
            store(work, at + 2 * WIDTH, residuals)
            store(work, at + 3 * WIDTH, variances)
            residuals = (residuals + residual) * fades[t + 1]
            variances = (variances + variance) * fades[t + 1]
        for t in range(n_snapshots - 1, -1, -1):  # and backwards, with the sums of the future
            at = 4 * t * WIDTH
            pull = residuals + load(work, at + 2 * WIDTH)
            stiffness = variances + load(work, at + 3 * WIDTH) + memory.shrinkage
            store(
                result,
                (place * n_snapshots + t) * WIDTH,
                load(logits, t * WIDTH) + pull / stiffness,
            )
            residuals = (residuals + load(work, at)) * fades[t]
            variances = (variances + load(work, at + WIDTH)) * fades[t]
    return result.reshape(len(tiles), n_snapshots, WIDTH)


_NEXT_TO_NOTHING = 1e-20  # sums that faded all the way would become denormal, and slow


@kernel
def _loss(pairs: Pairs, scored: Bits, tiles: Labels, logits: Singles) -> float:
    result, n_snapshots = 0.0, scored.shape[1]
    for place, tile in enumerate(tiles):
        loss = spread(0.0)
        for t in range(n_snapshots):
            logit = load(logits, (place * n_snapshots + t) * WIDTH)
            loss += where(
                scored[tile, t], softplus(where(pairs.edges[tile, t], -logit, logit)), 0.0
            )
        result += total(loss * load(pairs.weights, tile * WIDTH) if len(pairs.ends) else loss)
    return result
