"""What a warning or a refusal advises is done, and then it goes away. Any other warning is an error here."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bayesglm as bg
from bayesglm.reporting import remedies

rng, N = np.random.default_rng(0), 150
x, e = rng.normal(size=(2, N))
DATA = pd.DataFrame({"x": x, "y": x + e, "g": np.arange(N) % 5, "unit": np.arange(N), "n": 20, "s": 1.0})
DATA["count"] = rng.negative_binomial(1, 0.1, N)
DATA["zeros"] = rng.poisson(6, N) * (rng.random(N) < 0.6)
DATA["hits"] = rng.binomial(20, rng.beta(1, 3, N))
DATA["share"] = DATA.hits / 20
DATA["amount"] = np.exp(2 * np.random.default_rng(1).normal(size=N))
DATA["wavy"] = np.sin(3 * x) + 0.2 * e
DATA["copy"], DATA["level"] = 2 * x, 2.0 * DATA.g
BINOMIAL = {"formula": "hits ~ x", "family": "binomial", "trials": "n"}

# Each is a model, the words of advice that it gets, and the changes that they ask for.
ADVICE = [
    ({"formula": "count ~ x", "family": "poisson"}, "'negative_binomial'", [{"family": "negative_binomial"}]),
    (
        {"formula": "count ~ x", "family": "poisson", "link": "sqrt"},
        "Leave out link=",
        [{"family": "negative_binomial", "link": None}],
    ),
    (
        {"formula": "zeros ~ x", "family": "poisson"},
        "zero_inflated_poisson.*hurdle",
        [{"family": name} for name in ("zero_inflated_poisson", "zero_inflated_negative_binomial", "hurdle_poisson")],
    ),
    (BINOMIAL, r"beta_binomial.*\(1 \| unit\)", [{"family": "beta_binomial"}, {"formula": "hits ~ x + (1 | unit)"}]),
    (
        {"formula": "amount ~ x", "family": "gamma", "link": "log"},
        "'lognormal' with no link=",
        [{"family": "lognormal", "link": None}],
    ),
    (
        {"formula": "share ~ x", "family": "beta"},
        "beta_binomial.*ordered_beta",
        [BINOMIAL | {"family": "beta_binomial"}, {"formula": f"I((share * ({N} - 1) + 0.5) / {N}) ~ x"}],
    ),
    ({"formula": "g ~ x", "family": "bernoulli"}, "categorical", [{"family": "categorical"}]),
    ({"formula": "wavy ~ s(x, k=8)"}, "Try k=16", [{"formula": "wavy ~ s(x, k=16)"}]),
    ({"formula": "copy ~ x"}, r"prior_aux=Fixed\(value\)", [{"prior_aux": bg.Fixed(1)}]),
    ({"formula": "copy ~ x", "family": "student_t"}, r"prior_aux=Fixed\(value\)", [{"prior_aux": bg.Fixed(1)}]),
    (
        {"formula": "level ~ (1 | g)"},
        r"keep one row.*Fixed\(value\)",
        [{"formula": "level ~ 1", "data": DATA[:5]}, {"prior_aux": bg.Fixed(1)}],
    ),
    (
        {"formula": "count ~ x", "family": "negative_binomial", "prior_aux": bg.Flat()},
        r"Leave out prior_aux.*Gamma\(2, 0.1\)",
        [{"prior_aux": None}, {"prior_aux": bg.Gamma(2, 0.1)}],
    ),
    (
        {"formula": "y ~ (1 | g)", "data": DATA[DATA.g < 1].assign(g=[0, 1] * 15), "prior_group": bg.Flat()}
        | {"prior_intercept": bg.Flat()},
        "Leave out prior_group",
        [{"prior_group": None}],
    ),
    ({"formula": "y ~ x", "prior": bg.Normal(5, 0.1)}, "widen them", [{"prior": bg.Normal(5, 10)}]),
    ({"formula": "y ~ x", "prior_aux": bg.Exponential(500)}, "widen it", [{"prior_aux": bg.Exponential(1)}]),
    (
        {"formula": "y ~ (1 | g)", "data": dd.from_pandas(DATA, 2)},
        r"sample\(frac=0.01\).compute\(\)",
        [{"data": dd.from_pandas(DATA, 2).sample(frac=0.5, random_state=1).compute()}],
    ),
]


def fitted(options):
    return bg.Model(**{"data": DATA} | options).fit(seed=1)


@pytest.mark.parametrize(("options", "words", "changes"), ADVICE, ids=[words for _, words, _ in ADVICE])
def test_advice_on_a_model(options, words, changes):
    with pytest.raises((bg.InputError, bg.DataWarning), match=words):
        fitted(options)
    for change in changes:
        assert fitted(options | change).summary()["r_hat"].max() < 1.01


def test_advice_on_too_few_draws():
    model = bg.Model("y ~ x", DATA)
    with pytest.warns(bg.SamplingWarning, match="leave draws= out"):
        model.fit(draws=20, seed=1)
    assert model.fit(seed=1).summary()["ess_bulk"].min() > 400


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("I(x > 0) ~ x", {"family": "bernoulli"}, r"fit\(\) gives a posterior"),
        ("I(x > 0) ~ x + (1 | g)", {"family": "bernoulli"}, r"fit\(\) gives a posterior"),
        ("I(x > -0.5) ~ x", {"family": "bernoulli", "link": "log"}, r"Use fit\(\)"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*separated:bayesglm.DataWarning")
def test_where_mle_fails_fit_gives_a_posterior(formula, options, words):
    model = bg.Model(formula, DATA[:40], **options)
    with pytest.warns(bg.DataWarning, match=words):
        model.mle()
    assert 0 < model.fit(seed=1).summary().loc["x", "lower"] < np.inf


@pytest.mark.parametrize(
    ("formula", "options", "count"),
    [
        ("y ~ s(x) + C(g)", {}, 2),
        ("y ~ x + C(g)", {"prior": bg.Ridge()}, 2),
        ("amount ~ x", {"link": "log"}, 1),
        ("y ~ (1 | g)", {}, 1),
        ("y ~ x", {"se": "s"}, 0),
    ],
)
def test_the_report_suggests_only_models_that_can_be_made(formula, options, count):
    regression, made = bg.Model(formula, DATA, **options)._spec.regression, []
    if remedies.for_outliers(regression):
        made.append(bg.Model(formula, DATA, family="student_t", **options))
    for second in re.findall("'(.*)'", remedies.for_unequal_spread(regression, None)):
        made.append(bg.Model([formula, second], DATA, **options))
    assert len(made) == count


def test_the_manuals_priors_for_a_second_formula():
    priors = {
        "prior": {"zero[x]": bg.Normal(0, 0.3)},
        "prior_intercept": {"zero": bg.Normal(0, 0.4), "mu": bg.Normal(0, 5)},
        "prior_group": {"zero_g": bg.Exponential(7)},
    }
    model = bg.Model(["zeros ~ x", "zero ~ x + (1 | g)"], DATA, family="hurdle_poisson", **priors)
    assert all(repr(prior) in repr(model) for given in priors.values() for prior in given.values())


def test_the_manuals_way_to_a_slope_for_a_persisted_partition_column(tmp_path):
    dd.from_pandas(DATA[["y", "g"]], 2).to_parquet(tmp_path, partition_on="g")
    read = dd.read_parquet(tmp_path).persist().astype({"g": int})
    assert bg.Model("y ~ g", read).mle().coef["g"] == pytest.approx(np.polyfit(DATA.g, DATA.y, 1)[0])
