"""The door: a formula and a table go in, and checked blocks of rows come out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block, Blocks, Rows, add
from ..compute.partitions import blocks_of, schema
from ..errors import InputError, listing, rows_named, warn
from ..families import Family
from ..families.copying import changed
from ..families.one_parameter import OneParameter
from ..families.varying import Varying
from .axis import Axis, CategoryAxis
from .encoder import Encoder
from .evaluation import Evaluator
from .expression import UnknownColumn, column
from .formula import Formula, parse
from .frames import column_names, declared_categories, detached, missing_column, select
from .groups import Group, learn_groups
from .labels import kept_apart
from .linear_predictor import LinearPredictor
from .outcome import Outcome, Probability, kind_of_outcome
from .response import Response, check_order, learn_response, warn_of_ignored_order
from .survey import checked_encoder, learn_codings

type Functions = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Regression:
    """All that is needed to turn a clean frame into arrays. It holds no rows."""

    formula: Formula
    family: Family
    encoder: Encoder
    response: Response
    trials: str | None
    weights: str | None
    groups: tuple[Group, ...] = ()
    centre: Any = None  # of the mean's columns but the intercept, in an ordinal model
    offset_centre: float = 0.0

    @cached_property
    def linear_predictors(self) -> list[LinearPredictor]:
        """One for each formula."""
        others = (LinearPredictor(replace(self.encoder, terms=terms), name) for name, terms in self.formula.others)
        return [LinearPredictor(self.encoder, centre=self.centre), *others]

    def predictor_of(self, parameter: str) -> int:
        """The position of a parameter's linear predictor."""
        return [own.parameter for own in self.linear_predictors].index(parameter)

    @property
    def is_intercept(self) -> Array:
        """For each common column."""
        return np.array([not column.term for own in self.linear_predictors for column in own.columns], bool)

    @property
    def evaluator(self) -> Evaluator:
        return self.encoder.evaluator

    @cached_property
    def terms(self) -> list[str]:
        names = [own.label(column.name) for own in self.linear_predictors for column in own.columns]
        return kept_apart(names, names.__getitem__)

    @property
    def categories(self) -> list[Any] | None:
        """The level that each linear predictor models, under softmax."""
        return self.response.coded[1:] if self.family.predictor_per_class else None

    @property
    def axis(self) -> Axis:
        """The labels of the linear predictors."""
        return Axis() if self.categories is None else CategoryAxis(self.categories)

    @cached_property
    def outcome(self) -> Outcome:
        """What arranges, labels and words the results on the response's scale."""
        if isinstance(self.family, OneParameter):
            return (Probability if self.family.is_probability else Outcome)(self.family.shown)
        response, kind = self.response, kind_of_outcome(self.family)
        return kind(response.expression.label, self.trials, response.classes, tuple(response.coded))

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.formula.predictors

    def block(self, frame: pd.DataFrame, response: bool = True) -> Block:
        """The arrays of a frame. Without `response` y is zeros; absent trials and weights are ones."""
        trials, weights = (
            counts(frame, name, role) if name in frame else np.ones(len(frame))
            for name, role in ((self.trials, "trials"), (self.weights, "weights"))
        )
        y = self.response.values(self.evaluator, frame, self.family, trials) if response else np.zeros(len(frame))
        offset = sum((self.evaluator.numbers(o, frame) for o in self.formula.offsets), np.zeros(len(frame)))
        groups = tuple(group.membership(frame) for group in self.groups)
        each = [own.matrix(frame) for own in self.linear_predictors]
        X, splits = np.hstack(each) if each[1:] else each[0], tuple(accumulate(own.shape[1] for own in each[:-1]))
        return Block(X, y, weights, trials, offset - self.offset_centre, groups, splits)

    def with_groups(self, groups: Sequence[Group]) -> "Regression":
        """The regression with only some of its groups, as if the others' effects were zero."""
        bars = tuple(bar for group in groups for bar in group.bars)
        return replace(self, formula=replace(self.formula, bars=bars), groups=tuple(groups))


@dataclass(frozen=True)
class Design:
    """A regression with its training rows."""

    regression: Regression
    frames: Blocks[pd.DataFrame]
    n_rows: int
    n_dropped: int

    @cached_property
    def rows(self) -> Rows:
        regression = self.regression
        return self.frames.derive(lambda frame: regression.block(frame).split())


