"""Refusals and warnings, and the wording that they share."""

import contextlib
import difflib
import os
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np


class InputError(ValueError):
    """The data, formula or options cannot give a right answer. The message names the cause."""


class ExactFit(InputError):
    """The response has no noise, so its scale has no posterior."""


class DataWarning(UserWarning):
    """Something about the data that changes how the result should be read."""


class SamplingWarning(UserWarning):
    """The draws may not represent the posterior."""


class Note(NamedTuple):
    """A warning that has not been given yet."""

    message: str
    category: type[Warning]


_notes: ContextVar[list[Note] | None] = ContextVar("notes", default=None)


@contextlib.contextmanager
def collected() -> Iterator[list[Note]]:
    """Keep our warnings in a list, for work that fits many models. Unlike Python's filters, it is safe in threads."""
    notes: list[Note] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn, pointing at the user's own line."""
    if (notes := _notes.get()) is not None:
        notes.append(Note(message, category))
        return
    inside = (os.path.dirname(__file__) + os.sep, os.path.splitext(contextlib.__file__)[0])
    warnings.warn(message, category, skip_file_prefixes=inside)


def listing(values: Iterable[Any], most: int = 5) -> str:
    """The first few values as they would be typed: `'a', 'b' and 3 more`."""
    values = list(values)
    shown = (repr(value.item() if isinstance(value, np.generic) else value) for value in values[:most])
    text = ", ".join(item if len(item) <= 80 else item[:77] + "..." for item in shown)
    return text + (f" and {len(values) - most:,} more" if len(values) > most else "")


def rows_named(labels: Any) -> str:
    """Rows by their labels in the user's index."""
    return f"{'row' if len(labels) == 1 else 'rows'} {listing(labels)}"


def suggestion(name: Any, choices: Iterable[Any], most: int = 12) -> str:
    """A sentence that offers the nearest valid name, or else lists the choices."""
    choices = list(choices)
    folded = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"Choose from {listing(choices, most)}."


def check_choice(option: str, value: Any, choices: Iterable[str]) -> None:
    """Refuse an option that is not one of its choices."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {option} {value!r}. {suggestion(value, choices, len(choices))}")


def check_count(option: str, value: Any, least: int) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{option} must be a whole number, {least} or more, not {value!r}.")
