"""The coordinates in which a posterior is nearest to a standard normal, and so easiest to sample.

A sampler's y becomes a point of the posterior in up to two steps: a warp that shortens long tails, and then, where
there are penalised terms, a map that supplies the coefficients given θ. The sampler whitens y itself.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ..classical.marginal import ExactMarginal, Mode
from ..compute.arrays import Array
from ..compute.threads import in_batches
from ..posterior.mode import open_directions, theta_spread
from ..posterior.specification import Specification
from .base import Draws, Sampler, Target, Tick
from .stretch import Stretch, Unstretched, stretch_along, stretched
from .transport import Transported, smoothed_working_model
from .variance_scale import VarianceScale
from .whitening import LeadingWhitening, Whitening

MOST_WHITENED_COEFFICIENTS = 20  # of a transported posterior, beside θ; HMC's warm-up has too few draws to fit more


def _unchanged(points: Array) -> Array:
    return points


@dataclass
class Coordinates:
    unwarped: Target
    warp: Stretch | VarianceScale
    whitenings: list[Whitening]  # of y, one for each mode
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
        return _Completed(Unstretched(sampler, self.warp), self.complete, name or sampler.name)


class _Completed:
    def __init__(self, sampler: Sampler, complete: Callable[[Array], Array], name: str) -> None:
        self._sampler, self._complete = sampler, complete
        self.name, self.chains, self.doubt = name, sampler.chains, sampler.doubt

    def draw(self, count: int, tick: Tick) -> Draws:
        draws = self._sampler.draw(count, tick)
        points = self._complete(draws.points.reshape(self.chains * count, -1))
        return Draws(points.reshape(self.chains, count, -1), draws.stats)


def joint(spec: Specification, modes: list[Mode]) -> Coordinates:
    """Coordinates for the whole posterior."""
    return _transported(spec, modes[0]) if spec.layout.penalised else plain(spec, modes, spec.density)


def plain(spec: Specification, modes: list[Mode], target: Target) -> Coordinates:
    """The posterior's own, for its density in NumPy or in PyMC. Any z starts near zero, and is taken as white."""
    kind = LeadingWhitening if spec.layout.penalised else Whitening
    centres = [np.append(spec.density.split(mode.b)[0], mode.theta) for mode in modes]
    scales = [block_diag(mode.factor.common_spread, theta_spread(mode)) for mode in modes]
    prior = spec.density.prior
    stretch = stretch_along(open_directions(spec), prior.scale, prior.heavy, Whitening(centres[0], scales[0]))
    zero_effects = np.zeros(spec.layout.n_effects)
    warped = [stretch.backward(np.append(centre, zero_effects))[: len(centre)] for centre in centres]
    return Coordinates(target, stretch, [kind(centre, scale) for centre, scale in zip(warped, scales, strict=True)])


def _transported(spec: Specification, mode: Mode) -> Coordinates:
    target = Transported(spec.density, smoothed_working_model(spec.density, mode, spec.null.link_scale))
    count = min(spec.layout.n_common, MOST_WHITENED_COEFFICIENTS)
    whitening = LeadingWhitening(np.append(mode.theta, np.zeros(count)), block_diag(theta_spread(mode), np.eye(count)))
    scale = VarianceScale.around(whitening, spec.layout.log_sds)
    return Coordinates(target, scale, [scale.whitening(whitening)], target.forward, target.backward)


def collapsed(spec: Specification, modes: list[Mode], rng: np.random.Generator) -> Coordinates:
    """Coordinates for θ alone, where the coefficients can be integrated out, and then drawn directly given θ."""
    marginal = ExactMarginal(spec.density, modes[0].theta, modes[0].b)

    def with_coefficients(theta: Array) -> Array:
        key = rng.integers(2**63)  # each batch has a stream of its own, so that threads change no draw

        def of_batch(rows: Array) -> Array:
            u = np.random.default_rng([key, rows[0]]).standard_normal((len(rows), spec.density.size))
            return spec.density.points(theta[rows], marginal.working_model.given(theta[rows]).b(u))

        return in_batches(of_batch, np.arange(len(theta)), marginal.batch)

    whitenings = [Whitening(mode.theta, theta_spread(mode)) for mode in modes]
    scale = VarianceScale.around(whitenings[0], spec.layout.log_sds)
    return Coordinates(marginal, scale, list(map(scale.whitening, whitenings)), with_coefficients)