def used_columns(formula: Formula, *others: str | None) -> list[str]:
    names = [*formula.response.variables, *formula.predictors, *filter(None, others)]
    return list(dict.fromkeys(names))


def parse_for(
    family: Family | None, text: Any, columns: Sequence[str], functions: Functions, others: Any, in_as_r: bool = True
) -> Formula:
    """An ordinal model's factors are coded as if it had an intercept, whatever its formula says."""
    if family is None:
        return parse(text, columns, functions, others, in_as_r)
    names = [parameter.name for parameter in family.extra_parameters]
    reserved = () if family.exponential else names
    formula = parse(text, columns, functions, others, in_as_r, [] if family.ordered else names, family.name, reserved)
    return replace(formula, terms=((), *filter(None, formula.terms))) if family.ordered else formula


def with_formulas(family: Family, formula: Formula) -> Family:
    return Varying(family, [name for name, _ in formula.others]) if formula.others else family


def read_formula(
    text: Any, data: Any, functions: Functions, others: Sequence[str | None] = (), family: Family | None = None
) -> Formula:
    try:
        return parse_for(family, text, column_names(schema(data)), functions, others)
    except UnknownColumn as error:
        raise missing_column(error.name, schema(data)) from None


def build_design(
    text: str | Sequence[str] | Formula,
    data: Any,
    family: Family,
    trials: str | None = None,
    weights: str | None = None,
    reference: Any = None,
    functions: Functions | None = None,
    copies: int | None = None,
) -> Design:
    """`copies` is how many coefficients each column will have; by default, one for each linear predictor."""
    functions = checked_functions(functions)
    _check_roles(family, trials, weights)
    formula = text if isinstance(text, Formula) else read_formula(text, data, functions, (trials, weights), family)
    if family.ordered:
        check_order(formula.response, schema(data), reference)
        formula = replace(formula, terms=((), *filter(None, formula.terms)))
    if family.predictor_per_class:
        warn_of_ignored_order(formula.response, schema(data))
    if formula.offsets and family.predictor_per_class:
        raise InputError("An offset has no single meaning under family='categorical'. Remove it.")
    names, evaluator = used_columns(formula, trials, weights), Evaluator(functions)
    selected = checked_blocks(data, names).derive(lambda part: [select(part, names)])
    if selected.in_memory:
        selected = selected.derive(lambda frame: [detached(frame)])
    if formula.bars:
        selected.gather("A group term")  # so that a Dask frame is refused before any pass
    pairs = selected.derive(lambda frame: [(frame, _usable(frame, formula, evaluator, trials, weights))])
    frames = pairs.derive(lambda pair: [pair[1]] * bool(len(pair[1])))
    sizes, given = _count_rows(pairs)

    evaluator.learn(formula.expressions, frames, weights)
    response = learn_response(formula.response, evaluator, frames, family, reference)
    family = family.with_classes(len(response.classes))
    codings = learn_codings(formula.factors, evaluator, frames, declared_categories(schema(data)))
    encoder = checked_encoder(formula.terms, codings, evaluator, sum(sizes), max(sizes), copies or family.predictors)
    for _, terms in formula.others:
        checked_encoder(terms, codings, evaluator, sum(sizes), max(sizes))
    groups = learn_groups(formula, codings, evaluator, frames)
    regression = Regression(formula, with_formulas(family, formula), encoder, response, trials, weights, groups)
    regression = _centred(regression, frames) if family.ordered else regression
    return Design(regression, frames, sum(sizes), given - sum(sizes))


def _centred(regression: Regression, frames: Blocks[pd.DataFrame]) -> Regression:
    """An ordinal regression with centred columns, and its anchor at the cutpoint that splits the rows most evenly."""

    def sums(frame: pd.DataFrame) -> tuple[Array, Array, Array]:
        block = regression.block(frame)
        return (
            block.weights @ block.X,
            block.weights @ block.offset,
            regression.family.outcomes(block.y) @ block.weights,
        )

    columns, offset, classes = frames.sum(sums)
    anchor = int(np.argmin(np.abs(np.cumsum(classes)[:-1] - classes.sum() / 2)))
    family = changed(regression.family, anchor=anchor)
    return replace(regression, family=family, centre=columns[1:] / columns[0], offset_centre=float(offset / columns[0]))


