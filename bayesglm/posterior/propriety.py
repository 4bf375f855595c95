"""Refusing a posterior that has no finite integral.

A flat prior is harmless only if the likelihood falls fast enough in every direction that the prior leaves open.
Each function here names one way in which it may not. An exact fit is the other danger: the likelihood then grows
without limit as the dispersion falls to zero, so the posterior is improper, or else made by the prior alone.

A family states where its likelihood does not fall as constraints (A, E) on a block of rows: it never falls along a
direction d of the coefficients with A d ≥ 0 and E d = 0. Passing these tests does not prove propriety.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.linalg import orth

from ..classical.marginal import Mode
from ..classical.separation import Constraints, unbounded_directions
from ..compute.arrays import Array
from ..compute.blocks import Block, Blocks, joined
from ..errors import ExactFit, InputError, listing
from ..linalg.qr import echelon
from ..linalg.sparse_columns import LevelColumns
from ..priors import Flat
from ..terms.constant import Constant
from ..terms.group import GroupTerm
from .specification import Specification

REMEDY = "Leave out Flat() to get the weak default, or give a proper prior such as Normal(0, 10)."

NO_SHARE = 1e-6  # a coefficient with less than this share of a direction is in it only by rounding
NO_SQUARED_SHARE = 1e-14  # the same for a sum of squared shares, whose rounding is about 1e-16
MOST_JOINT_SDS = 3  # in a set that is tested, since the sets of many sds are too numerous
MOST_LEVELS_SEPARATED = 300  # whose separation is tested beside the flat coefficients', by a dense linear programme
LEAST_DISPERSION = 1e-10  # beside that of the fit without effects; below it, rounding swamps the marginal density


def refuse_improper(spec: Specification) -> None:
    if spec.layout.shrinkage and not any(isinstance(prior, Flat) for prior in spec.layout.priors.values()):
        # Its columns may well fit every row, and need have no classical estimate. Only rows beyond their rank matter.
        for constant in spec.layout.constants:
            if constant.parameter.dispersion_power and spec.basis.total_weight > spec.basis.rank:
                _refuse_exact_fit(spec, constant)
        return
    flat = np.array([isinstance(prior, Flat) for prior in spec.layout.common.column_priors])
    if flat.any():
        _refuse_flat_coefficients(spec, flat)
    for constant in spec.layout.constants:
        _refuse_exact_fit(spec, constant)
        if isinstance(constant.prior, Flat):
            _refuse_flat_constant(spec, constant, int(flat.sum()))
    if spec.layout.cutpoints and isinstance(spec.layout.cutpoints.prior, Flat) and spec.estimate.obstacle:
        raise InputError(f"With flat priors on the cutpoints no class may be empty or separated. {REMEDY}")
    _refuse_flat_sds(spec, flat)


# Flat priors on the common coefficients. `flat` marks their columns.


def _refuse_flat_coefficients(spec: Specification, flat: Array) -> None:
    def refuse(terms: list[str], cause: str) -> None:
        if terms:
            raise InputError(f"With flat priors the posterior is improper: {cause} {listing(terms, 10)}. {REMEDY}")

    family = spec.regression.family
    if len(spec.basis.aliased):
        refuse(_aliased_among_themselves(spec, flat), "linear dependence (aliasing) leaves no limit on")
    if not family.exponential:
        owners = [own.parameter for own in spec.regression.linear_predictors for _ in own.columns]
        levelling = [p.name for p in family.modelled if p.levels_off] + [""] * (family.plateau is not None)
        labels_where = spec.layout.common.labels_where
        refuse(labels_where(flat & np.isin([owners], levelling)), "the likelihood levels off, and so puts no limit on")
        refuse(labels_where(flat & spec.estimate.separated), "the outcome is separated by")
        return
    # A Gaussian likelihood under the log link, for one, tends to a positive constant as η falls: its side is −1.
    if (side := family.plateau) is not None:

        def towards_the_plateau(block: Block) -> tuple[Array, Array]:
            """No row's linear predictor may move away from that side, and none need stay still."""
            return side * block.X, block.X[:0]

        cause = f"the likelihood of {family} levels off, and so puts no limit on"
        refuse(_free_to_run_off(spec, flat, towards_the_plateau), cause)
    if spec.estimate.unbounded.size:
        refuse(_free_to_run_off(spec, flat, family.recession), "the outcome is separated by")


