"""A latent series: the times at which it has a state, and where any row falls among them.

A row's code is one whole number that holds its series and its time, in ticks so fine that nothing is lost. So a time
that the model has not seen needs nothing else to be forecast, and two times that differ only by rounding are one.
"""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks, Membership
from ..errors import InputError, listing, rows_named, warn
from .evaluation import Evaluator
from .expression import Expression
from .formula import Formula, variables_of
from .labels import as_categorical, as_known, plain
from .series_call import SeriesCall
from .spacing import Spacing, times_in

TICK_BITS = 40  # of a code. The higher bits number the series.
FIRST_TICK = 2 ** (TICK_BITS - 1)  # that of the earliest time, which leaves room on both sides
TICKS_IN_A_STEP, MOST_TICKS_IN_THE_RANGE = 2**20, 2**34
UNSEEN = 2**21  # Series that the model has not seen are numbered from here.
# A walk of order 2 has no more states than this over its span, or rounding would swamp their precision. Between them
# it hardly bends, so it is carried on by its slope.
MOST_SMOOTH_STATES = 1000


@dataclass(frozen=True)
class Series:
    call: SeriesCall
    evaluator: Evaluator
    labels: tuple[Any, ...]  # of the series, if there is a `by`
    origin: float  # the earliest time
    tick: float  # a power of two, so that whole times are exact
    codes: Array  # of the states, in order
    reach: int  # the ticks after a state within which it stands for a row

    @property
    def name(self) -> str:
        return self.call.name

    def times_of(self, codes: Any) -> Array:
        return self.origin + self.tick * (codes % 2**TICK_BITS - FIRST_TICK)

    @cached_property
    def owners(self) -> Array:
        """The series of each state."""
        return self.codes >> TICK_BITS

    @cached_property
    def spacing(self) -> Spacing:
        return Spacing.of(self.owners, self.times_of(self.codes))

    def membership(self, frame: pd.DataFrame) -> Membership:
        ticks = FIRST_TICK + np.round((times_in(self.call, self.evaluator, frame) - self.origin) / self.tick)
        if (too_far := np.abs(ticks - FIRST_TICK) >= FIRST_TICK / 4).any():
            raise InputError(
                f"In {rows_named(frame.index[too_far])}, {self.call.time.label} is too far from the times to which "
                f"{self.name} was fitted. Check its units."
            )
        owners = owners_in(self.call, self.evaluator, self.labels, frame)
        return Membership((owners << TICK_BITS) + ticks.astype(np.int64), np.ones((len(frame), 1)))

    def located(self, codes: Array) -> tuple[Array, Array]:
        """The state that stands for each row, or −1 if there is none, and the time since that state."""
        states = np.searchsorted(self.codes, codes, side="right") - 1
        since = codes - self.codes[states]
        return np.where((states >= 0) & (since <= self.reach), states, -1), since * self.tick

    def saved(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("labels", "origin", "tick", "reach")}
        return own | {"codes": self.codes.tolist()}

    @classmethod
    def restored(cls, call: SeriesCall, evaluator: Evaluator, saved: dict[str, Any]) -> "Series":
        labels, codes = tuple(saved["labels"]), np.array(saved["codes"])
        return cls(call, evaluator, labels, saved["origin"], saved["tick"], codes, saved["reach"])


def as_labels(factor: Expression, evaluator: Evaluator, frame: pd.DataFrame) -> pd.Categorical:
    """With just the labels that occur."""
    return as_categorical(evaluator.value(factor, frame)).remove_unused_categories()


def owners_in(call: SeriesCall, evaluator: Evaluator, known: tuple[Any, ...], frame: pd.DataFrame) -> Array:
    """The position of each row's series among those that are known. Any other's number depends on its label alone."""
    if call.by is None or not len(frame):
        return np.zeros(len(frame), np.int64)
    values, position = as_labels(call.by, evaluator, frame), {label: j for j, label in enumerate(known)}
    found = as_known(call.by.label, values.categories.tolist(), set(known))
    if any(isinstance(label, str) != isinstance(known[0], str) for label in found):
        raise InputError(
            f"{call.by.label} has {listing(found)}, and the model's levels are {listing(known)}. Convert the column, "
            "so that both are text or both numbers."
        )

    def unseen(label: Any) -> int:
        return UNSEEN + zlib.crc32(repr(label if isinstance(label, str) else float(label)).encode()) % UNSEEN

    return np.array([position[label] if label in position else unseen(label) for label in found], np.int64)[
        values.codes
    ]


def labels_of(call: SeriesCall, evaluator: Evaluator, frame: pd.DataFrame) -> tuple[tuple[Any, ...], Array]:
    """Those of the series in the training rows, and each row's position among them."""
    if call.by is None:
        return (), np.zeros(len(frame), np.int64)
    values = as_labels(call.by, evaluator, frame)
    return tuple(map(plain, values.categories.tolist())), values.codes.astype(np.int64)


def learn_series(formula: Formula, evaluator: Evaluator, frames: Blocks[pd.DataFrame]) -> tuple[Series, ...]:
    if not formula.series:
        return ()
    (frame,) = frames.gather("A series")
    for call in formula.series:
        _warn_of_a_shared_start(call, formula)
    return tuple(_learnt(call, evaluator, frame) for call in formula.series)


def _learnt(call: SeriesCall, evaluator: Evaluator, frame: pd.DataFrame) -> Series:
    (labels, owners), times = labels_of(call, evaluator, frame), times_in(call, evaluator, frame)
    spacing = Spacing.of_rows(call, owners, times)
    finest = max(spacing.step / TICKS_IN_A_STEP, np.ptp(times) / MOST_TICKS_IN_THE_RANGE)
    origin, tick = float(times.min()), float(2 ** np.ceil(np.log2(finest)))
    codes = np.unique((owners << TICK_BITS) + FIRST_TICK + np.round((times - origin) / tick).astype(np.int64))
    reach = int(spacing.span / tick / MOST_SMOOTH_STATES) if call.order == 2 else 0
    return Series(call, evaluator, labels, origin, tick, _thinned(codes, reach) if reach else codes, reach)


def _thinned(codes: Array, reach: int) -> Array:
    kept = [int(codes[0])]
    for code in codes.tolist():
        if code > kept[-1] + reach:
            kept.append(code)
    return np.array(kept)


def _warn_of_a_shared_start(call: SeriesCall, formula: Formula) -> None:
    if call.kind != "rw" or call.by is None:
        return
    common = [factor for term in formula.terms_of(call.parameter) for factor in term]
    grouping = [factor for bar in formula.bars if bar.parameter == call.parameter for factor in bar.by]
    if not set(call.by.variables) <= set(variables_of([*common, *grouping])):
        by = call.by.as_typed
        warn(f"The walks of {call.name} all start from the same level. Add + (1 | {by}), or + C({by}).")
