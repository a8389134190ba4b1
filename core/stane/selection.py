"""Choosing whatever the spec leaves at "auto": both ranks, the groups, the ridge and mu."""

from dataclasses import dataclass, replace

import numpy as np

from core.stane.likelihood import Probes, sweep
from core.stane.model import Floats, Model
from core.stane.options import DEFAULT_RIDGE, Options
from core.stane.pairs import Pairs
from core.stane.persistence import count_distinct
from core.stane.problem import Problem
from core.stane.search import Search, Setting, Trial
from core.stane.sparsity import usual_mu
from core.stane.switchers import with_switchers

_FEW_AXES = 8  # beyond this, one more fit from fresh starts costs more than it finds
_PATIENCE = 2  # more groups are tried until this many in a row have not helped
_MUS = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0)
_SWITCHER_ERRORS = 2  # fewer than 1% of networks with no change pass by chance
_VALIDATION_PIECES = 2000  # plenty for a standard error, and little to keep for each trial


@dataclass(frozen=True)
class Choice:
    chosen: Trial
    trials: list[Trial]  # all that were scored
    winners: list[Trial]  # the one that each criterion chose
    merged: bool = False  # whether groups that validated better were only lasting ties


def by_validation(options: Options, problem: Problem, held_out: Pairs) -> Choice:
    """Take the simplest model whose held-out loss is within a standard error of the best."""
    n_entries = max(held_out.n_entries, 1)

    def log_loss(model: Model) -> Floats:
        losses = sweep(held_out, model, probes=Probes.of(model)).tile_losses
        return np.bincount(np.arange(len(losses)) % _VALIDATION_PIECES, losses) / n_entries

    search = Search(problem, "validation", log_loss)
    _open(options, search)
    problem.meter.expect_groups(search.best.setting.n_groups)
    problem.meter.begin("refining the choice")
    for _ in range(2):
        before = search.best.setting
        search.climb(options.ridge_moves() + options.rank_moves())
        if options.groups is not None or search.best.setting == before:
            break
        _recount_groups(options, search)
    chosen = simplest = _simplify(options, search)
    if not chosen.setting.dynamic_rank:
        chosen = _small_change(options, search, chosen)
    if chosen is simplest and chosen.setting.n_groups == 1:
        chosen = _few_switchers(options, search, chosen)
    validated, chosen = chosen, _beyond_lasting_ties(options, search, chosen)
    trials, merged = list(search.trials.values()), chosen is not validated
    if options.sparse and chosen.setting.dynamic_rank:
        chosen, sparse = _choose_sparse(options, search, chosen)
        trials = [*search.trials.values(), *sparse]
    if isinstance(options.groups, np.ndarray) and 1 < chosen.setting.n_groups < options.n_snapshots:
        trials += _rivals_to_given_groups(search, chosen)
    return Choice(chosen, trials, [chosen], merged)


def by_bic(options: Options, problem: Problem) -> Choice:
    """The paper's eqs. 7 and 8: ranks with a group for each snapshot, and then K and mu."""
    n, n_snapshots = options.n_nodes, options.n_snapshots
    price = np.log(n * n * n_snapshots)

    def bic(model: Model, count: float) -> Floats:
        return np.array([2 * problem.sweep(model, probes=Probes.of(model)).loss + price * count])

    def bic1(model: Model) -> Floats:
        return bic(model, model.Z.size + model.V.size * (n + 1))

    def bic2(model: Model) -> Floats:
        return bic(model, (options.spec.bic_c0 or model.dynamic_rank) * model.support.sum())

    first, second = Search(problem, "bic1", bic1), Search(problem, "bic2", bic2)
    setting, winners = options.near(2, 2), []
    if options.ranks_open:
        problem.meter.begin("choosing the ranks")
        first.grouped(first.starts(setting), n_snapshots if setting.dynamic_rank else 1)
        first.climb(options.rank_moves(keep_groups=True))
        setting, winners = first.best.setting, [first.best]
    if options.groups is not None:
        second.grouped(second.starts(setting), options.groups)
    else:
        _count_groups(options, second, setting, None)
    trials = list(second.trials.values())
    if options.sparse and setting.dynamic_rank:
        sparse = [_sparse_trials(options, second, dense) for dense in trials]
        trials = [trial for usual, others in sparse for trial in (usual, *others)]
    chosen = min(trials, key=lambda trial: (round(trial.score), -(trial.setting.mu or 0)))
    return Choice(chosen, [*first.trials.values(), *trials], [*winners, chosen])


