"""How often a fit with no options finds the truth: ranks, groups, a planted change, or none."""

from collections import Counter
from itertools import product

import numpy as np

from benchmarks.common import Targets
from benchmarks.stane_common import FIRST_SEED, change_indexes, fit
from core.stane.simulate import paper_design, planted_design, switching_design

SEEDS = range(FIRST_SEED, FIRST_SEED + 20)
PERSISTENCES = (0.0, 0.2, 0.3, 0.6, 0.9)


def recovery(targets: Targets) -> None:
    groups, ranks = [], []
    for n_groups in range(1, 6):
        specs = [fit(paper_design(n_groups=n_groups, seed=s)[0]).summary.spec for s in SEEDS]
        chosen = [(spec.n_groups, spec.shared_rank + spec.dynamic_rank) for spec in specs]
        print(f"K = {n_groups}: (K, total rank) chosen {dict(Counter(chosen))}", flush=True)
        groups += [k == n_groups for k, _ in chosen]
        ranks += [rank == 5 for _, rank in chosen]
    # With one group, the node effects stand in for the design's nearly constant axis.
    plain = [fit(paper_design(n_groups=1, seed=s)[0], node_effects=False).model for s in SEEDS]
    print(
        "K = 1 without node effects:",
        dict(Counter((m.n_groups, m.shared_rank + m.dynamic_rank) for m in plain)),
    )
    targets.at_least("share with the right K", np.mean(groups), 0.95)
    targets.at_least("share with the right total rank", np.mean(ranks), 0.95)


def planted(targets: Targets, method: str) -> None:
    rates = []
    for seed in SEEDS:
        network, truth = planted_design(seed=seed)
        result = fit(network, method)
        if change_indexes(result) == [12]:
            marked = np.isin(
                network.nodes, result.changed_at("12").whole().filter("changed")["node"]
            )
            rates.append([marked[truth.support[0]].mean(), marked[~truth.support[0]].mean()])
    quiet = [not change_indexes(fit(planted_design(n_changed=0, seed=s)[0], method)) for s in SEEDS]
    targets.at_least(f"{method}: share with just the planted change", len(rates) / len(SEEDS), 0.95)
    targets.at_least(f"{method}: mean TPR", np.mean(rates, axis=0)[0], 0.9)
    targets.at_most(f"{method}: mean FPR", np.mean(rates, axis=0)[1], 0.02)
    targets.at_least(f"{method}: share with no change where none is planted", np.mean(quiet), 0.95)


def switching(targets: Targets) -> None:
    cases = [(600, count, 0.0) for count in (0, 6, 18, 60)]
    for n, count, persistence in cases + list(product([200], (0, 30), PERSISTENCES)):
        found, nodes = [], []
        for seed in SEEDS:
            network, switchers = switching_design(n, count, seed, persistence)
            found.append(change_indexes(result := fit(network)))
            if count and 7 in found[-1]:
                ranking = result.changed_at("7").whole()
                top = np.isin(network.nodes, ranking["node"][:count])
                marked = np.isin(network.nodes, ranking.filter("changed")["node"])
                nodes.append([marked.sum(), marked[switchers].sum(), top[switchers].mean()])
        name = f"{count} of {n} nodes switch, persistence {persistence}"
        print(f"{name}: change points {dict(Counter(map(tuple, found)))}")
        if nodes:
            print("  marked; switchers marked; their share of the top:", np.mean(nodes, 0).round(2))
        wrong = np.mean([points not in ([], [7] if count else []) for points in found])
        targets.at_most(f"{name}: share with a false change point", wrong, 0.05)


def faint_among_lasting_ties() -> None:
    for persistence in PERSISTENCES[1:]:
        networks = (planted_design(seed=s, persistence=persistence)[0] for s in SEEDS)
        found = Counter(tuple(change_indexes(fit(network))) for network in networks)
        print(f"planted design, persistence {persistence}: change points {dict(found)}", flush=True)


def main() -> None:
    targets = Targets()
    recovery(targets)
    for method in ("stane", "sparse_stane"):
        planted(targets, method)
    switching(targets)
    faint_among_lasting_ties()
    targets.finish()


if __name__ == "__main__":
    main()
