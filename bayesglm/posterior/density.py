"""The log posterior in NumPy, for many points at once."""

import numpy as np

from ..classical.irls import Quadratic, root_of, with_aux
from ..classical.likelihood import Likelihood
from ..compute.arrays import Array
from ..linalg.qr import triangle
from ..priors.distributions import Positive
from ..terms.in_force import Priors


class Density:
    """A point holds the priors' coordinates x, predictor by predictor, and then log aux if that is unknown.

    These are the PyMC model's unconstrained variables; with groups, theirs follow. Densities include the Jacobian
    and omit constants.
    """

    def __init__(self, likelihood: Likelihood, priors: Priors) -> None:
        self.likelihood, self.priors = likelihood, priors
        self.aux_prior = priors.aux if isinstance(priors.aux, Positive) else None
        self.size = priors.predictors * len(priors.unit)
        self.dim = self.size + (self.aux_prior is not None)
        self.cost, self.bounded = likelihood.cost, likelihood.family.bounded
        self.to_gamma = np.kron(np.eye(priors.predictors), likelihood.basis.R @ priors.to_beta)

    def aux(self, points: Array) -> Array:
        if self.aux_prior is None:
            return np.full(points.shape[:-1], self.priors.known_aux or 1.0)
        return np.exp(points[..., self.size])

    def beta(self, points: Array) -> Array:
        """Coefficients in the data's units, shaped (..., predictors, columns)."""
        x = points[..., : self.size].reshape(-1, len(self.priors.unit))
        return (x @ self.priors.to_beta.T).reshape(*points.shape[:-1], self.priors.predictors, -1)

    def point(self, beta: Array, aux: Array | float) -> Array:
        """The inverse of `beta` and `aux`."""
        x = (beta @ self.priors.from_beta.T).reshape(*beta.shape[:-2], self.size)
        return x if self.aux_prior is None else np.concatenate([x, np.log(aux)[..., None]], axis=-1)

    def log_prior(self, points: Array) -> Array:
        value = self.priors.log_density(points[:, : self.size])
        return value if self.aux_prior is None else value + self.aux_prior.log_density(points[:, -1])

    def log_density(self, points: Array) -> Array:
        gamma = points[:, : self.size] @ self.to_gamma.T
        return finite_or_impossible(self.likelihood.value(gamma, self.aux(points)) + self.log_prior(points))

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        x, free_aux = points[:, : self.size], self.aux_prior is not None
        value, score, aux_score = self.likelihood.value_and_score(x @ self.to_gamma.T, self.aux(points), free_aux)
        gradient = score @ self.to_gamma + self.priors.gradient(x)
        if self.aux_prior is not None:
            gradient = np.column_stack([gradient, aux_score + self.aux_prior.gradient(points[:, -1])])
        return finite_or_impossible(value + self.log_prior(points)), gradient

    def expand(self, point: Array, aux: float | None = None, barrier: float = 0.0) -> Quadratic:
        """One pass of penalised IRLS: over the coefficients alone if `aux` is given."""
        x, aux_prior = point[: self.size], self.aux_prior if aux is None else None
        aux = float(self.aux(point)) if aux is None else aux
        local = self.likelihood.expansion(self.to_gamma @ x, aux, aux_prior is not None, barrier)
        # Stacking the two roots, and not adding their squares, keeps the digits of ill-conditioned columns.
        stacked = np.vstack([root_of(local.information) @ self.to_gamma, np.diag(np.sqrt(self.priors.precision(x)))])
        value = local.value + float(self.priors.log_density(x))
        gradient = local.score @ self.to_gamma + self.priors.gradient(x)
        if aux_prior is None:
            return Quadratic(value, gradient, triangle(stacked))
        # Integrating each coefficient out gives back half a power of the dispersion. Without that allowance
        # the joint mode would sit in the neck of the funnel, or at zero if the fit can be exact.
        allowance = 0.5 * (self.likelihood.family.dispersion_power or 0) * self.likelihood.size
        u = point[-1]
        below, here, above = aux_prior.gradient(u + np.array([-1e-4, 0, 1e-4]))
        coefficients = Quadratic(value + aux_prior.log_density(u) + allowance * u, gradient, triangle(stacked))
        curvature = local.aux_information + (below - above) / 2e-4
        return with_aux(coefficients, local.aux_score + here + allowance, curvature)


def finite_or_impossible(value: Array) -> Array:
    return np.where(np.isfinite(value), value, -np.inf)
