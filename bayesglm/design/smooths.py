"""Smooths, with the bases that they learn from the training rows. A `by` factor makes one for each of its levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array, starts_of_runs
from ..compute.blocks import Blocks, Membership
from ..compute.limits import check_memory
from ..errors import InputError, warn
from .encoder import Encoder
from .expression import Expression
from .formula import Formula, variables_of
from .matern import Matern
from .smooth_call import SmoothCall
from .tensor import Tensor
from .thin_plate import ThinPlate

MOST_COLUMNS = 2000  # of all the smooths; their coefficients are factored as one dense matrix
MOST_POINTS = 20_000  # over which a basis is standardised. That fixes only the origin and unit of its coefficients.
MOST_SPREAD_RATIO = 10  # between a surface's two variables. Beyond it, the basis can hardly bend along the narrower.
FIRST_COMPONENTS = 60  # of a Gaussian process, before its length is known
BASES: dict[str, Any] = {"s": ThinPlate, "te": Tensor, "gp": Matern}


@dataclass(frozen=True)
class Smooth:
    call: SmoothCall
    encoder: Encoder  # for the values of its variables
    level: int | None  # among those of its `by` factor
    basis: ThinPlate | Tensor | Matern
    extent: Array  # the least and greatest value of each variable
    by_size: float  # the root mean square of a numeric `by`
    could_grow: bool  # whether the rows have enough distinct values for a greater k

    @property
    def name(self) -> str:
        by = self.call.by
        if by is None or self.level is None:
            return self.call.name
        return f"{self.call.name}[{(self.encoder.codings[by.label].levels or ())[self.level]}]"

    @property
    def width(self) -> int:
        return self.basis.width

    def points(self, frame: pd.DataFrame) -> Array:
        return _points(self.call, self.encoder, frame)

    def multipliers(self, frame: pd.DataFrame) -> Array:
        """Ones; or whether each row is in its level; or a numeric `by`, in units of its size."""
        if self.call.by is None:
            return np.ones(len(frame))
        values = self.encoder.value(self.call.by, frame)
        return values[0] / self.by_size if self.level is None else (values == self.level).astype(float)

    def distinct_points(self, frame: pd.DataFrame, weights: Array) -> tuple[Array, Array]:
        """Those of the rows that it reaches, and the weight at each."""
        weights = weights * self.multipliers(frame) ** 2
        return _distinct(self.points(frame)[weights > 0], weights[weights > 0])

    def membership(self, frame: pd.DataFrame) -> Membership:
        """To the engine, a smooth is a group with one level."""
        multipliers, values = self.multipliers(frame), np.zeros((len(frame), self.width))
        used = multipliers != 0
        values[used] = self.basis.columns(self.points(frame)[used]) * multipliers[used, None]
        return Membership(np.zeros(len(frame), np.int64), values)

    def outside(self, frame: pd.DataFrame) -> Array:
        """The rows beyond those that it was fitted to. A cycle has none, and a Gaussian process goes on for ever."""
        points, (least, greatest) = self.points(frame), self.extent
        beyond = ((points < least) | (points > greatest)).any(axis=1)
        return beyond & (self.multipliers(frame) != 0) & (self.call.period is None and self.call.kind != "gp")

    def saved(self, formula: Formula) -> dict[str, Any]:
        basis = self.basis.saved()
        own = {"level": self.level, "by_size": self.by_size, "could_grow": self.could_grow}
        return own | {"call": formula.smooths.index(self.call), "basis": basis, "extent": self.extent.tolist()}

    @classmethod
    def restored(cls, formula: Formula, encoder: Encoder, saved: dict[str, Any]) -> "Smooth":
        call = formula.smooths[saved["call"]]
        return cls(
            call=call,
            encoder=encoder,
            level=saved["level"],
            basis=BASES[call.kind].restored(saved["basis"]),
            extent=np.array(saved["extent"]),
            by_size=saved["by_size"],
            could_grow=saved["could_grow"],
        )


def _points(call: SmoothCall, encoder: Encoder, frame: pd.DataFrame) -> Array:
    return np.column_stack([encoder.evaluator.numbers(argument, frame) for argument in call.arguments])


def learn_smooths(
    formula: Formula, encoder: Encoder, frames: Blocks[pd.DataFrame], weights: str | None
) -> tuple[Smooth, ...]:
    if not formula.smooths:
        return ()
    (frame,) = frames.gather("A smooth")
    for call in formula.smooths:
        _check_variables(call, formula, encoder)
    levels = [_levels_with_curves(call, encoder) for call in formula.smooths]
    columns = sum(_first_width(call) * len(own) for call, own in zip(formula.smooths, levels, strict=True))
    if columns > MOST_COLUMNS:
        raise InputError(
            f"The smooths have {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Lower k, or drop a by=."
        )
    check_memory(4 * 8 * len(frame) * columns, f"Smooths of {len(frame):,} rows and {columns:,} columns", "Lower k.")
    counts = frame[weights].to_numpy(float) if weights else np.ones(len(frame))
    for call in formula.smooths:
        _check_spreads(call, _points(call, encoder, frame), counts)
    pairs = zip(formula.smooths, levels, strict=True)
    return tuple(_learnt(call, level, formula, encoder, frame, counts) for call, own in pairs for level in own)


def _first_width(call: SmoothCall) -> int:
    return {"s": call.k, "te": call.k**2, "gp": min(call.k, FIRST_COMPONENTS)}[call.kind]


def _levels_with_curves(call: SmoothCall, encoder: Encoder) -> Sequence[int | None]:
    """As in mgcv, the first level of an ordered factor has none: the others' curves are differences from its own."""
    coding = encoder.codings[call.by.label] if call.by else None
    if coding is None or coding.levels is None:
        return [None]
    return range(1 if coding.ordered else 0, len(coding.levels))


