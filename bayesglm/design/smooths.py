"""Smooths, with the bases that they learn from the training rows. A `by` factor makes one for each of its levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks, Membership
from ..compute.limits import check_memory
from ..errors import InputError, warn
from .encoder import Encoder, level_codes
from .formula import Formula
from .smooth_call import SmoothCall
from .thin_plate import ThinPlate

MOST_COLUMNS = 2000  # of all the smooths; their coefficients are factored as one dense matrix
MOST_ROWS = 20_000  # over which a basis is standardised. That fixes only the origin and unit of its coefficients.


@dataclass(frozen=True)
class Smooth:
    call: SmoothCall
    encoder: Encoder  # for the values of its variables
    level: int | None  # among those of its `by` factor
    basis: ThinPlate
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
        return self.basis.transform.shape[1]

    def points(self, frame: pd.DataFrame) -> Array:
        return _points(self.call, self.encoder, frame)

    def multipliers(self, frame: pd.DataFrame) -> Array:
        """Ones; or whether each row is in its level; or a numeric `by`, in units of its size."""
        if self.call.by is None:
            return np.ones(len(frame))
        values = self.encoder.value(self.call.by, frame)
        return values[0] / self.by_size if self.level is None else (values == self.level).astype(float)

    def membership(self, frame: pd.DataFrame) -> Membership:
        """To the engine, a smooth is a group with one level."""
        multipliers, values = self.multipliers(frame), np.zeros((len(frame), self.width))
        used = multipliers != 0
        values[used] = self.basis.columns(self.points(frame)[used]) * multipliers[used, None]
        return Membership(np.zeros(len(frame), np.int64), values)

    def outside(self, frame: pd.DataFrame) -> Array:
        """The rows beyond those that it was fitted to. A cycle has none."""
        points = self.points(frame)
        beyond = ((points < self.extent[0]) | (points > self.extent[1])).any(axis=1)
        return beyond & (self.multipliers(frame) != 0) & (self.call.period is None)

    def saved(self, formula: Formula) -> dict[str, Any]:
        basis = {name: np.asarray(value).tolist() for name, value in vars(self.basis).items()}
        own = {"level": self.level, "by_size": self.by_size, "could_grow": self.could_grow}
        return own | {"call": formula.smooths.index(self.call), "basis": basis, "extent": self.extent.tolist()}

    @classmethod
    def restored(cls, formula: Formula, encoder: Encoder, saved: dict[str, Any]) -> "Smooth":
        basis: Any = {
            name: np.array(value, float) if isinstance(value, list) else value for name, value in saved["basis"].items()
        }
        own = saved["by_size"], saved["could_grow"]
        return cls(
            formula.smooths[saved["call"]], encoder, saved["level"], ThinPlate(**basis), np.array(saved["extent"]), *own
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
    levels = [range(len(encoder.codings[call.by.label].levels or ())) if call.by else () for call in formula.smooths]
    columns = sum(call.k * max(len(own), 1) for call, own in zip(formula.smooths, levels, strict=True))
    if columns > MOST_COLUMNS:
        raise InputError(
            f"The smooths have {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Lower k, or drop a by=."
        )
    check_memory(4 * 8 * len(frame) * columns, f"Smooths of {len(frame):,} rows and {columns:,} columns", "Lower k.")
    counts = frame[weights].to_numpy(float) if weights else np.ones(len(frame))
    pairs = zip(formula.smooths, levels, strict=True)
    return tuple(
        _learnt(call, level, formula, encoder, frame, counts) for call, own in pairs for level in own or [None]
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
    for argument in call.arguments if call.period is None and call.by is None else ():
        if (argument,) in terms:
            raise InputError(
                f"{call.name} already has a straight line in {argument.label}. Remove the term {argument.as_typed}."
            )
    if call.by and encoder.codings[call.by.label].levels:
        has_own_level = (call.by,) in terms or any(bar.by == (call.by,) for bar in formula.bars)
        if not has_own_level and not any(call.by.variables == f.variables for term in terms for f in term):
            warn(f"The curves of {call.name} are centred, so they all have the same mean. Add + {call.by.as_typed}.")


def _learnt(
    call: SmoothCall, level: int | None, formula: Formula, encoder: Encoder, frame: pd.DataFrame, counts: Array
) -> Smooth:
    points, by_size, centred, where = _points(call, encoder, frame), 1.0, True, ""
    if call.by and level is not None:
        levels = encoder.codings[call.by.label].levels or ()
        own = level_codes(call.by.label, encoder.evaluator.value(call.by, frame), levels) == level
        points, counts, where = points[own], counts[own], f" where {call.by.label} is {levels[level]!r}"
    elif call.by:  # A varying coefficient has a level of its own, unless the formula already gives it one.
        by_size = float(np.sqrt(np.average(encoder.evaluator.numbers(call.by, frame) ** 2, weights=counts))) or 1.0
        centred = (call.by,) in formula.terms_of(call.parameter)

    reduced = points % call.period if call.period else points
    distinct = np.unique(reduced)[:, None] if points.shape[1] == 1 else np.unique(reduced, axis=0)
    flat = points.shape[1] == 2 and len(distinct) > 2 and np.linalg.matrix_rank(distinct - distinct.mean(axis=0)) < 2
    if len(distinct) < points.shape[1] + 2 or flat:
        cause = "its points lie on one line" if flat else f"it has only {len(distinct)} distinct values"
        raise InputError(f"{call.name} cannot bend, since {cause}{where}. Use a plain term instead.")
    sample = slice(None, None, 1 + len(points) // MOST_ROWS)
    basis = ThinPlate.on(distinct, min(call.k, len(distinct)), call.period).standardised(
        points[sample], counts[sample], centred
    )
    extent = np.array([points.min(axis=0), points.max(axis=0)])
    return Smooth(call, encoder, level, basis, extent, by_size, len(distinct) > call.k)
