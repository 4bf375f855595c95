"""The independence sampler's proposal: a mixture of multivariate t distributions, at first only one.

Component k has a whitening, with centre m_k and scale S_k, and a share π_k. With z_k = S_k⁻¹(x − m_k),

    q(x) = Σ_k π_k [(1 − ε) t(z_k; df, width) + ε t(z_k; 3, 1.5)] / |det S_k|,

where t(z; df, width) is the spherical t density with scale `width`. The second, wider t makes this a defensive mixture
(Hesterberg 1995). It bounds the importance ratios where the posterior's tails are a little heavier than the main t's,
and exposes them where they are much heavier.

The methods that fit a proposal take a pilot's points and its log importance ratios, log w = log p − log q.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, softmax

from ..compute.arrays import Array
from .coordinates.whitening import Whitening, matrix_power

# The defensive t. Its share ε is small, because most of its draws are rejected when the posterior is near normal.
DEFENSIVE_SHARE, DEFENSIVE_DF, DEFENSIVE_WIDTH = 0.03, 3.0, 1.5

# Weights are tempered until their effective sample size is enough for a covariance. That trades noise for a shorter
# move towards the posterior, which later refits make up.
EFFECTIVE_SIZE_PER_DIM, EFFECTIVE_SIZE_MARGIN = 10, 20
MOST_EFFECTIVE_SHARE = 0.25  # of the points in the support; to ask for nearly all would make the weights equal
LEAST_POWER = 1e-9  # It ends the tempering if that size is out of reach.

PRIOR_POINTS_PER_DIM = 2  # A component's old moments count as this many points, which keeps its covariance regular.
TINY_WEIGHT = 1e-300  # It is added to every weight, so that a component with none does not divide by zero.
EXTRA_SHARE = 0.05  # It is added to every share, so that one unlucky pilot cannot remove a mode.
NEW_COMPONENT_SHARE = 0.2  # enough to claim some points in the refit that follows, without displacing the others


@dataclass(frozen=True)
class Proposal:
    """The mixture q. Its components have their own centres and scales, and the same `df` and `width`."""

    whitenings: list[Whitening]
    shares: Array
    df: float
    width: float = 1.0
    most_df: float = np.inf  # that refitting may choose

    @property
    def dim(self) -> int:
        return len(self.whitenings[0].centre)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Draw `count` independent points. A t variate is a normal one divided by √(χ² / df)."""
        defensive = rng.random(count) < DEFENSIVE_SHARE
        df = np.where(defensive, DEFENSIVE_DF, self.df)
        width = np.where(defensive, DEFENSIVE_WIDTH, self.width)
        z = rng.standard_normal((count, self.dim))
        z *= (width * np.sqrt(df / rng.chisquare(df)))[:, None]
        if len(self.whitenings) == 1:
            return self.whitenings[0].points(z)
        component = rng.choice(len(self.whitenings), count, p=self.shares)
        by_component = np.stack([whitening.points(z) for whitening in self.whitenings])
        return by_component[component, np.arange(count)]

    def log_density(self, points: Array) -> Array:
        """Return log q at each point."""
        return np.logaddexp.reduce(self._log_terms(self._squared_distances(points), self._log_factors()))

    def with_best_tails(self, points: Array, log_densities: Array, log_ratios: Array) -> "Proposal":
        """Choose the degrees of freedom and the width under which the importance ratios would vary least.

        Under a candidate q′ the ratios' second moment is ∫ p² / q′, which the pilot estimates by the mean of w p / q′.
        """
        distances = self._squared_distances(points)
        log_factors = self._log_factors()

        def log_second_moment(candidate: Proposal) -> float:
            log_candidate = np.logaddexp.reduce(candidate._log_terms(distances, log_factors))
            terms = log_ratios + log_densities - log_candidate
            return terms.max() + np.log(np.exp(terms - terms.max()).sum())

        candidates = (replace(self, df=min(df, self.most_df), width=width) for df, width in _candidate_tails(self.dim))
        return min(candidates, key=log_second_moment)

    def refitted(self, points: Array, log_ratios: Array) -> "Proposal":
        """Match each component's share, mean and covariance to its part of the weighted pilot, as in a step of EM."""
        responsibilities = softmax(self._log_terms(self._squared_distances(points), self._log_factors()), axis=0)
        weights = tempered_weights(log_ratios, self.dim) * responsibilities
        whitenings = [
            _moment_matched(whitening, points, own_weights)
            for whitening, own_weights in zip(self.whitenings, weights + TINY_WEIGHT, strict=True)
        ]
        shares = weights.sum(axis=1) + EXTRA_SHARE
        return replace(self, whitenings=whitenings, shares=shares / shares.sum())

    def with_new_component(self, points: Array, log_ratios: Array) -> "Proposal":
        """Add a component where the posterior is covered worst: at the mean of the points, weighted by w²."""
        centre = softmax(2 * log_ratios) @ points
        whitenings = [*self.whitenings, Whitening(centre, self.whitenings[0].scale)]
        shares = np.append((1 - NEW_COMPONENT_SHARE) * self.shares, NEW_COMPONENT_SHARE)
        return replace(self, whitenings=whitenings, shares=shares)

    def _squared_distances(self, points: Array) -> Array:
        """Return the squared Mahalanobis distances |z_k|², shaped (components, points)."""
        return np.array([np.sum(whitening.whiten(points) ** 2, axis=1) for whitening in self.whitenings])

    def _log_factors(self) -> Array:
        """Return log(π_k / |det S_k|), as a column."""
        log_determinants = [np.linalg.slogdet(whitening.scale)[1] for whitening in self.whitenings]
        return (np.log(self.shares) - log_determinants)[:, None]

    def _log_terms(self, squared_distances: Array, log_factors: Array) -> Array:
        """Return the log of each component's term in q, shaped (components, points)."""
        main = np.log1p(-DEFENSIVE_SHARE) + _log_t(squared_distances, self.df, self.width, self.dim)
        defensive = np.log(DEFENSIVE_SHARE) + _log_t(squared_distances, DEFENSIVE_DF, DEFENSIVE_WIDTH, self.dim)
        return log_factors + np.logaddexp(main, defensive)


