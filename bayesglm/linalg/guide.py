"""A cheap stand-in for the coefficients' normal posterior given θ, from which a sampler's coordinates are made.

The coefficients are made in stages, from the last to the first. Given the later stages x, those of one stage have

    precision  τ × information + P + Σ cₖ Qₖ,    precision × mean = τ × (score − coupling @ x) + prior gradient.

If the exact factor is cheap there is one stage, and this is the posterior itself. Otherwise the stages are those of
`incomplete.py`. What the data say of each stage is then worked out once, at one value of θ, while the priors still
follow θ exactly. Either way a level with much data is in effect centred, and one with little is non-centred.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from ..compute.arrays import Array
from .cholesky import Pattern
from .common_basis import CommonBasis
from .entries import Penalties, Sparse, symmetric
from .plan import Plan
from .precision import Precision

MANY_COMMON = 24  # With more, it pays to turn the common coefficients until their block is diagonal.
NEGLIGIBLE = 1e-6  # A partial correlation below this is what conjugate gradients have left of a zero.


class Pencil(NamedTuple):
    """The parts of τ × information + P + Σ cₖ Qₖ, at the entries of its factor."""

    pattern: Pattern
    information: Array
    fixed: Array
    penalty_slots: Array
    penalties: Penalties

    @classmethod
    def of(cls, plan: Plan, information: Sparse, fixed: Sparse, penalties: Penalties) -> "Pencil":
        def at_entries(matrix: Sparse) -> Array:
            left, right, values = upper_entries(matrix)
            return np.bincount(plan.slots(left, right), values, plan.n_entries).astype(float)

        slots = plan.slots(penalties.left, penalties.right)
        return cls(plan.pattern, at_entries(information), at_entries(fixed), slots, penalties)


class Guide(NamedTuple):
    """The vectors and the coupling, which is kept row by row, are in the order of elimination."""

    pencil: Pencil
    order: Array
    edges: Array  # of the stages
    score: Array
    prior_gradient: Array
    coupling_starts: Array
    coupling_columns: Array
    coupling: Array


@dataclass(frozen=True)
class _Stages:
    """The same as SciPy's matrices, in the coordinates w of `basis`."""

    basis: CommonBasis
    places: list[Array]
    information: Sparse
    fixed: Sparse
    coupling: Sparse
    score: Array
    prior_gradient: Array


def guide_to(
    precision: Precision, weights: Array, score: Array, prior_gradient: Array, most_cost: float
) -> tuple[Guide, CommonBasis, float]:
    """The guide, its coordinates and its cost. It is exact if that costs no more than `most_cost`.

    The weights are those of a typical θ. The score and the priors' gradient are in b, at the origin.
    """
    from scipy import sparse

    structure, basis = precision.structure, precision.basis
    information, fixed = (
        symmetric(structure.left, structure.right, values, structure.size)
        for values in (precision.of_information, precision.of_fixed_priors)
    )
    none = sparse.csr_array(information.shape)
    stages = _Stages(basis, [], information, fixed, none, *basis.in_w(np.array([score, prior_gradient])))

    if structure.exact and structure.exact.plan.cost_in_a_pack <= most_cost:
        plan, stages = structure.exact.plan, replace(stages, places=[structure.exact.plan.order])
    else:
        stages = _with_diagonal_common(_in_stages(stages, precision, weights, most_cost))
        plan = plan_for(stages.information + stages.fixed, structure.penalties, np.concatenate(stages.places))

    coupling = stages.coupling[plan.order][:, plan.order].tocsr()
    guide = Guide(
        Pencil.of(plan, stages.information, stages.fixed, structure.penalties),
        plan.order,
        np.cumsum([0, *map(len, stages.places)]),
        stages.score[plan.order],
        stages.prior_gradient[plan.order],
        coupling.indptr.astype(np.int64),
        coupling.indices.astype(np.int64),
        coupling.data.astype(float),
    )
    return guide, stages.basis, plan.cost_in_a_pack + coupling.nnz


def upper_entries(matrix: Sparse) -> tuple[Array, Array, Array]:
    entries = matrix.tocoo()
    kept = (entries.row <= entries.col) & (entries.data != 0)
    return entries.row[kept].astype(np.int64), entries.col[kept].astype(np.int64), entries.data[kept]


