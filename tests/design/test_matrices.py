"""Design matrices and term names, against formulaic's own."""

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.compute.blocks import joined
from bayesglm.design.build import build_design
from bayesglm.families import resolve_family

rng = np.random.default_rng(0)
N = 120
DATA = pd.DataFrame(
    {
        "y": rng.normal(size=N),
        "x": rng.normal(size=N),
        "z": rng.uniform(1, 5, N),
        "k": rng.integers(1, 5, N),
        "g": rng.choice(list("abc"), N),
        "h": rng.choice(list("uv"), N),
        "f": pd.Categorical(rng.choice(list("pqr"), N), categories=list("rpq")),
        "b": rng.random(N) < 0.5,
    }
)

STRUCTURES = """
1; x; x + g; g + x; x*z; x*g; g*x; g*h; g*h*f; x:g; g:x; g:h; g + g:h; h + g:h; x + x:g; g + x:g; g:h:f; x:g:h
g:h + h:f; g + h:f + g:h:f; x:z:g + x; f; b; b*g; b*x; 0 + x; 0 + g; g - 1; -1 + g + h; 0 + g:h; 0 + x:g; 0 + g*h
0 + x + g:h; .; . - k; . + x:g; (x + z + g)**2; (x + g + h + f)**3; (x + g + h)^2; (x + z):(g + h); g/x; g/h; g/h/x
(g + h)/x; g/x; x*g - g; x*z*g - x:z:g; x + x; x:g + g:x; C(k); C(k)*x; C(k // 2); C(b); C(x > 0)
C(g, contr.sum); C(g, contr.helmert); C(g, contr.diff); C(k, contr.poly); C(g, contr.SAS); C(g, Sum)
C(g, contr.treatment('b')); C(g, contr.treatment(base='c')); C(g, Treatment('b')); C(k, contr.treatment(3))
C(g, contr.sum)*h; 0 + C(g, contr.sum); C(g, contr.sum):x; C(g, levels=['c', 'a', 'b'])
C(g, contr.helmert(reverse=False, scale=True)); C(g, contr.sum, levels=['c', 'a', 'b'])
log(z); np.log(z) + exp(x); I(x ** 2); I(x * z + 1); I(x > 0); I(k % 2); {x + z}; I(g == 'a'); np.maximum(x, 0)
"""
TRANSFORMS = """
scale(x); center(x); standardize(x); scale(x, ddof=0); scale(x, center=False); center(x):g; scale(log(z))
I(center(x) ** 2); poly(x, 3); poly(x, degree=2)*g; poly(scale(z), 2); bs(x, df=5)
bs(x, df=4, degree=2); bs(x, knots=[-0.5, 0.5]); bs(x, df=6, include_intercept=True); bs(x, df=4):h; bs(x)
0 + bs(x, df=6, include_intercept=True); bs(z, df=5, lower_bound=0, upper_bound=6); cr(x, df=4); cs(x, df=4)
cr(x, df=4, constraints='center'); cr(z, knots=[2, 3]); cc(z, df=4); cc(z, df=4, constraints='center'); cr(k, df=3)
"""


def cases(text):
    return [case.strip() for case in text.replace("\n", ";").split(";") if case.strip()]


def matrix(formula, data, **options):
    design = build_design(formula, data, resolve_family("gaussian", None), **options)
    return pd.DataFrame(joined(design.rows, "A test").X, columns=design.regression.terms)


@pytest.mark.parametrize("right", cases(STRUCTURES) + cases(TRANSFORMS))
def test_names_and_values_are_formulaics(right):
    ours, theirs = matrix(f"y ~ {right}", DATA), formulaic.model_matrix(f"y ~ {right}", DATA).rhs
    assert list(ours) == list(theirs)
    assert_allclose(ours, theirs.to_numpy(float), atol=1e-10)


@pytest.mark.parametrize("right", cases(TRANSFORMS))
def test_transforms_learn_from_weights_as_from_copies(right):
    weights = np.arange(N) % 4
    copies = formulaic.model_matrix(right, DATA.loc[DATA.index.repeat(weights)].reset_index(drop=True))
    ours = matrix(f"y ~ {right}", DATA.assign(w=weights), weights="w")
    assert_allclose(np.repeat(ours, weights[weights > 0], axis=0), copies.to_numpy(float), atol=1e-10)


