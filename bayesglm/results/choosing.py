"""The rows of a summary that `terms=` asks for, and the coefficients that a factor's level stands for."""

import re
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..compute.arrays import Array
from ..design.formula import term_label
from ..design.regression import Regression
from ..errors import InputError, suggestion

CONTRAST = re.compile(r"\[[A-Z]\.")  # as in g[T.b]


def names_of_rows(regression: Regression, index: pd.Index) -> list[list[str]]:
    """For each row: its own label; and then its term's, with and without any functions around the variables."""
    of_columns: list[list[str]] = []
    for own in regression.linear_predictors:
        for column in own.columns:
            bare = ":".join(name for factor in column.term for name in factor.variables)
            names = [term_label(column.term), bare]
            of_columns.append([*(names if own.is_of_a_cutpoint else map(own.label, names)), own.parameter])
    by_label = dict(zip(regression.terms, of_columns, strict=True))
    return [[label, *by_label.get(label, [re.sub(r"\[.*", "", label)])] for label in index.get_level_values(0)]


def chosen_labels(rows: list[list[str]], terms: Any) -> dict[int, str]:
    """By position, in the order asked. Where a new name stands for a factor or several rows, each keeps its level."""
    asked = dict(terms) if isinstance(terms, Mapping) else dict.fromkeys(terms if is_list_like(terms) else [terms])
    if not asked or not all(isinstance(name, str) for name in asked):
        raise InputError("terms= takes some names, as in terms=['x', 'g'], or a dict of them with the names to show.")
    labels: dict[int, str] = {}
    for name, shown in asked.items():
        places = _matching(name, rows)
        first, *others = {rows[j][0] for j in places}
        is_alone = not others and (first == name or not CONTRAST.search(first))
        for j in places:
            labels.setdefault(j, _renamed(rows[j][0], shown, is_alone))
    return labels


def chosen_rows(regression: Regression, index: pd.Index, terms: Any) -> tuple[Array, pd.Index]:
    """Their positions and labels."""
    if terms is None:
        return np.arange(len(index)), index
    labels = chosen_labels(names_of_rows(regression, index), terms)
    places, first = np.array(list(labels)), pd.Index(list(labels.values()), name=index.names[0])
    if index.nlevels == 1:
        return places, first
    return places, pd.MultiIndex.from_arrays([first, index.get_level_values(1)[places]])


def _matching(name: str, rows: list[list[str]]) -> list[int]:
    """A row's own label comes before any term of that name, and a term before the variable that is in it."""
    for same_rank in zip_longest(*rows):
        if found := [j for j, own in enumerate(same_rank) if own and own == name]:
            return found
    known = dict.fromkeys(own for names in rows for own in names[:2] if own)
    raise InputError(f"terms= names {name!r}, which is not among the rows. {suggestion(name, known)}")


def _renamed(label: str, shown: str | None, is_alone: bool) -> str:
    if shown is None or is_alone:
        return label if shown is None else str(shown)
    levels = re.findall(r"\[(?:[A-Z]\.)?([^][]*)\]", label)
    return f"{shown}: {', '.join(levels) or label}"


def levels_as_coefficients(regression: Regression) -> dict[str, dict[str, float]]:
    """For a name such as `g[b]`, what the factor's own columns hold in a row of that level, by their labels."""
    found: dict[str, dict[str, float]] = {}
    for own in regression.linear_predictors:
        encoder = own.encoder
        for _, (part, *others) in (product for product in encoder.layout if product[1]):
            if others or not (levels := encoder.codings[part.factor.label].levels):
                continue
            columns = [own.label(name) for name in encoder.names_of(part)]
            spellings = {part.factor.label, *(part.factor.variables if len(part.factor.variables) == 1 else ())}
            for level, values in zip(levels, encoder.contrast_matrix(part), strict=True):
                weights = dict(zip(columns, values, strict=True))
                found |= {own.label(f"{name}[{level}]"): weights for name in spellings}
    return found
