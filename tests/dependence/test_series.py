import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesglm as bg
from tests.dependence.dense import STANDARD, assert_normal, autoregression, drawn, given, log_density, marginal
from tests.quadrature import assert_quantiles, quantiles_of

TIMES = np.array([0, 1, 2, 2, 3, 6, 7, 8, 12, 13, 14, 20.0])
NEW_TIMES = np.array([2, 4, 5, 9.5, 10, 21, 22, 25.25, 60])
SPAN, STEP = 20, 1


def walk(times):
    """It starts one step before the first time."""
    return 6 * (np.minimum.outer(times, times) + STEP) / SPAN


def smooth_walk(times, slope_sd):
    """Integrated Brownian motion, with a first slope and a first level."""
    t = times / SPAN
    low, high = np.minimum.outer(t, t), np.maximum.outer(t, t)
    return 420 * (low**2 * (3 * high - low) / 6 + low * high + (STEP / SPAN) ** 3 / 12) + slope_sd**2 * low * high


def series(seed=0):
    return pd.DataFrame({"t": TIMES, "y": np.sin(TIMES / 3) + 0.5 * np.random.default_rng(seed).normal(size=12)})


@pytest.mark.parametrize("term", ["ar1(t)", "rw(t)", "rw(t, order=2)"])
def test_a_series_is_predicted_at_any_time_as_dense_algebra_has_it(term):
    data, both = series(), np.append(TIMES, NEW_TIMES)
    priors = {"sd": bg.Fixed(1)} | ({"rho": bg.Fixed(0.8)} if term == "ar1(t)" else {})
    fit = bg.Model(f"y ~ {term}", data, prior_group={term: priors}, prior_aux=bg.Fixed(0.5), **STANDARD).fit(seed=1)
    kernel = {
        "ar1(t)": autoregression(0.8, both),
        "rw(t)": walk(both),
        "rw(t, order=2)": smooth_walk(both, 2.5 * np.sqrt(12) * data.y.std()),
    }[term]
    mean, spread = given(kernel + 1 + np.diag(0.25 * (np.arange(len(both)) < len(data))), data.y)
    assert_normal(fit.predict_draws({"t": NEW_TIMES}, seed=1), mean, spread)


def test_a_forecast_is_one_path_whichever_rows_are_asked_for():
    fit = bg.Model("y ~ rw(t)", series()).fit(seed=1)
    together = fit.predict_draws({"t": np.arange(-50, 300)}, seed=2)
    np.testing.assert_allclose(fit.predict_draws({"t": [200, -7]}, seed=2), together[..., [250, 43]])
    assert np.all(np.diff(together[..., 70::40].std(["chain", "draw"])) > 0)


def test_earlier_times_and_new_series_follow_the_process():
    data = pd.concat([series(0).assign(g="a"), series(1).assign(g="b")])
    new = pd.DataFrame({"t": [-3, -1, 0, 1, 5, 5], "g": ["a", "a", "new", "new", "new", "other"]})
    priors = {"prior_group": {"ar1(t, by=g)": {"sd": bg.Fixed(1), "rho": bg.Fixed(0.8)}}, "prior_aux": bg.Fixed(0.5)}
    fit = bg.Model("y ~ ar1(t, by=g)", data, **priors, **STANDARD).fit(seed=1)
    both = pd.concat([data, new])
    kernel = autoregression(0.8, both.t.to_numpy(), both.g.to_numpy()) + 1 + np.diag(0.25 * both.y.notna())
    assert_normal(fit.predict_draws(new, seed=1), *given(kernel, data.y))


@pytest.mark.parametrize("sampler", ["auto", "hmc"])
def test_an_autoregression_has_the_posterior_of_quadrature(sampler):
    data, priors = series(), {"prior_group": bg.Exponential(1), "prior_aux": bg.Fixed(0.5)}
    fit = bg.Model("y ~ ar1(t)", data, **priors, **STANDARD).fit(seed=1, sampler=sampler)
    rhos, sds, noise = np.linspace(-0.9975, 0.9975, 400), np.linspace(0.001, 7, 300), 1 + 0.25 * np.eye(len(data))
    grid = np.array([log_density(data.y, sds[:, None, None] ** 2 * autoregression(r, TIMES) + noise) for r in rhos])
    assert_quantiles(fit, "rho[ar1(t)]", quantiles_of(rhos, marginal(grid - sds, 0)))
    assert_quantiles(fit, "sd[ar1(t)]", quantiles_of(sds, marginal(grid - sds, 1)))


