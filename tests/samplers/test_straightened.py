"""Truncated responses that look exponential, whose posterior runs far along a curve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayesglm as bg
from bayesglm.compute.threads import numerics
from bayesglm.posterior.bend import precise_mode
from bayesglm.posterior.search import regions
from bayesglm.samplers.coordinates.straightened import Straightened
from tests.quadrature import PROBS, assert_quantiles
from tests.samplers.test_hidden_mass import failed, only_from

Y = np.random.default_rng(2).gamma(1.3, size=150)


def exact_quantiles(y, of_mean, of_sigma):
    """For a normal truncated at 0. The grid is in sigma and mean / sigma², in which the curve is straight."""
    sigma, slope = np.meshgrid(np.geomspace(0.5, 300, 500), np.linspace(-1.3, 1.5, 600))
    mean = slope * sigma**2
    squares = np.sum(y**2) - 2 * mean * y.sum() + len(y) * mean**2
    likelihood = -squares / (2 * sigma**2) - len(y) * (np.log(sigma) + special.log_ndtr(mean / sigma))
    masses = special.softmax(likelihood + of_mean.logpdf(mean) + of_sigma.logpdf(sigma) + 3 * np.log(sigma))
    return [np.quantile(values, PROBS, weights=masses, method="inverted_cdf") for values in (mean, sigma)]


@pytest.fixture(scope="module")
def model():
    priors = {"prior_intercept": bg.Cauchy(0, 10), "prior_aux": bg.HalfCauchy(5)}
    return bg.Model("truncated(y, lower=1) ~ 1", {"y": np.exp(Y)}, family="lognormal", **priors)


@pytest.mark.parametrize("sampler", ["auto", "hmc"])
def test_the_draws_follow_the_curve(model, sampler):
    fit = model.fit(seed=1, sampler=sampler)
    of_mean, of_sigma = exact_quantiles(Y, stats.cauchy(0, 10), stats.halfcauchy(0, 5))
    assert_quantiles(fit, "Intercept", of_mean)
    assert_quantiles(fit, "sigma", of_sigma)


def test_draws_that_stop_short_fail_the_check(model):
    fit = model.fit(seed=1)
    assert fit.check().passed
    sigma = fit.idata.posterior["sigma"]
    assert "reach" in failed(only_from(fit, sigma < sigma.quantile(0.955)))


def test_the_map_has_its_stated_inverse_jacobian_and_gradient():
    x = np.random.default_rng(0).normal(size=len(Y))
    spec = bg.Model("truncated(y, lower=0) ~ x", {"y": Y, "x": x})._spec
    with numerics():
        warp = Straightened(regions(spec)[0].bend)
    y, steps = 2 * np.random.default_rng(1).normal(size=(20, 3)), 1e-6 * np.eye(3)[:, None]
    assert_allclose(warp.backward(warp.forward(y)), y, atol=1e-8)
    jacobians = np.moveaxis(warp.forward(y + steps) - warp.forward(y - steps), 0, 1) / 2e-6
    assert np.ptp(np.linalg.slogdet(jacobians)[1] - warp.log_jacobian(y)) < 1e-5
    of_log_jacobian = (warp.log_jacobian(y + steps) - warp.log_jacobian(y - steps)).T / 2e-6
    assert_allclose(warp.chain_rule(y, np.ones(y.shape)), jacobians.sum(axis=2) + of_log_jacobian, atol=1e-5)


def test_a_mode_on_a_curve_among_the_coefficients_is_found_precisely():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=24), "y": rng.gamma(1.1, size=24)}
    spec = bg.Model(["truncated(y, lower=0) ~ 1", "sigma ~ x"], data)._spec
    with numerics():
        start = regions(spec)[0].mode
        found = precise_mode(spec.density, start.theta, start.b).point
        best = optimize.minimize(
            lambda b: -spec.density.log_density(b[None])[0], start.b, method="Nelder-Mead", tol=1e-10
        )
    assert_allclose(found, best.x, atol=1e-4)
