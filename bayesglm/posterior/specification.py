"""A model below the door: its design and priors, and what is worked out from them once."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..classical.estimate import Estimate, estimate
from ..classical.likelihood import Likelihood, likelihood_of
from ..classical.start import NullFit, null_fit, starting_point
from ..compute.arrays import Array
from ..design.build import Design, Regression
from ..linalg.qr import Factored, factor
from ..priors import Fixed
from ..priors.distributions import Positive
from ..terms.in_force import Priors
from ..terms.requested import Request
from .covariance import Covariance, covariances_of
from .default_priors import priors_in_force
from .density import Density


@dataclass(frozen=True)
class Description:
    """What a fit still knows of its model when the rows are left out."""

    regression: Regression
    priors: Priors
    n_rows: int
    n_dropped: int
    total_weight: float
    sds: Array  # of the design's columns

    @cached_property
    def covariances(self) -> list[Covariance]:
        return covariances_of(self.regression.groups, self.priors.groups, isinstance(self.priors.aux, Positive))


@dataclass(frozen=True)
class Specification:
    """`likelihood`, `estimate` and `density` are those of the model without its group terms."""

    design: Design
    basis: Factored
    null: NullFit
    priors: Priors

    @property
    def regression(self) -> Regression:
        return self.design.regression

    @cached_property
    def description(self) -> Description:
        design, basis = self.design, self.basis
        return Description(self.regression, self.priors, design.n_rows, design.n_dropped, basis.total_weight, basis.sds)

    @cached_property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.regression.family, self.basis, self.design.n_rows)

    @cached_property
    def start(self) -> Array:
        """Coefficients, in the orthonormal basis, at which every mean is in range."""
        return starting_point(self.likelihood, self.null)

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.likelihood, self.design.rows, self.null, self.start, self.priors.known_aux)

    @cached_property
    def density(self) -> Density:
        return Density(self.likelihood, self.priors)


def specify(design: Design, priors: Request | Priors) -> Specification:
    """`priors` are the user's request, or those that a saved fit had in force."""
    regression, aux = design.regression, priors.prior_aux if isinstance(priors, Request) else priors.aux
    if isinstance(aux, Fixed):
        regression = replace(regression, family=regression.family.with_known(aux.value))
    design = replace(design, regression=regression)
    basis = factor(design.rows, regression.formula.intercept)
    null = null_fit(regression.family, basis, design.n_rows, bool(regression.formula.offsets))
    if isinstance(priors, Request):
        priors = priors_in_force(priors, regression, basis, null)
    return Specification(design, basis, null, priors)
