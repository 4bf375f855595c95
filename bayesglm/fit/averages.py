"""A fit's averages over rows, and comparisons between them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from ..compute.threads import numerics
from ..errors import InputError, check_choice
from ..families.competing import NO_SINGLE_TIME
from ..families.lifetime import KINDS as LIFETIME_KINDS
from ..results import effects
from ..results.answer import Answer
from ..results.changes import Question
from ..results.event_study import event_study
from ..results.fitted import Fitted
from ..results.people import population_of
from ..results.pooling import paired, with_positions
from ..results.population import Population, names_in
from ..results.r_squared import r_squared
from ..results.sampled_rows import Source
from ..results.subjects import once_each, refuse_changing_predictors, require_subjects
from ..samplers.sample import generator
from .state import Groups, Names, State


class Averages(State):
    def _population(self, fitted: Fitted, rows: Any, by: Names, at: Any, weights: Any, role: str) -> Population:
        source = Source(self._description, self._spec_or_none, self._posterior)
        return population_of(
            fitted.regression, self._spec.design if rows is None else rows, by, at, weights, role, source
        )

    def _averaged(self, kind: str, times: Any, parameter: str | None, given: Any) -> Fitted:
        check_choice("kind", kind, ("mean", "linear", "score", *LIFETIME_KINDS))
        if kind == "linear":
            return self._fitted.of_kind(kind, times, given=given).on_link_scale(parameter)
        return self._fitted.of_kind(kind, times, parameter, given)

    @property
    def _with_one_mean(self) -> Fitted:
        if self._regression.formula.observed.competing:
            raise InputError(NO_SINGLE_TIME)
        return self._fitted

    def _whom(self, groups: Groups) -> str | None:
        return effects.whom([group.name for group in self._regression.groups], groups)

    def _means(self, fitted: Fitted, new: Any, by: Names, at: Any, weights: Any, groups: Groups, seed: Any) -> Answer:
        fitted = fitted.for_averages(groups).seeded(generator(seed))
        answer = effects.means(fitted, self._population(fitted, new, by, at, weights, "new"))
        return replace(answer, whom=self._whom(groups))

    @numerics()
    def means(
        self,
        new: Any = None,
        *,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        weights: str | None = None,
        groups: Groups = True,
        prob: float = 0.95,
        seed: Any = None,
        parameter: str | None = None,
        kind: str = "mean",
        times: Any = None,
        given: float | None = None,
    ) -> pd.DataFrame:
        """The mean outcome, or one `parameter`, averaged over the rows within each draw.

        `by` averages within the groups of some columns, and `at` first sets predictors to chosen values in every row.
        A row counts by its weight times its trials, or else by the column `weights`, such as a cell's population.
        `kind`, `times` and `given` average survival, incidence, hazards, medians or restricted means, as in `predict`.
        `kind="score"` is a rating's expected value, and `kind="linear"` the linear predictor.
        Each row keeps its own levels of the groups. `groups="population"` averages over all the levels that they might
        have been, and `groups=False` sets the groups' effects to zero. The table's heading says which.
        """
        fitted = self._averaged(kind, times, parameter, given)
        return self._means(fitted, new, by, at, weights, groups, seed).table(prob)

    @numerics()
    def means_draws(
        self,
        new: Any = None,
        *,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        weights: str | None = None,
        groups: Groups = True,
        seed: Any = None,
        parameter: str | None = None,
        kind: str = "mean",
        times: Any = None,
        given: float | None = None,
    ) -> xr.DataArray:
        """The draws behind `means`, by chain and draw, with a dim for each column of `by` and `at`."""
        fitted = self._averaged(kind, times, parameter, given)
        return self._means(fitted, new, by, at, weights, groups, seed).draws()

    @numerics()
    def effects(
        self,
        variables: Names = None,
        *,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        data: Any = None,
        prob: float = 0.95,
        scale: str = "difference",
        pairs: bool = False,
        change: Mapping[str, Any] | None = None,
        weights: str | None = None,
        groups: Groups = True,
        seed: Any = 0,
        parameter: str | None = None,
        kind: str = "mean",
        times: Any = None,
        given: float | None = None,
    ) -> pd.DataFrame:
        """Average marginal effects on the mean outcome: per unit of a number, and against a label's baseline.

        `by`, `at`, `weights`, `groups`, `seed` and `parameter` are as in `means`; `data` averages over other rows.
        `scale` compares the two averages by their "difference", "ratio" or "odds_ratio". `pairs` compares every two
        levels. `change={"age": 10}` or `{"age": (40, 60)}` replaces a derivative by a step.
        """
        fitted = self._averaged(kind, times, parameter, given).for_averages(groups).seeded(generator(seed))
        question = Question.of(fitted.regression, names_in(variables), scale, pairs, change)
        answer = effects.effects(fitted, self._population(fitted, data, by, at, weights, "data"), question)
        return replace(answer, whom=self._whom(groups)).table(prob)

    @numerics()
    def effects_draws(
        self,
        variables: Names = None,
        *,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        data: Any = None,
        scale: str = "difference",
        pairs: bool = False,
        change: Mapping[str, Any] | None = None,
        weights: str | None = None,
        groups: Groups = True,
        seed: Any = 0,
        parameter: str | None = None,
        kind: str = "mean",
        times: Any = None,
        given: float | None = None,
    ) -> xr.DataArray:
        """The draws behind `effects`, by chain, draw and effect, with a dim for each column of `at` and `by`."""
        fitted = self._averaged(kind, times, parameter, given).for_averages(groups).seeded(generator(seed))
        question = Question.of(fitted.regression, names_in(variables), scale, pairs, change)
        population = self._population(fitted, data, by, at, weights, "data")
        return replace(effects.effects(fitted, population, question, first="effect"), whom=self._whom(groups)).draws()

    @numerics()
    def event_study(
        self,
        period: str,
        *,
        treated: str | None = None,
        reference: Any = None,
        exponentiate: bool = False,
        prob: float = 0.95,
    ) -> pd.DataFrame:
        """The effect in each `period` against the `reference`, which has a row of zeros, on the coefficients' scale.

        With `treated`, a column of two values that interacts with the period, it is the difference in differences.
        The reference is by default the one that the formula names, or else −1, or else the first period.
        """
        return event_study(self._fitted, self._frame, period, treated, reference, exponentiate, prob)

    @numerics()
    def r2(self, *, prob: float = 0.95) -> pd.Series:
        """Bayesian R²: the share of the outcome's variance that the model's means explain."""
        require_subjects(self._regression, "r2()")
        refuse_changing_predictors(self._regression, "r2()")
        fitted, frame = self._with_one_mean, self._frame
        if completions := self._completions:
            fitted, frame = paired(fitted, completions), with_positions(frame)
        return r_squared(fitted, once_each(self._regression, frame), prob)
