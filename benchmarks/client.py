"""Times the client and the command line at a usual size and at ten times that.

`python -m benchmarks.client [start] [upload] [read] [fit]`; by default all of them.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import polars as pl
import scipy.sparse

from benchmarks.common import Targets, Work, best_time
from benchmarks.service_common import deployment
from core import methods
from core.readers import Limits, ReadOptions, Upload, read_network
from core.stability.spec import StabilitySpec
from core.writers import csv_chunks
from stane_client import Client
from tests.service.samples import FIT, random_edges
from tests.service.stack import STANE

N_SNAPSHOTS, DEGREE = 20, 10  # so there are a hundred edges for each node
SIZES = (1_000, 10_000)  # nodes
MOST_GROWTH = 13  # ten times the work, and a logarithm for sorting


def command(*words: object) -> Work:
    return partial(subprocess.run, [*map(str, words)], check=True, stdout=subprocess.DEVNULL)


def start(targets: Targets) -> None:
    for name, ours, library, most in [
        ("import stane_client", [sys.executable, "-c", "import stane_client"], "httpx", 1.5),
        ("stane --help", [STANE, "--help"], "typer", 2),
        ("stane fit --help", [STANE, "fit", "--help"], "typer, numpy, polars, pydantic.main", 2),
    ]:
        floor = best_time(command(sys.executable, "-c", f"import {library}"))
        seconds = best_time(command(*ours))
        targets.at_most(
            f"{name}: {seconds:.3f} s; against importing {library}", seconds / floor, most
        )


def forms(n_nodes: int, folder: Path) -> dict[str, Any]:
    """One network as each kind of object. A dense tensor grows tenfold by its snapshots."""
    path = folder / f"{n_nodes}.csv"
    path.write_bytes(random_edges(n_nodes, N_SNAPSHOTS, DEGREE))
    edges = pl.read_csv(path)
    ends = [part.to_numpy()[:, :2] for part in edges.partition_by("time")]
    shape = (n_nodes, n_nodes)
    rng = np.random.default_rng(0)
    return {
        "path": path,
        "polars": edges,
        "pandas": edges.to_pandas(),
        "array of rows": edges.to_numpy(),
        "tuples": edges.rows(),
        "sparse matrices": [scipy.sparse.csr_array((np.ones(len(e)), e.T), shape) for e in ends],
        "graphs": [nx.Graph(e.tolist()) for e in ends],
        "dense tensor": (rng.random((n_nodes // 50, 400, 400), np.float32) < 0.03).astype(float),
    }


def upload(targets: Targets) -> None:
    with deployment(embedded=True) as stack:
        stack.serve().ready()
        client = Client(stack.url)
        usual, large = (forms(n_nodes, stack.folder) for n_nodes in SIZES)
        for kind in usual:
            works = (partial(client.upload, objects[kind]) for objects in (usual, large))
            targets.growth(f"upload 100,000 and a million edges, {kind}", *works, most=MOST_GROWTH)


def read(targets: Targets) -> None:
    with deployment(embedded=True) as stack:
        stack.serve().ready()
        network = Client(stack.url).upload(random_edges(500, 2000, 4), bin=1)
        sweep = network.submit("stability", taus=[1])
        sweep.result(progress=False)
        for frames in ("pandas", "polars"):
            result = Client(stack.url, frames=frames).job(sweep.id).result()
            works = (partial(result.membership, limit=n_rows) for n_rows in (10**5, 10**6))
            targets.growth(f"page 100,000 and a million rows, {frames}", *works, most=MOST_GROWTH)
        saving = partial(result.save_table, "membership", stack.folder / "membership.csv")
        print(f"       the same million rows as CSV: {best_time(saving, 2):.3f} s")

        network = Client(stack.url).upload(random_edges(SIZES[0], N_SNAPSHOTS, DEGREE))
        fit = network.fit(FIT, progress=False)
        i, step, t = (
            np.random.default_rng(0).integers([SIZES[0], 999, N_SNAPSHOTS], size=(10**6, 3)).T
        )
        pairs = pl.DataFrame({"source": i, "target": (i + 1 + step) % SIZES[0], "time": t})
        works = (partial(fit.predict, pairs.head(n_pairs)) for n_pairs in (10**5, 10**6))
        targets.growth("100,000 and a million predictions", *works, most=MOST_GROWTH)


def fit(targets: Targets) -> None:
    """The whole command on a sweep whose work and tables grow with the snapshots."""
    with tempfile.TemporaryDirectory() as name:
        commands, writings = [], []
        for n_snapshots in (200, 2000):
            path, out = Path(name, f"{n_snapshots}.csv"), Path(name, str(n_snapshots))
            path.write_bytes(random_edges(500, n_snapshots, 4))
            options = ["--bin=1", "--method=stability", "--taus=1", "--out", out, "--overwrite"]
            commands.append(command(STANE, "fit", path, *options))
            reading = read_network(
                [Upload(path.name, path.read_bytes())], ReadOptions(bin="1"), Limits()
            )
            tables = methods.run(reading.network, StabilitySpec(taus=[1])).tables.values()
            writings.append(lambda tables=tables: [len(c) for t in tables for c in csv_chunks(t)])
        targets.growth("stane fit, 200,000 and 2 million edges", *commands, most=MOST_GROWTH)
        targets.growth("its tables, 100,000 and a million rows", *writings, most=MOST_GROWTH)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, upload, read, fit)}
    targets = Targets()
    for wanted in sys.argv[1:] or parts:
        parts[wanted](targets)
    targets.finish()
