"""What every family provides, and all that follows from its exponential form."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError
from ..priors.distributions import Exponential, ExponentialCV, Positive
from .links import LINKS, Link
from .parameter import Parameter

type Parts = tuple[Any, ...]  # the components of a natural parameter or of a sufficient statistic


class Family(ABC):
    """An exponential family p(y | η) = b(y) exp(η·T(y) − a(η)), with its link.

    η is `natural`, T is `statistic`, a is `log_partition` and log b is `log_base`. In code `eta` is always
    the linear predictor, which is η only under the canonical link. `aux` is the extra parameter, if any.

    Methods broadcast. The package calls them with `eta` shaped (predictors, draws, rows), `aux` shaped
    (draws, 1) and `y` shaped (rows,); only softmax has more than one predictor.
    """

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # the default comes first
    support: ClassVar[str] = "finite numbers"  # completes "the response must be ..."
    means: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    discrete: ClassVar[bool] = False
    aux_name: ClassVar[str | None] = None  # "sigma" or "shape"
    dispersion_power: ClassVar[int | None] = None  # the dispersion is aux ** this, where aux is one
    most_classes: ClassVar[float] = 0  # how many labels the response may have; 0 if it is a number
    has_trials: ClassVar[bool] = False
    overdispersion_remedy: ClassVar[str | None] = None  # for families whose variance the data can refute
    predictors: int = 1

    def __init__(self, link: str | Link | None = None) -> None:
        if not isinstance(link, Link):
            if link is not None and link not in self.links:
                raise InputError(f"The {self.name} family has no link {link!r}. Choose from {self.links}.")
            link = LINKS[link or self.links[0]]
        self.link = link

    def __repr__(self) -> str:
        return f"{self.name} ({self.link.name} link)"

    # The exponential form.

    @abstractmethod
    def natural(self, mu: Array, aux: Any = None) -> Parts:
        """η."""

    @abstractmethod
    def statistic(self, y: Array) -> Parts:
        """T(y)."""

    @abstractmethod
    def log_partition(self, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        """a(η)."""

    @abstractmethod
    def log_base(self, y: Array, aux: Any = None, trials: Any = 1) -> Array:
        """log b(y)."""

    @abstractmethod
    def variance(self, mu: Array, aux: Any = None) -> Array:
        """The variance of the working response, for one trial."""

    @abstractmethod
    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """One new response for each linear predictor."""

    @abstractmethod
    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        """The PyMC distribution's class and its arguments."""

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return np.isfinite(y)

    # The likelihood and its derivatives. Families override these only to be faster or more stable.

    def exponential_form(self, y: Array, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        """log b(y) + η·T(y) − a(η)."""
        inner = sum(part * t for part, t in zip(natural, self.statistic(y), strict=True))
        return self.log_base(y, aux, trials) + inner - self.log_partition(natural, aux, trials)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.exponential_form(y, self.natural(self.link.inverse(eta), aux), aux, trials)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        """The weighted sum of a block's log densities, up to a constant. May overwrite `eta`."""
        return self.log_density(block.y, eta, aux, block.trials)[0] @ block.weights

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """d log p / d eta."""
        mu = self.link.inverse(eta)
        return (self.working(y) - trials * mu) * (self.link.derivative(eta) / self.variance(mu, aux))

    def likelihood_and_score(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array]:
        """Both at once, for families in which they share work. May overwrite `eta`."""
        score = self.score(block.y, eta, aux, block.trials)
        return self.log_likelihood(block, eta, aux), score

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The variance of the score: the IRLS weight."""
        slope = self.link.derivative(eta)
        return trials * slope * (slope / self.variance(self.link.inverse(eta), aux))

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """d log p / d log aux."""
        above, below = (self.log_density(y, eta, aux * np.exp(h), trials) for h in (1e-5, -1e-5))
        return (above - below) / 2e-5

    # The extra parameters.

    @property
    def parameters(self) -> tuple[Parameter, ...]:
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

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        """d log p / d log parameter, for each parameter."""
        if not isinstance(aux, tuple):
            return (self.aux_score(y, eta, aux, trials),)

        def moved(j: int, step: float) -> Array:
            return self.log_density(y, eta, (*aux[:j], aux[j] * np.exp(step), *aux[j + 1 :]), trials)

        return tuple((moved(j, 1e-5) - moved(j, -1e-5)) / 2e-5 for j in range(len(aux)))

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        """A weak prior for a parameter, from the mean and sd of the working response."""
        if parameter.name == "sigma":
            return Exponential(1 / sd)
        return ExponentialCV(1, self.shape_unit(mean))

    # The classical quantities. They are unscaled when a dispersion parameter is passed as 1.

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        saturated = self.link.link(self.working(y) / trials)
        return 2 * (self.log_density(y, saturated, aux, trials) - self.log_density(y, eta, aux, trials))

    def residual(self, y: Array, eta: Array, trials: Any = 1) -> Array:
        return self.working(y) / trials - self.link.inverse(eta)

    def pearson(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        residual = self.residual(y, eta, trials)
        standardised = residual * np.sqrt(trials / self.variance(self.link.inverse(eta), aux))
        return np.where(residual == 0, 0, standardised)

    # The scale and range of the mean.

    def working(self, y: Array) -> Array:
        """The response on the scale whose mean is linked."""
        return y

    def mean(self, eta: Array, aux: Any = None) -> Array:
        """E[y], for one trial."""
        return self.link.inverse(eta)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        """The map from a small change in eta to the change in `mean`."""
        slope = self.link.derivative(eta)
        return lambda change: slope * change

    def response_variance(self, mean: Array, aux: Any = None) -> Array:
        """Var[y] for one trial, from `mean`."""
        return self.variance(mean, aux)

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        """g(ȳ) from the total of `outcomes`, kept finite when every y is at an end of its range."""
        low, high = max(self.means[0], self.link.means[0]), min(self.means[1], self.link.means[1])
        mean, nudge = rows_total / trials_total, 0.5 / (trials_total + 1)
        eta = self.link.link(np.where(mean <= low, low + nudge, np.where(mean >= high, high - nudge, mean)))
        return np.where(np.isfinite(eta), eta, 1.0)

    def outcomes(self, y: Array) -> Array:
        """What each linear predictor models the mean of, shaped (predictors, rows)."""
        return self.working(y)[None]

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

    # Where the likelihood does not vanish as coefficients grow.

    def recession(self, block: Block) -> tuple[Array, Array]:
        """Matrices (A, E): no row's likelihood falls along a direction d with A d ≥ 0 and E d = 0.

        Here, a row whose response is at an end of the mean's range favours an ever larger or smaller eta.
        """
        ends = self.link.inverse(np.array([-np.inf, np.inf]))
        mean = self.working(block.y) / block.trials
        down = (mean <= ends[0]) & (ends[0] < ends[1]) & np.isinf(self.bounds[0])
        up = (mean >= ends[1]) & (ends[0] < ends[1]) & np.isinf(self.bounds[1])
        return np.vstack([block.X[up], -block.X[down]]), block.X[~(up | down)]

    @property
    def plateau(self) -> int | None:
        """The sign of eta towards which every row's likelihood levels off above zero; 0 for either sign."""
        return None

    # Hooks that one or two families use.

    @property
    def least_squares(self) -> bool:
        """Whether the working response is normal with mean eta and standard deviation aux."""
        return False

    @property
    def predictor_per_class(self) -> bool:
        """Whether each class but the reference has a linear predictor of its own, as under softmax."""
        return self.most_classes > 2

    def shape_unit(self, mean: float) -> float:
        """The `shape` at which the coefficient of variation is 1."""
        return 1.0

    def with_classes(self, count: int) -> "Family":
        """This family for a response with so many labels."""
        return self

    def with_known(self, aux: float) -> "Family":
        """This family when its extra parameter is known."""
        return self


def is_count(y: Array) -> Array:
    return (y >= 0) & (y == np.floor(y))


# Above this total count, η·T and a(η) are too large to be summed apart: their difference would be rounding.
LARGE_TOTAL = 1e7
