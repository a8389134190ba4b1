"""Keeping the few highest of very many scores, in compiled code."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.stane.lanes import kernel


class Heaps(NamedTuple):
    """Several min-heaps: `scores[h, 0]` is what a newcomer to heap h must beat."""

    scores: NDArray[np.float32]  # (heaps, size)
    pairs: NDArray[np.int32]  # (heaps, size, 2)

    @classmethod
    def above(cls, floor: float, n_heaps: int, size: int) -> "Heaps":
        scores = np.full((n_heaps, size), floor, dtype=np.float32)
        return cls(scores, np.full((n_heaps, size, 2), -1, dtype=np.int32))

    def best_first(self, heap: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        order = np.argsort(-self.scores[heap], kind="stable")
        order = order[self.pairs[heap, order, 0] >= 0]
        return self.scores[heap, order], self.pairs[heap, order]


@kernel
def offer(heaps: Heaps, heap: int, score: np.float32, i: np.int32, j: np.int32) -> None:
    scores, pairs = heaps
    if score <= scores[heap, 0]:
        return
    at, size = 0, scores.shape[1]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and scores[heap, child + 1] < scores[heap, child]:
            child += 1
        if scores[heap, child] >= score:
            break
        scores[heap, at] = scores[heap, child]
        pairs[heap, at, 0], pairs[heap, at, 1] = pairs[heap, child, 0], pairs[heap, child, 1]
        at = child
    scores[heap, at], pairs[heap, at, 0], pairs[heap, at, 1] = score, min(i, j), max(i, j)
