"""The classical fit of a model without penalised terms, with its diagnostics by row."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block, joined
from ..compute.threads import numerics
from ..design.regression import Design
from ..errors import InputError, check_choice, listing, warn
from .estimate import Estimate
from .gram_schmidt import GramSchmidt, gram_schmidt, inflation_factors
from .table import ClassicalFit, separation_notice

MOST_HAT_ROWS = 20_000  # its matrix then takes 3.2 GB


class MLE(ClassicalFit):
    """Ordinary least squares or IRLS. Made by `Model.mle()`.

    A coefficient that is aliased or separated is NaN. A row with a frequency weight gets the leverage,
    residual and Cook's distance of one of its copies.
    """

    def __init__(self, design: Design, estimate: Estimate) -> None:
        super().__init__(estimate)
        self._estimate = estimate
        self._design, self._family, self._basis = design, design.regression.family, estimate.likelihood.basis

    @property
    def deviance(self) -> float:
        return self._estimate.deviance

    @property
    def dispersion(self) -> float:
        """Pearson's statistic over the residual degrees of freedom; 1 in families that have no dispersion."""
        power, df = self._family.dispersion_power, self._estimate.residual_df
        if not power:
            return 1.0
        if not self._layout.constants:
            return float(self._estimate.extras[0] ** power)
        return self._estimate.pearson / df if df > 0 else np.nan

    @property
    def shape(self) -> float | None:
        """The negative binomial's maximum likelihood shape, or else one over the dispersion."""
        names = [parameter.name for parameter in self._family.extra_parameters]
        if "shape" not in names:
            return None
        if self._estimate.unlimited_shape or self._estimate.exact:
            return np.inf
        return float(self._estimate.extras[names.index("shape")])

    @property
    def _theta(self) -> Array:
        """Where the estimate is at the end of its range or does not exist, the fit holds only a stand-in for it."""
        estimate, power = self._estimate, self._family.dispersion_power
        if power and self._layout.constants:
            return np.log([0.0 if estimate.exact and estimate.residual_df else self.dispersion]) / power
        return np.where(
            estimate.unlimited_shape & (estimate.theta == estimate.theta.max(initial=0)), np.inf, estimate.theta
        )

    @cached_property
    @numerics()
    def log_likelihood(self) -> float:
        """As in R, an unknown dispersion is taken here as the deviance over the number of rows."""
        family, estimate, aux = self._family, self._estimate, self._estimate.aux
        if family.dispersion_power and self._layout.constants:
            if estimate.exact:
                return np.inf
            aux = (estimate.deviance / self._basis.total_weight) ** (1 / family.dispersion_power)
        total = self._basis.rows.sum(
            lambda b: family.log_density(b.y, estimate.predictor(b), aux, b.given)[0] @ b.weights
        )
        return float(total)

    @property
    def boundary(self) -> bool:
        """Whether the maximum has a mean at the edge of the family's range, where `se` does not hold."""
        return self._estimate.boundary

    @property
    def aliases(self) -> pd.DataFrame:
        """A row for each aliased term: the multiples of the earlier terms that make it."""
        kept = [self._regression.terms[j] for j in self._basis.kept]
        return pd.DataFrame(0.0 - self._basis.null_space[self._basis.kept].T, self.aliased, kept)

    @property
    def vif(self) -> pd.Series:
        """The variance inflation factor of each column but the intercept; inf for collinear ones."""
        intercept = self._regression.formula.intercept
        factors = inflation_factors(self._basis, intercept)
        return pd.Series(factors, pd.Index(self._regression.terms, name="term"), name="vif").iloc[int(intercept) :]

    @numerics()
    def gram_schmidt(self) -> GramSchmidt:
        """The same least-squares fit by successive orthogonalisation, as arrays in the order of the terms."""
        if not self._family.least_squares:
            raise InputError(f"Gram-Schmidt solves least squares, and this model is {self._family}.")
        block = joined(self._design.rows, "Gram-Schmidt")
        return gram_schmidt(block.X, self._family.working(block.y) - block.offset, weights=block.weights)

    @numerics()
    def _by_row(self, function: Callable[[Block, Array], Array], name: str) -> Any:
        frames = self._design.frames.gather(f"The {name} of every row")
        index = frames[0].index
        parts = self._basis.rows.map(lambda block: function(block, self._estimate.predictor(block)))
        values = np.concatenate(list(parts), axis=-1)
        if len(values) == 1:
            return pd.Series(values[0], index, name=name)
        return pd.DataFrame(values.T, index, self._regression.response.coded[-len(values) :])

    @property
    def fitted(self) -> Any:
        """The fitted means, which for least squares are ŷ = Hy."""
        return self._by_row(lambda _, eta: self._family.mean(eta, self._estimate.aux), "fitted")

    def residuals(self, kind: str = "deviance") -> Any:
        """Residuals of `kind` "response" (for a binomial, in proportions), "pearson" or "deviance"."""
        check_choice("kind", kind, ("response", "pearson", "deviance"))
        family, aux = self._family, self._estimate.unit_aux

        def of_block(block: Block, eta: Array) -> Array:
            if kind == "pearson":
                return family.pearson(block.y, eta, aux, block.given)
            residual = family.residual(block.y, eta, block.given)
            if kind == "response":
                return residual
            size = np.sqrt(np.maximum(family.deviance(block.y, eta, aux, block.given), 0))
            return size * np.sign(family.pearson(block.y, eta, aux, block.given)) if family.predictors == 1 else size

        return self._by_row(of_block, "residual")

    def _hat_root(self, block: Block, eta: Array) -> tuple[Array, Array]:
        """The IRLS weights (k, k, rows), and B (k, rows, size) with Cov(eta_i) = B_i B_iᵀ, both unscaled."""
        k, estimate = self._family.predictors, self._estimate
        weights = self._family.information(eta, estimate.aux, block.given).reshape(k, k, -1)
        return weights, block.X @ estimate.spread.reshape(k, self._basis.rank, -1)

    def _leverage(self, block: Block, eta: Array) -> Array:
        weights, B = self._hat_root(block, eta)
        return np.einsum("abi,aij,bij->i", weights, B, B)[None]

    @property
    def leverage(self) -> pd.Series:
        """The hat matrix's diagonal, found without the matrix. Under softmax, the trace of a row's block."""
        return self._by_row(self._leverage, "leverage")

    @property
    def cooks_distance(self) -> pd.Series:
        self._need_one_predictor("Cook's distance")
        leverage, size = self.leverage, self._estimate.likelihood.size
        distance = (self.residuals("pearson") / (1 - leverage)) ** 2 * leverage / (self.dispersion * size)
        return distance.where(leverage < 1 - 1e-12).rename("cooks_distance")

    @numerics()
    def _hat_factors(self) -> tuple[Array, Array]:
        """Thin matrices with H = left rightᵀ."""
        self._need_one_predictor("The hat matrix")
        block = joined(self._basis.rows, "The hat matrix")
        weights, B = self._hat_root(block, self._estimate.predictor(block))
        left = np.sqrt(weights[0, 0])[:, None] * B[0]
        return left, block.weights[:, None] * left

    def project(self, values: Any) -> Array:
        """H times a vector or matrix with a row for each row used, without forming H."""
        left, right = self._hat_factors()
        if np.shape(values)[:1] != (len(left),):
            raise InputError(f"The model uses {len(left):,} rows, and the values have shape {np.shape(values)}.")
        return left @ (right.T @ np.asarray(values, float))

    def hat_matrix(self) -> Array:
        """H = W^½ X (XᵀWX)⁻¹ Xᵀ W^½. Each column is multiplied by its row's frequency weight."""
        if self._design.n_rows > MOST_HAT_ROWS:
            raise InputError(
                f"The hat matrix of {self._design.n_rows:,} rows is too large (the limit is {MOST_HAT_ROWS:,}). "
                "Use .leverage for its diagonal, or .project(y) for its product with y."
            )
        left, right = self._hat_factors()
        return left @ right.T

    def _need_one_predictor(self, what: str) -> None:
        if self._family.predictors > 1:
            raise InputError(f"{what} is defined here for one linear predictor, not for softmax.")

    def __repr__(self) -> str:
        lines = [
            f"{'Least squares' if self._family.least_squares else 'IRLS'}: {self._regression.formula.text}",
            self._coefficient_text(),
            f"Deviance {self.deviance:.6g} on {self._estimate.residual_df:,.0f} degrees of freedom; "
            f"dispersion {self.dispersion:.4g}",
        ]
        notes = {
            f"Aliased: {listing(self.aliased)}": self.aliased,
            f"The estimate does not exist (separation) for {listing(self.separated)}": self.separated,
            "The maximum is on the boundary of the family's range": self.boundary,
            "The iteration did not converge": not self.converged and not self.separated,
        }
        return "\n".join([*lines, *(note for note, holds in notes.items() if holds)])

    def _warn(self) -> None:
        if notice := separation_notice(self._estimate):
            warn(f"{notice} Those coefficients are NaN; fit() gives a posterior.")
        if self.boundary:
            warn(
                f"The maximum is on the boundary: some mean is at the edge of the range of {self._family}, so "
                "the standard errors do not hold. Use fit(), or a link that covers the range."
            )
        elif not self.converged and not self.separated:
            warn("IRLS did not converge, so the estimate is not a maximum. Use fit(), or another link.")
        if self._estimate.unlimited_shape and not self.separated:
            warn("The counts are not overdispersed: the shape has no finite estimate, and this fit is Poisson's.")
