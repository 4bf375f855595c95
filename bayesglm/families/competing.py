"""Competing risks: a proportional hazards model for each cause, in which the other causes censor a row.

Each cause has a linear predictor and a baseline. The likelihood is the product of the causes' own (Prentice and others
1978), so exp(β) is a cause-specific hazard ratio, as Cox's model of that cause alone would give.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, NoReturn

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.record import Record
from ..errors import InputError
from ..priors.distributions import LogNormal, Positive
from .baseline import Baseline
from .custom_pymc import LikelihoodOnly
from .general import General, Summary
from .parameter import Parameter
from .partial import Partial
from .proportional_hazards import ProportionalHazards
from .stand_in import StandIn


def of_cause(record: Record, cause: int) -> Record:
    """The rows with every other cause's event taken as a censoring."""
    return record._replace(upper=np.where(record.cause == cause, record.upper, np.inf))


class CompetingRisks(General, built_in=True):
    name = ProportionalHazards.name
    links = concave_links = ("log",)
    support = ProportionalHazards.support
    means = (0, np.inf)

    def __init__(self, baselines: Sequence[Baseline], has_entries: bool) -> None:
        super().__init__()
        self.baselines, self.predictors = tuple(baselines), len(baselines)
        self._each = [Partial(ProportionalHazards(baseline=baseline), has_entries) for baseline in baselines]
        self.places = list(pairwise(accumulate((len(baseline.shapes) for baseline in baselines), initial=0)))

    def without_known(self) -> General:
        return ProportionalHazards()

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return y > 0

    # The baselines' shapes, cause by cause.

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            replace(parameter, name=parameter.name.replace("_", f"_{cause + 1}_"))
            for cause, own in enumerate(self._each)
            for parameter in own.extra_parameters
        )

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        assert parameter.prior_width is not None
        return LogNormal(0, parameter.prior_width)

    def first_guess(self, summary: Summary) -> Array:
        return np.ones(self.places[-1][1])

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        return np.zeros(self.predictors)

    def as_aux(self, values: Array) -> list[Any]:
        """That of each cause."""
        return [own.as_aux(values[..., first:last]) for own, (first, last) in zip(self._each, self.places, strict=True)]

    def causes(self, eta: Array, aux: Any) -> Iterator[tuple[Partial, Array, Any]]:
        """Each one's family, with the arguments that its methods take."""
        return zip(self._each, eta[:, None], aux, strict=True)

    # The likelihood.

    def _of_each(self, method: str, y: Array, eta: Array, aux: Any, record: Record) -> Iterator[Any]:
        for cause, (own, *arguments) in enumerate(self.causes(eta, aux)):
            if method != "parameter_scores" or own.extra_parameters:
                yield getattr(own, method)(y, *arguments, of_cause(record, cause))

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.sum(list(self._of_each("log_density", y, eta, aux, trials)), axis=0)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        each = [
            own.log_likelihood(replace(block, record=np.array(of_cause(block.given, cause)).T), *arguments)
            for cause, (own, *arguments) in enumerate(self.causes(eta, aux))
        ]
        return np.sum(each, axis=0)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.concatenate(list(self._of_each("score", y, eta, aux, trials)))

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        return tuple(score for own in self._of_each("parameter_scores", y, eta, aux, trials) for score in own)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The causes say nothing of each other."""
        each = [
            family.information(own_eta, own_aux, of_cause(trials, cause))
            for cause, (family, own_eta, own_aux) in enumerate(self.causes(eta, aux))
        ]
        return np.eye(self.predictors)[..., None, None] * np.array(each)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        values = list(aux) if isinstance(aux, tuple) else [aux] * len(self.extra_parameters)
        each = [
            own.pymc(eta[:, cause], tuple(values[first:last]), of_cause(trials, cause))
            for cause, (own, (first, last)) in enumerate(zip(self._each, self.places, strict=True))
        ]
        arguments = {f"{name}_{cause}": value for cause, (_, own) in enumerate(each) for name, value in own.items()}

        def logp(y: Any, *given: Any) -> Any:
            by_name = dict(zip(arguments, given, strict=True))
            return sum(
                distribution.logp(y, *(by_name[f"{name}_{cause}"] for name in own))
                for cause, (distribution, own) in enumerate(each)
            )

        return LikelihoodOnly(logp), arguments

    # The time to the first event, whatever its cause. Residuals are of that.

    @property
    def has_cdf(self) -> bool:
        return True

    def _chance_of_any(self, method: str, y: Array, eta: Array, aux: Any, record: Record) -> Array:
        each = [getattr(own, method)(y, *arguments, record) for own, *arguments in self.causes(eta, aux)]
        return 1 - np.prod(1 - np.array(each), axis=0)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self._chance_of_any("cdf", y, eta, aux, trials)

    def cdf_below(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self._chance_of_any("cdf_below", y, eta, aux, trials)

    def mean(self, eta: Array, aux: Any = None) -> Array:
        """What the mean time would be if each hazard stayed at its average. It only orders the rows, for residuals."""
        rates = [np.mean(baseline.level) for baseline in self.baselines]
        return 1 / np.tensordot(rates, np.exp(eta), 1)[None]

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(NO_SINGLE_TIME)

    variance = outcome_variance = random = _refuse


NO_SINGLE_TIME = (
    "Under competing risks a row has a chance of each cause, and no single predicted time. Give kind='incidence', "
    "'survival', 'hazard' or 'rmst' with times=, as in kind='incidence', times=[12, 60]; or use plot_incidence()."
)


class OneCause(StandIn):
    """A stand-in whose distribution is that of one cause alone, for criticism."""

    def __init__(self, family: CompetingRisks, cause: int) -> None:
        super().__init__(family)
        self._competing, self.cause = family, cause

    @property
    def distribution(self) -> General:
        return ProportionalHazards(baseline=self._competing.baselines[self.cause])

    def unwrapped(self, eta: Array, aux: Any) -> tuple[General, Array, Any]:
        own, *arguments = list(self._competing.causes(eta, aux))[self.cause]
        return own.unwrapped(*arguments)
