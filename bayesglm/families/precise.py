"""Any family that has a dispersion, with each row's divided by a known precision, as under R's `glm(weights=)`.

A known standard error s is the case of a Gaussian with sigma = 1 and the precision 1/s².
"""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.record import Record
from .wrapper import Wrapper


class Precise(Wrapper):
    def _for_base(self, aux: Any, record: Any) -> tuple[Any, Any]:
        """The base's `aux` and `trials`. This is plain arithmetic, so it serves PyMC too."""
        if not isinstance(record, Record):
            return aux, record
        pairs = zip(self.extra_parameters, aux if isinstance(aux, tuple) else [aux], strict=True)
        each = [
            value * record.precision ** (-1 / p.dispersion_power) if p.dispersion_power else value for p, value in pairs
        ]
        return tuple(each) if isinstance(aux, tuple) else each[0], record.trials

    @property
    def least_squares(self) -> bool:
        return self.base.least_squares

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.log_density(y, eta, *self._for_base(aux, trials))

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.score(y, eta, *self._for_base(aux, trials))

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        return self.base.parameter_scores(y, eta, *self._for_base(aux, trials))

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.information(eta, *self._for_base(aux, trials))

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        return self.base.joint_information(eta, *self._for_base(aux, trials))

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.deviance(y, eta, *self._for_base(aux, trials))

    def pearson(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.pearson(y, eta, *self._for_base(aux, trials))

    def residual(self, y: Array, eta: Array, trials: Any = 1) -> Array:
        return self.base.residual(y, eta, trials.trials if isinstance(trials, Record) else trials)

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.outcome_variance(eta, *self._for_base(aux, trials))

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.cdf(y, eta, *self._for_base(aux, trials))

    def cdf_below(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.cdf_below(y, eta, *self._for_base(aux, trials))

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        return self.base.log_tails(y, eta, *self._for_base(aux, trials))

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.random(rng, eta, *self._for_base(aux, trials))

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        return self.base.pymc(eta, *self._for_base(aux, trials))
