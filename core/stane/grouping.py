"""Improving the groups of a fit: by reassigning snapshots, and by moving boundaries."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from core.stane.curvature import rough_curvature
from core.stane.likelihood import Probes, Term
from core.stane.model import Floats, Labels, Model
from core.stane.optimiser import ROUGH, minimise, race
from core.stane.problem import Fit, Problem
from core.stane.pruning import weight_information

_WEIGHT_STEPS = 4  # each snapshot's few weights need about as many steps as Newton's method
# A snapshot helped to fit its own group, by about (parameters / snapshots of the group) nats, and
# by several times that on real data. A move that costs over this multiple is not worth a refit.
_DOUBT = 8
_MOST_TRIED = 8  # other groups for each snapshot, and boundaries in each round: the likeliest
_OUTLYING = 4.0  # robust deviations


@dataclass(frozen=True)
class Alternatives:
    """Each snapshot in each group, with its V and beta fitted again for that group."""

    model: Model
    losses: Floats  # (K, T)
    V: Floats  # (K, T, R_D)
    beta: Floats  # (K, T)

    @classmethod
    def of(cls, problem: Problem, model: Model) -> "Alternatives":
        n_groups, times = model.n_groups, np.arange(model.n_snapshots)
        membership = model.membership / model.membership.sum(axis=1, keepdims=True)
        usual_V, usual_beta = membership @ model.V, membership @ model.beta
        losses, beta = np.empty((2, n_groups, len(times)))
        V = np.empty((n_groups, *model.V.shape))

        def start(groups: Labels) -> Model:
            level = model.beta + usual_beta[groups] - usual_beta[model.groups]
            return replace(model, groups=groups, V=usual_V[groups], beta=level)

        def record(moved: Model) -> None:
            places = moved.groups, times
            losses[places] = problem.sweep(moved, Term.LOSS, Probes.of(moved)).by_snapshot[:, 0]
            V[places], beta[places] = moved.V, moved.beta

        record(model)
        others = (model.groups + np.arange(1, n_groups)[:, None]) % n_groups
        if len(others) > _MOST_TRIED:
            for groups in others:
                record(start(groups))
            others = np.where(model.membership > 0, np.inf, losses).argsort(axis=0)[:_MOST_TRIED]
        coarse = problem.coarse(n_groups)
        for groups in others:
            record(minimise(coarse, start(groups), _WEIGHT_STEPS, ROUGH, weights_only=True).model)
        return cls(model, losses, V, beta)

    @property
    def costs(self) -> Floats:
        """(K, T): the loss in each group, less that in the snapshot's own."""
        return self.losses - self.losses[self.model.groups, np.arange(self.model.n_snapshots)]

    def clarity(self) -> Floats:
        """What each snapshot loses in its next best group."""
        return np.where(self.model.membership > 0, np.inf, self.costs).min(axis=0)

    def with_groups(self, groups: Labels) -> Model:
        times = np.arange(len(groups))
        return replace(
            self.model, groups=groups, V=self.V[groups, times], beta=self.beta[groups, times]
        )


def regroup(problem: Problem, fit: Fit, shifts: tuple[int, ...]) -> tuple[Fit, list[Fit]]:
    """Search the groupings near a fit's. Returns the best fit, and the others that were close."""
    others: list[Fit] = []
    for _ in range(problem.effort.rounds):
        before = fit
        options = Alternatives.of(problem, fit.model)
        groups = best_path(options.losses, problem.switch_penalty, problem.contiguous)
        if _usable(groups, fit.model):
            fit = challenge(problem, fit, [options.with_groups(groups)], others)
        for moves in _boundary_moves(options, shifts) if shifts and fit is before else ():
            starts = [_moved(fit.model, options, *move) for move in moves]
            starts = [start for start in starts if _usable(start.groups, fit.model)]
            fit = challenge(problem, fit, starts, others)
        if fit is before:
            break
    return fit, others


def challenge(problem: Problem, fit: Fit, starts: list[Model], others: list[Fit]) -> Fit:
    """The best of a fit and of some starts near it. The rest of the finishers join `others`."""
    best, *rest = race(problem, starts, holder=fit)
    others += rest
    if best is fit:
        return fit
    others.append(fit)
    return minimise(problem, best.model, tolerance=ROUGH)


