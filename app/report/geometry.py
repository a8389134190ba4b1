"""Positions made fit to compare and to draw: aligned, clustered and put in order."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from scipy.cluster.vq import vq
from scipy.linalg import orthogonal_procrustes

from core.stane.model import Floats, Labels, Model

_MOST_LEAVES = 600  # a tree takes the square of this; other nodes follow their nearest leaf
_BLOCK_ROWS = 4096
_CLUSTERS = 3  # as in the paper's figures


@dataclass(frozen=True)
class Space:
    """Some groups' positions on common axes, the axis with the most spread first."""

    positions: Floats  # (groups, N, axes)
    signs: Labels  # (axes,): where it is -1, alike means fewer ties


def align(model: Model, groups: list[int], informative: NDArray[np.bool_]) -> Space:
    """Scale each U by the root of its weights, and turn it to face the group before.

    Turning axes of one sign among themselves leaves the fitted probabilities as they are, so what
    movement remains is in the model. Axes of opposite signs must never mix.
    """
    weights = np.array([_weights(model.V[informative & (model.groups == k)]) for k in groups])
    scaled = model.U[groups] * np.sqrt(np.abs(weights))[:, None, :]
    blocks, signs = [], []
    for sign in (1, -1):
        own = (np.sign(weights) == sign) & scaled.any(axis=1)
        width = own.sum(axis=1).max()
        block = np.zeros((len(groups), model.n_nodes, width))
        for k in range(len(groups)):
            block[k, :, : own[k].sum()] = scaled[k][:, own[k]]
            earlier = np.flatnonzero(own[:k].any(axis=1))
            if len(earlier):
                block[k] = block[k] @ orthogonal_procrustes(block[k], block[earlier[-1]])[0]
        block = block @ np.linalg.eigh((block.mT @ block).sum(axis=0))[1]
        blocks.append(block * np.where((block * block * block).sum(axis=(0, 1)) < 0, -1, 1))
        signs += [sign] * width
    positions = np.concatenate(blocks, axis=2)
    order = np.argsort(-(positions**2).sum(axis=(0, 1)), kind="stable")
    return Space(positions[:, :, order], np.array(signs, dtype=np.int64)[order])


def _weights(V: Floats) -> Floats:
    """A weight may change sign within a group, so its size is a root mean square."""
    return np.copysign(np.sqrt(np.mean(V**2, axis=0)), V.mean(axis=0))


def clusters(points: Floats, degrees: Floats) -> Labels:
    """Ward's hierarchical clusters, numbered from 0 by rising mean degree."""
    tree, leaf = _tree(points)
    found = np.unique(hierarchy.fcluster(tree, _CLUSTERS, "maxclust")[leaf], return_inverse=True)[1]
    means = np.bincount(found, degrees) / np.bincount(found)
    return np.argsort(np.argsort(means))[found]


def seriate(points: Floats) -> Labels:
    """An order of the rows in which like ones are neighbours."""
    if len(points) < 3:
        return np.arange(len(points))
    tree, leaf = _tree(points)
    return np.argsort(np.argsort(hierarchy.leaves_list(tree))[leaf], kind="stable")


def _tree(points: Floats) -> tuple[Floats, Labels]:
    """Ward's tree, and each row's leaf. A sample has the farthest rows, which may be very few."""
    if len(points) <= _MOST_LEAVES:
        return hierarchy.ward(points), np.arange(len(points))
    by_distance = np.argsort(-np.sum((points - points.mean(axis=0)) ** 2, axis=1), kind="stable")
    far, near = np.split(by_distance, [_MOST_LEAVES // 10])
    drawn = np.random.default_rng(0).choice(near, _MOST_LEAVES - len(far), replace=False)
    sample = points[np.r_[far, drawn]]
    blocks = np.split(points, range(_BLOCK_ROWS, len(points), _BLOCK_ROWS))
    return hierarchy.ward(sample), np.concatenate([vq(block, sample)[0] for block in blocks])
