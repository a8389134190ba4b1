"""Cells of text as a file lays them out, and the table that they hold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import polars as pl

from core.errors import InputError
from core.readers import headers
from core.readers.context import Context, listing
from core.readers.values import Column, clean

HEAD_ROWS = 200  # rows looked at to find the layout
TITLE_ROWS = 30  # rows that may stand above the header
MAX_COLUMNS = 5000
BATCH_ROWS = 50_000  # rows held as Python objects at once

Record = tuple[int, list[str]]
"""A row's number, from 1, and its cells."""


@dataclass(frozen=True)
class Grid:
    name: str
    cells: pl.DataFrame  # "row", then text columns "0", "1", …
    head: list[Record]  # the first rows that are not blank, each as long as it was written
    remarks: list[list[str]] = field(default_factory=list)  # comments above them, split
    separator: str | None = None


@dataclass(frozen=True)
class Sheet:
    """The rows of one table, and the names of its columns if it has any."""

    name: str
    cells: pl.DataFrame  # as in Grid
    names: list[str] | None
    choices: dict[str, str | None] = field(default_factory=dict)  # fields of ReadAs
    orders: dict[str, pl.Series] = field(default_factory=dict)  # of ordered categories, by column

    @property
    def width(self) -> int:
        return self.cells.width - 1

    def title(self, k: int) -> str:
        return self.names[k] if self.names and self.names[k] else str(k)

    def column(self, k: int) -> Column:
        rows = self.cells["row"]
        return Column.encode(
            self.title(k), self.cells[str(k)], lambda r: f"Row {rows[r]:,} of {self.name}"
        )


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; a table may have {MAX_COLUMNS:,}.")


def frame_of(records: Sequence[Record], width: int) -> pl.DataFrame:
    check_width("A file", width)
    columns = zip_longest(*(cells for _, cells in records))
    series = [pl.Series(str(k), cells, pl.String) for k, cells in enumerate(columns)]
    return pl.DataFrame([pl.Series("row", [row for row, _ in records], pl.UInt32), *series])


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema={"row": pl.UInt32}), *frames], how="diagonal")


def without_blank_rows(cells: pl.DataFrame) -> pl.DataFrame:
    if cells.width == 1 or not (cells["0"].has_nulls() or (cells["0"] == "").any()):
        return cells
    return cells.filter(pl.any_horizontal(pl.exclude("row").fill_null("") != ""))


def find_table(grid: Grid, context: Context, header: bool | None, asked: Sequence[str]) -> Sheet:
    """Cut off the title and the header. `asked` are names that the header is said to hold."""
    head = [(row, [cell.strip() for cell in cells]) for row, cells in grid.head]
    head = [(row, cells) for row, cells in head if any(cells)]
    if not head:
        return Sheet(grid.name, stack([]), None)
    rows = [cells for _, cells in head]
    usual = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])[0]
    start, names = _find_header(rows, grid.remarks, usual, header, asked)
    context.count("Title rows skipped", start)
    on_row = names is rows[start]
    body = rows[start + on_row :]
    if names is not None and body and len(names) == usual - 1:
        names = _with_nameless_column(names, body, grid.separator, context)
    width = usual if names is None else len(names)
    cells = without_blank_rows(
        grid.cells[int((grid.cells["row"] < head[start][0] + on_row).sum()) :]
    )
    _refuse_long_rows(grid, cells, width)
    columns = [pl.col(str(k)) if str(k) in cells else pl.lit(None, pl.String) for k in range(width)]
    cells = cells.select("row", *(column.alias(str(k)) for k, column in enumerate(columns)))
    if names is not None:
        names = clean(pl.Series(names, dtype=pl.String)).to_list()
        cells = _without_repeated_header(cells, names, context)
    return Sheet(grid.name, cells, names, {"separator": grid.separator})


def _find_header(
    rows: list[list[str]],
    remarks: list[list[str]],
    width: int,
    header: bool | None,
    asked: Sequence[str],
) -> tuple[int, list[str] | None]:
    """The index of the table's first row, and the names of the columns."""

    def is_sure(row: list[str]) -> bool:
        known = {cell.casefold() for cell in row}
        has_asked = bool(asked) and all(name.casefold() in known for name in asked)
        return has_asked or bool(headers.end_pairs(row, headers.ENDS))

    filled = [sum(map(bool, row)) for row in rows]
    full = sorted(filled)[len(rows) // 2]
    shape = [headers.is_value(cell) for cell in rows[len(rows) // 2]]
    n_edge_like = 0
    for k, row in enumerate(rows[:TITLE_ROWS] if header is not False else []):
        fits = len(row) >= width - 1 and filled[k] >= full - 1
        if fits and is_sure(row):
            return k, row
        n_edge_like += [headers.is_value(cell) for cell in row] == shape and filled[k] >= full
        if n_edge_like > 1:
            break
    start = next((k for k, n in enumerate(filled) if n >= min(full, 2)), 0)
    if header is False:
        return start, None
    for k in range(start, min(start + TITLE_ROWS, len(rows))):
        # A wide title, or a row of group names, may stand above the header.
        is_short = filled[k] < full or len(rows[k]) != width
        above_another = k + 1 < len(rows) and headers.is_header(rows[k + 1], rows[k + 2 :])
        if above_another and is_short and not any(map(headers.is_value, rows[k][1:])):
            continue
        if headers.is_header(rows[k], rows[k + 1 :]):
            return k, rows[k]
        if len(rows[k]) == width:
            break
    for remark in reversed(remarks):
        names = [cell.strip() for cell in remark]
        named = is_sure(names) or bool(headers.end_pairs(names, headers.SHORT_ENDS))
        named = named or names[0].lower() in headers.NODES
        if len(names) == width and named and not any(map(headers.is_value, names)):
            return start, names
    return start, rows[start] if header else None


def _with_nameless_column(
    names: list[str], body: list[list[str]], separator: str | None, context: Context
) -> list[str]:
    """A header one name short: a space has split the dates, or R has numbered the rows."""
    clocks = [k for k, cell in enumerate(body[0]) if k and re.match(headers.CLOCK, cell)]
    if separator == " " and len(clocks) == 1:
        return [*names[: clocks[0]], "", *names[clocks[0] :]]
    numbers = {row[0] for row in body if row[0].isdigit() and len(row) == len(names) + 1}
    if len(numbers) == len(body) and any(row[-1] for row in body):
        context.note("The first column has no name, and was taken for R's row names.")
        return ["", *names]
    return names


def _refuse_long_rows(grid: Grid, cells: pl.DataFrame, width: int) -> None:
    if cells.width - 1 > width:
        extra = pl.col(cells.columns[width + 1 :]).str.strip_chars().fill_null("") != ""
        for row, *texts in cells.filter(pl.any_horizontal(extra)).head(1).rows():
            raise InputError(
                f"Row {row:,} of {grid.name} has more cells than the table's {width} columns: "
                f"{listing([text for text in texts if text])}. Put cells that hold "
                f"{grid.separator!r} in quotes, or set separator."
            )


def _without_repeated_header(
    cells: pl.DataFrame, names: list[str], context: Context
) -> pl.DataFrame:
    """Files that were joined end to end keep each one's header."""
    named = [(str(k), name) for k, name in enumerate(names) if name]
    if len(named) < 2 or not (cells[named[-1][0]] == named[-1][1]).any():
        return cells
    same = (pl.col(k).str.strip_chars('\ufeff "').eq_missing(name) for k, name in named)
    kept = cells.filter(~pl.all_horizontal(same))
    context.count("Repeats of the header skipped", len(cells) - len(kept))
    return kept
