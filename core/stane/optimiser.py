"""Minimising the objective over everything but the groups.

The constraint UᵀU = N·I is met by construction. The optimiser moves a free matrix W and weights
v, from which U = W (WᵀW / N)^(-1/2) and V[t,r] = v[t,r] ‖W[:,r]‖² / N. Carrying the length of W's
columns into V lets one node move without rescaling all the others.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from core.stane.blocks import inverted
from core.stane.curvature import rough_curvature
from core.stane.lbfgs import descend
from core.stane.model import Floats, Model, gram_roots
from core.stane.problem import Fit, Problem, axis_sizes

MOST_STEPS = 2000
# Noise alone is worth half a nat for each parameter, so this share of one is far below it.
TOLERANCE = 1e-4
ROUGH = 1e-3  # enough to compare models
_ROUGH_SLACK = 4  # where size loosens both tolerances, the rough one stays this much looser
_FIRST_ROUND, _LONGEST_ROUND = 8, 100  # steps between updates of the preconditioner
_STRIDE = 2.0  # the furthest that one step should move a node, in units of √logit
_LEAST_TURN = 3.0  # times N: the stiffness given to a turn of two axes with equal weights


def minimise(
    problem: Problem,
    model: Model,
    steps: int = MOST_STEPS,
    tolerance: float = TOLERANCE,
    sparse: bool = False,
    weights_only: bool = False,
) -> Fit:
    """Descend from `model`, until a few steps gain under `tolerance` nats per parameter.

    If `sparse`, the zero rows of U stay zero. With `weights_only`, nothing moves but V and beta.
    """
    rough = tolerance >= ROUGH
    least = problem.effort.least_tolerance * (_ROUGH_SLACK if rough else 1)
    nats = max(tolerance, least) * (model.n_parameters + model.n_nodes)
    length = _FIRST_ROUND if rough else 4 * _FIRST_ROUND  # these start nearly there
    while True:
        length = steps if steps < 2 * length else length
        chart = _Chart(problem, model, sparse, weights_only)
        x, values, converged = descend(
            chart.objective, chart.precondition, chart.origin, chart.at_origin, length, nats
        )
        model, steps = chart.model_at(x), steps - length
        if problem.node_effects and not weights_only:
            model = model.centred()
        if converged or not steps:
            pace = 0.0 if converged else -float(np.diff(values[-4:]).mean())
            return Fit(model, values[-1], converged, pace)
        length = min(2 * length, _LONGEST_ROUND)


def race(problem: Problem, starts: Iterable[Model], holder: Fit | None = None) -> list[Fit]:
    """Descend from several starts, dropping each that another heat at its pace would leave behind.

    Returns them all, the winner first and then the later dropped the sooner. The winner may not
    have converged. `holder` is a converged fit that competes too.
    """
    running = [Fit(start, np.inf, False) for start in starts] + ([holder] if holder else [])
    dropped: list[Fit] = []
    for steps, places in problem.effort.heats:
        fits = [f if f.converged else minimise(problem, f.model, steps, ROUGH) for f in running]
        fits.sort(key=lambda fit: fit.objective)
        running = [f for f in fits if f.objective - steps * f.pace <= fits[0].objective][:places]
        dropped = [fit for fit in fits if fit not in running] + dropped
        if len(running) == 1:
            break
    return running + dropped


class _Chart:
    """Free coordinates around one model, as a flat vector: [alpha, Z], W, [beta, v]."""

    def __init__(self, problem: Problem, model: Model, sparse: bool, weights_only: bool) -> None:
        self.problem, self.model = problem, model
        self.origin = _flatten(model)
        self.at_origin = self.objective(self.origin)
        blocks = rough_curvature(problem, model)
        self.snapshots = _inverse(blocks.snapshots, problem.node_effects)
        self.weights_only = weights_only
        if not weights_only:
            nodes, rows, _ = self._split(self.at_origin[1])
            units = np.sqrt(axis_sizes(model)[0] / model.n_nodes)[:, None, :]
            self.nodes = _inverse(_damped(blocks.nodes, nodes, 1.0), problem.node_effects)
            self.rows = inverted(_damped(blocks.rows, rows, units))
            if sparse:
                self.rows *= model.support[:, :, None, None]
            self.turns = blocks.turns + _LEAST_TURN * model.n_nodes

    @cached_property
    def membership(self) -> Floats:
        return self.model.membership

    def model_at(self, x: Floats) -> Model:
        return self._constrain(x)[0]

    def objective(self, x: Floats) -> tuple[float, Floats]:
        model, (W, v, roots, axes, inverse_root, lengths) = self._constrain(x)
        value, gradient = self.problem.value_and_gradient(model)
        # The derivative of M^(-1/2), in M's eigenvectors, is -1 / (s_a s_b (s_a + s_b)).
        inner = axes.mT @ (W.mT @ gradient.U) @ axes
        a, b = roots[:, :, None], roots[:, None, :]
        through_root = axes @ ((inner + inner.mT) / (a * b * (a + b))) @ axes.mT
        through_lengths = 2 * (self.membership @ (gradient.V * v))[:, None, :] * np.eye(v.shape[1])
        dW = gradient.U @ inverse_root + W @ ((through_lengths - through_root) / model.n_nodes)
        return value, _flatten(replace(gradient, U=dW, V=gradient.V * lengths))

    def precondition(self, gradient: Floats) -> Floats:
        nodes, rows, snapshots = self._split(gradient)
        step = np.zeros_like(gradient)
        to_nodes, to_rows, to_snapshots = self._split(step)
        _apply_blocks(self.snapshots, snapshots, to_snapshots)
        if not self.weights_only:
            _apply_blocks(self.nodes, nodes, to_nodes)
            _apply_blocks(self.rows, rows, to_rows)
            # Where two axes have like weights, turning them is a long flat valley.
            U = self.model.U
            torque = U.mT @ rows
            to_rows += U @ ((torque - torque.mT) / self.turns)
        return step

    def _split(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        model = self.model
        first = model.Z.size + model.n_nodes
        second = first + model.U.size
        return (
            x[:first].reshape(model.n_nodes, -1),
            x[first:second].reshape(model.U.shape),
            x[second:].reshape(model.n_snapshots, -1),
        )

    def _constrain(self, x: Floats) -> tuple[Model, tuple[Floats, ...]]:
        nodes, W, snapshots = self._split(x)
        groups, v = self.model.groups, snapshots[:, 1:]
        roots, axes = gram_roots(W)
        inverse_root = axes / roots[:, None, :] @ axes.mT
        lengths = ((axes * roots[:, None, :]) ** 2).sum(axis=2)[groups]
        model = Model(
            nodes[:, 1:], W @ inverse_root, v * lengths, groups, nodes[:, 0], snapshots[:, 0]
        )
        return model, (W, v, roots, axes, inverse_root, lengths)


def _flatten(model: Model) -> Floats:
    nodes = np.concatenate([model.alpha[:, None], model.Z], axis=1)
    snapshots = np.concatenate([model.beta[:, None], model.V], axis=1)
    return np.concatenate([nodes, model.U, snapshots], axis=None)


def _damped(blocks: Floats, gradients: Floats, units: Floats | float) -> Floats:
    """Stiffen each block so that its step stays within `_STRIDE` (Levenberg and Marquardt).

    A node whose edges are all unexpected has almost no curvature, and would be flung far away.
    """
    pull = np.linalg.norm(gradients / units, axis=-1, keepdims=True)
    return blocks + (pull / _STRIDE * units**2)[..., None] * np.eye(blocks.shape[-1])


def _inverse(blocks: Floats, first_is_free: bool) -> Floats:
    first = int(not first_is_free)
    inverse = np.zeros_like(blocks)
    inverse[:, first:, first:] = inverted(blocks[:, first:, first:])
    return inverse


def _apply_blocks(blocks: np.ndarray, vectors: Floats, out: Floats) -> None:
    np.einsum("...ab,...b->...a", blocks, vectors, out=out)
