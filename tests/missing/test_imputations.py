"""Our own imputations, against posteriors that have the missing values summed or integrated out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, log_ndtr, logsumexp

import bayesglm as bg
from bayesglm.imputation.scales import truncated_normal

pytestmark = pytest.mark.filterwarnings("ignore:Dropped")


def maximum(log_likelihood, start):
    """The estimate and its standard errors. With hundreds of rows and weak priors they are the posterior's."""
    found = optimize.minimize(lambda point: -log_likelihood(point), start).x
    steps = 1e-3 * np.eye(len(start))
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    hessian = [[sum(s * t * log_likelihood(found + s * a + t * b) for s, t in signs) for a in steps] for b in steps]
    return found, np.sqrt(np.diag(np.linalg.inv(-np.array(hessian) / 4e-6)))


def assert_near(table, estimates, errors):
    """The data sets are enough for an eighth of an sd, so the tolerance is four times that; an sd is within a fifth."""
    assert np.all(np.abs(table["mean"] - estimates) < 0.5 * errors)
    assert_allclose(table["sd"], errors, rtol=0.2)


def with_gaps(data, name, chance, rng):
    return data.assign(**{name: data[name].mask(rng.random(len(data)) < chance)})


def test_a_number_in_an_interaction_matches_the_likelihood_of_what_was_observed():
    rng, n = np.random.default_rng(1), 1000
    z = rng.normal(size=n)
    x = 0.5 * z + rng.normal(size=n)
    y = x + z + x * z + rng.normal(size=n)
    data = with_gaps(pd.DataFrame({"y": y, "x": x, "z": z}), "x", expit(y - 1.5), rng)
    gap = data["x"].isna().to_numpy()

    def log_likelihood(point):
        b0, bx, bz, bxz, sigma, a0, a1, tau = point
        slope, mean = bx + bxz * z, a0 + a1 * z
        seen = stats.norm.logpdf(y, b0 + bz * z + slope * x, sigma) + stats.norm.logpdf(x, mean, tau)
        return np.where(gap, stats.norm.logpdf(y, b0 + bz * z + slope * mean, np.hypot(sigma, slope * tau)), seen).sum()

    estimates, errors = maximum(log_likelihood, [0, 1, 1, 1, 1, 0, 0.5, 1.0])
    assert_near(bg.Model("y ~ x * z", data, missing="impute").fit(seed=1).summary(), estimates[:5], errors[:5])
    assert abs(bg.Model("y ~ x * z", data).fit(seed=1).summary().iloc[0, 0] - estimates[0]) > 3 * errors[0]


@pytest.mark.parametrize("kind", ["boolean", "ordered", "unordered"])
def test_labels_match_the_likelihood_of_what_was_observed(kind):
    rng, n, size = np.random.default_rng(2), 900, 2 if kind == "boolean" else 3
    codes = rng.choice(size, n, p=np.arange(1, size + 1) / np.arange(size + 1).sum())
    y = rng.poisson(np.exp(np.array([0.2, 1.2, 0.7])[codes]))
    column = codes == 1 if kind == "boolean" else pd.Categorical.from_codes(codes, list("abc"), kind == "ordered")
    data = with_gaps(pd.DataFrame({"y": y, "g": column}), "g", expit(0.5 * y - 2), rng)
    possible = data["g"].isna().to_numpy()[:, None] | (codes[:, None] == np.arange(size))

    def log_likelihood(point):
        rates, logits = np.exp(point[0] + np.append(0, point[1:size])), np.append(0, point[size:])
        each = stats.poisson.logpmf(y[:, None], rates) + logits - logsumexp(logits)
        return logsumexp(each, b=possible, axis=1).sum()

    estimates, errors = maximum(log_likelihood, np.append([0.2, 1, 0.5][:size], np.zeros(size - 1)))
    fit = bg.Model("y ~ g", data, family="poisson", missing="impute").fit(seed=2)
    assert_near(fit.summary(), estimates[:size], errors[:size])


