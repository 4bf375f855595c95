"""Refits against the exact held-out densities of conjugate models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import bayesglm as bg
from tests.simulate import simulate

PRIORS = {"prior": bg.Normal(0, 2), "prior_intercept": bg.Normal(0, 2), "prior_aux": bg.Fixed(1), "center": False}


def held_out(y, covariance, folds):
    """Each row's exact log density given the other folds, and a bound on the error of its estimate from 1,000 draws.

    Under a known sigma of 1 the responses are jointly normal, with this covariance plus the identity.
    """
    elpd, error = np.empty((2, len(y)))
    for row, fold in enumerate(folds):
        kept = folds != fold
        gain = np.linalg.solve(covariance[kept][:, kept] + np.eye(kept.sum()), covariance[kept, row])
        mean, variance = gain @ y[kept], covariance[row, row] - gain @ covariance[kept, row]
        elpd[row] = stats.norm.logpdf(y[row], mean, np.sqrt(variance + 1))
        mean_square = stats.norm.pdf(y[row], mean, np.sqrt(variance + 0.5)) / np.sqrt(4 * np.pi)
        error[row] = 4.5 * np.sqrt((mean_square / np.exp(2 * elpd[row]) - 1) / 1000)
    return elpd, error


def assert_exact(result, expected):
    np.testing.assert_array_less(np.abs(result.pointwise["elpd"] - expected[0]), expected[1])


@pytest.fixture(scope="module")
def line():
    """The last row has nearly all the leverage."""
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=14), 30)
    data = pd.DataFrame({"x": x, "y": 1 + 0.5 * x + rng.normal(size=15)}, index=list("abcdefghijklmno"))
    return data, bg.Model("y ~ x", data, **PRIORS).fit(seed=1), 4 + 4 * np.outer(x, x)


def test_refits_replace_the_rows_that_importance_sampling_cannot_do(line):
    data, fit, covariance = line
    with pytest.warns(bg.DataWarning, match=r"row 'o'.*refit=True"):
        rough = fit.loo()
    result, (exact, error) = fit.loo(refit=True), held_out(data.y.to_numpy(), covariance, np.arange(15))
    assert_exact(result, (exact, error))
    assert abs(rough.pointwise["elpd"]["o"] - exact[-1]) > error[-1]
    assert result.pointwise[:-1].equals(rough.pointwise[:-1])
    assert result.influential.empty
    assert "1 row is left out by refitting" in repr(result)
    assert_allclose(result.pointwise["elpd"] + result.pointwise["p"], fit.log_predictive_density(data))


def test_a_fold_for_each_row_is_leave_one_out(line):
    data, fit, covariance = line
    assert_exact(fit.kfold(15, seed=1), held_out(data.y.to_numpy(), covariance, np.arange(15)))


def test_the_copies_of_a_row_are_held_out_one_by_one(line):
    data = line[0][:5].assign(w=[1, 3, 1, 2, 1])
    rows = np.repeat(np.arange(5), data.w)
    x, y = data.x.to_numpy()[rows], data.y.to_numpy()[rows]
    exact, error = held_out(y, 4 + 4 * np.outer(x, x), np.arange(8))
    result = bg.Model("y ~ x", data, weights="w", **PRIORS).fit(seed=1).kfold(8, seed=1)
    firsts = np.unique(rows, return_index=True)[1]
    assert_exact(result, (exact[firsts], error[firsts]))
    assert_allclose(result.elpd, result.pointwise["elpd"] @ data.w)


def test_a_level_that_is_held_out_is_predicted_from_the_population(tmp_path):
    rng = np.random.default_rng(0)
    site = np.arange(24) % 4
    data = pd.DataFrame({"site": site, "y": rng.normal(0, 1.5, 4)[site] + rng.normal(size=24)})
    bg.Model("y ~ (1 | site)", data, prior_group=bg.Fixed(1.5), **PRIORS).fit(seed=1).save(tmp_path / "fit.nc")
    result = bg.load(tmp_path / "fit.nc").kfold(by="site", seed=1)
    assert_exact(result, held_out(data.y.to_numpy(), 4 + 1.5**2 * np.equal.outer(site, site), site))
    assert "4 folds of whole levels" in repr(result)
    assert_allclose(result.se, 2 * result.pointwise["elpd"].groupby(site).sum().std())


@pytest.mark.filterwarnings("ignore:The counts are overdispersed")  # The model leaves out x and g.
def test_so_is_one_of_counts_whose_spread_is_unknown():
    data, options = simulate("poisson", "log", n=60, site_effects=np.linspace(-0.8, 0.8, 10))
    priors = {"prior_intercept": bg.Normal(0, 2), "prior_group": bg.HalfNormal(1)}
    half = data.site % 2
    result = bg.Model("y ~ (1 | site)", data, **options, **priors).fit(seed=1).kfold(by=half, seed=1)
    others = bg.Model("y ~ (1 | site)", data[half == 1], **options, **priors).fit(seed=2).idata.posterior
    z = np.linspace(-6, 6, 121)
    mu = np.exp(others["beta"].to_numpy().reshape(-1, 1) + others["sd_site"].to_numpy().reshape(-1, 1) * z)
    for y, ours in result.pointwise["elpd"][half == 0].groupby(data.y).first().items():
        first, second = (
            integrate.trapezoid(stats.poisson.pmf(y, mu) ** k * stats.norm.pdf(z), z).mean() for k in (1, 2)
        )
        assert abs(ours - np.log(first)) < 4.5 * np.sqrt((second / first**2 - 1) / 1000)


def test_a_factor_that_loses_a_level_falls_back_on_its_prior():
    data = pd.DataFrame({"g": list("aaaabbbbc"), "y": special.ndtri(np.linspace(0.1, 0.9, 9))})
    X = np.column_stack([np.ones(9), data.g == "b", data.g == "c"])
    with pytest.warns(bg.DataWarning, match="row 8, the data say nothing"):
        result = bg.Model("y ~ g", data, **PRIORS).fit(seed=1).loo(refit=True)
    assert_exact(result, held_out(data.y.to_numpy(), 4 * X @ X.T, np.arange(9)))
    with pytest.raises(bg.InputError, match=r"without row 8.*improper"):
        bg.Model("y ~ g", data, **PRIORS | {"prior": bg.Flat()}).fit(seed=1).loo(refit=True)


def test_a_fold_may_hold_the_only_row_of_a_class():
    fit = bg.Model("y ~ 1", {"y": list("ab" * 10 + "c")}, family="categorical").fit(seed=1)
    elpd = fit.kfold(3, seed=1).pointwise["elpd"]
    assert np.isfinite(elpd).all()
    assert elpd.idxmin() == 20


def test_compare_takes_their_results(line):
    data, fit, _ = line
    flat = bg.Model("y ~ 1", data, **PRIORS).fit(seed=1)
    a, b = fit.kfold(3, seed=1), flat.kfold(3, seed=1)
    table, gaps = bg.compare({"flat": b, "line": a}), b.pointwise["elpd"] - a.pointwise["elpd"]
    assert list(table.index) == ["line", "flat"]
    assert_allclose(table.loc["flat", ["elpd_diff", "dse"]], [gaps.sum(), np.sqrt(15) * gaps.std()])
    for other in (flat.kfold(3, seed=2), flat.loo(refit=True)):
        with pytest.warns(bg.DataWarning, match="not tested on the same held-out rows"):
            bg.compare({"flat": other, "line": a})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "k must be"),
        ({"k": 16}, "there are 15"),
        ({"by": "school"}, r"by=data\['school'\]"),
        ({"by": ["a"] * 15}, "only one level"),
    ],
)
def test_bad_folds_are_refused(line, options, message):
    with pytest.raises(bg.InputError, match=message):
        line[1].kfold(**options)
