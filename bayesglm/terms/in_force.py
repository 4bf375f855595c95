"""The priors of one model, and the coordinates in which they are independent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..priors.distributions import LKJ, Fixed, LocationScale, Positive


@dataclass(frozen=True)
class GroupPriors:
    sds: tuple[Positive | Fixed, ...]  # for each of the group's terms
    cor: LKJ
    unit: tuple[float, ...]  # a natural size for each sd


@dataclass(frozen=True)
class Priors:
    """Each coefficient's prior is on one element of `unit × x`, where x = from_beta @ beta has no units.

    That element is the coefficient itself, except for a centred intercept and under a default prior.
    """

    coefficients: tuple[LocationScale, ...]
    default: Array  # which of them are defaults
    unit: Array
    to_beta: Array
    from_beta: Array
    predictors: int
    centred: bool  # whether the intercept's prior is at the means of the columns
    aux: Positive | Fixed | None
    groups: tuple[GroupPriors, ...] = ()

    @cached_property
    def t(self) -> tuple[Array, Array, Array]:
        """The degrees of freedom, location and scale of x, each flattened from (predictors, columns)."""
        shape = (self.predictors, len(self.unit))
        df, loc, scale = np.empty((3, *shape))
        for j, prior in enumerate(self.coefficients):
            df[:, j], loc[:, j], scale[:, j] = prior.t
        return df.ravel(), (loc / self.unit).ravel(), (scale / self.unit).ravel()

    @property
    def heavy(self) -> Array:
        return np.isfinite(self.t[0])

    @property
    def flat(self) -> Array:
        return np.isinf(self.t[2])

    @property
    def known_aux(self) -> float | None:
        return self.aux.value if isinstance(self.aux, Fixed) else None

    def log_density(self, x: Array) -> Array:
        """Of the coefficients, up to a constant."""
        df, loc, scale = self.t
        terms, heavy = ((x - loc) / scale) ** 2, self.heavy
        terms[..., heavy] = (df[heavy] + 1) * np.log1p(terms[..., heavy] / df[heavy])
        return -0.5 * terms.sum(axis=-1)

    def precision(self, x: Array) -> Array:
        """The precision of the normal prior that has the same gradient at x: the ridge penalty in IRLS."""
        df, loc, scale = self.t
        return (1 + 1 / df) / (scale**2 + (x - loc) ** 2 / df)

    def gradient(self, x: Array) -> Array:
        return (self.t[1] - x) * self.precision(x)
