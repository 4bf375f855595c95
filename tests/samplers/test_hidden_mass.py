"""Posteriors with a second mode or a plateau, against quadrature. Calibration never draws priors so far off."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.hermite_e import hermegauss
from scipy import special, stats

import bayesglm as bg
from bayesglm.posterior import search
from tests.quadrature import assert_matches_grid, assert_quantiles, quantiles_of
from tests.simulate import DEFAULT_PAIRS, simulate

pytestmark = [
    pytest.mark.filterwarnings("ignore:The prior.* conflict:bayesglm.DataWarning"),
    pytest.mark.filterwarnings("ignore:The posterior has more than one mode:bayesglm.DataWarning"),
]


def one_way(levels, each, mean, sd, seed=0):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(levels), each)
    return pd.DataFrame({"y": mean + sd * rng.normal(size=levels)[g] + rng.normal(size=len(g)), "g": g})


def level_means_density(data, intercept, sd):
    """Of a balanced one-way layout with sigma = 1, whose effects integrate out."""
    means, each = data.groupby("g").y.mean().to_numpy(), len(data) / data.g.nunique()
    return stats.norm.logpdf(means, intercept[..., None], np.sqrt(sd**2 + 1 / each)[..., None]).sum(axis=-1)


@pytest.fixture(scope="module")
def absorbing():
    data = one_way(8, 10, 16, 0.4)
    priors = {"prior_intercept": bg.Normal(0, 2.2), "prior_group": bg.HalfCauchy(2.5), "prior_aux": bg.Fixed(1)}
    return data, bg.Model("y ~ 1 + (1 | g)", data, **priors)


@pytest.mark.parametrize("sampler", ["auto", "hmc"])
def test_levels_absorb_an_intercept_that_is_far_from_its_prior(absorbing, sampler):
    data, model = absorbing
    fit = model.fit(seed=1, sampler=sampler)
    assert 0.03 < (fit.idata.posterior["sd_g"] > 4).mean() < 0.97
    assert_matches_grid(
        fit,
        ["Intercept", "sd_g[Intercept]"],
        [np.linspace(-10, 20, 1500), np.geomspace(1e-4, 200, 400)],
        lambda m, s: (
            level_means_density(data, m, s) + stats.norm.logpdf(m, 0, 2.2) + stats.halfcauchy.logpdf(s, 0, 2.5)
        ),
    )
    assert fit.check().passed


def test_poisson_levels_absorb_it_too():
    y = np.array([402, 371, 455, 390, 420, 360])
    model = bg.Model(
        "y ~ 1 + (1 | g)",
        {"y": y, "g": np.arange(6)},
        family="poisson",
        prior_intercept=bg.Normal(0, 0.88),
        prior_group=bg.HalfCauchy(1),
    )
    fit = model.fit(seed=1)
    assert 0.03 < (fit.idata.posterior["sd_g"] > 1).mean() < 0.97
    nodes, shares = hermegauss(15)

    def log_density(m, s):
        """Gauss-Hermite quadrature over each level's linear predictor, about its normal approximation."""
        m, s = m[..., None, None], s[..., None, None]
        precision = y[:, None] + s**-2
        eta = (y[:, None] * np.log(y[:, None]) + m / s**2) / precision + nodes / np.sqrt(precision)
        terms = y[:, None] * eta - np.exp(eta) + stats.norm.logpdf(eta, m, s) + nodes**2 / 2 - np.log(precision) / 2
        levels = special.logsumexp(terms, b=shares, axis=-1).sum(axis=-1)
        return levels + (stats.norm.logpdf(m, 0, 0.88) + stats.halfcauchy.logpdf(s))[..., 0, 0]

    grids = [6 + np.sinh(np.linspace(-7, 4.5, 300)) / 50, np.geomspace(1e-4, 100, 150)]
    assert_matches_grid(fit, ["Intercept", "sd_g[Intercept]"], grids, log_density)
    assert fit.check().passed


