"""`subset=`: the rows to analyse, by a condition that is read as a formula's terms are."""

import ast
import io
import tokenize
from collections.abc import Collection, Iterable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .evaluation import Evaluator
from .expression import Expression, Reader, function_name
from .transforms import TRANSFORMS

EXAMPLE = "subset=\"age > 59 and sex == 'F'\""
WORDS = {"&": "and", "|": "or"}


def read_subset(text: Any, columns: Collection[str], functions: Collection[str]) -> Expression:
    if not isinstance(text, str):
        raise InputError(f"subset= is a condition written as text, as in {EXAMPLE}, and not {type(text).__name__}.")
    reader = Reader(dict.fromkeys(columns), functions)
    try:
        subset = reader.read(_as_in_a_formula(reader.mask(text).strip()))
    except (SyntaxError, tokenize.TokenError):
        raise InputError(f"subset={text!r} cannot be read. Write it as in {EXAMPLE}.") from None
    for name in (function_name(node) for node in ast.walk(subset.tree) if isinstance(node, ast.Call)):
        if name in TRANSFORMS and name not in functions:
            raise InputError(f"{name}() is learnt from the rows that are used, so it cannot be part of subset=.")
    return subset


def _as_in_a_formula(text: str) -> str:
    """People write conditions as R and pandas' `query` do, where & and | bind loosely, as `and` and `or` do."""
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    in_words = " ".join(WORDS.get(token.string, token.string) for token in tokens)
    return ast.unparse(_WithOperators().visit(ast.parse(in_words.strip(), mode="eval")))


class _WithOperators(ast.NodeTransformer):
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return _joined(ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr(), map(self.visit, node.values))

    def visit_Not(self, _: ast.Not) -> ast.Invert:
        return ast.Invert()

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        match node:
            case ast.Compare(ops=[ast.In() | ast.NotIn() as op], comparators=[ast.List(elts) | ast.Tuple(elts)]) if (
                elts
            ):
                is_any = _joined(ast.BitOr(), (ast.Compare(node.left, [ast.Eq()], [value]) for value in elts))
                return is_any if isinstance(op, ast.In) else ast.UnaryOp(ast.Invert(), is_any)
        return node


def _joined(operator: ast.operator, conditions: Iterable[ast.expr]) -> ast.expr:
    return reduce(lambda left, right: ast.BinOp(left, operator, right), conditions)


def within(subset: Expression | None, evaluator: Evaluator, frame: pd.DataFrame) -> pd.DataFrame:
    """A row for which the condition cannot be told stays, to be dropped and counted with the other incomplete rows."""
    if subset is None:
        return frame
    kept = frame[list(subset.variables)].isna().any(axis=1).to_numpy().copy()
    if not kept.all():
        values = np.asarray(evaluator.value(subset, frame[~kept]))
        if values.dtype.kind not in "biuf" or not np.isin(values, (0, 1)).all():
            raise InputError(f"subset= must be true or false in each row, as in {EXAMPLE}, and {subset.label} is not.")
        kept[~kept] = values == 1
    return frame[kept]
