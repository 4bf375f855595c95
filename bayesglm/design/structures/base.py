"""What the structures share: labels in one order and one form, however they were given."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ...compute.arrays import Array
from ...errors import InputError, listing
from ..frames import is_table


class Structure:
    labels: tuple[Any, ...]
    values: Array  # which refer to the labels by position

    def saved(self) -> dict[str, Any]:
        return {"kind": type(self).__name__, "values": self.values.tolist()}

    @classmethod
    def restored(cls, labels: Iterable[Any], values: Any) -> Self:
        structure = cls.__new__(cls)
        structure.labels, structure.values = tuple(labels), np.array(values)
        return structure

    def __repr__(self) -> str:
        return f"{type(self).__name__} of {len(self.labels):,} levels"


def as_frame(given: Any, wanted: str) -> pd.DataFrame:
    if not is_table(given):
        raise InputError(f"{wanted}, not {type(given).__name__}. The levels are matched by their labels.")
    if isinstance(given, pd.DataFrame | Mapping):
        return pd.DataFrame(given)
    return pd.DataFrame(given.to_dict(as_series=False))


def tidy(labels: Iterable[Any]) -> list[Any]:
    """A whole number is one whether or not gaps made it a float. Text loses its padding. A gap becomes None."""

    def of_one(label: Any) -> Any:
        label = label.item() if isinstance(label, np.generic) else label
        if isinstance(label, str):
            return label.strip() or None
        if pd.isna(label):
            return None
        return int(label) if isinstance(label, float) and label.is_integer() else label

    return [of_one(label) for label in labels]


def in_order(labels: Iterable[Any], owner: str) -> tuple[Any, ...]:
    distinct = set(labels)
    texts = sorted(label for label in distinct if isinstance(label, str))
    if None in distinct:
        raise InputError(f"{owner} has a level with no label.")
    if 0 < len(texts) < len(distinct):
        numbers = sorted(distinct.difference(texts))
        raise InputError(f"{owner} mixes text, {listing(texts, 3)}, with numbers, {listing(numbers, 3)}. Convert one.")
    return tuple(sorted(distinct))


def square(frame: pd.DataFrame, owner: str) -> tuple[tuple[Any, ...], Array]:
    """A labelled matrix, in its labels' order. In a CSV file the header is text, and the rows' labels are a column."""
    if frame.shape[1] == len(frame) + 1:
        frame = frame.set_index(frame.columns[0])
    rows, columns = tidy(frame.index), tidy(frame.columns)
    if isinstance(frame.index, pd.RangeIndex) and set(map(str, rows)) != set(map(str, columns)):
        rows = columns[: len(rows)]
    if sorted(map(str, rows)) != sorted(map(str, columns)) or len(set(rows)) < len(rows):
        odd = sorted(set(map(str, rows)) ^ set(map(str, columns)))
        cause = f"{listing(odd)} is on one side only" if odd else "some are repeated"
        raise InputError(f"The rows and columns of {owner} must have the same labels, once each: {cause}.")
    labels = in_order(rows, owner)
    texts = list(map(str, labels))
    frame = frame.set_axis(list(map(str, rows))).set_axis(list(map(str, columns)), axis=1).loc[texts, texts]
    matrix = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not np.isfinite(matrix).all():
        raise InputError(f"{owner} has no number for {_first_pair(labels, ~np.isfinite(matrix))}.")
    return labels, matrix


def refuse_asymmetry(labels: tuple[Any, ...], differs: Array, owner: str) -> None:
    if differs.any():
        raise InputError(f"{owner} is not symmetric: its two entries for {_first_pair(labels, differs)} differ.")


def _first_pair(labels: tuple[Any, ...], marked: Array) -> str:
    row, column = np.unravel_index(np.argmax(marked), marked.shape)
    return f"{labels[row]!r} and {labels[column]!r}"
