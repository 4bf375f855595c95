"""Keep glibc from handing the likelihood's temporaries back to the system.

The page faults on taking them again cost more than the arithmetic does.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import psutil

KEPT = 2**24  # bytes
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, DEFAULT_MMAP_THRESHOLD = -1, -3, 2**17  # from malloc.h and mallopt(3)

np.empty(KEPT, np.uint8)  # As after any large array is freed, glibc adapts both thresholds. Nothing is set.


@contextmanager
def reused_memory() -> Iterator[None]:
    """Raise the thresholds for a while in a process that started with them frozen, as Dask's workers do.

    Any other process is left alone: glibc adapts its thresholds until they are first set, and never again.
    """
    frozen = _frozen_thresholds()
    if frozen is None:
        yield
        return
    _set_thresholds(2 * KEPT, KEPT)
    try:
        yield
    finally:
        _set_thresholds(*frozen)


@cache
def _frozen_thresholds() -> tuple[int, int] | None:
    """glibc reads the environment once, at the start. `os.environ` may differ: a `LocalCluster` adds to it."""
    if "MALLOC_TRIM_THRESHOLD_" not in os.environ or platform.libc_ver()[0] != "glibc":
        return None
    try:
        at_start = psutil.Process().environ()
    except psutil.AccessDenied:
        return None
    trim = at_start.get("MALLOC_TRIM_THRESHOLD_", "")
    mmap = at_start.get("MALLOC_MMAP_THRESHOLD_", str(DEFAULT_MMAP_THRESHOLD))
    known = trim.isdecimal() and mmap.isdecimal() and "glibc.malloc" not in at_start.get("GLIBC_TUNABLES", "")
    return (int(trim), int(mmap)) if known else None


def _set_thresholds(trim: int, mmap: int) -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, trim)
    libc.mallopt(M_MMAP_THRESHOLD, mmap)
