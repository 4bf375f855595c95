"""Modes of a heavy-tailed likelihood that differ in a few rows, as when a level's rows lie in two clumps.

An outlier is suspect if it and its like hold enough of the information on its fit to make a mode of their own. So is
an effect far out in its prior, whose rows could be outliers instead. Each suspect's neighbourhood is climbed from fits
to some of its rows. Modes that a sampler would pass between by itself are not kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..classical.marginal import Mode
from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import Block
from ..linalg.columns import Symmetric
from .density import Posterior
from .jumps import Jumps
from .neighbourhood import NEIGHBOURLY, Neighbourhood, RowFits, neighbourhood_of

# Each of these is a difference between logs of densities or of masses.
OUTLYING = 2.5  # what a row loses by not being fitted exactly. With nu = 3 it is then about three sigmas away.
LEAST_DEPTH = 2.5  # of the valley between two modes; trajectories often cross a shallower one
LIGHTEST = 8.0  # below the known mode; a lighter one would get less than one draw in 3,000
BETTER = 1.0  # above the known mode, for another to take its place
NOTABLE_GAIN = 2.0  # from letting the sds follow a move, above which it may lead to a region of its own

FAR_EFFECT = 3.0  # in its prior's sds
TRACE = 1e-4  # of its weight, which an outlier keeps when it is left out, so that the precision stays regular
COVERED = 0.5  # the share of a suspect's variance that an earlier neighbourhood must hold, to stand for it
MOST_SUSPECTS = 500  # in a block. Those of greatest leverage come first.
MOST_OUTLIERS, MOST_PARTNERS = 12, 6  # in a neighbourhood: the outliers to fit, and the rows to pair each with
MOST_VALUES = 2e7  # starts times rows times coordinates, in one neighbourhood
WAY = np.linspace(0, 1, 11)  # the points between two modes at which the valley is sought
SAME_MODE = 3.0  # sds
LEAST_VARIANCE_RATIO = 1e-2  # to which a term's variance follows a move


@dataclass(frozen=True)
class Clumps:
    """What lies around a mode."""

    jumps: Jumps | None = None
    better: Array | None = None  # a b that is higher at the same θ
    starts: tuple[tuple[Array, Array], ...] = ()  # values of θ and b from which to look for other regions


NO_CLUMPS = Clumps()


class _Rival(NamedTuple):
    """Another mode of a neighbourhood."""

    move: Array
    reading: Array
    gain: float  # in log density, over the known mode
    log_odds: float  # the same in log mass


def clumps_around(density: Posterior, mode: Mode) -> Clumps:
    if not density.likelihood.family.outliers_make_modes or not density.size:
        return NO_CLUMPS
    rivals: list[_Rival] = []
    starts: list[tuple[Array, Array]] = []
    for near in _suspect_neighbourhoods(density, mode):
        fits = near.fitted_to(_subsets(near))
        found = list(_rivals(near, fits))
        # Without effects, a mode that refits most of the rows has a sigma of its own, and so is a region.
        if not density.layout.penalised and len(near.rows.block) > density.likelihood.n_rows / 2:
            starts += [(mode.theta, mode.b + rival.move) for rival in found]
        else:
            rivals += [rival for rival in found if not any(_is_same(rival, known) for known in rivals)]
            starts += _with_other_sds(density, mode, fits @ near.moves)
    if not rivals:
        return Clumps(starts=tuple(starts))
    moves, readings, gains, log_odds = map(np.array, zip(*rivals, strict=True))
    jumps = Jumps(mode.b, moves, readings, log_odds)
    best = [site[np.argmax(gains[site])] for site in jumps.sites if gains[site].max() > BETTER]
    return Clumps(jumps, mode.b + jumps.moves[best].sum(axis=0) if best else None, tuple(starts))


def _suspect_neighbourhoods(density: Posterior, mode: Mode) -> Iterator[Neighbourhood]:
    rows, far_effects = density.likelihood.rows, _far_effects(density, mode)

    def count(block: Block) -> int:
        return int(np.sum(_valleys(RowFits.of(density, mode, block)) > 0))

    def informations(block: Block) -> tuple[Symmetric, Symmetric]:
        fits, gram = RowFits.of(density, mode, block), density.likelihood.columns.gram
        weights = fits.irls_weights * block.weights
        return gram(block, weights), gram(block, weights * np.where(_losses(fits) > OUTLYING, TRACE, 1))

    if not len(far_effects) and not rows.sum(count):
        return
    covariance, without_outliers = (density.covariance(mode.theta, mode.b, each) for each in rows.sum(informations))
    suspects = rows.map(lambda block: _suspect_rows(RowFits.of(density, mode, block), covariance, without_outliers))
    readings = np.vstack([*suspects, far_effects])
    if not len(readings):
        return
    seeds = mode.factor.inverse_times(readings)
    sds = np.sqrt(np.vecdot(seeds, readings))[:, None]
    seeds, readings = seeds / sds, readings / sds
    waiting = np.isfinite(sds[:, 0]) & (sds[:, 0] > 0)
    for j, seed in enumerate(seeds):
        if waiting[j] and (near := neighbourhood_of(density, mode, covariance, seed)):
            yield near
            is_covered = np.sum((readings @ near.own_moves.T) ** 2, axis=1) > COVERED
            waiting &= ~is_covered


def _losses(fits: RowFits) -> Array:
    """What each row's log density would gain if it were fitted exactly."""
    here, exact = fits.log_densities(np.outer([0, 1], fits.residuals))
    return exact - here


