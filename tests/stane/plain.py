"""The model in a few lines of float64 NumPy, and small networks to try things on."""

import numpy as np
from pydantic import TypeAdapter

from core import methods
from core.network import Network
from core.stane.model import Model, orthonormal
from core.stane.pairs import all_pairs
from core.stane.problem import Problem


def analyse(network, method="stane", progress=lambda *_: None, **options):
    spec = TypeAdapter(methods.Spec).validate_python({"method": method, **options})
    spec.check(network.outline, 10**11)
    return methods.run(network, spec, progress)


def problem_of(network, **options):
    return Problem(all_pairs(network, np.arange(network.n_snapshots)), **options)


def tensor(network, entries):
    dense = np.zeros((network.n_snapshots, network.n_nodes, network.n_nodes), dtype=bool)
    dense[tuple(entries.T)] = True
    return dense | dense.mT


def observed(network):
    t = np.arange(network.n_snapshots)[:, None]
    here = (network.presence[:, 0] <= t) & (t <= network.presence[:, 1])
    both = here[:, :, None] & here[:, None, :] & ~np.eye(network.n_nodes, dtype=bool)
    return both & ~tensor(network, network.unobserved)


def logits(model):
    U = model.U[model.groups]
    dynamic = np.einsum("tir,tr,tjr->tij", U, model.V, U)
    effects = model.alpha[:, None] + model.alpha + model.beta[:, None, None]
    return model.Z @ model.Z.T + dynamic + effects


def losses(network, model):
    theta = logits(model)
    return (np.logaddexp(0, theta) - tensor(network, network.edges) * theta) * observed(network)


def network_of(adjacency, **options):
    n_snapshots, n, _ = adjacency.shape
    names, times = [f"n{i}" for i in range(n)], [str(t) for t in range(n_snapshots)]
    return Network.build(names, times, np.argwhere(np.triu(adjacency, 1)), **options)


def random_case(seed, n, n_snapshots, n_groups, shared_rank, dynamic_rank):
    """A network with unobserved entries and absent nodes, and a model unrelated to it."""
    rng = np.random.default_rng(seed)
    shape = (n_snapshots, n, n)
    presence = np.sort(rng.integers(n_snapshots, size=(n, 2)))
    presence[rng.random(n) < 0.8] = 0, n_snapshots - 1
    unobserved = np.argwhere(rng.random(shape) < 0.05)
    network = network_of(rng.random(shape) < 0.3, unobserved=unobserved, presence=presence)
    model = Model(
        Z=rng.normal(0, 0.7, (n, shared_rank)),
        U=orthonormal(rng.normal(size=(n_groups, n, dynamic_rank))),
        V=rng.normal(size=(n_snapshots, dynamic_rank)),
        groups=rng.integers(n_groups, size=n_snapshots),
        alpha=rng.normal(size=n),
        beta=rng.normal(size=n_snapshots),
    )
    return network, model


def blocs(memberships, seed=0, inside=0.5, outside=0.04):
    """Snapshots in which nodes of one bloc are often linked. `memberships` is (T, N)."""
    memberships = np.asarray(memberships)
    P = np.where(memberships[:, :, None] == memberships[:, None, :], inside, outside)
    return np.random.default_rng(seed).random(P.shape) < P
