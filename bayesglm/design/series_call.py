"""A series as it is written: `ar1(t)` or `rw(t, order=2, by=g)` in a formula, or `ar1(t, by=id)` in `errors=`."""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from .expression import Expression, Reader, function_name, literal, with_tree

OPTIONS = {"ar1": {"by"}, "rw": {"by", "order"}, "unstructured": {"by"}}
ERRORS = "errors= is written 'ar1(time)', 'ar1(time, by=id)' or 'unstructured(visit, by=id)'"


@dataclass(frozen=True)
class SeriesCall:
    kind: str
    time: Expression
    by: Expression | None  # whose levels each have a series
    order: int = 1  # of a walk
    parameter: str = ""  # whose formula it is in; empty for the mean's

    @classmethod
    def read(cls, call: ast.expr, parameter: str = "") -> "SeriesCall":
        assert isinstance(call, ast.Call)
        kind, options = ast.unparse(call.func), {keyword.arg: keyword.value for keyword in call.keywords}
        if any(isinstance(node, ast.BitOr) for argument in call.args for node in ast.walk(argument)):
            raise InputError(f"{ast.unparse(call)} is from another package. Write {kind}(time, by=id), with a number.")
        named = [with_tree(node) for node in [*call.args, *([options["by"]] if "by" in options else [])]]
        if len(call.args) != 1 or options.keys() - OPTIONS[kind] or not all(each.variables for each in named):
            orders = ", and order=2 for a smoother walk" if kind == "rw" else ""
            raise InputError(
                f"{ast.unparse(call)} cannot be read. Write {kind}(time), with by=id for a series in each level of "
                f"id{orders}."
            )
        order = literal(options["order"]) if "order" in options else 1
        if order not in (1, 2):
            raise InputError(f"In {ast.unparse(call)}, order is 1 or 2.")
        return cls(kind, named[0], named[1] if "by" in options else None, int(order), parameter)

    @classmethod
    def of_errors(cls, text: Any, reader: Reader) -> "SeriesCall":
        try:
            call = ast.parse(reader.mask(text).strip(), mode="eval").body
        except (SyntaxError, TypeError, ValueError):
            raise InputError(f"{ERRORS}, not {text!r}.") from None
        if not isinstance(call, ast.Call) or function_name(call) not in ("ar1", "unstructured"):
            raise InputError(f"{ERRORS}, not {text!r}.")
        found = cls.read(reader.with_columns(call))
        if found.kind == "unstructured" and found.by is None:
            raise InputError(f"{found.name} needs the column that says whose visits they are, as in by=id.")
        return found

    @property
    def name(self) -> str:
        options = ["order=2"] * (self.order == 2) + ([f"by={self.by.as_typed}"] if self.by else [])
        call = f"{self.kind}({', '.join([self.time.as_typed, *options])})"
        return f"{self.parameter}_{call}" if self.parameter else call

    @property
    def factors(self) -> tuple[Expression, ...]:
        return (self.time, self.by) if self.by else (self.time,)


def is_series(factor: Expression, functions: Collection[str]) -> bool:
    """A user's own function of the same name wins."""
    return factor.function in ("ar1", "rw") and factor.function not in functions
