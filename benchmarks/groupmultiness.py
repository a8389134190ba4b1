"""Runs in the peer's own environment: reads `A.npy` in a folder, and writes `P.npy` and seconds."""

import sys
import time
from pathlib import Path

import numpy as np
from GroupMultiNeSS.multiness import OracleMultiNeSS

folder = Path(sys.argv[1])
A = np.load(folder / "A.npy")
start = time.perf_counter()
model = OracleMultiNeSS(2, 3, edge_distrib="bernoulli", loops_allowed=False)
model.fit(list(A), lr=4, max_iter=100, verbose=False)
print(time.perf_counter() - start)
np.save(folder / "P.npy", model.compute_expected_adjacency())
