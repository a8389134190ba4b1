"""Finding where a series steps to a new level and stays there, or leaves its level for one value.

Without steps, a series is taken to be scatter about a level that may wander and may trend, once
any cycle is removed. A step is kept if that account of the series is far less likely without it.
So scatter, drift, a weekly rhythm and a brief spike are not steps.
"""

import math

import numpy as np
from numpy.typing import NDArray

from core.stane.cycles import without_cycle
from core.stane.lanes import kernel
from core.stane.model import Floats, Labels

Mask = NDArray[np.bool_]

_WANDERINGS = (0.0, 0.3, 30.0)  # the variance of the level's move, in units of the scatter's
_STEP_COST = 2.5  # nats beyond the choice of time and size: about one false step in 300 series
_TREND_COST, _WANDERING_COST = 2.0, 1.0  # what BIC would charge on a series of usual length
_CANDIDATES = 40  # the largest jumps, among which steps are sought
_BRIEF = 2  # snapshots: a level that is left again as soon as this was a spike
_SPIKE, _ENOUGH_FOR_SPIKES = 5.0, 12  # robust deviations, and the values needed to judge one
# Spikes are this many times as high as the next highest value, and few: this many, and a twentieth.
# However long a series with heavy tails is, its highest value is seldom that far from the second.
_APART, _FEW = 2.5, 3


class Series:
    """Values at `times`, given by their standard errors and their jumps: NaN where not known."""

    def __init__(self, times: Labels, jumps: Floats, errors: Floats) -> None:
        self.unit, self.unknown = float(np.median(errors)), np.isnan(jumps)
        self.errors = errors / self.unit
        self.jumps = np.nan_to_num(without_cycle(times, jumps / self.unit))
        self.swings = np.abs(np.nan_to_num(jumps / self.unit) - self.jumps)  # the cycle's own

    def steps(self) -> Labels:
        """The positions at which a new level begins."""
        jumps, known = self.jumps, np.flatnonzero(~self.unknown)
        if len(known) < 3 or not jumps.any():
            return np.empty(0, dtype=np.int64)
        noise = np.maximum(self.errors, 1) ** 2
        sizes = np.abs(jumps - np.median(jumps[known])) / np.sqrt(noise[1:] + noise[:-1])
        most = min(len(known) // 2, _CANDIDATES + len(known) // 10)
        candidates = known[np.argsort(-sizes[known], kind="stable")[:most]]
        price = math.log(2 * max(np.ptp(np.r_[0, jumps.cumsum()]), 10) * len(jumps)) + _STEP_COST
        steps = _search(jumps, noise, self.unknown.copy(), candidates, price) & ~self.unknown
        return _lasting(np.flatnonzero(steps) + 1, jumps)

    def spikes(self, least: float) -> Labels:
        """The positions of the few values that lie far, and `least`, beyond both neighbours."""
        if len(self.errors) < _ENOUGH_FOR_SPIKES:
            return np.empty(0, dtype=np.int64)
        rise, fall = self.jumps[:-1], -self.jumps[1:]
        nearer, further = np.sort(np.abs([rise, fall]), axis=0)
        usual = np.maximum(1.48 * np.median(np.abs(rise + fall)) / 2, self.errors[1:-1] * 1.5**0.5)
        heights = nearer / usual * (rise * fall > 0)
        ranked = np.sort(heights)[::-1][: _FEW + len(heights) // 20 + 1]
        lowest = ranked[:-1][ranked[:-1] > np.maximum(_APART * ranked[1:], _SPIKE)]
        tall = (heights >= lowest.min(initial=np.inf)) & (nearer * self.unit > least)
        # It must come at least half way back, and a cycle's swing may itself vary by half.
        larger = np.max([further, self.swings[:-1], self.swings[1:]], axis=0)
        return np.flatnonzero(tall & (nearer > larger / 2)) + 1


def _lasting(steps: Labels, jumps: Floats) -> Labels:
    """Steps in quick succession count as one, at the largest, and only if they do not cancel."""
    kept = []
    for burst in np.split(steps, np.flatnonzero(np.diff(steps) > _BRIEF) + 1) if len(steps) else ():
        net = jumps[burst[0] - 1 : burst[-1]].sum()
        t = burst[np.argmax(jumps[burst - 1] * net)]
        if abs(net) > np.abs(jumps[burst - 1]).max() / 2 and 2 <= t < len(jumps):
            kept.append(t)
    return np.array(kept, dtype=np.int64)


@kernel
def _search(jumps: Floats, noise: Floats, steps: Mask, candidates: Labels, price: float) -> Mask:
    """Add to `steps` the best number of the largest jumps, then add or drop one while it helps."""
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
def _surprise(jumps: Floats, noise: Floats, steps: Mask, price: float) -> float:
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
