"""New axes for a model, from the leading eigenvectors of its residuals.

The residual matrices are never formed: one pass of the likelihood multiplies by all of them.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from core.stane.likelihood import Probes, Term
from core.stane.model import Floats, Model, orthonormal
from core.stane.problem import Problem

# Residuals are scaled by each node's variance plus this share of the mean one. Without the share,
# the leading eigenvectors of a sparse network sit on single nodes with an edge or two.
_EVENNESS = 0.25
_STEADY = 2e-3  # products stop once the wanted eigenvalues move by less than this share
_REACH = 4.0  # how far a new axis may move a typical logit
_SCAN_SPLITS = 6  # times at which the scan looks; a change between two of them shows at both
_SPARE = 2  # vectors beyond those wanted, which speed convergence


def grow_shared(problem: Problem, model: Model, count: int) -> Model:
    """Add axes to Z, from the residuals summed over all snapshots."""
    if not count:
        return model
    scale = _node_scales(problem, model)[0]

    def product(X: Floats) -> Floats:
        sums = problem.sweep(model, probes=Probes.of(model, X=scale * X[0]))
        return -(scale * sums.by_node)[None]

    start = _random(problem, (1, model.n_nodes, count + _SPARE))
    X = scale * _leading(problem, product, start, count, np.positive)[0]
    pull = -np.sum(X * problem.sweep(model, probes=Probes.of(model, X=X)).by_node, axis=0)
    stiffness = problem.sweep(model, Term.VARIANCE, Probes.of(model, X=X**2)).by_node
    weights = np.abs(pull) / (np.sum(X**2 * stiffness, axis=0) + 1e-12)
    return replace(model, Z=np.c_[model.Z, X * np.sqrt(_within_reach(weights, X))])


def grow_dynamic(problem: Problem, model: Model, count: int, scan: bool = False) -> Model:
    """Add axes to each U[k], from the residuals summed over the group's snapshots.

    With `scan`, contrasts of earlier against later snapshots compete as well. They find a pattern
    that switches on within a group, whose mean the other axes have already taken.
    """
    if not count:
        return model
    scale = _node_scales(problem, model)[1]

    def product(Y: Floats, C: Floats | None = None) -> Floats:
        return scale * problem.sweep(model, probes=Probes.of(model, Y=scale * Y, C=C)).by_group

    shape = (model.n_groups, model.n_nodes)
    Y = _leading(problem, product, _random(problem, (*shape, count + _SPARE)), count + scan, np.abs)
    if scan:
        Y = np.concatenate([Y, _scan(product, _contrasts(model), problem, shape)], axis=2)
    Y = scale * Y
    U = model.U
    for _ in range(count if scan else 0):  # take the best candidate that is new, one at a time
        fresh = _unit_columns(Y - U @ (U.mT @ Y) / model.n_nodes)
        gains = _newton_weights(problem, model, fresh)[1]
        novel = np.abs(np.sum(fresh * _unit_columns(Y), axis=1)) / model.n_nodes
        U = np.concatenate([U, _largest(gains * np.minimum(1, 2 * novel) ** 2, fresh, 1)], axis=2)
    new = U[:, :, model.dynamic_rank :]
    if not scan:
        new = orthonormal(_unit_columns(Y - U @ (U.mT @ Y) / model.n_nodes))
    U = orthonormal(np.concatenate([model.U, new], axis=2))
    return replace(model, U=U, V=np.c_[model.V, _newton_weights(problem, model, new)[0]])


def _scan(
    product: Callable[[Floats, Floats], Floats],
    contrasts: Floats,
    problem: Problem,
    shape: tuple[int, int],
) -> Floats:
    """The leading eigenvector of each group's residuals under each contrast: (K, N, contrasts)."""
    count = contrasts.shape[1]

    def separately(Y: Floats) -> Floats:  # (K, contrasts, N, 1)
        return product(Y[..., 0].mT, contrasts).mT[..., None]

    start = _random(problem, (shape[0], count, shape[1], 1))
    return _leading(problem, separately, start, 1, np.abs)[..., 0].mT


