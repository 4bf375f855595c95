"""Weak default priors for the common coefficients, which depend on no unit, origin, reference level or order.

They are independent in a basis that is built in four steps.

1. Each piece of the formula is replaced by its residual on the simpler ones (`pieces.py`).
2. The levels of a factor become exchangeable, and numbers are standardised.
3. Each factor takes over what it explains of the smaller factors and of the numbers. Its prior is then on its levels'
   average linear predictors, and does not pull on a slope that varies between the levels, as it would in a panel.
4. The numbers are made orthonormal, which is Zellner's g-prior, so that collinear ones are not drawn together.

A link without units, such as the logit, has a natural size for the difference between two levels, which keeps a rare
level's prior from growing wide. Under other links the size comes from the response, and a rare level may lie far
outside that. So there the dummies are treated as numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..design.labels import kept_apart
from ..design.linear_predictor import LinearPredictor
from ..design.regression import Regression
from ..linalg.qr import Factored
from ..priors import Horseshoe, Normal
from ..priors.distributions import LocationScale
from ..priors.shrinkage import Shrinking
from .base import Scales
from .common import Common
from .pieces import Piece, inverse_in_order, pieces_of, residualising
from .standardising import Basis, Spreads
from .tweedie_units import ShapeUnits

WIDTH = 2.5  # of a default prior, in units of the link's scale for each sd of its column, as in rstanarm

type Given = LocationScale | Shrinking | None  # None asks for the default.


@dataclass(frozen=True)
class Predictor:
    """What the defaults need to know of one linear predictor."""

    columns: LinearPredictor
    factored: Factored
    level: Array  # its value in the intercept-only fit
    level_scale: float  # a natural unit for that
    scale: float  # and for changes in it
    unitless: bool  # whether its link has no units


@dataclass(frozen=True)
class FormulaPriors:
    """`Common`'s fields for one formula. Spare coordinates follow those that match its columns."""

    priors: list[LocationScale]
    default: Array
    symmetric: Array
    unit: Array
    basis: Basis
    names: list[str]
    centred: bool


def common_term(
    regression: Regression, priors: Sequence[Sequence[Given]], center: bool, scales: Scales, shape: ShapeUnits
) -> Common:
    """The common coefficients under each formula's priors, with the defaults filled in."""
    predictors = _predictors(regression, scales, shape)
    each = [_of_formula(predictor, given, center) for predictor, given in zip(predictors, priors, strict=True)]
    is_spare = np.concatenate([np.arange(len(own.names)) >= len(own.priors) for own in each])
    spares_last = np.argsort(is_spare, kind="stable")
    names = np.array([name for own in each for name in own.names], object)[spares_last].tolist()
    return Common(
        regression,
        column_priors=tuple(prior for own in each for prior in own.priors),
        default=np.concatenate([own.default for own in each]),
        symmetric=np.concatenate([own.symmetric for own in each]),
        unit=np.concatenate([own.unit for own in each]),
        to_beta=block_diag(*(own.basis.to_beta for own in each))[:, spares_last],
        from_beta=block_diag(*(own.basis.from_beta for own in each))[spares_last],
        own_names=tuple(kept_apart(names, names.__getitem__)) if is_spare.any() else (),
        centred=each[0].centred,
    )


def _predictors(regression: Regression, scales: Scales, shape: ShapeUnits) -> list[Predictor]:
    family, (mean, *others), (factored, *their_own) = (
        regression.family,
        regression.linear_predictors,
        scales.basis.parts,
    )
    level, their_levels = np.split(scales.intercept, [len(scales.intercept) - len(others)])
    level, scale = regression.axis.shown(level, 0), scales.link_scale
    predictors = [Predictor(mean, factored, level, scale, scale, family.link.unitless)]
    for parameter, columns, factored, level in zip(family.modelled, others, their_own, their_levels, strict=True):
        units = shape if parameter.name == "shape" else ShapeUnits()
        scale = scales.link_scale if columns.is_of_a_cutpoint else (parameter.prior_width or WIDTH) / WIDTH
        level_scale = float(np.hypot(scale, units.extra_sd / WIDTH))
        predictors.append(Predictor(columns, factored, level + units.shift, level_scale, scale, unitless=True))
    return predictors


