"""The marginal likelihood against algebra and quadrature, Bayes factors, and stacking."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import bayesglm as bg

TOLERANCE = 0.05
UNIT = {"prior": bg.Normal(0, 1), "prior_intercept": bg.Normal(0, 2), "center": False}
LOG_SDS = np.linspace(-9, 3, 300)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    x, g = rng.normal(size=48), np.arange(48) % 8
    y = 0.5 + 0.4 * x + 0.6 * rng.normal(size=8)[g] + rng.normal(size=48)
    return pd.DataFrame({"y": y, "x": x, "g": g, "b": 1 * (y > 0.5), "rank": np.digitize(y, [0, 1])})


def log_integral(values, *grids):
    return logsumexp(values) + sum(np.log(grid[1] - grid[0]) for grid in grids)


def on_the_log_scale(distribution, logs):
    return distribution.logpdf(np.exp(logs)) + logs


def normal_evidence(y, covariance):
    """For each of LOG_SDS as that of the errors."""
    values, vectors = np.linalg.eigh(covariance)
    return stats.norm.logpdf(y @ vectors, 0, np.sqrt(np.maximum(values, 0) + np.exp(2 * LOG_SDS)[:, None])).sum(axis=1)


def assert_agrees(fit, expected):
    found = fit.evidence()
    assert 0 < found.se < TOLERANCE / 2
    assert abs(found.log - expected) < min(TOLERANCE, 5 * found.se + 1e-3)


def test_a_linear_model(data):
    fit = bg.Model("y ~ x", data, prior_aux=bg.Exponential(1), **UNIT).fit(seed=1)
    values = normal_evidence(data.y.to_numpy(), 4 + np.outer(data.x, data.x)) + on_the_log_scale(stats.expon, LOG_SDS)
    assert_agrees(fit, log_integral(values, LOG_SDS))


def test_a_linear_model_with_groups(data):
    model = bg.Model("y ~ x + (1 | g)", data, prior_aux=bg.Exponential(1), prior_group=bg.HalfNormal(1), **UNIT)
    common, same = 4 + np.outer(data.x, data.x), np.equal.outer(data.g.to_numpy(), data.g.to_numpy())
    values = np.array([normal_evidence(data.y.to_numpy(), common + np.exp(2 * log) * same) for log in LOG_SDS])
    values += on_the_log_scale(stats.expon, LOG_SDS) + on_the_log_scale(stats.halfnorm, LOG_SDS)[:, None]
    assert_agrees(model.fit(seed=1), log_integral(values, LOG_SDS, LOG_SDS))


def test_a_logistic_model_with_a_heavy_prior_and_frequencies(data):
    copies = 1 + data.g % 3
    options = UNIT | {"prior": bg.Cauchy(0, 0.5), "weights": "n"}
    fit = bg.Model("b ~ x", data.assign(n=copies), family="bernoulli", **options).fit(seed=1)
    grid = np.linspace(-3, 4, 200)
    chances = expit(grid[:, None, None] + grid[:, None] * data.x.to_numpy())
    values = stats.bernoulli.logpmf(data.b.to_numpy(), chances) @ copies.to_numpy()
    values += stats.norm.logpdf(grid, 0, 2)[:, None] + stats.cauchy.logpdf(grid, 0, 0.5)
    assert_agrees(fit, log_integral(values, grid, grid))


def test_a_logistic_model_with_groups(data):
    options = {"prior_intercept": bg.Normal(0, 2), "prior_group": bg.HalfNormal(1)}
    fit = bg.Model("b ~ 1 + (1 | g)", data, family="bernoulli", **options).fit(seed=1)
    grid, (z, weights) = np.linspace(-5, 5, 150), np.polynomial.hermite_e.hermegauss(60)
    chances = expit(grid[:, None, None] + np.exp(LOG_SDS)[:, None] * z)
    values = sum(
        np.log(chances**k * (1 - chances) ** (6 - k) @ weights / weights.sum()) for k in data.groupby("g").b.sum()
    )
    values += stats.norm.logpdf(grid, 0, 2)[:, None] + on_the_log_scale(stats.halfnorm, LOG_SDS)
    assert_agrees(fit, log_integral(values, grid, LOG_SDS))


def test_classes_alone_have_the_dirichlet_multinomial_evidence(data):
    counts = np.bincount(data["rank"])
    expected = stats.dirichlet_multinomial.logpmf(counts, np.ones(3), 48) - stats.multinomial.logpmf(
        counts, 48, [1 / 3] * 3
    )
    assert_agrees(bg.Model("rank ~ 1", data, family="ordinal").fit(seed=1), expected - 48 * np.log(3))


def test_a_bayes_factor_is_savage_and_dickeys_ratio(data):
    options = {"prior_intercept": bg.Normal(0, 2), "center": False, "prior_aux": bg.Fixed(1.2)}
    larger = bg.Model("y ~ x", data, prior=bg.Normal(0, 0.5), **options).fit(seed=1)
    smaller = bg.Model("y ~ 1", data.iloc[::-1], **options).fit(seed=1)
    X = np.column_stack([np.ones(48), data.x])
    covariance = np.linalg.inv(X.T @ X / 1.2**2 + np.diag([1 / 4, 4]))
    at_zero = stats.norm.logpdf(0, (covariance @ X.T @ data.y / 1.2**2)[1], np.sqrt(covariance[1, 1]))
    found = bg.bayes_factor(larger, smaller)
    assert found.log == pytest.approx(stats.norm.logpdf(0, 0, 0.5) - at_zero, abs=5 * found.se + 1e-3)
    assert "to 1 for the" in repr(found)


def test_a_bayes_factor_refuses_defaults_on_what_differs(data, tmp_path):
    smaller = bg.Model("y ~ x", data).fit(seed=1)
    with pytest.raises(bg.InputError, match=r"prior=\{'x': bg.Normal"):
        bg.bayes_factor(smaller, bg.Model("y ~ 1", data).fit(seed=1))
    with pytest.raises(bg.InputError, match=r"Only the second has .*prior_group="):
        bg.bayes_factor(smaller, bg.Model("y ~ x + (1 | g)", data).fit(seed=1))
    stated = bg.Model("y ~ x + (1 | g)", data, prior_group=bg.HalfNormal(1)).fit(seed=1)
    stated.save(tmp_path / "fit.nc")
    assert bg.bayes_factor(bg.load(tmp_path / "fit.nc"), smaller) == bg.bayes_factor(stated, smaller)


@pytest.mark.parametrize(
    ("formula", "rows", "cause"), [("y ~ 1", 40, "different rows"), ("I(2 * y) ~ 1", 48, "different responses")]
)
def test_a_bayes_factor_needs_the_same_data(data, formula, rows, cause):
    with pytest.raises(bg.InputError, match=cause):
        bg.bayes_factor(bg.Model("y ~ 1", data).fit(seed=1), bg.Model(formula, data.head(rows)).fit(seed=1))


@pytest.mark.parametrize(("options", "cause"), [({"prior": bg.Flat()}, "proper"), ({"cluster": "g"}, "clustered")])
def test_what_has_no_evidence_is_refused(data, options, cause):
    with pytest.raises(bg.InputError, match=cause):
        bg.Model("y ~ x", data, **options).fit(seed=1).evidence()


def test_stacking_weights_are_arvizs(data):
    """The response has two causes of equal size, and each model knows of one at most."""
    data = data.assign(z=np.roll(data.x, 1))
    data["y"] = data.x + data.z + data.y / 4
    fits = {formula: bg.Model(formula, data).fit(seed=1) for formula in ("y ~ x", "y ~ z", "y ~ 1")}
    theirs = az.compare({name: fit.to_arviz(log_likelihood=True) for name, fit in fits.items()}, round_to="none")
    ours = bg.compare(fits)["weight"]
    assert 0.1 < ours.max() < 0.9
    np.testing.assert_allclose(ours, theirs["weight"][ours.index], atol=0.02)
