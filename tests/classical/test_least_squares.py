from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

import bayesglm as bg
from bayesglm import least_squares as ls


@pytest.fixture(params=range(4))
def arrays(request):
    rng = np.random.default_rng(request.param)
    p = request.param + 2
    X = rng.normal(size=(30, p)) @ rng.normal(size=(p, p)) * 10.0 ** rng.integers(-2, 3, p) + 5
    return X, X @ rng.normal(size=p) + rng.normal(size=30)


@pytest.mark.parametrize("intercept", [True, False])
def test_hat_matrix_is_the_projection_on_the_columns(arrays, intercept):
    X, y = arrays
    H, fit = ls.hat_matrix(X, intercept=intercept), ls.ols(X, y, intercept=intercept)
    assert_allclose(H, H.T, atol=1e-12)
    assert_allclose(H @ H, H, atol=1e-12)
    assert_allclose(H @ X, X, rtol=1e-9)
    assert_allclose(np.trace(H), X.shape[1] + intercept)
    assert_allclose(ls.leverage(X, intercept=intercept), np.diag(H))
    assert_allclose([ls.project(X, y, intercept=intercept), fit.project(y)], [H @ y] * 2)
    assert_allclose(fit.residuals("response") @ X / np.linalg.norm(X, axis=0), 0, atol=1e-10)


def test_one_predictor_has_a_closed_form(arrays):
    x, y = arrays[0][:, 0], arrays[1]
    slope = np.corrcoef(x, y)[0, 1] * y.std() / x.std()
    assert_allclose(ls.simple_regression(x, y), [y.mean() - slope * x.mean(), slope])
    assert_allclose(ls.simple_regression(x, y, intercept=False), [0, np.linalg.lstsq(x[:, None], y)[0][0]])


def test_gram_schmidt_equals_qr_and_statsmodels(arrays):
    X, y = sm.add_constant(arrays[0]), arrays[1]
    result, theirs, (Q, R) = ls.gram_schmidt(X, y), sm.OLS(y, X).fit(), np.linalg.qr(X)
    assert_allclose(result.Z, Q * np.diag(R), atol=1e-9)
    assert_allclose(result.Z @ result.gamma, X)
    assert_allclose(result.orthogonal_coef, Q.T @ y / np.diag(R))
    assert_allclose([result.coef, result.se], [theirs.params, theirs.bse], rtol=1e-6)
    assert_allclose(result.se[-1], result.sigma / np.linalg.norm(result.Z[:, -1]))
    fit, vif = ls.ols(*arrays), [variance_inflation_factor(X, j) for j in range(1, X.shape[1])]
    assert_allclose([result.vif[1:], fit.vif], [vif] * 2, rtol=1e-6)
    assert_allclose(fit.gram_schmidt().coef, fit.coef, rtol=1e-8)
    assert_allclose(fit.cooks_distance, theirs.get_influence().cooks_distance[0], rtol=1e-6)


def test_an_aliased_column_is_traced_to_its_parts(arrays):
    X, y = arrays
    wider = np.column_stack([X[:, :2], 2 * X[:, 0] - 0.1 * X[:, 1] + 3, X[:, 2:]])
    with pytest.warns(bg.DataWarning, match="x2 is a combination of 'Intercept', 'x0', 'x1'"):
        fit = ls.ols(wider, y)
    assert fit.aliased == ["x2"]
    assert_allclose(fit.aliases.loc["x2", ["Intercept", "x0", "x1"]], [3, 2, -0.1])
    assert_allclose(fit.coef.dropna(), sm.OLS(y, sm.add_constant(X)).fit().params, rtol=1e-6)
    assert_allclose(ls.gram_schmidt(sm.add_constant(wider), y).aliases[3], [3, 2, -0.1])


def test_a_degree_ten_polynomial_keeps_its_columns_and_six_digits():
    """As ill-conditioned as NIST's Filip. The answer comes from rational arithmetic."""
    x = np.linspace(-9, -3, 80)
    X, y = x[:, None] ** np.arange(11), np.sin(x) + np.random.default_rng(0).normal(0, 0.003, 80)
    A = np.vectorize(Fraction)(np.column_stack([X, y]))
    system = A[:, :11].T @ A
    for j in range(11):
        system[j] /= system[j, j]
        system -= np.outer(system[:, j] * (np.arange(11) != j), system[j])
    assert_allclose(ls.ols(X[:, 1:], y).coef, system[:, 11].astype(float), rtol=1e-6)


def test_bad_arrays_are_refused():
    with pytest.raises(bg.InputError, match="missing or infinite in row 1"):
        ls.gram_schmidt([1, np.nan, 3], [1, 2, 3])
    with pytest.raises(bg.InputError, match="one value for each of 3 rows"):
        ls.ols([1, 2, 3], [1, 2])
    with pytest.raises(bg.InputError, match="constant"):
        ls.simple_regression([1, 1, 1], [1, 2, 3])


@pytest.mark.parametrize("columns", [5, 450, 900])
@pytest.mark.filterwarnings("ignore:There are 900 columns")
def test_the_blocks_triangles_merge_whether_tall_or_wide(columns):
    """The rows fall into four blocks of 400, so that a block, or two together, can have fewer rows than columns."""
    X = np.random.default_rng(0).normal(size=(1600, columns))
    R = bg.Model.from_arrays(X, X[:, 0] ** 2, intercept=False)._spec.basis.R
    assert not np.tril(R, -1).any()
    assert_allclose(R.T @ R, X.T @ X, atol=1e-9)
