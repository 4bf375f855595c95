"""What the families share that wrap another, to allow for how its responses were recorded.

In place of `trials`, their methods take the rows' `Record`. Given plain trials, they are the family that they wrap.
"""

from collections.abc import Callable
from typing import Any

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..priors.distributions import Positive
from .exponential import Parts, as_exponential
from .general import General, Summary
from .parameter import Parameter

SHARED = (
    *("name", "links", "support", "means", "discrete", "has_trials", "outliers_make_modes"),
    *("aux_name", "dispersion_power", "exponential"),
)


class Wrapper(General):
    def __init__(self, base: General) -> None:
        self.base, self.link = base, base.link
        vars(self).update({name: getattr(base, name) for name in SHARED})

    @property
    def distribution(self) -> General:
        return self.base.distribution

    def unwrapped(self, eta: Array, aux: Any) -> tuple[General, Array, Any]:
        return self.base.unwrapped(eta, aux)

    def with_link(self, link: Any) -> General:
        return self.base.with_link(link)

    def without_known(self) -> General:
        """How rows were recorded belongs to a model, so another model starts from the base."""
        return self.base.without_known()

    # The exponential form, if the base has one.

    def natural(self, mu: Array, aux: Any = None) -> Parts:
        return as_exponential(self.distribution).natural(mu, aux)

    def statistic(self, y: Array) -> Parts:
        return as_exponential(self.distribution).statistic(y)

    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return as_exponential(self.distribution).log_partition(natural, aux, trials)

    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        return as_exponential(self.distribution).log_base(y, aux, trials)

    def exponential_form(self, y: Array, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        return as_exponential(self.distribution).exponential_form(y, natural, aux, trials)

    # The parameters.

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return self.base.extra_parameters

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        return self.base.default_prior(parameter, mean, sd)

    def first_guess(self, summary: Summary) -> Array:
        return self.base.first_guess(summary)

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        return self.base.null_predictor(rows_total, trials_total)

    # The response.

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return self.base.in_support(y, trials)

    def working(self, y: Array) -> Array:
        return self.base.working(y)

    def outcomes(self, y: Array) -> Array:
        return self.base.outcomes(y)

    def informs_mean(self, y: Array) -> Array:
        return self.base.informs_mean(y)

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return self.base.variance(mu, aux)

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return self.base.mean(eta, aux)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        return self.base.mean_derivative(eta, aux)

    @property
    def mean_is_linear(self) -> bool:
        return self.base.mean_is_linear

    @property
    def has_cdf(self) -> bool:
        return self.base.has_cdf

    # The shape of the likelihood.

    @property
    def concave(self) -> bool:
        return self.base.concave

    @property
    def plateau(self) -> int | None:
        return self.base.plateau

    def recession(self, block: Block) -> tuple[Array, Array]:
        return self.base.recession(block)
