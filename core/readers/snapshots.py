"""Cuts time into snapshots."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from core.errors import InputError, TooLargeError
from core.readers import dates
from core.readers.context import Context
from core.readers.events import Events
from core.readers.options import CALENDAR_BIN, Limits, ReadOptions
from core.readers.times import MANY_TIMES, Scale, read_like, read_times
from core.readers.values import MISSING, Column, is_missing

Floats = NDArray[np.float64]

MOST_AUTOMATIC = 110  # snapshots from a width that we choose: "about a hundred"
STRAY_SHARE = 0.02  # of the distinct times, at each end, may lie far out without deciding it
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": dates.DAY, "w": 7 * dates.DAY}
MONDAY = 4 * dates.DAY  # the first of 1970
ROUND_WIDTHS = "1s 5s 10s 30s 1m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 1w 2w 1mo 3mo 6mo 1y 2y 5y"


@dataclass(frozen=True)
class Bins:
    """Numbers the snapshots that there could be, with whole floats."""

    number: Callable[[Floats], Floats]  # of the snapshot that holds each time
    start: Callable[[Floats], Floats]  # of each numbered snapshot
    label: Callable[[Floats], list[str]]


@dataclass(frozen=True)
class Snapshots:
    labels: list[str]
    first: NDArray[np.int32]  # each row's snapshot; -1 if it is outside the range asked for
    last: NDArray[np.int32] | None  # of each row's spell
    locate: Callable[[Column], NDArray[np.int32]]  # the snapshot of each of a column's values


def cut(events: Events, context: Context) -> Snapshots:
    column = _with_ends(events.time, events.until)
    scale = read_times(column, events.times_are, context)
    low, high = (_bound(name, scale, context) for name in ("first", "last"))
    begins, ends = _spans(events, column, scale.at)
    inside = (ends >= low) & (begins <= high)
    finite = np.concatenate([times[inside & np.isfinite(times)] for times in (begins, ends)])
    if not len(finite):
        raise InputError("No row has a time from first to last. Widen the range, or leave it out.")
    distinct = np.unique(np.clip(finite, low, high))
    width, core = _choose_width(distinct, scale, events, context)
    bins = _bins(width, scale) if width else _each(distinct, column, scale, events, context)
    begins, ends = (np.clip(times[inside], distinct[0], distinct[-1]) for times in (begins, ends))
    first = last = bins.number(begins)
    if events.until:
        last = bins.number(ends)
        if events.open_ended is not None:
            last = last - (events.open_ended[inside] & (bins.start(last) == ends) & (last > first))
    kept = np.unique(np.concatenate([first, last]))
    if np.abs(kept).max() >= 2**53:
        raise TooLargeError(f"bin={width} is too narrow for times so large. Set a wider bin.")
    if events.until or context.options.empty == "keep":
        lowest, highest = np.clip(bins.number(core), kept[0], kept[-1])
        _check_count(highest - lowest + 1, width, context)
        kept = np.union1d(kept, np.arange(lowest, highest + 1))
    _check_count(len(kept), width, context)
    labels = bins.label(kept)
    if len(set(labels)) < len(labels):
        raise InputError("Some times are too close together to tell apart. Set a wider bin.")
    _refuse_day_numbers(distinct, scale, len(labels), context)
    context.choices["bin"] = width

    def indexes(numbers: Floats) -> NDArray[np.int32]:
        found = np.full(len(inside), -1, np.int32)
        found[inside] = np.searchsorted(kept, numbers)
        return found

    def locate(other: Column) -> NDArray[np.int32]:
        named = other.values.replace_strict(labels, range(len(labels)), default=-1).to_numpy()
        if (named >= 0).all():
            return named.astype(np.int32)
        at = read_like(other, scale, context)
        wanted, numbers = (at >= low) & (at <= high), bins.number(at)
        index = np.searchsorted(kept, numbers).clip(max=len(kept) - 1)
        known = (kept[index] == numbers) & (bool(width) | (bins.start(kept)[index] == at))
        if context.options.empty == "keep":
            other.refuse(wanted & ~known, f"is in no snapshot from {labels[0]} to {labels[-1]}.")
        return np.where(wanted & known, index, -1).astype(np.int32)

    if events.until:
        return Snapshots(labels, indexes(first), indexes(last), locate)
    return Snapshots(labels, events.time.by_row(indexes(first)), None, locate)


def labels_read_back(labels: pl.Series) -> bool:
    """Whether a time column with these labels would give just these snapshots, in this order."""
    column = Column.of("time", labels.to_list(), "")
    context = Context(ReadOptions(), Limits())
    try:
        snapshots = cut(Events(column, column, column), context)
    except InputError:
        return False
    return snapshots.labels == labels.to_list() and not is_missing(labels).any()


def _with_ends(time: Column, until: Column | None) -> Column:
    """Both columns as one, since one format holds for both."""
    if until is None:
        return time
    endless = until.values.str.to_lowercase().is_in([*MISSING, "inf", "infinity"])
    ends = until.values.set(endless, "")
    return Column(
        f"{time.name} or {until.name}",
        pl.concat([time.values, ends]),
        np.concatenate([time.codes, until.codes + len(time.values)]),
        lambda row: time.place(row % len(time.codes)),
    )


def _spans(events: Events, column: Column, at: Floats) -> tuple[Floats, Floats]:
    """The start and the end of each spell or, without spells, each value twice."""
    if events.until is None:
        return at, at
    begins, ends = np.split(at[column.codes], 2)
    backward = np.flatnonzero(ends < begins)
    if len(backward):
        raise InputError(
            f"{column.place(int(backward[0]))}: the spell ends before it starts. Mend it, or set "
            "until=none."
        )
    return np.nan_to_num(begins, nan=-np.inf), np.nan_to_num(ends, nan=np.inf)


def _bound(name: str, scale: Scale, context: Context) -> float:
    given = getattr(context.options, name)
    if given is None:
        return -np.inf if name == "first" else np.inf
    column = Column.of(name, [given], "The options")
    return float(read_like(column, scale, context, end=name == "last")[0])


def _choose_width(
    distinct: Floats, scale: Scale, events: Events, context: Context
) -> tuple[str | None, Floats]:
    """A bin's width, if any, and the range of time in which empty bins are kept."""
    given, whole = context.options.bin, distinct[[0, -1]]
    if given and scale.kind == "labels":
        raise InputError(
            f"bin={given} needs numbers or dates, but the times are labels such as "
            f"{scale.labels[0][:60]!r}. Leave bin out, or set date_format."
        )
    if given and scale.kind == "dates" and not CALENDAR_BIN.fullmatch(given):
        raise InputError(f"The times are dates, so bin={given} needs a unit, as in 10m, 1h or 7d.")
    if given or scale.kind == "labels" or events.times_are != "times":
        return given, whole
    if len(distinct) <= MANY_TIMES:
        # A spell from 1990 to 1993 holds in 1991, though no row may name that year.
        steps = scale.kind == "numbers" and np.ptp(whole) < MANY_TIMES and not (distinct % 1).any()
        return "1" if steps and events.until else None, whole
    low, high = np.quantile(distinct, [STRAY_SHARE, 1 - STRAY_SHARE])
    usual = distinct[(distinct >= 2 * low - high) & (distinct <= 2 * high - low)]
    core = usual[[0, -1]]
    if scale.kind == "dates":
        widths = [*ROUND_WIDTHS.split(), "10y", "100y"]
    else:
        power = int(np.floor(np.log10(np.ptp(core)))) - 2
        widths = [_plain(Decimal(step).scaleb(power)) for step in (1, 2, 5, 10)]
    width = next(w for w in widths if np.ptp(_bins(w, scale).number(core)) < MOST_AUTOMATIC)
    context.note(
        f"There are {len(distinct):,} distinct times, so they were put in bins of {width}. Set bin "
        "for another width."
    )
    if len(usual) < len(distinct):
        context.note(
            f"Times that lie far from the rest: {len(distinct) - len(usual):,}. The empty bins "
            "between were left out. Set first or last to leave these times out too."
        )
    return width, core


