"""The memory and the cores that this process may use, which a container, a batch job or `ulimit` may have cut.

Control groups are read here because the libraries that read them look at one group and not those above it, and give
the limit on memory without what is in use.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from ..errors import InputError

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
SURELY_FITS = 1e8  # bytes; for fewer, the system is not asked how much memory is free
THREAD_ADDRESSES = 2**28  # bytes of address space to allow a thread: its stack, its heap and BLAS's buffer

# In each version of control groups: the limit, what is in use, and the part of that which is only cached files.
MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


def free_memory() -> float:
    """The bytes that can still be allocated."""
    return max(min(psutil.virtual_memory().available, *_left_by_cgroups(), _left_by_ulimit()), 0)


def check_memory(needed: float, purpose: str, remedy: str) -> None:
    """Refuse work that needs more bytes than are free."""
    if needed > SURELY_FITS and needed > (free := free_memory()):
        gigabytes = min(needed, 10**100) / 1e9  # A whole number may be too large for a float.
        raise InputError(
            f"{purpose} would need about {gigabytes:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. {remedy}"
        )


def usable_cores() -> int:
    """How many threads can be kept busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(math.ceil(min(cores, *_cpu_quotas(), _left_by_ulimit() / THREAD_ADDRESSES - 1)), 1)


def _left_by_ulimit() -> float:
    """Under `ulimit -v` and `ulimit -d`."""
    if not psutil.LINUX:
        return math.inf
    process = psutil.Process()
    used = process.memory_info()
    limits = ((process.rlimit(psutil.RLIMIT_AS)[0], used.vms), (process.rlimit(psutil.RLIMIT_DATA)[0], used.data))
    return min((limit - taken for limit, taken in limits if limit != psutil.RLIM_INFINITY), default=math.inf)


def _left_by_cgroups() -> Iterator[int]:
    for group in _cgroups("memory"):
        for limit_file, usage_file, cached in MEMORY_FILES:
            limit, usage = _text(group / limit_file), _text(group / usage_file)
            if limit.isdecimal():
                statistics = dict(line.split() for line in _text(group / "memory.stat").splitlines())
                yield int(limit) - int(usage or 0) + sum(int(statistics.get(name, 0)) for name in cached)


def _cpu_quotas() -> Iterator[float]:
    """In cores. A group without a quota has "max" or −1."""
    for group in _cgroups("cpu"):
        of_version_1 = [_text(group / "cpu.cfs_quota_us"), _text(group / "cpu.cfs_period_us")]
        quota, period = _text(group / "cpu.max").split() or of_version_1
        if quota.isdecimal():
            yield int(quota) / int(period)


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, since the limits of all of them apply."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # Version 2 has one tree for all controllers.
            own = Path(name.lstrip("/"))
            yield from (CGROUPS / controllers / group for group in (own, *own.parents))


def _text(path: Path) -> str:
    """Empty if the system has no such file, or hides it."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""
