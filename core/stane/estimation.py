"""From a spec to a model: choose what is open, then fit with everything fixed.

The final fit sees nothing of the selection but its numbers. So posting the resolved spec gives the
same fit again.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.stane import selection
from core.stane.data import Data
from core.stane.fitting import Starts, converge, fit_groups
from core.stane.grouping import Alternatives, hand_over_idle
from core.stane.memory import Memory, choose_memory
from core.stane.meter import Meter
from core.stane.model import Floats, Labels, in_order_of_appearance
from core.stane.optimiser import TOLERANCE, minimise
from core.stane.options import Options
from core.stane.problem import Fit, Problem
from core.stane.search import Setting
from core.stane.selection import Choice
from core.stane.sparsity import sparsify, usual_mu
from core.stane.spec import FitSpec

_GUIDE_RANK = 6  # the same for every spec, so that the resolved spec draws the same sample


@dataclass(frozen=True)
class Estimate:
    spec: FitSpec  # resolved
    problem: Problem
    fit: Fit  # of the snapshots that have edges
    rivals: list[Fit]  # the best few groupings, before any rows were set to zero
    clarity: Floats  # NaN where there is no other group to choose
    choice: Choice | None


def estimate(data: Data, spec: FitSpec, meter: Meter) -> Estimate:
    if data.sampled:
        meter.begin("sampling pairs")
        data = _guided(data, spec, meter)
    problem = _problem(data, spec, meter)
    options = Options(spec, problem, _fixed_groups(data, spec))
    choice, memory = _choose(data, options, problem)
    setting = choice.chosen.setting if choice else _given(options)
    groups = setting.n_groups if options.groups is None else options.groups

    searched = isinstance(groups, int) and spec.n_groups != "each"
    meter.expect_groups(setting.n_groups if searched else 1)
    meter.begin("fitting")
    problem = replace(problem, ridge=setting.ridge)
    fits = fit_groups(Starts(problem, setting.shared_rank, setting.dynamic_rank), groups)
    if data.sampled:
        problem = replace(problem, pairs=data.guided_by(fits[0].model).finishing_pairs())
        fits = fits[:1]
    rivals = converge(problem, fits)
    fit, clarity = _settle_groups(problem, rivals[0], movable=searched)
    rivals = [fit, *(rival for rival in rivals if not _same_groups(rival, fit))]

    resolved: dict[str, Any] = {
        "shared_rank": setting.shared_rank,
        "dynamic_rank": setting.dynamic_rank,
        "n_groups": "each" if spec.n_groups == "each" else setting.n_groups,
        "ridge": setting.ridge,
        "switch_penalty": problem.switch_penalty,
        "likelihood": "sampled" if data.sampled else "exact",
    }
    if options.sparse:
        mu = options.mu if setting.mu is None else setting.mu
        resolved["mu"] = mu = mu if isinstance(mu, float) else usual_mu(problem, fit.model)
        fit = sparsify(problem, fit.model, mu, options.gamma, TOLERANCE)
    if memory is None and spec.pair_memory:
        memory = choose_memory(spec, problem.pairs, problem.pairs, fit.model)
    resolved["memory_span"], resolved["memory_shrinkage"] = memory or (1.0, 1.0)  # else unused
    fit = replace(fit, model=fit.model.canonical())
    return Estimate(spec.model_copy(update=resolved), problem, fit, rivals, clarity, choice)


def _problem(data: Data, spec: FitSpec, meter: Meter) -> Problem:
    penalty = spec.switch_penalty
    if penalty == "auto":  # what BIC charges for two parameters
        penalty = round(float(np.log(data.network.n_nodes**2 * len(data.snapshots))), 2)
    return Problem(data.pairs, spec.node_effects, 1.0, penalty, spec.contiguous, spec.seed, meter)


def _guided(data: Data, spec: FitSpec, meter: Meter) -> Data:
    """Draw the sample under the guidance of a rough model of the shared structure."""
    rank = min(_GUIDE_RANK, data.network.n_nodes - 1)
    first = replace(_problem(replace(data), spec, meter), node_effects=True)
    return data.guided_by(Starts(first, rank, 0).static)


def _fixed_groups(data: Data, spec: FitSpec) -> Labels | int | None:
    """The labels of the fitted snapshots, or their number, or None if that is to be chosen."""
    if spec.groups is not None:
        return in_order_of_appearance([repr(spec.groups[t]) for t in data.snapshots])
    if spec.n_groups == "auto":
        return None
    n_snapshots = len(data.snapshots)
    return n_snapshots if spec.n_groups == "each" else min(spec.n_groups, n_snapshots)


def _given(options: Options) -> Setting:
    groups = options.groups
    count = groups if isinstance(groups, int) else len(np.unique(np.asarray(groups)))
    return replace(options.near(0, 0), n_groups=count)


def _choose(data: Data, options: Options, problem: Problem) -> tuple[Choice | None, Memory | None]:
    spec = options.spec
    if not options.any_open and (spec.groups is None or data.hidden):
        return None, None
    if spec.selection == "bic":
        return selection.by_bic(options, problem), None
    training, held_out, remembered = data.split()
    choice = selection.by_validation(options, replace(problem, pairs=training), held_out)
    if not spec.pair_memory:
        return choice, None
    return choice, choose_memory(spec, remembered, held_out, choice.chosen.model)


def _settle_groups(problem: Problem, fit: Fit, movable: bool) -> tuple[Fit, Floats]:
    model = fit.model
    if model.n_groups in (1, model.n_snapshots):
        return fit, np.full(model.n_snapshots, np.nan)
    options = Alternatives.of(problem, model)
    if movable and (start := hand_over_idle(problem, options)):
        fit = minimise(problem, start)
        options = Alternatives.of(problem, fit.model)
    return fit, options.clarity()


def _same_groups(first: Fit, second: Fit) -> bool:
    a, b = (in_order_of_appearance(fit.model.groups) for fit in (first, second))
    return np.array_equal(a, b)
