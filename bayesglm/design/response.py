"""The response as numbers: its labels, if it has any, and the family's support."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..errors import InputError, listing, rows_named, suggestion, warn
from ..families import Family
from .encoder import categorical_options, level_codes
from .evaluation import Evaluator
from .expression import Expression, column
from .frames import ordered_categories, select
from .labels import plain
from .outcome import Classes, kind_of_outcome
from .survey import Labels, labels_in, merged_levels
from .text import disguise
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

    def values(self, evaluator: Evaluator, frame: pd.DataFrame, family: Family, trials: Array) -> Array:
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
    if categorical_options(expression)[1] is not None:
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


def _declared_order(expression: Expression, parts: Sequence[Labels], labelled: bool) -> tuple[list[Any], tuple[bool]]:
    """The classes in their order, and whether that is declared, rather than that of the numbers that occur."""
    levels = categorical_options(expression)[1]
    if levels is not None:
        if len(set(levels)) < len(levels):
            raise InputError(f"{expression.label} names a level twice.")
        return list(levels), (True,)
    if labelled and not (expression.is_column or expression.function == "C"):
        raise InputError(f"{expression.label} gives labels that have no order. Write it as C(..., levels=[...]).")
    if labelled and any(part[0] != parts[0][0] for part in parts):
        raise InputError(f"The partitions give {expression.label} different levels. Write it as C(..., levels=[...]).")
    return parts[0][0], (labelled,)


def learn_response(
    expression: Expression, evaluator: Evaluator, frames: Blocks[pd.DataFrame], family: Family, reference: Any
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

    parts, labelled = zip(*frames.map(look), strict=True)
    declared = parts[0][0]
    if family.ordered:
        declared, labelled = _declared_order(expression, parts, any(labelled))
    classes = kind.checked(expression.label, merged_levels(parts), declared, any(labelled), family)
    classes = list(map(plain, classes))
    if reference is not None and (np.ndim(reference) or reference not in classes):
        raise InputError(f"{expression.label} has no level {reference!r}. {suggestion(reference, classes)}")
    return Response(expression, tuple(classes), classes[0 if reference is None else classes.index(reference)])
