"""The classical fit that users hold, under sampling weights."""

from typing import Any

from ..errors import warn
from .mle import MLE
from .reml import NotForThisModel
from .table import ClassicalFit, separation_notice


class SurveyMLE(ClassicalFit):
    """Made by `Model.mle()`: `table`, `coef` and `se`, with design-based errors, as R's `svyglm` gives them."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(MLE, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        raise NotForThisModel(f"With sampling weights mle() gives table, coef and se, and not {name}.")

    def __repr__(self) -> str:
        heading = f"Weighted estimate, with design-based errors: {self._regression.formula.text}"
        return f"{heading}\n{self.table.to_string(float_format='{:.4g}'.format)}"

    def _warn(self) -> None:
        if notice := separation_notice(self._estimate):
            warn(f"{notice} Those coefficients are NaN; fit() gives a posterior.")
        elif not self.converged:
            warn("The search did not converge, so the estimate is not a maximum. Use fit().")
