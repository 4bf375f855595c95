"""The score, information and maximum of any exponential family, from its natural parameter and log partition.

With ′ for the derivative in the linear predictor, and a(η) the log partition:

    score = η′·T(y) − a′        information = η′ᵀ ∇²a(η) η′

Where T is the response and μ its mean, these reduce to the textbook's (y − μ) μ′/V and μ′²/V, which `Family` uses.
Otherwise the derivatives are taken here by differences. `form_of` finds out, once, which case a family is.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..compute.arrays import Array

if TYPE_CHECKING:
    from .distribution import Distribution
    from .exponential import Family, Parts

STEP = 2e-3  # in units of the linear predictor; it balances a five-point rule's error, h⁴, against rounding
AGREEMENT = 1e-6  # Two scores are the same function if they agree this well, which is far above that error.
MOST_STEPS = 300  # of Fisher scoring, which may gain as little as one unit of the linear predictor in a step
NEGLIGIBLE_GAIN = 1e-15  # in a log density
FAR = 20.0  # Under a log or logit link this is near a limit, and careless formulas still have half their digits.
CERTAIN = 1e-3  # A log probability this near zero, so far out, is taken to tend to zero.
TRIAL_RESPONSES = (-2.5, -0.7, 0.0, 0.15, 0.4, 0.85, 1.0, 2.0, 3.0, 4.0, 7.0)  # Most supports hold a few of these.


@dataclass(frozen=True)
class Form:
    """How a family's sufficient statistic is related to μ. The defaults are those of T(y) = y with mean μ."""

    textbook: bool = True  # whether the score is (working response − μ) μ′/V
    working: int | None = None  # the component of T whose mean is μ, if that is not y itself
    sufficient: int | None = None  # the one component of T that bears on μ, if μ is the mean of none
    score_holds: bool = True  # whether the score that follows from all this is the slope of the family's log density


def derivative(function: Callable[[Array], Array], at: Array, step: Array) -> Array:
    """The five-point central difference."""
    near = function(at + step) - function(at - step)
    far = function(at + 2 * step) - function(at - 2 * step)
    return (8 * near - far) / (12 * step)


def unit(family: "Distribution", eta: Array, aux: Any) -> Array:
    """A distance in the linear predictor over which the distribution changes smoothly."""
    low, high = family.bounds
    room = np.minimum(eta - low, high - eta)
    if family.link.unitless:
        return np.minimum(room, 1.0)
    if family.bounded:
        return room
    return np.sqrt(family.variance(family.link.inverse(eta), aux)) / np.abs(family.link.derivative(eta))


def smooth_distance(family: "Distribution", eta: Array, aux: Any, trials: Any) -> Array:
    """The same from the information, which exists even where the variance does not."""
    room = np.minimum(eta - family.bounds[0], family.bounds[1] - eta)
    return np.fmin(np.minimum(room, 1) if family.link.unitless else room, family.information(eta, aux, trials) ** -0.5)


def _natural(family: "Family", eta: Array, aux: Any) -> Array:
    """The components of η, stacked along a new first axis."""
    return np.array(np.broadcast_arrays(eta, *family.natural(family.link.inverse(eta), aux))[1:], float)


def _slopes(family: "Family", eta: Array, aux: Any, trials: Any) -> tuple[Array, Array]:
    """η′ and a′."""
    step = STEP * unit(family, eta, aux)
    natural = derivative(lambda at: _natural(family, at, aux), eta, step)
    partition = derivative(lambda at: family.log_partition(tuple(_natural(family, at, aux)), aux, trials), eta, step)
    return natural, partition


def _dot(natural: Array, statistic: "Parts") -> Array:
    return np.asarray(sum(part * t for part, t in zip(natural, statistic, strict=True)))


def score(family: "Family", statistic: "Parts", eta: Array, aux: Any, trials: Any) -> Array:
    """η′·T − a′."""
    natural, partition = _slopes(family, eta, aux, trials)
    return _dot(natural, statistic) - partition


