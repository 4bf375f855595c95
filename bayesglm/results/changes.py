"""What it means to change each variable: a derivative, or a move from one value to another."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.moments import Moments
from ..design.codings import Labels, labels_in, merged_levels
from ..design.expression import Column, Expression, column, function_name
from ..design.formula import variables_of
from ..design.regression import Regression
from ..design.spelling import as_spelt, position_of, relabelled
from ..errors import InputError, check_choice, listing, suggestion
from .scenarios import AsGiven, Scenario, Set, Shifted, Slope
from .slopes import slopes
from .weighting import quantile

LOGARITHMS = ("log", "log2", "log10")
STEP_FUNCTIONS = ("floor", "ceil", "round", "sign", "where")
SCALES = ("difference", "ratio", "odds_ratio")
MOST_PAIRED_LEVELS = 100  # They make 4,950 pairs, whose 4,000 draws take 160 MB.


@dataclass(frozen=True)
class Change:
    label: str
    variable: str
    before: Any = None  # with `after`, the two values; None for a derivative or a step
    after: Any = None
    sd: float = 1.0
    ends: tuple[float, float] = (-np.inf, np.inf)  # of the variable
    step: float | None = None  # from each row's own value

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        """Those before and after; or else only the derivative."""
        if self.before is not None:
            return Set(self.variable, self.before), Set(self.variable, self.after)
        if self.step is not None:
            return AsGiven(), Shifted(self.variable, self.step)
        return (Slope(self.variable, self.ends),)


def coded_levels(regression: Regression, name: str) -> list[Any] | None:
    for factor in regression.formula.factors:
        plain = factor.is_column or (factor.function == "C" and isinstance(factor.tree.args[0], Column))  # type: ignore[attr-defined]
        coding = regression.encoder.codings[factor.label]
        if plain and factor.variables == (name,) and coding.levels and not coding.flag:
            base = coding.levels[coding.base or 0]
            return [base, *(level for level in coding.levels if level != base)]
    return None


def as_the_model_spells(regression: Regression, frame: pd.DataFrame) -> pd.DataFrame:
    """With one spelling for each label: the model's if it has one, and otherwise the tidy one."""
    as_typed = () if regression.evaluator.tidies_labels else regression.predictors
    frame = frame.copy(deep=False)
    for name in [name for name, dtype in frame.dtypes.items() if dtype == "category" and name not in as_typed]:
        values, known = frame[name].array, _known_labels(regression, str(name))
        if not known.issuperset(labels := values.categories.tolist()):
            frame[name] = relabelled(values, as_spelt(labels, known))
    return frame


def _known_labels(regression: Regression, name: str) -> set[Any]:
    known = set(coded_levels(regression, name) or ())
    if regression.response.expression.variables == (name,):
        known.update(regression.response.classes)
    for group in regression.groups:
        for place, factor in enumerate(group.bars[0].by):
            if factor.variables == (name,):
                known.update(level[place] for level in group.levels)
    return known


def levels_of(regression: Regression, frame: pd.DataFrame, name: str) -> list[Any] | None:
    """The levels of a variable that the model treats as labels, with the baseline first."""
    values = frame[name]
    if name in variables_of(regression.formula.groupers) and name not in variables_of(regression.formula.factors):
        values = values.astype("category")
    return coded_levels(regression, name) or Extent.of(values, np.ones(len(values))).levels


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


def _is_untransformed(regression: Regression, name: str) -> bool:
    if any(name in variables_of(call.arguments) for call in regression.formula.smooths):
        return False
    return all(factor.is_column for factor in regression.formula.factors if name in factor.variables)


def _has_infinite_slope(
    regression: Regression, frames: Blocks[pd.DataFrame], name: str, ends: tuple[float, float]
) -> bool:
    """Whether some row is where a root rises vertically, which is looked for at zero and at the variable's ends.

    On Dask that would cost a pass, and quartiles are no remedy there, so `Slope` is left to refuse such rows.
    """
    if _is_untransformed(regression, name) or not frames.in_memory:
        return False

    def in_frame(frame: pd.DataFrame) -> bool:
        rows = frame[np.isin(frame[name].to_numpy(float), [0, *ends])]
        return len(rows) > 0 and bool(slopes(regression, rows, name, ends).infinite.any())

    return any(list(frames.map(in_frame)))


