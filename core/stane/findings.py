"""What a fit says about each change point and each group, in terms of the whole network."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from core.progress import Progress
from core.stane.change_points import Break, find_breaks
from core.stane.changed_nodes import Comparison, State, compare, rank_groups
from core.stane.curvature import unshrunk_share
from core.stane.data import Data
from core.stane.lanes import kernel
from core.stane.model import Floats, Model
from core.stane.problem import Problem
from core.stane.result import ChangePoint, group_ranking_name

_MOST_GROUPS_RANKED = 8  # with more, a pair of groups is ranked when someone asks for it
# Axes fitted to pure noise give each node a chi-square of about 4 per axis; see `_is_noise`.
_NOISE_PER_AXIS = 8.0


@dataclass(frozen=True)
class Findings:
    change_points: list[ChangePoint]
    arrays: dict[str, Floats]


def describe(data: Data, problem: Problem, fitted: Model, progress: Progress) -> Findings:
    network, model = data.network, fitted.at(data.stand_ins)
    breaks = find_breaks(problem, fitted)
    segments = np.split(data.snapshots, [each.at for each in breaks])
    active = [
        _active(network.edges, *network.offsets[[s[0], s[-1] + 1]], model.n_nodes) for s in segments
    ]
    states = [State.of(model, segment, network.presence) for segment in segments]
    kept = unshrunk_share(problem, fitted)
    points, arrays = [], {"unshrunk": kept}
    for n, change in enumerate(breaks):
        progress(0.5 * n / len(breaks), "ranking nodes")
        found = compare(model, states[n], states[n + 1], kept)
        if _is_noise(change, found, fitted):
            continue
        index = int(data.snapshots[change.at])
        point = ChangePoint(
            index=index,
            time=network.times[index],
            kind=change.kind,
            strength=found.strength,
            recurring=change.recurring,
            n_changed=int(found.changed.sum()),
            n_entered=int(np.sum(active[n + 1] & ~active[n])),
            n_left=int(np.sum(active[n] & ~active[n + 1])),
        )
        points.append(point)
        arrays[f"changed-at-{index}"] = found.ranking()
        arrays[f"gained-at-{index}"], arrays[f"lost-at-{index}"] = found.gained, found.lost

    groups = range(model.n_groups if model.n_groups <= _MOST_GROUPS_RANKED else 0)
    wanted = list(combinations([None, *groups], 2))
    informative = np.diff(network.offsets) > 0
    for n, (first, second) in enumerate(wanted):
        progress(0.5 + 0.5 * n / len(wanted), "ranking nodes")
        ranking = rank_groups(model, network.presence, informative, kept, first, second or 0)
        arrays[group_ranking_name(first, second or 0)] = ranking
    return Findings(points, arrays)


def _is_noise(change: Break, found: Comparison, model: Model) -> bool:
    """Simplified STANE begins a group at every snapshot, whether or not anything happened."""
    if change.kind != "regime" or model.n_groups < model.n_snapshots:
        return False
    return bool(found.chi_square.mean() < _NOISE_PER_AXIS * model.dynamic_rank)


@kernel
def _active(edges: NDArray[np.int32], start: int, stop: int, n_nodes: int) -> NDArray[np.bool_]:
    active = np.zeros(n_nodes, dtype=np.bool_)
    for e in range(start, stop):
        active[edges[e, 1]] = active[edges[e, 2]] = True
    return active
