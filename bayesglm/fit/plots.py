"""A fit's plots. Each returns a matplotlib figure. `ax` is the user's own axes to draw in, one for each panel."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from ..compute.threads import numerics
from ..design.regression import Regression
from ..results.population import names_in
from ..samplers.sample import generator
from .averages import Averages
from .state import Names, Terms

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Plots(Averages):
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
        from ..reporting.parameters import plot_coefficients

        spec, posterior = None if self._description.imputation else self._spec_or_none, self._posterior
        return plot_coefficients(self._description, spec, posterior, standardize, exponentiate, prob, terms, ax)

    def _as_averaged(self, options: Mapping[str, Any]) -> Regression:
        asked = (options.get(name) for name in ("times", "parameter", "given"))
        return self._averaged(options.get("kind", "mean"), *asked).regression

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
        from ..reporting.answers import Choices, plot_means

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
        from ..reporting.answers import Choices, plot_effects

        return plot_effects(
            self.effects(variables, **options), self._as_averaged(options), Choices(options, x, sort, ax)
        )

    def plot_event_study(self, period: str, *, ax: Any = None, **options: Any) -> "Figure":
        """The table of `event_study`, whose arguments it takes, with the periods along the horizontal axis."""
        from ..reporting.answers import plot_event_study
        from ..reporting.parameters import ratio_name

        table = self.event_study(period, **options)
        ratio = ratio_name(self._regression).partition("\n")[0] if options.get("exponentiate") else None
        return plot_event_study(table, self._regression, ratio, options.get("prob", 0.95), ax)

    @numerics()
    def plot_prediction(
        self, x: str, *, by: str | None = None, prob: float = 0.95, seed: Any = None, ax: Any = None
    ) -> "Figure":
        """The predicted outcome along one predictor, over the data, with the others at typical values."""
        from ..reporting.prediction import plot_prediction

        return plot_prediction(self._with_one_mean, self._frame, x, by, prob, generator(seed), ax)

    @numerics()
    def plot_predictive_check(self, *, seed: Any = None, ax: Any = None) -> "Figure":
        """The data against simulations: densities, a rootogram for counts, or calibration for probabilities."""
        from ..reporting.predictive import plot_predictive_check

        fit = self._one_set
        return plot_predictive_check(fit._fitted, fit._frame, generator(seed), ax)

    @numerics()
    def plot_calibration(self, new: Any = None, *, ax: Any = None) -> "Figure":
        """How often the outcome occurs among rows of like predicted probability. Held-out rows are the harder test."""
        from ..reporting.predictive import held_out, plot_calibration

        fit = self._one_set if new is None else self
        return plot_calibration(fit._fitted, fit._frame if new is None else held_out(self._regression, new), ax)

    @numerics()
    def plot_residuals(self, against: Any = None, *, prob: float = 0.95, seed: Any = None, ax: Any = None) -> "Figure":
        """Quantile residuals in a Q-Q plot, or `against` the "fitted" values or a column, by name or as a Series."""
        from ..reporting.residuals import plot_residuals

        fit = self._one_set
        return plot_residuals(fit._fitted, fit._frame, against, prob, generator(seed), ax)

    @numerics()
    def plot_smooths(self, *, residuals: bool | None = None, prob: float = 0.95, ax: Any = None) -> "Figure":
        """Each smooth, over its partial `residuals` or else a rug. By default only least squares has residuals.

        A term `tv(x)` is drawn as its hazard ratio through time.
        """
        from ..reporting.smooths import plot_smooths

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
        from ..reporting.series import plot_series

        return plot_series(self._fitted, self._frame, new, ahead, levels, prob, generator(seed), ax)

    @numerics()
    def plot_correlation(self, *, prob: float = 0.95, ax: Any = None) -> "Figure":
        """The fitted correlation of the errors, and of each `ar1()` and `gp()`."""
        from ..reporting.correlation import plot_correlation

        return plot_correlation(self._description.layout, self._posterior, prob, ax)

    @numerics()
    def plot_survival(self, by: Any = None, *, prob: float = 0.95, ax: Any = None) -> "Figure":
        """The model's survival curves over Kaplan and Meier's, with the numbers at risk: one for each level of `by`."""
        from ..reporting.survival import plot_survival

        return plot_survival(self._fitted, self._frame, by, prob, ax)

    @numerics()
    def plot_incidence(self, by: Any = None, *, prob: float = 0.95, ax: Any = None) -> "Figure":
        """Each cause's cumulative incidence over Aalen and Johansen's, with a curve for each level of `by`."""
        from ..reporting.incidence import plot_incidence

        return plot_incidence(self._fitted, self._frame, by, prob, ax)

    @numerics()
    def plot_forest(self, *, exponentiate: bool = False, prob: float = 0.95, seed: Any = 0, ax: Any = None) -> "Figure":
        """A meta-analysis: each study's estimate, weight and posterior, their average, and a new study's."""
        from ..reporting.meta_analysis import plot_forest

        return plot_forest(self._fitted, self._frame, exponentiate, prob, generator(seed), ax)

    @numerics()
    def plot_bubble(
        self, moderator: str, *, exponentiate: bool = False, prob: float = 0.95, ax: Any = None
    ) -> "Figure":
        """A meta-regression: the average along a moderator, over circles whose areas are the studies' weights."""
        from ..reporting.meta_analysis import plot_bubble

        return plot_bubble(self._fitted, self._frame, moderator, exponentiate, prob, ax)

    @numerics()
    def plot_funnel(self, *, exponentiate: bool = False, prob: float = 0.95, ax: Any = None) -> "Figure":
        """Each study's estimate against its standard error. With moderators, their part is first taken out."""
        from ..reporting.meta_analysis import plot_funnel

        return plot_funnel(self._fitted, self._frame, exponentiate, prob, ax)

    @numerics()
    def plot_prior_posterior(self, *, seed: Any = None) -> "Figure":
        """Each parameter's posterior over its prior."""
        from ..reporting.parameters import plot_prior_posterior

        return plot_prior_posterior(self._spec, self._posterior, generator(seed))

    @numerics()
    def plot_shrinkage(self, group: str | None = None, *, prob: float = 0.95, ax: Any = None) -> "Figure":
        """Each level's effect beside what its own rows alone would give. By default, of the first group.

        Outside least squares that is one step of IRLS, which stays finite where a level's own estimate is infinite.
        """
        from ..reporting.shrinkage import plot_shrinkage

        return plot_shrinkage(self._spec, self._posterior, group, prob, ax)

    def plot_imputed(self, columns: Names = None, *, ax: Any = None) -> "Figure":
        """The imputed values of some `columns`, or of all, beside the observed ones.

        They may differ, if the chance of a gap depends on other columns. Look for values that could not be.
        """
        from ..reporting.imputed import plot_imputed

        return plot_imputed(self._imputed("plot_imputed()"), names_in(columns), ax)

    def plot_trace(self) -> "Figure":
        """Each parameter's chains."""
        from ..reporting.parameters import plot_trace

        return plot_trace(self._description, self._posterior)
