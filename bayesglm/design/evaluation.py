"""The value of an expression on a clean frame, and the learning of its transforms' states."""

import ast
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..errors import InputError, listing, rows_named
from .columns import LARGEST, narrowed, typed
from .expression import Column, Expression, column, function_name, literal, options, with_tree
from .labels import EXACT, as_compared
from .spelling import case_twins, tidied
from .text import refuse_case_twins, refuse_text
from .transforms import TRANSFORMS, Basis, OutsideRange, State
from .vocabulary import CONSTANTS, FUNCTIONS, OPERATORS

ROUNDING = 1e-6  # of a column's largest value; enough for a function that works in single precision
_EXACT_OPERATORS = ast.Add | ast.Sub | ast.Mult | ast.FloorDiv | ast.Mod | ast.USub | ast.UAdd | ast.cmpop

type Value = Array | pd.Categorical | Basis


@dataclass(frozen=True)
class Evaluator:
    functions: Mapping[str, Callable[..., Any]]
    states: dict[str, State] = field(default_factory=dict)
    tidies_labels: bool = True  # before they are compared, or given to the user's functions

    def value(self, expression: Expression, frame: pd.DataFrame) -> Value:
        """Labels, or finite numbers. Whole numbers and booleans keep their type, for the sake of labels."""
        value = self._walk(expression.tree, frame)
        if not isinstance(value, pd.Categorical):
            refuse_nonfinite(expression.label, value.columns if isinstance(value, Basis) else value, frame)
        return value

    def numbers(self, expression: Expression, frame: pd.DataFrame) -> Array:
        return _numbers(self.value(expression, frame), expression.label)

    def learn(self, expressions: Iterable[Expression], frames: Blocks[pd.DataFrame], weights: str | None) -> None:
        """Learn the state of every transform, inner ones first."""
        nodes = [node for e in expressions for node in ast.walk(e.tree) if isinstance(node, ast.Call)]
        for node in reversed(nodes):
            name = function_name(node)
            if name in TRANSFORMS and name not in self.functions and ast.unparse(node) not in self.states:
                self.states[ast.unparse(node)] = self._learn(node, frames, weights)
        for node in reversed(nodes):
            if function_name(node) in self.functions:
                self._refuse_unless_row_by_row(node, frames)

    def _learn(self, node: ast.Call, frames: Blocks[pd.DataFrame], weights: str | None) -> State:
        def sample(frame: pd.DataFrame) -> list[tuple[Array, Array]]:
            x = self._argument(node, frame)
            return [(x, frame[weights].to_numpy(float) if weights else np.ones(len(x)))]

        values, learn = frames.derive(sample), TRANSFORMS[ast.unparse(node.func)].learn
        args, keywords = options(node)
        try:
            inspect.signature(learn).bind(values, *args, **keywords)
            return learn(values, *args, **keywords)
        except OutsideRange:
            raise InputError(f"In {ast.unparse(node)}: some values lie outside the bounds.") from None
        except (TypeError, ValueError) as error:
            raise InputError(f"In {ast.unparse(node)}: {error}") from None

    def _refuse_unless_row_by_row(self, node: ast.Call, frames: Blocks[pd.DataFrame]) -> None:
        def agrees(frame: pd.DataFrame) -> bool:
            whole, middle = self._walk(node, frame), len(frame) // 2
            halves = [slice(0, middle), slice(middle, None)] if middle else []
            return all(_same_rows(whole, rows, self._walk(node, frame.iloc[rows])) for rows in halves)

        if not all(frames.map(agrees)):
            raise InputError(
                f"{ast.unparse(node)} gives a row a value that depends on the other rows, so predictions and effects "
                "would be wrong. Compute it as a column first, or use center() or scale()."
            )

    def _walk(self, node: ast.expr, frame: pd.DataFrame) -> Any:
        match node:
            case Column():
                values = frame[node.name]
                return values.array if isinstance(values.dtype, pd.CategoricalDtype) else values.to_numpy()
            case ast.Attribute():
                return CONSTANTS[ast.unparse(node)]
            case ast.BinOp():
                return self._arithmetic(node.op, [node.left, node.right], frame)
            case ast.UnaryOp():
                return self._arithmetic(node.op, [node.operand], frame)
            case ast.Compare():
                pairs = zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
                return reduce(np.logical_and, (self._compare(op, pair, frame) for op, pair in pairs))
            case ast.Call():
                return self._call(node, frame)
        return literal(node)

    def _arithmetic(self, op: ast.AST, operands: Iterable[ast.expr], frame: pd.DataFrame) -> Any:
        """Worked in floats, so that small integers cannot wrap round."""
        values = [(self._walk(node, frame), node) for node in operands]
        floats = [_numbers(value, node) for value, node in values]
        result = OPERATORS[type(op)](*floats)
        if result.dtype == bool:
            for value, node in values:
                _refuse_undefined(node, value, frame)
        whole = not isinstance(op, ast.Div) and all(np.asarray(v).dtype.kind in "biuO" for v, _ in values)
        rounded = whole and any(np.abs(x).max(initial=0) >= EXACT for x in floats)
        if rounded and isinstance(op, _EXACT_OPERATORS) and np.all(np.abs(result) <= LARGEST):
            return _exactly(op, [np.asarray(value) for value, _ in values], result)
        if whole and result.dtype.kind == "f" and np.all((np.abs(result) < EXACT) & (result % 1 == 0)):
            return result.astype(np.int64)
        return result

    def _compare(self, op: ast.cmpop, pair: tuple[ast.expr, ast.expr], frame: pd.DataFrame) -> Array:
        values = [self._walk(node, frame) for node in pair]
        if not any(isinstance(value, pd.Categorical | str) for value in values):
            return self._arithmetic(op, pair, frame)
        text = [isinstance(v, str) or (hasattr(v, "categories") and is_string_dtype(v.categories)) for v in values]
        if not isinstance(op, ast.Eq | ast.NotEq) or (text[0] != text[1] and len(frame)):
            shown = ast.unparse(ast.Compare(pair[0], [op], [pair[1]]))
            raise InputError(f"In {shown}: labels can only be compared with labels, by == or !=.")
        left, right = (self._tidied(as_compared(value)) for value in values)
        if self.tidies_labels and "C" not in map(function_name, pair):
            _refuse_match_but_for_case(pair, left, right)
        return OPERATORS[type(op)](np.asarray(left, object), np.asarray(right, object))

    def _tidied(self, labels: pd.Categorical) -> pd.Categorical:
        return tidied(labels) if self.tidies_labels else labels

    def _call(self, node: ast.Call, frame: pd.DataFrame) -> Any:
        name = ast.unparse(node.func)
        if name in self.functions:
            return self._call_users(node, frame)
        if name in FUNCTIONS:
            arguments = [_numbers(self._walk(arg, frame), arg) for arg in node.args]
            if FUNCTIONS[name].apply is np.where:
                _refuse_undefined(node.args[0], arguments[0], frame)
            return FUNCTIONS[name].apply(*arguments)
        if name not in TRANSFORMS:  # I, C and offset
            return self._walk(node.args[0], frame)
        try:
            return TRANSFORMS[name].apply(self._argument(node, frame), self.states[ast.unparse(node)])
        except OutsideRange as error:
            raise InputError(
                f"{ast.unparse(node)} covers {error.low:g} to {error.high:g}, and "
                f"{rows_named(frame.index[error.outside])} lie outside. Widen lower_bound and upper_bound, "
                "or add extrapolation='extend' or 'clip'."
            ) from None
        except ValueError as error:
            raise InputError(f"In {ast.unparse(node)}: {error}") from None

    def _argument(self, node: ast.Call, frame: pd.DataFrame) -> Array:
        x = np.broadcast_to(_numbers(self._walk(node.args[0], frame), node.args[0]), len(frame))
        refuse_nonfinite(ast.unparse(node.args[0]), x, frame)
        return x

    def _call_users(self, node: ast.Call, frame: pd.DataFrame) -> Value:
        def argument(child: ast.expr) -> Any:
            value = self._walk(child, frame)
            if isinstance(value, np.ndarray) and value.ndim:
                return value.astype(float)
            if isinstance(value, pd.Categorical):
                return np.asarray(self._tidied(value))
            return getattr(value, "columns", value)

        label, function = ast.unparse(node), self.functions[ast.unparse(node.func)]
        result = function(*map(argument, node.args), **{str(k.arg): argument(k.value) for k in node.keywords})
        if np.ndim(result) not in (1, 2) or len(result) != len(frame):
            raise InputError(f"{label} must return a value, or a row of numbers, for each row.")
        if np.ndim(result) == 2:
            return Basis(np.asarray(result, float), tuple(map(str, range(np.shape(result)[1]))))
        values = typed(pd.Series(result), label)
        if values.isna().any():
            raise InputError(f"{label} is missing in {rows_named(frame.index[values.isna().to_numpy()])}.")
        return values.array if isinstance(values.dtype, pd.CategoricalDtype) else values.to_numpy()


