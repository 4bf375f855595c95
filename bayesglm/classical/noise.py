"""The scale of a response whose recorded values understate it.

Default priors take their scale from the response's spread. That is too small if most values are censored, or if a
few rows happen to lie closer together than a known sigma says that they vary. So the intercept-only model is fitted as
the user stated it, with its censoring and with their priors for its parameters. The scale is then at least that of the
responses which this fit predicts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..families import General
from ..linalg.factor import DenseFactor
from ..linalg.qr import Factored
from ..priors import Fixed, Prior
from ..priors.distributions import Bounded, Positive
from .likelihood import Likelihood, likelihood_of
from .marginal import CURVATURE_STEP
from .newton import ROUGH, Quadratic, cautious_factor, maximise

# A normal penalty keeps the fit finite. With this sd, a hundredfold move from the first guess costs under one event.
PENALTY_SD = 5.0


@dataclass(frozen=True)
class Guess:
    """Values of the intercept-only model's parameters."""

    intercept: Array
    extras: Array
    intercept_error: float = 0.0


def of_ones(family: General, basis: Factored, n_rows: int) -> Likelihood:
    """The likelihood of the intercept alone."""
    ones = basis.rows.derive(lambda block: [replace(block, X=np.ones((len(block), 1)))])
    return likelihood_of(family, replace(basis, kept=np.arange(1), rows=ones), n_rows)


def with_known_values(family: General, guess: Guess, priors: Mapping[str, Prior]) -> Guess:
    extras = guess.extras.copy()
    for j, parameter in enumerate(family.extra_parameters):
        if isinstance(prior := priors.get(parameter.name), Fixed):
            extras[j] = parameter.positive(prior.value)
    return replace(guess, extras=extras)


def fitted(likelihood: Likelihood, guess: Guess, unit: float, priors: Mapping[str, Prior]) -> Guess:
    """Climb in the logs of the unknown parameters, and in the arcsinh of the intercept's move over its `unit`."""
    family = likelihood.family
    given = [priors.get(parameter.name) for parameter in family.extra_parameters]
    unknown = [j for j, prior in enumerate(given) if not isinstance(prior, Fixed)]
    stated = [prior if isinstance(prior, Positive) and not isinstance(prior, Bounded) else None for prior in given]

    def parameters(points: Array) -> tuple[Array, Array]:
        extras = np.tile(guess.extras, (len(points), 1))
        extras[:, unknown] *= np.exp(points[:, 1:])
        return guess.intercept + unit * np.sinh(points[:, :1]), extras

    def expand(point: Array) -> Quadratic[DenseFactor]:
        points = point + CURVATURE_STEP * np.vstack([np.zeros(len(point)), np.eye(len(point))])
        intercepts, extras = parameters(points)
        value, in_intercept, in_extras = likelihood.value_and_scores(intercepts, extras, bool(unknown))
        for j in unknown:
            if prior := stated[j]:
                value = value + prior.log_density(np.log(extras[:, j]))
                in_extras[:, j] += prior.gradient(np.log(extras[:, j]))
        value = finite_or_impossible(value - np.vecdot(points, points) / (2 * PENALTY_SD**2))
        gradients = np.hstack([in_intercept * unit * np.cosh(points[:, :1]), in_extras[:, unknown]])
        gradients -= points / PENALTY_SD**2
        curvature = (gradients[0] - gradients[1:]) / CURVATURE_STEP
        return Quadratic(value[0], gradients[0], cautious_factor(curvature, gradients[0]))

    found = maximise(expand, np.zeros(1 + len(unknown)), ROUGH)
    if not found.local.finite:
        return guess
    (intercept,), (extras,) = parameters(found.point[None])
    # Where the likelihood levels off, its curvature says nothing, and the distance moved stands for the error.
    relative_error = min(np.linalg.norm(found.local.factor.common_spread[0]), 1)
    return Guess(intercept, extras, float(relative_error * unit * np.cosh(found.point[0])))


def noise_sd(family: General, guess: Guess, eta: Array) -> float:
    """That of the working response, for one trial of precision 1. A `sigma` stands for it, since t may have none."""
    names = [parameter.name for parameter in family.extra_parameters]
    if "sigma" in names:
        return float(guess.extras[names.index("sigma")])
    variance = family.distribution.outcome_variance(eta[:, None, None], family.as_aux(guess.extras[None]))
    return float(np.sqrt(np.nan_to_num(variance, posinf=0).max()))
