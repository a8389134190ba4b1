"""The paper's network of two blocks that summing over time hides."""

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
