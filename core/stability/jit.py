"""What the kernels share.

Numba's cache does not notice an edit to a helper in another file than its kernel: after one, delete
the `__pycache__` folders of this package.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

# Sums may be reordered so that they vectorise; NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}

kernel = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
# For a function that only kernels call. It is cached as a part of them, and compiles faster.
helper = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
inlined = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)

Stream = NDArray[np.uint64]
"""The one-number state of a stream of random numbers."""


def stream(*key: int) -> Stream:
    """A stream that depends on its key alone, and so on no thread and no order of work."""
    return np.array([hash(key) % 2**64], np.uint64)


@helper
def uniform(state: Stream) -> float:
    """The next number in [0, 1), by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (z >> np.uint64(11)) / 2.0**53
