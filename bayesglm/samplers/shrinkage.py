"""Which samplers to try under a `Ridge` or `Horseshoe` prior. Each is built only if those before it have failed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..posterior.region import Region
from ..posterior.shrunk import ShrunkPosterior
from .base import Sampler
from .choice import CAUTIOUS_NUTS_ACCEPTANCE, CHAINS, LOCK_STEP_CHAINS
from .noncentred import noncentred_ridge
from .nuts import NUTS
from .ridge_regression import collapsed_ridge
from .shrunk_gibbs import shrunk_gibbs, suits_gibbs
from .whitening import DiagonalWhitening

WIDE = 2  # With fewer rows to a column than this, the likelihood is too far from its quadratic for long steps.
NUTS_ACCEPTANCE, FIRST_SPREAD = 0.95, 0.1  # A sampler learns each coordinate's own spread as it tunes.


@dataclass(frozen=True)
class Route:
    method: str  # as `sampler=` names it
    suits: bool
    samplers: Callable[[], Iterator[Sampler]]


def shrinkage_samplers(
    posterior: ShrunkPosterior, modes: list[Region], method: str, chains: int | None, rng: np.random.Generator
) -> Iterator[Sampler]:
    """`modes` are those that a search has found, the heaviest first."""
    spec, family = posterior.spec, posterior.spec.regression.family

    def collapsed() -> Iterator[Sampler]:
        yield collapsed_ridge(posterior, chains, rng)

    def gibbs() -> Iterator[Sampler]:
        yield shrunk_gibbs(posterior, modes, chains or LOCK_STEP_CHAINS, rng)

    def nuts() -> Iterator[Sampler]:
        start = posterior.start_in(modes[0]) if modes else posterior.start
        whitening = DiagonalWhitening(start, np.full(posterior.dim, FIRST_SPREAD))
        for acceptance in (NUTS_ACCEPTANCE, CAUTIOUS_NUTS_ACCEPTANCE):
            yield NUTS(posterior, whitening, chains or CHAINS, rng, acceptance)

    only_a_ridge = not (posterior.shrinkage.sparse or spec.layout.penalised or spec.density.prior.heavy.any())
    is_wide = spec.design.n_rows < WIDE * posterior.places.size and not modes
    routes = [  # the quickest first
        Route("independence", only_a_ridge and family.least_squares, collapsed),
        Route("hmc", only_a_ridge and is_wide, lambda: noncentred_ridge(posterior, chains, rng)),
        Route("gibbs", suits_gibbs(posterior), gibbs),
        Route("nuts", method == "nuts" or not suits_gibbs(posterior), nuts),
    ]
    chosen = [route for route in routes if route.suits and method in ("auto", route.method)]
    if not chosen:
        raise InputError(f"sampler={method!r} does not suit this model under {posterior.shrinkage.prior}. Use 'auto'.")
    for route in chosen:
        yield from route.samplers()