def test_a_tight_prior_on_an_sd_leaves_the_variance_to_sigma():
    data = one_way(6, 6, 0, 3, seed=3)
    means, within = data.groupby("g").y.mean().to_numpy(), np.sum((data.y - data.groupby("g").y.transform("mean")) ** 2)
    priors = {"prior_group": bg.LogNormal(-4, 0.6), "prior_aux": bg.HalfCauchy(2)}
    fit = bg.Model(
        "y ~ 0 + zero + (1 | g)", data.assign(zero=np.tile([1e-9, -1e-9], 18)), prior=bg.Normal(0, 1), **priors
    )
    fit = fit.fit(seed=1)
    assert 0.02 < (fit.idata.posterior["sd_g"] > 0.4).mean() < 0.98

    def log_density(sigma, sd):
        of_means = stats.norm.logpdf(means, 0, np.sqrt(sd**2 + sigma**2 / 6)[..., None]).sum(axis=-1)
        priors = stats.lognorm.logpdf(sd, 0.6, scale=np.exp(-4)) + stats.halfcauchy.logpdf(sigma, 0, 2)
        return of_means - 30 * np.log(sigma) - within / (2 * sigma**2) + priors

    grids = [np.geomspace(0.4, 12, 500), np.geomspace(1e-3, 20, 600)]
    assert_matches_grid(fit, ["sigma", "sd_g[Intercept]"], grids, log_density)


@pytest.fixture(scope="module")
def vague():
    data = one_way(6, 10, 0, 0.55, seed=5)
    priors = {"prior_intercept": bg.Normal(0, 2), "prior_group": bg.Gamma(0.02, 0.02), "prior_aux": bg.Fixed(1)}
    return data, bg.Model("y ~ 1 + (1 | g)", data, **priors)


@pytest.mark.parametrize("sampler", ["auto", "hmc"])
def test_a_vague_prior_puts_an_sd_on_a_plateau_near_zero(vague, sampler):
    data, model = vague
    fit = model.fit(seed=1, sampler=sampler)
    assert 0.05 < (fit.idata.posterior["sd_g"] < 1e-4).mean() < 0.95
    log_sds = -np.sinh(np.linspace(7.3, -2, 900))
    intercepts = np.linspace(-5, 5, 500)[:, None]
    log_density = level_means_density(data, intercepts, np.exp(log_sds)) + stats.norm.logpdf(intercepts, 0, 2)
    marginal = special.logsumexp(log_density, axis=0) + 0.02 * log_sds - 0.02 * np.exp(log_sds)
    assert_quantiles(fit, "sd_g[Intercept]", np.exp(quantiles_of(log_sds, marginal)))
    assert fit.check().passed


def test_a_vague_prior_sends_a_shape_to_the_poisson_limit():
    y = np.array([0, 1, 9, 2, 4, 0, 7, 3, 1, 5, 2, 6])
    priors = {"prior_intercept": bg.Normal(0, 2), "prior_aux": bg.InverseGamma(0.05, 0.05)}
    fit = bg.Model("y ~ 1", {"y": y}, family="negative_binomial", **priors).fit(seed=1)
    log_shapes, intercepts = np.sinh(np.linspace(-2.3, 6.3, 500)), np.linspace(-2, 5, 300)[:, None]
    shapes, mu = np.exp(np.minimum(log_shapes, 18))[:, None], np.exp(intercepts)[..., None]
    log_density = stats.nbinom.logpmf(y, shapes, shapes / (shapes + mu)).sum(-1) + stats.norm.logpdf(intercepts, 0, 2)
    marginal = special.logsumexp(log_density, axis=0) - 0.05 * log_shapes - 0.05 * np.exp(-log_shapes)
    assert_quantiles(fit, "shape", np.exp(quantiles_of(log_shapes, marginal)))


SPIKES = np.array([0.42, -0.46, 0.5, 3.0, 0.05])


@pytest.fixture(scope="module")
def spikes():
    return bg.Model.from_arrays(np.eye(5), SPIKES, intercept=False, prior=bg.Cauchy(0, 1e-4), prior_aux=bg.Fixed(0.1))


