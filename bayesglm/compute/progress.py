"""Progress bars, and whether to show them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def showing(progress: bool | None) -> Iterator[None]:
    token = _wanted.set(progress)
    try:
        yield
    finally:
        _wanted.reset(token)


def bar_options(unit: str) -> dict[str, Any]:
    """For tqdm. Unless it is asked for, a bar appears only once the work has lasted two seconds."""
    return {"unit": f" {unit}", "leave": False, "disable": _wanted.get() is False, "delay": 0 if _wanted.get() else 2}
