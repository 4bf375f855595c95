"""Weak default priors that do not depend on the units or origin of any variable."""

import numpy as np
from scipy.linalg import solve_triangular

from ..classical.start import NullFit
from ..compute.arrays import Array
from ..design.build import Regression
from ..design.formula import Term, variables_of
from ..linalg.qr import RANK_TOLERANCE, Factored, echelon
from ..priors import LKJ, Exponential, ExponentialCV, Normal
from ..priors.distributions import Positive
from ..terms.in_force import GroupPriors, Priors
from ..terms.requested import Request, aux_prior, coefficient_priors, correlation_priors, group_sd_priors

WIDTH = 2.5


def priors_in_force(request: Request, regression: Regression, basis: Factored, null: NullFit) -> Priors:
    """The user's priors, with the defaults filled in."""
    given, intercept = coefficient_priors(request, regression), regression.formula.intercept
    default = np.array([prior is None for prior in given])
    order, to_residuals = _residualising(regression, basis)
    spread = _spreads(basis, to_residuals, intercept)

    s = null.link_scale if intercept else np.hypot(null.link_scale, np.abs(null.intercept).max())
    gaps = np.array([column.gap for column in regression.encoder.columns])
    scales = WIDTH * s / np.where(gaps > 0, gaps, spread)
    location = null.intercept[0] if regression.categories is None else null.intercept
    priors = [prior or Normal(location if intercept and j == 0 else 0, scales[j]) for j, prior in enumerate(given)]

    # A default prior is on the coefficient of a residual column, and the user's on the coefficient itself.
    on_residual = default.copy()
    on_residual[0] |= intercept and request.center
    from_beta = np.where(on_residual[:, None], _inverse(to_residuals, order), np.eye(len(given)))
    unit = s / spread
    return Priors(
        coefficients=tuple(priors),
        default=default,
        unit=unit,
        to_beta=_inverse(from_beta, order) * unit,
        from_beta=from_beta / unit[:, None],
        predictors=regression.family.predictors,
        centred=bool(intercept and on_residual[0]),
        aux=aux_prior(request, regression) or _default_aux(regression, null),
        groups=_group_priors(request, regression, basis, null),
    )


def _group_priors(request: Request, regression: Regression, basis: Factored, null: NullFit) -> tuple[GroupPriors, ...]:
    priors = []
    given = zip(group_sd_priors(request, regression), correlation_priors(request, regression), strict=True)
    for index, (sds, cor) in enumerate(given):
        means, spreads = group_moments(basis, index)
        unit = null.link_scale / np.select([spreads > 0, means != 0], [spreads, np.abs(means)], 1)
        sds_in_force = tuple(sd or Exponential(1 / size) for sd, size in zip(sds, unit, strict=True))
        priors.append(GroupPriors(sds_in_force, cor or LKJ(2), tuple(unit.tolist())))
    return tuple(priors)


def group_moments(basis: Factored, index: int) -> tuple[Array, Array]:
    """The mean and sd of each column that varies by a group."""
    means = basis.rows.sum(lambda b: b.weights @ b.groups[index].values, threaded=False) / basis.total_weight
    squares = basis.rows.sum(lambda b: b.weights @ (b.groups[index].values - means) ** 2, threaded=False)
    sds = np.sqrt(squares / max(basis.total_weight - 1, 1))
    return means, np.where(sds > RANK_TOLERANCE * np.abs(means), sds, 0)


def _simplicity(term: Term) -> tuple[object, ...]:
    """An order of terms that is the same however the formula lists them: x, I(x**2), x:g, I(x**2):g."""
    labels = sorted(factor.label for factor in term)
    transformed = sum(not factor.is_column for factor in term)
    return len(variables_of(term)), len(term), transformed, sum(map(len, labels)), labels


def _residualising(regression: Regression, basis: Factored) -> tuple[Array, Array]:
    """An order of the columns, and T, unit triangular in that order, such that X T holds the residuals z.

    A column's z is what is left after projecting out the simpler terms made of its variables or some of them.
    """
    members: dict[Term, list[int]] = {}
    for j, column in enumerate(regression.encoder.columns):
        members.setdefault(column.term, []).append(j)
    terms = sorted(members, key=_simplicity)
    variables = [set(variables_of(term)) for term in terms]
    T = np.eye(basis.R.shape[1])
    for position, term in enumerate(terms):
        parents = [j for t in range(position) if variables[t] <= variables[position] for j in members[terms[t]]]
        if parents == [0] and regression.formula.intercept:
            T[0, members[term]] = -basis.means[members[term]]
        elif parents:
            reduced = echelon(basis.R[:, parents + members[term]])
            rank = np.sum(reduced.kept < len(parents))
            projection = reduced.inverse[: len(parents), :rank] @ reduced.R[:rank, len(parents) :]
            T[np.ix_(parents, members[term])] = -projection
    return np.concatenate([members[term] for term in terms]), T


def _spreads(basis: Factored, to_residuals: Array, intercept: bool) -> Array:
    """The sd of each z, or its root mean square without an intercept; else the column's own size, or 1."""
    sizes = np.linalg.norm(basis.R, axis=0)
    residual = np.linalg.norm(basis.R @ to_residuals, axis=0)
    about_mean = np.linalg.norm(basis.R[int(intercept) :], axis=0)
    root_count = np.sqrt(max(basis.total_weight - intercept, 1))
    spread = np.select(
        [residual > RANK_TOLERANCE * (sizes @ np.abs(to_residuals)), about_mean > RANK_TOLERANCE * sizes],
        [residual / root_count, about_mean / root_count],
        np.where(sizes > 0, sizes / np.sqrt(basis.total_weight), 1),
    )
    spread[: int(intercept)] = 1
    return spread


def _inverse(T: Array, order: Array) -> Array:
    ordered = np.ix_(order, order)
    inverse = np.empty_like(T)
    inverse[ordered] = solve_triangular(T[ordered], np.eye(len(T)), unit_diagonal=True)
    return inverse


def _default_aux(regression: Regression, null: NullFit) -> Positive | None:
    if regression.family.aux_name == "sigma":
        return Exponential(1 / null.sd)
    return ExponentialCV(1, regression.family.shape_unit(null.mean)) if regression.family.aux_name else None
