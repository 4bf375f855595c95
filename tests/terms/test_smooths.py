"""Penalised smooths, against the curves that made the data and against algebra."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesglm as bg


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    x, z, g = rng.uniform(0, 6, 400), rng.uniform(-1, 1, 400), rng.choice(["a", "b"], 400)
    noise = 0.3 * rng.standard_normal(400)
    frame = pd.DataFrame({"x": x, "z": z, "g": g, "site": rng.integers(10, size=400), "y": np.sin(x) + noise})
    return frame.assign(line=2 * x + noise, by_g=np.where(g == "a", np.sin(x), x / 3) + noise, noise=noise)


@pytest.fixture(scope="module")
def fit(data):
    return bg.Model("y ~ s(x) + g", data).fit(seed=1)


def assert_recovered(predicted, truth):
    """A smooth's intervals cover on average across the curve, so its errors in sds have a mean square near 1."""
    assert np.mean(((predicted["mean"] - truth) / predicted["sd"]) ** 2) < 3
    assert predicted["sd"].median() < np.std(truth) / 2


def test_a_curve_is_recovered_and_checked(fit, data):
    assert_recovered(fit.predict(), np.sin(data.x))
    assert fit.check().passed


def test_a_straight_line_takes_about_one_degree_of_freedom(data):
    assert bg.Model("line ~ s(x)", data).fit(seed=1).smooths()["edf"].item() < 1.5


def test_a_smooth_with_no_room_to_bend_is_least_squares(data):
    model = bg.Model("y ~ s(x)", data, prior_group=bg.Fixed(1e-6), prior_aux=bg.Fixed(0.3))
    predicted = model.fit(seed=1).predict()
    line = np.polyval(np.polyfit(data.x, data.y, 1), data.x)
    assert np.abs((predicted["mean"] - line) / predicted["sd"]).max() < 4 / np.sqrt(4000) + 0.01


def test_the_average_slope_is_that_of_the_predictions(fit, data):
    step = 1e-4
    inner = data[data.x.between(0.1, 5.9)]
    rise = fit.predict(inner.assign(x=inner.x + step))["mean"] - fit.predict(inner.assign(x=inner.x - step))["mean"]
    assert fit.effects("x", data=inner)["mean"].item() == pytest.approx(rise.mean() / (2 * step), abs=1e-4)


def test_each_level_has_its_own_curve(data):
    fit = bg.Model("by_g ~ g + s(x, by=g)", data).fit(seed=1)
    assert_recovered(fit.predict(), data.by_g - data.noise)
    curved, straight = fit.smooths()["edf"]
    assert straight < 2.5 < curved


def test_a_cyclic_curve_repeats(data):
    fit = bg.Model("y ~ s(x, period=6.2832)", data).fit(seed=1)
    assert fit.predict({"x": [1.0, 7.2832, -5.2832]})["mean"].std() < 1e-9
    assert_recovered(fit.predict(), np.sin(data.x))


def test_a_surface_is_recovered_and_mapped(data):
    truth = np.sin(data.x / 2) * data.z
    fit = bg.Model("y ~ s(x, z)", data.assign(y=truth + data.noise)).fit(seed=1)
    assert_recovered(fit.predict(), truth)
    assert fit.plot_smooths().axes[0].get_ylabel() == "z"


def test_a_logistic_smooth_beside_a_group(data):
    chance = expit(2 * np.sin(data.x))
    data = data.assign(y=np.random.default_rng(2).binomial(1, chance))
    fit = bg.Model("y ~ s(x) + (1 | site)", data, family="bernoulli").fit(seed=1)
    assert_recovered(fit.predict(), chance)
    assert fit.check().passed


def test_two_samplers_agree_on_a_logistic_smooth(data):
    data = data.assign(y=np.random.default_rng(2).binomial(1, expit(np.sin(data.x))))
    model = bg.Model("y ~ s(x, k=6)", data, family="bernoulli")
    a, b = (model.fit(seed=1, sampler=sampler).summary() for sampler in ("independence", "hmc"))
    assert (abs(a["mean"] - b["mean"]) < 4 * np.hypot(a["mcse"], b["mcse"])).all()


def test_sigma_may_be_a_smooth(data):
    sigma = 0.3 * np.exp(np.cos(data.x))
    fit = bg.Model(["y ~ 1", "sigma ~ s(x)"], data.assign(y=sigma * data.noise / 0.3)).fit(seed=1)
    assert_recovered(fit.predict(parameter="sigma"), sigma)


def test_it_is_saved_and_reported(fit, data, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bg.load(tmp_path / "fit.nc")
    assert loaded.predict(data).equals(fit.predict(data))
    pd.testing.assert_frame_equal(loaded.smooths(), fit.smooths())
    fit.report(tmp_path / "fit.html")
    assert "s(x)" in (tmp_path / "fit.html").read_text()


def test_rows_beyond_its_range_get_a_warning(fit):
    with pytest.warns(bg.DataWarning, match="extrapolated"):
        fit.predict({"x": [9.0], "g": ["a"]})


def test_fewer_distinct_values_than_k_limit_the_basis(data):
    fit = bg.Model("y ~ s(x)", data.assign(x=np.floor(data.x), y=np.floor(data.x) + data.noise)).fit(seed=1)
    assert fit.smooths()["most"].item() == 5


@pytest.mark.parametrize(("formula", "cause"), [("y ~ s(g)", "g"), ("y ~ x + s(x)", "x"), ("y ~ s(x, bs='cr')", "bs=")])
def test_what_cannot_be_smoothed_is_refused(formula, cause, data):
    with pytest.raises(bg.InputError, match=cause):
        bg.Model(formula, data)
