"""Dates as seconds since 1970 on the wall clock of the chosen time zone."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from core.errors import InputError
from core.readers.values import Column

Seconds = NDArray[np.float64]

DAY = 86_400
YEAR_1, YEAR_9999 = -62_135_596_800, 253_370_764_800
CLOCK = (
    r"(?i)(?:^|T|[,_]?\s+|_)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?(?:\s*(?<half>[ap])\.?m\.?)?"
    r"(?:\s*(?<utc>Z|UTC|GMT))?(?:\s*(?<sign>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)?"
    r"(?:\s*\(\w+\))?"
)
WEEKDAY = r"(?i)^(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\.?,?\s+"
# What each field of strptime looks like, and the orders in which people write them.
FIELDS = {"Y": r"\d{4}", "y": r"\d\d", "m": r"\d\d?", "d": r"\d\d?", "B": r"[A-Za-z]{3,9}"}
ORDERS = ["Ymd", "dmY", "mdY", "dmy", "mdy", "ymd", "dBY", "BdY", "YBd", "dBy"]
ORDERS += ["Ym", "mY", "BY", "YB", "By"]
ONLY_WITH_DASHES = ("ymd", "By")  # 15/04/20 is never in 2015, and May 10 is no month of 2010
COMPACT = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
CURE = "Set date_format, as in %d/%m/%Y, or date_format=label if the times are plain labels."


def read_dates(column: Column, given: str | None, timezone: str) -> tuple[Seconds, str] | None:
    """The seconds (NaN for a blank) and the format of the dates, or None if they are no dates.

    A format without hours describes the date alone; a time of day may follow in any usual form.
    """
    filled = (column.values != "").to_numpy()
    if given and re.search("%[HITRs]", given):
        seconds = _strptime(column.values, given, timezone)
        column.refuse(np.isnan(seconds) & filled, f"does not fit date_format={given}.")
        return seconds, given
    has_clock = column.values.str.contains(":", literal=True).any()
    text = column.values.str.replace(CLOCK, "") if has_clock else column.values
    days = Column.encode("", text, column.place)
    days = replace(days, values=days.values.str.replace(WEEKDAY, ""))
    if has_clock and (days.values == "").all():
        seconds, form = np.where(filled, 0.0, np.nan), ""
    elif found := _read_days(column, days, filled, given):
        seconds, form = found
    else:
        return None
    return (_with_clock(column, seconds, timezone) if has_clock else seconds), form


def _read_days(
    column: Column, days: Column, filled: NDArray[np.bool_], given: str | None
) -> tuple[Seconds, str] | None:
    examples = days.values[days.codes[filled][:: len(filled) // 20 + 1]]
    forms = [given] if given else sorted({form for day in examples for form in _formats(day)})
    readings = {form: _strptime(days.values, form, "UTC")[days.codes] for form in forms}
    failed = {form: np.isnan(seconds) & filled for form, seconds in readings.items()}
    fitting = [form for form in forms if not failed[form].any()]
    if not fitting:
        best = min(forms, key=lambda form: failed[form].sum(), default="")
        if given or "%d" in best:
            column.refuse(failed[best], f"is not a date in the format {best}. {CURE}")
        dated = column.values.str.contains(r"[0-9]{4}.*[0-9]:[0-9]{2}|[0-9]/[0-9]+/[0-9]")
        column.refuse(dated, f"is not in a known format of date. {CURE}")
        return None
    for other in fitting[1:]:
        choices = " or ".join(f"date_format={form}" for form in fitting)
        column.refuse(
            (readings[fitting[0]] != readings[other]) & filled,
            f"is ambiguous: the day or the month may come first in every row. Set {choices}.",
        )
    return readings[fitting[0]], fitting[0]


def _formats(day: str) -> list[str]:
    """The formats that have this date's shape."""
    parts = re.split(r"(\d+|[A-Za-z]+)", day[:50].replace("%", "%%"))
    marks, fields = parts[::2], parts[1::2]
    return [
        "".join(f"{mark}%{letter}" for mark, letter in zip(marks, order, strict=False)) + marks[-1]
        for order in ORDERS
        if len(order) == len(fields)
        and all(re.fullmatch(FIELDS[letter], f) for letter, f in zip(order, fields, strict=True))
        and (order not in ONLY_WITH_DASHES or marks[1] == "-")
    ]


