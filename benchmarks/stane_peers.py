"""A fit at N = 800 on one core, against the paper's Algorithm 1 and against GroupMultiNeSS.

GroupMultiNeSS needs NumPy 1, so install it in another environment and name that Python as the
argument. Without an argument it is left out.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numba
import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.common import Targets, best_time, in_turns
from benchmarks.stane_common import FIRST_SEED, fit
from benchmarks.stane_speed import OPTIONS, adjacency
from core.stane.accuracy import p_error
from core.stane.model import Model, orthonormal
from core.stane.simulate import paper_design

ITERATIONS = 1500  # each costs the same whatever the step size, so one is timed


def algorithm_1_iteration(A: np.ndarray, model: Model, eta: float = 0.1) -> Model:
    Z, U, V, groups = model.Z, model.U, model.V, model.groups
    n_snapshots, n, _ = A.shape
    dZ, dU, dV = np.zeros_like(Z), np.zeros_like(U), np.zeros_like(V)
    for t, k in enumerate(groups):
        R = A[t] - 1 / (1 + np.exp(-(Z @ Z.T + (U[k] * V[t]) @ U[k].T)))
        pull = R @ U[k]
        dZ += 2 * R @ Z
        dU[k] += 2 * pull * V[t]
        dV[t] = np.sum(U[k] * pull, axis=0)
    Z = Z + eta * dZ / np.linalg.norm(Z, 2) ** 2
    U, V = orthonormal(U + eta * dU / n), V + eta * dV / (n * n * n_snapshots)
    shared, likelihoods = Z @ Z.T, np.empty((n_snapshots, len(U)))
    for t, k in np.ndindex(likelihoods.shape):
        theta = shared + (U[k] * V[t]) @ U[k].T
        likelihoods[t, k] = np.sum(A[t] * theta - np.log(1 + np.exp(theta)))
    return Model(Z, U, V, likelihoods.argmax(axis=1), model.alpha, model.beta)


def groupmultiness(python: str, A: np.ndarray, truth: Model) -> tuple[float, float]:
    """Its seconds and P.error, with the true ranks."""
    script = Path(__file__).with_name("groupmultiness.py")
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "A.npy"), A)
        printed = subprocess.check_output([python, script, folder], env=one_thread, text=True)
        fitted = np.load(Path(folder, "P.npy"))
    i, j = np.triu_indices(truth.n_nodes, 1)
    P = np.array([expit(truth.logits(t)[i, j]) for t in range(truth.n_snapshots)])
    return float(printed.split()[-1]), np.sum((fitted[:, i, j] - P) ** 2) / np.sum(P**2)


def main() -> None:
    numba.set_num_threads(1)
    targets, (network, truth) = Targets(), paper_design(800, seed=FIRST_SEED)
    A, ours = adjacency(network), partial(fit, network, **OPTIONS)
    error = p_error(ours().model, truth)
    with threadpool_limits(1, "blas"):
        seconds, iteration = in_turns(ours, partial(algorithm_1_iteration, A, truth))
    plain = ITERATIONS * iteration
    print(f"ours: {seconds:.2f} s, P.error {error:.5f}; Algorithm 1: {plain:.0f} s")
    targets.at_least("Algorithm 1's time over ours", plain / seconds, 100)
    for python in sys.argv[1:]:
        # The peer runs once, through good spells and bad, so ours is a median and not a best.
        before = [best_time(ours, 1) for _ in range(15)]
        their_seconds, their_error = groupmultiness(python, A, truth)
        seconds = np.median(before + [best_time(ours, 1) for _ in range(15)])
        print(f"GroupMultiNeSS: {their_seconds:.0f} s, P.error {their_error:.5f}")
        targets.at_least(f"its time over ours ({seconds:.2f} s)", their_seconds / seconds, 300)
        targets.at_most("our P.error over its", error / their_error, 0.2)
    targets.finish()


if __name__ == "__main__":
    main()
