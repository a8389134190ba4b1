"""Splits text into cells. polars reads a regular file, and Python's csv module any other."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from core.errors import InputError
from core.readers import Upload
from core.readers.context import Context
from core.readers.grid import BATCH_ROWS, HEAD_ROWS, MAX_COLUMNS, Grid, Record, frame_of, stack
from core.readers.headers import is_value

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
SEPARATORS = "\t;,|"  # of those that fit equally well, the first is least likely to be in a name
SAMPLE_BYTES = 2**18
MAX_LINE = 2**20
REMARK = ("#", "%")


def decode(file: Upload, context: Context) -> tuple[bytes, str]:
    """A file as UTF-8, and the encoding that it had."""
    encoding = context.options.encoding
    if file.content.isascii() and b"\0" not in file.content and not encoding:
        return file.content, "utf-8"
    # Names are no prose, so no threshold of disorder may rule an encoding out.
    match = from_bytes(file.content, cp_isolation=ENCODINGS, threshold=1e9).best()
    try:
        codec = codecs.lookup(encoding or (match.encoding if match else "utf-8")).name
        text = file.content.decode(codec).encode().removeprefix(codecs.BOM_UTF8)
    except ValueError:
        raise InputError(
            f"{file.name} is not text in {encoding or 'UTF-8, UTF-16 or cp1252'}, nor in another "
            "supported format. If it is text, set encoding."
        ) from None
    if re.search(rb"[\x01-\x08]", text[:SAMPLE_BYTES]):
        raise InputError(f"{file.name} is not text, nor in another supported format.")
    if not encoding and not codec.startswith("utf"):
        context.note(
            f"Text that is not UTF-8 was read as {codec}. If names look wrong, set encoding."
        )
    return text, codec


def split(name: str, text: bytes, context: Context, *, spaces: bool = True) -> Grid:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    n_lines = _count_lines(text)
    context.spend("max_edges", n_lines, "The number of rows")
    lines = text[:SAMPLE_BYTES].decode(errors="ignore").split("\n")[: 5 * HEAD_ROWS]
    hint = re.fullmatch(r'"?sep=([\t -~])"?', lines[0])  # Excel's way to name the separator
    separator = context.options.separator or (hint[1] if hint else _separator(lines, spaces))
    reader = _Reader(name, text, separator, lines, bool(hint), context)
    head = list(islice(reader.records(), HEAD_ROWS))
    width = max((len(cells) for _, cells in head), default=0)
    context.spend("max_cells", n_lines * width, "The number of cells")
    cells = _read_regular(text, separator, head[0][0], width, n_lines) if head else None
    if cells is None:
        records, frames = reader.records(), []
        while batch := list(islice(records, BATCH_ROWS)):
            wider = max(width, *(len(cells) for _, cells in batch))
            context.spend("max_cells", n_lines * (wider - width), "The number of cells")
            frames.append(frame_of(batch, width := wider))
        cells = stack(frames)
    context.count("Comment lines skipped", reader.n_comments)
    remarks = [line.lstrip("#% ") for line in lines[: head[0][0] - 1 if head else 0]]
    remarks = [re.sub(r"\s+", " ", line).strip() if separator == " " else line for line in remarks]
    return Grid(name, cells, head, [line.split(separator) for line in remarks], separator)


def _count_lines(text: bytes) -> int:
    codes = np.frombuffer(text, np.uint8)  # five times as fast as bytes.count
    pieces = (codes[at : at + SAMPLE_BYTES] for at in range(0, len(codes), SAMPLE_BYTES))
    return sum(int(np.count_nonzero(p == ord("\n"))) for p in pieces) + (not text.endswith(b"\n"))


def _separator(lines: list[str], spaces: bool) -> str:
    """The mark that splits most lines into the same number of fields."""
    filled = [line[:10_000] for line in lines if line.strip()]
    plain = [line for line in filled if not line.startswith(REMARK)] or filled
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in plain]

    def fit(separator: str) -> tuple[float, int]:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        count, n_lines = max(counts.items(), key=lambda item: item[::-1], default=(0, 0))
        return n_lines, min(count, 2)

    best = max(SEPARATORS, key=fit)
    if 2 * sum(best in line for line in unquoted) >= len(unquoted) or not spaces:
        return best
    return " "


def _read_regular(
    text: bytes, separator: str, first_row: int, width: int, n_lines: int
) -> pl.DataFrame | None:
    """The cells, if each line from `first_row` on is one record with nothing odd about it."""
    start = 0
    for _ in range(first_row - 1):
        start = text.index(b"\n", start) + 1
    odd = [b"\n#", b"\n%", separator.encode() + b' "']
    odd += [b"  ", b"\t", b"\n ", b" \n"] if separator == " " else [b'\n "']
    # A search for one byte is far quicker than for two, and usually settles it.
    if any(text.find(mark[-1:], start) >= 0 and text.find(mark, start) >= 0 for mark in odd):
        return None
    if text.startswith(b" ", start) or text.startswith((b"x^", b"x\x01")):  # polars unzips these
        return None
    try:
        cells = pl.read_csv(
            text,
            has_header=False,
            separator=separator,
            skip_lines=first_row - 1,
            schema={str(k): pl.String for k in range(width)},
            missing_columns="insert",
            row_index_name="row",
            row_index_offset=first_row,
        )
    except pl.exceptions.PolarsError:
        return None
    return cells if len(cells) == n_lines - first_row + 1 else None


class _Reader:
    """Records one by one, without comments and blank lines."""

    def __init__(
        self, name: str, text: bytes, separator: str, lines: list[str], hint: bool, context: Context
    ) -> None:
        self.name, self.text, self.separator, self.hint = name, text, separator, hint
        self.comments = context.options.comments
        filled = [line for line in lines if line.strip() and not re.match(r"[#%](?!\w)", line)]
        usual = Counter(map(self._shape, reversed(filled))).most_common(1)
        self.shape = usual[0][0] if usual else (0, False)
        tagged = re.compile(re.escape(separator) + r' *"?[#%]\w')
        if self.comments is None and any(tagged.search(line) for line in filled):
            self.comments = False  # the nodes are hashtags
        self.row, self.n_comments, self.between = 0, 0, True

    def records(self) -> Iterator[Record]:
        self.n_comments, self.between = 0, True
        reader = csv.reader(
            self._lines(), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        try:
            for cells in reader:
                self.between = True
                if any(cells):
                    yield self.row, cells
        except csv.Error as error:
            raise InputError(
                f"Row {self.row:,} of {self.name} has a stray quote or a huge cell ({error}). "
                'A cell that holds " must be in quotes, and have that quote doubled.'
            ) from error

    def _lines(self) -> Iterator[str]:
        stream = io.TextIOWrapper(io.BytesIO(self.text), "utf-8")
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise InputError(f"Row {number:,} of {self.name} is over a million characters.")
            if self.between:
                if line.isspace() or (self.hint and number == 1):
                    continue
                if line.startswith(REMARK) and self._is_comment(line, number):
                    self.n_comments += 1
                    continue
                self.row, self.between = number, False
            yield line.replace("\t", " ").strip() + "\n" if self.separator == " " else line

    def _is_comment(self, line: str, number: int) -> bool:
        if not re.match(r"[#%]\w", line) or self._shape(line) != self.shape:
            return True
        if self.comments is None and (self.shape[1] or number > 1):
            raise InputError(
                f"Row {number:,} of {self.name} begins with {line[0]} but looks like an edge. Set "
                "comments=true to skip such rows, or comments=false to read them."
            )
        return self.comments is not False

    def _shape(self, line: str) -> tuple[int, bool]:
        """The number of cells, and whether any is a number or a date."""
        cells = line.split(None if self.separator == " " else self.separator)
        return len(cells), any(is_value(cell.strip('" \n')) for cell in cells[1:MAX_COLUMNS])
