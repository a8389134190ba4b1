"""Turning each group's axes to where its weights V vary, in one move.

If a group's weights were constant and equal, any rotation of U would fit alike. So only their small
variation fixes the rotation, and descent takes a hundred steps to find it. Here each snapshot gets
a full symmetric matrix of weights, by one Newton step, and Jacobi rotations make those matrices as
nearly diagonal as they can all be at once (Cardoso and Souloumiac 1996).
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from core.stane.likelihood import Probes, Term
from core.stane.model import Floats, Model
from core.stane.problem import Problem

_SWEEPS = 3


def align_axes(problem: Problem, model: Model) -> Model:
    """The model with its axes turned, if that is better."""
    if model.dynamic_rank < 2:
        return model
    matrices = _full_weights(problem, model)
    U, membership = model.U.copy(), model.membership
    for r, s in list(combinations(range(model.dynamic_rank), 2)) * _SWEEPS:
        gap, cross = matrices[:, r, r] - matrices[:, s, s], 2 * matrices[:, r, s]
        angles = np.arctan2(membership @ (2 * gap * cross), membership @ (gap**2 - cross**2)) / 4
        cos, sin = np.cos(angles), np.sin(angles)
        turn = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
        U[:, :, [r, s]] = U[:, :, [r, s]] @ turn
        matrices[:, :, [r, s]] = matrices[:, :, [r, s]] @ turn[model.groups]
        matrices[:, [r, s]] = turn[model.groups].mT @ matrices[:, [r, s]]
    turned = replace(model, U=U, V=np.einsum("trr->tr", matrices).copy())
    return min(model, turned, key=lambda each: problem.value_and_gradient(each)[0])


def _full_weights(problem: Problem, model: Model) -> Floats:
    """(T, R_D, R_D): V on the diagonal, and off it the weight that u_r u_sᵀ + u_s u_rᵀ asks for."""
    U, rank = model.U, model.dynamic_rank
    r, s = np.triu_indices(rank, 1)
    probes = Probes.of(model, Y=np.concatenate([U, U[:, :, r] + U[:, :, s]], axis=2))
    own, joint = np.split(problem.sweep(model, probes=probes).by_snapshot[:, 1:], [rank], axis=1)
    stiffness = problem.sweep(model, Term.VARIANCE, Probes.of(model, Y=U**2)).by_snapshot[:, 1:]
    matrices = model.V[:, :, None] * np.eye(rank)
    step = (own[:, r] + own[:, s] - joint) / (2 * np.sqrt(stiffness[:, r] * stiffness[:, s]) + 1)
    matrices[:, r, s] = matrices[:, s, r] = step
    return matrices
