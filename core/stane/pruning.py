"""Taking from a model the axes that it would miss least."""

from dataclasses import replace

import numpy as np

from core.stane.curvature import rough_curvature
from core.stane.model import Floats, Model
from core.stane.problem import Problem


def prune(problem: Problem, model: Model, shared_rank: int, dynamic_rank: int) -> Model:
    """Lower the ranks to these, where they are higher."""
    _, axes, worth = _worths(problem, model)
    kept = np.argsort(-worth, axis=1, kind="stable")[:, :dynamic_rank]
    return replace(
        model,
        Z=model.Z @ axes[:, :shared_rank],
        U=np.take_along_axis(model.U, kept[:, None, :], axis=2),
        V=np.take_along_axis(model.V, kept[model.groups], axis=1),
    )


def weakest_axis(problem: Problem, model: Model) -> float:
    """The least chi-square of any axis, of Z or of a group's U."""
    shared, _, dynamic = _worths(problem, model)
    return float(np.r_[shared, dynamic.ravel()].min(initial=np.inf))


def _worths(problem: Problem, model: Model) -> tuple[Floats, Floats, Floats]:
    """The chi-squares of Z's principal axes, those axes, and the chi-squares (K, R_D) of U's."""
    blocks = rough_curvature(problem, model)
    variances = blocks.nodes[:, 0, :1]
    spreads, axes = np.linalg.eigh((variances * model.Z).T @ model.Z)
    dynamic = model.membership @ (model.V**2 * weight_information(problem, blocks.snapshots))
    return spreads[::-1] ** 2 / (2 * variances.sum()), axes[:, ::-1], dynamic


def weight_information(problem: Problem, snapshots: Floats) -> Floats:
    """(T, R_D): the curvature in each V[t,r], less what beta[t] could make up for."""
    own = np.einsum("trr->tr", snapshots)[:, 1:]
    return own - problem.node_effects * snapshots[:, 0, 1:] ** 2 / snapshots[:, :1, 0]