def _open(options: Options, search: Search) -> None:
    """The first trials. Groups come first where they are known, else the shared part does."""
    starts, groups = search.starts(options.near(2, 2)), options.groups
    if groups is None and starts.dynamic_rank:
        counts = range(options.most_groups, 1, -1)
        groups = next((k for k in counts if starts.plain_groups(k) is not None), None)
    if groups is not None:
        search.problem.meter.begin("choosing the groups")
        search.grouped(starts, groups)
        if options.groups is None:
            search.climb(options.rank_moves())
            _recount_groups(options, search)
        return
    search.problem.meter.begin("choosing the ranks")
    setting = options.near(2, 0)
    search.grouped(search.starts(setting), 1)
    search.climb([*options.ridge_moves(), options.step(2, 0), options.step(-1, 0)])
    best = search.best
    setting = replace(options.near(best.setting.shared_rank, 1), ridge=best.setting.ridge)
    warm = not best.setting.dynamic_rank and setting.shared_rank == best.setting.shared_rank
    _count_groups(options, search, setting, best.model if warm else None)
    if setting.dynamic_rank and not search.best.setting.dynamic_rank and options.ridge_moves():
        # A faint dynamic axis can need more shrinking than the shared ones before it pays.
        search.moved(search.trials[setting], replace(setting, ridge=2 * setting.ridge))
    # Z took every direction that is strong on average. Let U have first pick of a few, too.
    total = best.model.shared_rank + best.model.dynamic_rank
    if options.ranks_open and 3 <= total <= _FEW_AXES:
        search.grouped(search.starts(replace(options.near(total - 2, 2), ridge=setting.ridge)), 1)
    _free_the_shared_part(options, search, best)


def _freed(static: Setting, ridge: float) -> Setting:
    return Setting(0, static.shared_rank, 2, ridge)


def _free_the_shared_part(options: Options, search: Search, static: Trial) -> None:
    """Nodes that switch communities move along every axis of Z, and no single new axis pays."""
    split = search.best_where(lambda setting: setting.n_groups == 2)
    if split and options.can_free(static.setting):
        start = static.model.all_dynamic(split.model.groups)
        if search.fitted(_freed(static.setting, static.setting.ridge), start) is search.best:
            _recount_groups(options, search)


def _count_groups(options: Options, search: Search, setting: Setting, static: Model | None) -> None:
    search.problem.meter.begin("choosing the groups")
    starts, scores = search.starts(setting, static), []
    for n_groups in range(1, (options.most_groups if setting.dynamic_rank else 1) + 1):
        scores.append(search.grouped(starts, n_groups).score)
        if n_groups - 1 - np.argmin(scores) >= _PATIENCE:
            break


def _recount_groups(options: Options, search: Search) -> None:
    """Fewer groups, then more, at the ranks that are now the best."""
    origin = search.best
    if not origin.setting.dynamic_rank:
        return
    starts = search.starts(origin.setting, origin.model.without_dynamics(0 * origin.model.groups))
    for way in (-1, 1):
        previous = origin
        while 1 <= previous.setting.n_groups + way <= options.most_groups:
            setting = replace(previous.setting, n_groups=previous.setting.n_groups + way)
            trial = search.trials.get(setting) or search.grouped(starts, setting.n_groups)
            if trial.score >= previous.score:
                break
            previous = trial


def _simplify(options: Options, search: Search) -> Trial:
    """The climb looked around the best trial; look below the simplest good one as well."""
    chosen = None
    while chosen is not search.simplest:
        chosen = search.simplest
        for move in (options.step(-1, 0), options.step(0, -1)):
            if setting := move(chosen.setting):
                search.moved(chosen, setting)
    return chosen


