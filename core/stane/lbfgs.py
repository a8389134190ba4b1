"""Limited-memory BFGS with a preconditioner, which SciPy's does not take."""

from collections.abc import Callable

import numpy as np
from numba import njit

from core.stane.model import Floats

_MEMORY = 20  # real networks have many flat directions; 10 took a quarter more steps
_WINDOW = 5  # progress is judged over this many steps, since single ones vary a lot
_SUFFICIENT = 1e-4  # Armijo's share of the predicted decrease


def descend(
    objective: Callable[[Floats], tuple[float, Floats]],
    precondition: Callable[[Floats], Floats],
    x: Floats,
    at_x: tuple[float, Floats],
    steps: int,
    tolerance: float,
) -> tuple[Floats, list[float], bool]:
    """Return the best point, the values on the way, and whether they settled within `tolerance`.

    `objective` gives the value and the gradient; `precondition` applies a guess at the inverse
    Hessian.
    """
    value, gradient = at_x
    scaled = precondition(gradient)
    # The latest steps, their changes of gradient, and those changes preconditioned.
    history = np.empty((min(steps, _MEMORY), 3, len(x)), dtype=np.float32)
    values, count = [value], 0
    for _ in range(steps):
        direction = _direction(history, count, gradient, scaled)
        slope = float(gradient @ direction)
        if not tolerance / 100 < -slope < np.inf:
            return x, values, bool(np.isfinite(slope))
        length = 1.0 if count else 0.5  # both ends of a pair move, so a whole step overshoots
        while True:
            trial = x + length * direction
            new_value, new_gradient = objective(trial)
            if new_value <= value + _SUFFICIENT * length * slope:
                break
            if -slope * length < tolerance / 100:
                return x, values, True
            parabola = -slope * length / (2 * (new_value - value - slope * length))
            length *= max(0.1, parabola)
        new_scaled = precondition(new_gradient)
        step, change = trial - x, new_gradient - gradient
        if step @ change > 1e-3 * -slope * length:
            latest = history[count % len(history)]
            latest[0], latest[1], latest[2] = step, change, new_scaled - scaled
            count += 1
        x, value, gradient, scaled = trial, new_value, new_gradient, new_scaled
        values.append(value)
        if len(values) > _WINDOW and values[-1 - _WINDOW] - value < tolerance:
            return x, values, True
    return x, values, False


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _dot(a: Floats, b: Floats) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@njit(cache=True, nogil=True, error_model="numpy")
def _direction(history: Floats, count: int, gradient: Floats, scaled: Floats) -> Floats:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    q, direction = gradient.copy(), scaled.copy()
    n_kept = min(count, len(history))
    shares, curvatures = np.empty(n_kept), np.empty(n_kept)
    for age in range(n_kept):
        past = history[(count - 1 - age) % len(history)]
        curvatures[age] = _dot(past[0], past[1])
        shares[age] = share = _dot(past[0], q) / curvatures[age]
        for i in range(len(q)):
            q[i] -= share * past[1, i]
            direction[i] -= share * past[2, i]
    if count:
        past = history[(count - 1) % len(history)]
        direction *= curvatures[0] / _dot(past[1], past[2])
    for age in range(n_kept - 1, -1, -1):
        past = history[(count - 1 - age) % len(history)]
        share = shares[age] - _dot(past[1], direction) / curvatures[age]
        for i in range(len(q)):
            direction[i] += share * past[0, i]
    return -direction
