"""What every family provides, and all that follows from its exponential form."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError
from ..priors.distributions import Exponential, ExponentialCV, Positive
from . import form
from .copying import changed, relinked
from .links import LINKS, Identity, Link
from .parameter import Parameter

type Parts = tuple[Any, ...]  # the components of a natural parameter or of a sufficient statistic

UNDERFLOW = 1e-280  # a `least_tail` for tails that keep their digits until they underflow
LOG_STEP = 1e-5  # in the log of a parameter; near ε^⅓, where a central difference has its least error


class Summary(NamedTuple):
    """What a first guess at the parameters is made from. The first four are of the rows that inform the mean."""

    intercept: Array
    mean: float  # of the working response, as is the next
    sd: float
    totals: Array  # of the family's `outcomes`
    zeros: float  # their share of all the rows, kept off 0 and 1


class Family(ABC):
    """An exponential family p(y | η) = b(y) exp(η·T(y) − a(η)), with its link.

    η is `natural`, T is `statistic`, a is `log_partition` and log b is `log_base`. In code `eta` is always
    the linear predictor, which is η only under the canonical link. `aux` is the extra parameter, if any.
    μ is the inverse link of `eta`. It is usually the mean of y, but may be any parameter that `natural` takes.

    Methods broadcast. The package calls them with `eta` shaped (predictors, draws, rows), `aux` shaped
    (draws, 1) and `y` shaped (rows,); only softmax and `Varying` have more than one predictor.
    """

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # the default comes first
    concave_links: ClassVar[tuple[str, ...]] = ()  # under which the log likelihood is concave in eta
    support: ClassVar[str] = "finite numbers"  # completes "the response must be ..."
    means: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    discrete: ClassVar[bool] = False
    aux_name: ClassVar[str | None] = None  # "sigma" or "shape"
    dispersion_power: ClassVar[int | None] = None  # the dispersion is aux ** this, where aux is one
    most_classes: ClassVar[float] = 0  # how many labels the response may have; 0 if it is a number
    has_trials: ClassVar[bool] = False
    overdispersion_remedy: ClassVar[str | None] = None  # for families whose variance the data can refute
    exponential: ClassVar[bool] = True  # whether it has the exponential form
    ordered: ClassVar[bool] = False  # whether its classes have an order, and cutpoints between them
    has_extra_zeros: ClassVar[bool] = False  # whether it gives zero a probability of its own
    outliers_make_modes: ClassVar[bool] = False
    has_heavy_tails: ClassVar[bool] = False  # whether its variance can be infinite, and `has_mean` false
    is_lifetime: ClassVar[bool] = False  # whether it has `median` and `restricted_mean`
    has_cumulative_hazard: ClassVar[bool] = False  # whether it has that method, `log_hazard`, and survival's scores
    least_tail: ClassVar[float] = 1e-4  # Below this, `log_tails` has lost too many digits to be differenced.
    modelled: tuple[Parameter, ...] = ()  # the extra parameters that have formulas, and so linear predictors
    predictors: int = 1
    _arguments: tuple[tuple[Any, ...], dict[str, Any]] = ((), {})  # the constructor's, for `with_link`

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        family = super().__new__(cls)
        vars(family)["_arguments"] = args, kwargs
        return family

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

    @cached_property
    def _statistic_form(self) -> form.Form:
        """Whether the textbook's formulas hold, as they do for every built-in family."""
        if type(self).__module__.startswith("bayesglm."):
            return form.Form()
        # The copy has an answer already, so that the methods which are tried do not ask for one in turn.
        return form.form_of(changed(self, _statistic_form=form.Form()))

    # The likelihood and its derivatives. Families override these only to be faster or more stable.

    def exponential_form(self, y: Array, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        """log b(y) + η·T(y) − a(η)."""
        inner = sum(part * t for part, t in zip(natural, self.statistic(y), strict=True))
        return self.log_base(y, aux, trials) + inner - self.log_partition(natural, aux, trials)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.exponential_form(y, self.natural(self.link.inverse(eta), aux), aux, trials)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        """The weighted sum of a block's log densities, up to a constant. May overwrite `eta`."""
        return self.log_density(block.y, eta, aux, block.given)[0] @ block.weights

    def row_log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        """Each row's log density, up to a constant and before its weight, for sums that need no relative precision."""
        return self.log_density(block.y, eta, aux, block.given)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """d log p / d eta."""
        if not self._statistic_form.textbook:
            return form.score(self, self.statistic(y), eta, aux, trials)
        mu = self.link.inverse(eta)
        return (self.working(y) - trials * mu) * (self.link.derivative(eta) / self.variance(mu, aux))

    def likelihood_and_score(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array]:
        """Both at once, for families in which they share work. May overwrite `eta`."""
        score = self.score(block.y, eta, aux, block.given)
        return self.log_likelihood(block, eta, aux), score

    def likelihood_and_all_scores(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array, Array]:
        """The same, and the weighted sums of the `parameter_scores`, shaped (draws, parameters)."""
        scores = self.parameter_scores(block.y, eta, aux, block.given)
        summed = np.column_stack([score[0] @ block.weights for score in scores])
        return *self.likelihood_and_score(block, eta, aux), summed

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The variance of the score: the IRLS weight."""
        if not self._statistic_form.textbook:
            return form.information(self, eta, aux, trials)
        slope = self.link.derivative(eta)
        return trials * slope * (slope / self.variance(self.link.inverse(eta), aux))

    def aux_score(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """d log p / d log aux."""
        above, below = (self.log_density(y, eta, aux * np.exp(h), trials) for h in (LOG_STEP, -LOG_STEP))
        return (above - below) / (2 * LOG_STEP)

    # The distribution function, for quantile residuals. A family without one is simulated instead.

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

    def random_as_recorded(self, rng: np.random.Generator, eta: Array, aux: Any, trials: Any) -> Array:
        """New responses that are censored and truncated as the data were."""
        return self.random(rng, eta, aux, trials)

    @property
    def has_cdf(self) -> bool:
        """Whether `cdf` is this family's own. A subclass that draws in its own way cannot use its parent's."""
        latest = next(vars(cls) for cls in type(self).__mro__ if {"cdf", "random"} & vars(cls).keys())
        return "cdf" in latest and type(self).cdf is not Family.cdf

    # Times to an event.

    def median(self, eta: Array, aux: Any) -> Array:
        raise NotImplementedError

    def restricted_mean(self, time: float, eta: Array, aux: Any) -> Array:
        """E[min(Y, time)], which is the area under the survival curve up to that time."""
        raise NotImplementedError

    def log_hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        raise NotImplementedError

    def cumulative_hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        """−log P(Y > y)."""
        raise NotImplementedError

    def survival_score(self, y: Array, eta: Array, aux: Any) -> Array:
        """d log P(Y > y) / d eta."""
        raise NotImplementedError

    def survival_parameter_scores(self, y: Array, eta: Array, aux: Any) -> Array:
        """The same in the log of each extra parameter, along the first axis."""
        raise NotImplementedError

    @property
    def last_time(self) -> float:
        """The latest time of which the family can say anything."""
        return np.inf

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

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        """d log p / d log parameter, for each parameter."""
        if not isinstance(aux, tuple):
            return (self.aux_score(y, eta, aux, trials),)

        def moved(j: int, step: float) -> Array:
            return self.log_density(y, eta, (*aux[:j], aux[j] * np.exp(step), *aux[j + 1 :]), trials)

        return tuple((moved(j, LOG_STEP) - moved(j, -LOG_STEP)) / (2 * LOG_STEP) for j in range(len(aux)))

    def parameter_value(self, name: str, eta: Array, aux: Any) -> Array:
        """One parameter on its own scale, shaped like the mean's linear predictor."""
        pairs = zip(self.extra_parameters, aux if isinstance(aux, tuple) else [aux], strict=True)
        return next(p.value(positive) for p, positive in pairs if p.name == name) + np.zeros(eta[:1].shape)

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """Roughly, the information in the linear predictor and then the parameters' logs, on the first two axes.

        Here a row tells about the log of its dispersion, or of any other parameter, as a normal one does.
        """
        of_parameters = ((parameter.dispersion_power or 1) ** 2 / 2 for parameter in self.extra_parameters)
        return diagonal(self.information(eta, aux, trials), *of_parameters)

    def informs_mean(self, y: Array) -> Array:
        """The rows whose likelihood depends on the linear predictor."""
        return np.ones(len(y), bool)

    def first_guess(self, summary: Summary) -> Array:
        """A value of each parameter to start from. A dispersion gives the response its variance."""
        extras = np.ones(len(self.extra_parameters))
        for j, parameter in enumerate(self.extra_parameters):
            if parameter.dispersion_power:
                at_one = self.variance(self.link.inverse(summary.intercept), self.as_aux(extras))[0]
                extras[j] = (summary.sd**2 / at_one) ** (1 / parameter.dispersion_power)
        return extras

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        """A weak prior for a parameter, from the mean and sd of the working response.

        A `sigma` is taken to be in the units of the response. Any other is taken to be a shape, which is larger
        where the response varies less.
        """
        if parameter.name == "sigma":
            return Exponential(1 / sd)
        return ExponentialCV(1, self.shape_unit(mean))

    # The classical quantities. They are unscaled when a dispersion parameter is passed as 1.

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """Twice the log density that a row loses against the linear predictor that suits it best."""
        if self._statistic_form.textbook:
            saturated = self.link.link(self.working(y) / trials)
        else:
            saturated = form.maximiser(self, self.statistic(y), eta, aux, trials)
        return 2 * (self.log_density(y, saturated, aux, trials) - self.log_density(y, eta, aux, trials))

    def residual(self, y: Array, eta: Array, trials: Any = 1) -> Array:
        """The working response less μ. Where μ is no statistic's mean, it is y less `mean`, if that needs no `aux`."""
        found = self._statistic_form
        if not found.textbook and found.working is None and not self.extra_parameters:
            return y / trials - self.mean(eta)
        return self.working(y) / trials - self.link.inverse(eta)

    def pearson(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The score in units of its standard deviation, and positive where the row favours a larger μ."""
        if not self._statistic_form.textbook:
            towards_mu = np.sign(self.link.derivative(eta))
            return towards_mu * self.score(y, eta, aux, trials) / np.sqrt(self.information(eta, aux, trials))
        residual = self.residual(y, eta, trials)
        standardised = residual * np.sqrt(trials / self.variance(self.link.inverse(eta), aux))
        return np.where(residual == 0, 0, standardised)

    # The scale and range of the mean.

    def working(self, y: Array) -> Array:
        """The response on the scale whose mean is linked: the component of T whose mean is μ, or else y."""
        component = self._statistic_form.working
        return y if component is None else self.statistic(y)[component]

    def mean(self, eta: Array, aux: Any = None) -> Array:
        """E[y], for one trial. A family in which that is not μ overrides this."""
        return self.link.inverse(eta)

    @property
    def unitless_scale(self) -> float:
        """A natural unit for the linear predictor, under a link that has no units."""
        return 1.0

    def predictor_units(self, link_scale: float) -> Array:
        """A natural unit for each linear predictor. Those of parameters are logs."""
        return np.append(np.full(self.predictors - len(self.modelled), link_scale), np.ones(len(self.modelled)))

    @property
    def mean_is_linear(self) -> bool:
        """Whether `mean` is the linear predictor itself."""
        return type(self).mean is Family.mean and type(self.link) is Identity

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        """The map from a small change in eta to the change in `mean`."""
        if type(self).mean is Family.mean:
            slope = self.link.derivative(eta)
        else:
            slope = form.derivative(lambda at: self.mean(at, aux), eta, form.STEP * form.unit(self, eta, aux))
        return lambda change: slope * change

    def has_mean(self, aux: Any) -> Array:
        """Whether E[y] exists. Where it does not, `mean` is the centre of the distribution."""
        return np.ones((), bool)

    def response_variance(self, mean: Array, aux: Any = None) -> Array:
        """Var[y] for one trial, from `mean`."""
        return self.variance(mean, aux)

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """Var[y] for a row with all its trials, shaped like `mean`."""
        return trials * self.response_variance(self.mean(eta, aux), aux)

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        """g(ȳ) from the total of `outcomes`, kept finite when every y is at an end of its range."""
        if (component := self._statistic_form.sufficient) is not None:
            return form.matching_predictor(self, component, rows_total / trials_total)
        low, high = max(self.means[0], self.link.means[0]), min(self.means[1], self.link.means[1])
        mean, nudge = rows_total / trials_total, 0.5 / (trials_total + 1)
        eta = self.link.link(np.where(mean <= low, low + nudge, np.where(mean >= high, high - nudge, mean)))
        return np.where(np.isfinite(eta), eta, 1.0)

    def outcomes(self, y: Array) -> Array:
        """What each linear predictor models the mean of, shaped (predictors, rows)."""
        if (component := self._statistic_form.sufficient) is not None:
            return self.statistic(y)[component][None]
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
        if self._statistic_form.textbook:
            ends = self.link.inverse(np.array([-np.inf, np.inf]))
            mean = self.working(block.y) / block.trials
            down = (mean <= ends[0]) & (ends[0] < ends[1]) & np.isinf(self.bounds[0])
            up = (mean >= ends[1]) & (ends[0] < ends[1]) & np.isinf(self.bounds[1])
        else:
            down, up = (form.certain_in_the_limit(self, block.y, side, block.trials) for side in (-1, 1))
        return np.vstack([block.X[up], -block.X[down]]), block.X[~(up | down)]

    @property
    def concave(self) -> bool:
        """Whether the log likelihood is known to be concave in eta. A subclass may have changed it."""
        built_in = all(type(part).__module__.startswith("bayesglm.") for part in (self, self.link))
        return built_in and self.link.name in self.concave_links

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

    # Variants of a family. None of these changes the instance.

    @property
    def plain(self) -> "Family":
        """This family as it was before any of its parameters had a formula or limits."""
        return self

    @property
    def distribution(self) -> "Family":
        """The same, and before it was wrapped to allow for censoring or precisions."""
        return self

    def unwrapped(self, eta: Array, aux: Any) -> tuple["Family", Array, Any]:
        """The `distribution`, with the arguments that its methods take."""
        return self, eta, aux

    def from_plain(self, intercept: Array, extras: Array) -> tuple[Array, Array]:
        """The intercepts and extra parameters that give the same distribution as the `plain` family's do."""
        return intercept, extras

    def with_link(self, link: str | Link) -> "Family":
        """This family, with all its state, under another link."""
        return relinked(self, link)

    def with_classes(self, count: int) -> "Family":
        """This family for a response with so many labels."""
        return self

    def with_known(self, aux: float) -> "Family":
        """This family when its extra parameter is known."""
        return self

    def without_known(self) -> "Family":
        """This family as it was before `with_known`, ready for another model."""
        return self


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


# Above this total count, η·T and a(η) are too large to be summed apart: their difference would be rounding.
LARGE_TOTAL = 1e7
