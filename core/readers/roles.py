"""Decides which columns are the source, the target, the time and the weight."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from core.errors import InputError
from core.readers import headers
from core.readers.context import listing
from core.readers.grid import Sheet
from core.readers.options import ReadOptions
from core.readers.values import clean

SAMPLE_ROWS = 5000
MAX_GUESSED = 20  # columns compared by their values; a wider table must name its endpoints
DATE = r"\d+[-/.]\w+[-/.]\d+"
CALENDAR = DATE + r"|(1[5-9]|20)\d\d(\.0)?$|[1-9]\d{8,18}(\.\d+)?$|\d{4}-\d\d$"


Pair = tuple[int, int]


@dataclass(frozen=True)
class Roles:
    source: int
    target: int
    time: list[int]  # columns to join; with none, the file's name is the time
    until: int | None
    weight: int | None


def find_roles(sheet: Sheet, options: ReadOptions, several: bool) -> Roles:
    """`several` says that there are other files, so that this one needs no time column."""
    return _Finder(sheet, options, several).roles()


def named_columns(options: ReadOptions) -> list[str]:
    """The names that the options expect in the header."""
    given = (options.source, options.target, options.time, options.until, options.weight)
    return [g.strip() for g in given if g and not g.isdigit() and g != "none" and "+" not in g]


class _Finder:
    def __init__(self, sheet: Sheet, options: ReadOptions, several: bool) -> None:
        self.sheet, self.options, self.several = sheet, options, several
        self.names = sheet.names or [""] * sheet.width
        self.sample = sheet.cells.gather_every(len(sheet.cells) // SAMPLE_ROWS + 1)
        self.taken: list[int] = []

    def roles(self) -> Roles:
        if self.sheet.width < 2:
            raise InputError(
                f"{self.sheet.name} has one column, and an edge needs two. If it has more, set "
                "separator."
            )
        options = self.options
        source, target, time, until, weight = (
            self._asked(role) for role in ("source", "target", "time", "until", "weight")
        )
        if len({*self.taken}) < len(self.taken):
            raise InputError("source, target, time, until and weight must be different columns.")
        if not (source and target):
            source, target = self._take([*self._ends(source, target)])
        if options.weight is None:
            weight = self._one("weight", self._free(headers.weight_columns))
        if options.time is None:
            time = self._time()
        if options.until is None and len(time) == 1:
            until = self._one("until", headers.until_columns(self._unused(), self.names[time[0]]))
        if not time and not self.several:
            raise InputError(
                f"{self.sheet.name} has no time column: its columns are {self._listing()}. Set "
                "time to one of them, or upload one file per snapshot."
            )
        return Roles(source[0], target[0], time, *(k[0] if k else None for k in (until, weight)))

    def _asked(self, role: str) -> list[int]:
        given = getattr(self.options, role)
        if given is None:
            return []
        parts = given.split("+") if role == "time" and not self._lookup(given) else [given]
        found = [self._lookup(part) for part in parts]
        if given == "none" and role not in ("source", "target") and not found[0]:
            return []
        if any(len(columns) != 1 for columns in found):
            raise InputError(
                f"{role}={given} must name one column of {self.sheet.name}, by name or by "
                f"position from 0. Its columns are {self._listing()}."
            )
        self.taken += (columns := [columns[0] for columns in found])
        return columns

    def _lookup(self, given: str) -> list[int]:
        name = clean(pl.Series([given]))[0]
        return (
            [k for k, other in enumerate(self.names) if name and other == name]
            or [k for k, other in enumerate(self.names) if name and other.lower() == name.lower()]
            or [k for k in range(self.sheet.width) if str(k) == name]
        )

    def _take(self, columns: list[int]) -> list[list[int]]:
        self.taken += columns
        return [[k] for k in columns]

    def _unused(self) -> list[str]:
        return ["" if k in self.taken else name for k, name in enumerate(self.names)]

    def _free(self, find: Callable[[list[str]], list[int]]) -> list[int]:
        return find(self._unused())

    def _one(self, role: str, candidates: list[int], cure: str = "") -> list[int]:
        if len(candidates) > 1:
            raise InputError(
                f"In {self.sheet.name}, any of the columns {self._listing(candidates)} could be "
                f"the {role}. Set {role} to one of them{cure}."
            )
        self.taken += candidates
        return candidates

    def _listing(self, columns: list[int] | None = None) -> str:
        return listing([self.sheet.title(k) for k in columns or range(self.sheet.width)])

    def _cells(self, k: int) -> pl.Series:
        return clean(self.sample[str(k)])

    def _look_like(self, k: int, pattern: str) -> bool:
        cells = [cell for cell in self._cells(k)[:200] if cell]
        return 2 * sum(bool(re.match(pattern, cell)) for cell in cells) > len(cells)

    def _is_numeric(self, k: int) -> bool:
        return headers.mostly_values(self._cells(k)[:200].to_list())

    def _candidates(self, *excluded: int) -> list[int]:
        """Unused columns with something in them. Among named ones, a nameless one is an index."""
        return [
            k
            for k in range(min(self.sheet.width, MAX_GUESSED))
            if k not in (*self.taken, *excluded)
            and (self.names[k] or not self.sheet.names)
            and (self.sample.is_empty() or (self._cells(k) != "").any())
        ]

    def _ends(self, source: list[int], target: list[int]) -> Pair:
        given = source + target
        names = [self.names[k] if k in given else name for k, name in enumerate(self._unused())]
        pairs = headers.end_pairs(names, headers.ENDS) or headers.end_pairs(
            names, headers.SHORT_ENDS
        )
        pairs = [pair for pair in pairs if {*given} <= {*pair}]
        if not pairs:
            named = self._free(headers.time_columns) + self._free(headers.weight_columns)
            columns = sorted(self._candidates(*named) + given)
            pairs = self._by_values([p for p in combinations(columns, 2) if {*given} <= {*p}])
        if len(pairs) != 1:
            rivals = " or ".join(
                self._listing([*pair]).replace(", ", " and ") for pair in pairs[:4]
            )
            raise InputError(
                f"It is not clear which columns of {self.sheet.name} hold the two nodes: "
                f"{rivals or 'it has ' + self._listing()}. Set source and target."
            )
        one, other = pairs[0]
        return (other, one) if [other] == source or [one] == target else (one, other)

    def _by_values(self, pairs: list[Pair]) -> list[Pair]:
        """The columns that share most values. Small numbers for times or weights share many too."""
        if len(pairs) < 2:
            return pairs
        cells = {k: self._cells(k) for k in {k for pair in pairs for k in pair}}
        sets = {k: set(column) - {""} for k, column in cells.items()}
        numeric = {k: self._is_numeric(k) for k in cells}
        dated = {k: self._look_like(k, CALENDAR) for k in cells}
        shared = {(i, j): len(sets[i] & sets[j]) for i, j in pairs}
        overlap = {(i, j): shared[i, j] / len(sets[i] | sets[j] or {""}) for i, j in pairs}

        def rest_is_sorted(i: int, j: int) -> bool:
            rest = (cells[k].cast(pl.Float64, strict=False) for k in cells if k not in (i, j))
            return any(not column.has_nulls() and column.is_sorted() for column in rest)

        tests: list[Callable[[int, int], bool]] = [
            lambda i, j: numeric[i] == numeric[j] or shared[i, j] > 0,
            lambda i, j: 2 * shared[i, j] + 2 >= max(shared[pair] for pair in pairs),
            lambda i, j: dated[i] == dated[j] or shared[i, j] > 0,
            lambda i, j: (
                len(self.sample) < 50 or 4 * overlap[i, j] >= max(map(overlap.__getitem__, pairs))
            ),
            lambda i, j: not (cells[i] == cells[j]).any(),  # self-loops are rare
            lambda i, j: j == i + 1,
            lambda i, j: shared[i, j] > 0,
            lambda i, j: not numeric[i],
            lambda i, j: not dated[i],
            rest_is_sorted,
        ]
        for test in tests:
            pairs = [pair for pair in pairs if test(*pair)] or pairs
        return pairs

    def _time(self) -> list[int]:
        candidates = self._free(headers.time_columns)
        if not candidates:
            rest = self._candidates()
            candidates = [k for k in rest if self._look_like(k, CALENDAR)]
            if not candidates and not self.sheet.names:
                candidates = self._unnamed_time(rest)
        clocks = [k for k in candidates if self._look_like(k, headers.CLOCK)]
        days = [k for k in candidates if k not in clocks]
        if clocks and not days:  # a time of day is the whole time only if nothing gives the day
            rest = self._candidates(*clocks)
            days = [k for k in rest if headers.time_columns([self.names[k]])]
            days = days or [k for k in rest if self._look_like(k, CALENDAR)]
        if len(days) == 1 and self._look_like(days[0], DATE):
            after = [k for k, name in enumerate(self.names) if k == days[0] + 1 and not name]
            clocks = clocks or [k for k in after if self._look_like(k, headers.CLOCK)]
            if len(clocks) == 1:
                self.taken += days + clocks
                return days + clocks
        candidates = days + clocks
        return self._one("time", candidates, ", or join several as in time=year+month")

    def _unnamed_time(self, rest: list[int]) -> list[int]:
        numeric = [k for k in rest if self._is_numeric(k)]
        if self.several and numeric:
            raise InputError(
                f"{self.sheet.name} has no header, so its column {numeric[0]} could be a time or a "
                f"weight. Set time={numeric[0]} or weight={numeric[0]}, or time=none for neither."
            )
        varying = [k for k in numeric if self._cells(k).n_unique() > 1]
        return [] if self.several else varying or numeric or rest
