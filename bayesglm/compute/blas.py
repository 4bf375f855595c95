"""Holding BLAS to one thread for a while, and giving the user's setting back.

MKL, and OpenBLAS built on OpenMP, keep a setting for each thread. The others keep one for the whole process.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import OpenBLASController, ThreadpoolController


@cache
def _libraries() -> list[Any]:
    """Without any that does not tell its setting, since that could not be given back."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in found if library.get_num_threads() is not None]


def _set_by_thread(library: Any) -> bool:
    """FlexiBLAS has no threading layer of its own. The library that it hands its work to is listed beside it."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp"
    return library.internal_api == "mkl"


def limit_this_thread() -> list[tuple[Any, int]]:
    """Limit the libraries that are set thread by thread, and return their earlier settings."""
    return _limit([library for library in _libraries() if _set_by_thread(library)])


@contextmanager
def limited_in_this_thread() -> Iterator[None]:
    earlier = limit_this_thread()
    try:
        yield
    finally:
        _set(earlier)


@contextmanager
def limited_in_the_process() -> Iterator[None]:
    """Limit the other libraries. One thread may enter this and another leave it."""
    earlier = _limit([library for library in _libraries() if not _set_by_thread(library)])
    try:
        yield
    finally:
        _set(earlier)


def _limit(libraries: list[Any]) -> list[tuple[Any, int]]:
    earlier = [(library, library.get_num_threads()) for library in libraries]
    _set([(library, 1) for library in libraries])
    return earlier


def _set(settings: list[tuple[Any, int]]) -> None:
    for library, threads in settings:
        library.set_num_threads(threads)
        if isinstance(library, OpenBLASController) and not _set_by_thread(library):
            library.clear_controlling_thread()  # Otherwise threadpoolctl ignores every other thread from now on.
