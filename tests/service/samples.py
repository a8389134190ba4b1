"""Networks and specs that make jobs of known kinds: quick, lasting, endless and split."""

from functools import cache

import numpy as np
import polars as pl

from core.stane.simulate import switching_design


@cache
def random_edges(n_nodes, n_snapshots, degree, seed=0):
    """A CSV file of two groups, whose members are drawn again half way through."""
    rng = np.random.default_rng(seed)
    per_snapshot = n_nodes * degree // 2
    time = np.repeat(np.arange(n_snapshots), per_snapshot)
    source = rng.integers(n_nodes, size=len(time))
    step = 2 * rng.integers(1, n_nodes // 2, size=len(time)) + (rng.random(len(time)) < 0.1)
    seats = np.stack([np.arange(n_nodes), rng.permutation(n_nodes)])
    half = (time >= n_snapshots // 2).astype(int)
    ends = {"source": seats[half, source], "target": seats[half, (source + step) % n_nodes]}
    return pl.DataFrame(ends | {"time": time}).write_csv().encode()


def lasting_ties():
    """A CSV file on which selection has to test its groups."""
    edges = switching_design(120, 0, seed=1, persistence=0.7)[0].edges
    return pl.DataFrame(edges, ["time", "source", "target"]).write_csv().encode()


SMALL = random_edges(30, 6, 8)
QUICK = {"method": "stability", "taus": [1, 2]}
FIT = {"method": "stane", "shared_rank": 1, "dynamic_rank": 1, "n_groups": 2}
EVALUATION = {"method": "link_evaluation", "model": FIT, "repeats": 4}


def quick(client, **options):
    return client.submit(client.upload(SMALL), QUICK, **options)


def lasting(client):
    """Submit one task that takes a second or two: time enough to do something to it."""
    network = client.upload(random_edges(1500, 40, 8))
    return client.submit(network, {"method": "stability", "taus": [1, 2, 4, 8]})


def endless(client):
    """Submit a job of several parts that would take minutes."""
    network = client.upload(random_edges(1500, 100, 4))
    return client.submit(network, {"method": "stability", "taus": list(range(1, 100))})


def hungry(client):
    """Submit a job that needs several hundred megabytes."""
    network = client.upload(random_edges(7000, 3, 60))
    return client.submit(network, {"method": "stability", "taus": [3], "walk": "exact"})
