"""The structured algebra against dense matrices, finite differences and SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import block_diag

import bayesglm as bg
from bayesglm.multilevel.density import JointDensity
from bayesglm.multilevel.marginal import Exact
from bayesglm.multilevel.plan import _plan
from bayesglm.multilevel.surrogate import surrogate_at
from bayesglm.multilevel.transport import Transported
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


@pytest.mark.parametrize(("bars", "thin"), [*((bars, False) for bars in BARS), (BARS[3], True)])
def test_the_factor_is_the_dense_matrix_s(bars, thin):
    density = JointDensity(bg.Model(f"y ~ x + {bars}", DATA)._spec)
    if thin:
        density.plan = _plan(density.covariances, [m.codes for m in density.block.groups], 2, [0], thin=True)
    rng = np.random.default_rng(1)
    theta, v = density.start + rng.normal(size=(3, len(density.start))), rng.normal(size=(3, density.size))
    factor, _ = surrogate_at(density, density.start, np.zeros(density.size)).given(theta, density.inverse_roots(theta))
    A = np.hstack([density.block.X, density.Z.toarray()])
    for i, point in enumerate(theta):
        common = (density.to_x.T / density.priors.t[2] ** 2) @ density.to_x
        levels = [
            np.linalg.inv(c.root(point) @ c.root(point).T) for c in density.covariances for _ in range(c.shape[0])
        ]
        H = A.T @ A * np.exp(-2 * point[0]) + block_diag(common, *levels)
        assert_allclose(2 * factor.log_determinant[i], np.linalg.slogdet(H)[1])
        assert_allclose(factor.solve(factor.solve_transposed(v))[i], np.linalg.solve(H, v[i]), atol=1e-9)
    assert_allclose(factor.times(factor.solve(v)), v, atol=1e-9)


def test_nested_groups_are_eliminated_without_a_dense_matrix():
    plan = JointDensity(bg.Model(f"y ~ x + {BARS[2]}", DATA)._spec).plan
    assert len(plan.dense) == 2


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
    assert np.ptp(Exact(JointDensity(model._spec)).log_density(theta) - expected) < 1e-8


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_the_transported_gradient_and_jacobian(family):
    density = JointDensity(bg.Model("y ~ x + (x | top) + (1 | c)", DATA, family=family)._spec)
    target = Transported(surrogate_at(density, density.start, np.zeros(density.size)))
    points = np.random.default_rng(3).normal(0, 0.5, (3, target.dim))
    value, gradient = target.value_and_gradient(points)
    steps, volumes = 1e-5 * np.eye(target.dim), []
    for point, slope in zip(points, gradient, strict=True):
        assert_allclose(
            slope, (target.log_density(point + steps) - target.log_density(point - steps)) / 2e-5, atol=1e-3
        )
        volumes.append(np.linalg.slogdet((target.forward(point + steps) - target.forward(point - steps)) / 2e-5)[1])
    constant = np.linalg.slogdet(density.to_x)[1]  # which a log density may leave out
    assert_allclose(value + constant, density.log_density(target.forward(points)) + volumes, atol=1e-6)
    assert_allclose(target.backward(target.forward(points)), points, atol=1e-9)


def test_every_correlation_has_lkj_s_marginal():
    (c,) = bg.Model("y ~ (x*z | a)", DATA, family="poisson", prior_cor=bg.LKJ(1.5))._spec.description.covariances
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
