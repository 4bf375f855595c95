"""The classical fit that users hold, for a model with groups."""

import html
from typing import Any

import numpy as np
import pandas as pd

from ..classical.mle import MLE, coefficient_index, separation_notice, terms_where
from ..errors import InputError, warn
from ..posterior.group_variables import parameter_labels, parameter_values
from ..posterior.specification import Specification
from .estimate import group_estimate


class GroupMLE:
    """Made by `Model.mle()`: `coef` and `se`, and in `variation` sigma or shape and the groups' sds and correlations.

    For least squares this is REML, as lme4's `lmer` gives it. Otherwise the variances maximise Laplace's
    approximation to the restricted likelihood, and the coefficients are their mode given those.
    """

    def __init__(self, spec: Specification) -> None:
        found, regression = group_estimate(spec), spec.regression
        self._spec, self.converged = spec, found.converged
        self.coef = pd.Series(found.coef[0], coefficient_index(regression), name="coef")
        self.se = pd.Series(found.se[0], coefficient_index(regression), name="se")
        self.aliased = [regression.terms[j] for j in spec.basis.aliased]
        self.separated = terms_where(regression, spec.estimate.separated)
        values = {regression.family.aux_name: np.exp(found.theta[0])} if spec.density.aux_prior else {}
        for c in spec.description.covariances:
            correlations = c.correlations(found.theta)
            values |= zip(parameter_labels(c), parameter_values(c, c.sds(found.theta), correlations), strict=True)
        self.variation = pd.Series(values, name="estimate", dtype=float)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(MLE, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        raise InputError(
            f"With group terms mle() gives coef, se and variation, and not {name}. Use fit() for predictions, "
            "loo() and intervals, or leave the group terms out."
        )

    def __repr__(self) -> str:
        regression, number = self._spec.regression, "{:.4g}".format
        method = "REML" if regression.family.least_squares else "Approximate REML (Laplace)"
        lines = [
            f"{method}: {regression.formula.text}",
            pd.concat([self.coef, self.se], axis=1).to_string(float_format=number),
            *([self.variation.to_string(float_format=number)] if len(self.variation) else []),
            "The errors take the variances as known. With group terms there is no deviance, leverage or residual.",
        ]
        return "\n".join(lines + ["The search did not converge."] * (not self.converged))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _warn(self) -> None:
        if notice := separation_notice(self._spec.regression, self._spec.estimate):
            warn(f"{notice} With group terms every estimate is then NaN; fit() gives a posterior.")
        elif not self.converged:
            warn("The search for the variances did not converge, so the estimate is not a maximum. Use fit().")
