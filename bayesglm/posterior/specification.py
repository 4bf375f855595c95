"""A model below the door: its design and priors, and what is worked out from them once."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..arrays import Array
from ..classical.estimate import Estimate, estimate
from ..classical.likelihood import Likelihood, likelihood_of
from ..classical.qr import Factored, factor
from ..classical.start import NullFit, null_fit, starting_point
from ..design.build import Design, Recipe
from ..priors import Fixed
from ..priors.distributions import Positive
from ..priors.in_force import Priors
from ..priors.requested import Request
from .covariance import Covariance, covariances_of
from .default_priors import priors_in_force
from .density import Density


@dataclass(frozen=True)
class Outline:
    """What a fit still knows of its model when the rows are left out."""

    recipe: Recipe
    priors: Priors
    n_rows: int
    n_dropped: int
    total_weight: float
    sds: Array  # of the design's columns

    @cached_property
    def covariances(self) -> list[Covariance]:
        return covariances_of(self.recipe.groups, self.priors.groups, isinstance(self.priors.aux, Positive))


@dataclass(frozen=True)
class Specification:
    """`likelihood`, `estimate` and `density` are those of the model without its group terms."""

    design: Design
    basis: Factored
    null: NullFit
    priors: Priors

    @property
    def recipe(self) -> Recipe:
        return self.design.recipe

    @cached_property
    def outline(self) -> Outline:
        design, basis = self.design, self.basis
        return Outline(self.recipe, self.priors, design.n_rows, design.n_dropped, basis.total_weight, basis.sds)

    @cached_property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.recipe.family, self.basis, self.design.n_rows)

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
    recipe, aux = design.recipe, priors.prior_aux if isinstance(priors, Request) else priors.aux
    if isinstance(aux, Fixed):
        recipe = replace(recipe, family=recipe.family.with_known(aux.value))
    design = replace(design, recipe=recipe)
    basis = factor(design.rows, recipe.formula.intercept)
    null = null_fit(recipe.family, basis, design.n_rows, bool(recipe.formula.offsets))
    if isinstance(priors, Request):
        priors = priors_in_force(priors, recipe, basis, null)
    return Specification(design, basis, null, priors)
