"""The classical fit that users hold, for a model with groups, smooths or a ridge."""

import pandas as pd

from ..errors import warn
from .limited import LimitedFit
from .table import separation_notice


class GroupMLE(LimitedFit):
    """Made by `Model.mle()`: `coef` and `se`, and in `variation` sigma or shape and the groups' sds and correlations.

    For least squares this is REML, as lme4's `lmer` gives it. Otherwise the variances maximise Laplace's
    approximation to the restricted likelihood, and the coefficients are their mode given those.
    """

    _refusal = (
        "With groups, smooths or a ridge mle() gives coef, se, variation and table, and not {name}. Use fit() for "
        "predictions, loo() and intervals, or leave those terms out."
    )

    @property
    def variation(self) -> pd.Series:
        return (
            self.table["estimate"]
            .iloc[self._layout.common.n_reported :]
            .rename_axis([None] * self._layout.index.nlevels)
        )

    def __repr__(self) -> str:
        method = "REML" if self._regression.family.least_squares else "Approximate REML (Laplace)"
        if self._layout.shrinkage:
            method = "Ridge regression, by marginal likelihood"
        lines = [f"{method}: {self._regression.formula.text}", self._coefficient_text()]
        if self._layout.n_theta:
            lines.append(self.variation.to_string(float_format="{:.4g}".format))
        lines.append("The errors take the variances as known. There is no deviance, leverage or residual.")
        if not self.converged:
            lines.append("The search did not converge.")
        return "\n".join(lines)

    def _warn(self) -> None:
        if notice := separation_notice(self._found):
            warn(f"{notice} With groups or smooths every estimate is then NaN; fit() gives a posterior.")
        elif not self.converged:
            warn("The search for the variances did not converge, so the estimate is not a maximum. Use fit().")
