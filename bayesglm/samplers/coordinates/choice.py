"""The coordinates in which a posterior is nearest to a standard normal, and so easiest to sample.

A sampler's y becomes a point of the posterior in up to two steps: a warp that shortens long tails, and then, where
some priors are learnt, a map that supplies the coefficients given θ. The sampler whitens y itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ...classical.conditional import Conditional
from ...compute.arrays import Array
from ...compute.threads import in_batches
from ...posterior.mode import starting_point, with_scales
from ...posterior.region import Region
from ...posterior.specification import Specification
from ..base import Draws, Sampler, Target, Tick, Warp
from .approximation import Approximation, Partition, approximation
from .collapsed import Collapsed
from .collapsed_errors import CollapsedErrors
from .compiled_plain import CompiledPlain
from .fold import Folded, Location, Part
from .saturated import Saturated, nearly_saturated
from .shear import Sheared
from .smoothing import smoothed
from .straightened import Straightened
from .stretch import Composed, Stretch, stretched
from .transport import Transported
from .variance_scale import VarianceScale
from .whitening import DiagonalWhitening, Whitening

MOST_WHITENED_COEFFICIENTS = 20  # of a transported posterior, beside θ; HMC's warm-up has too few draws to fit more
AFFORDABLE_FACTOR = 3e5  # operations, which take about as long as the interpreter's part in a gradient
WORTH_COMPILING = 1e5  # operations in a density, which makes a fit in NumPy take about half a second
FIRST_SPREAD = 0.1  # of each coordinate, for a sampler that learns their scales by itself
NUMBERS_AT_ONCE = 1_000_000  # Draws are mapped in parts of this size, so that no step holds a copy of them all.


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

    @cached_property
    def target(self) -> Target:
        """The density of y."""
        if isinstance(self.unwarped, Transported):
            return self.unwarped.warped(self.warp)
        return stretched(self.unwarped, self.warp)

    def y(self, points: Array) -> Array:
        """From the posterior's points, shaped (chains, draws, dim)."""
        reduced = self.reduce(points.reshape(-1, points.shape[-1]))
        return self.warp.backward(reduced).reshape(*points.shape[:2], -1)

    def without_warp(self) -> "Coordinates":
        return replace(self, warp=Stretch.none(self.unwarped.dim))

    def of_the_posterior(self, sampler: Sampler, name: str | None = None) -> Sampler:
        """From a sampler of y."""
        return Completed(sampler, name or sampler.name, self.warp, self.complete)


