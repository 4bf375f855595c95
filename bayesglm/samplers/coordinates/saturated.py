"""The posterior of a model with a dispersion and few residual degrees of freedom, in coordinates that leave no funnel.

With about as many columns as rows, the data hardly limit the dispersion, and the coefficients' spread shrinks and grows
with it. In IRLS's working model the data count τ = dispersion₀ / dispersion times, and one basis makes both their
precision and the priors' diagonal. In that basis, for each dispersion,

    precision = τ × the data's + the priors',    coefficient = centre(τ) + u / √precision.

If the working model were exact, u would be standard normal and independent of the dispersion. The real density and the
Jacobian are used, so its error costs only speed.
"""

import numpy as np
from scipy.special import expit

from ...compute.arrays import Array, finite_or_impossible
from ...compute.blocks import joined
from ...families.links import Log
from ...linalg.factor import DenseFactor
from ...linalg.qr import inverse_of_triangle
from ...posterior.specification import Specification
from ..base import Warp
from .stretch import Stretch, stretched

# The log dispersion has variance 2 / df, and pulls on every coefficient. One whitening copes until the residual degrees
# of freedom are fewer than this share of the coefficients.
FEW_DF = 0.5


def nearly_saturated(spec: Specification) -> bool:
    """Whether these coordinates are needed, and suit.

    Least squares has samplers that integrate the funnel out. A likelihood that is not concave, or a heavy-tailed prior,
    gives the coefficients plateaus or long tails, which the working model cannot follow.
    """
    layout, family, found = spec.layout, spec.regression.family, spec.estimate
    one_dispersion = layout.n_theta == 1 and not layout.learnt and bool(layout.dispersion_powers[0])
    if not one_dispersion or family.least_squares or not family.concave or spec.density.prior.heavy.any():
        return False
    return (
        family.exponential
        and family.distribution is family
        and found.residual_df < FEW_DF * spec.likelihood.size
        and not found.obstacle
    )


class Saturated:
    """A point holds θ, which is the log of the family's parameter, and then u."""

    def __init__(self, spec: Specification, theta: Array) -> None:
        """Dispersion₀ is that at `theta`. The working model is taken at the MLE, on which the funnel closes."""
        posterior, removable = spec.density, _has_removable_walls(spec)
        self._warp: Warp = OffTheWalls(spec) if removable else Stretch.none(posterior.dim)
        self._target = stretched(posterior, self._warp)
        self.dim, self.bounded = posterior.dim, posterior.bounded and not removable
        self.cost = posterior.cost + 4 * posterior.size**2
        self._theta, self._power = theta, spec.layout.dispersion_powers[0]

        prior, gamma = posterior.prior, spec.estimate.gamma
        root = DenseFactor.of(spec.likelihood.expansion(gamma, spec.layout.extra_values(theta)).information.common).root
        Q, R = np.linalg.qr(np.vstack([root @ posterior.to_gamma, np.diag(1 / prior.scale)]))
        rotation = np.linalg.svd(Q[: len(root)])[2].T
        of_data, of_priors = np.split(Q @ rotation, [len(root)])
        self._to_scaled, self._from_scaled = inverse_of_triangle(R) @ rotation, rotation.T @ R
        self._data_precision, self._prior_precision = np.sum(of_data**2, axis=0), np.sum(of_priors**2, axis=0)
        self._data_score, self._prior_score = (root @ gamma) @ of_data, (prior.loc / prior.scale) @ of_priors

    def _given(self, theta: Array) -> tuple[Array, Array, Array]:
        """τ, and the centre and precision of the coefficients in the basis."""
        tau = np.exp(self._power * (self._theta - theta))
        precision = tau * self._data_precision + self._prior_precision
        return tau, (tau * self._data_score + self._prior_score) / precision, precision

    def forward(self, points: Array) -> Array:
        """To the posterior's own points."""
        return self._warp.forward(self._unwhitened(points))

    def _unwhitened(self, points: Array) -> Array:
        theta, u = points[:, :1], points[:, 1:]
        _, centre, precision = self._given(theta)
        return np.hstack([(centre + u / np.sqrt(precision)) @ self._to_scaled.T, theta])

    def backward(self, points: Array) -> Array:
        scaled, theta = np.split(self._warp.backward(points), [-1], axis=1)
        _, centre, precision = self._given(theta)
        return np.hstack([theta, (scaled @ self._from_scaled.T - centre) * np.sqrt(precision)])

    def log_density(self, points: Array) -> Array:
        log_jacobian = -0.5 * np.log(self._given(points[:, :1])[2]).sum(axis=1)
        return finite_or_impossible(self._target.log_density(self._unwhitened(points)) + log_jacobian)

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        theta, u = points[:, :1], points[:, 1:]
        tau, centre, precision = self._given(theta)
        value, gradient = self._target.value_and_gradient(self._unwhitened(points))
        in_basis, sd = gradient[:, :-1] @ self._to_scaled, precision**-0.5

        # τ moves the centre, the spread and the Jacobian.
        data_share = tau * self._data_precision / precision
        movement = tau * self._data_score / precision - data_share * (centre + u * sd / 2)
        in_log_tau = np.sum(in_basis * movement - data_share / 2, axis=1)
        in_theta = gradient[:, -1] - self._power * in_log_tau
        return finite_or_impossible(value + np.log(sd).sum(axis=1)), np.column_stack([in_theta, in_basis * sd])


