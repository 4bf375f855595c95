"""Keep glibc from handing the likelihood's temporaries back to the system.

The page faults on taking them again cost more than the arithmetic does.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

KEPT = 2**24  # bytes
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, DEFAULT_MMAP_THRESHOLD = -1, -3, 2**17  # from malloc.h and mallopt(3)

np.empty(KEPT, np.uint8)  # glibc raises both thresholds by itself once it has seen a large block freed


@contextmanager
def reused_memory() -> Iterator[None]:
    """Raise the thresholds for a while where MALLOC_TRIM_THRESHOLD_ has frozen them, as it has in Dask's workers."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not trim.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    _set_thresholds(2 * KEPT, KEPT)
    try:
        yield
    finally:
        _set_thresholds(int(trim), int(os.environ.get("MALLOC_MMAP_THRESHOLD_", DEFAULT_MMAP_THRESHOLD)))


def _set_thresholds(trim: int, mmap: int) -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, trim)
    libc.mallopt(M_MMAP_THRESHOLD, mmap)
