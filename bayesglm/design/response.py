"""The response as numbers: its labels, if it has any, and the family's support."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..errors import InputError, listing, rows_named, suggestion, warn
from ..families import General
from .codings import Labels, in_asked_order, labels_in, merged_levels
from .encoder import categorical_options, level_codes
from .evaluation import Evaluator
from .expression import Expression, column
from .frames import ordered_categories, select
from .labels import plain
from .outcome import Classes, kind_of_outcome
from .spelling import one_of_each, position_of
from .text import disguise, refuse_case_twins
from .transforms import Basis


@dataclass(frozen=True)
class Response:
    expression: Expression
    classes: tuple[Any, ...] = ()  # in their natural order
    reference: Any = None

    @property
    def coded(self) -> list[Any]:
        """The classes in the order of their codes: the reference first."""
        return sorted(self.classes, key=lambda level: level != self.reference)

    def values(self, evaluator: Evaluator, frame: pd.DataFrame, family: General, trials: Array) -> Array:
        label = self.expression.label
        value = evaluator.value(self.expression, frame)
        if self.classes:
            y = level_codes(label, value, self.coded).astype(float)
            bad, need = y < 0, f"one of {listing(self.classes)}"
        else:
            if isinstance(value, pd.Categorical) and not disguise(label, value):
                raise InputError(
                    f"The response {label} holds labels ({listing(value.categories)}), and family="
                    f"{family.name!r} needs numbers. Use family='bernoulli' or family='categorical', or if they have "
                    "an order, family='ordinal'."
                )
            y = evaluator.numbers(self.expression, frame).copy()
            bad, need = ~family.in_support(y, trials), family.support
        if bad.any():
            raise InputError(
                f"Under family={family.name!r} the response must be {need}, but {label} has "
                f"{listing(pd.unique(np.asarray(value)[bad]))} in {rows_named(frame.index[bad])}."
            )
        return y


def check_order(expression: Expression, table: Any, reference: Any) -> None:
    """Refuse an ordinal response whose labels have no stated order, since the alphabet's would be silently wrong."""
    if reference is not None:
        raise InputError("An ordinal response has an order, and no reference level. Leave out reference=.")
    if categorical_options(expression).levels is not None:
        return
    for name in expression.variables if expression.is_column or expression.function == "C" else ():
        values = select(table, [name])[name]
        if values.dtype == "category" and name not in ordered_categories(table):
            example = f"C({column(name).as_typed}, levels=['low', 'medium', 'high'])"
            raise InputError(
                f"The response {name} holds labels that have no order, and family='ordinal' needs one. Write it as "
                f"{example}, or make it an ordered categorical."
            )


def warn_of_ignored_order(expression: Expression, table: Any) -> None:
    if expression.is_column and (name := expression.variables[0]) in ordered_categories(table):
        warn(
            f"The classes of {name} have an order, which family='categorical' ignores. Try family='ordinal', which "
            f"needs far fewer coefficients. To keep them unordered, write C({expression.as_typed})."
        )


def _declared_order(expression: Expression, parts: Sequence[Labels], labelled: bool) -> list[Any]:
    """The classes of an ordinal response, of which some may not occur."""
    levels = categorical_options(expression).levels
    if levels is not None:
        if len(one_of_each(levels)) < len(levels):
            raise InputError(f"{expression.label} names a level twice.")
        return list(levels)
    if labelled and not (expression.is_column or expression.function == "C"):
        raise InputError(f"{expression.label} gives labels that have no order. Write it as C(..., levels=[...]).")
    if labelled and any(part.declared != parts[0].declared for part in parts):
        raise InputError(f"The partitions give {expression.label} different levels. Write it as C(..., levels=[...]).")
    return one_of_each(parts[0].declared)


def learn_response(
    expression: Expression, evaluator: Evaluator, frames: Blocks[pd.DataFrame], family: General, reference: Any
) -> Response:
    """The response with its classes and their reference, if the family models labels."""
    kind = kind_of_outcome(family)
    if not issubclass(kind, Classes):
        if reference is not None:
            raise InputError(f"reference= is for a response of labels, not for family={family.name!r}.")
        return Response(expression)

    def look(frame: pd.DataFrame) -> Any:
        value = evaluator.value(expression, frame)
        if isinstance(value, Basis):
            raise InputError(f"The response {expression.label} must be one column.")
        return labels_in(value), isinstance(value, pd.Categorical)

    parts, are_labels = zip(*frames.map(look), strict=True)
    asked = categorical_options(expression)
    labelled = any(are_labels) or asked.levels is not None
    occurring = one_of_each(merged_levels(parts))
    if family.ordered:
        declared = _declared_order(expression, parts, labelled)
    else:
        occurring, declared = in_asked_order(expression, occurring), one_of_each(asked.levels or parts[0].declared)
    refuse_case_twins(expression, declared if family.ordered else occurring)
    classes = list(map(plain, kind.checked(expression.label, occurring, declared, labelled, family)))
    if reference is not None:
        first = None if np.ndim(reference) else position_of(reference, classes)
        if first is None:
            raise InputError(f"{expression.label} has no level {reference!r}. {suggestion(reference, classes)}")
    else:
        first = None if family.ordered else asked.contrasts.base(expression.label, classes)
    return Response(expression, tuple(classes), classes[first or 0])
