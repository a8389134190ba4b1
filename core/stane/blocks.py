"""Stacks of small positive definite matrices, on which LAPACK spends most of its time starting."""

import numpy as np

from core.stane.lanes import kernel
from core.stane.model import Floats


def inverted(blocks: Floats) -> Floats:
    """The inverse of each matrix of (..., R, R)."""
    inverses = np.array(blocks, order="C")
    size = blocks.shape[-1]
    _invert(inverses.reshape(inverses.size // max(size * size, 1), size, size))
    return inverses


@kernel
def _invert(blocks: Floats) -> None:
    """Gauss-Jordan elimination in place. A positive definite matrix needs no pivoting."""
    n_blocks, size, _ = blocks.shape
    for n in range(n_blocks):
        for k in range(size):
            pivot, blocks[n, k, k] = 1 / blocks[n, k, k], 1.0
            for c in range(size):
                blocks[n, k, c] *= pivot
            for r in range(size):
                if r != k:
                    factor, blocks[n, r, k] = blocks[n, r, k], 0.0
                    for c in range(size):
                        blocks[n, r, c] -= factor * blocks[n, k, c]
