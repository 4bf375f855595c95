"""Times to an event whose hazard is a power of time: P(Y > y) = exp(−(y / scale)^shape). η is the log of the scale."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gamma, gammainc

from ..compute.arrays import Array
from ..priors.distributions import LogNormal, Positive
from .distribution import diagonal
from .general import Summary
from .hazard import HazardFamily, tails_of_hazard
from .parameter import Parameter

SHAPE_WIDTH = 1.5  # of the default prior for the log of the shape, which so covers shapes from 0.05 to 20
SHAPE_INFORMATION = np.pi**2 / 6 + (1 - np.euler_gamma) ** 2  # of one event, in the log of the shape


class Weibull(HazardFamily, built_in=True):
    name = "weibull"

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("shape"),)

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        """It is centred on a constant hazard."""
        return LogNormal(0, SHAPE_WIDTH)

    def first_guess(self, summary: Summary) -> Array:
        """The shape is roughly the reciprocal of the coefficient of variation."""
        return np.array([summary.mean / summary.sd])

    def _log_hazard_so_far(self, y: Array, eta: Array, shape: Array) -> Array:
        """The log of the cumulative hazard."""
        return shape * (np.log(np.maximum(y, 0)) - eta)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.log_hazard(y, eta, aux) - self.cumulative_hazard(y, eta, aux)

    def log_hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        return self._log_hazard_so_far(y, eta, aux) + (np.log(aux) - np.log(y))

    def cumulative_hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        return np.exp(self._log_hazard_so_far(y, eta, aux))

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        return tails_of_hazard(self._log_hazard_so_far(y, eta, aux))

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.survival_score(y, eta, aux) - aux

    def survival_score(self, y: Array, eta: Array, aux: Any) -> Array:
        return aux * self.cumulative_hazard(y, eta, aux)

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        return 1 + self._log_hazard_so_far(y, eta, aux) + self.survival_parameter_scores(y, eta, aux)

    def survival_parameter_scores(self, y: Array, eta: Array, aux: Any) -> Array:
        z = self._log_hazard_so_far(y, eta, aux)
        return -z * np.exp(z)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return aux**2 * np.ones_like(eta)

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        matrix = diagonal(self.information(eta, aux), SHAPE_INFORMATION)
        matrix[0, 1] = matrix[1, 0] = -aux * (1 - np.euler_gamma)
        return matrix

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return np.exp(eta) * gamma(1 + 1 / aux)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        slope = self.mean(eta, aux)
        return lambda change: slope * change

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return self.response_variance(mu * gamma(1 + 1 / aux), aux)

    def response_variance(self, mean: Array, aux: Any = None) -> Array:
        return mean**2 * (gamma(1 + 2 / aux) / gamma(1 + 1 / aux) ** 2 - 1)

    def median(self, eta: Array, aux: Any) -> Array:
        return np.exp(eta + np.log(np.log(2)) / aux)

    def restricted_mean(self, time: float, eta: Array, aux: Any) -> Array:
        return self.mean(eta, aux) * gammainc(1 / aux, self.cumulative_hazard(np.asarray(time), eta, aux))

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.exp(self.log_tails(y, eta, aux)[0])

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.exp(eta) * rng.weibull(aux * np.ones_like(eta))

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Weibull, {"alpha": aux, "beta": self.link.pymc_inverse(eta)}
