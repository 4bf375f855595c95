"""Gibbs samplers for a `Ridge` or `Horseshoe` prior, in any family, and beside groups and smooths.

The moves of a horseshoe's scales (`horseshoe.py`) and of the other variances (`block.py`) are exact under a normal
likelihood. Each sampler here is a way to give them one.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from ...compute.arrays import Array
from ...compute.blocks import joined
from ...families import Binomial
from ...posterior.region import Region
from ...posterior.specification import Specification
from ...terms.shrinkage import ScaleParts
from ..base import Sampler
from .block import BlockMove
from .chains import ShrunkChains, State
from .horseshoe import HorseshoeMoves
from .normal_model import NormalModel
from .polya_gamma import polya_gamma

MOST_LOGISTIC_ROWS = 20  # to a column. With more, the quadratic is close, and rotating the rows away is faster.
LEAST_WEIGHT = 0.01  # of a row in the quadratic, beside the mean. A smaller one would let its η take wild steps.
AUXILIARY_GOAL = 0.6  # an acceptance rate
MOST_LOG_DELTA = 8.0  # The remainder is then negligible.
COLLAPSED_CHANCE = 0.2  # That move costs about ten others.
COLLAPSED_STEPS, COLLAPSED_GLOBAL_STEP = (1.5, 0.5, 0.2) * 3, 0.3  # in log sigma, and in log τ


def suits_gibbs(spec: Specification) -> bool:
    """The horseshoe's moves take one slope to a local scale, and the classes of a softmax would share it."""
    shares_local_scales = spec.layout.has_local_scales and spec.layout.common.shape[0] > 1
    return not shares_local_scales and (not spec.layout.penalised or spec.density.factor_cost < np.inf)


def shrunk_gibbs(spec: Specification, modes: list[Region], chains: int, rng: np.random.Generator) -> Sampler:
    kind: type[ShrunkChains]
    only_a_horseshoe = spec.layout.has_local_scales and not spec.layout.penalised
    if spec.regression.family.least_squares:
        kind = WideLeastSquares if only_a_horseshoe and _can_fit_every_row(spec) else LeastSquares
    else:
        kind = PolyaGamma if only_a_horseshoe and _is_small_logistic(spec) else Auxiliary
    sampler = kind(spec, modes, chains, rng)
    sampler.warm_up()
    return sampler


def _can_fit_every_row(spec: Specification) -> bool:
    """Whether there are more columns than rows, proper priors, and a sigma to learn."""
    layout = spec.layout
    return spec.design.n_rows < layout.n_common and not layout.common.prior.flat.any() and bool(layout.constants)


def _is_small_logistic(spec: Specification) -> bool:
    """Whether the likelihood is logistic, of few rows with one trial each."""
    family, block = spec.regression.family, joined(spec.likelihood.rows, "A shrinkage prior")
    logistic = isinstance(family, Binomial) and family.keeps_mathematics and family.link.standard == "logit"
    small = len(block) < MOST_LOGISTIC_ROWS * block.X.shape[1]
    return logistic and small and bool(np.all(block.weights * block.trials == 1))


class PolyaGamma(ShrunkChains):
    """Given a Pólya-gamma weight for each row, a logistic likelihood is normal in η."""

    def __init__(self, spec: Specification, modes: list[Region], chains: int, rng: np.random.Generator) -> None:
        super().__init__(spec, modes, chains, rng)
        self._moves = HorseshoeMoves(self._X, self._shrinkage, self._density.prior.loc)

    def _adapt(self, eta: Array, theta: Array) -> None:
        """The weights are drawn afresh in each move, so there is nothing to adapt."""

    def _move_coefficients(self, precisions: Array, learning_rate: float) -> None:
        state = self._state
        weights = polya_gamma(state.eta.ravel(), self._rng).reshape(state.eta.shape)
        normal = NormalModel((self._block.y - 0.5) / weights - self._offset, weights, precisions)
        x, scales = self._moves(state.x, state.theta[:, self._scales], normal, self._rng)
        self._state = self._with_slopes(x, self._with_scales(state.theta, scales))
        self._stretch(learning_rate)


