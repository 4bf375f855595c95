"""The precision matrix of the coefficients, H = τ AᵀWA + P + Σ cₖ Qₖ.

AᵀWA is the likelihood's information, and the number τ lets it follow a change in the dispersion. P is the diagonal
precision of the priors that are fixed. The last part is that of the learnt priors, whose weights c depend on θ.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array
from .columns import Columns, Symmetric
from .common_basis import CommonBasis, CommonColumns
from .entries import Penalties, copies
from .factor import DenseFactor, Factor
from .incomplete import Incomplete, IncompleteFactor, in_stages
from .plan import Plan, with_little_fill
from .qr import triangle
from .sparse_factor import Exact, SparseFactor


class Structure:
    """Where H has entries, whatever their values are: first the information's, and then the penalties'."""

    def __init__(self, columns: Columns, common: CommonColumns, penalties: Penalties, most_fill: int) -> None:
        """An exact factor may have `most_fill` entries more than twice H's."""
        self.common, self.penalties, self._most_fill = common, penalties, most_fill
        effects = common.size + np.arange(columns.size - columns.n_common)
        self.size = common.size + len(effects)

        among_common = [common.active[side] for side in common.pairs]
        mixed = [np.repeat(effects, len(common.active)), np.tile(common.active, len(effects))]
        among_effects = [common.size + side for side in columns.effect_pairs]
        self.left, self.right = np.hstack([among_common, mixed, among_effects, [penalties.left, penalties.right]])
        self.edges = np.cumsum([len(part[0]) for part in (among_common, mixed, among_effects)])

        self.terms = [with_little_fill(self.left, self.right, effects[own]) for own in columns.sparsest_first]

    @property
    def common_order(self) -> Array:
        return np.concatenate([self.common.ridge, np.setdiff1d(np.arange(self.common.size), self.common.ridge)])

    @cached_property
    def exact(self) -> Exact | None:
        """None if the factor would have too many entries. A ridge goes first if it outnumbers the effects."""
        common = self.common
        if not len(self.penalties.values):
            return Exact(Plan.dense(self.size), self.left, self.right)
        large = [common.informed, *self.terms]
        if len(common.informed) < self.size - common.size:
            large = [*self.terms, common.informed]
        order = np.concatenate([common.uninformed, *large, self.common_order[len(common.ridge) :]])
        plan = Plan.of(self.left, self.right, order, 2 * len(self.left) + self._most_fill)
        return Exact(plan, self.left, self.right) if plan else None

    def incomplete(self, most_cost: float) -> Incomplete:
        """No stage is let grow beyond this cost."""
        stages = in_stages(self.left, self.right, self.terms, self.common_order, most_cost)
        return Incomplete(stages, self.left, self.right)


@dataclass(frozen=True)
class CoefficientFactor:
    """A factor that was found in the coordinates w, as a `Factor` of the coefficients themselves."""

    of_w: SparseFactor | IncompleteFactor
    basis: CommonBasis
    diagonal: Array  # H's, at the ridge's uninformed coordinates, which stand alone

    @property
    def log_determinant(self) -> Array:
        return self.of_w.log_determinant + self.basis.log_determinant

    @cached_property
    def active_spread(self) -> Array:
        """Times its transpose, the covariance of the active common coordinates."""
        spread = self.of_w.spread_of(self.basis.columns.active)
        return spread if spread.shape[0] == spread.shape[1] else triangle(spread.T).T

    @cached_property
    def common_spread(self) -> Array:
        columns = self.basis.columns
        spread = block_diag(self.active_spread, np.diag(self.diagonal**-0.5))
        return self.basis.b(spread[np.argsort(np.append(columns.active, columns.uninformed))].T).T

    def solve(self, vectors: Array) -> Array:
        return self.basis.b(self.of_w.solve(vectors))

    def solve_transposed(self, vectors: Array) -> Array:
        return self.of_w.solve_transposed(self.basis.in_w(vectors))

    def inverse_times(self, vectors: Array) -> Array:
        return self.basis.b(self.of_w.inverse_times(self.basis.in_w(vectors)))


