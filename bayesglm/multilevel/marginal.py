"""The density of θ with the coefficients integrated out, and its mode."""

from abc import ABC, abstractmethod

import numpy as np

from ..compute.arrays import Array
from ..compute.threads import in_batches
from ..posterior.density import finite_or_impossible
from .density import JointDensity
from .surrogate import Mode, conditional_mode, surrogate_at

STEP = 1e-3  # of central differences in θ
REACH = 25.0  # how far a search may take θ from its start
BATCH = 2**17  # numbers in the factors that are worked on at once


class Marginal(ABC):
    bounded = False

    def __init__(self, density: JointDensity) -> None:
        self.density, self.dim, self.cost = density, len(density.start), density.plan.cost
        self._b = np.zeros(density.size)

    @abstractmethod
    def log_density(self, points: Array) -> Array:
        """Up to a constant."""

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """θ has few elements, so differences cost about what the exact gradient would."""
        moves = STEP * np.vstack([np.zeros(self.dim), np.eye(self.dim), -np.eye(self.dim)])
        values = self.log_density((points[:, None] + moves).reshape(-1, self.dim)).reshape(len(points), -1)
        return values[:, 0], (values[:, 1 : self.dim + 1] - values[:, self.dim + 1 :]) / (2 * STEP)

    def coefficients(self, theta: Array, tolerance: float = 1e-13) -> Mode:
        """Each search starts where the last one ended."""
        mode = conditional_mode(self.density, theta, self._b, tolerance)
        self._b = mode.b if mode.converged else self._b
        return mode

    def mode(self, start: Array, tolerance: float, tether: float = 0.0) -> tuple[Array, bool]:
        """The maximum, and whether it was reached. `tether` is the precision of a pull towards the start."""
        from scipy.optimize import minimize

        def loss(theta: Array) -> tuple[float, Array]:
            (value,), (gradient,) = self.value_and_gradient(theta[None])
            if not np.isfinite([value, *gradient]).all():
                return height + 1e3 * (1 + np.sum((theta - start) ** 2)), 2e3 * (theta - start)
            return tether / 2 * np.sum((theta - start) ** 2) - value, tether * (theta - start) - gradient

        if not self.dim:
            return start, True
        height = -self.log_density(start[None])[0]
        # The first step is as long as the gradient, which grows with the rows; here it is kept to about 1.
        unit = 1 / np.sqrt(max(np.linalg.norm(loss(start)[1]), 1))

        def scaled(move: Array) -> tuple[float, Array]:
            value, gradient = loss(start + unit * move)
            return value - height, unit * gradient

        options = {"gtol": tolerance * unit, "ftol": 1e-13, "maxiter": 200, "maxcor": 30}
        bounds = [(-REACH / unit, REACH / unit)] * self.dim
        found = minimize(scaled, np.zeros(self.dim), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return start + unit * found.x, bool(np.abs(found.jac).max() < max(tolerance, 0.05) * unit)

    def spread(self, theta: Array) -> Array:
        """A root of the inverse curvature, with no scale above 1.5: a log sd has a long, straight left tail."""
        if not self.dim:
            return np.zeros((0, 0))
        gradients = self.value_and_gradient(theta + 0.02 * np.vstack([np.zeros(self.dim), np.eye(self.dim)]))[1]
        curvature = np.nan_to_num((gradients[0] - gradients[1:]) / 0.02, posinf=0, neginf=0)
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        return vectors / np.sqrt(np.maximum(values, 1.5**-2))


class Exact(Marginal):
    """Least squares with normal or flat priors."""

    def __init__(self, density: JointDensity) -> None:
        super().__init__(density)
        self.surrogate = surrogate_at(density, density.start, self._b)
        weight, pull = self.surrogate.by_row
        self._squares = density.block.weights @ (pull**2 / weight)
        self._batch = max(int(BATCH // density.plan.numbers), 1)

    def log_density(self, points: Array) -> Array:
        density, count = self.density, self.density.spec.basis.total_weight

        def of_batch(theta: Array) -> Array:
            roots, tau = density.inverse_roots(theta), self.surrogate.tau(theta)
            factor, centre = self.surrogate.given(theta, roots)
            misfit = tau * self._squares - np.vecdot(centre, centre) - count * np.log(tau)
            return density.theta_prior(theta) + density.log_volume(roots) - factor.log_determinant - misfit / 2

        return finite_or_impossible(in_batches(of_batch, points, self._batch))

    def completed(self, theta: Array, rng: np.random.Generator) -> Array:
        """The PyMC model's points, with the coefficients drawn directly for each θ."""
        key = rng.integers(2**63)

        def of_batch(rows: Array) -> Array:
            factor, centre = self.surrogate.given(theta[rows], self.density.inverse_roots(theta[rows]))
            noise = np.random.default_rng([key, rows[0]]).standard_normal(centre.shape)
            return self.density.points(theta[rows], factor.solve(centre + noise))

        return in_batches(of_batch, np.arange(len(theta)), self._batch)


class Laplace(Marginal):
    """Laplace's approximation, for the classical fit and as a sampler's start. It is never sampled."""

    def log_density(self, points: Array) -> Array:
        modes = (self.coefficients(theta, 1e-11) for theta in points)
        return finite_or_impossible(np.array([mode.value - mode.factor.log_determinant[0] for mode in modes]))


def marginal_of(density: JointDensity) -> Marginal:
    conjugate = density.family.least_squares and (density.flat or not density.spec.priors.heavy.any())
    return Exact(density) if conjugate else Laplace(density)
