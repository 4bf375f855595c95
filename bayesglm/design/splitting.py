"""Cutting the text of a formula into its two sides, and cutting the group terms out of its right."""

from collections.abc import Iterator
from dataclasses import dataclass

from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from ..errors import InputError
from .expression import MOST_DEPTH

CLOSERS = {"(": ")", "[": "]"}


@dataclass(frozen=True)
class BarText:
    """A group term as it was typed: `(varying | by)`, or `(varying || by)` if its effects are not correlated."""

    varying: str
    by: str
    correlated: bool


@dataclass(frozen=True)
class _Mark:
    """One character of an operator, or a bracket."""

    character: str
    position: int  # in the text
    depth: int  # the number of brackets around it


def _marks(text: str) -> Iterator[_Mark]:
    """The tildes, bars and brackets that are outside functions and quotes."""
    awaited: list[str] = []
    for token in tokenize(text):
        start = token.source_start or 0
        if token.kind is Token.Kind.OPERATOR:
            for position in range(start, (token.source_end or start) + 1):
                if text[position] in "~|":
                    yield _Mark(text[position], position, len(awaited))
        elif token.kind is Token.Kind.CONTEXT and token.token in CLOSERS:
            yield _Mark(token.token, start, len(awaited))
            awaited.append(CLOSERS[token.token])
            if len(awaited) > MOST_DEPTH:
                raise InputError(f"The formula is nested more than {MOST_DEPTH} deep.")
        elif token.kind is Token.Kind.CONTEXT:
            if not awaited or awaited.pop() != token.token:
                raise SyntaxError(f"A {token.token} has no partner.")
            yield _Mark(token.token, start, len(awaited))


def sides(text: str) -> tuple[str, str]:
    tildes = [mark.position for mark in _marks(text) if mark.character == "~"]
    if len(tildes) != 1:
        raise InputError("A formula has one ~, with the response on its left: 'y ~ x'.")
    left, right = text[: tildes[0]], text[tildes[0] + 1 :]
    if not right.strip():
        raise InputError("Nothing follows the formula's ~. For an intercept alone, write 'y ~ 1'.")
    return left, right


def without_bars(text: str) -> tuple[str, list[BarText]]:
    """A right-hand side with its group terms cut out, and those terms."""
    bars = []
    while "|" in text:
        marks = list(_marks(text))
        if not any(mark.character == "|" for mark in marks):
            break
        text, bar = _without_first_bar(text, marks)
        bars.append(bar)
    return text, bars


def _without_first_bar(text: str, marks: list[_Mark]) -> tuple[str, BarText]:
    misplaced = InputError("A group term has one bar and stands alone in brackets: y ~ x + (1 + x | g).")
    bars = [mark for mark in marks if mark.character == "|"]
    first = bars[0].position
    outer_brackets = [mark.position for mark in marks if mark.depth == 0]
    if bars[0].depth != 1 or outer_brackets[-1] < first:
        raise misplaced
    opening = max(position for position in outer_brackets if position < first)
    closing = min(position for position in outer_brackets if position > first)
    last = max(mark.position for mark in bars if mark.position < closing)

    before, bar, after = text[:opening].strip(), text[first : last + 1], text[closing + 1 :].strip()
    is_added = before == "" or before.endswith("+")
    ends_a_term = after == "" or after.startswith(("+", "-"))
    if bar not in ("|", "||") or not is_added or not ends_a_term:
        raise misplaced
    rest = f"{before.removesuffix('+')} {after}".strip() or "1"
    return rest, BarText(text[opening + 1 : first], text[last + 1 : closing], correlated=bar == "|")
