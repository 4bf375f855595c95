"""Sampling under a `Ridge` or `Horseshoe` prior, for any family with one linear predictor.

Given the family's extra parameters, write the log likelihood as a quadratic in η, with fixed weights W, plus a
remainder r(η). Draw an auxiliary vector from N(η + Δ∇r, Δ), where Δ = δ / W. Given it, the quadratic and the
auxiliary's density make a normal likelihood, under which the prior's own moves are exact (`ridge.py`, `horseshoe.py`).
Since those are reversible, a Metropolis step on what is left makes them exact for the real likelihood too (Titsias and
Papaspiliopoulos, arXiv 1610.09641). Least squares has no remainder. The extra parameters then take a step of a random
walk.

Two common models have better moves under the horseshoe. A logistic likelihood is made normal by Pólya-gamma variables,
which allow longer steps. And where least squares can fit every row, sigma also moves with the slopes integrated out.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import Block, joined
from ..errors import InputError
from ..families import Bernoulli, Binomial, Family
from ..posterior.shrunk import ShrunkPosterior
from ..terms.shrinkage import SLAB
from .base import Draws, Sampler, Tick
from .choice import CAUTIOUS_NUTS_ACCEPTANCE, CHAINS, LOCK_STEP_CHAINS
from .diagnostics import diagnose
from .noncentred import noncentred_ridge
from .nuts import NUTS
from .ridge import RidgeMoves
from .ridge_regression import collapsed_ridge
from .whitening import DiagonalWhitening

WINDOWS = (40, 60, 100, 200, 400)  # of the warm-up, after each of which but the last the quadratic is fitted afresh
STATES_APART = 10  # iterations between the states that it is fitted to
GOAL, GOAL_OF_EXTRAS = 0.6, 0.44  # acceptance rates; the second is the best for a random walk in one dimension
LEARNING_RATE = 0.15
MOST_LOG_DELTA = 8.0  # The remainder is then negligible.
EFFECTIVE_SHARE = 0.25  # of the kept draws. Thinning aims at this, so that the default number of draws is healthy.
MOST_THINNING = 100
MOST_LOGISTIC_ROWS = 20  # to a column
COLLAPSED_CHANCE = 0.2  # That move costs about ten others.
COLLAPSED_STEPS, COLLAPSED_GLOBAL_STEP = (1.5, 0.5, 0.2) * 3, 0.3  # in log sigma, and in log τ
WIDE = 2  # With fewer rows to a column than this, the likelihood is too far from its quadratic for long steps.
LEAST_WEIGHT = 0.01  # of a row in the quadratic, beside the mean. A smaller one would let its η take wild steps.
NUTS_ACCEPTANCE, FIRST_SPREAD = 0.95, 0.1  # It learns each coordinate's own spread as it tunes.


def shrinkage_samplers(
    posterior: ShrunkPosterior, method: str, chains: int | None, rng: np.random.Generator
) -> Iterator[Sampler]:
    spec = posterior.spec
    suits = spec.regression.family.predictors == 1 and not spec.layout.penalised and not spec.density.prior.heavy.any()
    if method not in ("auto", "nuts") and not (method == "gibbs" and suits):
        raise InputError(f"sampler={method!r} does not suit this model under {posterior.shrinkage.prior}. Use 'auto'.")
    if suits and method == "auto" and not posterior.shrinkage.sparse:
        if spec.regression.family.least_squares:
            yield collapsed_ridge(posterior, _start(posterior), chains, rng)
        elif spec.design.n_rows < WIDE * posterior.places.size:
            yield from noncentred_ridge(posterior, _start(posterior), chains, rng)
    if suits and method != "nuts":
        yield ShrinkageGibbs(posterior, chains or LOCK_STEP_CHAINS, rng)
        return
    whitening = DiagonalWhitening(_start(posterior), np.full(posterior.dim, FIRST_SPREAD))
    for acceptance in (NUTS_ACCEPTANCE, CAUTIOUS_NUTS_ACCEPTANCE):
        yield NUTS(posterior, whitening, chains or CHAINS, rng, acceptance)


def _start(posterior: ShrunkPosterior) -> Array:
    """The intercept-only fit, with τ at its prior's median."""
    density, scales = posterior.spec.density, np.zeros(posterior.shrinkage.size)
    scales[0] = np.log(posterior.shrinkage.global_prior.scale)
    return posterior.joined(density.points(*(part[None] for part in posterior.spec.null_start))[0], scales)


