"""Large sweeps: time, memory and growth, the sparse walk's error, and two workers against one.

python -m benchmarks.stability_scale [mathoverflow] [growth] [error] [workers]
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import polars as pl

from benchmarks.common import Targets, best_time
from benchmarks.stability import real
from core.network import Network
from core.stability import analysis
from core.stability.simulate import planted
from core.stability.spec import StabilitySpec
from tests.service.stack import Postgres, Stack


def _measure(make: Callable[[], Network], spec: StabilitySpec) -> tuple[float, float]:
    network = make()
    analysis.warm_up()
    calls = [time.perf_counter()]
    summary = analysis.run(network, spec, lambda *_: calls.append(time.perf_counter())).summary
    calls.append(time.perf_counter())
    seconds = calls[-1] - calls[0]
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{network.n_nodes:,} nodes x {network.n_snapshots:,}, {network.n_edges:,} edges, "
        f"taus {summary.taus}, {summary.spec.walk}: {seconds:.1f} s, {gigabytes:.2f} GB "
        f"(estimated {spec.size(network.outline).bytes / 2**30:.2f} beyond the program itself), "
        f"progress at least every {np.diff(calls).max():.2f} s",
        flush=True,
    )
    return seconds, gigabytes


def measure(make: Callable[[], Network], **options: Any) -> tuple[float, float]:
    """Seconds for the analysis, and the peak GB of a new process that reads the network too."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, make, StabilitySpec(**options)).result()


def mathoverflow(targets: Targets) -> None:
    seconds, gigabytes = measure(partial(real, "mathoverflow", "3mo"), taus=[1, 2, 4])
    targets.at_most("mathoverflow by quarter, seconds", seconds, 300)
    targets.at_most("mathoverflow by quarter, GB", gigabytes, 4)


def growth(targets: Targets) -> None:
    """`everything` has the growth with nodes.

    A short series has fewer long windows, so ten times the snapshots is more than ten times.
    """
    short, long = (measure(partial(planted, 200, n), taus=[1, 2, 5, 10])[0] for n in (100, 1000))
    targets.at_most("ten times the snapshots, times the time", long / short, 13)


def error(targets: Targets) -> None:
    """What the sparse walk loses where the exact one can run too."""
    quarters = real("mathoverflow", "3mo")
    t, i, j = quarters.edges[quarters.offsets[1] : quarters.offsets[6]].T
    used, ends = np.unique([i, j], return_inverse=True)
    edges = np.column_stack([t - 1, *ends.reshape(2, -1)])
    networks = {
        "mathoverflow, five quarters": Network.build(used.astype(str), quarters.times[1:6], edges),
        "planted, clear": planted(4000, 10, 20, degree=6, mixing=0.4),
        "planted, faint": planted(4000, 10, 20, degree=3, mixing=0.7),
    }
    for name, network in networks.items():
        taus = [1, 2, 4, network.n_snapshots]
        exact, sparse = (
            np.array(
                analysis.run(network, StabilitySpec(taus=taus, walk=walk)).summary.curves["optimal"]
            )
            for walk in ("exact", "sparse")
        )
        print(f"{name}, {network.n_nodes:,} nodes, taus {taus}")
        print(f"  exact {exact.round(4)}, sparse {sparse.round(4)}")
        targets.at_most(f"{name}: most stability lost", (exact - sparse).max(), 0.005)


def workers(targets: Targets) -> None:
    """From POST to success, on Postgres and Redis."""
    t, i, j = planted(1000, 200, 8).edges.T
    content = pl.DataFrame({"source": i, "target": j, "time": t}).write_csv().encode()
    spec, seconds = {"method": "stability", "taus": [1, 2, 5, 10, 20]}, []
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Postgres()) as postgres,
        Stack(folder, postgres) as stack,
    ):
        stack.api()
        client = stack.client()
        network_id = client.upload(content)
        for _ in range(2):
            stack.worker(worker_processes=1, worker_threads=1).ready()
            seconds.append(best_time(partial(client.run, network_id, spec), 3))
    print(f"1,000 nodes x 200: one worker {seconds[0]:.1f} s, two {seconds[1]:.1f} s")
    targets.at_least(
        "two single-thread workers, times faster than one", seconds[0] / seconds[1], 1.7
    )


if __name__ == "__main__":
    targets = Targets()
    sections = {section.__name__: section for section in (mathoverflow, growth, error, workers)}
    for name in sys.argv[1:] or sections:
        sections[name](targets)
    targets.finish()
