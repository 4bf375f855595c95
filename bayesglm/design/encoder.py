"""The design matrix: how each factor is coded, which columns each term gets, and their values."""

import ast
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.threads import THREADED_CELLS, parallel_map
from ..errors import InputError, listing, rows_named
from .contrasts import AskedContrasts
from .evaluation import Evaluator, Value, refuse_nonfinite
from .expression import Expression, options
from .formula import Term, term_label
from .labels import as_known, kept_apart, quoted
from .text import refuse_text
from .transforms import Basis


@dataclass(frozen=True)
class Coding:
    """What the training rows showed of one factor."""

    levels: tuple[Any, ...] | None = None  # of a categorical factor
    fields: tuple[str, ...] | None = None  # of a basis
    spans_intercept: bool = False
    gaps: tuple[float, ...] = ()  # for each numeric column with just two values, their distance; else 0
    base: int | None = None  # the place among the levels of the one that treatment contrasts name
    ordered: bool = False  # whether it is a column whose levels the user has put in an order
    flag: bool = False  # whether it is a boolean, whose one contrast has no level in its name

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Coding":
        """A file has lists in place of tuples."""
        fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in saved.items()}
        return cls(**fields)

    def width(self, reduced: bool) -> int:
        """Count its columns. Only a coding that spans the intercept has a column to lose."""
        full = len(self.levels or self.fields or ()) or 1
        return full - 1 if reduced and self.spans_intercept else full


@dataclass(frozen=True)
class DesignColumn:
    name: str
    term: Term
    gap: float  # the step between the two values of a column such as a dummy; 0 if it takes more


class Part(NamedTuple):
    """One factor of a product, as it is coded there."""

    factor: Expression
    reduced: bool  # whether it leaves out a column, as treatment contrasts leave out the reference level


class _Contrasts(NamedTuple):
    """How the levels of a categorical part become columns."""

    name_format: str  # such as "{name}[T.{field}]"
    fields: Sequence[Any]  # one for each column
    matrix: Array  # levels by columns


class CategoricalOptions(NamedTuple):
    contrasts: AskedContrasts
    levels: Sequence[Any] | None


def categorical_options(factor: Expression) -> CategoricalOptions:
    """What a `C(...)` asks for."""

    def read(contrasts: Any = None, levels: Any = None) -> CategoricalOptions:
        if not isinstance(contrasts, AskedContrasts | None) or not isinstance(levels, list | tuple | None):
            raise TypeError
        hash(tuple(levels or ()))  # A list is no level.
        return CategoricalOptions(contrasts or AskedContrasts(), levels)

    args, keywords = options(factor.tree) if factor.function == "C" and isinstance(factor.tree, ast.Call) else ([], {})
    try:
        return read(*args, **keywords)
    except TypeError:
        raise InputError(
            f"In {factor.label}: write C(x), C(x, contr.sum), C(x, contr.treatment('base')) or C(x, levels=[...])."
        ) from None


def level_codes(name: str, value: Value, levels: Sequence[Any]) -> Array:
    """Each row's position in `levels`, matched by value; −1 if it has none."""
    codes, found = pd.factorize(value)
    position = {level: j for j, level in enumerate(levels)}
    return np.array([position.get(level, -1) for level in as_known(name, found.tolist(), position)], int)[codes]


