"""Leaving behind, when an object is pickled, what it can work out again."""

import inspect
from functools import cached_property
from typing import Any


def uncached(instance: Any) -> dict[str, Any]:
    """An object's attributes, without the values of its cached properties."""
    return {
        name: value
        for name, value in vars(instance).items()
        if not isinstance(inspect.getattr_static(type(instance), name, None), cached_property)
    }


class PickledWithoutCaches:
    """For a class whose cached properties can be as large as the data."""

    def __getstate__(self) -> dict[str, Any]:
        return uncached(self)
