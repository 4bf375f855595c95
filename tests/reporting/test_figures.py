"""Figures for a paper: what is drawn is what the tables say, it fits the user's axes, and it can be read."""

from itertools import pairwise

import matplotlib.pyplot as plt
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.reporting.predictive import CALIBRATION_DRAWS

from ..simulate import simulate

OTHER_FORMS = [("poisson", "log"), ("gaussian", "identity")]  # of the predictive check
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(0, 3, 600), "g": RNG.choice(list("abc"), 600), "smoker": RNG.random(600) < 0.3})
DATA["state"] = [f"State number {j % 51}" for j in range(600)]
DATA["y"] = 0.3 * DATA.x + (DATA.g == "b") - DATA.smoker + RNG.logistic(size=600) > 0


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fit():
    return bg.Model("y ~ x + g + smoker + (1 | state)", DATA, family="bernoulli").fit(seed=1)


def row_labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def ends(axes, series=0):
    return [segment[:, 0] for segment in axes.collections[series].get_segments()]


def test_means_share_a_row_and_are_sorted_with_their_labels(fit):
    axes = fit.plot_means(by=["g", "smoker"], sort=True, prob=0.8).axes[0]
    table = fit.means(by=["g", "smoker"], prob=0.8)
    assert row_labels(axes) == list(table["median"].groupby("g").mean().sort_values(ascending=False).index)
    for series, smoker in enumerate([False, True]):
        medians, rows = axes.lines[series].get_data()
        expected = table.loc[[(row_labels(axes)[round(row)], smoker) for row in rows]]
        assert_allclose(medians, expected["median"])
        assert_allclose(ends(axes, series), expected[["lower", "upper"]])


def test_one_effect_is_the_title_and_its_groups_are_the_rows(fit):
    axes = fit.plot_effects("smoker", by="g", at={"x": 2}).axes[0]
    assert (axes.get_title(), axes.get_ylabel(), row_labels(axes)) == ("smoker, x = 2", "g", list("abc"))


def test_many_numbers_make_a_curve(fit):
    x, y = fit.plot_means(at={"x": [2, -2, -1, 0, 1], "g": ["a", "b"]}).axes[0].lines[1].get_data()
    assert list(x) == [-2, -1, 0, 1, 2]
    assert_allclose(y, fit.means(at={"x": x, "g": "b"})["median"])


@pytest.mark.parametrize(("scale", "axis", "null"), [("difference", "linear", 0), ("ratio", "log", 1)])
def test_effects_are_drawn_about_their_null(fit, scale, axis, null):
    axes, table = fit.plot_effects(scale=scale).axes[0], fit.effects(scale=scale)
    assert (axes.get_xscale(), axes.lines[-1].get_xdata()[0], row_labels(axes)) == (axis, null, list(table.index))
    assert_allclose(ends(axes), table[["lower", "upper"]])


def test_odds_ratios_scale_numbers_and_leave_dummies(fit):
    axes = fit.plot_coefficients(exponentiate=True).axes[0]
    assert (axes.get_xscale(), axes.get_xlabel()) == ("log", "Odds ratio")
    assert row_labels(axes) == ["x (per sd)", "g[T.b]", "g[T.c]", "smoker"]
    assert_allclose(axes.lines[0].get_xdata(), np.exp(fit.summary()["median"].iloc[1:5] * [DATA.x.std(), 1, 1, 1]))


def test_every_plot_of_one_panel_keeps_to_the_users_axes(fit):
    lda = bg.LDA("g ~ x", DATA).fit(seed=1)
    counts, numbers = (bg.Model("y ~ x", simulate(*pair)[0], family=pair[0]).fit(seed=1) for pair in OTHER_FORMS)
    plots = [fit.plot_coefficients, fit.plot_means, fit.plot_effects, fit.plot_calibration, fit.plot_shrinkage]
    plots += [fit.plot_predictive_check, counts.plot_predictive_check, numbers.plot_predictive_check]
    plots += [lda.plot_discriminants, lambda ax: fit.plot_prediction("x", by="g", ax=ax)]
    figure, grid = plt.subplots(len(plots))
    for plot, axes in zip(plots, grid, strict=True):
        assert plot(ax=axes) is figure
        assert axes.has_data()
    assert (plt.get_fignums(), figure.legends, figure.texts) == ([figure.number], [], [])