def plan_for(matrix: Sparse, penalties: Penalties, order: Array) -> Plan:
    left, right, _ = upper_entries(matrix)
    plan = Plan.of(np.append(left, penalties.left), np.append(right, penalties.right), order)
    assert plan is not None
    return plan


def _in_stages(whole: _Stages, precision: Precision, weights: Array, most_cost: float) -> _Stages:
    """The last stage gets its marginal information, and each other stage its regression on the last."""
    from scipy import sparse

    structure, method = precision.structure, precision.structure.incomplete(most_cost)
    values, early, last, stage_of = precision.entries(weights), method.early, method.last, method.stage_of
    factor, H = method.factor(values), symmetric(structure.left, structure.right, values, structure.size)

    def kept(matrix: Sparse, is_kept: np.ufunc) -> Sparse:
        entries = matrix.tocoo()
        wanted = is_kept(stage_of[entries.row], stage_of[entries.col]) & (stage_of[entries.row] < stage_of.max())
        return sparse.csr_array((entries.data[wanted], (entries.row[wanted], entries.col[wanted])), matrix.shape)

    def placed(block: Array, rows: Array, columns: Array) -> Sparse:
        sizes = np.sqrt(H.diagonal())
        i, j = np.nonzero(np.abs(block) > NEGLIGIBLE * np.outer(sizes[rows], sizes[columns]))
        return sparse.csr_array((block[i, j], (rows[i], columns[j])), H.shape)

    explained = factor.regression @ H[early][:, last]
    marginal = whole.information[last][:, last].toarray() - (explained + explained.T) / 2
    i, j = np.nonzero(marginal)
    information = kept(whole.information, np.equal) + sparse.csr_array((marginal[i, j], (last[i], last[j])), H.shape)

    on_last = kept(H, np.less_equal)[early][:, early] @ factor.regression.T
    coupling = kept(H, np.less) @ sparse.diags_array(1.0 * (stage_of < stage_of.max())) + placed(on_last, early, last)

    # Each stage's score is the one that gives it the posterior's mean.
    (mean,) = factor.inverse_times((whole.score + whole.prior_gradient)[None])
    score = (H - whole.information + information + coupling) @ mean - whole.prior_gradient
    places = [*np.split(early, np.flatnonzero(np.diff(stage_of[early])) + 1), last]
    return replace(whole, places=places, information=information, coupling=coupling, score=score)


def _with_diagonal_common(stages: _Stages) -> _Stages:
    """Diagonal blocks gain no entries if they are eliminated first, which is cheaper if they outnumber the effects."""
    from scipy import sparse

    columns, (*early, last) = stages.basis.columns, stages.places
    if len(columns.active) <= MANY_COMMON:
        return stages

    def block(matrix: Sparse, places: Array) -> Array:
        return matrix[places][:, places].toarray()

    of_priors = block(stages.fixed, columns.fixed)
    of_fixed = eigh(of_priors, of_priors + block(stages.information, columns.fixed))[1]
    of_informed = np.linalg.eigh(block(stages.information, columns.informed))[1]

    turned = np.append(columns.fixed, columns.informed)
    others = np.setdiff1d(np.arange(len(stages.score)), turned)
    back = np.argsort(np.append(turned, others))
    T = sparse.block_diag([of_fixed, of_informed, sparse.eye_array(len(others))], format="csr")[back][:, back]
    kinds = np.arange(len(back)) + 2
    kinds[columns.fixed], kinds[columns.informed] = 0, 1

    def diagonalised(matrix: Sparse) -> Sparse:
        entries = (T.T @ matrix @ T).tocoo()
        kept = (entries.row == entries.col) | (kinds[entries.row] != kinds[entries.col])
        return sparse.csr_array((entries.data[kept], (entries.row[kept], entries.col[kept])), matrix.shape)

    parts = sorted(
        [last[last >= columns.size], columns.ridge, np.setdiff1d(last[last < columns.size], columns.ridge)], key=len
    )
    return _Stages(
        stages.basis.within(of_fixed, of_informed),
        [*early, np.concatenate(parts[::-1])],
        diagonalised(stages.information),
        diagonalised(stages.fixed),
        stages.coupling @ T,
        stages.score @ T,
        stages.prior_gradient @ T,
    )
