"""From a spec to a model: choose what is open, then fit with everything fixed.

The final fit sees nothing of the selection but its numbers. So posting the resolved spec gives the
same fit again.
"""

from dataclasses import dataclass, replace

import numpy as np

from core.stane import selection
from core.stane.data import Data
from core.stane.fitting import Starts, converge, fit_groups
from core.stane.grouping import Alternatives, hand_over_idle
from core.stane.memory import Memory, choose_memory
from core.stane.meter import Meter
from core.stane.model import Floats, Labels, in_order_of_appearance
from core.stane.optimiser import TOLERANCE, minimise
from core.stane.problem import Fit, Problem
from core.stane.search import Setting
from core.stane.selection import Choice, Options
from core.stane.sparsity import sparsify
from core.stane.spec import FitSpec

# Typical counts of passes, by which progress moves.
_PASSES_TO_CHOOSE, _PASSES_TO_FIT, _PASSES_PER_GROUP = 2500, 150, 200


@dataclass(frozen=True)
class Estimate:
    spec: FitSpec  # resolved
    problem: Problem
    fit: Fit  # of the snapshots that have edges
    rivals: list[Fit]  # the best few groupings, before any rows were set to zero
    clarity: Floats  # NaN where there is no other group to choose
    choice: Choice | None


def estimate(data: Data, spec: FitSpec, meter: Meter, until: float = 1.0) -> Estimate:
    pairs = data.pairs
    switch_penalty = spec.switch_penalty
    if switch_penalty == "auto":  # what BIC charges for two parameters
        switch_penalty = round(float(np.log(pairs.n_nodes**2 * len(pairs.snapshots))), 2)
    problem = Problem(
        pairs, spec.node_effects, 1.0, switch_penalty, spec.contiguous, spec.seed, meter.on_pass
    )
    options = Options(spec, problem, _fixed_groups(data, spec))
    choice, memory = _choose(data, options, problem, meter, 0.75 * until)
    setting = choice.chosen.setting if choice else _given(options)
    groups = setting.n_groups if options.groups is None else options.groups

    meter.begin("fitting", until, _PASSES_TO_FIT + _PASSES_PER_GROUP * min(setting.n_groups, 8))
    problem = replace(problem, ridge=setting.ridge)
    starts = Starts(problem, setting.shared_rank, setting.dynamic_rank)
    rivals = converge(problem, fit_groups(starts, groups))
    fit, clarity = _settle_groups(problem, rivals[0], movable=isinstance(groups, int))
    if fit is not rivals[0]:
        rivals = [fit, *(r for r in rivals if not _same_groups(r, fit))]
    mu = setting.mu if setting.mu is not None else options.mu
    mu = 0.0 if mu == "auto" else mu  # there was no dynamic part to choose it for
    if mu is not None:
        fit = sparsify(problem, fit.model, mu, options.gamma, TOLERANCE)
    fit = replace(fit, model=fit.model.canonical())

    resolved = {
        "shared_rank": setting.shared_rank,
        "dynamic_rank": setting.dynamic_rank,
        "n_groups": "each" if spec.n_groups == "each" else setting.n_groups,
        "ridge": setting.ridge,
        "switch_penalty": switch_penalty,
        "likelihood": "sampled" if data.sampled else "exact",
    }
    if mu is not None:
        resolved["mu"] = mu
    if memory is None and spec.pair_memory:
        memory = choose_memory(spec, pairs, pairs, fit.model)
    span, shrinkage = memory or (1.0, 1.0)  # unused without the pair memory
    resolved |= {"memory_span": span, "memory_shrinkage": shrinkage}
    return Estimate(spec.model_copy(update=resolved), problem, fit, rivals, clarity, choice)


def _fixed_groups(data: Data, spec: FitSpec) -> Labels | int | None:
    """The labels of the fitted snapshots, or their number, or None if that is to be chosen."""
    if spec.groups is not None:
        labels = [list(dict.fromkeys(spec.groups)).index(spec.groups[t]) for t in data.snapshots]
        return in_order_of_appearance(labels)
    if spec.n_groups == "auto":
        return None
    n_snapshots = len(data.snapshots)
    return n_snapshots if spec.n_groups == "each" else min(spec.n_groups, n_snapshots)


def _given(options: Options) -> Setting:
    groups = options.groups
    count = groups if isinstance(groups, int) else len(np.unique(np.asarray(groups)))
    return replace(options.near(0, 0), n_groups=count)


def _choose(
    data: Data, options: Options, problem: Problem, meter: Meter, until: float
) -> tuple[Choice | None, Memory | None]:
    spec = options.spec
    if not options.any_open and (spec.groups is None or data.hidden):
        return None, None
    meter.begin("choosing the model", until, _PASSES_TO_CHOOSE if options.ranks_open else 1000)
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
    return np.array_equal(*(in_order_of_appearance(fit.model.groups) for fit in (first, second)))
