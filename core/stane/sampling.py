"""The pairs of the sampled likelihood, whose cost grows with the edges and not with N².

Every pair that is ever an edge is kept, at every time: its absences are the ones that say most.
The other pairs are drawn independently, and weighted by one over their chance of being drawn, so
that every sum is unbiased (after Raftery, Niu, Hoff and Yeung 2012). That chance grows with the
degrees of both nodes, as the pair's share of the likelihood does.
"""

import numpy as np

from core.network import Network
from core.stane.lanes import kernel
from core.stane.model import Floats, Labels
from core.stane.pairs import Pairs, listed_pairs
from core.stane.sizing import n_controls

# Added to each degree, as a share of the mean one, so that quiet nodes get enough pairs too.
_LEAST_DEGREE = 0.25


def sampled_pairs(network: Network, snapshots: Labels, seed: tuple[int, ...]) -> Pairs:
    n = network.n_nodes
    linked = _distinct(network.edges[:, 1].astype(np.int64) * n + network.edges[:, 2])
    degrees = np.bincount(network.edges[:, 1:].ravel(), minlength=n).astype(np.float64)
    rates = degrees + _LEAST_DEGREE * degrees.mean()
    wanted = n_controls(network.outline)
    rates *= np.sqrt(2 * wanted) / rates.sum()  # pair (i, j) is drawn with chance rates[i] rates[j]
    order = np.argsort(-rates, kind="stable")
    drawn = _draw(rates[order], order, wanted, np.random.default_rng(seed))
    keys = _distinct(np.concatenate([linked, drawn]))
    weights = np.maximum(1 / (rates[keys // n] * rates[keys % n]), 1).astype(np.float32)
    weights[np.searchsorted(keys, linked)] = 1
    return listed_pairs(network, snapshots, keys, weights)


def _distinct(keys: Labels) -> Labels:
    """`np.unique` hashes, which is many times slower than sorting on millions of keys."""
    keys.sort()
    return keys[np.r_[True, keys[1:] != keys[:-1]]]


@kernel
def _draw(rates: Floats, nodes: Labels, expected: int, rng: np.random.Generator) -> Labels:
    """Skip from one drawn pair to the next, down falling rates (Miller and Hagberg 2011)."""
    n = len(rates)
    keys = np.empty(expected + 10 * int(np.sqrt(expected)) + 100, dtype=np.int64)
    count = 0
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
