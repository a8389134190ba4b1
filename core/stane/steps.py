"""Finding where a series steps to a new level and stays there.

Without steps, a series is taken to be scatter about a level that may wander and may trend, once
any cycle is removed. A step is kept if that account of the series is far less likely without it.
So scatter, drift, a weekly rhythm and a brief spike are not steps.
"""

import math

import numpy as np
from numpy.typing import NDArray

from core.stane.lanes import kernel
from core.stane.model import Floats, Labels

_WANDERINGS = (0.0, 0.3, 30.0)  # the variance of the level's move, in units of the scatter's
_STEP_COST = 2.5  # nats beyond the choice of time and size: about one false step in 300 series
_TREND_COST, _WANDERING_COST = 2.0, 1.0  # what BIC would charge on a series of usual length
_CANDIDATES = 40  # the largest jumps, among which steps are sought
_BRIEF = 2  # snapshots: a level that is left again as soon as this was a spike
_SPIKE, _ENOUGH_FOR_SPIKES = 5.0, 12  # robust deviations, and the values needed to judge one
_WEEK, _LONGEST_CYCLE = 7, 168  # in days, and in hours


def find_steps(series: Floats, errors: Floats) -> Labels:
    """The positions at which a new level begins. `errors` are the values' standard errors."""
    if len(series) < 4 or np.ptp(series) == 0:
        return np.empty(0, dtype=np.int64)
    unit = float(np.median(errors))
    noise = np.maximum(errors / unit, 1) ** 2
    jumps = _without_cycle(np.diff(series) / unit)
    sizes = np.abs(jumps - np.median(jumps)) / np.sqrt(noise[1:] + noise[:-1])
    candidates = np.argsort(-sizes, kind="stable")[
        : min(len(jumps) // 2, _CANDIDATES + len(jumps) // 10)
    ]
    price = math.log(2 * max(np.ptp(np.r_[0, jumps.cumsum()]), 10) * len(jumps)) + _STEP_COST
    steps = np.flatnonzero(_search(jumps, noise, candidates, price)) + 1
    return _lasting(steps, jumps)


def find_spikes(series: Floats, errors: Floats, least: float) -> Labels:
    """The positions of values that lie far, and at least `least`, beyond both their neighbours."""
    if len(series) < _ENOUGH_FOR_SPIKES:
        return np.empty(0, dtype=np.int64)
    unit = float(np.median(errors))
    jumps = _without_cycle(np.diff(series) / unit) * unit
    rise, fall = jumps[:-1], -jumps[1:]
    heights = np.abs(rise + fall) / 2
    usual = np.maximum(1.48 * np.median(heights), errors[1:-1] * math.sqrt(1.5))
    sharp = (rise * fall > 0) & (np.minimum(np.abs(rise), np.abs(fall)) > least)
    return np.flatnonzero(sharp & (heights > _SPIKE * usual)) + 1


def _lasting(steps: Labels, jumps: Floats) -> Labels:
    """Steps in quick succession count as one, at the largest, and only if they do not cancel."""
    kept = []
    for burst in np.split(steps, np.flatnonzero(np.diff(steps) > _BRIEF) + 1) if len(steps) else ():
        net = jumps[burst[0] - 1 : burst[-1]].sum()
        t = burst[np.argmax(jumps[burst - 1] * net)]
        if abs(net) > np.abs(jumps[burst - 1]).max() / 2 and 2 <= t < len(jumps):
            kept.append(t)
    return np.array(kept, dtype=np.int64)


def _without_cycle(jumps: Floats) -> Floats:
    """Take out each phase's usual jump, if for some period that cuts the movement by a third."""
    n = len(jumps)
    best, bar = jumps, np.maximum(np.abs(jumps - np.median(jumps)), 1).mean() / 1.5
    periods = {*range(2, min((n + 1) // 3, _LONGEST_CYCLE) + 1), *([_WEEK] * (n + 1 >= 2 * _WEEK))}
    for period in sorted(periods) if bar > 1 else ():
        by_phase = np.sort(np.r_[jumps, np.full(-n % period, np.inf)].reshape(-1, period), axis=0)
        counts, phases = np.isfinite(by_phase).sum(axis=0), np.arange(period)
        medians = (by_phase[(counts - 1) // 2, phases] + by_phase[counts // 2, phases]) / 2
        left = jumps - np.resize(medians, n)
        # A median of few values lies on one of them, which flatters a long period.
        if (movement := np.maximum(np.abs(left) / (1 - period / n), 1).mean()) < bar:
            best, bar = left, movement
    return best


@kernel
def _search(jumps: Floats, noise: Floats, candidates: Labels, price: float) -> NDArray[np.bool_]:
    """Start from the best number of the largest jumps, then add or drop one while that helps."""
    steps = np.zeros(len(jumps), dtype=np.bool_)
    least, count = _surprise(jumps, noise, steps, price), 0
    for n, t in enumerate(candidates):
        steps[t] = True
        cost = _surprise(jumps, noise, steps, price)
        if cost < least:
            least, count = cost, n + 1
    for t in candidates[count:]:
        steps[t] = False
    while True:
        best = -1
        for t in candidates:
            steps[t] = not steps[t]
            cost = _surprise(jumps, noise, steps, price)
            if cost < least:
                least, best = cost, t
            steps[t] = not steps[t]
        if best < 0:
            return steps
        steps[best] = not steps[best]


@kernel
def _surprise(jumps: Floats, noise: Floats, steps: NDArray[np.bool_], price: float) -> float:
    """The negative log-likelihood of the jumps, under the best wandering, trend and scale.

    Neighbouring jumps share one value's scatter, so their covariance is tridiagonal. This whitens
    them, and a constant for the trend, by its Cholesky factor. A step frees its jump altogether.
    """
    least = np.inf
    for wandering in _WANDERINGS:
        yy = xy = xx = log_det = x = y = 0.0
        variance, count = np.inf, 0
        for t in range(len(jumps)):
            if steps[t]:
                variance = np.inf
                continue
            carry = noise[t] / variance
            x, y = 1 + carry * x, jumps[t] + carry * y
            variance = noise[t] + noise[t + 1] + wandering - carry * noise[t]
            yy, xy, xx = yy + y * y / variance, xy + x * y / variance, xx + x * x / variance
            log_det, count = log_det + math.log(variance), count + 1
        for squares, charge in ((yy, 0.0), (yy - xy * xy / xx, _TREND_COST)):
            # The scale cannot be less than the standard errors allow.
            scale = max(squares / max(count - 1 - (charge > 0), 0.5), 2 / (2 + wandering))
            fit = (count * math.log(2 * math.pi * scale) + log_det + squares / scale) / 2
            least = min(
                least,
                fit + charge + _WANDERING_COST * (wandering > 0) + price * (len(jumps) - count),
            )
    return least
