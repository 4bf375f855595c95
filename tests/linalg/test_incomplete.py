"""The incomplete factor and the guided coordinates, against dense matrices and finite differences."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.classical import penalised
from bayesglm.classical.laplace import LaplaceMarginal
from bayesglm.linalg import incomplete
from bayesglm.posterior import density as density_module
from bayesglm.posterior.search import regions
from bayesglm.samplers import column_likelihood, guide
from bayesglm.samplers.diagnostics import mean_error
from bayesglm.samplers.smoothing import smoothed
from bayesglm.terms.penalty import Penalty

from .test_algebra import BARS, DATA, central_differences, posterior_of

NESTED, CROSSED = BARS[2], BARS[3]


@pytest.fixture(params=[0, 8, 100], ids=["all sparse", "some dense", "all dense"])
def few_levels(request, monkeypatch):
    monkeypatch.setattr(incomplete, "FEW_LEVELS", request.param)
    monkeypatch.setattr(column_likelihood, "SMALL_MATRIX", 0)


@pytest.mark.parametrize("bars", [NESTED, CROSSED])
def test_steps_and_common_errors_are_exact_and_so_is_the_rest_if_groups_nest(bars, few_levels):
    density, theta, b = posterior_of(f"y ~ x + {bars}", family="poisson")
    rng = np.random.default_rng(1)
    penalties = Penalty(density.layout, (theta + rng.normal(size=len(theta)))[None]).precisions
    information = density.likelihood.expansion(density.gamma(b), np.zeros(0)).information
    exact, exact_inverse, exact_traces = density.exact_precision(information, b).inverted(penalties)
    factor, inverse, traces = density.incomplete_precision(information, b).inverted(penalties)
    v = rng.normal(size=(1, density.size))
    assert_allclose(factor.inverse_times(v), exact.inverse_times(v), atol=1e-5)
    assert_allclose(inverse.common, exact_inverse.common, atol=1e-6)
    assert_allclose(*(f.common_spread @ f.common_spread.T for f in (factor, exact)), atol=1e-6)
    if bars == NESTED:
        assert_allclose(factor.log_determinant, exact.log_determinant)
        assert_allclose(factor.solve(factor.solve_transposed(v)), exact.inverse_times(v), atol=1e-8)
        assert_allclose(inverse.among_effects, exact_inverse.among_effects, atol=1e-8)
        assert_allclose(inverse.mixed, exact_inverse.mixed, atol=1e-8)
        assert_allclose(np.concatenate(traces, axis=None), np.concatenate(exact_traces, axis=None), atol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
def test_the_search_s_gradient_is_that_of_the_incomplete_determinant(family, few_levels, monkeypatch):
    monkeypatch.setattr(density_module, "MOST_CROSSED_EXACTLY", 0)
    monkeypatch.setattr(incomplete, "RESIDUAL", 1e-12)
    density, start, b = posterior_of("y ~ x + (x | a) + (1 | c)", family=family)
    marginal = LaplaceMarginal(density, b, unit=1.0, tolerance=1e-16, barrier=0)

    def by_definition(points):
        modes = [marginal.conditional_mode(point).local for point in points]
        return [mode.value - mode.factor.log_determinant[0] for mode in modes] + density.theta_log_prior(points)

    expected = central_differences(by_definition, start[None], 1e-3)
    assert_allclose(marginal.value_and_gradient(start[None])[1], expected, atol=1e-3)


def guided(formula, **options):
    spec = bg.Model(formula, DATA, **options)._spec
    mode = regions(spec)[0].mode
    return spec.density, mode, guide.Guided(smoothed(spec.density, mode, 1.0))


@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ x + (x | b) + (1 | top) + (1 | c)", "negative_binomial"), ("top ~ x + (x | c)", "categorical")],
)
def test_the_guided_gradient_and_jacobian(formula, family, few_levels):
    density, _, target = guided(formula, family=family)
    points = np.random.default_rng(3).normal(0, 0.5, (3, target.dim))
    value, gradient = target.value_and_gradient(points)
    assert_allclose(gradient, central_differences(target.log_density, points), atol=1e-4)
    volumes = np.linalg.slogdet(central_differences(target.forward, points))[1]
    assert np.ptp(value - density.log_density(target.forward(points)) - volumes) < 1e-6
    assert_allclose(target.backward(target.forward(points)), points, atol=1e-9)


def test_at_the_mode_of_theta_guided_coordinates_whiten_a_normal_posterior(few_levels):
    _, mode, target = guided(f"y ~ x + {NESTED}")
    u = np.random.default_rng(4).normal(size=(2, target.dim - len(mode.theta)))
    gradient = target.value_and_gradient(np.hstack([np.tile(mode.theta, (2, 1)), u]))[1]
    assert_allclose(gradient[:, len(mode.theta) :], -u, atol=1e-6)


def test_the_least_squares_short_cut_with_effects_is_the_sum_over_rows():
    density = posterior_of(f"y ~ x + offset(z) + {CROSSED}", weights="y")[0]
    points = np.random.default_rng(5).normal(0, 0.5, (3, density.dim))
    value, gradient = density.value_and_gradient(points)
    assert np.ptp(value - density.log_density(points)) < 1e-6
    assert_allclose(gradient, central_differences(density.log_density, points), rtol=1e-5, atol=1e-3)


def test_large_crossed_groups_give_the_posterior_that_the_exact_factor_gives(monkeypatch):
    rng = np.random.default_rng(6)
    data = pd.DataFrame({"a": rng.integers(60, size=400), "b": rng.integers(30, size=400)})
    data["y"] = rng.normal(size=60)[data.a] + rng.normal(0, 0.4, 30)[data.b] + rng.normal(size=400)

    def draws(sampler):
        posterior = bg.Model("y ~ 1 + (1 | a) + (1 | b)", data).fit(seed=1).idata.posterior
        assert posterior.attrs["sampler"] == sampler
        return np.dstack([*(posterior[name] for name in ["beta", "sigma", "sd_a", "sd_b"]), posterior["r_b"][:, :, 0]])

    exact = draws("collapsed independence")
    monkeypatch.setattr(density_module, "MOST_CROSSED_EXACTLY", 0)
    monkeypatch.setattr(incomplete, "FEW_LEVELS", 0)
    found, centre = draws("hmc"), exact.mean(axis=(0, 1))
    for ours, theirs in [(found, exact), ((found - centre) ** 2, (exact - centre) ** 2)]:
        error = np.hypot(mean_error(ours), mean_error(theirs))
        assert np.all(np.abs(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) < 4 * error)


def test_groups_too_large_for_the_classical_fit_are_still_fitted_and_checked(monkeypatch):
    monkeypatch.setattr(density_module, "MOST_CROSSED_EXACTLY", 0)
    monkeypatch.setattr(penalised, "MOST_CROSSED", 3)
    monkeypatch.setattr(incomplete, "FEW_LEVELS", 0)
    model = bg.Model("y ~ x + (1 | a) + (1 | c)", DATA, family="poisson")
    with pytest.raises(bg.InputError, match="classical fit's limit is 3"):
        model.mle()
    check = model.fit(seed=1).check()
    assert check.passed, check
    assert check.table.status["mode"] == "passed"
