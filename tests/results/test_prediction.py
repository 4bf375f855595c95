import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayesglm as bg
from tests.simulate import DEFAULT_PAIRS, simulate

DATA = simulate("binomial", "logit")[0].assign(age=lambda d: 20 + 5 * d.m).set_axis(np.arange(300)[::-1] * 2)


@pytest.fixture(scope="module")
def fit():
    formula = "y ~ bs(x, df=4) + g + scale(w) + C(age // 20) + offset(0.1 * log(age))"
    return bg.Model(formula, DATA, family="binomial", trials="m").fit(seed=1)


def test_predictions_are_summaries_of_x_beta():
    data, options = simulate("lognormal", "identity")
    fit = bg.Model("y ~ x + offset(log(m))", data, **options).fit(seed=1)
    beta, sigma = fit.idata.posterior["beta"].to_numpy(), fit.idata.posterior["sigma"].to_numpy()[..., None]
    eta = beta @ [np.ones(300), data.x] + np.log(data.m.to_numpy())
    assert_allclose(fit.predict_draws(kind="linear"), eta)
    mean = np.exp(eta + sigma**2 / 2).reshape(-1, 300)
    expected = [mean.mean(axis=0), mean.std(axis=0, ddof=1), *np.quantile(mean, [0.1, 0.9], axis=0)]
    assert_allclose(fit.predict(prob=0.8).T, expected)
    density = stats.lognorm.pdf(data.y, sigma, scale=np.exp(eta)).mean(axis=(0, 1))
    assert_allclose(fit.log_predictive_density(data), np.log(density))


@pytest.mark.parametrize(("family", "link"), DEFAULT_PAIRS)
def test_ninety_percent_intervals_cover_fresh_data(family, link):
    """Discrete outcomes are compared by randomised rank, since their intervals hold more than they claim."""
    data, options = simulate(family, link, n=6000)
    fit, fresh = bg.Model("y ~ x + g", data[:4000], **options).fit(seed=1), data[4000:]
    draws, y = fit.predict_draws(fresh, kind="response", seed=1)[:, :250].to_numpy(), fresh.y.to_numpy()
    rank = (draws < y).mean(axis=(0, 1)) + np.random.default_rng(0).random(2000) * (draws == y).mean(axis=(0, 1))
    error = 4 * np.sqrt(0.09 / 2000 + 0.09 / 4000)
    assert abs(np.mean(np.abs(rank - 0.5) < 0.45) - 0.9) < error
    if family != "categorical":
        table = fit.predict(fresh, kind="response", prob=0.9, seed=1)
        assert (
            ((table.lower < y) & (y < table.upper)).mean() - error
            < 0.9
            < fresh.y.between(table.lower, table.upper).mean() + error
        )


def test_a_row_gets_the_same_prediction_alone_or_in_any_company(fit):
    expected = fit.predict()
    assert expected.index.equals(DATA.index)
    for rows in (DATA[7:8], DATA[DATA.g != "a"][::-1], DATA.astype({"g": pd.CategoricalDtype(list("zcba"))})):
        pd.testing.assert_frame_equal(fit.predict(rows.drop(columns=["y", "m"])), expected.loc[rows.index])
    assert_allclose(fit.predict(pl.from_pandas(DATA[:3])), expected[:3])
    assert_allclose(fit.predict(DATA.iloc[0].to_dict()), expected[:1])
    assert fit.predict(DATA[:0]).shape == (0, 4)


def test_a_missing_value_blanks_its_row_alone(fit):
    new = DATA[:4].assign(x=[0.1, None, 0.2, 0.3], g=["a", "b", None, "c"]).set_axis(list("aabb"))
    table = fit.predict(new)
    assert table["mean"].isna().tolist() == [False, True, True, False]
    pd.testing.assert_frame_equal(table.iloc[[0, 3]], fit.predict(new.dropna()))
    assert fit.predict(new.assign(g=None)).isna().all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(g="z"), "g has 'z'.*not seen"),
        (lambda d: d.assign(age=100), r"C\(age // 20\) has 5"),
        (lambda d: d.assign(g=7), "g has 7"),
        (lambda d: d.assign(w=["1", "2"]), "w holds numbers that were read as text"),
        (lambda d: d.assign(x=[0, 3]), "covers .* row 596"),
        (lambda d: d.drop(columns="age"), "no column 'age'"),
        (lambda d: d.drop(columns="m"), "no column 'm'"),
    ],
)
def test_new_data_that_cannot_be_predicted_is_refused(fit, change, message):
    with pytest.raises(bg.InputError, match=message):
        fit.predict(change(DATA[:2]), kind="response")


