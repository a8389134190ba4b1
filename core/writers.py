"""Tables as CSV, and a network as tables."""

import codecs
from collections.abc import Iterator

import numpy as np
import polars as pl

from core.network import Entries, Network
from core.readers.snapshots import labels_read_back
from core.result import Table

PAGE_ROWS = 50_000  # a few megabytes of text at a time


def csv_chunks(table: Table) -> Iterator[bytes]:
    """Write a table as CSV that programs and spreadsheets both read rightly."""
    # Excel needs the mark to see UTF-8, but many programs take it for part of the first name.
    if not all(_is_ascii(page) for page in _pages(table)):
        yield codecs.BOM_UTF8
    for number, page in enumerate(_pages(table)):
        columns = [part for column in page for part in _spread(column)]
        if number == 0:
            yield (",".join(_cells(pl.Series([c.name for c in columns]))) + "\n").encode()
        cells = pl.DataFrame({str(k): _cells(column) for k, column in enumerate(columns)})
        yield cells.write_csv(include_header=False, quote_style="never").encode()


def edge_table(network: Network, *, edges_only: bool = False) -> Table:
    """The edges, in a form that uploads again to the same network with no options.

    After the edges come the unobserved pairs, then a self-loop of weight 0 for each node and each
    snapshot that no edge names. The columns `directed`, `absent`, `observed` and `snapshot_index`
    are there only if they are needed. `edges_only` leaves all of this out.
    """
    nodes = pl.Series(network.nodes, dtype=pl.String)
    times = pl.Series(network.times, dtype=pl.String)
    n_edges, n_hidden = network.n_edges, len(network.unobserved)
    blocks, constants = [network.edges], {}
    if not edges_only:
        blocks += [network.unobserved, _placeholders(network)]
        if network.directed:
            constants["directed"] = pl.lit(True)
        if (network.presence != [0, network.n_snapshots - 1]).any():
            constants["absent"] = pl.lit("unobserved")
    needs_index = not edges_only and not labels_read_back(times)
    offsets = np.cumsum([0, *map(len, blocks)])

    def read(start: int, stop: int) -> pl.DataFrame:
        parts = [
            b[max(start - at, 0) : max(stop - at, 0)]
            for b, at in zip(blocks, offsets[:-1], strict=True)
        ]
        t, i, j = np.ascontiguousarray(np.concatenate(parts).T)
        weights = np.zeros(stop - start)
        weights[: len(parts[0])] = network.weights[start:stop]
        columns = {"source": nodes[i], "target": nodes[j], "time": times[t], "weight": weights}
        if n_hidden and not edges_only:
            row = np.arange(start, stop)
            columns["observed"] = (row < n_edges) | (row >= n_edges + n_hidden)
        if needs_index:
            columns["snapshot_index"] = t
        return pl.DataFrame(columns).with_columns(**constants)

    return Table(int(offsets[-1]), read)


def _placeholders(network: Network) -> Entries:
    empty = np.flatnonzero(np.diff(network.offsets) == 0)
    rows = [(0, node, node) for node in network.isolated()] + [(t, 0, 0) for t in empty]
    return np.array(rows, np.int32).reshape(-1, 3)


def node_table(network: Network) -> Table:
    """Each node with its attributes. It uploads again as `nodes`."""
    columns = {"node": network.nodes, **network.attributes}
    return Table.of(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)))


def _pages(table: Table) -> Iterator[pl.DataFrame]:
    for start in range(0, max(table.n_rows, 1), PAGE_ROWS):
        yield table.read(start, min(start + PAGE_ROWS, table.n_rows))


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _is_ascii(page: pl.DataFrame) -> bool:
    texts = [part.cast(pl.String) for c in page for part in _spread(c) if _is_text(part)]
    return "".join(page.columns).isascii() and not any(
        text.str.contains(r"[^\x00-\x7f]").any() for text in texts
    )


def _spread(column: pl.Series) -> list[pl.Series]:
    """A column of lists as numbered columns. Its lists are of one length throughout a table."""
    if isinstance(column.dtype, pl.Array):
        width, column = column.dtype.size, column.arr.to_list()
    elif isinstance(column.dtype, pl.List):
        width = max(column.list.len().drop_nulls().unique(), default=0)
    else:
        return [column]
    return [column.list.get(k, null_on_oob=True).alias(f"{column.name}_{k}") for k in range(width)]


def _cells(column: pl.Series) -> pl.Series:
    """Defuse text that a spreadsheet would run, and quote what could be misread.

    Text that already begins with `'=` gets another `'`, so that a reader can always take one off.
    """
    if not _is_text(column):
        return column
    text = column.cast(pl.String)
    if not text.str.contains(r"""^['=+\-@#%\s]|[",;\t\r\n]""").any():
        return text
    runs = text.str.contains(r"^'*\s*[=+\-@]|^'*[\t\r]") & ~text.str.contains(r"^-[0-9.]+$")
    text = ("'" + text).zip_with(runs.fill_null(False), text)
    quoted = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(text.str.contains(r'^[#%]|[",;\t\r\n]').fill_null(False), text)
