"""The rows to average over: what each counts for, its group under `by`, and the values that `at` gives it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice, product
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..compute.arrays import Array
from ..compute.blocks import Blocks, add
from ..compute.partitions import schema
from ..design.completions import Completions
from ..design.evaluation import numbers_in
from ..design.frames import column_names, select
from ..design.regression import Design, Regression
from ..design.usable import checked_blocks
from ..errors import InputError, listing, rows_named, suggestion, warn
from .changes import Extent, as_the_model_spells
from .fitted import Fitted
from .labels import NewRows
from .pooling import by_set
from .sampled_rows import SampledRows, Source, is_a_sample
from .scenarios import Scenario, with_value
from .totals import totals
from .weighting import cases

MOST_GROUPS = 5000  # With 4,000 draws, each scenario's totals then take 160 MB.
MOST_GROUPS_OF_A_MEASUREMENT = 200  # by a column of fractions, where at= is surely what was meant
MOST_SETTINGS = 5000  # combinations of the values of at=, each of which is a pass over the rows
MOST_AVERAGES = 2**28  # draws of all the averages together, which then take 2 GB

type Key = tuple[Any, ...]  # the values of the `by` columns
type Plan = Callable[[dict[str, Extent]], Sequence[Scenario]]  # from what one part of the rows shows of the variables


def names_in(value: Any) -> list[Any]:
    return [] if value is None else [value] if not is_list_like(value) else list(value)


@dataclass(frozen=True)
class Sums:
    """What a pass has found in some of the rows."""

    weights: dict[Key, float]
    totals: dict[Scenario, dict[Key, Array]]  # each shaped (settings, the outcome's axis, draws)
    extents: dict[str, Extent]
    incomplete: int  # the rows that were left out for a missing value

    def __add__(self, other: "Sums") -> "Sums":
        """Only scenarios that both have worked out are kept."""
        if not (self.weights and other.weights):
            full = self if self.weights else other
            return Sums(full.weights, full.totals, full.extents, self.incomplete + other.incomplete)
        weights = merged(self.weights, other.weights)
        _check_groups(list(weights))
        shared = {s: merged(found, other.totals[s]) for s, found in self.totals.items() if s in other.totals}
        return Sums(weights, shared, merged(self.extents, other.extents), self.incomplete + other.incomplete)


def merged[K, V](a: dict[K, V], b: dict[K, V]) -> dict[K, V]:
    return a | {key: add(a[key], b[key]) if key in a else b[key] for key in b}


def _check_groups(keys: Sequence[Key]) -> None:
    measured = any(isinstance(value, float) and value % 1 for key in keys for value in key)
    limit = MOST_GROUPS_OF_A_MEASUREMENT if measured else MOST_GROUPS
    if len(keys) > limit:
        raise InputError(f"by= makes {len(keys):,} groups, and the limit is {limit:,}. For a number, use at=.")


@dataclass(frozen=True)
class Population:
    regression: Regression
    parts: Blocks[Any]
    names: list[str]  # the columns to read
    by: list[str]
    at: dict[str, list[Any]]
    weights: str | None = None  # the user's column, which then replaces the model's weights and trials
    sample: SampledRows | None = None  # if the rows are a survey's, and so stand for a population that is not known
    completions: Completions | None = None  # if the rows are the model's own, and some of their values are imputed

    @classmethod
    def of(
        cls,
        regression: Regression,
        rows: Design | Any,
        by: Any,
        at: Any,
        weights: Any,
        role: str,
        source: Source | None = None,
    ) -> "Population":
        """`rows` is the model's design or else the user's table, and `role` is the argument that takes a table.

        Without a `source`, the rows are taken as known.
        """
        own = isinstance(rows, Design)
        present = rows.regression.columns if own else column_names(schema(rows))
        by, at = names_in(by), _checked_settings(regression, {} if at is None else at)
        named = [("by", name) for name in by]
        if weights is not None:
            named.append(("weights", weights))
        for argument, name in named:
            if not isinstance(name, str):
                raise InputError(f"{argument}= takes the name of a column, as in {argument}='sex', not {name!r}.")
            if name not in present:
                where = "a column that the model uses" if own else f"a column of {role}="
                remedy = f" To use another column, pass its frame as {role}=." if own else ""
                raise InputError(
                    f"{argument}= names {name!r}, which is not {where}. {suggestion(name, present)}{remedy}"
                )
        counters = [weights] if weights else [n for n in (regression.weights, *regression.trial_columns) if n]
        counters = [name for name in counters if name in present]
        predictors = [name for name in regression.predictors if name in present or name not in at]
        names = list(dict.fromkeys([*predictors, *by, *counters]))
        sample = None
        if source is not None and is_a_sample(regression, present, weights, role):
            sample = SampledRows(source, None if own else rows, role)
            names = list(dict.fromkeys([*names, *regression.weighting.design_columns]))
        parts = rows.frames if own else checked_blocks(rows, [*names, *(sample.columns if sample else ())])
        return cls(regression, parts, names, by, at, weights, sample, rows.completions if own else None)

    @property
    def settings(self) -> list[Key]:
        """Each combination of the values of `at`."""
        return list(product(*self.at.values()))

    def counts(self, frame: pd.DataFrame) -> Array:
        """What each row counts for."""
        if self.weights is None:
            return cases(self.regression, frame)
        values = numbers_in(frame, self.weights)
        if (negative := values < 0).any():
            raise InputError(
                f"Weights cannot be negative, but {self.weights} has {listing(pd.unique(values[negative]))} in "
                f"{rows_named(frame.index[negative])}."
            )
        return values

    def counted(self, rows: NewRows) -> pd.DataFrame:
        counted = self.counts(rows.frame) > 0
        frame = as_the_model_spells(self.regression, rows.frame if counted.all() else rows.frame[counted])
        for name in set(self.at) - set(frame):
            frame = _with_setting(frame, name, self.at[name][0])
        return frame

    @property
    def frames(self) -> Blocks[pd.DataFrame]:
        """The complete rows that count for something."""
        return self.parts.derive(lambda part: [f for f in [self.counted(NewRows.of(part, self.names))] if len(f)])

    def as_set(self) -> Iterator[pd.DataFrame]:
        """Those rows under each setting of `at`. They must be in memory."""
        return (self.set_to(frame, values) for frame in self.frames.gather("") for values in self.settings)

    def sums(self, fitted: Fitted, variables: Sequence[str], plan: Plan) -> Sums:
        """One pass, which also finds the extents of the `variables`."""
        if self.completions and fitted.sets is not None:
            return self._over_sets(self.completions, fitted, variables, plan)

        def of_part(part: Any) -> Sums:
            rows = NewRows.of(part, self.names)
            frame, incomplete = self.counted(rows), len(rows.index) - len(rows.frame)
            if not len(frame):
                return Sums({}, {}, {}, incomplete)
            weights = self.counts(frame)  # before any change, since weights or trials may be predictors too
            extents = {name: Extent.of(frame[name], weights) for name in [*variables, *self.by]}
            scenarios = list(dict.fromkeys(plan(extents)))
            keys, groups = self.groups(frame)
            self._check_size(fitted, len(keys) * max(len(scenarios), 1))
            if self.by:
                order = np.argsort(groups, kind="stable")
                frame, weights, groups = frame.iloc[order], weights[order], groups[order]
            each = (totals(fitted, self.set_to(frame, values), weights, groups, scenarios) for values in self.settings)
            found = np.stack(list(each), axis=2)
            by_scenario = {s: dict(zip(keys, found[:, j], strict=True)) for j, s in enumerate(scenarios)}
            return Sums(dict(zip(keys, np.bincount(groups, weights), strict=True)), by_scenario, extents, incomplete)

        found = self.parts.sum(of_part, threaded=False)
        if not found.weights:
            cause = f"has zero {self.weights}" if self.weights else "has no weight or no trials"
            raise InputError(f"There are no rows to average over: each is incomplete, or {cause}.")
        return found

    def _over_sets(self, completions: Completions, fitted: Fitted, variables: Sequence[str], plan: Plan) -> Sums:
        """Each draw's average is over its own data set, in which a group of `by` may have other rows."""
        each = [
            replace(self, parts=Blocks([completions.frame(number)]), completions=None).sums(
                fitted.only(draws), variables, plan
            )
            for number, draws in by_set(fitted)
        ]
        first = each[0]
        if unsteady := [key for own in each for key in own.weights.keys() ^ first.weights.keys()]:
            raise InputError(
                f"Only some of the completed data sets have rows where {', '.join(self.by)} is {listing(unsteady[0])}, "
                "so that group has no average. Use at=, or merge it with another."
            )

        def joined(scenario: Scenario, key: Key) -> Array:
            averages = [own.totals[scenario][key] / own.weights[key] for own in each]
            return first.weights[key] * np.concatenate(averages, axis=-1)

        totals = {scenario: {key: joined(scenario, key) for key in first.weights} for scenario in first.totals}
        return replace(first, totals=totals, extents=reduce(merged, (own.extents for own in each)))

    def _check_size(self, fitted: Fitted, for_each_setting: int) -> None:
        count = len(self.settings) * for_each_setting * fitted.regression.outcome.axis.size
        if count * fitted.count > MOST_AVERAGES:
            raise InputError(
                f"at=, by= and any times= or classes make {count:,} averages together, and with {fitted.count:,} draws "
                f"the limit is {MOST_AVERAGES // fitted.count:,}. Give fewer values, groups or variables."
            )

    def warn_of_gaps(self, found: Sums) -> None:
        if found.incomplete:
            warn(f"The average leaves out {found.incomplete:,} of the rows, which have missing values.")

    def groups(self, frame: pd.DataFrame) -> tuple[list[Key], Array]:
        """The groups that occur, and each row's position among them."""
        if not self.by:
            return [()], np.zeros(len(frame), int)
        groups = frame.groupby([frame[name].values for name in self.by], observed=True).ngroup().to_numpy()
        firsts = frame.iloc[np.unique(groups, return_index=True)[1]]
        keys = list(zip(*(firsts[name].tolist() for name in self.by), strict=True))
        _check_groups(keys)
        return keys, groups

    def in_group(self, frame: pd.DataFrame, key: Key) -> pd.DataFrame:
        keys, groups = self.groups(frame)
        return frame[groups == (keys.index(key) if key in keys else -1)]

    def set_to(self, frame: pd.DataFrame, values: Key) -> pd.DataFrame:
        for name, value in zip(self.at, values, strict=True):
            frame = _with_setting(frame, name, value)
        return frame

    def ordered_groups(self, found: Sums) -> list[Key]:
        """Labels are in the order that their columns give them, and numbers in their own."""
        orders = [{level: j for j, level in enumerate(found.extents[name].levels or [])} for name in self.by]
        return sorted(found.weights, key=lambda key: [o.get(v, v) for v, o in zip(key, orders, strict=True)])

    def averages(self, found: Sums, scenario: Scenario) -> Array:
        """Shaped (draws, settings, groups, the outcome's axis)."""
        by_group = [found.totals[scenario][key] / found.weights[key] for key in self.ordered_groups(found)]
        return np.einsum("gsod->dsgo", np.array(by_group))


