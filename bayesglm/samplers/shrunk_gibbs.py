"""Gibbs samplers for a `Ridge` or `Horseshoe` prior, in any family with one linear predictor.

The priors' own moves (`ridge.py`, `horseshoe.py`) are exact under a normal likelihood, −k |t − A x|² / 2. Each sampler
here is a way to give them one.
"""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..families import Bernoulli, Binomial
from ..posterior.shrunk import ShrunkPosterior
from .base import Sampler
from .ridge import RidgeMoves
from .shrunk_chains import ShrunkChains

MOST_LOGISTIC_ROWS = 20  # to a column. With more, the quadratic is close, and rotating the rows away is faster.
LEAST_WEIGHT = 0.01  # of a row in the quadratic, beside the mean. A smaller one would let its η take wild steps.
AUXILIARY_GOAL = 0.6  # an acceptance rate
MOST_LOG_DELTA = 8.0  # The remainder is then negligible.
COLLAPSED_CHANCE = 0.2  # That move costs about ten others.
COLLAPSED_STEPS, COLLAPSED_GLOBAL_STEP = (1.5, 0.5, 0.2) * 3, 0.3  # in log sigma, and in log τ


def shrunk_gibbs(posterior: ShrunkPosterior, chains: int, rng: np.random.Generator) -> Sampler:
    kind: type[ShrunkChains]
    if posterior.spec.regression.family.least_squares:
        kind = WideLeastSquares if _can_fit_every_row(posterior) else LeastSquares
    else:
        kind = PolyaGamma if _is_small_logistic(posterior) else Auxiliary
    sampler = kind(posterior, chains, rng)
    sampler.warm_up()
    return sampler


def _can_fit_every_row(posterior: ShrunkPosterior) -> bool:
    """Whether a horseshoe has more columns than rows, proper priors, and a sigma to learn."""
    spec = posterior.spec
    wide = len(posterior.block) < spec.layout.n_common
    return posterior.shrinkage.sparse and wide and not spec.density.prior.flat.any() and spec.layout.n_theta > 0


def _is_small_logistic(posterior: ShrunkPosterior) -> bool:
    """Whether a horseshoe has a logistic likelihood, of few rows with one trial each."""
    family, block = posterior.spec.regression.family, posterior.block
    logistic = type(family) in (Bernoulli, Binomial) and family.link.name == "logit"
    small = len(block) < MOST_LOGISTIC_ROWS * block.X.shape[1]
    single = bool(np.all(block.weights * block.trials == 1))
    return posterior.shrinkage.sparse and logistic and small and single


def _moves(A: Array, posterior: ShrunkPosterior) -> Any:
    if not posterior.shrinkage.sparse:
        return RidgeMoves(A, posterior.shrinkage, posterior.spec.density.prior)
    from .horseshoe import HorseshoeMoves  # numba is slow to import, and no other model needs it

    return HorseshoeMoves(A, posterior.shrinkage, posterior.spec.density.prior)


class PolyaGamma(ShrunkChains):
    """Given a Pólya-gamma weight for each row, a logistic likelihood is normal in η."""

    def __init__(self, posterior: ShrunkPosterior, chains: int, rng: np.random.Generator) -> None:
        super().__init__(posterior, chains, rng)
        self._moves = _moves(self._X, posterior)

    def _adapt(self, eta: Array, theta: Array) -> None:
        """The weights are drawn afresh in each move, so there is nothing to adapt."""

    def _move_coefficients(self, learning_rate: float) -> None:
        from .polya_gamma import polya_gamma

        weights = polya_gamma(self._eta.ravel(), self._rng).reshape(self._eta.shape)
        t = (self._block.y - 0.5) / weights - self._block.offset
        self._x, self._scales = self._moves(self._x, self._scales, t, weights, self._rng)
        self._eta = self._predictor(self._x)
        self._stretch(learning_rate)


class Quadratic(ShrunkChains):
    """Chains that keep a quadratic near the log likelihood, with IRLS's weights W and working response."""

    def _adapt(self, eta: Array, theta: Array) -> None:
        """Average both over these states. Surplus rows are rotated away."""
        block, aux = self._block, self._aux(theta)
        self._typical_theta = theta.mean(axis=0)
        relative = self._dispersion_ratio(theta)[:, None]
        weights = np.mean(self._family.information(eta[None], aux, block.given)[0] / relative, axis=0)
        if not self._family.least_squares:
            weights = np.maximum(weights, LEAST_WEIGHT * weights.mean())
        score = np.mean(self._family.score(block.y, eta[None], aux, block.given)[0] / relative, axis=0)
        self._W, self._working = block.weights * weights, eta.mean(axis=0) + score / weights
        A = np.sqrt(self._W)[:, None] * self._X
        self._rotation: Array = np.linalg.qr(A)[0] if len(A) > A.shape[1] else np.eye(len(A))
        self._A = self._rotation.T @ A
        self._moves = _moves(self._A, self._posterior)

    def _dispersion_ratio(self, theta: Array) -> Array:
        """The factor k by which each chain's weights exceed W."""
        return np.exp((self._typical_theta - theta) @ self._layout.dispersion_powers)

    def _rotated(self, response: Array) -> Array:
        """The t of the normal likelihood that has this response, and the weights k W."""
        return (np.sqrt(self._W) * (response - self._block.offset)) @ self._rotation


