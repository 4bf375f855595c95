"""A classical fit that lacks some of what `MLE` has, and says why when it is asked for one of those."""

from typing import Any

from ..errors import InputError
from .mle import MLE
from .table import ClassicalFit


class NotForThisModel(InputError, AttributeError):
    """It is an AttributeError too, so that `hasattr` says no."""


class LimitedFit(ClassicalFit):
    _refusal: str  # a message, with a place for the {name} that was asked for

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(MLE, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        raise NotForThisModel(self._refusal.format(name=name))
