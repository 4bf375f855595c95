"""Where each row stands in a series of correlated errors: whose it is, and at which time or visit."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..errors import InputError, listing, rows_named
from ..families import General
from .evaluation import Evaluator
from .formula import Formula, variables_of
from .labels import as_known, plain
from .series import UNSEEN, as_labels, labels_of, owners_in
from .series_call import SeriesCall
from .spacing import Spacing, repeats, times_in
from .weighting import Weighting

MOST_VISITS = 30  # They have 435 correlations.


class Occasions(NamedTuple):
    """For each of some rows."""

    owners: Array  # the number of its series
    times: Array  # or the position of its visit

    @property
    def order(self) -> Array:
        return np.lexsort((self.times, self.owners))

    def of_rows(self, rows: Any) -> "Occasions":
        return Occasions(self.owners[rows], self.times[rows])


@dataclass(frozen=True)
class Schedule:
    """What was learnt of the occasions from the training rows."""

    call: SeriesCall
    evaluator: Evaluator
    labels: tuple[Any, ...]  # of the series
    visits: tuple[Any, ...]  # under an unstructured covariance
    step: float  # the typical gap between times
    alternates: bool  # whether the correlation may be negative

    def occasions(self, frame: pd.DataFrame) -> Occasions:
        """Rows that do not say whose they are, or when, each start a series of their own."""
        call, alone = self.call, 2 * UNSEEN + np.arange(len(frame))
        has_times = set(call.time.variables) <= set(frame)
        times = self._times(frame) if has_times or self.visits else np.zeros(len(frame))
        if not set(variables_of(call.factors)) <= set(frame):
            return Occasions(alone, times)
        return Occasions(owners_in(call, self.evaluator, self.labels, frame), times)

    def _times(self, frame: pd.DataFrame) -> Array:
        if not self.visits:
            return times_in(self.call, self.evaluator, frame)
        visit = self.call.time
        if not set(visit.variables) <= set(frame):
            raise InputError(f"Each visit has its own sigma, so the rows need the column {visit.variables[0]!r}.")
        values = as_labels(visit, self.evaluator, frame)
        found = as_known(visit.label, values.categories.tolist(), self.visits)
        if unseen := [label for label in found if label not in self.visits]:
            raise InputError(
                f"{visit.label} has {listing(unseen)}, and the errors are known only at {listing(self.visits, 10)}."
            )
        return np.array([self.visits.index(label) for label in found], int)[values.codes]

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("labels", "visits", "step", "alternates")}

    @classmethod
    def restored(cls, call: SeriesCall, evaluator: Evaluator, saved: dict[str, Any]) -> "Schedule":
        return cls(call, evaluator, tuple(saved["labels"]), tuple(saved["visits"]), saved["step"], saved["alternates"])


def check_errors(formula: Formula, family: General, weighting: Weighting) -> None:
    if formula.errors is None:
        return
    call = formula.errors
    if not family.least_squares:
        latent = call.name if call.kind == "ar1" else f"(0 + C({call.time.as_typed}) | {call.factors[-1].as_typed})"
        raise InputError(
            f"errors= is for the gaussian and lognormal families with the identity link, and not for {family}. Put "
            f"the dependence in the formula instead, as + {latent}."
        )
    if call.kind == "unstructured" and family.name != "gaussian":
        raise InputError(f"For {call.name}, take the log in the formula, and use family='gaussian'.")
    obstacles = {
        "weights= or se=": weighting.column,
        "a formula for sigma": formula.others,
        "a censored or truncated response": formula.observed.partial,
    }
    if found := [name for name, is_there in obstacles.items() if is_there]:
        raise InputError(f"errors= cannot be used with {found[0]}. A term in the formula can, such as ar1(t, by=id).")


def learn_schedule(formula: Formula, evaluator: Evaluator, frames: Blocks[pd.DataFrame]) -> Schedule | None:
    if (call := formula.errors) is None:
        return None
    (frame,) = frames.gather("errors=")
    labels, visits = labels_of(call, evaluator, frame)[0], _visits(call, evaluator, frame)
    occasions = Schedule(call, evaluator, labels, visits, 1, False).occasions(frame)
    _refuse_repeats(call, occasions, frame.index)
    spacing = Spacing.of_rows(call, *occasions)
    return Schedule(call, evaluator, labels, visits, spacing.step, spacing.alternates)


def _visits(call: SeriesCall, evaluator: Evaluator, frame: pd.DataFrame) -> tuple[Any, ...]:
    if call.kind != "unstructured":
        return ()
    visits = as_labels(call.time, evaluator, frame).categories.tolist()
    if len(visits) > MOST_VISITS:
        raise InputError(
            f"{call.time.label} has {len(visits):,} values, and {call.name} takes up to {MOST_VISITS} visits. Round "
            "the times to the planned visits, or use errors='ar1(...)'."
        )
    return tuple(map(plain, visits))


def _refuse_repeats(call: SeriesCall, occasions: Occasions, index: pd.Index) -> None:
    order = occasions.order
    if (again := repeats(*occasions.of_rows(order))).any():
        rows, within = index[order[again | np.roll(again, -1)]], f" within one {call.by.label}" if call.by else ""
        remedy = "Remove or average the repeats" if call.by else "If they are of different series, add by=id"
        raise InputError(
            f"{call.time.label} is repeated{within} in {rows_named(rows)}, and errors={call.name!r} allows one row at "
            f"each. {remedy}. For rows that share a time, put + ar1(...) in the formula instead."
        )
