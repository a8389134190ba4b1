"""What goes into the report on a temporal stability analysis."""

import numpy as np

from app.report import figures, membership
from app.report.figures import Json, label, rounded
from app.report.sentences import telling_tau
from core.network import Network
from core.stability.partitions import OPTIMAL
from core.stability.result import StabilityResult, StabilitySummary

_MOST_TAUS, _MOST_MAP_ROWS = 9, 40
_MAPS = {
    "vi_time": "Against the next start",
    "vi_scale": "Against the next longer time-scale",
    "vi_persistence": "Against the shortest time-scale",
}


def describe(result: StabilityResult, network: Network) -> Json:
    summary, first = result.summary, telling_tau(result)
    taus = sorted(
        {first, *(summary.taus[k] for k in figures.spaced(len(summary.taus), _MOST_TAUS))}
    )
    members = membership.describe(result, network, taus)
    bars = {"": ("#8fb0d1", np.arange(network.n_snapshots))}
    edges = network.outline.edges_per_snapshot
    varied = [name for name in _MAPS if np.isfinite(result.arrays[name][:]).any()]
    return {
        "curves": _curves(summary),
        "timeline": figures.timeline(edges, bars, summary.change_points),
        "first_tau": first,
        "by_tau": {tau: members[tau] | {"counts": _counts(result, tau)} for tau in taus},
        "stability_map": _map(result, "stability", "Stability"),
        "maps": {
            _MAPS[name]: _map(result, name, "Variation of information")
            for name in varied
            if len(summary.taus) > 1 or name == "vi_time"
        },
    }


def _curves(summary: StabilitySummary) -> Json:
    data: list[Json] = []
    for n, name in enumerate(summary.curve_names):
        paint = figures.INK if name == OPTIMAL else figures.colour(n - 1)
        trace = {
            "name": label(name, 30),
            "mode": "lines+markers" if len(summary.taus) <= 30 else "lines",
            "x": summary.taus,
            "y": rounded(summary.curves[name]),
            "line": {"color": paint, "width": 2},
            "hovertemplate": "%{fullData.name}<br>τ = %{x}: %{y:.4f}<extra></extra>",
        }
        data.append(trace)
        if name in summary.static_curves:
            static = {
                "name": f"{label(name, 30)}, static",
                "y": rounded(summary.static_curves[name]),
            }
            dotted = {"line": {"color": paint, "width": 1.2, "dash": "dot"}, "marker": {"size": 3}}
            data.append(trace | static | dotted)
    ticks = {"tickvals": summary.taus} if len(summary.taus) <= 12 else {}
    xaxis = figures.axis("Time-scale τ, in snapshots", type="log", **ticks)
    yaxis = figures.axis("Mean stability", rangemode="tozero", zeroline=True)
    return figures.figure(data, 380, xaxis=xaxis, yaxis=yaxis)


def _counts(result: StabilityResult, tau: int) -> Json:
    """Two panels, since inactive nodes can outnumber communities a thousand times."""
    k, T = result.tau_index(tau), len(result.summary.times)
    panels = [
        ("n_communities", "communities", "y", figures.colour(0)),
        ("n_inactive", "inactive nodes", "y2", "#7d8896"),
    ]
    data = [
        {
            "mode": "lines" if T - tau > 30 else "lines+markers",
            "y": result.arrays[name][k, : T - tau + 1],
            "yaxis": yaxis,
            "fill": "tozeroy",
            "line": {"color": paint, "width": 1.5, "shape": "hvh"},
            "hovertemplate": f"from %{{x}}<br>%{{y:,}} {words}<extra></extra>",
        }
        for name, words, yaxis, paint in panels
    ]
    return figures.figure(
        data,
        320,
        xaxis=figures.time_axis(T) | {"anchor": "y2"},
        yaxis=figures.axis("Communities", domain=[0.42, 1], rangemode="tozero"),
        yaxis2=figures.axis("Inactive", domain=[0, 0.33], rangemode="nonnegative"),
        showlegend=False,
    )


def _map(result: StabilityResult, name: str, title: str) -> Json:
    summary = result.summary
    rows = figures.spaced(len(summary.taus), _MOST_MAP_ROWS)
    values = np.where(result.arrays["n_communities"][:] > 0, result.arrays[name][:], np.nan)
    trace = {
        "type": "heatmap",
        "z": figures.packed(values[rows], "f4"),
        "colorscale": [[0, "#e6eef6"], *figures.BLUES[1:]],
        "colorbar": figures.colour_bar(title),
        "hoverongaps": False,
        "hovertemplate": "from %{x}<br>τ = %{y}: %{z:.3f}<extra></extra>",
    }
    taus = [str(summary.taus[k]) for k in rows]
    yaxis = figures.named_axis(taus, len(taus), title={"text": "Time-scale τ"})
    return figures.figure([trace], 280, xaxis=figures.time_axis(len(summary.times)), yaxis=yaxis)
