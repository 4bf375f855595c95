"""Which samplers to try on a model with groups."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..errors import InputError
from ..linalg.qr import inverse_of_triangle
from ..multilevel.cautions import group_cautions, refuse_exact_fit, refuse_flat_sds
from ..multilevel.density import JointDensity
from ..multilevel.marginal import Exact, Marginal, marginal_of
from ..multilevel.surrogate import Mode, smoothed
from ..multilevel.transport import Transported
from ..posterior.group_variables import parameter_values
from ..posterior.pymc_density import PymcDensity
from ..posterior.specification import Specification
from .base import Draws, Sampler, Tick
from .choice import hmc_candidates, independence_candidates, nuts_candidates
from .stretch import Unstretched, stretched
from .variance_scale import VarianceScale
from .whitening import LeadingWhitening, Whitening, refined

MOST_WORK = 3e8  # for one gradient of split HMC; above it NUTS's many cheap steps cost less
MOST_DENSE = 4000  # coefficients outside the largest nested groups; above it nothing is factored
WATCHED_EFFECTS, FRAMED_COEFFICIENTS = 32, 20


@dataclass(frozen=True)
class Centre:
    """Where the posterior is: the mode of θ's marginal density, and the mode of b there."""

    marginal: Marginal
    theta: Array
    mode: Mode

    @property
    def cautions(self) -> list[str]:
        return list(group_cautions(self.marginal.density.spec, self.theta, self.mode))

    @cached_property
    def whitening(self) -> Whitening:
        return Whitening(self.theta, self.marginal.spread(self.theta))

    @cached_property
    def floor(self) -> VarianceScale:
        return VarianceScale.around(
            self.whitening, np.r_[*(c.log_sds for c in self.marginal.density.covariances)].astype(int)
        )

    def transported(self, rng: np.random.Generator) -> tuple[Transported, Whitening]:
        """The joint density, and a whitening for it once it has its floor."""
        count = min(self.marginal.density.common, FRAMED_COEFFICIENTS)
        whitening = LeadingWhitening(
            np.append(self.theta, np.zeros(count)), block_diag(self.whitening.scale, np.eye(count))
        )
        return Transported(smoothed(self.mode, self.theta, rng)), self.floor.whitening(whitening)


def centre_of(spec: Specification) -> Centre:
    density = JointDensity(spec)
    if len(density.plan.dense) > MOST_DENSE:
        crossed = ", ".join(spec.regression.groups[group].name for group in density.plan.crossed)
        raise InputError(
            f"Beside the largest group, the model has {len(density.plan.dense):,} coefficients ({crossed}), and the "
            f"limit is {MOST_DENSE:,}. Pass model.to_pymc() to pm.sample, or drop a crossed group."
        )
    refuse_flat_sds(density)
    marginal = marginal_of(density)
    theta = marginal.mode(density.start, 0.3)[0]
    refuse_exact_fit(density, theta)
    mode = marginal.coefficients(theta, 1e-6)
    if not np.isfinite(mode.value + mode.factor.log_determinant[0]):
        raise InputError("The posterior density overflows at its starting point. Check the offset and priors.")
    return Centre(marginal, theta, mode)


class Completed:
    """A sampler whose draws are turned into the PyMC model's points."""

    def __init__(self, sampler: Sampler, complete: Callable[[Array], Array], name: str) -> None:
        self._sampler, self._complete = sampler, complete
        self.name, self.chains, self.doubt = name, sampler.chains, sampler.doubt

    def draw(self, count: int, tick: Tick) -> Draws:
        draws = self._sampler.draw(count, tick)
        points = self._complete(draws.points.reshape(self.chains * count, -1))
        return Draws(points.reshape(self.chains, count, -1), draws.stats)


def group_candidates(centre: Centre, method: str, chains: int | None, rng: np.random.Generator) -> Iterator[Sampler]:
    marginal, density, floor = centre.marginal, centre.marginal.density, centre.floor
    collapsible = isinstance(marginal, Exact) and marginal.dim > 0
    if method in ("direct", "gibbs") or (method == "independence" and not collapsible):
        raise InputError(f"sampler={method!r} does not suit this family and these group terms. Use 'auto'.")
    if isinstance(marginal, Exact) and collapsible and method != "nuts":
        target = stretched(marginal, floor)
        whitenings = [refined(target, floor.whitening(centre.whitening), rng)]
        complete = partial(marginal.completed, rng=rng)
        if method in ("auto", "independence"):
            for sampler in independence_candidates(target, whitenings, method != "auto", chains, rng):
                yield Completed(Unstretched(sampler, floor), complete, "collapsed independence")
        if method in ("auto", "hmc"):
            for sampler in hmc_candidates(target, whitenings, chains, rng):
                yield Completed(Unstretched(sampler, floor), complete, "collapsed hmc")
    elif method == "hmc" or (
        method == "auto" and (marginal.dim + 1) * marginal.cost < max(MOST_WORK, 5 * density.cost)
    ):
        joint, whitening = centre.transported(rng)
        for sampler in hmc_candidates(stretched(joint, floor), [whitening], chains, rng):
            yield Completed(Unstretched(sampler, floor), joint.forward, "hmc")
    if method in ("auto", "nuts"):
        yield from nuts_candidates(PymcDensity(density.spec, compiled=True), [_pymc_whitening(centre)], chains, rng)


def _pymc_whitening(centre: Centre) -> Whitening:
    """NUTS starts each z near zero, and learns its scale."""
    density, theta, mode = centre.marginal.density, centre.theta, centre.mode
    spread = density.to_x @ inverse_of_triangle(mode.factor.corner[0, -density.common :, -density.common :])
    return LeadingWhitening(np.append(density.x(mode.b), theta), block_diag(spread, centre.whitening.scale))


def watched_group_values(spec: Specification, points: Array) -> list[Array]:
    """Every sd and correlation, and the effects of some levels of each group."""
    covariances, values = spec.description.covariances, []
    for c in covariances:
        theta, z = np.split(points[..., spec.density.size :], [covariances[-1].partials.stop], axis=-1)
        some = c.by_level(z)[..., :: -(-c.shape[0] * c.shape[1] * len(covariances) // WATCHED_EFFECTS), :]
        values += [parameter_values(c, c.sds(theta), c.correlations(theta)), some @ c.root(theta).mT]
    return values
