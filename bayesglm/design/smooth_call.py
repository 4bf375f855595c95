"""A smooth as a formula writes it: `s(x)`, `s(a, b, k=50)`, `s(x, by=g)` or `s(month, period=12)`."""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real

from ..errors import InputError
from .expression import Expression, function_name, literal, with_tree

DEFAULT_K = {1: 10, 2: 30}  # by the number of variables, as in mgcv
MOST_K = 500


@dataclass(frozen=True)
class SmoothCall:
    arguments: tuple[Expression, ...]
    by: Expression | None
    k: int
    period: float | None
    parameter: str = ""  # whose formula it is in; empty for the mean's

    @classmethod
    def read(cls, factor: Expression, parameter: str) -> "SmoothCall":
        assert isinstance(factor.tree, ast.Call)
        nodes, options = factor.tree.args, {keyword.arg: keyword.value for keyword in factor.tree.keywords}
        arguments = tuple(map(with_tree, nodes))
        by = with_tree(options["by"]) if "by" in options else None
        named = [*arguments, by] if by else arguments
        if (
            len(nodes) not in DEFAULT_K
            or options.keys() - {"by", "k", "period"}
            or not all(each.variables for each in named)
        ):
            raise InputError(
                f"{factor.label} cannot be read. Write s(x), or s(a, b) for a surface, with any of k=20, by=g and "
                "period=12. There is one kind of basis, so there is no bs=."
            )
        k = literal(options["k"]) if "k" in options else DEFAULT_K[len(nodes)]
        period = literal(options["period"]) if "period" in options else None
        if not isinstance(k, int) or not len(nodes) + 2 <= k <= MOST_K:
            raise InputError(f"In {factor.label}, k must be a whole number from {len(nodes) + 2} to {MOST_K}.")
        if "period" in options and not (isinstance(period, Real) and float(period) > 0 and len(nodes) == 1):
            raise InputError(f"In {factor.label}, period must be a number above zero, and is for one variable.")
        return cls(arguments, by, k, period and float(period), parameter)

    @property
    def name(self) -> str:
        """Without its k or period, so that changing those changes no label."""
        inside = ", ".join(
            [*(argument.as_typed for argument in self.arguments), *([f"by={self.by.as_typed}"] if self.by else [])]
        )
        return f"{self.parameter}_s({inside})" if self.parameter else f"s({inside})"

    @property
    def factors(self) -> tuple[Expression, ...]:
        return (*self.arguments, self.by) if self.by else self.arguments


def is_smooth(factor: Expression, functions: Collection[str]) -> bool:
    """A user's own function of the same name wins."""
    return function_name(factor.tree) == "s" and "s" not in functions
