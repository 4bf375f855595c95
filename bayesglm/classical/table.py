"""What every classical fit shows its user: estimates and standard errors, with labels."""

import html
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.threads import numerics
from ..errors import listing
from ..terms.normal import MOST_LOG
from .estimate import Estimate
from .joint import JointEstimate
from .restricted import RestrictedEstimate

DELTA_STEP = 1e-5  # of central differences in θ, for the delta method


def separation_notice(estimate: Estimate | RestrictedEstimate) -> str | None:
    if not (terms := estimate.layout.common.labels_where(estimate.separated)):
        return None
    return (
        f"The outcome is separated by {listing(terms, 10)}: under separation some rows are predicted perfectly, "
        "and the maximum likelihood estimate does not exist."
    )


class ClassicalFit:
    def __init__(self, found: Estimate | RestrictedEstimate) -> None:
        self._found, self._layout = found, found.layout
        self._regression = self._layout.common.regression

    def _by_term(self, values: Array, name: str) -> Any:
        return self._regression.axis.table(values, pd.Index(self._regression.terms, name="term"), name)

    @property
    def coef(self) -> Any:
        """A Series by term; under softmax, a frame of term by category."""
        return self._by_term(self._found.coef, "coef")

    @property
    def se(self) -> Any:
        """Standard errors, shaped like `coef`. For an exponential family they are from the expected information."""
        return self._by_term(self._found.se, "se")

    @property
    def _theta(self) -> Array:
        return self._found.theta

    @property
    @numerics()
    def table(self) -> pd.DataFrame:
        """`estimate` and `se` for each row of the posterior's `summary()`."""
        layout, theta = self._layout, self._theta
        moves = DELTA_STEP * np.eye(len(theta))
        slopes = (self._variation(theta + moves) - self._variation(theta - moves)).T / (2 * DELTA_STEP)
        # An element of θ with no error spoils only the quantities that depend on it.
        unknown = np.isnan(self._found.theta_spread).any(axis=1)
        if layout.cutpoints:
            spread, unknown = (
                self._with_cutpoints(slopes),
                unknown & (np.arange(len(theta)) >= layout.cutpoints.n_theta),
            )
        else:
            spread = slopes @ np.nan_to_num(self._found.theta_spread)
        errors = np.linalg.norm(spread, axis=1)
        errors[(slopes[:, unknown] != 0).any(axis=1)] = np.nan
        estimates = self._variation(theta)
        estimates[estimates == np.exp(MOST_LOG)] = np.inf
        columns = {
            "estimate": np.append(layout.common.in_index_order(self._found.coef), estimates),
            "se": np.append(layout.common.in_index_order(self._found.se), errors),
        }
        return pd.DataFrame(columns, layout.index)

    def _with_cutpoints(self, slopes: Array) -> Array:
        """A root of the covariance of θ's quantities. Cutpoints also move as the linear predictor at the means does."""
        assert isinstance(self._found, JointEstimate | RestrictedEstimate)
        to_beta, shifts = self._found.to_beta, self._regression.cutpoint_shifts.T
        of_gamma, of_theta = np.vsplit(self._found.joint_spread, [to_beta.shape[1]])
        return slopes @ of_theta + np.pad(shifts, [(0, len(slopes) - len(shifts)), (0, 0)]) @ to_beta @ of_gamma

    def _variation(self, theta: Array) -> Array:
        """The extra parameters, sds and correlations that θ stands for."""
        points = np.zeros((*theta.shape[:-1], self._layout.dim))
        self._layout.split(points)[1][...] = theta
        if self._layout.cutpoints:
            self._layout.split(points)[0][...] = self._layout.common.scaled(self._found.beta)
        return self._layout.summarised(self._layout.uncentred(points))[..., self._layout.common.n_reported :]

    @property
    def converged(self) -> bool:
        """False under separation, when there is no maximum to converge to."""
        return self._found.converged

    @property
    def separated(self) -> list[str]:
        """The terms with no finite estimate."""
        return self._layout.common.labels_where(self._found.separated)

    @property
    def aliased(self) -> list[str]:
        """The terms that are combinations of earlier ones."""
        return [self._regression.terms[j] for j in self._found.aliased]

    def _coefficient_text(self) -> str:
        common = self._layout.common
        columns = {"coef": common.in_index_order(self._found.coef), "se": common.in_index_order(self._found.se)}
        return pd.DataFrame(columns, common.index).to_string(float_format="{:.4g}".format)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
