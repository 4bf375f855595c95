"""Subpopulations, finite populations, replicate weights, clustered errors and large factors."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import hadamard

import bayesglm as bg

SURVEY = {"weights": "w", "weight_kind": "sampling"}
DRAWS_ERROR = 0.04  # of an sd from 4,000 draws, at three Monte Carlo errors


@pytest.fixture(scope="module")
def survey():
    """31 strata of two clusters of six people."""
    rng, psu = np.random.default_rng(1), np.repeat(np.arange(62), 6)
    x, w = rng.normal(size=372), rng.uniform(20, 90, 372)
    y = x + rng.normal(size=62)[psu] + rng.normal(size=372)
    return pd.DataFrame({"y": y, "x": x, "w": w, "psu": psu, "h": psu // 2, "sex": rng.choice(["F", "M"], 372)})


def panel(units, years, seed):
    rng, (unit, year) = np.random.default_rng(seed), np.divmod(np.arange(units * years), years)
    effects = 3 * rng.normal(size=units)[unit]
    x = effects + rng.normal(size=len(unit)) + year * rng.normal(size=units)[unit]
    y = effects + 0.5 * x + rng.normal(size=len(unit)) + year * rng.normal(size=units)[unit]
    return pd.DataFrame({"y": y, "x": x, "unit": unit, "year": year})


@pytest.mark.parametrize("subset", ["x > 0 and sex == 'F'", "x > 0 & sex in ['F']", "not (x <= 0 | `sex` != 'F')"])
def test_a_subset_keeps_the_whole_design(survey, subset):
    design, part = SURVEY | {"cluster": "psu", "strata": "h"}, (survey.x > 0) & (survey.sex == "F")
    model = bg.Model("y ~ 1", survey.assign(y=survey.y.where(part)), subset=subset, **design)
    mean = np.average(survey.y[part], weights=survey.w[part])
    totals = (part * survey.w * (survey.y - mean) / survey.w[part].sum()).groupby(survey.psu).sum().to_numpy()
    assert model.mle().se.iloc[0] == pytest.approx(np.linalg.norm(totals[::2] - totals[1::2]))
    assert f"{part.sum()} used, 0 dropped" in repr(model)


@pytest.mark.parametrize("population", [8, 0.25])
def test_a_finite_population_shrinks_the_variance(survey, population):
    design = SURVEY | {"cluster": "psu", "strata": "h"}
    finite, infinite = (bg.Model("y ~ x", survey.assign(N=population), fpc=fpc, **design) for fpc in ("N", None))
    assert_allclose(finite.mle().se, np.sqrt(0.75) * infinite.mle().se)
    assert_allclose(finite.fit(seed=1).means().sd, np.sqrt(0.75) * infinite.fit(seed=1).means().sd, rtol=0.01)


def replicate_factors(survey, name):
    """Return the kind, the factors shaped (rows, replicates), and the scale that the textbook gives."""
    psu, stratum = survey.psu.to_numpy()[:, None], survey.h.to_numpy()[:, None]
    signs, each = hadamard(32)[1:][survey.h] * (1 - 2 * (psu % 2)), np.arange(62)
    drawn = np.random.default_rng(2).multinomial(61, np.full(62, 1 / 62), 40).T
    return {
        "JK1": ("jackknife", (psu != each) * 62 / 61, 61 / 62),
        "JKn": ("jackknife", np.where(stratum == each // 2, 2.0 * (psu != each), 1), 1 / 2),
        "JK2": ("jackknife", np.where(stratum == each // 2, 2.0 * (psu != each), 1)[:, ::2], 1),
        "BRR": ("brr", 1 + signs, 1 / 32),
        "Fay": ("fay", 1 + 0.7 * signs, 1 / (32 * 0.7**2)),
        "bootstrap": ("bootstrap", drawn[survey.psu] * 62 / 61, 1 / 39),
    }[name]


def with_replicates(survey, factors):
    columns = pd.DataFrame(factors * survey.w.to_numpy()[:, None]).add_prefix("r")
    return survey.join(columns), SURVEY | {"replicates": list(columns)}


@pytest.mark.parametrize("name", ["JK1", "JKn", "JK2", "BRR", "Fay", "bootstrap"])
def test_replicates_give_the_variance_of_the_refits(survey, name):
    kind, factors, scale = replicate_factors(survey, name)
    data, options = with_replicates(survey, factors)
    X, family = sm.add_constant(survey.x), sm.families.Binomial()
    refits = [sm.GLM(survey.y > 0, X, family, freq_weights=survey.w * own).fit().params for own in factors.T]
    model = bg.Model("I(y > 0) ~ x", data, family="bernoulli", replicate_kind=kind, **options)
    assert_allclose(model.mle().se, np.sqrt(scale * len(refits) * np.var(refits, axis=0)), rtol=1e-3)


def test_an_average_has_the_replicates_error_after_saving(survey, tmp_path):
    _, factors, scale = replicate_factors(survey, "Fay")
    data, options = with_replicates(survey, factors)
    fit = bg.Model("y ~ x", data, replicate_scale=scale, **options).fit(seed=1)
    fit.save(tmp_path / "fit.nc")
    means = [np.average(survey.y, weights=survey.w * own) for own in factors.T]
    expected = np.sqrt(scale * 32 * np.var(means) * 31 / 29)
    assert bg.load(tmp_path / "fit.nc").means().sd.iloc[0] == pytest.approx(expected, rel=DRAWS_ERROR)
    assert fit.check().passed


def test_replicates_whose_scale_cannot_be_known_are_refused(survey):
    _, factors, _ = replicate_factors(survey, "JKn")
    data, options = with_replicates(survey, factors * np.random.default_rng(1).uniform(0.9, 1.1, factors.shape))
    for kind, cause in [(None, "replicate_kind="), ("jackknife", "replicate_scale="), ("fay", "replicate_scale=")]:
        with pytest.raises(bg.InputError, match=cause):
            bg.Model("y ~ x", data, replicate_kind=kind, **options)
    data, options = with_replicates(survey.assign(w=1.0), factors)
    with pytest.raises(bg.InputError, match="Multiply each by w"):
        bg.Model("y ~ x", data.assign(w=survey.w), replicate_kind="jackknife", **options)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x", SURVEY | {"strata": "h", "fpc": "five"}, "smaller than its sample"),
        ("y ~ x", SURVEY | {"strata": "h", "fpc": "w"}, "varies within"),
        ("y ~ x", {"fpc": "five"}, "describe a survey"),
        ("y ~ x", {"cluster": "sex"}, "2 clusters"),
        ("y ~ x + (1 | h)", {"cluster": "psu"}, "group terms"),
        ("y ~ s(x)", {"cluster": "psu"}, "Clustered errors"),
        ("y ~ x", {"subset": "x"}, "true or false"),
        ("y ~ x", {"subset": "x > 99"}, "No row"),
        ("y ~ x", {"subset": "agee > 59"}, "no column 'agee'"),
        ("y ~ x", {"subset": "__import__('os')"}, "__import__"),
    ],
)
def test_refusals(survey, formula, options, cause):
    with pytest.raises(bg.InputError, match=cause):
        bg.Model(formula, survey.assign(five=5), **options)


def test_clustered_errors_are_the_sandwich_and_own_dummies_keep_the_models():
    data = panel(40, 5, seed=1)
    data["x"] -= data.groupby("unit").x.transform("mean")
    formula, robust = "y ~ x + C(unit)", {"groups": data.unit, "use_correction": False}
    model, plain = bg.Model(formula, data, cluster="unit"), smf.ols(formula, data).fit()
    sandwich = smf.ols(formula, data).fit(cov_type="cluster", cov_kwds=robust).bse["x"] * np.sqrt(40 / 39)
    assert_allclose(model.mle().se[["x", "C(unit)[T.7]"]], [sandwich, plain.bse["C(unit)[T.7]"]], rtol=1e-6)
    fit = model.fit(seed=1)
    assert fit.summary().sd["C(unit)[T.7]"] == pytest.approx(plain.bse["C(unit)[T.7]"], rel=DRAWS_ERROR)
    assert sandwich < fit.summary().sd["x"] < 1.25 * sandwich
    assert "not an exact posterior" in repr(fit)
    assert fit.check().passed


def test_two_arms_of_equal_clusters_have_welchs_variance():
    data = panel(24, 4, seed=2).assign(arm=lambda frame: frame.unit < 6)
    means = data.groupby(["arm", "unit"]).y.mean().groupby("arm")
    expected = np.sqrt(np.sum(means.sem() ** 2 * means.size() / (means.size() - 2)))  # Each arm's mean is a Student t.
    found = bg.Model("y ~ arm", data, cluster="unit").fit(seed=1).summary().sd["arm"]
    assert found == pytest.approx(expected, rel=DRAWS_ERROR)


def test_one_treated_cluster_gets_a_warning():
    data = panel(20, 6, seed=3).assign(policy=lambda frame: (frame.unit == 0) & (frame.year > 2))
    with pytest.warns(bg.DataWarning, match="one cluster of unit alone"):
        bg.Model("y ~ policy + C(unit) + C(year)", data, cluster="unit").fit(seed=1)


@pytest.fixture(scope="module")
def large():
    data = panel(600, 3, seed=4)
    within = data[["y", "x"]] - data.groupby("unit")[["y", "x"]].transform("mean")
    return data, sm.OLS(within.y, within.x)


def test_a_large_factor_has_the_coefficients_of_its_dummies(large, tmp_path):
    data, within = large
    fit, slope = bg.Model("y ~ x + C(unit)", data).fit(seed=1), within.fit().params.iloc[0]
    assert "level_effect" in fit.idata.posterior
    levels = (data.y - slope * data.x).groupby(data.unit).mean()
    table = fit.summary(terms=["Intercept", "x", "C(unit)[T.7]"])
    assert np.all(np.abs(table["mean"] - [levels[0], slope, levels[7] - levels[0]]) < 0.1 * table.sd)
    assert table.sd["x"] == pytest.approx(within.fit().bse.iloc[0] * np.sqrt(1799 / 1199), rel=DRAWS_ERROR)
    assert fit.contrast({"unit[7]": 1, "unit[0]": -1})["mean"].iloc[0] == pytest.approx(table["mean"].iloc[2])
    fit.save(tmp_path / "fit.nc")
    predicted = bg.load(tmp_path / "fit.nc").predict({"unit": [7], "x": [10]}).iloc[0]
    assert abs(predicted["mean"] - levels[7] - 10 * slope) < 0.1 * predicted["sd"]
    assert fit.check().passed


def test_a_large_factor_takes_clustered_errors_and_a_column_that_it_holds(large):
    data, within = large
    with pytest.warns(bg.DataWarning, match="aliased"):
        model = bg.Model("y ~ x + odd + C(unit)", data.assign(odd=data.unit % 2), cluster="unit")
    fit, robust = model.fit(seed=1), within.fit(cov_type="cluster", cov_kwds={"groups": data.unit}).bse.iloc[0]
    assert list(bg.table({"panel": fit}).index[:3]) == ["Intercept", "x", "odd"]
    assert "maximum likelihood" not in [label.get_text() for label in fit.plot_coefficients().legends[0].texts]
    assert fit.summary(terms="x").sd["x"] == pytest.approx(robust, rel=DRAWS_ERROR + 0.02)  # and leverage adds a little
    assert fit.check().passed


def test_a_prior_on_the_factor_keeps_its_dummies(large):
    assert bg.Model("y ~ x + C(unit)", large[0], prior={"unit": bg.Normal(0, 5)}).priors["C(unit)[T.7]"].scale == 5


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("I(y > 0)", "bernoulli")])
def test_aliased_columns_beside_a_group_have_a_classical_fit(survey, response, family):
    with pytest.warns(bg.DataWarning, match="aliased"):
        model = bg.Model(f"{response} ~ x + I(2 * x) + (1 | psu)", survey, family=family)
    expected = bg.Model(f"{response} ~ x + (1 | psu)", survey, family=family).mle().coef["x"]
    assert model.mle().coef["x"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("units", [60, 300])
@pytest.mark.parametrize("width", [0.3, 1, 3])
def test_a_prior_is_weighed_against_the_clustered_error(units, width):
    data, formula = panel(units, 12, 3), "y ~ x + C(unit)"
    model = bg.Model(formula, data, cluster="unit", prior={"x": bg.Normal(0, 100)})
    estimate, error = model.fit(seed=1).summary().loc["x", ["mean", "sd"]]
    assert error > 1.5 * smf.ols(formula, data).fit().bse["x"]

    centre, sd = estimate + 2 * error, width * error
    fit = bg.Model(formula, data, cluster="unit", prior={"x": bg.Normal(centre, sd)}).fit(seed=1)
    variance = 1 / (error**-2 + sd**-2)
    mean = variance * (estimate / error**2 + centre / sd**2)
    found = fit.summary().loc["x"]
    assert found["sd"] == pytest.approx(np.sqrt(variance), rel=2 * DRAWS_ERROR)
    assert found["mean"] == pytest.approx(mean, abs=0.15 * np.sqrt(variance))
    assert fit.check().passed


def test_a_prior_is_weighed_against_a_surveys_error(survey):
    mean = bg.Model("y ~ 1", survey, **SURVEY, cluster="psu").fit(seed=1).summary().loc["Intercept"]
    prior = bg.Normal(mean["mean"] + 3 * mean["sd"], mean["sd"])  # This is a conflict only by the model's own error.
    found = bg.Model("y ~ 1", survey, **SURVEY, cluster="psu", prior_intercept=prior).fit(seed=1).means().iloc[0]
    assert found["mean"] == pytest.approx(mean["mean"] + 1.5 * mean["sd"], abs=0.15 * mean["sd"])
    assert found["sd"] == pytest.approx(mean["sd"] / np.sqrt(2), rel=2 * DRAWS_ERROR)


@pytest.mark.parametrize("distance", [1, 2.5])
def test_a_narrow_heavy_tailed_prior_draws_a_clustered_estimate_towards_its_centre_and_no_further(distance):
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(40), 100)
    data = {"y": rng.normal(size=40)[cluster] + 0.3 * rng.normal(size=4000), "x": cluster % 2, "g": cluster}
    estimate, error = bg.Model("y ~ x", data, cluster="g").fit(seed=1).summary().loc["x", ["mean", "sd"]]
    centre, scale = estimate + distance * error, error / 2
    found = bg.Model("y ~ x", data, cluster="g", prior=bg.StudentT(3, centre, scale)).fit(seed=1).summary().loc["x"]

    grid = estimate + error * np.linspace(-6, 8, 2001)
    weights = stats.norm.pdf(grid, estimate, error) * stats.t.pdf(grid, 3, centre, scale)
    assert estimate < found["mean"] < centre
    assert found["lower"] < np.average(grid, weights=weights) < found["upper"]
