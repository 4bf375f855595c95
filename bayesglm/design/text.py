"""Text columns that are not what they seem: numbers or dates read as text, and labels that look like slips."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import InputError, listing, warn
from .expression import Expression
from .labels import Spelt, is_rounded
from .spelling import case_twins

_NUMBER = re.compile(r"[-+−(]?\s*[$€£¥]?\s*[-+−]?[.,]?\d[\d\s.,'’_]*(?:[eE][-+]?\d+)?\s*[%$€£¥)-]?")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s*([^\d\s]{1,8})")
_DATE = re.compile(r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\w{1,3}\2(?:\d\d){1,2})(?:[ T].*)?|\d\d?:\d\d.*")
_MISSING = ("", "?", "n/a", "#n/a", "nan", "null")
_NO_VALUE = (*_MISSING, "na", "n.a.", "nd", "n.d.", "missing", "unknown", "inf", "-inf")
_BAND = re.compile(r"\d+\s*(?:\+|(?:-|–|to)\s*\d+|(?:or|and) \w+)|(?:[<>]=?|[≤≥]|over|under|\w+ than)\s*\d+")
_EXAMINED = 2000  # distinct values
_CROWDED = 100  # floats. Where two long labels are this near each other, others are likely to have met.
FEW_LABELS = 20  # A column with more distinct numbers is a measurement, whatever else it holds.
MOST_LABELS, NEARLY_ALL_ROWS = 0.5, 0.9  # A column is mostly of one kind if either share of it is.


def disguise(label: str, values: pd.Categorical) -> str | None:
    """What to tell the user if most of a text column is numbers or dates."""
    counts = np.bincount(values.codes, minlength=len(values.categories))
    chosen = np.flatnonzero(counts)
    chosen = chosen[:: max(len(chosen) // _EXAMINED, 1)]
    texts = np.array([str(text).strip() for text in values.categories[chosen]], object)

    def mostly(matches: list[Any]) -> bool:
        found = np.array([bool(match) for match in matches])
        if not found.any():
            return False
        return bool(found.mean() > MOST_LABELS or np.average(found, weights=counts[chosen]) > NEARLY_ALL_ROWS)

    if len(chosen) <= FEW_LABELS and _is_scale(label, texts, counts[chosen]):
        return None
    if mostly([_DATE.fullmatch(text) for text in texts]):
        return f"{label} holds dates or times as text ({listing(texts, 3)}). {date_advice(label)}"
    units = Counter(match[1] for text in texts if (match := _WITH_UNIT.fullmatch(text)))
    measured = len(texts) > FEW_LABELS and max(units.values(), default=0) > len(texts) / 2
    if not measured and not mostly([_NUMBER.fullmatch(text) for text in texts]):
        return None
    odd = values.categories[pd.isna(pd.to_numeric(values.categories, errors="coerce")) & (counts > 0)]
    if label in odd:
        return f"{label} holds numbers that were read as text, because the header is repeated as a row. Drop that row."
    # Beside a word, '1,5' is harmless: the reader would have taken it, given decimal=.
    words = [text for text in odd if not _NUMBER.fullmatch(str(text).strip())]
    cause = f"because of {listing(words or odd)}" if len(odd) else f"such as {listing(texts, 3)}"
    first = values.codes[0]
    if values.categories[first] in words and counts[first] == 1 and not measured:
        cause = f"because of {listing(dict.fromkeys([values.categories[first], *words]))}"
        cause += ". If the first row holds units, skip it with skiprows=[1]"
    return (
        f"{label} holds numbers that were read as text, {cause}. Convert it with pd.to_numeric, or read the "
        "file again with decimal=, thousands= or na_values=."
    )


def _is_scale(label: str, texts: Iterable[str], counts: Iterable[int]) -> bool:
    """Whether whole numbers stand beside labels that are meant, such as '3+' or 'none'."""

    def meant(text: str, count: int) -> bool:
        """A word that comes only once may be a unit or a slip."""
        word = any(map(str.isalpha, text)) and text.casefold() not in _NO_VALUE and not text.startswith("#")
        misread = text == label or _NUMBER.fullmatch(text) or _DATE.fullmatch(text)
        return bool(_BAND.fullmatch(text.casefold()) or (word and count > 1 and not misread))

    others = [(text, count) for text, count in zip(texts, counts, strict=True) if not re.fullmatch(r"-?\d+", text)]
    return bool(others) and all(meant(*other) for other in others)


def date_advice(label: str) -> str:
    return (
        f"Turn it into a number, such as days: times = pd.to_datetime(data[{label!r}].astype(str)), and then "
        "(times - times.min()).dt.total_seconds() / 86400."
    )


def duration_advice(label: str) -> str:
    return f"Turn it into a number, such as days: pd.to_timedelta(data[{label!r}]).dt.total_seconds() / 86400."


def refuse_text(label: str, values: pd.Categorical) -> NoReturn:
    """Refuse labels where numbers are needed."""
    shown = listing(values.categories)
    if values.categories.dtype.kind in "iuf":
        raise InputError(
            f"{label} holds numbers as categories ({shown}), as a partition column of Parquet files does. Convert "
            f"it with data[{label!r}].astype(float)."
        )
    raise InputError(disguise(label, values) or f"{label} holds labels ({shown}), where numbers are needed.")


def refuse_case_twins(factor: Expression, labels: Iterable[Any]) -> None:
    """'Yes' beside 'yes' is a slip, and 'Aa' beside 'AA' is not. Only the user can tell, and says so with C()."""
    if factor.function != "C" and (twins := case_twins(labels)):
        column = f"data[{factor.variables[0]!r}]"
        remedy = f"with {column} = {column}.str.lower()" if factor.is_column else "with str.lower()"
        raise InputError(
            f"{factor.label} has labels that differ only in case: {listing(twins, 8)}. If they are the same, tidy them "
            f"{remedy}. To keep them apart, write C({factor.as_typed})."
        )


def warn_of_mixed_kinds(label: str, levels: Iterable[Any]) -> None:
    if twins := [level.value for level in levels if isinstance(level, Spelt) and level != str(level.value)]:
        warn(
            f"{label} has values that differ only in type, and are kept apart: {listing(twins, 8)}. If they are the "
            f"same, use data[{label!r}].astype(str)."
        )


def check_odd_labels(label: str, levels: Iterable[Any]) -> None:
    levels = list(levels)
    warn_of_mixed_kinds(label, levels)
    if rounded := sorted(filter(is_rounded, levels)):
        problem = f"{label} has labels too long for floating point ({listing(rounded, 3)}), so distinct ones"
        remedy = "Read the column as text or integers, with dtype='Int64' if some are missing."
        if (np.diff(rounded) <= _CROWDED * np.spacing(np.abs(rounded[1:]))).any():
            raise InputError(f"{problem} that are this close will have merged. {remedy}")
        warn(f"{problem} may have merged. {remedy}")
    if blank := [v for v in levels if isinstance(v, str) and v.strip().casefold() in _MISSING]:
        warn(f"{label} has {listing(blank)} as a level. If that means missing, read it with na_values=.")
