"""How hard a fit searches. It depends on the size of the problem alone, never on the clock."""

from dataclasses import dataclass, replace

import numpy as np

from core.stane.lanes import WIDTH
from core.stane.pairs import Pairs


@dataclass(frozen=True)
class Effort:
    heats: tuple[tuple[int, int], ...]  # of a race among starts: steps, and places in the next
    least_tolerance: float  # in nats per parameter
    pilot_steps: int  # the most; short races need the part that their starts share to be settled
    products: int  # the most multiplications by a residual matrix in finding new axes
    boundary_shifts: tuple[int, ...]  # how far each doubtful boundary is moved on trial
    rounds: int  # the most rounds of improving the groups, or the support
    rivals: int  # other groupings that are taken to convergence
    tries_mus: bool  # whether other values of mu than the usual one are validated


FULL = Effort(((6, 6), (12, 4), (24, 3), (48, 3), (200, 3)), 0.0, 15, 16, (1, 2, 3), 4, 3, True)
# With this much data the groups are seldom in doubt, and a node's position is uncertain by far
# more than the optimiser would still move it.
LEAN = Effort(((6, 2), (12, 1)), 0.01, 100, 12, (), 2, 0, False)
_LEAN_FROM = 5e7  # entries visited: a pass then takes over a hundredth of a second


# A share of the pairs can stand in for all if it leaves each node this many partners, and in each
# group this many edges and as many absent ones.
_ENOUGH_PARTNERS = 200
_ENOUGH_EDGES = 250


def effort_for(pairs: Pairs, share: float) -> Effort:
    if share < 1:  # its optimum is 1 / share - 1 times the noise away from the whole's
        return replace(FULL, least_tolerance=0.005 * (1 / share - 1))
    size = pairs.edges.size * WIDTH / _LEAN_FROM
    return LEAN if size > 1 else replace(FULL, least_tolerance=size * LEAN.least_tolerance / 2)


def scarcer_per_node(pairs: Pairs) -> float:
    """A node's mean number of edges or, if they are fewer, of absent ones. A sample has 0."""
    if pairs.listed:
        return 0.0
    edges = float(np.bitwise_count(pairs.edges & pairs.observed).sum())
    return 2 * min(edges, pairs.n_entries - edges) / pairs.n_nodes


def sufficient_share(n_nodes: int, scarcer_per_group: float) -> float:
    """The share of a large, dense network's pairs that shows its strong structure; else 1."""
    share = max(_ENOUGH_PARTNERS / n_nodes, _ENOUGH_EDGES / max(scarcer_per_group, 1))
    return share if share <= 0.5 else 1.0
