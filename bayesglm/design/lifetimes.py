"""What a model learns from its censored responses before it is fitted."""

from dataclasses import replace

import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.record import Record
from ..families.proportional_hazards import ProportionalHazards
from .recording import learn_baseline, refuse_unless_some_are_seen
from .regression import Regression


def for_these_times(regression: Regression, frames: Blocks[pd.DataFrame]) -> Regression:
    """The regression, with a baseline hazard if it needs one. A censored response must have rows that were seen."""
    needs_baseline = isinstance(regression.family, ProportionalHazards)
    if not regression.formula.observed.partial and not needs_baseline:
        return regression

    def read(frame: pd.DataFrame) -> list[tuple[Array, Record, Array]]:
        y, record = regression.recorded(frame, True, regression.trials_in(frame))
        return [(y, record or Record.exact(y), regression.weights_in(frame))]

    records = frames.derive(read)
    refuse_unless_some_are_seen(regression.formula, records)
    if not needs_baseline:
        return regression
    return replace(regression, family=ProportionalHazards(baseline=learn_baseline(records)))
