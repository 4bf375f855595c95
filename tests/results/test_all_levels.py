"""Averages over the population of levels, and condensed sums, against the same worked out from the draws by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr, softmax

import bayesglm as bg
from bayesglm.results import totals

RNG, ROWS = np.random.default_rng(1), 240
DATA = pd.DataFrame({"x": RNG.uniform(-1, 1, ROWS), "z": RNG.normal(size=ROWS), "g": np.arange(ROWS) % 20})
DATA["f"], DATA["h"] = RNG.choice(list("abc"), ROWS), np.arange(ROWS) // 20
ETA = 0.5 * DATA.x + RNG.normal(size=20)[DATA.g] + RNG.normal(0, 0.5, 20)[DATA.g] * DATA.x
DATA["count"], DATA["yes"] = RNG.poisson(np.exp(ETA)), RNG.random(ROWS) < ndtr(ETA)
DATA["rating"], DATA["time"] = np.digitize(ETA + RNG.logistic(size=ROWS), [-1, 1]), RNG.exponential(np.exp(-ETA))


def flat(draws):
    return draws.to_numpy().reshape(-1, *draws.shape[2:])


@pytest.mark.parametrize(("response", "family", "link"), [("count", "poisson", "log"), ("yes", "bernoulli", "probit")])
@pytest.mark.parametrize("varying", ["1", "x"])
def test_means_and_slopes_have_their_closed_forms(response, family, link, varying):
    fit = bg.Model(f"{response} ~ x + ({varying} | g) + (1 | h)", DATA, family=family, link=link).fit(seed=1)
    posterior = fit.idata.posterior
    (a, b), sds, other = (flat(posterior[name]).T[..., None] for name in ("beta", "sd_g", "sd_h"))

    def mean(x):
        variance = other[0] ** 2 + sds[0] ** 2
        if varying == "x":
            variance = variance + 2 * flat(posterior["cor_g"]) * sds[0] * sds[1] * x + (sds[1] * x) ** 2
        each = np.exp(a + b * x + variance / 2) if link == "log" else ndtr((a + b * x) / np.sqrt(1 + variance))
        return each.mean(axis=1)

    x = DATA.x.to_numpy()
    assert_allclose(flat(fit.means_draws(groups="population")), mean(x), rtol=1e-4)
    assert_allclose(flat(fit.means_draws({"x": [0.3]}, groups="population")), mean(0.3), rtol=1e-4)
    slope = (mean(x + 1e-5) - mean(x - 1e-5)) / 2e-5
    assert_allclose(flat(fit.effects_draws(groups="population"))[:, 0], slope, rtol=1e-4, atol=1e-4)


def test_a_softmax_is_averaged_over_the_effects_of_all_its_classes():
    fit = bg.Model("rating ~ 1 + (1 | g)", DATA, family="categorical").fit(seed=1)
    few = fit._fitted.thinned(5)
    z = np.random.default_rng(1).standard_normal((400_000, 1, 2))
    eta = few.beta[..., 0].T + np.matvec(few.effects[0].root, z)
    expected = softmax(np.pad(eta, [(0, 0), (0, 0), (1, 0)]), axis=-1).mean(axis=0)
    found = flat(fit.means_draws(groups="population"))[np.linspace(0, fit._fitted.count - 1, 5).astype(int)]
    assert_allclose(found, expected, atol=4.5 * 0.35 / np.sqrt(len(z)))


def test_a_group_in_another_formula_is_averaged_too():
    fit = bg.Model(["count ~ 1 + (1 | g)", "zero ~ 1 + (1 | h)"], DATA, family="zero_inflated_poisson").fit(seed=1)
    (a, zero), (sd,), (of_zero,) = (flat(fit.idata.posterior[name]).T for name in ("beta", "sd_g", "sd_zero_h"))
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)
    positive = weights @ expit(-zero - np.outer(nodes, of_zero)) / weights.sum()
    assert_allclose(flat(fit.means_draws(groups="population")), positive * np.exp(a + sd**2 / 2), rtol=1e-3)


def test_each_table_says_whom_it_is_about(tmp_path):
    fit = bg.Model("time ~ f + (1 | g)", DATA).fit(seed=1)
    sampled, population = fit.means(), fit.means(groups="population")
    assert sampled.columns.name == "over the sampled levels of g"
    assert fit.effects(groups=False).columns.name == "with no effect of g"
    assert population["sd"].iloc[0] > sampled["sd"].iloc[0]
    assert bg.table({"a": population}).loc["averaged", "a"] == "over the population of g"
    fit.report(tmp_path / "report.html")
    assert "over the sampled levels of g" in (tmp_path / "report.html").read_text()
    assert bg.Model("time ~ f", DATA).fit(seed=1).means(groups="population").columns.name is None


def test_what_has_no_such_average_is_refused():
    fit = bg.Model("time ~ 1 + (1 | h)", DATA, family="gamma", link="inverse").fit(seed=1)
    with pytest.raises(bg.InputError, match="some levels of a normal population have no mean"):
        fit.means(groups="population")
    with pytest.raises(bg.InputError, match="True, False or 'population'"):
        fit.means(groups="all")


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("rating ~ x * f + s(z, k=4) + (1 | g)", "ordinal", {}),
        ("yes ~ x + f + (x | g)", "bernoulli", {"change": {"x": 0.5}, "scale": "odds_ratio"}),
        ("count ~ x + f + offset(z / 4) + (1 | g)", "poisson", {"groups": "population"}),
        ("Surv(time, yes) ~ x + f", "proportional_hazards", {"kind": "rmst", "times": [0.5, 1]}),
    ],
)
def test_condensed_sums_are_the_sums_over_rows(monkeypatch, formula, family, options):
    fit, found, original = bg.Model(formula, DATA, family=family).fit(seed=1), [], totals.condensed_totals
    rows = DATA[:-1].assign(share=np.linspace(1, 3, ROWS - 1), part=np.arange(ROWS - 1) < 30)
    monkeypatch.setattr(totals, "WORTH_CONDENSING", 0)
    monkeypatch.setattr(totals, "condensed_totals", lambda *arguments: found.append(original(*arguments)) or found[-1])
    condensed = fit.effects_draws(data=rows, weights="share", by="part", **options)
    assert [own is not None for own in found] == [True]
    monkeypatch.setattr(totals, "MANY_ROWS", np.inf)
    assert_allclose(
        condensed, fit.effects_draws(data=rows, weights="share", by="part", **options), rtol=1e-6, atol=1e-7
    )


def test_a_mean_that_is_not_smooth_is_summed_row_by_row():
    fit = bg.Model(
        "Surv(days, yes) ~ x", DATA.assign(days=np.ceil(3 * DATA.time).clip(1, 6)), family="proportional_hazards"
    )
    fit = fit.fit(seed=1)
    with pytest.warns(bg.DataWarning, match="last observed"):
        medians, by_row = fit.means_draws(kind="median"), fit.predict_draws(kind="median")
    assert_allclose(medians, by_row.mean("row"))
