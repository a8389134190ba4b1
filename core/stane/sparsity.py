"""Sparse STANE: the group MCP on the rows of U (the paper's eqs. 6 and 9), then a refit.

A row's length is measured in its own standard errors. Otherwise one threshold would keep the noisy
rows of nodes with few edges, and drop the small but certain rows of busy ones.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from core.stane.curvature import curvature
from core.stane.model import Floats, Model, orthonormal
from core.stane.optimiser import ROUGH, minimise
from core.stane.problem import Fit, Problem, axis_sizes

_SWEEPS = 3
_REFIT_STEPS = 30
_FURTHEST = 1.25  # times the furthest node: a row with next to no curvature would be flung far away
# Rows fall plainly into two kinds if their evidence has a gap of this ratio, with no more than
# this share of strays between it and the rows that chance explains.
_GAP, _STRAYS = 1.25, 0.05


def sparsify(problem: Problem, model: Model, mu: float, gamma: float, tolerance: float) -> Fit:
    for _ in range(problem.effort.rounds if model.dynamic_rank else 0):
        before = model.support
        support, rows = _threshold_rows(problem, model, mu, gamma)
        model = minimise(
            problem, _with_rows(model, rows, support), _REFIT_STEPS, ROUGH, sparse=True
        ).model
        if np.array_equal(model.support, before):
            break
    return minimise(problem, model, tolerance=tolerance, sparse=True)


def usual_mu(problem: Problem, model: Model) -> float:
    """A mu in a plain gap between the rows, or else one that lets about one row in by chance."""
    if not model.dynamic_rank:
        return 0.0
    evidence = _newton_rows(problem, model, curvature(problem, model).rows)[1]
    mu = np.sqrt(chdtri(model.dynamic_rank, 1 / evidence.size))
    beyond = np.sort(evidence[evidence > mu])
    lowest = np.r_[mu, beyond[: int(_STRAYS * len(beyond)) + 1]]
    ratios = lowest[1:] / lowest[:-1]
    if ratios.max(initial=1) > _GAP:
        mu = lowest[ratios.argmax()] * min(np.sqrt(ratios.max()), 2)
    return round(float(mu), 2)


def mcp_shrinkage(lengths: Floats, mu: float, gamma: float) -> Floats:
    """The factor by which eq. 9 multiplies a row of each length."""
    return np.clip((1 - mu / np.maximum(lengths, 1e-300)) / (1 - 1 / gamma), 0, 1)


def _threshold_rows(
    problem: Problem, model: Model, mu: float, gamma: float
) -> tuple[NDArray[np.bool_], Floats]:
    """Proximal Newton sweeps over the rows: which ones the MCP keeps, and where they point."""
    blocks = curvature(problem, model).rows
    for _ in range(_SWEEPS):
        targets, lengths = _newton_rows(problem, model, blocks)
        shrunk = targets * mcp_shrinkage(lengths, mu, gamma)[:, :, None]
        model = replace(model, U=(model.U + shrunk) / 2)  # all rows move at once, so go halfway
    return lengths > mu, targets


def _newton_rows(problem: Problem, model: Model, blocks: Floats) -> tuple[Floats, Floats]:
    sizes = axis_sizes(model)[0][:, None, :] / model.n_nodes
    gradient = problem.sweep(model).by_group + problem.ridge * sizes * model.U
    targets = model.U - np.linalg.solve(blocks, gradient[..., None])[..., 0]
    longest = _FURTHEST * np.abs(model.U).max()
    targets = np.clip(targets, -longest, longest)
    return targets, np.sqrt(np.einsum("kna,knab,knb->kn", targets, blocks, targets))


def _with_rows(model: Model, targets: Floats, support: NDArray[np.bool_]) -> Model:
    """Keep the rows of the support; those that join it start from their targets."""
    # R_D orthogonal axes need R_D rows, and a pair needs two.
    support = support & (support.sum(axis=1, keepdims=True) >= max(model.dynamic_rank, 2))
    W = np.where(model.support[:, :, None], model.U, targets) * support[:, :, None]
    lengths = np.mean(W**2, axis=1)
    return replace(model, U=orthonormal(W), V=model.V * lengths[model.groups])
