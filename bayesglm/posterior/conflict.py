"""Sentences about priors that the data contradict, and about a posterior that lies in more than one place."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri, softmax, stdtr

from ..compute.arrays import Array
from ..errors import listing
from .jumps import Jumps
from .mode import climb, starting_point
from .other_modes import WIDE
from .region import Region
from .specification import Specification
from .survey import DesignMap

CONFLICT = 4.0  # in normal sds; a right prior is this far from the data for about one parameter in 16,000
STEEP = 3.0  # the slope of a log prior, in the log of a variance, below which it hardly resists the data
MOST_NAMED = 3
NOTABLE_SHARE = 0.01  # of the posterior's mass, for a second mode to be worth a sentence
APART = 4.0  # the sds between two modes, for a parameter to be named as differing between them


def conflicts(spec: Specification, regions: list[Region], design_map: DesignMap | None) -> list[str]:
    of_coefficients = list(_of_coefficients(spec, regions[0], design_map))
    # A variance that has grown to explain a coefficient's misfit is far from its own prior, but is not the cause.
    return [*(of_coefficients or _of_variances(spec, regions)), *several_modes(spec, regions)]


def _of_coefficients(spec: Specification, heaviest: Region, design_map: DesignMap | None) -> Iterator[str]:
    """Set each of the user's priors beside the fit that leaves their coefficients to the data."""
    common, prior, n_common = spec.layout.common, spec.density.prior, spec.layout.n_common
    theta, b = starting_point(spec)
    given = ~common.has_default_prior & ~prior.flat
    if not given.any():
        return
    if not spec.layout.shrinkage and not _estimate_is_surprising(spec, given):
        return
    wide = WIDE * np.maximum(np.maximum(prior.scale, np.abs(b[:n_common] - prior.loc)), 1)
    alone = climb(spec, spec.density.with_prior(prior.made_normal(given, wide)), theta, b)
    estimates, covariance = alone.b[:n_common], alone.factor.common_spread @ alone.factor.common_spread.T
    variances = np.diag(covariance)
    if design_map:
        sandwich = covariance @ design_map.score_variance[:n_common, :n_common] @ covariance
        variances = np.maximum(variances, np.diag(sandwich))
    errors = np.sqrt(variances)
    surprise = np.where(given, _surprise(spec, estimates, errors), 0)
    at_odds = [j for j in np.argsort(-surprise) if surprise[j] > CONFLICT]
    if not at_odds:
        return

    def clause(j: int) -> str:
        unit, own = common.unit[j % common.shape[1]], common.column_priors[j % common.shape[1]]
        mode = heaviest.centre[j] + (design_map.shift[j] if design_map else 0)
        return (
            f"for {spec.layout.leading_labels[j]!r} the prior is {own:.3g}, the data alone say "
            f"{unit * estimates[j]:.3g} (standard error {unit * errors[j]:.2g}), and the posterior's main mode is at "
            f"{unit * mode:.3g}"
        )

    more = f"; and so on for {len(at_odds) - MOST_NAMED} more" if len(at_odds) > MOST_NAMED else ""
    yield (
        f"The priors and the data conflict: {'; '.join(map(clause, at_odds[:MOST_NAMED]))}{more}."
        f"{_who_pays(spec, heaviest, alone.theta)} Check the priors' units and centres, or widen them."
    )


def _estimate_is_surprising(spec: Specification, given: Array) -> bool:
    estimates = spec.density.split(starting_point(spec)[1])[0]
    return not spec.estimate.obstacle and bool(np.any(given & (_surprise(spec, estimates, 0.0) > CONFLICT)))


def _surprise(spec: Specification, estimates: Array, errors: Array | float) -> Array:
    """How far out each estimate is in its prior, widened by its error, as the normal deviate with the same tail."""
    prior = spec.density.prior
    distance = np.abs(estimates - prior.loc) / np.hypot(prior.scale, errors)
    return np.where(prior.heavy, -ndtri(stdtr(prior.df, -distance)), distance)


def _who_pays(spec: Specification, heaviest: Region, theta_alone: Array) -> str:
    """Name the variances that the conflict has at least doubled or halved."""
    layout = spec.layout
    change = np.abs(heaviest.mode.theta - theta_alone)
    moved = [j for j, prior in enumerate(layout.theta_priors) if prior is not None and change[j] > np.log(2)]
    clauses = [
        f"{layout.leading_labels[layout.n_common + j]} from {layout.value_of(j, theta_alone[j]):.3g} to "
        f"{layout.value_of(j, heaviest.mode.theta[j]):.3g}"
        for j in moved
    ]
    return f" To explain the misfit, the model moves {' and '.join(clauses)}." if clauses else ""


def _of_variances(spec: Specification, regions: list[Region]) -> Iterator[str]:
    """At a mode the prior and the likelihood pull equally hard, and each has lost some height. Add the two losses."""
    layout, heaviest = spec.layout, regions[0]
    for j, prior in enumerate(layout.theta_priors):
        if prior is None or np.isinf(prior.log_mode) or heaviest.plateaus:
            continue
        here, step = heaviest.mode.theta[j], 1e-4
        below, slope, above = prior.gradient(here + np.array([-step, 0, step]))
        of_prior = np.diff(prior.log_density(np.array([here, prior.log_mode])))[0]
        curvature = heaviest.sds[layout.n_common + j] ** -2 - (below - above) / (2 * step)
        # A likelihood that is not concave here has no peak to measure from, so a curvature of 1 stands in.
        of_likelihood = slope**2 / (2 * max(curvature, 1))
        if abs(slope) > STEEP and 2 * (of_prior + of_likelihood) > CONFLICT**2:
            yield (
                f"The prior and the data conflict: for {layout.leading_labels[layout.n_common + j]!r} the prior is "
                f"{prior:.3g}, which holds it at {layout.value_of(j, here):.3g} when the data favour a "
                f"{'smaller' if slope > 0 else 'larger'} value. Check the prior's units, or widen it."
            )


def several_modes(spec: Specification, regions: list[Region]) -> Iterator[str]:
    if not regions:
        return
    shares = softmax([region.log_mass for region in regions])
    modes = [r for r, share in zip(regions, shares, strict=True) if share > NOTABLE_SHARE and not r.plateaus]
    differing = [label for other in modes[1:] for label in differences(spec, modes[0], other)]
    if jumps := regions[0].clumps.jumps:
        differing += moved_by(spec, jumps, np.flatnonzero(jumps.log_odds > np.log(NOTABLE_SHARE)))
    if differing:
        yield (
            f"The posterior has more than one mode, and they differ in {listing(dict.fromkeys(differing))}. A mean or "
            "an interval may lie between them, so look at the draws, as with plot_prior_posterior()."
        )


def moved_by(spec: Specification, jumps: Jumps, chosen: Array) -> list[str]:
    """The coefficient or penalised term that each of some jumps moves most."""
    layout = spec.layout
    names = layout.leading_labels[: layout.n_common] + [term.name for term in layout.penalised]
    each = jumps.moves[chosen] * jumps.readings[chosen]
    of_terms = [each[:, layout.places(term)].sum(axis=1) for term in layout.penalised]
    parts = np.column_stack([each[:, : layout.n_common], *of_terms])
    return list(dict.fromkeys(names[j] for j in np.argmax(parts, axis=1)))


def differences(spec: Specification, region: Region, other: Region) -> list[str]:
    """The parameters in which two regions are well apart, the farthest first."""
    apart = np.abs(region.centre - other.centre) / np.hypot(region.sds, other.sds)
    return [spec.layout.leading_labels[j] for j in np.argsort(-apart) if apart[j] > APART]
