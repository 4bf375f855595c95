"""Residuals that vary more than the family allows get a warning, and others get none."""

import numpy as np
import pytest
import statsmodels.api as sm

import bayesglm as bg
from bayesglm.compute.threads import numerics
from bayesglm.samplers.sample import cautions_about


@numerics()  # as in `fit` and `report`, where a trial step of the search may overflow
def cautions(formula, data, about, **options):
    return [text for text in cautions_about(bg.Model(formula, data, **options)._spec) if about in text]


def test_a_long_tail_under_gamma_is_measured_by_the_sandwich():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = np.exp(0.3 * x) * (1 + rng.pareto(2.2, 2000))
    with pytest.warns(bg.DataWarning, match="contradict the shape") as caught:
        fit = bg.Model("y ~ x", {"x": x, "y": y}, family="gamma", link="log").fit(seed=1)
    robust = sm.GLM(y, sm.add_constant(x), sm.families.Gamma(sm.families.links.Log())).fit(cov_type="HC0").bse
    stated = float(str(caught[0].message).split("up to ")[1].split()[0])
    assert stated == pytest.approx(max(robust / fit.summary()["sd"].iloc[:2]), rel=0.1)


def test_a_long_tail_under_the_inverse_gaussian():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=2000), "y": 1 + rng.pareto(2.2, 2000)}
    assert cautions("y ~ x", data, "contradict", family="inverse_gaussian", link="log")


@pytest.mark.parametrize("family", ["gamma", "inverse_gaussian"])
@pytest.mark.parametrize(("n", "shape"), [(30, 0.5), (300, 0.5), (300, 10)])
def test_the_true_shape_raises_no_alarm(family, n, shape):
    rng = np.random.default_rng(0)
    for _ in range(10):
        x = rng.exponential(size=n)
        mean = np.exp(0.2 * x)
        y = rng.gamma(shape, mean / shape) if family == "gamma" else rng.wald(mean, shape)
        assert not cautions("y ~ x", {"x": x, "y": y}, "contradict", family=family, link="log")


@pytest.mark.parametrize("kind", ["survival", "rare events"])
def test_events_in_tiny_exposures_are_not_overdispersion(kind):
    rng = np.random.default_rng(0)
    for _ in range(5):
        x = rng.normal(size=500)
        time = rng.exponential(np.exp(-0.5 * x))
        t = np.minimum(time, 2)
        y = (time < 2).astype(int) if kind == "survival" else rng.poisson(t * np.exp(0.5 * x))
        t[0], y[0] = 1e-4, 1
        assert not cautions("y ~ x + offset(log(t))", {"x": x, "y": y, "t": t}, "overdispersed", family="poisson")


@pytest.mark.parametrize(("mean", "shape"), [(0.2, 0.15), (20, 10)])
def test_real_overdispersion_is_still_found(mean, shape):
    rng = np.random.default_rng(0)
    t = rng.exponential(size=500)
    y = rng.poisson(t * rng.gamma(shape, mean / shape, 500))
    assert cautions("y ~ offset(log(t))", {"y": y, "t": t}, "overdispersed", family="poisson")
