"""What the results of all methods have in common. No result type imports numba to be read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any, ClassVar, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from core.errors import NotInResultError

ENGINE_VERSION = version("stane")

Part = Mapping[str, NDArray[Any]]  # what one part of a split job hands to the merge


class Array(Protocol):
    """A NumPy array of numbers, or a stored one that fetches only the part asked for.

    Index it with integers and then at most one slice, as in `U[k, 100:200]`; `array[:]` is all.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: Any, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Table:
    """Rows that are made a page at a time, so that a page costs the same in any size of table."""

    n_rows: int
    read: Callable[[int, int], pl.DataFrame]  # takes 0 <= start <= stop <= n_rows

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Table":
        return cls(len(frame), lambda start, stop: frame[start:stop])

    def whole(self) -> pl.DataFrame:
        return self.read(0, self.n_rows)


class Record(BaseModel):
    """A piece of a result. Postgres cannot hold NaN in JSON, so no record can."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def record_table(kind: type[Record], records: Sequence[Record]) -> Table:
    """Its columns are typed by `kind`, so a table without rows is like any other."""
    types: dict[Any, type] = {bool: bool, int: int, float: float, float | None: float}
    schema = {name: types.get(field.annotation, str) for name, field in kind.model_fields.items()}
    return Table.of(pl.DataFrame([record.model_dump() for record in records], schema))


class Summary(Record):
    """The small part of a result. A subclass adds `method`, the resolved `spec` and its finding."""

    engine_version: str = ENGINE_VERSION
    network_sha256: str = Field(description="The fingerprint of the network that was analysed.")
    times: list[str] = Field(description="The label of each snapshot.")
    notes: list[str] = Field(description="What a reader of this result should know.")


@dataclass(frozen=True)
class Result:
    """A summary, and the arrays behind it. A subclass adds a method for each table it offers."""

    summary_type: ClassVar[type[Summary]]

    summary: Summary
    nodes: Sequence[str]
    arrays: Mapping[str, Array]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Every table worth saving, by the stem of its file name."""
        raise NotImplementedError

    def export(self) -> dict[str, NDArray[Any]]:
        """The contents of `result.npz`."""
        return {"nodes": np.array(self.nodes), "times": np.array(self.summary.times)}

    def snapshot_index(self, label: str) -> int:
        times = self.summary.times
        if label not in self._snapshot_indexes:
            raise NotInResultError(
                f"No snapshot is labelled {label!r}. Labels run from {times[0]!r} to {times[-1]!r}."
            )
        return self._snapshot_indexes[label]

    @cached_property
    def _snapshot_indexes(self) -> dict[str, int]:
        return {label: t for t, label in enumerate(self.summary.times)}
