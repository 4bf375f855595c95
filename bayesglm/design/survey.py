"""Learning each factor's levels from the training rows, and refusing designs that are too large."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.limits import check_memory
from ..errors import InputError, listing
from .encoder import Coding, Encoder, categorical_options
from .evaluation import Evaluator, Value
from .expression import Expression
from .formula import MOST_COLUMNS, Formula, Term, term_label
from .frames import declared_categories
from .labels import as_categorical, plain
from .text import FEW_LABELS, disguise, warn_of_odd_labels
from .transforms import Basis

IDENTIFIER_LEVELS = 1000  # a factor with more levels than this, and under two rows to a level, is an ID

type Labels = tuple[list[Any], set[Any]]  # those declared, in order, and those that occur


def labels_in(value: Value) -> Labels:
    values = as_categorical(value)
    occurs = np.bincount(values.codes, minlength=len(values.categories)) > 0
    return values.categories.tolist(), set(values.categories[occurs].tolist())


def merged_levels(parts: Sequence[Labels]) -> list[Any]:
    """The levels that occur: in their declared order if every block declares the same, else sorted."""
    parts = [part for part in parts if part[1]]
    occurring = set().union(*(part[1] for part in parts))
    if all(part[0] == parts[0][0] for part in parts):
        return [level for level in parts[0][0] if level in occurring]
    return sorted(occurring, key=lambda level: (isinstance(level, str), level))


def _few_values(x: Array) -> set[float]:
    """Up to three of a column's distinct values."""
    first = set(x[:100].tolist())
    if len(first) < 3 and len(x) > 100:
        low, high = x.min(), x.max()
        first = {low, high, *x[(x > low) & (x < high)][:1]}
    return set(list(first)[:3])


def learn_codings(
    formula: Formula,
    evaluator: Evaluator,
    frames: Blocks[pd.DataFrame],
    table: Any,
) -> dict[str, Coding]:
    """`table` is the user's own, whose types say which columns are declared to be labels."""
    factors, declared = formula.factors, declared_categories(table)

    def look(factor: Expression, frame: pd.DataFrame) -> tuple[Any, Any]:
        value = evaluator.value(factor, frame)
        if isinstance(value, Basis):
            if factor.function == "C":
                raise InputError(f"{factor.label} must be made from one column.")
            return Coding(None, value.names, value.spans_intercept), [_few_values(x) for x in value.columns.T]
        if factor.function != "C" and not isinstance(value, pd.Categorical):
            return Coding(), [_few_values(value.astype(float, copy=False))]
        labels = labels_in(value)
        if not factor.is_column or factor.variables[0] in declared:
            return None, (labels, None)
        if len(labels[1]) > FEW_LABELS:
            _refuse_disguised(factor, value)
            return None, (labels, None)
        return None, (labels, _sample(value))  # Few labels are judged with those of the other blocks.

    surveys = list(frames.map(lambda frame: [look(f, frame) for f in factors] if len(frame) else None))
    codings = {}
    for factor, parts in zip(factors, zip(*filter(None, surveys), strict=True), strict=True):
        kinds, seen = zip(*parts, strict=True)
        if len(set(kinds)) > 1:
            raise InputError(f"{factor.label} holds numbers in some partitions and text in others.")
        if kinds[0] is None:
            labels, samples = zip(*seen, strict=True)
            if all(sample is not None for sample in samples):
                _refuse_disguised(factor, pd.Categorical(np.concatenate(samples)))
            codings[factor.label] = Coding(_levels(factor, merged_levels(labels)), spans_intercept=True)
        else:
            values = [set().union(*column) for column in zip(*seen, strict=True)]
            gaps = tuple(float(max(v) - min(v)) if len(v) == 2 else 0.0 for v in values)
            codings[factor.label] = Coding(None, kinds[0].fields, kinds[0].spans_intercept, gaps)
    return codings


def _sample(values: Any) -> Array:
    """The first row's label, and then every label in about its share of 1,000 rows."""
    counts = np.bincount(values.codes[1:], minlength=len(values.categories))
    kept = np.maximum(np.minimum(counts, 2), counts * 1000 // max(len(values), 1000))
    return np.asarray(values.categories, object)[np.append(values.codes[0], np.repeat(np.arange(len(kept)), kept))]


def _refuse_disguised(factor: Expression, values: Any) -> None:
    if problem := disguise(factor.variables[0], values):
        raise InputError(f"{problem} If it is meant as labels, write C({factor.as_typed}).")


def _levels(factor: Expression, levels: list[Any]) -> tuple[Any, ...]:
    if order := categorical_options(factor)[1]:
        if extra := [level for level in levels if level not in order]:
            raise InputError(f"{factor.label} has values that are not among its levels: {listing(extra)}.")
        levels = sorted(levels, key=order.index)
    if len(levels) < 2:
        raise InputError(f"{factor.label} has only one level, {listing(levels)}, in the rows used. Remove it.")
    warn_of_odd_labels(factor.variables[0], levels)
    return tuple(map(plain, levels))


def checked_encoder(
    terms: tuple[Term, ...],
    codings: dict[str, Coding],
    evaluator: Evaluator,
    rows: int,
    held: int,
    copies: int = 1,
) -> Encoder:
    """An encoder whose matrix fits: for `rows` rows, `held` at once, with `copies` linear predictors."""
    encoder = Encoder(terms, codings, evaluator)
    for factor in {factor for term in terms for factor in term}:
        levels = len(codings[factor.label].levels or ())
        if levels > max(IDENTIFIER_LEVELS, rows / 2):
            raise InputError(
                f"{factor.label} has {levels:,} levels in {rows:,} rows, so it looks like an identifier, and "
                "would need a column for each. Remove it."
            )
    # The layout takes time in proportion to the size, so two lower bounds are checked before it.
    _check_size({term: encoder.width((f, True) for f in term) for term in terms}, held, copies)
    widest = max(terms, key=lambda term: encoder.width((f, False) for f in term))
    _check_size({widest: encoder.width((f, False) for f in widest)}, held, copies)
    widths: Counter[Term] = Counter()
    for term, parts in encoder.layout:
        widths[term] += encoder.width(parts)
    _check_size(widths, held, copies)
    return encoder


def _check_size(widths: dict[Term, int], rows: int, copies: int) -> None:
    columns, largest = sum(widths.values()), max(widths, key=lambda term: widths[term])
    cause = f"The largest term is {term_label(largest)}, with {widths[largest]:,} columns"
    cause += f" for each of {copies:,} categories." if copies > 1 else "."
    cause = cause if widths[largest] * copies > 1 else f"There are {len(widths):,} terms."
    if columns * copies > MOST_COLUMNS:
        raise InputError(f"The formula expands past the limit of {MOST_COLUMNS:,} columns. {cause}")
    # The matrix, its orthonormal basis and one spare; and a dozen square matrices.
    needed = 8 * (3 * rows * columns + 12 * (columns * copies) ** 2)
    check_memory(needed, f"A design of {rows:,} rows and {columns:,} columns", cause)