class Quadratic(ShrunkChains):
    """Chains that keep a quadratic near the log likelihood, with IRLS's weights W and working response.

    W leaves out the information that two linear predictors share.
    """

    def _adapt(self, eta: Array, theta: Array) -> None:
        """Average both over these states. Surplus rows are rotated away."""
        block, aux, by_predictor = self._block, self._aux(theta), self._by_predictor(eta)
        self._typical_theta = theta.mean(axis=0)
        relative = self._dispersion_ratio(theta)
        information = np.einsum("aadi->adi", self._density.likelihood.irls_weights(block, by_predictor, aux))
        weights = np.mean(information / relative, axis=1)
        if not self._family.least_squares:
            weights = np.maximum(weights, LEAST_WEIGHT * weights.mean(axis=1, keepdims=True))
        score = np.mean(self._family.score(block.y, by_predictor, aux, block.given) / relative, axis=1)
        self._W, self._working = (block.weights * weights).ravel(), eta.mean(axis=0) + (score / weights).ravel()
        self._steps = []
        if self._layout.has_local_scales:
            A = np.sqrt(self._W)[:, None] * self._X
            self._rotation: Array = np.linalg.qr(A)[0] if len(A) > A.shape[1] else np.eye(len(A))
            self._A = self._rotation.T @ A
            self._moves = HorseshoeMoves(self._A, self._shrinkage, self._density.prior.loc)
            self._steps.append(self._move_local_scales)
        if self._layout.penalised or not self._layout.has_local_scales:
            self._block_move = BlockMove(self._density, block, self._X, self._W, theta)
            self._steps.append(self._move_variances)

    def _dispersion_ratio(self, theta: Array) -> Array:
        """The factor k by which each chain's weights exceed W, as a column."""
        return np.exp((self._typical_theta - theta) @ self._layout.dispersion_powers)[:, None]

    def _for_the_slopes(self, state: State, normal: NormalModel) -> NormalModel:
        """From a normal likelihood in η with the weights k W, to one in the common coefficients, given the effects."""
        of_the_rest = state.eta - state.x @ self._X.T if state.effects.size else self._offset
        return replace(normal, response=(np.sqrt(self._W) * (normal.response - of_the_rest)) @ self._rotation)

    def _move_local_scales(self, state: State, normal: NormalModel) -> State:
        scales = state.theta[:, self._scales]
        x, scales = self._moves(state.x, scales, self._for_the_slopes(state, normal), self._rng)
        eta = state.eta + (x - state.x) @ self._X.T if state.effects.size else x @ self._X.T + self._offset
        return State(x, state.effects, self._with_scales(state.theta, scales), eta)

    def _move_variances(self, state: State, normal: NormalModel) -> State:
        given = replace(normal, response=normal.response - self._offset)
        x, effects, theta = self._block_move(state.x, state.theta, given, self._rng)
        return State(x, effects, theta, self._predictor(x, effects))

    def _moved(self, normal: NormalModel) -> State:
        """A move that is reversible under this normal likelihood in η, since its parts run either way at random."""
        state, backwards = self._state, len(self._steps) > 1 and self._rng.random() < 0.5
        for move in self._steps[::-1] if backwards else self._steps:
            state = move(state, normal)
        return state


class LeastSquares(Quadratic):
    """The quadratic is the log likelihood."""

    def _normal_model(self, precisions: Array) -> NormalModel:
        response = np.broadcast_to(self._working, self._state.eta.shape)
        return NormalModel(response, self._dispersion_ratio(self._state.theta), precisions)

    def _move_coefficients(self, precisions: Array, learning_rate: float) -> None:
        self._state = self._moved(self._normal_model(precisions))


