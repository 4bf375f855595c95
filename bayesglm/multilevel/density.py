"""The joint log density of θ and b in NumPy, for many points at once."""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy import sparse

from ..compute.arrays import Array
from ..compute.blocks import joined
from ..compute.threads import in_batches
from ..linalg.qr import inverse_of_triangle, triangle
from ..posterior.density import finite_or_impossible
from ..posterior.mode import starting_point
from ..posterior.specification import Specification
from ..posterior.variables import point_size
from ..priors.distributions import LocationScale
from .plan import plan_for


class JointDensity:
    """With `flat`, the common coefficients and θ have no prior: this is what the classical fit maximises."""

    def __init__(self, spec: Specification, flat: bool = False) -> None:
        plain, block = spec.density, joined(spec.basis.rows, "A group term")
        self.spec, self.priors, self.flat, self.family = spec, spec.priors, flat, spec.regression.family
        self.covariances, self.free_aux = spec.description.covariances, plain.aux_prior is not None
        self.dim, self.bounded = point_size(spec), plain.bounded

        # The priors' coordinates are x = origin + to_x @ v, about the fit without groups.
        start = starting_point(spec)
        self.origin = start[: plain.size]
        self.start = np.concatenate([start[plain.size :], *(c.start for c in self.covariances)])
        prior_root = np.diag(np.sqrt(spec.priors.precision(self.origin)))
        if flat:
            self.to_x = spec.priors.from_beta @ spec.basis.inverse
        else:
            self.to_x = inverse_of_triangle(triangle(np.vstack([plain.to_gamma / spec.null.link_scale, prior_root])))
        offset = block.offset + block.X @ (plain.to_gamma @ self.origin)
        self.block = replace(block, X=block.X @ (plain.to_gamma @ self.to_x), offset=offset)

        pairs = list(zip(self.covariances, block.groups, strict=True))
        columns = np.hstack([c.first_effect + c.shape[1] * m.codes[:, None] + np.arange(c.shape[1]) for c, m in pairs])
        values, starts = np.hstack([m.values for m in block.groups]), np.arange(len(block) + 1) * columns.shape[1]
        self.Z = sparse.csr_array((values.ravel(), columns.ravel(), starts))
        self.Zt = self.Z.T.tocsr()
        self.common, self.size = self.to_x.shape[1], self.to_x.shape[1] + self.Z.shape[1]
        self.plan = plan_for(self.covariances, [m.codes for m in block.groups], self.common)
        self.cost = len(block) * (2.0 * self.common + 100 * columns.shape[1] + 400)

    def with_coefficient_priors(self, priors: tuple[LocationScale, ...]) -> "JointDensity":
        """In the same coordinates."""
        other = copy(self)
        other.priors = replace(self.priors, coefficients=priors)
        return other

    def aux(self, theta: Array) -> Array:
        """Shaped (points, 1)."""
        return np.exp(theta[:, :1]) if self.free_aux else np.full((len(theta), 1), self.priors.known_aux or 1.0)

    def x(self, b: Array) -> Array:
        return self.origin + b[..., : self.common] @ self.to_x.T

    def predictor(self, b: Array) -> Array:
        """Shaped (1, points, rows)."""
        eta = self.block.predictor(b[None, :, : self.common])
        eta += (self.Z @ b[:, self.common :].T).T
        return eta

    def summed(self, by_row: Array) -> Array:
        """[X Z]ᵀ W times values shaped (points, rows), with W the frequency weights."""
        weighted = by_row * self.block.weights
        return np.hstack([weighted @ self.block.X, (self.Zt @ weighted.T).T])

    def likelihood(self, theta: Array, b: Array) -> tuple[Array, Array, Array]:
        """The value, and its gradients in b and in log aux."""
        eta, aux, block = self.predictor(b), self.aux(theta), self.block
        outside = self.bounded and ~self.family.in_range(eta).all(axis=(0, 2))
        aux_score = self.family.aux_score(block.y, eta, aux, block.trials)[0] @ block.weights if self.free_aux else 0
        value, slope = self.family.likelihood_and_score(block, eta, aux)
        return np.where(outside, -np.inf, value), self.summed(slope[0]), np.asarray(aux_score)

    def inverse_roots(self, theta: Array) -> list[Array]:
        return [c.inverse_root(theta) for c in self.covariances]

    def log_volume(self, inverse_roots: list[Array]) -> Array:
        """log det ∂z/∂effects."""
        logs = (np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1) for root in inverse_roots)
        return np.asarray(sum(c.shape[0] * log for c, log in zip(self.covariances, logs, strict=True)))

    def theta_prior(self, theta: Array) -> Array:
        aux_prior = self.spec.density.aux_prior
        parts = [c.log_prior(theta) for c in self.covariances] + (
            [aux_prior.log_density(theta[:, 0])] if aux_prior else []
        )
        return np.zeros(len(theta)) if self.flat else np.sum(parts, axis=0)

    def each_level(self, matrices: list[Array], effects: Array) -> Array:
        """Multiply each level's effects by its group's matrix."""
        pairs = ((c.by_level(effects), matrix) for c, matrix in zip(self.covariances, matrices, strict=True))
        products = (values * matrix if matrix.shape[-1] == 1 else values @ matrix.mT for values, matrix in pairs)
        return np.hstack([product.reshape(len(effects), -1) for product in products])

    def log_prior(self, theta: Array, inverse_roots: list[Array], b: Array) -> Array:
        z = self.each_level(inverse_roots, b[:, self.common :])
        value = self.theta_prior(theta) + self.log_volume(inverse_roots) - 0.5 * np.vecdot(z, z)
        return value if self.flat else value + self.priors.log_density(self.x(b))

    def prior_gradient(self, inverse_roots: list[Array], b: Array) -> Array:
        common = self.priors.gradient(self.x(b)) @ self.to_x * (not self.flat)
        return np.hstack([common, -self.each_level([root.mT @ root for root in inverse_roots], b[:, self.common :])])

    # The PyMC model's points, which hold x, θ and z.

    def points(self, theta: Array, b: Array) -> Array:
        return np.hstack([self.x(b), theta, self.each_level(self.inverse_roots(theta), b[:, self.common :])])

    def split(self, points: Array) -> tuple[Array, Array]:
        """The inverse of `points`."""
        x, theta, z = np.split(points, [len(self.origin), len(self.origin) + len(self.start)], axis=1)
        effects = self.each_level([c.root(theta) for c in self.covariances], z)
        return theta, np.hstack([np.linalg.solve(self.to_x, (x - self.origin).T).T, effects])

    def log_density(self, points: Array) -> Array:
        def of_batch(points: Array) -> Array:
            theta, b = self.split(points)
            roots = self.inverse_roots(theta)
            return self.likelihood(theta, b)[0] + self.log_prior(theta, roots, b) - self.log_volume(roots)

        return finite_or_impossible(in_batches(of_batch, points, 1 + 2**16 // len(self.block)))