def _with_setting(frame: pd.DataFrame, name: str, value: Any) -> pd.DataFrame:
    """The value is read as a column would be. One that is neither a number nor text, such as a date, is a label."""
    values = [value] if isinstance(value, Number | np.bool_ | str) else pd.Categorical([value])
    return with_value(frame, name, select({name: values}, [name])[name].iloc[0])


def _checked_settings(regression: Regression, at: Any) -> dict[str, list[Any]]:
    if not isinstance(at, Mapping):
        raise InputError("at= is a dict of values, as in at={'age': [30, 60]}.")
    at = {name: _first_values(values) for name, values in at.items()}
    for name, values in at.items():
        if name not in regression.predictors:
            raise InputError(f"at= names {name!r}, which is not a predictor. {suggestion(name, regression.predictors)}")
        if any(map(is_list_like, values)) and not all(isinstance(value, tuple) for value in values):
            raise InputError(f"at= takes a flat list of values for {name!r}, as in at={{{name!r}: [30, 60]}}.")
        if not values or pd.isna(values).any():
            raise InputError(f"at= needs some values for {name!r}, and none missing.")
    if math.prod(map(len, at.values())) > MOST_SETTINGS:
        raise InputError(
            f"at= makes more than {MOST_SETTINGS:,} settings of {listing(at)}, and each is a pass over the rows. Give "
            "fewer values: 50 along a number are enough for a curve."
        )
    return at


def _first_values(values: Any) -> list[Any]:
    """No more are read than it takes to see that they are too many, since a range or a generator may have no end."""
    return list(islice(values, MOST_SETTINGS + 1)) if is_list_like(values) else names_in(values)