def _valleys(fits: RowFits) -> Array:
    """For each row, the depth of the valley between it and one like it that is fitted exactly."""
    here, halfway, exact = fits.log_densities(np.outer([0, 0.5, 1], fits.residuals))
    return np.where(exact - here > OUTLYING, here + exact - 2 * halfway, 0)


def _suspect_rows(fits: RowFits, covariance: Symmetric, without_outliers: Symmetric) -> Array:
    """The gradients in b of their predictors.

    A row's fit rests on about 1 / leverage rows, and its variance without the outliers says how many of those are
    outliers. The tests are generous, since the estimates are rough.
    """
    variances = fits.variances(covariance)
    leverages, share_fitted = fits.information * variances, variances / fits.variances(without_outliers)
    fitted, outlying = share_fitted / leverages, (1 - share_fitted) / leverages
    is_deep = outlying * _valleys(fits) > LEAST_DEPTH / 2
    can_compete = (fitted - outlying) * _losses(fits) < 2 * LIGHTEST
    chosen = np.flatnonzero(is_deep & can_compete)
    chosen = chosen[np.argsort(-leverages[chosen])[:MOST_SUSPECTS]]
    each = (fits.gradients(np.eye(1, len(fits.block), row)) for row in chosen)
    return np.vstack([np.zeros((0, fits.density.size)), *each])


def _far_effects(density: Posterior, mode: Mode) -> Array:
    """The same for effects that are far out in their priors."""
    _, _, z = density.layout.split(density.points(mode.theta[None], mode.b[None])[0])
    chosen = density.n_common + np.flatnonzero(np.abs(z) > FAR_EFFECT)[:MOST_SUSPECTS]
    return (chosen[:, None] == np.arange(density.size)).astype(float)


def _subsets(near: Neighbourhood) -> Array:
    """Flags for the rows that each start is fitted to, shaped (starts, rows).

    A start takes up some outliers in place of the rows that they are correlated with. One is enough for an intercept,
    and a slope needs a partner.
    """
    outlying = _losses(near.rows) > OUTLYING
    positions, outliers = np.arange(len(outlying)), np.flatnonzero(outlying)
    by_residual = outliers[np.argsort(near.rows.residuals[outliers])]
    subsets, pairs = [np.zeros(len(outlying), bool), outlying], []
    for row in _evenly_spaced(by_residual, MOST_OUTLIERS):
        tied = np.abs(near.correlations(row)) > NEIGHBOURLY
        subsets += [np.where(tied, positions == row, ~outlying), np.where(tied, outlying, ~outlying)]
        for partner in _evenly_spaced(np.delete(positions, row), MOST_PARTNERS):
            to_either = tied | (np.abs(near.correlations(partner)) > NEIGHBOURLY)
            pairs.append(np.where(to_either, np.isin(positions, [row, partner]), ~outlying))
    affordable = max(int(MOST_VALUES / near.changes.size), len(subsets))
    return np.unique((subsets + pairs)[:affordable], axis=0)


def _evenly_spaced(values: Array, most: int) -> Array:
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]


def _rivals(near: Neighbourhood, starts: Array) -> Iterator[_Rival]:
    """Climb from the starts and from the known mode, and take the heaviest ends first."""
    origin = np.zeros(len(near.moves))
    ends, log_masses = near.climbed(np.vstack([origin, starts]))
    log_masses = finite_or_impossible(log_masses)
    gains = near.log_density(ends) - near.log_density(origin[None])
    kept = [origin]
    for j in np.argsort(-log_masses):
        if not log_masses[j] > log_masses[0] - LIGHTEST:
            return
        # The known mode may be only a saddle, from which a higher one is not parted by any valley.
        others = kept[1:] if gains[j] > BETTER else kept
        if all(_depth(near, ends[j], other) > LEAST_DEPTH for other in others):
            kept.append(ends[j])
            yield _Rival(ends[j] @ near.moves, ends[j] @ near.readings, gains[j], log_masses[j] - log_masses[0])


def _depth(near: Neighbourhood, first: Array, second: Array) -> float:
    """That of the valley between two modes, below the lower of them."""
    heights = near.log_density(first + WAY[:, None] * (second - first))
    return float(min(heights[0], heights[-1]) - heights.min())


def _is_same(rival: _Rival, other: _Rival) -> bool:
    return bool((rival.move - other.move) @ (rival.reading - other.reading) < SAME_MODE**2)


def _with_other_sds(density: Posterior, mode: Mode, moves: Array) -> list[tuple[Array, Array]]:
    """The moves that would most widen and most narrow the terms, with the sds rescaled by a step of EM."""
    layout = density.layout
    if not len(layout.log_sds):
        return []
    b = np.vstack([mode.b, mode.b + moves])
    theta, gains = np.tile(mode.theta, (len(b), 1)), np.zeros(len(b))
    z = layout.penalty.standardised(theta, b)
    for term in layout.learnt:
        if term.is_log_sd.any():
            own_z = z[:, layout.places(term)]
            mean_squares = np.mean(own_z**2, axis=1)
            ratios = np.maximum(1 + mean_squares - mean_squares[0], LEAST_VARIANCE_RATIO)
            theta[:, layout.theta_slice(term)][:, term.is_log_sd] += np.log(ratios)[:, None] / 2
            gains += own_z.shape[1] * (ratios - 1 - np.log(ratios)) / 2
    widths = theta[:, layout.log_sds].sum(axis=1)
    extremes = [np.argmax(widths), np.argmin(widths)]
    return [(theta[j], b[j]) for j in compress(extremes, gains[extremes] > NOTABLE_GAIN)]
