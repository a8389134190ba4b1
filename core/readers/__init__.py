"""Turns the files that people upload into a network. docs/inputs.md describes what is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.readers.options import Limits, ReadAs, ReadOptions

if TYPE_CHECKING:
    from core.network import Network

__all__ = ["Limits", "ReadAs", "ReadOptions", "Reading", "Upload", "read_network"]


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes


@dataclass(frozen=True)
class Reading:
    network: "Network"
    read_as: ReadAs
    notes: list[str]


def read_network(
    files: Sequence[Upload],
    options: ReadOptions,
    limits: Limits,
    *,
    nodes: Upload | None = None,
    unobserved: Upload | None = None,
) -> Reading:
    """Read a network, or raise `InputError` (`TooLargeError` past a limit) and nothing else."""
    from core.readers.pipeline import read  # here, so that the options import without polars

    return read(files, options, limits, nodes, unobserved)