def checked_blocks(data: Any, names: Sequence[str]) -> Blocks[Any]:
    """A missing column is named before any partition is read."""
    present = set(column_names(schema(data)))
    for name in names:
        if name not in present:
            raise missing_column(name, schema(data))
    return blocks_of(data, names)


def checked_functions(functions: Any) -> Functions:
    functions = {} if functions is None else functions
    valid = isinstance(functions, Mapping) and all(
        isinstance(name, str) and name.isidentifier() and name not in ("C", "offset") and callable(function)
        for name, function in functions.items()
    )
    if not valid:
        raise InputError("functions= must be a dict from names (other than C and offset) to functions.")
    return dict(functions)


def _check_roles(family: Family, trials: Any, weights: Any) -> None:
    for role, name in (("trials", trials), ("weights", weights)):
        if not isinstance(name, str | None):
            raise InputError(f"{role}= names a column, as in {role}='n'. Add the values to the data first.")
    if family.has_trials and trials is None:
        raise InputError(
            f"family={family.name!r} needs trials='column'. For one trial to a row, use family='bernoulli'."
        )
    if trials is not None and not family.has_trials:
        raise InputError(f"trials= is for family='binomial' or 'beta_binomial', not for family={family.name!r}.")


def counts(frame: pd.DataFrame, name: Any, role: str) -> Array:
    """A column of trials or weights."""
    values = Evaluator({}).numbers(column(name), frame).copy()
    if (bad := (values < 0) | (values != np.floor(values))).any():
        why = " They are frequencies: survey and precision weights are not supported." * (role == "weights")
        raise InputError(
            f"The {role} must be whole numbers, 0 or more, but {name} has {listing(pd.unique(values[bad]))} "
            f"in {rows_named(frame.index[bad])}.{why}"
        )
    return values


def complete_rows(frame: pd.DataFrame) -> Array:
    complete = np.ones(len(frame), bool)
    for _, values in frame.items():
        if values.hasnans:
            complete &= values.notna().to_numpy()
    return complete


def only(frame: pd.DataFrame, complete: Array) -> pd.DataFrame:
    """The complete rows, in NumPy's types."""
    if complete.all():
        return frame
    nullable = {name: dtype.numpy_dtype for name, dtype in frame.dtypes.items() if hasattr(dtype, "numpy_dtype")}
    return frame[complete].astype(nullable)


def _usable(
    frame: pd.DataFrame, formula: Formula, evaluator: Evaluator, trials: str | None, weights: str | None
) -> pd.DataFrame:
    """The rows with no missing value, and with some weight and some trials."""
    frame = only(frame, complete_rows(frame))
    if weights is not None:
        frame = frame[counts(frame, weights, "weights") > 0]
    if trials is not None and (empty := counts(frame, trials, "trials") == 0).any():
        if (impossible := evaluator.numbers(formula.response, frame[empty]) != 0).any():
            rows = rows_named(frame.index[empty][impossible])
            raise InputError(f"{formula.response.label} counts successes in {rows}, where {trials} is 0.")
        frame = frame[~empty]
    return frame


def _count_rows(pairs: Blocks[tuple[pd.DataFrame, pd.DataFrame]]) -> tuple[list[int], int]:
    """From frames as given and as used: the rows used in each, and all those given. Says what was missing."""

    def tally(given: pd.DataFrame, used: pd.DataFrame) -> tuple[int, int, int, pd.Series]:
        if len(used) == len(given):
            return len(used), len(given), 0, pd.Series(0, given.columns)
        return len(used), len(given), int(np.sum(~complete_rows(given))), given.isna().sum()

    tallies = list(pairs.map(lambda pair: tally(*pair)))
    sizes, (_, given, incomplete, missing) = [tally[0] for tally in tallies], reduce(add, tallies)
    by_column = ", ".join(f"{name}: {count:,}" for name, count in missing.items() if count)
    if not any(sizes):
        cause = f"values are missing ({by_column})" if incomplete else "every weight or trial count is zero"
        raise InputError(f"There are no usable rows: {cause if given else 'the data is empty'}.")
    if incomplete:
        warn(f"Dropped {incomplete:,} of {given:,} rows with missing values ({by_column}).")
    return sizes, given
