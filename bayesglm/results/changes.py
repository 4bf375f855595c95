"""What it means to change each variable: a derivative, or a move from one value to another."""

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..design.build import Recipe
from ..design.encoder import categorical_options
from ..design.expression import Column, Expression, column, function_name
from ..design.formula import variables_of

STEP_FUNCTIONS = ("floor", "ceil", "round", "sign", "where")


@dataclass(frozen=True)
class Change:
    label: str
    variable: str
    before: Any = None  # with `after`, the two values; None for a derivative
    after: Any = None
    sd: float = 1.0
    ends: tuple[float, float] = (-np.inf, np.inf)  # a difference stays inside them, where transforms are defined

    def values(self, frame: pd.DataFrame) -> tuple[Any, Any]:
        """The variable before and after, for each row."""
        if self.before is not None:
            return self.before, self.after
        x = frame[self.variable].to_numpy(float)
        step = 1e-4 * np.clip(np.abs(x), 1e-6 * self.sd, self.sd) + 4 * np.spacing(np.abs(x))
        inside = (x >= self.ends[0]) & (x <= self.ends[1]) & (self.ends[0] < self.ends[1])
        return tuple(np.where(inside, np.clip(moved, *self.ends), moved) for moved in (x - step, x + step))


def with_value(frame: pd.DataFrame, name: str, value: Any) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    changed[name] = pd.Categorical.from_codes(np.zeros(len(frame), int), [value]) if isinstance(value, str) else value
    return changed


def quantile(x: Array, weights: Array, q: Any) -> Any:
    """Values that occur."""
    return np.quantile(x, q, weights=weights, method="inverted_cdf")


def levels_of(recipe: Recipe, frame: pd.DataFrame, name: str) -> list[Any] | None:
    """The levels of a variable that the model treats as labels, with the baseline first."""
    for factor in recipe.formula.factors:
        plain = factor.is_column or (factor.function == "C" and isinstance(factor.tree.args[0], Column))  # type: ignore[attr-defined]
        if plain and factor.variables == (name,) and (levels := recipe.encoder.codings[factor.label].levels):
            base = getattr(categorical_options(factor)[0], "base", None)
            return sorted(levels, key=lambda level: level != base)
    values = frame[name]
    if name in variables_of(recipe.formula.groupers) and name not in variables_of(recipe.formula.factors):
        values = values.astype("category")
    return values.cat.remove_unused_categories().cat.categories.tolist() if values.dtype == "category" else None


def _has_steps(recipe: Recipe, factor: Expression) -> bool:
    def jumps(node: Any) -> bool:
        name = (function_name(node) or "").removeprefix("np.")
        return isinstance(node, ast.Compare | ast.FloorDiv | ast.Mod) or name in STEP_FUNCTIONS

    coding = recipe.encoder.codings[factor.label]
    return (
        bool(coding.levels)
        or (any(coding.gaps) and factor.function in recipe.evaluator.functions)
        or any(map(jumps, ast.walk(factor.tree)))
    )


def changes_of(recipe: Recipe, frame: pd.DataFrame, weights: Array, name: str) -> list[Change]:
    label = column(name).label
    if levels := levels_of(recipe, frame, name):
        return [Change(f"{label}[T.{level}]", name, levels[0], level) for level in levels[1:]]
    x = frame[name].to_numpy(float)
    if set(np.unique(x)) == {0, 1} or frame[name].dtype == bool:
        return [Change(label, name, 0, 1)]
    if any(_has_steps(recipe, factor) for factor in recipe.formula.factors if name in factor.variables):
        # A derivative would miss the steps, so move between the quartiles.
        low, high = quantile(x, weights, [0.25, 0.75])
        low, high = (low, high) if low < high else (x.min(), x.max())
        return [Change(f"{label}[{low:g} to {high:g}]", name, low, high)]
    return [Change(label, name, sd=float(x.std() or abs(x[0]) or 1), ends=(x.min(), x.max()))]
