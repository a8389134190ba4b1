"""Taking a rhythm, such as the week's, out of a series."""

import numpy as np

from core.stane.model import Floats, Labels

_WEEK, _LONGEST_CYCLE = 7, 168  # in days, and in hours


def without_cycle(times: Labels, jumps: Floats) -> Floats:
    """Take out each phase's usual jump, if for some period that cuts the movement by a third.

    The `jumps` from each time to the next are in standard errors, and NaN where not known.
    """
    known = ~np.isnan(jumps)
    n, gaps = int(known.sum()), np.diff(times)
    periods = {*range(2, min((n + 1) // 3, _LONGEST_CYCLE) + 1)}
    periods |= {_WEEK} if n > _WEEK and gaps.sum() + 1 >= 2 * _WEEK else set()
    if not periods:
        return jumps
    best, bar = jumps, _movement(jumps[known] - np.median(jumps[known])) / 1.5
    # A jump over missing times is spread over them, and counts only where a phase has no other.
    spread = np.repeat(jumps / gaps, gaps)
    single = np.where(np.repeat(gaps, gaps) == 1, spread, np.nan)
    for period in sorted(periods) if bar > 1 else ():
        usual = _medians(single, period)
        if np.isnan(usual).any():
            usual = np.nan_to_num(np.where(np.isnan(usual), _medians(spread, period), usual))
        levels = np.r_[0, np.cumsum(usual - usual.mean())][(times - times[0]) % period]
        left = jumps - np.diff(levels) - usual.mean()
        # A median of few values lies on one of them, which flatters a long period.
        if (movement := _movement(left[known] / (1 - period / n))) < bar:
            best, bar = left, movement
    return best


def _movement(jumps: Floats) -> float:
    return float(np.maximum(np.abs(jumps), 1).mean())


def _medians(values: Floats, period: int) -> Floats:
    """Of each phase's values that are not NaN. `np.nanmedian` takes many times as long."""
    padded = np.r_[values, np.full(-len(values) % period, np.nan)]
    by_phase, phases = np.sort(padded.reshape(-1, period), axis=0), np.arange(period)
    counts = np.isfinite(by_phase).sum(axis=0)
    return (by_phase[(counts - 1) // 2, phases] + by_phase[counts // 2, phases]) / 2
