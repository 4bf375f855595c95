import base64
import html
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from tests.simulate import DEFAULT_PAIRS, long_unless, simulate


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("family", "link"), long_unless(DEFAULT_PAIRS, "gaussian", "binomial", "poisson", "categorical")
)
def test_every_family_is_drawn_and_reported(family, link, tmp_path):
    data, options = simulate(family, link, n=150)
    model = bg.Model("y ~ x + g", data, weights="w", **options)
    fit = model.fit(seed=1)
    before, summary = fit.idata.copy(deep=True), fit.summary()

    posterior, classical = fit.plot_coefficients(standardize=False).axes[0].lines[:2]
    assert_allclose(posterior.get_xdata(), summary["median"].filter(regex=r"x|g\["))
    assert_allclose(classical.get_xdata(), model.mle().coef[1:].to_numpy().ravel())
    x, y = fit.plot_prediction("x", by="g").axes[-1].lines[1].get_data()
    assert_allclose(y, fit.predict({"x": x, "g": ["b"] * 100})["mean"].to_numpy().reshape(100, -1)[:, -1])
    assert len(fit.plot_prior_posterior(seed=1).axes) == len(summary)
    assert sum(bool(axes.lines) for axes in fit.plot_trace().axes) == len(summary)
    form = {
        "poisson": "rows",
        "negative_binomial": "rows",
        "bernoulli": "observed",
        "binomial": "observed",
        "categorical": "observed",
    }
    assert fit.plot_predictive_check(seed=1).axes[0].get_ylabel().startswith(form.get(family, "density"))

    plt.close("all")
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for phrase in ("x higher by 1", "g: b rather than a", "Yes: the check passed", "not for the model"):
        assert phrase in page
    assert re.findall(r'(?:src|href)="(?!data:)', page) == []
    assert not plt.get_fignums()
    assert fit.idata.identical(before)


def test_the_reports_sentences_carry_the_effects_and_the_cautions(tmp_path):
    data, _ = simulate("negative_binomial", "log")
    with pytest.warns(bg.DataWarning, match="overdispersed"):
        fit = bg.Model("y ~ income", data.assign(income=data.x * 2000), family="poisson").fit(seed=1)
    fit.idata.posterior["beta"].values[..., 0] += 0.5
    fit.report(tmp_path / "report.html")
    page, effect = (tmp_path / "report.html").read_text(), fit.effects(change={"income": 1000}).iloc[0]
    assert "income higher by 1,000" in page
    assert f"That is {effect['median']:#.3g} higher ({effect.lower:#.3g} to {effect.upper:#.3g})" in page
    for phrase in ("overdispersed", "Misfit", "Do not rely on these results"):
        assert phrase in page


def test_users_text_stays_text(tmp_path):
    odd = ["<script>alert(1)</script>", r"$\bad{x}$", "{{7*7}} 性"]
    data = simulate("categorical", "softmax")[0].rename(columns={"x": "$<b>$"})
    data = data.assign(
        g=data.g.map(dict(zip("abc", odd, strict=True))),
        y=data.y.map(dict(zip(["ant", "bee", "cow"], odd, strict=True))),
    )
    model = bg.Model("y ~ `$<b>$` + g", data, family="categorical")
    fit = model.fit(seed=1)
    fit.report(tmp_path / "report.html", title="<i>")
    page = (tmp_path / "report.html").read_text()
    for shown in (page, model._repr_html_(), fit._repr_html_(), fit.check()._repr_html_(), model.mle()._repr_html_()):
        assert "<script" not in shown
        assert "$&lt;b&gt;$" in shown
    pictures = html.unescape("".join(base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)', page)))
    assert all(text in html.unescape(page) and text in pictures for text in odd)
    for figure in (
        fit.plot_coefficients(),
        fit.plot_trace(),
        fit.plot_prior_posterior(),
        fit.plot_prediction("$<b>$", by="g"),
    ):
        figure.canvas.draw()  # mathtext would refuse \bad


def test_an_intercept_alone_has_a_report(tmp_path):
    bg.Model("y ~ 1", {"y": np.arange(30) % 3 == 0}, family="bernoulli").fit(seed=1).report(tmp_path / "report.html")
    assert "the chance that y is True" in (tmp_path / "report.html").read_text()
