"""Which samplers to try on a posterior, fastest first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..classical.irls import Optimum
from ..classical.qr import inverse_of_triangle
from ..errors import InputError
from ..posterior.mode import open_directions
from ..posterior.pymc_density import PymcDensity
from ..posterior.specification import Specification
from .base import Frame, Sampler, refined
from .direct import Direct
from .hmc import SplitHMC
from .independence import Independence, promising, run_pilot
from .nuts import NUTS
from .stretch import Stretch, stretch_along, stretched

METHODS = ("auto", "direct", "independence", "hmc", "nuts")
CHAINS, LOCK_STEP_CHAINS = 4, 8


@dataclass(frozen=True)
class Geometry:
    """The coordinates in which a posterior is nearest to a standard normal: a stretch, then a frame."""

    stretch: Stretch
    frames: list[Frame]  # one for each mode


def geometry_of(spec: Specification, modes: list[Optimum]) -> Geometry:
    frames = [Frame(mode.point, inverse_of_triangle(mode.local.root)) for mode in modes]
    stretch = stretch_along(open_directions(spec), spec.priors.t[2], spec.priors.heavy, frames[0])
    return Geometry(stretch, [Frame(stretch.backward(frame.centre), frame.scale) for frame in frames])


def candidates(
    spec: Specification, geometry: Geometry, method: str, chains: int | None, rng: np.random.Generator
) -> Iterator[Sampler]:
    """Each is built only if those before it have failed. All draw in the stretched coordinates."""
    density = spec.density
    conjugate = spec.recipe.family.least_squares and not spec.priors.heavy.any()
    if method == "direct" and not conjugate:
        raise InputError("sampler='direct' is for least squares with normal or flat priors. Use 'auto'.")
    if conjugate and method in ("auto", "direct"):
        yield Direct(density, float(density.aux(geometry.frames[0].centre)), chains or CHAINS, rng)
        return

    target = stretched(density, geometry.stretch)
    frames = [refined(target, frame, rng) for frame in geometry.frames]
    if method in ("auto", "independence"):
        pilot = run_pilot(target, frames, rng)
        if method == "independence" or promising(pilot, target):
            yield Independence(target, pilot, chains or CHAINS, rng)
        if pilot.acceptance > 0.05:
            frames = pilot.proposal.frames
    if method in ("auto", "hmc"):
        hmc = SplitHMC(target, frames, chains or LOCK_STEP_CHAINS, rng)
        yield hmc
        while hmc.doubt() and hmc.slow_down():
            yield hmc
    if method in ("auto", "nuts"):
        target = stretched(PymcDensity(spec, compiled=True), geometry.stretch)
        nuts = NUTS(target, frames, chains or CHAINS, rng, acceptance=0.85)
        yield nuts
        if nuts.doubt() and not target.bounded:  # at a boundary, no step is small enough
            yield NUTS(target, frames, chains or CHAINS, rng, acceptance=0.99)
