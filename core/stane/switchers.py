"""A static model in which a few nodes, the switchers, have a position of their own in each group.

It is no STANE model, and is only ever scored: it shows whether a change is real when giving every
node two positions adds more noise than the change is worth.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from core.stane.curvature import rough_curvature
from core.stane.model import Model
from core.stane.problem import Problem


def with_switchers(problem: Problem, static: Model, freed: Model) -> Model:
    """`freed` has two groups, each with as many axes as `static` has and none shared."""
    n, rank = static.Z.shape
    axes = np.concatenate([np.ones((2, n, 1)), freed.U], axis=2)
    positions = axes @ (np.linalg.pinv(axes) @ static.Z)  # each group's, turned to match Z
    information = rough_curvature(problem, static).nodes[:, 0, 0]
    moves = information * np.sum((positions[0] - positions[1]) ** 2, axis=1)
    # Most moves are noise, so their median gives the scale. About one node passes by chance.
    switched = moves * chdtri(rank, 0.5) > np.median(moves) * chdtri(rank, 1 / n)
    U = np.where(switched[:, None], positions, static.Z)
    return replace(static, Z=freed.Z, U=U, V=np.ones_like(freed.V), groups=freed.groups)