@dataclass(frozen=True)
class Question:
    """Which variables to change, by how much, and on which scale to compare the averages."""

    regression: Regression
    variables: list[str]
    scale: str = "difference"
    pairs: bool = False
    chosen: Mapping[str, Any] = field(default_factory=dict)  # the user's `change`

    @classmethod
    def of(
        cls,
        regression: Regression,
        names: Sequence[str] = (),
        scale: str = "difference",
        pairs: bool = False,
        change: Mapping[str, Any] | None = None,
    ) -> "Question":
        check_choice("scale", scale, SCALES)
        if scale == "odds_ratio" and not regression.outcome.is_probability:
            raise InputError(
                f"An odds ratio compares probabilities, and under family={regression.family.name!r} "
                f"{regression.outcome.phrase()} is not one. Use scale='ratio' or 'difference'."
            )
        if scale == "ratio" and (logarithm := _logged_response(regression)):
            raise InputError(
                f"The response is {logarithm}, so a ratio of its averages would change with its units. Their "
                "difference is the log of a ratio: for natural logs, take np.exp(fit.effects()[['median', 'lower', "
                "'upper']]). Or model the response itself, with family='lognormal'."
            )
        if not isinstance(change, Mapping | None):
            raise InputError("change= is a dict, as in change={'age': 10} or change={'age': (40, 60)}.")
        known, change = variables_of(regression.formula.factors), dict(change or {})
        for name in [*names, *change]:
            if name not in known:
                raise InputError(f"{name!r} is not a predictor of the model. {suggestion(name, known)}")
        return cls(regression, list(dict.fromkeys([*(names or known), *change])), scale, pairs, change)

    def changes(
        self,
        frames: Blocks[pd.DataFrame],
        counts: Callable[[pd.DataFrame], Array],
        extents: Mapping[str, Extent],
        at: Sequence[str],
    ) -> list[Change]:
        """The variables in `at` will be set to chosen values, so that the slope at their own is not needed."""
        changes = []
        for name in self.variables:
            ends, own = (extents[name].low, extents[name].high), self._by_kind(name, extents[name])
            smooth = own is None and not has_steps(self.regression, name)
            if smooth and (name in at or not _has_infinite_slope(self.regression, frames, name, ends)):
                own = [_derivative(name, extents[name])]
            changes += [_between_quartiles(name, frames, counts, ends)] if own is None else own
        return changes

    def likely_scenarios(self, extents: Mapping[str, Extent]) -> list[Scenario]:
        """Those that `changes` may need, to judge from only some of the rows."""
        changes = []
        for name in self.variables:
            extent, own = extents[name], self._by_kind(name, extents[name])
            changes += own or []
            if name in self.chosen or extent.levels or coded_levels(self.regression, name):
                continue
            if has_steps(self.regression, name):
                continue
            if not extent.binary and own is None:
                changes.append(_derivative(name, extent))
            elif extent.binary and _is_untransformed(self.regression, name):  # The other rows may hold anything.
                changes += [_derivative(name, extent), Change("", name, 0, 1)]
        return [scenario for change in changes for scenario in change.scenarios]

    def _by_kind(self, name: str, extent: Extent) -> list[Change] | None:
        """None for a measurement whose change is left to us."""
        label, levels = column(name).label, coded_levels(self.regression, name) or extent.levels
        if name in self.chosen:
            return [_chosen_change(name, self.chosen[name], levels)]
        if levels and self.pairs:
            if len(levels) > MOST_PAIRED_LEVELS:
                raise InputError(
                    f"{name} has {len(levels):,} levels, and pairs=True compares up to {MOST_PAIRED_LEVELS}. Choose "
                    f"a pair with change={{{name!r}: {(levels[0], levels[1])!r}}}, or name other variables."
                )
            return [Change(f"{label}[{b} vs {a}]", name, a, b) for a, b in combinations(levels, 2)]
        if levels:
            return [Change(f"{label}[T.{level}]", name, levels[0], level) for level in levels[1:]]
        if extent.binary and (extent.low, extent.high) == (0, 1):
            return [Change(label, name, 0, 1)]
        if self.scale != "difference" and not has_steps(self.regression, name):  # A derivative has no ratio.
            return [_chosen_change(name, 1, None)]
        return None


def _derivative(name: str, extent: Extent) -> Change:
    return Change(
        column(name).label, name, sd=extent.moments.sd or abs(extent.low) or 1.0, ends=(extent.low, extent.high)
    )


def _between_quartiles(
    name: str, frames: Blocks[pd.DataFrame], counts: Callable[[pd.DataFrame], Array], ends: tuple[float, float]
) -> Change:
    """For a variable whose average derivative would miss its steps, or be infinite."""
    remedy = f"Give its two values, as in change={{{name!r}: (1, 2)}}, or pass a pandas sample as data=."
    (frame,) = frames.gather(f"The effect of {name}, between its quartiles,", remedy)
    low, high = quantile(frame[name].to_numpy(float), counts(frame), [0.25, 0.75])
    return _chosen_change(name, (low, high) if low < high else ends, None)


def _chosen_change(name: str, change: Any, levels: list[Any] | None) -> Change:
    label, is_pair = column(name).label, isinstance(change, tuple | list | np.ndarray) and len(change) == 2
    if levels:
        if not is_pair or any(position_of(value, levels) is None for value in change):
            raise InputError(
                f"change= takes two levels of {name}, from and to, not {change!r}. Its levels are {listing(levels)}."
            )
        return Change(f"{label}[{change[1]} vs {change[0]}]", name, *change)
    if not all(isinstance(value, Real) and np.isfinite(float(value)) for value in (change if is_pair else [change])):
        raise InputError(
            f"change= takes a step in {name}, such as 10, or two values, such as (40, 60), not {change!r}."
        )
    if is_pair:
        return Change(f"{label}[{change[0]:g} to {change[1]:g}]", name, *change)
    return Change(f"{label}[{change:+g}]", name, step=float(change))


def _logged_response(regression: Regression) -> str | None:
    """Its label, if it is a logarithm whose mean is averaged."""
    response = regression.response.expression
    is_logged = (response.function or "").removeprefix("np.") in LOGARITHMS
    return response.label if is_logged and regression.family.link.name == "identity" else None
