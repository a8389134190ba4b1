"""Random hold-outs that take no memory: whether an entry is hidden is a hash of its indexes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.network import Entries
from core.stane.lanes import inlined, kernel


@dataclass(frozen=True)
class Holdout:
    key: int  # below 2^32; each gives another split
    fraction: float
    whole_pairs: bool = False  # hide a pair at every time

    @classmethod
    def seeded(cls, seed: tuple[int, ...], fraction: float, whole_pairs: bool = False) -> "Holdout":
        return cls(int(np.random.SeedSequence(seed).generate_state(1)[0]), fraction, whole_pairs)

    def hides(self, entries: Entries) -> NDArray[np.bool_]:
        return _hides(self.rule, np.ascontiguousarray(entries, dtype=np.int32))

    @property
    def rule(self) -> tuple[int, int, int]:
        """The hold-out as compiled code takes it."""
        return self.key, int(self.fraction * 2**32), int(not self.whole_pairs)


@inlined
def _mix(x: int) -> np.uint32:
    """The finaliser of MurmurHash3: every bit of x stirs every bit of the result."""
    h = np.uint32(x)
    h = np.uint32((h ^ (h >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    h = np.uint32((h ^ (h >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(h ^ (h >> np.uint32(16)))


@inlined
def pair_hash(rule: tuple[int, int, int], i: int, j: int) -> np.uint32:
    return _mix(_mix(rule[0] + min(i, j)) ^ _mix(rule[0] ^ max(i, j) * 0x9E3779B1))


@inlined
def is_hidden(rule: tuple[int, int, int], pair: np.uint32, t: int) -> bool:
    return _mix(pair + rule[2] * t * 0x9E3779B1) < np.uint32(rule[1])


@kernel
def _hides(rule: tuple[int, int, int], entries: Entries) -> NDArray[np.bool_]:
    hidden = np.empty(len(entries), dtype=np.bool_)
    for e in range(len(entries)):
        hidden[e] = is_hidden(rule, pair_hash(rule, entries[e, 1], entries[e, 2]), entries[e, 0])
    return hidden
