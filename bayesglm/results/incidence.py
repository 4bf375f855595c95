"""What the data alone say of each cause's cumulative incidence, and the model's version among the same rows at risk."""

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..families.incidence import JUST_BEFORE, leaving_by_each
from .fitted import Fitted
from .survival import FollowUp, each_cause, survival_of_those_at_risk

LEAST_SURVIVAL = 1e-12  # so that its log is finite


def aalen_johansen(block: Block, n_causes: int) -> tuple[Array, Array]:
    """The times at which the curves step, and each cause's height from each on."""
    rows = FollowUp.of(block)
    (times, survival), place = rows.kaplan_meier(), np.unique(rows.exit, return_inverse=True)[1]
    events = [np.bincount(place, rows.weights * (block.given.cause == cause)) for cause in range(n_causes)]
    steps = survival[:-1] * events / rows.at_risk(times[1:])
    return times, np.pad(np.cumsum(steps, axis=1), [(0, 0), (1, 0)])


def incidence_of_those_at_risk(fitted: Fitted, frame: pd.DataFrame, edges: Array) -> tuple[Array, Array]:
    """The edges, with any tied times, and the heights shaped (causes, draws, edges)."""
    each = [survival_of_those_at_risk(own, frame, edges) for own in each_cause(fitted).values()]
    edges = np.unique(np.concatenate([own for own, _ in each]))
    logs = [(own, np.log(np.maximum(survival, LEAST_SURVIVAL))) for own, survival in each]
    hazards = -np.diff([[np.interp(edges, own, draw) for draw in draws] for own, draws in logs])
    incidence = np.zeros((*hazards.shape[:2], len(edges)))
    for period, is_step in enumerate(edges[:-1] >= JUST_BEFORE * edges[1:]):
        survival = 1 - incidence[..., period].sum(axis=0)
        incidence[..., period + 1] = incidence[..., period] + survival * leaving_by_each(hazards[..., period], is_step)
    return edges, incidence
