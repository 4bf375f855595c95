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
from ..priors.in_force import Priors
from ..priors.requested import Request
from .default_priors import priors_in_force
from .density import Density


@dataclass(frozen=True)
class Specification:
    design: Design
    basis: Factored
    null: NullFit
    priors: Priors

    @property
    def recipe(self) -> Recipe:
        return self.design.recipe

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


def specify(design: Design, request: Request) -> Specification:
    recipe = design.recipe
    if isinstance(request.prior_aux, Fixed):
        recipe = replace(recipe, family=recipe.family.with_known(request.prior_aux.value))
    basis = factor(design.rows, recipe.formula.intercept)
    null = null_fit(recipe.family, basis, design.n_rows, bool(recipe.formula.offsets))
    return Specification(replace(design, recipe=recipe), basis, null, priors_in_force(request, recipe, basis, null))
