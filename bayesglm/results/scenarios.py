"""What can be done to the rows before they are averaged: a variable is set, shifted or differentiated."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.blocks import Block
from ..design.formula import variables_of
from ..design.regression import Regression
from ..errors import InputError, rows_named
from .fitted import Fitted
from .slopes import slopes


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
    return replace(fitted, beta=beta, extras=extras, chains=1, effects=(), all_levels=None, sets=None)


@dataclass(frozen=True)
class SharedDesign:
    """Scenarios whose linear predictors differ from the first one's by the same amount in every row."""

    first: Scenario
    places: list[int]  # among all the scenarios
    shifts: Block  # It has a row for each, whose common predictor is that amount.


def shared_designs(regression: Regression, row: pd.DataFrame, scenarios: Sequence[Scenario]) -> list[SharedDesign]:
    """A factor that interacts with nothing needs one design for all its levels, since one row shows their shifts."""
    additive = _additive(regression)
    sharing: dict[str | int, list[int]] = {}
    for j, scenario in enumerate(scenarios):
        key = scenario.variable if isinstance(scenario, Set) and scenario.variable in additive else j
        sharing.setdefault(key, []).append(j)
    given = regression.block(row, response=False)

    def shifts(places: list[int]) -> Block:
        X = np.vstack([scenarios[j].block(regression, row, given).X for j in places]) if places[1:] else given.X
        return replace(given[np.zeros(len(X), int)], X=X - X[0], offset=np.zeros(len(X)))

    return [SharedDesign(scenarios[places[0]], places, shifts(places)) for places in sharing.values()]


def _additive(regression: Regression) -> set[str]:
    """The variables that enter only through common terms of their own."""
    formula = regression.formula
    entangled = {name for term in formula.common_terms if len(variables_of(term)) > 1 for name in variables_of(term)}
    elsewhere = replace(formula, terms=(), others=()).predictors  # in offsets and group terms
    return set(formula.predictors) - entangled - set(elsewhere)