def test_each_coefficient_may_be_at_its_spike_or_at_the_data(spikes):
    fit, grid = spikes.fit(seed=1), 1e-4 * np.sinh(np.linspace(-11.5, 11.5, 20_000))
    for j, y in enumerate(SPIKES):
        log_density = stats.norm.logpdf(y, grid, 0.1) + stats.cauchy.logpdf(grid, 0, 1e-4)
        assert_quantiles(fit, f"x{j}", quantiles_of(grid, log_density))
    assert fit.check().passed


def test_either_of_two_similar_columns_may_carry_the_effect():
    rng = np.random.default_rng(0)
    a = rng.normal(size=40)
    b = a + 0.1 * rng.normal(size=40)
    y = a + b + rng.normal(size=40)
    model = bg.Model("y ~ 0 + a + b", {"y": y, "a": a, "b": b}, prior=bg.Cauchy(0, 1e-3), prior_aux=bg.Fixed(1))
    grid = 1e-3 * np.sinh(np.linspace(-9.7, 9.7, 2500))

    def log_density(first, second):
        fit = (
            first * (a @ y)
            + second * (b @ y)
            - first * second * (a @ b)
            - (first**2 * (a @ a) + second**2 * (b @ b)) / 2
        )
        return fit + stats.cauchy.logpdf(first, 0, 1e-3) + stats.cauchy.logpdf(second, 0, 1e-3)

    assert_matches_grid(model.fit(seed=1), ["a", "b"], [grid, grid], log_density)


@pytest.mark.parametrize("sampler", ["auto", "hmc", pytest.param("nuts", marks=pytest.mark.long)])
def test_a_spike_in_a_logistic_model(sampler):
    data = {"k": [30, 58], "n": [100, 100], "x": [-0.5, 0.5]}
    model = bg.Model(
        "k ~ x", data, family="binomial", trials="n", prior=bg.Cauchy(0, 1e-3), prior_intercept=bg.Normal(0, 2)
    )

    def log_density(a, b):
        likelihood = stats.binom.logpmf(data["k"], 100, special.expit(a[..., None] + b[..., None] * data["x"]))
        return likelihood.sum(axis=-1) + stats.norm.logpdf(a, 0, 2) + stats.cauchy.logpdf(b, 0, 1e-3)

    grids = [np.linspace(-1.2, 0.8, 150), 1e-3 * np.sinh(np.linspace(-8, 8.8, 2500))]
    assert_matches_grid(model.fit(seed=1, sampler=sampler), ["Intercept", "x"], grids, log_density)


@pytest.mark.parametrize(
    ("family", "y", "law"),
    [
        ("gaussian", [0.9, -0.3, 1.6, 2.2, 0.4, 1.1], lambda y, mu, aux: stats.norm.logpdf(y, mu, aux)),
        ("gaussian", [1.9, 1.3, 2.6, 2.2, 1.4, 2.4], lambda y, mu, aux: stats.norm.logpdf(y, mu, aux)),
        (
            "inverse_gaussian",
            [0.2, 4.0, 0.7, 9.0, 1.5],
            lambda y, mu, aux: np.log(aux) / 2 - aux * (y / mu - 1) ** 2 / (2 * y),
        ),
    ],
)
@pytest.mark.parametrize(
    ("prior", "prior_law"), [(bg.Cauchy(0, 2), stats.cauchy(0, 2)), (bg.Normal(0, 100), stats.norm(0, 100))]
)
def test_a_log_link_levels_off(family, y, law, prior, prior_law):
    fit = bg.Model("y ~ 1", {"y": y}, family=family, link="log", prior_intercept=prior, prior_aux=bg.Exponential(1))
    fit = fit.fit(seed=1)

    def log_density(eta, aux):
        mu = np.exp(np.clip(eta, -50, 50))[..., None]
        return law(np.array(y), mu, aux[..., None]).sum(axis=-1) + prior_law.logpdf(eta) - aux

    grids = [np.sinh(np.linspace(-14, 14, 3000)) / 2, np.geomspace(1e-3, 20, 250)]
    assert_matches_grid(fit, ["Intercept", fit.summary().index[-1]], grids, log_density)
    assert fit.check().passed


