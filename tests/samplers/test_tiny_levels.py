"""Levels with one or two rows, which are far from normal, against quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_array_less
from scipy import special, stats

import bayesglm as bg
from bayesglm.posterior.search import regions
from bayesglm.samplers.diagnostics import mean_error
from tests.quadrature import assert_matches_grid
from tests.simulate import assert_same_posterior, simulate

Z = np.linspace(-7, 7, 281)  # a level's standardised effect, for sums that stand for integrals


def pairs_model(prior_group):
    """Forty levels of two Bernoulli rows, of which nearly all agree. The sd is about 6."""
    successes = np.repeat([0, 1, 2], [14, 5, 21])
    data = {"y": (successes[:, None] > np.arange(2)).ravel().astype(int), "g": np.repeat(np.arange(40), 2)}
    priors = {"prior_intercept": bg.Normal(0, 3), "prior_group": prior_group}
    return bg.Model("y ~ 1 + (1 | g)", data, family="bernoulli", **priors)


def pair_terms(intercept, sd):
    """The joint probability of Z and of 0, 1 and 2 successes, on a new first axis."""
    p = special.expit(intercept[..., None] + sd[..., None] * Z)
    return np.array([(1 - p) ** 2, p * (1 - p), p**2]) * special.softmax(-(Z**2) / 2)


def pairs_log_density(intercept, sd):
    likelihood = np.tensordot([14, 5, 21], np.log(pair_terms(intercept, sd).sum(axis=-1)), 1)
    return likelihood + stats.norm.logpdf(intercept, 0, 3) - sd / 4


def test_tiny_levels_with_a_large_sd_match_quadrature_and_so_do_their_effects():
    fit = pairs_model(bg.Exponential(1 / 4)).fit(seed=1)
    grids = np.linspace(-8, 12, 101), np.geomspace(0.5, 45, 121)
    assert_matches_grid(fit, ["Intercept", "sd_g[Intercept]"], grids, pairs_log_density)

    intercept, sd = np.meshgrid(*grids, indexing="ij")
    mass, terms = special.softmax(pairs_log_density(intercept, sd) + np.log(sd)), pair_terms(intercept, sd)
    effects = fit.idata.posterior["r_g"].to_numpy()[:, :, [0, 14, 19], 0]
    for power in (1, 2):
        expected = np.sum(mass * sd**power * (terms @ Z**power) / terms.sum(axis=-1), axis=(1, 2))
        errors = mean_error(effects**power)
        assert_array_less(np.abs(np.mean(effects**power, axis=(0, 1)) - expected), 4.5 * errors)


def test_a_plateau_near_an_sd_of_zero_gets_its_share():
    y = np.array([1, 3, 4, 6, 9, 14])
    priors = {"prior_intercept": bg.Normal(0, 3), "prior_group": bg.Gamma(0.1, 0.1)}
    model = bg.Model("y ~ 1 + (1 | g)", {"y": y, "g": np.arange(6)}, family="poisson", **priors)
    assert len(regions(model._spec)) > 1
    fit = model.fit(seed=1)

    def log_density(intercept, sd):
        mean = np.exp(intercept[..., None] + sd[..., None] * Z)
        levels = sum(np.log(stats.poisson.pmf(count, mean) @ stats.norm.pdf(Z)) for count in y)
        return levels + stats.norm.logpdf(intercept, 0, 3) + stats.gamma.logpdf(sd, 0.1, scale=10) + np.log(sd)

    log_sds = np.append(np.linspace(-120, -4.2, 60), np.linspace(-4, 2, 50))
    intercept, log_sd = np.meshgrid(np.linspace(-2, 5, 71), log_sds)
    mass = special.softmax(log_density(intercept, np.exp(log_sd)) + np.log(np.gradient(log_sds))[:, None]).sum(axis=1)
    for edge in (-10, -1, 0):
        below = (np.log(fit.idata.posterior["sd_g"].to_numpy()) < edge).astype(float)
        expected = np.interp(edge, log_sds, np.cumsum(mass) - mass / 2)
        assert abs(below.mean() - expected) < 4.5 * mean_error(below)[0]


@pytest.mark.parametrize(
    ("family", "link", "term"),
    [
        ("binomial", "probit", "(1 | site)"),
        ("negative_binomial", "log", "(1 | site)"),
        ("gamma", "log", "(1 | site)"),
        ("categorical", "softmax", "(1 | site)"),
        ("poisson", "log", "(1 + x | site)"),
    ],
)
def test_the_compiled_chains_agree_with_those_that_call_the_family(family, link, term):
    data, options = simulate(family, link, n=90, site_effects=np.linspace(-0.45, 0.45, 9))
    compiled, plain = (bg.Model(f"y ~ x + {term}", data, weights="w", **options) for _ in range(2))
    plain._spec.density.compiled_likelihood = None
    ours, theirs = compiled.fit(seed=1), plain.fit(seed=2, sampler="independence")
    for name in {"beta", "shape", "sd_site", "cor_site", "r_site"} & set(ours.idata.posterior):
        assert_same_posterior(ours.idata.posterior[name], theirs.idata.posterior[name])


def test_a_seed_fixes_the_draws_whatever_the_threads(monkeypatch):
    draws = []
    for threads in "13":
        monkeypatch.setenv("BAYESGLM_THREADS", threads)
        draws.append(pairs_model(bg.Exponential(1)).fit(seed=1).idata.posterior["r_g"])
    assert_array_equal(*draws)
