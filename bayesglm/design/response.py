"""The response as numbers: its labels, if it has any, and the family's support."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..errors import InputError, listing, rows_named, suggestion
from ..families import Family
from .encoder import level_codes
from .evaluation import Evaluator
from .expression import Expression
from .survey import labels_in, merged_levels
from .text import disguise, near_duplicates, tidy_advice, warn_of_odd_labels
from .transforms import Basis

MOST_CLASSES = 200


@dataclass(frozen=True)
class Response:
    expression: Expression
    classes: tuple[Any, ...] = ()  # in their natural order
    reference: Any = None

    @property
    def coded(self) -> list[Any]:
        """The classes in the order of their codes: the reference first."""
        return sorted(self.classes, key=lambda level: level != self.reference)

    def values(self, evaluator: Evaluator, frame: pd.DataFrame, family: Family, trials: Array) -> Array:
        label = self.expression.label
        value = evaluator.value(self.expression, frame)
        if self.classes:
            y = level_codes(value, self.coded).astype(float)
            bad, need = y < 0, f"one of {listing(self.classes)}"
        else:
            if isinstance(value, pd.Categorical) and not disguise(label, value):
                raise InputError(
                    f"The response {label} holds labels ({listing(value.categories)}), and family="
                    f"{family.name!r} needs numbers. Use family='bernoulli' or family='categorical'."
                )
            y = evaluator.numbers(self.expression, frame).copy()
            bad, need = ~family.in_support(y, trials), family.support
        if bad.any():
            raise InputError(
                f"Under family={family.name!r} the response must be {need}, but {label} has "
                f"{listing(pd.unique(np.asarray(value)[bad]))} in {rows_named(frame.index[bad])}."
            )
        return y


def learn_response(
    expression: Expression, evaluator: Evaluator, frames: Blocks[pd.DataFrame], family: Family, reference: Any
) -> Response:
    if not family.most_classes:
        if reference is not None:
            raise InputError(f"reference= is for a response of labels, not for family={family.name!r}.")
        return Response(expression)

    def look(frame: pd.DataFrame) -> Any:
        value = evaluator.value(expression, frame)
        if isinstance(value, Basis):
            raise InputError(f"The response {expression.label} must be one column.")
        return labels_in(value), isinstance(value, pd.Categorical)

    parts, labelled = zip(*frames.map(look), strict=True)
    classes = merged_levels(parts)
    if family.most_classes == 2:
        classes = _two_classes(expression.label, classes, parts[0][0], any(labelled), family)
    else:
        _check_classes(expression.label, classes, any(labelled))
    if reference is not None and (np.ndim(reference) or reference not in classes):
        raise InputError(f"{expression.label} has no level {reference!r}. {suggestion(reference, classes)}")
    return Response(expression, tuple(classes), classes[0 if reference is None else classes.index(reference)])


def _two_classes(label: str, classes: list[Any], declared: list[Any], labelled: bool, family: Family) -> list[Any]:
    if alike := near_duplicates(classes):
        raise InputError(
            f"The response {label} has labels that differ only in case or spaces: {listing(alike, 8)}. "
            f"{tidy_advice(label)}"
        )
    if not labelled and set(classes) <= {0, 1}:
        return [False, True] if isinstance(classes[0], bool) else [0, 1]
    if len(classes) > 2 or not labelled:
        raise InputError(
            f"Under family={family.name!r} the response must be {family.support}, but {label} has "
            f"{listing(classes, 8)}."
        )
    if len(classes) == 1 and len(declared) != 2:
        raise InputError(
            f"The response {label} is always {classes[0]!r}, so it is unclear which outcome to model. Code "
            "it as 0 and 1, or make it a categorical with both levels."
        )
    return classes if len(classes) == 2 else declared


def _check_classes(label: str, classes: list[Any], labelled: bool) -> None:
    if len(classes) < 2:
        raise InputError(f"The response {label} has only one level, {listing(classes)}, in the rows used.")
    if len(classes) > MOST_CLASSES or (not labelled and any(level % 1 for level in classes)):
        raise InputError(
            f"The response {label} has {len(classes):,} distinct values ({listing(classes)}), and looks like "
            f"a measurement or an identifier. Classes are up to {MOST_CLASSES} labels or whole numbers."
        )
    warn_of_odd_labels(label, classes)
