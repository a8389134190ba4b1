"""Results to report on: fitted to small networks, or made up where size is the point."""

from dataclasses import replace

import numpy as np
from pydantic import TypeAdapter

from core import methods
from core.network import Network
from core.stane.model import Model, orthonormal
from core.stane.result import ChangePoint, StaneResult, StaneSummary
from core.stane.spec import StaneSpec

HOSTILE = [
    "</script><script>document.title='run'</script>",
    "<img src=x onerror=\"document.title='run'\">",
    "<a href='//example.invalid'>link</a>",
    "<b>bold</b> &amp; %{x} {{ 7*7 }}",
    "=1+1",
    "__proto__",
    "<!--",
    "שלום \x1b[31m" + "x" * 300,
]


def run(network, **spec):
    return methods.run(network, TypeAdapter(methods.Spec).validate_python(spec)), network


def two_camps(n_nodes=24, n_snapshots=8, switchers=6, seed=0):
    """Even against odd nodes; half way through, the first `switchers` change sides."""
    rng = np.random.default_rng(seed)
    edges = []
    for t in range(n_snapshots):
        camp = (np.arange(n_nodes) + (np.arange(n_nodes) < switchers) * (2 * t >= n_snapshots)) % 2
        linked = rng.random((n_nodes, n_nodes)) < np.where(camp[:, None] == camp, 0.8, 0.05)
        edges += [(t, i, j) for i, j in zip(*np.nonzero(np.triu(linked, 1)), strict=True)]
    times = [str(2000 + t) for t in range(n_snapshots)]
    return Network.build([f"n{i}" for i in range(n_nodes)], times, edges)


def hostile():
    network = two_camps()
    return replace(
        network,
        nodes=[*HOSTILE, *network.nodes[len(HOSTILE) :]],
        times=HOSTILE,
        attributes={HOSTILE[1]: HOSTILE * 3, "age": ["1", "inf", None, *map(str, range(21))]},
    )


def made_up(n_nodes, n_snapshots, n_edges, n_groups=3, seed=0):
    """A random network, and a STANE result of the right shapes that took no time to fit."""
    rng = np.random.default_rng(seed)
    edges = rng.integers([n_snapshots, n_nodes, n_nodes], size=(n_edges, 3))
    nodes, times = [f"n{i}" for i in range(n_nodes)], [str(t) for t in range(n_snapshots)]
    kinds = {"kind": [f"kind {i % 5}" for i in range(n_nodes)]}
    network = Network.build(nodes, times, edges, attributes=kinds)
    model = Model(
        Z=rng.normal(size=(n_nodes, 4)),
        U=orthonormal(rng.normal(size=(n_groups, n_nodes, 2))),
        V=rng.normal([1, -0.5], 0.1, (n_snapshots, 2)),
        groups=np.arange(n_snapshots) * n_groups // n_snapshots,
        alpha=rng.normal(size=n_nodes),
        beta=rng.normal(-5, 0.1, n_snapshots),
    )
    arrays = vars(model) | {"edges": np.diff(network.offsets)}
    points = []
    for t in (np.flatnonzero(np.diff(model.groups)) + 1).tolist():
        counts = {"n_changed": 50, "n_entered": 0, "n_left": 0, "strength": 100 * rng.random()}
        points.append(ChangePoint(index=t, time=times[t], kind="regime", recurring=False, **counts))
        ranks = np.arange(n_nodes)
        arrays[f"changed-at-{t}"] = np.c_[rng.permutation(n_nodes), 1 / (1 + ranks), ranks < 50]
        arrays[f"gained-at-{t}"] = arrays[f"lost-at-{t}"] = np.empty((0, 4))
    summary = StaneSummary(
        method="stane",
        spec=StaneSpec(method="stane", shared_rank=4, dynamic_rank=2),
        network_sha256="0" * 64,
        times=times,
        notes=[],
        groups=model.groups.tolist(),
        change_points=points,
        converged=True,
        log_loss=0.1,
        candidates=[],
    )
    return StaneResult(summary, nodes, arrays), network
