"""Exponential families, and all that follows from their form."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError
from . import form
from .copying import changed
from .general import General
from .inheritance import withdraw_from_family

type Parts = tuple[Any, ...]  # the components of a natural parameter or of a sufficient statistic

# Above this total count, η·T and a(η) are too large to be summed apart: their difference would be rounding.
LARGE_TOTAL = 1e7


class Family(General, built_in=True):
    """An exponential family p(y | η) = b(y) exp(η·T(y) − a(η)), with its link.

    η is `natural`, T is `statistic`, a is `log_partition` and log b is `log_base`. In code `eta` is always
    the linear predictor, which is η only under the canonical link. `aux` is the extra parameter, if any.
    μ is the inverse link of `eta`. It is usually the mean of y, but may be any parameter that `natural` takes.

    A subclass writes those four methods, and `variance`, `random` and `pymc`. All of them must broadcast.
    """

    @classmethod
    def _withdraw_closed_forms(cls) -> None:
        withdraw_from_family(cls, Family)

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

    def exponential_form(self, y: Array, natural: Parts, aux: Any = None, trials: Any = 1) -> Array:
        """log b(y) + η·T(y) − a(η)."""
        inner = sum(part * t for part, t in zip(natural, self.statistic(y), strict=True))
        return self.log_base(y, aux, trials) + inner - self.log_partition(natural, aux, trials)

    @cached_property
    def _statistic_form(self) -> form.Form:
        """Whether the textbook's formulas hold, as they do for every built-in family."""
        if self.keeps_mathematics:
            return form.Form()
        # The copy has an answer already, so that the methods which are tried do not ask for one in turn.
        return form.form_of(changed(self, _statistic_form=form.Form()))

    @property
    def exponential(self) -> bool:  # type: ignore[override]
        """A subclass may write a log density that has left the form, and that the form's score does not suit."""
        return self._statistic_form.score_holds

    # The likelihood and its derivatives. Families override these only to be faster or more stable.

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.exponential_form(y, self.natural(self.link.inverse(eta), aux), aux, trials)

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """d log p / d eta."""
        if not self._statistic_form.score_holds and type(self).score is Family.score:
            return super().score(y, eta, aux, trials)
        if not self._statistic_form.textbook:
            return form.score(self, self.statistic(y), eta, aux, trials)
        mu = self.link.inverse(eta)
        return (self.working(y) - trials * mu) * (self.link.derivative(eta) / self.variance(mu, aux))

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The variance of the score: the IRLS weight."""
        if self._statistic_form.textbook:
            return super().information(eta, aux, trials)
        return form.information(self, eta, aux, trials)

    def deviance(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """Twice the log density that a row loses against the linear predictor that suits it best."""
        if self._statistic_form.textbook:
            saturated = self.link.link(self.working(y) / trials)
        else:
            saturated = form.maximiser(self, self.statistic(y), eta, aux, trials)
        best = self.log_density(y, saturated, aux, trials)
        if self.discrete:  # A count at an end of the mean's range is certain there, where formulas give 0 × ∞.
            best = np.where(np.isnan(best) & ~self.in_range(saturated), 0, best)
        return 2 * (best - self.log_density(y, eta, aux, trials))

    # Where μ is not the mean of y, the textbook's formulas give way to these.

    def working(self, y: Array) -> Array:
        """The response on the scale whose mean is linked: the component of T whose mean is μ, or else y."""
        component = self._statistic_form.working
        return y if component is None else self.statistic(y)[component]

    def residual(self, y: Array, eta: Array, trials: Any = 1) -> Array:
        """The working response less μ. Where μ is no statistic's mean, it is y less `mean`, if that needs no `aux`."""
        found = self._statistic_form
        if not found.textbook and found.working is None and not self.extra_parameters:
            return y / trials - self.mean(eta)
        return super().residual(y, eta, trials)

    def pearson(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The score in units of its standard deviation, and positive where the row favours a larger μ."""
        if self._statistic_form.textbook:
            return super().pearson(y, eta, aux, trials)
        towards_mu = np.sign(self.link.derivative(eta))
        return towards_mu * self.score(y, eta, aux, trials) / np.sqrt(self.information(eta, aux, trials))

    def outcomes(self, y: Array) -> Array:
        component = self._statistic_form.sufficient
        return super().outcomes(y) if component is None else self.statistic(y)[component][None]

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        component = self._statistic_form.sufficient
        if component is None:
            return super().null_predictor(rows_total, trials_total)
        return form.matching_predictor(self, component, rows_total / trials_total)

    def _rows_at_the_ends(self, block: Block) -> tuple[Array, Array]:
        if self._statistic_form.textbook:
            return super()._rows_at_the_ends(block)
        down, up = (form.certain_in_the_limit(self, block.y, side, block.trials) for side in (-1, 1))
        return down, up


def as_exponential(family: General) -> Family:
    if not isinstance(family, Family):
        raise InputError(f"The {family.name} family is not an exponential family. Use its log_density.")
    return family
