"""A right-hand side, multiplied out into terms by the rules of R's `terms()`.

The intercept takes no part in the algebra. A `1` or `0` switches it on or off wherever it stands, brackets or no
brackets, a minus sign reverses the switch, and the last one wins. So `(a + b - 1)^2` has no intercept.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from ..errors import InputError
from .expression import Expression, Reader
from .formula import MOST_COLUMNS, Term, term_label

MOST_PRODUCTS = 2 * MOST_COLUMNS  # over a whole formula, repeats included, so that many large ones cannot add up

type Symbol = Expression | str  # a factor; or an operator, a bracket, a number or the dot


@dataclass(frozen=True)
class Sum:
    """What a part of a formula comes to."""

    terms: tuple[Term, ...] = ()
    intercept: bool | None = None  # None if the part says nothing of it

    def then(self, later: "Sum", terms: Iterable[Term]) -> "Sum":
        """These two parts, joined by an operator that gives those terms. `a:b` and `b:a` are one term."""
        distinct: dict[frozenset[Expression], Term] = {}
        for term in terms:
            distinct.setdefault(frozenset(term), term)
        return Sum(tuple(distinct.values()), self.intercept if later.intercept is None else later.intercept)

    def less(self, other: "Sum") -> "Sum":
        removed = set(map(frozenset, other.terms))
        opposite = Sum(intercept=None if other.intercept is None else not other.intercept)
        return self.then(opposite, (term for term in self.terms if frozenset(term) not in removed))

    def __str__(self) -> str:
        shown = " + ".join(map(term_label, self.terms[:3]))
        return f"{shown} + ..." if len(self.terms) > 3 else shown


def is_factor(token: Token) -> bool:
    return token.kind in (Token.Kind.NAME, Token.Kind.PYTHON) and token.token != "."


def read_factor(token: Token, reader: Reader) -> Expression:
    return reader.read(token.token.strip()) if token.kind is Token.Kind.PYTHON else reader.lookup(token.token)


def expand(text: str, reader: Reader, dot: Sequence[str]) -> list[Term]:
    """The terms of a right-hand side, lower orders first. A `.` stands for the columns in `dot`."""
    symbols = list(_symbols(text, reader))
    dot_terms = [(reader.noted(reader.lookup(name)),) for name in dot] if "." in symbols else []
    total = _Algebra(symbols, Sum(tuple(dot_terms))).whole()
    used = {factor for term in total.terms for factor in term}
    for factor in symbols:
        if isinstance(factor, Expression) and factor.function == "offset" and factor not in used:
            raise InputError(f"{factor.label} cannot be subtracted: write + offset(-...).")
    terms = sorted(total.terms, key=len)
    return terms if total.intercept is False else [(), *terms]


def _symbols(text: str, reader: Reader) -> Iterator[Symbol]:
    for token in tokenize(text):
        if is_factor(token):
            yield reader.noted(read_factor(token, reader))
        elif token.kind is not Token.Kind.OPERATOR:
            yield token.token
        elif token.token == "in":
            yield "%in%"
        else:  # Operators that follow one another, as in `x + -1`, come as one token.
            yield from re.findall(r"\*\*|.", token.token)


class _Algebra:
    """Reads symbols from left to right. There is a method for each rank of operator, from the loosest down."""

    def __init__(self, symbols: Iterable[Symbol], dot: Sum) -> None:
        self._ahead, self._dot = deque(symbols), dot
        self._last: Symbol = "~"
        self._products_formed = 0

    def whole(self) -> Sum:
        total = self._sum()
        if self._ahead:
            raise self._no_operator()
        return total

    def _sum(self) -> Sum:
        total, added = self._crossing(), list[Sum]()  # Parts are added in runs, since there may be thousands.
        while operator := self._take("+", "-"):
            if operator == "+":
                added.append(self._crossing())
            else:
                total, added = _added(total, added).less(self._crossing()), []
        return _added(total, added)

    def _crossing(self) -> Sum:
        left = self._nesting()
        while operator := self._take("*", "/"):
            right = self._nesting()
            _check_operands(operator, left, right)
            if operator == "*":
                left = left.then(right, [*left.terms, *right.terms, *self._products(left, right)])
            else:
                left = left.then(right, [*left.terms, *self._products(_as_one_term(left), right)])
        return left

    def _nesting(self) -> Sum:
        inner = self._interaction()
        while self._take("%in%"):
            outer = self._interaction()
            _check_operands("%in%", inner, outer)
            inner = inner.then(outer, self._products(inner, _as_one_term(outer)))
        return inner

    def _interaction(self) -> Sum:
        left = self._signed()
        while self._take(":"):
            right = self._signed()
            _check_operands(":", left, right)
            left = left.then(right, self._products(left, right))
        return left

    def _signed(self) -> Sum:
        if self._take("-"):
            return Sum().less(self._signed())
        return self._signed() if self._take("+") else self._power()

    def _power(self) -> Sum:
        base = self._operand()
        if not self._take("**", "^"):
            return base
        exponent = self._next()
        if not isinstance(exponent, str) or not re.fullmatch(r"0*[1-9][0-9]{0,8}", exponent):
            raise InputError("The power of a sum of terms must be a whole number, as in (a + b + c)**2.")
        _check_operands("**", base, base)
        if len(base.terms) == 1:
            raise InputError(f"In a formula {base}**{exponent} is just {base}: write I({base}**{exponent}).")
        result = base
        for _ in range(min(int(exponent), len(base.terms)) - 1):
            result = result.then(base, self._products(result, base))
        return result

    def _operand(self) -> Sum:
        symbol = self._next()
        if isinstance(symbol, Expression):
            return Sum(((symbol,),))
        if symbol in ("0", "1"):
            return Sum(intercept=symbol == "1")
        if symbol == ".":
            return self._dot
        if symbol == "(":
            inside = self._sum()
            if not self._take(")"):
                raise self._no_operator() if self._ahead else SyntaxError("A ( has no partner.")
            return inside
        if re.match(r"""[0-9.'"]""", symbol):
            raise InputError(
                f"{symbol} cannot be a term. Put arithmetic in I(...), as in I(2 * x), and a column's name in "
                "backticks."
            )
        raise SyntaxError(f"{symbol} stands where a term should be.")

    def _products(self, left: Sum, right: Sum) -> list[Term]:
        self._products_formed += len(left.terms) * len(right.terms)
        if self._products_formed > MOST_PRODUCTS:
            raise InputError(f"The product of {left} and {right} expands past the limit of {MOST_COLUMNS:,} columns.")
        return [tuple(dict.fromkeys(a + b)) for a in left.terms for b in right.terms]

    def _next(self) -> Symbol:
        if not self._ahead:
            raise SyntaxError(f"Nothing follows {_shown(self._last)}.")
        self._last = self._ahead.popleft()
        return self._last

    def _take(self, *operators: str) -> str | None:
        """The next symbol, if it is one of these."""
        return str(self._next()) if self._ahead and self._ahead[0] in operators else None

    def _no_operator(self) -> SyntaxError:
        return SyntaxError(
            f"There must be one of + - * / : %in% between {_shown(self._last)} and {_shown(self._ahead[0])}. Put "
            "arithmetic and comparisons in I(...)."
        )


def _added(first: Sum, others: Sequence[Sum]) -> Sum:
    deciding = [part for part in others if part.intercept is not None]
    return first.then(deciding[-1] if deciding else first, (term for part in [first, *others] for term in part.terms))


def _as_one_term(part: Sum) -> Sum:
    """The product of all its factors."""
    return Sum((tuple(dict.fromkeys(factor for term in part.terms for factor in term)),))


def _check_operands(operator: str, left: Sum, right: Sum) -> None:
    """Refuse the products in which R drops a term without a word."""
    if not left.terms or not right.terms:
        raise InputError(
            f"One side of a {operator} in the formula has no terms: it is a 0 or a 1, or all its terms are subtracted. "
            "Put arithmetic in I(...), as in I((a - b) / c)."
        )
    if operator in (":", "%in%") and (left.intercept or right.intercept):
        raise InputError(
            f"A 1 cannot be multiplied by {operator}, since (1 + a):b is a:b in R, and b + a:b elsewhere. Write out "
            "the one that you mean."
        )


def _shown(symbol: Symbol) -> str:
    return f"`{symbol.label if isinstance(symbol, Expression) else symbol}`"
