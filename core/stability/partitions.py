"""Partitions that are scored beside the optimal one: their names, and reading the user's own."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.errors import InputError
from core.network import Outline

Labels = NDArray[np.int32]
"""A community for each node, numbered from 0 to at most the number of nodes less one."""

Given = str | dict[str, str | int | None] | dict[str, dict[str, str | int | None]]

OPTIMAL = "optimal"
SUMMED = "summed"


def window_name(width: int) -> str:
    return f"window_{width}"


@dataclass(frozen=True)
class Partition:
    """`labels[k]` holds from snapshot `starts[k]` until the next start."""

    starts: Sequence[int]
    labels: Sequence[Labels]
    n_unlabelled: int = 0  # the most nodes without a label at any one time

    def at(self, t: int) -> Labels:
        return self.labels[bisect_right(self.starts, t) - 1]


def read_partition(name: str, given: Given, network: Outline) -> Partition:
    """Number the user's labels. A node without one is a community by itself."""
    by_start = _by_start(name, given, network)
    known = set(network.nodes)
    labels, n_unlabelled = [], 0
    for members in by_start.values():
        if strangers := members.keys() - known:
            raise InputError(
                f"Partition {name!r} has {len(strangers)} node(s) that the network lacks, such as "
                f"{min(strangers)!r}. Use the network's node names, such as {network.nodes[0]!r}."
            )
        found = [members.get(node) for node in network.nodes]
        n_unlabelled = max(n_unlabelled, found.count(None))
        keys = (i if label is None else str(label) for i, label in enumerate(found))
        numbers: dict[int | str, int] = {}
        labels.append(np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32))
    return Partition(list(by_start), labels, n_unlabelled)


def _by_start(name: str, given: Any, network: Outline) -> dict[int, Mapping[str, Any]]:
    if isinstance(given, str):
        if given not in network.attributes:
            choices = ", ".join(map(repr, network.attributes))
            cure = f"Choose from {choices}." if choices else "Upload a `nodes` table that has it."
            raise InputError(f"Partition {name!r}: nodes have no attribute {given!r}. {cure}")
        return {0: dict(zip(network.nodes, network.attributes[given], strict=True))}
    if not given:
        raise InputError(f"Partition {name!r} is empty. Give it as {{node: label}}.")
    if not isinstance(next(iter(given.values())), dict):
        return {0: given}
    times = network.times
    if strangers := given.keys() - set(times):
        raise InputError(
            f"Partition {name!r}: no snapshot is labelled {min(strangers)!r}. "
            f"Labels run from {times[0]!r} to {times[-1]!r}."
        )
    if times[0] not in given:
        raise InputError(
            f"Partition {name!r} changes with time, so it must begin at the first snapshot, "
            f"{times[0]!r}. Each entry holds until the next."
        )
    return {t: given[time] for t, time in enumerate(times) if time in given}
