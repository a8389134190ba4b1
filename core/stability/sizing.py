"""How large a sweep is: which taus `"auto"` picks, the memory it needs, and how it is split."""

import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from core.errors import TooLargeError

# Above this many nodes, a sampled row is much shorter than a full one and saves time.
EXACT_UP_TO = 3000
# Round numbers about a factor of two apart. It stops so that work grows linearly with snapshots.
_LADDER = (1, 2, 3, 5, 10, 20, 30, 50, 100)
# "auto" leaves out the longest taus rather than pass these: core-seconds, and labels to store.
_LADDER_SECONDS = 240
_LADDER_LABELS = 100_000_000
# A part repeats the set-up and loads the network, and its threads each need windows to work on.
_PART_SECONDS = 1.5
_PART_SNAPSHOTS = 8
_MAX_PARTS = 16
# Threads beyond the second are used only while all their matrices fit in this many bytes.
_THREAD_BYTES = 2**30


@dataclass(frozen=True)
class Size:
    n_nodes: int
    n_snapshots: int
    n_edges: int
    exact: bool
    n_rivals: int
    taus: tuple[int, ...] = (1,)

    def with_taus(self, taus: Sequence[int]) -> "Size":
        return replace(self, taus=tuple(taus))

    def with_ladder(self) -> "Size":
        """Time-scales up to half the series, so that each has at least two separate windows."""
        longest = min(self.n_snapshots, max(2, self.n_snapshots // 2))
        size = self.with_taus([tau for tau in _LADDER if tau <= longest] or [1])
        while len(size.taus) > 2 and (
            size.seconds > _LADDER_SECONDS or size.n_labels > _LADDER_LABELS
        ):
            size = size.with_taus(size.taus[:-1])
        return size

    @property
    def row_limit(self) -> int:
        """How many destinations are kept for the walkers from one node."""
        return self.n_nodes if self.exact else min(256, max(64, 6_400_000 // self.n_nodes))

    @property
    def n_labels(self) -> int:
        return len(self.taus) * self.n_snapshots * self.n_nodes

    @property
    def seconds(self) -> float:
        """A rough time on one core, from measured costs per matrix entry."""
        per_step, per_search = (0.1e-9, 5e-9) if self.exact else (2e-9, 60e-9)
        moves = 2 * self.n_edges / self.n_snapshots
        growth = 1 + 4 * moves / self.n_nodes  # of a row in one step; hubs make it fast
        total = 0.0
        for shorter, tau in zip((0, *self.taus), self.taus, strict=False):
            rows = min(self.n_nodes, moves * tau / 2)
            width = min(rows, self.row_limit, growth ** min(tau, 30))
            total += (tau - shorter) * (moves + rows) * width * per_step
            total += rows * width * per_search + 1e-4
        return total * self.n_snapshots

    @property
    def n_parts(self) -> int:
        """An even number, or one."""
        by_length = max(2, self.n_snapshots // _PART_SNAPSHOTS) if self.n_snapshots >= 4 else 1
        return min(int(self.seconds / _PART_SECONDS), by_length, _MAX_PARTS) // 2 * 2 or 1

    @property
    def bytes_per_thread(self) -> int:
        per_entry = 32 if self.exact else 80
        entries = self.n_nodes * self.row_limit + 2 * self.n_edges // self.n_snapshots
        return per_entry * entries

    @property
    def max_threads(self) -> int:
        return max(2, _THREAD_BYTES // self.bytes_per_thread)

    @property
    def bytes(self) -> int:
        """The labels are held three times: as parts, merged, and on their way to storage."""
        threads = min(self.max_threads, os.cpu_count() or 1)
        rivals = 4 * self.n_rivals * self.n_snapshots * self.n_nodes
        return 12 * self.n_labels + rivals + 150 * self.n_edges + threads * self.bytes_per_thread

    def check(self, limit: int) -> None:
        if self.bytes > limit:
            raise TooLargeError(
                f"{self.n_nodes:,} nodes, {self.n_snapshots:,} snapshots and {len(self.taus)} "
                f"tau(s) need about {_readable(self.bytes)} of memory, and the limit is "
                f"{_readable(limit)}. {self._what_fits(limit)}"
            )

    def _what_fits(self, limit: int) -> str:
        def most(up_to: int, resized: Callable[[int], Size]) -> int:
            return bisect_right(range(1, up_to + 1), limit, key=lambda n: resized(n).bytes)

        if replace(self, exact=False).bytes <= limit:
            return 'It would fit with `walk: "sparse"`.'
        if n := most(len(self.taus), lambda n: self.with_taus(self.taus[:n])):
            return f"It would fit with at most {n} value(s) in `taus`."
        one_tau = self.with_taus([1])
        if (n := most(self.n_snapshots, lambda n: one_tau._shrunk(self.n_nodes, n))) > 1:
            return f"One tau would fit with at most {n:,} snapshots like these."
        if (n := most(self.n_nodes, lambda n: one_tau._shrunk(n, self.n_snapshots))) > 1:
            return f"One tau would fit with at most {n:,} nodes like these."
        return "No part of this network would fit: the limit must be raised."

    def _shrunk(self, n_nodes: int, n_snapshots: int) -> "Size":
        n_edges = self.n_edges * n_nodes * n_snapshots // (self.n_nodes * self.n_snapshots)
        return replace(self, n_nodes=n_nodes, n_snapshots=n_snapshots, n_edges=n_edges)


def _readable(n_bytes: int) -> str:
    return f"{n_bytes / 2**30:,.1f} GB" if n_bytes >= 2**30 else f"{n_bytes / 2**20:,.1f} MB"
