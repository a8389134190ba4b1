"""What every step of one reading shares."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from polars.exceptions import PanicException

from core.errors import InputError
from core.readers.options import Limits, ReadOptions


@dataclass
class Context:
    options: ReadOptions
    limits: Limits
    choices: dict[str, Any] = field(default_factory=dict)  # the fields of ReadAs, so far
    _notes: Counter[str] = field(default_factory=Counter)
    _spent: Counter[str] = field(default_factory=Counter)

    def note(self, text: str) -> None:
        self._notes[printable(text)] = 0

    def count(self, what: str, number: int) -> None:
        """Add to a tally of things dropped or merged, which becomes one note for all files."""
        if number:
            self._notes[what] += int(number)

    @property
    def notes(self) -> list[str]:
        return [f"{text}: {n:,}." if n else text for text, n in self._notes.items()]

    @property
    def merges_directions(self) -> bool:
        """Whether the half of a symmetric matrix says it all."""
        return not (self.options.directed or self.options.reciprocal)

    def spend(self, limit: str, amount: int, what: str) -> None:
        """Count toward a limit that holds for all files together."""
        self._spent[limit] += amount
        self.limits.check(limit, self._spent[limit], what)

    def left(self, limit: str) -> int:
        return getattr(self.limits, limit) - self._spent[limit]

    def spend_table(self, n_rows: int, n_columns: int) -> None:
        self.spend("max_edges", n_rows, "The number of rows")
        self.spend("max_cells", n_rows * n_columns, "The number of cells")


@contextmanager
def parsing(name: str, kind: str) -> Iterator[None]:
    """Parsers raise almost anything at a damaged file. Each becomes a refusal that names it."""
    try:
        yield
    except InputError:
        raise
    except (Exception, PanicException) as error:
        reason = printable(str(error).partition("\n")[0][:200]) or type(error).__name__
        raise InputError(
            f"{name} cannot be read as {kind} ({reason}). Save or export it again."
        ) from error


def printable(text: str) -> str:
    """Text that any database and page can hold."""
    return "".join(c if c.isprintable() else " " for c in text)


def listing(items: list[str], most: int = 12) -> str:
    shown = ", ".join(repr(item[:60]) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")