def information(family: "Family", eta: Array, aux: Any, trials: Any) -> Array:
    """The variance of η′·T, which is the second derivative of a along the straight line through η with slope η′."""
    step, natural = STEP * unit(family, eta, aux), _natural(family, eta, aux)
    move = step * derivative(lambda at: _natural(family, at, aux), eta, step)
    a = {k: family.log_partition(tuple(natural + k * move), aux, trials) for k in (-2, -1, 0, 1, 2)}
    curvature = (16 * (a[1] + a[-1]) - (a[2] + a[-2]) - 30 * a[0]) / (12 * step**2)
    # A curvature that is lost in the rounding of a is given its largest possible value, so that Newton's steps are
    # too short and never too long. The rule's weights add up to 64/12 in size.
    return np.maximum(curvature, 64 / 12 * np.spacing(np.abs(a[0])) / step**2)


def maximiser(family: "Family", statistic: "Parts", start: Array, aux: Any, trials: Any) -> Array:
    """For each value of T, the linear predictor at which η·T − a is greatest, or as near that limit as matters.

    This is Fisher scoring with a trust region for each row, which grows with a good step and shrinks with a bad one.
    """

    def height(eta: Array) -> Array:
        natural = _natural(family, eta, aux)
        value = _dot(natural, statistic) - family.log_partition(tuple(natural), aux, trials)
        return np.where(family.in_range(eta) & np.isfinite(value), value, -np.inf)

    with np.errstate(all="ignore"):
        eta, best, radius = start, height(start), unit(family, start, aux)
        for _ in range(MOST_STEPS):
            slope = score(family, statistic, eta, aux, trials)
            step = np.clip(slope / information(family, eta, aux, trials), -radius, radius)
            if not np.any(slope * step > NEGLIGIBLE_GAIN):
                break
            reached = height(eta + step)
            better = reached > best
            eta, best = np.where(better, eta + step, eta), np.where(better, reached, best)
            radius = np.where(better, np.maximum(radius, 2 * np.abs(step)), np.abs(step) / 4)
    return eta


def matching_predictor(family: "Family", component: int, mean: Array) -> Array:
    """The linear predictor at which one component of T, the only one that bears on μ, has this mean."""
    start, aux = family.link.link(_typical_means(family)[:1]), unit_aux(family)
    statistic = tuple(mean if j == component else 0.0 for j in range(len(_natural(family, start, aux))))
    return maximiser(family, statistic, start, aux, 1)


def certain_in_the_limit(family: "Family", y: Array, side: int, trials: Any) -> Array:
    """Which responses have a probability that tends to one as the linear predictor goes to `side` × ∞."""
    eta = np.full(len(y), side * FAR)
    if not (family.discrete and family.link.unitless and family.in_range(eta).all()):
        return np.zeros(len(y), bool)
    return np.abs(family.log_density(y, eta, unit_aux(family), trials)) < CERTAIN


def unit_aux(family: "Family") -> Any:
    """The `aux` in which every extra parameter is one."""
    return family.as_aux(np.ones(len(family.extra_parameters)))


def form_of(family: "Family") -> Form:
    """Find a family's form by trying it at a few means and responses.

    A family may write its own density, and leave mere placeholders for the exponential form. Nothing can be derived
    from those, so it gets the textbook's formulas, if they suit that density.
    """
    found = Form()
    # A placeholder may raise anything, and a real fault shows again when the method is used.
    with np.errstate(all="ignore"):
        with contextlib.suppress(Exception):
            found = _tried(family)
        if "log_density" in family.written_by_user and not {"score", "information"} <= family.written_by_user:
            with contextlib.suppress(Exception):
                found = replace(found, score_holds=_score_holds(family, found))
    return found


def _trial_arguments(family: "Family") -> tuple[Array, Array, Any, int]:
    """Unremarkable values of y, eta, aux and the trials, with eta along the draws and y along the rows."""
    mu = _typical_means(family)[None, :, None]
    eta, trials = family.link.link(mu), 4 if family.has_trials else 1
    aux = family.as_aux(np.tile(1.7 + np.arange(len(family.extra_parameters)), (mu.size, 1)))
    return _typical_responses(family, eta, aux, trials), eta, aux, trials


