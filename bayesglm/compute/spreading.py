"""Many independent jobs, in this process, in several, or on a Dask cluster. Their results do not depend on which."""

import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import batched
from typing import Any

from ..errors import check_count
from .progress import Bar, bar_options, showing
from .threads import numerics, thread_count

TRIAL_SECONDS = 0.2  # of jobs, which are done here to learn what the rest will take
WORTH_PROCESSES = 4.0  # seconds of work. A new process takes over a second to import the libraries.
BATCH_SECONDS = 0.25  # of jobs that travel together, so that sending them costs little


def spread[T, R](job: Callable[[T], R], items: Sequence[T], unit: str, processes: int | None) -> list[R]:
    """The job's result for each item, in order.

    By default the jobs go to the Dask client if there is one, or else to a process for each core if that would pay.
    """
    if processes is not None:
        check_count("processes", processes, 1)
    results: dict[int, list[R]] = {}
    with Bar(total=len(items), **bar_options(unit)) as bar, closing(_in_batches(job, items, processes)) as batches:
        for first, batch in batches:
            results[first] = batch
            bar.update(len(batch))
    return [result for first in sorted(results) for result in results[first]]


def _in_batches[T, R](
    job: Callable[[T], R], items: Sequence[T], processes: int | None
) -> Generator[tuple[int, list[R]]]:
    """Yield results as they come, with the position of the first."""
    client = _dask_client() if processes is None else None
    least_seconds = WORTH_PROCESSES if processes is None and client is None else 0
    workers, times = processes or thread_count(), []
    for done, item in enumerate(items, start=1):
        start = time.perf_counter()
        batch = _do(job, [item])
        times.append(time.perf_counter() - start)
        yield done - 1, batch
        seconds = sum(times[1:]) / max(done - 1, 1) or times[0]  # The first may have imported and compiled.
        is_known = not least_seconds or sum(times[1:]) >= TRIAL_SECONDS
        if (client or workers > 1) and is_known and seconds * (len(items) - done) > least_seconds:
            rest = items[done:]
            size = max(min(int(BATCH_SECONDS / seconds), len(rest) // (2 * workers)), 1)
            for number, batch in _elsewhere(client, workers, partial(_do, job), list(batched(rest, size))):
                yield done + number * size, batch
            return


def _do[T, R](job: Callable[[T], R], items: Sequence[T]) -> list[R]:
    with numerics(), showing(False):
        return [job(item) for item in items]


def _elsewhere[T, R](client: Any, workers: int, job: Callable[[T], R], batches: Sequence[T]) -> Iterator[tuple[int, R]]:
    """This process is one of the workers, and so has no wait while the others start. It takes the last batches.

    Unlike the standard library's processes, loky's take notebooks' functions, and do not run the user's script again.
    """
    from loky import ProcessPoolExecutor

    if client:
        yield from enumerate(client.get_executor(pure=False).map(job, batches))
        return
    pool = ProcessPoolExecutor(min(workers - 1, len(batches)), env={"BAYESGLM_THREADS": "1", "OMP_NUM_THREADS": "1"})
    try:
        waiting = deque(enumerate(pool.submit(job, batch) for batch in batches))
        while waiting:
            is_ours = not waiting[0][1].done() and waiting[-1][1].cancel()
            number, future = waiting.pop() if is_ours else waiting.popleft()
            yield number, job(batches[number]) if is_ours else future.result()
    finally:
        pool.shutdown(kill_workers=True)


def _dask_client() -> Any:
    """The user's own, unless this is one of its workers, which would then wait for itself."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    with suppress(ValueError):
        distributed.get_worker()
        return None
    with suppress(ValueError):
        return distributed.default_client()
    return None