class ShrinkageGibbs:
    """Chains in lock step. x holds their common coefficients, as `scaled`."""

    name = "gibbs"

    def __init__(self, posterior: ShrunkPosterior, chains: int, rng: np.random.Generator) -> None:
        spec, start = posterior.spec, np.tile(_start(posterior), (chains, 1))
        self.chains, self._posterior, self._rng, self._layout = chains, posterior, rng, spec.layout
        self._family, self._block = spec.regression.family, joined(spec.likelihood.rows, "A shrinkage prior")
        self._X = self._block.X @ spec.density.to_gamma
        self._x, self._theta, _ = spec.layout.split(posterior.centred(start))
        self._scales = posterior.split(start)[1].copy()
        self._scales[:, 0] += rng.standard_normal(chains)  # so that R-hat would show chains that cannot meet
        self._log_delta, self._log_steps = 0.0, np.full(spec.layout.n_theta, -0.5 * np.log(spec.basis.total_weight))
        self._logistic = posterior.shrinkage.sparse and _is_small_logistic(self._family, self._block)
        self._eta, self._log_stretch = self._predictor(self._x), -1.0

        history = [(self._eta, self._theta)]
        for window in WINDOWS:
            self._fit_quadratic(history[len(history) // 2 :])
            history, points = [], []
            for count in range(window):
                self._iterate(LEARNING_RATE if count < window / 2 else LEARNING_RATE / 5)
                if count % STATES_APART == 0:
                    history.append((self._eta, self._theta))
                points.append(self._points())
        least = diagnose(posterior.watched(np.stack(points, axis=1))).ess_bulk.min()
        self._thinning = int(np.clip(np.ceil(EFFECTIVE_SHARE * chains * window / np.fmax(least, 1)), 1, MOST_THINNING))

    def draw(self, count: int, tick: Tick) -> Draws:
        points = np.empty((self.chains, count, self._posterior.dim))
        for j in range(count):
            for _ in range(self._thinning):
                self._iterate(0)
            points[:, j] = self._points()
            tick(self.chains)
        lp = self._posterior.log_density(points.reshape(-1, self._posterior.dim))
        return Draws(points, {"lp": lp.reshape(self.chains, count)})

    def doubt(self) -> str | None:
        return None

    def _points(self) -> Array:
        return self._posterior.joined(np.hstack([self._x, self._theta]), self._scales)

    def _predictor(self, x: Array) -> Array:
        return x @ self._X.T + self._block.offset

    def _aux(self, theta: Array) -> Any:
        return self._family.as_aux(self._layout.extra_values(theta))

    def _log_likelihood(self, eta: Array, theta: Array) -> Array:
        value = self._family.log_likelihood(self._block, eta[None].copy(), self._aux(theta))
        return finite_or_impossible(np.where(self._family.in_range(eta[None]).all(axis=(0, 2)), value, -np.inf))

    def _fit_quadratic(self, history: list[tuple[Array, Array]]) -> None:
        """IRLS's weights and working response, averaged over recent states. Surplus rows are rotated away."""
        if self._logistic:  # It needs no quadratic.
            self._moves = _moves(self._X, self._posterior)
            return
        block, (eta, theta) = self._block, (np.vstack(part) for part in zip(*history, strict=True))
        self._typical_theta, aux = theta.mean(axis=0), self._aux(theta)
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
        """The factor by which each chain's weights exceed W."""
        return np.exp((self._typical_theta - theta) @ self._layout.dispersion_powers)

    def _rotated(self, response: Array) -> Array:
        """The t of the normal likelihood that has this response, and the weights k W."""
        return (np.sqrt(self._W) * (response - self._block.offset)) @ self._rotation

    def _iterate(self, learning_rate: float) -> None:
        if self._logistic:
            self._by_way_of_polya_gamma()
        elif self._family.least_squares:
            self._least_squares()
        else:
            moved = self._by_way_of_an_auxiliary(self._dispersion_ratio(self._theta))
            self._log_delta = min(self._log_delta + learning_rate * (moved - GOAL), MOST_LOG_DELTA)
        if not self._family.least_squares:
            self._stretch(learning_rate)
        if self._layout.n_theta:
            self._walk_extras(learning_rate)

    def _by_way_of_polya_gamma(self) -> None:
        from .polya_gamma import polya_gamma

        weights = polya_gamma(self._eta.ravel(), self._rng).reshape(self._eta.shape)
        t = (self._block.y - 0.5) / weights - self._block.offset
        self._x, self._scales = self._moves(self._x, self._scales, t, weights, self._rng)
        self._eta = self._predictor(self._x)

    def _least_squares(self) -> None:
        t = self._rotated(np.tile(self._working, (self.chains, 1)))
        if self._moves.in_rows and self._layout.n_theta and self._rng.random() < COLLAPSED_CHANCE:
            self._walk_without_the_slopes(t)
        k = self._dispersion_ratio(self._theta)
        self._x, self._scales = self._moves(self._x, self._scales, t, k, self._rng)
        self._eta = self._predictor(self._x)

    def _walk_without_the_slopes(self, t: Array) -> None:
        """Move sigma and τ, which trade the noise between them. Given the slopes, a small sigma is pinned."""
        residuals, prior = t - self._x @ self._A.T, self._posterior.shrinkage.global_prior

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
            accepted = there + self._rng.standard_exponential(self.chains) > here
            self._theta = np.where(accepted[:, None], theta, self._theta)
            which, here = np.where(accepted, proposed, which), np.where(accepted, there, here)
        self._scales = pair[which, chain]
        self._x = self._moves.coefficients(self._x, self._scales, t, self._dispersion_ratio(self._theta), self._rng)

    def _stretch(self, learning_rate: float) -> None:
        """Multiply the shrunk slopes and their prior sds by one factor. Nearly separated data hardly notice."""
        shrinkage, steps = self._posterior.shrinkage, np.exp(self._log_stretch) * self._rng.standard_normal(self.chains)
        x, scales = self._x * np.exp(np.outer(steps, shrinkage.columns)), self._scales.copy()
        scales[:, 0] += steps
        eta = self._predictor(x)
        gain = self._log_likelihood(eta, self._theta) - self._log_likelihood(self._eta, self._theta)
        gain += shrinkage.global_prior.log_density(scales[:, 0]) - shrinkage.global_prior.log_density(
            self._scales[:, 0]
        )
        if shrinkage.sparse:
            scales[:, 1] += 2 * steps
            gain += SLAB.log_density(scales[:, 1]) - SLAB.log_density(self._scales[:, 1])
        self._log_stretch += learning_rate * (self._accept(gain, x, scales, eta) - GOAL_OF_EXTRAS)

    def _accept(self, gain: Array, x: Array, scales: Array, eta: Array) -> float:
        """Apply Metropolis's rule to each chain's proposal, and return the share that moved."""
        accepted = (gain + self._rng.standard_exponential(self.chains) > 0)[:, None]
        self._x, self._scales = np.where(accepted, x, self._x), np.where(accepted, scales, self._scales)
        self._eta = np.where(accepted, eta, self._eta)
        return float(accepted.mean())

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
        return self._accept(gain, x, scales, eta)

    def _walk_extras(self, learning_rate: float) -> None:
        def log_density(theta: Array) -> Array:
            return self._log_likelihood(self._eta, theta) + self._layout.theta_log_prior(theta)

        here = log_density(self._theta)
        for j, log_step in enumerate(self._log_steps):
            proposed = self._theta.copy()
            proposed[:, j] += np.exp(log_step) * self._rng.standard_normal(self.chains)
            there = log_density(proposed)
            accepted = there + self._rng.standard_exponential(self.chains) > here
            self._theta, here = np.where(accepted[:, None], proposed, self._theta), np.where(accepted, there, here)
            self._log_steps[j] += learning_rate * (accepted.mean() - GOAL_OF_EXTRAS)


def _is_small_logistic(family: Family, block: Block) -> bool:
    """With many rows the quadratic is close, and rotating them away is faster."""
    single = bool(np.all(block.weights * block.trials == 1)) and len(block) < MOST_LOGISTIC_ROWS * block.X.shape[1]
    return type(family) in (Bernoulli, Binomial) and family.link.name == "logit" and single


def _moves(A: Array, posterior: ShrunkPosterior) -> Any:
    if not posterior.shrinkage.sparse:
        return RidgeMoves(A, posterior.shrinkage, posterior.spec.density.prior)
    from .horseshoe import HorseshoeMoves  # numba is slow to import, and no other model needs it

    return HorseshoeMoves(A, posterior.shrinkage, posterior.spec.density.prior)