def _bins(width: str, scale: Scale) -> Bins:
    calendar = CALENDAR_BIN.fullmatch(width)
    if calendar is None:
        return Bins(
            lambda at: np.floor(np.round(at / float(width), 9)),  # 0.3 / 0.1 falls short of 3
            lambda numbers: numbers * float(width),
            lambda numbers: [_plain(int(number) * Decimal(width)) for number in numbers],
        )
    count, unit = int(calendar[1]), calendar[2]
    if unit in SECONDS:
        step, origin = count * SECONDS[unit], MONDAY if unit == "w" else 0
        bins = Bins(lambda at: (at - origin) // step, lambda n: n * step + origin, dates.iso)
    else:
        step, origin = count * (12 if unit == "y" else 1), 1970 * 12
        bins = Bins(
            lambda at: (
                (np.floor(at).astype("M8[s]").astype("M8[M]").astype(float) + origin) // step
            ),
            lambda n: (n * step - origin).astype("M8[M]").astype("M8[s]").astype(float),
            dates.iso,
        )
    return replace(bins, label=lambda n: dates.iso(bins.start(n), unit not in ("s", "m", "h")))


def _each(distinct: Floats, column: Column, scale: Scale, events: Events, context: Context) -> Bins:
    """Every distinct time is a snapshot."""
    _check_count(len(distinct), None, context)
    is_partial = scale.date_format is not None and "%d" not in scale.date_format
    if scale.kind == "labels":
        labels = [scale.labels[int(rank)] for rank in distinct]
    elif scale.kind == "numbers":
        labels = [_plain(Decimal(repr(number + 0.0))) for number in distinct.tolist()]
    else:
        labels = dates.iso(distinct)
    if events.times_are == "names" or (is_partial and scale.date_format != "excel"):
        written = dict(sorted(zip(scale.at.tolist(), column.values, strict=True)))
        labels = [written.get(at, label) for at, label in zip(distinct, labels, strict=True)]
    return Bins(
        lambda at: np.searchsorted(distinct, at, "right").astype(float) - 1,
        lambda numbers: distinct[numbers.astype(int)],
        lambda numbers: [labels[int(number)] for number in numbers],
    )


def _plain(number: Decimal) -> str:
    return format(number.normalize(), "f")


def _check_count(count: float, width: str | None, context: Context) -> None:
    what = f"With bin={width}, the number of snapshots" if width else "The number of snapshots"
    cure = "Set a wider bin, a range with first and last, or empty=drop."
    context.limits.check("max_snapshots", count, what, cure)


def _refuse_day_numbers(distinct: Floats, scale: Scale, n_snapshots: int, context: Context) -> None:
    """Small numbers that count days or waves would all land on 1 January 1970."""
    if scale.per_second and n_snapshots == 1 and len(distinct) > 1:
        by_days = (context.options.bin or "").endswith(("d", "w", "mo", "y"))
        if by_days and np.abs(distinct).max() < 2 * dates.DAY:
            raise InputError(
                f"With bin={context.options.bin} the times are Unix seconds, and all fall in one "
                "bin. Give bin as a number in their own units, or set date_format=excel for a "
                "spreadsheet's day numbers."
            )
