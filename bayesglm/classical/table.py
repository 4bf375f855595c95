"""What every classical fit shows its user: estimates and standard errors, with labels."""

import html
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..compute.threads import numerics
from ..errors import listing
from .estimate import Estimate
from .restricted import RestrictedEstimate

DELTA_STEP = 1e-5  # of central differences in θ, for the delta method


def separation_notice(estimate: Estimate) -> str | None:
    if not (terms := estimate.layout.common.labels_where(estimate.separated)):
        return None
    return (
        f"The outcome is separated by {listing(terms, 10)}: under separation some rows are predicted perfectly, "
        "and the maximum likelihood estimate does not exist."
    )


class ClassicalFit:
    def __init__(self, found: Estimate | RestrictedEstimate, without_effects: Estimate) -> None:
        self._found, self._estimate, self._layout = found, without_effects, without_effects.layout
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
        if (
            layout.cutpoints
        ):  # They also move with the coefficients, as the linear predictor at the columns' means does.
            of_beta, of_theta = self._spreads()
            is_cutpoint = np.arange(len(slopes)) < layout.cutpoints.n_theta
            spread, unknown = (
                slopes @ of_theta + np.outer(is_cutpoint, self._regression.centre @ of_beta),
                unknown & False,
            )
        else:
            spread = slopes @ np.nan_to_num(self._found.theta_spread)
        errors = np.linalg.norm(spread, axis=1)
        errors[(slopes[:, unknown] != 0).any(axis=1)] = np.nan
        columns = {
            "estimate": np.append(layout.common.in_index_order(self._found.coef), self._variation(theta)),
            "se": np.append(layout.common.in_index_order(self._found.se), errors),
        }
        return pd.DataFrame(columns, layout.index)

    def _spreads(self) -> list[Array] | tuple[Array, Array]:
        """Roots of the covariance of β and of θ, with the same columns. Here the two are taken as independent."""
        found, to_beta = self._found, self._estimate.to_beta
        of_beta = to_beta @ found.factor.common_spread if not found.obstacle else np.full(to_beta.shape, np.nan)
        return np.vsplit(block_diag(of_beta, np.nan_to_num(found.theta_spread)), [len(of_beta)])

    def _variation(self, theta: Array) -> Array:
        """The extra parameters, sds and correlations that θ stands for."""
        points = np.zeros((*theta.shape[:-1], self._layout.dim))
        self._layout.split(points)[1][...] = theta
        if self._layout.cutpoints:
            self._layout.split(points)[0][...] = self._layout.common.scaled(self._found.beta)
        return self._layout.summarised(points)[..., self._layout.n_common :]

    @property
    def converged(self) -> bool:
        """False under separation, when there is no maximum to converge to."""
        return self._found.converged

    @property
    def separated(self) -> list[str]:
        """The terms with no finite estimate."""
        return self._layout.common.labels_where(self._estimate.separated)

    @property
    def aliased(self) -> list[str]:
        """The terms that are combinations of earlier ones."""
        return [self._regression.terms[j] for j in self._estimate.likelihood.basis.aliased]

    def _coefficient_text(self) -> str:
        common = self._layout.common
        columns = {"coef": common.in_index_order(self._found.coef), "se": common.in_index_order(self._found.se)}
        return pd.DataFrame(columns, common.index).to_string(float_format="{:.4g}".format)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"