def numbers_in(frame: pd.DataFrame, name: str) -> Array:
    """A column that an option names, read as a formula would read it."""
    return Evaluator({}).numbers(column(name), frame)


def _same_rows(whole: Value, rows: slice, part: Value) -> bool:
    """Whether some rows of a function's value are what it gives for those rows alone."""
    if isinstance(whole, pd.Categorical):
        return list(whole[rows]) == list(np.asarray(part, object))
    all_rows, alone = (np.asarray(getattr(value, "columns", value), float) for value in (whole, part))
    if all_rows[rows].shape != alone.shape:
        return False
    # A matrix product may round differently for fewer rows, and by more than a value that is nearly zero.
    tolerance = ROUNDING * np.abs(all_rows).max(axis=0, initial=0, where=np.isfinite(all_rows))
    return bool(np.isclose(all_rows[rows], alone, rtol=0, atol=tolerance, equal_nan=True).all())


def _refuse_match_but_for_case(pair: tuple[ast.expr, ast.expr], left: pd.Categorical, right: pd.Categorical) -> None:
    """Twins that are both on one side, and like nothing on the other, make no difference to the comparison."""
    if case_twins([*left.categories.tolist(), *right.categories.tolist()]):
        occurring = [[str(label) for label in side.unique()] for side in (left, right)]
        shared = set(map(str.casefold, occurring[0])) & set(map(str.casefold, occurring[1]))
        labels = [label for side in occurring for label in side if label.casefold() in shared]
        for side in map(with_tree, pair):
            if side.variables:
                refuse_case_twins(side, labels)


