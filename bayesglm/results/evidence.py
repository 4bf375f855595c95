"""The marginal likelihood of a model, and the Bayes factor of two.

The samplers' densities leave out their constants. Those of the coefficients' priors are known. That of θ's prior is
found from its own draws, so that every term's prior counts, whatever its form.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import t as student

from ..classical.conditional import Conditional
from ..classical.working import WorkingModel
from ..compute.arrays import Array
from ..errors import InputError, SamplingWarning, listing, warn
from ..posterior.bridge import Integral, bridge
from ..posterior.search import regions
from ..posterior.specification import Specification
from ..priors import LKJ, Beta, Dirichlet, Fixed, Flat, Uniform
from .correlated import Given, conditioned
from .fitted import Fitted
from .loo import observed_in
from .weighting import refuse_if_adjusted

LEAST_DRAWS = 100  # in each chain
PRIOR_DRAWS = (
    40,
    1000,
)  # of θ, in batches, since the effects are drawn too. With so many, its constant has an error of about 0.002
MOST_ERROR = 0.1  # of the log, beyond which the evidence is not known to a tenth of itself
UNITLESS = (
    LKJ | Dirichlet | Uniform | Beta | Fixed
)  # As defaults these are the field's own, and owe nothing to the data.


@dataclass(frozen=True)
class Evidence:
    """Made by `Fit.evidence()`: the `log` of the marginal likelihood, and its Monte Carlo error, `se`."""

    log: float
    se: float

    def __repr__(self) -> str:
        return f"log evidence {self.log:.3f} (Monte Carlo error {self.se:.2g})"


@dataclass(frozen=True)
class BayesFactor:
    """Made by `bayes_factor(a, b)`: its `log`, which is positive if the data favour a, and that log's error, `se`."""

    log: float
    se: float

    def __repr__(self) -> str:
        size = f"{np.exp(abs(self.log)):.3g}" if abs(self.log) < np.log(1e6) else f"10^{abs(self.log) / np.log(10):.1f}"
        return (
            f"log Bayes factor {self.log:.3f} (Monte Carlo error {self.se:.2g}): "
            f"{size} to 1 for the {'first' if self.log >= 0 else 'second'} model"
        )


def refuse_without_evidence(spec: Specification, what: str) -> None:
    refuse_if_adjusted(spec.regression, what)
    if spec.design.imputation:
        raise InputError(f"{what} has no sound meaning for imputed data, whose values were drawn to suit the model.")
    if flat := [label for label, prior in spec.layout.priors.items() if isinstance(prior, Flat)]:
        raise InputError(f"{what} needs proper priors, and that of {listing(flat)} is Flat(), which has no integral.")
    if spec.layout.has_local_scales:
        raise InputError(f"{what} cannot be found reliably under a Horseshoe. Use Ridge(), or compare by loo().")


def evidence(spec: Specification, fitted: Fitted, posterior: xr.Dataset, rng: np.random.Generator) -> Evidence:
    refuse_without_evidence(spec, "evidence()")
    points = spec.layout.read(posterior)
    if points.shape[1] < LEAST_DRAWS:
        raise InputError(f"evidence() needs at least {LEAST_DRAWS} draws in each chain.")
    whole, of_theta = _integral(spec, points, rng), _integral_of_theta_prior(spec, rng)
    constants = _constant_of_likelihood(spec, fitted, points[0, :1]) + _constant_of_coefficients(spec) - of_theta.log
    if (se := float(np.hypot(whole.se, of_theta.se))) > MOST_ERROR:
        warn(f"The log evidence has a Monte Carlo error of {se:.2g}. Fit the model with more draws=.", SamplingWarning)
    return Evidence(float(whole.log + constants), se)


def _integral(spec: Specification, points: Array, rng: np.random.Generator) -> Integral:
    """Effects are taken in the coordinates that leave no funnel, where they are nearly standard normal."""
    density, n_theta = spec.density, spec.layout.n_theta
    if not spec.layout.learnt:
        return bridge(density.log_density, points, rng)
    mode = regions(spec)[0].mode
    conditional = Conditional(WorkingModel.about(density, mode.theta, density.origin_for(mode.b)))

    def log_density(y: Array) -> Array:
        theta, u = np.split(y, [n_theta], axis=1)
        return density.log_density(density.points(theta, conditional.b(theta, u))) + conditional.log_jacobian(theta)

    theta, b = density.theta_and_b(points.reshape(-1, density.dim))
    return bridge(log_density, np.hstack([theta, conditional.u(theta, b)]).reshape(points.shape), rng)


