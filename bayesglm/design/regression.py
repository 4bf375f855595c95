"""What a formula and its data become: a `Regression`, which encodes any frame, and a `Design`, which has rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block, Blocks, Rows
from ..compute.caches import PickledWithoutCaches
from ..compute.record import Record
from ..errors import InputError
from ..families import General
from ..families.categorical import Categorical
from ..families.lifetime import Lifetime
from ..families.one_parameter import OneParameter
from ..families.scores import ExpectedScore, OnLinkScale
from .absorbing import Absorbed
from .axis import Axis, CategoryAxis
from .cohort import Cohort
from .completions import Completions, Imputation
from .encoder import Encoder
from .evaluation import Evaluator
from .formula import Formula, variables_of
from .groups import Group
from .labels import kept_apart
from .linear_predictor import LinearPredictor
from .occasions import Schedule
from .ordered import cutpoint_labels
from .outcome import OfLifetimes, OnLink, Outcome, Probability, Survival, kind_of_outcome
from .recording import Recording
from .response import Response
from .series import Series
from .sizes import checked_encoder
from .smooths import Smooth
from .weighting import Weighting, counts

type Functions = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Regression:
    """All that is needed to turn a clean frame into arrays. It holds no rows."""

    formula: Formula
    family: General
    encoder: Encoder
    response: Response
    trials: str | None
    weights: str | None  # the column of frequencies or sampling weights
    groups: tuple[Group, ...] = ()
    centre: Any = None  # of the mean's columns but the intercept, in an ordinal model
    offset_centre: float = 0.0
    weighting: Weighting = field(default_factory=Weighting)
    smooths: tuple[Smooth, ...] = ()
    cohort: Cohort = field(default_factory=Cohort)
    series: tuple[Series, ...] = ()
    schedule: Schedule | None = None  # of correlated errors
    other_centres: tuple[Array, ...] = ()  # like `centre`, for an ordinal model's other formulas
    absorbed: Absorbed | None = None

    @cached_property
    def linear_predictors(self) -> list[LinearPredictor]:
        """One for each formula."""
        others = (
            LinearPredictor(replace(self.encoder, terms=terms), name, centre)
            for (name, terms), centre in zip_longest(self.formula.others, self.other_centres)
        )
        return [LinearPredictor(self.encoder, centre=self.centre), *others]

    @cached_property
    def cutpoint_shifts(self) -> Array:
        """Shaped (columns, cutpoints). Times the coefficients, it is what centring the columns took from each."""
        labels = np.array(cutpoint_labels(self.response.classes))
        pairs = zip(self.linear_predictors, [self.centre, *self.other_centres], strict=True)
        return np.vstack([np.outer(centre, (labels == own.parameter) | (not own.parameter)) for own, centre in pairs])

    def predictor_of(self, parameter: str) -> int:
        """The position of a parameter's linear predictor."""
        return [own.parameter for own in self.linear_predictors].index(parameter)

    @property
    def is_intercept(self) -> Array:
        """For each common column."""
        return np.array([not column.term for own in self.linear_predictors for column in own.columns], bool)

    @property
    def has_dependence(self) -> bool:
        """Whether rows are related in time, space or kinship."""
        in_space = any(smooth.call.kind == "gp" for smooth in self.smooths)
        return bool(self.series or self.schedule or in_space or any(group.structure for group in self.groups))

    @property
    def evaluator(self) -> Evaluator:
        return self.encoder.evaluator

    @cached_property
    def terms(self) -> list[str]:
        names = [own.label(column.name) for own in self.linear_predictors for column in own.columns]
        return kept_apart(names, names.__getitem__)

    @property
    def categories(self) -> list[Any] | None:
        """The level that each linear predictor models, under softmax; or its cause, under competing risks."""
        if self.formula.observed.competing:
            return list(self.formula.observed.causes)
        return self.response.coded[1:] if self.has_reference_class else None

    @property
    def has_reference_class(self) -> bool:
        """Whether the linear predictors are all differences from one class, as they are under softmax."""
        return isinstance(self.family.distribution, Categorical)

    @property
    def axis(self) -> Axis:
        """The labels of the linear predictors."""
        return Axis() if self.categories is None else CategoryAxis(self.categories)

    @cached_property
    def outcome(self) -> Outcome:
        """What arranges, labels and words the results on the response's scale."""
        if isinstance(self.family, OneParameter):
            return (Probability if self.family.is_probability else Outcome)(self.family.shown)
        if isinstance(self.family, ExpectedScore):
            return Outcome(f"score of {self.response.expression.label}")
        if isinstance(self.family, OnLinkScale):
            return OnLink("linear predictor", categories=tuple(self.categories or ()))
        if isinstance(self.family, Lifetime) and self.family.kind != "mean":
            kind, times = self.family.kind, tuple(self.family.times)
            of_times = Survival if kind in ("survival", "incidence") else OfLifetimes
            causes = self.categories if self.categories and kind in ("incidence", "hazard") else ()
            return of_times(self.response.expression.label, kind=kind, times=times, causes=tuple(causes))
        response = self.response
        return kind_of_outcome(self.family)(
            response.expression.label, self.trials, response.classes, tuple(response.coded)
        )

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.formula.predictors

    @property
    def trial_columns(self) -> tuple[str, ...]:
        if self.trials is None:
            return ()
        return self.formula.response_variables if self.formula.trials else (self.trials,)

    @property
    def columns(self) -> list[str]:
        """All those that the model reads."""
        return used_columns(
            self.formula, *self.trial_columns, self.weights, *self.weighting.columns, *self.cohort.columns
        )

    @property
    def first_entry(self) -> float:
        """The time to which every summary of times to an event takes survival as given."""
        if "entry" in self.formula.observed and self.cohort.first_entry is None:
            raise InputError(
                "Survival is given the first entry, and this fit was saved with neither that time nor its rows. Fit "
                "the model again. summary() and predict(kind='linear') still work."
            )
        return self.cohort.first_entry or 0.0

    def trials_in(self, frame: pd.DataFrame) -> Array:
        """Ones if the frame lacks them, as are the next."""
        if self.trials is None or any(name not in frame for name in self.trial_columns):
            return np.ones(len(frame))
        return read_trials(frame, self.formula, self.evaluator, self.trials)

    def weights_in(self, frame: pd.DataFrame) -> Array:
        if self.weights is None or self.weights not in frame:
            return np.ones(len(frame))
        return (self.weighting if self.weighting.sampling else Weighting()).values(frame, self.weights)

    def recorded(self, frame: pd.DataFrame, response: bool, trials: Array) -> tuple[Array, Record | None]:
        """The response, and how it was recorded if the family needs to know."""
        record, precisions = None, self.weighting.column if self.weighting.sets_precision else None
        if not response:
            y = np.zeros(len(frame))
        elif self.formula.observed.partial:
            y, record = Recording(self.formula, self.family, self.evaluator, frame).read(trials)
        else:
            y = self.response.values(self.evaluator, frame, self.family, trials)
        if precisions is not None and precisions in frame:
            record = (record or Record.exact(y, trials))._replace(precision=self.weighting.values(frame, precisions))
        return y, record

    def block(self, frame: pd.DataFrame, response: bool = True) -> Block:
        """The arrays of a frame. Without `response` y is zeros."""
        trials, weights = self.trials_in(frame), self.weights_in(frame)
        y, record = self.recorded(frame, response, trials)
        offset = sum((self.evaluator.numbers(o, frame) for o in self.formula.offsets), np.zeros(len(frame)))
        absorbed = (self.absorbed,) if self.absorbed else ()
        groups = tuple(term.membership(frame) for term in self.groups + absorbed + self.series + self.smooths)
        each = [own.matrix(frame) for own in self.linear_predictors]
        if self.absorbed:
            each[0] = self.absorbed.within_levels(each[0], groups[len(self.groups)].codes)
        X = np.hstack(each) if len(each) > 1 else each[0]  # One formula's matrix is not copied.
        splits = tuple(accumulate(own.shape[1] for own in each[:-1]))
        return Block(X, y, weights, trials, offset - self.offset_centre, groups, splits, record and np.array(record).T)

    @property
    def written_out(self) -> "Regression":
        """The same model, with a column for each level of an absorbed factor."""
        if self.absorbed is None:
            return self
        terms = tuple(sorted([*self.formula.terms, (self.absorbed.factor,)], key=len))
        encoder = checked_encoder(terms, self.encoder.codings, self.evaluator, held=0)
        return replace(self, formula=replace(self.formula, terms=terms, absorbed=None), encoder=encoder, absorbed=None)

    def with_groups(self, groups: Sequence[Group]) -> "Regression":
        """The regression with only some of its groups, as if the others' effects were zero."""
        bars = tuple(bar for group in groups for bar in group.bars)
        return replace(self, formula=replace(self.formula, bars=bars), groups=tuple(groups))