def _exactly(op: ast.AST, operands: list[Array], roughly: Array) -> Any:
    """Arithmetic on whole numbers that floats would round, such as long identifiers."""
    if all(x.dtype == np.int64 for x in operands) and np.all(np.abs(roughly) < 2**62):  # far from wrapping round
        return OPERATORS[type(op)](*operands)
    result = OPERATORS[type(op)](*(x.astype(object) for x in operands))
    return result if roughly.dtype == bool or not np.ndim(result) else narrowed(result.tolist())


def _numbers(value: Any, source: ast.expr | str) -> Array:
    if isinstance(value, pd.Categorical | Basis | str):
        label = source if isinstance(source, str) else ast.unparse(source)
        if isinstance(value, pd.Categorical):
            refuse_text(label, value)
        raise InputError(f"{label} must be one column of numbers here.")
    try:
        return np.asarray(value, float)
    except OverflowError:
        raise InputError("A number in the formula is too large.") from None


def _refuse_undefined(node: ast.expr, value: Any, frame: pd.DataFrame) -> None:
    """A condition would turn NaN into an ordinary True or False."""
    if np.isnan(numbers := np.asarray(value, float)).any():
        refuse_nonfinite(ast.unparse(node), np.broadcast_to(numbers, len(frame)), frame)


def refuse_nonfinite(label: str, values: Array, frame: pd.DataFrame) -> None:
    if values.dtype.kind == "f" and not -LARGEST <= values.min(initial=0) <= values.max(initial=0) <= LARGEST:
        bad = ~(np.abs(values) <= LARGEST)
        rows = frame.index[bad.reshape(len(bad), -1).any(axis=1)]
        if np.isfinite(values).all():
            raise InputError(f"{label} is not under {LARGEST:g} in size in {rows_named(rows)}. Rescale it.")
        raise InputError(
            f"{label} is not finite ({listing(np.unique(values[bad]))}) in {rows_named(rows)}. Correct or "
            "drop these rows, or change the transform (log1p(x) allows zeros)."
        )
