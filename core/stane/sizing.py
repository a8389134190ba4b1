"""Which likelihood a network gets, and how much memory its fit needs."""

from typing import Literal

from core.network import Outline

# Selection stops here. Real networks gain little past these, and each axis costs time.
SHARED_RANK_CAP = 24
DYNAMIC_RANK_CAP = 8
# A longer series is compared with this many of its snapshots, not with all.
MOST_LANDMARKS = 1000
# Below this many entries an exact pass takes a few hundredths of a second.
_ALWAYS_EXACT = 2e8
# Fetching a sampled pair's two nodes costs about as much as this many entries.
_FETCH_COST = 60
# Pairs without an edge that are sampled for each linked pair, and at least for each node.
_CONTROLS_PER_LINK = 2
_CONTROLS_PER_NODE = 100
# A fit that runs to convergence finds sets of nodes with no sampled pair among them, and piles
# probability there. At 100 that made changes ten times too strong; from 200 it no longer happens.
_LAST_CONTROLS_PER_NODE = 250


def n_controls(n_nodes: int, n_linked: int, last: bool) -> int:
    """How many never-linked pairs the sampled likelihood draws, for the search or its last fit."""
    per_node = _LAST_CONTROLS_PER_NODE if last else _CONTROLS_PER_NODE
    return max(_CONTROLS_PER_LINK * n_linked, per_node * n_nodes)


def likelihood(network: Outline, asked: str) -> Literal["exact", "sampled"]:
    """Sample only where the exact sum is slow and sampling is at least twice as fast."""
    if asked != "auto":
        return "exact" if asked == "exact" else "sampled"
    exact = _all_pairs(network) * network.n_snapshots
    sampled = _sampled_pairs(network, False) * (network.n_snapshots + _FETCH_COST)
    return "sampled" if exact > max(_ALWAYS_EXACT, 2 * sampled) else "exact"


def memory(
    network: Outline, asked: str, ranks: tuple[int | str, int | str], groups: int | str
) -> int:
    """An upper estimate of a fit's peak memory, in bytes."""
    shared = ranks[0] if isinstance(ranks[0], int) else SHARED_RANK_CAP // 2
    dynamic = ranks[1] if isinstance(ranks[1], int) else DYNAMIC_RANK_CAP // 2
    n_groups = groups if isinstance(groups, int) else network.n_snapshots
    bits = network.n_snapshots * 6 // 8 + 1  # edges and masks, for fitting and for validation
    if likelihood(network, asked) == "exact":
        pairs = _all_pairs(network) * bits
    else:
        pairs = _sampled_pairs(network, True) * (bits + 48)
    positions = shared + 1 + n_groups * dynamic  # the optimiser keeps some 60 copies
    curvatures = (shared + 1) ** 2 + n_groups * dynamic**2
    return (
        300_000_000
        + 64 * network.n_snapshots * min(network.n_snapshots, MOST_LANDMARKS)
        + 80 * network.n_edges
        + pairs
        + network.n_nodes * (480 * positions + 64 * curvatures)
    )


def _all_pairs(network: Outline) -> int:
    return network.n_nodes * (network.n_nodes - 1) // 2


def _sampled_pairs(network: Outline, last: bool) -> int:
    """At most: here each edge is taken to be another pair."""
    controls = n_controls(network.n_nodes, network.n_edges, last)
    return min(_all_pairs(network), network.n_edges + controls)
