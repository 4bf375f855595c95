"""Writing simulated responses into the columns that a formula reads them from."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.expression import Expression, with_tree
from ..design.regression import Regression
from ..errors import InputError

INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda y: 10**y,
}


@dataclass(frozen=True)
class Responses:
    """`pattern` holds the model's own rows, which show how each class is spelt and how times are censored."""

    regression: Regression
    pattern: pd.DataFrame

    def __post_init__(self) -> None:
        formula = self.regression.formula
        if "end" in formula.observed:
            raise InputError("interval() cannot be simulated, since it is not known when each row would be seen.")
        if formula.observed.censored:
            raise InputError("censored= cannot be simulated. Plan for one cause, as in Surv(time, cause == 'relapse').")
        if self.regression.cohort.columns or (self.regression.cohort.subject is None and "entry" in formula.observed):
            raise InputError(
                "Start-stop rows cannot be simulated, since a subject's path ends at its own event. If each row is a "
                "person, say so with subject=False."
            )

    @property
    def columns(self) -> list[str]:
        """Those that are written."""
        formula = self.regression.formula
        parts = [formula.response, *(formula.observed[role] for role in ("event",) if role in formula.observed)]
        return [name for part in parts for name in part.variables]

    def written(self, frame: pd.DataFrame, y: Array, trials: Array, rng: np.random.Generator) -> dict[str, Any]:
        """The columns, by name. A response that is a class is given as its code."""
        regression, formula = self.regression, self.regression.formula
        if regression.response.classes:
            return self._as_spelt(formula.response, regression.block(self.pattern).y, y, regression.response.coded)
        columns: dict[str, Any] = {}
        if "event" in formula.observed:
            last = self._censoring_times(frame, rng)
            events = regression.evaluator.numbers(formula.observed["event"], self.pattern)
            columns, y = self._as_spelt(formula.observed["event"], events, y <= last, [0, 1]), np.minimum(y, last)
        if "failures" in formula.observed and formula.observed["failures"].is_column:
            columns[formula.observed["failures"].variables[0]] = (trials - y).astype(np.int64)
        elif "failures" in formula.observed and not set(formula.response.variables) < set(formula.response_variables):
            raise InputError("To simulate, write the response as cbind(successes, failures), with two columns.")
        return columns | _undone(formula.response, y.astype(np.int64) if regression.family.discrete else y)

    def _as_spelt(self, expression: Expression, codes: Array, new: Array, labels: list[Any]) -> dict[str, Any]:
        """Each class is copied from a row that has it, so that an expression such as `status == 2` needs no inverse."""
        new = new.astype(int)
        if expression.is_column or expression.function == "C":
            column = self.pattern[expression.variables[0]]
            values = pd.Index(labels).take(new)
            if column.dtype != "category":
                return {str(column.name): values.to_numpy().astype(column.dtype)}
            return {
                str(column.name): pd.Categorical(
                    values, column.cat.categories.union(labels, sort=False), column.cat.ordered
                )
            }
        found, firsts = np.unique(codes, return_index=True)
        if not np.isin(new, found).all() or set(expression.variables) & set(self.regression.predictors):
            raise InputError(f"{expression.label} cannot be simulated. Make it a column of the data.")
        rows = self.pattern.iloc[firsts[np.searchsorted(found, new)]]
        return {name: rows[name].array for name in expression.variables}

    def _censoring_times(self, frame: pd.DataFrame, rng: np.random.Generator) -> Array:
        """Draws from Kaplan and Meier's estimate of the pattern's censoring, each after its row's entry."""
        record, observed = self.regression.block(self.pattern).given, self.regression.formula.observed
        times, counts = np.unique(record.lower[record.censored], return_counts=True)
        at_risk = np.searchsorted(np.sort(record.least), times) - np.searchsorted(np.sort(record.lower), times)
        hazard = np.cumsum(-np.log1p(-counts / at_risk * (1 - np.finfo(float).eps)))
        entry = self.regression.evaluator.numbers(observed["entry"], frame) if "entry" in observed else 0
        so_far = np.append(0, hazard)[np.searchsorted(times, entry, side="right")]
        return np.append(times, np.inf)[np.searchsorted(hazard, so_far + rng.exponential(size=len(frame)))]


def _undone(expression: Expression, values: Array) -> dict[str, Any]:
    if expression.is_column:
        return {expression.variables[0]: values}
    inverse = INVERSES.get((expression.function or "").removeprefix("np."))
    if inverse is None or not isinstance(expression.tree, ast.Call):
        raise InputError(f"The response {expression.label} cannot be simulated. Make it a column of the data.")
    return _undone(with_tree(expression.tree.args[0]), inverse(values))