def test_a_binomial_mean_is_a_probability_and_its_response_a_count(fit):
    new = DATA[:5].assign(m=10_000)
    response = fit.predict(new, kind="response", seed=1)
    assert_allclose(response["mean"] / 10_000, fit.predict(new)["mean"], atol=4.5 * 0.005 / np.sqrt(4000))
    assert_allclose(response["mean"], fit.predict_draws(new, kind="response", seed=1).mean(["chain", "draw"]))
    assert not response.equals(fit.predict(new, kind="response", seed=2))


def test_a_mean_outside_the_range_is_missing_and_named():
    data, options = simulate("gamma", "inverse")
    fit = bg.Model("y ~ x", data, **options).fit(seed=1)
    with pytest.warns(bg.DataWarning, match="row 'far'.*outside the range"):
        table = fit.predict(pd.DataFrame({"x": [0, -50]}, ["near", "far"]), kind="response", seed=1)
    assert table["mean"].isna().tolist() == [False, True]


def test_classes_keep_their_order_whatever_the_reference():
    data, options = simulate("categorical", "softmax")
    fit = bg.Model("y ~ x", data, reference="bee", **options).fit(seed=1)
    eta = np.einsum("cdtk,tn->cdnk", fit.idata.posterior["beta"], [np.ones(300), data.x])
    expected = special.softmax(np.insert(eta, 1, 0, axis=-1), axis=-1).mean(axis=(0, 1))
    assert fit.predict_proba().columns.tolist() == ["ant", "bee", "cow"]
    assert_allclose(fit.predict_proba(), expected)
    assert_allclose(fit.predict()["mean"].unstack("category"), expected)
    assert_allclose(fit.predict(kind="response", seed=1)["mean"].unstack("category"), expected, atol=0.04)
    assert_array_equal(fit.predict_class(), np.array(["ant", "bee", "cow"])[expected.argmax(axis=1)])
    binary = bg.Model("y ~ x", data[data.y != "cow"], family="bernoulli", reference="bee").fit(seed=1)
    assert_allclose(binary.predict_proba()["ant"], binary.predict()["mean"])
    assert binary.predict_class({"x": [1, None]}).isna().tolist() == [False, True]


def test_prior_predictions_have_the_priors_variance():
    priors = {"prior": bg.Normal(1, 2), "prior_intercept": bg.Normal(5, 3), "prior_aux": bg.HalfNormal(4)}
    data = {"x": [0, 1, 5.0], "y": [1, 3, 2]}
    draws = bg.Model("y ~ x", data, **priors).prior_predictive({"x": [4]}, draws=40_000, seed=1).to_numpy().ravel()
    assert abs(draws.mean() - 7) < 4.5 * stats.sem(draws)
    assert abs(draws.var() - (9 + 16 + 16)) < 4.5 * stats.sem((draws - 7) ** 2)
    with pytest.raises(bg.InputError, match="Flat"):
        bg.Model("y ~ x", data, prior=bg.Flat()).prior_predictive()


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["no", "yes"]])
def test_lazy_classes_go_to_parquet(labels, tmp_path):
    import dask.dataframe as dd

    data, options = simulate("bernoulli", "logit", n=60)
    fit = bg.Model("y ~ x", data.assign(y=np.array(labels)[data.y]), **options).fit(seed=1)
    lazy = dd.from_pandas(data, npartitions=2)
    fit.predict_proba(lazy).to_parquet(tmp_path / "p")
    written = pd.read_parquet(tmp_path / "p").rename_axis(None)
    pd.testing.assert_frame_equal(written, fit.predict_proba().rename(columns=str))
    fit.predict_class(lazy).to_frame().to_parquet(tmp_path / "c")
    assert pd.read_parquet(tmp_path / "c")["class"].tolist() == fit.predict_class().tolist()


def test_huge_classes_stay_exact_beside_a_missing_row(tmp_path):
    classes = [2**60 + 1, 2**60 + 3]
    fit = bg.Model("y ~ x", {"x": [0, 1, 2, 3, 4, 5], "y": np.array(classes)[[0, 0, 1, 0, 1, 1]]}, family="categorical")
    fit.fit(seed=1).save(tmp_path / "fit.nc")
    assert bg.load(tmp_path / "fit.nc").predict_class({"x": [-9, 9, None]}).tolist()[:2] == classes
