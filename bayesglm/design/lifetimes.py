"""What a model learns from its censored responses before it is fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.record import Record
from ..errors import InputError, listing
from ..families.competing import CompetingRisks
from ..families.proportional_hazards import ProportionalHazards
from ..families.ties import ROUNDING
from .baselines import learn_baseline
from .cohort import Cohort
from .encoder import level_codes
from .recording import refuse_unless_some_are_seen
from .regression import Regression
from .reshaping import with_shape_formulas


def for_these_times(regression: Regression, frames: Blocks[pd.DataFrame]) -> Regression:
    """The regression, with its cohort, and a baseline hazard if it needs one. Some responses must have been seen."""
    if regression.formula.observed.partial:
        refuse_unless_some_are_seen(regression.formula, frames.derive(lambda frame: [_record(regression, frame)]))
    regression = replace(regression, cohort=learn_cohort(regression, frames))
    if not isinstance(regression.family, ProportionalHazards):
        return regression
    formula, observed = regression.formula, regression.formula.observed
    if observed.competing:
        baselines = [learn_baseline(regression, frames, cause) for cause in range(len(observed.causes))]
        return replace(regression, family=CompetingRisks(baselines, observed.truncated))
    baseline = learn_baseline(regression, frames)
    if formula.strata or formula.varying:
        events = _events_by_stratum(regression, frames)
        formula = with_shape_formulas(formula, baseline, events.sum(), len(events))
        regression = replace(regression, cohort=replace(regression.cohort, eventless=tuple(events.index[events == 0])))
    return replace(regression, formula=formula, family=ProportionalHazards(baseline=baseline))


def strata_of(regression: Regression, frame: pd.DataFrame) -> Array:
    """The name of each row's stratum, as the model spells it."""
    names = np.full(len(frame), "", object)
    for (factor,) in (term for term in regression.formula.strata if len(term) == 1):
        levels = regression.encoder.codings[factor.label].levels or ()
        codes = level_codes(factor.label, regression.evaluator.value(factor, frame), levels)
        own = np.array([*(f"{factor.label} = {level!r}" for level in levels), "unseen"], object)[codes]
        names = np.where(names == "", own, names + " and " + own)
    return names


def _events_by_stratum(regression: Regression, frames: Blocks[pd.DataFrame]) -> pd.Series:
    def counted(frame: pd.DataFrame) -> pd.Series:
        events = ~_record(regression, frame).censored * regression.weights_in(frame)
        return pd.Series(events).groupby(strata_of(regression, frame)).sum()

    return pd.concat(frames.map(counted)).groupby(level=0).sum()


def _record(regression: Regression, frame: pd.DataFrame) -> Record:
    y, record = regression.recorded(frame, True, regression.trials_in(frame))
    return record or Record.exact(y)


def learn_cohort(regression: Regression, frames: Blocks[pd.DataFrame]) -> Cohort:
    subject, observed = regression.cohort.subject, regression.formula.observed
    if "entry" not in observed:
        if isinstance(subject, str):
            raise InputError(
                f"subject= says which rows of Surv(start, stop, event) are one person's, and this response is not "
                f"of that form. For other rows that share a {subject}, use (1 | {subject}), or kfold(by=)."
            )
        return regression.cohort
    first_entry = float(min(frames.map(lambda frame: regression.evaluator.numbers(observed["entry"], frame).min())))
    if not isinstance(subject, str):
        return Cohort(subject, first_entry)

    def narrow(frame: pd.DataFrame) -> pd.DataFrame:
        """A number stands for each value of a predictor, and the predictors are named by their places."""
        values = (pd.util.hash_pandas_object(frame[name], index=False).to_numpy() for name in regression.predictors)
        record = _record(regression, frame)
        own = {"subject": frame[subject].to_numpy(), "entry": record.least, "exit": record.lower}
        return pd.DataFrame(own | {"copies": regression.weights_in(frame)} | dict(enumerate(values)))

    rows = pd.concat(list(frames.map(narrow)), ignore_index=True).sort_values("exit")
    by_subject = rows.groupby("subject", sort=False)
    if (overlapping := rows["entry"] < by_subject["exit"].shift() * (1 - ROUNDING)).any():
        raise InputError(
            f"A person is at risk once at a time, but the rows of {subject} "
            f"{listing(pd.unique(rows['subject'][overlapping]))} overlap. Correct their times, or name another column."
        )
    if regression.weighting.sampling and regression.weighting.cluster is None and rows["subject"].duplicated().any():
        raise InputError(f"A subject's rows were sampled together, so the survey's design needs cluster={subject!r}.")
    varies = by_subject.nunique() > 1
    if varies["copies"].any() and not regression.weighting.sampling:
        raise InputError(
            f"A frequency counts copies of a whole subject, but {regression.weights} differs between the rows of "
            f"{subject} {listing(varies.index[varies['copies']])}. Give all of a subject's rows the same weight."
        )
    return Cohort(subject, first_entry, tuple(p for j, p in enumerate(regression.predictors) if np.any(varies[j])))
