"""Which rows of `Surv(time, event)` had an event, and after `censored=`, of which cause."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..errors import InputError, listing, rows_named, suggestion
from ..families import General
from ..families.proportional_hazards import ProportionalHazards
from .codings import labels_in, merged_levels
from .encoder import level_codes
from .evaluation import Evaluator
from .formula import Formula
from .labels import plain
from .observed import Observed
from .spelling import one_of_each, position_of
from .text import refuse_case_twins

MOST_CAUSES = 20  # A column with more values is surely something else.
CENSORED = -1  # in place of a cause's code


def with_causes(formula: Formula, family: General, evaluator: Evaluator, frames: Blocks[pd.DataFrame]) -> Formula:
    """Every label that does not mean a censoring is a cause."""
    observed = formula.observed
    if not observed.censored:
        return formula
    event = observed["event"]
    labels = one_of_each(merged_levels(list(frames.map(lambda frame: labels_in(evaluator.value(event, frame))))))
    refuse_case_twins(event, labels)
    places = [position_of(label, labels) for label in observed.censored]
    for label, place in zip(observed.censored, places, strict=True):
        if place is None:
            raise InputError(
                f"censored= names {label!r}, which does not occur in {event.label}. {suggestion(label, labels)}"
            )
    causes = tuple(plain(label) for j, label in enumerate(labels) if j not in places)
    if not causes:
        raise InputError(f"There are no events: {event.label} is {listing(labels)} in every row used.")
    if len(causes) > MOST_CAUSES:
        raise InputError(
            f"{event.label} has {len(causes):,} causes ({listing(causes)}), and the limit is {MOST_CAUSES}."
        )
    if len(causes) > 1 and not isinstance(family, ProportionalHazards):
        raise InputError(
            f"{event.label} has the competing causes {listing(causes)}, which need family='proportional_hazards'. For "
            f"one cause alone, write Surv(time, {event.as_typed} == {causes[0]!r})."
        )
    censored = tuple(plain(labels[place]) for place in dict.fromkeys(places) if place is not None)
    return replace(formula, observed=replace(observed, censored=censored, causes=causes))


def refuse_dependence_between_causes(formula: Formula, structure: object) -> None:
    """Such terms have one sd for all the linear predictors, and causes may differ widely in theirs."""
    names = [call.name for call in formula.series] + [call.name for call in formula.smooths if call.kind != "s"]
    if formula.observed.competing and (names or structure):
        raise InputError(
            f"{names[0] if names else 'structure='} cannot be used with competing risks. For one cause's hazard "
            f"ratios, fit it alone, as in Surv(time, cause == {formula.observed.causes[0]!r})."
        )


def causes_in(observed: Observed, evaluator: Evaluator, frame: pd.DataFrame) -> Array:
    """Each row's position among the causes, or CENSORED."""
    event = observed["event"]
    value = evaluator.value(event, frame)
    if observed.censored:
        codes = level_codes(event.label, value, [*observed.causes, *observed.censored])
        if (unseen := codes < 0).any():
            raise InputError(
                f"{event.label} has {listing(pd.unique(np.asarray(value)[unseen]))} in "
                f"{rows_named(frame.index[unseen])}, a cause of which the model has seen no event. "
                f"Its causes are {listing(observed.causes)}."
            )
        return np.where(codes < len(observed.causes), codes, CENSORED)
    values = np.asarray(value)
    if values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all():
        return np.where(values == 1, 0, CENSORED)
    found = sorted(pd.unique(values).tolist(), key=str)
    competing = f" For competing risks, say which means none, as in censored={found[0]!r}." if len(found) > 2 else ""
    raise InputError(
        f"An event is 1 or True, and a censored time 0 or False, but {event.label} has {listing(found)}. Say "
        f"which value is the event, as in Surv(time, {event.as_typed} == {found[-1]!r}).{competing}"
    )