def test_a_walk_that_may_leave_no_noise_has_the_posterior_of_quadrature():
    t = np.arange(21.0)
    y = drawn(np.random.default_rng(0), walk(t))
    priors = {"prior_group": bg.Exponential(1), "prior_aux": bg.Exponential(1)}
    fit = bg.Model("y ~ rw(t)", {"y": y, "t": t}, **priors, **STANDARD).fit(seed=1)
    sigmas, sds = np.geomspace(1e-5, 1.5, 300), np.linspace(0.01, 3, 150)
    grid = np.array([log_density(y, sds[:, None, None] ** 2 * walk(t) + 1 + s**2 * np.eye(21)) - s for s in sigmas])
    assert_quantiles(fit, "sigma", quantiles_of(sigmas, marginal(grid - sds, 0)))
    assert_quantiles(fit, "sd[rw(t)]", quantiles_of(sds, marginal(grid - sds + np.log(sigmas)[:, None], 1)))


@pytest.mark.parametrize("order", [1, 2])
def test_the_sd_of_a_walk_is_its_typical_size(order):
    t = np.linspace(3, 4, 200)
    model = bg.Model(f"y ~ rw(t, order={order})", {"t": t, "y": np.sin(50 * t)}, prior_group=bg.Fixed(3))
    paths = model.prior_predictive(kind="linear", draws=2000, seed=1).to_numpy()[0].T
    line = np.vander(t, order)
    squares = np.mean((paths - line @ np.linalg.lstsq(line, paths)[0]) ** 2, axis=0)
    assert abs(squares.mean() - 9) < 4 * stats.sem(squares)


def test_a_smooth_walk_on_thousands_of_times_finds_a_straight_line():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 1, 3000)
    fit = bg.Model("y ~ rw(t, order=2)", {"t": t, "y": t + 0.3 * rng.normal(size=len(t))}).fit(seed=1)
    found = fit.predict({"t": [0.2, 0.5, 0.9]})
    assert np.all(np.abs(found["mean"] - [0.2, 0.5, 0.9]) < 4 * found["sd"])
    assert found["sd"].max() < 0.03


def test_no_change_of_units_moves_a_series():
    data = series().assign(t=TIMES / 2)
    first, second = (
        bg.Model("y ~ ar1(t) + rw(t)", own).fit(seed=1, sampler="independence").predict()
        for own in (data, data.assign(t=2000 + data.t / 12, y=1000 * data.y))
    )
    np.testing.assert_allclose(first["mean"], second["mean"] / 1000, atol=0.1 * first["sd"].min())
    np.testing.assert_allclose(first["sd"], second["sd"] / 1000, rtol=0.1)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ rw(t, order=3)", "order is 1 or 2"),
        ("y ~ ar1(t, order=2)", "cannot be read"),
        ("y ~ ar1(t + 0 | t)", r"Write ar1\(time, by=id\)"),
        ("y ~ t:rw(t)", "must stand alone"),
        ("y ~ log(rw(t))", "cannot stand inside"),
        ("y ~ rw(y)", "has the response in it"),
        ("y ~ rw(t, by=t)", "needs two times or more"),
    ],
)
@pytest.mark.filterwarnings("ignore:The walks")
def test_bad_formulas_are_refused_by_name(formula, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model(formula, series())


def test_the_classical_fit_of_a_series_with_no_noise_is_that_of_correlated_errors():
    data = {"t": np.arange(200), "y": drawn(np.random.default_rng(0), autoregression(0.95, np.arange(200)))}
    data["y"] = data["y"] + 0.3 * np.roll(data["y"], 1)  # It is smoother than any noise would leave it.
    latent, of_errors = bg.Model("y ~ ar1(t)", data).mle(), bg.Model("y ~ 1", data, errors="ar1(t)").mle()
    assert latent.variation["sigma"] < 0.01
    np.testing.assert_allclose(latent.variation.iloc[1:], of_errors.variation, rtol=0.02)


def test_a_generative_classifier_refuses_a_series():
    with pytest.raises(bg.InputError, match="no smooths or series"):
        bg.LDA("g ~ y + rw(t)", series().assign(g=list("ab") * 6))
