"""The coordinates in which a posterior is nearest to a standard normal, and so easiest to sample.

A sampler's y becomes a point of the posterior in up to two steps: a warp that shortens long tails, and then, where
there are penalised terms, a map that supplies the coefficients given θ. The sampler whitens y itself.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ..classical.marginal import ExactMarginal
from ..compute.arrays import Array
from ..compute.threads import in_batches
from ..posterior.region import Region
from ..posterior.specification import Specification
from .approximation import Approximation, Partition, approximation
from .base import Draws, Sampler, Target, Tick, Warp
from .fold import Folded, Location, Part
from .guide import Guided
from .saturated import Saturated, nearly_saturated
from .shear import Sheared
from .smoothing import smoothed
from .straightened import Straightened
from .stretch import Composed, Stretch, Unstretched, stretched
from .tails import LongTails
from .transport import Transported
from .variance_scale import VarianceScale
from .whitening import LeadingWhitening, Whitening

MOST_WHITENED_COEFFICIENTS = 20  # of a transported posterior, beside θ; HMC's warm-up has too few draws to fit more
MOST_SMOOTH_DIM = 60  # In more, a pilot large enough to fit a proposal would cost more than HMC does.


def _unchanged(points: Array) -> Array:
    return points


@dataclass
class Coordinates:
    unwarped: Target
    warp: Warp
    whitening: Whitening  # of y
    location: Location
    complete: Callable[[Array], Array] = _unchanged  # from the points of `unwarped` to the posterior's
    reduce: Callable[[Array], Array] = _unchanged  # and back

    @property
    def target(self) -> Target:
        """The density of y."""
        return stretched(self.unwarped, self.warp)

    def y(self, points: Array) -> Array:
        """From the posterior's points, shaped (chains, draws, dim)."""
        reduced = self.reduce(points.reshape(-1, points.shape[-1]))
        return self.warp.backward(reduced).reshape(*points.shape[:2], -1)

    def of_the_posterior(self, sampler: Sampler, name: str | None = None) -> Sampler:
        """From a sampler of y."""
        return Completed(Unstretched(sampler, self.warp), self.complete, name or sampler.name)


class Completed:
    def __init__(self, sampler: Sampler, complete: Callable[[Array], Array], name: str) -> None:
        self._sampler, self._complete = sampler, complete
        self.name, self.chains, self.doubt = name, sampler.chains, sampler.doubt

    def draw(self, count: int, tick: Tick) -> Draws:
        draws = self._sampler.draw(count, tick)
        points = self._complete(draws.points.reshape(self.chains * count, -1))
        return Draws(points.reshape(self.chains, count, -1), draws.stats)


def only_smooths(spec: Specification) -> bool:
    """Whether the effects are a few smooths', which cost little to factor, and are few enough to propose at once."""
    return bool(spec.regression.smooths) and not spec.regression.groups and spec.layout.dim <= MOST_SMOOTH_DIM


def joint(spec: Specification, region: Region, factored: bool = False) -> Coordinates:
    """Coordinates for the whole posterior, which suit one region of it.

    Those that are `factored` for each θ cost more, and follow the effects more closely where θ is very uncertain.
    """
    if nearly_saturated(spec):
        return _saturated(spec, region)
    return (
        _transported(spec, region, factored or (bool(spec.regression.smooths) and spec.density.factors_exactly))
        if spec.layout.penalised
        else plain(spec, region, spec.density)
    )


def plain(spec: Specification, region: Region, target: Target) -> Coordinates:
    """The posterior's own, for its density in NumPy or in PyMC. Any z starts near zero, and is taken as white."""
    found, kind = approximation(spec, region), LeadingWhitening if spec.layout.penalised else Whitening
    leading = slice(len(region.centre))
    location = Location(lambda points: points[:, leading], leading, leading)
    if region.bend and not len(found.stretch.pivots):
        standard = Whitening(np.zeros(target.dim), np.eye(target.dim))
        return Coordinates(target, Straightened(region.bend), standard, location)
    whitening = kind(found.whitening.centre, found.whitening.scale)
    return Coordinates(target, found.stretch.padded(target.dim), whitening, location)


