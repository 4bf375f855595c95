"""The sampler that integrates one group's effects out, against quadrature and Hamiltonian Monte Carlo."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_array_less
from scipy import special, stats

import bayesglm as bg
from bayesglm.compute.blocks import Block
from bayesglm.posterior.search import regions
from bayesglm.samplers import pseudo_marginal
from bayesglm.samplers.diagnostics import mean_error
from bayesglm.samplers.funnel import Funnel
from bayesglm.samplers.lattice import nodes_and_log_weights, uniforms_seeded_by
from tests.quadrature import assert_matches_grid
from tests.simulate import assert_same_posterior, simulate

NAME = "pseudo-marginal independence"
Z = np.linspace(-7, 7, 281)  # a level's standardised effect, for sums that stand for integrals


def sampler_of(fit):
    return fit.idata.posterior.attrs["sampler"]


@pytest.mark.parametrize(("dim", "count"), [(1, 2), (1, 5), (2, 8), (3, 19)])
def test_a_shifted_lattice_is_unbiased_for_a_hump_that_is_off_centre(dim, count):
    points = np.random.default_rng(0).normal(size=(20_000, 2))
    u, log_weights = nodes_and_log_weights(count, uniforms_seeded_by(points, np.uint64(1), dim)[:, None])
    estimates = np.exp(stats.norm.logpdf(u, 0.8, 0.5).sum(axis=0) + log_weights).sum(axis=1)
    assert abs(estimates.mean() - 1) < 4.5 * estimates.std() / np.sqrt(len(points))


def test_a_point_s_uniforms_are_its_own_and_survive_rounding():
    points = 1 + 1e-6 * np.arange(20_000)[:, None]
    uniforms = uniforms_seeded_by(points, np.uint64(7), 3)
    assert stats.kstest(uniforms.ravel(), "uniform").pvalue > 1e-4
    neighbours = np.corrcoef(np.vstack([uniforms[:, 1:], uniforms[:, :-1]]))
    assert_allclose(neighbours, np.eye(6), atol=4.5 / np.sqrt(len(points)))
    assert_array_equal(uniforms_seeded_by(np.nextafter(points[:50], 2), np.uint64(7), 3), uniforms[:, :50])


def test_the_funnel_inverts_and_has_the_jacobian_of_its_differences():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(500, 4))
    points[:, :2] *= np.exp(points[:, 2:] / 2)
    funnel, y = Funnel.fitted(points, np.full(500, 1 / 500), 2, np.array([2, 3])), points[0]
    assert funnel.growth.max() > 0.1
    assert_allclose(funnel.backward(funnel.forward(points)), points, atol=1e-10)
    slopes = (funnel.forward(y + 1e-6 * np.eye(4)) - funnel.forward(y - 1e-6 * np.eye(4))) / 2e-6
    assert_allclose(funnel.log_jacobian(y), np.linalg.slogdet(slopes)[1], atol=1e-7)


@pytest.mark.parametrize("trials", [3, 10**7])
def test_the_quick_logistic_rows_keep_six_decimals(trials):
    eta, y = np.linspace(-300, 300, 6000).reshape(1, -1, 2), np.array([0.0, 2.0])
    block = Block(np.ones((2, 1)), y, np.ones(2), np.full(2, trials, float), np.zeros(2))
    expected = y * special.log_expit(eta) + (trials - y) * special.log_expit(-eta)
    assert_allclose(bg.families.Binomial().row_log_likelihood(block, eta, None), expected, rtol=1e-12, atol=1e-6)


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


@pytest.mark.parametrize("noisy", [False, True])
def test_tiny_levels_with_a_large_sd_match_quadrature_and_so_do_their_effects(noisy, monkeypatch):
    if noisy:  # Too few nodes must cost only speed.
        monkeypatch.setattr(pseudo_marginal, "NODE_COUNTS", ((4,),))
    fit = pairs_model(bg.Exponential(1 / 4)).fit(seed=1, sampler="independence" if noisy else "auto")
    assert sampler_of(fit) == NAME
    grids = np.linspace(-8, 12, 101), np.geomspace(0.5, 45, 121)
    assert_matches_grid(fit, ["Intercept", "sd_g[Intercept]"], grids, pairs_log_density)

    intercept, sd = np.meshgrid(*grids, indexing="ij")
    mass, terms = special.softmax(pairs_log_density(intercept, sd) + np.log(sd)), pair_terms(intercept, sd)
    effects = fit.idata.posterior["r_g"].to_numpy()[:, :, [0, 14, 19], 0]
    for power in (1, 2):
        expected = np.sum(mass * sd**power * (terms @ Z**power) / terms.sum(axis=-1), axis=(1, 2))
        errors = mean_error(effects**power)
        assert_array_less(np.abs(np.mean(effects**power, axis=(0, 1)) - expected), 4.5 * errors)


def test_the_estimate_is_unbiased_far_from_where_its_nodes_were_tuned():
    spec, rng = pairs_model(bg.Exponential(1 / 4))._spec, np.random.default_rng(0)
    levels = pseudo_marginal.Levels(spec.density)
    target = replace(
        pseudo_marginal.PseudoMarginal(spec, rng, True)._around(regions(spec)[0], levels).unwarped, count=2
    )
    point = target.working.origin + 0.7
    nodes = levels.nodes(np.tile(point, (5000, 1)), target.working, 2, rng.random((1, 40, 5000)))
    estimates = np.exp(nodes.log_integrals()[[0, 14, 19]]) / np.sqrt(2 * np.pi)
    intercept = spec.layout.common.to_beta @ point[:1]
    expected = pair_terms(intercept[0], np.exp(point[1])).sum(axis=-1)
    assert_array_less(np.abs(estimates.mean(axis=1) - expected), 4.5 * estimates.std(axis=1) / np.sqrt(5000))


def test_a_plateau_near_an_sd_of_zero_gets_its_share():
    y = np.array([1, 3, 4, 6, 9, 14])
    priors = {"prior_intercept": bg.Normal(0, 3), "prior_group": bg.Gamma(0.1, 0.1)}
    model = bg.Model("y ~ 1 + (1 | g)", {"y": y, "g": np.arange(6)}, family="poisson", **priors)
    assert len(regions(model._spec)) > 1
    fit = model.fit(seed=1, sampler="independence")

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
        ("gamma", "inverse", "(1 | site)"),
        ("categorical", "softmax", "(1 | site)"),
        ("poisson", "log", "(1 + x | site)"),
    ],
)
def test_it_agrees_with_hmc_on_every_variable(family, link, term):
    data, options = simulate(family, link, n=90, site_effects=np.linspace(-0.45, 0.45, 9))
    model = bg.Model(f"y ~ x + {term}", data, weights="w", **options)
    ours, theirs = model.fit(seed=1, sampler="independence"), model.fit(seed=2, sampler="hmc")
    assert sampler_of(ours) == NAME
    for name in {"beta", "shape", "sd_site", "cor_site", "r_site"} & set(ours.idata.posterior):
        assert_same_posterior(ours.idata.posterior[name], theirs.idata.posterior[name])


def test_a_seed_fixes_the_draws_whatever_the_threads(monkeypatch):
    draws = []
    for threads in "13":
        monkeypatch.setenv("BAYESGLM_THREADS", threads)
        draws.append(pairs_model(bg.Exponential(1)).fit(seed=1).idata.posterior["r_g"])
    assert_array_equal(*draws)


def test_it_gives_way_to_many_coefficients_and_refuses_two_groups():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.poisson(3, 300), "f": np.arange(300) % 30, "g": np.arange(300) // 30})
    spec = bg.Model("y ~ C(f) + (1 | g)", data, family="poisson")._spec
    assert not list(pseudo_marginal.PseudoMarginal(spec, rng, forced=False).samplers(regions(spec), 4))
    with pytest.raises(bg.InputError, match="these group terms"):
        bg.Model("y ~ 1 + (1 | f) + (1 | g)", data, family="poisson").fit(sampler="independence")
