"""The shared embedding and each group's, with their clusters."""

from collections.abc import Sequence

import numpy as np

from app.report import attributes, changes, figures, geometry, ties
from app.report.figures import Json, label, rounded
from app.report.words import listed, short, span
from core.network import Network
from core.stane.model import Floats, Labels, Model
from core.stane.result import StaneResult

_MOST_GROUPS = 12
_MOST_POINTS = 2000  # a plot of more is a blot, and slow as SVG
_MOST_LABELS, _MOST_TRAILS = 14, 6


def shown_groups(result: StaneResult) -> list[int]:
    """All the groups or, of too many, those around the strongest changes and then a spread."""
    groups = result.summary.groups
    around = [groups[point.index + side] for point in changes.strongest(result) for side in (-1, 0)]
    spread = figures.spaced(result.n_groups, _MOST_GROUPS).tolist()
    return sorted(list(dict.fromkeys(around + spread))[:_MOST_GROUPS])


def describe(
    result: StaneResult, network: Network, model: Model, groups: list[int], space: geometry.Space
) -> Json:
    degrees = ties.degrees(network, range(network.n_snapshots))
    nodes = _shown_nodes(result, degrees)
    names = [label(network.nodes[i]) for i in nodes]
    colourings = {
        short(name): colouring for name, colouring in attributes.colourings(network, nodes).items()
    }
    views: list[Json] = []
    if model.Z.any():
        Z = model.Z[None]
        view = _view(network, nodes, Z, 0, np.ones(model.shared_rank), degrees)
        views.append(view | {"name": "Shared by all times", "shared": True})
    for n, k in enumerate(groups if len(space.signs) else []):
        snapshots = np.flatnonzero(model.groups == k)
        view = _view(
            network, nodes, space.positions, n, space.signs, ties.degrees(network, snapshots)
        )
        views.append(
            view
            | {
                "name": f"Group {k}: {_spans(network.times, snapshots)}",
                "group": k,
                "previous": groups[n - 1] if n and len(space.signs) > 1 else None,
                "n_still": int((~model.support[k]).sum()),
            }
        )
    opening = [result.summary.groups[point.index] for point in changes.strongest(result)[:1]]
    first = groups.index(opening[0]) if opening else 0
    return {"names": names, "colourings": colourings, "views": views, "first": first}


def _shown_nodes(result: StaneResult, degrees: Floats) -> Labels:
    """The most changed, the best connected, and a random sample of the others."""
    changed = [
        result.arrays[f"changed-at-{point.index}"][:50][:, 0] for point in changes.strongest(result)
    ]
    busiest = np.argsort(-degrees, kind="stable")[: _MOST_POINTS // 4]
    anyone = np.random.default_rng(0).permutation(len(degrees))[:_MOST_POINTS]
    wanted = np.concatenate([*changed, busiest, anyone]).astype(int).tolist()
    return np.sort(list(dict.fromkeys(wanted))[:_MOST_POINTS])


def _spans(times: Sequence[str], snapshots: Labels) -> str:
    runs = np.split(snapshots, np.flatnonzero(np.diff(snapshots) > 1) + 1)
    return listed([span(times, range(run[0], run[-1] + 1)) for run in runs], 3)


def _view(
    network: Network,
    nodes: Labels,
    positions: Floats,
    n: int,
    signs: Floats | Labels,
    degrees: Floats,
) -> Json:
    """The nth of `positions`, on ranges that fit them all. A lone axis goes against degree."""
    clusters = geometry.clusters(positions[n], degrees)
    titles = [
        f"Axis {r + 1}: alike means {'more' if sign > 0 else 'fewer'} ties"
        for r, sign in enumerate(signs[:2])
    ]
    planes = positions[:, nodes, :2]
    if len(signs) == 1:
        planes = np.dstack([planes, np.broadcast_to(degrees[nodes], planes.shape[:2])])
        titles.append("Ties per snapshot")
    here = planes[n]
    low, high = planes.min(axis=(0, 1)), planes.max(axis=(0, 1))
    room = 0.08 * np.maximum(high - low, 1e-6)
    ranges = np.c_[low - room, high + room]

    trails: list[Json] = []
    notable = np.argsort(-np.sum(positions[n, nodes, :2] ** 2, axis=1), kind="stable")
    if n and len(signs) > 1:
        moves = np.sum((here - planes[n - 1]) ** 2, axis=1)
        movers = np.argsort(-moves, kind="stable")[:_MOST_TRAILS]
        trails = [_trails(planes[n - 1, movers], here[movers])]
        notable = np.r_[movers, notable]
    elif here.any():
        notable = np.r_[notable[:6], np.argsort(-degrees[nodes], kind="stable")[:4], notable]
    plot = figures.figure(
        trails,
        520,
        xaxis=figures.axis(titles[0], range=ranges[0], zeroline=True),
        yaxis=figures.axis(titles[1], range=ranges[1], zeroline=True),
    )
    levels = [f"Cluster {c + 1}" for c in range(clusters.max() + 1)]
    plot["nodes"] = {
        "x": rounded(here[:, 0]),
        "y": rounded(here[:, 1]),
        "degrees": degrees[nodes].round(2),
        "clusters": {"levels": levels, "codes": clusters[nodes]},
    }
    plot["labels"] = [
        {"x": here[i, 0], "y": here[i, 1], "text": label(network.nodes[nodes[i]], 24)}
        for i in list(dict.fromkeys(notable[: 2 * _MOST_LABELS].tolist()))[:_MOST_LABELS]
    ]
    members = [np.flatnonzero(clusters == c) for c in range(len(levels))]
    busiest = [own[np.argsort(-degrees[own], kind="stable")[:3]] for own in members]
    energy = np.sum(positions[n] ** 2, axis=0)
    return {
        "plot": plot,
        "degrees": _boxes([degrees[own] for own in members]),
        "clusters": [
            {"size": len(own), "names": [short(network.nodes[i], 30) for i in first]}
            for own, first in zip(members, busiest, strict=True)
        ],
        "share_drawn": energy[:2].sum() / energy.sum() if energy.any() else 1,
    }


def _trails(starts: Floats, ends: Floats) -> Json:
    x, y = np.stack([starts, ends, np.full_like(ends, np.nan)], axis=1).reshape(-1, 2).T
    return {
        "mode": "lines+markers",
        "x": rounded(x),
        "y": rounded(y),
        "line": {"color": "#a3adb8", "width": 1},
        "marker": {"symbol": "circle-open", "size": [6, 0, 0] * len(ends)},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _boxes(degrees: list[Floats]) -> Json:
    parts = ("lowerfence", "q1", "median", "q3", "upperfence")
    data = [
        {"type": "box", "x": [f"Cluster {c + 1}"], "marker": {"color": "#566270"}}
        | {
            part: [value]
            for part, value in zip(
                parts, np.quantile(own, [0.05, 0.25, 0.5, 0.75, 0.95]), strict=True
            )
        }
        for c, own in enumerate(degrees)
    ]
    yaxis = figures.axis("Ties per snapshot", rangemode="tozero", hoverformat=".3r")
    return figures.figure(data, 270, yaxis=yaxis, showlegend=False)
