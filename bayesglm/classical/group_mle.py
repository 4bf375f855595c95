"""The classical fit that users hold, for a model with groups, smooths or a ridge."""

import pandas as pd

from ..errors import warn
from .limited import LimitedFit, NotForThisModel
from .restricted import RestrictedEstimate
from .table import separation_notice


class GroupMLE(LimitedFit):
    """Made by `Model.mle()`: `coef` and `se`, and in `variation` sigma or shape and the groups' sds and correlations.

    For least squares this is REML, as lme4's `lmer` gives it. Other models with groups maximise Laplace's approximation
    to the likelihood, as `glmer` and glmmTMB do, and also have `log_likelihood` and `aic`. With only smooths, the
    variances maximise that approximation to the restricted likelihood, as in mgcv.
    """

    _refusal = (
        "With groups, smooths or a ridge mle() gives coef, se, variation and table, and not {name}. Use fit() for "
        "predictions, loo() and intervals, or leave those terms out."
    )

    @property
    def _maximum(self) -> float | None:
        assert isinstance(self._found, RestrictedEstimate)
        return self._found.log_likelihood

    @property
    def log_likelihood(self) -> float:
        if self._maximum is None:
            raise NotForThisModel(self._refusal.format(name="log_likelihood"))
        return self._maximum

    @property
    def aic(self) -> float:
        return 2 * (self._found.to_beta.shape[1] + self._layout.n_theta - self.log_likelihood)

    @property
    def variation(self) -> pd.Series:
        return (
            self.table["estimate"]
            .iloc[self._layout.common.n_reported :]
            .rename_axis([None] * self._layout.index.nlevels)
        )

    def __repr__(self) -> str:
        method = "REML" if self._regression.family.least_squares else "Approximate REML (Laplace)"
        if self._maximum is not None:
            method = "Maximum likelihood (Laplace)"
        if self._layout.shrinkage:
            method = "Ridge regression, by marginal likelihood"
        lines = [f"{method}: {self._regression.formula.text}", self._coefficient_text()]
        if self._layout.n_theta:
            lines.append(self.variation.to_string(float_format="{:.4g}".format))
        if self._maximum is None:
            lines.append("The errors take the variances as known. There is no deviance, leverage or residual.")
        else:
            lines.append(f"Log likelihood {self.log_likelihood:.6g}; AIC {self.aic:.6g}")
        if not self.converged and not self.separated:
            lines.append("The search did not converge.")
        return "\n".join(lines)

    def _warn(self) -> None:
        if notice := separation_notice(self._found):
            lost = "Every estimate is then" if self._maximum is None else "Those coefficients are"
            warn(f"{notice} {lost} NaN; fit() gives a posterior.")
        elif not self.converged:
            warn("The search for the variances did not converge, so the estimate is not a maximum. Use fit().")
