"""The smooths whose columns each have their own prior variance: `te(a, b)` and `gp(x)`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..compute.blocks import Block
from ..design.matern import Matern
from ..design.regression import Regression
from ..design.tensor import Tensor
from ..linalg.sparse_columns import LevelColumns
from ..priors import Exponential, LogNormal
from .base import Scales
from .default_priors import WIDTH
from .hyperparameters import Hyperparameter
from .latent import Latent
from .of_smooth import OfSmooth
from .process import Diagonal
from .requested import Request, hyperpriors, sd_prior

PRIOR_REACH = 2.0  # A length's default prior has the shortest and the longest plausible this many sds from its centre.


@dataclass(frozen=True)
class Products(Diagonal):
    """A tensor product has an sd along each variable. A column that is rough along both is held back by both."""

    basis: Tensor
    plane_sd: float

    @property
    def size(self) -> int:
        return self.basis.width

    def log_precisions(self, xp: Any, *values: Any) -> Any:
        (a, b), (along_a, along_b) = values, self.basis.roughness
        of_plane = ~self.basis.roughness.any(axis=0) / self.plane_sd**2
        return xp.log(along_a / (a * a) + along_b / (b * b) + of_plane)


@dataclass(frozen=True)
class Components(Diagonal):
    """A Matérn process has an sd and a length. The length shares out the variance among the components."""

    basis: Matern

    @property
    def size(self) -> int:
        return self.basis.width

    def log_precisions(self, xp: Any, *values: Any) -> Any:
        (sd, length), basis = values, self.basis
        ratio, power = length / basis.length, (3 + basis.knots.shape[1]) / 2
        damping = power * xp.log(1 - basis.pitches + basis.pitches * (ratio * ratio))
        total = xp.sum(xp.exp(-damping) * (basis.shares / basis.shares.sum()), axis=-1, keepdims=True)
        return xp.concatenate([damping + xp.log(total), 0 * total], axis=-1) - 2 * xp.log(sd)


@dataclass(frozen=True)
class SurfaceTerm(Latent, OfSmooth):
    kind = "surface"

    @classmethod
    def in_force(cls, regression: Regression, request: Request, scales: Scales) -> list[Self]:
        terms = []
        for position, smooth in enumerate(regression.smooths):
            if smooth.call.kind == "s":
                continue
            unit, basis = 1.0 if smooth.call.parameter else scales.link_scale, smooth.basis
            roles = ("sd", "length") if isinstance(basis, Matern) else ("sd",)
            sd, *length = map(sd_prior, hyperpriors(request, regression, smooth.call.name, roles))
            first = sd or Exponential(1 / unit)
            second = (length[0] or _length_prior(basis)) if isinstance(basis, Matern) else first
            terms.append(cls(regression, position, (first, second), unit))
        return terms

    @cached_property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        (first, second), basis = self.given, self.smooth.basis
        if not isinstance(basis, Matern):
            return self.sd(first, "sd1"), self.sd(second, "sd2")
        return self.sd(first), Hyperparameter(
            f"length[{self.name}]", self.named("length"), second, np.log(basis.length)
        )

    @cached_property
    def process(self) -> Products | Components:
        basis = self.smooth.basis
        if isinstance(basis, Matern):
            return Components(basis)
        assert isinstance(basis, Tensor)
        return Products(basis, WIDTH * self.unit)

    @property
    def has_orthogonal_columns(self) -> bool:
        return isinstance(self.smooth.basis, Matern)

    def columns(self, block: Block) -> LevelColumns:
        rows, count = block.groups[self._place], self.axis.size
        predictors = np.tile(self.formula + np.arange(count), self.smooth.width)
        return LevelColumns(rows.codes, np.repeat(rows.values, count, axis=1), predictors, 1)

    def pymc_predictor(self, block: Block, effects: Any) -> Any:
        import pymc as pm

        X = pm.Data(self.named("X"), block.groups[self._place].values, dims=("row", self.named("basis")))
        return pm.math.dot(X, effects)


def _length_prior(basis: Matern) -> LogNormal:
    shortest, longest = np.log(basis.plausible)
    return LogNormal(float(shortest + longest) / 2, float(longest - shortest) / (2 * PRIOR_REACH))
