"""Trying models along a warm-started path, and keeping the score of each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from core.stane.fitting import Starts, fit_groups
from core.stane.model import Floats, Labels, Model
from core.stane.optimiser import ROUGH, minimise
from core.stane.problem import Problem
from core.stane.pruning import prune
from core.stane.sparsity import sparsify
from core.stane.spectral import grow_dynamic, grow_shared

Criterion = Literal["validation", "bic1", "bic2", "objective"]
_SETTLE = 5
_MOST_STEPS = 150  # a trial only has to be scored, and the score settles before the fit does


@dataclass(frozen=True)
class Setting:
    shared_rank: int
    dynamic_rank: int
    n_groups: int
    ridge: float
    mu: float | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    setting: Setting
    model: Model
    criterion: Criterion
    parts: Floats  # independent pieces that add up to the score; one piece if it is exact

    @property
    def score(self) -> float:
        return float(self.parts.sum())

    def standard_error(self, other: "Trial") -> float:
        """Of the difference in score, paired piece by piece."""
        return float(np.std(self.parts - other.parts) * np.sqrt(len(self.parts)))

    def behind(self, other: "Trial", errors: float) -> bool:
        return self.score - other.score > errors * self.standard_error(other)


@dataclass
class Search:
    problem: Problem
    criterion: Criterion
    scorer: Callable[[Model], Floats]
    trials: dict[Setting, Trial] = field(default_factory=dict)

    @property
    def best(self) -> Trial:
        return min(self.trials.values(), key=lambda trial: trial.score)

    @property
    def simplest(self) -> Trial:
        """The trial with the fewest parameters, of those within a standard error of the best."""
        best = self.best
        good = [trial for trial in self.trials.values() if not trial.behind(best, 1)]
        return min(good, key=lambda trial: (trial.model.n_parameters, trial.score))

    def best_where(self, wanted: Callable[[Setting], bool]) -> Trial | None:
        trials = (trial for setting, trial in self.trials.items() if wanted(setting))
        return min(trials, key=lambda trial: trial.score, default=None)

    def problem_for(self, setting: Setting) -> Problem:
        return replace(self.problem, ridge=setting.ridge)

    def starts(self, setting: Setting, static: Model | None = None) -> Starts:
        return Starts(self.problem_for(setting), setting.shared_rank, setting.dynamic_rank, static)

    def score(self, setting: Setting, model: Model) -> Trial:
        return Trial(setting, model, self.criterion, self.scorer(model))

    def record(self, setting: Setting, model: Model) -> Trial:
        """Score a model, and keep it unless an earlier one at this setting did better."""
        trial = self.score(setting, model)
        if setting not in self.trials or trial.score < self.trials[setting].score:
            self.trials[setting] = trial
        return self.trials[setting]

    def grouped(self, starts: Starts, groups: Labels | int) -> Trial:
        """A trial from fresh starts."""
        model = fit_groups(starts, groups)[0].model
        ridge = starts.problem.ridge
        return self.record(
            Setting(model.shared_rank, model.dynamic_rank, model.n_groups, ridge), model
        )

    def moved(self, origin: Trial, setting: Setting) -> Trial:
        """A trial at other ranks or another ridge, started from `origin` and with its groups."""
        if setting in self.trials:
            return self.trials[setting]
        problem, model = self.problem_for(setting), origin.model
        shared, dynamic = setting.shared_rank, setting.dynamic_rank
        if shared < model.shared_rank or dynamic < model.dynamic_rank:
            model = prune(problem, model, shared, dynamic)
            if setting.n_groups < model.n_groups:
                model = model.without_dynamics(np.zeros_like(model.groups))
            model = minimise(problem, model, _SETTLE, ROUGH).model
        model = grow_shared(problem, model, shared - model.shared_rank)
        scan = model.n_groups < model.n_snapshots
        model = grow_dynamic(problem, model, dynamic - model.dynamic_rank, scan)
        return self.fitted(setting, model)

    def fitted(self, setting: Setting, start: Model) -> Trial:
        """A trial from this one start."""
        fit = minimise(self.problem_for(setting), start, _MOST_STEPS, ROUGH)
        return self.record(setting, fit.model)

    def sparsified(self, origin: Trial, mu: float, gamma: float) -> Trial:
        """A sparse version of a trial. It is not recorded."""
        setting = replace(origin.setting, mu=mu)
        fit = sparsify(self.problem_for(setting), origin.model, mu, gamma, ROUGH)
        return self.score(setting, fit.model)

    def climb(self, moves: Iterable[Callable[[Setting], Setting | None]]) -> None:
        """From the best trial, repeat each move while it helps, until none does."""
        moves, start = list(moves), None
        while start is not self.best:
            start = self.best
            for move in moves:
                while (setting := move((origin := self.best).setting)) is not None:
                    if self.moved(origin, setting).score >= origin.score:
                        break
