"""Sentences about residuals that vary more than the family allows, which makes intervals too narrow.

The residuals are those at the posterior's mode. A row's leverage is the share of its variance that the fit has taken
up, and the leverages add up to the effective degrees of freedom. So a coefficient that a prior or a penalty holds back
counts for less than one, and there may be more coefficients than rows.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..classical.marginal import Mode
from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import listing
from ..linalg.columns import Symmetric
from .density import Posterior
from .mode import climb
from .specification import Specification

LEAST_OVERDISPERSION = 1.5  # below this, intervals are too narrow by less than a fifth
OVERDISPERSION_ERRORS = 3.5  # standard errors of the score statistic, for about one false alarm in 4,000 fits
SPARSE_VARIANCE = 4  # added to that statistic's variance, so that a count or two of 2 among rare events is no alarm
LEAST_RESIDUAL_DF = 0.5  # With less, the model is saturated.
FEW_COLUMNS = 0.5  # as a share of the rows; so many can be freed from their priors, and leave residuals to judge
FREE = 100  # times the link's scale: a prior that lets a column move the linear predictor so far leaves it to the data

LEAST_VARIANCE_RATIO = 2.0  # of the sandwich to the model; below this, intervals are too narrow by less than 30%
SANDWICH_ERRORS = 4.0  # standard errors that normal residuals would give that ratio; skewed ones give it more
MOST_REPLICATES, LEAST_REPLICATES = 2000, 100  # simulated data sets, all of which the real one must exceed
SIMULATED_VALUES = 1e7  # in all of them together, which is about a second's work
REPLICATES_AT_ONCE = 50


@dataclass(frozen=True)
class Fitted:
    """The fit to each row at a mode of `density`."""

    density: Posterior
    mode: Mode

    def predictor(self, block: Block) -> Array:
        """Shaped (1, rows)."""
        return self.density.likelihood.columns.predictor(block, self.density.gamma(self.mode.b[None]))[0]

    def mean(self, block: Block) -> Array:
        return self.density.likelihood.family.mean(self.predictor(block)[0])

    @cached_property
    def aux(self) -> Any:
        return self.density.likelihood.family.as_aux(self.density.layout.extra_values(self.mode.theta))

    def information(self, block: Block) -> Array:
        """That of one copy of each row, in its linear predictor."""
        return self.density.likelihood.family.information(self.predictor(block), self.aux, block.given)[0]

    def covariance(self) -> Symmetric:
        """That of the coefficients given θ, wherever two of them share a row."""
        density, theta, b = self.density, self.mode.theta, self.mode.b
        local = density.likelihood.expansion(density.gamma(b), density.layout.extra_values(theta))
        return density.covariance(theta, b, local.information)

    def leverages(self, block: Block, covariance: Symmetric) -> Array:
        variances = self.density.likelihood.columns.predictor_covariances(block, covariance)[0, 0]
        return np.clip(self.information(block) * variances, 0, 1)


def dispersion_cautions(spec: Specification, mode: Mode) -> Iterator[str]:
    """Residuals say nothing if responses are censored, and under sampling weights intervals assume no dispersion."""
    family, fitted = spec.regression.family, Fitted(spec.density, mode)
    if spec.regression.formula.observed.partial or spec.regression.weighting.adjusted:
        return
    if family.overdispersion_remedy:
        yield from _overdispersion(spec, fitted)
    if family.exponential and (family.without_known().dispersion_power or 0) < 0:
        yield from _contradicted_shape(spec, fitted)


def _overdispersion(spec: Specification, fitted: Fitted) -> Iterator[str]:
    dispersion = _clear_dispersion(spec, fitted)
    # A prior that contradicts the data also leaves large residuals, for which the family is not to blame.
    if dispersion and 0 < spec.basis.rank <= FEW_COLUMNS * spec.basis.total_weight:
        fitted = _with_free_coefficients(spec, fitted.mode)
        dispersion = _clear_dispersion(spec, fitted)
    if dispersion:
        family = spec.regression.family
        yield (
            f"The counts are overdispersed: the Pearson dispersion is {dispersion:.3g}, "
            f"where family={family.name!r} assumes 1, so intervals are too narrow. {family.overdispersion_remedy}"
            f"{_of_a_group(spec)}{_of_many_zeros(spec, fitted)}{_of_the_link(spec)}"
        )


def _with_free_coefficients(spec: Specification, mode: Mode) -> Fitted:
    """The fit under priors on the common coefficients that are all but flat."""
    density = spec.density
    typical_sizes = np.linalg.norm(density.to_gamma, axis=0) / np.sqrt(spec.basis.total_weight)
    in_use = (typical_sizes > 0) & ~spec.layout.is_shrunk
    widths = FREE * spec.null.link_scale / np.where(in_use, typical_sizes, 1)
    free = density.with_prior(density.prior.made_normal(in_use, widths, density.split(mode.b)[0]))
    return Fitted(free, climb(spec, free, mode.theta, mode.b))


def _clear_dispersion(spec: Specification, fitted: Fitted) -> float | None:
    """Pearson's dispersion, if it is large and a score test (Dean 1992, JASA 87, 451-457) says that it is real.

    Pearson's statistic cannot do both, since one event in a row of tiny exposure makes it as large as you like.
    """
    family, rows, count = spec.regression.family, spec.likelihood.rows, spec.basis.total_weight

    def squares(block: Block) -> tuple[float, int]:
        """Pearson's statistic, and the number of counts above 1."""
        residuals = family.pearson(block.y, fitted.predictor(block), fitted.aux, block.given)[0]
        return block.weights @ residuals**2, int(np.sum(block.y > 1))

    pearson, above_one = rows.sum(squares)
    if not above_one:  # Counts of 0 and 1 cannot be overdispersed: their mean fixes their variance.
        return None
    if pearson < LEAST_OVERDISPERSION * (count - spec.likelihood.size):  # It is small whatever the leverages are.
        return None
    covariance = fitted.covariance()

    def score(block: Block) -> tuple[float, float, float]:
        """The statistic, its variance if the family is right, and the residual degrees of freedom."""
        mean, left_over = fitted.mean(block), 1 - fitted.leverages(block, covariance)
        residual, variance = block.y - block.trials * mean, block.trials * family.variance(mean)
        step = 1e-6 * (1 + mean)
        slope = (family.variance(mean + step) - family.variance(mean - step)) / (2 * step)
        # For Poisson counts the terms in brackets add up to y, so that a lone event is no evidence.
        excess = residual**2 - left_over * (variance + slope * residual)
        by_chance = 2 * left_over * np.minimum(variance, 1) ** 2
        return block.weights @ (excess / np.maximum(variance, 1)), block.weights @ by_chance, block.weights @ left_over

    statistic, variance, residual_df = rows.sum(score)
    is_large = residual_df > LEAST_RESIDUAL_DF and pearson >= LEAST_OVERDISPERSION * residual_df
    is_real = statistic > OVERDISPERSION_ERRORS * np.sqrt(variance + SPARSE_VARIANCE)
    return float(pearson / residual_df) if is_large and is_real else None