@dataclass(frozen=True)
class Precision:
    structure: Structure
    method: Exact | Incomplete
    information: Symmetric  # with the common coefficients in the orthonormal basis
    fixed_precisions: Array  # P, for each common coefficient
    whitening: DenseFactor  # of those whose priors are fixed

    @cached_property
    def basis(self) -> CommonBasis:
        return CommonBasis.of(self.structure.common, self.whitening, self.information.common)

    # H's three parts in the coordinates w, at the structure's entries.

    @cached_property
    def of_information(self) -> Array:
        T, information, structure = self.basis.to_gamma, self.information, self.structure
        among_common = (T.T @ information.common @ T)[structure.common.pairs]
        of_penalties = np.zeros(len(structure.penalties.values))
        return np.concatenate([among_common, (information.mixed @ T).ravel(), information.among_effects, of_penalties])

    @cached_property
    def of_fixed_priors(self) -> Array:
        common, spread = self.structure.common, self.basis.spread
        among_active, own = np.zeros((len(common.active),) * 2), np.searchsorted(common.active, common.fixed)
        among_active[np.ix_(own, own)] = (spread.T * self.fixed_precisions[common.fixed]) @ spread
        return np.append(among_active[common.pairs], np.zeros(len(self.structure.left) - len(common.pairs[0])))

    def entries(self, weights: Array, tau: float = 1.0) -> Array:
        values = tau * self.of_information + self.of_fixed_priors
        values[self.structure.edges[-1] :] = self.structure.penalties.weighted(weights)
        return values

    # Factors.

    def factor(self, weights: Array, tau: float = 1.0) -> CoefficientFactor:
        penalties, uninformed = self.structure.penalties, self.structure.common.uninformed
        diagonal = penalties.weighted(weights)[np.isin(penalties.left, uninformed)] if len(uninformed) else np.zeros(0)
        return CoefficientFactor(self.method.factor(self.entries(weights, tau)), self.basis, diagonal)

    def quickest_factor(self, weights: Array) -> Factor:
        """Where every prior is fixed, the whitening is already the factor."""
        return self.factor(weights) if len(weights) else self.whitening

    def nearby(self, information: Symmetric, fixed_precisions: Array) -> "Precision":
        """Another matrix, which may not be positive definite, under the same whitening."""
        return replace(self, information=information, fixed_precisions=fixed_precisions)

    # The inverse.

    def inverted(self, weights: Array, known: Factor | None = None) -> tuple[Factor, Symmetric, Array]:
        """The factor, H⁻¹ where the information has entries, and the trace of H⁻¹Qₖ for each k.

        The last two are the gradients of log det H in the information and in the weights. `known` is what
        `quickest_factor` gave, if it has been called.
        """
        factor = known if isinstance(known, CoefficientFactor) else self.factor(weights)
        _, mixed, among_effects, at_penalties = np.split(factor.of_w.selected_inverse(), self.structure.edges)
        T = self.basis.to_gamma
        spread, mixed = T @ factor.active_spread, mixed.reshape(len(self.information.mixed), T.shape[1])
        inverse = Symmetric(spread @ spread.T, mixed @ T.T, among_effects)
        return factor, inverse, self.structure.penalties.by_weight(at_penalties)

    def expected_squares(self, factor: CoefficientFactor, mean: Array) -> tuple[float, Array]:
        """E bᵀAᵀWA b and each E bᵀQₖb, where b is normal with this mean and with the precision that was factored."""
        structure, (w,) = self.structure, self.basis.w(mean[None])
        moments = factor.of_w.selected_inverse() + w[structure.left] * w[structure.right]
        of_information = moments @ (copies(structure.left, structure.right) * self.of_information)
        return float(of_information), structure.penalties.by_weight(moments[structure.edges[-1] :])
