"""A fitted model. Each method hands the work to `results`, `checks` or `reporting`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..checks.result import Check
from ..compute.threads import numerics
from ..results import printing
from ..results.choosing import levels_as_coefficients
from ..results.groups import group_effects
from ..results.levels import written_out
from ..results.parameter_table import brief_table, parameter_table
from ..results.smooths import smooths
from ..results.summary import contrasts
from ..results.variances import variances
from ..samplers.sample import generator
from ..storage import file
from ..storage.completions import describe_completions
from ..storage.model import describe_model
from .criticism import Criticism
from .plots import Plots
from .predictions import Predictions
from .state import Terms


class Fit(Predictions, Criticism, Plots):
    """The posterior of a `Model`. Every method reads the draws afresh from `idata`, and none changes them.

    Where a method takes `new`, None means the rows that the model used. Predictions for a Dask frame are lazy.
    """

    # The parameters.

    @numerics()
    def summary(
        self, *, prob: float = 0.95, exponentiate: bool = False, standardize: bool = False, terms: Terms = None
    ) -> pd.DataFrame:
        """Each parameter's mean, sd, equal-tailed interval, median and diagnostics, unrounded.

        `exponentiate` turns coefficients into odds or rate ratios, and `standardize` puts slopes per standard
        deviation of their columns. `terms` chooses and orders the rows, by their labels or those of their terms. A
        dict also renames them. After imputation, `missing_share` is the part of each variance that the gaps cause.
        """
        return parameter_table(self._description, self.idata, prob, exponentiate, standardize, terms)

    @numerics()
    def contrast(self, weights: Mapping[Any, Any], *, prob: float = 0.95) -> pd.DataFrame:
        """A weighted sum of coefficients, or of a factor's levels, with its probability of being above zero.

        `weights` is like `{"g[b]": 1, "g[a]": -1}` or `{"x": 10}`, or a dict of such dicts by name. A level stands
        for its factor's own coefficients, whatever their coding. Under softmax a key is `(term, category)`.
        """
        description, levels = self._description, levels_as_coefficients(self._regression.written_out)
        draws = description.layout.read_summarised(self._posterior)
        return contrasts(*written_out(description, self._posterior, draws), weights, levels, prob)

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
        from ..checks.pooled import check_pooled

        return check_pooled(self._spec, self.idata)

    def imputed(self) -> list[pd.DataFrame]:
        """The completed data sets, with the rows and columns that the model used. Each has one chain of the draws."""
        completions = self._imputed("imputed()")
        return [completions.frame(number).copy() for number in range(completions.count)]

    # Handing it on.

    @numerics()
    def report(self, path: file.PathLike, *, title: str | None = None, seed: Any = 0) -> None:
        """Write one self-contained HTML page for a reader who is not a statistician."""
        from ..reporting.report import render

        file.write_atomically(path, render(self._spec, self._frame, self.idata, title, generator(seed)).encode())

    def save(self, path: file.PathLike, *, data: bool = True) -> None:
        """Write one NetCDF file, for `bayesglm.load` or ArviZ. With `data=False`, or Dask, it has no rows."""
        frame = self._frame if data and self._holds_rows else None
        model, arrays = describe_model(self._description)
        if frame is not None and (completions := self._completions):
            model["completions"] = describe_completions(completions, arrays)
        file.write(path, file.Saved(self.idata, model, arrays, frame))

    def __repr__(self) -> str:
        return printing.fit_text(
            printing.facts(self._description), self._posterior, brief_table(self._description, self.idata)
        )

    def _repr_html_(self) -> str:
        return printing.preformatted(repr(self))
