"""The classical fit that users hold, for a family that is not an exponential one or a model with several formulas."""

import numpy as np

from ..compute.arrays import Array
from ..errors import listing, warn
from .joint import JointEstimate
from .limited import LimitedFit
from .table import separation_notice


class GeneralMLE(LimitedFit):
    """Made by `Model.mle()`: `table`, `coef` and `se`, with errors from the observed information."""

    _refusal = (
        "For this model mle() gives table, coef, se, log_likelihood and aic. It has no {name}, which belongs to "
        "exponential families with one formula. Use fit() for predictions and residuals."
    )

    def __init__(self, estimate: JointEstimate) -> None:
        super().__init__(estimate)
        self._joint = estimate

    @property
    def log_likelihood(self) -> float:
        return float(self._joint.log_likelihood)

    @property
    def aic(self) -> float:
        return 2 * (self._joint.likelihood.size + self._layout.n_theta - self.log_likelihood)

    @property
    def _theta(self) -> Array:
        """A parameter that ran off is shown at the end of its range. A cutpoint's gap simply stays where it stopped."""
        theta = self._joint.theta
        if self._layout.cutpoints or not (self.converged or self.separated or self._joint.exact):
            return theta
        return np.where(self._joint.level_theta, np.copysign(np.inf, theta), theta)

    @property
    def _at_an_end(self) -> list[str]:
        labels = self._layout.leading_labels[self._layout.n_common :]
        return [label for label, level in zip(labels, self._joint.level_theta, strict=True) if level]

    def __repr__(self) -> str:
        lines = [
            f"Maximum likelihood: {self._regression.formula.text}",
            self.table.to_string(float_format="{:.4g}".format),
            f"Log likelihood {self.log_likelihood:.6g}; AIC {self.aic:.6g}",
        ]
        return "\n".join([*lines, *self._cautions()])

    def _cautions(self) -> list[str]:
        if notice := separation_notice(self._joint):
            return [f"{notice} Those coefficients are NaN; fit() gives a posterior."]
        if not self.converged:
            return ["Newton's method did not converge, so the estimate is not a maximum. Use fit()."]
        if self._at_an_end and self._layout.cutpoints:
            return [f"A class is empty, so {listing(self._at_an_end)} is on a boundary. fit() gives a posterior."]
        if self._at_an_end:
            return [
                f"The likelihood is greatest with {listing(self._at_an_end)} at the end of its range, where it has no "
                "standard error. A simpler family fits as well."
            ]
        return []

    def _warn(self) -> None:
        for caution in self._cautions():
            warn(caution)
