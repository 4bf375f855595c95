"""A fit's predictions for each row."""

from typing import Any

import pandas as pd
import xarray as xr

from ..compute.threads import numerics
from ..results import prediction, residuals
from ..results.fitted import Fitted
from ..results.labels import NewRows, for_rows, most_probable
from ..results.moments import with_notice
from ..results.paths import Paths, needs_paths
from ..results.pooling import POSITION, paired
from ..samplers.sample import generator
from .state import State


class Predictions(State):
    def _predicting(
        self,
        new: Any,
        kind: str,
        groups: bool,
        rng: Any,
        parameter: str | None = None,
        times: Any = None,
        given: Any = None,
    ) -> tuple[Fitted, list[str]]:
        """The draws to predict with, and the columns to read."""
        fitted = self._fitted.with_groups(lambda _: groups).seeded(rng).of_kind(kind, times, parameter, given)
        names = prediction.needed_columns(fitted.regression, kind)
        if kind == "response" and fitted.errors:
            self._refuse_if_imputed("A new response under errors=", "it rests on one data set's residuals.")
            names += prediction.columns_of_errors(fitted, new, self._holds_rows)
        if new is None and (completions := self._completions):
            return paired(fitted, completions), [*names, POSITION]
        return fitted, names

    @numerics()
    def predict(
        self,
        new: Any = None,
        *,
        kind: str = "mean",
        prob: float = 0.95,
        groups: bool = True,
        seed: Any = None,
        parameter: str | None = None,
        times: Any = None,
        given: float | None = None,
    ) -> pd.DataFrame:
        """The mean, sd and interval of each row's "linear" predictor, "mean", or new "response".

        A level of a group that the model has not seen is drawn from the population of levels, and a later time
        of a series is forecast. Correlated errors are part of the "response" alone. `groups=False` sets
        all group effects to zero. `parameter` puts one parameter, such as "zero" or "mu", in the place of the mean.
        Of times to an event, `kind` may also be "median", or "survival", "incidence", "hazard" or "rmst" at some
        `times`. Each is for those who survive to the time `given`.
        If predictors change within subjects, `new` gives each subject's path as start-stop rows.
        """
        rng = generator(seed)
        fitted, names = self._predicting(new, kind, groups, rng, parameter, times, given)
        if needs_paths(self._regression, kind, parameter):
            return Paths.of(fitted.regression, new, names, "new").predict(fitted, prob)
        frames = self._frames(new, names)

        def of_rows(rows: NewRows, rng: Any) -> pd.DataFrame:
            table = prediction.predict(fitted, rows, kind, prob, rng)
            return with_notice(table, "the median in bg.summarize(fit.predict_draws(...))")

        return for_rows(frames, names, of_rows, rng)

    @numerics()
    def predict_draws(
        self,
        new: Any = None,
        *,
        kind: str = "mean",
        groups: bool = True,
        seed: Any = None,
        parameter: str | None = None,
        times: Any = None,
        given: float | None = None,
    ) -> xr.DataArray:
        """The draws behind `predict`, by chain, draw and row."""
        rng = generator(seed)
        fitted, names = self._predicting(new, kind, groups, rng, parameter, times, given)
        if needs_paths(self._regression, kind, parameter):
            return Paths.of(fitted.regression, new, names, "new").predict_draws(fitted, kind)
        (frame,) = self._frames(new, names).gather("predict_draws()", "Use predict(), or pass a pandas frame.")
        return prediction.predict_draws(fitted, NewRows.of(frame, names), kind, rng)

    @numerics()
    def predict_proba(self, new: Any = None, *, groups: bool = True, seed: Any = 0) -> pd.DataFrame:
        """Each class's posterior predictive probability, rows by class. For Dask, the column names are text."""
        rng = generator(seed)
        fitted, names = self._predicting(new, "mean", groups, rng)
        return for_rows(self._frames(new, names), names, lambda rows, _: prediction.predict_proba(fitted, rows), rng)

    @numerics()
    def predict_class(self, new: Any = None, *, groups: bool = True, seed: Any = 0) -> pd.Series:
        """Each row's most probable class."""
        rng = generator(seed)
        fitted, names = self._predicting(new, "mean", groups, rng)
        frames = self._frames(new, names)
        return for_rows(frames, names, lambda rows, _: most_probable(prediction.predict_proba(fitted, rows)), rng)

    @numerics()
    def log_predictive_density(self, new: Any) -> pd.Series:
        """The log of each held-out row's posterior predictive density."""
        fitted, names = self._fitted, residuals.columns_read(self._regression)

        def of_rows(rows: NewRows, _: object) -> pd.Series:
            return prediction.log_predictive_density(fitted, rows)

        return for_rows(self._frames(new, names), names, of_rows, generator(0), self._regression.formula)
