"""The PyMC form of a censored or truncated response, from PyMC's own densities and distribution functions."""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.record import Record
from .custom_pymc import DerivedDistribution

MOST_COUNT_SUMMED = 500  # Up to this bound, counts are summed: that works for any family, and has a cheap gradient.


def partly_observed(distribution: Any, names: list[str], record: Record, discrete: bool) -> DerivedDistribution:
    """`names` are those of the distribution's arguments. PyMC's draws from it are neither censored nor truncated."""
    import pymc as pm
    import pytensor.tensor as pt

    def logp(y: Any, *values: Any) -> Any:
        def of(rows: Array) -> Any:
            own = (value if all(value.type.broadcastable) else value[rows] for value in values)
            return distribution.dist(**dict(zip(names, own, strict=True)))

        total = pt.zeros(len(record.lower))
        if len(rows := np.flatnonzero(~record.censored)):
            total = total[rows].inc(pm.logp(of(rows), y[rows]))
        parts = (1, record.censored, record.lower, record.upper), (-1, record.truncated, record.least, record.most)
        for sign, chosen, lower, upper in parts:
            bounded = np.isfinite(lower) + 2 * np.isfinite(upper)
            for kind in np.unique(bounded[chosen & (bounded > 0)]):
                rows = np.flatnonzero(chosen & (bounded == kind))
                total = total[rows].inc(sign * _log_between(of(rows), lower[rows], upper[rows], discrete))
        return total

    return DerivedDistribution(distribution, names, logp)


def _log_between(variable: Any, lower: Array, upper: Array, discrete: bool) -> Any:
    """Either bound is infinite in all these rows, or in none."""
    import pymc as pm

    open_below, open_above = np.isinf(lower[0]), np.isinf(upper[0])
    if discrete and np.max(lower if open_above else upper) <= MOST_COUNT_SUMMED:
        if not open_above:
            return _log_sum(variable, lower, upper)
        return pm.math.log1mexp(_log_sum(variable, np.zeros(len(lower)), lower - 1))
    if open_below:
        return pm.logcdf(variable, upper)
    above_lower = pm.logccdf(variable, lower - discrete)
    return above_lower if open_above else above_lower + pm.math.log1mexp(pm.logccdf(variable, upper) - above_lower)


def _log_sum(variable: Any, lower: Array, upper: Array) -> Any:
    import pymc as pm

    counts = np.arange(int(upper.max()) + 1)[:, None]
    log_masses = pm.logp(variable, np.minimum(counts, upper).astype(np.int64))
    return pm.math.logsumexp(
        log_masses + np.where((lower <= counts) & (counts <= upper), 0, -np.inf), axis=0, keepdims=False
    )
