"""Any family that has a distribution function, with responses that are censored, truncated, or both.

A row's likelihood is its density if its response is known exactly, and otherwise the probability of the range that it
lies in. If rows outside some limits were never recorded, that is divided by the probability of being within them.
Delayed entry to a survival study is such a truncation. Means and new responses are the base's, as if all were seen.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.record import Record
from .distribution import LOG_STEP
from .form import smooth_distance
from .general import General
from .hazard import HazardFamily
from .parameter import all_in_rows
from .partial_pymc import partly_observed
from .precise import Precise
from .proportional_hazards import ProportionalHazards, ties_of
from .tails import elements, log_between, random_between
from .wrapper import Wrapper

CURVATURE_STEP = 1e-2  # The information only guides, but it is differenced in turn, so its rounding must be tiny.
LEAST_INFORMATION = 1e-12  # of a row, beside that of one whose response is known
REDRAWS = 8  # of a truncated response that falls outside its limits, before the slower exact way is used

type OfExact = Callable[[Array, Array, Any, Any], Any]  # of y, eta, aux and trials
type OfRange = Callable[[Array, Array, Array, Any, Any], Array]  # of two bounds, eta, aux and trials


class Partial(Wrapper):
    def __init__(self, base: General, truncated: bool) -> None:
        super().__init__(base)
        self._truncated = truncated
        self.exponential = False

    @property
    def concave(self) -> bool:
        """The integral of a log-concave density is log-concave, but a ratio of two need not be."""
        return self.base.concave and (isinstance(self.distribution, HazardFamily) or not self._truncated)

    def _for_base(self, record: Any) -> Any:
        return record.trials if isinstance(record, Record) and not isinstance(self.base, Precise) else record

    def _by_row(self, of_exact: OfExact, of_range: OfRange, count: int, eta: Array, aux: Any, record: Record) -> Array:
        """`count` quantities that add over the parts of a row's log likelihood. Each is found just for its rows."""
        draws = np.broadcast_shapes(eta.shape, *(np.shape(a) for a in (aux if isinstance(aux, tuple) else [aux])))
        values = np.zeros((count, *draws[1:]))

        def arguments(rows: Array) -> tuple[Array, Any, Any]:
            return eta[..., rows], all_in_rows(aux, rows), self._for_base(record.rows(rows))

        if (rows := ~record.censored).any():
            values[..., rows] = of_exact(record.lower[rows], *arguments(rows))
        if (rows := record.censored).any():
            values[..., rows] = of_range(record.lower[rows], record.upper[rows], *arguments(rows))
        if (rows := record.truncated).any():
            values[..., rows] -= of_range(record.least[rows], record.most[rows], *arguments(rows))
        return values

    def _log_between(self, lower: Array, upper: Array, eta: Array, aux: Any, given: Any) -> Array:
        return log_between(self.base, lower, upper, eta, aux, given)

    # The likelihood. Its y is the record's.

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if not isinstance(trials, Record):
            return self.base.log_density(y, eta, aux, trials)
        return self._by_row(self.base.log_density, self._log_between, 1, eta, aux, trials)

    def log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        """If times are censored only from the right, every row has a cumulative hazard, and an event a hazard too."""
        record, w = block.given, block.weights
        events = ~record.censored
        if not (isinstance(self.base, HazardFamily) and is_followed(record)):
            return super().log_likelihood(block, eta, aux)
        if isinstance(self.base, ProportionalHazards):
            return self.base.followed_log_likelihood(block, eta, aux)
        total = (
            self.base.log_hazard(block.y, eta, aux)[0] @ (w * events)
            - self.base.cumulative_hazard(block.y, eta, aux)[0] @ w
        )
        return total + self.base.cumulative_hazard(record.least, eta, aux)[0] @ w if self._truncated else total

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        def of_range(lower: Array, upper: Array, eta: Array, aux: Any, given: Any) -> Array:
            if isinstance(self.base, HazardFamily) and np.isposinf(upper).all():
                return self.base.survival_score(lower, eta, aux)
            step = LOG_STEP * smooth_distance(self.base, eta, aux, given)
            above, below = (self._log_between(lower, upper, eta + h, aux, given) for h in (step, -step))
            return (above - below) / (2 * step)

        if not isinstance(trials, Record):
            return self.base.score(y, eta, aux, trials)
        return self._by_row(self.base.score, of_range, 1, eta, aux, trials)

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        def of_exact(*arguments: Any) -> Array:
            return np.concatenate(np.broadcast_arrays(*self.base.parameter_scores(*arguments)))

        def of_range(lower: Array, upper: Array, eta: Array, aux: Any, given: Any) -> Array:
            if isinstance(self.base, HazardFamily) and np.isposinf(upper).all():
                return self.base.survival_parameter_scores(lower, eta, aux)
            above, below = (
                np.concatenate([self._log_between(lower, upper, eta, moved, given) for moved in _each_moved(aux, h)])
                for h in (LOG_STEP, -LOG_STEP)
            )
            return (above - below) / (2 * LOG_STEP)

        if not isinstance(trials, Record):
            return self.base.parameter_scores(y, eta, aux, trials)
        return tuple(self._by_row(of_exact, of_range, len(self.extra_parameters), eta, aux, trials)[:, None])

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        """The observed information, since how much less a censored row says than an exact one is in the data."""
        if_exact = self.base.information(eta, aux, self._for_base(trials))
        if not isinstance(trials, Record):
            return if_exact
        if isinstance(self.base, ProportionalHazards) and is_followed(trials):
            return np.fmax(self.base.followed_information(trials, eta, aux), LEAST_INFORMATION * if_exact)
        step = CURVATURE_STEP * smooth_distance(self.base, eta, aux, self._for_base(trials))
        below, here, above = (self.log_density(trials.lower, eta + k * step, aux, trials) for k in (-1, 0, 1))
        observed = np.fmax((2 * here - below - above) / step**2, LEAST_INFORMATION * if_exact)
        return observed if self.base.concave else np.where(trials.censored, observed, if_exact)

    def joint_information(self, eta: Array, aux: Any, trials: Any = 1) -> Array:
        """A row is taken to say as much less of every parameter as it does of the linear predictor."""
        if isinstance(self.base, ProportionalHazards) and isinstance(trials, Record):
            return self.base.joint_information_ratios(trials, aux) * self.information(eta, aux, trials)
        if_exact = self.base.joint_information(eta, aux, self._for_base(trials))
        return if_exact * (self.information(eta, aux, trials)[0] / if_exact[0, 0])

    # Criticism. The two probabilities are those of being below the row's range, and of being below or in it.

    def cdf_below(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if not isinstance(trials, Record):
            return self.base.cdf_below(y, eta, aux, trials)
        lower = np.where(trials.censored, trials.lower, ties_of(self).around(trials.lower)[0])
        return 1 - self._share(np.maximum(lower, trials.least), trials.most, eta, aux, trials)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if not isinstance(trials, Record):
            return self.base.cdf(y, eta, aux, trials)
        return self._share(trials.least, np.minimum(trials.upper, trials.most), eta, aux, trials)

    def _share(self, lower: Array, upper: Array, eta: Array, aux: Any, record: Record) -> Array:
        arguments = eta, aux, self._for_base(record)
        return np.exp(
            self._log_between(lower, upper, *arguments) - self._log_between(record.least, record.most, *arguments)
        )

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.outcome_variance(eta, aux, self._for_base(trials))

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.base.random(rng, eta, aux, self._for_base(trials))

    def random_as_recorded(self, rng: np.random.Generator, eta: Array, aux: Any, trials: Any) -> Array:
        given = self._for_base(trials)
        y = self.base.random(rng, eta, aux, given).astype(float)
        for redraws in range(REDRAWS + 1):
            if not (outside := (y < trials.least) | (y > trials.most)).any():
                break
            least, most, *arguments = elements(outside, trials.least, trials.most, eta, aux, given)
            if redraws < REDRAWS:
                y[outside] = self.base.random(rng, *arguments)
            else:
                y[outside] = random_between(self.base, rng, least, most, *arguments)
        return np.clip(y, trials.floor, trials.ceiling)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        given = self._for_base(trials)
        distribution, arguments = self.base.pymc(
            eta, aux, given if isinstance(given, Record) else given.astype(np.int64)
        )
        return partly_observed(distribution, list(arguments), trials, self.discrete), arguments


def is_followed(record: Record) -> bool:
    """Whether the only censoring is from the right, and the only truncation from the left."""
    return bool(np.isposinf(record.most).all() and np.isposinf(record.upper[record.censored]).all())


def _each_moved(aux: Any, step: float) -> list[Any]:
    """`aux` with the log of each parameter moved in turn."""
    if not isinstance(aux, tuple):
        return [aux * np.exp(step)]
    return [(*aux[:j], aux[j] * np.exp(step), *aux[j + 1 :]) for j in range(len(aux))]
