"""The observed ties of a set of snapshots, in memory that grows with the edges."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from core.network import Network
from core.stane.model import Floats


def degrees(network: Network, snapshots: Iterable[int]) -> Floats:
    """Each node's ties per snapshot, over the snapshots that have any."""
    parts = [network.edges[network.offsets[t] : network.offsets[t + 1], 1:] for t in snapshots]
    ends = np.concatenate(parts).ravel()
    return np.bincount(ends, minlength=network.n_nodes) / max(sum(len(p) > 0 for p in parts), 1)


def shares(network: Network, period: range) -> csr_array:
    """For each pair, both ways round: the share of the period's non-empty snapshots with a tie."""
    offsets = network.offsets[period.start : period.stop + 1]
    _, i, j = network.edges[offsets[0] : offsets[-1]].T
    counts = csr_array((np.ones(len(i), np.float32), (i, j)), shape=(network.n_nodes,) * 2)
    return (counts + counts.T) / max(np.count_nonzero(np.diff(offsets)), 1)