def _has_removable_walls(spec: Specification) -> bool:
    """Whether each row's linear predictor has a wall on one side, and can move while the others stay."""
    family, rows = spec.regression.family, spec.design.rows
    walled = np.isfinite(family.bounds).sum() == 1 or (isinstance(family.link, Log) and not family.bounded)
    return bool(walled and rows.in_memory and spec.basis.rank == spec.design.n_rows)


class OffTheWalls:
    """A `Warp` that keeps each row's linear predictor η away from a wall, against which trajectories would diverge.

    It rests on g(t) = log₂(1 + 4^(t − 1)), which is positive, and has the value and slope of t at 1.

    - Under the inverse link the wall is a bound. Then t is η's distance from it, over that at the MLE, and becomes g.
    - Under the log link a gamma's log density falls as −exp(−η). Then t = 1 − (η − its MLE) / 2 becomes 1 + ln g, which
      makes that fall quadratic.

    The rows move separately, so the Jacobian determinant is the product of their slopes.
    """

    def __init__(self, spec: Specification) -> None:
        density, block, family = spec.density, joined(spec.basis.rows, ""), spec.regression.family
        at_mle, self._logged = spec.estimate.predictor(block)[0], not family.bounded
        at_zero = at_mle + 2 if self._logged else next(filter(np.isfinite, family.bounds))  # η where t is 0
        unit = at_mle - at_zero
        self.pivots = np.arange(density.size)
        self._to_t = np.pad(block.X @ density.to_gamma / unit[:, None], [(0, 0), (0, 1)])  # θ has no part in it
        self._origin = (block.offset - at_zero) / unit
        self._from_t = np.linalg.pinv(self._to_t)

    def _t(self, y: Array) -> Array:
        return y @ self._to_t.T + self._origin

    def _moved(self, t: Array) -> tuple[Array, Array, Array]:
        """What t becomes, the slope of that, and the derivative of the slope's log."""
        exponent = np.log(4) * (t - 1)
        g, share = np.logaddexp(0, exponent) / np.log(2), expit(exponent)
        slope, bend = 2 * share, np.log(4) * (1 - share)
        return (1 + np.log(g), slope / g, bend - slope / g) if self._logged else (g, slope, bend)

    def forward(self, y: Array) -> Array:
        t = self._t(y)
        return y + (self._moved(t)[0] - t) @ self._from_t.T

    def backward(self, points: Array) -> Array:
        moved = self._t(points)
        g = np.exp(moved - 1) if self._logged else moved
        t = 1 + (g + np.log2(-np.expm1(-np.log(2) * g))) / 2
        return points + (t - moved) @ self._from_t.T

    def log_jacobian(self, y: Array) -> Array:
        return np.log(self._moved(self._t(y))[1]).sum(axis=-1)

    def chain_rule(self, y: Array, gradient: Array) -> Array:
        _, slope, bend = self._moved(self._t(y))
        return gradient + ((gradient @ self._from_t) * (slope - 1) + bend) @ self._to_t
