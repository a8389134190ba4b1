"""Kernels that put one more step in front of a product: P becomes M[t] P.

Row i of P says where the walkers from node i end. Rows are numbered by `local`, which gives a
number to each node that has an edge in the window.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.stability.jit import Stream, helper, kernel, uniform
from core.stability.panel import PANEL, add_panel, load_panel, store_panel, zero_panel
from core.stability.walk import Floats, Ints, Walk

# About a fifth of a second of sparse steps, in multiplications.
_BETWEEN_CHECKS = 100_000_000


class Rows(NamedTuple):
    """Sparse rows in a pool: a row that changes is written anew at the pool's end."""

    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    column: Ints
    value: Floats


@kernel
def order_nodes(walk: Walk, snapshots: Ints) -> tuple[Ints, Ints, Ints]:
    """Number nodes as they first become active: (nodes, local, how many by each step)."""
    local = np.full(len(walk.omega), -1, np.int32)
    nodes = np.empty(len(local), np.int32)
    counts = np.empty(len(snapshots), np.int32)
    n = 0
    for step, t in enumerate(snapshots):
        for row in range(walk.first_row[t], walk.first_row[t + 1]):
            node = walk.source[row]
            if local[node] < 0:
                local[node], nodes[n] = n, node
                n += 1
        counts[step] = n
    return nodes[:n], local, counts


@kernel
def sparse_steps(
    rows: Rows,
    walk: Walk,
    snapshots: Ints,
    local: Ints,
    width: int,
    limit: int,
    full: Floats,
    state: Stream,
) -> tuple[Ints, Floats, int, bool, bool]:
    """Take steps, sampling any row that grows longer than both `limit` and its node's own moves.

    Stops early after `_BETWEEN_CHECKS` products, or when a step leaves more entries than `full`
    has for it. Returns the pool's columns and values, the number of steps taken, whether it
    sampled, and whether it is full.
    """
    start, stop, column, value = rows
    first_move, target, chance = walk.first_move, walk.target, walk.chance
    used = live = work = taken = 0
    for i in range(len(start)):
        used = max(used, stop[i])
        live += stop[i] - start[i]
    total, touched, found = np.zeros(width), np.empty(width + 1, np.int32), np.empty(width)
    bounds = np.empty(len(start) + 1, np.int64)
    sampled = False
    for t in snapshots:
        first, last = walk.first_row[t], walk.first_row[t + 1]
        needed = 0
        for row in range(first, last):
            reach = 0
            for move in range(first_move[row], first_move[row + 1]):
                reach += stop[local[target[move]]] - start[local[target[move]]]
            needed += min(reach, width, max(limit, first_move[row + 1] - first_move[row]))
            work += reach
        if used + needed > len(column):
            column, value = _compact(Rows(start, stop, column, value), live + live // 2 + needed)
            used = live

        bounds[0] = used
        for row in range(first, last):
            n = 0
            for move in range(first_move[row], first_move[row + 1]):
                j, p = local[target[move]], chance[move]
                for entry in range(np.uint64(start[j]), np.uint64(stop[j])):
                    c = np.uint32(column[entry])
                    touched[n] = c
                    n += total[c] == 0
                    total[c] += p * value[entry] + 1e-300  # never 0, or c would be listed twice
            for k in range(n):
                c = np.uint32(touched[k])
                found[k], total[c] = total[c], 0
            room = max(limit, first_move[row + 1] - first_move[row])
            if n > room:
                sampled = True
                n = _sample(found, touched, n, room, uniform(state))
            for k in range(n):
                column[np.uint64(used + k)], value[np.uint64(used + k)] = touched[k], found[k]
            used += n
            bounds[row - first + 1] = used
        for k in range(last - first):
            i = local[walk.source[first + k]]
            live += bounds[k + 1] - bounds[k] - (stop[i] - start[i])
            start[i], stop[i] = bounds[k], bounds[k + 1]

        taken += 1
        if live > full[taken - 1] or work > _BETWEEN_CHECKS:
            break
    return column, value, taken, sampled, live > full[taken - 1]


@helper
def _compact(rows: Rows, size: int) -> tuple[Ints, Floats]:
    column, value = np.empty(size, np.int32), np.empty(size)
    used = 0
    for i in range(len(rows.start)):
        start, rows.start[i] = rows.start[i], used
        for entry in range(start, rows.stop[i]):
            column[used], value[used] = rows.column[entry], rows.value[entry]
            used += 1
        rows.stop[i] = used
    return column, value


@helper
def _sample(values: Floats, columns: Ints, n: int, room: int, offset: float) -> int:
    """Cut a row to `room` entries, keeping its sum and the expected value of every entry.

    Large entries stay as they are. The others are laid end to end and sampled at equal spaces.
    """
    large, spacing = 2.0, 1 / room
    for _ in range(2):
        large, n_large, small_mass = spacing, 0, 0.0
        for k in range(n):
            n_large += values[k] > large
            small_mass += values[k] * (values[k] <= large)
        spacing = small_mass / max(1, room - n_large)
    kept, passed, density = np.uint64(0), 0, 1 / max(spacing, 1e-300)
    for k in range(n):
        small = values[k] <= large
        offset += values[k] * density * small
        hits = min(int(offset), room - n_large) - passed
        passed += hits
        value = hits * spacing + values[k] * (not small)
        columns[kept], values[kept] = columns[k], value
        kept += np.uint64(value > 0)
    return int(kept)


def to_dense(rows: Rows, width: int) -> Floats:
    """Rows hold whole panels and begin on cache lines, an odd number apart so as not to collide."""
    n, stride = len(rows.start), (width + PANEL - 1) // PANEL * PANEL + 8
    memory = np.zeros(n * stride + 8)  # not in a kernel: only NumPy asks for large memory pages
    skip = -memory.ctypes.data % 64 // 8
    return _fill(memory[skip : skip + n * stride].reshape(n, stride), rows)


@kernel
def _fill(matrix: Floats, rows: Rows) -> Floats:
    for i in range(len(rows.start)):
        for entry in range(rows.start[i], rows.stop[i]):
            matrix[i, rows.column[entry]] = rows.value[entry]
    return matrix


@kernel
def dense_steps(matrix: Floats, walk: Walk, snapshots: Ints, local: Ints, width: int) -> None:
    """Take several steps in place. `matrix` comes from `to_dense`."""
    first_move, target, chance = walk.first_move, walk.target, walk.chance
    mixed = np.empty((len(matrix), PANEL))
    for left in range(0, width, PANEL):
        for t in snapshots:
            first, last = walk.first_row[t], walk.first_row[t + 1]
            for row in range(first, last):
                total = zero_panel()
                for move in range(np.uint64(first_move[row]), np.uint64(first_move[row + 1])):
                    j = local[np.uint32(target[move])]
                    total = add_panel(total, chance[move], load_panel(matrix, j, left))
                store_panel(mixed, row - first, 0, total)
            for row in range(first, last):
                store_panel(
                    matrix, local[walk.source[row]], left, load_panel(mixed, row - first, 0)
                )
