"""A dispersion with more columns than rows: a funnel, and under the inverse link a wall as well."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesglm as bg
from bayesglm.compute.threads import numerics
from bayesglm.samplers.coordinates.saturated import Saturated
from bayesglm.samplers.diagnostics import mean_error

pytestmark = pytest.mark.filterwarnings("ignore:Some columns are linearly dependent")

PRIOR = bg.Normal(0.4, 0.7)
MEANS = {"log": np.exp, "inverse": np.reciprocal}


def model_of(X, y, link, **options):
    return bg.Model.from_arrays(X, y, intercept=False, family="gamma", link=link, prior=PRIOR, **options)


@pytest.mark.parametrize("link", MEANS)
def test_the_posterior_is_that_of_quadrature(link):
    """The rows are orthogonal, so their linear predictors are independent given the shape: one integral each."""
    rng = np.random.default_rng(0)
    X, y = np.linalg.qr(rng.normal(size=(20, 8)))[0].T, rng.gamma(3, 0.4, 8)
    posterior = model_of(X, y, link, prior_aux=bg.LogNormal(1.5, 1.5)).fit(seed=1).idata.posterior
    assert posterior.attrs["sampler"] == "hmc"

    log_shape, log_mean = np.linspace(-4, 10, 141), np.log(y)[:, None] + np.sinh(np.linspace(-9, 9, 1201)) / 400
    shape, eta = np.exp(log_shape)[:, None, None], log_mean if link == "log" else np.exp(-log_mean)
    prior = stats.norm.pdf(eta, PRIOR.loc * X.sum(axis=1, keepdims=True), PRIOR.scale)
    mass = stats.gamma.pdf(y[:, None], shape, scale=MEANS[link](eta) / shape) * prior * np.abs(np.gradient(eta, axis=1))
    weights = special.softmax(np.log(mass.sum(axis=2)).sum(axis=1) + stats.norm.logpdf(log_shape, 1.5, 1.5))
    mass /= mass.sum(axis=2, keepdims=True)
    for power in (1, 2):
        expected = np.append(weights @ log_shape**power, weights @ np.sum(mass * eta**power, axis=2))
        draws = np.dstack([np.log(posterior["shape"]), posterior["beta"].to_numpy() @ X.T]) ** power
        assert np.all(np.abs(draws.mean(axis=(0, 1)) - expected) < 4 * mean_error(draws))


@pytest.mark.parametrize("link", MEANS)
@numerics()
def test_the_density_has_the_maps_jacobian_and_its_own_gradient(link):
    rng = np.random.default_rng(0)
    spec = model_of(rng.normal(size=(5, 7)), rng.gamma(3, 0.4, 5), link, offset=rng.random(5))._spec
    target, point, steps = Saturated(spec, np.ones(1)), rng.normal(size=(1, 8)), 1e-5 * np.eye(8)

    def derivative(function):
        return (function(point + steps) - function(point - steps)) / 2e-5

    value, gradient = target.value_and_gradient(point)
    log_jacobian = np.linalg.slogdet(derivative(target.forward))[1]
    differences = value - spec.density.log_density(target.forward(point))
    constant = np.linalg.slogdet(target._to_scaled)[1]
    assert_allclose(differences + constant, log_jacobian, atol=1e-6)
    assert_allclose(gradient[0], derivative(target.log_density), atol=1e-6)
    assert_allclose(target.backward(target.forward(point)), point, atol=1e-9)


@pytest.mark.parametrize(("family", "variance"), [("gamma", 4), ("inverse_gaussian", 8)])
@pytest.mark.parametrize("link", MEANS)
def test_a_huge_shape_gives_the_normal_limit_and_not_rounding(family, variance, link):
    shape, family = 1e16, bg.Model("y ~ 1", {"y": [1, 2, 4]}, family=family, link=link).family
    sd = np.sqrt(variance / shape)
    y, eta = 2 + sd * np.array([-2, 0, 1]), family.link.link(np.full(3, 2.0))
    assert_allclose(family.log_density(y, eta, shape), stats.norm.logpdf(y, 2, sd), atol=1e-6)
