"""Reading change points off a fit: new groups, and steps in V and in beta, and shocks to beta."""

from dataclasses import dataclass

import numpy as np

from core.stane.curvature import rough_curvature
from core.stane.model import Floats, Labels, Model
from core.stane.problem import Problem
from core.stane.pruning import weight_information
from core.stane.result import Kind
from core.stane.steps import find_spikes, find_steps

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
    groups = model.groups
    found: dict[int, Break] = {}
    if problem.node_effects:
        # An axis of U lifts all logits by its mean, and beta makes up for that. Their sum is the
        # density. Its zero differs between groups, so only jumps within a group count.
        lifts = model.membership @ blocks[:, 0, 1:] / (model.membership @ blocks[:, 0, :1])
        density = model.beta + np.sum(lifts[groups] * model.V, axis=1)
        series = np.r_[0, np.cumsum(np.diff(density) * (np.diff(groups) == 0))]
        errors = blocks[:, 0, 0] ** -0.5
        for t in find_spikes(series, errors, _LEAST_SHOCK).tolist():
            found |= {t: Break(t, "density", False), t + 1: Break(t + 1, "density", True)}
        found |= _steps("density", np.arange(len(groups)), series, errors)
    errors = np.maximum(weight_information(problem, blocks), 1e-12) ** -0.5
    for k in np.flatnonzero(model.support.any(axis=1)):
        members = np.flatnonzero(groups == k)
        for r in range(model.dynamic_rank):
            found |= _steps("intensity", members, model.V[members, r], errors[members, r])
    for t in (np.flatnonzero(np.diff(groups)) + 1).tolist():
        found[t] = Break(t, "regime", bool(groups[t] in groups[:t]))
    return [found[t] for t in sorted(found)]


def _steps(kind: Kind, snapshots: Labels, series: Floats, errors: Floats) -> dict[int, Break]:
    """A level recurs if it lands nearer an earlier one than a quarter of its step."""
    steps = find_steps(series, errors)
    levels = np.array([run.mean() for run in np.split(series, steps)])
    found = {}
    for n, t in enumerate(snapshots[steps].tolist()):
        near = np.abs(levels[:n] - levels[n + 1]) < abs(levels[n + 1] - levels[n]) / 4
        found[t] = Break(t, kind, bool(near.any()))
    return found
