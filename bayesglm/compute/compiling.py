"""Compiling with numba, whose cache on disk saves time and is never needed."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    """numba's own cache lets a full disk, or another user's file, stop the call that is being compiled."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any]) -> Any:
    """The function in machine code. Where no folder can be written, each process compiles it afresh."""
    kernel = numba.njit(error_model="numpy", fastmath={"reassoc", "contract", "arcp"})(function)
    with suppress(RuntimeError, OSError):  # numba found no folder
        kernel._cache = _OptionalCache(function)  # as `cache=True` does
    return kernel
