"""Parquet's typed columns, as the text that a CSV file would hold."""

import json
import re
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet  # type: ignore[import-untyped]

from core.errors import InputError
from core.readers import Upload
from core.readers.context import Context
from core.readers.grid import check_width
from core.readers.values import clean

_UNITS = {"Y": "Y", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us"}
_UNITS |= {"A": "Y", "H": "h", "T": "m", "S": "s"}  # as pandas named them before 2.2
_WEEK_ENDS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_WEEK_ZERO = -10  # the day, counted from 1970, on which pandas begins week 0 of W-SUN


def read_parquet(file: Upload, context: Context) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """The flat columns as text, and the values in order of each column of ordered categories."""
    # polars neither tells a file's unpacked size nor survives every damaged one.
    metadata = pyarrow.parquet.read_metadata(pyarrow.BufferReader(file.content))
    groups = [metadata.row_group(k) for k in range(metadata.num_row_groups)]
    chunks = [group.column(k) for group in groups for k in range(group.num_columns)]
    check_width(file.name, metadata.num_columns)
    context.spend_table(sum(group.num_rows for group in groups), metadata.num_columns)
    size = sum(chunk.total_uncompressed_size for chunk in chunks)
    context.spend("max_unpacked_bytes", size, "The unpacked size in bytes")
    fields = [f for f in metadata.schema.to_arrow_schema() if _is_flat(f.type)]
    flat = [f.name for f in fields]
    reader = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(file.content), read_dictionary=flat)
    table = reader.read(flat)
    table.validate(full=True)
    typed = pl.DataFrame(table)
    frame = pl.DataFrame([_text(column) for column in typed])
    size = sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in frame)
    context.limits.check("max_unpacked_bytes", size, "The unpacked size in bytes")
    orders = {
        f.name: clean(order).unique(maintain_order=True)
        for f in fields
        if (order := _order(f, table[f.name], typed[f.name])) is not None
    }
    return frame, orders


def _is_flat(kind: Any) -> bool:
    return bool(getattr(kind, "storage_type", kind).num_fields == 0)


def _order(field: Any, stored: Any, column: pl.Series) -> pl.Series | None:
    if isinstance(column.dtype, pl.Enum):
        return column.dtype.categories
    if getattr(field.type, "ordered", False) and stored.num_chunks:
        return _text(pl.Series(stored.unify_dictionaries().chunk(0).dictionary))
    return None


def _text(column: pl.Series) -> pl.Series:
    """Typed values as they would be written. pandas makes floats of integers with gaps."""
    if isinstance(kind := column.dtype, pl.BaseExtension):
        column = column.ext.storage()
        if kind.ext_name() == "pandas.period":
            return _periods(column, json.loads(kind.ext_metadata() or "")["freq"])
    if column.dtype == pl.Duration:
        column = column.dt.total_seconds(fractional=True).round(9)
    if column.dtype == pl.Binary:
        try:
            return column.cast(pl.String)
        except pl.exceptions.PolarsError:  # not text, but an id such as a UUID
            return column.bin.encode("hex")
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def _periods(counts: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from 1970. Each becomes its start, or a label such as 2020-Q1."""
    unit, _, anchor = re.sub("^[0-9]+", "", frequency).partition("-")
    distinct = counts.drop_nulls().unique()
    n = distinct.to_numpy()
    if unit == "Q":
        labels = [f"{1970 + k // 4}-Q{k % 4 + 1}" for k in n.tolist()]
    elif unit == "W":
        days = 7 * n + _WEEK_ZERO + _WEEK_ENDS.index(anchor)
        labels = np.datetime_as_string(days.astype("M8[D]")).tolist()
    elif unit in _UNITS:
        starts = n.astype(f"M8[{_UNITS[unit]}]")
        labels = np.datetime_as_string(starts, "m" if _UNITS[unit] == "h" else None).tolist()
    else:
        raise InputError(
            f"Column {counts.name!r} holds periods of {frequency[:20]!r}. Save it as dates."
        )
    return counts.replace_strict(distinct, labels, default=None, return_dtype=pl.String)
