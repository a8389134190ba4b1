"""The kernel and a whole fit at N = 800 and T = 20, in NumPy passes."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numba
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from benchmarks.common import Targets, Work, best_time, in_turns
from benchmarks.service_common import deployment
from benchmarks.stane_common import FIRST_SEED, fit
from core.network import Network
from core.stane.likelihood import sweep
from core.stane.model import Model
from core.stane.pairs import all_pairs
from core.stane.simulate import paper_design
from core.writers import csv_chunks, edge_table
from tests.service.stack import Client

N_SEEDS, N_UPLOADS = 5, 4
OPTIONS = {"shared_rank": 2, "dynamic_rank": 3, "n_groups": 3, "node_effects": False}


def adjacency(network: Network) -> np.ndarray:
    A = np.zeros((network.n_snapshots, network.n_nodes, network.n_nodes))
    A[tuple(network.edges.T)] = 1
    return A + A.mT


def numpy_pass(A: np.ndarray, model: Model) -> None:
    """The unit of time: the residuals of every snapshot, and their products with Z and U."""
    Z = model.Z
    for t, k in enumerate(model.groups):
        U = model.U[k]
        R = 1 / (1 + np.exp(-(Z @ Z.T + (U * model.V[t]) @ U.T))) - A[t]
        R @ Z, R @ U


def peak_megabytes(network: Network) -> float:
    """Of a fresh process that does one fit, libraries included."""
    fit(network, **OPTIONS)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def fit_in_passes(api: Client, seed: int, spec: dict[str, Any], plain: Work) -> np.ndarray:
    """In this process; served, with the network still to be loaded; and served again."""
    network = paper_design(800, seed=seed)[0]
    content = b"".join(csv_chunks(edge_table(network)))
    times = []
    for _ in range(N_UPLOADS):
        served = partial(api.run, api.upload(content), spec)
        first = best_time(served, 1)
        again, unit, here = in_turns(served, plain, partial(fit, network, **spec), rounds=2)
        times.append((unit, here, first, again))
    unit, *seconds = np.min(times, axis=0)
    return np.array(seconds) / unit


def main() -> None:
    targets = Targets()
    fit(paper_design(20)[0], **OPTIONS)  # so that nothing below compiles
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(psutil.cpu_count).result()  # started now, it inherits no peak of ours
        network, truth = paper_design(800, seed=FIRST_SEED)
        targets.at_most(
            "peak memory of a fit, MB", pool.submit(peak_megabytes, network).result(), 500
        )

    threadpool_limits(1, "blas")
    plain = partial(numpy_pass, adjacency(network), truth)
    pairs = all_pairs(network, np.arange(20))

    def kernel(n_threads: int) -> None:
        numba.set_num_threads(n_threads)
        sweep(pairs, truth)

    unit, one, two = in_turns(plain, partial(kernel, 1), partial(kernel, 2), rounds=10, repeats=15)
    print(f"NumPy pass {unit * 1e3:.1f} ms; kernel {one * 1e3:.2f} ms, {two * 1e3:.2f} ms on two")
    targets.at_least("NumPy pass over the kernel's, one core", unit / one, 15)
    targets.at_least("kernel on one core over two", one / two, 1.8)

    with deployment() as stack:
        stack.serve().ready()
        for effects in (False, True):
            spec = {"method": "stane", **OPTIONS, "node_effects": effects}
            seeds = range(FIRST_SEED, FIRST_SEED + N_SEEDS)
            passes = [fit_in_passes(stack.client(), seed, spec, plain) for seed in seeds]
            name, (here, first, again) = f"node_effects={effects}", np.max(passes, axis=0)
            print(f"{name}: mean NumPy passes, as below: {np.mean(passes, axis=0).round(1)}")
            targets.at_most(f"{name}: the slowest fit, in NumPy passes", here, 15)
            targets.at_most(f"{name}: POST to success, first job on an upload", first, 10)
            targets.at_most(f"{name}: POST to success, a later job", again, 10)
    targets.finish()


if __name__ == "__main__":
    main()
