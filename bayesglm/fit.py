"""A fitted model. Each method hands the work to `results`, `checks` or `reporting`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
import xarray as xr

from .checks.result import Check
from .compute.blocks import Blocks
from .compute.threads import numerics
from .design.build import checked_blocks
from .design.regression import Regression
from .errors import InputError, check_choice
from .families.lifetime import KINDS as LIFETIME_KINDS
from .posterior.specification import Specification
from .results import criticism, effects, export, prediction, printing, refits, residuals
from .results.answer import Answer
from .results.changes import Question
from .results.choosing import chosen_rows, levels_as_coefficients
from .results.event_study import event_study
from .results.fitted import Fitted, parameters
from .results.groups import group_effects
from .results.labels import NewRows, for_rows, most_probable
from .results.loo import Loo, loo
from .results.moments import with_existing_moments, with_notice
from .results.paths import Paths, needs_paths
from .results.people import population_of
from .results.population import Population, names_in
from .results.r_squared import r_squared
from .results.ratios import ratios
from .results.sampled_rows import Source
from .results.smooths import smooths
from .results.subjects import once_each, refuse_changing_predictors, require_subjects
from .results.summary import contrasts, summarise
from .results.variances import variances
from .samplers.sample import generator
from .storage import file
from .storage.model import describe_model
from .terms.description import Description

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Names = str | Sequence[str] | None
type Terms = str | Sequence[str] | Mapping[str, str] | None
type Groups = bool | Literal["population"]


class Fit:
    """The posterior of a `Model`. Every method reads the draws afresh from `idata`, and none changes them.

    Where a method takes `new`, None means the rows that the model used. Predictions for a Dask frame are lazy.
    """

    def __init__(self, description: Description, spec: Specification | None, idata: xr.DataTree) -> None:
        self._description, self._regression, self._spec_or_none = description, description.regression, spec
        self.idata = idata

    @property
    def _spec(self) -> Specification:
        if self._spec_or_none is None:
            raise InputError(file.NO_ROWS)
        return self._spec_or_none

    @property
    def _holds_rows(self) -> bool:
        return self._spec_or_none is not None and self._spec.design.frames.in_memory

    @property
    def _frame(self) -> pd.DataFrame:
        return self._spec.design.frames.gather(
            "This", "Fit a pandas sample for it, such as data.sample(frac=0.01).compute()."
        )[0]

    @property
    def _posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    @property
    def _fitted(self) -> Fitted:
        return Fitted.read(self._description, self._posterior, self._frame if self._holds_rows else None)

    def _frames(self, new: Any, names: Sequence[str]) -> Blocks[Any]:
        return self._spec.design.frames if new is None else checked_blocks(new, names)

    # The parameters.

    @numerics()
    def summary(
        self, *, prob: float = 0.95, exponentiate: bool = False, standardize: bool = False, terms: Terms = None
    ) -> pd.DataFrame:
        """Each parameter's mean, sd, equal-tailed interval, median and diagnostics, unrounded.

        `exponentiate` turns coefficients into odds or rate ratios, and `standardize` puts slopes per standard
        deviation of their columns. `terms` chooses and orders the rows, by their labels or those of their terms. A
        dict also renames them.
        """
        if exponentiate:
            ratios(self._regression)  # which refuses where there are none
        draws, index = parameters(self._description, self._posterior, exponentiate, standardize)
        rows, index = chosen_rows(self._regression, index, terms)
        are_ratios = exponentiate & (rows < self._description.layout.n_common)
        return with_existing_moments(summarise(draws[..., rows], index, prob), draws[..., rows], are_ratios)

    @numerics()
    def contrast(self, weights: Mapping[Any, Any], *, prob: float = 0.95) -> pd.DataFrame:
        """A weighted sum of coefficients, or of a factor's levels, with its probability of being above zero.

        `weights` is like `{"g[b]": 1, "g[a]": -1}` or `{"x": 10}`, or a dict of such dicts by name. A level stands
        for its factor's own coefficients, whatever their coding. Under softmax a key is `(term, category)`.
        """
        levels = levels_as_coefficients(self._regression)
        return contrasts(*parameters(self._description, self._posterior), weights, levels, prob)

    @numerics()
    def group_effects(self, group: str | None = None, *, prob: float = 0.95) -> pd.DataFrame:
        """`summary`'s columns for each level's departure from the common coefficients: of one group, or of all."""
        return group_effects(self._description, self._posterior, group, prob)

    @numerics()
    def smooths(self, *, prob: float = 0.95) -> pd.DataFrame:
        """Each smooth's effective degrees of freedom, with an interval, and the most that its basis allows."""
        return smooths(self._spec, self._posterior, prob)

    @numerics()
    def variances(self, *, prob: float = 0.95) -> pd.DataFrame:
        """Each group's, series' and the residual's `variance` on the link's scale, and its `share` with an interval.

        The share is the intraclass correlation of a group, the heritability of a pedigree, and a meta-analysis's I².
        """
        return variances(self._description, self._posterior, self._frame, prob)

    @numerics()
    def check(self) -> Check:
        """Prove the computation against PyMC's density, OLS or IRLS, and the draws' own identities."""
        from .checks.run import check

        return check(self._spec, self.idata)

    # Predictions.

    def _predicting(
        self, new: Any, kind: str, groups: bool, rng: Any, parameter: str | None = None, times: Any = None
    ) -> tuple[Fitted, list[str]]:
        fitted = self._fitted.with_groups(lambda _: groups).seeded(rng).of_kind(kind, times, parameter)
        names = prediction.needed_columns(fitted.regression, kind)
        return fitted, names + prediction.columns_of_errors(
            fitted, new, self._holds_rows
        ) if kind == "response" else names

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
    ) -> pd.DataFrame:
        """The mean, sd and interval of each row's "linear" predictor, "mean", or new "response".

        A level of a group that the model has not seen is drawn from the population of levels, and a later time
        of a series is forecast. Correlated errors are part of the "response" alone. `groups=False` sets
        all group effects to zero. `parameter` puts one parameter, such as "zero" or "mu", in the place of the mean.
        Of times to an event, `kind` may also be "median", or "survival", "hazard" or "rmst" at some `times`.
        If predictors change within subjects, `new` gives each subject's path as start-stop rows.
        """
        rng = generator(seed)
        fitted, names = self._predicting(new, kind, groups, rng, parameter, times)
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
    ) -> xr.DataArray:
        """The draws behind `predict`, by chain, draw and row."""
        rng = generator(seed)
        fitted, names = self._predicting(new, kind, groups, rng, parameter, times)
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

    # Averages, and comparisons between them.

    def _population(self, fitted: Fitted, rows: Any, by: Names, at: Any, weights: Any, role: str) -> Population:
        source = Source(self._description, self._spec_or_none, self._posterior)
        return population_of(
            fitted.regression, self._spec.design if rows is None else rows, by, at, weights, role, source
        )

    def _averaged(self, kind: str, times: Any, parameter: str | None) -> Fitted:
        check_choice("kind", kind, ("mean", *LIFETIME_KINDS))
        return self._fitted.of_kind(kind, times, parameter)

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
    ) -> pd.DataFrame:
        """The mean outcome, or one `parameter`, averaged over the rows within each draw.

        `by` averages within the groups of some columns, and `at` first sets predictors to chosen values in every row.
        A row counts by its weight times its trials, or else by the column `weights`, such as a cell's population.
        `kind` and `times` average survival, hazards, medians or restricted means instead, as in `predict`.
        Each row keeps its own levels of the groups. `groups="population"` averages over all the levels that they might
        have been, and `groups=False` sets the groups' effects to zero. The table's heading says which.
        """
        return self._means(self._averaged(kind, times, parameter), new, by, at, weights, groups, seed).table(prob)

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
    ) -> xr.DataArray:
        """The draws behind `means`, by chain and draw, with a dim for each column of `by` and `at`."""
        return self._means(self._averaged(kind, times, parameter), new, by, at, weights, groups, seed).draws()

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
    ) -> pd.DataFrame:
        """Average marginal effects on the mean outcome: per unit of a number, and against a label's baseline.

        `by`, `at`, `weights`, `groups`, `seed` and `parameter` are as in `means`; `data` averages over other rows.
        `scale` compares the two averages by their "difference", "ratio" or "odds_ratio". `pairs` compares every two
        levels. `change={"age": 10}` or `{"age": (40, 60)}` replaces a derivative by a step.
        """
        fitted = self._averaged(kind, times, parameter).for_averages(groups).seeded(generator(seed))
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
    ) -> xr.DataArray:
        """The draws behind `effects`, by chain, draw and effect, with a dim for each column of `at` and `by`."""
        fitted = self._averaged(kind, times, parameter).for_averages(groups).seeded(generator(seed))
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
        return r_squared(self._fitted, once_each(self._regression, self._frame), prob)

    # Criticism.

    @numerics()
    def residuals(self, *, kind: str = "quantile", seed: Any = None) -> pd.Series:
        """Each row's randomised "quantile" residual, which is uniform on (0, 1) if the model is right.

        A "response" residual is the response less its posterior mean, and a "pearson" one is that in standard
        deviations of the response. For a Dask frame they are lazy.
        """
        rng = generator(seed)
        of_rows = residuals.residuals_of(self._fitted, kind, self._description.n_rows, rng)
        return for_rows(self._spec.design.frames, residuals.columns_read(self._regression), of_rows, rng)

    @numerics()
    def loo(self, *, refit: bool = False, seed: Any = 0) -> Loo:
        """Leave-one-out cross-validation, by Pareto-smoothed importance sampling. A subject is left out whole.

        With `refit`, the model is fitted again without each row for which that is unreliable. `seed` is for those fits.
        """
        if refit:
            return refits.refitted_loo(self._spec, self._fitted, self._frame, generator(seed))
        return loo(self._fitted, self._frame)

    @numerics()
    def kfold(self, k: int = 10, *, by: Any = None, ahead: Any = None, seed: Any = None) -> Loo:
        """Cross-validation by `k` refits, each without a random fold of the rows.

        `by` is a column, by name or as a Series, whose levels are held out whole. To `compare` models, give each the
        same `seed`. `ahead` is a column of times, whose later half is forecast in `k` blocks, each from all before it.
        """
        if ahead is not None and by is not None:
            raise InputError("Give by= for new levels, or ahead= for later times, and not both.")
        if ahead is not None:
            return refits.forecasts(self._spec, self._fitted, self._frame, k, ahead, generator(seed))
        return refits.kfold(self._spec, self._fitted, self._frame, k, by, generator(seed))

    @numerics()
    def predictive_check(self, *, prob: float = 0.95, seed: Any = None) -> pd.DataFrame:
        """Statistics of the response beside those of simulated data. `p` near 0 or 1 is a misfit."""
        return criticism.predictive_check(self._fitted, self._frame, prob, generator(seed))

    @numerics()
    def sensitivity(self) -> pd.DataFrame:
        """How far each parameter moves when the priors, or the likelihood, are raised to a power near 1."""
        return criticism.sensitivity(self._spec, self._fitted, self._frame, self._posterior)

    @numerics()
    def to_arviz(
        self, *, log_likelihood: bool = False, prior: bool = False, predictive: bool = False, seed: Any = None
    ) -> xr.DataTree:
        """A copy of `idata` with the groups asked for. `prior` adds the log prior and the prior predictive too."""
        return export.to_arviz(self._spec, self._frame, self.idata, log_likelihood, prior, predictive, generator(seed))

    # Plots. Each returns a matplotlib figure. `ax` is your own axes to draw in, one for each panel.

    @numerics()
    def plot_coefficients(
        self,
        *,
        standardize: bool = True,
        exponentiate: bool = False,
        prob: float = 0.95,
        terms: Terms = None,
        ax: Any = None,
    ) -> "Figure":
        """The slopes' intervals, with the classical estimates beside them. `terms` is as in `summary`.

        `standardize` puts numbers per sd, and leaves dummies as they are. `exponentiate` draws ratios on a log axis.
        """
        from .reporting.parameters import plot_coefficients

        spec, posterior = self._spec_or_none, self._posterior
        return plot_coefficients(self._description, spec, posterior, standardize, exponentiate, prob, terms, ax)

    def _as_averaged(self, options: Mapping[str, Any]) -> Regression:
        return self._averaged(options.get("kind", "mean"), options.get("times"), options.get("parameter")).regression

    def plot_means(
        self,
        new: Any = None,
        *,
        x: str | Literal[False] | None = None,
        sort: bool = False,
        stacked: bool | None = None,
        ax: Any = None,
        **options: Any,
    ) -> "Figure":
        """The table of `means`, whose arguments it takes. A second variable is a colour, and a third a panel.

        A time, a dose or any variable with three numbers runs along the horizontal axis. `x` names another, or is
        False for a row to each label; `sort` then puts the greatest first. Ratings are `stacked` shares by default.
        """
        from .reporting.answers import Choices, plot_means

        return plot_means(
            self.means(new, **options), self._as_averaged(options), Choices(options, x, sort, ax), stacked
        )

    def plot_effects(
        self,
        variables: Names = None,
        *,
        x: str | Literal[False] | None = None,
        sort: bool = False,
        ax: Any = None,
        **options: Any,
    ) -> "Figure":
        """The table of `effects`, whose arguments it takes, drawn as in `plot_means`. Ratios are on a log axis."""
        from .reporting.answers import Choices, plot_effects

        return plot_effects(
            self.effects(variables, **options), self._as_averaged(options), Choices(options, x, sort, ax)
        )

    def plot_event_study(self, period: str, *, ax: Any = None, **options: Any) -> "Figure":
        """The table of `event_study`, whose arguments it takes, with the periods along the horizontal axis."""
        from .reporting.answers import plot_event_study
        from .reporting.parameters import ratio_name

        table = self.event_study(period, **options)
        ratio = ratio_name(self._regression).partition("\n")[0] if options.get("exponentiate") else None
        return plot_event_study(table, self._regression, ratio, options.get("prob", 0.95), ax)

    @numerics()
    def plot_prediction(
        self, x: str, *, by: str | None = None, prob: float = 0.95, seed: Any = None, ax: Any = None
    ) -> "Figure":
        """The predicted outcome along one predictor, over the data, with the others at typical values."""
        from .reporting.prediction import plot_prediction

        return plot_prediction(self._fitted, self._frame, x, by, prob, generator(seed), ax)

    @numerics()
    def plot_predictive_check(self, *, seed: Any = None, ax: Any = None) -> "Figure":
        """The data against simulations: densities, a rootogram for counts, or calibration for probabilities."""
        from .reporting.predictive import plot_predictive_check

        return plot_predictive_check(self._fitted, self._frame, generator(seed), ax)

    @numerics()
    def plot_calibration(self, new: Any = None, *, ax: Any = None) -> "Figure":
        """How often the outcome occurs among rows of like predicted probability. Held-out rows are the harder test."""
        from .reporting.predictive import held_out, plot_calibration

        return plot_calibration(self._fitted, self._frame if new is None else held_out(self._regression, new), ax)

    @numerics()
    def plot_residuals(self, against: Any = None, *, prob: float = 0.95, seed: Any = None, ax: Any = None) -> "Figure":
        """Quantile residuals in a Q-Q plot, or `against` the "fitted" values or a column, by name or as a Series."""
        from .reporting.residuals import plot_residuals

        return plot_residuals(self._fitted, self._frame, against, prob, generator(seed), ax)

    @numerics()
    def plot_smooths(self, *, residuals: bool | None = None, prob: float = 0.95, ax: Any = None) -> "Figure":
        """Each smooth, over its partial `residuals` or else a rug. By default only least squares has residuals."""
        from .reporting.smooths import plot_smooths

        return plot_smooths(
            self._description, self._posterior, self._frame if self._holds_rows else None, residuals, prob, ax
        )

    @numerics()
    def plot_series(
        self, new: Any = None, *, ahead: int = 0, levels: Any = None, prob: float = 0.95, seed: Any = 0, ax: Any = None
    ) -> "Figure":
        """A series over its data, with a forecast for the rows of `new`, or else for so many steps `ahead`.

        With `by=` there is a panel for each of its `levels`, by default the first six.
        """
        from .reporting.series import plot_series

        return plot_series(self._fitted, self._frame, new, ahead, levels, prob, generator(seed), ax)

    @numerics()
    def plot_correlation(self, *, prob: float = 0.95, ax: Any = None) -> "Figure":
        """The fitted correlation of the errors, and of each `ar1()` and `gp()`."""
        from .reporting.correlation import plot_correlation

        return plot_correlation(self._description.layout, self._posterior, prob, ax)

    @numerics()
    def plot_survival(self, by: Any = None, *, prob: float = 0.95, ax: Any = None) -> "Figure":
        """The model's survival curves over Kaplan and Meier's, with the numbers at risk: one for each level of `by`."""
        from .reporting.survival import plot_survival

        return plot_survival(self._fitted, self._frame, by, prob, ax)

    @numerics()
    def plot_forest(self, *, exponentiate: bool = False, prob: float = 0.95, seed: Any = 0, ax: Any = None) -> "Figure":
        """A meta-analysis: each study's estimate, weight and posterior, their average, and a new study's."""
        from .reporting.meta_analysis import plot_forest

        return plot_forest(self._fitted, self._frame, exponentiate, prob, generator(seed), ax)

    @numerics()
    def plot_bubble(
        self, moderator: str, *, exponentiate: bool = False, prob: float = 0.95, ax: Any = None
    ) -> "Figure":
        """A meta-regression: the average along a moderator, over circles whose areas are the studies' weights."""
        from .reporting.meta_analysis import plot_bubble

        return plot_bubble(self._fitted, self._frame, moderator, exponentiate, prob, ax)

    @numerics()
    def plot_funnel(self, *, exponentiate: bool = False, prob: float = 0.95, ax: Any = None) -> "Figure":
        """Each study's estimate against its standard error. With moderators, their part is first taken out."""
        from .reporting.meta_analysis import plot_funnel

        return plot_funnel(self._fitted, self._frame, exponentiate, prob, ax)

    @numerics()
    def plot_prior_posterior(self, *, seed: Any = None) -> "Figure":
        """Each parameter's posterior over its prior."""
        from .reporting.parameters import plot_prior_posterior

        return plot_prior_posterior(self._spec, self._posterior, generator(seed))

    @numerics()
    def plot_shrinkage(self, group: str | None = None, *, prob: float = 0.95, ax: Any = None) -> "Figure":
        """Each level's effect beside what its own rows alone would give. By default, of the first group.

        Outside least squares that is one step of IRLS, which stays finite where a level's own estimate is infinite.
        """
        from .reporting.shrinkage import plot_shrinkage

        return plot_shrinkage(self._spec, self._posterior, group, prob, ax)

    def plot_trace(self) -> "Figure":
        """Each parameter's chains."""
        from .reporting.parameters import plot_trace

        return plot_trace(self._description, self._posterior)

    # Handing it on.

    @numerics()
    def report(self, path: file.PathLike, *, title: str | None = None, seed: Any = 0) -> None:
        """Write one self-contained HTML page for a reader who is not a statistician."""
        from .reporting.report import render

        file.write_atomically(path, render(self._spec, self._frame, self.idata, title, generator(seed)).encode())

    def save(self, path: file.PathLike, *, data: bool = True) -> None:
        """Write one NetCDF file, for `bayesglm.load` or ArviZ. With `data=False`, or Dask, it has no rows."""
        frame = self._frame if data and self._holds_rows else None
        file.write(path, file.Saved(self.idata, *describe_model(self._description), frame))

    def __repr__(self) -> str:
        return printing.fit_text(printing.facts(self._description), self._posterior, self.summary())

    def _repr_html_(self) -> str:
        return printing.preformatted(repr(self))
