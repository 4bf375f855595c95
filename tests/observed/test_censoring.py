"""Censored, interval and truncated responses, and cbind."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import bayesglm as bg
from bayesglm.families import resolve_family
from bayesglm.families.tails import log_between
from benchmarks import laws

ROWS = 160
LAWS = {name: laws.LAWS[name] for name in ("gaussian", "student_t", "negative_binomial", "beta", "weibull")}
LAWS |= {
    "zero_inflated_poisson": laws.LAWS["zero_inflated_poisson"],
    "poisson": laws.Law(laws.poisson, {}),
    "gamma": laws.Law(lambda eta, shape: stats.gamma(shape, scale=np.exp(eta) / shape), {"shape": 2}),
    "lognormal": laws.Law(lambda eta, sigma: stats.lognorm(sigma, scale=np.exp(eta)), {"sigma": 0.7}),
    "inverse_gaussian": laws.Law(lambda eta, shape: stats.invgauss(np.exp(eta) / shape, scale=shape), {"shape": 6}),
}


def family_options(name):
    return {"family": name, "link": "log" if name in ("gamma", "inverse_gaussian") else None}


def partly_seen(name):
    """Truncated above, and then some rows exact, some in a range, and some only known to be low."""
    law, rng = LAWS[name], np.random.default_rng(list(name.encode()))
    x = rng.normal(size=ROWS)
    y = law.draw(rng, 1 + 0.3 * x, **law.typical)
    low, middle, high, most = np.quantile(y, [0.35, 0.5, 0.8, 0.97], method="inverted_cdf")
    data = pd.DataFrame({"x": x, "y": y, "most": most, "w": rng.integers(1, 3, ROWS)})[y <= most]
    in_range = (data.y > middle) & (data.y <= high)
    lower = data.y.mask(in_range, middle + resolve_family(name, None).discrete).mask(data.y <= low)
    return data.assign(lower=lower, upper=data.y.mask(in_range, high).mask(data.y <= low, low))


@pytest.mark.parametrize("name", LAWS)
def test_the_mle_maximises_scipys_likelihood_and_the_check_passes(name):
    law, data, discrete = LAWS[name], partly_seen(name), resolve_family(name, None).discrete
    model = bg.Model("truncated(interval(lower, upper), upper=most) ~ x", data, weights="w", **family_options(name))
    assert model.n_obs == len(data)

    def log_likelihood(values):
        eta, parameters = values[0] + values[1] * data.x, dict(zip(law.typical, values[2:], strict=True))
        below = np.nan_to_num(law.cdf(data.lower - discrete, eta, **parameters))
        chance = law.cdf(data.upper, eta, **parameters) - below
        exact = np.exp(law.log_density(data.y, eta, **parameters))
        return (
            np.log(np.where(data.lower == data.upper, exact, chance) / law.cdf(data.most, eta, **parameters)) @ data.w
        )

    estimate, se = model.mle().table.loc[["Intercept", "x", *law.typical]].to_numpy().T
    assert_allclose(model.mle().log_likelihood, log_likelihood(estimate))
    assert_allclose(approx_fprime(estimate, log_likelihood, centered=True).ravel() * se, 0, atol=1e-4)
    assert_allclose(se, np.sqrt(np.diag(np.linalg.inv(-approx_hess(estimate, log_likelihood)))), rtol=2e-3)
    if name in ("gaussian", "weibull", "zero_inflated_poisson"):
        fit = model.fit(seed=1)
        assert fit.check().passed
        assert stats.kstest(fit.residuals(seed=1), "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "lower", "upper"),
    [
        ("gaussian", 60, np.inf),
        ("gaussian", -61, -60),
        ("gamma", 2000, np.inf),
        ("gamma", -np.inf, 1e-200),
        ("inverse_gaussian", 40, np.inf),
        ("inverse_gaussian", 3000, np.inf),
        ("inverse_gaussian", -np.inf, 0.002),
        ("poisson", 400, np.inf),
        ("negative_binomial", 3000, np.inf),
        ("zero_inflated_poisson", 30, 32),
        ("weibull", 500, 501),
    ],
)
def test_far_tails_keep_their_digits(name, lower, upper):
    law, family = LAWS[name], resolve_family(*family_options(name).values())
    aux = family.as_aux(np.array([[p.positive(law.typical[p.name]) for p in family.extra_parameters]]))
    with np.errstate(all="ignore"):
        ours = log_between(
            family, np.array([lower], float), np.array([upper], float), np.ones((1, 1, 1)), aux, 1
        ).item()
    if family.discrete:
        expected = special.logsumexp(law.log_density(np.arange(lower, min(upper + 1, lower + 999)), 1, **law.typical))
    else:
        start, end = (
            (upper / 1e6, upper) if np.isinf(lower) else (lower, min(upper, 10 * lower) if lower > 0 else upper)
        )
        points = np.geomspace(start, end, 200_001)
        logs = law.log_density(points, 1, **law.typical)
        expected = (
            logs.max() + np.log(integrate.simpson(np.exp(logs - logs.max()), x=points / abs(end))) + np.log(abs(end))
        )
    assert_allclose(ours, expected, rtol=0, atol=1e-5)


@pytest.fixture(scope="module")
def tobit():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=200), "g": np.arange(200) % 8, "limit": rng.choice([0, 0.5], 200)})
    return data.assign(y=np.maximum(data.x + rng.normal(0, 0.5, 8)[data.g] + rng.normal(size=200), data.limit))


def test_predictions_are_uncensored_and_criticism_is_censored(tobit, tmp_path):
    fit = bg.Model(["censored(y, lower=limit) ~ x + (1 | g)", "sigma ~ x"], tobit).fit(seed=1)
    fit.save(tmp_path / "fit.nc")
    fit = bg.load(tmp_path / "fit.nc")
    assert fit.check().passed
    assert fit.predict({"x": -2, "g": 0}, kind="response", seed=1)["upper"].item() < 1
    share = fit.predictive_check(seed=1).loc["share censored"]
    assert share["lower"] < share["observed"] == np.mean(tobit.y == tobit.limit) < share["upper"]
    assert fit.to_arviz(predictive=True)["posterior_predictive"]["y"].min() == 0
    with pytest.raises(bg.InputError, match="responses"):
        bg.compare({"censored": fit, "not": bg.Model("y ~ x", tobit).fit(seed=1)})
    fit.report(tmp_path / "report.html")


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_simulated_data_are_truncated_even_where_few_would_pass(family):
    y = np.array([9] * 30 + [10] * 6 + [11])
    prior = {"prior_intercept": bg.Normal(0.7, 1e-4), "prior_aux": bg.Fixed(2) if family == "gaussian" else None}
    fit = bg.Model("truncated(y, lower=9) ~ 1", {"y": y}, family=family, **prior).fit(seed=1)
    law = stats.poisson(np.exp(0.7)) if family == "poisson" else stats.norm(0.7, 2)
    expected, found = law.expect(lb=9, conditional=True), fit.predictive_check(seed=1)["mean"]
    assert abs(found["mean"] - expected) < 4.5 * found["sd"] / np.sqrt(500 * len(y))


def test_open_ends_are_kept_in_new_rows_on_dask_and_in_a_saved_fit(tmp_path):
    data = partly_seen("weibull").reset_index(drop=True)
    model = bg.Model("interval(lower, upper) ~ x", data, family="weibull")
    lazy = bg.Model("interval(lower, upper) ~ x", dd.from_pandas(data, npartitions=2), family="weibull")
    assert_allclose(lazy.mle().table, model.mle().table, rtol=1e-5)
    model.fit(seed=1).save(tmp_path / "fit.nc")
    fit = bg.load(tmp_path / "fit.nc")
    assert fit.log_predictive_density(data).notna().all()
    assert np.isfinite(fit.loo().elpd)
    fit.report(tmp_path / "report.html")


def test_cbind_is_the_binomial():
    data = pd.DataFrame({"k": [1, 4, 9, 0], "n": [10, 10, 12, 0], "x": [1, 2, 4, 5]})
    ours = bg.Model("cbind(k, n - k) ~ x", data, family="binomial").fit(seed=1)
    theirs = bg.Model("k ~ x", data, family="binomial", trials="n").fit(seed=1)
    for result in (lambda f: f.summary(), lambda f: f.means(), lambda f: f.predict(data, kind="response", seed=1)):
        pd.testing.assert_frame_equal(result(ours), result(theirs))


def test_a_users_own_function_of_the_same_name_wins(tobit):
    model = bg.Model("censored(y) ~ x", tobit, functions={"censored": np.sqrt})
    assert_allclose(model.mle().coef, np.polyfit(tobit.x, np.sqrt(tobit.y), 1)[::-1])


@pytest.mark.parametrize(
    ("response", "family", "message"),
    [
        ("Surv(zero, event)", "weibull", "above zero, and zero is not in row 0"),
        ("Surv(late, time, event)", "weibull", "not after the entry, late, in row 2"),
        ("Surv(time, event + 1)", "weibull", r"event \+ 1 == 2"),
        ("Surv(time, event == 5)", "proportional_hazards", "no events"),
        ("Surv(time, event)", "gaussian", "family='weibull'"),
        ("Surv(time)", "weibull", r"Surv\(time, event\)"),
        ("interval(late, time)", "gaussian", "is above the upper, time, in row 2"),
        ("censored(time, lower=3, upper=2)", "gaussian", "lower bound is not below the upper in rows"),
        ("censored(time, lower=9)", "gaussian", "same side in every row"),
        ("censored(time, left=0)", "gaussian", "lower=, upper= or both"),
        ("censored(time, lower=1)", "tweedie", "cannot be censored"),
        ("truncated(zero, lower=1)", "poisson", "outside the limits of its truncation in row 0"),
        ("cbind(time, zero)", "gaussian", "family='binomial'"),
        ("cbind(time, zero - 1)", "binomial", "failures must be whole numbers"),
    ],
)
def test_refusals_name_their_cause(response, family, message):
    data = {"time": [1, 2, 3, 4], "zero": [0, 1, 2, 3], "late": [0, 1, 5, 1], "event": [1, 0, 1, 1]}
    with pytest.raises(bg.InputError, match=message):
        bg.Model(f"{response} ~ 1", data, family=family)
