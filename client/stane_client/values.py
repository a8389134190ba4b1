"""Python's values as the API spells them, and telling other libraries' objects apart."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, time
from numbers import Integral, Real
from typing import Any


def is_a(value: object, module: str, *classes: str) -> bool:
    """`isinstance` that imports nothing: whoever holds such an object has imported its library."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, c) for c in classes))


def label(value: Any) -> str:
    """A node's name or a snapshot's label: 7.0 is "7", and a date's midnight is that date."""
    if isinstance(value, str):
        return value
    if is_a(value, "numpy", "datetime64"):
        value = value.astype("M8[us]").item()
    if isinstance(value, datetime) and value == value:  # NaT differs from itself
        return (value.date() if value.time() == time() else value).isoformat()
    if isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer():
        return str(int(float(value)))
    return str(value)


def labels(values: Sequence[Any]) -> list[str]:
    """The `label` of each, worked out once for each distinct value."""
    known = {value: label(value) for value in set(values)}
    return list(map(known.__getitem__, values))


def cells(values: Sequence[Any]) -> Sequence[Any]:
    """A column for a table, in which 7.0 is 7, and None, NaN, NaT and NA are blank."""
    if set(map(type, values)) <= {str, int}:
        return values
    return list(map(_cell, values))


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    text = str(value)
    if text in ("None", "nan", "NaT", "<NA>"):
        return ""
    return text.removesuffix(".0") if isinstance(value, Real) else text


def as_list(values: Any) -> list[Any]:
    if is_a(values, "numpy", "ndarray") and values.dtype.kind == "M":
        values = values.astype("M8[us]")  # nanoseconds would become plain numbers
    return values.tolist() if hasattr(values, "tolist") else list(values)


def plain(value: Any) -> Any:
    """A spec as JSON can hold it: arrays and ranges become lists, and keys become names."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {label(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return [plain(item) for item in value] if isinstance(value, Iterable) else label(value)
