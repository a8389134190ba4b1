"""The result of a temporal stability analysis, and the tables read from it.

`StabilityResult.arrays`, for K taus, T snapshots and N nodes. A window that would run past the
last snapshot has -1 in whole-number arrays and NaN in the others, as has an undefined value.

    omega                      (N,)       each node's share of the walkers
    communities                (K, T, N)  the optimal partition; a label follows its community
    n_labels                   (K,)       an inactive node i has the label n_labels[k] + i
    stability                  (K, T)     of the optimal partition
    n_communities, n_inactive  (K, T)     the paper's count is their sum
    vi_persistence             (K, T)     variation of information against the shortest tau,
    vi_scale                   (K, T)     against the next longer tau,
    vi_time                    (K, T)     and against the next start
    holds_until                (K, T)     the longest tau up to which the partition stays alike
    curve_stability            (C, K, T)  of each partition in `summary.curve_names`
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from core.errors import NotInResultError
from core.result import Record, Result, Summary, Table, record_table
from core.stability.spec import StabilitySpec

Kind = Literal["reorganisation", "dissolution", "formation", "collapse", "surge"]


class ChangePoint(Record):
    """A shock, dated by the first snapshot of the new state."""

    index: int
    time: str
    kind: Kind = Field(
        description="Communities were replaced (reorganisation), stopped holding (dissolution) or "
        "began to hold (formation); or many nodes fell silent (collapse) or became active (surge)."
    )
    strength: float = Field(
        description="From 0 to 1: the share of the communities' hold, or of the active nodes, "
        "that exists on one side only."
    )
    tau: int = Field(description="The time-scale at which the shock is clearest.")


class TimeScale(Record):
    """A range of taus over which the optimal partition stays alike, from most start times."""

    from_tau: int
    to_tau: int
    share_of_starts: float = Field(description="From how many start times it lasts the range.")
    n_communities: float = Field(description="The median over those starts, at `from_tau`.")
    stability: float = Field(description="The mean over those starts, at `to_tau`.")


class SnapshotRow(Record):
    """The optimal partition of the `tau` snapshots that begin at `time`."""

    index: int
    time: str
    tau: int
    stability: float
    n_communities: int = Field(description="Among the nodes with an edge in the window.")
    n_inactive: int = Field(description="Nodes with no edge in the window.")
    vi_persistence: float | None = Field(description="In nats, against the shortest tau.")
    vi_scale: float | None = Field(description="In nats, against the next longer tau.")
    vi_time: float | None = Field(description="In nats, against the next start.")
    holds_until: int = Field(description="The longest tau up to which the partition stays alike.")


class Member(Record):
    node: str
    community: int = Field(description="Follows the community through time, within one tau.")
    active: bool = Field(description="A node with no edge in the window is alone, and inactive.")


class MembershipRow(Member):
    time: str
    tau: int


class CurveRow(Record):
    partition: str
    tau: int
    stability: float
    static_stability: float | None = Field(description="Null for a partition that changes.")


class Sampling(Record):
    """How far the sparse walk's sample was from the real walk, measured on this network."""

    destinations_per_node: int
    mean_error: float = Field(
        description="The mean gap between the stability that the search saw on the sample and "
        "the reported one, which comes from walking again."
    )
    max_error: float = Field(description="The largest such gap.")


class StabilitySummary(Summary):
    method: Literal["stability"] = "stability"
    spec: StabilitySpec
    taus: list[int]
    curves: dict[str, list[float]] = Field(
        description='Mean stability r(tau) of "optimal", "summed", "window_…" and your partitions.'
    )
    curve_names: list[str] = Field(description="The curves, in the order of `curve_stability`.")
    static_curves: dict[str, list[float]] = Field(
        description="Markov stability on the summed network, of each partition that is fixed."
    )
    change_points: list[ChangePoint]
    time_scales: list[TimeScale]
    sampling: Sampling | None = Field(description='Null unless `spec.walk` is "sparse".')


_MAPS = [name for name in SnapshotRow.model_fields if name not in ("index", "time", "tau")]