def _transported(spec: Specification, region: Region, factored: bool) -> Coordinates:
    layout, stand_in = spec.layout, smoothed(spec.density, region.mode, spec.null.link_scale)
    upright = Transported(spec.density, stand_in.working_model()) if factored else Guided(stand_in)
    target = Sheared(upright, spec.density, region.mode) if spec.density.moves_with_extras else upright
    warp, of_theta = _for_theta(spec, region, target.dim)
    count = min(layout.n_common, MOST_WHITENED_COEFFICIENTS)
    if only_smooths(spec):  # The independence sampler proposes every coordinate, and must reach the sds' tails.
        count, warp = spec.density.size, Composed(LongTails.around(of_theta, layout.log_sds), warp)
    whitening = LeadingWhitening(np.append(of_theta.centre, np.zeros(count)), block_diag(of_theta.scale, np.eye(count)))
    location = Location(
        lambda points: target.forward(points)[:, : len(region.centre)],
        own=slice(layout.n_theta),
        theirs=slice(layout.n_common, None),
    )
    return Coordinates(target, warp, whitening, location, target.forward, target.backward)


def _saturated(spec: Specification, region: Region) -> Coordinates:
    target = Saturated(spec, region.mode.theta)
    location = Location(target.forward, own=slice(1), theirs=slice(spec.layout.n_common, None))
    warp, of_theta = _for_theta(spec, region, target.dim)
    count = spec.layout.n_common
    whitening = Whitening(np.append(of_theta.centre, np.zeros(count)), block_diag(of_theta.scale, np.eye(count)))
    return Coordinates(target, warp, whitening, location, target.forward, target.backward)


def collapsed(spec: Specification, region: Region, marginal: ExactMarginal, rng: np.random.Generator) -> Coordinates:
    """Coordinates for θ alone, where the coefficients can be integrated out, and then drawn directly given θ."""

    def with_coefficients(theta: Array) -> Array:
        key = rng.integers(2**63)  # each batch has a stream of its own, so that threads change no draw

        def of_batch(rows: Array) -> Array:
            u = np.random.default_rng([key, rows[0]]).standard_normal((len(rows), spec.density.size))
            return spec.density.points(theta[rows], marginal.working_model.given(theta[rows]).b(u))

        return in_batches(of_batch, np.arange(len(theta)), marginal.batch)

    location = Location(_unchanged, slice(None), slice(None), theta_only=True)
    return Coordinates(marginal, *_for_theta(spec, region, marginal.dim), location, with_coefficients)


def _for_theta(spec: Specification, region: Region, dim: int) -> tuple[Warp, Whitening]:
    """A warp of points that begin with θ, and the whitening of that part. A log sd is stretched or else softened."""
    return softened(approximation(spec, region, theta_only=True), spec.layout.log_sds, dim)


def softened(found: Approximation, log_sds: Array, dim: int) -> tuple[Warp, Whitening]:
    """An approximation's stretch and whitening, with a softer scale for those log sds that it does not stretch."""
    scale = VarianceScale.around(found.whitening, np.setdiff1d(log_sds, found.stretch.pivots))
    warp = Composed(scale, found.stretch.padded(dim)) if len(found.stretch.pivots) else scale
    return warp, scale.whitening(found.whitening)


def folded(
    spec: Specification, regions: list[Region], each: list[Coordinates], rng: np.random.Generator
) -> Coordinates:
    """Coordinates that suit all the regions at once, from those that suit each."""
    if len(each) == 1:
        return each[0]
    partition = Partition(spec, regions, each[0].location.theta_only)
    parts = [stretched(Part(own.unwarped, partition, k, own.location), own.warp) for k, own in enumerate(each)]
    target = Folded(parts, [own.whitening for own in each])

    def unfolded(z: Array) -> Array:
        chosen, points = target.chosen_parts(z, rng), np.empty((len(z), spec.layout.dim))
        for k in np.unique(chosen):
            own = each[k]
            points[chosen == k] = own.complete(own.warp.forward(own.whitening.points(z[chosen == k])))
        return points

    leading = len(each[0].whitening.centre)
    standard = type(each[0].whitening)(np.zeros(leading), np.eye(leading))
    return Coordinates(target, Stretch.none(target.dim), standard, each[0].location, unfolded)
