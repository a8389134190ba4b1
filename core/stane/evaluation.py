"""The paper's hold-out study. Each repeat is one part, and chooses its model on its own data."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from scipy.special import logit

from core.errors import InputError
from core.network import Network
from core.progress import Progress, between, silent
from core.result import Part
from core.stane import analysis
from core.stane.data import Data
from core.stane.estimation import estimate
from core.stane.evaluation_result import EvaluationResult, EvaluationSummary, Metric, Metrics
from core.stane.holdout import Holdout
from core.stane.memory import Memory, predicted_logits
from core.stane.meter import Meter
from core.stane.metrics import Tally, calibration
from core.stane.pairs import unpacked
from core.stane.simulate import paper_design
from core.stane.spec import EvaluationSpec, FitSpec, StaneSpec

_SPLITS = 1000  # keeps the splits' seeds apart from those inside a fit
_FITTING_ENDS = 0.97


@analysis.one_blas_thread
def run_part(network: Network, spec: EvaluationSpec, part: int, progress: Progress) -> Part:
    holdout = Holdout.seeded((spec.seed, _SPLITS + part), spec.fraction, spec.holdout == "pairs")
    data = Data.of(network, spec.model, holdout)
    if not data.network.n_edges:
        raise InputError("A split hid every edge. Lower the fraction.")
    found = estimate(data, spec.model, Meter(between(progress, 0, _FITTING_ENDS)))

    whole = Data.of(network, spec.model)
    model = found.fit.model.at(data.stand_ins[whole.snapshots])
    everything = whole.guided_by(model).scoring_pairs()
    seen, hidden = everything.without(holdout), everything.only(holdout).observed
    density = (data.network.n_edges + 0.5) / (found.problem.pairs.n_entries + 1)
    tallies, scoring = (Tally(), Tally()), between(progress, _FITTING_ENDS, 1)
    for run, logits in predicted_logits(seen, model, Memory.of(found.spec)):
        scoring(run.start / len(hidden), "scoring")
        edges, known, scored = (unpacked(bits[run]) for bits in (seen.edges, seen.observed, hidden))
        # The baseline adds one imagined snapshot of the usual density, so it never says 0 or 1.
        frequency = (np.sum(edges & known, axis=1) + density) / (known.sum(axis=1) + 1)
        tile, _, lane = np.nonzero(scored)
        weights = seen.weights[run][tile, lane] if seen.listed else np.ones(len(tile))
        tallies[0].add(logits[scored], edges[scored], weights)
        tallies[1].add(logit(frequency)[tile, lane], edges[scored], weights)
    return {
        "metrics": np.array([tally.metrics() for tally in tallies]),
        "calibration": tallies[0].tenths(),
        "spec": np.frombuffer(found.spec.model_dump_json().encode(), dtype=np.uint8),
    }


def merge(
    network: Network, spec: EvaluationSpec, parts: Sequence[Part], progress: Progress
) -> EvaluationResult:
    scores = np.array([part["metrics"] for part in parts])
    models = [TypeAdapter(FitSpec).validate_json(part["spec"].tobytes()) for part in parts]
    notes = []
    if models[0].likelihood == "sampled":
        notes.append("The metrics use all held-out edges, and a weighted sample of absent ones.")
    if spec.holdout == "pairs":
        notes.append("A pair hidden at every time has no frequency: the baseline is the density.")
    summary = EvaluationSummary(
        spec=spec,
        network_sha256=network.sha256,
        times=list(network.times),
        notes=notes,
        models=models,
        metrics=_over_repeats(scores[:, 0]),
        baseline=_over_repeats(scores[:, 1]),
        calibration=calibration(np.mean([part["calibration"] for part in parts], axis=0)),
    )
    return EvaluationResult(summary, network.nodes, {})


def warm_up() -> None:
    network = paper_design(n_nodes=12, n_snapshots=4, n_groups=2, ranks=(1, 1))[0]
    model = StaneSpec(method="stane", shared_rank=1, dynamic_rank=0, n_groups=1)
    run_part(network, EvaluationSpec(method="link_evaluation", model=model), 0, silent)


def _over_repeats(scores: NDArray[np.float64]) -> Metrics:
    spread = scores.std(axis=0, ddof=int(len(scores) > 1))
    metrics = {
        name: Metric(mean=values.mean(), sd=sd, values=values.tolist())
        for name, values, sd in zip(Metrics.model_fields, scores.T, spread, strict=True)
    }
    return Metrics(**metrics)
