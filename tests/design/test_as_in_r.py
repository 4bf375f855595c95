"""Formulas mean what they mean in R, or are refused. The terms are those of `terms()` in R 4.5.3."""

from itertools import product

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesglm as bg
from bayesglm.design.formula import term_label
from bayesglm.design.parsing import parse_for
from tests.design.test_matrices import DATA, matrix


def terms(right):
    return [term_label(term) for term in parse_for(None, f"y ~ {right}", list("yabc"), (), ()).terms]


def unordered(labels):
    return [set(label.split(":")) for label in labels]


@pytest.mark.parametrize(
    ("right", "in_r"),
    [
        ("b %in% a", "b:a"),
        ("a + b %in% a", "a a:b"),
        ("(b + c) %in% a", "b:a c:a"),
        ("c %in% (a + b)", "c:a:b"),
        ("a*b %in% c", "a b:c a:b:c"),
        ("a %in% b*c", "c a:b a:b:c"),
        ("a/b %in% c", "a a:b:c"),
        ("a %in% b:c", "a:b:c"),
        ("(a + b)^2 %in% c", "a:c b:c a:b:c"),
        ("a %in% b %in% c", "a:b:c"),
    ],
)
def test_nesting(right, in_r):
    assert unordered(terms(f"0 + {right}")) == unordered(in_r.split())


@pytest.mark.parametrize(
    ("right", "in_r"),
    [
        ("(a + b - 1)^2", "a b a:b"),
        ("a/(b - 1)", "a a:b"),
        ("(a - 1):b", "a:b"),
        ("(0 + a)*b", "a b a:b"),
        ("a*(b + 0)", "a b a:b"),
        ("(a - 1) + 1", "Intercept a"),
        ("0 + (a + 1)", "Intercept a"),
        ("a - (b - 1)", "Intercept a"),
        ("0 + a - 0", "Intercept a"),
        ("a + -1", "a"),
        ("-1 + a - -1", "Intercept a"),
        ("a - (b + 1)", "a"),
        ("(a - 1) %in% b", "a:b"),
        ("(a + b)/c", "Intercept a b a:b:c"),
        ("a/(b + c)", "Intercept a a:b a:c"),
        ("a/b/c", "Intercept a a:b a:b:c"),
        ("a/b*c", "Intercept a c a:b a:c a:b:c"),
        ("a*b/c", "Intercept a b a:b a:b:c"),
        ("a*b*c - a:b:c", "Intercept a b c a:b a:c b:c"),
        ("(a + b + c)^2 - b:a", "Intercept a b c a:c b:c"),
        ("a - a + b", "Intercept b"),
        ("b - a + a", "Intercept b a"),
        ("a:(b + c)^2", "Intercept a:b a:c a:b:c"),
        ("-a + b", "Intercept b"),
        ("a/(1 + b)", "Intercept a a:b"),
    ],
)
def test_the_intercept_and_the_operators(right, in_r):
    assert unordered(terms(right)) == unordered(in_r.split())


def test_any_use_of_the_operators_gives_terms_or_a_refusal():
    operands = ["a", "0", "1", "(a - a)", "(a + b)", "(b - 1)", "-a", ".", "()"]
    refused = set()
    for left, operator, right in product(operands, ["+", "-", "*", ":", "/", "%in%", "^", "|", ""], operands):
        try:
            assert terms(f"{left} {operator} {right}")
        except bg.InputError:
            refused.add(f"{left} {operator} {right}")
    assert {"(a - a) / a", "a %in% (a - a)", "1 * a", "-a : a"} <= refused
    assert not {"a / (b - 1)", "(a + b) : ."} & refused


@pytest.mark.parametrize(
    ("right", "columns"),
    [
        ("b", "Intercept b"),
        ("x*b", "Intercept x b x:b"),
        ("0 + b", "b[False] b[True]"),
        ("0 + g + b", "g[a] g[b] g[c] b"),
        ("b/x", "Intercept b b[False]:x b[True]:x"),
        ("x/b", "Intercept x x:b"),
        ("x:b", "Intercept x:b[False] x:b[True]"),
        ("b + b:h", "Intercept b b[False]:h[T.v] b[True]:h[T.v]"),
    ],
)
def test_a_boolean_is_a_factor_whose_one_contrast_keeps_its_name(right, columns):
    ours = matrix(f"y ~ {right}", DATA)
    assert list(ours) == columns.split()
    assert_array_equal(ours, matrix(f"y ~ {right}", DATA.assign(b=np.where(DATA.b, "yes", "no"))))


