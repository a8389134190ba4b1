"""Paths, open files and tables as files to upload."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from stane_client.errors import InvalidInputError
from stane_client.values import cells, is_a, label

# What we know of the CSV that we write, so that the server has nothing to guess.
OUR_CSV = {"header": True, "separator": "comma", "encoding": "utf-8", "decimal": "point"}


@dataclass(frozen=True)
class File:
    name: str
    content: bytes
    options: Mapping[str, Any] = field(default_factory=dict)  # that reading it needs


def is_path(value: object) -> bool:
    return isinstance(value, str | PathLike)


def is_frame(value: object) -> bool:
    return (
        is_a(value, "pandas", "DataFrame")
        or is_a(value, "polars", "DataFrame", "LazyFrame")
        or is_a(value, "pyarrow", "Table")
    )


def from_paths(given: Iterable[str | PathLike[str]]) -> list[File]:
    """A folder stands for the files in it. Names may label snapshots, so they stay distinct."""
    paths = []
    for path in (Path(item).expanduser() for item in given):
        if path.is_dir():
            paths += sorted(p for p in path.iterdir() if p.is_file() and p.name[0] != ".")
        else:
            paths.append(path)
    if not paths:
        raise InvalidInputError("The folder has no files in it.")
    depth = 1 if len({path.name for path in paths}) == len(paths) else 2
    return [File("/".join(path.absolute().parts[-depth:]), path.read_bytes()) for path in paths]


def from_stream(stream: Any, stem: str) -> File:
    content, name = stream.read(), getattr(stream, "name", None)
    name = Path(name).name if name and is_path(name) else stem
    return File(name, content.encode() if isinstance(content, str) else content)


def from_frame(frame: Any, stem: str, time: Any) -> File:
    """As Parquet, which keeps types and is quick, unless pandas lacks the means to write it.

    If the column `time` holds ordered categories, the snapshots take their order.
    """
    buffer = io.BytesIO()
    if is_a(frame, "pandas", "DataFrame"):
        frame = _flat(frame, time)
        if not find_spec("pyarrow"):
            return from_columns({name: column.to_list() for name, column in frame.items()}, stem)
        frame.to_parquet(buffer, index=False)
    elif is_a(frame, "pyarrow", "Table"):
        import_module("pyarrow.parquet").write_table(frame, buffer)
    else:
        frame = frame.lazy().collect()
        if is_a(frame.schema.get(time), "polars", "Enum"):
            frame = frame.with_columns(snapshot_index=frame[time].to_physical())
        frame.write_parquet(buffer, compression="lz4", statistics=False)
    return File(f"{stem}.parquet", buffer.getvalue())


def _flat(frame: Any, time: Any) -> Any:
    """A named index as columns, and text for all that Parquet would refuse or store as a code."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).rename(columns=str)
    if frame.columns.has_duplicates or frame.columns.nlevels > 1:
        raise InvalidInputError("Each column of the frame needs one name of its own.")
    if getattr(frame.dtypes.get(str(time)), "ordered", False):
        frame["snapshot_index"] = frame[str(time)].cat.codes
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biufM" and not is_a(dtype, "pandas", "StringDtype"):
            frame[name] = list(map(str, cells(frame[name].to_list())))
    return frame


def from_columns(columns: Mapping[Any, Sequence[Any]], stem: str) -> File:
    """Text is quoted, so that a name that begins with # is not taken for a comment."""
    if len(set(map(len, columns.values()))) > 1:
        raise InvalidInputError("The columns must all be of one length.")
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(label, columns))
    writer.writerows(zip(*map(cells, columns.values()), strict=True))
    return File(f"{stem}.csv", text.getvalue().encode(), OUR_CSV)


def columns_of(records: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: [record.get(key) for record in records] for key in keys}
