"""The terms that a formula had in formats 1 and 2, which saved only its text.

They followed formulaic's algebra, where the intercept is a term like any other: `(a + b - 1)^2` had one, and
`(1 + a):b` was `b + a:b`. Format 1 also read `b %in% a` as `a/b`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import Any

from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Operator

from ..design.expression import Expression
from ..design.formula import Term
from ..design.parsing import Parser
from ..design.term_algebra import MOST_PRODUCTS, is_factor, read_factor

IN_PRECEDENCE = 250  # between those of : and of * and /, which formulaic numbers 300 and 200


@dataclass(frozen=True)
class Format2Parser(Parser):
    in_as_r: bool

    def terms(self, text: str, dot: Sequence[str] = ()) -> list[Term]:
        """The algebra is done on stand-ins, so that two spellings of one factor are one factor."""
        reader, tokens = self.reader, list(tokenize(text))
        stand_ins: dict[Expression, str] = {}

        def stand_in(factor: Expression) -> str:
            return stand_ins.setdefault(reader.noted(factor), f"f{len(stand_ins)}")

        words = [stand_in(read_factor(token, reader)) if is_factor(token) else token.token for token in tokens]
        in_dot = [stand_in(reader.lookup(name)) for name in dot] if "." in words else []
        expanded = DefaultFormulaParser(operator_resolver=_Operators(self.in_as_r)).get_terms(
            " ".join("%in%" if word == "in" else word for word in words),
            context={"__formulaic_variables_available__": in_dot},
        )
        real = {name: factor for factor, name in stand_ins.items()}
        terms = [tuple(real[factor.expr] for factor in term.factors if factor.expr != "1") for term in expanded.root]
        return sorted(dict.fromkeys(terms), key=len)


class _Operators(DefaultOperatorResolver):
    """formulaic's operators, with the limit on products that every saved formula was within."""

    def __init__(self, in_as_r: bool) -> None:
        super().__init__()
        self._in_as_r, self._products_formed = in_as_r, 0

    @property
    def operators(self) -> list[Operator]:
        table = super().operators
        product = next(self._bounded(operator.to_terms) for operator in table if operator.symbol == ":")

        def power(terms: Any, exponent: Any) -> Any:
            (times,) = (int(str(term)) for term in exponent)
            return reduce(product, [terms] * min(times, len(terms))) if terms else terms

        def nested_in(inner: Any, outer: Any) -> Any:
            return product(inner, [reduce(mul, outer)] if outer else [])

        def as_it_was(operator: Operator) -> Operator:
            to_terms: Callable[..., Any]
            precedence = operator.precedence
            if operator.symbol in ("*", ":"):
                to_terms = self._bounded(operator.to_terms)
            elif operator.symbol in ("**", "^"):
                to_terms = power
            elif operator.symbol == "in" and self._in_as_r:
                to_terms, precedence = nested_in, IN_PRECEDENCE
            else:
                return operator
            return Operator(
                operator.symbol, arity=2, precedence=precedence, associativity=operator.associativity, to_terms=to_terms
            )

        return [as_it_was(operator) for operator in table]

    def _bounded(self, multiply: Any) -> Callable[..., Any]:
        def bounded(left: Any, right: Any) -> Any:
            self._products_formed += len(left) * len(right)
            if self._products_formed > MOST_PRODUCTS:
                raise ValueError("the formula has too many terms")
            return multiply(left, right)

        return bounded
