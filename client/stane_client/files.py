"""Paths, open files and tables as files to upload."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from stane_client.errors import InvalidInputError
from stane_client.values import is_a, label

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
    return is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame", "LazyFrame")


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


def from_frame(frame: Any, stem: str) -> File:
    """As Parquet, which keeps types and is quick, unless pandas lacks the means to write it."""
    buffer = io.BytesIO()
    if is_a(frame, "pandas", "DataFrame"):
        frame = _flat(frame)
        if not find_spec("pyarrow"):
            text = frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
            return File(f"{stem}.csv", text.encode(), OUR_CSV)
        frame.to_parquet(buffer, index=False)
    else:
        frame.lazy().collect().write_parquet(buffer, compression="lz4", statistics=False)
    return File(f"{stem}.parquet", buffer.getvalue())


def _flat(frame: Any) -> Any:
    """A named index as columns, and text for all that Parquet would refuse or store as a code."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).rename(columns=str)
    if frame.columns.has_duplicates or frame.columns.nlevels > 1:
        raise InvalidInputError("Each column of the frame needs one name of its own.")
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biufM" and not is_a(dtype, "pandas", "StringDtype"):
            frame[name] = frame[name].astype("string")
    return frame


def from_rows(header: Sequence[str], rows: Iterable[Iterable[Any]], stem: str) -> File:
    """Text is quoted, so that a name that begins with # is not taken for a comment."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)
    return File(f"{stem}.csv", text.getvalue().encode(), OUR_CSV)


def from_records(records: Sequence[Mapping[Any, Any]], stem: str) -> File:
    keys = list(dict.fromkeys(key for record in records for key in record))
    rows = (map(record.get, keys) for record in records)
    return from_rows([label(key) for key in keys], rows, stem)
