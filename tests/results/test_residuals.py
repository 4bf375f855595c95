"""Residuals are uniform under the true model, and equal what algebra gives."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal
from scipy import stats

import bayesglm as bg
from bayesglm.results.residual_checks import QQ
from bayesglm.results.residuals import SIMULATIONS
from tests.simulate import DEFAULT_PAIRS, simulate


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def uniformity(residuals):
    return stats.kstest(residuals, "uniform").pvalue


def leaves_its_band(figure):
    (axes,) = figure.axes
    x, y = axes.lines[-1].get_data()
    edge = pd.DataFrame(axes.collections[0].get_paths()[0].vertices, columns=["x", "y"]).groupby("x").y
    return bool(np.any((y < edge.min()[x]) | (y > edge.max()[x])))


@pytest.mark.parametrize(("family", "link"), DEFAULT_PAIRS)
def test_every_family_is_uniform_under_the_true_model_and_its_other_kinds_are_arithmetic(family, link):
    data, options = simulate(family, link, n=1000)
    fit = bg.Model("y ~ x + g", data.set_axis(data.index[::-1]), **options).fit(draws=250, seed=1)
    residuals = fit.residuals(seed=1)
    assert residuals.index.equals(data.index[::-1])
    assert uniformity(residuals) > 0.001
    assert abs(np.corrcoef(residuals, data.x)[0, 1]) < 4 / np.sqrt(1000)

    trials = data.m.to_numpy() if family == "binomial" else 1
    y = pd.get_dummies(data.y).to_numpy(float).ravel() if family == "categorical" else data.y.to_numpy()
    mean = fit.predict()["mean"]
    assert_series_equal(fit.residuals(kind="response"), y / trials - mean, check_names=False)
    # Pearson residuals have a variance of 1, within the error of a mean of their squares.
    squares = fit.residuals(kind="pearson") ** 2
    assert abs(squares.mean() - 1) < 4 * squares.std() / np.sqrt(1000)


def test_a_linear_models_are_the_probabilities_of_its_deleted_studentised_residuals():
    data, _ = simulate("gaussian", "identity", n=25)
    flat = {"prior": bg.Flat(), "prior_intercept": bg.Flat(), "prior_aux": bg.Fixed(0.5)}
    fit = bg.Model("y ~ x", data, **flat).fit(draws=10_000, seed=1)
    X = np.column_stack([np.ones(25), data.x])
    hat = X @ np.linalg.pinv(X)
    raw = data.y - hat @ data.y
    assert_allclose(fit.residuals(), stats.norm.cdf(raw / 0.5 / np.sqrt(1 - np.diag(hat))), atol=0.004)
    assert_allclose(fit.residuals(kind="pearson"), raw / 0.5, atol=0.01)


def test_overdispersed_counts_are_clearly_not_uniform():
    data, _ = simulate("negative_binomial", "log", n=1000)
    with pytest.warns(bg.DataWarning, match="overdispersed"):
        fit = bg.Model("y ~ x + g", data, family="poisson").fit(seed=1)
    assert uniformity(fit.residuals(seed=1)) < 1e-8
    assert leaves_its_band(fit.plot_residuals(seed=1))


def test_levels_of_two_rows_do_not_shrink_them(tmp_path):
    rng = np.random.default_rng(0)
    site = np.arange(1000) // 2
    data = pd.DataFrame({"site": site, "y": rng.normal(0, 3, 500)[site] + rng.normal(size=1000)})
    fit = bg.Model("y ~ (1 | site)", data).fit(seed=1)
    assert uniformity(fit.residuals(seed=1)) > 0.001
    assert uniformity(stats.norm.cdf(fit.residuals(kind="pearson"))) < 1e-4  # what the posterior mean would give
    fit.save(tmp_path / "fit.nc")
    assert_series_equal(bg.load(tmp_path / "fit.nc").residuals(seed=1), fit.residuals(seed=1))


class OwnPoisson(bg.families.Poisson):
    """It draws in its own way, so its parent's distribution function cannot be trusted."""

    def random(self, rng, eta, aux=None, trials=1):
        return rng.poisson(np.exp(eta))


class OwnGaussian(bg.families.Gaussian):
    def random(self, rng, eta, aux=None, trials=1):
        return rng.normal(eta, aux)


