"""What a STANE fit returns, and the tables that are read from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from core.errors import NotInResultError
from core.network import Network
from core.result import Array, Record, Result, Summary, Table, record_table
from core.stane.model import Model
from core.stane.spec import FitSpec

Kind = Literal["regime", "intensity", "density"]


class Change(Record):
    index: int = Field(description="The first snapshot of the new state.")
    time: str = Field(description="That snapshot's label.")
    kind: Kind = Field(
        description="`regime`: another group begins. `intensity`: a group's pattern steps to a new "
        "strength. `density`: all edges become more or less likely alike."
    )


class ChangePoint(Change):
    strength: float = Field(
        description="The symmetric Kullback-Leibler divergence, in nats, between a snapshot of the "
        "state before and one of the state after."
    )
    recurring: bool = Field(description="Whether the new state has been seen before.")
    n_changed: int = Field(description="Nodes whose ties changed by more than chance.")
    n_entered: int = Field(description="Nodes with an edge in the state after, and none before.")
    n_left: int = Field(description="Nodes with an edge in the state before, and none after.")


class Candidate(Record):
    shared_rank: int
    dynamic_rank: int
    n_groups: int
    ridge: float
    mu: float | None
    criterion: Literal["validation", "bic1", "bic2", "objective"] = Field(
        description="What `score` is: the log-loss on held-out entries, one of the paper's two "
        "BICs, or, for rival groupings of the final fit, the penalised negative log-likelihood."
    )
    score: float = Field(description="Lower is better, among candidates of one criterion.")
    standard_error: float | None = Field(description="Of the gap to the best validation score.")
    chosen: bool = Field(description="Whether it won under its criterion.")
    groups: list[int]
    change_points: list[Change]


class StaneSummary(Summary):
    method: Literal["stane", "sparse_stane"]
    spec: FitSpec = Field(description='Every "auto" resolved. Posting it gives this fit again.')
    groups: list[int] = Field(description="The group of each snapshot.")
    change_points: list[ChangePoint]
    converged: bool
    log_loss: float = Field(description="Per observed entry, of the data that was fitted.")
    candidates: list[Candidate]


class SnapshotRow(Record):
    index: int
    time: str
    edges: int
    group: int
    clarity: float | None = Field(
        description="How much log-likelihood the snapshot loses in the next best group. Null if "
        "there is no other group to choose, or the snapshot is empty."
    )
    V: list[float] = Field(description="The weight of each axis of its group's embedding.")
    beta: float = Field(description="Its density, on the logit scale.")


class Embedding(Record):
    node: str
    position: list[float]


class GroupEmbedding(Embedding):
    signs: list[int] = Field(
        description="The sign of each axis's mean weight. Where it is -1, alike means fewer ties."
    )


class ChangedNode(Record):
    node: str
    score: float = Field(description="The divergence of its ties between the two states, in nats.")
    changed: bool


class ChangedPair(Record):
    source: str
    target: str
    before: float = Field(description="The probability of an edge before the change.")
    after: float


class ScoredEntry(Record):
    source: str
    target: str
    time: str
    probability: float


@dataclass(frozen=True)
class StaneResult(Result):
    """Beside the model's own, `arrays` holds rankings with a row per node or pair, best first.

    A node ranking has the columns (node, score, changed); a ranking of pairs (source, target,
    before, after); one of entries (snapshot, source, target, probability).
    """

    summary_type = StaneSummary

    summary: StaneSummary

    @property
    def model(self) -> Model:
        return Model(*(self.arrays[field.name][:] for field in fields(Model)))

    @cached_property
    def n_groups(self) -> int:
        return max(self.summary.groups) + 1

    @cached_property
    def tables(self) -> dict[str, Table]:
        summary = self.summary
        tables = {
            "change-points": record_table(ChangePoint, summary.change_points),
            "snapshots": Table(len(summary.times), self._snapshots),
            "candidates": Table(len(summary.candidates), self._candidates),
            "embeddings": self.embeddings(),
            "missing-edges": self.entries("missing"),
            "surprising-edges": self.entries("surprising"),
        }
        for k in range(self.n_groups):
            tables[f"embeddings-group-{k}"] = self.embeddings(k)
            tables[f"changed-nodes-group-{k}"] = self.changed_in(k)
        for point in summary.change_points:
            tables[f"changed-nodes-at-{point.index}"] = self.changed_at(point.time)
            for way in ("gained", "lost"):
                tables[f"{way}-pairs-at-{point.index}"] = self.changed_pairs(point.time, way)
        return tables

    def export(self) -> dict[str, NDArray[Any]]:
        return super().export() | vars(self.model)

    def embeddings(self, group: int | None = None) -> Table:
        """Each node's row of Z, or of U[group]."""
        if group is not None:
            self._check_group(group)

        def read(start: int, stop: int) -> pl.DataFrame:
            rows = slice(start, stop)
            columns: dict[str, Any] = {"node": pl.Series(self.nodes[rows], dtype=pl.String)}
            if group is None:
                return pl.DataFrame(columns | {"position": _lists(self.arrays["Z"][rows])})
            signs = np.tile(self.arrays["signs"][group], (stop - start, 1))
            position = _lists(self.arrays["U"][group, rows])
            return pl.DataFrame(columns | {"position": position, "signs": _lists(signs)})

        return Table(len(self.nodes), read)

    def changed_at(self, time: str) -> Table:
        """Every node, by how much it changed at a change point."""
        index = self._change_index(time)
        return self._ranking(lambda: self.arrays[f"changed-at-{index}"])

    def changed_in(self, group: int) -> Table:
        """Every node, by how far a group takes it from the shared structure."""
        self._check_group(group)
        return self._ranking(partial(self._group_ranking, None, group))

    def changed_between(self, first: int, second: int) -> Table:
        """Every node, by how much it differs between two groups."""
        self._check_group(first)
        self._check_group(second)
        return self._ranking(partial(self._group_ranking, *sorted((first, second))))

    def changed_pairs(self, time: str, way: str) -> Table:
        """The pairs whose probability "gained" or "lost" most at a change point."""
        array = self.arrays[f"{way}-at-{self._change_index(time)}"]

        def read(start: int, stop: int) -> pl.DataFrame:
            i, j, before, after = array[start:stop].T
            ends = {"source": _names(self.nodes, i), "target": _names(self.nodes, j)}
            return pl.DataFrame(ends | {"before": before, "after": after})

        return Table(array.shape[0], read)

    def entries(self, which: str, time: str | None = None) -> Table:
        """The likeliest "missing" edges, or the most "surprising" present ones."""
        array = self.arrays[which]
        if time is not None:
            t = self.snapshot_index(time)
            first, last = self.arrays[f"{which}-offsets"][t : t + 2]
            array = self.arrays[f"{which}-by-time"][first:last]

        def read(start: int, stop: int) -> pl.DataFrame:
            t, i, j, probability = array[start:stop].T
            ends = {"source": _names(self.nodes, i), "target": _names(self.nodes, j)}
            when = _names(self.summary.times, t)
            return pl.DataFrame(ends | {"time": when, "probability": probability})

        return Table(array.shape[0], read)

    def predict(self, network: Network, pairs: Sequence[Sequence[str]]) -> NDArray[np.float64]:
        """The probability of an edge for each (source, target, time), all by name."""
        from core.stane.prediction import predict_by_name

        return predict_by_name(network, self.model, self.summary.spec, pairs)

    def _group_ranking(self, first: int | None, second: int) -> Array:
        """Fits with many groups have too many pairs of them to rank in advance."""
        name = group_ranking_name(first, second)
        return self.arrays[name] if name in self.arrays else self._rank_groups(first, second)

    @cached_property
    def _rank_groups(self) -> Callable[[int | None, int], Array]:
        """It remembers the last few rankings, whose other pages are likely to be read next."""
        from core.stane.changed_nodes import rank_groups

        presence, informative = self.arrays["presence"][:], self.arrays["edges"][:] > 0
        kept = self.arrays["unshrunk"][:]
        carried = self.arrays.get("carried", np.zeros(1))[:].item()  # 0.1.0 stored none
        return lru_cache(4)(partial(rank_groups, self.model, presence, informative, kept, carried))

    def _ranking(self, fetch: Callable[[], Array]) -> Table:
        def read(start: int, stop: int) -> pl.DataFrame:
            node, score, changed = fetch()[start:stop].T
            columns = {"node": _names(self.nodes, node), "score": score, "changed": changed > 0}
            return pl.DataFrame(columns)

        return Table(len(self.nodes), read)

    def _snapshots(self, start: int, stop: int) -> pl.DataFrame:
        rows = slice(start, stop)
        columns = {
            "index": np.arange(start, stop),
            "time": pl.Series(self.summary.times[rows], dtype=pl.String),
            "edges": self.arrays["edges"][rows],
            "group": self.arrays["groups"][rows],
            "clarity": pl.Series(self.arrays["clarity"][rows], nan_to_null=True),
            "V": _lists(self.arrays["V"][rows]),
            "beta": self.arrays["beta"][rows],
        }
        return pl.DataFrame(columns)

    def _candidates(self, start: int, stop: int) -> pl.DataFrame:
        rows = [
            candidate.model_dump(exclude={"groups"})
            | {"change_points": "; ".join(change.time for change in candidate.change_points)}
            for candidate in self.summary.candidates
        ]
        return pl.DataFrame(rows, infer_schema_length=None)[start:stop]

    def _check_group(self, group: int) -> None:
        if not 0 <= group < self.n_groups:
            raise NotInResultError(f"There is no group {group}: the last is {self.n_groups - 1}.")

    def _change_index(self, time: str) -> int:
        index = self.snapshot_index(time)
        if f"changed-at-{index}" not in self.arrays:
            known = ", ".join(repr(point.time) for point in self.summary.change_points[:20])
            raise NotInResultError(
                f"{time!r} is not a change point. This fit has: {known or 'none'}."
            )
        return index


def group_ranking_name(first: int | None, second: int) -> str:
    return f"changed-in-{second}" if first is None else f"changed-between-{first}-{second}"


def _names(names: Sequence[str], indexes: NDArray[Any]) -> pl.Series:
    return pl.Series([names[i] for i in indexes.astype(int).tolist()], dtype=pl.String)


def _lists(matrix: NDArray[Any]) -> pl.Series:
    kind = pl.Float64 if matrix.dtype.kind == "f" else pl.Int64
    return pl.Series(matrix.tolist(), dtype=pl.List(kind))
