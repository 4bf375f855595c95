"""What the lifetimes share that are defined by their hazards. Their censored rows have exact scores."""

from abc import abstractmethod
from typing import Any

import numpy as np

from ..compute.arrays import Array
from .abilities import TimeToEvent
from .general import General


class HazardFamily(General, TimeToEvent, built_in=True):
    links = ("log",)
    concave_links = links
    support = "above zero"
    means = (0, np.inf)
    least_tail = 0.0
    no_general_formula = (
        *("log_hazard", "cumulative_hazard", "survival_score", "survival_parameter_scores"),
        *("information", "log_tails", "median", "restricted_mean"),
    )

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return y > 0

    @abstractmethod
    def log_hazard(self, y: Array, eta: Array, aux: Any) -> Array: ...

    @abstractmethod
    def cumulative_hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        """−log P(Y > y)."""

    @abstractmethod
    def survival_score(self, y: Array, eta: Array, aux: Any) -> Array:
        """d log P(Y > y) / d eta."""

    @abstractmethod
    def survival_parameter_scores(self, y: Array, eta: Array, aux: Any) -> Array:
        """The same in the log of each extra parameter, along the first axis."""


def tails_of_hazard(log_cumulative: Array) -> tuple[Array, Array]:
    """log P(Y ≤ y) and log P(Y > y), from the log of the cumulative hazard. A tiny one is itself the first chance."""
    cumulative = np.exp(log_cumulative)
    return np.where(cumulative < np.finfo(float).eps, log_cumulative, np.log(-np.expm1(-cumulative))), -cumulative
