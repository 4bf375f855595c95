"""Group terms: their levels, and each row's level and values. No dummy column is ever formed."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks, Membership
from ..errors import InputError, listing, suggestion
from .encoder import Coding, Encoder
from .evaluation import Evaluator
from .formula import Bar, Formula, Term, term_label
from .labels import as_categorical, as_known, kept_apart, plain, quoted
from .spelling import case_twins, in_one_spelling
from .structures import Covariance, Structure
from .text import check_odd_labels, refuse_case_twins
from .transforms import Basis

MOST_TERMS = 30  # that vary by one group

type Level = tuple[Any, ...]  # a label for each factor of the group


@dataclass(frozen=True)
class Group:
    """All the terms that vary by one grouping, from one bar or several."""

    bars: tuple[Bar, ...]
    levels: tuple[Level, ...]
    encoders: tuple[Encoder, ...]  # one for each bar
    structure: Structure | None = None  # which relates the levels, and has them all, with rows or not

    @property
    def name(self) -> str:
        return self.bars[0].name

    @property
    def parameter(self) -> str:
        """The one whose formula has it; empty for the mean."""
        return self.bars[0].parameter

    @property
    def suffix(self) -> str:
        """The name as it ends those of the group's variables."""
        return self.bars[0].suffix

    @cached_property
    def labels(self) -> list[Any]:
        if len(self.bars[0].by) == 1:
            labels = [level[0] for level in self.levels]
            too_long = any(isinstance(label, int) and not -(2**63) <= label < 2**64 for label in labels)  # for netCDF
            merged = pd.Index(labels).has_duplicates  # Beside a fraction, large integers are rounded.
            return list(map(str, labels)) if too_long or merged else labels
        return joined_labels(self.levels)

    @cached_property
    def terms(self) -> list[str]:
        return [name for encoder in self.encoders for name in encoder.names]

    @cached_property
    def correlated(self) -> list[range]:
        """The runs of terms whose effects are correlated with each other."""
        edges = pairwise(accumulate((len(encoder.names) for encoder in self.encoders), initial=0))
        return [range(*edge) for bar, edge in zip(self.bars, edges, strict=True) if bar.correlated]

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        return [pair for run in self.correlated for pair in combinations(run, 2)]

    @property
    def level_variance(self) -> float:
        """That of a typical level's effect, where the sd is 1."""
        return float(self.structure.variances.mean()) if isinstance(self.structure, Covariance) else 1.0

    @cached_property
    def _position(self) -> dict[Level, int]:
        return {level: j for j, level in enumerate(self.levels)}

    @cached_property
    def _known(self) -> list[set[Any]]:
        """The labels of each factor."""
        return [set(labels) for labels in zip(*self.levels, strict=True)]

    def membership(self, frame: pd.DataFrame) -> Membership:
        rows, found = _levels_in(_labels(self.bars[0].by, self.encoders[0].evaluator, frame))
        by_factor = zip(self.bars[0].by, zip(*found, strict=True), self._known, strict=False)  # none if no rows
        found = list(zip(*(as_known(factor.label, new, known) for factor, new, known in by_factor), strict=True))
        if unseen := [level for level in found if level not in self._position]:
            self._check_unseen(unseen)
        codes = [self._position[level] if level in self._position else _unseen_code(level) for level in found]
        return Membership(np.array(codes, np.int64)[rows], np.hstack([e.matrix(frame) for e in self.encoders]))

    def _check_unseen(self, unseen: list[Level]) -> None:
        """A known level in another guise must not pass for a new one."""
        columns = zip(self.bars[0].by, zip(*self.levels, strict=True), zip(*unseen, strict=True), strict=True)
        for factor, known, new in columns:
            if any(isinstance(known[0], str) != isinstance(label, str) for label in new):
                raise InputError(
                    f"{factor.label} has {listing(dict.fromkeys(new))}, and the model's levels are "
                    f"{listing(dict.fromkeys(known))}. Convert the column, so that both are text or both numbers."
                )
            if fresh := set(new) - set(known):
                folded = {label.casefold() for label in fresh if isinstance(label, str)}
                refuse_case_twins(factor, [twin for twin in case_twins([*known, *new]) if twin.casefold() in folded])
        if self.structure:
            raise InputError(
                f"{self.bars[0].by[0].label} has {listing(level[0] for level in unseen)}, which its "
                f"{type(self.structure).__name__} lacks. Every level with rows must be in it, even one with no "
                "neighbour or relative."
            )


