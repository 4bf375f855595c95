"""What the refusals and warnings about formulas and columns advise is taken from their own words, and run."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from tests.design.test_matrices import DATA, N


def refusal(formula, data=DATA, **options):
    with pytest.raises(bg.InputError) as caught:
        bg.Model(formula, data, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("right", "advice", "used"),
    [
        ("factor(k)", "C(x)", "C(k)"),
        ("ordered(k)", "C(x, contr.poly)", "C(k, contr.poly)"),
        ("rcs(x, 5)", "ns(x, df=4)", None),
        ("relevel(g, 'b')", "C(x, contr.treatment('level'))", "C(g, contr.treatment('b'))"),
        ("t2(x, z)", "te(a, b)", "te(x, z)"),
        ("ifelse(b, x, z)", "where(condition, a, b)", "where(b, x, z)"),
        ("pmin(x, z)", "minimum(a, b)", "minimum(x, z)"),
        ("plogis(x)", "expit(x)", None),
        ("atan(x)", "arctan(x)", None),
        ("log(z, 3)", "I(log(x) / log(base))", "I(log(z) / log(3))"),
        ("I(!(x > 0))", "I(~(x > 0))", None),
        ("I(g %in% c('a', 'b'))", "(g == 'a') | (g == 'b')", "I((g == 'a') | (g == 'b'))"),
        ("x^2", "I(x**2)", None),
        ("s(g)", "s(x, by=g)", "g + s(x, by=g)"),
        ("(C(x) | g)", "(1 | g:f)", None),
        ("(1 | k) + (x | k)", "(0 + x | k)", "(1 | k) + (0 + x | k)"),
    ],
)
def test_the_term_that_a_refusal_offers_makes_a_model_without_a_warning(right, advice, used):
    assert advice in refusal(f"y ~ {right}")
    assert bg.Model(f"y ~ {used or advice}", DATA).n_obs == N


HOURS = pd.Series(pd.date_range("2020-01-01", periods=N, freq="10min"))


@pytest.mark.parametrize(
    "values",
    [HOURS, HOURS.dt.tz_localize("UTC"), HOURS.dt.to_period("min"), HOURS.dt.time, HOURS.astype(str)],
    ids=["times", "zoned", "periods", "of day", "text"],
)
@pytest.mark.filterwarnings("ignore:Could not infer format")
def test_times_become_days(values):
    names = {"pd": pd, "data": DATA.assign(x=values)}
    first, second = re.search(r"times = (.*), and then (.*86400)", refusal("y ~ x", names["data"])).groups()
    assert_allclose(eval(second, names | {"times": eval(first, names)}), np.arange(N) / 144)


@pytest.mark.parametrize("dtype", ["timedelta64[s]", object, "duration[s][pyarrow]"])
def test_durations_become_days(dtype):
    data = DATA.assign(x=(HOURS - HOURS[0]).astype(dtype))
    advice = re.search(r"days: (.*)\.$", refusal("y ~ x", data))[1]
    assert_allclose(np.asarray(eval(advice, {"pd": pd, "data": data}), float), np.arange(N) / 144)


@pytest.mark.parametrize(
    ("written", "advice", "read"),
    [
        (DATA.to_csv(index=False, sep=";"), "sep=';'", {"sep": ";"}),
        (DATA.to_csv(index=False, decimal=","), "decimal=", {"decimal": ","}),
        ("A title" + "," * 7 + "\n" + DATA.to_csv(index=False), "skiprows=", {"skiprows": 1}),
        (DATA.to_csv(index=False).replace("\n", "\nkg,cm,,,,,,\n", 1), "skiprows=[1]", {"skiprows": [1]}),
    ],
    ids=range(4),
)
def test_a_file_that_is_read_again_as_advised_gives_the_right_fit(written, advice, read):
    assert advice in refusal("y ~ x", pd.read_csv(io.StringIO(written)))
    coef = bg.Model("y ~ x", pd.read_csv(io.StringIO(written), **read)).mle().coef
    assert_allclose(coef, np.polyfit(DATA.x, DATA.y, 1)[::-1])


@pytest.mark.parametrize(
    ("formula", "g", "advice", "used", "options"),
    [
        ("y ~ s(x, by=g)", DATA.g, r"Add \+ g", "y ~ s(x, by=g) + g", {}),
        ("g ~ x", DATA.f.cat.as_ordered(), r"write C\(g\)", "C(g) ~ x", {"family": "categorical"}),
    ],
)
def test_a_warning_goes_when_its_advice_is_taken(formula, g, advice, used, options):
    with pytest.warns(bg.DataWarning, match=advice):
        bg.Model(formula, DATA.assign(g=g), **options)
    assert bg.Model(used, DATA.assign(g=g), **options).n_obs == N


def test_a_number_and_its_text_are_merged_as_advised():
    data = DATA.assign(g=[1, "1", "a", "b"] * 30)
    with pytest.warns(bg.DataWarning, match=r"data\['g'\].astype\(str\)"):
        bg.Model("y ~ g", data)
    assert list(bg.Model("y ~ 0 + g", data.astype({"g": str})).mle().coef.index) == ["g[1]", "g[a]", "g[b]"]


def test_a_spline_goes_beyond_its_range_as_advised():
    beyond = {"z": [6.0, DATA.z.max()]}
    with pytest.raises(bg.InputError, match="extrapolation='extend' or 'clip'"):
        bg.Model("y ~ bs(z, df=4)", DATA).fit(seed=1).predict(beyond)
    clipped = bg.Model("y ~ bs(z, df=4, extrapolation='clip')", DATA).fit(seed=1).predict(beyond)["mean"]
    assert clipped[0] == pytest.approx(clipped[1])
