"""Keeping distinct values distinct: as levels of a factor or group, and in the names that are made from them."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from .spelling import as_spelt, relabelled

EXACT = 2**53  # From here on, floating point cannot hold every whole number.


class Spelt(str):
    """The label of a value in a column that mixes text with other things. It remembers what it stands for."""

    value: Any


def with_kind(value: Any) -> str:
    """The label that tells 1 from '1': `1 (number)` or `1 (text)`."""
    kind = "text" if isinstance(value, str) else "number" if isinstance(value, Number) else type(value).__name__
    return f"{value} ({kind})"


def spelt(values: Sequence[Any]) -> list[Spelt]:
    """A label for each value: its text, with its kind if a value of another kind reads the same."""
    readings = Counter(text for text, _ in {(str(value), with_kind(value)) for value in values})
    labels = [Spelt(with_kind(value) if readings[str(value)] > 1 else value) for value in values]
    for label, value in zip(labels, values, strict=True):
        label.value = value
    return labels


def plain(label: Any) -> Any:
    return str(label) if isinstance(label, Spelt) else label


def is_rounded(label: Any) -> bool:
    """Whether it is a float so large that several whole numbers round to it."""
    return isinstance(label, float) and abs(label) >= EXACT


def as_known(name: str, found: Sequence[Any], known: Collection[Any]) -> list[Any]:
    """Labels from any rows, each in the form that the model's levels have it."""
    if not found or not known:
        return list(found)
    if isinstance(next(iter(known)), str):
        return as_spelt([_as_text(label, known) for label in found], known)
    if any(map(is_rounded, known)):
        return [float(label) if isinstance(label, int) else label for label in found]
    if rounded := [label for label in found if is_rounded(label)]:
        raise InputError(
            f"{name} has {listing(rounded)}: floating point has lost the last digits, so the level cannot be told. "
            "Read the column as integers, with dtype='Int64' if some are missing."
        )
    return list(found)


def _as_text(label: Any, known: Collection[Any]) -> Any:
    value = label.value if isinstance(label, Spelt) else label
    if (full := with_kind(value)) in known and value not in known:
        return full
    return str(value) if isinstance(label, Spelt) else label


def as_compared(value: Any) -> pd.Categorical:
    """Labels, or one label, for `==`, which goes by their text whatever other rows are present."""
    if not isinstance(value, pd.Categorical):
        return pd.Categorical(np.atleast_1d(np.asarray(value, object)))
    if value.categories.dtype != object:
        return value
    return relabelled(value, [str(label.value) if isinstance(label, Spelt) else label for label in value.categories])


def as_categorical(values: Any) -> pd.Categorical:
    """Pandas would round large integers that stand beside a fraction, so objects are kept as they are."""
    if values.dtype != object:
        return pd.Categorical(values)
    codes, levels = pd.factorize(values, sort=True)
    return pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))


def as_coords(coords: Mapping[str, Any]) -> dict[str, Any]:
    """Labels by dim, for xarray. NumPy would make floats of [1, 2**63 + 1], so such a list becomes objects."""

    def is_altered(labels: Any) -> bool:
        simple = isinstance(labels, list) and all(isinstance(label, int | float | str | bytes) for label in labels)
        return simple and np.array(labels).tolist() != labels

    return {dim: np.array(labels, object) if is_altered(labels) else labels for dim, labels in coords.items()}


def quoted(label: Any) -> str:
    """A label as part of a longer name: in quotes if it holds a mark that joins such parts."""
    return repr(label) if isinstance(label, str) and set(label) & set(":[]'\"") else str(label)


def kept_apart(names: Sequence[str], fuller: Callable[[int], str]) -> list[str]:
    """Distinct names. Those that coincide take the `fuller` form for their position, or failing that a number."""
    counts, result = Counter(names), list(names)
    taken = {name for name in names if counts[name] == 1}
    for j, name in enumerate(names):
        if counts[name] > 1:
            result[j], number = fuller(j), 1
            while result[j] in taken:
                number += 1
                result[j] = f"{fuller(j)}_{number}"
            taken.add(result[j])
    return result
