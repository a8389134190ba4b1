"""Every format of table, read to the same sheets of text."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import fastexcel
import polars as pl

from core.errors import InputError
from core.readers import Upload, delimited
from core.readers.context import Context, listing, parsing
from core.readers.grid import (
    BATCH_ROWS,
    HEAD_ROWS,
    Grid,
    Sheet,
    check_width,
    find_table,
    without_blank_rows,
)
from core.readers.unpack import zip_members
from core.readers.values import clean

JSON = rb'\s*(\{\s*["}]|\[\s*[\[{\]])'
JSON_LINES = rb"\s*\{[^\n]*\}\s*\n\s*\{"
# A tree of Python objects, or a sheet of Excel cells, takes several times the memory of a table.
TREE_COST = 6


def read_sheets(
    kind: str, file: Upload, context: Context, asked: Sequence[str] = (), *, spaces: bool = True
) -> list[Sheet]:
    """`asked` are names of columns that the user gave; `spaces` lets spaces separate cells."""
    header, encoding = context.options.header, None
    if kind == "parquet":
        with parsing(file.name, "Parquet"):
            sheets = [_parquet(file, context)]
    elif kind == "xlsx":
        with parsing(file.name, "an Excel workbook"):
            grids = _workbook(file, context)
        sheets = [find_table(grid, context, header, asked) for grid in grids]
        sheets = [replace(sheet, choices={"sheet": sheet.name}) for sheet in sheets]
    elif kind == "text":
        text, encoding = delimited.decode(file, context)
        if re.match(JSON, text) or file.name.lower().endswith((".json", ".jsonl", ".ndjson")):
            kind = "json"
            with parsing(file.name, "JSON"):
                sheets = [_json(file.name, text, context)]
        else:
            grid = delimited.split(file.name, text, context, spaces=spaces)
            sheets = [find_table(grid, context, header, asked)]
    else:
        raise InputError(f"{file.name} must be a table: CSV, xlsx, Parquet or JSON.")
    found = {"format": kind, "encoding": encoding}
    return [replace(sheet, choices=sheet.choices | found) for sheet in sheets]


def _named(name: str, frame: pl.DataFrame, header: bool = True) -> Sheet:
    names = clean(pl.Series(frame.columns, dtype=pl.String)).to_list()
    cells = pl.DataFrame([column.alias(str(k)) for k, column in enumerate(frame)])
    return Sheet(
        name, without_blank_rows(cells.with_row_index("row", 1)), names if header else None
    )


def _parquet(file: Upload, context: Context) -> Sheet:
    from core.readers.parquet import read_parquet  # pyarrow is slow to import

    frame, orders = read_parquet(file, context)
    return replace(_named(file.name, frame), orders=orders)


def _workbook(file: Upload, context: Context) -> list[Grid]:
    for part in zip_members(file.content, context):
        if b"sheetData" in part.content:
            what = f"The number of cells up to each sheet's farthest, times {TREE_COST},"
            context.spend("max_cells", TREE_COST * _area(part.content), what)
    book = fastexcel.read_excel(file.content)
    names, wanted = book.sheet_names, context.options.sheet
    if wanted is not None:
        chosen = {str(k): name for k, name in enumerate(names)} | {name: name for name in names}
        if wanted not in chosen:
            raise InputError(f"{file.name} has no sheet {wanted!r}. It has {listing(names)}.")
        names = [chosen[wanted]]
    grids = []
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        check_width(file.name, sheet.width)
        context.spend("max_edges", sheet.height, "The number of rows")
        table = _named(name, sheet.to_polars())
        rows = table.cells.head(HEAD_ROWS).rows()
        head = [(row, [cell or "" for cell in cells]) for row, *cells in rows]
        grids.append(Grid(clean(pl.Series([name]))[0], table.cells, head))
    return grids


def _area(xml: bytes) -> int:
    """The parser holds every cell up to the farthest, so one stray cell can cost gigabytes."""
    n_rows = n_columns = 0
    for start in range(0, len(xml), 2**22):
        cells = re.findall(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d*)""", xml[start : start + 2**22 + 99])
        n_rows = max([n_rows, *(int(row or 0) for row in {row for _, row in cells})])
        for letters in {letters.upper() for letters, _ in cells}:
            place = sum((c - ord("@")) * 26**k for k, c in enumerate(reversed(letters[:9])))
            n_columns = max(n_columns, place)
    return n_rows * n_columns


