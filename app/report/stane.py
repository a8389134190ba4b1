"""What goes into the report on a STANE fit."""

import numpy as np
from numpy.typing import NDArray

from app.report import changes, embeddings, figures, geometry
from app.report.figures import Json, rounded
from core.network import Network
from core.stane.model import Floats, Model
from core.stane.result import Candidate, StaneResult, StaneSummary

_CRITERIA = {
    "validation": "Held-out log-loss",
    "bic1": "The first BIC",
    "bic2": "The second BIC",
}


def describe(result: StaneResult, network: Network) -> Json:
    summary, model, network = result.summary, result.model, network.undirected()
    edges = network.outline.edges_per_snapshot
    informative = np.array(edges) > 0
    groups = embeddings.shown_groups(result)
    space = geometry.align(model, groups, informative)
    features = np.column_stack([model.alpha, model.Z, *space.positions[:, :, :4]])

    bars = {"": (figures.colour(0), np.arange(len(edges)))}
    if model.n_groups <= len(figures.COLOURS):
        bars = {
            f"Group {k}": (figures.colour(k), np.flatnonzero(model.groups == k))
            for k in range(model.n_groups)
        }
    plots = {}
    if model.U.any():
        series = {f"Axis {r + 1}": V for r, V in enumerate(model.V.T)}
        plots["weights"] = _over_time(summary, model, informative, series, "Weight V", 300)
    if summary.spec.node_effects:
        series = {"β": model.beta}
        plots["density"] = _over_time(summary, model, informative, series, "Density β", 200)
    return {
        "timeline": figures.timeline(edges, bars, summary.change_points),
        "over_time": plots if len(edges) > 1 else {},
        "changes": changes.describe(result, network, geometry.seriate(features)),
        "embeddings": embeddings.describe(result, network, model, groups, space),
        "has_gaps": len(network.unobserved) or (network.presence != [0, len(edges) - 1]).any(),
        "n_groups": model.n_groups,
        "n_groups_shown": len(groups),
        "paths": {
            title: _path(tried, title)
            for criterion, title in _CRITERIA.items()
            if (tried := [each for each in summary.candidates if each.criterion == criterion])
        },
        "stories": _stories(summary.candidates),
        "rivals": [each for each in summary.candidates if each.criterion == "objective"],
    }


def _over_time(
    summary: StaneSummary,
    model: Model,
    informative: NDArray[np.bool_],
    series: dict[str, Floats],
    title: str,
    height: int,
) -> Json:
    """Lines break where the group changes, because each group has its own axes."""
    T = model.n_snapshots
    breaks = np.flatnonzero(np.diff(model.groups)) + 1
    data = [
        {
            "name": name,
            "mode": "lines+markers" if T <= 250 or len(breaks) > T / 10 else "lines",
            "x": rounded(np.insert(np.arange(T, dtype=float), breaks, np.nan)),
            "y": rounded(np.insert(np.where(informative, values, np.nan), breaks, np.nan)),
            "line": {"width": 1.5, "color": figures.colour(n) if name != "β" else "#566270"},
            "marker": {"size": 5 if T <= 100 else 3},
            "hovertemplate": "%{x}<br>%{fullData.name}: %{y:.3f}<extra></extra>",
        }
        for n, (name, values) in enumerate(series.items())
    ]
    return figures.figure(
        data,
        height,
        xaxis=figures.time_axis(T),
        yaxis=figures.axis(title, zeroline=True),
        shapes=figures.rules(summary.change_points),
    )


def _path(tried: list[Candidate], title: str) -> Json:
    def trace(name: str, chosen: bool, marker: Json) -> Json:
        own = [(n, each) for n, each in enumerate(tried) if each.chosen == chosen]
        errors = [each.standard_error or 0 for _, each in own]
        return {
            "name": name,
            "mode": "markers",
            "x": [n for n, _ in own],
            "y": [each.score for _, each in own],
            "text": [_setting(each) for _, each in own],
            "error_y": {"array": errors, "visible": any(errors), "width": 0, "color": figures.GREY},
            "marker": marker,
            "hovertemplate": "%{text}<br>score %{y:,.5r}<extra></extra>",
        }

    data = [
        trace("Tried", False, {"color": figures.colour(0), "size": 7}),
        trace("Chosen", True, {"color": figures.colour(1), "size": 14, "symbol": "star"}),
    ]
    names = [f"{each.shared_rank}<br>{each.dynamic_rank}<br>{each.n_groups}" for each in tried]
    xaxis = figures.named_axis(names, len(names), title={"text": "Models, in the order tried"})
    return figures.figure(data, 350, xaxis=xaxis, yaxis=figures.axis(title))


def _setting(candidate: Candidate) -> str:
    mu = "" if candidate.mu is None else f", mu {candidate.mu:.3g}"
    return (
        f"shared rank {candidate.shared_rank}, dynamic rank {candidate.dynamic_rank}<br>"
        f"groups {candidate.n_groups}, ridge {candidate.ridge:.3g}{mu}"
    )


def _stories(candidates: list[Candidate]) -> list[Candidate]:
    """For each number of groups, the chosen or else best model of the last stage that varied it."""
    for criterion in reversed(_CRITERIA):
        tried = [each for each in candidates if each.criterion == criterion]
        tried.sort(key=lambda each: (each.chosen, -each.score))
        best = {each.n_groups: each for each in tried}
        if len(best) > 1:
            return [best[count] for count in sorted(best)]
    return []
