"""One label typed in several ways. Outer spaces and Unicode form make no new label; case may or may not.

A label that is always typed one way keeps that spelling, so that results can be matched with the user's own column.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

_OUTER_SPACES = re.compile(r"\A[\s\u200b\ufeff]+|(?<![\s\u200b\ufeff])[\s\u200b\ufeff]+\Z")  # those of no width too
# Full-width and half-width characters, and spaces of other sizes. NFKC on the rest would merge m² with m2.
_OTHER_WIDTHS = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000\uff01-\uffee]")


def tidy(label: Any) -> Any:
    """The form that all the spellings of a label share: no outer spaces, usual widths, and accents joined on."""
    if not isinstance(label, str):
        return label
    if label.isascii():
        form = label.strip()
    else:
        form = _OTHER_WIDTHS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), label)
        form = unicodedata.normalize("NFC", _OUTER_SPACES.sub("", form))
    return label if form == label else form  # A label may be of a subclass, which says what it stands for.


def alphabetical(labels: Iterable[Any]) -> list[Any]:
    """Numbers first, and then text without regard to case, and then by code point."""
    labels = list(labels)
    texts = sorted(label for label in labels if isinstance(label, str))
    texts.sort(key=tidy)  # Each sort keeps the last one's order among ties. That is much faster than a key of tuples.
    texts.sort(key=lambda text: tidy(text).casefold())
    return [*sorted(label for label in labels if not isinstance(label, str)), *texts]


def one_of_each(labels: Iterable[Any]) -> list[Any]:
    """From distinct spellings, the distinct labels, in order. One with several spellings takes the tidy form."""
    labels = list(labels)
    if all(tidy(label) is label for label in labels):
        return labels
    spellings = defaultdict(list)
    for label in labels:
        spellings[tidy(label)].append(label)
    return [own[0] if len(own) == 1 else form for form, own in spellings.items()]


def position_of(label: Any, levels: Sequence[Any]) -> int | None:
    """Where a label that the user has typed stands among some levels, however it is spelt."""
    if label in levels:
        return levels.index(label)
    return next((j for j, level in enumerate(levels) if tidy(level) == tidy(label)), None)


def as_spelt(labels: list[Any], known: Collection[Any]) -> list[Any]:
    """A label that is not known as it is typed takes the known spelling, or failing that the tidy one."""
    if all(label in known for label in labels):
        return labels
    spellings = {tidy(level): level for level in known if tidy(level) not in known}
    return [label if label in known else spellings.get(tidy(label), tidy(label)) for label in labels]


def relabelled(values: pd.Categorical, labels: Sequence[Any]) -> pd.Categorical:
    """With a new label for each category. Categories that get the same one become one."""
    position = {label: j for j, label in enumerate(dict.fromkeys(labels))}
    new_codes = np.array([*(position[label] for label in labels), -1])  # The last is for the code of a missing value.
    categories = pd.Index(list(position), dtype=values.categories.dtype)
    return pd.Categorical.from_codes(new_codes[values.codes], categories, values.ordered)


def tidied(values: pd.Categorical) -> pd.Categorical:
    labels = values.categories.tolist()
    forms = [tidy(label) for label in labels]
    return values if forms == labels else relabelled(values, forms)


def in_one_spelling(values: pd.Categorical) -> pd.Categorical:
    labels = values.categories.tolist()
    forms = [tidy(label) for label in labels]
    if forms == labels or len(set(forms)) == len(forms):
        return values
    chosen = {tidy(label): label for label in one_of_each(labels)}
    return relabelled(values, [chosen[form] for form in forms])


def case_twins(labels: Iterable[Any]) -> list[str]:
    """The labels that differ from another only in case."""
    forms = list(dict.fromkeys(tidy(label) for label in labels if isinstance(label, str)))
    counts = Counter(map(str.casefold, forms))
    return sorted((form for form in forms if counts[form.casefold()] > 1), key=str.casefold)
