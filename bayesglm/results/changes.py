"""What it means to change each variable: a derivative, or a move from one value to another."""

import ast
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.moments import Moments
from ..design.build import Regression
from ..design.encoder import categorical_options
from ..design.expression import Column, Expression, column, function_name
from ..design.formula import variables_of
from ..design.survey import Labels, labels_in, merged_levels
from .slopes import slopes
from .weighting import cases, quantile

STEP_FUNCTIONS = ("floor", "ceil", "round", "sign", "where")


@dataclass(frozen=True)
class Change:
    label: str
    variable: str
    before: Any = None  # with `after`, the two values; None for a derivative
    after: Any = None
    sd: float = 1.0
    ends: tuple[float, float] = (-np.inf, np.inf)  # a difference stays inside them, where transforms are defined


def with_value(frame: pd.DataFrame, name: str, value: Any) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    changed[name] = pd.Categorical.from_codes(np.zeros(len(frame), int), [value]) if isinstance(value, str) else value
    return changed


def _coded_levels(regression: Regression, name: str) -> list[Any] | None:
    for factor in regression.formula.factors:
        plain = factor.is_column or (factor.function == "C" and isinstance(factor.tree.args[0], Column))  # type: ignore[attr-defined]
        if plain and factor.variables == (name,) and (levels := regression.encoder.codings[factor.label].levels):
            base = getattr(categorical_options(factor)[0], "base", None)
            return sorted(levels, key=lambda level: level != base)
    return None


def levels_of(regression: Regression, frame: pd.DataFrame, name: str) -> list[Any] | None:
    """The levels of a variable that the model treats as labels, with the baseline first."""
    values = frame[name]
    if name in variables_of(regression.formula.groupers) and name not in variables_of(regression.formula.factors):
        values = values.astype("category")
    return _coded_levels(regression, name) or Extent.of(values, np.ones(len(values))).levels


@dataclass(frozen=True)
class Extent:
    """What some rows show of one variable: its labels, or else its numbers. Extents add over blocks."""

    labels: tuple[Labels, ...] = ()
    moments: Moments = field(default_factory=Moments)
    low: float = np.inf
    high: float = -np.inf
    binary: bool = True

    @classmethod
    def of(cls, values: pd.Series, weights: Array) -> "Extent":
        if values.dtype == "category":
            return cls((labels_in(values.array),))
        x = values.to_numpy(float)
        low, high = (0, 1) if values.dtype == bool else (x.min(), x.max())
        return cls((), Moments.of(x, weights), low, high, bool(np.all((x == 0) | (x == 1))))

    def __add__(self, other: "Extent") -> "Extent":
        ends = min(self.low, other.low), max(self.high, other.high)
        return Extent(self.labels + other.labels, self.moments + other.moments, *ends, self.binary and other.binary)

    @property
    def levels(self) -> list[Any] | None:
        return merged_levels(self.labels) if self.labels else None


def _factor_has_steps(regression: Regression, factor: Expression) -> bool:
    def jumps(node: Any) -> bool:
        name = (function_name(node) or "").removeprefix("np.")
        return isinstance(node, ast.Compare | ast.FloorDiv | ast.Mod) or name in STEP_FUNCTIONS

    coding = regression.encoder.codings[factor.label]
    return (
        bool(coding.levels)
        or (any(coding.gaps) and factor.function in regression.evaluator.functions)
        or any(map(jumps, ast.walk(factor.tree)))
    )


def has_steps(regression: Regression, name: str) -> bool:
    """Whether a number enters the model by jumps, as in `I(age > 40)` or `C(age // 10)`."""
    return any(_factor_has_steps(regression, f) for f in regression.formula.factors if name in f.variables)


def _has_infinite_slope(
    regression: Regression, frames: Blocks[pd.DataFrame], name: str, ends: tuple[float, float]
) -> bool:
    """Whether some row is where a root rises vertically, which is looked for at zero and at the variable's ends."""
    if all(factor.is_column for factor in regression.formula.factors if name in factor.variables):
        return False

    def in_frame(frame: pd.DataFrame) -> bool:
        rows = frame[np.isin(frame[name].to_numpy(float), [0, *ends])]
        return len(rows) > 0 and bool(slopes(regression, rows, name, ends).infinite.any())

    return any(list(frames.map(in_frame)))


def changes_of(
    regression: Regression, frames: Blocks[pd.DataFrame], name: str, extent: Extent, is_set: bool = False
) -> list[Change]:
    """`is_set` says that the variable will be set to chosen values, so that the slope at its own is not needed."""
    label, ends = column(name).label, (extent.low, extent.high)
    if levels := _coded_levels(regression, name) or extent.levels:
        return [Change(f"{label}[T.{level}]", name, levels[0], level) for level in levels[1:]]
    if extent.binary and ends == (0, 1):
        return [Change(label, name, 0, 1)]
    if has_steps(regression, name) or (not is_set and _has_infinite_slope(regression, frames, name, ends)):
        # An average derivative would miss the steps, or be infinite, so move between the quartiles.
        (frame,) = frames.gather(f"The effect of {name}, between its quartiles,", "Pass a pandas sample as data=.")
        low, high = quantile(frame[name].to_numpy(float), cases(regression, frame), [0.25, 0.75])
        low, high = (low, high) if low < high else ends
        return [Change(f"{label}[{low:g} to {high:g}]", name, low, high)]
    return [Change(label, name, sd=extent.moments.sd or abs(extent.low) or 1.0, ends=ends)]