def _json(name: str, text: bytes, context: Context) -> Sheet:
    # Numbers stay as they are written, so that a long id loses no digits.
    loads = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
    if re.match(JSON_LINES, text):
        context.limits.check("max_edges", text.count(b"\n"), "The number of rows")
        records = _json_lines(name, text, loads)
    else:
        spend_tree(text, context, "Write it as JSON Lines or CSV.")
        records = iter(_json_records(name, loads(text.decode()), context))
    frames, n_rows, keyed = [], 0, True
    seen: dict[str, None] = {}
    while batch := list(islice(records, BATCH_ROWS)):
        if all(isinstance(record, list) for record in batch):
            batch, keyed = [{str(k): cell for k, cell in enumerate(row)} for row in batch], False
        elif not all(isinstance(record, dict) for record in batch):
            raise InputError(f"Each record in {name} must be an object, with one edge in it.")
        seen |= dict.fromkeys(key for record in batch for key in record)
        check_width(name, len(seen))
        n_rows += len(batch)
        context.limits.check("max_cells", n_rows * len(seen), "The number of cells")
        columns = {key: [_json_text(record.get(key)) for record in batch] for key in seen}
        frames.append(pl.DataFrame(columns, schema=dict.fromkeys(seen, pl.String)))
    context.spend_table(n_rows, len(seen))
    return _named(name, pl.concat(frames, how="diagonal") if frames else pl.DataFrame(), keyed)


def spend_tree(text: bytes, context: Context, cure: str) -> None:
    what = f"The size in bytes, times {TREE_COST} for a format that is read whole,"
    context.limits.check("max_unpacked_bytes", TREE_COST * len(text), what, cure)


def _json_lines(name: str, text: bytes, loads: Any) -> Iterator[Any]:
    for number, line in enumerate(io.BytesIO(text), 1):
        try:
            if len(line) > delimited.MAX_LINE:
                raise ValueError("it is over a million characters")
            yield {} if line.isspace() else loads(line.decode())
        except ValueError as error:
            reason = getattr(error, "msg", error)
            raise InputError(f"Row {number:,} of {name} is not a JSON record: {reason}.") from error


def _json_records(name: str, document: Any, context: Context) -> list[Any]:
    """A list of records, an object that holds one, or an object of columns."""
    if not isinstance(document, dict):
        return list(document)
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    tables = [key for key, value in lists.items() if value and isinstance(value[0], dict | list)]
    edges = [key for key in tables if key in ("edges", "links")] or tables
    if len(edges) > 1:
        raise InputError(f"{name} holds several lists, {listing(edges)}. Name one of them 'edges'.")
    if edges:
        if others := [key for key in tables if key not in edges]:
            context.note(f"Only {edges[0]!r} was read from the JSON, not {listing(others)}.")
        if document.get("directed") is True:
            context.choices["directed"] = True
        rows, columns = document[edges[0]], lists.get("columns")
        return [dict(zip(columns, row, strict=True)) for row in rows] if columns else rows
    if all(isinstance(value, dict) for value in document.values()):  # as pandas writes a table
        keys = dict.fromkeys(key for column in document.values() for key in column)
        context.limits.check("max_cells", len(keys) * len(document), "The number of cells")
        return [{name: column.get(key) for name, column in document.items()} for key in keys]
    if lists:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return [document]


def _json_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
