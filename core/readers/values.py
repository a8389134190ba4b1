"""Columns of text, and the names and numbers in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from core.errors import InputError

Item = TypeVar("Item", bound=np.generic)

BLOCK = 2**15  # rows whose temporaries fit in the processor's cache
MISSING = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", ".", "-"]
MAX_NAME = 1000  # characters; anything longer is a quote gone wrong, not a name
# Whole numbers may be grouped in threes by the other mark, a space or an apostrophe.
NUMBER = (
    r"^[-+]?([0-9]*|[1-9][0-9]{{0,2}}([{group} '’][0-9]{{3}})+)({point}[0-9]*)?(e[-+]?[0-9]+)?$"
)


@dataclass(frozen=True)
class Column:
    """Row r holds `values[codes[r]]`, so cleaning and parsing cost only the distinct values.

    A value may stand twice, or in no row. A blank is "".
    """

    name: str
    values: pl.Series
    codes: NDArray[np.integer]
    place: Callable[[int], str]  # names a row for the user

    @classmethod
    def encode(
        cls, name: str, cells: pl.Series, place: Callable[[int], str], *, from_table: bool = True
    ) -> "Column":
        tidy = clean if from_table else trim
        sample = cells.gather_every(len(cells) // BLOCK + 1)
        if len(cells) > BLOCK and sample.n_unique() > 0.95 * len(sample):  # as raw times are
            return cls(name, tidy(cells), np.arange(len(cells), dtype=np.int32), place)
        categories = pl.Categories.random()
        coded = (cells.fill_null("") if cells.has_nulls() else cells).cast(
            pl.Categorical(categories)
        )
        return cls(name, tidy(categories.to_series()), coded.to_physical().to_numpy(), place)

    @classmethod
    def of(cls, name: str, texts: Sequence[str], place: str) -> "Column":
        """One row for each text."""
        values = trim(pl.Series(texts, dtype=pl.String))
        return cls(name, values, np.arange(len(texts)), lambda row: place)

    def by_row(self, of_values: NDArray[Item]) -> NDArray[Item]:
        """From an array with an item for each value, one with an item for each row."""
        rows = np.empty(len(self.codes), of_values.dtype)
        for at in range(0, len(rows), BLOCK):  # NumPy would first widen all the codes to 64 bits
            of_values.take(self.codes[at : at + BLOCK], out=rows[at : at + BLOCK], mode="clip")
        return rows

    def refuse(self, bad: pl.Series | NDArray[np.bool_], problem: str) -> None:
        """If any of `values` is bad, raise an error that names the first row to hold one."""
        mask = np.asarray(bad)
        if mask.any():
            rows = np.flatnonzero(mask[self.codes])
            value = self.values[int(self.codes[rows[0]] if len(rows) else mask.argmax())]
            place = self.place(int(rows[0])) if len(rows) else "The upload"
            raise InputError(f"{place}: {value[:60]!r} in {self.name!r} {problem}")

    def check_names(self) -> None:
        self.refuse(self.values.str.len_chars() > MAX_NAME, f"is over {MAX_NAME:,} characters.")


def trim(texts: pl.Series) -> pl.Series:
    """Remove the differences that nobody can see."""
    texts = texts.fill_null("")
    if not texts.str.contains(r"^ | $|[^ -~]").any():
        return texts
    texts = texts.str.replace_many(["\0", "\ufeff", "\u200b", "\xa0"], ["", "", "", " "])
    return texts.str.strip_chars().str.normalize("NFC")


def clean(cells: pl.Series) -> pl.Series:
    """Trim a table's cells, and take off the `'` that keeps a spreadsheet from running one."""
    texts = trim(cells)
    if not texts.str.starts_with("'").any():
        return texts
    return trim(texts.str.replace(r"^'('*\s*[=+\-@]|'*[\t\r])", "$1"))


def is_missing(values: pl.Series) -> NDArray[np.bool_]:
    return values.str.to_lowercase().is_in(MISSING).to_numpy()


def numbers(column: Column, decimal: str | None, separator: str | None) -> NDArray[np.float64]:
    """Each value as a number, or NaN. One decimal mark holds for the whole column."""
    plain = column.values.cast(pl.Float64, strict=False)
    # Where fields end in semicolons, 1.234 may well be over a thousand.
    if not plain.has_nulls() and decimal != "comma" and separator != ";":
        return plain.to_numpy()
    point, comma = _both_ways(column.values)
    if decimal is None and point.null_count() == comma.null_count():
        column.refuse(
            (point != comma).fill_null(False),
            "is one number with a decimal point and another with a decimal comma. "
            "Set decimal=point or decimal=comma.",
        )
    if decimal == "comma" or (decimal is None and comma.null_count() < point.null_count()):
        return comma.to_numpy()
    return point.to_numpy()


def mostly_numbers(column: Column) -> bool:
    sample = column.values[column.codes[:: len(column.codes) // 1000 + 1]]
    point, comma = _both_ways(sample.filter(sample != ""))
    return 2 * min(point.null_count(), comma.null_count()) <= len(point)


def _both_ways(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """As numbers with a decimal point, and with a decimal comma."""
    text = texts.str.normalize("NFKC").str.to_lowercase().str.replace_all("−", "-")
    return _with_marks(text, r"\.", ","), _with_marks(text, ",", r"\.")


def _with_marks(text: pl.Series, point: str, group: str) -> pl.Series:
    fits = text.str.contains(NUMBER.format(point=point, group=group))
    digits = text.str.replace_all(f"[{group} '’]", "").str.replace(point, ".")
    return digits.cast(pl.Float64, strict=False).set(~fits, None)


def natural_key(texts: pl.Series) -> pl.Series:
    """Text that sorts s2 before s10, whatever the case of its letters."""
    padded = texts.str.head(200).str.to_lowercase().str.replace_all("[0-9]+", "0" * 20 + "$0")
    return padded.str.replace_all("0*([0-9]{20,})", "$1")


def natural_order(texts: pl.Series) -> pl.Series:
    """The distinct texts, sorted."""
    distinct = texts.unique()
    frame = pl.DataFrame({"key": natural_key(distinct), "text": distinct})
    return frame.sort("key", "text")["text"]


def positions(texts: pl.Series, among: pl.Series) -> NDArray[np.int32]:
    """Where each text stands in `among`, which has no repeats; -1 if nowhere."""
    found = texts.cast(pl.Enum(among), strict=False).to_physical()
    return found.cast(pl.Int32).fill_null(-1).to_numpy()
