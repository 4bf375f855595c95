"""A smooth as a formula writes it: `s(x)`, `s(a, b, k=50)`, `s(month, period=12)`, `te(a, b)` or `gp(x, by=g)`."""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real

from ..errors import InputError
from .expression import Expression, literal, with_tree

# By kind and number of variables. For s() and te() they are mgcv's. For gp() it is the most that the fit may choose.
DEFAULT_K = {"s": {1: 10, 2: 30}, "te": {2: 5}, "gp": {1: 300, 2: 300}}
MOST_K = {"s": 500, "te": 25, "gp": 1000}
USAGE = {
    "s": "s(x), or s(a, b) for a surface, with any of k=20, by=g and period=12. There is no bs=",
    "te": "te(a, b), with either of by=g and k=8, which is for each variable",
    "gp": "gp(x), or gp(x, y) for a surface, with either of by=g and k=500, which is the most columns it may have",
}


@dataclass(frozen=True)
class SmoothCall:
    arguments: tuple[Expression, ...]
    by: Expression | None
    k: int
    period: float | None
    parameter: str = ""  # whose formula it is in; empty for the mean's
    kind: str = "s"

    @classmethod
    def read(cls, factor: Expression, parameter: str) -> "SmoothCall":
        assert isinstance(factor.tree, ast.Call)
        nodes, options = factor.tree.args, {keyword.arg: keyword.value for keyword in factor.tree.keywords}
        arguments = tuple(map(with_tree, nodes))
        by = with_tree(options["by"]) if "by" in options else None
        named = [*arguments, by] if by else arguments
        kind = ast.unparse(factor.tree.func)
        allowed = {"by", "k", "period"} if kind == "s" else {"by", "k"}
        if len(nodes) not in DEFAULT_K[kind] or options.keys() - allowed or not all(own.variables for own in named):
            raise InputError(f"{factor.label} cannot be read. Write {USAGE[kind]}.")
        k = literal(options["k"]) if "k" in options else DEFAULT_K[kind][len(nodes)]
        period = literal(options["period"]) if "period" in options else None
        least = len(nodes) + 2 if kind == "s" else 3
        if not isinstance(k, int) or not least <= k <= MOST_K[kind]:
            raise InputError(f"In {factor.label}, k must be a whole number from {least} to {MOST_K[kind]}.")
        if "period" in options and not (isinstance(period, Real) and float(period) > 0 and len(nodes) == 1):
            raise InputError(f"In {factor.label}, period must be a number above zero, and is for one variable.")
        return cls(arguments, by, k, period and float(period), parameter, kind)

    @property
    def name(self) -> str:
        """Without its k or period, so that changing those changes no label."""
        inside = ", ".join(
            [*(argument.as_typed for argument in self.arguments), *([f"by={self.by.as_typed}"] if self.by else [])]
        )
        return f"{self.parameter}_{self.kind}({inside})" if self.parameter else f"{self.kind}({inside})"

    @property
    def factors(self) -> tuple[Expression, ...]:
        return (*self.arguments, self.by) if self.by else self.arguments


def is_smooth(factor: Expression, functions: Collection[str]) -> bool:
    """A user's own function of the same name wins."""
    return factor.function in DEFAULT_K and factor.function not in functions
