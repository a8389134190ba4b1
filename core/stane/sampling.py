"""The pairs of the sampled likelihood, whose cost grows with the edges and not with N².

Every pair that is ever an edge is kept, at every time: its absences are the ones that say most.
The other pairs are drawn at random, and weighted by one over their chance of being drawn, so that
every sum is unbiased (after Raftery, Niu, Hoff and Yeung 2012).

At first that chance grows with the degrees of the two nodes. But a model fitted to such a sample
learns to expect edges at pairs that were not drawn, such as two small airports near each other.
So half of each later sample is drawn where a fitted model, the guide, expects edges.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numba import get_num_threads

from core.network import Network
from core.stane.lanes import (
    WIDTH,
    Lanes,
    inlined,
    kernel,
    load,
    maximum,
    minimum,
    scratch,
    sigmoid,
    store,
    total,
)
from core.stane.model import Floats, Labels, Model
from core.stane.pairs import Pairs, bare_pairs, lane_ends, listed_pairs, tile_starts, unpacked
from core.stane.sizing import n_controls
from core.stane.tiles import Factors, Singles, fill_logits, locate, product_room, value_room

# Added to each degree, as a share of the mean one, so that quiet nodes get enough pairs too.
_LEAST_DEGREE = 0.25
_GUIDE_SNAPSHOTS = 3  # spread over the series; they stand for all
_TEMPER = 0.7  # flattens the guide's logits, to cover the pairs that the next fit may favour
_TILES_AT_ONCE = 1024  # so that temporary arrays stay in cache
_SCANS = 8  # a fixed number, so that the sample does not depend on the threads
_TRIAL_PAIRS = 200_000  # enough to estimate how many pairs the guide would draw
_SCANNED_PER_CONTROL = 100  # looking at a pair costs about a hundredth of fitting to one


def sampled_pairs(
    network: Network,
    snapshots: Labels,
    seed: tuple[int, ...],
    guide: Model | None,
    last: bool = False,
) -> Pairs:
    n, rng = network.n_nodes, np.random.default_rng(seed)
    linked = _distinct(network.edges[:, 1].astype(np.int64) * n + network.edges[:, 2])
    degrees = np.bincount(network.edges[:, 1:].ravel(), minlength=n).astype(np.float64)
    wanted = n_controls(n, len(linked), last) / (2 if guide else 1)
    rates = degrees + _LEAST_DEGREE * degrees.mean()
    rates *= np.sqrt(2 * wanted) / rates.sum()

    drawn = [draw_pairs(rates, rng)]
    if guide:
        times = np.linspace(0, guide.n_snapshots - 1, 2 * _GUIDE_SNAPSHOTS + 1)[1::2]
        guide = guide.at(np.unique(times.round()).astype(np.int64))
        share = min(_SCANNED_PER_CONTROL * wanted / (n * n / 2), 1)
        # At random: a model could learn any regular pattern in the pairs that it is shown.
        diagonals = np.flatnonzero(rng.random(n // 2) < share)
        step = len(drawn[0]) // _TRIAL_PAIRS + 1
        trial = bare_pairs(n, np.r_[0, drawn[0][::step]])  # never empty; 0 is a spare lane
        stands_for = step * share / _chances(trial, rates) * (trial.ends[:, 1] > 0)
        scale = _scale_for(_expectations(trial, Factors.of(trial, guide)), stands_for, wanted)
        everything = bare_pairs(n, None)
        scan = partial(_scan, everything, Factors.of(everything, guide), scale)
        with ThreadPoolExecutor(get_num_threads()) as pool:
            drawn += pool.map(scan, np.array_split(diagonals, _SCANS), rng.random(_SCANS))
    keys = _distinct(np.concatenate([linked, *drawn]))
    del linked, drawn  # the peak of a large fit's memory comes next
    pairs = listed_pairs(network, snapshots, keys)
    chance = _chances(pairs, rates)
    if guide:
        factors = Factors.of(pairs, guide)
        for first in range(0, len(chance), _TILES_AT_ONCE):
            run = slice(first, first + _TILES_AT_ONCE)
            guided = _expectations(pairs._replace(ends=pairs.ends[run]), factors)
            chance[run] += np.minimum(guided * (scale * share), share) * (1 - chance[run])
    chance[unpacked(np.bitwise_or.reduce(pairs.edges, axis=1))] = 1
    return pairs._replace(weights=np.reciprocal(chance, out=chance))


def _scale_for(expectations: Singles, stands_for: Singles, wanted: float) -> float:
    """The factor that turns expectations into chances, each at most 1, that add up to `wanted`."""
    scale = 1.0
    for _ in range(12):
        count = float(np.sum(stands_for * np.minimum(scale * expectations, 1)))
        scale *= min(wanted / (count + 1e-9), 100)
    return scale


@kernel
def _chances(pairs: Pairs, rates: Floats) -> Singles:
    """They take the place of the pairs' weights."""
    for tile, ends in enumerate(pairs.ends):
        for lane in range(WIDTH):
            pairs.weights[tile, lane] = min(rates[ends[0, lane]] * rates[ends[1, lane]], 1)
    return pairs.weights


