"""What the names of columns mean, and whether a row is made of them."""

import re
from collections.abc import Sequence

from core.readers.values import MISSING

# Words for an edge's two ends, the surest first. Other words may surround them, as in from_id.
ENDS = [
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("exporter", "importer"),
    ("caller", "callee"),
    ("ego", "alter"),
    ("tail", "head"),
    ("from", "to"),
]
SHORT_ENDS = [("i", "j"), ("u", "v"), ("1", "2"), ("a", "b")]  # these could as well be nodes
TIMES = {"time", "timestamp", "datetime", "date", "snapshot", "t", "ts", "unixtime", "when"}
STARTS = {"start", "begin", "onset", "since"}
STOPS = {"end", "stop", "terminus", "until"}
PERIODS = STARTS | {
    *("year", "yr", "quarter", "month", "week", "day", "hour", "period", "wave", "season"),
    *("round", "step", "timestep", "timepoint", "epoch", "slice", "created"),
}
WEIGHTS = {"count", "counts", "value", "values", "w", "wt", "n", "freq", "frequency"}
VALUE = re.compile(r"^[-+']*\.?\d[\d.,]*([eE][-+]?\d+)?$|^\d+[-/. ]\w+[-/. ]\d|\b\d{4}\b|\d:\d\d")
CLOCK = r"\d\d?:\d\d[\d:.]*( ?[aApP][mM])?$"
NODES = ["node", "id", "name", "label", "vertex", "index"]


def words(name: str) -> list[str]:
    """FromNode_id2 is from, node, id, 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def end_pairs(names: Sequence[str], ends: list[tuple[str, str]]) -> list[tuple[int, int]]:
    """The pairs of columns named alike but for the surest of `ends` that any pair has."""
    split = {tuple(words(name)): k for k, name in reversed(list(enumerate(names)))}
    split = {parts: k for parts, k in split.items() if not (TIMES | PERIODS) & {*parts}}
    for one, other in ends:
        pairs = {}
        for parts, k in split.items():
            twin, third = (tuple(new if p == one else p for p in parts) for new in (other, "3"))
            is_series = one == "1" and (third in split or len(parts) == 1)  # as in V1, V2, V3
            if one in parts and twin in split and not is_series:
                pairs[parts] = (k, split[twin])
        if pairs:
            return [pairs[one,]] if (one,) in pairs else sorted(pairs.values())
    return []


def time_columns(names: Sequence[str]) -> list[int]:
    split = [set() if STOPS & {*words(name)} else {*words(name)} for name in names]
    return _first_of(
        [k for k, name in enumerate(names) if "".join(words(name)) in TIMES],
        [k for k, s in enumerate(split) if s & (TIMES - {"t", "snapshot"}) or (s and s <= PERIODS)],
        [k for k, s in enumerate(split) if s & PERIODS],
    )


def until_columns(names: Sequence[str], time: str) -> list[int]:
    """`until`, or the `end_date` that goes with a time named `start_date`."""
    rest = {*words(time)} - STARTS
    ends = [k for k, name in enumerate(names) if {*words(name)} & STOPS]
    return _first_of(
        [k for k in ends if words(names[k]) == ["until"]],
        [k for k in ends if {*words(time)} & STARTS and {*words(names[k])} - STOPS == rest],
    )


def weight_columns(names: Sequence[str]) -> list[int]:
    split = [[w for w in words(name) if w not in ("edge", "tie", "link")] or [""] for name in names]
    return _first_of(
        [k for k, parts in enumerate(split) if parts in (["weight"], ["weights"])],
        [k for k, parts in enumerate(split) if len(parts) == 1 and parts[0] in WEIGHTS],
        [k for k, parts in enumerate(split) if parts[0] == "weight"],
    )


def _first_of(*tiers: list[int]) -> list[int]:
    return next((tier for tier in tiers if tier), [])


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return bool(VALUE.search(cell[:100]))


def mostly_values(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    return 2 * sum(map(is_value, filled)) > len(filled)


def is_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a first row names the columns, judged by its words and by the rows below it."""
    body = [other for other in below if other != row]
    texts = [k for k, cell in enumerate(row) if cell.lower() not in MISSING]
    over_values = [_stands_out(row[k], [r[k] for r in body if k < len(r)]) for k in texts]
    if [row[k] for k in texts] == [str(k) for k in range(len(texts))]:  # as pandas writes it
        return sum(over_values) < len(texts) - 1 and bool(body) and not _recurs(row[:1], body, 2)
    if any(is_value(cell) for cell in row):
        return False
    named = time_columns(row) or weight_columns(row) or end_pairs(row, SHORT_ENDS[:3])
    if any(over_values):  # unless it is an edge with a word in place of its time
        over_texts = {row[k] for k, over in zip(texts, over_values, strict=True) if not over}
        return bool(named) or not any(over_texts.intersection(other) for other in body)
    return bool(named) and not _recurs(row, body, len(row))


def _stands_out(cell: str, below: Sequence[str]) -> bool:
    """As a name does above numbers or dates, or above labels that all have a number."""
    has_digits = [bool(re.search(r"\d", text)) for text in (cell, *below)]
    return mostly_values(below) or (len(below) > 1 and has_digits == [False] + [True] * len(below))


def _recurs(cells: Sequence[str], body: Sequence[Sequence[str]], width: int) -> bool:
    """Whether any cell is like one in the first columns of the body, as n1 is like n7."""
    shapes = {re.sub(r"\d+", "0", cell) for row in body for cell in row[:width] if cell}
    return any(re.sub(r"\d+", "0", cell) in shapes for cell in cells)