def hand_over_idle(problem: Problem, options: Alternatives) -> Model | None:
    """Move each boundary past snapshots in which their group's pattern has not yet begun, or ended.

    With V near zero such a snapshot fits either group, so only noise has placed it. Returns None if
    there is none.
    """
    model = options.model
    information = weight_information(problem, rough_curvature(problem, model).snapshots)
    oddness, idle = np.empty(options.losses.shape), np.empty(options.losses.shape, dtype=bool)
    for k, V in enumerate(options.V):
        members = model.groups == k
        usual = np.median(V[members], axis=0)
        precision = np.median(information[members], axis=0) + 1e-12
        scatter = (1.48 * np.median(np.abs(V[members] - usual), axis=0)) ** 2 + 1 / precision
        oddness[k] = np.sqrt(((V - usual) ** 2 / scatter).max(axis=1))
        idle[k] = V @ (precision * usual) < usual @ (precision * usual) / 2
    groups, costs, own_share = model.groups.copy(), options.costs, _own_share(model)
    for times in (np.arange(len(groups)), np.arange(len(groups))[::-1]):
        for neighbour, t in pairwise(times):
            own, other = model.groups[t], groups[neighbour]
            misplaced = idle[own, t] and oddness[own, t] > max(_OUTLYING, oddness[other, t])
            if misplaced and other != own and costs[other, t] < 2 * own_share[own]:
                groups[t] = other
    return options.with_groups(groups) if _usable(groups, model) else None


def best_path(losses: Floats, switch_penalty: float, contiguous: bool) -> Labels:
    """The labels with the least loss plus penalty for each switch (Viterbi).

    If `contiguous`, labels must run from 0 to K - 1 in order.
    """
    n_groups, n_snapshots = losses.shape
    step = np.arange(n_groups) - np.arange(n_groups)[:, None]
    charges = np.where(step == 0, 0.0, switch_penalty)
    totals = losses[:, 0].copy()
    if contiguous:
        charges[(step < 0) | (step > 1)] = totals[1:] = np.inf
    came_from = np.zeros((n_snapshots, n_groups), dtype=np.int64)
    for t in range(1, n_snapshots):
        routes = totals[:, None] + charges
        came_from[t], totals = routes.argmin(axis=0), routes.min(axis=0) + losses[:, t]
    path = np.full(n_snapshots, n_groups - 1 if contiguous else totals.argmin())
    for t in range(n_snapshots - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return path


def _own_share(model: Model) -> Floats:
    return model.n_nodes * model.dynamic_rank / np.bincount(model.groups)


def _usable(groups: Labels, model: Model) -> bool:
    return len(set(groups)) == model.n_groups and not np.array_equal(groups, model.groups)


def _boundary_moves(
    options: Alternatives, shifts: tuple[int, ...]
) -> list[list[tuple[slice, int]]]:
    """For the boundaries most in doubt: runs of snapshots to hand to the group across it.

    Reassignment alone rarely moves a snapshot, because it helped to fit the group that it is in.
    """
    model, costs = options.model, options.costs
    groups, n = model.groups, model.n_snapshots
    own_share = _own_share(model)
    lengths = np.unique(np.r_[1, np.array(shifts) * max(1, n // 50)])  # further in a long series
    edges = np.r_[0, np.flatnonzero(np.diff(groups)) + 1, n]
    doubtful = []
    for first, t, last in zip(edges, edges[1:], edges[2:], strict=False):
        moves = [(slice(t, t + s), groups[t - 1]) for s in lengths if t + s <= last]
        moves += [(slice(t - s, t), groups[t]) for s in lengths if t - s >= first]
        bar = _DOUBT * (own_share[groups[t - 1]] + own_share[groups[t]])
        prices = [costs[k, run].mean() / bar for run, k in moves]
        if min(prices) < 1:
            doubtful.append((min(prices), [m for m, p in zip(moves, prices, strict=True) if p < 1]))
    doubtful.sort(key=lambda boundary: boundary[0])
    return [moves for _, moves in doubtful[: min(model.n_groups, _MOST_TRIED)]]


def _moved(model: Model, options: Alternatives, run: slice, group: int) -> Model:
    groups, V, beta = model.groups.copy(), model.V.copy(), model.beta.copy()
    groups[run], V[run], beta[run] = group, options.V[group, run], options.beta[group, run]
    return replace(model, groups=groups, V=V, beta=beta)
