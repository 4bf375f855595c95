"""Which samplers to try on a posterior, fastest first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..classical.irls import Optimum
from ..errors import InputError, SamplingWarning, warn
from ..linalg.qr import inverse_of_triangle
from ..posterior.mode import open_directions
from ..posterior.pymc_density import PymcDensity
from ..posterior.specification import Specification
from .base import Sampler, Target
from .direct import Direct
from .gibbs import Gibbs
from .hmc import SplitHMC
from .independence import Independence
from .nuts import NUTS
from .pilot import CHEAP, FEW, first_pilot, improved, promising
from .stretch import Stretch, Unstretched, stretch_along, stretched
from .whitening import Whitening, refined, starts_in

METHODS = ("auto", "direct", "independence", "gibbs", "hmc", "nuts")
CHAINS, LOCK_STEP_CHAINS = 4, 8
BATCH, DASK_BATCH = 256, 16_384

UNSUITED = "The posterior is too far from normal for the sampler that needs few passes."
MANY_PASSES = (
    "Hamiltonian Monte Carlo is about to start, and reads the Dask frame 1,000 times or more. To avoid that, "
    "interrupt it, and then fit a pandas frame or use fewer terms or narrower priors."
)


@dataclass(frozen=True)
class Geometry:
    """The coordinates in which a posterior is nearest to a standard normal: a stretch, then a whitening."""

    stretch: Stretch
    whitenings: list[Whitening]  # one for each mode


def geometry_of(spec: Specification, modes: list[Optimum]) -> Geometry:
    whitenings = [Whitening(mode.point, inverse_of_triangle(mode.local.root)) for mode in modes]
    stretch = stretch_along(open_directions(spec), spec.priors.t[2], spec.priors.heavy, whitenings[0])
    return Geometry(
        stretch, [Whitening(stretch.backward(whitening.centre), whitening.scale) for whitening in whitenings]
    )


def candidates(
    spec: Specification, geometry: Geometry, method: str, chains: int | None, rng: np.random.Generator
) -> Iterator[Sampler]:
    """Each is built only if those before it have failed."""
    density, stretch, least_squares = spec.density, geometry.stretch, spec.regression.family.least_squares
    conjugate = least_squares and not spec.priors.heavy.any()
    if (method == "direct" and not conjugate) or (method == "gibbs" and not least_squares):
        raise InputError(f"sampler={method!r} does not suit this family and these priors. Use 'auto'.")
    if conjugate and method in ("auto", "direct"):
        yield Direct(density, float(density.aux(geometry.whitenings[0].centre)), chains or CHAINS, rng)
        return

    target = stretched(density, stretch)
    whitenings = [refined(target, whitening, rng) for whitening in geometry.whitenings]

    def unstretched(samplers: Iterable[Sampler]) -> Iterator[Sampler]:
        return (Unstretched(sampler, stretch) for sampler in samplers)

    in_memory = spec.design.rows.in_memory
    if method in ("auto", "independence"):
        batch = BATCH if in_memory else DASK_BATCH
        yield from unstretched(independence_candidates(target, whitenings, method != "auto", chains, rng, batch))
    if least_squares and method in ("auto", "gibbs"):
        yield Gibbs(density, stretch.forward(starts_in(target, whitenings, chains or CHAINS, rng)), rng)
    if method in ("auto", "hmc"):
        if not in_memory and not least_squares:
            warn(MANY_PASSES if method == "hmc" else f"{UNSUITED} {MANY_PASSES}", SamplingWarning)
        yield from unstretched(hmc_candidates(target, whitenings, chains, rng))
    if method in ("auto", "nuts") and in_memory:
        yield from unstretched(
            nuts_candidates(stretched(PymcDensity(spec, compiled=True), stretch), whitenings, chains, rng)
        )


def independence_candidates(
    target: Target,
    whitenings: list[Whitening],
    forced: bool,
    chains: int | None,
    rng: np.random.Generator,
    batch: int = BATCH,
) -> Iterator[Sampler]:
    """If these fail, `whitenings` is left as the pilots have refitted it, for the next method."""
    pilot = first_pilot(target, whitenings, rng)
    for thorough in (False, True)[: 1 + (target.cost < CHEAP)]:
        pilot = improved(target, pilot, rng, thorough)
        if forced or promising(pilot, target):
            yield Independence(target, pilot, chains or CHAINS, rng, batch)
        elif target.dim > FEW:
            break
    if pilot.acceptance > 0.05:
        whitenings[:] = pilot.proposal.whitenings[: len(whitenings)]


def hmc_candidates(
    target: Target, whitenings: list[Whitening], chains: int | None, rng: np.random.Generator
) -> Iterator[Sampler]:
    hmc = SplitHMC(target, whitenings, chains or LOCK_STEP_CHAINS, rng)
    yield hmc
    while hmc.doubt() and hmc.slow_down():
        yield hmc


def nuts_candidates(
    target: Target, whitenings: list[Whitening], chains: int | None, rng: np.random.Generator
) -> Iterator[Sampler]:
    nuts = NUTS(target, whitenings, chains or CHAINS, rng, acceptance=0.85)
    yield nuts
    # At a boundary no step is small enough, and where paths are already long smaller steps cost too much.
    if nuts.doubt() and not target.bounded and nuts.mean_steps < 64:
        yield NUTS(target, whitenings, chains or CHAINS, rng, acceptance=0.99)
