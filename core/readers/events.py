"""What every format is read to: rows of two nodes, a time and a weight."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from core.readers.values import Column


@dataclass(frozen=True)
class Events:
    source: Column
    target: Column
    time: Column  # a value that no row holds is a snapshot too; "" is "since the beginning"
    weights: NDArray[np.float64] | None = None  # NaN: the pair is unobserved
    until: Column | None = None  # "" is "to the end"
    open_ended: NDArray[np.bool_] | None = None  # rows whose spell stops just short of `until`
    # "names": each time names a snapshot. "ordered": and `time.values` has them in order.
    times_are: Literal["times", "names", "ordered"] = "times"
    nodes: list[str] = field(default_factory=list)  # nodes that need no edge to exist
    nodes_ordered: bool = False
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)  # by name, then by node