class Completed:
    """A sampler of y, whose draws are given as the posterior's own points."""

    def __init__(
        self, sampler: Sampler, name: str, warp: Warp, complete: Callable[[Array], Array] = _unchanged
    ) -> None:
        self._sampler, self._warp, self._complete = sampler, warp, complete
        self.name, self.chains, self.doubt = name, sampler.chains, sampler.doubt

    def draw(self, count: int, tick: Tick) -> Draws:
        draws = self._sampler.draw(count, tick)
        y, lp = draws.points.reshape(self.chains * count, -1), draws.stats["lp"] - self._warp.log_jacobian(draws.points)
        size = max(NUMBERS_AT_ONCE // y.shape[1], 1)
        points = in_batches(lambda y: self._complete(self._warp.forward(y)), y, size, threaded=False)
        return Draws(points.reshape(self.chains, count, -1), draws.stats | {"lp": lp})


def affordable_factor(spec: Specification) -> float:
    """What the factor for each θ may cost. One that costs more gives way to a guide (`linalg/guide.py`)."""
    return AFFORDABLE_FACTOR + spec.density.cost / 2


def joint(spec: Specification, region: Region, exact: bool = False) -> Coordinates:
    """Coordinates for the whole posterior, which suit one region of it. `exact` asks for that factor at any cost."""
    if nearly_saturated(spec):
        return _saturated(spec, region)
    if spec.layout.learnt:
        return _transported(spec, region, np.inf if exact else affordable_factor(spec))
    return plain(spec, region, CompiledPlain(spec.density) if _is_worth_compiling(spec) else spec.density)


def _is_worth_compiling(spec: Specification) -> bool:
    """A plain GLM never waits for the compiler, and nor does any model that is quick without it."""
    is_slow = not spec.regression.family.exponential and spec.density.cost > WORTH_COMPILING
    return is_slow and spec.density.compiled_likelihood is not None


def for_compiled_chains(spec: Specification, region: Region) -> Coordinates | None:
    """Transported coordinates for a plain model that is worth compiling, unless it needs a warp that those lack."""
    needs_a_warp = region.bend or len(approximation(spec, region).stretch.pivots)
    return _transported(spec, region, np.inf) if _is_worth_compiling(spec) and not needs_a_warp else None


def unscaled(spec: Specification, regions: list[Region], target: Target) -> Coordinates:
    """The posterior's own, about a start. They are for shrunk slopes, which no one whitening suits at every scale."""
    theta, b = starting_point(spec)
    if regions:
        theta, b = with_scales(spec, regions[0].mode.theta, regions[0].mode.b), regions[0].mode.b
    whitening = DiagonalWhitening(spec.density.points(theta[None], b[None])[0], np.full(target.dim, FIRST_SPREAD))
    return Coordinates(target, Stretch.none(target.dim), whitening, Location(_unchanged, slice(None), slice(None)))


def plain(spec: Specification, region: Region, target: Target) -> Coordinates:
    """The posterior's own, for its density in NumPy or in PyMC. Any z starts near zero, and is taken as white."""
    found = approximation(spec, region)
    leading = slice(len(region.centre))
    location = Location(lambda points: points[:, leading], leading, leading)
    if region.bend and not len(found.stretch.pivots):
        standard = Whitening(np.zeros(target.dim), np.eye(target.dim))
        return Coordinates(target, Straightened(region.bend), standard, location)
    whitening = Sheared.upright(found.whitening, target.dim) if spec.layout.penalised else found.whitening
    return Coordinates(target, found.stretch.padded(target.dim), whitening, location)


def _transported(spec: Specification, region: Region, most_cost: float) -> Coordinates:
    layout, working_model = spec.layout, smoothed(spec.density, region.mode, spec.null.link_scale)
    target = Transported(spec.density, Conditional(working_model, most_cost))
    warp, of_theta = for_theta(spec, region, target.dim)
    count = min(layout.n_common, MOST_WHITENED_COEFFICIENTS)

    slopes = np.zeros((layout.n_theta, spec.density.size))
    if spec.density.moves_with_extras:
        slopes[: len(layout.unknown_extras)] = _response_to_extras(spec, target, region)
    term_of = np.zeros(spec.density.size, int)
    for number, term in enumerate(layout.learnt, start=1):
        term_of[layout.places(term)] = number
    whitening = Sheared.following(of_theta, slopes, count, term_of)
    location = Location(
        lambda points: layout.centred(target.forward(points))[:, : len(region.centre)],
        own=slice(layout.n_theta),
        theirs=slice(layout.n_common, None),
    )
    return Coordinates(target, warp, whitening, location, target.forward, target.backward)


def _response_to_extras(spec: Specification, target: Transported, region: Region) -> Array:
    """The change in the best u for a unit of each extra parameter."""
    density, mode = spec.density, region.mode
    moved = np.vstack([mode.b, mode.b + density.response_to_extras(mode.theta, mode.b, mode.factor)])
    u = target.backward(density.points(np.tile(mode.theta, (len(moved), 1)), moved))[:, len(mode.theta) :]
    return np.nan_to_num(u[1:] - u[0], posinf=0, neginf=0)


def _saturated(spec: Specification, region: Region) -> Coordinates:
    target = Saturated(spec, region.mode.theta)
    location = Location(target.forward, own=slice(1), theirs=slice(spec.layout.n_common, None))
    warp, of_theta = for_theta(spec, region, target.dim)
    count = spec.layout.n_common
    whitening = Whitening(np.append(of_theta.centre, np.zeros(count)), block_diag(of_theta.scale, np.eye(count)))
    return Coordinates(target, warp, whitening, location, target.forward, target.backward)


def collapsed(spec: Specification, region: Region, rng: np.random.Generator) -> Coordinates:
    """Coordinates for θ alone, where the coefficients can be integrated out, and then drawn directly given θ."""
    target = (CollapsedErrors if spec.layout.errors else Collapsed)(spec.density, region.mode)
    location = Location(_unchanged, slice(None), slice(None), True)
    return Coordinates(
        target, *for_theta(spec, region, target.dim), location, lambda theta: target.with_coefficients(theta, rng)
    )


def for_theta(spec: Specification, region: Region, dim: int) -> tuple[Warp, Whitening]:
    """A warp of points that begin with θ, and the whitening of that part. A log sd is stretched or else softened."""
    log_sds = spec.layout.log_sds
    if sigma_may_vanish(spec):
        log_sds = np.union1d(log_sds, np.flatnonzero(spec.layout.dispersion_powers > 0))
    return softened(approximation(spec, region, theta_only=True), log_sds, dim)


def sigma_may_vanish(spec: Specification) -> bool:
    """Related effects that can fit most rows may leave sigma next to nothing. Its log then has any other sd's tail."""
    return spec.regression.has_dependence and spec.density.size >= spec.basis.total_weight / 2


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
    standard = Whitening(np.zeros(leading), np.eye(leading))
    if leading < target.dim:
        standard = Sheared.upright(standard, target.dim)
    return Coordinates(target, Stretch.none(target.dim), standard, each[0].location, unfolded)