def _log_t(squared_distances: Array, df: float, width: float, dim: int) -> Array:
    """Return the log density of a spherical multivariate t, at these squared distances from its centre."""
    constant = gammaln((df + dim) / 2) - gammaln(df / 2) - dim / 2 * np.log(df * np.pi * width**2)
    return constant - (df + dim) / 2 * np.log1p(squared_distances / (df * width**2))


def _candidate_tails(dim: int) -> list[tuple[float, float]]:
    """List the pairs (df, width) to compare. The grid is coarse, since each pair costs a pass over the pilot.

    A normal's radius varies by a share of about 1 / √dim. So in more dimensions a t needs more degrees of freedom to
    resemble it, and can be widened less before it misses it.
    """
    heavy, moderate, nearly_normal = 5, 10 + 3 * dim, 40 + 20 * dim
    narrower, wider = 0.9, 1 + 0.3 / np.sqrt(dim)
    return [(df, width) for df in (heavy, moderate, nearly_normal) for width in (narrower, 1, wider)]


@dataclass(frozen=True)
class Beside:
    """Independent proposals for the first coordinates and for the rest."""

    first: Proposal
    rest: Proposal

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.hstack([self.first.draw(count, rng), self.rest.draw(count, rng)])

    def log_density(self, points: Array) -> Array:
        of_first, of_rest = np.split(points, [self.first.dim], axis=1)
        return self.first.log_density(of_first) + self.rest.log_density(of_rest)


def tempered_weights(log_ratios: Array, dim: int) -> Array:
    """Normalise w^power, for the first power among 1, ½, ¼, … that spreads the weight over enough points."""
    wanted = EFFECTIVE_SIZE_PER_DIM * dim + EFFECTIVE_SIZE_MARGIN
    attainable = MOST_EFFECTIVE_SHARE * np.count_nonzero(np.isfinite(log_ratios))
    enough = min(wanted, attainable)
    power = 1.0
    while _effective_size(power * log_ratios) < enough and power > LEAST_POWER:
        power /= 2
    return softmax(power * log_ratios)


def _effective_size(log_ratios: Array) -> float:
    """Return Kish's effective sample size, (Σ w)² / Σ w²."""
    return float(1 / np.sum(softmax(log_ratios) ** 2))


def _moment_matched(whitening: Whitening, points: Array, weights: Array) -> Whitening:
    """Fit a whitening to the points' weighted mean and covariance, shrunk towards the old whitening's 0 and I."""
    dim = points.shape[1]
    z = whitening.whiten(points)
    weights = weights / weights.sum()
    # This is n / (n + prior points), where n = 1 / Σ weights² is the effective sample size.
    credibility = 1 / (1 + PRIOR_POINTS_PER_DIM * dim * np.sum(weights**2))
    mean = credibility * (weights @ z)
    covariance = credibility * ((z - mean).T * weights) @ (z - mean) + (1 - credibility) * np.eye(dim)
    return whitening.within(mean, matrix_power(covariance, 0.5))