class WideLeastSquares(LeastSquares):
    """Given slopes that fit every row, a small sigma is pinned. So it also moves with them integrated out."""

    def _move_coefficients(self, precisions: Array, learning_rate: float) -> None:
        if self._rng.random() < COLLAPSED_CHANCE:
            self._walk_without_the_slopes(self._for_the_slopes(self._state, self._normal_model(precisions)))
        super()._move_coefficients(precisions, learning_rate)

    def _walk_without_the_slopes(self, normal: NormalModel) -> None:
        """Move sigma and τ, which trade the noise between them."""
        state, (theta, scales) = self._state, np.split(self._state.theta, [self._scales.start], axis=1)
        residuals = normal.response - state.x @ self._A.T
        departures = normal.response - self._A @ self._density.prior.loc
        (sigma,) = self._layout.constants

        def log_density(theta: Array, scales: Array, covariances: Array) -> Array:
            """The likelihood's normal factor in the slopes is swapped for its integral over them."""
            prior = self._shrinkage.global_prior.log_density(scales[:, 0]) + sigma.log_prior(theta)
            theta = np.hstack([theta, scales])
            k = self._dispersion_ratio(theta)[:, 0]
            swap = k * np.vecdot(residuals, residuals) / 2 + list(map(_integrated, k, covariances, departures))
            return self._log_likelihood(state.eta, theta) + prior + swap

        other = scales.copy()
        ScaleParts.of(other).of_global[...] += COLLAPSED_GLOBAL_STEP * self._rng.standard_normal((self.chains, 1))
        pair = np.stack([scales, other])
        covariances = np.stack([self._moves.covariances(state.x, scales, normal) for scales in pair])
        which, chain = np.zeros(self.chains, int), np.arange(self.chains)
        here = log_density(theta, pair[0], covariances[0])
        for step in COLLAPSED_STEPS:  # Each also proposes to switch between the two values of τ, half of the time.
            new_theta = theta + step * self._rng.standard_normal(theta.shape)
            proposed = self._rng.integers(2, size=self.chains)
            there = log_density(new_theta, pair[proposed, chain], covariances[proposed, chain])
            accepted = self._accepted(there - here)
            theta = np.where(accepted[:, None], new_theta, theta)
            which, here = np.where(accepted, proposed, which), np.where(accepted, there, here)
        scales = pair[which, chain]
        theta = np.hstack([theta, scales])
        x = self._moves.coefficients(state.x, scales, replace(normal, weights=self._dispersion_ratio(theta)), self._rng)
        self._state = self._with_slopes(x, theta)


def _integrated(k: float, covariance: Array, departures: Array) -> float:
    """The log of the mean of exp(−k |departures − v|² / 2), where v is normal about zero with this covariance."""
    root, failed = dpotrf((k * covariance + np.eye(len(covariance))).T, clean=False, overwrite_a=True)
    white, _ = dtrtrs(root, departures, trans=1)
    return -np.inf if failed else -k * (white @ white) / 2 - np.log(root.diagonal()).sum()


class Auxiliary(Quadratic):
    """The log likelihood is the quadratic plus a remainder r(η).

    Draw an auxiliary vector from N(η + Δ∇r, Δ), where Δ = δ / W. Given it, the quadratic and the auxiliary's density
    make a normal likelihood. The other moves are reversible under that, so a Metropolis step on what is left makes
    them exact for the real likelihood too (Titsias and Papaspiliopoulos, arXiv 1610.09641).
    """

    _log_delta = 0.0

    def _move_coefficients(self, precisions: Array, learning_rate: float) -> None:
        moved = self._by_way_of_an_auxiliary(precisions)
        self._log_delta = min(self._log_delta + learning_rate * (moved - AUXILIARY_GOAL), MOST_LOG_DELTA)
        self._stretch(learning_rate)

    def _by_way_of_an_auxiliary(self, precisions: Array) -> float:
        """Return the share of the chains that moved."""
        state, block, delta = self._state, self._block, np.exp(self._log_delta)
        k, aux = self._dispersion_ratio(state.theta), self._aux(state.theta)
        weights = k * self._W

        def remainder(eta: Array) -> tuple[Array, Array]:
            value, score = self._family.likelihood_and_score(block, self._by_predictor(eta), aux)
            misfit = eta - self._working
            value = self._in_range(value, eta) + np.vecdot(weights * misfit, misfit) / 2
            return value, self._flat(block.weights * score) + weights * misfit

        def what_is_left(eta: Array, value: Array, gradient: Array) -> Array:
            return value + np.vecdot(gradient, auxiliary - eta - delta / weights * gradient / 2)

        value, gradient = remainder(state.eta)
        noise = np.sqrt(delta / weights) * self._rng.standard_normal(gradient.shape)
        auxiliary = state.eta + delta / weights * gradient + noise
        response = (delta * self._working + auxiliary) / (delta + 1)
        proposed = self._moved(NormalModel(response, k * (1 + 1 / delta), precisions))
        gain = what_is_left(proposed.eta, *remainder(proposed.eta)) - what_is_left(state.eta, value, gradient)
        return self._propose(gain, proposed)