def test_censored_times_inform_a_binary_predictor():
    rng, n = np.random.default_rng(3), 800
    x = 1.0 * (rng.random(n) < 0.4)
    time = np.exp(x + 0.7 * rng.normal(size=n))
    data = pd.DataFrame({"time": np.minimum(time, 2.5), "event": time < 2.5, "x": x})
    data = with_gaps(data, "x", np.where(data["event"], 0.2, 0.7), rng)
    possible = data["x"].isna().to_numpy()[:, None] | (x[:, None] == [0, 1])

    def log_likelihood(point):
        b0, b1, sigma, logit = point
        z = (np.log(data[["time"]].to_numpy()) - b0 - np.array([0, b1])) / sigma
        each = np.where(data[["event"]], stats.norm.logpdf(z) - np.log(abs(sigma)), log_ndtr(-z))
        return logsumexp(each + np.log(expit([-logit, logit])), b=possible, axis=1).sum()

    estimates, errors = maximum(log_likelihood, [0, 1, 0.7, 0])
    fit = bg.Model("Surv(time, event) ~ x", data, family="lognormal", missing="impute").fit(seed=3)
    assert_near(fit.summary(), estimates[:3], errors[:3])


def test_a_value_that_a_whole_level_shares_is_imputed_once_for_it():
    """The levels are so large that their means are as good as observed, which leaves a bivariate normal."""
    rng, levels, size = np.random.default_rng(4), 150, 40
    x = rng.normal(size=levels)
    means = x + rng.normal(size=levels)
    gap = rng.random(levels) < expit(means - 1)
    noise = 0.1 * rng.normal(size=(levels, size))
    y = means[:, None] + noise - noise.mean(axis=1, keepdims=True)
    data = pd.DataFrame(
        {"y": y.ravel(), "x": np.where(gap, np.nan, x).repeat(size), "g": np.arange(levels).repeat(size)}
    )
    data = with_gaps(data, "x", 0.1, rng)

    def log_likelihood(point):
        b0, b1, sd, mean, tau = point
        seen = stats.norm.logpdf(means, b0 + b1 * x, sd) + stats.norm.logpdf(x, mean, tau)
        return np.where(gap, stats.norm.logpdf(means, b0 + b1 * mean, np.hypot(sd, b1 * tau)), seen).sum()

    estimates, errors = maximum(log_likelihood, [0, 1, 1, 0, 1.0])
    fit = bg.Model("y ~ x + (1 | g)", data, missing="impute").fit(seed=4)
    assert_near(fit.summary().iloc[:2], estimates[:2], errors[:2])
    completed = fit.imputed()[0].groupby("g")["x"]
    assert completed.nunique().max() == 1
    assert_allclose(completed.first()[~gap], x[~gap])


def test_an_auxiliary_column_mends_gaps_that_depend_on_it():
    """It is the predictor with a little noise, so without it the values are missing not at random."""
    rng, n = np.random.default_rng(5), 1000
    x = rng.normal(size=n)
    full = pd.DataFrame({"x": x, "y": x + rng.normal(size=n), "proxy": x + 0.2 * rng.normal(size=n)})
    data = with_gaps(full, "x", expit(2 * full["proxy"]), rng)
    complete = bg.Model("y ~ x", full).fit(seed=1).summary()
    fit = bg.Model("y ~ .", data, missing="impute", auxiliary="proxy").fit(seed=1)
    assert fit.summary().index.equals(complete.index)
    assert np.all(np.abs(fit.summary()["mean"] - complete["mean"]) < complete["sd"])
    assert abs(np.mean([frame["x"].mean() for frame in fit.imputed()]) - x.mean()) < 0.03
    assert "with the help of proxy" in repr(fit)


