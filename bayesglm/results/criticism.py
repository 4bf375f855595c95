"""Posterior predictive checks, and sensitivity to the priors."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..families.abilities import atoms_of
from ..posterior.specification import Specification
from .correlated import Given, conditioned
from .fitted import Fitted, parameters
from .moments import with_existing_moments
from .proportionality import proportionality
from .replicates import density, fills_in_copies, replicates, to_simulate, unsimulated_extreme
from .summary import describe
from .survival import each_cause, event_counts
from .weighting import refuse_if_adjusted

SENSITIVE = 0.05  # ArviZ's threshold for its measure of sensitivity
POWERS = (1 / 1.01, 1.01)  # to which a prior or likelihood is raised; so near to 1 that the draws need only reweighting
FLAT = 1e-9  # A log density that varies by less over the draws is constant but for rounding.


def predictive_check(fitted: Fitted, frame: pd.DataFrame, prob: float, rng: np.random.Generator) -> pd.DataFrame:
    if "event" in fitted.regression.formula.observed:
        return pd.concat([_of_events(own, cause, frame, prob, rng) for cause, own in each_cause(fitted).items()])
    fitted, frame = to_simulate(fitted, frame)
    regression = fitted.regression
    origin = regression.block(frame.iloc[:1]).y[0]
    shares = {f"share of {level}": code for code, level in enumerate(regression.response.coded)}
    distribution = regression.family.distribution
    atoms = atoms_of(distribution) or [0] * distribution.discrete
    shares = shares or {f"share of {'ones' if atom else 'zeros'}": int(atom) for atom in atoms}
    censored = ["share censored"] if any(role in regression.formula.observed for role in ("floor", "ceiling")) else []

    def sums(piece: Block, eta: Array, y: Array, rng: np.random.Generator) -> Array:
        count = np.full(len(y), piece.weights.sum())
        hits = (_hits(fitted, piece, eta, y, code, rng) for code in shares.values())
        at_limits = [((y <= piece.given.floor) | (y >= piece.given.ceiling)) @ piece.weights] if censored else []
        powers = _power_sums(fitted, piece, eta, y, origin)
        return np.array([y.min(axis=1), y.max(axis=1), count, *powers, *hits, *at_limits])

    def merge(a: Array, b: Array) -> Array:
        (low, high, *totals), (other_low, other_high, *other_totals) = a, b
        return np.vstack([np.minimum(low, other_low), np.maximum(high, other_high), np.add(totals, other_totals)])

    low, high, count, first, second, *hits = reduce(merge, replicates(fitted, frame, sums, rng))
    statistics = {}
    if not regression.response.classes:
        if count[0] > len(frame) and fills_in_copies(regression):
            low[1:], high[1:] = [unsimulated_extreme(fitted, frame, (low[1:], high[1:]), side, rng) for side in (-1, 1)]
        sd = np.sqrt((second - first**2 / count) / np.maximum(count - 1, 1))
        statistics = {"mean": origin + first / count, "sd": sd, "min": low, "max": high}
    statistics |= {name: hit / count for name, hit in zip([*shares, *censored], hits, strict=True)}
    return _against_simulations(list(statistics), np.array(list(statistics.values())).T, prob)


def _of_events(fitted: Fitted, cause: Any, frame: pd.DataFrame, prob: float, rng: np.random.Generator) -> pd.DataFrame:
    counts = _against_simulations(*event_counts(fitted, frame, rng), prob)
    table = pd.concat([counts, proportionality(fitted, frame, prob)]).rename_axis("statistic")
    return table if cause is None else table.rename(lambda name: f"{cause}: {name}")


def _against_simulations(names: list[str], values: Array, prob: float) -> pd.DataFrame:
    """The first row of `values` is of the data."""
    observed, simulated = values[0], values[1:]
    table = describe(simulated, pd.Index(names, name="statistic"), prob)
    table = with_existing_moments(table, simulated, suspect=True)[["mean", "lower", "upper"]]
    table.insert(0, "observed", observed)
    above = np.where(simulated == observed, 0.5, simulated > observed)  # A tie counts as a half.
    return table.assign(p=above.mean(axis=0))


def _hits(fitted: Fitted, piece: Block, eta: Array, y: Array, value: int, rng: np.random.Generator) -> Array:
    """How many copies have this value, in each data set. Among those not simulated, the number is binomial."""
    hits = (y == value) @ piece.weights
    if fills_in_copies(fitted.regression) and (others := piece.weights.astype(np.int64) - 1).any():
        chance = np.minimum(density(fitted, piece, eta, np.full(len(piece), float(value))), 1)
        hits[1:] = ((y[1:] == value) + rng.binomial(others, chance)).sum(axis=1)
    return hits


def _power_sums(fitted: Fitted, piece: Block, eta: Array, y: Array, origin: float) -> Array:
    """The sums over all copies of y − origin and of its square, in each data set.

    Where one simulated value f stands for w copies, w E[f] + √w (f − E[f]) has the mean and variance of their sum.
    """
    family, w = fitted.regression.family, piece.weights
    powers = np.array([y - origin, (y - origin) ** 2])
    sums = powers @ w
    if (w > 1).any() and fills_in_copies(fitted.regression) and not fitted.regression.response.classes:
        centre = piece.trials * family.mean(eta, fitted.aux)[0] - origin
        variance = family.outcome_variance(eta, fitted.aux, piece.trials)[0]
        filled = powers[:, 1:] @ np.sqrt(w) + np.array([centre, centre**2 + variance]) @ (w - np.sqrt(w))
        sums[:, 1:] = np.where(np.isfinite(variance).all(axis=1), filled, sums[:, 1:])  # Heavy tails have no such rule.
    return sums


def sensitivity(spec: Specification, fitted: Fitted, frame: pd.DataFrame, posterior: xr.Dataset) -> pd.DataFrame:
    """Power-scaling (Kallioinen, Paananen, Bürkner and Vehtari 2024), with ArviZ's measure and threshold."""
    from arviz_stats.base import array_stats

    refuse_if_adjusted(spec.regression, "sensitivity()")
    draws, index = parameters(spec.description, posterior)
    log_prior = spec.layout.stated_log_prior(posterior).ravel()
    fitted = conditioned(fitted, Given.EARLIER)
    parts = fitted.map(frame, lambda piece, eta, _: fitted.log_likelihood(piece, eta) @ piece.weights, response=True)
    log_likelihood = sum(parts)

    def measure(component: Array) -> Array:
        if np.ptp(component) < FLAT:
            return np.zeros(len(index))
        weights = (
            softmax(array_stats.power_scale_lw(component, alpha=alpha)).reshape(draws.shape[:2]) for alpha in POWERS
        )
        return array_stats.power_scale_sense(*np.broadcast_arrays(np.moveaxis(draws, -1, 0), *weights), *POWERS)

    prior, likelihood = measure(log_prior), measure(np.asarray(log_likelihood))
    conflict = np.where(likelihood >= SENSITIVE, "prior and data conflict", "strong prior, weak data")
    diagnosis = np.where(prior >= SENSITIVE, conflict, "")
    return pd.DataFrame({"prior": prior, "likelihood": likelihood, "diagnosis": diagnosis}, index)
