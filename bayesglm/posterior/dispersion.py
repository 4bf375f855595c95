"""Sentences about residuals that vary more than the family allows, which makes intervals too narrow."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..classical.marginal import Mode
from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import listing
from .specification import Specification

LEAST_OVERDISPERSION = 1.5  # below this, intervals are too narrow by less than a fifth
OVERDISPERSION_ERRORS = 3.5  # standard errors of the score statistic, for about one false alarm in 4,000 fits
SPARSE_VARIANCE = 4  # added to that statistic's variance, so that a count or two of 2 among rare events is no alarm

LEAST_VARIANCE_RATIO = 2.0  # of the sandwich to the model; below this, intervals are too narrow by less than 30%
SANDWICH_ERRORS = 4.0  # standard errors that normal residuals would give that ratio; skewed ones give it more
MOST_REPLICATES, LEAST_REPLICATES = 2000, 100  # simulated data sets, all of which the real one must exceed
SIMULATED_VALUES = 1e7  # in all of them together, which is about a second's work
REPLICATES_AT_ONCE = 50


def dispersion_cautions(spec: Specification, mode: Mode) -> Iterator[str]:
    """The residuals are those of the fit without effects, so they say nothing of a model that has some.

    Nor do they if responses are censored, and under sampling weights the intervals assume no dispersion.
    """
    family = spec.regression.family
    if spec.regression.formula.observed.partial or spec.regression.weighting.sampling:
        return
    if spec.layout.penalised or spec.estimate.residual_df < 1:
        return
    if family.overdispersion_remedy:
        yield from _overdispersion(spec)
    has_shape = family.exponential and (family.without_known().dispersion_power or 0) < 0
    if has_shape and not (spec.estimate.obstacle or spec.estimate.exact):
        yield from _contradicted_shape(spec, family.as_aux(spec.layout.extra_values(mode.theta)))


def _overdispersion(spec: Specification) -> Iterator[str]:
    """Pearson's dispersion gives the size of the excess, and a score test says whether it is real.

    Pearson's statistic cannot do both, since one event in a row of tiny exposure makes it as large as you like.
    """
    family, found = spec.regression.family, spec.estimate
    dispersion = found.pearson / found.residual_df
    if dispersion < LEAST_OVERDISPERSION:
        return
    for_fitting = spec.basis.total_weight / found.residual_df

    def score(block: Block) -> tuple[float, float, int]:
        """The statistic, its variance if the family is right, and the number of counts above 1."""
        mean = family.mean(found.predictor(block)[0])
        residual, variance = block.y - block.trials * mean, block.trials * family.variance(mean)
        step = 1e-6 * (1 + mean)
        slope = (family.variance(mean + step) - family.variance(mean - step)) / (2 * step)
        # For Poisson counts the last two terms add up to y, so that a lone event is no evidence.
        excess = for_fitting * residual**2 - variance - slope * residual
        scaled = excess / np.maximum(variance, 1)
        return block.weights @ scaled, block.weights @ (2 * np.minimum(variance, 1) ** 2), int(np.sum(block.y > 1))

    statistic, variance, above_one = spec.basis.rows.sum(score)
    # Counts of 0 and 1 cannot be overdispersed: their mean fixes their variance.
    if above_one and statistic > OVERDISPERSION_ERRORS * np.sqrt(variance + SPARSE_VARIANCE):
        yield (
            (
                f"The counts are overdispersed: the Pearson dispersion is {dispersion:.3g}, "
                f"where family={family.name!r} assumes 1, so intervals are too narrow. {family.overdispersion_remedy}"
            )
            + _of_many_zeros(spec)
            + _of_the_link(spec)
        )


def _of_the_link(spec: Specification) -> str:
    """The families that allow more variance have no link that leaves the mean's range."""
    return " Leave out link= with another family." if spec.regression.family.bounded else ""


def _of_many_zeros(spec: Specification) -> str:
    """A further sentence, if Poisson counts have clearly more zeros than their fitted means would give."""
    if spec.regression.family.name != "poisson":
        return ""

    def zeros(block: Block) -> tuple[Array, Array]:
        means = spec.regression.family.mean(spec.estimate.predictor(block)[0])
        return block.weights @ (block.y == 0), block.weights @ np.exp(-means)

    observed, expected = spec.basis.rows.sum(zeros)
    if observed < expected + OVERDISPERSION_ERRORS * np.sqrt(expected + 1):
        return ""
    return (
        f" There are {observed:,.0f} zeros where it expects {expected:,.0f}; if that leaves too many, use "
        "'zero_inflated_poisson', 'zero_inflated_negative_binomial' or a hurdle family."
    )


def _contradicted_shape(spec: Specification, shape: Any) -> Iterator[str]:
    """Compare each coefficient's variance under the posterior's shape with the sandwich's, which assumes no shape.

    Their ratio is a weighted mean of squared Pearson residuals. Its distribution has a long tail even if the family
    is right, so a large ratio is then set against those of data simulated from the fit.
    """
    family, found, rows = spec.regression.family, spec.estimate, spec.basis.rows
    influence = found.spread @ (found.to_beta @ found.spread).T

    def shares(block: Block, eta: Array, influence: Array) -> Array:
        """Each row's part in each coefficient's variance under the model, up to a factor for each coefficient."""
        return (block.weights * family.information(eta, shape, block.given)[0])[:, None] * (block.X @ influence) ** 2

    def observed(block: Block) -> tuple[Array, Array, Array]:
        eta = found.predictor(block)
        parts = shares(block, eta, influence)
        return (
            parts.sum(axis=0),
            family.pearson(block.y, eta, shape, block.given)[0] ** 2 @ parts,
            np.sum(parts**2, axis=0),
        )

    influence /= np.linalg.norm(influence, axis=0)  # so that the columns' units cannot make a square overflow
    model, sandwich, squares = rows.sum(observed)
    ratio, error = sandwich / model, np.sqrt(2 * squares) / model
    suspect = (ratio > LEAST_VARIANCE_RATIO) & (ratio > 1 + SANDWICH_ERRORS * error)
    if not suspect.any():
        return

    replicates = np.clip(SIMULATED_VALUES / spec.design.n_rows, LEAST_REPLICATES, MOST_REPLICATES)

    def simulated(block: Block) -> Array:
        rng = np.random.default_rng(zlib.crc32(block.y.tobytes()))  # The same data always get the same answer.
        eta = found.predictor(block)
        parts, repeated = shares(block, eta, influence), np.repeat(eta, REPLICATES_AT_ONCE, axis=0)
        batches = (
            family.random(rng, repeated, shape, block.given) for _ in range(int(replicates / REPLICATES_AT_ONCE))
        )
        return np.vstack([family.pearson(y, repeated, shape, block.given) ** 2 @ parts for y in batches])

    chance = rows.sum(simulated) / model
    spread = chance.std(axis=0)
    suspect &= (ratio - 1) / spread > np.nanmax((chance - 1) / spread)
    if suspect.any():
        terms = [spec.regression.terms[j] for j in np.flatnonzero(suspect)]
        yield (
            f"The residuals contradict the shape that family={family.name!r} fits to them: robust (sandwich) standard "
            f"errors are up to {np.sqrt(ratio[suspect].max()):.1f} times the model's for {listing(terms, 10)}, so "
            "intervals are too narrow. Look for outliers, or try a family with a longer tail, such as "
            "family='lognormal' with no link=."
        )
