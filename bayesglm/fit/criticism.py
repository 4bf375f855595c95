"""How well a fit describes its rows, and predicts others."""

from typing import Any

import pandas as pd
import xarray as xr

from ..compute.threads import numerics
from ..errors import InputError
from ..results import criticism, export, refits, residuals
from ..results.evidence import Evidence, evidence
from ..results.labels import for_rows
from ..results.loo import Loo, loo
from ..samplers.sample import generator
from .state import State

HELD_OUT = (
    "a row's imputed values were drawn to suit its response, which therefore cannot be held out. Compare models by "
    "log_predictive_density() on complete rows that were set aside, or by loo() with missing='drop'."
)


class Criticism(State):
    @numerics()
    def residuals(self, *, kind: str = "quantile", seed: Any = None) -> pd.Series:
        """Each row's randomised "quantile" residual, which is uniform on (0, 1) if the model is right.

        A "response" residual is the response less its posterior mean, and a "pearson" one is that in standard
        deviations of the response. For a Dask frame they are lazy.
        """
        rng, fit = generator(seed), self._one_set
        of_rows = residuals.residuals_of(fit._fitted, kind, self._description.n_rows, rng)
        return for_rows(fit._spec.design.frames, residuals.columns_read(self._regression), of_rows, rng)

    @numerics()
    def loo(self, *, refit: bool = False, seed: Any = 0) -> Loo:
        """Leave-one-out cross-validation, by Pareto-smoothed importance sampling. A subject is left out whole.

        With `refit`, the model is fitted again without each row for which that is unreliable. `seed` is for those fits.
        """
        self._refuse_if_imputed("loo()", HELD_OUT)
        if refit:
            return refits.refitted_loo(self._spec, self._fitted, self._frame, generator(seed))
        return loo(self._fitted, self._frame)

    @numerics()
    def kfold(self, k: int = 10, *, by: Any = None, ahead: Any = None, seed: Any = None) -> Loo:
        """Cross-validation by `k` refits, each without a random fold of the rows.

        `by` is a column, by name or as a Series, whose levels are held out whole. To `compare` models, give each the
        same `seed`. `ahead` is a column of times, whose later half is forecast in `k` blocks, each from all before it.
        """
        self._refuse_if_imputed("kfold()", HELD_OUT)
        if ahead is not None and by is not None:
            raise InputError("Give by= for new levels, or ahead= for later times, and not both.")
        if ahead is not None:
            return refits.forecasts(self._spec, self._fitted, self._frame, k, ahead, generator(seed))
        return refits.kfold(self._spec, self._fitted, self._frame, k, by, generator(seed))

    @numerics()
    def evidence(self, *, seed: Any = 0) -> Evidence:
        """The log marginal likelihood, as `.log`, with its Monte Carlo error `.se`. It depends on every prior."""
        return evidence(self._spec, self._fitted, self._posterior, generator(seed))

    @numerics()
    def predictive_check(self, *, prob: float = 0.95, seed: Any = None) -> pd.DataFrame:
        """Statistics of the response beside those of simulated data. `p` near 0 or 1 is a misfit."""
        fit = self._one_set
        return criticism.predictive_check(fit._fitted, fit._frame, prob, generator(seed))

    @numerics()
    def sensitivity(self) -> pd.DataFrame:
        """How far each parameter moves when the priors, or the likelihood, are raised to a power near 1."""
        self._refuse_if_imputed("sensitivity()", "other priors would give other imputations. Refit with them.")
        return criticism.sensitivity(self._spec, self._fitted, self._frame, self._posterior)

    @numerics()
    def to_arviz(
        self, *, log_likelihood: bool = False, prior: bool = False, predictive: bool = False, seed: Any = None
    ) -> xr.DataTree:
        """A copy of `idata` with the groups asked for. `prior` adds the log prior and the prior predictive too."""
        if log_likelihood or predictive:
            self._refuse_if_imputed("log_likelihood= or predictive=", HELD_OUT)
        return export.to_arviz(self._spec, self._frame, self.idata, log_likelihood, prior, predictive, generator(seed))
