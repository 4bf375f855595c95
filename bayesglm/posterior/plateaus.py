"""Finding plateaus, where a likelihood levels off under a prior with a long tail.

The likelihood levels off as a group's sd falls to zero, as a shape grows, and under some links as the mean runs to an
end of its range. The density there may be low, but over so long a stretch that it holds much of the mass. So a suspect
coordinate is walked outwards in growing steps, with the others climbing to their best at each.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax

from ..compute.arrays import Array, finite_or_impossible
from ..priors.distributions import Positive
from .other_modes import cost_of_misfit, fewest_units, noisy_rows
from .region import NEGLIGIBLE, Plateau, Region, region_uphill
from .specification import Specification

# The distances of a walk, in sds at the mode. Nearer than the first, the mode's own sampler can reach.
STRIDE = 3
DISTANCES = 12.0 * STRIDE ** np.arange(12)
STEP_LOG_SD = np.log(STRIDE) / np.sqrt(2 * np.pi)  # of the lognormal curve that has the height and area of one step
LEAST_LOG_SD = 0.6  # of a plateau's distance, since a walk cannot resolve anything much narrower than its stride

# A variance's prior has a long tail if its log density, this far out in the log, has dropped by less than this.
FAR, SHORT_TAIL_DROP = 20.0, 8.0
WALK_MARGIN = 5  # added to NEGLIGIBLE where the other coordinates have not been climbed, and so flatter the drop


def plateaus_beside(spec: Specification, region: Region, found: list[Region], thorough: bool) -> Iterator[Region]:
    """`found` holds the regions that are known so far."""
    on_plateaus = {plateau.index for plateau in region.plateaus}
    for index, side in [*_suspect_coefficients(spec, region, thorough), *_suspect_variances(spec)]:
        if index not in on_plateaus:
            least_log_mass = max(known.log_mass for known in found) - NEGLIGIBLE
            steps = [step for step in _walk(spec, region, index, side, least_log_mass) if not _known(step, found)]
            if steps and logsumexp([step.log_mass for step in steps]) > least_log_mass:
                yield _as_one_region(spec, steps)


def _suspect_variances(spec: Specification) -> Iterator[tuple[int, int]]:
    """Those with a long-tailed prior on a side where the likelihood may level off. A dispersion's never does."""
    layout = spec.layout
    for j, prior in enumerate(layout.theta_priors):
        if prior is not None and not layout.dispersion_powers[j]:
            yield from ((layout.n_common + j, side) for side in (-1, 1) if _has_long_tail(prior, side))


def _has_long_tail(prior: Positive, side: int) -> bool:
    if np.isinf(prior.log_mode):  # Flat is refused unless the likelihood itself falls fast enough.
        return False
    top, far = prior.log_density(prior.log_mode + np.array([0, side * FAR]))
    return bool(top - far < SHORT_TAIL_DROP)


def _suspect_coefficients(spec: Specification, region: Region, thorough: bool) -> Iterator[tuple[int, int]]:
    """Those whose density is still high at the first step of a walk, alone or with the others following in a line."""
    density, mode, n_common = spec.density, region.mode, spec.layout.n_common
    if spec.regression.family.concave:
        return
    if region.clumps.jumps:  # A walk would take the mode of each other clump for a plateau.
        return
    axes = np.eye(n_common, density.size)
    following = mode.factor.inverse_times(axes)
    following /= np.diag(following)[:, None]
    steps = DISTANCES[0] * region.sds[:n_common, None] * np.array([axes, following])
    b = np.vstack([mode.b, mode.b + steps.reshape(-1, density.size), mode.b - steps.reshape(-1, density.size)])
    theta = np.tile(mode.theta, (len(b), 1))
    parts = (
        density.likelihood.value(density.gamma(b), spec.layout.extra_values(theta)),
        density.log_prior_of_b(theta, b)[0],
    )
    of_rows, of_priors = (part[0] - finite_or_impossible(part[1:]) for part in parts)

    # A larger dispersion can explain what the rows lose, and a larger sd what the effects' prior loses.
    total = np.maximum(of_rows + of_priors, 0)
    of_priors = np.clip(np.nan_to_num(of_priors), 0, total)
    drops = cost_of_misfit(noisy_rows(spec), total - of_priors) + cost_of_misfit(fewest_units(spec), of_priors)

    most_drop = NEGLIGIBLE + WALK_MARGIN * (2 if thorough else 1)
    for side, by_coefficient in zip((1, -1), drops.reshape(2, 2, n_common).min(axis=1), strict=True):
        yield from ((j, side) for j in np.flatnonzero((by_coefficient < most_drop) & ~spec.layout.is_shrunk).tolist())


def _walk(spec: Specification, region: Region, index: int, side: int, least_log_mass: float) -> Iterator[Region]:
    """Yield each step as a narrow plateau, until the prior further out could not make up for the likelihood."""
    origin, unit, n_common = region.centre[index], region.sds[index], spec.layout.n_common
    distances = side * unit * DISTANCES
    prior_masses = _log_prior(spec, index, origin + distances) + np.log(DISTANCES)
    last, direction = region, np.eye(len(region.centre))[index]
    for i, distance in enumerate(distances):
        plateau = Plateau(index, origin, unit, distance, STEP_LOG_SD, direction)
        step = region_uphill(spec, last.mode.theta, last.mode.b, (*region.plateaus, plateau))
        if not np.isfinite(step.log_mass):
            return
        if index < n_common:  # Other coefficients may follow it in a line, while variances level off.
            moved = step.centre - last.centre
            direction = np.append(moved[:n_common] / moved[index], direction[n_common:])
        yield replace(step, plateaus=(*region.plateaus, replace(plateau, direction=direction)))
        if step.log_mass + prior_masses[i:].max() - prior_masses[i] < least_log_mass:
            return
        last = step


def _log_prior(spec: Specification, index: int, values: Array) -> Array:
    n_common = spec.layout.n_common
    if index < n_common:
        return spec.density.prior.log_terms(np.repeat(values[:, None], n_common, axis=1))[:, index]
    prior = spec.layout.theta_priors[index - n_common]
    assert prior is not None
    return finite_or_impossible(prior.log_density(values))


def _known(step: Region, found: list[Region]) -> bool:
    """Whether a step has merely come upon another mode, which is already known and at least as heavy."""
    *earlier, plateau = step.plateaus
    for other in found:
        share_of_the_way = (other.centre[plateau.index] - plateau.origin) / plateau.distance
        nearby = 1 / STRIDE < share_of_the_way < STRIDE
        if nearby and len(other.plateaus) == len(earlier) and other.log_mass > step.log_mass:
            return True
    return False


def _as_one_region(spec: Specification, steps: list[Region]) -> Region:
    """Match a lognormal distance to the masses of the steps. The direction is the one that the walk ended in."""
    log_masses = np.array([step.log_mass for step in steps])
    heaviest = steps[int(np.argmax(log_masses))]
    *earlier, plateau = heaviest.plateaus
    shares, log_distances = softmax(log_masses), np.log([abs(step.plateaus[-1].distance) for step in steps])
    mean = shares @ log_distances
    log_sd = max(np.sqrt(shares @ (log_distances - mean) ** 2), LEAST_LOG_SD)
    distance, farthest = np.copysign(np.exp(mean), plateau.distance), steps[-1].plateaus[-1]
    plateau = replace(plateau, distance=distance, log_sd=log_sd, direction=farthest.direction)
    region = region_uphill(spec, heaviest.mode.theta, heaviest.mode.b, (*earlier, plateau))
    return replace(region, log_mass=logsumexp(log_masses))
