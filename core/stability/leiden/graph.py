"""The problem that the optimiser is given, and the small tools of its steps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.stability.jit import Stream, helper, uniform
from core.stability.partitions import Labels
from core.stability.walk import Floats, Ints

Singles = NDArray[np.float32]

# A move must gain this share of the sums that it is read from, or it may be rounding error.
TOLERANCE = 1e-5
MAX_SWEEPS = 50

_NO_ROWS = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32)


class Graph(NamedTuple):
    """The gain from putting two nodes together, which is symmetric and 0 for a node with itself.

    It is `dense[i, j]`; or, if that is empty, a sparse weight - omega[i] q[j] - q[i] omega[j].
    """

    n: int
    dense: Singles
    first: NDArray[np.int64]  # node i has the entries first[i]:first[i + 1]
    neighbour: Ints
    weight: Singles
    omega: Floats
    q: Floats


def dense_graph(gains: Singles) -> Graph:
    return Graph(len(gains), gains, *_NO_ROWS, np.empty(0), np.empty(0))


def sparse_graph(
    first: NDArray[np.int64], neighbour: Ints, weight: Singles, omega: Floats, q: Floats
) -> Graph:
    return Graph(len(omega), np.empty((0, 0), np.float32), first, neighbour, weight, omega, q)


@helper
def count_to(n: int) -> Ints:
    numbers = np.empty(n, np.int32)
    for i in range(n):
        numbers[i] = i
    return numbers


@helper
def shuffled(n: int, state: Stream) -> Ints:
    order = np.empty(n, np.int32)
    for i in range(n):
        j = int(uniform(state) * (i + 1))
        order[i] = order[j]
        order[j] = i
    return order


@helper
def renumber(labels: Labels) -> int:
    """Number labels below len(labels) from 0, in place, and count them."""
    number = np.zeros(len(labels), np.int32)
    count = 0
    for i, label in enumerate(labels):
        if not number[label]:
            count += 1
            number[label] = count
        labels[i] = number[label] - 1
    return count
