"""What a regression asks of any family, beyond its mathematics. Every method here has a default that suits most."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError
from ..priors.distributions import Exponential, ExponentialCV, Positive
from .copying import relinked
from .distribution import Distribution
from .inheritance import BuiltIn, withdraw_from_family
from .links import Link
from .parameter import Parameter


class Summary(NamedTuple):
    """What a first guess at the parameters is made from. The first four are of the rows that inform the mean."""

    intercept: Array
    mean: float  # of the working response, as is the next
    sd: float
    totals: Array  # of the family's `outcomes`
    zeros: float  # their share of all the rows, kept off 0 and 1


class General(Distribution, BuiltIn, built_in=True):
    """A family in general: a distribution as the response of a regression. `Family` is the exponential kind.

    Unless it is of that kind, its `information` only guides searches and proposals, so it may be approximate.
    Standard errors then come from the observed information.
    """

    exponential: bool = False  # whether it has the exponential form, and so a deviance and IRLS
    concave_links: ClassVar[tuple[str, ...]] = ()  # under which the log likelihood is concave in eta
    ordered: ClassVar[bool] = False  # whether its classes have an order, and cutpoints in place of an intercept
    outliers_make_modes: ClassVar[bool] = False
    overdispersion_remedy: ClassVar[str | None] = None  # for families whose variance the data can refute
    modelled: tuple[Parameter, ...] = ()  # the extra parameters that have formulas, and so linear predictors
    predictors: int = 1
    _arguments: tuple[tuple[Any, ...], dict[str, Any]] = ((), {})  # the constructor's, for `with_link`
    _new_link: str | Link | None = None  # from `with_link`. It overrules those arguments.

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        family = super().__new__(cls)
        vars(family)["_arguments"] = args, kwargs
        return family

    def __init__(self, link: str | Link | None = None) -> None:
        super().__init__(self._new_link or link)

    @classmethod
    def _withdraw_closed_forms(cls) -> None:
        withdraw_from_family(cls, General)

    # Sums over a block of rows. Families override these only to be faster.

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        """The weighted sum of a block's log densities, up to a constant. May overwrite `eta`."""
        return self.log_density(block.y, eta, aux, block.given)[0] @ block.weights

    def likelihood_and_score(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array]:
        """Both at once, for families in which they share work. May overwrite `eta`."""
        score = self.score(block.y, eta, aux, block.given)
        return self.log_likelihood(block, eta, aux), score

    def likelihood_and_all_scores(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array, Array]:
        """The same, and the weighted sums of the `parameter_scores`, shaped (draws, parameters)."""
        scores = self.parameter_scores(block.y, eta, aux, block.given)
        summed = np.column_stack([score[0] @ block.weights for score in scores])
        return *self.likelihood_and_score(block, eta, aux), summed

    # The shape of the likelihood.

    @property
    def least_squares(self) -> bool:
        """Whether the working response is normal with mean eta and standard deviation aux."""
        return False

    @property
    def concave(self) -> bool:
        """Whether the log likelihood is known to be concave in eta."""
        return self.link.standard in self.concave_links

    @property
    def plateau(self) -> int | None:
        """The sign of eta towards which every row's likelihood levels off above zero; 0 for either sign."""
        return None

    def recession(self, block: Block) -> tuple[Array, Array]:
        """Matrices (A, E): no row's likelihood falls along a direction d with A d ≥ 0 and E d = 0."""
        down, up = self._rows_at_the_ends(block)
        return np.vstack([block.X[up], -block.X[down]]), block.X[~(up | down)]

    def _rows_at_the_ends(self, block: Block) -> tuple[Array, Array]:
        """The rows that favour an ever smaller eta, and an ever larger one: those at an end of the mean's range."""
        ends = self.link.inverse(np.array([-np.inf, np.inf]))
        mean = self.working(block.y) / block.trials
        down = (mean <= ends[0]) & (ends[0] < ends[1]) & np.isinf(self.bounds[0])
        up = (mean >= ends[1]) & (ends[0] < ends[1]) & np.isinf(self.bounds[1])
        return down, up

    # Residuals. They are unscaled when a dispersion parameter is passed as 1.

    def working(self, y: Array) -> Array:
        """The response on the scale whose mean is linked."""
        return y

    def residual(self, y: Array, eta: Array, trials: Any = 1) -> Array:
        """The working response less μ."""
        return self.working(y) / trials - self.link.inverse(eta)

    def pearson(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The residual in units of its standard deviation."""
        residual = self.residual(y, eta, trials)
        standardised = residual * np.sqrt(trials / self.variance(self.link.inverse(eta), aux))
        return np.where(residual == 0, 0, standardised)

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        raise InputError(f"The {self.name} family is not an exponential family. Use its log_density.")

    # Where a fit starts, and the default priors.

    def informs_mean(self, y: Array) -> Array:
        """The rows whose likelihood depends on the linear predictor."""
        return np.ones(len(y), bool)

    def outcomes(self, y: Array) -> Array:
        """What each linear predictor models the mean of, shaped (predictors, rows)."""
        return self.working(y)[None]

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        """g(ȳ) from the total of `outcomes`, kept finite when every y is at an end of its range."""
        low, high = max(self.means[0], self.link.means[0]), min(self.means[1], self.link.means[1])
        mean, nudge = rows_total / trials_total, 0.5 / (trials_total + 1)
        eta = self.link.link(np.where(mean <= low, low + nudge, np.where(mean >= high, high - nudge, mean)))
        return np.where(np.isfinite(eta), eta, 1.0)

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
        return ExponentialCV(1, 1.0)

    @property
    def unitless_scale(self) -> float:
        """A natural unit for the linear predictor, under a link that has no units."""
        return 1.0

    def predictor_units(self, link_scale: float) -> Array:
        """A natural unit for each linear predictor. Those of parameters are logs."""
        return np.append(np.full(self.predictors - len(self.modelled), link_scale), np.ones(len(self.modelled)))

    # Variants of a family. None of these changes the instance.

    @property
    def plain(self) -> "General":
        """This family as it was before any of its parameters had a formula or limits."""
        return self

    def from_plain(self, intercept: Array, extras: Array) -> tuple[Array, Array]:
        """The intercepts and constants that match those of the `plain` family."""
        return intercept, extras

    @property
    def distribution(self) -> "General":
        """The same, and before it was wrapped to allow for censoring or precisions."""
        return self

    def unwrapped(self, eta: Array, aux: Any) -> tuple["General", Array, Any]:
        """The `distribution`, with the arguments that its methods take."""
        return self, eta, aux

    def random_as_recorded(self, rng: np.random.Generator, eta: Array, aux: Any, trials: Any) -> Array:
        """New responses that are censored and truncated as the data were."""
        return self.random(rng, eta, aux, trials)

    def with_link(self, link: str | Link) -> "General":
        """This family, with all its state, under another link."""
        return relinked(self, link)

    def with_known(self, aux: float) -> "General":
        """This family when its extra parameter is known."""
        return self

    def without_known(self) -> "General":
        """This family as it was before `with_known`, ready for another model."""
        return self
