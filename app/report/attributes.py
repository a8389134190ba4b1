"""Node attributes, as ways to colour and to describe nodes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.report.figures import COLOURS, Json, label, rounded
from core.network import Network

_MOST_ATTRIBUTES = 20


def categories(network: Network) -> dict[str, Sequence[str | None]]:
    """The attributes whose commonest values cover most nodes, unlike an identifier's.

    Those that tell the nodes apart best come first.
    """
    found, gini = {}, {}
    for name, values in list(network.attributes.items())[:_MOST_ATTRIBUTES]:
        counts = Counter(filter(None, values))
        covered = sum(count for _, count in counts.most_common(len(COLOURS)))
        is_quantity = len(counts) > len(COLOURS) and _numbers(values) is not None
        if 1 < len(counts) < counts.total() <= 3 * covered and not is_quantity:
            found[name] = values
            gini[name] = 1 - sum(count**2 for count in counts.values()) / counts.total() ** 2
    return {name: found[name] for name in sorted(found, key=lambda name: -gini[name])}


def colourings(network: Network, nodes: NDArray[np.intp]) -> dict[str, Json]:
    """For each attribute worth a colour: `levels` and each node's level, or else its `numbers`."""
    found: dict[str, Json] = {}
    for name, values in categories(network).items():
        commonest = Counter(filter(None, values)).most_common(len(COLOURS))
        levels = sorted(value for value, _ in commonest)
        places: dict[str | None, int] = {value: n for n, value in enumerate(levels)}
        found[name] = {
            "levels": [label(value, 32) for value in levels],
            "codes": [places.get(values[i], -1) for i in nodes],
            "rest": "other or none",
        }
    for name, values in list(network.attributes.items())[:_MOST_ATTRIBUTES]:
        if name not in found and (numbers := _numbers(values)) is not None:
            found[name] = {"title": label(name, 30), "numbers": rounded(numbers[nodes])}
    return found


def _numbers(values: Sequence[str | None]) -> NDArray[np.float64] | None:
    text = pl.Series(values, dtype=pl.String)
    numbers = text.cast(pl.Float32, strict=False)
    return numbers.to_numpy() if numbers.null_count() == text.null_count() < len(text) else None
