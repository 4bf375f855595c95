"""The door: a formula and a table go in, and checked blocks of rows come out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.partitions import schema
from ..errors import InputError
from ..families import General
from ..families.abilities import HasClasses
from ..families.categorical import Categorical
from ..families.competing import CompetingRisks
from ..families.copying import changed
from ..families.ordinal import Ordinal
from ..families.partial import Partial
from ..families.precise import Precise
from ..families.unequal_ordinal import UnequalOrdinal
from ..families.varying import Varying
from .absorbing import Absorbed, with_absorbed_factor
from .causes import refuse_dependence_between_causes, with_causes
from .codings import learn_codings
from .cohort import Cohort
from .evaluation import Evaluator
from .expression import UnknownColumn
from .formula import Formula
from .frames import column_names, detached, missing_column, select, with_one_spelling
from .groups import learn_groups
from .lifetimes import for_these_times
from .occasions import check_errors, learn_schedule
from .ordered import origins, with_ordinal_formulas
from .parsing import parse_for
from .recording import check_family, opened
from .regression import Design, Functions, Regression, used_columns
from .reshaping import check_reshaping
from .response import check_order, learn_response, warn_of_ignored_order
from .sample_design import learn_design
from .series import learn_series
from .sizes import checked_encoder
from .smooths import learn_smooths
from .subset import within
from .transforms import State
from .unstated_weights import refuse_unless_counts
from .usable import Filtered, checked_blocks, count_rows, usable
from .weighting import Weighting


def wrapped(family: General, formula: Formula, weighting: Weighting) -> General:
    """The family as this model has it: with precisions, censoring or truncation, and formulas for its parameters."""
    if isinstance(family, CompetingRisks):  # Each of its causes is censored already.
        return family
    if isinstance(family, Ordinal) and formula.others:
        return UnequalOrdinal(family, [name for name, _ in formula.others])
    family = Precise(family) if weighting.sets_precision else family
    family = Partial(family, formula.observed.truncated) if formula.observed.partial else family
    return Varying(family, [name for name, _ in formula.others]) if formula.others else family


def read_formula(
    text: Any,
    data: Any,
    functions: Functions,
    others: Sequence[str | None] = (),
    family: General | None = None,
    errors: Any = None,
) -> Formula:
    try:
        return parse_for(family, text, column_names(schema(data)), functions, others, errors)
    except UnknownColumn as error:
        raise missing_column(error.name, schema(data)) from None


def build_design(
    text: str | Sequence[str] | Formula,
    data: Any,
    family: General,
    trials: str | None = None,
    weights: str | Weighting | None = None,
    reference: Any = None,
    functions: Functions | None = None,
    copies: int | None = None,
    subject: Any = None,
    errors: Any = None,
    structure: Any = None,
    completed: Sequence[pd.DataFrame] = (),
    states: Mapping[str, State] | None = None,
    absorbs_unless: Collection[Any] | None = None,
) -> Design:
    """`copies` is how many coefficients each column will have; by default, one for each linear predictor.

    If the data has been `completed`, the first of those frames stands for it, and the coding is learnt from them all.
    `states` are those of any transforms that are not to be learnt again. A large factor is absorbed unless it is
    among the names in `absorbs_unless`; or never, if that is None.
    """
    functions = checked_functions(functions)
    weighting = weights if isinstance(weights, Weighting) else Weighting.asked(weights)
    cohort = Cohort(subject)
    roles = [trials, *weighting.columns, *cohort.columns]
    formula = text if isinstance(text, Formula) else read_formula(text, data, functions, roles, family, errors)
    formula = formula.apart_from(
        [parameter.name for parameter in family.extra_parameters] + ["rho"] * bool(formula.errors)
    )
    _check_roles(formula, family, trials, weighting)
    trials, weights = trials or formula.trials, None if weighting.sets_precision else weighting.column
    if family.ordered:
        check_order(formula.response, schema(data), reference)
        formula = formula.with_intercept()
    if isinstance(family, Categorical):
        warn_of_ignored_order(formula.response, schema(data))
    if formula.offsets and isinstance(family, Categorical):
        raise InputError("An offset has no single meaning under family='categorical'. Remove it.")
    names, evaluator = used_columns(formula, *roles), Evaluator(functions, dict(states or {}))
    unreported = [*weighting.columns, *cohort.columns]

    def cleaned(part: Any) -> pd.DataFrame:
        return opened(formula, with_one_spelling(select(part, names), unreported))

    selected = checked_blocks(completed[0] if completed else data, names).derive(lambda part: [cleaned(part)])
    if selected.in_memory:
        selected = selected.derive(lambda frame: [detached(frame)])
    in_memory = {"A group term": formula.bars, "A smooth": formula.smooths, "A series": formula.series}
    if needs := [purpose for purpose, present in (in_memory | {"errors=": formula.errors}).items() if present]:
        selected.gather(needs[0])  # A Dask frame is refused before any pass.
    chosen = selected.derive(lambda frame: [within(formula.subset, evaluator, frame)])
    if formula.subset and not any(chosen.map(len)):
        raise InputError(f"No row meets the condition of subset=, {formula.subset.label}.")
    filtered = chosen.derive(lambda frame: [Filtered(frame, usable(frame, formula, evaluator, trials, weighting))])
    frames = filtered.derive(lambda rows: [rows.used] if len(rows.used) else [])
    sizes, given = count_rows(filtered, [] if completed else formula.predictors)
    every_set = frames
    if len(completed) > 1:
        stacked = within(formula.subset, evaluator, cleaned(pd.concat(completed)))
        every_set = Blocks([usable(stacked, formula, evaluator, trials, weighting)])

    if weighting.adjusted:
        weighting = learn_design(weighting, selected, frames, sum(sizes))
    elif weights is not None and weighting.kind is None:
        refuse_unless_counts(weights, formula, selected, frames, len(column_names(schema(data))))

    evaluator.learn(formula.expressions, every_set, None if weighting.sampling else weights)
    formula = with_causes(formula, family, evaluator, every_set)
    check_reshaping(formula, family)
    refuse_dependence_between_causes(formula, structure)
    response = learn_response(formula.response, evaluator, every_set, family, reference)
    if isinstance(family, HasClasses):
        family = family.with_classes(len(response.classes))
    formula = with_ordinal_formulas(formula, family, response.classes)
    codings = learn_codings(formula, evaluator, every_set, schema(data))
    is_simple = family.predictors == 1 and not (family.ordered or formula.others or formula.observed.partial)
    if absorbs_unless is not None and is_simple and frames.in_memory and not weighting.sampling:
        formula = with_absorbed_factor(formula, codings, absorbs_unless)
    encoder = checked_encoder(formula.terms, codings, evaluator, max(sizes), copies or family.predictors)
    for _, terms in formula.others:
        checked_encoder(terms, codings, evaluator, max(sizes))
    groups = learn_groups(formula, codings, evaluator, every_set, structure)
    regression = Regression(formula, family, encoder, response, trials, weights, groups, weighting=weighting)
    if formula.absorbed:
        (frame,) = frames.gather("")
        absorbed = Absorbed.learnt(formula.absorbed, encoder, frame, regression.weights_in(frame))
        regression = replace(regression, absorbed=absorbed)
    regression = replace(regression, smooths=learn_smooths(formula, encoder, every_set, weights))
    regression = replace(regression, series=learn_series(formula, evaluator, frames))
    regression = replace(regression, schedule=learn_schedule(formula, evaluator, frames))
    regression = for_these_times(replace(regression, cohort=cohort), frames)
    regression = replace(regression, family=wrapped(regression.family, regression.formula, weighting))
    regression = _centred(regression, frames) if family.ordered else regression
    return Design(regression, frames, sum(sizes), given - sum(sizes))


def _centred(regression: Regression, frames: Blocks[pd.DataFrame]) -> Regression:
    """An ordinal regression with centred columns, and its anchor at the cutpoint that splits the rows most evenly."""

    def summary(frame: pd.DataFrame) -> tuple[Array, ...]:
        block = regression.block(frame)
        X, w = block.X, block.weights
        return w @ X, w @ block.offset, regression.family.outcomes(block.y) @ w, X.min(axis=0), X.max(axis=0)

    totals, offsets, counts, lows, highs = map(np.array, zip(*frames.map(summary), strict=True))
    classes, weight = counts.sum(axis=0), counts.sum()
    anchor = int(np.argmin(np.abs(np.cumsum(classes)[:-1] - weight / 2)))
    ends = np.cumsum([len(own.columns) for own in regression.linear_predictors])[:-1]
    by_column = np.array([totals.sum(axis=0) / weight, lows.min(axis=0), highs.max(axis=0)])
    centre, *others = (
        origins(own.parameter, *part[:, 1:])
        for own, part in zip(regression.linear_predictors, np.split(by_column, ends, axis=1), strict=True)
    )
    regression = replace(regression, centre=centre, other_centres=tuple(others), offset_centre=offsets.sum() / weight)
    return replace(regression, family=changed(regression.family, anchor=anchor))


def checked_functions(functions: Any) -> Functions:
    functions = {} if functions is None else functions
    valid = isinstance(functions, Mapping) and all(
        isinstance(name, str) and name.isidentifier() and name not in ("C", "offset") and callable(function)
        for name, function in functions.items()
    )
    if not valid:
        raise InputError("functions= must be a dict from names (other than C and offset) to functions.")
    return dict(functions)


def _check_roles(formula: Formula, family: General, trials: str | None, weighting: Weighting) -> None:
    check_family(formula, family)
    weighting.check_family(family)
    check_errors(formula, family, weighting)
    if weighting.sampling and formula.bars:
        raise InputError(
            "Sampling weights cannot be used with group terms, because the correction of the posterior's spread is "
            "unsound for their effects. Fit the groups without weights and post-stratify, with fit.means(cells, "
            "weights='population'); or replace the group term by cluster=."
        )
    if weighting.adjusted and (formula.bars or formula.errors):
        raise InputError(
            f"cluster= takes the place of a model for the dependence, so it cannot be used with "
            f"{'errors=' if formula.errors else 'group terms'}. Keep one or the other. C(g) can stand beside it."
        )
    if weighting.adjusted and (calls := formula.smooths or formula.series):
        raise InputError(
            f"{weighting.adjuster.capitalize()} cannot be used with {calls[0].kind}(). Use a spline of fixed size, "
            "such as bs(x, df=5)."
        )
    if weighting.kind == "se" and formula.others:
        raise InputError("With se= each row's error is known, so there is no sigma to have a formula.")
    if trials and formula.trials:
        raise InputError("cbind(successes, failures) already gives the trials. Leave out trials=.")
    trials = trials or formula.trials
    if family.has_trials and trials is None:
        raise InputError(
            f"family={family.name!r} needs trials='column'. For one trial to a row, use family='bernoulli'."
        )
    if trials is not None and not family.has_trials:
        raise InputError(f"trials= is for family='binomial' or 'beta_binomial', not for family={family.name!r}.")
