"""A classifier's features, read through the same door as a regression's columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.build import build_design, checked_functions, read_formula
from ..design.encoder import Coding
from ..design.formula import term_label
from ..design.frames import column_names
from ..design.regression import Design, Regression
from ..design.weighting import Weighting, counts
from ..errors import InputError
from ..families import resolve_family
from .component import Labelled


@dataclass(frozen=True)
class Features:
    """Naive Bayes has a feature for each factor, with labels as codes. Otherwise they are the design's columns."""

    regression: Regression
    naive: bool
    counts: list[str]  # the columns that must hold counts

    @property
    def _slopes(self) -> slice:
        """The design's columns, but for any intercept."""
        return slice(1 if self.regression.formula.intercept else 0, None)

    @cached_property
    def names(self) -> list[str]:
        if not self.naive:
            return self.regression.terms[self._slopes]
        codings = self.regression.encoder.codings.items()
        return [name for label, c in codings for name in [f"{label}[{f}]" for f in c.fields or ()] or [label]]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @property
    def levels(self) -> dict[str, list[Any]]:
        return {
            label: list(c.levels) for label, c in self.regression.encoder.codings.items() if c.levels and self.naive
        }

    @property
    def classes(self) -> list[Any]:
        return list(self.regression.response.classes)

    def matrix(self, frame: pd.DataFrame) -> Array:
        encoder, formula = self.regression.encoder, self.regression.formula
        for name in self.counts:
            counts(frame, name, "counts")
        if not self.naive:
            return encoder.matrix(frame)[:, self._slopes]
        return np.vstack([encoder.value(factor, frame) for factor in formula.factors], dtype=float).T

    def labelled(self, frame: pd.DataFrame) -> Labelled:
        regression = self.regression
        weights = counts(frame, regression.weights, "weights") if regression.weights else np.ones(len(frame))
        y = regression.response.values(regression.evaluator, frame, regression.family, weights).astype(int)
        return Labelled(self.matrix(frame), y, weights, len(self.classes))

    def of(self, data: Labelled, names: list[str]) -> Labelled:
        return replace(data, x=data.x[:, [self.positions[name] for name in names]])


def classifier_design(text: str, data: Any, naive: bool, weights: str | None, functions: Any) -> Design:
    formula = read_formula(text, data, checked_functions(functions), [weights] if isinstance(weights, str) else [])
    if formula.bars or formula.offsets:
        raise InputError("A generative classifier takes no group term or offset. Remove it, or use Model.")
    if not formula.factors:
        raise InputError("A classifier needs a feature, as in 'species ~ length + width'.")
    if naive and (products := [term for term in formula.terms if len(term) > 1]):
        raise InputError(f"Naive Bayes takes the features one by one, so it cannot use {term_label(products[0])}.")
    column_names(data)  # which refuses a Dask frame
    if formula.observed.parts or formula.smooths or formula.series:
        raise InputError("A classifier has one column of labels as its response, and no smooths or series.")
    family, weighting = resolve_family("categorical", None), Weighting.asked(weights)
    design = build_design(formula, data, family, None, replace(weighting, kind="frequency"), None, functions, copies=1)
    if not naive:
        return design
    encoder, (frame,) = design.regression.encoder, design.frames.gather("A generative classifier")
    flags = [f.label for f in formula.factors if getattr(encoder.evaluator.value(f, frame), "dtype", None) == np.bool_]
    codings = encoder.codings | dict.fromkeys(flags, Coding((False, True), spans_intercept=True))
    return replace(design, regression=replace(design.regression, encoder=replace(encoder, codings=codings)))
