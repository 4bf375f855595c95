"""Independence Metropolis for tall data, in which a proposal reads a handful of rows.

A proposal's density is replaced by a positive, unbiased estimate (`thinning.py`), and a chain keeps the estimate of its
current point until it moves. That is the pseudo-marginal method, whose draws have the exact posterior (Andrieu and
Roberts, arXiv 0903.5480). The priors are never approximated. The estimate's bounds hold within a ball about the mode,
and the few proposals that fall outside it read every row. Proposals follow the skew of rare columns (`profiles.py`).
A model with groups or smooths is subsampled too, if they have few effects for its rows.

Each block estimates its own likelihood at all the proposals, with random numbers of its own. So one pass serves
thousands of proposals, and no row leaves the worker that has read it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ..classical.conditional import Conditional
from ..classical.working import WorkingModel
from ..compute.arrays import Array
from ..families.taylor import kernel_of
from ..posterior.region import Region
from ..posterior.specification import Specification
from .base import Sampler, Target, Warp
from .coordinates.choice import Completed, for_theta
from .coordinates.profiles import Profiles
from .coordinates.stretch import Stretched
from .coordinates.whitening import Whitening
from .estimated import Averaged, EstimatedPosterior, GivenTheta
from .independence import Independence
from .pilot import FIRST_SIZE_IF_CHEAP, Sample, first_pilot, heavy_tailed, improved, run_pilot, with_best_tails
from .proposal import Beside, Proposal

# With d parameters and n rows, the rows read are a multiple of d³/√n. Short of these sizes, reading all is as quick.
LEAST_ROWS, LEAST_ROWS_PER_SQUARED_DIM = 10_000, 10

MOST_ENTRIES = 6e7  # in the columns of a model with effects, which are written out in full: half a gigabyte

LARGE_SD = 4  # times an sd at its mode. The bounds hold so far, and the few proposals beyond read every row.
DF_PER_SQUARED_SIZE = 10  # of the proposal for u, which is then all but normal, apart from its defensive tail
LEAST_ACCEPTANCE = 0.03  # Even so few moves come cheaper than those of Hamiltonian Monte Carlo, which reads every row.
LEAST_ACCEPTANCE_IF_LEARNT = 0.15  # Its trajectories are then compiled, and short.


def can_subsample(spec: Specification, regions: list[Region]) -> bool:
    """Tell whether one expansion serves the whole posterior, and the family bounds its remainder."""
    layout, family = spec.layout, spec.regression.family
    if len(regions) != 1 or kernel_of(family) is None:
        return False
    few_effects = spec.likelihood.n_rows * spec.likelihood.size <= MOST_ENTRIES and spec.density.factor_cost < np.inf
    return not layout.learnt or (few_effects and family.predictors == 1)


def share_read(spec: Specification) -> float:
    """Roughly, what a proposal costs beside one that reads every row."""
    return max(LEAST_ROWS, LEAST_ROWS_PER_SQUARED_DIM * spec.layout.dim**2) / spec.likelihood.distinct[1]


def subsampled(
    spec: Specification, region: Region, chains: int, rng: np.random.Generator, batch: int, forced: bool
) -> Iterator[Sampler]:
    """Yield the sampler, unless its pilot shows that the posterior is too far from normal and it is not `forced`."""
    found = (_with_learnt_priors if spec.layout.learnt else _with_fixed_priors)(spec, region, rng)
    least = LEAST_ACCEPTANCE_IF_LEARNT if spec.layout.learnt else LEAST_ACCEPTANCE
    if forced or (found.pilot.acceptance > least and not heavy_tailed(found.pilot.log_ratios)):
        sampler = Independence(found.target, found.pilot, chains, rng, batch)
        yield Completed(sampler, "subsampled", found.warp, found.complete)


class Piloted(NamedTuple):
    target: Target
    pilot: Sample
    warp: Warp
    complete: Callable[[Array], Array]  # from warped points to the posterior's own


def _with_fixed_priors(spec: Specification, region: Region, rng: np.random.Generator) -> Piloted:
    posterior, dim = EstimatedPosterior.around(spec, region, rng), spec.layout.dim
    warp = Profiles.of(posterior.approximate_log_density, Whitening(region.centre, region.spread))
    target = Stretched(posterior, warp)
    pilot = improved(target, first_pilot(target, Whitening(np.zeros(dim), np.eye(dim)), rng), rng)
    return Piloted(target, with_best_tails(pilot), warp, lambda points: points)


def _with_learnt_priors(spec: Specification, region: Region, rng: np.random.Generator) -> Piloted:
    """A proposal draws θ, and then the coefficients from their normal approximation given it."""
    layout, density, mode = spec.layout, spec.density, region.mode
    conditional = Conditional(WorkingModel.about(density, mode.theta, mode.b))
    centre = density.points(mode.theta[None], mode.b[None])[0]
    estimated = EstimatedPosterior(spec, centre, _widest_moves(spec, region, conditional), rng)
    estimated.approximate_log_density(centre[None])  # This pass finds what a proposal costs.
    given_theta = GivenTheta(estimated, density, conditional)

    warp, whitening = for_theta(spec, region, layout.dim)
    target, size = Stretched(given_theta, warp), density.size
    of_u = Proposal([Whitening(np.zeros(size), np.eye(size))], np.ones(1), DF_PER_SQUARED_SIZE * size**2)
    of_theta = Averaged(target, of_u, rng)
    pilot = with_best_tails(improved(of_theta, first_pilot(of_theta, whitening, rng), rng))
    both = run_pilot(target, Beside(pilot.proposal, of_u), FIRST_SIZE_IF_CHEAP, rng)
    return Piloted(target, both, warp, given_theta.forward)


def _widest_moves(spec: Specification, region: Region, conditional: Conditional) -> Array:
    """The spread of the coefficients where every sd is large, and that of the extra parameters."""
    layout, size = spec.layout, spec.density.size
    theta = region.mode.theta.copy()
    theta[layout.log_sds] += np.log(LARGE_SD)
    at_mean, *others = spec.density.gamma(conditional.b(np.tile(theta, (size + 1, 1)), np.eye(size + 1, size, -1)))
    of_extras = np.zeros(len(layout.extras))
    of_extras[layout.unknown_extras] = region.sds[layout.n_common :][: len(layout.unknown_extras)]
    return block_diag((others - at_mean).T, np.diag(of_extras))
