"""The blocks on the diagonal of the objective's Fisher information, from one pass."""

from dataclasses import dataclass

import numpy as np

from core.stane.likelihood import Probes, Term
from core.stane.model import Floats, Model
from core.stane.problem import ALPHA_RIDGE, BETA_RIDGE, Problem, axis_sizes

_LEAST_SHARE = 0.5  # a row shrunk further is mostly prior, and is not scaled back up
_TINY = 1e-6  # of a block's diagonal: the sums are in single precision, and must stay invertible


@dataclass(frozen=True)
class Curvature:
    nodes: Floats  # (N, 1 + R_S, 1 + R_S): of each node's alpha and Z
    rows: Floats  # (K, N, R_D, R_D): of each row of U
    snapshots: Floats  # (T, 1 + R_D, 1 + R_D): of each snapshot's beta and V
    turns: Floats  # (K, R_D, R_D): of the angle by which two axes of U turn into each other


def curvature(problem: Problem, model: Model) -> Curvature:
    X, Y, C = (_after_one(values) for values in (model.Z, model.U, model.V))
    probes = Probes(_products(X), _products(Y)[..., 1:], _products(C)[..., 1:])
    sums = problem.sweep(model, Term.VARIANCE, probes)
    nodes = _symmetric(sums.by_node, 1 + model.shared_rank)
    rows = _symmetric(sums.by_group[..., model.dynamic_rank :], model.dynamic_rank)
    snapshots = _symmetric(sums.by_snapshot, 1 + model.dynamic_rank)

    # Turning axes r and s moves each logit by (V[t,r] - V[t,s]) (u_r u_sᵀ + u_s u_rᵀ).
    scale = np.sqrt(np.einsum("trr->tr", snapshots)[:, 1:])
    gaps = (model.V[:, :, None] - model.V[:, None, :]) ** 2
    turns = np.tensordot(model.membership, 2 * gaps * scale[:, :, None] * scale[:, None, :], 1)

    sizes, pull = axis_sizes(model)
    ridge = problem.ridge
    return Curvature(
        _plus_diagonal(nodes, np.r_[ALPHA_RIDGE, np.full(model.shared_rank, ridge)]),
        _plus_diagonal(rows, ridge * sizes[:, None, :] / model.n_nodes),
        _plus_diagonal(snapshots, np.c_[np.full(model.n_snapshots, BETA_RIDGE), ridge * pull]),
        turns,
    )


def rough_curvature(problem: Problem, model: Model) -> Curvature:
    """From a share of the pairs where that is enough: to scale steps, or for standard errors."""
    return curvature(problem.coarse(model.n_groups), model)


def unshrunk_share(problem: Problem, model: Model) -> Floats:
    """(N,): the share of its chi-square that the ridge leaves to each node's rows of U."""
    totals = np.einsum("knrr->n", rough_curvature(problem, model).rows)
    ridges = problem.ridge * axis_sizes(model)[0].sum() / model.n_nodes
    return np.clip(1 - ridges / (totals + 1e-300), _LEAST_SHARE, 1) ** 2


def _after_one(values: Floats) -> Floats:
    return np.concatenate([np.ones((*values.shape[:-1], 1)), values], axis=-1)


def _upper(size: int) -> tuple[np.ndarray, ...]:
    index = np.arange(size)
    return np.nonzero(index[:, None] <= index)


def _products(values: Floats) -> Floats:
    """Each column times itself and each later one."""
    first, second = _upper(values.shape[-1])
    return values[..., first] * values[..., second]


def _symmetric(upper: Floats, size: int) -> Floats:
    first, second = _upper(size)
    places = np.empty((size, size), dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return upper.take(places, axis=-1)


def _plus_diagonal(blocks: Floats, addition: Floats) -> Floats:
    diagonal = np.einsum("...rr->...r", blocks)
    diagonal += addition + _TINY * diagonal.sum(axis=-1, keepdims=True)
    return blocks
