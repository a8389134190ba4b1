"""How hard a fit searches. It depends on the size of the problem alone, never on the clock."""

from dataclasses import dataclass, replace

from core.stane.lanes import WIDTH
from core.stane.pairs import Pairs


@dataclass(frozen=True)
class Effort:
    heats: tuple[tuple[int, int], ...]  # of a race among starts: steps, and places in the next
    least_tolerance: float  # in nats per parameter
    products: int  # the most multiplications by a residual matrix in finding new axes
    boundary_shifts: tuple[int, ...]  # how far each doubtful boundary is moved on trial
    rounds: int  # the most rounds of improving the groups, or the support
    rivals: int  # other groupings that are taken to convergence
    tries_mus: bool  # whether other values of mu than the usual one are validated


FULL = Effort(((6, 6), (12, 4), (24, 3), (48, 3), (200, 3)), 0.0, 16, (1, 2, 3), 4, 3, True)
# With this much data the groups are seldom in doubt, and a node's position is uncertain by far
# more than the optimiser would still move it.
LEAN = Effort(((6, 2), (12, 1)), 0.01, 12, (), 2, 0, False)
_LEAN_FROM = 5e7  # entries visited: a pass then takes over a hundredth of a second


def effort_for(pairs: Pairs) -> Effort:
    size = pairs.edges.size * WIDTH / _LEAN_FROM
    return LEAN if size > 1 else replace(FULL, least_tolerance=size * LEAN.least_tolerance / 2)
