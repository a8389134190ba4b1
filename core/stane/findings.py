"""What a fit says about each change point and each group, in terms of the whole network."""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from core.progress import Progress
from core.stane.change_points import find_breaks
from core.stane.changed_nodes import Comparison, State, compare, rank_groups
from core.stane.curvature import unshrunk_share
from core.stane.data import Data
from core.stane.lanes import kernel
from core.stane.model import Floats, Model
from core.stane.persistence import carry_over
from core.stane.problem import Problem
from core.stane.result import ChangePoint, group_ranking_name

_MOST_GROUPS_RANKED = 8  # with more, a pair of groups is ranked when someone asks for it
_NOISE_PER_AXIS = 4.0  # axes fitted to pure noise give a mean chi-square of up to 2.3 each
_OUTLYING = 4.0  # robust deviations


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
    kept, carried = unshrunk_share(problem, fitted), carry_over(problem.pairs)
    points, arrays = [], {"unshrunk": kept, "carried": np.array([carried])}
    comparisons = []
    for n, (before, after) in enumerate(pairwise(states)):
        progress(0.5 * n / len(breaks), "ranking nodes")
        comparisons.append(compare(model, before, after, kept, carried))
    listed = np.ones(len(breaks), dtype=bool)
    if 1 < fitted.n_groups == fitted.n_snapshots:
        listed = _beyond_noise(comparisons, fitted.dynamic_rank)
    for n in np.flatnonzero(listed).tolist():
        change, found = breaks[n], comparisons[n]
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
        ranking = rank_groups(
            model, network.presence, informative, kept, carried, first, second or 0
        )
        arrays[group_ranking_name(first, second or 0)] = ranking
    return Findings(points, arrays)


def _beyond_noise(comparisons: list[Comparison], rank: int) -> NDArray[np.bool_]:
    """Simplified STANE begins a group at every snapshot, whether or not anything happened."""
    sizes = np.array([found.chi_square.mean() for found in comparisons]) / rank
    usual = np.median(sizes)
    scatter = max(1.48 * np.median(np.abs(sizes - usual)), usual / 20)
    return sizes > min(_NOISE_PER_AXIS, usual + _OUTLYING * scatter)


@kernel
def _active(edges: NDArray[np.int32], start: int, stop: int, n_nodes: int) -> NDArray[np.bool_]:
    active = np.zeros(n_nodes, dtype=np.bool_)
    for e in range(start, stop):
        active[edges[e, 1]] = active[edges[e, 2]] = True
    return active