def test_so_is_a_comparison():
    assert_allclose(bg.Model("y ~ 0 + I(x > 0)", DATA).mle().coef, DATA.y.groupby(DATA.x > 0).mean())


def test_so_is_a_boolean_that_varies_by_group():
    priors = bg.Model("y ~ b + (0 + b | k) + (b | g)", DATA).priors
    assert {"sd_k[b[False]]", "sd_k[b[True]]", "sd_g[Intercept]", "sd_g[b]"} <= set(priors)


@pytest.mark.parametrize("data", [DATA, dd.from_pandas(DATA, npartitions=3)], ids=["pandas", "dask"])
def test_the_effect_of_a_boolean_does_not_depend_on_its_coding(data):
    fit = bg.Model("y ~ 0 + b", data).fit(seed=1)
    means = fit.summary()["mean"]
    assert fit.effects()["mean"]["b"] == pytest.approx(means["b[True]"] - means["b[False]"])
    assert_allclose(fit.predict({"b": [0, 1]})["mean"], means[:2])


@pytest.mark.parametrize(
    ("as_in_r", "ours"),
    [
        ("g, contr.treatment(3)", "g"),
        ("g, contr.treatment(3, base=2)", "g, contr.treatment('b')"),
        ("k + 4, contr.treatment(4, 3)", "k + 4, contr.treatment(base=7)"),
        ("k, contr.treatment(n=4)", "k"),
        ("g, contr.SAS(3)", "g, contr.treatment('c')"),
        *((f"g, contr.{name}(3)", f"g, contr.{name}") for name in ("sum", "helmert", "poly")),
    ],
)
def test_contrasts_take_the_number_of_levels(as_in_r, ours):
    assert_array_equal(matrix(f"y ~ C({as_in_r})", DATA), matrix(f"y ~ C({ours})", DATA))


def test_a_raw_power_has_its_own_number():
    assert_allclose(matrix("y ~ poly(x, 3, raw=True)", DATA)["poly(x, 3, raw=True)[2]"], DATA.x**2)


@pytest.mark.parametrize(
    ("right", "message", "as_advised"),
    [
        ("C(k, contr.treatment(4))", "write base=4", "C(k, contr.treatment(base=4))"),
        ("C(g, contr.treatment(2))", "3 levels in the rows used, not 2", "C(g, contr.treatment(3))"),
        ("C(g, contr.sum(4))", "not 4", "C(g, contr.sum)"),
        ("(1 + x):g", "Write out", "g + x:g"),
        ("(x - x)/z", r"I\(\(a - b\) / c\)", "I((x - k) / z)"),
        ("x:z + x:g", r"Add \+ x", "x:z + x:g + x"),
        ("g:x + g:b", r"Add \+ g", "g:x + g:b + g"),
        ("(x:z + x:h | k)", r"Add \+ x", "(x:z + x:h + x | k)"),
    ],
)
@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
def test_what_r_reads_otherwise_is_refused_with_advice_that_works(right, message, as_advised):
    with pytest.raises(bg.InputError, match=message):
        bg.Model(f"y ~ {right}", DATA)
    assert bg.Model(f"y ~ {as_advised}", DATA).n_obs == len(DATA)


@pytest.mark.parametrize("response", ["C(h, levels=['v', 'u'])", "C(h, contr.treatment('v'))"])
def test_a_response_is_against_the_level_that_it_puts_first(response):
    odds = (DATA.h == "u").sum() / (DATA.h == "v").sum()
    assert_allclose(bg.Model(f"{response} ~ 1", DATA, family="bernoulli").mle().coef, np.log(odds), rtol=1e-6)


def test_a_column_is_kept_apart_from_a_parameter_of_its_name():
    data = pd.DataFrame({"y": DATA.y, "nu": DATA.x})
    assert list(bg.Model("y ~ nu", data, family="student_t").priors) == ["Intercept", "`nu`", "sigma", "nu"]


def test_a_matrix_keeps_one_coefficient_for_each_column():
    coef = bg.Model.from_arrays(DATA[["b", "x"]], DATA.y, intercept=False).mle().coef
    assert_allclose(coef, np.linalg.lstsq(DATA[["b", "x"]].to_numpy(float), DATA.y)[0])
