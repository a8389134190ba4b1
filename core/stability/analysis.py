"""A temporal stability analysis from start to finish, in one piece or in parts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.network import Network
from core.progress import Progress, between, silent
from core.result import Part
from core.stability import comparison, shocks
from core.stability.jit import stream
from core.stability.leiden.graph import dense_graph
from core.stability.leiden.search import improve_once
from core.stability.partitions import (
    OPTIMAL,
    SUMMED,
    Given,
    Labels,
    Partition,
    read_partition,
    window_name,
)
from core.stability.result import Sampling, StabilityResult, StabilitySummary
from core.stability.simulate import planted
from core.stability.sizing import Size
from core.stability.spec import StabilitySpec
from core.stability.sweep import Sweep, Windows
from core.stability.threads import Crew
from core.stability.walk import Walk, links_per_activation, summed_walk, temporal_walk

# Below this stability, what the sparse walk loses can be most of it.
_FAINT = 0.01


def run(network: Network, spec: StabilitySpec, progress: Progress = silent) -> StabilityResult:
    whole = _sweep(network, spec, 0, 1, between(progress, 0, 0.95))
    return merge(network, spec, [whole], between(progress, 0.95, 1))


def run_part(network: Network, spec: StabilitySpec, part: int, progress: Progress) -> Part:
    return _sweep(network, spec, part, spec.n_parts(network.outline), progress)


def warm_up() -> None:
    """Compile every kernel, or load it from numba's cache."""
    run(planted(100, 2, degree=2), StabilitySpec(taus=[1, 2]))  # sparse products
    run(planted(10, 2), StabilitySpec(taus=[2]))  # dense ones
    improve_once(dense_graph(np.zeros((1, 1), np.float32)), np.zeros(1, np.int32), 0, stream(0))


def _ends(size: Size, part: int, n_parts: int) -> range:
    """Every part takes ends from the whole series, so that all cost about the same."""
    return range(size.n_snapshots - part, size.taus[0] - 1, -n_parts)


def _sweep(
    network: Network, spec: StabilitySpec, part: int, n_parts: int, progress: Progress
) -> Part:
    size = spec.size(network.outline)
    ends = _ends(size, part, n_parts)
    found = Windows.empty(
        (len(ends), len(size.taus)), size, shocks.comparison_width(network.outline)
    )
    static = np.full((size.n_rivals, len(size.taus)), np.nan)
    with Crew(size.max_threads) as crew:
        sweep = Sweep(network, spec, size, crew.check)
        walk, summed, rivals = _prepare(sweep, crew, between(progress, 0, 0.05))

        def fill_static(k: int) -> None:
            static[k] = sweep.static_curve(summed, rivals[k].at(0))

        # Static curves are dealt out from the last part, which has the fewest ends.
        mine = range(n_parts - 1 - part, len(rivals), n_parts)
        tasks = [partial(fill_static, k) for k in mine if len(rivals[k].starts) == 1]
        tasks += [
            partial(sweep.fill, found, row, end, walk, rivals) for row, end in enumerate(ends)
        ]
        crew.run(tasks, between(progress, 0.05, 1), "finding communities")
    links = np.array([links_per_activation(network, walk)])
    return {**found._asdict(), "static": static, "omega": walk.omega, "links": links}


def _prepare(sweep: Sweep, crew: Crew, progress: Progress) -> tuple[Walk, Walk, list[Partition]]:
    """The temporal walk, the walk on the summed network, and the partitions to be scored."""
    network, spec, n = sweep.network, sweep.spec, sweep.network.n_snapshots
    stage, m = "summing the network", spec.links_per_activation
    tasks: list[Callable[[], Any]] = [
        partial(temporal_walk, network, spec.weighted, None if m == "auto" else m),
        partial(summed_walk, network, spec.weighted, 0, n),
        *(partial(read_partition, *given, network.outline) for given in _given(spec)),
    ]
    walk, summed, *own = crew.run(tasks, between(progress, 0, 0.3), stage)

    def communities(start: int, width: int) -> Labels:
        stop = min(start + width, n)
        window = summed if width == n else summed_walk(network, spec.weighted, start, stop)
        return sweep.modularity_partition(window, start, stop)

    starts = [range(0, n, width) for width in (n, *spec.windows)]
    tasks = [partial(communities, t, series.step) for series in starts for t in series]
    labels = iter(crew.run(tasks, between(progress, 0.3, 1), stage))
    built_in = [Partition(series, list(islice(labels, len(series)))) for series in starts]
    return walk, summed, built_in + own


def _given(spec: StabilitySpec) -> list[tuple[str, Given]]:
    """By name, because a database may not keep the order in which they were written."""
    return sorted(spec.partitions.items())


