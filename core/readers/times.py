"""Puts the values of a time column on one line: as numbers, as dates, or as labels in order."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from core.errors import InputError
from core.readers import dates
from core.readers.context import Context, listing
from core.readers.options import CALENDAR_BIN
from core.readers.values import Column, mostly_numbers, natural_key, numbers, positions

MANY_TIMES = 400  # more distinct times than this are binned; a year of days is not
UNIX_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
EXCEL_1970 = 25_569  # the day number that spreadsheets give to 1 January 1970
MONTHS = ["jan(uary)?", "feb(ruary)?", "mar(ch)?", "apr(il)?", "may", "june?", "july?", "aug(ust)?"]
MONTHS += ["sep(t|tember)?", "oct(ober)?", "nov(ember)?", "dec(ember)?"]
SEQUENCES = [
    [f"{day}(day)?" for day in ("mon", "tues?", "wed(nes)?", "thu(rs)?", "fri", "sat(ur)?", "sun")],
    ["before|pre|baseline|early", "during|mid|middle", "after|post|late"],
    ["spring", "summer", "autumn|fall"],
]


@dataclass(frozen=True)
class Scale:
    """How times were read, so that `first`, `last` and unobserved pairs can be read alike."""

    kind: Literal["numbers", "dates", "labels"]
    at: NDArray[np.float64]  # for each of the column's values; NaN for a blank
    date_format: str | None = None
    per_second: float | None = None  # if the dates were Unix times
    labels: list[str] = field(default_factory=list)


def read_times(column: Column, times_are: str, context: Context) -> Scale:
    options = context.options
    if times_are == "ordered" and not options.bin:
        return _labels(column, column.values.unique(maintain_order=True))
    if options.date_format == "label":
        return _labels(column, label_order(column.values))
    if options.date_format == "excel" or (not options.date_format and mostly_numbers(column)):
        at = numbers(column, options.decimal, context.choices.get("separator"))
        column.refuse(
            ~np.isfinite(at) & (column.values != "").to_numpy(),
            "is not a number, as most times are. Mend it, or set date_format=label to take all "
            "times as labels.",
        )
        return _from_numbers(column, at, times_are, context)
    if found := dates.read_dates(column, options.date_format, options.timezone):
        if "%y" in found[1]:
            context.note("Years of two digits were taken to lie from 1950 to 2049.")
        context.choices |= {"times_are": "dates", "date_format": found[1] or None}
        return Scale("dates", *found)
    order = label_order(column.values)
    if order.str.replace_all("[0-9]+", "").n_unique() > 1:
        context.note(
            f"The times are labels, and were put in this order: {listing(order.to_list())}. For "
            "another order, begin each with a number."
        )
    return _labels(column, order)


def _labels(column: Column, order: pl.Series) -> Scale:
    column.check_names()
    order = order.filter(order != "")
    rank = positions(column.values, order)
    return Scale("labels", np.where(rank < 0, np.nan, rank), labels=order.to_list())


def label_order(values: pl.Series) -> pl.Series:
    """Natural order, but with years first and with months and weekdays in their own order."""
    labels = values.filter(values != "").unique()
    text = labels.str.head(200).str.to_lowercase().str.replace_all("_", " ")
    text = text.str.replace_all("[0-9]+", " $0 ")
    keys = [text.str.extract(r" ((1[5-9]|20)[0-9]{2}) ")]
    keys.append(_numbered(text, MONTHS).str.extract("#([0-9]+)#"))
    for sequence in SEQUENCES:
        text = _numbered(text, sequence)
    keys = [key for key in keys if not key.has_nulls()] + [natural_key(text), labels]
    frame = pl.DataFrame({str(k): key for k, key in enumerate(keys)})
    return frame.sort(frame.columns).to_series(-1)


def _numbered(text: pl.Series, sequence: list[str]) -> pl.Series:
    for rank, word in enumerate(sequence):
        text = text.str.replace(rf"\b({word})\b", f"#{rank:02}#")
    return text


def _from_numbers(
    column: Column, at: NDArray[np.float64], times_are: str, context: Context
) -> Scale:
    """Numbers stay numbers, unless they are to be cut by the calendar."""
    options, known = context.options, at[~np.isnan(at)]
    if options.date_format == "excel":
        context.choices |= {"times_are": "dates", "date_format": "excel"}
        seconds = np.round((at - EXCEL_1970) * dates.DAY)
        return Scale("dates", _within_calendar(column, seconds), "excel")
    size = float(np.median(np.abs(known))) if len(known) else 0
    calendar = CALENDAR_BIN.fullmatch(options.bin or "")
    unbinned = not options.bin and times_are == "times"
    if calendar or (unbinned and size > 1e7 and len(np.unique(known)) > MANY_TIMES):
        by_months = not calendar or calendar[2] in ("mo", "y")
        if (size > 1e7 or by_months) and (found := dates.compact_dates(at)):
            context.choices |= {"times_are": "dates", "date_format": found[1]}
            return Scale("dates", *found)
        # From 1973 to 5138, each unit gives numbers of its own size.
        unit = next((u for u, per in UNIX_UNITS.items() if size < 1e11 * per), "nanoseconds")
        if calendar or 3e8 < size / UNIX_UNITS[unit] < 3e9:
            context.choices["times_are"] = f"Unix {unit}"
            seconds = _within_calendar(column, at / UNIX_UNITS[unit])
            return Scale(
                "dates", dates.wall_clock(seconds, options.timezone), None, UNIX_UNITS[unit]
            )
    if not options.bin:
        _refuse_lost_zeros(column, at)
    context.choices["times_are"] = "numbers"
    return Scale("numbers", at)


def _within_calendar(column: Column, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    outside = (seconds < dates.YEAR_1) | (seconds > dates.YEAR_9999)
    column.refuse(outside, "is outside the calendar. Mend it, or give bin as a number.")
    return seconds


def _refuse_lost_zeros(column: Column, at: NDArray[np.float64]) -> None:
    """2020.1 and 2020.10 are January and October, and must not merge."""
    tenths = column.values.str.contains(r"^[0-9]{1,4}\.[1-9]0$").to_numpy()
    if tenths.any():
        short = column.values.str.contains(r"^[0-9]+\.[1-9]$").to_numpy()
        column.refuse(
            tenths & np.isin(at, at[short]),
            "is the same number as another time. Set date_format=label to keep them apart.",
        )


def read_like(
    column: Column, scale: Scale, context: Context, *, end: bool = False
) -> NDArray[np.float64]:
    """Other times, on the same scale. With `end`, a day, month or year is its last moment."""
    if scale.kind == "labels":
        rank = positions(column.values, pl.Series(scale.labels, dtype=pl.String))
        column.refuse(rank < 0, f"is none of the times: {listing(scale.labels)}.")
        return rank.astype(float)
    at, zone = numbers(column, context.options.decimal, None), context.options.timezone
    if scale.kind == "numbers":
        column.refuse(~np.isfinite(at), "must be a number, as the times are, or bin like 1d.")
        return at
    found = dates.compact_dates(at) if np.isfinite(at).all() else None
    if np.isfinite(at).all() and scale.per_second and not (found and at.min() < 1e4):
        return dates.wall_clock(_within_calendar(column, at / scale.per_second), zone)
    for form in (scale.date_format, None):
        try:
            found = found or dates.read_dates(column, form, zone)
        except InputError:
            continue
    if found is None:
        column.refuse(np.ones(len(at), bool), "must be a date, such as 2020-01-31.")
        raise InputError(f"{column.name} has no dates.")
    seconds, form = found
    if end and not re.search("%[HITRs]", form) and not column.values.str.contains(":").any():
        unit = "D" if "%d" in form else "M" if re.search("%[mbB]", form) else "Y"
        following = seconds.astype("M8[s]").astype(f"M8[{unit}]") + 1
        return np.nextafter(following.astype("M8[s]").astype(float), -np.inf)
    return seconds