def _integral_of_theta_prior(spec: Specification, rng: np.random.Generator) -> Integral:
    layout, (batches, count) = spec.layout, PRIOR_DRAWS
    if not layout.n_theta:
        return Integral(0.0, 0.0)
    parts = [layout.split(layout.random(rng, count))[1].copy() for _ in range(batches)]
    return bridge(layout.theta_log_prior, np.array(parts), rng)


def _constant_of_coefficients(spec: Specification) -> float:
    """The log of their priors' density at its peak. Learnt priors are on standard normals."""
    fixed = spec.density.prior[~spec.layout.is_shrunk]
    n_standard = spec.layout.n_effects + spec.layout.is_shrunk.sum()
    return float(np.sum(student.logpdf(0, fixed.df) - np.log(fixed.scale)) - n_standard * np.log(2 * np.pi) / 2)


def _constant_of_likelihood(spec: Specification, fitted: Fitted, first: Array) -> float:
    """What the whole log likelihood has beyond the samplers' own, at the first draw."""
    one = conditioned(fitted.only(np.zeros(1, int)), Given.EARLIER)

    def total(frame: pd.DataFrame) -> float:
        return float(np.sum(list(one.map(frame, lambda p, eta, _: one.log_likelihood(p, eta) @ p.weights, True))))

    own = spec.density.log_density(first) - spec.density.log_prior(first)
    return float(spec.design.frames.sum(total) - own[0])


def bayes_factor(a: Any, b: Any, *, seed: Any = 0) -> BayesFactor:
    """How much more probable the data are under the fit `a` than under `b`, which is of the same rows and response.

    It depends on the priors of whatever differs between the two models, so those must be your own.
    """
    if not all(hasattr(fit, "evidence") for fit in (a, b)):
        raise InputError("bayes_factor takes two fits, as in bayes_factor(larger.fit(), smaller.fit()).")
    for fit in (a, b):
        refuse_without_evidence(fit._spec, "bayes_factor()")
    _refuse_other_rows(*(observed_in(fit._fitted, fit._frame)[0] for fit in (a, b)))
    _refuse_defaults(a._spec, b._spec, "first")
    _refuse_defaults(b._spec, a._spec, "second")
    rng = np.random.default_rng(seed)
    first, second = a.evidence(seed=rng), b.evidence(seed=rng)
    return BayesFactor(first.log - second.log, float(np.hypot(first.se, second.se)))


def _refuse_other_rows(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    if len(ours) != len(theirs):
        raise InputError(
            f"The fits use different rows ({len(ours):,} and {len(theirs):,}). Fit both to the same frame. If values "
            "are missing, first drop the rows that either model lacks."
        )
    for name in ours:
        if ours[name].value_counts().to_dict() != theirs[name].value_counts().to_dict():
            raise InputError(
                f"The fits have different {name}, so their evidence is for different things. To compare log(y) with "
                "y, use family='lognormal'; and do not compare a discrete family with a continuous one."
            )


def _refuse_defaults(ours: Specification, theirs: Specification, which: str) -> None:
    """A coefficient is the same in both models only if it is on the same link's scale."""
    layout, shared = ours.layout, set(theirs.layout.priors)
    if ours.regression.family.link.name != theirs.regression.family.link.name:
        shared = set()
    defaults = [
        label
        for label, prior in layout.priors.items()
        if label not in shared and label not in layout.stated and not isinstance(prior, UNITLESS)
    ]
    if defaults:
        raise InputError(
            f"A Bayes factor depends on the priors of what differs between the models. Only the {which} has "
            f"{listing(defaults)}, with a default prior that is meant to be too wide, and would count against it. "
            f"State the size that you expect, as in {_example(ours, defaults[0])}. Or use compare(), which needs none."
        )


def _example(spec: Specification, label: str) -> str:
    layout = spec.layout
    if label in layout.common.priors:
        is_intercept = spec.regression.is_intercept[spec.regression.terms.index(label)]
        return "prior_intercept=bg.Normal(0, 1)" if is_intercept else f"prior={{{label!r}: bg.Normal(0, 0.5)}}"
    if any(label in term.priors for term in layout.penalised):
        return "prior_group=bg.HalfNormal(0.5)"
    return f"prior_aux={{{label!r}: bg.LogNormal(0, 1)}}"
