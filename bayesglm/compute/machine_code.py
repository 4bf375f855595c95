"""Compiling with numba, whose cache on disk saves time and is never needed."""

import threading
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc

from . import lane_types
from .progress import note

_callbacks: dict[Callable[..., Any], Any] = {}
_lock = threading.Lock()


class _OptionalCache(FunctionCache):
    """numba's own cache lets a full disk, or another user's file, stop the call that is being compiled.

    It also looks only at the function's own file, and would miss a change to the `sources` of what that calls.
    """

    def __init__(self, function: Callable[..., Any], sources: set[str]) -> None:
        super().__init__(function)
        self._checksums = tuple(sorted(zlib.crc32(Path(source).read_bytes()) for source in sources))

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), self._checksums

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = None
        with suppress(OSError):
            found = super().load_overload(sig, target_context)
        if found is None:
            note("compiling, which happens only once")
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def _with_cache(kernel: Any, function: Callable[..., Any], sources: set[str]) -> Any:
    """As `cache=True` does. Where no folder can be written, each process compiles the function afresh."""
    with suppress(RuntimeError, OSError):  # numba found no folder
        kernel._cache = _OptionalCache(function, sources | {lane_types.__file__})
    return kernel


def dispatcher(function: Callable[..., Any], sources: set[str], options: dict[str, Any]) -> Any:
    kernel = numba.njit(error_model="numpy", nogil=True, no_cfunc_wrapper=True, **options)(function)
    return _with_cache(kernel, function, sources)


def callback(function: Callable[..., Any], sources: set[str], options: dict[str, Any], examples: Sequence[Any]) -> Any:
    """It returns nothing."""
    signature = tuple(map(numba.typeof, examples)), numba.void
    with _lock:
        if function not in _callbacks:
            kernel = _with_cache(CFunc(function, signature, {}, options | {"error_model": "numpy"}), function, sources)
            kernel.compile()
            _callbacks[function] = kernel
        return _callbacks[function]
