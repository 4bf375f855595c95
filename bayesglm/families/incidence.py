"""A stand-in for a family of times whose "mean" is about their causes: cumulative incidence, above all.

A cause's cumulative incidence is the chance of its event by some time, while the other causes act too. It is
∫ survival × its hazard, which is summed here over short periods.
"""

from typing import Any

import numpy as np
from scipy.special import exprel

from ..compute.arrays import Array
from ..errors import InputError
from .competing import NO_SINGLE_TIME, CompetingRisks
from .general import General
from .late_entry import hazard, log_survival_since
from .lifetime import Lifetime

SMOOTH_PERIODS = 16  # In each, only the causes' shares of the hazard are taken as constant.
MOST_STEPS = 100  # Any more tied times than this are so small that they are taken as smooth.
JUST_BEFORE = 1 - 1e-9


def leaving_by_each(hazards: Array, is_step: Any) -> Array:
    """The chance of each cause's event in a period, for those who reach it, from the causes' cumulative hazards there.

    At a tied time each cause has its own chance, as in a life table.
    """
    if not is_step:
        return hazards * exprel(-hazards.sum(axis=0))
    chances = -np.expm1(-hazards)
    return chances / np.maximum(chances.sum(axis=0), 1)


class Incidence(Lifetime):
    """Under competing risks `kind` may also be "survival" or "rmst", free of every event, or "hazard", by cause."""

    def __init__(self, family: General, kind: str, times: Any, start: float) -> None:
        if kind in ("mean", "median"):
            raise InputError(NO_SINGLE_TIME)
        super().__init__(family, kind, times, start)

    def mean(self, eta: Array, aux: Any = None) -> Array:
        """The first axis has the times, and within each any causes."""
        competing, times = self._family, np.array(self.times, float)[:, None, None]
        if not isinstance(competing, CompetingRisks):
            family, eta, aux = competing.unwrapped(eta, aux)
            return -np.expm1(log_survival_since(family, self.start, times, eta, aux))
        if self.kind == "hazard":
            each = [hazard(own.distribution, times, *arguments) for own, *arguments in competing.causes(eta, aux)]
            return np.stack(each, axis=1).reshape(-1, *eta.shape[1:])
        edges, is_step = self._periods(competing)
        at_zero = competing.causes(np.zeros((len(eta), 1, 1)), aux)
        so_far = np.array([-log_survival_since(own.distribution, 0, edges, *rest)[0] for own, *rest in at_zero])
        risks, survival = np.exp(eta), np.ones(eta.shape[1:])
        incidence, area = np.zeros(eta.shape), np.full(eta.shape[1:], self.start)
        found = {}
        for period, edge in enumerate(edges):
            if edge in self.times or not period:
                found[edge] = {"incidence": incidence, "survival": survival[None], "rmst": area[None]}[self.kind]
            if period + 1 < len(edges):
                hazards = risks * (so_far[..., period + 1] - so_far[..., period])[..., None]
                if self.kind == "rmst":
                    area = area + survival * (edges[period + 1] - edge) * exprel(-hazards.sum(axis=0))
                leaving = survival * leaving_by_each(hazards, is_step[period])
                incidence, survival = incidence + leaving, np.maximum(survival - leaving.sum(axis=0), 0)
        early = {time: np.minimum(found[self.start], time if self.kind == "rmst" else 1) for time in self.times}
        return np.concatenate([found[time] if time >= self.start else early[time] for time in self.times])

    def _periods(self, competing: CompetingRisks) -> tuple[Array, Array]:
        """Their edges, and whether each is the moment of a tied time."""
        knots = np.unique(np.concatenate([baseline.knots for baseline in competing.baselines]))
        tied = np.unique([end for baseline in competing.baselines for end in baseline.ties.ends])
        tied = tied if len(tied) <= MOST_STEPS else tied[:0]
        smooth = np.quantile(knots, np.linspace(0, 1, SMOOTH_PERIODS + 1), method="nearest")
        edges = np.unique(
            np.clip([*smooth, *tied, *(JUST_BEFORE * tied), *self.times], self.start, max(*self.times, self.start))
        )
        edges = np.union1d(edges, [self.start])
        return edges, np.isin(edges[1:], tied)

    def along(self, start: Array, stop: Array, begins: Array, eta: Array, aux: Any) -> Array:
        if isinstance(self._family, CompetingRisks):
            raise InputError("Under competing risks, curves need predictors that do not change within subjects.")
        return 1 - Lifetime(self._family, "survival", self.times, self.start).along(start, stop, begins, eta, aux)
