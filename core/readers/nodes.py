"""Reads a table of nodes and their attributes."""

from dataclasses import replace

import polars as pl

from core.errors import InputError
from core.readers import headers
from core.readers.context import Context, listing
from core.readers.grid import Sheet
from core.readers.values import clean

Attributes = dict[str, dict[str, str]]


def matches(sheet: Sheet, known: pl.Series) -> list[int]:
    """How many of the known nodes each column names."""
    cells = (clean(sheet.cells[str(k)]) for k in range(sheet.width))
    return [int(column.unique().is_in(known.implode()).sum()) for column in cells]


def read_nodes(sheet: Sheet, known: pl.Series, context: Context) -> tuple[list[str], Attributes]:
    """The nodes, and each attribute by node. The column that names most `known` is the key."""
    counts = matches(sheet, known)
    if not any(counts):
        raise InputError(
            f"No column of {sheet.name} names the nodes of the edges, such as "
            f"{listing(known.head(3).to_list())}."
        )
    key = max(
        range(sheet.width), key=lambda k: (counts[k], sheet.title(k).lower() in headers.NODES)
    )
    sheet = _with_header(sheet, key, known, context)
    frame = pl.DataFrame([clean(sheet.cells[str(k)]) for k in range(sheet.width)])
    distinct = frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    sheet, frame = replace(sheet, cells=sheet.cells.filter(distinct)), frame.filter(distinct)
    column, names = sheet.column(key), frame[str(key)]
    context.count(f"Rows of {sheet.name} without a node", int((names == "").sum()))
    repeated = column.values.is_in(names.filter(names.is_duplicated() & (names != "")).implode())
    column.refuse(repeated, "stands in several rows with different attributes. Keep one.")
    column.check_names()
    context.count(f"Nodes that {sheet.name} does not list", len(known) - counts[key])
    attributes: Attributes = {}
    for k in range(sheet.width):
        values = {n: v for n, v in zip(names, frame[str(k)], strict=True) if n and v}
        if k != key and values and (not sheet.names or sheet.names[k]):
            name = sheet.title(k)
            attributes[f"{name}_{k}" if name in attributes else name] = values
    return names.filter(names != "").to_list(), attributes


def _with_header(sheet: Sheet, key: int, known: pl.Series, context: Context) -> Sheet:
    """A table of text alone gives no sign of a header, but that its first row is no node."""
    if sheet.names is not None:
        return sheet
    first = clean(pl.Series(sheet.cells.row(0)[1:], dtype=pl.String)).to_list()
    repeats = (clean(sheet.cells[str(key)]) == first[key]).sum() > 1  # a node that is named "node"
    if (first[key] in known and not repeats) or any(map(headers.is_value, first)):
        return sheet
    if first[key].lower() not in headers.NODES:
        context.note(f"The first row of {sheet.name} was taken for its header: {listing(first)}.")
    return replace(sheet, cells=sheet.cells[1:], names=first)
