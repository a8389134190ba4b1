"""Finding where a series steps to a new level and stays there.

A jump is judged against the series' own movement from one snapshot to the next, after its trend
and any cycle are taken out. So scatter, drift, a weekly rhythm and a lone spike are not steps.
"""

import numpy as np
from scipy.special import stdtrit

from core.stane.model import Floats, Labels

_DEVIATIONS = 4.0  # how far a jump must stand out, if the series is long enough to know its scatter
_SHORT_SERIES_ALARMS = 1e-3  # the chance of a false step per jump, if it is not
_LEAST_CYCLES = 3
_LONGEST_CYCLE = 168  # a week of hours


def find_steps(series: Floats, errors: Floats) -> Labels:
    """The positions at which a new level begins. `errors` are the values' standard errors."""
    if len(series) < 4:
        return np.empty(0, dtype=np.int64)
    floors = np.hypot(errors[1:], errors[:-1])
    jumps = _without_cycle(np.diff(series), floors)
    levels = np.r_[0, np.cumsum(jumps)]
    # A jump out of a noisy snapshot says little, however large.
    noise = np.maximum(floors, np.median(floors))
    sizes = np.abs(jumps) / noise
    order = np.argsort(-sizes, kind="stable")
    count = _standing_out(sizes[order])
    candidates = np.sort(order[:count]) + 1
    if not count:
        candidates = _level_shifts(levels, noise, sizes)
    steps: list[int] = []
    for t in sorted(candidates, key=lambda t: -sizes[t - 1]):
        # Two jumps in a row the same way are one step that fell in mid-snapshot.
        if _holds(levels, t) and all(abs(t - s) > 1 for s in steps):
            steps.append(t)
    return np.array(sorted(steps), dtype=np.int64)


def _bar(n_others: Labels | int) -> Floats:
    return np.maximum(_DEVIATIONS, stdtrit(n_others, 1 - _SHORT_SERIES_ALARMS / 2))


def _standing_out(sizes: Floats) -> int:
    """The most of the leading sizes, up to half, that all stand out from the rest."""
    counts = np.arange(1, len(sizes) // 2 + 1)
    others = len(sizes) - counts
    movement = np.sqrt(np.cumsum(sizes[::-1] ** 2)[::-1][counts] / others)
    bars = np.maximum(_bar(others) * movement, _DEVIATIONS)
    return int(np.max(counts[sizes[counts - 1] > bars], initial=0))


def _level_shifts(levels: Floats, noise: Floats, sizes: Floats) -> Labels:
    """The step, if any, that no single jump shows but two flat levels explain far best."""
    n = len(levels)
    counts = np.arange(1, n)
    centred = levels - levels.mean()
    explained = np.cumsum(centred)[:-1] ** 2 * n / (counts * (n - counts))
    t = int(explained.argmax())
    left = centred @ centred - explained[t]
    line = np.arange(n) - (n - 1) / 2
    left_by_trend = centred @ centred - (centred @ line) ** 2 / (line @ line)
    scatter = max(left / (n - 2), np.median(noise) ** 2 / 2)
    # Only scatter about a level may be averaged; a wandering series has to show a jump.
    flat = left / (n - 2) < np.mean(np.delete(sizes * noise, t) ** 2)
    clear = explained[t] > (1.5 * _bar(n - 2)) ** 2 * scatter and left_by_trend > left + 9 * scatter
    return np.array([t + 1] if flat and clear else [], dtype=np.int64)


def _holds(levels: Floats, t: int) -> bool:
    """Whether two snapshots on each side stay on their side of the jump's midpoint."""
    if t < 2 or t + 2 > len(levels):
        return False
    sides = (levels[t - 2 : t + 2] - (levels[t - 1] + levels[t]) / 2) * (levels[t] - levels[t - 1])
    return bool(sides[0] < 0 < sides[3])


def _without_cycle(jumps: Floats, floors: Floats) -> Floats:
    """Take out the usual jump: overall or, if that at least halves the movement, by phase."""

    def movement(values: Floats) -> float:
        return float(np.mean(np.maximum(np.abs(values), floors / 2)))

    best = jumps - np.median(jumps)
    bar = movement(best) / 2
    for period in range(2, min((len(jumps) + 1) // _LEAST_CYCLES, _LONGEST_CYCLE) + 1):
        by_phase = np.ma.masked_invalid(np.r_[jumps, np.full(-len(jumps) % period, np.nan)])
        usual = np.ma.median(by_phase.reshape(-1, period), axis=0).data
        left = jumps - np.resize(usual, len(jumps))
        # A median of few values lies on one of them, which flatters a long period.
        if (size := movement(left) / (1 - period / len(jumps))) < bar:
            best, bar = left, size
    return best
