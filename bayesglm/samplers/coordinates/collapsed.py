"""θ's own density, where least squares and normal priors let the coefficients be integrated out exactly."""

import numpy as np

from ...classical.conditional import Conditional
from ...classical.marginal import Mode
from ...classical.working import WorkingModel
from ...compute.arrays import Array, finite_or_impossible
from ...compute.threads import in_batches
from ...posterior.density import Posterior

# Where the effects can fit every row, sigma may be tiny, and the density is then the difference of two vast terms.
# Beyond this size, and far beyond theirs at the mode, rounding is all that is left. Next to no mass lies there.
MOST_GAIN, MOST_GROWTH = 1e11, 1e3


class Collapsed:
    bounded = False

    def __init__(self, posterior: Posterior, mode: Mode) -> None:
        self._posterior, self._model = (
            posterior,
            WorkingModel.about(posterior, mode.theta, posterior.origin_for(mode.b)),
        )
        self._conditional = Conditional(self._model)
        self.dim, self.cost = posterior.layout.n_theta, self._conditional.cost
        self._most_gain = max(MOST_GAIN, MOST_GROWTH * self._conditional.gain(mode.theta[None])[0])

    def log_density(self, points: Array) -> Array:
        gain = self._conditional.gain(points)
        return finite_or_impossible(np.where(gain < self._most_gain, self._model.at_origin(points)[0] + gain, np.nan))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        raise TypeError("It is for the independence sampler, which needs no gradient.")

    def with_coefficients(self, theta: Array, rng: np.random.Generator) -> Array:
        """The posterior's own points, with the coefficients drawn directly."""
        key = rng.integers(2**63)  # each batch has a stream of its own, so that threads change no draw

        def of_batch(rows: Array) -> Array:
            u = np.random.default_rng([key, rows[0]]).standard_normal((len(rows), self._posterior.size))
            return self._posterior.points(theta[rows], self._conditional.b(theta[rows], u))

        return in_batches(of_batch, np.arange(len(theta)), self._conditional.batch)
