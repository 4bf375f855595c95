"""Progress bars, and whether to show them."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

NOTEBOOK_STREAMS = ("ipykernel.", "marimo.")  # the packages whose stderr is shown under a cell
DELAY = 2  # seconds. Shorter work gets no bar unless one is asked for.

_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


class Bar(tqdm):
    """tqdm's own lock would fix multiprocessing's start method for the user, and its monitor would leave a thread."""

    monitor_interval = 0


Bar.set_lock(threading.RLock())


@contextmanager
def showing(progress: bool | None) -> Iterator[None]:
    token = _wanted.set(progress)
    try:
        yield
    finally:
        _wanted.reset(token)


def bar_options(unit: str) -> dict[str, Any]:
    """For a `Bar`. Unless it is asked for, a bar appears only where someone can see it, and after a delay."""
    wanted = _wanted.get()
    shown = _watched() if wanted is None else wanted
    return {"unit": f" {unit}", "leave": False, "disable": not shown, "delay": 0 if wanted else DELAY}


def _watched() -> bool:
    """Tell whether stderr is a terminal or a notebook's cell, and not a file or a pipe."""
    in_notebook = type(sys.stderr).__module__.startswith(NOTEBOOK_STREAMS)
    return in_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def note(words: str) -> None:
    """Say why the work has paused, on a line that the next bar will overwrite, if this call shows bars at all."""
    if not bar_options("")["disable"]:
        print(f"bayesglm is {words}", end="\r", file=sys.stderr, flush=True)
