"""The sampled likelihood: against the exact one, on real large networks, and at 100,000 nodes.

Name some of the studies to run only those.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np

from benchmarks.common import Targets
from benchmarks.stane_common import FIRST_SEED, change_indexes, fit, read
from core import methods
from core.network import Network
from core.stane.likelihood import sweep
from core.stane.model import Model
from core.stane.pairs import all_pairs
from core.stane.simulate import draw, planted_design

PLANTED = {"shared_rank": 2, "dynamic_rank": 1, "n_groups": 1}


def planted(n_nodes: int) -> tuple[Network, Model]:
    """The planted design, with its share of changed nodes and 50 edges for each node in all."""
    density = np.log(2.3 / n_nodes)
    return planted_design(n_nodes, n_changed=n_nodes * 3 // 40, density=density, seed=FIRST_SEED)


def _measure(network: Network, options: dict[str, Any]) -> tuple[Any, float, float]:
    methods.warm_up()
    start = time.perf_counter()
    summary = fit(network, **options).summary
    seconds = time.perf_counter() - start
    return summary, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(
    targets: Targets, name: str, network: Network, limit: float, **options: Any
) -> tuple[list[str], float]:
    """Fit in a process of its own. Returns the change points, strongest first, and the seconds."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        summary, seconds, gigabytes = pool.submit(_measure, network, options).result()
    spec, points = summary.spec, sorted(summary.change_points, key=lambda point: -point.strength)
    print(f"{name}: {network.n_edges} edges, ranks {spec.shared_rank} and {spec.dynamic_rank}")
    print(f"  K = {spec.n_groups}; change points {[point.time for point in points]}")
    targets.at_most(f"{name}: seconds", seconds, limit)
    targets.at_most(f"{name}: GB", gigabytes, 4)
    return [point.time for point in points], seconds


def agreement(targets: Targets) -> None:
    network, truth = planted(3000)
    unseen = all_pairs(draw(truth, np.random.default_rng(0)), np.arange(20))
    exact, sampled = (fit(network, likelihood=kind, **PLANTED) for kind in ("exact", "sampled"))
    targets.at_least(
        "both find the planted change", change_indexes(exact) == change_indexes(sampled) == [12], 1
    )
    ratio = sweep(unseen, sampled.model).loss / sweep(unseen, exact.model).loss
    targets.at_most("log-loss on a second draw, sampled over exact", ratio, 1.02)


def flights(targets: Targets) -> None:
    options = {"method": "sparse_stane", "shared_rank": 4, "dynamic_rank": 2, "n_groups": 3}
    points, _ = measure(targets, "flights", read("opensky_flights"), 180, **options)
    targets.at_least("spring 2020 is found", any("2020-03" <= t < "2020-06" for t in points), 1)


def mathoverflow(targets: Targets) -> None:
    measure(targets, "mathoverflow", read("mathoverflow", bin="3mo"), 600)


def growth(targets: Targets) -> None:
    """The small fit runs on both sides of the large one, since the machine's speed drifts."""
    networks = {n: planted(n)[0] for n in (10_000, 100_000)}
    sizes = (10_000, 10_000, 100_000, 10_000, 10_000)
    runs = [measure(targets, f"{n} nodes", networks[n], 300, **PLANTED) for n in sizes]
    points, seconds = runs.pop(2)
    targets.at_least("the planted change is found", points == ["12"], 1)
    targets.at_most("time for ten times the edges", seconds / np.mean([r[1] for r in runs]), 12)


def no_options(targets: Targets) -> None:
    points, _ = measure(targets, "100000 nodes, no options", planted(100_000)[0], 300)
    targets.at_least("the planted change is found", points == ["12"], 1)


def main() -> None:
    targets = Targets()
    for study in (agreement, flights, mathoverflow, growth, no_options):
        if study.__name__ in sys.argv or len(sys.argv) == 1:
            study(targets)
    targets.finish()


if __name__ == "__main__":
    main()
