"""The classical fit that users hold, under sampling weights or clustered errors."""

from ..errors import warn
from .limited import LimitedFit
from .table import separation_notice


class SurveyMLE(LimitedFit):
    """Made by `Model.mle()`: `table`, `coef` and `se`, with design-based errors, as R's `svyglm` gives them."""

    _refusal = "With sampling weights or clustered errors mle() gives table, coef and se, and not {name}."

    def __repr__(self) -> str:
        is_survey = self._regression.weighting.sampling
        kind = "Weighted estimate, with design-based errors" if is_survey else "Estimate, with clustered errors"
        heading = f"{kind}: {self._regression.formula.text}"
        return f"{heading}\n{self.table.to_string(float_format='{:.4g}'.format)}"

    def _warn(self) -> None:
        if notice := separation_notice(self._found):
            warn(f"{notice} Those coefficients are NaN; fit() gives a posterior.")
        elif not self.converged:
            warn("The search did not converge, so the estimate is not a maximum. Use fit().")
