"""The total of the predictions over some rows, within each draw, when one variable is set, shifted or differentiated.

Rows are predicted a piece at a time and summed at once, so that rows × draws is never held.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.threads import parallel_map
from ..design.formula import variables_of
from ..design.regression import Regression
from ..errors import InputError, rows_named
from .fitted import Fitted
from .slopes import slopes
from .weighting import uncounted

CHUNK = 2**22  # numbers held in the changed designs at once
FEWEST_ROWS = 64  # in a chunk, however wide its designs are
FEW_GROUPS = 16  # in a piece, up to which a matrix product sums them fastest


@dataclass(frozen=True)
class AsGiven:
    """The rows as they are. Each other scenario does something to one variable."""

    def block(self, regression: Regression, frame: pd.DataFrame, given: Block) -> Block:
        return given


@dataclass(frozen=True)
class Set(AsGiven):
    variable: str
    value: Any

    def block(self, regression: Regression, frame: pd.DataFrame, given: Block) -> Block:
        return regression.block(with_value(frame, self.variable, self.value), response=False).in_levels_of(given)


@dataclass(frozen=True)
class Shifted(AsGiven):
    variable: str
    step: float

    def block(self, regression: Regression, frame: pd.DataFrame, given: Block) -> Block:
        shifted = with_value(frame, self.variable, frame[self.variable].to_numpy(float) + self.step)
        return regression.block(shifted, response=False).in_levels_of(given)


@dataclass(frozen=True)
class Slope(AsGiven):
    """The derivative. Its block's linear predictor is the slope of the rows' own."""

    variable: str
    ends: tuple[float, float] = field(compare=False)  # a difference stays inside them, where transforms are defined

    def block(self, regression: Regression, frame: pd.DataFrame, given: Block) -> Block:
        found = slopes(regression, frame, self.variable, self.ends)
        if found.infinite.any():
            raise InputError(
                f"The slope along {self.variable} is infinite in {rows_named(frame.index[found.infinite])}, as that "
                f"of a root is at zero. Choose other values of {self.variable} with at=, or a step with change=."
            )
        return found.block


type Scenario = AsGiven


def with_value(frame: pd.DataFrame, name: str, value: Any) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    changed[name] = pd.Categorical.from_codes(np.zeros(len(frame), int), [value]) if isinstance(value, str) else value
    return changed


def at_the_mean(fitted: Fitted) -> Fitted:
    """The fit with one draw, which is the posterior mean, and with no effects of groups or smooths."""
    beta, extras = fitted.beta.mean(axis=1, keepdims=True), fitted.extras.mean(axis=0, keepdims=True)
    return replace(fitted, beta=beta, extras=extras, chains=1, effects=())


def totals(fitted: Fitted, frame: pd.DataFrame, weights: Array, groups: Array, scenarios: Sequence[Scenario]) -> Array:
    """Shaped (groups, scenarios, the outcome's axis, draws). `groups` numbers the rows' groups, and is in order."""
    regression = uncounted(fitted.regression)
    result = np.zeros((groups[-1] + 1, len(scenarios), regression.outcome.axis.size, fitted.count))
    designs = _shared_designs(fitted, regression, frame.iloc[:1], scenarios)
    size = max(CHUNK // (len(regression.terms) * (len(designs) + 1)), FEWEST_ROWS)
    for top in range(0, len(frame) if scenarios else 0, size):
        rows = slice(top, top + size)
        chunk = _Chunk(fitted, regression, frame.iloc[rows], weights[rows], groups[rows], designs)
        chunk.add_to(result)
    return result


@dataclass(frozen=True)
class _SharedDesign:
    """Scenarios whose linear predictors differ from the first one's by the same amount in every row."""

    first: Scenario
    places: list[int]  # among all the scenarios
    shifts: Array  # (predictors, draws, places)


def _shared_designs(
    fitted: Fitted, regression: Regression, row: pd.DataFrame, scenarios: Sequence[Scenario]
) -> list[_SharedDesign]:
    """A factor that interacts with nothing needs one design for all its levels, since one row shows their shifts."""
    additive = _additive(regression)
    sharing: dict[str | int, list[int]] = {}
    for j, scenario in enumerate(scenarios):
        key = scenario.variable if isinstance(scenario, Set) and scenario.variable in additive else j
        sharing.setdefault(key, []).append(j)

    def shifts(places: list[int]) -> Array:
        if len(places) == 1:
            return np.zeros((1, 1, 1))
        given = regression.block(row, response=False)
        X = np.vstack([scenarios[j].block(regression, row, given).X for j in places])
        return fitted.common_predictor(replace(given[np.zeros(len(X), int)], X=X - X[0], offset=np.zeros(len(X))))

    return [_SharedDesign(scenarios[places[0]], places, shifts(places)) for places in sharing.values()]


def _additive(regression: Regression) -> set[str]:
    """The variables that enter only through common terms of their own."""
    formula = regression.formula
    entangled = {name for term in formula.common_terms if len(variables_of(term)) > 1 for name in variables_of(term)}
    elsewhere = replace(formula, terms=(), others=()).predictors  # in offsets and group terms
    return set(formula.predictors) - entangled - set(elsewhere)


class _Chunk:
    """Some rows, with their design under each scenario."""

    def __init__(
        self,
        fitted: Fitted,
        regression: Regression,
        frame: pd.DataFrame,
        weights: Array,
        groups: Array,
        designs: Sequence[_SharedDesign],
    ) -> None:
        self._fitted, self._index, self._weights, self._groups = fitted, frame.index, weights, groups
        self._given = regression.block(frame, response=False)
        self._designs = [(design, design.first.block(regression, frame, self._given)) for design in designs]
        self._linear = regression.family.mean_is_linear and not regression.family.bounded

    def add_to(self, result: Array) -> None:
        if self._linear:
            self._add_common_part(result)
        if not self._linear or self._fitted.effects:
            for groups, sums in parallel_map(self._of_piece, range(0, len(self._given), self._fitted.height)):
                result[groups] += sums

    def _add_common_part(self, result: Array) -> None:
        """Where the mean is the linear predictor, rows can be summed before they meet the draws."""
        groups, starts = np.unique(self._groups, return_index=True)
        weights = np.add.reduceat(self._weights, starts)
        for design, block in self._designs:
            X = np.add.reduceat(self._weights[:, None] * block.X, starts)
            offset = np.add.reduceat(self._weights * block.offset, starts)
            first = X @ self._fitted.beta[0].T + offset[:, None]
            for j, shift in zip(design.places, design.shifts[0].T, strict=True):
                result[groups, j, 0] += first + np.outer(weights, shift)

    def _of_piece(self, top: int) -> tuple[Array, Array]:
        fitted, rows = self._fitted, slice(top, top + self._fitted.height)
        family, given, weights = fitted.regression.family, self._given[rows], self._weights[rows]
        groups, starts = np.unique(self._groups[rows], return_index=True)
        shares = weights[:, None] * (self._groups[rows, None] == groups) if len(groups) <= FEW_GROUPS else None
        given_effects = fitted.effects_predictor(given)

        def of_effects(block: Block) -> Array:
            """Most scenarios leave the columns of the groups as they were."""
            same = all(np.array_equal(a.values, b.values) for a, b in zip(block.groups, given.groups, strict=True))
            return given_effects if same else fitted.effects_predictor(block)

        def predictor(block: Block) -> Array:
            eta = fitted.common_predictor(block)
            eta += of_effects(block)
            return eta

        def total(values: Array) -> Array:
            sums = np.add.reduceat(values * weights, starts, axis=-1) if shares is None else values @ shares
            return fitted.regression.outcome.arranged(sums)

        derivative = None
        sums: dict[int, Array] = {}
        for design, block in self._designs:
            if self._linear:
                sums |= dict.fromkeys(design.places, total(of_effects(block[rows])))
            elif isinstance(design.first, Slope):
                derivative = derivative or family.mean_derivative(self._in_range(predictor(given), rows), fitted.aux)
                sums[design.places[0]] = total(derivative(predictor(block[rows])))
            else:
                first = predictor(block[rows])
                for number, j in enumerate(design.places):
                    eta = first + design.shifts[..., [number]] if number else first
                    sums[j] = total(family.mean(self._in_range(eta, rows), fitted.aux))
        return groups, np.moveaxis(np.array([sums[j] for j in sorted(sums)]), -1, 0)

    def _in_range(self, eta: Array, rows: slice) -> Array:
        family = self._fitted.regression.family
        if family.bounded and (outside := ~family.in_range(eta).all(axis=(0, 1))).any():
            raise InputError(
                f"Changing a predictor takes the mean outside the range of {family} in "
                f"{rows_named(self._index[rows][outside])}. Use a link that covers the range, or choose variables."
            )
        return eta
