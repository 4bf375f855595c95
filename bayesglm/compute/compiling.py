"""Functions that are turned into machine code when they are first called.

numba is slow to import, so nothing here imports it until then, and a model that calls no such function never waits.
"""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any


class Compiled:
    """It releases the interpreter's lock, and checks no index."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.function, self._options = function, options
        update_wrapper(self, function)

    @property
    def _sources(self) -> set[str]:
        """The files of this function and of all that it might call."""
        found, waiting = set(), [self]
        while waiting:
            found.add(function := waiting.pop().function)
            named = [*function.__globals__.values(), *(cell.cell_contents for cell in function.__closure__ or ())]
            waiting += [other for other in named if isinstance(other, Compiled) and other.function not in found]
        return {function.__code__.co_filename for function in found}

    @cached_property
    def _machine_code(self) -> Any:
        from .machine_code import dispatcher

        return dispatcher(self.function, self._sources, self._options)

    @property
    def _numba_type_(self) -> Any:
        """By this name numba finds one such function that another calls."""
        return self._machine_code._numba_type_

    @property
    def py_func(self) -> Callable[..., Any]:
        """By this name and the next, numba finds what to paste."""
        return self.function

    @property
    def targetoptions(self) -> dict[str, Any]:
        return self._options

    def __call__(self, *arguments: Any) -> Any:
        return self._machine_code(*arguments)

    def as_argument(self, *examples: Any) -> Any:
        """A form that can be handed to another compiled function, which will call it on arguments like these."""
        from .machine_code import callback

        return callback(self.function, self._sources, self._options, examples)

    def __reduce__(self) -> str:
        """It is pickled by name, as a plain function is."""
        return self.function.__qualname__


def compiled(function: Callable[..., Any]) -> Any:
    """For a function that makes no array of its own, and so need keep no count of references."""
    return Compiled(function, _nrt=False, fastmath={"contract"})


def pasted(function: Callable[..., Any]) -> Any:
    """For a large function that compiled code calls at one place only. It is compiled there, and never by itself.

    numba optimises a function again inside each caller, so every level of calls that is saved shortens the wait.
    """
    return Compiled(function, inline="always")


def inner(function: Callable[..., Any]) -> Any:
    """For a small function that only compiled code calls."""
    return Compiled(function, _nrt=False, fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True)


def compiled_freely(function: Callable[..., Any]) -> Any:
    """For a function that may make arrays, and whose sums may be taken in any order."""
    return Compiled(function, fastmath={"reassoc", "contract", "arcp"})
