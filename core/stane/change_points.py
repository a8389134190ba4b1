"""Reading change points off a fit: new groups, and steps in V and in beta, and shocks to beta."""

from dataclasses import dataclass

import numpy as np

from core.stane.curvature import rough_curvature
from core.stane.model import Floats, Labels, Model
from core.stane.problem import Problem
from core.stane.pruning import weight_information
from core.stane.result import Kind
from core.stane.steps import Series

_LEAST_SHOCK = 0.3  # in logits: a snapshot loses a quarter of its edges, or gains a third


@dataclass(frozen=True)
class Break:
    """A change point, among the fitted snapshots."""

    at: int
    kind: Kind
    recurring: bool


def find_breaks(problem: Problem, model: Model) -> list[Break]:
    """At most one per snapshot, of the first kind that applies."""
    blocks = rough_curvature(problem, model).snapshots
    groups, times = model.groups, problem.pairs.snapshots
    found: dict[int, Break] = {}
    errors = np.maximum(weight_information(problem, blocks), 1e-12) ** -0.5
    for k in np.flatnonzero(model.support.any(axis=1)):
        members = np.flatnonzero(groups == k)
        for r in range(model.dynamic_rank):
            jumps = np.diff(model.V[members, r])
            steps = Series(times[members], jumps, errors[members, r]).steps()
            found |= _steps("intensity", members, jumps, steps)
    for t in (np.flatnonzero(np.diff(groups)) + 1).tolist():
        found[t] = Break(t, "regime", bool(groups[t] in groups[:t]))
    if problem.node_effects:
        found = _density_breaks(model, times, blocks[:, 0], list(found)) | found
    return [found[t] for t in sorted(found)]


def _density_breaks(
    model: Model, times: Labels, information: Floats, others: list[int]
) -> dict[int, Break]:
    """An axis of U lifts all logits by its mean, and beta makes up for that. Their sum is density.

    Its zero moves when the pattern does, so its jumps at the `others` breaks say nothing.
    """
    lifts = model.membership @ information[:, 1:] / (model.membership @ information[:, :1])
    jumps = np.diff(model.beta + np.sum(lifts[model.groups] * model.V, axis=1))
    jumps[[t - 1 for t in others]] = np.nan
    series = Series(times, jumps, information[:, 0] ** -0.5)
    found: dict[int, Break] = {}
    for t in reversed(series.spikes(_LEAST_SHOCK).tolist()):
        found |= {t: Break(t, "density", False), t + 1: Break(t + 1, "density", True)}
    return found | _steps("density", np.arange(len(times)), jumps, series.steps())


def _steps(kind: Kind, snapshots: Labels, jumps: Floats, steps: Labels) -> dict[int, Break]:
    """A level recurs if it lands nearer an earlier one than a quarter of its step."""
    levels = np.array([run.mean() for run in np.split(np.nancumsum(np.r_[0, jumps]), steps)])
    found = {}
    for n, t in enumerate(snapshots[steps].tolist()):
        near = np.abs(levels[:n] - levels[n + 1]) < abs(levels[n + 1] - levels[n]) / 4
        found[t] = Break(t, kind, bool(near.any()))
    return found
