"""The thread pool. Work is cut up without regard to its size, so results do not depend on it.

The pool lasts only while some call is inside `numerics()`. So no thread of ours outlives a call, and the user can fork.
"""

import os
import sys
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

OPENMP_AT_IMPORT = os.environ.get("OMP_NUM_THREADS", "")
THREADED_CELLS = 1e6  # A smaller table is filled or copied in about a millisecond, which is too little to share.


class _Thread(threading.local):
    """What each thread knows of itself."""

    calls = 0  # that it has open, one within another
    in_pool = False


class _Shared:
    """What the open calls of all threads share. The first to come sets it up, and the last to go undoes it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._settings = ExitStack()
        self._pools: dict[int, ThreadPoolExecutor | None] = {}  # by the threads asked for

    def enter(self) -> None:
        with self._lock:
            if not self._calls:
                self._settings.enter_context(blas.limited_in_the_process())
                self._settings.enter_context(reused_memory())
            self._calls += 1

    def leave(self) -> None:
        with self._lock:
            self._calls -= 1
            if self._calls:
                return
            pools, self._pools = self._pools, {}
            self._settings.close()
        for pool in filter(None, pools.values()):  # outside the lock, which work that is still running may want
            pool.shutdown(cancel_futures=True)

    def pool(self, threads: int) -> ThreadPoolExecutor | None:
        with self._lock:
            if threads not in self._pools:
                self._pools[threads] = _started_pool(threads)
            return self._pools[threads]

    def after_fork(self) -> None:
        """Only the thread that forked lives on in the child, so the calls, the pool and the lock of others are void."""
        self._lock, self._calls, self._pools = threading.Lock(), _thread.calls, {}
        if not self._calls:
            self._settings.close()


_thread, _shared = _Thread(), _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.after_fork)


@contextmanager
def numerics() -> Iterator[None]:
    """Allow the pool, hold BLAS to one thread, and let overflow give inf or NaN quietly: callers test for them.

    BLAS's own threads would compete with the pool's, and change the rounding with their number. This thread's own
    setting is read first and restored last, because FlexiBLAS passes a setting for the process on to it.
    """
    with blas.limited_in_this_thread(), np.errstate(all="ignore"):
        _shared.enter()
        _thread.calls += 1
        try:
            yield
        finally:
            _thread.calls -= 1
            _shared.leave()


def thread_count() -> int:
    """BAYESGLM_THREADS, or else the cores that this process may use, up to OMP_NUM_THREADS."""
    if setting := os.environ.get("BAYESGLM_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"BAYESGLM_THREADS must be a whole number, 1 or more, not {setting!r}.")
        return int(setting)
    cores = _cores(os.getpid())
    return min(cores, _openmp_threads() or cores)


def _openmp_threads() -> int | None:
    """The limit that joblib, Dask and batch systems set for a worker. As in OpenMP, nonsense is no limit.

    Dask's `LocalCluster` leaves its workers' limit in the environment of the process that starts them, which was not
    meant to have it. So where Dask may have done that, later changes are ignored.
    """
    setting = OPENMP_AT_IMPORT if "distributed.nanny" in sys.modules else os.environ.get("OMP_NUM_THREADS", "")
    outermost = setting.partition(",")[0].strip()  # A list has a number for each level of nesting.
    return int(outermost) if outermost.isdecimal() else None


@cache
def _cores(process: int) -> int:
    """Found once for each process, because it takes several files to tell."""
    return usable_cores()


def _started_pool(threads: int) -> ThreadPoolExecutor | None:
    """None if there can be only one thread.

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
        return _started_pool(threads // 2)
    finally:
        started.set()


def _start_worker() -> None:
    """These settings belong to the pool's own thread."""
    np.seterr(all="ignore")
    blas.limit_this_thread()
    _thread.in_pool = True


def in_batches(function: Callable[[Array], Array], values: Array, size: int, threaded: bool = True) -> Array:
    """A function of the rows of an array, worked out `size` rows at a time."""
    if len(values) <= size:
        return function(values)
    tops, result = range(0, len(values), size), None
    parts = (parallel_map if threaded else map)(lambda top: function(values[top : top + size]), tops)
    for top, part in zip(tops, parts, strict=True):
        result = np.empty((len(values), *part.shape[1:])) if result is None else result
        result[top : top + size] = part
    return np.asarray(result)


def parallel_map[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on the pool, in order. An interrupt cancels the items that have not started.

    Work that is already on the pool stays in its own thread, because waiting for the others could deadlock. So does
    work outside `numerics()`, where nothing would end the pool.
    """
    threads = thread_count()
    if len(items) < 2 or _thread.in_pool or not _thread.calls:
        return map(function, items)
    pool = _shared.pool(threads)
    return pool.map(function, items) if pool else map(function, items)
