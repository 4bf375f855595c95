"""Residuals that vary more than the family allows get a warning, and others get none."""

import numpy as np
import pytest
import statsmodels.api as sm

import bayesglm as bg
from bayesglm.compute.threads import numerics
from bayesglm.posterior.dispersion import dispersion_cautions
from bayesglm.posterior.mode import climb, starting_point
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


@numerics()
def at_the_mode(formula, data, **options):
    """The cautions about dispersion alone, which need no classical estimate."""
    spec = bg.Model(formula, data, **options)._spec
    return list(dispersion_cautions(spec, climb(spec, spec.density, *starting_point(spec))))


def stated_dispersion(caution):
    return float(caution.split("dispersion is ")[1].split(",")[0])


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_overdispersion_beside_a_group(family):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=200), np.arange(200) % 8
    y = rng.binomial(60, 0.05 * (1 + g) * 2 * rng.beta(2, 2, 200))
    data, trials = {"x": x, "g": g, "y": y, "n": np.full(200, 60)}, "n" if family == "binomial" else None
    (caution,) = at_the_mode("y ~ x + (1 | g)", data, family=family, trials=trials)
    columns = np.column_stack([x, np.eye(8)[g]])  # Levels of 25 large counts are hardly shrunk.
    response, law = (np.column_stack([y, 60 - y]), sm.families.Binomial()) if trials else (y, sm.families.Poisson())
    fixed = sm.GLM(response, columns, law).fit()
    assert stated_dispersion(caution) == pytest.approx(fixed.pearson_chi2 / fixed.df_resid, rel=0.02)
    assert "(1 |" not in caution
    assert "(1 | unit)" in at_the_mode("y ~ x + C(g)", data, family=family, trials=trials)[0]


def test_a_smooth_explains_a_curve_and_not_overdispersion():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 200)
    mean = 30 * np.exp(np.sin(x))
    assert not at_the_mode("y ~ s(x)", {"x": x, "y": rng.poisson(mean)}, family="poisson")
    assert at_the_mode("y ~ s(x)", {"x": x, "y": rng.poisson(rng.gamma(8, mean / 8))}, family="poisson")


@pytest.mark.parametrize(("each", "sd", "mean"), [(1, 2, 50), (1, 1, 0.3), (2, 1, 30), (2, 2, 0.1)])
def test_effects_of_tiny_levels_raise_no_alarm(each, sd, mean):
    rng, g = np.random.default_rng(0), np.arange(120) // each
    for _ in range(4):
        y = rng.poisson(mean * np.exp(sd * rng.normal(size=120)[g]))
        assert not at_the_mode("y ~ (1 | g)", {"y": y, "g": g}, family="poisson")


@pytest.mark.filterwarnings("ignore:Some columns are linearly dependent:bayesglm.DataWarning")
def test_narrow_priors_leave_residuals_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    data, options = {f"x{j}": rng.normal(size=40) for j in range(60)}, {"prior": bg.Normal(0, 0.01)}
    assert at_the_mode("y ~ .", data | {"y": rng.negative_binomial(2, 0.1, 40)}, family="poisson", **options)
    assert not at_the_mode("y ~ .", data | {"y": rng.poisson(18, 40)}, family="poisson", **options)


def test_a_prior_that_contradicts_the_data_is_not_overdispersion():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    data = {"x": x, "y": rng.poisson(20 * np.exp(x))}
    assert not at_the_mode("y ~ x", data, family="poisson", prior=bg.Normal(0, 0.005))


def test_a_long_tail_under_gamma_beside_a_group():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=2000), np.arange(2000) % 10
    data, mean = {"x": x, "g": g}, np.exp(0.3 * x + rng.normal(size=10)[g])
    options = {"family": "gamma", "link": "log"}
    (caution,) = at_the_mode("y ~ x + (1 | g)", data | {"y": mean * (1 + rng.pareto(2.2, 2000))}, **options)
    assert "model's for 'x'," in caution  # The intercept's variance comes from the levels, so it is not named.
    assert not at_the_mode("y ~ x + (1 | g)", data | {"y": rng.gamma(2, mean / 2)}, **options)
