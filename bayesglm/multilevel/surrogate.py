"""A normal likelihood that stands in for the real one, under which b given θ is normal too.

It is IRLS's working model. For least squares it is the real one; otherwise samplers use it only to choose their
coordinates.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..compute.arrays import Array
from .density import JointDensity
from .elimination import Triangle

MOST_STEPS = 100


class Surrogate:
    """Each row's log likelihood is τ × (pull × e − weight × e²/2), where e is its share of [X Z] b.

    τ is 1 at the θ given here, and follows the dispersion. A Student prior is replaced by the normal one that has
    its gradient at `b`.
    """

    def __init__(self, density: JointDensity, theta: Array, b: Array, weight: Array, pull: Array) -> None:
        self.density, self._aux, self.by_row = density, density.aux(theta[None])[0, 0], np.array([weight, pull])
        block, w = density.block, weight * density.block.weights
        scaled = sparse.csr_array((density.Zt.data * w[density.Zt.indices], density.Zt.indices, density.Zt.indptr))
        side = sparse.csr_array(scaled @ block.X)
        parts = [[sparse.csr_array((block.X.T * w) @ block.X), side.T], [side, scaled @ density.Z]]
        self._information = Triangle.read(density.plan, sparse.block_array(parts, format="csr"))
        self._pull = density.summed(pull[None])

        priors = density.priors
        weighted = density.to_x.T * priors.precision(density.x(b)) * (not density.flat)
        self._common, self._prior_pull = weighted @ density.to_x, weighted @ (priors.t[1] - density.origin)

    def tau(self, theta: Array) -> Array:
        return (self._aux / self.density.aux(theta)[:, 0]) ** (self.density.family.dispersion_power or 0)

    def given(self, theta: Array, inverse_roots: list[Array]) -> tuple[Triangle, Array]:
        """U and c, such that b = U⁻¹(c + z) for a standard normal z."""
        tau = self.tau(theta)
        factor = self._information.factored(tau, self._common, [root.mT @ root for root in inverse_roots])
        pull = tau[:, None] * self._pull
        pull[:, : self.density.common] += self._prior_pull
        return factor, factor.solve_transposed(pull)


def working_rows(density: JointDensity, theta: Array, eta: Array, shares: Array) -> tuple[Array, Array]:
    """Each row's weight and pull, averaged with `shares` over linear predictors shaped (1, count, rows)."""
    block, family, aux = density.block, density.family, density.aux(theta[None])
    weight = shares @ family.information(eta, aux, block.trials)[0]
    score = shares @ family.score(block.y, eta, aux, block.trials)[0]
    return weight, score + weight * (shares @ eta[0] - block.offset)


def surrogate_at(density: JointDensity, theta: Array, b: Array) -> Surrogate:
    return Surrogate(density, theta, b, *working_rows(density, theta, density.predictor(b[None]), np.ones(1)))


@dataclass(frozen=True)
class Mode:
    """The mode of b for one θ."""

    b: Array
    value: float
    surrogate: Surrogate
    factor: Triangle
    converged: bool


def conditional_mode(density: JointDensity, theta: Array, start: Array, tolerance: float = 1e-13) -> Mode:
    """Penalised IRLS, with steps halved until the density rises."""
    roots = density.inverse_roots(theta[None])

    def value_at(b: Array) -> float:
        return (density.likelihood(theta[None], b[None])[0] + density.log_prior(theta[None], roots, b[None]))[0]

    b, value = start, value_at(start)
    for _ in range(MOST_STEPS):
        surrogate = surrogate_at(density, theta, b)
        factor, centre = surrogate.given(theta[None], roots)
        here, step = (b, value, surrogate, factor), factor.solve(centre)[0] - b
        decrement = np.sum(factor.times(step[None]) ** 2)
        if not decrement >= tolerance:
            return Mode(*here, bool(decrement < tolerance))
        for _ in range(40):
            # Near the top a gain is lost in the value's rounding.
            if (new := value_at(b + step)) > value or (decrement < 1e-6 and np.isfinite(new)):
                break
            step = step / 2
        else:
            break
        b, value = b + step, new
    return Mode(*here, bool(decrement < 1e-7))


def smoothed(mode: Mode, theta: Array, rng: np.random.Generator) -> Surrogate:
    """Average each row's weight and score over its linear predictor's spread, in a few damped rounds.

    With few rows to a level the posterior is skewed, and its mode is a poor guide to its mean and spread.
    """
    surrogate, density = mode.surrogate, mode.surrogate.density
    if density.bounded or density.family.least_squares:
        return surrogate
    nodes, shares = np.polynomial.hermite_e.hermegauss(7)
    roots, z = density.inverse_roots(theta[None]), rng.standard_normal((48, density.size))
    for _ in range(6):
        factor, centre = surrogate.given(theta[None], roots)
        eta = density.predictor(factor.solve(np.vstack([centre, centre + z])))
        spread = np.minimum(np.sqrt(np.mean((eta[0, 1:] - eta[0, 0]) ** 2, axis=0)), 1.5 * density.spec.null.link_scale)
        rows = working_rows(density, theta, eta[:, :1] + nodes[:, None] * spread, shares / shares.sum())
        if not np.isfinite(rows).all():
            return mode.surrogate
        surrogate = Surrogate(density, theta, mode.b, *(surrogate.by_row + rows) / 2)
    return surrogate