@pytest.mark.parametrize("own", [OwnPoisson, OwnGaussian])
def test_a_family_without_a_distribution_function_is_simulated(own):
    data, _ = simulate(own.name, own.links[0])
    assert not own().has_cdf
    simulated, exact = (bg.Model("y ~ x", data, family=f).fit(seed=1).residuals(seed=1) for f in (own, own.name))
    assert_allclose(simulated, exact, atol=4.5 * 0.5 / np.sqrt(SIMULATIONS))


@pytest.mark.parametrize("family", ["gamma", "categorical"])
def test_they_are_lazy_on_dask(family):
    data, options = simulate(family, {"gamma": "log", "categorical": "softmax"}[family])
    fit, lazy = (
        bg.Model("y ~ x", rows, weights="w", **options).fit(seed=1) for rows in (data, dd.from_pandas(data, 3))
    )
    lazy.idata = fit.idata
    assert isinstance(lazy.residuals(), dd.Series)
    pearson = pd.DataFrame(lazy.residuals(kind="pearson").compute())["residual"]
    assert_allclose(pearson, fit.residuals(kind="pearson"))
    if family == "gamma":
        assert_series_equal(lazy.residuals().compute(), fit.residuals())
    else:
        assert uniformity(lazy.residuals(seed=1).compute()) > 0.001


@pytest.mark.parametrize("size", [100, 10**7])
def test_the_plot_gives_each_copy_of_a_row_a_residual_of_its_own(size):
    table = {"y": [0, 1, 0, 1], "g": list("aabb"), "n": size * np.array([7, 3, 4, 6])}
    fit = bg.Model("y ~ g", table, family="bernoulli", weights="n").fit(seed=1)
    assert not leaves_its_band(fit.plot_residuals(prob=0.99, seed=1))


@pytest.mark.parametrize("count", [20, 2000])
def test_the_band_holds_whole_samples_as_often_as_it_says(count):
    samples = np.random.default_rng(1).normal(size=(1000, count))
    qq = QQ(samples[0])
    lower, upper = qq.band(0.9)
    ordered = np.sort(samples)[:, qq._ranks - 1]
    inside = np.all((ordered > lower) & (ordered < upper), axis=1)
    assert abs(inside.mean() - 0.9) < 4 * np.sqrt(0.09 / 1000 + 0.09 / 2000)


def test_a_plot_against_a_column_shows_what_the_model_left_out():
    data, _ = simulate("gaussian", "identity", n=600)
    data["y"] += 2 * (data.g == "c")
    fit = bg.Model("y ~ x", data[100:]).fit(seed=1)
    _, (left, middle, right) = plt.subplots(1, 3)
    assert fit.plot_residuals(data.g, ax=left) is left.figure
    scores = pd.Series(stats.norm.ppf(fit.residuals()), data.index[100:])
    assert [label.get_text() for label in left.get_xticklabels()] == ["a", "b", "c"]
    assert_allclose(left.lines[2].get_ydata(), scores.groupby(data.g).apply(np.quantile, 0.5, method="inverted_cdf"))
    error = 4.5 * fit.predict()["sd"].max() / np.sqrt(2000)  # On 500 rows, the plot averages so many of the draws.
    for against, axes, values in (("x", middle, data.x[100:]), ("fitted", right, fit.predict()["mean"])):
        fit.plot_residuals(against, ax=axes)
        x, y = np.asarray(axes.collections[0].get_offsets()).T
        assert_allclose(np.sort(x), np.sort(values), atol=error * (against == "fitted"))
        assert_allclose(y[np.argsort(x)], scores.to_numpy()[np.argsort(values)])

    for call, message in (
        (lambda: fit.residuals(kind="deviance"), "Unknown kind"),
        (lambda: fit.plot_residuals("g"), r"against=data\['g'\]"),
        (lambda: fit.plot_residuals(data.g[:300]), "index of against="),
        (lambda: fit.plot_residuals([1, 2]), "each of the 500 rows"),
        (lambda: fit.plot_residuals(data.x.where(data.index != 200)), "missing in row 200"),
    ):
        with pytest.raises(bg.InputError, match=message):
            call()
