"""Every result and plot, over every kind of predictor."""

from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.reporting import report
from tests.simulate import DEFAULT_PAIRS, simulate

COLUMN = np.arange(120) // 2
# How the formula writes v, and the values that v takes in turn.
KINDS = {
    "whole numbers as labels": ("C(v)", [4, 6, 8]),
    "fractions as labels": ("C(v, contr.treatment(1.5))", [0.5, 1.5, 2.5]),
    "boolean": ("v", [False, True]),
    "boolean as a factor": ("x:v - x", [False, True]),
    "boolean as labels": ("C(v)", [False, True]),
    "zero and one": ("v", [0, 1]),
    "two-valued text": ("v", ["no", "yes"]),
    "ordered": ("v", pd.Categorical(["low", "mid", "high"], ["low", "mid", "high", "unused"], ordered=True)),
    "categories of numbers": ("x:v", pd.Categorical([30, 10, 20], [30, 10, 20])),
    "bands with a gap": ("C(v // 10)", [11, 15, 18, 42, 45, 47]),
    "threshold": ("I(v > 2)", [0, 1, 2, 3, 4, 5]),
    "root from zero": ("sqrt(v)", [0, 1, 2, 3, 4, 5]),
    "spline of times": ("bs(v, df=3)", 1.7e9 + 600 * np.arange(10)),
    "group": ("(1 | v)", [1, 2, 3, 4, 5, 6]),
}
CASES = [*((kind, "gaussian") for kind in KINDS), ("whole numbers as labels", "binomial"), ("group", "categorical")]


@pytest.fixture(scope="module", params=CASES, ids=", ".join)
def case(request):
    kind, family = request.param
    term, values = KINDS[kind]
    data, options = simulate(family, dict(DEFAULT_PAIRS)[family], n=120)
    data["v"] = pd.Series(values).iloc[COLUMN % len(values)].array
    return bg.Model(f"y ~ x + {term}", data, weights="w", **options).fit(draws=400, seed=1), data


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def last_mean(fit, rows):
    return fit.predict(rows)["mean"].to_numpy().reshape(len(rows), -1)[:, -1]


def test_tables(case):
    fit, data = case
    overall, within = fit.effects()["mean"], fit.effects(by="v")["mean"]
    sizes = (data.w * (data.m if "binomial" in repr(fit) else 1)).groupby(data.v, observed=True).sum()
    assert_allclose(
        within.unstack("v").reindex(overall.index, columns=sizes.index) @ sizes / sizes.sum(), overall, atol=1e-9
    )
    value = data.v.iloc[2]
    assert_allclose(fit.effects("x", at={"v": value}), fit.effects("x", data=data.assign(v=value)), atol=1e-9)
    assert_allclose(fit.predict(data[5:6]), fit.predict().loc[[5]])
    assert_allclose(fit.log_predictive_density(data), fit.loo().pointwise[["elpd", "p"]].sum(axis=1))
    for table in (fit.summary(standardize=True), fit.r2(), fit.predictive_check(), fit.sensitivity().prior):
        assert np.isfinite(table.to_numpy()).all()


def test_plots(case):
    fit, data = case
    along, by_itself = (fit.plot_prediction("v", by=by).axes[-1] for by in (None, "v"))
    (line,), (same,) = along.lines, by_itself.lines
    assert_allclose(same.get_xydata(), line.get_xydata())
    size = data.w * (data.m if "binomial" in repr(fit) else 1)
    typical = np.quantile(data.x, 0.5, weights=size, method="inverted_cdf")
    labels = {str(value): value for value in data.v.tolist()}
    separate = line.get_linestyle() == "None"
    values = [labels[tick.get_text()] for tick in along.get_xticklabels()] if separate else line.get_xdata()
    assert_allclose(line.get_ydata(), last_mean(fit, pd.DataFrame({"x": typical, "v": values})))
    figure = fit.plot_prediction("x", by="v")
    assert len(figure.legends[0].texts) == len(figure.axes[0].lines) > 1
    assert fit.plot_prediction("v", by="x").axes[0].has_data()
    assert fit.plot_coefficients().axes[0].has_data()


def test_report(case, tmp_path, monkeypatch):
    # The check takes most of a report's time, and sees only the design's numbers.
    monkeypatch.setattr(report, "check_pooled", lambda *_: SimpleNamespace(passed=True, table=pd.DataFrame()))
    case[0].report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "The prediction along x" in page
    assert "Effects are not shown" not in page
