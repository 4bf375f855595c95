"""Where to start climbing, to find modes other than the one that is nearest to the data."""

from collections.abc import Iterator

import numpy as np

from ..classical.conditional import Conditional
from ..classical.working import WorkingModel
from ..compute.arrays import Array, finite_or_impossible
from ..priors.distributions import Bounded
from ..priors.student import StudentPriors
from .mode import climb, starting_point
from .region import NEGLIGIBLE, PINNED, Region, region_uphill
from .specification import Specification

MOST_LONE_STARTS = 4  # the coefficients, those farthest from their priors, that are also sent there one at a time
WIDE = 100  # times a coefficient's natural size: a normal prior this wide leaves it to the data, and stays proper
IN_THE_TAIL = 2  # A Student's log density turns convex at √df scales, and this many times as far is well beyond that.
COLLINEAR = 2  # the factor by which freeing the other coefficients must widen one, for them to stand in for it
WEAK_PRIOR_REACH = 4  # sds; nearer than this, a default prior is too weak to hold a mode of its own
SURPRISING = 3  # a drop in a variance's log prior, from its top, that may pay for a worse fit to the data

SCAN = np.arange(-8, 4.5, 0.5)  # the changes in a log sd at which a scan looks for another peak
MOST_SCAN_WORK = 1e6  # operations in a factor; larger models have too many levels to leave their sds in doubt


def noisy_rows(spec: Specification) -> float:
    """The number of rows, if their variance is unknown, and so could grow to explain a misfit. Otherwise infinity."""
    is_unknown = spec.layout.constants or spec.regression.family.modelled or spec.layout.errors
    return spec.basis.total_weight if is_unknown else np.inf


def fewest_units(spec: Specification) -> float:
    """The same for the fewest rows or levels that have such a variance."""
    return min([noisy_rows(spec), *(term.units for term in spec.layout.learnt if term.n_theta)])


def cost_of_misfit(count: float, loss: Array) -> Array:
    """What a `loss` of log density comes to, at least, once the variance of so many units has grown to explain it."""
    return count / 2 * np.log1p(2 * loss / count) if np.isfinite(count) else loss


def from_the_priors(spec: Specification, first: Region, thorough: bool) -> Iterator[Region]:
    """Look for modes at which the coefficients obey their priors, and a larger variance explains the data.

    With a variance learnt from m units, the likelihood of a coefficient that is d from the data falls as d^−m. Times
    a normal prior that is z sds from the data, that has a second mode only if z² > 4m. Half of that is the test here.
    """
    prior, n_common = spec.density.prior, spec.layout.n_common
    places = np.array([starting_point(spec)[1][:n_common], first.centre[:n_common]])
    squared_distances = np.max(-2 * prior.log_terms(places), axis=0)
    if not spec.regression.family.exponential:  # Such a likelihood's plateaus are found by walking.
        squared_distances[spec.layout.common.has_default_prior & (squared_distances < WEAK_PRIOR_REACH**2)] = 0
    count = fewest_units(spec) if spec.regression.family.concave else 1
    if squared_distances.sum() > 2 * count:
        farthest = np.argsort(-squared_distances)[:MOST_LONE_STARTS]
        alone = [np.arange(n_common) == j for j in farthest if squared_distances[j] > 2 * count]
    elif thorough and not prior.flat.all():
        alone = []
    else:
        return
    for chosen in np.unique([~prior.flat, *alone], axis=0):
        yield _by_way_of(spec, first, prior.made_normal(chosen, PINNED * prior.scale))