def _check_spreads(call: SmoothCall, points: Array, counts: Array) -> None:
    """A surface is as smooth in one direction as in another, so its two variables must be in like units."""
    centred = points - np.average(points, axis=0, weights=counts)
    sds = np.sqrt(np.average(centred**2, axis=0, weights=counts))
    if call.kind != "te" and np.ptp(points, axis=0).all() and sds.max() > MOST_SPREAD_RATIO * sds.min():
        scaled = ", ".join(f"scale({argument.as_typed})" for argument in call.arguments)
        raise InputError(
            f"{call.name} takes a step in one variable to be like the same step in the other, but their sds are "
            f"{sds[0]:.3g} and {sds[1]:.3g}. Write {call.kind}({scaled}), or use te()."
        )


def _check_variables(call: SmoothCall, formula: Formula, encoder: Encoder) -> None:
    terms = formula.terms_of(call.parameter)
    for factor in call.factors:
        coding = encoder.codings[factor.label]
        if coding.fields or (coding.levels and factor is not call.by):
            raise InputError(
                f"In {call.name}, {factor.label} must be one column of numbers. For labels, write {factor.as_typed} or "
                f"(1 | {factor.as_typed}); for a curve in each level, s(x, by={factor.as_typed})."
            )
    for argument in call.arguments if call.period is None and call.by is None and call.kind != "gp" else ():
        if (argument,) in terms:
            raise InputError(
                f"{call.name} already has a straight line in {argument.label}. Remove the term {argument.as_typed}."
            )
    if call.by and encoder.codings[call.by.label].ordered:
        _check_first_level(call, call.by, formula)
    if call.by and encoder.codings[call.by.label].levels and call.kind != "gp":
        has_own_level = (call.by,) in terms or any(bar.by == (call.by,) for bar in formula.bars)
        if not has_own_level and not any(call.by.variables == f.variables for term in terms for f in term):
            warn(f"The curves of {call.name} are centred, so they all have the same mean. Add + {call.by.as_typed}.")


def _check_first_level(call: SmoothCall, by: Expression, formula: Formula) -> None:
    """With no curve for the others to differ from, the first level of an ordered factor would be held flat."""
    shared = [f for term in formula.terms_of(call.parameter) for f in term]
    shared += [
        f for other in formula.smooths if other.parameter == call.parameter and not other.by for f in other.arguments
    ]
    if not set(variables_of(call.arguments)) & set(variables_of(shared)):
        inside = ", ".join(argument.as_typed for argument in call.arguments)
        raise InputError(
            f"{by.label} is ordered, so as in mgcv {call.name} has no curve for its first level, and the others are "
            f"differences from that. Add + s({inside}) for the first level's curve. Or for a curve of its own in "
            f"each level, write by=C({by.as_typed})."
        )


def _learnt(
    call: SmoothCall, level: int | None, formula: Formula, encoder: Encoder, frame: pd.DataFrame, counts: Array
) -> Smooth:
    points, by_size, centred, where = _points(call, encoder, frame), 1.0, True, ""
    if call.by and level is not None:
        levels = encoder.codings[call.by.label].levels or ()
        own = encoder.value(call.by, frame) == level
        points, counts, where = points[own], counts[own], f" where {call.by.label} is {levels[level]!r}"
    elif call.by:  # A varying coefficient has a level of its own, unless the formula already gives it one.
        by_size = float(np.sqrt(np.average(encoder.evaluator.numbers(call.by, frame) ** 2, weights=counts))) or 1.0
        centred = (call.by,) in formula.terms_of(call.parameter)

    distinct, counts = _distinct(points % call.period if call.period else points, counts)
    flat = points.shape[1] == 2 and len(distinct) > 2 and np.linalg.matrix_rank(distinct - distinct.mean(axis=0)) < 2
    if len(distinct) < points.shape[1] + 2 or flat:
        cause = "its points lie on one line" if flat else f"it has only {len(distinct)} distinct values"
        raise InputError(f"{call.name} cannot bend, since {cause}{where}. Use a plain term instead.")
    extent = np.array([points.min(axis=0), points.max(axis=0)])
    basis = _basis(call, distinct, counts, centred)
    return Smooth(call, encoder, level, basis, extent, by_size, len(distinct) > call.k)


def _basis(call: SmoothCall, distinct: Array, counts: Array, centred: bool) -> ThinPlate | Tensor | Matern:
    if call.kind == "gp":
        return Matern.on(distinct, counts, _first_width(call))
    if call.kind == "s":
        basis = ThinPlate.on(distinct, min(call.k, len(distinct)), call.period)
        return basis.standardised(*_representative(distinct, counts), centred)
    for argument, values in zip(call.arguments, distinct.T, strict=True):
        if len(np.unique(values)) < 3:
            raise InputError(f"{call.name} cannot bend along {argument.label}, which has only two values. Use by=.")
    return Tensor.on(*_representative(distinct, counts), call.k, centred)


def _distinct(points: Array, counts: Array) -> tuple[Array, Array]:
    """The distinct points in sorted order, and the count at each. What follows cannot depend on the order of rows."""
    order = np.lexsort(points.T[::-1])
    points = points[order]
    firsts = starts_of_runs(points)
    return points[firsts], np.add.reduceat(counts[order], firsts)


def _representative(distinct: Array, counts: Array) -> tuple[Array, Array]:
    """The points and their counts, or a sample of them. It is random, since a stride can fall in with a grid."""
    if len(distinct) <= MOST_POINTS:
        return distinct, counts
    drawn = np.random.default_rng(0).multinomial(MOST_POINTS, counts / counts.sum())
    return distinct[drawn > 0], drawn[drawn > 0]