def merge(
    network: Network, spec: StabilitySpec, parts: Sequence[Part], progress: Progress
) -> StabilityResult:
    outline = network.outline
    size = spec.size(outline)
    with Crew(size.max_threads) as crew:
        [found] = crew.run([partial(_by_start, size, parts)], between(progress, 0, 0.1), "merging")
        arrays = _read_off(size, found, crew, between(progress, 0.1, 1))

    names = [OPTIMAL, SUMMED, *map(window_name, spec.windows), *sorted(spec.partitions)]
    curves = np.nanmean(arrays["curve_stability"], axis=2)
    static = np.fmax.reduce([part["static"] for part in parts])
    sampling = None if size.exact else _sampling(size, found)
    summary = StabilitySummary(
        network_sha256=network.sha256,
        times=list(network.times),
        notes=list(_notes(network, spec, sampling, dict(zip(size.taus, curves[0], strict=True)))),
        spec=spec.resolved(outline, float(parts[0]["links"][0])),
        taus=list(size.taus),
        curves=dict(zip(names, curves.tolist(), strict=True)),
        curve_names=names,
        static_curves={
            name: curve.tolist()
            for name, curve in zip(names[1:], static, strict=True)
            if not np.isnan(curve[0])
        },
        change_points=shocks.change_points(
            outline, size.taus, found.evidence, arrays["n_inactive"]
        ),
        time_scales=comparison.time_scales(
            size.taus, arrays["holds_until"], arrays["n_communities"], arrays["stability"]
        ),
        sampling=sampling,
    )
    return StabilityResult(summary, network.nodes, {"omega": parts[0]["omega"], **arrays})


def _by_start(size: Size, parts: Sequence[Part]) -> Windows:
    """Join the parts, and arrange them by (tau, start) in place of (end, tau)."""
    width = parts[0]["evidence"].shape[3] // 2
    whole = Windows.empty((len(size.taus), size.n_snapshots), size, width)
    for number, part in enumerate(parts):
        ends = np.array(_ends(size, number, len(parts)), int)
        for k, tau in enumerate(size.taus):
            starts = ends[ends >= tau] - tau
            for name, array in whole._asdict().items():
                array[k, starts] = part[name][: len(starts), k]
    return whole


def _read_off(
    size: Size, found: Windows, crew: Crew, progress: Progress
) -> dict[str, NDArray[Any]]:
    """The result's arrays. The communities are relabelled in place."""
    communities, taus = found.communities, np.array(size.taus)
    cells = communities.shape[:2]
    maps = np.full((3, *cells), np.nan)
    counts = np.full((3, *cells), -1, np.int32)
    tasks = [
        partial(comparison.compare, communities, taus, t, maps, counts) for t in range(cells[1])
    ]
    crew.run(tasks, between(progress, 0, 0.7), "comparing partitions")
    series = [np.s_[k, : size.n_snapshots - tau + 1] for k, tau in enumerate(size.taus)]
    tasks = [partial(comparison.follow, communities[s], counts[0][s].sum()) for s in series]
    n_labels = crew.run(tasks, between(progress, 0.7, 1), "following communities")
    by_curve = np.ascontiguousarray(np.moveaxis(found.stability, 2, 0))
    return {
        "communities": communities,
        "n_labels": np.array(n_labels, np.int32),
        "stability": by_curve[0],
        "curve_stability": by_curve,
        **dict(zip(("n_communities", "n_inactive", "holds_until"), counts, strict=True)),
        **dict(zip(("vi_persistence", "vi_scale", "vi_time"), maps, strict=True)),
    }


def _sampling(size: Size, found: Windows) -> Sampling:
    errors = abs(found.error[np.isfinite(found.stability[..., 0])])
    return Sampling(
        destinations_per_node=size.row_limit, mean_error=errors.mean(), max_error=errors.max()
    )


def _notes(
    network: Network, spec: StabilitySpec, sampling: Sampling | None, optimal: dict[int, float]
) -> Iterator[str]:
    if sampling:
        yield (
            f"The sparse walk was used: communities were sought on a sample of "
            f"{sampling.destinations_per_node} destinations for each node, and then scored by "
            f"walking again. The sample misjudged their stability by {sampling.mean_error:.2g} on "
            f"average, and by {sampling.max_error:.2g} at most."
        )
        if faint := [tau for tau, stability in optimal.items() if stability < _FAINT]:
            yield (
                f"At taus {faint} the walkers are almost fully mixed, and a sample of them can "
                'miss the faint communities that remain. `walk: "exact"` does not sample.'
            )
    if n_empty := network.outline.edges_per_snapshot.count(0):
        yield (
            f"{n_empty} snapshot(s) have no edges. Walkers stay where they are in them, which "
            "raises the stability of every partition."
        )
    if len(network.unobserved):
        yield f"{len(network.unobserved):,} unobserved pair(s) were treated as having no edge."
    for name, given in _given(spec):
        if n := read_partition(name, given, network.outline).n_unlabelled:
            yield f"Partition {name!r} gives no label to {n:,} node(s), so each of them is alone."
