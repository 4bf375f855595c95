"""The fitted classifiers that users hold."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..checks.result import Check
from ..compute.arrays import Array
from ..compute.limits import check_memory
from ..compute.threads import numerics
from ..design.axis import CategoryAxis
from ..errors import InputError, check_count, listing, suggestion, warn
from ..results import printing
from ..results.labels import NewRows, most_probable
from ..results.loo import Loo, observations
from ..results.summary import summarise, tails
from ..samplers.sample import generator
from ..storage import file
from .classifier import Classifier
from .description import describe_classifier
from .discriminants import discriminant_axes, softmax_draws
from .tables import facts, parameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ClassifierFit:
    """The posterior of a `NaiveBayes`, `LDA` or `QDA`.

    Probabilities, `sample` and `loo` come from the posterior's closed form; tables and intervals from the draws in
    `idata`. Where a method takes `new`, None means the rows that the model used.
    """

    def __init__(self, classifier: Classifier, frame: pd.DataFrame | None, idata: xr.DataTree) -> None:
        self._classifier, self._features, self._frame_or_none = classifier, classifier.features, frame
        self.idata = idata

    @property
    def _frame(self) -> pd.DataFrame:
        if self._frame_or_none is None:
            raise InputError(file.NO_ROWS)
        return self._frame_or_none

    @property
    def _posterior(self) -> xr.Dataset:
        return self.idata["posterior"].to_dataset()

    def _rows(self, new: Any) -> tuple[NewRows, Array]:
        rows = NewRows.of(self._frame if new is None else new, self._features.regression.predictors)
        return rows, self._features.matrix(rows.frame)

    def _summary(self, draws: Array, index: pd.Index, prob: float) -> pd.DataFrame:
        return summarise(draws.reshape(self._posterior.sizes["chain"], -1, len(index)), index, prob)

    @numerics()
    def summary(self, *, prob: float = 0.95) -> pd.DataFrame:
        """The class proportions, and each feature's parameters by class. Covariances are in `idata`."""
        return self._summary(*parameters(self._classifier, self._classifier.read(self._posterior)), prob)

    @numerics()
    def predict_proba(self, new: Any = None, *, prob: float | None = None) -> pd.DataFrame:
        """Each class's posterior predictive probability, rows by class.

        With `prob`, a row for each row and class: that `probability`, and the `lower` and `upper` ends of the
        interval that the draws of the parameters give it.
        """
        classifier, (rows, x) = self._classifier, self._rows(new)
        exact = np.exp(classifier.log_probabilities(x))
        if prob is None:
            return pd.DataFrame(rows.restored(exact), rows.index, self._features.classes)
        intervals = classifier.intervals(x, classifier.read(self._posterior), tails(prob))
        if classifier.kernels:
            warn(f"The kernel density of {listing(classifier.kernels)} has no draws, so intervals take it as known.")
        return rows.table(
            np.dstack([exact, intervals]), ["probability", "lower", "upper"], CategoryAxis(self._features.classes)
        )

    def predict_class(self, new: Any = None) -> pd.Series:
        """Each row's most probable class."""
        return most_probable(self.predict_proba(new))

    @numerics()
    def sample(self, n: int, *, seed: Any = None) -> pd.DataFrame:
        """`n` new rows with their labels, each drawn on its own from the posterior predictive distribution."""
        check_count("n", n, 0)
        columns = len(self._features.names) + 1
        check_memory(3 * 8 * int(n) * columns, f"{n:,} rows", "Ask for fewer.")  # drawn, labelled, and in a frame
        return self._classifier.sample(n, generator(seed))

    @numerics()
    def check(self) -> Check:
        """Prove the computation against PyMC's density, the classes' own estimates, and SciPy's marginals."""
        from .check import check

        return check(self._classifier, self._features.labelled(self._frame), self._posterior)

    @numerics()
    def loo(self) -> Loo:
        """Exact leave-one-out cross-validation of the labels given the features, for `compare`."""
        data = self._features.labelled(self._frame)
        own = np.arange(len(data.y)), data.y
        elpd, within = (self._classifier.log_probabilities(data.x, without)[own] for without in (data.y, None))
        observed = observations(self._features.regression.outcome.labels(data.y), 1.0, data.weights, self._frame.index)
        pointwise = np.column_stack([elpd, within - elpd, np.full(len(elpd), np.nan)])
        predictors = self._frame[list(self._features.regression.predictors)]
        return Loo(pointwise, observed, predictors=predictors)

    def save(self, path: file.PathLike, *, data: bool = True) -> None:
        """Write one NetCDF file, for `bayesglm.load` or ArviZ. `data=False` leaves the rows out."""
        if not data and (kernels := self._classifier.kernels):
            raise InputError(
                f"The kernel density of {listing(kernels)} is made of the rows, so data=False cannot hold."
            )
        frame = self._frame_or_none if data else None
        file.write(path, file.Saved(self.idata, *describe_classifier(self._classifier), frame))

    def __repr__(self) -> str:
        return printing.fit_text(facts(self._classifier), self._posterior, self.summary())

    def _repr_html_(self) -> str:
        return printing.preformatted(repr(self))


class LDAFit(ClassifierFit):
    """A `ClassifierFit` whose classes share one covariance, so that the boundaries between them are linear."""

    def _scores(self, x: Array) -> tuple[Array, Array]:
        parts: list[Any] = self._classifier.posteriors
        centre, axes, shares = discriminant_axes(parts[1], parts[0].mean)
        return (x[:, [self._features.positions[name] for name in parts[1].names]] - centre) @ axes, shares

    @numerics()
    def transform(self, new: Any = None) -> pd.DataFrame:
        """Each row's place on the discriminant axes `LD1`, `LD2`, ..., in sds within a class."""
        rows, x = self._rows(new)
        scores, shares = self._scores(x)
        return pd.DataFrame(rows.restored(scores), rows.index, [f"LD{j + 1}" for j in range(len(shares))])

    @numerics()
    def plot_discriminants(self, *, ax: Any = None) -> "Figure":
        """The rows used, by class, on the first two axes; histograms if there is only one."""
        from ..reporting.discriminants import plot_discriminants

        data = self._features.labelled(self._frame)
        return plot_discriminants(*self._scores(data.x), data.y, data.weights, self._features.regression.response, ax)

    @numerics()
    def softmax_coefficients(self, *, reference: Any = None, prob: float = 0.95) -> pd.DataFrame:
        """`summary`'s columns for the regression that this model implies, against `reference` or the first class."""
        classes = self._features.classes
        if reference is not None and (np.ndim(reference) or reference not in classes):
            raise InputError(f"There is no class {reference!r}. {suggestion(reference, classes)}")
        base = 0 if reference is None else classes.index(reference)
        terms, others = ["Intercept", *self._classifier.coords["feature"]], classes[:base] + classes[base + 1 :]
        index = pd.MultiIndex.from_product([terms, others], names=["term", "category"])
        return self._summary(softmax_draws(self._classifier.read(self._posterior), base), index, prob)


def fit_of(classifier: Classifier, frame: pd.DataFrame | None, idata: xr.DataTree) -> ClassifierFit:
    return (LDAFit if classifier.kind == "LDA" else ClassifierFit)(classifier, frame, idata)
