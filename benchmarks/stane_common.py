"""What the benchmarks of STANE share."""

from typing import Any

import numpy as np
from pydantic import TypeAdapter

from benchmarks.common import DATA
from core import methods
from core.network import Network
from core.progress import Progress, silent
from core.readers import Limits, ReadOptions, Upload, read_network
from core.stane.model import Model
from core.stane.optimiser import minimise
from core.stane.pairs import all_pairs
from core.stane.problem import Problem

FIRST_SEED = 1000  # far from the seeds of the tests


def fit(
    network: Network, method: str = "stane", progress: Progress = silent, **options: Any
) -> Any:
    spec = TypeAdapter(methods.Spec).validate_python({"method": method, **options})
    return methods.run(network, spec, progress)


def oracle(network: Network, truth: Model) -> Model:
    """The optimiser started at the truth and told its support: the best the estimator can do."""
    problem = Problem(all_pairs(network, np.arange(network.n_snapshots)), node_effects=False)
    return minimise(problem, truth, tolerance=1e-5, sparse=True).model


def read(name: str, **options: str) -> Network:
    path = DATA / "networks" / f"{name}.csv.gz"
    upload = Upload(path.name, path.read_bytes())
    return read_network([upload], ReadOptions.model_validate(options), Limits()).network


def change_indexes(result: Any) -> list[int]:
    return [point.index for point in result.summary.change_points]