def test_imputations_keep_each_columns_kind_of_value():
    rng, n = np.random.default_rng(6), 300
    full = pd.DataFrame(
        {
            "dose": rng.lognormal(size=n),
            "share": rng.beta(0.7, 0.7, n),
            "age": rng.integers(18, 90, n),
            "cigarettes": rng.exponential(10, n) * (rng.random(n) < 0.4),
            "stage": rng.integers(1, 4, n),
        }
    )
    data = full.mask(rng.random(full.shape) < 0.15).assign(y=np.log(full["dose"]) + rng.normal(size=n))
    formula = "y ~ log(dose) + I(log(share) - log(1 - share)) + bs(age, df=4) + sqrt(cigarettes) + C(stage)"
    sets = bg.Model(formula, data, missing="impute").fit(seed=1).imputed()
    assert all(frame[list(data)].mask(data.isna()).equals(data) for frame in sets)
    imputed = pd.concat([frame.where(data.isna()) for frame in sets])
    assert imputed["dose"].min() > 0
    assert imputed["share"].dropna().between(0, 1, "neither").all()
    assert set(imputed["age"].dropna()) <= set(range(18, 90))
    assert set(imputed["stage"].dropna()) == {1, 2, 3}
    assert 0.5 < np.mean(imputed["cigarettes"].dropna() == 0) < 0.7


def test_a_seed_fixes_the_imputations_and_units_change_nothing():
    rng = np.random.default_rng(7)
    data = pd.DataFrame({"x": rng.normal(size=100), "y": rng.normal(size=100)})
    data = with_gaps(data, "x", 0.2, rng)
    first, second = (
        bg.Model("y ~ x", data.assign(x=unit * data["x"]), missing="impute").fit(seed=1) for unit in (1, 1024)
    )
    assert_allclose(1024 * first.imputed()[-1]["x"], second.imputed()[-1]["x"], rtol=1e-6)


@pytest.mark.parametrize(("lower", "upper"), [(-1, 0.5), (9, np.inf), (-np.inf, -12)])
def test_truncated_normal_draws_match_scipy(lower, upper):
    draws = truncated_normal(np.zeros(2000), lower, upper, np.random.default_rng(0))
    assert stats.kstest(draws, stats.truncnorm(lower, upper).cdf).pvalue > 1e-3


DATA = pd.DataFrame({"y": np.arange(12.0) % 5, "x": np.arange(12.0), "g": list("abc") * 4, "n": 2, "t": np.arange(12)})
GAP = DATA["t"] == 3


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ x", DATA.assign(x=np.nan), {}, "x has no observed value"),
        ("y ~ x", DATA.assign(x=DATA["x"].where(GAP)), {}, "x has only one observed value"),
        ("y ~ x + (1 | g)", DATA.assign(g=DATA["g"].mask(GAP)), {}, "g is a group's label.* row 3"),
        ("y ~ x + offset(n)", DATA.assign(n=DATA["n"].mask(GAP)), {}, "n is an offset"),
        ("y ~ x", DATA.assign(n=DATA["n"].mask(GAP)), {"weights": "n", "weight_kind": "precision"}, "n is a weight"),
        ("y ~ x", DATA.assign(x=DATA["x"].mask(GAP)), {"weights": "n", "weight_kind": "frequency"}, "index.repeat"),
        ("y ~ x", DATA.assign(x=DATA["x"].mask(GAP)), {"errors": "ar1(t)"}, "cannot be used with errors="),
        ("y ~ x", DATA, {"auxiliary": ["x"]}, "uses 'x' already"),
        ("y ~ x", DATA, {"auxiliary": ["nope"]}, "no column 'nope'"),
        ("y ~ x", DATA, {"auxiliary": ["t"], "missing": "drop"}, "need missing='impute'"),
        ("y ~ x", DATA, {"missing": "input"}, "Did you mean 'impute'"),
        ("y ~ x", [DATA, DATA], {}, "complete already"),
    ],
)
def test_what_cannot_be_imputed_is_refused(formula, data, options, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model(formula, data, **{"missing": "impute"} | options)


def test_the_default_names_the_option_and_complete_data_needs_no_imputation():
    with pytest.warns(bg.DataWarning, match="missing='impute' would keep"):
        bg.Model("y ~ x", DATA.assign(x=DATA["x"].mask(GAP)))
    with pytest.warns(bg.DataWarning, match=r"Dropped 1 of 12 rows with missing values \(y: 1\).$"):
        fit = bg.Model("y ~ x", DATA.assign(y=DATA["y"].mask(GAP)), missing="impute").fit(seed=1)
    assert "missing_share" not in fit.summary()
    with pytest.raises(bg.InputError, match="imputed nothing"):
        fit.imputed()
