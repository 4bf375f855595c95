"""Which of a table's variables runs along the horizontal axis, which is a colour, and which makes panels."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..errors import InputError, suggestion
from .style import MOST_CURVES

MOST_PANELS = 12
MOST_IN_A_ROW = 5  # intervals that share a row of a forest
A_TIME_OR_DOSE = re.compile(r"(?<![a-z])(time|visit|hour|day|week|month|year|period|wave|session|dose)s?(?![a-z])")
NUMBER = re.compile(r"(?<![a-zA-Z\d])-?\d+(?:\.\d+)?|\d+")


class Part(NamedTuple):
    """One level of a table's index."""

    name: Any
    labels: list[Any]  # one for each row

    @property
    def values(self) -> list[Any]:
        return list(dict.fromkeys(self.labels))

    @property
    def is_numeric(self) -> bool:
        return all(isinstance(label, Real) and not isinstance(label, bool | np.bool_) for label in self.labels)

    @property
    def positions(self) -> dict[Any, float]:
        """Along an axis. Labels that differ only in a number, as 'week 2' and 'week 12' do, are placed by it."""
        if self.is_numeric:
            return {value: float(value) for value in self.values}
        texts = list(map(str, self.values))
        numbers = [NUMBER.findall(text) for text in texts]
        if all(len(own) == 1 for own in numbers) and len({NUMBER.sub("", text) for text in texts}) == 1:
            return {value: float(own[0]) for value, own in zip(self.values, numbers, strict=True)}
        return {value: float(place) for place, value in enumerate(self.values)}


def keys_of(parts: list[Part], count: int) -> tuple[Array, list[tuple[Any, ...]]]:
    """Each row's number among the combinations of some parts' labels, and those combinations."""
    codes, keys = pd.factorize(pd.Series([tuple(labels[row] for _, labels in parts) for row in range(count)]))
    return codes, list(keys)


def title_of(parts: list[Part]) -> str:
    return ", ".join(str(name) for name, _ in parts if name not in (None, "term"))


def in_words(parts: list[Part], key: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(label if name == "term" else f"{name} = {label}" for (name, _), label in zip(parts, key, strict=True))


@dataclass(frozen=True)
class Arrangement:
    along: Part | None  # Without one, each label has a row.
    rows: list[Part]
    colours: list[Part]
    panels: list[Part]
    constant: list[Part]  # what every row of the table has in common

    @classmethod
    def of(
        cls, index: pd.Index, x: Any, at: Collection[Any], unordered: Collection[Any], has_panels: bool
    ) -> "Arrangement":
        """`x` is the user's choice, or False for rows. The numbers of `unordered` parts are only labels."""
        parts = [Part(name, list(index.get_level_values(j))) for j, name in enumerate(index.names)]
        varying = [part for part in parts if len(part.values) > 1] or parts[:1]
        constant = [part for part in parts if part not in varying]
        if (along := _along(varying, x, unordered)) is not None:
            # What `at` sets is being compared, so it shares a panel first. Effects of several variables do so last.
            others = [part for part in varying if part is not along]
            others.sort(key=lambda part: (part.name == "term", part.name not in at))
            colours, panels = (others[:1], others[1:]) if has_panels else (others, [])
            if has_panels and colours and _are_several_variables(colours[0]):
                colours, panels = [], others
            if _count(colours) <= MOST_CURVES and _count(panels) <= MOST_PANELS:
                return cls(along, [], colours, panels, constant)
            if x is not None:
                raise InputError(f"A plot along {x} can have {MOST_CURVES} colours and {MOST_PANELS} panels.")

        panels = varying[2:] if has_panels and _count(varying[2:]) <= MOST_PANELS else []
        *rows, last = varying[: len(varying) - len(panels)]
        is_shared = bool(rows) and len(last.values) <= MOST_IN_A_ROW
        return cls(None, rows if is_shared else [*rows, last], [last] * is_shared, panels, constant)


def _count(parts: list[Part]) -> int:
    return len(set(zip(*(part.labels for part in parts), strict=True)))


def _are_several_variables(part: Part) -> bool:
    return part.name == "term" and len({label.partition("[")[0] for label in part.values}) > 1


def _along(parts: list[Part], x: Any, unordered: Collection[Any]) -> Part | None:
    """A time or a dose, by its name; or else the first part with three numbers or more."""
    if x is False:
        return None
    if x is not None:
        if x not in (names := [part.name for part in parts]):
            raise InputError(f"x= names {x!r}, which does not vary in the table. {suggestion(x, names)}")
        return parts[names.index(x)]
    ordered = [part for part in parts if part.name not in ("term", "category") and len(part.values) > 1]
    named = [part for part in ordered if A_TIME_OR_DOSE.search(str(part.name).lower())]
    numeric = [part for part in ordered if part.is_numeric and len(part.values) > 2 and part.name not in unordered]
    curves = [part for part in numeric if len(part.values) > MOST_CURVES]
    return next(iter([*curves, *named, *numeric]), None)
