"""Networks drawn from known STANE models: the paper's designs, and small planted changes."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from core.network import Network
from core.stane.model import Labels, Model, in_order_of_appearance, orthonormal

_ALL_PAIRS_UP_TO = 2000  # nodes


def paper_design(
    n_nodes: int = 200,
    n_snapshots: int = 20,
    n_groups: int = 3,
    ranks: tuple[int, int] = (2, 3),
    zero_rows: float = 0.0,
    seed: int = 0,
) -> tuple[Network, Model]:
    """Section 4 of the paper: groups in random order, with a share of U's rows set to zero."""
    rng = np.random.default_rng(seed)
    least = n_snapshots // (n_groups + 1)  # gives each minimum group size that the paper lists
    spare = rng.integers(n_groups, size=n_snapshots - least * n_groups)
    groups = rng.permutation(np.concatenate([np.repeat(np.arange(n_groups), least), spare]))
    W = rng.uniform(0.3, 0.8, (n_groups, n_nodes, ranks[1]))
    for positions in W:
        positions[rng.choice(n_nodes, round(zero_rows * n_nodes), replace=False)] = 0
    truth = replace(
        Model.blank(n_nodes, n_snapshots),
        Z=rng.standard_normal((n_nodes, ranks[0])),
        U=orthonormal(W),
        V=rng.uniform(2.5, 3, (n_snapshots, ranks[1])),
        groups=in_order_of_appearance(groups),
    )
    return draw(truth, rng), truth


def planted_design(
    n_nodes: int = 400,
    n_snapshots: int = 20,
    n_changed: int = 30,
    change_at: int = 12,
    density: float = -4.0,
    seed: int = 0,
    persistence: float = 0.0,
) -> tuple[Network, Model]:
    """A sparse network in which a few nodes form two new blocs from one snapshot on.

    `density` is the logit of an edge between two typical nodes.
    """
    rng = np.random.default_rng(seed)
    u = np.zeros(n_nodes)
    changed = rng.choice(n_nodes, n_changed, replace=False)
    u[changed] = rng.uniform(1.3, 1.8, n_changed) * rng.choice([-1, 1], n_changed)
    truth = Model(
        Z=rng.normal(0, 0.7, (n_nodes, 2)),
        U=orthonormal(u.reshape(1, n_nodes, 1)),
        V=(np.arange(n_snapshots) >= change_at)[:, None] * np.mean(u**2),
        groups=np.zeros(n_snapshots, dtype=np.int64),
        alpha=rng.normal(0, 0.7, n_nodes),
        beta=np.full(n_snapshots, density),
    )
    return draw(truth, rng, persistence), truth


def switching_design(
    n_nodes: int = 600, n_switchers: int = 18, seed: int = 0, persistence: float = 0.0
) -> tuple[Network, Labels]:
    """Three communities over 12 snapshots, and the nodes that move to another at snapshot 7.

    A node has about eight ties in a snapshot, each twelve times as likely within its community.
    """
    rng = np.random.default_rng(seed)
    communities = np.tile(rng.integers(3, size=n_nodes), (2, 1))
    switchers = rng.choice(n_nodes, n_switchers, replace=False)
    communities[1, switchers] += rng.integers(1, 3, n_switchers)
    angles = communities * 2 * np.pi / 3
    truth = Model(
        Z=np.zeros((n_nodes, 0)),
        U=orthonormal(np.stack([np.cos(angles), np.sin(angles)], axis=2)),
        V=np.full((12, 2), np.log(12) / 3),
        groups=(np.arange(12) >= 7).astype(np.int64),
        alpha=rng.normal(0, 0.5, n_nodes),
        beta=np.full(12, np.log(3 / n_nodes)),
    )
    return draw(truth, rng, persistence), switchers


def draw(model: Model, rng: np.random.Generator, persistence: float = 0.0) -> Network:
    """One network from the model. Names are padded, so that they sort as the model's rows do.

    `persistence` is the chance that a pair keeps its luck from one snapshot to the next.
    """
    edges, luck = [], np.empty(0)
    for t in range(model.n_snapshots):
        if model.n_nodes <= _ALL_PAIRS_UP_TO or persistence:
            logits = model.logits(t)
            earlier, luck = luck, rng.logistic(size=logits.shape)
            if t and persistence:
                luck = np.where(rng.random(luck.shape) < persistence, earlier, luck)
            i, j = np.nonzero(np.triu(luck < logits, 1))
        else:
            i, j = _draw_sparse(model, t, rng)
        edges.append(np.column_stack([np.full(len(i), t), i, j]).astype(np.int32))
    nodes = [f"n{i:0{len(str(model.n_nodes - 1))}}" for i in range(model.n_nodes)]
    return Network.build(nodes, [str(t) for t in range(model.n_snapshots)], np.concatenate(edges))


def _draw_sparse(model: Model, t: int, rng: np.random.Generator) -> tuple[Labels, Labels]:
    """Draw pairs by a bound on P that is a product over the two nodes, then thin them to P."""
    from core.stane.sampling import draw_pairs  # numba, which small examples can do without

    X = np.c_[model.Z, model.U[model.groups[t]]]
    weights = np.r_[np.ones(model.shared_rank), model.V[t]]
    levels = model.alpha + model.beta[t] / 2
    rates = np.exp(levels + X**2 @ np.abs(weights) / 2)
    i, j = np.divmod(draw_pairs(rates, rng), model.n_nodes)
    P = expit(levels[i] + levels[j] + (X[i] * X[j]) @ weights)
    kept = rng.random(len(i)) * np.minimum(rates[i] * rates[j], 1) < P
    return i[kept], j[kept]