@inlined
def _expectation(logits: Singles) -> Lanes:
    highest = load(logits, 0)
    for t in range(1, len(logits) // WIDTH):
        highest = maximum(highest, load(logits, t * WIDTH))
    return sigmoid(highest * _TEMPER)


@kernel
def _expectations(pairs: Pairs, factors: Factors) -> Singles:
    values, logits = value_room(pairs, factors), scratch(len(factors.weights))
    products = product_room(len(factors.bounds) - 1, factors.weights)
    result = scratch(len(pairs.ends))
    for tile in range(len(pairs.ends)):
        fill_logits(factors, values, locate(pairs, factors.nodes, tile, values), products, logits)
        store(result, tile * WIDTH, _expectation(logits))
    return result.reshape(-1, WIDTH)


@kernel
def _scan(pairs: Pairs, factors: Factors, scale: float, diagonals: Labels, due: float) -> Labels:
    """Along these diagonals, take a pair each time the chances add up to one more."""
    n = pairs.n_nodes
    values, logits, lanes = factors.nodes, scratch(len(factors.weights)), scratch(1)
    products = product_room(len(factors.bounds) - 1, factors.weights)
    keys: list[int] = []
    taken = np.empty(len(diagonals) * WIDTH, dtype=np.int64)
    for first in range(0, len(pairs.edges), n // 2):
        count = 0
        for diagonal in diagonals:  # a list in here makes numba count references on every turn
            runs = tile_starts(n, first + diagonal)
            fill_logits(factors, values, runs, products, logits)
            chances = minimum(_expectation(logits) * scale, 1.0)
            if total(chances) < due:
                due -= total(chances)
                continue
            store(lanes, 0, chances)
            for lane in range(WIDTH):
                due -= lanes[lane]
                if due <= 0:
                    due += 1
                    i, j = lane_ends(n, runs, lane)
                    taken[count] = i * n + j
                    count += i != j
        keys.extend(taken[:count])
    return np.array(keys)


def draw_pairs(rates: Floats, rng: np.random.Generator) -> Labels:
    """The keys i·N + j of pairs, each drawn with chance min(1, rates[i] rates[j])."""
    order = np.argsort(-rates, kind="stable")
    expected = rates.sum() ** 2 / 2
    room = np.empty(int(expected + 10 * np.sqrt(expected)) + 100, dtype=np.int64)
    return _skip_along(rates[order], order, room, rng)


def _distinct(keys: Labels) -> Labels:
    """In place. `np.unique` hashes, which is many times slower than sorting millions of keys."""
    keys.sort()
    return _without_repeats(keys)


@kernel
def _without_repeats(keys: Labels) -> Labels:
    last = 0
    for key in keys:
        last += key != keys[last]
        keys[last] = key
    return keys[: last + 1]


@kernel
def _skip_along(rates: Floats, nodes: Labels, keys: Labels, rng: np.random.Generator) -> Labels:
    """Skip from one drawn pair to the next, down falling rates (Miller and Hagberg 2011)."""
    n, count = len(rates), 0
    for a in range(n - 1):
        b, bound = a + 1, min(rates[a] * rates[a + 1], 1.0)
        while count < len(keys):
            if bound < 1:
                b += int(min(np.log1p(-rng.random()) / np.log1p(-bound), n))
            if b >= n:
                break
            chance = min(rates[a] * rates[b], 1.0)
            if rng.random() * bound < chance:
                keys[count] = min(nodes[a], nodes[b]) * n + max(nodes[a], nodes[b])
                count += 1
            b, bound = b + 1, chance
    return keys[:count]
