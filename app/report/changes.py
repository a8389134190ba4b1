"""Who changed at a change point, and the adjacency on either side of it."""

from collections.abc import Sequence
from functools import lru_cache, partial
from html import unescape

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app.report import figures, geometry, ties
from app.report.figures import Json, label
from app.report.sentences import who_changed
from app.report.words import periods, short, span
from core.network import Network
from core.stane.model import Floats, Labels
from core.stane.result import ChangePoint, StaneResult

MOST_CHANGES = 12
_LISTED_NODES, _LISTED_PAIRS, _LISTED_PARTNERS = 12, 8, 3
_CLOSE_UP_NODES = 22  # as many as can be named beside three maps in a row
_MOST_ROWS = 200  # of the whole network's map; past it, a row stands for a run of like nodes


def strongest(result: StaneResult) -> list[ChangePoint]:
    """The change points that the report has room for, the strongest first."""
    return sorted(result.summary.change_points, key=lambda point: -point.strength)[:MOST_CHANGES]


def describe(result: StaneResult, network: Network, order: Labels) -> list[Json]:
    """A view of each of the strongest change points, in order of time. `order` is the nodes'."""
    summary, wanted = result.summary, strongest(result)
    runs = periods(summary)
    shares = lru_cache(2)(partial(ties.shares, network))
    views = []
    for n, point in enumerate(summary.change_points):
        if point not in wanted:
            continue
        before, after = shares(runs[n]), shares(runs[n + 1])
        ranking = result.arrays[f"changed-at-{point.index}"][:_CLOSE_UP_NODES]
        maps = {"The whole network": _whole(network.nodes, order, before, after)}
        if point.n_changed and network.n_nodes > _CLOSE_UP_NODES:
            close_up = _close_up(network.nodes, ranking[:, 0].astype(int), before, after)
            maps = {f"The {_CLOSE_UP_NODES} most changed nodes": close_up} | maps
        # A node that was unobserved on one side has not gained or lost its ties.
        first, last = network.presence.T
        stayed = (first < point.index) & (point.index <= last)
        listed = ranking[: _LISTED_NODES if point.n_changed else 0]
        views.append(
            {
                "point": point,
                "first": point is wanted[0],
                "before": span(summary.times, runs[n]),
                "after": span(summary.times, runs[n + 1]),
                "sentences": who_changed(result, point),
                "nodes": [
                    _node(network.nodes, row, before, after, stayed) for row in listed if row[1] > 0
                ],
                "pairs": {way: _pairs(result, point, way) for way in ("gained", "lost")},
                "maps": maps,
            }
        )
    return views


def _node(
    names: Sequence[str],
    ranked: Floats,
    before: csr_array,
    after: csr_array,
    stayed: NDArray[np.bool_],
) -> Json:
    i = int(ranked[0])
    old, new = before[[i]].toarray()[0], after[[i]].toarray()[0]
    n_partners = np.diff(before.indptr) + np.diff(after.indptr)  # of equals, name the best known

    def partners(move: Floats) -> list[tuple[str, float, float]]:
        moved = np.flatnonzero(stayed & (move > 0.005))
        most = moved[np.lexsort((-n_partners[moved], -move[moved]))[:_LISTED_PARTNERS]]
        return [(short(names[j], 30), old[j], new[j]) for j in most]

    return {
        "name": names[i],
        "score": ranked[1],
        "changed": bool(ranked[2]),
        "before": old.sum(),
        "after": new.sum(),
        "gained": partners(new - old),
        "lost": partners(old - new),
    }


def _pairs(result: StaneResult, point: ChangePoint, way: str) -> list[Json]:
    table = result.changed_pairs(point.time, way)
    return table.read(0, min(table.n_rows, _LISTED_PAIRS)).to_dicts()


def _close_up(names: Sequence[str], nodes: Labels, before: csr_array, after: csr_array) -> Json:
    old, new = (side[nodes][:, nodes].toarray() for side in (before, after))
    order = geometry.seriate(np.c_[old, new])
    rows = [label(names[i], 18) for i in nodes[order]]
    return _maps(old[np.ix_(order, order)], new[np.ix_(order, order)], rows, named=True)


def _whole(names: Sequence[str], order: Labels, before: csr_array, after: csr_array) -> Json:
    runs = np.array_split(order, min(len(order), _MOST_ROWS))
    sizes = np.array([len(run) for run in runs])
    members = csr_array((np.ones(len(order), np.float32), order, np.r_[0, sizes.cumsum()]))
    n_pairs = np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)
    old, new = ((members @ side @ members.T).toarray() / n_pairs for side in (before, after))
    rows = [
        label(names[run[0]], 22) + (f" and {len(run) - 1:,} like it" if len(run) > 1 else "")
        for run in runs
    ]
    maps = _maps(old, new, rows, named=len(order) <= _CLOSE_UP_NODES)
    return maps | {"nodes_per_row": int(sizes.max())}


def _maps(old: Floats, new: Floats, rows: list[str], *, named: bool) -> Json:
    """Cells are bytes: whole percents where that shows enough, or else steps up to the peak."""
    filled = np.r_[old[old > 0], new[new > 0]]
    peak = float(np.quantile(filled, 0.95)) if len(filled) else 1.0
    step = 0.01 if peak > 0.2 else peak / 100
    most = 100 if peak > 0.6 else peak / step
    value = "%{z}%" if step == 0.01 else ""
    side = figures.named_axis(rows, len(rows), showticklabels=named, tickfont={"size": 9})
    side |= {"automargin": False, "constrain": "domain"}  # automatic margins fight a square
    room = 10 + 5.3 * max(len(unescape(row)) for row in rows) if named else 4

    def heatmap(cells: Floats, low: float, scale: list[list[object]]) -> Json:
        ticks = np.linspace(low, most, 3).round()
        texts = [
            f"{100 * step * tick:z.2g}%" if abs(step * tick) < 0.1 else f"{step * tick:.0%}"
            for tick in ticks
        ]
        bar = {"orientation": "h", "y": 1, "len": 0.7, "tickvals": ticks, "ticktext": texts}
        trace = {
            "type": "heatmap",
            "z": figures.packed(np.clip(np.round(cells / step), -127, 127), "i1"),
            "zmin": low,
            "zmax": round(most),
            "colorscale": scale,
            "colorbar": figures.colour_bar("", tickfont={"size": 10}, **bar),
            "hovertemplate": f"%{{y}}<br>%{{x}}<br>{value}<extra></extra>",
        }
        square = {"scaleanchor": "x", "constraintoward": "top"}
        return figures.figure(
            [trace],
            385,
            xaxis=side | {"tickangle": -90},
            yaxis=side | square | {"range": side["range"][::-1]},
            margin={"l": room, "r": 4, "t": 50, "b": room},
        )

    plots = {
        "Before": heatmap(old, 0, figures.BLUES),
        "After": heatmap(new, 0, figures.BLUES),
        "Difference": heatmap(new - old, -round(most), figures.LOST_TO_GAINED),
    }
    return {"plots": plots, "nodes_per_row": 1}