def test_refusals_name_their_cause(fit):
    for call, cause in [
        (lambda: fit.plot_means(ax=plt.subplots(2)[1]), "one panel, and ax= has 2"),
        (lambda: fit.plot_means(ax=plt.figure()), "takes matplotlib axes"),
        (lambda: fit.plot_calibration(DATA.drop(columns="y")), "'y'"),
        (lambda: fit.plot_calibration(DATA.assign(x=np.nan)), "no rows"),
        (lambda: bg.Model("x ~ g", DATA).fit(seed=1).plot_calibration(), "not a probability"),
        (lambda: bg.Model("x ~ 1", DATA).fit(seed=1).plot_effects(), "no predictors"),
    ]:
        with pytest.raises(bg.InputError, match=cause):
            call()


def test_fifty_one_levels_are_all_labelled_and_none_overlap(fit):
    fixed = bg.Model("x ~ state", DATA).fit(seed=1)
    for figure, side, count in [
        (fit.plot_means(by="state"), "yaxis", 51),
        (fit.plot_shrinkage(), "yaxis", 51),
        (fixed.plot_coefficients(), "yaxis", 50),
        (fixed.plot_prediction("state"), "xaxis", 51),
    ]:
        figure.canvas.draw()
        labels = getattr(figure.axes[0], side).get_ticklabels()
        assert len(labels) == count
        assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in pairwise(labels))
        assert figure.get_figheight() < 11  # a page


def test_calibration_of_held_out_rows(fit):
    rows = DATA.assign(x=0.0, g="a", state=DATA.state[0], y=~DATA.y)  # with only two predictions, and so two bins
    predicted, observed = fit.plot_calibration(rows).axes[0].lines[-1].get_data()
    table = fit.predict(rows).assign(y=rows.y).groupby(rows.smoker).mean().sort_values("mean")
    assert_allclose(predicted, table["mean"], atol=4 * table["sd"].max() / np.sqrt(CALIBRATION_DRAWS))
    assert_allclose(observed, table.y)


def test_zero_has_a_bar_of_its_own():
    y = np.random.default_rng(1).negative_binomial(1, 0.02, 400) * (np.arange(400) % 5 > 0)
    axes = bg.Model("y ~ 1", {"y": y}, family="negative_binomial").fit(seed=1).plot_predictive_check(seed=1).axes[0]
    x, counts = axes.lines[0].get_data()
    width = x[2] - x[1]
    assert width > 1
    assert list(counts[:2]) == [np.sum(y == 0), np.sum((y > 0) & (y <= width))]
    assert (axes.get_xticks()[0], axes.get_xticklabels()[0].get_text()) == (x[0], "0")


def test_a_notebook_shows_each_plot_once(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    cells = {
        "import bayesglm as bg; fit = bg.Model('y ~ x', {'x': [1, 2, 3, 5], 'y': [1, 3, 2, 6]}).fit(seed=1)": 0,
        "fit.plot_effects()": 1,
        "fit.plot_effects();": 1,
        "fit.plot_means()\nfit.plot_trace()": 2,
        "import matplotlib.pyplot as plt\n_, (a, b) = plt.subplots(2)\nfit.plot_means(ax=a)\nfit.plot_effects(ax=b)": 1,
    }
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in cells])
    nbclient.execute(notebook, cwd=tmp_path, timeout=120)
    shown = [sum("image/png" in output.get("data", {}) for output in cell.outputs) for cell in notebook.cells]
    assert shown == list(cells.values())


def test_a_long_tail_has_a_bar_and_does_not_flatten_the_curve():
    rng = np.random.default_rng(1)
    data = {"x": rng.normal(size=1000), "y": np.append(rng.negative_binomial(2, 0.4, 998), [60, 90])}
    fit = bg.Model("y ~ x", data, family="negative_binomial").fit(seed=1)
    axes = fit.plot_predictive_check(seed=1).axes[0]
    assert axes.lines[0].get_ydata().sum() == 1000
    assert axes.get_xticklabels()[-1].get_text().endswith("+")
    figure = fit.plot_prediction("x")
    top = figure.axes[0].get_ylim()[1]
    assert top < 30
    assert figure.get_suptitle() == f"Points above the plot: {np.sum(data['y'] > top)}"
