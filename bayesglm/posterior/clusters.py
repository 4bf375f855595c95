"""Modes of a heavy-tailed likelihood, at each of which one cluster of the rows is fitted and the rest are outliers.

As in robust regression (Rousseeuw 1984), the candidates are exact fits to a few rows chosen at random. With many
columns those rarely all lie in one cluster, so the fit that is known is also shifted to each quantile of its residuals.
"""

from collections.abc import Iterator

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import Block
from .region import NEGLIGIBLE, Region, region_uphill
from .specification import Specification

EXACT_FITS, THOROUGH_EXACT_FITS = 100, 500
SHIFTS = np.linspace(0.05, 0.95, 10)  # the quantiles of the residuals
MOST_ROWS = 500  # that the candidates are made from
CLUSTER = 0.25  # the least share of the rows in a cluster that is looked for; its residuals set a candidate's sigma
HEAVY_NU = 1.0  # the degrees of freedom at which a candidate is tried, besides those of the known mode
NEAR = 4.0  # sds from the known mode, within which a candidate would only climb back to it
MOST_CLIMBS = 3
ROUGHNESS = 3.0  # the log density that a candidate may lose for each unknown, because it has not yet been climbed


def in_other_clusters(spec: Specification, region: Region, thorough: bool) -> Iterator[Region]:
    if not spec.regression.family.outliers_make_modes or not spec.basis.rank:
        return
    density, mode = spec.density, region.mode
    b, sigmas = _candidates(spec, region, THOROUGH_EXACT_FITS if thorough else EXACT_FITS)
    theta = np.tile(mode.theta, (2 * len(b), 1))
    for j, constant in enumerate(spec.layout.constants):
        wanted = sigmas if constant.name == "sigma" else HEAVY_NU
        theta[len(b) :, j] = np.nan_to_num(np.log(constant.parameter.positive(wanted)), nan=mode.theta[j])
    if shrinkage := spec.layout.shrinkage:  # Its scale suits the known mode, and might rule out any steeper one.
        scale = np.exp(mode.theta[-1])
        theta[:, -1:] = np.tile(shrinkage.scales_for(b[:, shrinkage.places], scale), (2, 1))
    theta, b = np.vstack([mode.theta, theta]), np.vstack([mode.b, b, b])
    heights = density.likelihood.value(density.gamma(b), spec.layout.extra_values(theta))
    heights += density.log_prior_of_b(theta, b)[0] + density.theta_log_prior(theta)
    heights = finite_or_impossible(heights)

    white = np.linalg.solve(mode.factor.common_spread, (density.split(b)[0] - density.split(mode.b)[0]).T).T
    least = heights[0] - NEGLIGIBLE - ROUGHNESS * len(region.centre)
    waiting = (np.linalg.norm(white, axis=1) > NEAR) & (heights > least)
    for _ in range(MOST_CLIMBS * (2 if thorough else 1)):
        if not waiting.any():
            return
        best = np.flatnonzero(waiting)[np.argmax(heights[waiting])]
        found = region_uphill(spec, theta[best], b[best])
        yield found
        # The candidates that lie nearer to this one than halfway to the known mode would end where it did.
        waiting &= np.linalg.norm(white - white[best], axis=1) > np.linalg.norm(white[best]) / 2
        if found.is_same_as(region) and not thorough:
            return


def _candidates(spec: Specification, region: Region, count: int) -> tuple[Array, Array]:
    """Values of b that differ from the mode's in the mean's common coefficients, and a sigma for each."""
    density, likelihood, rng = spec.density, spec.likelihood, np.random.default_rng(0)

    def some_rows(block: Block) -> Array:
        """Each row's random key, its residual, and its columns of the mean."""
        residuals = block.y - likelihood.columns.predictor(block, density.gamma(region.mode.b[None]))[0, 0]
        keys = np.random.default_rng(0).random(len(block))
        return fewest(np.column_stack([keys, residuals, block.X[:, block.spans[0]]]))

    def fewest(rows: Array) -> Array:
        return rows[np.argsort(rows[:, 0])[:MOST_ROWS]]

    rows = likelihood.rows.reduce(some_rows, lambda first, second: fewest(np.vstack([first, second])))
    residuals, X = rows[:, 1], rows[:, 2:]
    chosen = rng.permuted(np.tile(np.arange(len(X)), (count, 1)), axis=1)[:, : X.shape[1]]
    exact = np.matvec(np.linalg.pinv(X[chosen]), residuals[chosen])
    level = np.linalg.lstsq(X, np.ones(len(X)))[0]
    moves = np.vstack([exact, np.outer(np.quantile(residuals, SHIFTS), level)])
    sigmas = np.quantile(np.abs(residuals - moves @ X.T), max(CLUSTER, min(2 * X.shape[1] / len(X), 1)), axis=1)
    in_b = moves @ np.linalg.pinv(density.to_gamma)[:, : X.shape[1]].T
    return region.mode.b + np.pad(in_b, [(0, 0), (0, spec.layout.n_effects)]), sigmas
