"""The `Fit` that users hold, with its methods in a file for each kind of question."""

from .fit import Fit

__all__ = ["Fit"]
