"""The text of a formula, read into a `Formula`: its response, its terms, its group terms, smooths and offsets."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from ..errors import InputError, listing
from ..families import General
from ..families.unequal_ordinal import SCALE
from .expression import Expression, Reader
from .formula import Bar, Formula, Term, term_label, variables_of
from .labels import kept_apart
from .observed import Observed, is_observed, read_observed
from .ordered import is_per_class, without_per_class
from .other_packages import advice_on_terms
from .reshaping import is_reshaping, unwrapped
from .series_call import SeriesCall, is_series
from .smooth_call import SmoothCall, is_smooth
from .splitting import BarText, sides, without_bars
from .term_algebra import expand, read_factor
from .vocabulary import advice_on_r

MOST_CHARACTERS = 100_000


def parse_for(
    family: General | None,
    text: str | Sequence[str],
    columns: Sequence[str],
    functions: Collection[str],
    spoken_for: Collection[Any],
    errors: Any = None,
) -> Formula:
    """Read a formula. A `.` stands for every column that is not the response, a group or `spoken_for`.

    In a list, each formula after the first is for one of the `family`'s parameters.
    """
    texts = _checked_texts(text)
    _check_parameters(texts[1:], family)
    reader = Reader(dict.fromkeys(columns), functions)
    of_errors = None if errors is None else SeriesCall.of_errors(errors, reader)
    if of_errors and of_errors.by:
        spoken_for = [*spoken_for, *of_errors.by.variables]
    try:
        formula = replace(Parser(reader).formula(texts, spoken_for), errors=of_errors)
    except InputError as error:
        unquoted = re.sub(r"""`[^`]*`|"[^"]*"|'[^']*'""", "_", " ".join(texts))
        if advice := advice_on_terms(unquoted, functions):
            raise InputError(advice) from None
        if advice := advice_on_r(unquoted):
            raise InputError(f"{str(error).rstrip('.')}. {advice}") from None
        raise
    if family is None:
        return formula
    formula = formula.apart_from([parameter.name for parameter in family.extra_parameters])
    return formula.with_intercept() if family.ordered else formula


def _checked_texts(text: Any) -> list[str]:
    texts: list[Any] = list(text) if isinstance(text, list | tuple) and text else [text]
    for each in texts:
        if not isinstance(each, str):
            raise InputError(f"The formula must be text such as 'y ~ x', not {type(each).__name__}.")
        if len(each) > MOST_CHARACTERS:
            raise InputError(f"The formula has over {MOST_CHARACTERS:,} characters. Use 'y ~ .' or from_arrays.")
    return texts


def _parameter_of(text: str) -> str:
    return text.partition("~")[0].strip()


def _check_parameters(texts: Sequence[str], family: General | None) -> None:
    """An ordinal family's parameters are its cutpoints, which have no formula, and a scale that is otherwise 1."""
    possible = [] if family is None else [parameter.name for parameter in family.extra_parameters]
    possible = [SCALE] if family and family.ordered else possible
    names = [_parameter_of(text) for text in texts]
    for text, name in zip(texts, names, strict=True):
        if name not in possible:
            choice = f"It has {listing(possible)}." if possible else "It has none beside the mean."
            raise InputError(
                f"The formula {listing([text])} is for {name!r}, which is not a parameter of the "
                f"{family.name if family else 'model'} family that can have one. {choice} The response's formula "
                "comes first."
            )
        if names.count(name) > 1:
            raise InputError(f"There are two formulas for {name}. Put all its terms in one.")


@dataclass(frozen=True)
class RightSide:
    """What stands on the right of one ~."""

    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...]
    bars: tuple[Bar, ...]
    smooths: tuple[SmoothCall, ...]
    series: tuple[SeriesCall, ...]
    strata: tuple[Term, ...]
    varying: tuple[Term, ...]
    per_class: tuple[Term, ...]


@dataclass(frozen=True)
class Parser:
    reader: Reader

    def formula(self, texts: Sequence[str], spoken_for: Collection[Any]) -> Formula:
        """From the response's formula, followed by those of any parameters."""
        reader, parameters = self.reader, [_parameter_of(text) for text in texts[1:]]
        try:
            response, observed = self._response(sides(reader.mask(texts[0]))[0])
            taken = [*variables_of([response, *observed.expressions]), *spoken_for]

            def right_sides() -> list[RightSide]:
                pairs = zip(texts, ["", *parameters], strict=True)
                return [self._right_side(text, parameter, response, taken) for text, parameter in pairs]

            rights = right_sides()
            if clashes := reader.plain & reader.computed:  # such as a column `log(x)` beside log(x)
                reader.backticked |= clashes
                rights = right_sides()
        except (FormulaicError, SyntaxError) as error:
            cause = reader.unmask(str(getattr(error, "msg", error)).partition("\n")[0])
            raise InputError(f"The formula {listing(['; '.join(texts)])} cannot be read: {cause}") from None
        except (RecursionError, MemoryError):
            raise InputError("The formula is nested too deeply to read.") from None
        mean, *others = rights
        return Formula(
            "; ".join(texts),
            response,
            mean.terms,
            mean.offsets,
            columns=tuple(name for name in reader.columns if name in reader.named),
            bars=_named([bar for right in rights for bar in right.bars]),
            others=tuple((name, right.terms) for name, right in zip(parameters, others, strict=True)),
            texts=tuple(texts) if parameters else (),
            observed=observed,
            smooths=tuple(call for right in rights for call in right.smooths),
            series=tuple(call for right in rights for call in right.series),
            strata=tuple(term for right in rights for term in right.strata),
            varying=tuple(term for right in rights for term in right.varying),
            per_class=mean.per_class,
        )

    def terms(self, text: str, dot: Sequence[str] = ()) -> list[Term]:
        return expand(text, self.reader, dot)

    def _response(self, text: str) -> tuple[Expression, Observed]:
        tokens = list(tokenize(text))
        if len(tokens) != 1:
            raise InputError(
                f"The left of ~ must be one column or function, not {self.reader.unmask(text).strip()!r}. Put a name "
                "with spaces in backticks, and arithmetic in I(...); give binomial trials as trials='column'."
            )
        (token,) = tokens
        if token.kind is Token.Kind.PYTHON and is_observed(token.token, self.reader):
            return read_observed(token.token.strip(), self.reader)
        return read_factor(token, self.reader), Observed()

    def _right_side(self, text: str, parameter: str, response: Expression, taken: Collection[Any]) -> RightSide:
        rest, bar_texts = without_bars(sides(self.reader.mask(text))[1])
        bars = tuple(dict.fromkeys(bar for typed in bar_texts for bar in self._bars(typed, parameter)))
        not_in_dot = {*taken, *variables_of([factor for bar in bars for factor in bar.by])}
        terms = self.terms(rest, [name for name in self.reader.columns if name not in not_in_dot])
        terms, strata, varying = unwrapped(terms, self.reader.functions)
        terms, per_class = without_per_class(terms, self.reader.functions)
        if per_class and parameter:
            raise InputError(f"per_class() belongs in the response's formula, and not in that for {parameter}.")
        in_bars = [factor for bar in bars for term in (bar.by, *bar.terms) for factor in term]
        in_products = [factor for term in terms if len(term) > 1 for factor in term]
        alone = [term[0] for term in terms if len(term) == 1]

        for factor in [response, *in_products, *in_bars]:
            if is_smooth(factor, self.reader.functions) or is_series(factor, self.reader.functions):
                raise InputError(
                    f"{factor.label} must stand alone on the right. For a curve that varies, use "
                    f"{factor.function}(x, by=g)."
                )
        for factor in [response, *in_bars]:
            if is_reshaping(factor, self.reader.functions) or is_per_class(factor, self.reader.functions):
                raise InputError(f"{factor.label} must stand on the right, and outside any group term.")
        curves = [factor for factor in alone if is_smooth(factor, self.reader.functions)]
        latent = [factor for factor in alone if is_series(factor, self.reader.functions)]
        smooths = tuple(SmoothCall.read(factor, parameter) for factor in curves)
        series = tuple(SeriesCall.read(factor.tree, parameter) for factor in latent)
        _check_calls([*smooths, *series], response)

        if response in [*alone, *in_products, *in_bars] or (response,) in per_class:
            raise InputError(f"{response.label} is on both sides of the ~. Remove it from the right.")
        if any(factor.function == "offset" for factor in in_products):
            raise InputError("An offset cannot be part of an interaction: add it as + offset(...).")
        offsets = tuple(factor for factor in alone if factor.function == "offset")
        if offsets and parameter:
            raise InputError(f"The formula for {parameter} has an offset, which only the response's can have.")

        set_aside = {(factor,) for factor in [*curves, *latent, *offsets]}
        common = tuple(term for term in terms if term not in set_aside)
        if not common and not per_class:
            where = " outside its groups" if bars else ""
            raise InputError(f"The formula {text!r} has no coefficient to estimate{where}. Keep its intercept.")
        return RightSide(common, offsets, bars, smooths, series, strata, varying, per_class)

    def _bars(self, typed: BarText, parameter: str) -> list[Bar]:
        """As in lme4, the left has an intercept unless it says 0, and `a/b` on the right is `a` and `a:b`."""
        varying, by = typed.varying.strip(), typed.by.strip()
        shown = self.reader.unmask(f"({varying} | {by})")
        terms = self.terms(varying) if varying else []
        groups = self.terms(f"0 + {by}") if by else []
        if not terms or not groups or () in groups or "." in [*tokenize(varying), *tokenize(by)]:
            raise InputError(f"{shown} must name what varies and the column that it varies by, as in (1 + x | g).")
        if any(factor.function == "offset" for term in [*terms, *groups] for factor in term):
            raise InputError(f"An offset cannot be part of {shown}: add it as + offset(...).")
        return [Bar(tuple(terms), group, typed.correlated, parameter=parameter) for group in groups]


def _check_calls(calls: Sequence[SmoothCall | SeriesCall], response: Expression) -> None:
    names = [call.name for call in calls]
    for call in calls:
        if response in call.factors:
            raise InputError(f"{call.name} has the response in it. Remove it.")
        if names.count(call.name) > 1:
            raise InputError(f"{call.name} is in the formula twice. Remove it.")


def _named(bars: list[Bar]) -> tuple[Bar, ...]:
    """The bars with their groups' names, which differ between groups even when joined or tidied."""
    first: dict[Any, Bar] = {}
    for bar in bars:
        first.setdefault(bar.group, bar)

    def name(bar: Bar, by: str) -> str:
        return f"{bar.parameter}_{by}" if bar.parameter else by

    as_typed = [name(bar, ":".join(factor.as_typed for factor in bar.by)) for bar in first.values()]
    names = kept_apart([name(bar, term_label(bar.by)) for bar in first.values()], as_typed.__getitem__)
    # A DataTree cannot hold a slash in a name. Groups without one choose first, and so keep their own.
    in_turn = sorted(names, key=lambda name: "/" in name)
    tidied = [name.replace("/", "_") for name in in_turn]
    suffixes = dict(zip(in_turn, kept_apart(tidied, tidied.__getitem__), strict=True))
    name_of = dict(zip(first, names, strict=True))
    return tuple(replace(bar, name=name_of[bar.group], suffix=suffixes[name_of[bar.group]]) for bar in bars)
