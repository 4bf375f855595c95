"""From the parts of a response such as `Surv(time, event)` to each row's `Record`, with every part checked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.record import Record
from ..errors import InputError, listing, rows_named
from ..families import General
from ..families.abilities import HasClasses, MassAtZero
from .causes import CENSORED, causes_in
from .evaluation import Evaluator
from .expression import Expression
from .formula import Formula


def check_family(formula: Formula, family: General) -> None:
    observed = formula.observed
    if "failures" in observed and not family.has_trials:
        raise InputError(
            f"cbind(successes, failures) is for family='binomial' or 'beta_binomial', not {family.name!r}."
        )
    if "event" in observed and (family.discrete or family.in_support(np.array(0.0))):
        raise InputError(
            f"Surv() needs a family of times above zero, and {family.name!r} is none. Use family='weibull', "
            "'proportional_hazards', 'lognormal', or 'gamma' with link='log'."
        )
    if "event" in observed:
        _refuse_outcome_as_predictor(formula)
    has_atom = isinstance(family, MassAtZero) and not family.discrete
    if observed.partial and (isinstance(family, HasClasses) or has_atom or not family.has_cdf):
        raise InputError(
            f"The {family.name} family cannot be censored or truncated. That needs a count or a continuous response, "
            "and a family with a cdf method."
        )


def _refuse_outcome_as_predictor(formula: Formula) -> None:
    """Some of its columns may be known from the start, as age is in Surv(I(age_at_exit - age), dead)."""
    at_entry = formula.observed["entry"].variables if "entry" in formula.observed else ()
    for part in (formula.response, formula.observed["event"]):
        shared = [name for name in part.variables if name not in at_entry]
        if not shared or not set(shared) <= set(formula.predictors):
            continue
        raise InputError(
            f"The predictors use {listing(shared)}, which is part of the outcome and is not known while a row is at "
            "risk. That biases the effects, and can reverse them. For an effect that changes with time, write tv(x), "
            "under family='proportional_hazards'."
        )


def opened(formula: Formula, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with an interval's missing end made infinite, so that its row is kept, unless both are missing."""
    if "end" not in formula.observed:
        return frame
    ends = {-np.inf: formula.response.variables, np.inf: formula.observed["end"].variables}
    has_one = np.logical_or(*(frame[list(names)].notna().all(axis=1).to_numpy() for names in ends.values()))
    filled = {
        name: frame[name].astype(float).mask(has_one & frame[name].isna().to_numpy(), end)
        for end, names in ends.items()
        for name in names
        if name not in formula.predictors
        and frame[name].hasnans
        and (frame[name].dtype != "category" or frame[name].isna().all())
    }
    return frame.assign(**filled)


