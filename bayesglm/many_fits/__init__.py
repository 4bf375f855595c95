"""One model, fitted to each level of a column."""

from .each import fit_each
from .fits import Fits

__all__ = ["Fits", "fit_each"]