@dataclass(frozen=True)
class StabilityResult(Result):
    summary_type: ClassVar[type[Summary]] = StabilitySummary

    summary: StabilitySummary

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {
            "change-points": record_table(ChangePoint, self.summary.change_points),
            "snapshots": self.snapshots(),
            "curves": self.curves(),
            "time-scales": self.time_scales(),
            "membership": self.membership(),
        }

    def export(self) -> dict[str, NDArray[Any]]:
        arrays = {name: array[:] for name, array in self.arrays.items()}
        labels, n_labels = arrays["communities"], arrays.pop("n_labels")
        return {
            **super().export(),
            **arrays,
            "taus": np.array(self.summary.taus),
            "active": (labels >= 0) & (labels < n_labels[:, None, None]),
            "curve_names": np.array(self.summary.curve_names),
        }

    def tau_index(self, tau: int) -> int:
        taus = self.summary.taus
        if tau not in taus:
            raise NotInResultError(f"This job has no tau {tau}. Its taus are {taus}.")
        return taus.index(tau)

    def communities(self, time: str, tau: int) -> Table:
        """A `Member` for each node, in the window of `tau` snapshots that begins at `time`."""
        t, k = self.snapshot_index(time), self.tau_index(tau)
        if t >= self._n_starts(tau):
            raise NotInResultError(
                f"{tau} snapshots from {time!r} would run past the last one. At this tau the "
                f"latest start is {self.summary.times[-tau]!r}."
            )

        def read(start: int, stop: int) -> pl.DataFrame:
            labels = self.arrays["communities"][k, t, start:stop]
            return self._members(k, pl.Series(self.nodes[start:stop], dtype=pl.String), labels)

        return Table(len(self.nodes), read)

    def membership(self, tau: int | None = None) -> Table:
        """A `MembershipRow` for each tau (or the one given), start and node, in that order."""
        n, taus = len(self.nodes), self.summary.taus

        def read_tau(k: int, start: int, stop: int) -> pl.DataFrame:
            communities = self.arrays["communities"]
            t, i = divmod(start if start < stop else 0, n)
            if stop - start >= n:
                labels = communities[k, t : -(-stop // n)].ravel()[i : i + stop - start]
                nodes = pl.Series(self.nodes[:]).gather(np.arange(start, stop) % n)
            else:  # the end of one start's row, and perhaps the beginning of the next
                spill = max(0, i + stop - start - n)
                spans = [slice(i, i + stop - start - spill), slice(0, spill)][: 1 + bool(spill)]
                labels = np.concatenate([communities[k, t + d, s] for d, s in enumerate(spans)])
                nodes = pl.Series([name for s in spans for name in self.nodes[s]], dtype=pl.String)
            times = pl.Series(self.summary.times).gather(np.arange(start, stop) // n)
            first = pl.lit(taus[k], pl.Int64).alias("tau"), times.alias("time")
            return self._members(k, nodes, labels).select(*first, "*")

        if tau is None:
            return self._by_tau(n, read_tau)
        k = self.tau_index(tau)
        return Table(self._n_starts(tau) * n, partial(read_tau, k))

    def snapshots(self) -> Table:
        """A `SnapshotRow` for each tau and start, in that order."""

        def read_tau(k: int, start: int, stop: int) -> pl.DataFrame:
            columns = {
                "index": np.arange(start, stop),
                "time": pl.Series(self.summary.times[start:stop], dtype=pl.String),
                "tau": np.full(stop - start, self.summary.taus[k]),
            }
            maps = {name: self.arrays[name][k, start:stop] for name in _MAPS}
            return pl.DataFrame(columns | maps, nan_to_null=True)

        return self._by_tau(1, read_tau)

    def curves(self) -> Table:
        """A `CurveRow` for each partition and tau."""
        summary = self.summary
        none = [None] * len(summary.taus)
        rows = [
            CurveRow(partition=name, tau=tau, stability=stability, static_stability=static)
            for name in summary.curve_names
            for tau, stability, static in zip(
                summary.taus,
                summary.curves[name],
                summary.static_curves.get(name, none),
                strict=True,
            )
        ]
        return record_table(CurveRow, rows)

    def time_scales(self) -> Table:
        return record_table(TimeScale, self.summary.time_scales)

    def _n_starts(self, tau: int) -> int:
        return len(self.summary.times) - tau + 1

    def _members(self, k: int, nodes: pl.Series, labels: NDArray[np.int32]) -> pl.DataFrame:
        active = labels < self.arrays["n_labels"][:][k]
        return pl.DataFrame({"node": nodes, "community": labels, "active": active})

    def _by_tau(
        self, rows_per_start: int, read_tau: Callable[[int, int, int], pl.DataFrame]
    ) -> Table:
        """Join one table for each tau end to end."""
        lengths = [self._n_starts(tau) * rows_per_start for tau in self.summary.taus]
        bounds = list(accumulate(lengths, initial=0))

        def read(start: int, stop: int) -> pl.DataFrame:
            pieces = [
                read_tau(k, max(start, low) - low, min(stop, high) - low)
                for k, (low, high) in enumerate(pairwise(bounds))
                if max(start, low) < min(stop, high)
            ]
            return pl.concat(pieces or [read_tau(0, 0, 0)])

        return Table(bounds[-1], read)