def _small_change(options: Options, search: Search, static: Trial) -> Trial:
    """Give a change among few nodes a second hearing, with the rows of the others set to zero.

    The noise in those rows can cost a dense model about as much as the change gains it.
    """
    dense = search.best_where(
        lambda setting: (
            setting.dynamic_rank > 0 and setting.shared_rank >= static.setting.shared_rank
        )
    )
    if dense is None:
        return static
    sparse = _at_usual_mu(options, search, dense)
    return dense if sparse.model.support.any() and static.behind(sparse, 1) else static


def _few_switchers(options: Options, search: Search, chosen: Trial) -> Trial:
    """Give a switch of a few nodes a second hearing, with all the others held where they were.

    The ridge is not raised here, since that would favour giving one snapshot a group of its own.
    """
    static = search.best_where(lambda setting: not setting.dynamic_rank)
    if static is None or static.behind(chosen, 2) or not options.can_free(static.setting):
        return chosen
    freed = search.grouped(search.starts(_freed(static.setting, options.ridge)), 2)
    switchers = search.score(
        freed.setting, with_switchers(search.problem, static.model, freed.model)
    )
    return freed if chosen.behind(switchers, _SWITCHER_ERRORS) else chosen


def _beyond_lasting_ties(options: Options, search: Search, chosen: Trial) -> Trial:
    """Keep as many groups as really differ. If none do, keep no dynamic part either."""
    if options.groups is not None:
        return chosen
    setting = chosen.setting
    n_groups = count_distinct(search.problem_for(setting), chosen.model.groups)
    if n_groups == len(np.unique(chosen.model.groups)):
        return chosen
    if n_groups == 1:
        static = options.near(setting.shared_rank + setting.dynamic_rank, 0)
        setting = replace(static, ridge=setting.ridge)
    return search.grouped(search.starts(setting), n_groups)


def _choose_sparse(options: Options, search: Search, dense: Trial) -> tuple[Trial, list[Trial]]:
    """Keep to the usual mu unless another is clearly better: a few rows barely move a score."""
    usual, others = _sparse_trials(options, search, dense)
    if options.ridge_moves() and dense.setting.ridge > DEFAULT_RIDGE:
        # The ridge was raised to quiet the rows that are now zero. The others may want less.
        looser = search.moved(dense, replace(dense.setting, ridge=DEFAULT_RIDGE))
        rival = _at_usual_mu(options, search, looser)
        if not rival.behind(usual, 1):
            usual, others = _sparse_trials(options, search, looser)
    best = min([usual, *others], key=lambda trial: trial.score)
    return best if usual.behind(best, 2) else usual, [usual, *others]


def _at_usual_mu(options: Options, search: Search, dense: Trial) -> Trial:
    mu = options.mu
    if not isinstance(mu, float):
        mu = usual_mu(search.problem_for(dense.setting), dense.model)
    return search.sparsified(dense, mu, options.gamma)


def _sparse_trials(options: Options, search: Search, dense: Trial) -> tuple[Trial, list[Trial]]:
    """The trial at the given or usual mu, and those at others, each way while they do as well."""
    usual, others = _at_usual_mu(options, search, dense), []
    mu = usual.setting.mu or 0.0
    ladders = [m for m in _MUS[::-1] if m < mu], [m for m in _MUS if m > mu]
    for ladder in ladders if options.mu_open else ():
        previous = usual
        for other in ladder:
            others.append(search.sparsified(dense, other, options.gamma))
            if others[-1].behind(previous, 1) or others[-1].behind(usual, 1):
                break
            previous = others[-1]
    return usual, others


def _rivals_to_given_groups(search: Search, given: Trial) -> list[Trial]:
    """What the user's groups must beat: one group, and the best grouping into as many."""
    other = Search(search.problem, search.criterion, search.scorer)
    starts = other.starts(given.setting)
    return [other.grouped(starts, n_groups) for n_groups in (1, given.setting.n_groups)]
