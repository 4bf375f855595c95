"""The thread pool. Work is cut up without regard to its size, so results do not depend on it."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np

from ..errors import InputError
from . import blas
from .allocator import reused_memory
from .arrays import Array
from .limits import usable_cores

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0
_thread = threading.local()


@contextmanager
def numerics() -> Iterator[None]:
    """Hold BLAS to one thread, and let overflow give inf or NaN quietly: callers test for them.

    BLAS's own threads would compete with the pool's, and change the rounding with their number.
    Holders are counted so that fits in several threads restore the caller's setting once, at the end.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(blas.limited_in_the_process())
            _limit.enter_context(reused_memory())
        _holders += 1
    try:
        with blas.limited_in_this_thread(), np.errstate(all="ignore"):
            yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def thread_count() -> int:
    """BAYESGLM_THREADS, or else the cores that this process may use."""
    if setting := os.environ.get("BAYESGLM_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"BAYESGLM_THREADS must be a whole number, 1 or more, not {setting!r}.")
        return int(setting)
    return _cores(os.getpid())


@cache
def _cores(process: int) -> int:
    """Found once for each process, because it takes several files to tell."""
    return usable_cores()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor | None:
    """One pool for each process, because threads do not survive a fork. None if there can be only one thread.

    All its threads start now, so that where `ulimit -u` or a container forbids so many, it can make do with half.
    """
    if threads < 2:
        return None
    pool, started = ThreadPoolExecutor(threads, "bayesglm", initializer=_start_worker), threading.Event()
    try:
        for _ in range(threads):
            pool.submit(started.wait)
        return pool
    except RuntimeError:  # can't start new thread
        started.set()
        pool.shutdown()
        return _pool(threads // 2, process)
    finally:
        started.set()


def _start_worker() -> None:
    """These settings belong to the pool's own thread."""
    np.seterr(all="ignore")
    blas.limit_this_thread()
    _thread.in_pool = True


def in_batches(function: Callable[[Array], Array], values: Array, size: int) -> Array:
    """A function of the rows of an array, worked out `size` rows at a time."""
    if len(values) <= size:
        return function(values)
    tops, result = range(0, len(values), size), None
    for top, part in zip(tops, parallel_map(lambda top: function(values[top : top + size]), tops), strict=True):
        result = np.empty((len(values), *part.shape[1:])) if result is None else result
        result[top : top + size] = part
    return np.asarray(result)


def parallel_map[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on the pool, in order. An interrupt cancels the items that have not started.

    Work that is already on the pool stays in its own thread, because waiting for the others could deadlock.
    """
    threads = thread_count()
    if len(items) < 2 or getattr(_thread, "in_pool", False):
        return map(function, items)
    pool = _pool(threads, os.getpid())
    return pool.map(function, items) if pool else map(function, items)
