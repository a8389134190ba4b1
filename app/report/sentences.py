"""Each method's finding in plain sentences, the most important first."""

from functools import singledispatch

import numpy as np

from app.report.words import counted, listed, number, periods, short, span, when
from core.result import Result
from core.stability.partitions import OPTIMAL, SUMMED
from core.stability.result import StabilityResult, TimeScale
from core.stane.evaluation_result import EvaluationResult
from core.stane.result import ChangePoint, StaneResult

HAPPENED = {
    "regime": "a different pattern of ties takes over",
    "intensity": "a pattern of ties steps to a new strength",
    "density": "ties become more or less likely throughout the network",
    "reorganisation": "new communities replace the old",
    "dissolution": "the communities stop holding",
    "formation": "communities begin to hold",
    "collapse": "many nodes fall silent",
    "surge": "many nodes become active",
}
_NAMED_NODES, _NAMED_PERIODS = 5, 8
_FAINT = 0.01  # a stability below this says that walkers have all but forgotten their community
_CLEAR = 0.05  # and above this, communities stand out in a plot


@singledispatch
def findings(result: Result) -> list[str]:
    """Plain text, with users' names in it unescaped. It leaves out `summary.notes`."""
    raise NotImplementedError(type(result).__name__)


@findings.register
def _stane(result: StaneResult) -> list[str]:
    summary, times = result.summary, result.summary.times
    if len(times) == 1:
        return ["There is one snapshot, so there is no change to find."]
    if not summary.change_points:
        return [f"No change point was found in {len(times):,} snapshots.", _steadiness(result)]

    spans = [span(times, period) for period in periods(summary)]
    point = max(summary.change_points, key=lambda point: point.strength)
    which = "strongest change" if len(spans) > 2 else "change"
    sentences = [
        f"The network has {len(spans):,} periods; the {which} is at {when(point.time)}.",
        f"At that point, {_event(result, point)}.",
        *who_changed(result, point),
    ]
    if any(point.recurring and point.kind == "regime" for point in summary.change_points):
        sentences.append(f"The periods share {result.n_groups} patterns of ties, which recur.")
    elif 2 < len(spans) <= _NAMED_PERIODS:
        sentences.append(f"The periods are {listed(spans, _NAMED_PERIODS)}.")
    return sentences


def _steadiness(result: StaneResult) -> str:
    spec = result.summary.spec
    if spec.dynamic_rank and result.arrays["U"][:].any():
        return "Some patterns of ties vary in strength, but never in a clear step."
    return "The fitted model has one pattern of ties for the whole time."


def _event(result: StaneResult, point: ChangePoint) -> str:
    if point.kind == "regime" and point.recurring:
        return "an earlier pattern of ties returns"
    if point.kind != "density":
        return HAPPENED[point.kind]
    runs = periods(result.summary)
    n = result.summary.change_points.index(point)
    edges, beta = result.arrays["edges"][:], result.arrays["beta"][:]
    before, after = (beta[run][edges[run] > 0].mean() for run in runs[n : n + 2])
    return f"ties become {'more' if after > before else 'less'} likely throughout the network"


def who_changed(result: StaneResult, point: ChangePoint) -> list[str]:
    n_nodes = len(result.nodes)
    ranking = result.arrays[f"changed-at-{point.index}"][:]
    leaders = ranking[ranking[:, 2] > 0, 0][:_NAMED_NODES].astype(int)
    sentences = ["No single node changed its ties by more than chance."]
    if len(leaders):
        sentences = [
            f"Most changed: {listed([short(result.nodes[i]) for i in leaders])}.",
            f"In all, {point.n_changed:,} of the {n_nodes:,} nodes changed by more than chance.",
        ]
    turnover = [
        f"{counted(count, 'node')} {verb}"
        for count, verb in ((point.n_entered, "became active"), (point.n_left, "fell silent"))
        if count
    ]
    if turnover:
        sentences[-1] += f" At the same time, {listed(turnover)}."
    return sentences