def _contrasts(model: Model) -> Floats:
    """(T, splits): each group's later snapshots against its earlier ones."""
    membership = model.membership
    sizes = membership.sum(axis=1)[model.groups, None]
    place = (membership.cumsum(axis=1) * membership).sum(axis=0)[:, None]
    count = min(_SCAN_SPLITS, max(int(sizes.max()) - 1, 1))
    # A contrast loses sight of a change fastest near the ends, so the splits crowd there.
    shares = np.sin(np.pi / 2 * np.arange(1, count + 1) / (count + 1)) ** 2
    earlier = np.clip(np.round(shares * sizes), 1, np.maximum(sizes - 1, 1))
    return (place > earlier) - (1 - earlier / sizes) + (sizes == 1)


def _leading(
    problem: Problem, product: Callable[[Floats], Floats], start: Floats, count: int, size: np.ufunc
) -> Floats:
    """Block Lanczos on a stack of symmetric matrices, from `start` (..., N, width).

    Returns the `count` eigenvectors whose eigenvalues have the largest `size`.
    """
    n = start.shape[-2]
    block = start[..., :n]
    width = block.shape[-1]
    depth = min(problem.effort.products, n // width)
    basis = np.empty((*start.shape[:-2], depth * width, n))
    projected = np.zeros((*start.shape[:-2], depth * width, depth * width))
    previous = np.zeros(1)
    for used in range(width, depth * width + 1, width):
        known = basis[..., : used - width, :]
        for _ in range(2):  # twice, in case the first pass left only rounding error
            block = _orthonormal_columns(block - known.mT @ (known @ block))
        basis[..., used - width : used, :] = block.mT
        block = product(block)
        projected[..., used - width : used, :used] = (basis[..., :used, :] @ block).mT
        values, mixtures = np.linalg.eigh(projected[..., :used, :used])
        wanted = np.sort(size(values))[..., -count:]
        if np.all(np.abs(wanted - previous) <= _STEADY * np.abs(wanted)):
            break
        previous = wanted
    return basis[..., :used, :].mT @ _largest(size(values), mixtures, count)


def _orthonormal_columns(block: Floats) -> Floats:
    if block.shape[-1] > 1:
        return np.linalg.qr(block)[0]
    return _unit_columns(block) / np.sqrt(block.shape[-2])


def _newton_weights(problem: Problem, model: Model, Y: Floats) -> tuple[Floats, Floats]:
    """If each column of Y (K, N, G) were an axis: its weights (T, G), and what it gains (K, G)."""
    pull = -problem.sweep(model, probes=Probes.of(model, Y=Y)).by_snapshot[:, 1:]
    stiffness = problem.sweep(model, Term.VARIANCE, Probes.of(model, Y=Y**2)).by_snapshot[:, 1:]
    weights = _within_reach(pull / (stiffness + 1e-12), Y, model.groups)
    return weights, model.membership @ (pull * weights - stiffness * weights**2 / 2)


def _within_reach(weights: Floats, axes: Floats, groups: np.ndarray | None = None) -> Floats:
    """Cut Newton steps that would move typical logits further than the quadratic model holds."""
    typical = np.sum(axes**4, axis=-2) / (np.sum(axes**2, axis=-2) + 1e-12)
    reach = _REACH / (typical + 1e-12)
    reach = reach if groups is None else reach[groups]
    return np.clip(weights, -reach, reach)


def _node_scales(problem: Problem, model: Model) -> tuple[Floats, ...]:
    """One over each node's residual deviation: over all snapshots (N, 1), and by group."""
    ones = np.ones((model.n_groups, model.n_nodes, 1))
    by_group = problem.sweep(model, Term.VARIANCE, Probes.of(model, Y=ones)).by_group
    overall = by_group.sum(axis=0)
    return tuple(
        (v + _EVENNESS * v.mean(axis=-2, keepdims=True) + 1e-9) ** -0.5 for v in (overall, by_group)
    )


def _largest(scores: Floats, columns: Floats, count: int) -> Floats:
    order = np.argsort(-scores, axis=-1, kind="stable")[..., None, :count]
    return np.take_along_axis(columns, order, axis=-1)


def _unit_columns(Y: Floats) -> Floats:
    """Scale each column to a mean square of 1."""
    return Y / np.sqrt(np.mean(Y**2, axis=-2, keepdims=True) + 1e-300)


def _random(problem: Problem, shape: tuple[int, ...]) -> Floats:
    return np.random.default_rng(problem.seed).standard_normal(shape)