class LeastSquares(Quadratic):
    """The quadratic is the log likelihood."""

    @property
    def _t(self) -> Array:
        return self._rotated(np.tile(self._working, (self.chains, 1)))

    def _move_coefficients(self, learning_rate: float) -> None:
        k = self._dispersion_ratio(self._theta)
        self._x, self._scales = self._moves(self._x, self._scales, self._t, k, self._rng)
        self._eta = self._predictor(self._x)


class WideLeastSquares(LeastSquares):
    """Given slopes that fit every row, a small sigma is pinned. So it also moves with them integrated out."""

    def _move_coefficients(self, learning_rate: float) -> None:
        if self._rng.random() < COLLAPSED_CHANCE:
            self._walk_without_the_slopes()
        super()._move_coefficients(learning_rate)

    def _walk_without_the_slopes(self) -> None:
        """Move sigma and τ, which trade the noise between them."""
        t, prior = self._t, self._posterior.shrinkage.global_prior
        residuals = t - self._x @ self._A.T

        def log_density(theta: Array, scales: Array, spectrum: Array) -> Array:
            """The likelihood's normal factor in the slopes is swapped for its integral over them."""
            k, variances, departures = self._dispersion_ratio(theta)[:, None], spectrum[:, 0], spectrum[:, 1]
            swap = k * residuals**2 - np.log1p(k * variances) - departures**2 / (variances + 1 / k)
            of_priors = self._layout.theta_log_prior(theta) + prior.log_density(scales[:, 0])
            return self._log_likelihood(self._eta, theta) + of_priors + swap.sum(axis=1) / 2

        other = self._scales.copy()
        other[:, 0] += COLLAPSED_GLOBAL_STEP * self._rng.standard_normal(self.chains)
        pair = np.stack([self._scales, other])
        spectra = np.stack([self._moves.spectrum(scales, t) for scales in pair])
        which, chain = np.zeros(self.chains, int), np.arange(self.chains)
        here = log_density(self._theta, pair[0], spectra[0])
        for step in COLLAPSED_STEPS:  # Each also proposes to switch between the two values of τ, half of the time.
            theta = self._theta + step * self._rng.standard_normal(self._theta.shape)
            proposed = self._rng.integers(2, size=self.chains)
            there = log_density(theta, pair[proposed, chain], spectra[proposed, chain])
            accepted = self._accepted(there - here)
            self._theta = np.where(accepted[:, None], theta, self._theta)
            which, here = np.where(accepted, proposed, which), np.where(accepted, there, here)
        self._scales = pair[which, chain]
        self._x = self._moves.coefficients(self._x, self._scales, t, self._dispersion_ratio(self._theta), self._rng)


class Auxiliary(Quadratic):
    """The log likelihood is the quadratic plus a remainder r(η).

    Draw an auxiliary vector from N(η + Δ∇r, Δ), where Δ = δ / W. Given it, the quadratic and the auxiliary's density
    make a normal likelihood. The prior's moves under that are reversible, so a Metropolis step on what is left makes
    them exact for the real likelihood too (Titsias and Papaspiliopoulos, arXiv 1610.09641).
    """

    _log_delta = 0.0

    def _move_coefficients(self, learning_rate: float) -> None:
        moved = self._by_way_of_an_auxiliary(self._dispersion_ratio(self._theta))
        self._log_delta = min(self._log_delta + learning_rate * (moved - AUXILIARY_GOAL), MOST_LOG_DELTA)
        self._stretch(learning_rate)

    def _by_way_of_an_auxiliary(self, k: Array) -> float:
        """Return the share of the chains that moved."""
        weights, delta, aux, block = k[:, None] * self._W, np.exp(self._log_delta), self._aux(self._theta), self._block

        def remainder(eta: Array) -> tuple[Array, Array]:
            value, score = self._family.likelihood_and_score(block, eta[None].copy(), aux)
            value = np.where(self._family.in_range(eta[None]).all(axis=(0, 2)), value, -np.inf)
            misfit = eta - self._working
            return value + np.vecdot(weights * misfit, misfit) / 2, block.weights * score[0] + weights * misfit

        def what_is_left(eta: Array, value: Array, gradient: Array) -> Array:
            return value + np.vecdot(gradient, auxiliary - eta - delta / weights * gradient / 2)

        value, gradient = remainder(self._eta)
        noise = np.sqrt(delta / weights) * self._rng.standard_normal(gradient.shape)
        auxiliary = self._eta + delta / weights * gradient + noise
        t = self._rotated((delta * self._working + auxiliary) / (delta + 1))
        x, scales = self._moves(self._x, self._scales, t, k * (1 + 1 / delta), self._rng)
        eta = self._predictor(x)
        gain = what_is_left(eta, *remainder(eta)) - what_is_left(self._eta, value, gradient)
        return self._propose(gain, x, scales, eta)
