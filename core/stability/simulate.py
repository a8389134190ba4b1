"""Networks with known communities: the paper's two blocks, and planted ones of any size."""

from collections.abc import Collection

import numpy as np

from core.network import Network


def two_blocks(
    block_size: int = 50,
    t_in: int = 20,
    t_out: int = 10,
    p_in: float = 0.01,
    cycles: int = 8,
    seed: int = 0,
) -> Network:
    """Each cycle has `t_in` snapshots with edges inside the blocks, then `t_out` between them.

    The chance of an edge between blocks is such that, summed over a cycle, as many edges are
    expected between the blocks as inside them. The node attribute "block" holds the truth.
    """
    rng = np.random.default_rng(seed)
    block = np.repeat([0, 1], block_size)
    pairs = np.column_stack(np.triu_indices(len(block), 1))
    inside = block[pairs[:, 0]] == block[pairs[:, 1]]
    p_out = min(1, t_in * p_in / t_out * inside.sum() / (~inside).sum())
    cycle = [(pairs[inside], p_in)] * t_in + [(pairs[~inside], p_out)] * t_out
    edges = []
    for t, (allowed, p) in enumerate(cycle * cycles):
        drawn = rng.choice(allowed, rng.binomial(len(allowed), p), replace=False)
        edges.append(np.column_stack([np.full(len(drawn), t), drawn]))
    return Network.build(
        [str(i) for i in range(len(block))],
        [str(t) for t in range(len(edges))],
        np.concatenate(edges),
        attributes={"block": ["AB"[b] for b in block]},
    )


def planted(
    n_nodes: int = 200,
    n_snapshots: int = 30,
    n_communities: int = 4,
    degree: float = 6,
    mixing: float = 0.25,
    changes: Collection[int] = (),
    movers: float = 1,
    seed: int = 0,
) -> Network:
    """Communities that a share `mixing` of the edges ignores, made in time linear in the edges.

    At each snapshot in `changes`, a share `movers` of the nodes draws a new community. The node
    attribute "community" holds the first ones.
    """
    rng = np.random.default_rng(seed)
    community = first = rng.integers(n_communities, size=n_nodes)
    n_edges = round(n_nodes * degree / 2)
    edges = []
    for t in range(n_snapshots):
        if t in changes:
            drawn = rng.integers(n_communities, size=n_nodes)
            community = np.where(rng.random(n_nodes) < movers, drawn, community)
        sizes = np.bincount(community)
        i, anyone = rng.integers(n_nodes, size=(2, n_edges))
        place = np.cumsum(sizes)[community[i]] - 1 - rng.integers(sizes[community[i]])
        fellow = np.argsort(community, kind="stable")[place]
        j = np.where(rng.random(n_edges) < mixing, anyone, fellow)
        edges.append(np.column_stack([np.full(n_edges, t), i, j]))
    return Network.build(
        [str(i) for i in range(n_nodes)],
        [str(t) for t in range(n_snapshots)],
        np.concatenate(edges),
        attributes={"community": [str(c) for c in first]},
    )
