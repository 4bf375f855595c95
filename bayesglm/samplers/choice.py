"""Which samplers to try on a posterior, fastest first. Each is built only if those before it have failed."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import cycle, islice

import numpy as np
from scipy.special import softmax

from ..classical.marginal import ExactMarginal
from ..errors import InputError, SamplingWarning, warn
from ..posterior.pymc_density import PymcDensity
from ..posterior.region import Region
from ..posterior.specification import Specification
from . import coordinates, pseudo_marginal
from .base import Sampler
from .coordinates import Coordinates, only_smooths
from .direct import Direct
from .gibbs import Gibbs
from .hmc import MOST_STEPS, SplitHMC
from .independence import Independence
from .jumping import JumpingHMC
from .nuts import NUTS
from .pilot import FEW, first_pilot, improved, is_cheap, promising, with_best_tails
from .saturated import nearly_saturated
from .subsampled import can_subsample, is_tall, subsampled
from .whitening import refined, starts_in

METHODS = ("auto", "direct", "subsampled", "independence", "gibbs", "hmc", "nuts")
CHAINS, LOCK_STEP_CHAINS = 4, 8
BATCH, DASK_BATCH = 256, 16_384  # the fewest proposals that are worth a pass over the rows
LEAST_USEFUL_ACCEPTANCE = 0.05  # a pilot that accepts less has learnt too little to pass on to the next method

# A gradient in coordinates that are factored for each θ costs about four guided ones, and a trajectory takes 2 or 3.
MOST_GUIDED_STEPS = 12

# Each region that is folded in adds the cost of one more density. Those that are left out can still be reached.
MOST_FOLDED, UNFOLDED_SHARE = 32, 2e-4

NUTS_ACCEPTANCE, CAUTIOUS_NUTS_ACCEPTANCE = 0.85, 0.99
LONG_NUTS_PATH = 64  # steps; if paths are this long already, smaller steps cost too much

UNSUITED = "The posterior is too far from normal for the sampler that needs few passes."
MANY_PASSES = (
    "Hamiltonian Monte Carlo is about to start, and reads the Dask frame 1,000 times or more. To avoid that, "
    "interrupt it, and then fit a pandas frame or use fewer terms or narrower priors."
)


class Choice:
    def __init__(
        self, spec: Specification, regions: list[Region], method: str, chains: int | None, rng: np.random.Generator
    ) -> None:
        self._spec, self._method, self._chains, self._rng = spec, method, chains, rng
        self._regions = _worth_folding(regions)
        self._jumps = regions[0].clumps.jumps
        self._forced, self._in_memory = method != "auto", spec.design.rows.in_memory
        self._can_factor = bool(spec.layout.penalised) and spec.density.factors_exactly
        self._collapsed = self._can_factor and spec.layout.n_theta > 0 and spec.density.conjugate

    def samplers(self) -> Iterator[Sampler]:
        possible = self._possible()
        if self._forced and self._method not in possible:
            cause = "these group terms" if self._spec.layout.penalised else "these priors"
            raise InputError(f"sampler={self._method!r} does not suit this family and {cause}. Use 'auto'.")
        for method in [self._method] if self._forced else self._worth_trying(list(possible)):
            yield from possible[method]()

    def _possible(self) -> dict[str, Callable[[], Iterator[Sampler]]]:
        """The methods that can sample this posterior, in the order in which to try them."""
        no_effects = not self._spec.layout.penalised
        one_group = not self._collapsed and pseudo_marginal.suits(self._spec)
        independence = self._pseudo_marginal if one_group else self._independence
        methods = {
            "direct": (self._direct, no_effects and self._spec.density.conjugate),
            "subsampled": (self._subsampled, can_subsample(self._spec, self._regions)),
            "independence": (independence, no_effects or self._collapsed or one_group or only_smooths(self._spec)),
            "gibbs": (self._gibbs, no_effects and self._spec.regression.family.least_squares),
            "hmc": (self._hmc, True),
            "nuts": (self._nuts, self._in_memory),
        }
        return {name: build for name, (build, suits) in methods.items() if suits}

    def _worth_trying(self, possible: list[str]) -> list[str]:
        if "direct" in possible:
            return ["direct"]
        if self._jumps:  # No other sampler would pass between the modes.
            return ["hmc"]
        if nearly_saturated(self._spec):
            possible.remove("independence")
        return [method for method in possible if method != "subsampled" or is_tall(self._spec)]

    @cached_property
    def _of_each_region(self) -> list[Coordinates]:
        spec, heaviest = self._spec, self._regions[0].mode
        if self._collapsed:
            marginal = ExactMarginal(spec.density, heaviest.theta, heaviest.b)
            each = [coordinates.collapsed(spec, region, marginal, self._rng) for region in self._regions]
        else:
            each = [coordinates.joint(spec, region) for region in self._regions]
        # A transported posterior has too many dimensions to refine, and one region might be refined into another.
        if len(each) == 1 and (self._collapsed or not spec.layout.penalised):
            each[0].whitening = refined(each[0].target, each[0].whitening, self._rng)
        return each

    @cached_property
    def _coordinates(self) -> Coordinates:
        """The methods share these, so that each starts from the whitening that the last one has refitted."""
        return coordinates.folded(self._spec, self._regions, self._of_each_region, self._rng)

    def _of_the_posterior(self, sampler: Sampler) -> Sampler:
        return self._coordinates.of_the_posterior(sampler, f"collapsed {sampler.name}" if self._collapsed else None)

    def _direct(self) -> Iterator[Sampler]:
        yield Direct(self._spec.density, self._regions[0].mode.theta, self._chains or CHAINS, self._rng)

    def _subsampled(self) -> Iterator[Sampler]:
        batch = BATCH if self._in_memory else DASK_BATCH
        return subsampled(self._spec, self._regions[0], self._chains or CHAINS, self._rng, batch, self._forced)

    def _independence(self) -> Iterator[Sampler]:
        target = self._coordinates.target
        batch = BATCH if self._in_memory else DASK_BATCH
        skewed = not self._spec.regression.family.exponential or (only_smooths(self._spec) and not self._collapsed)
        pilot = first_pilot(target, self._coordinates.whitening, self._rng, skewed)
        for thorough in [False, True] if is_cheap(target) else [False]:
            pilot = improved(target, pilot, self._rng, thorough)
            if self._forced or promising(pilot, target):
                sampler = Independence(target, with_best_tails(pilot), self._chains or CHAINS, self._rng, batch)
                yield self._of_the_posterior(sampler)
            elif target.dim > FEW:  # a longer search helps only where it can fit a mixture
                break
        if pilot.acceptance > LEAST_USEFUL_ACCEPTANCE:
            self._coordinates.whitening = pilot.proposal.whitenings[0]

    def _pseudo_marginal(self) -> Iterator[Sampler]:
        method = pseudo_marginal.PseudoMarginal(self._spec, self._rng, self._forced)
        return method.samplers(self._regions, self._chains or CHAINS)

    def _gibbs(self) -> Iterator[Sampler]:
        """Its chains start in the regions by turns, so that R-hat shows if they cannot pass from one to another."""
        chosen = islice(cycle(self._of_each_region), self._chains or CHAINS)
        starts = [own.warp.forward(starts_in(own.target, own.whitening, 1, self._rng)) for own in chosen]
        yield Gibbs(self._spec.density, np.vstack(starts), self._rng)

    def _hmc(self) -> Iterator[Sampler]:
        if not self._in_memory and not self._spec.regression.family.least_squares:
            warn(MANY_PASSES if self._forced else f"{UNSUITED} {MANY_PASSES}", SamplingWarning)
        if self._can_factor and not self._collapsed and not self._spec.regression.smooths:
            hmc, of_the_posterior = self._warmed_up_hmc(MOST_GUIDED_STEPS)
            if hmc.steps <= MOST_GUIDED_STEPS:
                yield of_the_posterior
            self._of_each_region = [coordinates.joint(self._spec, region, factored=True) for region in self._regions]
            self._coordinates = coordinates.folded(self._spec, self._regions, self._of_each_region, self._rng)
        hmc, of_the_posterior = self._warmed_up_hmc(MOST_STEPS)
        yield of_the_posterior
        while hmc.doubt() and hmc.slow_down():
            yield of_the_posterior

    def _warmed_up_hmc(self, patience: int) -> tuple[SplitHMC, Sampler]:
        """The chains, and the same with their draws as points of the posterior."""
        chains = self._chains or LOCK_STEP_CHAINS
        if self._jumps:
            fold = partial(coordinates.folded, self._spec, self._regions, rng=self._rng)
            jumping = JumpingHMC(
                self._spec.density, self._jumps, self._of_each_region, fold, chains, self._rng, patience
            )
            return jumping, jumping
        hmc = SplitHMC(self._coordinates.target, self._coordinates.whitening, chains, self._rng, patience)
        return hmc, self._of_the_posterior(hmc)

    def _nuts(self) -> Iterator[Sampler]:
        density = PymcDensity(self._spec, compiled=True)
        each = [coordinates.plain(self._spec, region, density) for region in self._regions]
        found = coordinates.folded(self._spec, self._regions, each, self._rng)
        other_coordinates = self._spec.layout.penalised or nearly_saturated(self._spec)
        whitening = found.whitening if other_coordinates else self._coordinates.whitening
        target, chains = found.target, self._chains or CHAINS
        nuts = NUTS(target, whitening, chains, self._rng, NUTS_ACCEPTANCE)
        yield found.of_the_posterior(nuts)
        smaller_steps_may_help = not target.bounded  # At a wall no step is small enough.
        if nuts.doubt() and smaller_steps_may_help and nuts.mean_steps < LONG_NUTS_PATH:
            yield found.of_the_posterior(NUTS(target, whitening, chains, self._rng, CAUTIOUS_NUTS_ACCEPTANCE))


def _worth_folding(regions: list[Region]) -> list[Region]:
    """The heaviest, until those that are left hold next to nothing."""
    from_here_on = np.cumsum(softmax([region.log_mass for region in regions])[::-1])[::-1]
    return regions[: min(int(np.sum(from_here_on > UNFOLDED_SHARE)), MOST_FOLDED)]
