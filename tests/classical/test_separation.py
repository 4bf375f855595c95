import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import bayesglm as bg
from tests.simulate import long_unless, simulate


def separated(model):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bg.DataWarning)
        return model.mle().separated


@pytest.mark.parametrize("link", long_unless(["logit", "probit", "cloglog"], "logit"))
def test_separated_terms_match_a_programme_for_each_coefficient(link):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(40):
        X = np.column_stack([rng.integers(-2, 3, (14, 2)), np.arange(14) < 3])
        y = rng.random(14) < 1 / (1 + np.exp(-X @ [1.0, -0.7, 1]))
        A = -(2 * y - 1)[:, None] * sm.add_constant(X)
        reach = [min(linprog(s * e, A, np.zeros(14), bounds=(-1, 1)).fun for s in (1, -1)) for e in np.eye(4)]
        expected = [name for name, far in zip(["Intercept", "x0", "x1", "x2"], reach, strict=True) if far < -1e-9]
        assert separated(bg.Model.from_arrays(X, y, family="bernoulli", link=link)) == expected
        outcomes.add(len(expected))
    assert outcomes >= {0, 1, 4}


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "bernoulli"])
def test_a_level_without_events_leaves_the_other_terms_at_their_limits(family):
    data, options = simulate(family, "logit" if family == "bernoulli" else "log")
    data.loc[data.g == "c", "y"] = 0
    with pytest.warns(bg.DataWarning, match=r"separated by 'g\[T.c\]':"):
        mle = bg.Model("y ~ x + g", data, **options).mle()
    rest = bg.Model("y ~ x + g", data[data.g != "c"], **options).mle()
    assert not mle.converged
    assert np.isnan(mle.coef["g[T.c]"])
    assert_allclose([mle.coef[:3], mle.se[:3]], [rest.coef, rest.se], rtol=1e-5)


def test_a_softmax_level_missing_from_a_group():
    data, options = simulate("categorical", "softmax")
    data.loc[(data.g == "b") & (data.y == "cow"), "y"] = "ant"
    with pytest.warns(bg.DataWarning, match=r"g\[T.b\]"):
        mle = bg.Model("y ~ x + g", data, **options).mle()
    assert mle.coef.isna().stack().loc[lambda flags: flags].index.tolist() == [("g[T.b]", "cow")]


def test_one_overlapping_pair_in_many_rows_is_not_separation():
    x = np.linspace(-1, 1, 20_000)
    y = x > 0
    assert separated(bg.Model.from_arrays(x, y, family="bernoulli")) == ["Intercept", "x0"]
    y[[9_999, 10_000]] = True, False
    assert bg.Model.from_arrays(x, y, family="bernoulli").mle().converged


def test_ordinary_data_needs_no_programme(monkeypatch):
    monkeypatch.setattr("bayesglm.classical.estimate.unbounded_directions", None)
    for family, link in [("bernoulli", "probit"), ("poisson", "log"), ("categorical", "softmax")]:
        data, options = simulate(family, link, n=5000)
        assert bg.Model("y ~ x*g", data, **options).mle().separated == []


def test_a_saturated_table_is_not_separated():
    table = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "n": [1, 10**9, 3, 7]})
    assert_allclose(bg.Model("n ~ a*b", table, family="poisson").mle().fitted, table.n, rtol=1e-5)