# The check's `reach` row, and the warnings.


def failed(fit):
    table = fit.check().table
    return set(table.index[table.status == "failed"])


def only_from(fit, kept):
    """The fit with its draws resampled from those that are flagged."""
    posterior = fit.idata["posterior"].to_dataset()
    chosen = np.random.default_rng(0).choice(np.flatnonzero(kept.to_numpy().ravel()), kept.size)
    for name in posterior:
        values = fit.idata.posterior[name].values
        values[...] = values.reshape(kept.size, -1)[chosen].reshape(values.shape)
    return fit


@pytest.mark.parametrize("side", [1, -1])
def test_draws_from_one_mode_fail_reach(absorbing, side):
    fit = absorbing[1].fit(seed=1)
    only_from(fit, side * (fit.idata.posterior["sd_g"] - 4) > 0)
    assert "reach" in failed(fit)
    assert "another mode, with other values of 'Intercept'" in fit.check().table.note["reach"].replace(
        "'sd_g[Intercept]', ", ""
    )


def test_draws_that_miss_a_plateau_or_a_spike_fail_reach(vague, spikes):
    fit = vague[1].fit(seed=1)
    assert "reach" in failed(only_from(fit, fit.idata.posterior["sd_g"] > 0.05))
    fit = spikes.fit(seed=1)
    assert "reach" in failed(only_from(fit, fit.idata.posterior["beta"].sel(term="x0") > 0.1))


def test_draws_from_a_mode_of_no_weight_fail_reach():
    data = one_way(30, 10, 50, 0.4)
    fit = bg.Model("y ~ 1 + (1 | g)", data, prior_intercept=bg.Normal(0, 2.5), prior_group=bg.HalfCauchy(2.5)).fit(
        seed=1
    )
    fit.idata = bg.Model("y ~ 1 + (1 | g)", data).fit(seed=1).idata
    assert "reach" in failed(fit)


def test_a_sampler_that_cannot_reach_a_mode_gives_a_warning():
    priors = {"prior_intercept": bg.Cauchy(0, 1e-12), "prior_aux": bg.Fixed(0.1)}
    with pytest.warns(bg.SamplingWarning, match=r"miss about \d+% of the posterior.*another mode.*'Intercept'"):
        bg.Model("y ~ 1", {"y": [0.76]}, **priors).fit(seed=1, sampler="gibbs", chains=1, draws=1000)


def test_a_conflict_is_put_in_words():
    data = one_way(30, 10, 50, 0.4)
    model = bg.Model("y ~ 1 + (1 | g)", data, prior_intercept=bg.Normal(0, 2.5), prior_group=bg.HalfCauchy(2.5))
    said = rf"for 'Intercept' the prior is Normal\(0, 2.5\), the data alone say {data.y.mean():.3g} .* moves sd_g"
    with pytest.warns(bg.DataWarning, match=said):
        model.fit(seed=1)
    with pytest.warns(bg.DataWarning, match=r"for 'sigma' the prior is LogNormal\(-2, 0.1\).* favour a larger value"):
        bg.Model("y ~ 1", data, prior_aux=bg.LogNormal(-2, 0.1)).fit(seed=1)


def test_a_log_concave_posterior_is_not_searched(monkeypatch):
    monkeypatch.setattr(search, "_looks", None)
    data, options = simulate("poisson", "log")
    check = bg.Model("y ~ x + g", data, prior=bg.Normal(0, 0.01), **options).fit(seed=1).check()
    assert "log-concave" in check.table.note["reach"]


@pytest.mark.parametrize(("family", "link"), DEFAULT_PAIRS)
def test_default_priors_leave_one_region(family, link):
    for seed in range(5):
        data, options = simulate(family, link, n=60, seed=seed)
        for formula in ("y ~ x + g", "y ~ x + (1 | m)"):
            with np.errstate(all="ignore"):
                assert len(search.regions(bg.Model(formula, data, **options)._spec, thorough=True)) == 1
