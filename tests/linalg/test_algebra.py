"""The structured algebra against dense matrices, finite differences and SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import block_diag

import bayesglm as bg
from bayesglm.classical.laplace import LaplaceMarginal
from bayesglm.classical.marginal import ExactMarginal
from bayesglm.classical.working import WorkingModel
from bayesglm.compute.blocks import joined
from bayesglm.linalg.plan import Plan
from bayesglm.posterior.mode import starting_point
from bayesglm.samplers.transport import Transported
from bayesglm.samplers.variance_scale import VarianceScale

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"a": RNG.permutation(np.arange(150) % 30), "c": RNG.integers(0, 7, 150)}).assign(
    b=lambda d: d.a * 7 % 10,
    top=lambda d: d.b % 3,
    x=RNG.normal(size=150),
    z=RNG.normal(size=150),
    y=RNG.poisson(3, 150),
)
BARS = ["(1 | a)", "(x + z | a)", "(x | a) + (z || b) + (1 | top)", "(x | a) + (z | c) + (1 | b)", "(0 + x | c)"]


PLANS = [*((bars, False) for bars in BARS), (BARS[3], True)]


def posterior_of(formula, sparse_border=False, **options):
    """With a θ and a b to start from."""
    spec = bg.Model(formula, DATA, **options)._spec
    if sparse_border:
        spec.density.plan = Plan(spec.likelihood.columns, spec.layout.n_common, [0], sparse_border=True)
    return spec.density, *starting_point(spec)


def central_differences(function, points, step=1e-5):
    moves = step * np.eye(points.shape[1])
    return np.array([(function(point + moves) - function(point - moves)) / (2 * step) for point in points])


@pytest.mark.parametrize(("bars", "sparse_border"), PLANS)
def test_the_factor_is_the_dense_matrix_s(bars, sparse_border):
    density, start, b = posterior_of(f"y ~ x + {bars}", sparse_border)
    rng, layout = np.random.default_rng(1), density.layout
    theta, v = start + rng.normal(size=(3, len(start))), rng.normal(size=(3, density.size))
    factor = WorkingModel.at(density, start, b[:2]).given(theta).factor
    X = joined(density.likelihood.rows, "A test").X @ density.to_gamma
    A = np.hstack([X, density.likelihood.columns.Z.toarray()])
    for i, point in enumerate(theta):
        roots = [
            (t.root(own), t.shape[0]) for t, own in zip(layout.penalised, layout.variance_parts(point), strict=True)
        ]
        levels = [np.linalg.inv(root @ root.T) for root, count in roots for _ in range(count)]
        H = A.T @ A * np.exp(-2 * point[0]) + block_diag(np.diag(density.prior.scale**-2.0), *levels)
        assert_allclose(2 * factor.log_determinant[i], np.linalg.slogdet(H)[1])
        assert_allclose(factor.solve(factor.solve_transposed(v))[i], np.linalg.solve(H, v[i]), atol=1e-9)
    assert_allclose(factor.times(factor.solve(v)), v, atol=1e-9)


def test_nested_groups_are_eliminated_without_a_dense_matrix():
    assert len(posterior_of(f"y ~ x + {BARS[2]}")[0].plan.dense) == 2


@pytest.mark.parametrize(("bars", "sparse_border"), [*PLANS, ("z", False)])
def test_the_exact_marginal_s_gradient(bars, sparse_border):
    density, start, b = posterior_of(f"y ~ x + {bars}", sparse_border)
    marginal, theta = ExactMarginal(density, start, b), start + np.random.default_rng(1).normal(size=(3, len(start)))
    value, gradient = marginal.value_and_gradient(theta)
    assert_allclose(value, marginal.log_density(theta))
    assert_allclose(gradient, central_differences(marginal.log_density, theta), atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + (x | a) + (1 | c)", {"family": "poisson"}),
        ("y ~ x + (x | a) + (1 | c)", {"family": "negative_binomial", "sparse_border": True}),
        ("I(y > 2) ~ x + (1 | a) + (1 | b)", {"family": "bernoulli", "link": "cloglog", "prior": bg.Cauchy(1, 0.5)}),
        ("top ~ x + (x | c)", {"family": "categorical"}),
        ("I(y + 1) ~ x + (1 | c)", {"family": "gamma"}),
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


@pytest.mark.parametrize(("response", "family"), [("y", "negative_binomial"), ("b", "categorical")])
def test_the_posterior_s_gradient_with_effects(response, family):
    density = posterior_of(f"{response} ~ x + (x + z | top) + (1 | c)", family=family)[0]
    points = np.random.default_rng(1).normal(0, 0.5, (2, density.dim))
    assert_allclose(density.value_and_gradient(points)[1], central_differences(density.log_density, points), atol=1e-5)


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
    assert np.ptp(ExactMarginal(model._spec.density, *starting_point(model._spec)).log_density(theta) - expected) < 1e-8


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_the_transported_gradient_and_jacobian(family):
    density, start, b = posterior_of("y ~ x + (x | top) + (1 | c)", family=family)
    target = Transported(density, WorkingModel.at(density, start, b[:2]))
    points = np.random.default_rng(3).normal(0, 0.5, (3, target.dim))
    value, gradient = target.value_and_gradient(points)
    steps, volumes = 1e-5 * np.eye(target.dim), []
    for point, slope in zip(points, gradient, strict=True):
        assert_allclose(
            slope, (target.log_density(point + steps) - target.log_density(point - steps)) / 2e-5, atol=1e-3
        )
        volumes.append(np.linalg.slogdet((target.forward(point + steps) - target.forward(point - steps)) / 2e-5)[1])
    assert_allclose(value, density.log_density(target.forward(points)) + volumes, atol=1e-6)
    assert_allclose(target.backward(target.forward(points)), points, atol=1e-9)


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
