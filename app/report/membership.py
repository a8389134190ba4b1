"""Which community each node is in, through time, at one time-scale."""

import numpy as np
from numpy.typing import NDArray

from app.report import attributes, figures, geometry, ties
from app.report.figures import COLOURS, Json, label
from app.report.words import short
from core.network import Network
from core.stability.result import StabilityResult

_MOST_ROWS, _MOST_COLUMNS = 300, 500  # about what a screen can tell apart
_LABELS_PER_READ = 2**22
_INACTIVE, _OTHER, _FIRST = 0, 1, 2  # the map's codes: then one for each coloured community
_TELLING_EXCESS = 0.15  # of an attribute's share in a community over its share among all
_SKETCH = 32  # numbers that stand for a node's history when the rows are put in order


def describe(result: StabilityResult, network: Network, taus: list[int]) -> dict[int, Json]:
    degrees = ties.degrees(network, range(network.n_snapshots))
    nodes = np.argsort(-degrees, kind="stable")[:_MOST_ROWS]
    traits = {
        name: [values[i] or "" for i in nodes]
        for name, values in list(attributes.categories(network).items())[:2]
    }
    names = [network.nodes[i] for i in nodes]
    return {tau: _view(result, tau, nodes, names, traits) for tau in taus}


def _view(
    result: StabilityResult,
    tau: int,
    nodes: NDArray[np.intp],
    names: list[str],
    traits: dict[str, list[str]],
) -> Json:
    k, T = result.tau_index(tau), len(result.summary.times)
    stride = -(-(T - tau + 1) // _MOST_COLUMNS)
    labels = _read(result, k, T - tau + 1, stride, nodes)
    active = labels < result.arrays["n_labels"][:][k]
    found, counts = np.unique(labels[active], return_counts=True)
    largest = found[np.argsort(-counts, kind="stable")[: len(COLOURS)]]
    codes = np.where(active, _OTHER, _INACTIVE)
    for n, community in enumerate(largest):
        codes[labels == community] = _FIRST + n

    # Nodes that share communities add up the same random vectors, so their sums lie close.
    vectors = np.random.default_rng(0).normal(size=(4096, _SKETCH))
    cells = (labels * 31 + np.arange(labels.shape[1]) * 1009) % len(vectors)
    sums = np.array([vectors[row[on]].sum(axis=0) for row, on in zip(cells, active, strict=True)])
    order = geometry.seriate(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9))

    rows = [
        label(" · ".join(filter(None, [short(names[i], 24), *(t[i] for t in traits.values())])), 40)
        for i in order
    ]
    paints = ["#ffffff", "#d5dae0", *COLOURS]
    trace = {
        "type": "heatmap",
        "z": figures.packed(codes[order], "u1"),
        "x0": 0,
        "dx": stride,
        "zmin": -0.5,
        "zmax": len(paints) - 0.5,
        "colorscale": [
            [(n + end) / len(paints), c] for n, c in enumerate(paints) for end in (0, 1)
        ],
        "showscale": False,
        "hovertemplate": "%{y}<br>from %{x}<extra></extra>",
    }
    yaxis = figures.named_axis(rows, len(rows), tickfont={"size": 9})
    plot = figures.figure(
        [trace],
        min(640, 120 + 16 * len(rows)),
        xaxis=figures.time_axis(T),
        yaxis=yaxis | {"range": yaxis["range"][::-1]},
    )
    communities = [
        _community(labels == community, names, traits) | {"label": community, "colour": paint}
        for community, paint in zip(largest.tolist(), COLOURS, strict=False)
    ]
    return {"plot": plot, "communities": communities, "n_nodes": len(nodes), "stride": stride}


def _read(
    result: StabilityResult, k: int, n_starts: int, stride: int, nodes: NDArray[np.intp]
) -> NDArray[np.int64]:
    """(nodes, starts), fetched a block of starts at a time."""
    step = stride * max(1, _LABELS_PER_READ // (stride * len(result.nodes)))
    blocks = [
        result.arrays["communities"][k, start : min(start + step, n_starts)][::stride, nodes]
        for start in range(0, n_starts, step)
    ]
    return np.concatenate(blocks).T.astype(np.int64)


def _community(inside: NDArray[np.bool_], names: list[str], traits: dict[str, list[str]]) -> Json:
    stays, lives = inside.sum(axis=1), inside.any(axis=0)
    mostly = []
    for name, values in traits.items():
        kinds, kind_of = np.unique(values, return_inverse=True)
        shares = np.bincount(kind_of, stays) / stays.sum() * (kinds != "")
        usual = np.mean(kind_of == shares.argmax())
        if shares.max() >= usual + _TELLING_EXCESS:
            mostly.append(
                f"{short(name, 20)} {short(kinds[shares.argmax()], 30)} ({shares.max():.0%})"
            )
    steadiest = np.argsort(-stays, kind="stable")[:4]
    return {
        "size": np.median(inside.sum(axis=0)[lives]),
        "share_of_starts": lives.mean(),
        "names": [short(names[i], 30) for i in steadiest if stays[i]],
        "mostly": mostly,
    }
