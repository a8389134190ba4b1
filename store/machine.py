"""How many cores and how much memory this process may use, inside a container or out."""

import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def visible_cores() -> list[int]:
    """The cores on which this process may be scheduled. Other containers may share them."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def cores(cgroup: Path = CGROUP) -> int:
    """The number of threads that can run at full speed, within any CPU quota."""
    quota = _numbers(cgroup, "cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    visible = len(visible_cores())
    return max(1, min(visible, quota[0] // quota[1])) if len(quota) == 2 else visible


def memory(cgroup: Path = CGROUP) -> int:
    """Bytes of memory, within any container's limit."""
    limit = _numbers(cgroup, "memory.max", "memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limit])


def identity() -> str:
    """The same for all processes that compete for the same cores, in whatever container."""
    host = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()
    visible = visible_cores()
    return f"{host}:{visible[0]}-{visible[-1]}"


def die_first_without_memory() -> None:
    """When memory runs out, have Linux kill this process rather than the API or the database."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _numbers(cgroup: Path, *names: str) -> list[int]:
    """Read the files of cgroups v2 and v1. "No limit" is written `max` or -1, and is left out."""
    paths = [cgroup / name for name in names if (cgroup / name).exists()]
    return [int(word) for path in paths for word in path.read_text().split() if word.isdigit()]
