"""The fit at given ranks and number of groups: starts, a race among them, and regrouping.

Starts decide the result, and a poor one still looks like a converged fit. So each way in which a
start is known to fail has another start that does not.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from core.stane.alignment import align_axes
from core.stane.curvature import curvature
from core.stane.grouping import challenge, regroup
from core.stane.likelihood import Probes, Term
from core.stane.model import Floats, Labels, Model, in_order_of_appearance
from core.stane.optimiser import ROUGH, minimise, race
from core.stane.partitions import Likeness, pattern_points, snapshot_likeness
from core.stane.problem import Fit, Problem
from core.stane.pruning import weakest_axis
from core.stane.spectral import grow_dynamic, grow_shared

_SETTLE = 5  # steps after adding axes, so that the next axes see what these leave unexplained
# Where edges are rarer than about one pair in eight, U would only learn the overall density.
_LEAST_LEVEL = -2.0
_NEVER = 40.0  # taken from a logit, it leaves no probability
_WORTH_TRYING = 1 / 3  # a larger share of the pairs would save less than a failed try costs
_STRONG = 20  # chi-square for each node; an axis fitted to noise has about 4


class Starts:
    """The starts at one pair of ranks. What they share is computed once, when first needed.

    Selection gives the `static` model that it already has, and gets only the starts built on that.
    """

    def __init__(
        self, problem: Problem, shared_rank: int, dynamic_rank: int, static: Model | None = None
    ) -> None:
        self.problem, self.shared_rank, self.dynamic_rank = problem, shared_rank, dynamic_rank
        self.blank = Model.blank(problem.pairs.n_nodes, len(problem.pairs.snapshots))
        self.thorough = static is None
        if static is not None:
            self.static = static

    @cached_property
    def raw_likeness(self) -> Likeness:
        return snapshot_likeness(self.problem.pairs, self.problem.node_effects)

    @cached_property
    def pilot_likeness(self) -> Likeness:
        information = curvature(self.problem, self.pilot).snapshots[:, 1:, 1:].mean(axis=0)
        return Likeness(self.pilot.V @ np.linalg.cholesky(information), self.raw_likeness.landmarks)

    @cached_property
    def effects(self) -> Model:
        """Node effects alone."""
        if not self.problem.node_effects:
            return self.blank
        return minimise(self.problem, _from_degrees(self.problem, self.blank), 30, 10 * ROUGH).model

    @cached_property
    def static(self) -> Model:
        """Node effects and Z."""
        return self._settled(grow_shared(self.problem, self.effects, self.shared_rank))

    @cached_property
    def pilot(self) -> Model:
        """One group, whose weights V show changes too small to see in the raw snapshots."""
        start = grow_dynamic(self.problem, self.static, self.dynamic_rank, scan=True)
        return minimise(self.problem, start, self.problem.effort.pilot_steps, ROUGH).model

    def given(self, groups: Labels, certain: bool = False) -> Iterator[Model]:
        """Z first; U first; and U before even the node effects.

        Whichever part comes first takes every strong direction, its own or not.
        """
        problem = self.problem
        if groups.max() == 0:
            yield self.pilot
        else:
            yield grow_dynamic(problem, self.static.without_dynamics(groups), self.dynamic_rank)
        if not self.dynamic_rank or not self.thorough:
            return
        if self.shared_rank:
            yield self._dynamic_first(problem, self.effects, groups)
        if problem.node_effects and self.effects.beta.mean() > _LEAST_LEVEL:
            plain = replace(problem, node_effects=False)
            start = self._dynamic_first(plain, self.blank, groups)
            if certain:  # once there are effects, they hide which way the axes of U should turn
                start = align_axes(plain, minimise(plain, start, 3 * _SETTLE, ROUGH).model)
                start = minimise(plain, start, 2 * _SETTLE, ROUGH).model
            yield start

    def plain_groups(self, n_groups: int) -> Labels | None:
        """The groups, if the raw snapshots leave no doubt about them."""
        groups = self.raw_likeness.best(n_groups, self.problem.contiguous)
        return groups if self.raw_likeness.beyond_doubt(groups) else None

    def searching(self, n_groups: int) -> Iterator[Model]:
        """Starts from several guesses at the groups."""
        raw = self.raw_likeness.guesses(n_groups, self.problem.contiguous)
        for groups in raw:
            yield from self.given(groups)
        # The pilot has a head start, so every guess gets it.
        guesses = raw + self.pilot_likeness.guesses(n_groups, self.problem.contiguous)
        for groups in {guess.tobytes(): guess for guess in guesses}.values():
            yield replace(self.pilot, U=self.pilot.U.repeat(n_groups, axis=0), groups=groups)

    def suggested_by(self, model: Model) -> Model | None:
        """A start from the groups that a grouped model's own patterns fall into, if they differ.

        A brief regime that no guess saw shows there, as snapshots whose weights have dropped.
        """
        likeness = Likeness(pattern_points(model), self.raw_likeness.landmarks)
        groups = likeness.best(model.n_groups, self.problem.contiguous)
        if np.array_equal(groups, in_order_of_appearance(model.groups)):
            return None
        return grow_dynamic(self.problem, model.without_dynamics(groups), self.dynamic_rank)

    def _dynamic_first(self, problem: Problem, base: Model, groups: Labels) -> Model:
        start = grow_dynamic(problem, base.without_dynamics(groups), self.dynamic_rank)
        return grow_shared(
            problem, minimise(problem, start, _SETTLE, ROUGH).model, self.shared_rank
        )

    def _settled(self, model: Model) -> Model:
        return minimise(self.problem, model, 2 * _SETTLE, ROUGH).model


def fit_groups(starts: Starts, groups: Labels | int) -> list[Fit]:
    """Rough fits: first the one with these groups, or the best into this many, then its rivals."""
    problem, n_snapshots = starts.problem, starts.blank.n_snapshots
    if isinstance(groups, int) and groups in (1, n_snapshots):
        groups = np.arange(n_snapshots) % groups
    if isinstance(groups, int) and (plain := starts.plain_groups(groups)) is not None:
        groups = plain
    if not isinstance(groups, int):
        return [_fit_given(starts, groups)]
    best, *rivals = race(problem, starts.searching(groups))
    shifts = problem.effort.boundary_shifts if starts.thorough else ()
    best = _finish(problem, best)
    if start := starts.suggested_by(best.model):
        best = challenge(problem, best, [start], rivals)
    best, near = regroup(problem, best, shifts)
    return [best, *rivals, *near]


def converge(problem: Problem, fits: list[Fit]) -> list[Fit]:
    """Take the best few groupings all the way, since rough fits can rank close ones wrongly."""
    distinct: dict[bytes, Fit] = {}
    for fit in sorted(fits, key=lambda fit: fit.objective):
        distinct.setdefault(in_order_of_appearance(fit.model.groups).tobytes(), fit)
    best, *rivals = distinct.values()
    # Fitting pure noise would gain half a nat per parameter, so further behind is not close.
    reach = best.objective + best.model.n_parameters / 2
    close = [fit for fit in rivals if fit.objective < reach][: problem.effort.rivals]
    finished = [minimise(problem, align_axes(problem, fit.model)) for fit in (best, *close)]
    return sorted(finished, key=lambda fit: fit.objective)


def _fit_given(starts: Starts, groups: Labels) -> Fit:
    """Race on a share of the pairs where that is enough, which it is if every axis stands out."""
    problem, coarse = starts.problem, starts.problem.coarse(groups.max() + 1)
    if coarse.share <= _WORTH_TRYING * problem.share and starts.thorough:
        rough = _fit_given(Starts(coarse, starts.shared_rank, starts.dynamic_rank), groups).model
        if weakest_axis(coarse, rough) * coarse.share > _STRONG * rough.n_nodes:
            return minimise(problem, rough, tolerance=ROUGH)
    return _finish(problem, race(problem, starts.given(groups, certain=True))[0])


def _from_degrees(problem: Problem, blank: Model) -> Model:
    """Each node and each snapshot at its own density, which descent would take long to reach."""
    ones = Probes.of(blank, X=np.ones((blank.n_nodes, 1)))
    edges = problem.sweep(replace(blank, beta=blank.beta - _NEVER), probes=ones)  # P - A is -A
    entries = problem.sweep(blank, Term.VARIANCE, ones)  # P (1 - P) is 1/4

    def log_odds(residuals: Floats, variances: Floats) -> Floats:
        return np.log((0.5 - residuals) / (0.5 + np.maximum(4 * variances + residuals, 0)))

    overall = log_odds(edges.by_node.sum(axis=0), entries.by_node.sum(axis=0))
    alpha = log_odds(edges.by_node, entries.by_node)[:, 0] - overall
    beta = log_odds(edges.by_snapshot, entries.by_snapshot)[:, 0]
    return replace(blank, alpha=alpha, beta=beta).centred()


def _finish(problem: Problem, fit: Fit) -> Fit:
    return minimise(problem, align_axes(problem, fit.model), tolerance=ROUGH)
