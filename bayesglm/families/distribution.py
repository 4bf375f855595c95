"""The mathematics of one row's response: its density, derivatives, distribution function, draws and moments."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError
from . import form
from .links import LINKS, Link
from .parameter import Parameter

UNDERFLOW = 1e-280  # a `least_tail` for tails that keep their digits until they underflow
LOG_STEP = 1e-5  # in the log of a parameter; near ε^⅓, where a central difference has its least error


class Distribution(ABC):
    """The distribution of a response y, given a linear predictor `eta` and any extra parameters, `aux`.

    μ is the inverse link of `eta`. It is usually the mean of y, but may be another parameter, such as a scale.

    Methods broadcast. The package calls them with `eta` shaped (predictors, draws, rows), `aux` shaped
    (draws, 1) and `y` shaped (rows,); only softmax and `Varying` have more than one predictor.
    """

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # the default comes first
    support: ClassVar[str] = "finite numbers"  # completes "the response must be ..."
    means: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    discrete: ClassVar[bool] = False
    has_trials: ClassVar[bool] = False
    aux_name: ClassVar[str | None] = None  # "sigma" or "shape"
    dispersion_power: ClassVar[int | None] = None  # the dispersion is aux ** this, where aux is one
    least_tail: ClassVar[float] = 1e-4  # Below this, `log_tails` has lost too many digits to be differenced.

    def __init__(self, link: str | Link | None = None) -> None:
        self.link = self._checked_link(link)

    def _checked_link(self, link: str | Link | None) -> Link:
        if isinstance(link, Link):
            return link
        if link is not None and link not in self.links:
            raise InputError(f"The {self.name} family has no link {link!r}. Choose from {self.links}.")
        return LINKS[link or self.links[0]]

    def __repr__(self) -> str:
        return f"{self.name} ({self.link.name} link)"

    # What each distribution must say for itself.

    @abstractmethod
    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """log p(y), with all its constants."""

    @abstractmethod
    def variance(self, mu: Array, aux: Any = None) -> Array:
        """The variance of the working response, for one trial."""

    @abstractmethod
    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """One new response for each linear predictor."""

    @abstractmethod
    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        """The PyMC distribution's class and its arguments."""

    # The ranges of the response and of the linear predictor.

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return np.isfinite(y)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The open interval of linear predictors whose means are in the family's range."""
        if not np.isfinite(self.means).any():
            return -np.inf, np.inf
        with np.errstate(all="ignore"):
            low, high = np.sort(self.link.link(np.clip(np.array(self.means, float), *self.link.means)))
        return low, high

    @property
    def bounded(self) -> bool:
        return self.bounds != (-np.inf, np.inf)

    def in_range(self, eta: Array) -> Array:
        return (eta > self.bounds[0]) & (eta < self.bounds[1])

    # The extra parameters.

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        """The parameters beside the mean. A family with just one can give `aux_name` instead."""
        return (Parameter(self.aux_name, self.dispersion_power or 0),) if self.aux_name else ()

    def as_aux(self, values: Array) -> Any:
        """The `aux` that methods take, from the parameters' values along the last axis.

        It is the one parameter, or a tuple of several, each with a last axis of length one to meet the rows.
        """
        count = values.shape[-1]
        if count > 1:
            return tuple(np.split(values, count, axis=-1))
        return values if count else np.ones((*values.shape[:-1], 1))

    # Derivatives. Most families have closed forms for these.

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """d log p / d eta."""
        step = form.STEP * form.smooth_distance(self, eta, aux, trials)
        return form.derivative(lambda at: self.log_density(y, at, aux, trials), eta, step)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The variance of the score: the IRLS weight. By default it is μ′²/V."""
        slope = self.link.derivative(eta)
        return trials * slope * (slope / self.variance(self.link.inverse(eta), aux))

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """d log p / d log aux."""
        above, below = (self.log_density(y, eta, aux * np.exp(h), trials) for h in (LOG_STEP, -LOG_STEP))
        return (above - below) / (2 * LOG_STEP)

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        """d log p / d log parameter, for each parameter."""
        if not isinstance(aux, tuple):
            return (self.aux_score(y, eta, aux, trials),)

        def moved(j: int, step: float) -> Array:
            return self.log_density(y, eta, (*aux[:j], aux[j] * np.exp(step), *aux[j + 1 :]), trials)

        return tuple((moved(j, LOG_STEP) - moved(j, -LOG_STEP)) / (2 * LOG_STEP) for j in range(len(aux)))

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """Roughly, the information in the linear predictor and then the parameters' logs, on the first two axes.

        Here a row tells about the log of its dispersion, or of any other parameter, as a normal one does.
        """
        of_parameters = ((parameter.dispersion_power or 1) ** 2 / 2 for parameter in self.extra_parameters)
        return diagonal(self.information(eta, aux, trials), *of_parameters)

    # The distribution function, for quantile residuals and censoring. Without it, residuals are simulated.

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """P(Y ≤ y), for any y, in the support or not."""
        raise NotImplementedError(f"The {self.name} family has no distribution function.")

    def cdf_below(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """P(Y < y), for a y in the support. A continuous family with an atom overrides this."""
        return self.cdf(y - 1 if self.discrete else y, eta, aux, trials)

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        """log P(Y ≤ y) and log P(Y > y), for censoring. A family that does better than 1 − cdf lowers `least_tail`."""
        below = np.clip(self.cdf(y, eta, aux, trials), 0, 1)
        return np.log(below), np.log1p(-below)

    @property
    def has_cdf(self) -> bool:
        """Whether `cdf` is this family's own. A subclass that draws in its own way cannot use its parent's."""
        latest = next(vars(cls) for cls in type(self).__mro__ if {"cdf", "random"} & vars(cls).keys())
        return "cdf" in latest and type(self).cdf is not Distribution.cdf

    # Moments.

    def mean(self, eta: Array, aux: Any = None) -> Array:
        """E[y], for one trial. A family in which that is not μ overrides this."""
        return self.link.inverse(eta)

    @property
    def mean_is_linear(self) -> bool:
        """Whether `mean` is the linear predictor itself."""
        return type(self).mean is Distribution.mean and self.link.standard == "identity"

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        """The map from a small change in eta to the change in `mean`."""
        if type(self).mean is Distribution.mean:
            slope = self.link.derivative(eta)
        else:
            slope = form.derivative(lambda at: self.mean(at, aux), eta, form.STEP * form.unit(self, eta, aux))
        return lambda change: slope * change

    def response_variance(self, mean: Array, aux: Any = None) -> Array:
        """Var[y] for one trial, from `mean`."""
        return self.variance(mean, aux)

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """Var[y] for a row with all its trials, shaped like `mean`."""
        return trials * self.response_variance(self.mean(eta, aux), aux)


def diagonal(*entries: Any) -> Array:
    """Diagonal matrices on the first two axes, and then (draws, rows). The first entry has the shape of `eta`."""
    matrix = np.zeros((len(entries), len(entries), *np.broadcast_shapes(*map(np.shape, entries))[1:]))
    for j, entry in enumerate(entries):
        matrix[j, j] = entry
    return matrix


def log_both(below: Array, above: Array) -> tuple[Array, Array]:
    """The logs of two tails. The larger comes from the smaller, whose digits it would otherwise lose."""
    return np.where(above < 0.5, np.log1p(-above), np.log(below)), np.where(
        below < 0.5, np.log1p(-below), np.log(above)
    )


def is_count(y: Array) -> Array:
    return (y >= 0) & (y == np.floor(y))
