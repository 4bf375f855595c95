"""A smooth's basis depends on where the rows are, and on nothing arbitrary. Its `by=` is read as mgcv reads it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.design.build import build_design
from bayesglm.families import resolve_family


def basis(term, data):
    (smooth,) = build_design(f"y ~ {term}", data, resolve_family("gaussian", None)).regression.smooths
    return smooth.membership(data).values


def grid(across, up):
    a, b = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, across), np.linspace(0, 1, up)))
    return pd.DataFrame({"a": a, "b": b, "y": np.sin(6 * a) + np.cos(6 * b) + a * b})


def unexplained(columns, y):
    X = np.column_stack([np.ones(len(y)), columns])
    return np.std(y - X @ np.linalg.lstsq(X, y)[0]) / np.std(y)


@pytest.mark.parametrize("shape", [(500, 20), (20, 500), (499, 6), (250, 100)])
def test_a_grid_is_covered_whichever_way_it_lies(shape):
    """Taking every so-manyth point of these grids gives knots on a few lines. A grid of 22 by 22 is its own knots."""
    data, small = grid(*shape), grid(22, 22)
    attainable = unexplained(basis("s(a, b)", small), small.y)
    for term in ("s(a, b)", "s(b, a)", "s(-a, b)"):
        assert unexplained(basis(term, data), data.y) < 1.5 * attainable


def test_swapping_or_reflecting_the_variables_keeps_the_prior():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.exponential(size=3000), "b": rng.normal(size=3000), "y": 0.0})
    wiggles = [basis(term, data)[:300, 2:] for term in ("s(a, b)", "s(b, a)", "s(-a, b)")]
    first, *others = (columns @ columns.T for columns in wiggles)
    for covariance in others:
        assert np.linalg.norm(covariance - first) < 0.02 * np.linalg.norm(first)


@pytest.mark.parametrize("term", ["s(a)", "s(a, period=1.25)", "s(a, b)"])
def test_the_order_of_rows_changes_nothing(term):
    data = grid(6, 4000)
    shuffled = data.sample(frac=1, random_state=0)
    columns = basis(term, data)
    assert_allclose(basis(term, shuffled), columns[shuffled.index], atol=1e-9)
    assert np.abs(columns.mean(axis=0)).max() < 4 / np.sqrt(20_000)  # the error of a sample of that size


def test_a_surface_over_unlike_columns_is_refused_until_they_are_scaled():
    data = grid(20, 20).assign(a=lambda d: 11 * d.a)
    with pytest.raises(bg.InputError, match=r"s\(scale\(a\), scale\(b\)\)"):
        bg.Model("y ~ s(a, b)", data)
    assert unexplained(basis("s(scale(a), scale(b))", data), data.y) < 0.05


J = np.arange(240)
LEVELS = pd.DataFrame({"x": J * 0.6180339887 % 1, "o": pd.Categorical.from_codes(J % 3, ["low", "mid", "top"], True)})
LEVELS["y"] = np.sin(5 * LEVELS.x) + J % 3 * np.cos(4 * LEVELS.x) + 0.3 * np.sin(7.7 * J)


def test_an_ordered_by_gives_differences_from_the_first_level():
    """The figures are from gam(y ~ o + s(x) + s(x, by=o), method="REML") in mgcv 1.9.4."""
    fit = bg.Model("y ~ o + s(x) + s(x, by=o)", LEVELS).fit(seed=1, progress=False)
    assert list(fit.smooths().index) == ["s(x)", "s(x, by=o)[mid]", "s(x, by=o)[top]"]
    found = fit.predict({"x": [0.1, 0.5, 0.9] * 3, "o": np.repeat(["low", "mid", "top"], 3)})
    in_mgcv = [0.467, 0.56, -0.959, 1.371, 0.155, -1.867, 2.297, -0.267, -2.765]
    assert (np.abs(found["mean"] - in_mgcv) < 0.5 * found["sd"]).all()


def test_an_ordered_by_cannot_leave_its_first_level_flat():
    with pytest.raises(bg.InputError, match=r"Add \+ s\(x\).*by=C\(o\)"):
        bg.Model("y ~ o + s(x, by=o)", LEVELS)
    assert sum(name.startswith("sd[s(x") for name in bg.Model("y ~ o + s(x, by=C(o))", LEVELS).priors) == 3


def test_a_boolean_by_gives_a_curve_for_each_value():
    priors = bg.Model("y ~ on + s(x, by=on)", LEVELS.assign(on=J % 3 > 0)).priors
    assert {"on", "sd[s(x, by=on)[False]]", "sd[s(x, by=on)[True]]"} <= set(priors)
