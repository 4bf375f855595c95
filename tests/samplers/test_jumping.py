"""Levels whose rows lie in clumps. Given the variances they are independent, so quadrature gives their posterior."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesglm as bg
from bayesglm.compute.threads import numerics
from bayesglm.posterior.search import regions
from bayesglm.samplers.diagnostics import mean_error
from tests.quadrature import assert_quantiles, quantiles_of
from tests.samplers.test_hidden_mass import failed, only_from

pytestmark = pytest.mark.filterwarnings("ignore:The posterior has more than one mode:bayesglm.DataWarning")

NU = 2
T = {"family": "student_t", "prior_aux": {"nu": bg.Fixed(NU), "sigma": bg.Exponential(1)}}
EFFECTS, SIGMAS, SDS = np.arange(-30, 30, 0.04), np.geomspace(0.08, 1.5, 40), np.geomspace(0.3, 30, 60)
GROUP_PRIORS = {
    "prior_intercept": bg.Normal(0, 1e-3),
    "prior_group": bg.Exponential(0.2),
}  # The intercept is all but 0.
TWO_CLUMPS = [-5, 5, -5.1, 5.1]


def levels(*clumped, count=10, each=4, sd=5, seed=0):
    """The first levels have the rows that are given."""
    rng = np.random.default_rng(seed)
    ys = [*clumped, *(sd * rng.normal(size=(count, 1)) + 0.3 * rng.standard_t(4, (count, each)))]
    data = pd.DataFrame([(g, y) for g, own in enumerate(ys) for y in own], columns=["g", "y"])
    return data.assign(x=rng.normal(size=len(data)), h=rng.integers(5, size=len(data)))


def exact(data, sds, sd_log_prior):
    """The log posterior on the grid of sigma and the sd, and there each level's chance of a positive effect."""
    by_row = stats.t.logpdf(data.y.to_numpy()[:, None, None], NU, EFFECTS, SIGMAS[:, None])
    likelihoods = np.exp([by_row[data.g == g].sum(axis=0) for g in data.g.unique()])
    prior = stats.norm.pdf(EFFECTS[:, None], 0, sds)
    whole, positive = likelihoods @ prior, likelihoods @ (prior * (EFFECTS[:, None] > 0))
    return np.log(whole).sum(axis=0) - SIGMAS[:, None] + sd_log_prior, positive / whole


def assert_matches(fit, data, clumped, sds, sd_log_prior):
    log_density, chances = exact(data, sds, sd_log_prior)
    masses = special.softmax(log_density + np.log(SIGMAS[:, None] * sds))
    is_positive = (fit.predict_draws({"g": np.arange(clumped)}).to_numpy() > 0).astype(float)
    is_positive = is_positive.reshape(fit.idata.posterior.sizes["chain"], -1, clumped)
    expected = np.sum(masses * chances[:clumped], axis=(1, 2))
    assert np.all(np.abs(is_positive.mean(axis=(0, 1)) - expected) < 4.5 * mean_error(is_positive))
    assert_quantiles(fit, "sigma", quantiles_of(SIGMAS, special.logsumexp(log_density, b=sds, axis=1)))
    return special.logsumexp(log_density, b=SIGMAS[:, None], axis=0)


CLUMPED = levels(TWO_CLUMPS, [-3, -3.2, 8, 8.6], [-9, -9.1, -9.3, -9.2, 2, 2.1, 2.2, 12, 12.1, 12.2, 12.3])


@pytest.fixture(scope="module")
def grouped():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bg.SamplingWarning)  # The run is short, and the tests allow for its errors.
        return bg.Model("y ~ (1 | g)", CLUMPED, **GROUP_PRIORS, **T).fit(seed=1, draws=250)


def test_levels_of_a_group_get_each_mode_in_its_share(grouped):
    of_sd = assert_matches(grouped, CLUMPED, 3, SDS, -0.2 * SDS)
    assert_quantiles(grouped, "sd_g[Intercept]", quantiles_of(SDS, of_sd))


def test_draws_that_miss_a_level_s_mode_fail_the_check(grouped):
    assert failed(grouped) <= {"convergence"}
    one_mode = only_from(grouped, grouped.predict_draws({"g": [0]}) > 0)
    reach = one_mode.check().table.loc["reach"]
    assert reach["status"] == "failed"
    assert 0.25 < reach["value"] <= 0.5  # It is a half, less what comes of selecting draws that favour their own mode.
    assert "other values of 'g', where another clump" in reach["note"]


def test_levels_of_a_factor_do_too():
    data = levels(TWO_CLUMPS, [-3, -3.2, 8, 8.6], count=6, each=8)
    fit = bg.Model("y ~ 0 + C(g)", data, prior=bg.Normal(0, 6), **T).fit(seed=1)
    assert_matches(fit, data, 2, np.array([6.0]), 0)


def test_a_far_level_is_either_an_effect_or_outliers():
    data = levels([9, 9.1], count=25, sd=1)
    fit = bg.Model("y ~ (1 | g)", data, **GROUP_PRIORS, **T).fit(seed=1)
    of_sd = special.logsumexp(exact(data, SDS, -0.2 * SDS)[0], b=SIGMAS[:, None], axis=0)
    assert 0.05 < special.softmax(of_sd + np.log(SDS))[SDS > 1.7].sum() < 0.95
    assert_quantiles(fit, "sd_g[Intercept]", quantiles_of(SDS, of_sd))


def test_a_sampler_that_cannot_jump_gives_a_warning():
    model = bg.Model("y ~ 0 + C(g)", levels([-50, 50, -50.1, 50.1], count=3), prior=bg.Normal(0, 50), **T)
    with (
        pytest.warns(bg.SamplingWarning, match="where another clump of rows is fitted"),
        pytest.warns(bg.DataWarning, match="more than one mode, and they differ in 'C"),
    ):
        model.fit(seed=1, sampler="independence", draws=500)


@numerics()
def jumps_of(formula, data, **options):
    spec = bg.Model(formula, data, **({"family": "student_t"} | options))._spec
    return spec, regions(spec)[0].clumps.jumps


@pytest.mark.parametrize(
    "formula",
    ["y ~ x + (x | g)", "y ~ (1 | g) + (1 | h)", "y ~ s(x) + (1 | g)", ["y ~ (1 | g)", "sigma ~ C(h < 2)"]],
    ids=str,
)
def test_the_search_finds_the_other_clump_whatever_the_terms(formula):
    data = levels(2 * TWO_CLUMPS, each=8)
    data.loc[:7, "h"] = np.arange(8) // 2
    spec, jumps = jumps_of(formula, data)
    b = jumps.origin + np.vstack([0 * jumps.origin, jumps.moves])
    (block,) = spec.likelihood.rows.gather("")
    fitted = spec.likelihood.columns.predictor(block, spec.density.gamma(b))[0, :, :8]
    assert np.abs(fitted - 5).max(axis=1).min() < 0.5
    assert np.abs(fitted + 5).max(axis=1).min() < 0.5


def test_ordinary_heavy_tails_need_no_jumps():
    for seed in range(4):
        assert jumps_of("y ~ x + (1 | g)", levels(count=40, each=5, seed=seed))[1] is None
