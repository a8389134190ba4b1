"""A whole STANE job: estimate the model, read the findings off it, and write them up."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from core.network import Network
from core.progress import Progress, between, silent
from core.stane import sizing
from core.stane.change_points import find_breaks
from core.stane.data import Data
from core.stane.estimation import Estimate, estimate
from core.stane.findings import describe
from core.stane.likelihood import Probes
from core.stane.memory import Memory
from core.stane.meter import Meter
from core.stane.model import in_order_of_appearance
from core.stane.persistence import count_distinct
from core.stane.prediction import outstanding_entries
from core.stane.problem import Problem
from core.stane.result import Candidate, Change, StaneResult, StaneSummary
from core.stane.search import Setting, Trial
from core.stane.simulate import paper_design, switching_design
from core.stane.spec import FitSpec, SparseStaneSpec

# The matrices here are small, and BLAS threads would only fight the kernel's for the cores.
one_blas_thread = ThreadpoolController().wrap(limits=1, user_api="blas")
_ESTIMATION_ENDS = 0.95


@one_blas_thread
def run(network: Network, spec: FitSpec, progress: Progress = silent) -> StaneResult:
    meter = Meter(between(progress, 0, _ESTIMATION_ENDS))
    data = Data.of(network, spec)
    found = estimate(data, spec, meter)
    fitted, problem = found.fit.model, found.problem
    model = fitted.at(data.stand_ins)
    candidates = _candidates(data, found)
    loss = problem.sweep(fitted, probes=Probes.of(fitted)).loss
    quiet = replace(problem, meter=Meter())
    findings = describe(data, quiet, fitted, between(progress, _ESTIMATION_ENDS, 0.98))
    entries = outstanding_entries(
        problem.pairs, fitted, Memory.of(found.spec), between(progress, 0.98, 1)
    )

    summary = StaneSummary(
        method=spec.method,
        spec=found.spec,
        network_sha256=network.sha256,
        times=list(network.times),
        notes=_notes(network, spec, data, found),
        groups=model.groups.tolist(),
        change_points=findings.change_points,
        converged=found.fit.converged,
        log_loss=loss / max(problem.pairs.n_entries, 1),
        candidates=candidates,
    )
    clarity = np.full(network.n_snapshots, np.nan)
    clarity[data.snapshots] = found.clarity
    arrays: dict[str, NDArray[Any]] = vars(model) | findings.arrays
    arrays["signs"] = np.where(fitted.membership @ fitted.V < 0, -1, 1)
    arrays["clarity"], arrays["presence"] = clarity, network.presence
    arrays["edges"] = np.diff(data.network.offsets)
    for (name, rows), way in zip(entries.items(), (-1, 1), strict=True):
        arrays[name] = rows[np.argsort(way * rows[:, 3], kind="stable")]
        arrays[f"{name}-by-time"] = rows
        arrays[f"{name}-offsets"] = np.searchsorted(rows[:, 0], np.arange(network.n_snapshots + 1))
    return StaneResult(summary, network.nodes, arrays)


def warm_up() -> None:
    """Run every kernel once, on a tiny network."""
    network = paper_design(n_nodes=12, n_snapshots=8, n_groups=2, ranks=(1, 1))[0]
    ranks: dict[str, Any] = {"shared_rank": 1, "dynamic_rank": 1, "n_groups": 2}
    run(network, SparseStaneSpec(method="sparse_stane", likelihood="sampled", **ranks))
    run(network, SparseStaneSpec(method="sparse_stane", mu=1.0, **ranks))
    lasting = switching_design(n_nodes=24, n_switchers=0, persistence=0.7)[0]
    pairs = Data.of(lasting, SparseStaneSpec(method="sparse_stane")).pairs
    count_distinct(Problem(pairs, node_effects=True), pairs.snapshots // 6)


def _candidates(data: Data, found: Estimate) -> list[Candidate]:
    """Every model that selection scored, then the close groupings at the chosen setting."""
    trials, winners = (found.choice.trials, found.choice.winners) if found.choice else ([], [])
    model = found.fit.model
    setting = Setting(model.shared_rank, model.dynamic_rank, model.n_groups, found.problem.ridge)
    rivals = [Trial(setting, f.model, "objective", np.array([f.objective])) for f in found.rivals]
    validated = [trial for trial in trials if trial.criterion == "validation"]
    best = min(validated, key=lambda trial: trial.score, default=None)

    def candidate(trial: Trial) -> Candidate:
        breaks = find_breaks(replace(found.problem, ridge=trial.setting.ridge), trial.model)
        indexes = data.snapshots[[change.at for change in breaks]].tolist()
        return Candidate(
            **vars(trial.setting),
            criterion=trial.criterion,
            score=trial.score,
            standard_error=trial.standard_error(best) if best and trial in validated else None,
            chosen=trial in winners or trial is rivals[0],
            groups=in_order_of_appearance(trial.model.groups)[data.stand_ins].tolist(),
            change_points=[
                Change(index=index, time=data.network.times[index], kind=change.kind)
                for index, change in zip(indexes, breaks, strict=True)
            ],
        )

    return [candidate(trial) for trial in trials + rivals]


def _notes(network: Network, asked: FitSpec, data: Data, found: Estimate) -> list[str]:
    model, notes = found.fit.model, []
    if asked.fixed_groups is None and 1 < model.n_groups == asked.max_groups:
        notes.append(
            f"The number of groups reached its cap, max_groups = {asked.max_groups}. A network "
            "that drifts gains from ever more groups; the candidates have the coarser stories."
        )
    if found.choice and found.choice.merged:
        notes.append(
            "Ties here outlast a snapshot. More groups predicted hidden entries better, but only "
            "by remembering single ties, so they were not taken."
        )
    for name, cap in (("shared", sizing.SHARED_RANK_CAP), ("dynamic", sizing.DYNAMIC_RANK_CAP)):
        if getattr(asked, f"{name}_rank") == "auto" and getattr(model, f"{name}_rank") == cap:
            notes.append(
                f"The {name} rank reached its cap of {cap}. Give {name}_rank to go higher."
            )
    if not found.fit.converged:
        notes.append("The optimiser ran out of steps. Lower ranks or a higher ridge should help.")
    if data.sampled:
        notes.append(
            "The likelihood is sampled: all pairs that are ever linked, and a weighted sample of "
            "the others. Missing edges are sought among those pairs."
        )
    if network.directed:
        notes.append("STANE is undirected: an edge in either direction counts as a tie.")
    if empty := network.n_snapshots - len(data.snapshots):
        notes.append(
            f"Empty snapshots ({empty}) were left out of the fit. Each carries the group and "
            "weights of the last snapshot with edges."
        )
    return notes
