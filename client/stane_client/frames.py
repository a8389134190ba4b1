"""Pages of rows, as a data frame of the library that the user has."""

from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from operator import itemgetter
from typing import Any, Literal, get_args

Library = Literal["pandas", "polars", "records"]
Frame = Any
"""A pandas or polars data frame, or a list of dicts: see `Client`."""


def choose(asked: Library | None) -> Library:
    """Check now, and not after the wait for a result, that the library is there."""
    usable = [name for name in get_args(Library) if name == "records" or find_spec(name)]
    if asked is not None and asked not in usable:
        raise ValueError(f"frames={asked!r} is unknown or not installed. You have: {usable}.")
    return asked or usable[0]


def build(
    library: Library, pages: Iterable[list[dict[str, Any]]], header: Callable[[], list[str]]
) -> Frame:
    """`header` gives the columns of a table that has no rows to show them."""
    if library == "records":
        return [row for rows in pages for row in rows]
    module = import_module(library)
    # A frame for each page, since Python's own objects take many times the memory.
    parts = [module.DataFrame(_columns(rows)) for rows in pages if rows]
    if not parts:
        return module.DataFrame({name: [] for name in header()})
    if library == "polars":
        return module.concat(parts, how="vertical_relaxed", rechunk=True)
    return module.concat(parts, ignore_index=True).infer_objects()


def _columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """A list, such as `position`, becomes numbered columns, as it does in the API's CSV."""
    columns = {}
    for name, first in rows[0].items():
        cells = list(map(itemgetter(name), rows))
        if isinstance(first, list):
            for k, axis in enumerate(zip(*cells, strict=True)):
                columns[f"{name}_{k}"] = list(axis)
        else:
            columns[name] = cells
    return columns
