"""The whole (t, tau) sweep against SciPy products fed to igraph and to PyGenStability.

    python -m benchmarks.stability [school] [trade] [planted]

Ours is the whole analysis, with its curves, maps and change points. The peers only find the
partitions. All use the activity null, which is the one that igraph can express.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import DATA, Targets, best_time
from core.network import Network
from core.readers import Limits, ReadOptions, Upload, read_network
from core.stability import analysis
from core.stability.simulate import planted
from core.stability.spec import StabilitySpec


def real(name: str, bin: str | None = None) -> Network:
    path = DATA / "networks" / f"{name}.csv.gz"
    return read_network(
        [Upload(path.name, path.read_bytes())], ReadOptions(bin=bin), Limits()
    ).network


NETWORKS = {
    "school": partial(real, "sp_primary_school", "600"),
    "trade": partial(real, "trade_cow_1870_2009"),
    "planted": partial(planted, n_nodes=1000, n_snapshots=20, n_communities=8, changes=[10]),
}


def compare(name: str, targets: Targets) -> None:
    from benchmarks.stability_peers import PEERS, sweep  # here, so that `real` needs no peers

    network, spec = NETWORKS[name](), StabilitySpec(null_model="activity")
    result = analysis.run(network, spec)
    ours = best_time(partial(analysis.run, network, spec), 3)
    taus, stability = result.summary.taus, result.arrays["stability"][:]
    print(f"{name}: {network.n_nodes} nodes, {network.n_snapshots} snapshots, taus {taus}")
    print(f"  ours: {ours:.3f} s, mean stability {np.nanmean(stability):.6f}")

    cores = numba.get_num_threads()
    shares = [range(core, network.n_snapshots, cores) for core in range(cores)]
    seconds, means = [], []
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        for peer in PEERS:
            work = partial(sweep, peer, network, result.arrays["omega"][:], taus)
            times, found = zip(*pool.map(work, shares), strict=True)
            seconds.append(np.mean(times))  # as if the cores had shared the work perfectly
            means.append(sum(found)[np.isfinite(stability)].mean())
            print(f"  {peer}: {seconds[-1]:.3f} s, mean stability {means[-1]:.6f}")
    targets.at_least(f"{name}: times faster than the faster peer", min(seconds) / ours, 5)
    targets.at_least(
        f"{name}: stability above the better peer", np.nanmean(stability) - max(means), 0
    )


if __name__ == "__main__":
    threadpool_limits(1, "blas")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the peers, which have a process on each core
    targets = Targets()
    for name in sys.argv[1:] or NETWORKS:
        compare(name, targets)
    targets.finish()
