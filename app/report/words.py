"""Names, numbers and spans of time, as they stand in a sentence."""

from collections.abc import Sequence
from itertools import pairwise

from core.stane.result import StaneSummary


def short(name: str, most: int = 60) -> str:
    """A user's text on one line. Its end is kept, since long names often differ only there."""
    if len(name) > most:
        name = name[: most - most // 3 - 1] + "…" + name[-(most // 3) :]
    return "".join(character if character.isprintable() else " " for character in name)


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def number(value: float) -> str:
    """About three digits, and no exponent unless it is tiny."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def listed(items: Sequence[str], most: int = 6) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    comma = "; " if any("," in item for item in items) else ", "
    return " and ".join(filter(None, [comma.join(items[:-1]), *items[-1:]]))


def when(label: str) -> str:
    """A small number alone would not read as a time."""
    return f"snapshot {label}" if label.isdigit() and len(label) < 4 else short(label)


def span(times: Sequence[str], period: range) -> str:
    first, last = short(times[period[0]]), short(times[period[-1]])
    return first if len(period) == 1 else f"{first} to {last}"


def periods(summary: StaneSummary) -> list[range]:
    """The runs of snapshots between change points."""
    bounds = [0, *(point.index for point in summary.change_points), len(summary.times)]
    return [range(start, stop) for start, stop in pairwise(bounds)]