def under_heavy_priors(spec: Specification, region: Region) -> Iterator[Region]:
    """Move each coefficient from the peak of its Student prior to the data, or back, where both may be modes."""
    prior, n_common = spec.density.prior, spec.layout.n_common
    if not prior.heavy.any() or any(plateau.index < n_common for plateau in region.plateaus):
        return
    scaled, sds = region.centre[:n_common], region.sds[:n_common]
    distance = scaled - prior.loc
    in_tail = prior.heavy & (np.abs(distance) > IN_THE_TAIL * np.sqrt(prior.df) * prior.scale)
    at_peak = prior.heavy & ~in_tail
    wide = WIDE * np.maximum(np.maximum(prior.scale, np.abs(distance)), 1)

    # With its own prior divided out, a coefficient is roughly normal. That normal times a narrower Student prior has a
    # second mode if its mean is over 2√(df + 1) of its sds away. Three quarters of the square is the test here.
    precision = np.maximum(sds**-2 - prior.precision(scaled), wide**-2)
    z_squared = (distance - prior.gradient(scaled) / precision) ** 2 * precision
    for j in np.flatnonzero(at_peak & (z_squared > 3 * (prior.df + 1)) & (precision * prior.scale**2 < 1)):
        yield _by_way_of(spec, region, prior.made_normal(np.arange(n_common) == j, wide))
    if not in_tail.any():
        return

    # A return to the peak gains prior density, and loses likelihood unless the other coefficients can make up for it.
    free = spec.density.with_prior(prior.made_normal(prior.heavy, wide))
    free_sds = np.linalg.norm(free.expand(region.mode.theta, region.mode.b)[0].factor.common_spread, axis=1)
    gain = np.log(np.minimum(prior.scale / sds, 1)) - prior.log_terms(scaled)
    loss = cost_of_misfit(fewest_units(spec), (distance / free_sds) ** 2 / 2)
    for j in np.flatnonzero(in_tail & (loss - gain < NEGLIGIBLE)):
        pinned = prior.made_normal(np.arange(n_common) == j, PINNED * prior.scale)
        yield _by_way_of(spec, region, pinned)
        if free_sds[j] > COLLINEAR * sds[j] and at_peak.any():
            yield _by_way_of(spec, region, pinned.made_normal(at_peak, wide))


def _by_way_of(spec: Specification, region: Region, prior: StudentPriors) -> Region:
    """Climb under other priors, and from there under the model's own."""
    mode = climb(spec, spec.density.with_prior(prior), region.mode.theta, region.mode.b, _held(spec, region))
    return region_uphill(spec, mode.theta, mode.b, region.plateaus)


def _held(spec: Specification, region: Region) -> list[int]:
    """The elements of θ that lie on the region's plateaus."""
    return [j for plateau in region.plateaus if (j := plateau.index - spec.layout.n_common) >= 0]


def under_other_variances(spec: Specification, region: Region, thorough: bool) -> Iterator[Region]:
    """Move each variance to the top of its prior, if it is far from there, and to any other peak of a scan."""
    theta, b, held = region.mode.theta, region.mode.b, _held(spec, region)
    starts = list(_peaks_of_scans(spec, region, thorough))
    for j, prior in enumerate(spec.layout.theta_priors):
        if prior is not None and np.isfinite(prior.log_mode):
            top, here = prior.log_density(np.array([prior.log_mode, theta[j]]))
            if top - here > SURPRISING:
                starts.append((j, prior.log_mode))
    starts += [(j, -theta[j]) for j in _correlations_of_doubtful_sign(spec)]
    for j, value in starts:
        if j not in held:
            moved = climb(spec, spec.density, np.where(np.arange(len(theta)) == j, value, theta), b, [*held, j])
            yield region_uphill(spec, moved.theta, moved.b, region.plateaus)


def _correlations_of_doubtful_sign(spec: Specification) -> list[int]:
    """Over an even gap ρ and −ρ are the same, and a latent series with a small sd tells little of either."""
    priors = enumerate(spec.layout.theta_priors)
    return [j for j, prior in priors if isinstance(prior, Bounded) and prior.limits[0] < 0]


def _peaks_of_scans(spec: Specification, region: Region, thorough: bool) -> Iterator[tuple[int, float]]:
    """Scan each log sd with the coefficients integrated out of IRLS's working model, and the rest of θ held."""
    density, log_sds, theta = spec.density, spec.layout.log_sds, region.mode.theta
    if not len(log_sds) or density.factor_cost > MOST_SCAN_WORK * (WIDE if thorough else 1):
        return
    grid = (theta + SCAN[:, None] * np.eye(len(theta))[log_sds, None]).reshape(-1, len(theta))
    gain = Conditional(WorkingModel.about(density, theta, region.mode.b)).gain(grid)
    heights = finite_or_impossible(gain + density.theta_log_prior(grid)).reshape(len(log_sds), -1)
    for j, along in zip(log_sds, heights, strict=True):
        is_peak = (along[1:-1] > along[:-2]) & (along[1:-1] > along[2:]) & (along[1:-1] > along.max() - NEGLIGIBLE)
        yield from ((j, theta[j] + change) for change in SCAN[1:-1][is_peak] if abs(change) > 1)