def _score_holds(family: "Family", found: Form) -> bool:
    y, eta, aux, trials = _trial_arguments(family)
    mu, step = family.link.inverse(eta), STEP * unit(family, eta, aux)
    actual = derivative(lambda at: family.log_density(y, at, aux, trials), eta, step)
    if found.textbook:
        working = family.working(y) if found.working is None else family.statistic(y)[found.working]
        implied = (working - trials * mu) * family.link.derivative(eta) / family.variance(mu, aux)
    else:
        implied = score(family, family.statistic(y), eta, aux, trials)
    rounding = 100 * np.spacing(np.abs(family.log_density(y, eta, aux, trials))) / step
    return not np.any(np.abs(implied - actual) > AGREEMENT * np.abs(actual).max(axis=-1, keepdims=True) + rounding)


def _tried(family: "Family") -> Form:
    y, eta, aux, trials = _trial_arguments(family)
    mu = family.link.inverse(eta)
    natural, statistic = _natural(family, eta, aux), family.statistic(y)
    density = family.exponential_form(y, tuple(natural), aux, trials)
    if len(y) < 2 or not np.allclose(density, family.log_density(y, eta, aux, trials)):
        return Form()

    natural_slope, partition_slope = _slopes(family, eta, aux, trials)
    actual = _dot(natural_slope, statistic) - partition_slope
    if not np.isfinite(actual).all():
        return Form()
    size = np.abs(family.log_partition(tuple(natural), aux, trials)) + np.abs(_dot(natural, statistic))
    rounding = 100 * np.spacing(size) / (STEP * unit(family, eta, aux))
    tolerance = AGREEMENT * np.abs(actual).max(axis=-1, keepdims=True) + rounding

    def is_score(candidate: Array) -> bool:
        return bool(np.all(np.abs(candidate - actual) <= tolerance))

    def has_mean_mu(response: Array) -> bool:
        """The score has mean zero, so a response has mean μ if the score is a multiple of its distance from μ."""
        distance = response - trials * mu
        multiple = np.sum(distance * actual, axis=-1, keepdims=True) / np.sum(distance**2, axis=-1, keepdims=True)
        return is_score(multiple * distance)

    if has_mean_mu(family.working(y)):
        return Form()
    for j, component in enumerate(statistic):
        if has_mean_mu(component):
            textbook = (component - trials * mu) * family.link.derivative(eta) / family.variance(mu, aux)
            return Form(textbook=is_score(textbook), working=j)
    moving = [j for j, slope in enumerate(natural_slope) if np.any(slope)]
    return Form(textbook=False, sufficient=moving[0] if len(moving) == 1 else None)


def _typical_means(family: "Family") -> Array:
    """Three unremarkable values of μ inside its range."""
    low, high = max(family.means[0], family.link.means[0]), min(family.means[1], family.link.means[1])
    shares = np.array([0.23, 0.41, 0.67])
    if np.isfinite(low) and np.isfinite(high):
        return low + (high - low) * shares
    if np.isfinite(high):
        return high - max(abs(high), 1) * 4 * shares
    origin = low if np.isfinite(low) else 0
    return origin + max(abs(origin), 1) * 4 * shares


def _typical_responses(family: "Family", eta: Array, aux: Any, trials: int) -> Array:
    """Some distinct responses in the support. The family's own draws reach one that the fixed values miss."""
    y = np.array(TRIAL_RESPONSES)
    with contextlib.suppress(Exception):  # A family that is never simulated from may have a placeholder here.
        y = np.append(y, family.random(np.random.default_rng(0), np.repeat(eta, 4, axis=-1), aux, trials))
    y = np.unique(np.round(y) if family.discrete else y)
    y = y[family.in_support(y, trials)]
    return y[np.isfinite(family.log_density(y, eta, aux, trials)).all(axis=(0, 1))]