class AnyLevel(Group):
    """A group whose rows are in no particular level, so that they need no column to say which."""

    @classmethod
    def of(cls, group: Group) -> "AnyLevel":
        return cls(tuple(replace(bar, by=()) for bar in group.bars), (), group.encoders)

    def membership(self, frame: pd.DataFrame) -> Membership:
        return Membership(np.zeros(len(frame), np.int64), np.hstack([e.matrix(frame) for e in self.encoders]))


def joined_labels(levels: Sequence[Level]) -> list[str]:
    """Join each level's labels. Those that would coincide, as for ('a:b', 'c') and ('a', 'b:c'), have quotes."""
    joined = [":".join(map(str, level)) for level in levels]
    return kept_apart(joined, lambda j: ":".join(map(quoted, levels[j])))


def _unseen_code(level: Level) -> int:
    """A negative number that depends on the label alone, so that all of a new level's rows share one effect."""
    text = repr([label if isinstance(label, str) or label % 1 else int(label) for label in level])
    return -1 - int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())


def _labels(by: Term, evaluator: Evaluator, frame: pd.DataFrame) -> list[pd.Categorical]:
    """Of each factor of a group."""
    columns = []
    for factor in by:
        if isinstance(value := evaluator.value(factor, frame), Basis):
            raise InputError(f"{factor.label} makes several columns, so it cannot be a group.")
        columns.append(as_categorical(value))
    return columns


def _levels_in(columns: list[pd.Categorical]) -> tuple[Array, list[Level]]:
    """Each row's position among the levels that occur, and those levels, in their declared or sorted order."""
    rows = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        _, firsts, rows = np.unique(
            rows * len(column.categories) + column.codes, return_index=True, return_inverse=True
        )
    return rows, list(zip(*(column[firsts].tolist() for column in columns), strict=True))


def group_of(
    bars: list[Bar],
    levels: list[Level],
    codings: dict[str, Coding],
    evaluator: Evaluator,
    structure: Structure | None = None,
) -> Group:
    group = Group(tuple(bars), tuple(levels), tuple(Encoder(bar.terms, codings, evaluator) for bar in bars), structure)
    width = sum(encoder.least_width(term) for encoder in group.encoders for term in encoder.terms)
    if width > MOST_TERMS:
        raise InputError(
            f"{width:,} columns vary by {group.name}, and the limit is {MOST_TERMS}. For the effects of a factor f "
            f"within each level, use (1 | {group.name}:f)."
        )
    if twice := [term for term, count in Counter(group.terms).items() if count > 1]:
        raise InputError(
            f"{listing(twice)} varies by {group.name} twice. A group term has an intercept unless it says 0, as in "
            f"(0 + x | {group.name})."
        )
    return group


def bars_by_group(formula: Formula) -> list[list[Bar]]:
    grouped: dict[Any, list[Bar]] = {}
    for bar in formula.bars:
        grouped.setdefault(bar.group, []).append(bar)
    return list(grouped.values())


def _checked_structures(given: Any, formula: Formula) -> Mapping[str, Structure]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(own, Structure) for own in given.values()):
        raise InputError(
            "structure= is a dict from a group's name to a Neighbours, a Pedigree or a Covariance, as in "
            "structure={'area': bg.Neighbours(pairs)}."
        )
    names = list(dict.fromkeys(bar.name for bar in formula.bars if len(bar.by) == 1))
    for name in given:
        if name not in names:
            hint = suggestion(name, names) if names else f"Add + (1 | {name}) to the formula."
            raise InputError(f"structure= names {name!r}, which is not a group of the model with one column. {hint}")
    return given


def learn_groups(
    formula: Formula, codings: dict[str, Coding], evaluator: Evaluator, frames: Blocks[pd.DataFrame], structure: Any
) -> tuple[Group, ...]:
    groups, structures = [], _checked_structures(structure, formula)
    for bars in bars_by_group(formula):
        (frame,) = frames.gather("A group term")
        _, levels = _levels_in([in_one_spelling(column) for column in _labels(bars[0].by, evaluator, frame)])
        if len(levels) < 2:
            raise InputError(f"The group {term_label(bars[0].by)} has only one level in the rows used. Remove it.")
        for factor, labels in zip(bars[0].by, zip(*levels, strict=True), strict=True):
            refuse_case_twins(factor, dict.fromkeys(labels))
            check_odd_labels(factor.variables[0], dict.fromkeys(labels))
        related = structures.get(bars[0].name)
        levels = [(label,) for label in related.labels] if related else [tuple(map(plain, own)) for own in levels]
        groups.append(group_of(bars, levels, codings, evaluator, related))
    return tuple(groups)
