"""The report's sentences, on data whose truth is known."""

import html
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.reporting import report
from bayesglm.reporting.findings import findings
from bayesglm.reporting.misfits import misfits
from bayesglm.results.residual_checks import QQ, Scores

N = 600
X, NOISE = np.random.default_rng(0).uniform(1, 9, N), np.random.default_rng(1).normal(size=N)
DATA = pd.DataFrame({"x": X, "g": np.resize(["a", "b"], N), "site": np.arange(N) // 30})


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "check_pooled", lambda *_: SimpleNamespace(passed=True, table=pd.DataFrame()))

    def text_of(fit):
        fit.report(tmp_path / "report.html")
        return " ".join(html.unescape(re.sub("<[^>]+>", " ", (tmp_path / "report.html").read_text())).split())

    return text_of


def fit_of(formula, y, **options):
    return bg.Model(formula, DATA.assign(y=y), **options).fit(seed=1)


def finding(fit):
    return findings(fit._fitted, fit._spec.design, np.random.default_rng(0))[0]


def numbers(pattern, text):
    found = re.search(pattern.replace("#", r"(−?[\d.]*\d)"), text)
    assert found, text
    return [float(number.replace("−", "-")) for number in found.groups()]


def test_an_inverted_u_rises_and_then_falls(read):
    fit = fit_of("y ~ poly(x, 2)", NOISE - (X - 5) ** 2)
    page = read(fit)
    peak, lower, upper = numbers(r"rises and then falls. It is highest near # \(95% range # to #\)", page)
    assert lower < peak == 5 < upper < lower + 0.5
    start, *rise = numbers(r"x: 5 rather than # The average y is about # higher \(95% range # to #\)", page)
    assert_allclose(rise, fit.effects(change={"x": (start, 5)}).iloc[0][["median", "lower", "upper"]], rtol=0.005)
    for phrase in ("No clear direction", "probably", "Misfit"):
        assert phrase not in page
    assert "The residuals show no clear fault" in page


@pytest.mark.parametrize(
    ("term", "signal", "shape"),
    [
        ("x + I(x**2)", (X - 3) ** 2, "falls and then rises. It is lowest near 3 "),
        ("log(x)", 3 * np.log(X), "rises, less steeply at the higher values."),
        ("exp(x / 3)", -np.exp(X / 3), "falls, more steeply at the higher values."),
        ("bs(x, df=6)", 3 * np.sin(X - 1.5), "rises, then falls, then rises."),
        ("bs(x, df=6)", 0 * X, "shows no clear change."),
        ("scale(x)", X, None),
    ],
)
def test_a_curve_is_described_by_its_shape(term, signal, shape):
    shapes = finding(fit_of(f"y ~ {term}", signal + NOISE)).shapes
    assert shape in shapes[0] if shape else not shapes


@pytest.mark.parametrize(("formula", "family"), [("y ~ g", "lognormal"), ("log(y) ~ g", "gaussian")])
def test_a_ratio_is_given_as_a_ratio(formula, family):
    fit = fit_of(formula, np.exp(0.7 * (DATA.g == "b") + NOISE), family=family)
    said = numbers(r"y is about # times as high \(95% range # to #\)", finding(fit).comparisons[0].sentence)
    assert_allclose(said, fit.summary(exponentiate=True).loc["g[T.b]", ["median", "lower", "upper"]], rtol=0.005)


def test_a_chance_has_its_points_and_its_risk_ratio():
    fit = fit_of("y ~ g", NOISE + (DATA.g == "b") > 1, family="bernoulli")
    points, ratio = numbers(r"# percentage points higher .* That is # times", finding(fit).comparisons[0].sentence)
    expected = [100 * fit.effects()["median"].item(), fit.effects(scale="ratio")["median"].item()]
    assert_allclose([points, ratio], expected, rtol=0.005)


def test_varying_slopes_and_interactions_are_described(read):
    slopes, baselines = np.random.default_rng(2).normal([[1], [0]], 1, (2, 20))
    fit = fit_of("y ~ x + g:I(site > 9) + (1 + x | site)", baselines[DATA.site] + slopes[DATA.site] * X + NOISE)
    page, median = read(fit), fit.summary()["median"]
    (sd,) = numbers("its own slope of x, which typically differs from the average by about #", page)
    assert_allclose(sd, median["sd_site[x]"], rtol=0.005)
    ends = numbers("slope of x lies between # and #, so its direction may not be the same", page)
    assert_allclose(ends, median["x"] + np.array([-1.96, 1.96]) * sd, atol=0.05)
    assert "The effect of x varies by site" in page
    assert "the effect of g depend on site" in page


@pytest.mark.parametrize(
    ("y", "phrase"),
    [
        (0.2 * (X - 5) ** 2 + NOISE, "too high for some values of x"),
        (X + X * NOISE, "scatter changes with"),
        (X + NOISE + 7 * (np.arange(N) == 5), "further above their prediction"),
    ],
)
def test_the_residuals_name_the_misfit(y, phrase, read):
    page = read(fit_of("y ~ x", y))
    assert phrase in page
    assert "The residuals show no clear fault" not in page


def test_a_right_model_is_seldom_accused():
    fit, rng = fit_of("y ~ x + g", NOISE), np.random.default_rng(0)
    qq, accused = QQ(NOISE), 0
    for _ in range(300):
        scores = Scores(rng.normal(size=N), np.arange(N), X)
        qq.observed = np.sort(scores.values)[qq._ranks - 1]
        accused += bool(misfits(fit._regression, fit._frame, scores, qq))
    assert accused < 300 * 0.02 + 3 * np.sqrt(300 * 0.02)
