"""Which samplers to try on a posterior: one table, in order of estimated cost. Each is built if those before it fail.

A cost is in the floating-point operations of a dense matrix product that would take as long. The estimates need only be
right to within a factor of two or so, since where two routes are that close either will do.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import cycle, islice

import numpy as np
from scipy.special import softmax

from ..errors import InputError, SamplingWarning, warn
from ..posterior.pymc_density import PymcDensity
from ..posterior.region import Region, region_of_local_scales
from ..posterior.specification import Specification
from .base import Sampler, Thinned
from .compiled_hmc import CompiledHMC
from .coordinates import choice as coordinates
from .coordinates.choice import Coordinates
from .coordinates.saturated import nearly_saturated
from .coordinates.shear import Sheared
from .coordinates.transport import FACTORISATIONS, Transported
from .coordinates.whitening import refined, starts_in
from .direct import Direct
from .gibbs.likelihoods import shrunk_gibbs, suits_gibbs
from .gibbs.student import StudentGibbs
from .grid import grid_pilot
from .hmc import SplitHMC
from .independence import Independence
from .jumping import JumpingHMC
from .nuts import NUTS
from .pilot import FEW, first_pilot, improved, is_cheap, promising, with_best_tails
from .subsampled import can_subsample, share_read, subsampled

METHODS = ("auto", "direct", "subsampled", "independence", "gibbs", "hmc", "nuts")
CHAINS, LOCK_STEP_CHAINS = 4, 8
BATCH, DASK_BATCH = 256, 16_384  # the fewest proposals that are worth a pass over the rows

# What a default run takes.
CALL_COST = 1e6  # of the interpreter's part in one step of chains that move in lock step
PROPOSALS = 8000  # of the independence sampler, with its pilots
PROPOSALS_GROWTH = 1.3  # for each variance beyond the first two, since their posteriors are skewed
ITERATIONS = 600  # of each of the chains in lock step, with the warm-up
STEPS_IF_TRANSPORTED = 3  # in a trajectory
STEPS_IF_LOCAL_SCALES = 8
STEPS_IF_PLAIN = 8  # A plain model comes to HMC only if independence proposals have shown it to be far from normal.
COMPILED_SHARE = 0.4  # what compiled chains take of the time that their operations would take in NumPy
CALLS_IN_A_SWEEP = 6  # of a Gibbs sampler under least squares; any other likelihood needs `THINNING` times as many
THINNING = 20
NUTS_GRADIENTS = 1e6  # on a posterior that is hard enough to need it
LEAST_ROWS_PER_COLUMN = 2  # With fewer, sigma and the coefficients of a plain model make a funnel.
LAST_RESORT = np.inf

LEAST_USEFUL_ACCEPTANCE = 0.05  # a pilot that accepts less has learnt too little to pass on to the next method
MOST_GRID_DIM = 2
MOST_EXACT_COST = 1e7  # of the exact factor, for HMC to try it after a cheaper guide has failed
# Each region that is folded in adds the cost of one more density. Those that are left out can still be reached.
MOST_FOLDED, UNFOLDED_SHARE = 32, 2e-4
UNFOLDED_SHARE_OF_TAILS = 3e-3  # Transported chains pass into a tail that joins the mode, with no help.
NUTS_ACCEPTANCE, CAUTIOUS_NUTS_ACCEPTANCE = 0.85, 0.99
NUTS_ACCEPTANCE_IF_SHRUNK = 0.95  # Non-centred slopes that the data pin down make a narrow ridge with their scales.
LATE_THINNING = 4
LONG_NUTS_PATH = 64  # steps; if paths are this long already, smaller steps cost too much

UNSUITED = "The posterior is too far from normal for the sampler that needs few passes."
MANY_PASSES = (
    "Hamiltonian Monte Carlo is about to start, and reads the Dask frame 1,000 times or more. To avoid that, "
    "interrupt it, and then fit a pandas frame or use fewer terms or narrower priors."
)


@dataclass(frozen=True)
class Route:
    method: str  # as `sampler=` names it
    suits: bool
    cost: Callable[[], float | None]  # None if it should run only when it is asked for
    samplers: Callable[[], Iterator[Sampler]]


class Router:
    def __init__(
        self, spec: Specification, regions: list[Region], method: str, chains: int | None, rng: np.random.Generator
    ) -> None:
        self._spec, self._method, self._chains, self._rng = spec, method, chains, rng
        self._layout, self._density, self._family = spec.layout, spec.density, spec.regression.family
        self._regions = _worth_folding(regions) if regions else []
        self._jumps = regions[0].clumps.jumps if regions else None
        self._forced, self._in_memory = method != "auto", spec.design.rows.in_memory

    def _table(self) -> list[Route]:
        spec, layout, density = self._spec, self._layout, self._density
        plain, has_a_mode = not layout.learnt, not layout.has_local_scales
        has_variances = layout.n_theta > 0 and bool(layout.learnt or layout.errors)
        collapses = has_variances and has_a_mode and density.conjugate and density.factor_cost < np.inf
        by_row = layout.errors is None  # Otherwise the likelihood is no product over the rows.
        return [
            Route("direct", plain and by_row and density.conjugate, lambda: 0, self._direct),
            Route(
                "subsampled",
                has_a_mode and by_row and can_subsample(spec, self._centres),
                self._cost_of_subsampling,
                self._subsampled,
            ),
            Route("independence", plain, self._cost_of_independence, self._plain_independence),
            Route("independence", collapses, self._cost_of_collapsing, self._collapsed),
            # Effects that cannot be integrated out are too many to propose at once, so trajectories propose them.
            Route("independence", not plain and has_a_mode and not collapses, lambda: None, self._hmc),
            Route("gibbs", plain and by_row and self._family.least_squares, self._cost_of_gibbs, self._student_gibbs),
            Route(
                "gibbs",
                bool(layout.shrinkage) and by_row and suits_gibbs(spec),
                self._cost_of_gibbs,
                self._shrunk_gibbs,
            ),
            Route("hmc", has_a_mode or len(self._regions) <= 1, self._cost_of_hmc, self._hmc),
            Route("nuts", self._in_memory, lambda: LAST_RESORT, self._nuts),
        ]

    def samplers(self) -> Iterator[Sampler]:
        routes = [route for route in self._table() if route.suits and self._method in ("auto", route.method)]
        if not routes:
            cause = "these group terms" if self._layout.penalised else "these priors"
            raise InputError(f"sampler={self._method!r} does not suit this family and {cause}. Use 'auto'.")
        for route in routes if self._forced else self._cheapest_first(routes):
            yield from route.samplers()

    def _cheapest_first(self, routes: list[Route]) -> list[Route]:
        if routes[0].method == "direct":  # Its draws are independent, so no other could do better.
            return routes[:1]
        if self._jumps:  # No other sampler would pass between the modes.
            return [route for route in routes if route.method == "hmc"]
        costs = {route: cost for route in routes if (cost := route.cost()) is not None}
        return sorted(costs, key=costs.__getitem__)

    # The costs.

    def _cost_of_independence(self) -> float | None:
        return None if nearly_saturated(self._spec) else PROPOSALS * self._density.cost

    def _cost_of_subsampling(self) -> float | None:
        share = share_read(self._spec)
        return share * PROPOSALS * self._density.cost if share <= 1 else None

    def _cost_of_collapsing(self) -> float:
        if self._layout.errors:  # Their chains are not compiled, so nothing else is as quick.
            return 0
        return PROPOSALS * PROPOSALS_GROWTH ** max(self._layout.n_theta - 2, 0) * self._density.factor_cost

    def _cost_of_gibbs(self) -> float:
        calls = CALLS_IN_A_SWEEP * (1 if self._family.least_squares and not self._layout.learnt else THINNING)
        of_factor = self._layout.n_common**3 if not self._layout.learnt else self._density.cost
        return ITERATIONS * calls * (CALL_COST + CHAINS * of_factor)

    def _cost_of_hmc(self) -> float | None:
        spec, density = self._spec, self._density
        if not self._layout.learnt:
            too_few_rows = spec.basis.total_weight < LEAST_ROWS_PER_COLUMN * self._layout.n_common
            if self._family.least_squares and too_few_rows:
                return LAST_RESORT
            return ITERATIONS * STEPS_IF_PLAIN * (CALL_COST + LOCK_STEP_CHAINS * 2 * density.cost)
        of_local_scales = len(self._layout.local_places) ** 3  # Their slopes make a full block, which no guide thins.
        of_factor = max(min(density.factor_cost, coordinates.affordable_factor(spec)), of_local_scales)
        steps = STEPS_IF_LOCAL_SCALES if self._layout.has_local_scales else STEPS_IF_TRANSPORTED
        cost = ITERATIONS * steps * LOCK_STEP_CHAINS * (density.cost + FACTORISATIONS * of_factor) * COMPILED_SHARE
        return cost if cost < NUTS_GRADIENTS * (CALL_COST + 2 * density.cost) else None

    # The samplers.

    @cached_property
    def _centres(self) -> list[Region]:
        """The regions for which coordinates are made."""
        if self._layout.has_local_scales:
            return [region_of_local_scales(self._spec, self._regions)]
        heaviest, *others = self._regions
        share_of_others = 1 - softmax([region.log_mass for region in self._regions])[0]
        are_its_tails = all(region.plateaus for region in others) and share_of_others < UNFOLDED_SHARE_OF_TAILS
        return [heaviest] if self._layout.learnt and are_its_tails else self._regions

    @cached_property
    def _of_each_region(self) -> list[Coordinates]:
        each = [coordinates.joint(self._spec, region) for region in self._centres]
        # A transported posterior has too many dimensions to refine, and one region might be refined into another.
        if len(each) == 1 and not self._layout.learnt:
            each[0].whitening = refined(each[0].target, each[0].whitening, self._rng)
        return each

    @cached_property
    def _coordinates(self) -> Coordinates:
        """The methods share these, so that each starts from the whitening that the last one has refitted."""
        return self._folded(self._of_each_region)

    def _folded(self, each: list[Coordinates]) -> Coordinates:
        return coordinates.folded(self._spec, self._regions, each, self._rng)

    def _direct(self) -> Iterator[Sampler]:
        yield Direct(self._density, self._regions[0].mode.theta, self._chains or CHAINS, self._rng)

    @property
    def _batch(self) -> int:
        return BATCH if self._in_memory else DASK_BATCH

    def _subsampled(self) -> Iterator[Sampler]:
        return subsampled(self._spec, self._regions[0], self._chains or CHAINS, self._rng, self._batch, self._forced)

    def _plain_independence(self) -> Iterator[Sampler]:
        return self._independence(self._coordinates, not self._family.exponential, "independence")

    def _collapsed(self) -> Iterator[Sampler]:
        """With no rows to spare, sigma's posterior bends sharply against the other variance's, which a grid follows."""
        found = self._folded([coordinates.collapsed(self._spec, region, self._rng) for region in self._regions])
        no_rows_to_spare = self._density.size >= self._spec.basis.total_weight / LEAST_ROWS_PER_COLUMN
        is_softened = coordinates.sigma_may_vanish(self._spec)
        if no_rows_to_spare and not is_softened and self._layout.n_theta <= MOST_GRID_DIM and len(self._regions) == 1:
            on_a_grid = found.without_warp()
            pilot = grid_pilot(on_a_grid.target, self._regions[0].mode.theta, self._rng)
            if promising(pilot, on_a_grid.target):
                sampler = Independence(on_a_grid.target, pilot, self._chains or CHAINS, self._rng, BATCH)
                yield on_a_grid.of_the_posterior(sampler, "collapsed independence")
        yield from self._independence(found, False, "collapsed independence")

    def _independence(self, found: Coordinates, skewed: bool, name: str) -> Iterator[Sampler]:
        target = found.target
        pilot = first_pilot(target, found.whitening, self._rng, skewed)
        for thorough in [False, True] if is_cheap(target) else [False]:
            pilot = improved(target, pilot, self._rng, thorough)
            if self._forced or promising(pilot, target):
                sampler = Independence(target, with_best_tails(pilot), self._chains or CHAINS, self._rng, self._batch)
                yield found.of_the_posterior(sampler, name)
            elif target.dim > FEW:  # a longer search helps only where it can fit a mixture
                break
        if pilot.acceptance > LEAST_USEFUL_ACCEPTANCE:
            found.whitening = pilot.proposal.whitenings[0]

    def _student_gibbs(self) -> Iterator[Sampler]:
        """Its chains start in the regions by turns, so that R-hat shows if they cannot pass from one to another."""
        chosen = islice(cycle(self._of_each_region), self._chains or CHAINS)
        starts = [own.warp.forward(starts_in(own.target, own.whitening, 1, self._rng)) for own in chosen]
        yield StudentGibbs(self._density, np.vstack(starts), self._rng)

    def _shrunk_gibbs(self) -> Iterator[Sampler]:
        modes = [region for region in self._regions if not region.plateaus]
        yield shrunk_gibbs(self._spec, modes, self._chains or LOCK_STEP_CHAINS, self._rng)

    def _hmc(self) -> Iterator[Sampler]:
        if not self._in_memory and not self._family.least_squares:
            warn(MANY_PASSES if self._forced else f"{UNSUITED} {MANY_PASSES}", SamplingWarning)
        learnt, exact_cost = self._layout.learnt, self._density.factor_cost
        if learnt and coordinates.affordable_factor(self._spec) < exact_cost < MOST_EXACT_COST:
            yield self._warmed_up_hmc()[1]
            self._of_each_region = [coordinates.joint(self._spec, region, exact=True) for region in self._centres]
            self._coordinates = self._folded(self._of_each_region)
        is_simple = not learnt and len(self._regions) == 1 and not self._jumps
        if is_simple and (compiled := coordinates.for_compiled_chains(self._spec, self._regions[0])):
            yield _chains_in(compiled, self._chains or LOCK_STEP_CHAINS, self._rng)[1]
        hmc, of_the_posterior = self._warmed_up_hmc()
        yield of_the_posterior
        while hmc.doubt() and hmc.slow_down():
            yield of_the_posterior
        if isinstance(hmc, CompiledHMC) and not hmc.doubt():  # They are only slow to mix, and far quicker than NUTS.
            yield Thinned(of_the_posterior, LATE_THINNING)

    def _warmed_up_hmc(self) -> tuple[SplitHMC, Sampler]:
        """The chains, and the same with their draws as points of the posterior."""
        chains = self._chains or LOCK_STEP_CHAINS
        if self._jumps:
            jumping = JumpingHMC(self._density, self._jumps, self._of_each_region, self._folded, chains, self._rng)
            return jumping, jumping
        return _chains_in(self._coordinates, chains, self._rng)

    def _nuts(self) -> Iterator[Sampler]:
        density, acceptance = PymcDensity(self._spec, compiled=True), NUTS_ACCEPTANCE
        if self._layout.shrinkage:
            found, acceptance = coordinates.unscaled(self._spec, self._regions, density), NUTS_ACCEPTANCE_IF_SHRUNK
        else:
            found = self._folded([coordinates.plain(self._spec, region, density) for region in self._regions])
        other_coordinates = self._layout.learnt or nearly_saturated(self._spec)
        whitening = found.whitening if other_coordinates else self._coordinates.whitening
        chains = partial(NUTS, found.target, whitening, self._chains or CHAINS, self._rng)
        nuts = chains(acceptance)
        yield found.of_the_posterior(nuts)
        smaller_steps_may_help = not found.target.bounded  # At a wall no step is small enough.
        if nuts.doubt() and smaller_steps_may_help and nuts.mean_steps < LONG_NUTS_PATH:
            yield found.of_the_posterior(chains(CAUTIOUS_NUTS_ACCEPTANCE))


def _chains_in(found: Coordinates, chains: int, rng: np.random.Generator) -> tuple[SplitHMC, Sampler]:
    target = found.target
    if isinstance(target, Transported) and target.likelihood and isinstance(found.whitening, Sheared):
        compiled = CompiledHMC(target, found.whitening, chains, rng)
        return compiled, replace(found, complete=target.from_w).of_the_posterior(compiled)
    hmc = SplitHMC(target, found.whitening, chains, rng)
    return hmc, found.of_the_posterior(hmc)


def _worth_folding(regions: list[Region]) -> list[Region]:
    """The heaviest, until those that are left hold next to nothing."""
    from_here_on = np.cumsum(softmax([region.log_mass for region in regions])[::-1])[::-1]
    return regions[: min(int(np.sum(from_here_on > UNFOLDED_SHARE)), MOST_FOLDED)]
