"""Every method and option through HTTP, the client and the command line, at two sizes.

The larger has ten times the work. Name parts of the cases' names to run only those.
"""

import json
import sys
import time
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import psutil

from benchmarks.common import Targets
from benchmarks.service_common import deployment
from benchmarks.stane_common import FIRST_SEED
from core.network import Network
from core.stability.simulate import planted
from core.stane.simulate import paper_design, planted_design
from core.writers import csv_chunks, edge_table
from stane_client import Client
from tests.service.stack import STANE, Stack

MOST_GROWTH = 12
GIVEN = {"method": "stane", "shared_rank": 2, "dynamic_rank": 3, "n_groups": 3}
Spec = dict[str, Any]
Job = tuple[Network, Spec]


@cache
def dense(n_nodes: int = 200, n_snapshots: int = 20, n_groups: int = 3) -> Network:
    return paper_design(n_nodes, n_snapshots, n_groups, seed=FIRST_SEED)[0]


@cache
def faint(n_nodes: int = 400, n_snapshots: int = 20, density: float = -4) -> Network:
    changed, at = n_nodes * 3 // 40, n_snapshots * 3 // 5
    return planted_design(n_nodes, n_snapshots, changed, at, density, FIRST_SEED)[0]


def cases() -> Iterator[tuple[str, Job, Job]]:
    evaluation = {"method": "link_evaluation", "model": GIVEN, "repeats": 2}
    for name, design, spec in (
        ("given ranks", dense, GIVEN),
        ("no options", dense, {"method": "stane"}),
        ("no options, faint change", faint, {"method": "stane"}),
        ("sparse, no options", dense, {"method": "sparse_stane"}),
        ("the paper's preset", dense, {"method": "stane", "preset": "paper"}),
        ("a group for each snapshot", dense, GIVEN | {"n_groups": "each"}),
        ("contiguous", dense, GIVEN | {"contiguous": True}),
        ("evaluation", dense, evaluation),
        ("evaluation by pairs", dense, evaluation | {"holdout": "pairs"}),
    ):
        usual = design()
        yield f"{name}: pairs", (usual, spec), (design(round(usual.n_nodes * 10**0.5)), spec)
        yield f"{name}: snapshots", (usual, spec), (design(n_snapshots=200), spec)
    yield "long series: snapshots", (dense(100, 300), GIVEN), (dense(100, 3000), GIVEN)
    own = [(dense(200, n), GIVEN | {"groups": [t % 3 for t in range(n)]}) for n in (20, 200)]
    yield "own groups: snapshots", *own
    yield "groups", *((dense(200, 200, n), GIVEN | {"n_groups": n}) for n in (3, 30))
    yield "needless groups", *((dense(200, 200), GIVEN | {"n_groups": n}) for n in (3, 30))
    yield "shared rank", *((dense(), GIVEN | {"shared_rank": n}) for n in (2, 20))
    yield "dynamic rank", *((dense(), GIVEN | {"dynamic_rank": n}) for n in (3, 30))
    yield "repeats", *((dense(), evaluation | {"repeats": n}) for n in (3, 30))
    sampled = GIVEN | {"dynamic_rank": 1, "n_groups": 1, "likelihood": "sampled"}
    sparse = [faint(n, density=float(np.log(2.3 / n))) for n in (2000, 20_000)]
    yield "sampled: edges", *((network, sampled) for network in sparse)
    yield "sampled evaluation: edges", *((n, evaluation | {"model": sampled}) for n in sparse)
    sweep = {"method": "stability", "taus": [1, 2, 5], "windows": [5]}
    yield "stability: snapshots", *((planted(200, n), sweep) for n in (100, 1000))
    yield "stability: nodes", *((planted(n, 8, n // 100), sweep) for n in (4000, 40_000))


class Interfaces:
    """The ways to do one job, and to read what it found."""

    def __init__(self, stack: Stack, network: Network, spec: Spec) -> None:
        self.network, self.spec, self.megabytes = network, spec, 0.0
        self.http, self.client = stack.client(), Client(stack.url)
        self.path = stack.folder / f"{id(self)}.csv"
        self.path.write_bytes(b"".join(csv_chunks(edge_table(network))))
        self.uploaded = self.client.upload(self.path)

    def fit_by_http(self) -> None:
        self.job = self.http.run(self.uploaded.id, self.spec)

    def fit_by_client(self) -> None:
        self.result = self.uploaded.fit(self.spec, progress=False)

    def fit_by_command(self) -> None:
        """From the start of Python until the file is read and the tables and report are written."""
        options = ["--spec", json.dumps(self.spec), "--out", self.path.with_suffix(""), "-q"]
        process = psutil.Popen([STANE, "fit", self.path, *options, "--overwrite"])
        while process.poll() is None:
            self.megabytes = max(self.megabytes, process.memory_info().rss / 1e6)
            time.sleep(0.02)
        assert not process.returncode

    def upload(self) -> None:
        self.http.upload(self.path.read_bytes())

    def report(self) -> None:
        self.http.get(f"{self.job}/report").raise_for_status()

    def arrays(self) -> None:
        self.result.arrays()

    def tables(self) -> None:
        for name in self.result.table_names():
            self.result.save_table(name, self.path.with_suffix(".out"))

    def predictions(self) -> None:
        """One for each fourth edge."""
        t, i, j = self.network.edges[::4].T
        nodes, times = np.array(self.network.nodes), np.array(self.network.times)
        self.result.predict(np.c_[nodes[i], nodes[j], times[t]])


def main() -> None:
    targets = Targets()
    with deployment() as stack:
        start = time.perf_counter()
        stack.serve().ready()
        print(f"the server and its worker start in {time.perf_counter() - start:.1f} s")
        for name, *jobs in cases():
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            usual, large = (Interfaces(stack, *job) for job in jobs)
            steps = ["fit_by_http", "fit_by_client", "fit_by_command"]
            if name.startswith(("given ranks", "sampled:", "stability")):
                steps += ["upload", "report", "arrays", "tables"]
                steps += [] if name.startswith("stability") else ["predictions"]
            for step in steps:
                works = (getattr(size, step) for size in (usual, large))
                rounds = 1 if step == "report" else 2  # a second report would come from the cache
                targets.growth(f"{name}, {step}", *works, most=MOST_GROWTH, rounds=rounds)
            label = f"{name}, memory: {usual.megabytes:.0f} MB, then {large.megabytes:.0f}; ratio"
            targets.at_most(label, large.megabytes / usual.megabytes, MOST_GROWTH)
            for size in (usual, large):
                size.uploaded.delete()
    targets.finish()


if __name__ == "__main__":
    main()
