"""What the plots share. A figure is Plotly's JSON, which `report.js` finishes and draws.

Plotly reads tags in any text, so a user's text goes into a figure only through `label`.
Three keys are ours, because what they give depends on the reader's screen:

    an axis's `names`    the text at 0, 1, 2, …, or "times" for the snapshots' labels
    a figure's `labels`  points to name, the most important first, as far as there is room
    a figure's `nodes`   `x` and `y` of the report's nodes, to be coloured as the reader chooses
"""

import base64
import html
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from app.report.words import short
from core.stability.result import ChangePoint as Shock
from core.stane.result import ChangePoint

Json = dict[str, Any]
Points = Sequence[ChangePoint | Shock]

COLOURS = [
    *("#3b75af", "#e8923a", "#3f9f7f", "#c9505a", "#8a6bb8", "#56b4d8"),
    *("#8c6248", "#d97fb4", "#c2a92e", "#8fbf54", "#27496d", "#f0b9a0"),
]
INK, GREY = "#1c2733", "#b4bcc6"
BLUES = [[0, "#f7f9fb"], [0.3, "#9fc2e0"], [0.65, "#3b75af"], [1, "#14304f"]]
LOST_TO_GAINED = [
    [0, "#a8480c"],
    [0.3, "#f3b981"],
    [0.5, "#fafafa"],
    [0.7, "#9fc2e0"],
    [1, "#1d4f85"],
]
_SYMBOLS = ["triangle-down", "diamond", "circle", "square", "x"]
_MOST_RULES = 24  # more change points than this would hide the data behind their lines


def label(text: str, most: int = 60) -> str:
    return html.escape(short(text, most), quote=False)


def time_label(time: str, gap: str = " ") -> str:
    """A date and a time of day go apart, and lose seconds that are zero."""
    return re.sub(r"^(\d{4}-\d\d-\d\d)T(\d\d:\d\d)(:00\b)?", rf"\1{gap}\2", label(time, 32))


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def figure(data: Sequence[Json], height: int, **layout: Any) -> Json:
    return {"data": list(data), "layout": {"height": height, **layout}}


def axis(title: str, **more: Any) -> Json:
    return {"title": {"text": title}, **more}


def named_axis(names: Sequence[str] | str, count: int, **more: Any) -> Json:
    return {"names": names, "range": [-0.5, count - 0.5], "showgrid": False, **more}


def time_axis(n_snapshots: int) -> Json:
    return named_axis("times", n_snapshots, ticks="outside")


def rounded(values: ArrayLike) -> list[Any]:
    """Five digits of the largest value, with None for NaN: a gap in a line or a map."""
    array = np.asarray(values, dtype=float)
    finite = np.isfinite(array)
    largest = np.abs(array[finite]).max(initial=1e-9)
    cells = array.round(4 - int(np.log10(largest))).astype(object)
    cells[~finite] = None
    return cells.tolist()


def packed(matrix: NDArray[Any], dtype: str) -> Json:
    """A matrix as Plotly's typed array, a fraction of the size of its digits."""
    content = base64.b64encode(matrix.astype(f"<{dtype}").tobytes()).decode()
    return {"dtype": dtype, "bdata": content, "shape": ",".join(map(str, matrix.shape))}


def spaced(count: int, most: int) -> NDArray[np.intp]:
    """All the indexes below `count`, or `most` of them at even distances."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def colour_bar(title: str, **more: Any) -> Json:
    return {"title": {"text": title, "side": "right"}, "thickness": 10, "outlinewidth": 0, **more}


def timeline(
    edges: Sequence[int],
    bars: Mapping[str, tuple[str, NDArray[np.intp]]],
    points: Points,
) -> Json:
    """Edge counts, as a (colour, snapshots) for each name in `bars`, under the change points."""
    counts, top = np.array(edges), 1.08 * max(*edges, 1)
    data: list[Json] = [
        {
            "type": "bar",
            "name": name,
            "x": snapshots,
            "y": counts[snapshots],
            "width": 0.86 if len(edges) <= 150 else 1,
            "marker": {"color": paint, "line": {"width": 0}},
            "showlegend": len(bars) > 1,
            "hovertemplate": "%{x}<br>%{y:,} edges<extra>%{fullData.name}</extra>",
        }
        for name, (paint, snapshots) in bars.items()
    ]
    for symbol, kind in zip(_SYMBOLS, sorted({point.kind for point in points}), strict=False):
        own = [point for point in points if point.kind == kind]
        data.append(
            {
                "name": f"{kind} change" if isinstance(own[0], ChangePoint) else kind,
                "mode": "markers",
                "x": [point.index - 0.5 for point in own],
                "y": [top] * len(own),
                "text": [label(point.time) for point in own],
                "customdata": [point.strength for point in own],
                "marker": {"symbol": symbol, "color": INK, "size": 9 if len(points) < 60 else 5},
                "hovertemplate": f"%{{text}}<br>{kind}: %{{customdata:,.3r}}<extra></extra>",
            }
        )
    plot = figure(
        data,
        320,
        xaxis=time_axis(len(edges)),
        yaxis=axis("Edges", range=[0, 1.14 * top], fixedrange=True),
        shapes=rules(points, 1 / 1.14),
        barmode="overlay",
        showlegend=len(data) > 1,
    )
    labels = [
        {"x": p.index - 0.5, "y": top, "text": time_label(p.time), "above": True}
        for p in _strongest(points)
    ]
    return plot | {"labels": labels}


def rules(points: Points, height: float = 1) -> list[Json]:
    """A vertical line before each of the strongest change points."""
    style = {"type": "line", "yref": "paper", "line": {"color": INK, "width": 1, "dash": "dot"}}
    return [
        style | {"x0": point.index - 0.5, "x1": point.index - 0.5, "y0": 0, "y1": height}
        for point in _strongest(points)
    ]


def _strongest(points: Points) -> Points:
    return sorted(points, key=lambda point: -point.strength)[:_MOST_RULES]
