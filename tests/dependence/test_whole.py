"""Each kind of dependence, with the other features: the check against PyMC, answers, plots, the report and saving."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayesglm as bg
from tests.dependence.dense import autoregression, drawn
from tests.dependence.test_structures import AREAS, MAP, herd

rng = np.random.default_rng(0)
DATA = pd.DataFrame({"t": np.tile([0, 1, 2, 4], 30), "id": np.repeat(np.arange(1, 31), 4)})
DATA[["x", "u", "v"]] = rng.normal(size=(120, 3))
DATA["area"], DATA["day"] = rng.choice(AREAS, 120), rng.uniform(0, 9, 120).round(1)
DATA["y"] = DATA.x + np.sin(DATA.day) + drawn(rng, autoregression(0.6, DATA.t.to_numpy(), DATA.id.to_numpy()))
DATA["count"], DATA["grade"] = rng.poisson(np.exp(DATA.y / 2)), np.digitize(DATA.y + rng.logistic(size=120), [-1, 1])
ON_A_MAP = {"structure": {"area": bg.Neighbours(MAP)}}
MODELS = {
    "errors": ("exp(y) ~ x + s(day) + (1 | id)", {"errors": "ar1(t, by=id)", "family": "lognormal"}),
    "visits": ("y ~ x + C(t)", {"errors": "unstructured(t, by=id)", "prior": bg.StudentT(4, 0, 2)}),
    "autoregression": ("count ~ x + ar1(day)", {"family": "poisson"}),
    "walks": (["y ~ x + rw(day, order=2)", "sigma ~ rw(t)"], {}),
    "classes": ("C(grade) ~ x + rw(day) + (1 | area)", {"family": "categorical"} | ON_A_MAP),
    "slopes": ("y ~ x + gp(day) + (1 + x | area)", ON_A_MAP),
    "ratings": (
        "grade ~ x + te(u, v, k=4) + (1 | id)",
        {"family": "ordinal", "structure": {"id": bg.Pedigree(herd()[0])}},
    ),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    formula, options = MODELS[request.param]
    return bg.Model(formula, DATA, **options)


@pytest.fixture(scope="module")
def fit(model):
    return model.fit(seed=1)


def test_the_report_has_a_passing_check_and_says_how_rows_are_related(fit, tmp_path):
    assert fit.check().passed
    fit.report(tmp_path / "report.html")
    assert "How the rows are related" in (tmp_path / "report.html").read_text()


def test_the_classical_slope_is_near_the_posterior(model, fit):
    found, summary = model.mle().table.loc[["x"]], fit.summary().loc[["x"]]
    assert np.all(np.abs(found["estimate"] - summary["mean"]) < summary["sd"])


def test_an_effect_is_the_change_in_the_predictions(fit):
    above, below = (fit.means(DATA.assign(x=DATA.x + step))["mean"].to_numpy() for step in (1e-4, -1e-4))
    np.testing.assert_allclose(fit.effects("x")["mean"], (above - below) / 2e-4, atol=1e-5)


def test_a_saved_fit_forecasts_as_it_did(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, new = bg.load(tmp_path / "fit.nc"), DATA[:9].assign(id=DATA.id[:9] + 1, x=0.0)
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(*(own.predict(new, kind="response", seed=1) for own in (fit, loaded)))
    pd.testing.assert_frame_equal(*(own.sensitivity() for own in (fit, loaded)))


def test_the_plot_of_a_series_draws_its_forecast():
    fit = bg.Model("y ~ x", DATA, errors="ar1(t, by=id)").fit(seed=1)
    figure = fit.plot_series(ahead=3, levels=[2])
    times, means = figure.axes[0].lines[-1].get_data()
    expected = fit.predict({"id": 2, "t": [5, 6, 7], "x": DATA.x[7]}, kind="response", seed=1)
    assert list(times) == [5, 6, 7]
    assert np.all(np.abs(means - expected["mean"]) < 0.15 * expected["sd"])
    gaps, correlations = fit.plot_correlation().axes[0].lines[-1].get_data()
    np.testing.assert_allclose(correlations, fit.summary().loc["rho", "median"] ** gaps, atol=1e-3)
    plt.close("all")