@findings.register
def _stability(result: StabilityResult) -> list[str]:
    summary = result.summary
    taus, best = summary.taus, summary.curves[OPTIMAL]
    k = taus.index(telling_tau(result))
    sentences = _time_scales(result)
    if len(taus) > 1:
        sentences.append(
            f"The best partitions' stability goes from {best[0]:z.2f} over "
            f"{counted(taus[0], 'snapshot')} to {best[-1]:z.2f} over {taus[-1]:,}."
        )
    if best[k] >= _FAINT:
        shares = {name: max(r[k] / best[k], 0) for name, r in summary.curves.items()}
        own = [f"“{short(name)}” {shares[name]:.0%}" for name in summary.spec.partitions]
        sentences.append(
            f"Over {counted(taus[k], 'snapshot')}, the communities of the summed network reach "
            f"{shares[SUMMED]:.0%} of the best stability{', and ' if own else ''}{listed(own)}."
        )
    if not summary.change_points:
        return [*sentences, "No sudden change was found."]
    point = max(summary.change_points, key=lambda point: point.strength)
    count = len(summary.change_points)
    which = f"The strongest of {count:,} sudden changes" if count > 1 else "One sudden change"
    return [*sentences, f"{which} comes at {when(point.time)}, when {HAPPENED[point.kind]}."]


def telling_tau(result: StabilityResult) -> int:
    """The tau to show first: where the widest lasting range starts, or the last clear one."""
    summary = result.summary
    if scales := _lasting(result):
        return scales[0].from_tau
    best = summary.curves[OPTIMAL]
    clear = [tau for tau, r in zip(summary.taus, best, strict=True) if r >= _CLEAR]
    return max(clear, default=summary.taus[0])


def _lasting(result: StabilityResult) -> list[TimeScale]:
    """The ranges that do not touch a wider one, the widest first."""
    kept: list[TimeScale] = []
    for scale in sorted(result.summary.time_scales, key=lambda s: s.from_tau / s.to_tau):
        apart = all(
            scale.to_tau < other.from_tau or other.to_tau < scale.from_tau for other in kept
        )
        if apart and scale.stability >= _FAINT:
            kept.append(scale)
    return kept


def _time_scales(result: StabilityResult) -> list[str]:
    summary = result.summary
    if max(summary.curves[OPTIMAL]) < _FAINT:
        return ["No communities hold at any of these time-scales."]
    scales = [
        f"{_communities(scale.n_communities)} at time-scales of {scale.from_tau:,} to "
        f"{scale.to_tau:,} snapshots"
        for scale in _lasting(result)
    ]
    if scales:
        others = [f"It also holds about {listed(scales[1:], 4)}."] if scales[1:] else []
        return [f"The network holds about {scales[0]}.", *others]
    counts = []
    for k in sorted({0, result.tau_index(telling_tau(result))}):
        found = result.arrays["n_communities"][k]
        typical = float(np.median(found[found > 0])) if (found > 0).any() else 0
        counts.append(f"{_communities(typical)} over {counted(summary.taus[k], 'snapshot')}")
    usual = f"The network typically has {listed(counts)}."
    return [usual, "No one partition lasts across time-scales."] if counts[1:] else [usual]


def _communities(count: float) -> str:
    return counted(count, "community", "communities")


@findings.register
def _evaluation(result: EvaluationResult) -> list[str]:
    summary, spec = result.summary, result.summary.spec
    model, baseline = summary.metrics, summary.baseline
    gain = 1 - model.log_loss.mean / baseline.log_loss.mean
    wins = int(np.less(model.log_loss.values, baseline.log_loss.values).sum())
    verdict = {spec.repeats: "better than", 0: "worse than"}.get(wins, "about as well as")
    rival = "each pair's own frequency" if spec.holdout == "entries" else "the network's density"
    sentences = [
        f"The model predicts hidden ties {verdict} {rival} does.",
        f"Its log-loss is {number(model.log_loss.mean)} against {number(baseline.log_loss.mean)}, "
        f"or {abs(gain):.1%} {'lower' if gain > 0 else 'higher'}. It wins in {wins} of "
        f"{counted(spec.repeats, 'split')}.",
        f"It ranks a hidden tie above a hidden absence {model.auroc.mean:.1%} of the time; the "
        f"baseline does so {baseline.auroc.mean:.1%} of the time.",
    ]
    expected = sum(row.predicted * row.entries for row in summary.calibration)
    seen = sum(row.observed * row.entries for row in summary.calibration)
    return [*sentences, f"Per split it expects {counted(expected, 'tie')}, and finds {seen:,.0f}."]
