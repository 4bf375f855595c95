"""The structured algebra against dense matrices, finite differences and SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesglm as bg
from bayesglm.classical import penalised
from bayesglm.classical.conditional import Conditional
from bayesglm.classical.laplace import LaplaceMarginal
from bayesglm.classical.marginal import ExactMarginal
from bayesglm.classical.working import WorkingModel
from bayesglm.compute.blocks import joined
from bayesglm.compute.threads import numerics
from bayesglm.linalg import guide, incomplete, plan
from bayesglm.posterior import density as density_module
from bayesglm.posterior.mode import starting_point
from bayesglm.posterior.search import regions
from bayesglm.samplers.coordinates.collapsed import Collapsed
from bayesglm.samplers.coordinates.transport import Transported
from bayesglm.samplers.coordinates.variance_scale import VarianceScale
from bayesglm.samplers.diagnostics import mean_error

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"a": RNG.permutation(np.arange(150) % 30), "c": RNG.integers(0, 7, 150)}).assign(
    b=lambda d: d.a * 7 % 10,
    top=lambda d: d.b % 3,
    x=RNG.normal(size=150),
    z=RNG.normal(size=150),
    y=RNG.poisson(3, 150),
)
BARS = ["(1 | a)", "(x + z | a)", "(x | a) + (z || b) + (1 | top)", "(x | a) + (z | c) + (1 | b)", "(0 + x | c)"]


NESTED, CROSSED = BARS[2], BARS[3]
WIDE = "C(a) * x * z + C(b):x:z + I(x**2):C(a) + I(z**2):C(a)"  # more columns than rows
MODELS = [
    *((f"y ~ x + {bars}", {}) for bars in BARS),
    ("y ~ C(top) + s(x, by=C(top)) + s(z) + (1 | c)", {}),
    ("y ~ x * z + C(b) + (1 | a)", {"prior": bg.Ridge()}),
    (f"y ~ {WIDE} + (1 | top)", {"prior": bg.Ridge()}),
]


@pytest.fixture(autouse=True)
def as_in_a_fit():
    with numerics():
        yield


@pytest.fixture(params=[200, 3], ids=["sparse throughout", "with a dense corner"])
def corner(request, monkeypatch):
    monkeypatch.setattr(plan, "LEAST_CORNER", request.param)


@pytest.fixture(params=[0, 10], ids=["no small terms", "some small terms"])
def staged(request, monkeypatch):
    monkeypatch.setattr(incomplete, "MOST_DENSE", request.param)
    monkeypatch.setattr(incomplete, "RESIDUAL", 1e-12)
    monkeypatch.setattr(guide, "MANY_COMMON", request.param)


def posterior_of(formula, **options):
    """With a θ and a b to start from."""
    spec = bg.Model(formula, DATA, **options)._spec
    return spec.density, *starting_point(spec)


def dense_columns(density):
    block, unit_vectors = joined(density.likelihood.rows, "A test"), np.eye(density.size)
    return density.likelihood.columns.predictor(block, density.gamma(unit_vectors))[0].T


def dense_prior_precision(density, theta):
    """From the map that the PyMC model has, which shares nothing with the weights."""
    to_z = density.layout.penalty.standardised(theta, np.eye(density.size)) * density.layout.penalty.is_covered
    return to_z @ to_z.T + np.diag(density.with_zero_effects(density.prior.scale**-2.0))


def central_differences(function, points, step=1e-5):
    moves = step * np.eye(points.shape[1])
    return np.array([(function(point + moves) - function(point - moves)) / (2 * step) for point in points])


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_the_factor_and_its_inverse_are_the_dense_matrix_s(formula, options, corner):
    density, start, b = posterior_of(formula, **options)
    rng, A = np.random.default_rng(1), dense_columns(density)
    theta, v = start + rng.normal(0, 0.5, len(start)), rng.normal(size=(3, density.size))
    H = A.T @ A * np.exp(-2 * theta[0]) + dense_prior_precision(density, theta)
    inverse, common = np.linalg.inv(H), slice(density.n_common)

    local, precision = density.expand(theta, b)
    assert_allclose(2 * local.factor.log_determinant, np.linalg.slogdet(H)[1])
    assert_allclose(local.factor.solve(local.factor.solve_transposed(v)), v @ inverse, atol=1e-9)
    assert_allclose(local.factor.common_spread @ local.factor.common_spread.T, inverse[common, common], atol=1e-9)
    covariance, block = density.covariance(theta, b, precision.information), joined(density.likelihood.rows, "")
    assert_allclose(
        density.likelihood.columns.predictor_covariances(block, covariance)[0, 0], np.vecdot(A @ inverse, A)
    )


def test_nested_groups_gain_no_entries():
    structure = posterior_of("y ~ x + (1 | top) + (1 | a) + (1 | b)")[0].structure
    assert structure.exact.plan.n_entries == 30 * 5 + 10 * 4 + 3 * 3 + 3


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_the_exact_marginal_is_the_collapsed_density_and_has_its_gradient(formula, options, corner):
    spec = bg.Model(formula, DATA, **options)._spec
    mode = regions(spec)[0].mode
    theta = mode.theta + np.random.default_rng(1).normal(0, 0.5, (3, len(mode.theta)))
    value, gradient = ExactMarginal(spec.density, mode.theta, mode.b).value_and_gradient(theta)
    collapsed = Collapsed(spec.density, mode)
    assert_allclose(value, collapsed.log_density(theta))
    assert_allclose(gradient, central_differences(collapsed.log_density, theta), atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + (x | a) + (1 | c)", {"family": "poisson"}),
        ("y ~ x + (x | a) + (1 | c)", {"family": "negative_binomial"}),
        ("I(y > 2) ~ x + (1 | a) + (1 | b)", {"family": "bernoulli", "link": "cloglog", "prior": bg.Cauchy(1, 0.5)}),
        ("top ~ x + (x | c)", {"family": "categorical"}),
        ("I(y + 1) ~ x + (1 | c)", {"family": "gamma"}),
        ("top ~ s(x)", {"family": "categorical"}),
        ("y ~ x * z + C(b) + (1 | c)", {"family": "poisson", "prior": bg.Ridge()}),
        ("I(y + 1) ~ x + z", {"family": "inverse_gaussian", "link": "log"}),
    ],
)
def test_the_gradient_of_laplace_s_approximation(formula, options):
    density, start, b = posterior_of(formula, **options)
    marginal = LaplaceMarginal(density, b, unit=1.0, tolerance=1e-16, barrier=0.1 * density.bounded)
    theta = start + np.random.default_rng(1).normal(0, 0.5, (2, len(start)))

    def by_definition(points):
        modes = [marginal.conditional_mode(point).local for point in points]
        return [mode.value - mode.factor.log_determinant[0] for mode in modes] + density.theta_log_prior(points)

    value, gradient = marginal.value_and_gradient(theta)
    assert_allclose(value, by_definition(theta))
    assert_allclose(gradient, central_differences(by_definition, theta, 1e-3), atol=1e-4)


def test_the_marginal_of_the_variances_is_scipy_s_multivariate_normal():
    priors = {"prior": bg.Normal(1, 2), "prior_intercept": bg.Normal(2, 3), "prior_aux": bg.Gamma(2, 1)}
    model = bg.Model("y ~ x + (x | a)", DATA, center=False, prior_group=bg.HalfNormal(2), prior_cor=bg.LKJ(3), **priors)
    theta = np.random.default_rng(2).normal(size=(5, 4))
    X, expected = np.column_stack([np.ones(150), DATA.x]), []
    for (sigma, *sds), rho in zip(np.exp(theta[:, :3]), np.tanh(theta[:, 3] / 2), strict=True):
        within = X @ (np.outer(sds, sds) * [[1, rho], [rho, 1]]) @ X.T * np.equal.outer(*[DATA.a.to_numpy()] * 2)
        law = stats.multivariate_normal(X @ [2, 1], X @ np.diag([9, 4]) @ X.T + within + sigma**2 * np.eye(150))
        prior = stats.gamma.logpdf(sigma, 2) + stats.halfnorm.logpdf(sds, scale=2).sum() + 2 * np.log(1 - rho**2)
        expected.append(law.logpdf(DATA.y) + prior + np.log(sigma * np.prod(sds) * (1 - rho**2)))
    marginal = ExactMarginal(model._spec.density, *starting_point(model._spec))
    assert np.ptp(marginal.value_and_gradient(theta)[0] - expected) < 1e-8


TRANSPORTED = [
    ("y ~ x + (x | top) + (1 | c)", {"family": "poisson", "prior": bg.StudentT(3, 0.2, 1)}),
    ("y ~ x + (x | b) + (1 | top) + (C(top) | c)", {"family": "negative_binomial"}),
    ("top ~ s(x) + (x | c)", {"family": "categorical"}),
    ("top ~ x + (1 | c) + (1 | b)", {"family": "ordinal", "link": "cloglog"}),  # It has no kernel.
    ("y ~ x * z + C(c) + (1 | b)", {"prior": bg.Ridge()}),
]


@pytest.mark.parametrize(("formula", "options"), TRANSPORTED)
@pytest.mark.parametrize("most_cost", [np.inf, 0], ids=["exact", "guided"])
def test_the_transported_gradient_and_jacobian(formula, options, most_cost, staged):
    density, start, b = posterior_of(formula, **options)
    target = Transported(density, Conditional(WorkingModel.about(density, start, b), most_cost))
    points = np.append(start, np.zeros(density.size)) + np.random.default_rng(3).normal(0, 0.5, (3, target.dim))
    value, gradient = target.value_and_gradient(points)
    assert_allclose(gradient, central_differences(target.log_density, points), atol=1e-4)
    volumes = np.linalg.slogdet(central_differences(target.forward, points))[1]
    assert np.ptp(value - density.log_density(target.forward(points)) - volumes) < 1e-6
    assert_allclose(target.backward(target.forward(points)), points, atol=1e-9)


@pytest.mark.parametrize("most_cost", [np.inf, 11_000], ids=["exact", "guided"])
def test_at_its_own_theta_a_guide_to_nested_groups_whitens_a_normal_posterior(most_cost, staged):
    density, theta, b = posterior_of("y ~ x * z + (1 | a) + (z | b) + (1 | top)")
    conditional = Conditional(WorkingModel.about(density, theta, b), most_cost)
    assert len(conditional.guide.edges) == (2 if np.isinf(most_cost) else 3)
    u = np.random.default_rng(4).normal(size=(2, density.size))
    gradient = Transported(density, conditional).value_and_gradient(np.hstack([np.tile(theta, (2, 1)), u]))[1]
    assert_allclose(gradient[:, len(theta) :], -u, atol=1e-4)


def without_exact_factor(density):
    density.factoring = density.structure.incomplete(
        density_module.MOST_STAGE_COST if density.layout.n_theta > 5 else 0
    )
    return density


@pytest.mark.parametrize("bars", [NESTED, "(x | a) + (1 | c)"])
def test_an_incomplete_factor_has_exact_steps_and_common_errors_and_so_is_the_rest_if_groups_nest(bars, staged):
    (whole, theta, b), (other, *_) = (posterior_of(f"y ~ x + {bars}", family="poisson") for _ in range(2))
    weights, v = whole.layout.penalty.weights(theta).values, np.random.default_rng(1).normal(size=(1, whole.size))
    (exact, exact_inverse, exact_traces), (factor, inverse, traces) = (
        density.expand(theta, b)[1].inverted(weights) for density in (whole, without_exact_factor(other))
    )
    assert_allclose(factor.inverse_times(v), exact.inverse_times(v), atol=1e-8)
    assert_allclose(inverse.common, exact_inverse.common, atol=1e-8)
    assert_allclose(inverse.mixed, exact_inverse.mixed, atol=1e-8)
    if bars == NESTED:
        assert_allclose(factor.log_determinant, exact.log_determinant)
        assert_allclose(factor.solve(factor.solve_transposed(v)), exact.inverse_times(v), atol=1e-8)
        assert_allclose(inverse.among_effects, exact_inverse.among_effects, atol=1e-8)
        assert_allclose(traces, exact_traces, atol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
def test_the_search_s_gradient_is_that_of_the_incomplete_determinant(family, staged):
    density, start, b = posterior_of("y ~ x + (x | a) + (1 | c)", family=family)
    marginal = LaplaceMarginal(without_exact_factor(density), b, unit=1.0, tolerance=1e-16, barrier=0)

    def by_definition(points):
        modes = [marginal.conditional_mode(point).local for point in points]
        return [mode.value - mode.factor.log_determinant[0] for mode in modes] + density.theta_log_prior(points)

    expected = central_differences(by_definition, start[None], 1e-3)
    assert_allclose(marginal.value_and_gradient(start[None])[1], expected, atol=1e-3)


def test_the_least_squares_short_cut_with_effects_is_the_sum_over_rows():
    density, theta, _ = posterior_of(f"y ~ x + offset(z) + {CROSSED}", weights="y")
    b = np.random.default_rng(5).normal(0, 0.5, (3, density.size))

    def over_rows(b):
        return density.likelihood.value(density.gamma(b), np.exp(np.tile(theta[:1], (len(b), 1))))

    value, in_b, _ = density.log_likelihood(np.tile(theta, (3, 1)), b)
    assert np.ptp(value - over_rows(b)) < 1e-6
    assert_allclose(in_b, central_differences(over_rows, b), rtol=1e-5, atol=1e-3)


def crossed_frame():
    rng = np.random.default_rng(6)
    data = pd.DataFrame({"a": rng.integers(120, size=500), "b": rng.integers(100, size=500)})
    return data.assign(y=rng.normal(size=120)[data.a] + rng.normal(0, 0.6, 100)[data.b] + rng.normal(size=500))


def test_large_crossed_groups_give_the_posterior_that_the_exact_factor_gives(monkeypatch):
    def draws(sampler, name):
        posterior = bg.Model("y ~ 1 + (1 | a) + (1 | b)", crossed_frame()).fit(seed=1, sampler=sampler).idata.posterior
        assert posterior.attrs["sampler"] == name
        named = [posterior[name] for name in ["beta", "sigma", "sd_a", "sd_b"]]
        return np.dstack([*named, posterior["r_b"][:, :, :20, 0]])

    exact = draws("independence", "collapsed independence")
    monkeypatch.setattr(density_module, "MOST_CROSSED_EXACTLY", 0)
    found, centre = draws("auto", "hmc"), exact.mean(axis=(0, 1))
    for ours, theirs in [(found, exact), ((found - centre) ** 2, (exact - centre) ** 2)]:
        error = np.hypot(mean_error(ours), mean_error(theirs))
        assert np.all(np.abs(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) < 4 * error)


def test_groups_too_large_for_the_classical_fit_are_still_fitted_and_checked(monkeypatch):
    monkeypatch.setattr(density_module, "MOST_CROSSED_EXACTLY", 0)
    monkeypatch.setattr("bayesglm.posterior.specification.MOST_CROSSED", 3)
    monkeypatch.setattr(penalised, "free_memory", lambda: 0)
    model = bg.Model("I(y > 0) ~ 1 + (1 | a) + (1 | b)", crossed_frame(), family="bernoulli")
    with pytest.raises(bg.InputError, match="would not fit in memory"):
        model.mle()
    check = model.fit(seed=1).check()
    assert check.passed, check
    assert check.table.status["mode"] == "passed"


def test_every_correlation_has_lkj_s_marginal():
    (term,) = bg.Model("y ~ (x*z | a)", DATA, family="poisson", prior_cor=bg.LKJ(1.5))._spec.layout.penalised
    c = term.covariance
    theta = c.random(np.random.default_rng(4), 20_000)
    for draws in c.correlations(theta).T:  # (1 + ρ)/2 is Beta(a, a) with a = eta − 1 + terms/2
        assert stats.kstest((1 + draws) / 2, stats.beta(2.5, 2.5).cdf).pvalue > 1e-3
    assert_allclose(c.theta_from(c.sds(theta), c.correlations(theta)), theta, atol=1e-7)


def test_the_floor_has_the_jacobian_and_gradient_of_its_map():
    floor = VarianceScale(np.array([0, 2]), np.array([0.3, -2.0]), np.array([0.05, 0.3]))
    y, moves = np.random.default_rng(0).normal(0, 6, (20, 3)), 1e-6 * np.eye(3)

    def slopes(function):
        return np.stack([(function(y + move) - function(y - move)) / 2e-6 for move in moves], axis=-1)

    assert_allclose(floor.backward(floor.forward(y)), y)
    assert_allclose(floor.log_jacobian(y), np.linalg.slogdet(slopes(floor.forward))[1], atol=1e-6)
    expected = slopes(lambda y: np.sin(floor.forward(y)).sum(axis=1) + floor.log_jacobian(y))
    assert_allclose(floor.chain_rule(y, np.cos(floor.forward(y))), expected, atol=1e-6)
