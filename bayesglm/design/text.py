"""Text columns that are not what they seem: numbers or dates read as text, and labels typed two ways."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import InputError, listing, warn

_NUMBER = re.compile(r"[-+−(]?\s*[$€£¥]?\s*[-+−]?[.,]?\d[\d\s.,'’_]*(?:[eE][-+]?\d+)?\s*[%$€£¥)-]?")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s*([^\d\s]{1,8})")
_DATE = re.compile(r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\w{1,3}\2(?:\d\d){1,2})(?:[ T].*)?|\d\d?:\d\d.*")
_MISSING = ("", "?", "n/a", "#n/a", "nan", "null")
_EXAMINED = 2000  # distinct values


def disguise(label: str, values: pd.Categorical) -> str | None:
    """What to tell the user if most of a text column is numbers or dates."""
    counts = np.bincount(values.codes, minlength=len(values.categories))
    chosen = np.flatnonzero(counts)
    chosen = chosen[:: max(len(chosen) // _EXAMINED, 1)]
    texts = np.array([str(text).strip() for text in values.categories[chosen]], object)

    def mostly(matches: list[Any]) -> bool:
        found = np.array([bool(match) for match in matches])
        return bool(found.any() and (found.mean() > 0.5 or np.average(found, weights=counts[chosen]) > 0.9))

    if mostly([_DATE.fullmatch(text) for text in texts]):
        return f"{label} holds dates or times as text ({listing(texts, 3)}). {date_advice(label)}"
    units = Counter(match[1] for text in texts if (match := _WITH_UNIT.fullmatch(text)))
    measured = len(texts) > 20 and max(units.values(), default=0) > len(texts) / 2
    if not measured and not mostly([_NUMBER.fullmatch(text) for text in texts]):
        return None
    odd = values.categories[pd.isna(pd.to_numeric(values.categories, errors="coerce")) & (counts > 0)]
    if label in odd:
        return f"{label} holds numbers that were read as text, because the header is repeated as a row. Drop that row."
    cause = f"because of {listing(odd)}" if len(odd) else f"such as {listing(texts, 3)}"
    return (
        f"{label} holds numbers that were read as text, {cause}. Convert it with pd.to_numeric, or read the "
        "file again with decimal=, thousands= or na_values=."
    )


def date_advice(label: str) -> str:
    return f"Turn it into a number, such as days: (pd.to_datetime(data[{label!r}]) - start).dt.days."


def refuse_text(label: str, values: pd.Categorical) -> NoReturn:
    """Refuse labels where numbers are needed."""
    shown = listing(values.categories)
    raise InputError(disguise(label, values) or f"{label} holds labels ({shown}), where numbers are needed.")


def near_duplicates(levels: Iterable[Any]) -> list[str]:
    """The labels that differ from another only in case or outer spaces."""
    spellings = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            spellings[level.strip().casefold()].append(level)
    return [level for group in spellings.values() if len(group) > 1 for level in group]


def tidy_advice(label: str) -> str:
    return f"If they are the same, use data[{label!r}].str.strip().str.lower()."


def warn_of_odd_labels(label: str, levels: Iterable[Any]) -> None:
    levels = list(levels)
    if alike := near_duplicates(levels):
        warn(f"{label} has labels that differ only in case or spaces: {listing(alike, 8)}. {tidy_advice(label)}")
    if blank := [v for v in levels if isinstance(v, str) and v.strip().casefold() in _MISSING]:
        warn(f"{label} has {listing(blank)} as a level. If that means missing, read it with na_values=.")
