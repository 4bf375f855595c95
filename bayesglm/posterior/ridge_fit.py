"""The classical counterpart of a shrinkage prior: ridge regression, with its penalty chosen by marginal likelihood."""

import html
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..classical.marginal import Mode
from ..errors import warn
from ..priors import Ridge
from .mode import climb, theta_spread
from .shrunk import ShrunkPosterior
from .specification import Specification

LOG_SCALES = (-9.0, 3.0)  # τ is in units of the link's scale, so these run from no effect at all to no shrinkage
TOLERANCE = 0.02  # in log τ


class RidgeFit:
    """Made by `Model.mle()` under a `Ridge` or a `Horseshoe`, which has no classical form: `table`, `coef` and `se`.

    The other priors stay in force. The errors take the penalty as known.
    """

    def __init__(self, spec: Specification) -> None:
        from scipy.optimize import minimize_scalar

        assert spec.layout.shrinkage is not None
        ridge = replace(spec.layout.shrinkage, prior=Ridge())
        shrunk, self._layout = ShrunkPosterior(replace(spec, layout=replace(spec.layout, shrinkage=ridge))), spec.layout
        density, start = spec.density, spec.null_start

        def mode_at(log_scale: float) -> Mode:
            return climb(
                spec, density.with_prior(density.prior.made_normal(ridge.is_shrunk, np.exp(log_scale))), *start
            )

        def loss(log_scale: float) -> float:
            return float(shrunk.places.size * log_scale - mode_at(log_scale).marginal.local.value)

        log_scale = minimize_scalar(loss, bounds=LOG_SCALES, options={"xatol": TOLERANCE}).x
        self._mode, self.scale = mode_at(log_scale), float(np.exp(log_scale))
        self.converged = self._mode.conditional.converged

    def _by_term(self, values: Any, name: str) -> Any:
        regression = self._layout.common.regression
        return regression.axis.table(values, pd.Index(regression.terms, name="term"), name)

    @property
    def _errors(self) -> Any:
        return np.linalg.norm(self._layout.common.beta(self._mode.factor.common_spread.T), axis=0)

    @property
    def coef(self) -> Any:
        return self._by_term(self._layout.common.beta(self._mode.b[: self._layout.n_common]), "coef")

    @property
    def se(self) -> Any:
        return self._by_term(self._errors, "se")

    @property
    def table(self) -> pd.DataFrame:
        """`estimate` and `se` for each row of `summary()`. A scale has no error, and a slab no value."""
        layout, mode = self._layout, self._mode
        point = np.concatenate([mode.b[: layout.n_common], mode.theta, np.zeros(layout.n_effects)])
        moves = np.pad(theta_spread(mode).T, [(0, 0), (layout.n_common, layout.n_effects)])
        se = np.linalg.norm(layout.summarised(point + moves) - layout.summarised(point - moves), axis=0) / 2
        se[: layout.common.n_reported] = layout.common.in_index_order(self._errors)
        table = pd.DataFrame({"estimate": np.append(layout.summarised(point), self.scale), "se": np.append(se, np.nan)})
        return table.reindex(range(len(layout.index))).set_axis(layout.index)

    def __repr__(self) -> str:
        heading = f"Ridge regression, by marginal likelihood: {self._layout.common.regression.formula.text}"
        return f"{heading}\n{self.table.to_string(float_format='{:.4g}'.format, max_rows=60)}"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _warn(self) -> None:
        if not self.converged:
            warn("The penalised search did not converge, so the estimate is not a maximum. Use fit().")