@dataclass(frozen=True)
class Recording:
    """The rows of one frame."""

    formula: Formula
    family: General
    evaluator: Evaluator
    frame: pd.DataFrame

    def read(self, trials: Array) -> tuple[Array, Record]:
        """The record, and for each row a response within its range, from which searches start."""
        observed, response = self.formula.observed, self.formula.response
        y = self._bound(response, -np.inf) if "end" in observed else self.evaluator.numbers(response, self.frame).copy()
        record = Record.exact(y, trials)._replace(
            least=self._limit("least", -np.inf),
            most=self._limit("most", np.inf),
            floor=self._limit("floor", -np.inf),
            ceiling=self._limit("ceiling", np.inf),
        )
        for low, high in ((record.least, record.most), (record.floor, record.ceiling)):
            self._refuse(low >= high, "The lower bound is not below the upper")
        if "end" in observed:
            y, record = self._in_intervals(record)
        elif "event" in observed:
            record = self._with_events(y, record)
        self._refuse(
            (y < record.least) | (y > record.most), f"{response.label} is outside the limits of its truncation"
        )
        # A value beyond a limit of censoring is taken to say no more than one at the limit.
        at_floor, at_ceiling = y <= record.floor, y >= record.ceiling
        y = np.clip(y, record.floor, record.ceiling)
        lower = np.select([at_floor, at_ceiling], [-np.inf, y], record.lower)
        upper = np.select([at_floor, at_ceiling], [y, np.inf], record.upper)
        self._refuse_outside_support(response, y, trials)
        return y, self._within_the_support(record._replace(lower=lower, upper=upper))

    def _limit(self, role: str, absent: float) -> Array:
        part = self.formula.observed.parts.get(role, absent)
        values = np.full(len(self.frame), part) if isinstance(part, float) else self._bound(part, absent)
        if self.family.discrete:
            self._refuse(np.isfinite(values) & (values != np.floor(values)), "A bound on a count is not a whole number")
        return values

    def _bound(self, expression: Expression, absent: float) -> Array:
        """An infinite value in any of its columns means that there is no bound."""
        is_open = self.frame[list(expression.variables)].isin([-np.inf, np.inf]).any(axis=1).to_numpy()
        values = np.full(len(self.frame), absent)
        if not is_open.all():
            values[~is_open] = self.evaluator.numbers(expression, self.frame[~is_open])
        return values

    def _in_intervals(self, record: Record) -> tuple[Array, Record]:
        start, end, family = self.formula.response, self.formula.observed["end"], self.family
        lower, upper = record.lower, self._bound(end, np.inf)
        self._refuse(lower > upper, f"The lower end, {start.label}, is above the upper, {end.label},")
        self._refuse_outside_support(end, upper, record.trials)
        if not family.in_support(np.array(0.0)):  # "After time zero" is no bound at all.
            lower = np.where(lower == 0, -np.inf, lower)
        self._refuse_outside_support(start, lower, record.trials)
        self._refuse(
            np.isinf(lower) & np.isinf(upper), "The interval holds every possible response, and so says nothing,"
        )
        middle = np.where(np.isinf(lower), upper, np.where(np.isinf(upper), lower, (lower + upper) / 2))
        return np.floor(middle) if family.discrete else middle, record._replace(lower=lower, upper=upper)

    def _with_events(self, time: Array, record: Record) -> Record:
        observed, label = self.formula.observed, self.formula.response.label
        self._refuse(time <= 0, f"A time must be above zero, and {label} is not")
        causes = causes_in(observed, self.evaluator, self.frame)
        record = record._replace(upper=np.where(causes == CENSORED, np.inf, time), cause=causes)
        if "entry" not in observed:
            return record
        entry = self.evaluator.numbers(observed["entry"], self.frame)
        self._refuse(entry < 0, f"The entry, {observed['entry'].label}, is below zero")
        self._refuse(time <= entry, f"The exit, {label}, is not after the entry, {observed['entry'].label},")
        return record._replace(least=entry)

    def _within_the_support(self, record: Record) -> Record:
        """A truncation that excludes nothing is dropped, and a censored range is cut down to what one leaves."""
        least, most = record.least, record.most
        if not self.family.in_support(np.array(-1.0)):
            least = np.where(least <= 0, -np.inf, least)
        if self.family.has_trials:
            most = np.where(most >= record.trials, np.inf, most)
        lower, upper = np.maximum(record.lower, least), np.minimum(record.upper, most)
        return record._replace(lower=lower, upper=upper, least=least, most=most)

    def _refuse_outside_support(self, expression: Expression, values: Array, trials: Array) -> None:
        finite = np.isfinite(values)
        if (bad := finite & ~self.family.in_support(np.where(finite, values, 1), trials)).any():
            need = f"Under family={self.family.name!r} the response must be {self.family.support}"
            self._refuse(bad, f"{need}, but {expression.label} has {listing(pd.unique(values[bad]))}")

    def _refuse(self, bad: Array, fault: str) -> None:
        if bad.any():
            raise InputError(f"{fault} in {rows_named(self.frame.index[bad])}. Correct or drop these rows.")


def refuse_unless_some_are_seen(formula: Formula, records: Blocks[Record]) -> None:
    """If every response is only known to be beyond its bound, the data say nothing of how far beyond."""
    bounded = records.sum(lambda record: np.isfinite([record.upper, record.lower]).sum(axis=1), threaded=False)
    if bounded.all():
        return
    if "event" in formula.observed:
        raise InputError(f"There are no events: {formula.observed['event'].label} is 0 or False in every row used.")
    raise InputError(f"{formula.response.label} is censored on the same side in every row used, which leaves no fit.")
