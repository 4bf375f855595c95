"""Normal models by dense algebra, which is the other route for these tests."""

import numpy as np
from scipy import special, stats

import bayesglm as bg

# With these, and no centring, the covariance of the responses has XXᵀ added to it.
STANDARD = {"prior_intercept": bg.Normal(0, 1), "center": False}


def log_density(y, covariances):
    covariances, y = np.asarray(covariances), np.asarray(y)
    solved = np.linalg.solve(covariances, y)
    return -(np.linalg.slogdet(covariances)[1] + solved @ y) / 2


def marginal(log_densities, axis):
    return special.logsumexp(np.moveaxis(log_densities, axis, 0).reshape(log_densities.shape[axis], -1), axis=1)


def given(covariance, y):
    """The mean and covariance of the later variables, given that the first are `y`."""
    n = len(y)
    slopes = np.linalg.solve(covariance[:n, :n], covariance[:n, n:]).T
    return slopes @ y, covariance[n:, n:] - slopes @ covariance[:n, n:]


def assert_normal(draws, mean, covariance):
    """Independent draws, by each mean and each covariance. An effective size of half of them is allowed for."""
    draws = np.asarray(draws).reshape(-1, len(mean))
    sds, count = np.sqrt(np.diag(covariance)), len(draws) / 2
    limit = stats.norm.isf(1e-4 / len(mean) ** 2)
    assert np.max(np.abs(draws.mean(axis=0) - mean) / sds) < limit / np.sqrt(count)
    errors = np.sqrt((np.outer(sds, sds) ** 2 + covariance**2) / count)
    assert np.max(np.abs(np.cov(draws.T) - covariance) / errors) < limit


def autoregression(rho, times, series=0):
    series = np.broadcast_to(series, len(times))
    return np.equal.outer(series, series) * rho ** np.abs(np.subtract.outer(times, times))


def drawn(rng, covariance):
    return np.linalg.cholesky(covariance) @ rng.normal(size=len(covariance))
