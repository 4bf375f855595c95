"""Weak default priors for the common coefficients, which do not depend on the units or origin of any variable."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..design.formula import Term, variables_of
from ..design.linear_predictor import LinearPredictor
from ..design.regression import Regression
from ..linalg.qr import RANK_TOLERANCE, Factored, echelon, inverse_of_triangle
from ..priors import Normal
from ..priors.distributions import LocationScale
from ..priors.shrinkage import Shrinking
from .base import Scales
from .common import Common
from .requested import Request, coefficient_priors

WIDTH = 2.5  # of a default prior, in units of the link's scale for each sd of its column, as in rstanarm


def common_term(regression: Regression, request: Request, scales: Scales) -> Common:
    """The common coefficients under the user's priors, with the defaults filled in."""
    each, n_modelled = [], len(regression.family.modelled)
    of_mean, of_others = np.split(scales.intercept, [len(scales.intercept) - n_modelled])
    levels = [regression.axis.shown(of_mean, 0), *of_others]
    for own, given, basis, level in zip(
        regression.linear_predictors, coefficient_priors(request, regression), scales.basis.parts, levels, strict=True
    ):
        each.append(_of_formula(own, given, basis, level, 1.0 if own.parameter else scales.link_scale, request.center))
    priors, default, unit, to_beta, from_beta, centred = zip(*each, strict=True)
    return Common(
        regression,
        column_priors=tuple(prior for own in priors for prior in own),
        default=np.concatenate(default),
        unit=np.concatenate(unit),
        to_beta=block_diag(*to_beta),
        from_beta=block_diag(*from_beta),
        centred=centred[0],
    )


def _of_formula(
    own: LinearPredictor,
    given: list[LocationScale | Shrinking | None],
    basis: Factored,
    level: Any,
    link_scale: float,
    center: bool,
) -> tuple[Any, ...]:
    """`Common`'s fields for one formula's columns. `level` is the linear predictor of the fit without them."""
    intercept, default = own.intercept, np.array([prior is None for prior in given], bool)
    if not given:
        return [], default, np.zeros(0), np.eye(0), np.eye(0), False
    order, to_residuals = _residualising(own, basis)
    spread = _spreads(basis, to_residuals, intercept)

    # Without an intercept, the slopes must also be able to reach the level of the response.
    reach = link_scale if intercept else np.hypot(link_scale, np.abs(level).max())
    gaps = np.array([column.gap for column in own.columns])
    widths = WIDTH * reach / np.where(gaps > 0, gaps, spread)
    priors = [prior or Normal(level if intercept and j == 0 else 0, widths[j]) for j, prior in enumerate(given)]
    # Before its scales multiply it, a shrunk slope is standard normal in `scaled`.
    shrunk, unit = np.array([isinstance(prior, Shrinking) for prior in given]), reach / spread
    priors = [Normal(0, unit[j]) if shrunk[j] else prior for j, prior in enumerate(priors)]

    # A default or shrinking prior is on the coefficient of a residual column, and the user's on the coefficient itself.
    on_residual = default | shrunk
    on_residual[0] |= intercept and center
    from_beta = np.where(on_residual[:, None], _inverse(to_residuals, order), np.eye(len(given)))
    centred = bool(intercept and on_residual[0])
    return priors, default, unit, _inverse(from_beta, order) * unit, from_beta / unit[:, None], centred


def _simplicity(term: Term) -> tuple[object, ...]:
    """An order of terms that is the same however the formula lists them: x, I(x**2), x:g, I(x**2):g."""
    labels = sorted(factor.label for factor in term)
    transformed = sum(not factor.is_column for factor in term)
    return len(variables_of(term)), len(term), transformed, sum(map(len, labels)), labels


def _residualising(own: LinearPredictor, basis: Factored) -> tuple[Array, Array]:
    """An order of the columns, and T, unit triangular in that order, such that X T holds the residuals z.

    A column's z is what is left after projecting out the simpler terms made of its variables or some of them.
    """
    members: dict[Term, list[int]] = {}
    for j, column in enumerate(own.columns):
        members.setdefault(column.term, []).append(j)
    terms = sorted(members, key=_simplicity)
    variables = [set(variables_of(term)) for term in terms]
    T = np.eye(basis.R.shape[1])
    for position, term in enumerate(terms):
        parents = [j for t in range(position) if variables[t] <= variables[position] for j in members[terms[t]]]
        if parents == [0] and own.intercept:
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
    inverse[ordered] = inverse_of_triangle(T[ordered])
    return inverse
