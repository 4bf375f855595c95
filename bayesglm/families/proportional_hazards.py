"""Times to an event whose hazard is exp(η) times a baseline that all rows share. So exp(β) is a hazard ratio.

The intercept sets the baseline's level. The family's extra parameters set its shape: their logs are the coefficients of
`baseline.py`, so that all are 1 if the hazard is constant. An event at a tied time has a probability, 1 − exp(−Δ) given
survival so far, where Δ is the hazard of the period that ends there. Any other has a density.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import exprel

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.record import Record
from ..errors import InputError
from ..priors.distributions import LogNormal, Positive
from .baseline import Baseline
from .custom_pymc import CustomDistribution
from .general import General, Summary
from .hazard import HazardFamily, tails_of_hazard
from .heights import Heights
from .links import Link
from .parameter import Parameter, all_in_rows
from .ties import Ties

STEP = 1e-5  # of central differences in the linear predictor
LEAST_CUMULATIVE = 1e-100  # PyMC takes its log, and it is zero before the first tied time.
MOST_NODES = 400  # of a mean. Thousands of tied times give more, and neighbours are then merged.


class ProportionalHazards(HazardFamily, built_in=True):
    name = "proportional_hazards"

    def __init__(self, link: str | Link | None = None, *, baseline: Baseline | None = None) -> None:
        """A model gives it the baseline that suits its times."""
        super().__init__(link)
        self._baseline = baseline
        if self.link.standard != "log":
            raise InputError("The proportional_hazards family takes only the log link.")

    @property
    def baseline(self) -> Baseline:
        assert self._baseline is not None
        return self._baseline

    @property
    def baselines(self) -> tuple[Baseline, ...]:
        return () if self._baseline is None else (self._baseline,)

    def without_known(self) -> "ProportionalHazards":
        return ProportionalHazards()

    def given_survival_to(self, time: float) -> "ProportionalHazards":
        return ProportionalHazards(
            baseline=replace(self.baseline, start=self.baseline.ties.reached(np.array(time)).item())
        )

    # The baseline's shape.

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        widths = [] if self._baseline is None else self._baseline.prior_widths
        return tuple(Parameter(f"baseline_{j + 1}", prior_width=width) for j, width in enumerate(widths))

    def default_prior(self, parameter: Parameter, mean: float, sd: float) -> Positive:
        assert parameter.prior_width is not None
        return LogNormal(0, parameter.prior_width)

    def first_guess(self, summary: Summary) -> Array:
        return np.ones(len(self.extra_parameters))

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        """The baseline's level is chosen to make it so."""
        return np.zeros(1)

    def _heights(self, aux: Any) -> Heights:
        return Heights.of(self.baseline, aux if isinstance(aux, tuple) else [aux])

    def _summed(self, splines: Array, aux: Any) -> Array:
        return self._heights(aux).summed(splines)

    def _slopes(self, splines: Array, aux: Any) -> Array:
        """Those of that sum in the log of each parameter, shaped (parameters, draws, rows)."""
        return self._heights(aux).weighted(splines, self.baseline.shape_matrix)

    # The likelihood.

    def hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        """A rate. That of a tied time is spread over the period before it."""
        return np.exp(eta) * self._summed(self.baseline.hazards(y), aux)

    def log_hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        """The log density less the log of survival, which at a tied time is log(exp(Δ) − 1)."""
        log_hazard = eta + np.log(self._summed(self.baseline.of_events(y), aux))
        if not self.baseline.ties:
            return log_hazard
        at_once = np.exp(log_hazard)
        return np.where(self.baseline.ties.hold(y), at_once + np.log(-np.expm1(-at_once)), log_hazard)

    def _at_once(self, y: Array, eta: Array, aux: Any) -> Array:
        """Δ, which is zero at a time that is not tied."""
        start, end = self.baseline.ties.around(y)
        return np.exp(eta) * self._summed(self.baseline.integrals(end) - self.baseline.integrals(start), aux)

    def _hazard_score(self, y: Array, eta: Array, aux: Any) -> Any:
        """The slope of `log_hazard` in the linear predictor."""
        return 1 / exprel(-self._at_once(y, eta, aux)) if self.baseline.ties else 1

    def _as_recorded(self, y: Array) -> Array:
        """A new event within a period would have been recorded at its end."""
        return self.baseline.ties.around(y)[1] if self.baseline.ties else y

    def cumulative_hazard(self, y: Array, eta: Array, aux: Any) -> Array:
        return np.exp(eta) * self._summed(self.baseline.cumulative(y), aux)

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.log_hazard(y, eta, aux) - self.cumulative_hazard(self._as_recorded(y), eta, aux)

    def log_tails(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> tuple[Array, Array]:
        return tails_of_hazard(eta + np.log(self._summed(self.baseline.cumulative(y), aux)))

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self._hazard_score(y, eta, aux) + self.survival_score(self._as_recorded(y), eta, aux)

    def survival_score(self, y: Array, eta: Array, aux: Any) -> Array:
        return -self.cumulative_hazard(y, eta, aux)

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        hazards = self.baseline.of_events(y)
        shares = self._slopes(hazards, aux) / self._summed(hazards, aux) * self._hazard_score(y, eta, aux)
        return tuple((shares + self.survival_parameter_scores(self._as_recorded(y), eta, aux))[:, None])

    def survival_parameter_scores(self, y: Array, eta: Array, aux: Any) -> Array:
        return -np.exp(eta) * self._slopes(self.baseline.cumulative(y), aux)

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return np.ones_like(eta)

    # Short cuts for rows that are followed from an entry, and are censored only from the right.

    def _expected(self, record: Record, eta: Array, aux: Any) -> Array:
        """Each row's cumulative hazard while it is at risk."""
        return np.exp(eta) * self._summed(self.baseline.between(record.least, record.lower), aux)

    def followed_log_likelihood(self, block: Block, eta: Array, aux: Any) -> Array:
        record, events = block.given, ~block.given.censored
        if not self.baseline.ties:  # The log hazard is then linear in η, and the heights are found only once.
            heights, counted = self._heights(aux), block.weights * events
            of_events = (eta[0] + np.log(heights.summed(self.baseline.hazards(block.y)))) @ counted
            at_risk = heights.summed(self.baseline.between(record.least, record.lower))
            return of_events - (np.exp(eta[0]) * at_risk) @ block.weights
        of_events = (
            self.log_hazard(block.y[events], eta[..., events], all_in_rows(aux, events))[0] @ block.weights[events]
        )
        return of_events - self._expected(block.given, eta, aux)[0] @ block.weights

    def followed_information(self, record: Record, eta: Array, aux: Any) -> Array:
        """The observed information in the linear predictor."""
        expected = self._expected(record, eta, aux)
        if not self.baseline.ties:
            return expected
        at_once = self._at_once(record.lower, eta, aux)
        return expected - np.where(record.censored, 0, (1 - 1 / exprel(at_once)) / exprel(-at_once))

    def joint_information_ratios(self, record: Record, aux: Any) -> Array:
        """The information in the linear predictor and the shape's coefficients, as multiples of that in the first.

        The log hazard is nearly linear in them all, so these are moments of the shapes over the time at risk.
        """
        shapes = np.vstack([np.ones(self.baseline.size), self.baseline.shape_matrix])
        products = (shapes[:, None] * shapes).reshape(-1, self.baseline.size)
        sums = self._heights(aux).weighted(self.baseline.between(record.least, record.lower), products)
        return (sums / np.where(sums[0] > 0, sums[0], 1)).reshape(len(shapes), len(shapes), *sums.shape[1:])

    # Predictions.

    def _moments(self, power: int, times: Sequence[float], eta: Array, aux: Any) -> Array:
        """E[min(Y, time)^power] along the first axis: for the first power, or the second with no limit on the time."""
        risk, last, heights, total = np.exp(eta), self.baseline.last, self._heights(aux), np.zeros(eta.shape)
        found = {0.0: total.copy()}
        for since, time in pairwise(sorted({0.0, *times})):
            nodes, weights = self.baseline.quadrature(since, time)
            weights, splines = weights * power * nodes ** (power - 1), self.baseline.cumulative(nodes)
            for weight, at_node in zip(*_merged(weights, splines), strict=True):
                total += weight * np.exp(risk * -heights.by_row(heights.values @ at_node))
            found[time] = total.copy()
            if time > last:
                rate = risk * heights.by_row(heights.values[..., -1])
                reached = np.exp(-self.cumulative_hazard(np.array([last]), eta, aux))
                found[time] += (
                    reached / rate * (-np.expm1(-rate * (time - last)) if power == 1 else 2 * (last + 1 / rate))
                )
        return np.concatenate([found[time] for time in times])

    def restricted_means(self, times: Sequence[float], eta: Array, aux: Any) -> Array:
        return self._moments(1, times, eta, aux)

    def restricted_mean(self, time: float, eta: Array, aux: Any) -> Array:
        return self._moments(1, [time], eta, aux)

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return self._moments(1, [np.inf], eta, aux)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        slope = (self.mean(eta + STEP, aux) - self.mean(eta - STEP, aux)) / (2 * STEP)
        return lambda change: slope * change

    def outcome_variance(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self._moments(2, [np.inf], eta, aux) - self.mean(eta, aux) ** 2

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return self.outcome_variance(np.log(mu), aux)

    def median(self, eta: Array, aux: Any) -> Array:
        return self.baseline.inverse(np.log(2) * np.exp(-eta), self._heights(aux).of_each_row)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return -np.expm1(-self.cumulative_hazard(y, eta, aux))

    def cdf_below(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.cdf(self.baseline.ties.around(y)[0], eta, aux)

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return self.baseline.inverse(rng.exponential(np.exp(-eta)), self._heights(aux).of_each_row)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        baseline, ties = self.baseline, self.baseline.ties

        def hazards(y: Any, eta: Any, *weights: Any) -> list[Any]:
            """The hazard, and its integral."""
            pairs = zip(weights, baseline.shape_matrix, strict=True)
            heights = pm.math.exp(sum(w.log()[..., None] * shape for w, shape in pairs)) * np.array(baseline.level)
            return [eta.exp() * (heights * splines).sum(axis=-1) for splines in baseline.pymc(y)]

        def logp(y: Any, *arguments: Any) -> Any:
            if not ties:
                hazard, cumulative = hazards(y, *arguments)
                return pm.math.log(hazard) - cumulative
            start, end = ties.pymc_around(y)
            (hazard, before), (_, after) = hazards(start, *arguments), hazards(end, *arguments)
            at_once = pm.math.where(start < end, after - before, 1)  # The 1 is unused, and keeps the gradient finite.
            return pm.math.where(start < end, pm.math.log1mexp(-at_once), pm.math.log(hazard)) - before

        def logcdf(y: Any, *arguments: Any) -> Any:
            cumulative = hazards(ties.pymc_reached(y) if ties else y, *arguments)[1]
            return pm.math.log1mexp(-pm.math.maximum(cumulative, LEAST_CUMULATIVE))

        def random(rng: np.random.Generator, eta: Array, *weights: Array) -> Array:
            return self.random(rng, eta, weights or np.ones(eta.shape))

        values = aux if isinstance(aux, tuple) else [aux] * len(self.extra_parameters)
        weights = {parameter.name: value for parameter, value in zip(self.extra_parameters, values, strict=True)}
        return CustomDistribution(logp, random, False, logcdf), {"eta": eta} | weights


def _merged(weights: Array, splines: Array) -> tuple[Array, Array]:
    """Fewer nodes for a mean. Those between two tied times have the same cumulative hazard, and are one."""
    if not len(weights):
        return weights, splines
    firsts = np.flatnonzero(np.diff(splines, axis=0, prepend=-1).any(axis=1))
    firsts = firsts[:: len(firsts) // MOST_NODES + 1]
    totals = np.add.reduceat(weights, firsts)
    return totals, np.add.reduceat(weights[:, None] * splines, firsts) / np.where(totals > 0, totals, 1)[:, None]


def baselines_of(family: General) -> tuple[Baseline, ...]:
    """One for each cause, or none if the family has a formula for its hazard."""
    return getattr(family.distribution, "baselines", ())


def last_time_of(family: General) -> float:
    """The latest time of which a family can say anything."""
    return min((baseline.last for baseline in baselines_of(family)), default=np.inf)


def ties_of(family: General) -> Ties:
    """The times at which a family's events have probabilities, and not densities."""
    distribution = family.distribution
    return distribution.baseline.ties if isinstance(distribution, ProportionalHazards) else Ties()
