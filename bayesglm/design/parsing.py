"""The text of a formula, read into a `Formula`: its sides, its group terms, its smooths and its offsets."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from ..errors import InputError, listing
from ..families import Family
from .expression import MOST_DEPTH, RESERVED, Expression, Reader
from .formula import Bar, Formula, Term, term_label, variables_of
from .labels import kept_apart
from .observed import Observed, is_observed, read_observed
from .smooth_call import SmoothCall, is_smooth
from .term_algebra import expand, read_factor
from .vocabulary import advice_on_r

MOST_CHARACTERS = 100_000


def parse(
    text: str | Sequence[str],
    columns: Sequence[str],
    functions: Collection[str],
    spoken_for: Collection[Any],
    in_as_r: bool = True,
    parameters: Sequence[str] = (),
    family: str = "",
    reserved: Collection[str] = (),
) -> Formula:
    """Read a formula. A `.` stands for every column that is not the response, a group or `spoken_for`.

    In a list, each formula after the first is for one of the `family`'s `parameters`. Columns with `reserved`
    names keep their backticks, since rows of a summary have those names.
    """
    texts: list[Any] = list(text) if isinstance(text, list | tuple) and text else [text]
    for each in texts:
        if not isinstance(each, str):
            raise InputError(f"The formula must be text such as 'y ~ x', not {type(each).__name__}.")
        if len(each) > MOST_CHARACTERS:
            raise InputError(f"The formula has over {MOST_CHARACTERS:,} characters. Use 'y ~ .' or from_arrays.")
    names = _modelled_parameters(texts[1:], parameters, family)
    reader = Reader(dict.fromkeys(columns), functions, in_as_r)
    reader.backticked = set(reserved) - set(RESERVED)
    try:
        return _parse(texts, names, reader, columns, spoken_for)
    except InputError as error:
        if advice := advice_on_r(re.sub(r"""`[^`]*`|"[^"]*"|'[^']*'""", "_", " ".join(texts))):
            raise InputError(f"{str(error).rstrip('.')}. {advice}") from None
        raise


def parse_for(
    family: Family | None,
    text: Any,
    columns: Sequence[str],
    functions: Collection[str],
    others: Any,
    in_as_r: bool = True,
) -> Formula:
    """An ordinal model's factors are coded as if it had an intercept, whatever its formula says."""
    if family is None:
        return parse(text, columns, functions, others, in_as_r)
    names = [parameter.name for parameter in family.extra_parameters]
    reserved = () if family.exponential else names
    formula = parse(text, columns, functions, others, in_as_r, [] if family.ordered else names, family.name, reserved)
    return replace(formula, terms=((), *filter(None, formula.terms))) if family.ordered else formula


def _modelled_parameters(texts: Sequence[Any], parameters: Sequence[str], family: str) -> list[str]:
    names = [text.partition("~")[0].strip() for text in texts]
    for text, name in zip(texts, names, strict=True):
        if name not in parameters:
            choice = f"It has {listing(parameters)}." if parameters else "It has none beside the mean."
            raise InputError(
                f"The formula {listing([text])} is for {name!r}, which is not a parameter of the {family} family that "
                f"can have one. {choice} The response's formula comes first."
            )
        if names.count(name) > 1:
            raise InputError(f"There are two formulas for {name}. Put all its terms in one.")
    return names


def _parse(
    texts: list[Any], names: list[str], reader: Reader, columns: Sequence[str], spoken_for: Collection[Any]
) -> Formula:
    text = "; ".join(texts)
    try:
        sides = [_sides(reader.mask(each)) for each in texts]
        response, observed = _response(sides[0][0], reader)
        taken = [*variables_of([response, *observed.expressions]), *spoken_for]
        rights = [_right_side(right, reader, columns, taken) for _, right in sides]
        if clashes := reader.plain & reader.computed:  # such as a column `log(x)` beside log(x)
            reader.backticked |= clashes
            rights = [_right_side(right, reader, columns, taken) for _, right in sides]
    except (FormulaicError, SyntaxError) as error:
        cause = reader.unmask(str(getattr(error, "msg", error)).partition("\n")[0])
        raise InputError(f"The formula {listing([text])} cannot be read: {cause}") from None
    except (RecursionError, MemoryError):
        raise InputError("The formula is nested too deeply to read.") from None
    smooths = _smooths(rights, ["", *names], response, reader)
    rights = [([t for t in terms if not (t and is_smooth(t[0], reader.functions))], bars) for terms, bars in rights]
    (terms, offsets), *others = (_checked(each, response, *right) for each, right in zip(texts, rights, strict=True))
    for name, (_, own_offsets) in zip(names, others, strict=True):
        if own_offsets:
            raise InputError(f"The formula for {name} has an offset, which only the response's can have.")
    bars = [replace(bar, parameter=name) for name, (_, own) in zip(["", *names], rights, strict=True) for bar in own]
    return Formula(
        text,
        response,
        terms,
        offsets,
        columns=tuple(name for name in columns if name in reader.named),
        bars=tuple(_named(bars)),
        in_as_r=reader.in_as_r,
        others=tuple((name, own) for name, (own, _) in zip(names, others, strict=True)),
        texts=tuple(texts) if names else (),
        observed=observed,
        smooths=smooths,
    )


def _smooths(
    rights: list[tuple[list[Term], list[Bar]]], parameters: list[str], response: Expression, reader: Reader
) -> tuple[SmoothCall, ...]:
    calls = []
    for parameter, (terms, bars) in zip(parameters, rights, strict=True):
        compound = [*(term for term in terms if len(term) > 1), *(t for bar in bars for t in (bar.by, *bar.terms))]
        for factor in [response, *(factor for term in compound for factor in term)]:
            if is_smooth(factor, reader.functions):
                raise InputError(
                    f"{factor.label} must stand alone on the right. For a curve that varies, use s(x, by=g)."
                )
        calls += [
            SmoothCall.read(term[0], parameter) for term in terms if term and is_smooth(term[0], reader.functions)
        ]
    names = [call.name for call in calls]
    for call in calls:
        if names.count(call.name) > 1 or response in call.factors:
            fault = "has the response in it" if response in call.factors else "is in the formula twice"
            raise InputError(f"{call.name} {fault}. Remove it.")
    return tuple(calls)


def _checked(
    text: str, response: Expression, terms: list[Term], bars: list[Bar]
) -> tuple[tuple[Term, ...], tuple[Expression, ...]]:
    """One right-hand side's common terms, and its offsets."""
    if any(response in term for term in [*terms, *(t for bar in bars for t in (bar.by, *bar.terms))]):
        raise InputError(f"{response.label} is on both sides of the ~. Remove it from the right.")
    offsets = [term for term in terms if any(factor.function == "offset" for factor in term)]
    if any(len(term) > 1 for term in offsets):
        raise InputError("An offset cannot be part of an interaction: add it as + offset(...).")
    terms = [term for term in terms if term not in offsets] if offsets else terms
    if not terms:
        where = " outside its groups" if bars else ""
        raise InputError(f"The formula {text!r} has no coefficient to estimate{where}. Keep its intercept.")
    return tuple(terms), tuple(term[0] for term in offsets)


def _right_side(
    text: str, reader: Reader, columns: Sequence[str], spoken_for: Collection[Any]
) -> tuple[list[Term], list[Bar]]:
    text, bars = _without_bars(text, reader)
    taken = {*variables_of([factor for bar in bars for factor in bar.by]), *spoken_for}
    return expand(text, reader, [name for name in columns if name not in taken]), bars


def _named(bars: list[Bar]) -> list[Bar]:
    """The bars with their groups' names, which differ between groups even when joined or tidied."""
    first: dict[Any, Bar] = {}
    for bar in bars:
        first.setdefault(bar.group, bar)
    groups = [(f"{bar.parameter}_" if bar.parameter else "", bar.by) for bar in first.values()]
    labels = [prefix + term_label(by) for prefix, by in groups]
    names = kept_apart(labels, lambda j: groups[j][0] + ":".join(f.as_typed for f in groups[j][1]))
    # A DataTree cannot hold a slash in a name. Groups without one choose first, and so keep their own.
    in_turn = sorted(names, key=lambda name: "/" in name)
    tidied = [name.replace("/", "_") for name in in_turn]
    suffixes = dict(zip(in_turn, kept_apart(tidied, tidied.__getitem__), strict=True))
    name_of = dict(zip(first, names, strict=True))
    return [replace(bar, name=(name := name_of[bar.group]), suffix=suffixes[name]) for bar in bars]


def _with_depth(text: str) -> Iterator[tuple[Token, int]]:
    """Each token, and the number of brackets around it."""
    closers: list[str] = []
    for token in tokenize(text):
        bracket = token.token if token.kind is Token.Kind.CONTEXT else None
        if bracket in (")", "]") and (not closers or closers.pop() != bracket):
            raise SyntaxError(f"A {bracket} has no partner.")
        yield token, len(closers)
        if bracket in ("(", "["):
            closers.append(")" if bracket == "(" else "]")
        if len(closers) > MOST_DEPTH:
            raise InputError(f"The formula is nested more than {MOST_DEPTH} deep.")


def _sides(text: str) -> tuple[str, str]:
    tildes = [t for t, _ in _with_depth(text) if t.kind is Token.Kind.OPERATOR and "~" in t.token]
    if len(tildes) != 1:
        raise InputError("A formula has one ~, with the response on its left: 'y ~ x'.")
    cut = text.index("~", tildes[0].source_start)
    if not text[cut + 1 :].strip():
        raise InputError("Nothing follows the formula's ~. For an intercept alone, write 'y ~ 1'.")
    return text[:cut], text[cut + 1 :]


def _response(text: str, reader: Reader) -> tuple[Expression, Observed]:
    tokens = list(tokenize(text))
    if len(tokens) != 1:
        raise InputError(
            f"The left of ~ must be one column or function, not {reader.unmask(text).strip()!r}. Put a name "
            "with spaces in backticks, and arithmetic in I(...); give binomial trials as trials='column'."
        )
    if tokens[0].kind is Token.Kind.PYTHON and is_observed(tokens[0].token, reader):
        return read_observed(tokens[0].token.strip(), reader)
    return read_factor(tokens[0], reader), Observed()


def _without_bars(text: str, reader: Reader) -> tuple[str, list[Bar]]:
    """A right-hand side with its group terms cut out, and those terms."""
    bars: list[Bar] = []
    while "|" in text:
        tokens = list(_with_depth(text))
        found = [j for j, (t, _) in enumerate(tokens) if t.kind is Token.Kind.OPERATOR and "|" in t.token]
        if not found:
            break
        outer = [j for j, (_, depth) in enumerate(tokens) if not depth]
        first, last = max((j for j in outer if j < found[0]), default=0), min([j for j in outer if j > found[0]] or [0])
        start, stop = (int(tokens[j][0].source_start or 0) for j in (first, last))
        before, after = text[:start].strip(), text[stop + 1 :].strip()
        alone = tokens[found[0]][1] == 1 and last and sum(j < last for j in found) == 1
        if not alone or before[-1:] not in "+" or after[:1] not in "+-":
            raise InputError("A group term has one bar and stands alone in brackets: y ~ x + (1 + x | g).")
        cut = text.index("|", tokens[found[0]][0].source_start)
        correlated = text[cut + 1] != "|"
        bars += _bars(text[start + 1 : cut], text[cut + 2 - correlated : stop], correlated, reader)
        text = f"{before[:-1]} {after}".strip() or "1"
    return text, list(dict.fromkeys(bars))


def _bars(left: str, right: str, correlated: bool, reader: Reader) -> list[Bar]:
    """As in lme4, the left has an intercept unless it says 0, and `a/b` on the right is `a` and `a:b`."""
    terms = expand(left, reader, []) if left.strip() else []
    groups = expand(f"0 + {right}", reader, []) if right.strip() else []
    shown = reader.unmask(f"({left.strip()} | {right.strip()})")
    if not terms or not groups or () in groups or "." in [*tokenize(left), *tokenize(right)]:
        raise InputError(f"{shown} must name what varies and the column that it varies by, as in (1 + x | g).")
    if any(factor.function == "offset" for term in [*terms, *groups] for factor in term):
        raise InputError(f"An offset cannot be part of {shown}: add it as + offset(...).")
    return [Bar(tuple(terms), by, correlated) for by in groups]