@dataclass(frozen=True)
class Design(PickledWithoutCaches):
    """A regression with its training rows."""

    regression: Regression
    frames: Blocks[pd.DataFrame]
    n_rows: int
    n_dropped: int
    imputation: Imputation | None = None
    completions: Completions | None = None  # If there are any, the frames hold one of them.

    def of_frame(self, frame: pd.DataFrame) -> "Design":
        """The design with another completion of the same rows."""
        return replace(self, frames=Blocks([frame]))

    @cached_property
    def rows(self) -> Rows:
        regression = self.regression
        return self.frames.derive(lambda frame: regression.block(frame).split())


def used_columns(formula: Formula, *others: str | None) -> list[str]:
    names = [*formula.response_variables, *formula.predictors, *variables_of(formula.of_errors), *filter(None, others)]
    names += formula.subset.variables if formula.subset else ()
    return list(dict.fromkeys(names))


def read_trials(frame: pd.DataFrame, formula: Formula, evaluator: Evaluator, name: str) -> Array:
    if formula.trials is None:
        return counts(frame, name, "trials")
    parts = {"successes": formula.response, "failures": formula.observed["failures"]}
    values = pd.DataFrame({part.label: evaluator.numbers(part, frame) for part in parts.values()}, frame.index)
    return np.add(*(counts(values, part.label, role) for role, part in parts.items()))
