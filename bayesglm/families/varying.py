"""Any family, with some of its extra parameters given linear predictors of their own, as in `sigma ~ x`.

The first linear predictor is the mean's. Each other is the log of a parameter's positive form. A parameter that stays
constant may be confined to the range of its prior, and its positive form is then its odds within that range.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..priors.distributions import Positive
from .general import General
from .parameter import Parameter

MOST_LOG = 300.0  # of a positive form, so that its square is finite
LOG_STEP = 1e-5  # of central differences in a parameter's linear predictor
SHARED = ("name", "links", "support", "means", "discrete", "has_trials", "outliers_make_modes")


class Varying(General):
    def __init__(
        self, base: General, modelled: Sequence[str] = (), limits: Mapping[str, tuple[float, float]] | None = None
    ) -> None:
        self.base, self.link, self._limits = base, base.link, dict(limits or {})
        names = [parameter.name for parameter in base.extra_parameters]
        self._modelled = [names.index(name) for name in modelled]  # by position among the base's parameters
        self._constant = [j for j in range(len(names)) if j not in self._modelled]
        self.modelled, self.predictors = tuple(base.extra_parameters[j] for j in self._modelled), 1 + len(modelled)
        vars(self).update({name: getattr(base, name) for name in SHARED})

    @property
    def plain(self) -> General:
        return self.base

    @property
    def distribution(self) -> General:
        return self.base.distribution

    def unwrapped(self, eta: Array, aux: Any) -> tuple[General, Array, Any]:
        return self.base.unwrapped(*self._for_base(eta, aux))

    def with_link(self, link: Any) -> General:
        return self.base.with_link(link)

    def without_known(self) -> General:
        """Formulas and priors belong to a model, so another model starts from the base."""
        return self.base.without_known()

    def within(self, limits: Mapping[str, tuple[float, float]]) -> "Varying":
        return Varying(self.base, [parameter.name for parameter in self.modelled], limits)

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        """With limits of its own, a parameter's log is no longer that of a dispersion."""
        return tuple(
            replace(p, limits=self._limits[p.name], dispersion_power=0) if p.name in self._limits else p
            for p in (self.base.extra_parameters[j] for j in self._constant)
        )

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        return self.base.default_prior(parameter, mean, sd)

    def from_plain(self, intercept: Array, extras: Array) -> tuple[Array, Array]:
        """The intercepts and constants that match the base's. A constant outside its limits goes to their middle."""
        constants = []
        for j, own in zip(self._constant, self.extra_parameters, strict=True):
            value = self.base.extra_parameters[j].value(extras[j])
            constants.append(own.positive(value) if own.limits[0] < value < own.limits[1] else 1.0)
        return np.append(intercept, np.log(extras[self._modelled])), np.array(constants)

    # From this family's arguments to the base's.

    def _constants(self, aux: Any) -> list[tuple[int, Parameter, Array]]:
        values = aux if isinstance(aux, tuple) else [aux] * len(self._constant)
        return list(zip(self._constant, self.extra_parameters, values, strict=True))

    def _positive_forms(self, eta: Array, aux: Any) -> list[Array]:
        forms = dict(zip(self._modelled, np.exp(np.clip(eta[1:], -MOST_LOG, MOST_LOG)), strict=True))
        for j, own, value in self._constants(aux):
            forms[j] = self.base.extra_parameters[j].positive(own.value(value)) if own.name in self._limits else value
        return [forms[j] for j in range(len(forms))]

    def base_values(self, values: Array) -> list[Array | int]:
        """For each of the base's parameters: its positive form from this family's values, or its linear predictor."""
        each: dict[int, Array | int] = {j: 1 + number for number, j in enumerate(self._modelled)}
        for column, (j, own) in enumerate(zip(self._constant, self.extra_parameters, strict=True)):
            value = values[..., column]
            each[j] = self.base.extra_parameters[j].positive(own.value(value)) if own.name in self._limits else value
        return [each[j] for j in range(len(each))]

    def _for_base(self, eta: Array, aux: Any) -> tuple[Array, Any]:
        forms = self._positive_forms(eta, aux)
        return eta[:1], tuple(forms) if len(forms) > 1 else forms[0]

    # The likelihood.

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.log_density(y, *self._for_base(eta, aux), trials)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        """The short cuts of an exponential family may count on its parameters being the same in every row."""
        if self._modelled and self.base.exponential:
            return super().log_likelihood(block, eta, aux)
        return self.base.log_likelihood(block, *self._for_base(eta, aux))

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        arguments = y, *self._for_base(eta, aux), trials
        of_parameters = self.base.parameter_scores(*arguments) if self._modelled else ()
        return np.concatenate([self.base.score(*arguments), *(of_parameters[j] for j in self._modelled)])

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        return self._of_constants(self.base.parameter_scores(y, *self._for_base(eta, aux), trials), eta, aux)

    def _of_constants(self, scores: tuple[Array, ...], eta: Array, aux: Any) -> tuple[Array, ...]:
        """From the scores of all the base's parameters. A constant with limits of its own has another log."""
        forms, parameters = self._positive_forms(eta, aux), self.base.extra_parameters
        return tuple(
            scores[j] * (own.slope(value) / parameters[j].slope(forms[j])) for j, own, value in self._constants(aux)
        )

    def likelihood_and_all_scores(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array, Array]:
        arguments = block.y, *self._for_base(eta, aux), block.given
        of_parameters = self.base.parameter_scores(*arguments)
        score = np.concatenate([self.base.score(*arguments), *(of_parameters[j] for j in self._modelled)])
        summed = [own[0] @ block.weights for own in self._of_constants(of_parameters, eta, aux)]
        return self.log_likelihood(block, eta, aux), score, np.column_stack(summed)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if not self._modelled:
            return self.base.information(*self._for_base(eta, aux), trials)
        kept = [0, *(1 + j for j in self._modelled)]
        return self.base.joint_information(*self._for_base(eta, aux), trials)[np.ix_(kept, kept)]

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return self.base.in_support(y, trials)

    def in_range(self, eta: Array) -> Array:
        return self.base.in_range(eta[:1])

    @property
    def plateau(self) -> int | None:
        return self.base.plateau

    def working(self, y: Array) -> Array:
        return self.base.working(y)

    def informs_mean(self, y: Array) -> Array:
        return self.base.informs_mean(y)

    # Predictions.

    def variance(self, mu: Array, aux: Any = None) -> Array:
        raise NotImplementedError("It depends on the other linear predictors too. Use outcome_variance.")

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return self.base.mean(*self._for_base(eta, aux))

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        through_mean = self.base.mean_derivative(*self._for_base(eta, aux))
        steps = LOG_STEP * np.eye(len(eta))[1:, :, None, None]
        slopes = [(self.mean(eta + step, aux) - self.mean(eta - step, aux)) / (2 * LOG_STEP) for step in steps]
        return lambda change: through_mean(change[:1]) + sum(s * own for s, own in zip(slopes, change[1:], strict=True))

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.outcome_variance(*self._for_base(eta, aux), trials)

    @property
    def has_cdf(self) -> bool:
        return self.base.has_cdf

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.cdf(y, *self._for_base(eta, aux), trials)

    def cdf_below(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.cdf_below(y, *self._for_base(eta, aux), trials)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.random(rng, *self._for_base(eta, aux), trials)

    def random_as_recorded(self, rng: np.random.Generator, eta: Array, aux: Any, trials: Any) -> Array:
        return self.base.random_as_recorded(rng, *self._for_base(eta, aux), trials)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        """With formulas, `eta` is a list of the linear predictors."""
        mean, *others = eta if self._modelled else [eta]
        values = {j: value for j, _, value in self._constants(aux)}
        values |= {j: p.pymc_value(own) for j, p, own in zip(self._modelled, self.modelled, others, strict=True)}
        ordered = tuple(values[j] for j in range(len(values)))
        return self.base.pymc(mean, ordered if len(ordered) > 1 else ordered[0], trials)