@dataclass(frozen=True)
class Encoder:
    terms: tuple[Term, ...]
    codings: dict[str, Coding]
    evaluator: Evaluator

    @cached_property
    def layout(self) -> list[tuple[Term, list[Part]]]:
        """The products of coded factors that span each term and repeat nothing of the terms before it."""
        spanned: set[frozenset[Part]] = set()
        layout = []
        for term in self.terms:
            pieces = [frozenset(filter(None, parts)) for parts in product(*map(self._ways_to_enter, term))]
            for piece in _merged([piece for piece in pieces if piece not in spanned]):
                layout.append((term, sorted(piece, key=lambda part: term.index(part.factor))))
            spanned.update(pieces)
        return layout

    def _ways_to_enter(self, factor: Expression) -> list[Part | None]:
        """A factor that spans the intercept is its contrasts plus a constant, for which None stands."""
        if self.codings[factor.label].spans_intercept:
            return [Part(factor, reduced=True), None]
        return [Part(factor, reduced=False)]

    def width(self, parts: Iterable[Part]) -> int:
        return math.prod(self.codings[factor.label].width(reduced) for factor, reduced in parts)

    def least_width(self, term: Term) -> int:
        """Count the columns that a term has if all its margins are in the model."""
        return self.width(Part(factor, reduced=True) for factor in term)

    def full_width(self, term: Term) -> int:
        """Count the columns that a term and its margins have together."""
        return self.width(Part(factor, reduced=False) for factor in term)

    @cached_property
    def columns(self) -> list[DesignColumn]:
        """Where two would have one name, as a column `a:b` and the product of a and b, their parts are quoted."""
        columns = self._columns(quote=False)
        if len({column.name for column in columns}) == len(columns):
            return columns
        fuller = self._columns(quote=True)
        names = kept_apart([column.name for column in columns], lambda j: fuller[j].name)
        return [replace(column, name=name) for column, name in zip(columns, names, strict=True)]

    def _columns(self, quote: bool) -> list[DesignColumn]:
        """The first factor of a product varies fastest."""
        columns = []
        for term, parts in self.layout:
            for combination in product(*(self._describe(part, quote) for part in reversed(parts))):
                name = ":".join(name for name, _ in reversed(combination)) or "Intercept"
                columns.append(DesignColumn(name, term, math.prod(gap for _, gap in combination)))
        return columns

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def names_of(self, part: Part) -> list[str]:
        return [name for name, _ in self._describe(part, quote=False)]

    def contrast_matrix(self, part: Part) -> Array:
        """Levels by columns."""
        return self._contrasts[part].matrix

    def _describe(self, part: Part, quote: bool) -> list[tuple[str, float]]:
        """Return the name and the gap of each of a part's columns."""
        coding = self.codings[part.factor.label]
        label = part.factor.as_typed if quote else part.factor.label
        if coding.levels is None:
            names = [f"{label}[{field}]" for field in coding.fields or ()] or [label]
            described = list(zip(names, coding.gaps, strict=True))
            return described[1:] if part.reduced else described
        name_format, fields, matrix = self._contrasts[part]
        names = [name_format.format(name=label, field=quoted(field) if quote else field) for field in fields]
        two_valued = ((matrix == matrix.min(axis=0)) | (matrix == matrix.max(axis=0))).all(axis=0)
        return list(zip(names, np.ptp(matrix, axis=0) * two_valued, strict=True))

    @cached_property
    def _contrasts(self) -> dict[Part, _Contrasts]:
        """Those of each categorical part."""
        result = {}
        for factor, reduced in {part for _, parts in self.layout for part in parts}:
            coding = self.codings[factor.label]
            if levels := list(coding.levels or ()):
                base = None if coding.base is None else levels[coding.base]
                contrasts = categorical_options(factor).contrasts.against(base)
                try:
                    fields = contrasts.get_coding_column_names(levels, reduced)
                    matrix = contrasts.get_coding_matrix(levels, reduced).to_numpy(float)
                except (ValueError, TypeError) as error:
                    raise InputError(f"In {factor.label}: {error}") from None
                if not np.isfinite(matrix).all():
                    raise InputError(f"In {factor.label}: the contrasts are not finite. Give distinct scores.")
                name_format = "{name}" if coding.flag and reduced else contrasts.get_factor_format(levels, reduced)
                result[Part(factor, reduced)] = _Contrasts(name_format, fields, matrix)
        return result

    def matrix(self, frame: pd.DataFrame) -> Array:
        """The design matrix of a frame with no missing values."""
        factors = dict.fromkeys(factor for _, parts in self.layout for factor, _ in parts)
        values = {factor: self.value(factor, frame) for factor in factors}
        X = np.empty((len(frame), len(self.columns)), order="F")
        starts = list(accumulate((self.width(parts) for _, parts in self.layout), initial=0))

        def fill(j: int) -> None:
            term, parts = self.layout[j]
            coded = [self._coded(part, values[part.factor]) for part in parts] or [np.ones((1, len(frame)))]
            rows = reduce(lambda a, b: (b[:, None] * a[None]).reshape(len(a) * len(b), len(frame)), coded)
            if len(parts) > 1:
                refuse_nonfinite(term_label(term), rows.T, frame)
            X.T[starts[j] : starts[j + 1]] = rows

        mapping = parallel_map if X.size > THREADED_CELLS else map
        list(mapping(fill, range(len(self.layout))))
        return X

    def value(self, factor: Expression, frame: pd.DataFrame) -> Array:
        """Level codes, or numbers shaped (columns, rows)."""
        value, levels = self.evaluator.value(factor, frame), self.codings[factor.label].levels
        if levels is None:
            if isinstance(value, pd.Categorical):
                refuse_text(factor.label, value)
            return value.columns.T if isinstance(value, Basis) else np.asarray(value, float)[None]
        codes = level_codes(factor.label, value, levels)
        if (unseen := codes < 0).any():
            raise InputError(
                f"{factor.label} has {listing(pd.unique(np.asarray(value)[unseen]))} in "
                f"{rows_named(frame.index[unseen])}, which the model has not seen. Its levels are "
                f"{listing(levels, 10)}."
            )
        return codes

    def _coded(self, part: Part, value: Array) -> Array:
        """Turn a factor's `value` into its columns, shaped (columns, rows)."""
        if part in self._contrasts:
            return self._contrasts[part].matrix.T[:, value]
        return value[1:] if part.reduced else value


def _merged(pieces: list[frozenset[Part]]) -> list[frozenset[Part]]:
    """Join pieces where one is another times a reduced factor: together they are its full coding."""
    kept: dict[frozenset[Part], int] = {}
    for order, piece in enumerate(sorted(pieces, key=len)):
        while partners := [part for part in piece if part.reduced and piece - {part} in kept]:
            part = min(partners, key=lambda part: kept[piece - {part}])
            del kept[piece - {part}]
            piece = piece - {part} | {Part(part.factor, reduced=False)}
        kept[piece] = order
    return sorted(kept, key=len)
