"""Fits with no options on three real networks: held-out log-loss, time, and honest progress."""

import time
from functools import partial
from itertools import product

import numpy as np

from benchmarks.common import Targets, best_time
from benchmarks.stane_common import fit, read
from core import methods
from core.network import Network

LOG_LOSS = {
    "polecat_monthly_2023_2024": 0.065,
    "icews_verbal_conflict": 0.152,
    "trade_cow_1948_2000": 0.1,
}


def held_out_log_loss(network: Network) -> float:
    """Hide the entries where `default_rng(0).random((T, N, N)) < 0.2`, nodes sorted by name."""
    n, names, times = network.n_nodes, np.array(network.nodes), np.array(network.times)
    hidden = np.argwhere(np.triu(np.random.default_rng(0).random((len(times), n, n)) < 0.2, 1))
    hidden[:, 1:] = np.sort(np.argsort(names)[hidden[:, 1:]])
    seen = Network.build(network.nodes, network.times, network.edges, unobserved=hidden)
    P = fit(seen).predict(seen, np.c_[names[hidden[:, 1:]], times[hidden[:, 0]]].tolist())
    A = np.zeros((len(times), n, n), dtype=bool)
    A[tuple(network.edges.T)] = True
    return float(-np.mean(np.log(np.where(A[tuple(hidden.T)], P, 1 - P))))


def timed(targets: Targets, name: str, network: Network) -> None:
    log = []
    summary = fit(network, progress=lambda done, _: log.append((time.perf_counter(), done))).summary
    clock, fraction = np.array(log).T
    seconds, spec = clock[-1] - clock[0], summary.spec
    print(f"{name}: {seconds:.1f} s; {spec.shared_rank}, {spec.dynamic_rank}; K = {spec.n_groups}")
    print("  change points:", *(f"{point.time} ({point.kind})" for point in summary.change_points))
    print(f"  progress is at most {np.abs((clock - clock[0]) / seconds - fraction).max():.2f} off")
    fixed = best_time(partial(methods.run, network, spec), 1)
    targets.at_most(f"{name}: no options, in fits at the chosen ones", seconds / fixed, 30)


def paper_tables() -> None:
    """Tables 7 and 8: the paper's preset, at the ranks and groups that it reports."""
    for name, ranks, n_groups in (
        ("polecat_monthly_2023_2024", (2, 2), 2),
        ("trade_cow_1948_2000", (3, 2), 4),
    ):
        network = read(name)
        for groups, method in product(("each", n_groups), ("stane", "sparse_stane")):
            model = {"method": method, "shared_rank": ranks[0], "dynamic_rank": ranks[1]}
            options = {"model": model | {"n_groups": groups}, "preset": "paper", "repeats": 2}
            metrics = fit(network, "link_evaluation", **options).summary.metrics
            print(name, method, groups, *(f"{key} {m.mean:.3f}" for key, m in metrics), flush=True)


def main() -> None:
    methods.warm_up()
    targets = Targets()
    for name, bound in LOG_LOSS.items():
        network = read(name)
        targets.at_most(f"{name}: held-out log-loss", held_out_log_loss(network), bound)
        timed(targets, name, network)
    paper_tables()
    targets.finish()


if __name__ == "__main__":
    main()
