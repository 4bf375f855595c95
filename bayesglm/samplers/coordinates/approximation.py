"""Each region's normal approximation, in coordinates that shorten its long tails, and the partition that they make.

Approximation k has a density q_k, and its region a mass w_k. Region k's share of the posterior at a point x is

    r_k(x) = w_k q_k(x) / Σ_j w_j q_j(x).

The shares add up to one everywhere, which is all that exactness needs of them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from ...compute.arrays import Array
from ...posterior.mode import open_directions
from ...posterior.region import Region
from ...posterior.specification import Specification
from .stretch import Stretch, restrained_pivots
from .whitening import Whitening

DF = 30  # q is a Student t, so that its tails reach a little further than a normal's would
PRIOR_DOMINATES = 0.8  # the share of a coefficient's precision above which its prior's tail is its own, for a while
SPIKE_WIDTH = 1.7  # Once stretched, a Cauchy or similar spike is about this much wider than its curvature suggests.


@dataclass(frozen=True)
class Approximation:
    stretch: Stretch
    whitening: Whitening  # of the stretch's y

    @cached_property
    def _inverse_scale(self) -> Array:
        return np.linalg.inv(self.whitening.scale)

    def log_density_and_gradient(self, points: Array) -> tuple[Array, Array]:
        """Of q, up to a constant that all regions share."""
        y, power = self.stretch.backward(points), DF + points.shape[1]
        z = (y - self.whitening.centre) @ self._inverse_scale.T
        squares = np.vecdot(z, z)
        value = -power / 2 * np.log1p(squares / DF) + np.linalg.slogdet(self._inverse_scale)[1]
        in_y = -(power / (DF + squares))[:, None] * z @ self._inverse_scale
        return value - self.stretch.log_jacobian(y), self.stretch.backward_chain_rule(y, in_y)


def approximation(spec: Specification, region: Region, theta_only: bool = False) -> Approximation:
    """For the leading coordinates of a point, which are the common coefficients and θ, or for θ alone."""
    skipped = spec.layout.n_common if theta_only else 0
    directions = {tail.index: tail.direction for tail in region.long_tails}
    spikes = {} if theta_only else _spikes(spec, region)
    directions |= spikes | ({} if theta_only else _open_directions(spec))
    directions |= {plateau.index: plateau.direction for plateau in region.plateaus}
    origins, units = region.centre.copy(), region.sds.copy()
    for plateau in region.plateaus:
        origins[plateau.index], units[plateau.index] = plateau.origin, plateau.unit

    pivots = np.array([j for j in directions if j >= skipped], int)
    columns = np.array([directions[j] for j in pivots]).reshape(len(pivots), len(origins)).T
    columns[pivots] = np.eye(len(pivots))
    stretch = Stretch(columns[skipped:], pivots - skipped, origins[pivots], units[pivots])
    spread = region.spread
    for j, direction in spikes.items():
        spread = spread + (SPIKE_WIDTH - 1) * np.outer(direction, spread[j])
    spread = spread[skipped:]
    scale = np.linalg.qr(spread.T, mode="r").T if region.plateaus else spread[:, skipped:]
    return Approximation(stretch, Whitening(stretch.backward(region.centre[skipped:]), scale))


def _open_directions(spec: Specification) -> dict[int, Array]:
    """The directions, by pivot, in which the likelihood is flat, and only a Student prior holds the point."""
    prior = spec.density.prior
    if not prior.heavy.any():
        return {}
    pivots, directions = restrained_pivots(open_directions(spec), prior.scale)
    padded = np.vstack([directions, np.zeros((spec.layout.n_theta, len(pivots)))])
    return {j: direction for j, direction in zip(pivots.tolist(), padded.T, strict=True) if prior.heavy[j]}


def _spikes(spec: Specification, region: Region) -> dict[int, Array]:
    """The same for coefficients at the peak of a Student prior that is much narrower than their likelihood."""
    prior, n_common = spec.density.prior, spec.layout.n_common
    share_of_precision = prior.precision(region.centre[:n_common]) * region.sds[:n_common] ** 2
    dominated = prior.heavy & (share_of_precision > PRIOR_DOMINATES)
    dominated[[plateau.index for plateau in region.plateaus if plateau.index < n_common]] = False
    if not dominated.any():
        return {}
    return {j: region.regression_on(j) for j in np.flatnonzero(dominated & ~open_directions(spec).any(axis=1)).tolist()}


class Partition:
    def __init__(self, spec: Specification, regions: list[Region], theta_only: bool = False) -> None:
        self._approximations = [approximation(spec, region, theta_only) for region in regions]
        self._log_masses = np.array([[region.log_mass] for region in regions])

    def log_shares_and_gradients(self, points: Array) -> tuple[Array, Array]:
        """log r_k, shaped (regions, points), and its gradients."""
        each = [approximation.log_density_and_gradient(points) for approximation in self._approximations]
        values, gradients = (np.array(part) for part in zip(*each, strict=True))
        log_shares = log_softmax(values + self._log_masses, axis=0)
        return log_shares, gradients - np.einsum("kp,kpd->pd", np.exp(log_shares), gradients)
