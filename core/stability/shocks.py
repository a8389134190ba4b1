"""Change points: snapshots at which communities, or the set of active nodes, change abruptly.

The partition of a window is tried on the snapshots beside the window, which it has not seen. If
it holds in the nearer ones and not in the farther ones, something happened between the two.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from core.network import Outline
from core.stability.jit import kernel
from core.stability.partitions import Labels
from core.stability.result import ChangePoint, Kind
from core.stability.walk import Floats, Ints, Walk

# Thin snapshots are pooled until each side of a comparison has about this many edges.
_EDGES = 200
_MAX_WIDTH = 10
# In standard errors. A long sweep makes some ten thousand comparisons.
_SIGNIFICANT = 5.0
# Enough to tell what kind a shock is once it has been found.
_SUPPORTING = 3.0
# For the count of active nodes, whose chance variation is overstated by counting them as Poisson.
_SIGNIFICANT_TURNOVER = 4.0
# The least strength worth reporting: of the communities' hold, and of the active nodes.
_LEAST_LOSS = 0.15
_LEAST_TURNOVER = 0.25


class _Shock(NamedTuple):
    score: float
    snapshot: int
    kind: Kind
    strength: float
    tau: int


def comparison_width(network: Outline) -> int:
    """How many snapshots lie on each side of a comparison."""
    usual = np.median([count for count in network.edges_per_snapshot if count] or [1])
    return max(1, min(round(_EDGES / usual), _MAX_WIDTH, network.n_snapshots // 6))


@kernel
def evidence(walk: Walk, communities: Labels, start: int, end: int, out: Floats) -> None:
    """How well a window's partition holds in the snapshots around it, nearest first.

    `out[0]` is for those from `end` on, and `out[1]` for those before `start`. Each gets the
    effective number of moves between the partition's nodes, how many stay in a community, and
    how many would by chance.
    """
    first_move, target, chance = walk.first_move, walk.target, walk.chance
    n = 0
    for label in communities:
        n = max(n, label + 1)
    for side in range(2):
        for distance in range(out.shape[1]):
            t = start - 1 - distance if side else end + distance
            if not 0 <= t < len(walk.first_row) - 1:
                break
            # Four sums for each community, so that additions need not wait for each other.
            leaving, arriving = np.zeros(n), np.zeros((n + 1, 4))
            total = inside = squares = 0.0
            for row in range(walk.first_row[t], walk.first_row[t + 1]):
                i = walk.source[row]
                own, share, left = communities[i], walk.omega[i], 0.0
                if own < 0:
                    continue
                for move in range(np.uint64(first_move[row] + 1), np.uint64(first_move[row + 1])):
                    other = communities[np.uint32(target[move])]
                    flow = share * chance[move] * (other >= 0)
                    arriving[np.uint32(other + 1), move % np.uint64(4)] += flow
                    left += flow
                    inside += flow * (other == own)
                    squares += flow * flow
                leaving[own] += left
                total += left
            if squares > 0:
                count, by_chance = total**2 / squares, 0.0
                for c in range(n):
                    for part in arriving[c + 1]:
                        by_chance += leaving[c] * part / total**2
                out[side, distance, 0] = count
                out[side, distance, 1] = count * inside / total
                out[side, distance, 2] = count * by_chance


def change_points(
    network: Outline, taus: Sequence[int], holds: Floats, n_inactive: Ints
) -> list[ChangePoint]:
    """`holds[k, t]` is the `evidence` of the window at (t, taus[k])."""
    width = holds.shape[3] // 2
    holds = holds if network.directed else holds / 2  # an edge is two moves
    found = [shock for k, tau in enumerate(taus) for shock in _community_shocks(holds[k], tau)]
    n_active = network.n_nodes - n_inactive[0, : network.n_snapshots - taus[0] + 1]
    kept = {shock.snapshot: shock for shock in _strongest(found, width)}
    beside = {t + side * distance for t in kept for side in (-1, 1) for distance in range(1, width)}
    for shock in _activity_shocks(n_active, taus[0]):
        rival = kept.get(shock.snapshot)
        if shock.snapshot not in beside and (not rival or shock.strength > rival.strength):
            kept[shock.snapshot] = shock
    return [
        ChangePoint(index=t, time=network.times[t], kind=kind, strength=strength, tau=tau)
        for _, t, kind, strength, tau in map(kept.__getitem__, sorted(kept))
    ]


def _community_shocks(holds: Floats, tau: int) -> Iterator[_Shock]:
    width = holds.shape[2] // 2
    near, far = holds[:, :, :width], holds[:, :, width:]
    z, loss = _fall(near.sum(axis=2), far.sum(axis=2))
    # Neighbouring snapshots show how much more this network varies than independent edges would.
    z = _unusual(z, _fall(near[:, :, -1], far[:, :, 0])[0])
    for t, side in np.argwhere((z > _SUPPORTING) & (loss > _LEAST_LOSS)).tolist():
        # Pooled snapshots with no edges tell nothing, so the date is that of the next with some.
        if side:
            snapshot = t - width + _n_empty(near[t, side, ::-1])
        else:
            snapshot = t + tau + width + _n_empty(far[t, side])
        kind: Kind = "formation" if side else "dissolution"
        yield _Shock(z[t, side], snapshot, kind, min(1.0, loss[t, side]), tau)


def _n_empty(snapshots: Floats) -> int:
    return int(np.argmax(snapshots[:, 0] > 0))


def _fall(near: Floats, far: Floats) -> tuple[Floats, Floats]:
    """How much less a partition holds far than near: in standard errors, and as a share.

    Its hold is 0 if moves stay in their communities by chance alone, and 1 if all do.
    """
    n, inside, by_chance = np.moveaxis(np.stack([near, far, near + far]), -1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        room = np.where(n - by_chance > 1, n - by_chance, np.nan)
        hold = (inside - by_chance) / room
        p = (inside[2] + 1) / (n[2] + 2)
        variance = p * (1 - p) * (n / room**2)
        fall = hold[0] - hold[1]
        real = hold[0] > 2 * np.sqrt(variance[0])
        return fall / np.sqrt(variance[0] + variance[1]), np.where(real, fall / hold[0], 0)


def _unusual(z: Floats, reference: Floats) -> Floats:
    """Take off the usual drift, and divide by the usual spread where that is above 1."""
    reference = reference[np.isfinite(reference)]
    if not len(reference):
        return z
    usual = np.quantile(reference, 0.5, method="lower")
    spread = 1.4826 * np.quantile(abs(reference - usual), 0.5, method="lower")
    return (z - max(0, usual)) / max(1, spread)


def _strongest(found: list[_Shock], width: int) -> list[_Shock]:
    """One shock for each cluster of them. Dissolution and formation together reorganise."""
    kept: list[_Shock] = []
    owner: dict[int, int] = {}
    for shock in sorted(found, reverse=True):
        if shock.snapshot in owner:
            k = owner[shock.snapshot]
            if shock.kind != kept[k].kind:
                kept[k] = kept[k]._replace(kind="reorganisation")
        elif shock.score > _SIGNIFICANT:
            around = range(shock.snapshot - width, shock.snapshot + width + 1)
            owner = dict.fromkeys(around, len(kept)) | owner
            kept.append(shock)
    return kept


def _activity_shocks(n_active: Ints, tau: int) -> Iterator[_Shock]:
    """A window gains nodes from its last snapshot, and loses them once its first lacks them."""
    before, after = n_active[:-1], n_active[1:]
    with np.errstate(invalid="ignore"):
        z = (after - before) / np.sqrt((before + after) / 2)
        strength = abs(after - before) / np.maximum(before, after)
    z = _unusual(abs(z), z)
    for t in np.flatnonzero((z > _SIGNIFICANT_TURNOVER) & (strength > _LEAST_TURNOVER)).tolist():
        if after[t] > before[t]:
            yield _Shock(z[t], t + tau, "surge", strength[t], tau)
        else:
            yield _Shock(z[t], t + 1, "collapse", strength[t], tau)
