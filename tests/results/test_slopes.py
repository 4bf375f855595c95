"""Derivatives in `effects`, row by row, against those of calculus and of SciPy's splines."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import bayesglm as bg

WIDE, UNIT = np.geomspace(1e-5, 1e5, 40), np.linspace(0, 1, 40)
DAY = 2 * np.pi / 86400
SPLINE = BSpline([0, 0, 0, 0, 0.02, 0.5, 1, 1, 1, 1], np.eye(6)[:, 1:], 3).derivative()
CASES = {
    "log(x)": (WIDE, lambda x: [1 / x]),
    "sqrt(x)": (WIDE**2, lambda x: [0.5 / np.sqrt(x)]),
    "scale(x) + log(x)": (WIDE**2, lambda x: [np.full(len(x), 1 / np.std(WIDE**2, ddof=1)), 1 / x]),
    "log(1 + x)": (np.append(0, WIDE**2), lambda x: [1 / (1 + x)]),
    "log(x - 2000)": (2000 + WIDE, lambda x: [1 / (x - 2000)]),
    "x + I(x**2)": (1990 + 30 * UNIT, lambda x: [np.ones(len(x)), 2 * x]),
    "sin(x * 2 * np.pi / 86400)": (1.7e9 + 1e8 * UNIT, lambda x: [DAY * np.cos(DAY * x)]),
    "bs(x, knots=[0.02, 0.5])": (np.append(UNIT, [1e-13, 0.02, 0.5]), lambda x: SPLINE(x).T),
}


def fit_of(right, x):
    data = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(size=len(x)), "row": np.arange(len(x))})
    fit = bg.Model(f"y ~ {right}", data).fit(seed=1)
    return fit, data, fit.summary()["mean"].to_numpy()[1:-1]


@pytest.mark.parametrize("right", CASES)
def test_every_rows_slope_is_the_analytic_one(right):
    x, derivative = CASES[right]
    fit, data, beta = fit_of(right, x)
    expected = beta @ np.array(derivative(x))
    assert_allclose(fit.effects(by="row", data=data)["mean"], expected, rtol=2e-4)
    assert_allclose(fit.effects()["mean"], expected.mean(), rtol=2e-4)
    for end in (x.argmin(), x.argmax()):  # from rows that show nothing of the variable's range
        assert_allclose(fit.effects(data=data.iloc[[end]])["mean"], expected[end], rtol=2e-4)
        assert_allclose(fit.effects(data=data[20:22], at={"x": x[end]})["mean"], expected[end], rtol=2e-4)


def test_a_root_at_zero_has_no_average_slope():
    fit, _, (beta,) = fit_of("sqrt(x)", np.arange(41.0))
    assert fit.effects()["mean"].to_dict() == {"x[10 to 30]": pytest.approx(beta * (30**0.5 - 10**0.5))}
    assert_allclose(fit.effects(at={"x": 4})["mean"], beta / 4, rtol=1e-6)
    with pytest.raises(bg.InputError, match="slope along x is infinite"):
        fit.effects(at={"x": 0})