def test_a_dot_leaves_out_weights_and_trials():
    data = DATA[["b", "x", "k"]].assign(w=2)
    assert list(
        bg.Model("b ~ .", data, family="binomial", trials="k", weights="w", weight_kind="frequency").priors
    ) == ["Intercept", "x"]


def test_offsets_add_up():
    ours = bg.Model("k ~ x + offset(log(z)) + offset(-y / 9)", DATA, family="poisson").mle()
    theirs = sm.GLM(DATA.k, sm.add_constant(DATA.x), sm.families.Poisson(), offset=np.log(DATA.z) - DATA.y / 9).fit()
    assert_allclose(ours.coef, theirs.params, rtol=1e-6)


def test_own_functions_give_columns_bases_and_labels():
    functions = {
        "hinge": lambda x, at=0: np.maximum(x - at, 0),
        "wave": lambda x: np.column_stack([np.sin(x), np.cos(x)]),
        "side": lambda x: np.where(x > 0, "right", "left"),
    }
    ours = matrix("y ~ 0 + hinge(z, at=2) + wave(x) + side(x)", DATA, functions=functions)
    assert list(ours) == ["hinge(z, at=2)", "wave(x)[0]", "wave(x)[1]", "side(x)[left]", "side(x)[right]"]
    x = DATA.x
    assert_allclose(ours, np.column_stack([(DATA.z - 2).clip(lower=0), np.sin(x), np.cos(x), x <= 0, x > 0]))


@pytest.mark.parametrize(
    "function",
    [lambda x: x - x.mean(), lambda x: np.append(x[1:], 0), lambda x: pd.qcut(x, 3, labels=list("abc"))],
    ids=["demeaned", "next", "tertiles"],
)
def test_a_function_that_looks_at_other_rows_is_refused(function):
    with pytest.raises(bg.InputError, match="depends on the other rows"):
        bg.Model("y ~ f(x)", DATA, functions={"f": function})


@pytest.mark.parametrize(
    ("functions", "message"),
    [({"f": np.mean}, "for each row"), ({"f": 3}, "functions="), ([np.log], "functions="), ({}, "functions=")],
)
def test_bad_functions_are_refused(functions, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model("y ~ f(x)", DATA, functions=functions)


@pytest.mark.parametrize("intercept", [True, False])
def test_from_arrays_equals_statsmodels(intercept):
    X, y, offset, weights = DATA[["x", "z"]].to_numpy(), DATA.k.to_numpy(), DATA.y.to_numpy() / 9, 1 + np.arange(N) % 3
    ours = bg.Model.from_arrays(X, y, intercept=intercept, offset=offset, weights=weights, family="poisson").mle()
    theirs = sm.GLM(y, sm.add_constant(X) if intercept else X, sm.families.Poisson(), offset, freq_weights=weights)
    assert list(ours.coef.index) == ["Intercept"] * intercept + ["x0", "x1"]
    assert_allclose(ours.coef, theirs.fit().params, rtol=1e-6)


@pytest.mark.parametrize(
    ("X", "options", "names"),
    [
        (DATA.x.to_numpy(), {}, ["x0"]),
        (DATA.x.to_list(), {"names": ["a b"]}, ["a b"]),
        (DATA[["x"]].set_axis(np.arange(N)[::-1]), {}, ["x"]),
        (DATA[["x"]].set_axis(["y"], axis=1), {}, ["y"]),
    ],
)
def test_from_arrays_pairs_rows_by_position(X, options, names):
    coef = bg.Model.from_arrays(X, DATA.y, **options).mle().coef
    assert list(coef.index) == ["Intercept", *names]
    assert_allclose(coef, np.polyfit(DATA.x, DATA.y, 1)[::-1])


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (np.ones((3, 2, 2)), np.ones(3), {}, "matrix"),
        ([[1, 2], [3]], [1, 2], {}, "matrix"),
        (np.eye(3), np.ones(4), {}, "3 rows"),
        (np.eye(3), np.ones(3), {"weights": [1, 2]}, "weights"),
        (np.eye(3), np.ones(3), {"names": ["a", "a", "b"]}, "distinct"),
        (np.eye(3), np.ones(3), {"names": [1, 2, 3]}, "names"),
    ],
)
def test_from_arrays_refusals(X, y, options, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model.from_arrays(X, y, **options)
