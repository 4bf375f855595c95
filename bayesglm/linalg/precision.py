"""The precision matrix of the coefficients, H = τ AᵀWA + P(θ).

AᵀWA is the likelihood's information, and the number τ lets it follow a change in the dispersion. The penalty P is
diagonal for the common coefficients, and has one block for each level of a penalised term.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from .columns import Symmetric
from .elimination import SparseFactor
from .factor import DenseFactor, Factor
from .plan import Plan
from .qr import triangle


def common_whitening(information: Symmetric, to_gamma: Array, common_penalty: Array) -> DenseFactor:
    """Stacking the two roots, and not adding their squares, keeps the digits of ill-conditioned columns."""
    stacked = np.vstack([DenseFactor.of(information.common).root @ to_gamma, np.diag(np.sqrt(common_penalty))])
    return DenseFactor(triangle(stacked))


@dataclass(frozen=True)
class Precision:
    plan: Plan
    information: Symmetric  # with the common coefficients in the orthonormal basis
    to_gamma: Array  # to that basis, from the one that H is wanted in
    common_penalty: Array
    whitening: DenseFactor  # of the common coefficients, which raw or aliased columns leave ill conditioned

    @cached_property
    def _white_to_gamma(self) -> Array:
        return self.to_gamma @ self.whitening.common_spread

    @cached_property
    def _information_entries(self) -> Array:
        plan, T = self.plan, self._white_to_gamma
        entries = np.zeros((1, plan.n_entries))
        entries[0, plan.effect_slots] = self.information.among_effects
        entries[0, plan.mixed_slots] = self.information.mixed @ T
        plan.parts(entries).corner[0, plan.common, plan.common] = T.T @ self.information.common @ T
        return entries[0]

    @cached_property
    def _white_penalty(self) -> Array:
        spread = self.whitening.common_spread
        return (spread.T * self.common_penalty) @ spread

    def factor(self, tau: Array, penalties: list[Array], local: Array | None = None) -> SparseFactor:
        """For each θ: its τ, and each penalised term's precision for one level.

        `local` holds a further precision for each of the whitened common coefficients, as local scales give them.
        """
        plan = self.plan
        entries = tau[:, None] * self._information_entries
        H = plan.parts(entries)
        H.corner[:, plan.common, plan.common] += self._white_penalty
        if local is not None:
            np.einsum("tjj->tj", H.corner[:, plan.common, plan.common])[...] += local
        for term, places in plan.crossed.items():
            H.corner[:, places[:, :, None], places[:, None, :]] += penalties[term][:, None]
        for (j, k), by_level in H.nested.items():
            first, second = plan.stages[j], plan.stages[k]
            if first.term == second.term:
                by_level += penalties[first.term][:, first.column, second.column, None]
        return SparseFactor.overwriting(plan, entries, self.whitening)

    def single_factor(self, penalties: list[Array]) -> Factor:
        """For one θ, with τ = 1. Without penalised terms, the whitening is already the factor."""
        return self.factor(np.ones(1), penalties) if penalties else self.whitening

    def factor_with(self, information: Symmetric, common_penalty: Array, penalties: list[Array]) -> Factor:
        """The same for a nearby matrix, which may not be positive definite."""
        return replace(self, information=information, common_penalty=common_penalty).factor(np.ones(1), penalties)

    def inverted(self, penalties: list[Array], known: Factor | None = None) -> tuple[Factor, Symmetric, list[Array]]:
        """For one θ: the factor, H⁻¹ where `information` has entries, and half its sum over each term's levels.

        The last two are the gradients of log det H in the information, and of ½ log det H in each term's precision.
        `known` is what `single_factor` gave, if it has been called.
        """
        factor = known if isinstance(known, SparseFactor) else self.factor(np.ones(1), penalties)
        half_inverse = factor.chain_rule(factor.log_determinant_gradient())
        return factor, self._inverse(half_inverse), self.chain_rule(half_inverse)[1]

    def chain_rule(self, in_entries: Array) -> tuple[Array, list[Array]]:
        """From a gradient in H's entries to those in the arguments of `factor`."""
        plan, in_H = self.plan, self.plan.parts(in_entries)
        in_penalties = [np.zeros((len(in_entries), term.width, term.width)) for term in plan.columns.terms]
        for term, places in plan.crossed.items():
            in_penalties[term] += in_H.corner[:, places[:, :, None], places[:, None, :]].sum(axis=1)
        for (j, k), by_level in in_H.nested.items():
            first, second = plan.stages[j], plan.stages[k]
            if first.term == second.term:
                in_penalties[first.term][:, first.column, second.column] = by_level.sum(axis=1)
        return in_entries @ self._information_entries, [(upper + upper.mT) / 2 for upper in in_penalties]

    def _inverse(self, in_entries: Array) -> Symmetric:
        """H⁻¹ where `information` has entries, from the gradient of ½ log det H in H's entries, for one θ."""
        plan, T = self.plan, self._white_to_gamma
        entries = in_entries.copy()
        entries[:, plan.diagonal_slots] *= 2  # an entry off the diagonal has already counted for its mirror image
        common = plan.parts(entries).corner[0, plan.common, plan.common]
        common = common + np.triu(common, 1).T
        return Symmetric(T @ common @ T.T, entries[0, plan.mixed_slots] @ T.T, entries[0, plan.effect_slots])
