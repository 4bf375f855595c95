"""Responses, trials and weights: what is modelled, what is refused, and fits at the extremes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesglm as bg
from tests.simulate import simulate

BINARY = simulate("bernoulli", "logit")[0]
COUNTS = simulate("poisson", "log")[0]
BINOMIAL = simulate("binomial", "logit")[0]


def healthy_summary(fit):
    summary = fit.summary()
    assert np.isfinite(summary[["mean", "sd"]]).all(axis=None)
    assert (summary.r_hat < 1.01).all()
    assert (summary.ess_bulk >= 400).all()
    return summary


@pytest.mark.parametrize(
    ("y", "reference", "modelled", "sign"),
    [
        (BINARY.y.map({0: "no", 1: "yes"}), None, "'yes'", 1),
        (BINARY.y.map({0: "no", 1: "yes"}), "yes", "'no'", -1),
        (pd.Categorical.from_codes(BINARY.y, ["well", "ill", "unused"]), None, "'ill'", 1),
        (BINARY.y == 1, None, "True", 1),
        (BINARY.y.astype("boolean"), None, "True", 1),
        (BINARY.y.astype(float), None, "1", 1),
    ],
)
def test_the_second_level_is_modelled(y, reference, modelled, sign):
    model = bg.Model("y ~ x", BINARY.assign(y=y), family="bernoulli", reference=reference)
    assert f"P(y = {modelled})" in repr(model)
    assert_allclose(sign * model.mle().coef, sm.Logit(BINARY.y, sm.add_constant(BINARY.x)).fit(disp=0).params, 1e-6)


@pytest.mark.parametrize("dtype", ["boolean", object])
def test_booleans_stay_booleans_when_some_are_missing(dtype):
    data = BINARY.assign(y=(BINARY.y == 1).astype(dtype).mask(BINARY.index == 0))
    with pytest.warns(bg.DataWarning, match="Dropped 1"):
        model, other = bg.Model("y ~ x", data, family="bernoulli"), bg.Model("x ~ C(y)", data)
    assert "P(y = True)" in repr(model)
    assert "C(y)[T.True]" in other.priors


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("bernoulli", ["a", "b", "c"], "categorical"),
        ("bernoulli", [0, 1, 2], "binomial"),
        ("bernoulli", [1, 2, 2], "binomial"),
        ("bernoulli", [0, 0.5, 1], "0.5"),
        ("bernoulli", ["a", "a", "a"], "always 'a'"),
        ("poisson", [1, 2.5, 3], "2.5 in row 1"),
        ("poisson", [1, -1, 3], "-1 in row 1"),
        ("negative_binomial", [1, 2.5, 3], "2.5 in row 1"),
        ("binomial", [1, 5, 3], "5 in row 1"),
        ("binomial", [0.25, 0.5, 1], "0.25, 0.5"),
        ("gamma", [1, 0, 3], "0 in row 1"),
        ("inverse_gaussian", [1, 0, 3], "0 in row 1"),
        ("lognormal", [1, -2, 3], "-2 in row 1"),
        ("gaussian", ["a", "b", "a"], "bernoulli"),
        ("categorical", [0.1, 0.2, 0.3], "measurement"),
        ("categorical", ["a", "a", "a"], "one level"),
    ],
)
def test_responses_outside_the_family_are_refused(family, y, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model("y ~ 1", {"y": y, "m": [4, 4, 4]}, family=family, trials="m" if family == "binomial" else None)


def test_whole_floats_are_counts():
    assert_allclose(bg.Model("y ~ 1", {"y": [3.0, 5.0]}, family="poisson").mle().coef, np.log(4))


@pytest.mark.parametrize("zeroed", [{"w": 0}, {"m": 0, "y": 0}])
def test_rows_without_weight_or_trials_have_no_influence(zeroed):
    data = pd.concat([BINOMIAL, BINOMIAL.head(5).assign(x=1e6, g="other", **zeroed)])
    a, b = (bg.Model("y ~ scale(x) + g", d, family="binomial", trials="m", weights="w") for d in (data, BINOMIAL))
    assert repr(a.priors) == repr(b.priors)
    pd.testing.assert_series_equal(a.mle().coef, b.mle().coef)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": -1}, "weights must be whole"),
        ({"w": 0.5}, "Say what they are"),
        ({"m": -1}, "trials must be whole"),
        ({"m": 9.5}, "trials must be whole"),
        ({"m": 0}, "where m is 0"),
    ],
)
def test_bad_weights_and_trials(change, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model("y ~ x", BINOMIAL.assign(**change), family="binomial", trials="m", weights="w")


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_overdispersion_is_reported_by_fit(family):
    y = stats.betabinom(40, 2, 4).rvs(200, random_state=0)
    model = bg.Model("y ~ 1", {"y": y, "m": [40] * 200}, family=family, trials="m" if family == "binomial" else None)
    dispersion = y.var(ddof=1) / y.mean() / (1 - y.mean() / 40 * (family == "binomial"))
    with pytest.warns(bg.DataWarning, match=f"Pearson dispersion is {dispersion:.3g}"):
        model.fit(seed=1)


@pytest.mark.parametrize(
    ("family", "right", "data", "term"),
    [
        ("bernoulli", "x", BINARY.assign(y=BINARY.x > 0).head(40), "x"),
        ("bernoulli", "g", BINARY.assign(y=BINARY.y.mask(BINARY.g == "c", 1)), "g[T.c]"),
        ("poisson", "g", COUNTS.assign(y=COUNTS.y.mask(COUNTS.g == "c", 0)), "g[T.c]"),
        ("categorical", "g", COUNTS.assign(y=COUNTS.w.mask((COUNTS.g == "c") & (COUNTS.w == 3), 1)), "g[T.c]"),
    ],
)
def test_separation(family, right, data, term):
    model = bg.Model(f"y ~ {right}", data, family=family)
    with pytest.warns(bg.DataWarning, match="does not exist"):
        assert term in model.mle().separated
    with pytest.warns(bg.DataWarning, match="separated") as caught:
        fit = model.fit(seed=1)
    assert repr(term) in str(caught[0].message)
    healthy_summary(fit)
    check = fit.check()
    assert check.passed
    assert check.table.status["flat-prior mode"] == "not applicable"
    with pytest.raises(bg.InputError, match="separat"):
        bg.Model(f"y ~ {right}", data, family=family, prior=bg.Flat(), prior_intercept=bg.Flat()).fit(seed=1)


def test_no_false_alarm_of_separation():
    table = {"y": [1, 30, 500, 7], "a": list("uuvv"), "b": list("uvuv")}
    assert_allclose(bg.Model("y ~ a*b", table, family="poisson").mle().fitted, table["y"], rtol=1e-6)
    x = np.linspace(-1, 1, 200)
    y = (x > 0) ^ np.isin(np.arange(200), [99, 100])
    steep = bg.Model("y ~ x", {"y": y, "x": x}, family="bernoulli").mle()
    assert steep.separated == []
    assert_allclose(np.array([np.ones(200), x]) @ (y - steep.fitted), 0, atol=1e-6)


@pytest.mark.filterwarnings("ignore:The outcome is separated")
@pytest.mark.parametrize("successes", [0, 7])
def test_an_intercept_alone_matches_quadrature(successes):
    model = bg.Model("y ~ 1", {"y": np.arange(20) < successes}, family="bernoulli")
    prior, grid = model.priors["Intercept"], np.linspace(-25, 10, 5001)
    density = stats.norm.pdf(grid, prior.loc, prior.scale) * stats.binom.pmf(successes, 20, special.expit(grid))
    row = healthy_summary(model.fit(seed=1)).loc["Intercept"]
    assert abs(row["mean"] - np.average(grid, weights=density)) < 4.5 * row.mcse


@pytest.mark.parametrize(
    ("family", "formula", "y", "truth"),
    [
        ("poisson", "y ~ x", lambda rng, x: rng.poisson(np.exp(20.7 + x)), [20.7, 1]),
        ("gaussian", "y ~ x", lambda rng, x: 1e-9 * rng.normal(2 + x), [2e-9, 1e-9]),
        ("poisson", "y ~ x + offset(20 + x / 2)", lambda rng, x: rng.poisson(np.exp(1 + x)), [-19, 0.5]),
    ],
)
def test_extreme_sizes(family, formula, y, truth):
    data = COUNTS.assign(y=y(np.random.default_rng(0), COUNTS.x))
    summary = healthy_summary(bg.Model(formula, data, family=family).fit(seed=1)).iloc[:2]
    assert (abs(summary["mean"] - truth) < 4.5 * summary.sd).all()