def _strptime(texts: pl.Series, form: str, timezone: str) -> Seconds:
    if re.search("%[mB]$", form) and "%d" not in form:
        texts, form = texts + "|1", form + "|%d"
    try:
        moments = texts.str.to_datetime(form, strict=False, time_unit="us")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"date_format={form} is not a format of dates. {CURE}") from error
    if "%y" in form:
        moments = moments.zip_with(moments.dt.year() < 2050, moments.dt.offset_by("-100y"))
    years = moments.dt.year().fill_null(0).to_numpy()
    seconds = np.where((years >= 1000) & (years < 9999), _seconds(moments), np.nan)  # %Y takes 04
    return wall_clock(seconds, timezone) if re.search("%[:#]*z|%s", form) else seconds


def _with_clock(column: Column, midnight: Seconds, timezone: str) -> Seconds:
    whole = column.values.str.extract(CLOCK, 0)
    clocks = Column.encode("", whole, column.place)
    parts = (" " + clocks.values).str.replace("^ ([T_,])", "$1").str.extract_groups(CLOCK)
    hour, minute, second, hours, minutes = (
        parts.struct[name].str.replace(",", ".").cast(pl.Float64).fill_null(0).to_numpy()
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half, utc, sign = (
        parts.struct[name].fill_null("").str.to_lowercase().to_numpy()
        for name in ("half", "utc", "sign")
    )
    impossible = (hour > np.where(half == "", 24, 12)) | (minute > 59) | (second >= 61)
    column.refuse(impossible[clocks.codes], f"has no possible time of day. {CURE}")
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    offset = np.where(sign == "-", -1, 1) * (3600 * hours + 60 * minutes)
    seconds = midnight + (3600 * hour + 60 * minute + second - offset)[clocks.codes]
    zoned = ((utc != "") | (sign != ""))[clocks.codes]
    return np.where(zoned, wall_clock(seconds, timezone), seconds)


def compact_dates(numbers: NDArray[np.float64]) -> tuple[Seconds, str] | None:
    """Numbers such as 1990 and 20200131 as dates, if all of them are."""
    known = numbers[~np.isnan(numbers)]
    if not len(known) or (known % 1).any() or not 1000 <= known.min() <= known.max() < 1e14:
        return None
    digits = len(str(int(known.max())))
    first, last = (number // 10 ** (digits - 4) for number in (known.min(), known.max()))
    if digits not in COMPACT or first < (1000 if digits == 4 else 1700) or last > 2200:
        return None
    texts = pl.Series(numbers, nan_to_null=True).cast(pl.Int64).cast(pl.String)
    seconds = _strptime(texts, COMPACT[digits], "UTC")
    return (seconds, COMPACT[digits]) if (np.isnan(seconds) == np.isnan(numbers)).all() else None


def wall_clock(unix: Seconds, timezone: str) -> Seconds:
    if timezone == "UTC":
        return unix
    try:
        local = _moments(unix).dt.replace_time_zone("UTC").dt.convert_time_zone(timezone)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"timezone={timezone} is unknown. Name one like Europe/Paris.") from error
    return _seconds(local.dt.replace_time_zone(None))


def iso(seconds: Seconds, days_suffice: bool = True) -> list[str]:
    """ISO dates, with no more of the time of day than some of them need."""
    unit = (
        "D" if days_suffice and not (seconds % DAY).any() else "us" if (seconds % 1).any() else "s"
    )
    return np.datetime_as_string(_moments(seconds).to_numpy(), unit).tolist()  # type: ignore[call-overload]


def _moments(seconds: Seconds) -> pl.Series:
    micros = pl.Series(np.round(seconds * 1e6), nan_to_null=True)
    return micros.cast(pl.Int64).cast(pl.Datetime("us"))


def _seconds(moments: pl.Series) -> Seconds:
    return moments.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
