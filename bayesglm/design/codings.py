"""Learning from the training rows how each factor is coded: as numbers, or by levels and which."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..errors import InputError, listing
from .encoder import Coding, categorical_options
from .evaluation import Evaluator, Value
from .expression import Expression
from .formula import Formula
from .frames import declared_categories, ordered_categories
from .labels import as_categorical, plain
from .margins import refuse_false_margins, without_margins
from .sizes import refuse_identifier
from .spelling import alphabetical, one_of_each, position_of
from .text import FEW_LABELS, check_odd_labels, disguise, refuse_case_twins
from .transforms import Basis

FIRST_ROWS = 100  # In most columns of numbers these already show three distinct values.
SAMPLED_LABELS = 1000  # from each block, which are enough to judge what most of a column is


class Labels(NamedTuple):
    declared: list[Any]  # in order
    occurring: set[Any]


def labels_in(value: Value) -> Labels:
    values = as_categorical(value)
    occurs = np.bincount(values.codes, minlength=len(values.categories)) > 0
    return Labels(values.categories.tolist(), set(values.categories[occurs].tolist()))


def merged_levels(parts: Sequence[Labels]) -> list[Any]:
    """The levels that occur: in their declared order if every block declares the same, else sorted."""
    parts = [part for part in parts if part.occurring]
    occurring = set().union(*(part.occurring for part in parts))
    if all(part.declared == parts[0].declared for part in parts):
        return [level for level in parts[0].declared if level in occurring]
    return alphabetical(occurring)


def _few_values(x: Array) -> set[float]:
    """Up to three of a column's distinct values."""
    first = set(x[:FIRST_ROWS].tolist())
    if len(first) < 3 and len(x) > FIRST_ROWS:
        low, high = x.min(), x.max()
        first = {low, high, *x[(x > low) & (x < high)][:1]}
    return set(list(first)[:3])


@dataclass(frozen=True)
class _Numbers:
    """What one block of rows shows of a factor that is numbers."""

    few_values: list[set[float]]  # of each of its columns
    boolean: bool = False
    fields: tuple[str, ...] | None = None
    spans_intercept: bool = False


@dataclass(frozen=True)
class _Text:
    """What one block of rows shows of a factor that is labels."""

    labels: Labels
    rows: int
    sample: Array | None = None  # if they are few and may be misread numbers: those are judged over all the blocks


def learn_codings(
    formula: Formula, evaluator: Evaluator, frames: Blocks[pd.DataFrame], table: Any
) -> dict[str, Coding]:
    """`table` is the user's own, whose types say which columns are declared to be labels, and which have an order."""
    factors, declared, ordered = formula.factors, declared_categories(table), ordered_categories(table)

    def look(frame: pd.DataFrame) -> list[_Numbers | _Text]:
        return [_seen(factor, evaluator.value(factor, frame), declared) for factor in factors] if len(frame) else []

    blocks = [block for block in frames.map(look) if block]
    # As in R, a boolean is a factor. Beside its margin that makes one column of 0 and 1, so there it stays a number.
    needing_levels = {factor for terms in formula.term_lists for factor in without_margins(terms)}
    needing_levels |= {call.by for call in formula.smooths if call.by}
    codings = {}
    for factor, seen in zip(factors, zip(*blocks, strict=True), strict=True):
        if len(set(map(type, seen))) > 1:
            raise InputError(f"{factor.label} holds numbers in some partitions and text in others.")
        if isinstance(seen[0], _Text):
            codings[factor.label] = _of_labels(factor, seen, factor.is_column and factor.variables[0] in ordered)
        elif factor in needing_levels and all(block.boolean for block in seen):
            codings[factor.label] = Coding((False, True), spans_intercept=True, flag=True)
        else:
            codings[factor.label] = _of_numbers(seen)
    for terms in formula.term_lists:
        refuse_false_margins(terms, {factor for factor in factors if codings[factor.label].levels})
    return codings


def _seen(factor: Expression, value: Value, declared: set[str]) -> _Numbers | _Text:
    if isinstance(value, Basis):
        if factor.function == "C":
            raise InputError(f"{factor.label} must be made from one column.")
        few_values = [_few_values(x) for x in value.columns.T]
        return _Numbers(few_values, fields=value.names, spans_intercept=value.spans_intercept)
    if factor.function != "C" and not isinstance(value, pd.Categorical):
        return _Numbers([_few_values(value.astype(float, copy=False))], boolean=value.dtype == bool)
    labels = labels_in(value)
    if not factor.is_column or factor.variables[0] in declared:
        return _Text(labels, len(value))
    if len(labels.occurring) > FEW_LABELS:
        _refuse_disguised(factor, value)
        return _Text(labels, len(value))
    return _Text(labels, len(value), _sample(value))


def _of_numbers(blocks: Sequence[_Numbers]) -> Coding:
    by_column = zip(*(block.few_values for block in blocks), strict=True)
    values = [set[float]().union(*column) for column in by_column]
    gaps = tuple(float(max(own) - min(own)) if len(own) == 2 else 0.0 for own in values)
    return Coding(None, blocks[0].fields, blocks[0].spans_intercept, gaps)


def _of_labels(factor: Expression, blocks: Sequence[_Text], ordered: bool) -> Coding:
    samples = [block.sample for block in blocks if block.sample is not None]
    if len(samples) == len(blocks):
        _refuse_disguised(factor, pd.Categorical(np.concatenate(samples)))
    levels = one_of_each(merged_levels([block.labels for block in blocks]))
    refuse_identifier(factor, len(levels), sum(block.rows for block in blocks))
    levels = in_asked_order(factor, levels)
    if len(levels) < 2:
        raise InputError(f"{factor.label} has only one level, {listing(levels)}, in the rows used. Remove it.")
    refuse_case_twins(factor, levels)
    check_odd_labels(factor.variables[0], levels)
    base = categorical_options(factor).contrasts.base(factor.label, levels)
    return Coding(tuple(map(plain, levels)), spans_intercept=True, base=base, ordered=ordered)


def _sample(values: Any) -> Array:
    """The first row's label, and then every label in about its share of a sample. One that recurs still does."""
    counts = np.bincount(values.codes[1:], minlength=len(values.categories))
    kept = np.maximum(np.minimum(counts, 2), counts * SAMPLED_LABELS // max(len(values), SAMPLED_LABELS))
    return np.asarray(values.categories, object)[np.append(values.codes[0], np.repeat(np.arange(len(kept)), kept))]


def _refuse_disguised(factor: Expression, values: Any) -> None:
    if problem := disguise(factor.variables[0], values):
        raise InputError(f"{problem} If it is meant as labels, write C({factor.as_typed}).")


def in_asked_order(factor: Expression, levels: list[Any]) -> list[Any]:
    """That of `C(..., levels=[...])`, if the factor gives one."""
    order = categorical_options(factor).levels
    if not order:
        return levels
    if extra := [level for level in levels if position_of(level, order) is None]:
        raise InputError(f"{factor.label} has values that are not among its levels: {listing(extra)}.")
    return sorted(levels, key=lambda level: position_of(level, order) or 0)