def _aliased_among_themselves(spec: Specification, flat: Array) -> list[str]:
    """The flat coefficients in any direction that changes no prediction, and moves nothing with a proper prior."""
    common = spec.layout.common
    null_directions = np.linalg.qr(common.from_beta @ spec.basis.null_space)[0]
    under_proper_priors = null_directions[~common.by_coordinate(flat, False)]
    squared_shares, combinations = np.linalg.eigh(under_proper_priors.T @ under_proper_priors)
    unlimited = null_directions @ combinations[:, squared_shares < NO_SQUARED_SHARE]
    return common.labels_where(np.abs(unlimited[: len(flat)].T) > NO_SHARE)


def _free_to_run_off(spec: Specification, flat: Array, constraints: Constraints) -> list[str]:
    """The flat coefficients in any direction that meets the constraints, with all the other coefficients held."""
    common = spec.layout.common
    Q, R = _flat_columns(spec, flat)

    def on_flat_columns(block: Block) -> tuple[Array, Array]:
        return constraints(replace(block, X=block.X @ Q))

    directions = unbounded_directions(spec.basis.rows, on_flat_columns, spec.regression.family.predictors * len(R))
    for_one_predictor = directions.T.reshape(-1, len(R))
    moves = np.zeros((len(for_one_predictor), len(flat)))
    moves[:, flat] = np.abs(np.linalg.solve(R, for_one_predictor.T).T)
    return common.labels_where(moves > NO_SHARE * moves.max(initial=0))


def _flat_columns(spec: Specification, flat: Array) -> tuple[Array, Array]:
    """The QR factors of the flat coefficients' columns, written in the design's orthonormal basis."""
    return np.linalg.qr((spec.basis.R @ spec.layout.common.to_beta)[:, np.flatnonzero(flat)])


# Sigma or shape.


def _refuse_exact_fit(spec: Specification, constant: Constant) -> None:
    if spec.estimate.exact and spec.estimate.residual_df > 0:
        raise ExactFit(
            f"The formula fits {spec.regression.response.expression.label} exactly, which leaves nothing to "
            f"estimate {constant.name} from. Check that the response is not constant or among the predictors, and that "
            f"no rows are repeated by mistake; or give a known {constant.name} as prior_aux=Fixed(value)."
        )


def refuse_exact_fit_by_effects(spec: Specification, mode: Mode) -> None:
    """This shows only in the search for the mode, whose dispersion then collapses."""
    without_effects, _ = spec.start
    log_dispersion_ratio = (mode.theta - without_effects) @ spec.layout.dispersion_powers
    if spec.layout.penalised and log_dispersion_ratio < np.log(LEAST_DISPERSION):
        raise InputError(
            f"The effects fit {spec.regression.response.expression.label} exactly or nearly so, which leaves nothing "
            f"to estimate {spec.layout.constants[0].name} from. If it is constant within levels, keep one row for "
            "each; or give prior_aux=Fixed(value)."
        )


def _refuse_flat_constant(spec: Specification, constant: Constant, flat_count: int) -> None:
    """The dispersion is the parameter to a power: 2 for sigma, −1 for a gamma's shape, 0 for a negative binomial's."""
    power, rows = constant.parameter.dispersion_power, spec.basis.total_weight
    if not power:
        raise InputError(
            f"Flat() on the {spec.regression.family.name} {constant.name} gives an improper posterior, since the "
            "likelihood levels off as it grows. Leave out prior_aux, or give a proper prior such as Gamma(2, 0.1)."
        )
    # As sigma grows, the likelihood falls as sigma^−(rows − flat coefficients), and needs a power above 1. As a
    # shape grows, it falls only through the residuals, so there must be some.
    bounded_above = rows - flat_count > 1 if power > 0 else spec.estimate.residual_df > 0
    if not bounded_above:
        raise InputError(
            f"Flat() on {constant.name} gives an improper posterior: {rows:,.0f} rows are too few for "
            f"{len(spec.regression.terms)} coefficients. Leave out prior_aux, or give a proper prior."
        )


# Flat priors on the sds of penalised terms.


