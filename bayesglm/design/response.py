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
from .labels import plain
from .outcome import Classes, kind_of_outcome
from .survey import labels_in, merged_levels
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
    classes = kind.checked(expression.label, merged_levels(parts), declared, any(labelled), family)
    classes = list(map(plain, classes))
    if reference is not None and (np.ndim(reference) or reference not in classes):
        raise InputError(f"{expression.label} has no level {reference!r}. {suggestion(reference, classes)}")
    return Response(expression, tuple(classes), classes[0 if reference is None else classes.index(reference)])
