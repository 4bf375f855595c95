"""What `fit.check()` needs under a shrinkage prior, where the posterior has funnels in any fixed coordinates.

Stein's identities hold for each block given the others. So slopes are tested given the scales, in units of their
conditional sds, and scales given the slopes. Each of those conditionals is well behaved.
"""

import numpy as np

from ..compute.arrays import Array
from ..posterior.pymc_density import PymcDensity
from ..posterior.shrunk import ShrunkPosterior
from ..samplers.reach import MOST_MISSED, reach
from .against_draws import LEAST_DRAWS, identities_row
from .result import Row, compared, not_applicable

TESTED = 32  # of the largest slopes, and as many evenly spaced coordinates


class WithScalesHeld:
    """PyMC's density as a function of all its variables but the shrinkage's scales."""

    def __init__(self, pymc: PymcDensity, scales: Array) -> None:
        self._pymc, self._scales = pymc, scales

    def value_and_gradient(self, points: Array, flat: bool = False) -> tuple[Array, Array]:
        value, gradient = self._pymc.value_and_gradient(np.hstack([points, np.tile(self._scales, (len(points), 1))]))
        return value, gradient[:, : points.shape[1]]


def shrunk_draws_row(shrunk: ShrunkPosterior, points: Array) -> Row:
    flat, places, shrinkage = points.reshape(-1, shrunk.dim), shrunk.places, shrunk.shrinkage
    (own, scales), centred = shrunk.split(flat), shrunk.centred(flat)
    value, gradient = shrunk.value_and_gradient(flat)
    if not np.isfinite(value).all():
        return compared(np.inf, 0, "draws where the posterior density is zero")
    if points.shape[1] < LEAST_DRAWS or shrunk.bounded:
        return not_applicable("the support has a boundary" if shrunk.bounded else "the chains are too short")

    # Any function of the scales will do as a slope's unit. This one is near its conditional sd.
    of_data = shrunk.without_their_priors.value_and_gradient(centred)[1]
    units = np.ones(own.shape)
    units[:, places] = (1 + shrunk.multipliers(scales)[:, places] ** 2 * of_data[:, places].var(axis=0)) ** -0.5
    tested = np.arange(0, own.shape[1], 1 + own.shape[1] // TESTED)
    tested = np.union1d(tested, places.ravel()[np.argsort(-np.abs(centred[:, places.ravel()].mean(axis=0)))[:TESTED]])
    tested = np.union1d(tested, shrunk.layout.n_common + np.arange(shrunk.layout.n_theta))
    deviations = (
        (centred - centred.mean(axis=0) * ~np.isin(np.arange(own.shape[1]), places)) / shrunk.multipliers(scales)
    )[:, tested]
    in_own, units = gradient[:, tested], units[:, tested]

    in_scales = shrinkage.chain_rule(scales, np.sum(own[:, places] ** 2 - 1, axis=1)) + shrinkage.prior_gradient(scales)
    chosen = np.union1d(np.arange(min(shrinkage.size, 2)), np.arange(0, shrinkage.size, 1 + shrinkage.size // TESTED))
    terms = np.hstack([units * in_own, units**2 * (deviations * in_own + 1), in_scales[:, chosen]])
    return identities_row(terms.reshape(*points.shape[:2], -1), "the density's gradient")


def shrunk_reach_row(shrunk: ShrunkPosterior, points: Array) -> Row:
    """Whether the draws visit each of the likelihood's modes that holds some of the mass.

    The modes are weighed under wide priors, which the learnt ones may change several times over. So this finds only
    draws that are in the wrong place altogether.
    """
    if not (modes := shrunk.modes(thorough=True)):
        cause = (
            "the likelihood is log-concave" if shrunk.spec.regression.family.concave else "the columns rival the rows"
        )
        return not_applicable(f"{cause}, so its modes are not searched")
    result = reach(shrunk.spec, modes, shrunk.centred(points))
    note = f"of the mass lies where the draws never went, {result.where}" if result.doubt else "of the mass was missed"
    return compared(result.missed, MOST_MISSED, note)
