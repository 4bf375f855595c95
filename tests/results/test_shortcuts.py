"""Each quick route through the rows and draws, against the plain one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bayesglm as bg
from bayesglm.results.loo import smoothed_loo
from bayesglm.samplers.diagnostics import _mean_log1p


@pytest.mark.filterwarnings("ignore::bayesglm.SamplingWarning")
@pytest.mark.parametrize("family", ["gaussian", "lognormal"])
def test_effects_with_varying_slopes_are_differences_of_predictions(family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200), "b": rng.integers(2, size=200), "w": rng.integers(1, 4, 200)})
    data = data.assign(f=rng.choice(list("pqr"), 200), g=rng.integers(8, size=200), y=rng.lognormal(size=200))
    formula = "y ~ x * f + b + offset(0.3 * b) + (1 + x + b | g)"
    fit = bg.Model(formula, data, family=family, weights="w").fit(seed=1, draws=50)

    def mean_at(**values):
        return np.average(fit.predict_draws(data.assign(**values)), axis=-1, weights=data.w).ravel()

    expected = {
        "x": (mean_at(x=data.x + 1e-5) - mean_at(x=data.x - 1e-5)) / 2e-5,
        "f[T.q]": mean_at(f="q") - mean_at(f="p"),
        "f[T.r]": mean_at(f="r") - mean_at(f="p"),
        "b": mean_at(b=1) - mean_at(b=0),
    }
    table = fit.effects().loc[list(expected), ["mean", "sd"]]
    assert_allclose(table, pd.DataFrame(expected).agg(["mean", "std"]).T, rtol=1e-6)


def test_logs_of_products_survive_overflow_and_tiny_terms():
    x = np.random.default_rng(0).random((3, 189)) * np.array([[1], [1e200], [1e-14]])
    slopes = np.array([[-0.9, 3], [1, 2], [-1, 1]])
    assert_allclose(_mean_log1p(slopes, x), np.log1p(slopes[:, :, None] * x[:, None]).mean(axis=2), rtol=1e-12)


def test_loo_keeps_the_mean_likelihood_when_ratios_underflow():
    values = -np.random.default_rng(0).exponential(size=(400, 2)) * [1, 1000]
    with np.errstate(all="ignore"):
        elpd, p, _ = smoothed_loo(values).T
    assert_allclose(elpd + p, special.logsumexp(values, axis=0) - np.log(400), rtol=1e-9)
