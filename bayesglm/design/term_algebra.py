"""A right-hand side, multiplied out into terms. formulaic supplies the algebra; here it is bounded and checked."""

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise
from operator import mul
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Operator, Token

from ..errors import InputError
from .expression import Expression, Reader
from .formula import MOST_COLUMNS, Term

IN_PRECEDENCE = 250  # As in R, %in% binds less tightly than : (300 in formulaic) and more than * and / (200).


def read_factor(token: Token, reader: Reader) -> Expression:
    return reader.read(token.token.strip()) if token.kind is Token.Kind.PYTHON else reader.lookup(token.token)


def expand(text: str, reader: Reader, rest: Sequence[str]) -> list[Term]:
    """The terms of a right-hand side, lower orders first."""
    tokens = list(tokenize(text))
    for before, token in pairwise([Token("+"), *tokens]):
        if token.kind is Token.Kind.VALUE and token not in ("0", "1", ".") and before not in ("**", "^"):
            raise InputError(
                f"{token.token} cannot be a term. Put arithmetic in I(...), as in I(2 * x), and a column's "
                "name in backticks."
            )
    # Every name is checked, since the algebra would silently lose a misspelt one in `. - nmae`.
    named = [t for t in tokens if t.kind in (Token.Kind.NAME, Token.Kind.PYTHON) and t.token != "."]
    factors = [reader.noted(read_factor(token, reader)) for token in named]
    # formulaic does the algebra on stand-ins, so that two spellings of one factor are one factor.
    stand_ins = {factor: f"f{j}" for j, factor in enumerate(dict.fromkeys(factors))}
    others = [reader.noted(reader.lookup(name)) for name in rest] if "." in tokens else []
    dot = [stand_ins.setdefault(factor, f"f{len(stand_ins)}") for factor in others]
    swaps = {id(token): stand_ins[factor] for token, factor in zip(named, factors, strict=True)}
    real = {name: factor for factor, name in stand_ins.items()}
    try:
        expanded = DefaultFormulaParser(operator_resolver=_BoundedResolver(real, reader.in_as_r)).get_terms(
            " ".join(swaps.get(id(token), "%in%" if token.token == "in" else token.token) for token in tokens),
            context={"__formulaic_variables_available__": dot},
        )
    except FormulaicError as error:
        cause = re.sub(r"\bf\d+\b", lambda name: real[name[0]].label if name[0] in real else name[0], str(error))
        raise FormulaicError(cause) from None
    terms = [tuple(real[factor.expr] for factor in term.factors if factor.expr != "1") for term in expanded.root]
    for factor in factors:
        if factor.function == "offset" and not any(factor in term for term in terms):
            raise InputError(f"{factor.label} cannot be subtracted: write + offset(-...).")
    return sorted(dict.fromkeys(terms), key=len)


def _nested_in(product: Callable[..., Any], inner: Any, outer: Any) -> Any:
    return product(inner, [reduce(mul, outer)] if outer else [])


class _BoundedResolver(DefaultOperatorResolver):
    """formulaic's operators, which here refuse a product that is too large before forming it."""

    def __init__(self, real: dict[str, Expression], in_as_r: bool) -> None:
        super().__init__()
        self._real, self._in_as_r = real, in_as_r
        self._formed = 0  # over the whole formula, so that many large products cannot add up

    @property
    def operators(self) -> list[Operator]:
        table = super().operators
        product = next(self._bounded(op.to_terms) for op in table if op.symbol == ":")

        def our_own(operator: Operator) -> Operator:
            precedence = operator.precedence
            if operator.symbol in ("*", ":"):
                to_terms = self._bounded(operator.to_terms)
            elif operator.symbol in ("**", "^"):
                to_terms = partial(self._power, product)
            elif operator.symbol == "in" and self._in_as_r:
                to_terms, precedence = partial(_nested_in, product), IN_PRECEDENCE
            else:
                return operator
            return Operator(
                operator.symbol, arity=2, precedence=precedence, associativity=operator.associativity, to_terms=to_terms
            )

        return [our_own(operator) for operator in table]

    def _bounded(self, multiply: Callable[..., Any]) -> Callable[..., Any]:
        def bounded(left: Any, right: Any) -> Any:
            self._formed += len(left) * len(right)
            if self._formed > 2 * MOST_COLUMNS:
                raise InputError(
                    f"The product of {self._show(left)} and {self._show(right)} expands past the limit of "
                    f"{MOST_COLUMNS:,} columns."
                )
            return multiply(left, right)

        return bounded

    def _power(self, product: Callable[..., Any], terms: Any, power: Any) -> Any:
        exponent = " ".join(map(str, power))
        if not exponent.isdecimal() or int(exponent) < 1:
            raise InputError("The power of a sum of terms must be a whole number, as in (a + b + c)**2.")
        if len(terms) == 1:
            name = self._show(terms)
            raise InputError(f"In a formula {name}**{exponent} is just {name}: write I({name}**{exponent}).")
        result = terms
        for _ in range(min(int(exponent), len(terms)) - 1):
            result = product(result, terms)
        return result

    def _show(self, terms: Any) -> str:
        labels = [
            ":".join(self._real[f.expr].label if f.expr in self._real else f.expr for f in term.factors)
            for term in list(terms)[:3]
        ]
        return " + ".join(labels) + (" + ..." if len(terms) > 3 else "")