def _refuse_flat_sds(spec: Specification, flat: Array) -> None:
    """Let any set of the flat sds, with a flat sigma or without, grow together in proportion to r.

    The priors' mass then grows as r^(the size of the set), so the likelihood must fall as a higher power of r (Hobert
    and Casella 1996). It falls as 1/r for each dimension that the informative levels span, less one for each that the
    flat coefficients span too. For example, a flat intercept takes up one level, so one flat sd needs three.
    """
    terms = [term for term in spec.layout.penalised if isinstance(term, GroupTerm) and term.flat_sds]
    if not terms:
        return
    block = joined(spec.basis.rows, "A group term")
    flat_sds = [(name, term.columns(block), j) for term in terms for j, name in term.flat_sds.items()]
    if not spec.regression.family.exponential:
        raise InputError(
            f"Flat() on the sd of {flat_sds[0][0]} may give an improper posterior, and that is tested only for "
            "exponential families with one formula. Leave out prior_group, or give a proper prior."
        )
    block = replace(block, X=block.X @ _flat_columns(spec, flat)[0])
    with_sigma = any(isinstance(c.prior, Flat) and c.parameter.dispersion_power > 0 for c in spec.layout.constants)
    if with_sigma and spec.basis.total_weight - flat.sum() <= len(flat_sds) + 1:
        _refuse_sds(["sigma", *(name for name, *_ in flat_sds)], f"{spec.basis.total_weight:,.0f} rows")

    doubtful = []  # a column with more levels than this would bound any set by itself
    for name, columns, j in flat_sds:
        levels = _informative_levels(spec, block, columns, j)
        if len(levels) <= flat.sum() + len(flat_sds):
            doubtful.append((name, columns.values[:, j, None] * (columns.codes[:, None] == levels)))
    for size in range(1, min(len(doubtful), MOST_JOINT_SDS) + 1):
        for names, parts in (zip(*chosen, strict=True) for chosen in combinations(doubtful, size)):
            Z = np.hstack(parts)
            informative_rows = Z.any(axis=1)
            X = block.X[informative_rows]
            if _rank(np.hstack([X, Z[informative_rows]])) - _rank(X) <= size:
                _refuse_sds(names, f"{Z.shape[1]} informative levels")


def _refuse_sds(names: Iterable[str], evidence: str) -> None:
    raise InputError(
        f"Flat() on the sd of {' and '.join(dict.fromkeys(names))} gives an improper posterior: {evidence} are "
        "too few. Leave out prior_group, or give a proper prior."
    )


def _rank(columns: Array) -> int:
    return len(echelon(columns).kept) if columns.size else 0


def _informative_levels(spec: Specification, block: Block, columns: LevelColumns, j: int) -> Array:
    """The levels whose effect in column j cannot run off without lowering the likelihood.

    A level with only successes is not one. To find them, the family is asked for its constraints on a single column
    whose value is each row's level, counted from 1, with the sign of the real column. `block` has the flat columns.
    """
    signed_levels = (columns.codes + 1) * np.sign(columns.values[:, j])
    inequalities, equalities = spec.regression.family.recession(replace(block, X=signed_levels[:, None]))
    one_sided, two_sided = (part[:, columns.predictors[j]] for part in (inequalities, equalities))
    cannot_fall = np.union1d(one_sided[one_sided > 0], np.abs(two_sided))
    cannot_rise = np.union1d(-one_sided[one_sided < 0], np.abs(two_sided))
    levels = np.intersect1d(cannot_fall, cannot_rise).astype(int) - 1
    levels = levels[levels >= 0]
    if one_sided.size and block.X.size and columns.levels <= MOST_LEVELS_SEPARATED:
        return np.intersect1d(levels, columns.codes[~_separated_rows(spec, block, columns, j)])
    return levels


def _separated_rows(spec: Specification, block: Block, columns: LevelColumns, j: int) -> Array:
    """The rows that the flat coefficients and column j's effects, running off together, can predict perfectly."""
    Z = columns.values[:, j, None] * (columns.codes[:, None] == np.arange(columns.levels))
    Q, predictors = orth(np.hstack([block.X, Z])), spec.regression.family.predictors
    rows = Blocks([replace(block, X=Q)])
    directions = unbounded_directions(rows, spec.regression.family.recession, predictors * Q.shape[1])
    moves = Q @ directions.reshape(predictors, Q.shape[1], -1)[columns.predictors[j]]
    return np.linalg.norm(moves, axis=1) > NO_SHARE
