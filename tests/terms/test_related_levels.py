"""The engine knows a term only by its precision. Here a group's levels are given one that relates them, in a chain."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special, stats

import bayesglm as bg
from bayesglm.linalg.entries import Penalties
from bayesglm.terms.group import GroupTerm
from bayesglm.terms.normal import NormalPrior, Weights
from tests.quadrature import assert_quantiles, quantiles_of

LEVELS = 12
DIFFERENCES = np.diff(np.eye(LEVELS), axis=0)
ROUGHNESS = DIFFERENCES.T @ DIFFERENCES
VALUES, VECTORS = np.linalg.eigh(ROUGHNESS)


@dataclass(frozen=True)
class Chain(NormalPrior):
    """Q = I + `ROUGHNESS` / sd²."""

    @property
    def penalties(self):
        left, right = np.nonzero(np.triu(ROUGHNESS))
        rough = Penalties(left, right, ROUGHNESS[left, right], np.ones(len(left), int))
        return Penalties(*map(np.concatenate, zip(Penalties.diagonal(np.zeros(LEVELS, int)), rough, strict=True)))

    def weights(self, theta):
        of_roughness = np.exp(-2 * theta)
        spectrum = 1 + of_roughness * np.maximum(VALUES, 0)

        def chain_rule(in_weights):
            return -2 * of_roughness * in_weights[..., 1:] - np.sum(1 - 1 / spectrum, axis=-1, keepdims=True)

        values = np.concatenate([0 * theta + 1, of_roughness], axis=-1)
        return Weights(values, np.log(spectrum).sum(axis=-1) / 2, chain_rule)

    def _power(self, theta, values, power):
        return (values @ VECTORS * (1 + np.exp(-2 * theta) * np.maximum(VALUES, 0)) ** power) @ VECTORS.T

    def coefficients(self, theta, z):
        return self._power(theta, z, -0.5)

    def standardised(self, theta, coefficients):
        return self._power(theta, coefficients, 0.5)


@pytest.mark.parametrize("sampler", ["independence", "hmc"])
def test_levels_in_a_chain_have_the_posterior_that_dense_algebra_gives(sampler, monkeypatch):
    monkeypatch.setattr(GroupTerm, "normal", Chain())
    rng, g = np.random.default_rng(0), np.repeat(np.arange(LEVELS), 2)
    y = np.sin(g / 2) + 0.5 * rng.normal(size=len(g))
    priors = {"prior_intercept": bg.Normal(0, 1), "prior_group": bg.Exponential(1), "prior_aux": bg.Fixed(0.5)}
    fit = bg.Model("y ~ 1 + (1 | g)", {"y": y, "g": g}, **priors).fit(seed=1, sampler=sampler)

    sds = np.geomspace(0.01, 15, 400)
    of_levels = np.linalg.inv(np.eye(LEVELS) + ROUGHNESS / sds[:, None, None] ** 2)
    covariances = of_levels[:, g][:, :, g] + 1 + 0.25 * np.eye(len(g))
    log_density = np.array([stats.multivariate_normal(cov=own).logpdf(y) for own in covariances]) - sds
    assert_quantiles(fit, "sd_g[Intercept]", quantiles_of(sds, log_density))

    given_sd = np.matvec(of_levels[:, :, g], np.linalg.solve(covariances, y))
    effects = fit.idata.posterior["r_g"].to_numpy().reshape(-1, LEVELS)
    errors = effects.std(axis=0) / np.sqrt(fit.summary()["ess_bulk"].min())
    assert np.all(np.abs(effects.mean(axis=0) - special.softmax(log_density + np.log(sds)) @ given_sd) < 4.5 * errors)