def _of_formula(predictor: Predictor, given: Sequence[Given], center: bool) -> FormulaPriors:
    own, R, intercept = predictor.columns, predictor.factored.R, predictor.columns.intercept
    names = [own.label(column.name) for column in own.columns]
    default = np.array([prior is None for prior in given], bool)
    shrunk = np.array([isinstance(prior, Shrinking) for prior in given], bool)
    if not given:
        return FormulaPriors([], default, default, np.zeros(0), Basis(np.eye(0), np.eye(0)), names, False)

    # A default or shrinking prior is on the coefficient of a residual column, and the user's on the coefficient itself.
    pieces = pieces_of(own.encoder, without_intercept=own.centre is not None)
    to_residuals = residualising(pieces, R)
    on_residual = default | shrunk
    on_residual[0] |= intercept and center
    from_beta = np.where(on_residual[:, None], inverse_in_order(to_residuals, pieces), np.eye(len(given)))
    basis = Basis(inverse_in_order(from_beta, pieces), from_beta.copy())

    # Without an intercept, the slopes must also be able to reach the level of the response.
    reach = predictor.scale if intercept else np.hypot(predictor.level_scale, np.abs(predictor.level).max())
    spreads = Spreads(R, to_residuals, intercept, predictor.factored.total_weight)
    slopes = [piece for piece in pieces if piece.parts]
    factors = [piece for piece in slopes if predictor.unitless and piece.gap and default[piece.columns].any()]
    unit = np.full(len(given), predictor.level_scale)
    unit[int(intercept) :] = reach / spreads.by_column[int(intercept) :]
    basis.scale(unit)
    for piece in slopes:
        _make_exchangeable(basis, piece, piece in factors, default, shrunk, spreads, unit / reach)
    _decorrelate(basis, factors, default, R[int(intercept) :], spreads, reach, intercept)

    # What is shown of a default is the margin of its coefficient.
    unit[default] = np.linalg.norm(from_beta[default] @ basis.to_beta[:, default], axis=1)
    locations = [predictor.level if intercept and j == 0 else 0 for j in range(len(given))]
    priors = [
        # Before its scales multiply it, a shrunk slope is standard normal.
        Normal(0, unit[j]) if isinstance(prior, Shrinking) else prior or Normal(locations[j], WIDTH * unit[j])
        for j, prior in enumerate(given)
    ]
    for piece in slopes:
        if piece.has_spare_cells and all(isinstance(given[j], Horseshoe) for j in piece.columns):
            places = basis.spread_over_cells(piece)  # so that the reference level, too, has a local scale
            names += [""] * (len(basis.from_beta) - len(names))
            for place, name in zip(places, piece.cell_names, strict=True):
                names[place] = own.label(name)
    return FormulaPriors(priors, default, default | shrunk, unit, basis, names, bool(intercept and on_residual[0]))


def _make_exchangeable(
    basis: Basis, piece: Piece, is_factor: bool, default: Array, shrunk: Array, spreads: Spreads, per_sd: Array
) -> None:
    """The coordinates come in as slopes per sd. If the user has a prior for some levels, the rest stay independent."""
    columns = piece.columns
    if is_factor and not default[columns].all():
        columns = columns[default[columns]]
        basis.multiply(columns, np.diag(piece.gap * per_sd[columns]))
    elif is_factor:
        basis.multiply(columns, piece.gap * piece.exchangeable_root * per_sd[columns])
    elif len(columns) > 1 and (default[columns].all() or shrunk[columns].all()):
        basis.multiply(columns, spreads.standardising_root(piece) * per_sd[columns])


def _decorrelate(
    basis: Basis, factors: list[Piece], default: Array, R: Array, spreads: Spreads, reach: float, intercept: bool
) -> None:
    """Steps 3 and 4. R is that of the centred columns, and factors with as many cells as each other act together."""
    waiting = np.arange(len(default)) >= intercept
    for n_cells in sorted({piece.n_cells for piece in factors}, reverse=True):
        columns = np.concatenate([piece.columns for piece in factors if piece.n_cells == n_cells])
        columns = columns[default[columns]]
        waiting[columns] = False
        basis.project_out(columns, np.flatnonzero(waiting), R, given=~default)
    numbers = np.flatnonzero(waiting & default)
    if len(numbers):
        basis.whiten(numbers, R, spreads.sizes, reach * spreads.length)
        basis.project_out(numbers, np.flatnonzero(waiting & ~default), R, given=~default)
