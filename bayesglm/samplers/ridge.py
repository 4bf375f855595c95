"""The ridge's part of a sampler: τ with all the coefficients integrated out, and then those given τ.

The likelihood is a normal one, −k |t − A x|² / 2, in which A has no more rows than columns. The shrunk columns of A are
U D Vᵀ. In the basis U they add independent noise of variance τ² D² to the rows, so every step is elementwise, but for a
small system in the coefficients that are not shrunk.
"""

import numpy as np

from ..compute.arrays import Array
from ..terms.shrinkage import Shrinkage
from .normal_model import NormalModel

STEPS = np.array([0.1, 0.4, 1.5])  # of a random walk in log τ, one of which suits however well it is known


class RidgeMoves:
    def __init__(self, A: Array, shrinkage: Shrinkage, locations: Array) -> None:
        self._shrunk, self._global_prior = shrinkage.is_shrunk, shrinkage.global_prior
        self._U, singular, self._Vt = np.linalg.svd(A[:, self._shrunk], full_matrices=A.shape[0] > self._shrunk.sum())
        self._D, self._others = np.pad(singular, (0, len(A) - len(singular))), self._U.T @ A[:, ~self._shrunk]
        self._loc = locations[~self._shrunk]

    def _given(self, normal: NormalModel, t: Array, log_scale: Array) -> tuple[Array, Array, Array]:
        """The log density of τ; and the root of the other coefficients' precision, and their whitened mean.

        t is the response in the basis U.
        """
        weights = 1 / (1 / normal.weights + np.exp(2 * log_scale) * self._D**2)
        precisions = normal.precisions[:, ~self._shrunk]
        of_priors = precisions[:, None] * np.eye(len(self._loc))
        root = np.linalg.cholesky((self._others.T * weights[:, None]) @ self._others + of_priors)
        white = np.linalg.solve(root, ((weights * t) @ self._others + precisions * self._loc)[..., None])[..., 0]
        mean = np.linalg.solve(root.mT, white[..., None])[..., 0]  # Its misfit keeps its digits however large k is.
        misfit = np.vecdot(weights, (t - mean @ self._others.T) ** 2) + np.vecdot(precisions, (mean - self._loc) ** 2)
        twice = np.log(weights).sum(axis=1) - misfit
        log_determinant = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        return twice / 2 - log_determinant + self._global_prior.log_density(log_scale[:, 0]), root, white

    def __call__(self, x: Array, scales: Array, normal: NormalModel, rng: np.random.Generator) -> tuple[Array, Array]:
        """One reversible move of every chain."""
        chains = len(x)
        proposed = scales + rng.choice(STEPS, (chains, 1)) * rng.standard_normal((chains, 1))
        gain = self.log_density(normal, proposed) - self.log_density(normal, scales)
        scales = np.where((gain + rng.standard_exponential(chains) > 0)[:, None], proposed, scales)
        return self.coefficients(normal, scales, rng), scales

    def log_density(self, normal: NormalModel, scales: Array) -> Array:
        """Of t and τ given k, with the coefficients integrated out."""
        return self._given(normal, normal.response @ self._U, scales)[0]

    def coefficients(self, normal: NormalModel, scales: Array, rng: np.random.Generator) -> Array:
        t, k, chains, rank = normal.response @ self._U, normal.weights, len(scales), len(self._Vt)
        _, root, white = self._given(normal, t, scales)
        x, noise = np.empty((chains, len(self._shrunk))), rng.standard_normal(white.shape)
        x[:, ~self._shrunk] = others = np.linalg.solve(root.mT, (white + noise)[..., None])[..., 0]
        # A draw from the prior is right in the directions that the rows do not span, and is replaced in the rest.
        free, D = np.exp(scales) * rng.standard_normal((chains, self._shrunk.sum())), self._D[:rank]
        precision = k * D**2 + np.exp(-2 * scales)
        mean = k * D * (t - others @ self._others.T)[:, :rank] / precision
        spanned = mean + rng.standard_normal(mean.shape) / np.sqrt(precision)
        x[:, self._shrunk] = free + (spanned - free @ self._Vt.T) @ self._Vt
        return x
