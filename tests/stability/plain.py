"""The definitions in plain NumPy, and small helpers."""

import numpy as np

from core.network import Network
from core.stability import analysis
from core.stability.spec import StabilitySpec


def analyse(network, **options):
    spec = StabilitySpec(**options)
    spec.check(network.outline, 2**34)
    return analysis.run(network, spec)


def build(n_nodes, n_snapshots, edges, **options):
    return Network.build(
        [f"n{i}" for i in range(n_nodes)], [f"t{t}" for t in range(n_snapshots)], edges, **options
    )


def random_network(seed, n_nodes, n_snapshots, n_edges, directed=False):
    rng = np.random.default_rng(seed)
    edges = rng.integers([n_snapshots, n_nodes, n_nodes], size=(n_edges, 3))
    edges[0, 1:] = 0, 1
    weights = rng.exponential(2, n_edges)
    return build(n_nodes, n_snapshots, edges, weights=weights, directed=directed)


def adjacency(network, weighted=False):
    a = np.zeros((network.n_snapshots, network.n_nodes, network.n_nodes))
    a[tuple(network.edges.T)] = network.weights if weighted else 1
    return a if network.directed else a + a.transpose(0, 2, 1)


def active(network):
    a = adjacency(network)
    return a.any(axis=1) | a.any(axis=2)


def autocovariances(network, taus, weighted=False, null_model="covariance"):
    """Yields (tau's index, start, B)."""
    steps = adjacency(network, weighted) + np.eye(network.n_nodes)
    steps /= steps.sum(axis=2, keepdims=True)
    a = active(network).mean(axis=0)
    m = max(1, network.n_edges / active(network).sum())
    phi = np.mean(m * a**2 / (a + m * a.mean())) / (1 - np.mean(a / (a + m * a.mean())))
    omega = (m * a + phi) / (a + m * a.mean())
    omega /= omega.sum()
    for k, tau in enumerate(taus):
        for t in range(network.n_snapshots - tau + 1):
            flow = np.diag(omega)
            for step in steps[t : t + tau]:
                flow = flow @ step
            q = flow.sum(axis=0) if null_model == "covariance" else omega
            yield k, t, flow - np.outer(omega, q)


def score(b, labels):
    return b[np.equal.outer(labels, labels)].sum()


def entropy(*labels):
    p = np.unique(np.stack(labels), axis=1, return_counts=True)[1] / len(labels[0])
    return -(p * np.log(p)).sum()


def variation(x, y):
    return 2 * entropy(x, y) - entropy(x) - entropy(y)


def same_partition(x, y):
    return (np.equal.outer(x, x) == np.equal.outer(y, y)).all()
