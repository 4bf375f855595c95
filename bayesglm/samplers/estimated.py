"""Posteriors whose densities are unbiased estimates that read few rows (`thinning.py`), for the subsampled sampler."""

import numpy as np
from scipy.linalg import block_diag

from ..classical.conditional import Conditional
from ..compute.arrays import Array, finite_or_impossible
from ..families.taylor import kernel_of
from ..posterior.density import Posterior
from ..posterior.region import Region
from ..posterior.specification import Specification
from .base import Target
from .pilot import CHEAP
from .proposal import Proposal
from .thinning import Ball, Sums, ThinnedBlock

# The ball's radius, over that of a typical draw. A wider ball has looser bounds, and a narrower one leaves out more of
# the proposal's defensive tail.
RADIUS_MULTIPLE = 3

NO_GRADIENT = "An estimate has no gradient. It is for the independence sampler."


class EstimatedPosterior:
    """A target whose `log_density` is the log of an unbiased estimate, made afresh at each call."""

    def __init__(self, spec: Specification, centre: Array, spread: Array, rng: np.random.Generator) -> None:
        """`centre` is a point. `spread`, times its transpose, is the covariance of a move from it (see `Ball`)."""
        likelihood, kernel, layout = (
            spec.likelihood.with_dense_columns(),
            kernel_of(spec.regression.family),
            spec.layout,
        )
        assert kernel is not None
        self._posterior, self._likelihood, self._kernel, self._rng = spec.density, likelihood, kernel, rng
        self.dim, self.bounded = layout.dim, spec.density.bounded
        self.cost = CHEAP  # at least, since a pass has overheads. The first pass counts the rows that are read.
        self._sums: Sums | None = None

        typical_radius = np.sqrt(self.dim)
        radius = RADIUS_MULTIPLE * (typical_radius + 1)
        (gamma,), (extras,) = self._gamma_and_extras(centre[None])
        self._ball = ball = Ball(gamma, extras, radius * spread, (typical_radius / radius) ** 3)
        self._to_unit_ball = np.linalg.pinv(ball.axes)
        self._blocks = likelihood.distinct[0].derive(lambda block: [ThinnedBlock(block, likelihood, kernel, ball)])

    @classmethod
    def around(cls, spec: Specification, region: Region, rng: np.random.Generator) -> "EstimatedPosterior":
        """For a model whose priors are all fixed."""
        of_extras = np.eye(len(spec.layout.extras))[:, spec.layout.unknown_extras]
        return cls(spec, region.centre, block_diag(spec.density.to_gamma, of_extras) @ region.spread, rng)

    def _gamma_and_extras(self, points: Array) -> tuple[Array, Array]:
        theta, b = self._posterior.theta_and_b(points)
        return self._posterior.gamma(b), self._posterior.layout.extra_values(theta)

    def _moves(self, gamma: Array, extras: Array) -> Array:
        return np.hstack([gamma - self._ball.gamma, np.log(extras / self._ball.extras)])

    def approximate_log_density(self, points: Array) -> Array:
        """Leave out the thinned rows' remainders. The same pass sums their expansions, which every estimate needs."""
        likelihood, (gamma, extras) = self._likelihood, self._gamma_and_extras(points)
        value, sums = self._blocks.sum(lambda b: (likelihood.block_value(b.always_read, gamma, extras), b.sums()))
        self._sums = sums
        self.cost = max(likelihood.cost * sums.rows_read / likelihood.distinct[1], CHEAP)
        value += self._expansion(sums, self._moves(gamma, extras))
        return finite_or_impossible(value + self._posterior.log_prior(points))

    def log_density(self, points: Array) -> Array:
        if self._sums is None:
            self.approximate_log_density(points[:1])
        assert self._sums is not None
        likelihood, key = self._likelihood, int(self._rng.integers(2**63))
        gamma, extras = self._gamma_and_extras(points)
        distances = np.linalg.norm(self._moves(gamma, extras) @ self._to_unit_ball.T, axis=1)
        inside = distances <= 1
        near, far = (gamma[inside], extras[inside]), (gamma[~inside], extras[~inside])
        moves, shares = self._moves(*near), distances[inside] ** 3

        def of_block(thinned: ThinnedBlock, place: tuple[int, ...]) -> tuple[Array, Array]:
            estimates = thinned.log_estimates(moves, shares, np.random.default_rng([key, *place]))
            estimates += likelihood.block_value(thinned.always_read, *near)
            return estimates, likelihood.block_value(thinned.block, *far)

        value = np.empty(len(points))
        value[inside], value[~inside] = self._blocks.sum_by_place(of_block)
        value[inside] += self._expansion(self._sums, moves)
        return finite_or_impossible(value + self._posterior.log_prior(points))

    def _expansion(self, sums: Sums, moves: Array) -> Array:
        """The thinned rows' log likelihood without their remainders."""
        quadratic = sums.value + np.vecdot(moves, sums.gradient + moves @ sums.hessian / 2)
        at_centre = np.log(self._ball.extras)[None]
        moved = at_centre + moves[:, len(self._ball.gamma) :]
        rest = self._kernel.rest(sums.responses, moved) - self._kernel.rest(sums.responses, at_centre)
        return quadratic + rest @ sums.weights

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        raise TypeError(NO_GRADIENT)


class GivenTheta:
    """The same in the coordinates θ and u, where u is nearly standard normal whatever θ is."""

    def __init__(self, estimated: EstimatedPosterior, posterior: Posterior, conditional: Conditional) -> None:
        self._estimated, self._posterior, self._conditional = estimated, posterior, conditional
        self.dim, self.bounded, self._n_theta = estimated.dim, estimated.bounded, posterior.layout.n_theta
        self.cost = estimated.cost + conditional.cost

    def forward(self, points: Array) -> Array:
        theta, u = np.split(points, [self._n_theta], axis=1)
        return self._posterior.points(theta, self._conditional.b(theta, u))

    def log_density(self, points: Array) -> Array:
        value = self._estimated.log_density(self.forward(points))
        return finite_or_impossible(value + self._conditional.log_jacobian(points[:, : self._n_theta]))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        raise TypeError(NO_GRADIENT)


class Averaged:
    """The density of a target's first coordinates, estimated from one draw of the rest."""

    def __init__(self, whole: Target, of_rest: Proposal, rng: np.random.Generator) -> None:
        self._whole, self._of_rest, self._rng = whole, of_rest, rng
        self.dim, self.cost, self.bounded = whole.dim - of_rest.dim, whole.cost, whole.bounded

    def log_density(self, points: Array) -> Array:
        rest = self._of_rest.draw(len(points), self._rng)
        return self._whole.log_density(np.hstack([points, rest])) - self._of_rest.log_density(rest)

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        raise TypeError(NO_GRADIENT)
