"""Times to an event whose hazard is exp(η) times a smooth baseline that all rows share. So exp(β) is a hazard ratio.

The intercept sets the baseline's level. The family's extra parameters set its shape: their logs are the coefficients of
`baseline.py`, so that all are 1 if the hazard is constant.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError
from ..priors.distributions import LogNormal, Positive
from .base import Summary
from .baseline import Baseline
from .general import CustomDistribution
from .links import Link, Log
from .parameter import Parameter
from .weibull import HazardFamily, tails_of_hazard

TREND_WIDTH, BEND_WIDTH = 2.0, 0.5  # of the default priors for the log hazard's rise with log time, and for its bends
STEP = 1e-5  # of central differences in the linear predictor


class ProportionalHazards(HazardFamily):
    name = "proportional_hazards"

    def __init__(self, link: str | Link | None = None, *, baseline: Baseline | None = None) -> None:
        """A model gives it the baseline that suits its times."""
        super().__init__(link)
        self._baseline = baseline
        if type(self.link) is not Log:
            raise InputError("The proportional_hazards family takes only the log link.")

    @property
    def baseline(self) -> Baseline:
        assert self._baseline is not None
        return self._baseline

    @property
    def last_time(self) -> float:
        return self.baseline.last

    def without_known(self) -> "ProportionalHazards":
        return ProportionalHazards()

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return y > 0

    # The baseline's shape.

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        count = 0 if self._baseline is None else len(self._baseline.shapes)
        return tuple(Parameter(f"baseline_{j + 1}") for j in range(count))

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        return LogNormal(0, TREND_WIDTH if parameter == self.extra_parameters[0] else BEND_WIDTH)

    def first_guess(self, summary: Summary) -> Array:
        return np.ones(len(self.extra_parameters))

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        """The baseline's level is chosen to make it so."""
        return np.zeros(1)

    def _heights(self, aux: Any) -> Array:
        """With the narrow splines along a new last axis."""
        return self.baseline.heights(np.log(np.stack(aux, axis=-1)))

    def _summed(self, splines: Array, aux: Any) -> Array:
        heights = self._heights(aux)
        if splines.ndim == 2 and heights.shape[-2] == 1:  # the usual case, which is one matrix product
            return heights[..., 0, :] @ splines.T
        return np.vecdot(splines, heights)

    def _slopes(self, splines: Array, aux: Any) -> Array:
        """Those of that sum in the log of each parameter, shaped (parameters, draws, rows)."""
        heights = self._heights(aux).reshape(-1, self.baseline.size)
        return (self.baseline.shape_matrix[:, None] * heights) @ splines.T

    # The likelihood.

    def log_hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        return eta + np.log(self._summed(self.baseline.hazards(y), aux))

    def cumulative_hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        return np.exp(eta) * self._summed(self.baseline.cumulative(y), aux)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.log_hazard(y, eta, aux) - self.cumulative_hazard(y, eta, aux)

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        return tails_of_hazard(eta + np.log(self._summed(self.baseline.cumulative(y), aux)))

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return 1 + self.survival_score(y, eta, aux)

    def survival_score(self, y: Array, eta: Array, aux: Any) -> Array:
        return -self.cumulative_hazard(y, eta, aux)

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        hazards = self.baseline.hazards(y)
        shares = self._slopes(hazards, aux) / self._summed(hazards, aux)
        return tuple((shares + self.survival_parameter_scores(y, eta, aux))[:, None])

    def survival_parameter_scores(self, y: Array, eta: Array, aux: Any) -> Array:
        return -np.exp(eta) * self._slopes(self.baseline.cumulative(y), aux)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.ones_like(eta)

    # Predictions.

    def _moment(self, power: int, time: float, eta: Array, aux: Any) -> Array:
        """E[min(Y, time)^power], for the first power, or for the second with no limit on the time."""
        risk, last, heights, total = np.exp(eta), self.baseline.last, self._heights(aux), np.zeros(eta.shape)
        nodes, weights = self.baseline.quadrature(time)
        for node, weight, splines in zip(nodes, weights, self.baseline.cumulative(nodes), strict=True):
            total += weight * power * node ** (power - 1) * np.exp(risk * -(heights @ splines))
        if time <= last:
            return total
        rate, reached = risk * heights[..., -1], np.exp(-self.cumulative_hazard(np.array([last]), eta, aux))
        return total + reached / rate * (-np.expm1(-rate * (time - last)) if power == 1 else 2 * (last + 1 / rate))

    def restricted_mean(self, time: float, eta: Array, aux: Any) -> Array:
        return self._moment(1, time, eta, aux)

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return self._moment(1, np.inf, eta, aux)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        slope = (self.mean(eta + STEP, aux) - self.mean(eta - STEP, aux)) / (2 * STEP)
        return lambda change: slope * change

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self._moment(2, np.inf, eta, aux) - self.mean(eta, aux) ** 2

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return self.outcome_variance(np.log(mu), aux)

    def median(self, eta: Array, aux: Any) -> Array:
        return self.baseline.inverse(np.log(2) * np.exp(-eta), self._heights(aux))

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return -np.expm1(-self.cumulative_hazard(y, eta, aux))

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.baseline.inverse(rng.exponential(np.exp(-eta)), self._heights(aux))

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        def hazards(y: Any, eta: Any, *weights: Any) -> list[Any]:
            """The hazard, and the cumulative hazard."""
            pairs = zip(weights, self.baseline.shape_matrix, strict=True)
            heights = self.baseline.level * pm.math.exp(sum(w.log()[..., None] * shape for w, shape in pairs))
            return [eta.exp() * (heights * splines).sum(axis=-1) for splines in self.baseline.pymc(y)]

        def logp(*arguments: Any) -> Any:
            hazard, cumulative = hazards(*arguments)
            return pm.math.log(hazard) - cumulative

        def logcdf(*arguments: Any) -> Any:
            return pm.math.log1mexp(-hazards(*arguments)[1])

        def random(rng: np.random.Generator, eta: Array, *weights: Array) -> Array:
            return self.random(rng, eta, weights)

        weights = {parameter.name: value for parameter, value in zip(self.extra_parameters, aux, strict=True)}
        return CustomDistribution(logp, random, False, logcdf), {"eta": eta} | weights
