"""The simulations of the paper's Tables 1 to 6, against the oracle. Prints Markdown tables."""

from dataclasses import astuple

import numpy as np

from benchmarks.common import Targets
from benchmarks.stane_common import FIRST_SEED, fit, oracle
from core.stane.accuracy import accuracy, p_error
from core.stane.simulate import paper_design

SEEDS = 20
SIMPLIFIED_SEEDS = 2  # these fits have no target, and their errors hardly vary
DESIGNS = [  # N, T, K, ranks
    *((n, 20, 3, (2, 3)) for n in (200, 400, 800)),
    *((200, t, 3, (2, 3)) for t in (25, 30)),
    *((400, 25, k, (2, 3)) for k in (3, 4, 5)),
    *((200, 20, 3, ranks) for ranks in ((4, 5), (6, 7))),
]


def study(design: tuple, zero_rows: float, method: str, each: bool, seeds: int) -> np.ndarray:
    """A row per seed: the fields of `Accuracy`, then P.error over the oracle's."""
    n_groups, ranks = design[2:]
    options = {"shared_rank": ranks[0], "dynamic_rank": ranks[1], "node_effects": False}
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        network, truth = paper_design(*design, zero_rows, seed)
        model = fit(network, method, n_groups="each" if each else n_groups, **options).model
        found = accuracy(model, truth)
        ratio = np.nan if each else found.p_error / p_error(oracle(network, truth), truth)
        rows.append([*astuple(found), ratio])
    return np.array(rows)


def show(design: tuple, *cells: str) -> None:
    print(
        "|",
        " | ".join([*map(str, design[:3]), "{}, {}".format(*design[3]), *cells]),
        "|",
        flush=True,
    )


def main() -> None:
    print("| N | T | K | ranks | Z, U, V and P.error | the same, Simplified | worst over oracle |")
    dense = []
    for design in DESIGNS:
        dense.append(study(design, 0, "stane", False, SEEDS))
        simplified = study(design, 0, "stane", True, SIMPLIFIED_SEEDS)
        errors = (
            ", ".join(f"{e:.2g}" for e in x.mean(axis=0)[:4]) for x in (dense[-1], simplified)
        )
        show(design, *errors, f"{dense[-1][:, -1].max():.3f}")

    print("| N | T | K | ranks | zero rows | P.error, four variants | TPR, FPR: Spa-Sim | Spa |")
    sparse = []
    for design, zero_rows in [(d, 0.3) for d in DESIGNS] + [(d, 0.5) for d in DESIGNS[:3]]:
        variants = [
            study(design, zero_rows, method, each, SIMPLIFIED_SEEDS).mean(axis=0)
            for method, each in (("stane", True), ("sparse_stane", True), ("stane", False))
        ]
        sparse.append(study(design, zero_rows, "sparse_stane", False, SEEDS))
        variants.append(sparse[-1].mean(axis=0))
        rates = (f"{x[5]:.4f}, {x[6]:.4f}" for x in variants[1::2])
        errors = ", ".join(f"{x[3]:.2g}" for x in variants)
        show(design, str(zero_rows), errors, *rates, f"{sparse[-1][:, -1].max():.3f}")

    targets, every_dense, every_sparse = Targets(), np.concatenate(dense), np.concatenate(sparse)
    targets.at_least("dense: least NMI", every_dense[:, 4].min().round(9), 1)
    targets.at_most("dense: worst P.error over the oracle's", every_dense[:, -1].max(), 1.05)
    targets.at_least("sparse: least TPR", every_sparse[:, 5].min(), 1)
    targets.at_most("sparse: worst FPR", every_sparse[:, 6].max(), 0)
    targets.at_most("sparse: worst P.error over the oracle's", every_sparse[:, -1].max(), 1.1)
    targets.finish()


if __name__ == "__main__":
    main()
