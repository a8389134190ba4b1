"""Scores of predicted probabilities, gathered piece by piece in constant memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from core.errors import InputError
from core.stane.evaluation_result import CalibrationBin
from core.stane.model import Floats

# For the two areas, logits closer than 1/512 count as tied, and so do those beyond ±32.
_BINS_PER_UNIT, _REACH = 512, 32


class Tally:
    def __init__(self) -> None:
        self.counts = np.zeros((2 * _REACH * _BINS_PER_UNIT + 1, 2))  # absent and present, by logit
        self.squared_error = self.loss = 0.0

    def add(self, logits: NDArray[Any], edges: NDArray[np.bool_], weights: NDArray[Any]) -> None:
        logits = logits.astype(np.float64)
        bins = np.rint((np.clip(logits, -_REACH, _REACH) + _REACH) * _BINS_PER_UNIT).astype(int)
        self.counts += np.bincount(2 * bins + edges, weights, self.counts.size).reshape(-1, 2)
        wrongness = np.where(edges, -logits, logits)
        self.squared_error += weights @ expit(wrongness) ** 2
        self.loss += weights @ np.logaddexp(0, wrongness)

    def metrics(self) -> tuple[float, float, float, float]:
        """AUROC, AUPR (average precision), the mean squared error and the log-loss."""
        absent, present = self.counts[self.counts.any(axis=1)][::-1].T
        if not absent.any() or not present.any():
            raise InputError(
                "A split hid only edges, or none. Raise the fraction, or hide entries."
            )
        hits, misses, total = present.cumsum(), absent.cumsum(), self.counts.sum()
        auroc = absent @ (hits - present / 2) / (hits[-1] * misses[-1])
        aupr = present @ (hits / (hits + misses)) / hits[-1]
        return auroc, aupr, self.squared_error / total, self.loss / total

    def tenths(self) -> Floats:
        """(3, 10): the entries in each tenth of probability, the edges expected, and those seen."""
        P = expit(np.arange(len(self.counts)) / _BINS_PER_UNIT - _REACH)
        tenth, entries = np.minimum(10 * P, 9).astype(int), self.counts.sum(axis=1)
        return np.array([np.bincount(tenth, w) for w in (entries, entries * P, self.counts[:, 1])])


def calibration(tenths: Floats) -> list[CalibrationBin]:
    return [
        CalibrationBin(predicted=expected / entries, observed=seen / entries, entries=entries)
        for entries, expected, seen in tenths.T
        if entries
    ]
