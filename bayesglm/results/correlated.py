"""What correlated errors add to a prediction: a row's error has a mean and an sd given other rows of its series.

A fit is recast as one with a formula for sigma, whose two linear predictors are that conditional mean and the log of
that sd. Densities, quantiles and new responses then need no code of their own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from functools import lru_cache

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.threads import parallel_map
from ..design.occasions import Occasions
from ..families.varying import MOST_LOG, Varying
from ..linalg.small import inverses_among
from .fitted import Fitted, FittedErrors

SAME_TIME = 1e-9  # of the typical gap
PATTERNS_KEPT = 512


class Given(Enum):
    NOTHING = auto()
    EARLIER = auto()  # training rows of its series. These densities multiply to the likelihood.
    OTHERS = auto()  # training rows of its series, at any time but its own
    TRAINING = auto()  # the same; but a row at a training row's own time is a fresh replicate of it
    SIMULATED = auto()  # The errors of all the rows are drawn together, given the `TRAINING` rows, and no sd is left.


def conditioned(fitted: Fitted, given: Given) -> Fitted:
    """A fit with independent errors is returned as it is."""
    if fitted.errors is None or isinstance(fitted, Conditioned):
        return fitted
    family = Varying(fitted.regression.family.without_known(), ["sigma"])
    own = {field.name: getattr(fitted, field.name) for field in fields(fitted)}
    own |= {"regression": replace(fitted.regression, family=family), "extras": fitted.extras[:, :0]}
    return Conditioned(**own, given=given)


@dataclass(frozen=True)
class Conditioned(Fitted):
    given: Given = Given.NOTHING

    def map[R](
        self,
        frame: pd.DataFrame,
        function: Callable[[Block, Array, np.random.Generator], R],
        response: bool = False,
        rng: np.random.Generator | None = None,
    ) -> Iterator[R]:
        key, block = 0 if rng is None else int(rng.integers(2**63)), self.regression.block(frame, response)
        rows = _Rows(self, frame)
        simulated = rows.simulated(np.random.default_rng(key)) if self.given is Given.SIMULATED else None

        def work(top: int) -> R:
            own = slice(top, top + self.height)
            shift, log_sd = rows.moments(own) if simulated is None else (simulated[own], -MOST_LOG)
            eta = np.array(np.broadcast_arrays(self.predictor(block[own])[0].T + shift, log_sd)).mT
            return function(block[own], eta, np.random.default_rng([key, top]))

        return parallel_map(work, range(0, max(len(block), 1), self.height))


class _Rows:
    """Some rows beside the training rows. Arrays of errors are shaped (rows, draws)."""

    def __init__(self, fitted: Conditioned, frame: pd.DataFrame) -> None:
        assert fitted.errors is not None
        self._fitted, self._schedule = fitted, fitted.errors.term.schedule
        self._own, self._regression_on = self._schedule.occasions(frame), _regressions(fitted.errors)
        self._known = self._own.of_rows(slice(0))
        if fitted.errors.frame is not None and fitted.given is not Given.NOTHING:
            self._known = self._schedule.occasions(fitted.errors.frame)
            self._training = fitted.regression.block(fitted.errors.frame)
        if fitted.given in (Given.TRAINING, Given.SIMULATED):
            is_a_replicate = np.subtract(*(self._place(self._own, self._known, side) for side in (1, -1))) > 0
            self._own = self._own._replace(owners=np.where(is_a_replicate, -1 - self._own.owners, self._own.owners))
        sides = (-1,) if fitted.given is Given.EARLIER else (-1, 1)
        self._neighbours = np.hstack([self._beside(self._own, self._known, side) for side in sides])

    def _place(self, rows: Occasions, known: Occasions, side: int) -> Array:
        """Where each row falls among the known ones in order, if it is moved a little to one side."""
        moved = rows.times + side * SAME_TIME * self._schedule.step
        return np.searchsorted((known.owners + 1j * known.times)[known.order], rows.owners + 1j * moved)

    def _beside(self, rows: Occasions, known: Occasions, side: int) -> Array:
        """The known rows on one side that tell of each row, or −1. In an autoregression the nearest says it all."""
        steps = np.arange(max(len(self._schedule.visits) - 1, 1))
        places = self._place(rows, known, side)[:, None] + (steps if side > 0 else -1 - steps)
        found = np.append(known.order, -1)[np.where((places >= 0) & (places < len(known.owners)), places, -1)]
        return np.where(np.append(known.owners, 0)[found] == rows.owners[:, None], found, -1)

    def _residuals(self, rows: Array) -> Array:
        if not len(rows):
            return np.zeros((0, self._fitted.count))
        block = self._training[rows]
        return self._fitted.regression.family.working(block.y)[:, None] - self._fitted.predictor(block)[0].T

    def moments(self, rows: slice) -> tuple[Array, Array]:
        """The mean and the log of the sd of some rows' errors."""
        neighbours = self._neighbours[rows]
        used = np.unique(neighbours[neighbours >= 0])
        residuals, (means, sds) = self._residuals(used), np.zeros((2, len(neighbours), self._fitted.count))
        for j, (time, own) in enumerate(zip(self._own.times[rows], neighbours, strict=True)):
            slopes, sds[j] = self._regression_on(time, self._known.times[own[own >= 0]])
            means[j] = np.sum(slopes * residuals[np.searchsorted(used, own[own >= 0])], axis=0)
        return means, np.log(sds)

    def simulated(self, rng: np.random.Generator) -> Array:
        """In order of time, each given all the errors before it, and the training rows after it."""
        distinct, place = np.unique(self._own.owners + 1j * self._own.times, return_inverse=True)
        new, used = Occasions(distinct.real.astype(np.int64), distinct.imag), self._neighbours[self._neighbours >= 0]
        known = self._known.of_rows(used := np.unique(used))
        both = Occasions(*map(np.append, known, new))
        errors = np.vstack([self._residuals(used), rng.standard_normal((len(distinct), self._fitted.count))])
        for j, own in enumerate(np.hstack([self._beside(new, both, -1), self._beside(new, known, 1)]), len(used)):
            slopes, sd = self._regression_on(both.times[j], both.times[own[own >= 0]])
            errors[j] = np.sum(slopes * errors[own[own >= 0]], axis=0) + sd * errors[j]
        return errors[len(used) + place]


def _regressions(errors: FittedErrors) -> Callable[[float, Array], tuple[Array, Array]]:
    """The slopes of the error at one time on those at some others, and the sd that is left, by draw."""

    @lru_cache(PATTERNS_KEPT)
    def of_pattern(*times: float) -> tuple[Array, Array]:
        covariance = errors.term.covariance(errors.theta, *np.meshgrid(times, times, indexing="ij"))
        precision = inverses_among(covariance[None], np.ones((1, len(times)), bool))[0][0, 0]
        return -precision[1:] / precision[0], errors.sigma / np.sqrt(precision[0])

    def regression_on(time: float, others: Array) -> tuple[Array, Array]:
        origin = 0 if errors.term.schedule.visits else time  # In an autoregression only the gaps count.
        return of_pattern(time - origin, *(others - origin).tolist())

    return regression_on
