"""Which samplers to try under a `Ridge` or `Horseshoe` prior, fastest first."""

from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from ..posterior.shrunk import ShrunkPosterior
from .base import Sampler
from .choice import CAUTIOUS_NUTS_ACCEPTANCE, CHAINS, LOCK_STEP_CHAINS
from .hmc import SplitHMC
from .noncentred import noncentred_ridge
from .nuts import NUTS
from .ridge_regression import collapsed_ridge
from .shrunk_gibbs import shrunk_gibbs
from .whitening import DiagonalWhitening, Whitening

WIDE = 2  # With fewer rows to a column than this, the likelihood is too far from its quadratic for long steps.
MOST_WHITENED = 200  # coordinates. A warm-up has too few draws to learn a larger covariance.
NUTS_ACCEPTANCE, FIRST_SPREAD = 0.95, 0.1  # A sampler learns each coordinate's own spread as it tunes.


def shrinkage_samplers(
    posterior: ShrunkPosterior, method: str, chains: int | None, rng: np.random.Generator
) -> Iterator[Sampler]:
    spec, start = posterior.spec, posterior.start
    suits = spec.regression.family.predictors == 1 and not spec.layout.penalised and not spec.density.prior.heavy.any()
    if method not in ("auto", "nuts") and not (method == "gibbs" and suits):
        raise InputError(f"sampler={method!r} does not suit this model under {posterior.shrinkage.prior}. Use 'auto'.")
    if suits and method == "auto" and not posterior.shrinkage.sparse:
        if spec.regression.family.least_squares:
            yield collapsed_ridge(posterior, chains, rng)
        elif spec.design.n_rows < WIDE * posterior.places.size:
            yield from noncentred_ridge(posterior, chains, rng)
    if suits and method != "nuts":
        yield shrunk_gibbs(posterior, chains or LOCK_STEP_CHAINS, rng)
        return
    if method == "auto" and not posterior.shrinkage.sparse and posterior.dim <= MOST_WHITENED:
        hmc = SplitHMC(
            posterior, Whitening(start, FIRST_SPREAD * np.eye(posterior.dim)), chains or LOCK_STEP_CHAINS, rng
        )
        yield hmc
        while hmc.doubt() and hmc.slow_down():
            yield hmc
    whitening = DiagonalWhitening(start, np.full(posterior.dim, FIRST_SPREAD))
    for acceptance in (NUTS_ACCEPTANCE, CAUTIOUS_NUTS_ACCEPTANCE):
        yield NUTS(posterior, whitening, chains or CHAINS, rng, acceptance)