def _of_a_group(spec: Specification) -> str:
    return "" if spec.regression.groups else " Or add a term (1 | unit), with a level for each row or cluster."


def _of_the_link(spec: Specification) -> str:
    """The families that allow more variance have no link that leaves the mean's range."""
    return " Leave out link= with another family." if spec.regression.family.bounded else ""


def _of_many_zeros(spec: Specification, fitted: Fitted) -> str:
    """A further sentence, if Poisson counts have clearly more zeros than their fitted means would give."""
    if spec.regression.family.name != "poisson":
        return ""

    def zeros(block: Block) -> tuple[Array, Array]:
        return block.weights @ (block.y == 0), block.weights @ np.exp(-fitted.mean(block))

    observed, expected = spec.likelihood.rows.sum(zeros)
    if observed < expected + OVERDISPERSION_ERRORS * np.sqrt(expected + 1):
        return ""
    return (
        f" There are {observed:,.0f} zeros where it expects {expected:,.0f}; if that leaves too many, use "
        "'zero_inflated_poisson', 'zero_inflated_negative_binomial' or a hurdle family."
    )


def _contradicted_shape(spec: Specification, fitted: Fitted) -> Iterator[str]:
    """Compare each coefficient's variance under the posterior's shape with the sandwich's, which assumes no shape.

    Some of the variance comes from the rows' noise, and the rest from the priors and the effects. The sandwich
    multiplies each row's part by its squared Pearson residual. The ratio of the two variances has a long tail even if
    the family is right, so a large ratio is then set against those of data simulated from the fit.
    """
    family, rows, columns, shape = spec.regression.family, spec.likelihood.rows, spec.likelihood.columns, fitted.aux
    influence = _influence(spec, fitted.mode)

    def shares(block: Block) -> Array:
        """Each row's share of each coefficient's variance under the model, shaped (rows, coefficients)."""
        offset = columns.predictor(block, np.zeros((1, columns.size)))
        moves = (columns.predictor(block, influence) - offset)[0]
        return (block.weights * fitted.information(block) * moves**2).T

    def excess(block: Block, y: Array, eta: Array) -> Array:
        return family.pearson(y, eta, shape, block.given) ** 2 - 1

    def observed(block: Block) -> tuple[Array, Array]:
        parts = shares(block)
        return excess(block, block.y, fitted.predictor(block))[0] @ parts, np.sum(parts**2, axis=0)

    increase, squares = rows.sum(observed)
    ratio = 1 + increase
    suspect = (ratio > LEAST_VARIANCE_RATIO) & (increase > SANDWICH_ERRORS * np.sqrt(2 * squares))
    if not suspect.any():
        return

    replicates = np.clip(SIMULATED_VALUES / spec.design.n_rows, LEAST_REPLICATES, MOST_REPLICATES)

    def simulated(block: Block) -> Array:
        rng = np.random.default_rng(zlib.crc32(block.y.tobytes()))  # The same data always get the same answer.
        parts, eta = shares(block), np.repeat(fitted.predictor(block), REPLICATES_AT_ONCE, axis=0)
        batches = (family.random(rng, eta, shape, block.given) for _ in range(int(replicates / REPLICATES_AT_ONCE)))
        return np.vstack([excess(block, y, eta) @ parts for y in batches])

    by_chance = rows.sum(simulated)
    spread = by_chance.std(axis=0)
    suspect &= increase / spread > np.nanmax(by_chance / spread)
    if suspect.any():
        terms = [spec.regression.terms[j] for j in np.flatnonzero(suspect)]
        yield (
            f"The residuals contradict the shape that family={family.name!r} fits to them: robust (sandwich) standard "
            f"errors are up to {np.sqrt(ratio[suspect].max()):.1f} times the model's for {listing(terms, 10)}, so "
            "intervals are too narrow. Look for outliers, or try a family with a longer tail, such as "
            "family='lognormal' with no link=."
        )


def _influence(spec: Specification, mode: Mode) -> Array:
    """For each common coefficient, how all the coefficients move on average as it moves by its sd, as `gamma`."""
    in_scaled = spec.layout.common.beta(np.eye(spec.layout.n_common))[:, 0].T
    in_scaled /= np.abs(in_scaled).max(axis=1, keepdims=True)  # so that a column's units cannot make a square overflow
    in_b = np.pad(in_scaled, [(0, 0), (0, spec.layout.n_effects)])
    covariances = mode.factor.inverse_times(in_b)
    return spec.density.gamma(covariances / np.sqrt(np.vecdot(covariances, in_b))[:, None])
