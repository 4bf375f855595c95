"""Distinct values stay distinct, under names that differ."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg

CODES = np.tile([0, 1, 2], 20)
Y = 5.0 * CODES + np.random.default_rng(0).normal(size=60)
MEANS = [Y[code == CODES].mean() for code in range(3)]
X = np.random.default_rng(1).normal(size=60)


def in_pandas(make):
    return lambda ids, y: pd.DataFrame({"id": make(ids), "y": y})


TABLES = {
    "polars": (2**53, lambda ids, y: pl.DataFrame({"id": ids, "y": y})),
    "polars unsigned": (2**63, lambda ids, y: pl.DataFrame({"id": pl.Series(ids, dtype=pl.UInt64), "y": y})),
    "polars wide": (2**70, lambda ids, y: pl.DataFrame({"id": pl.Series(ids, dtype=pl.Int128), "y": y})),
    "list": (2**60, lambda ids, y: {"id": ids, "y": y}),
    "dict of polars": (2**60, lambda ids, y: {"id": pl.Series(ids), "y": y}),
    "dict of Arrow": (2**60, lambda ids, y: {"id": pa.array(ids), "y": y}),
    "nullable": (-(2**60), in_pandas(lambda ids: pd.array(ids, "Int64"))),
    "unsigned": (2**63, in_pandas(lambda ids: pd.array(ids, "UInt64"))),
    "Arrow": (2**60, in_pandas(lambda ids: pd.array(ids, "int64[pyarrow]"))),
    "dictionary": (2**60, in_pandas(lambda ids: pd.arrays.ArrowExtensionArray(pa.array(ids).dictionary_encode()))),
    "object": (2**60, in_pandas(lambda ids: pd.Series(ids, dtype=object))),
    "wide object": (10**20, in_pandas(lambda ids: pd.Series(ids, dtype=object))),
    "decimal": (2**60, in_pandas(lambda ids: [i and Decimal(i) for i in ids])),
}


@pytest.mark.parametrize("kind", TABLES)
def test_long_integers_beside_a_gap_stay_distinct(kind):
    first, table = TABLES[kind]
    ids = [first, first + 1, first + 2]
    data = table([*ids * 20, None], [*Y, 0.0])

    def built(kind, formula):
        with pytest.warns(bg.DataWarning, match="Dropped 1 of 61"):
            return kind(formula, data)

    factor, last_digit = built(bg.Model, "y ~ 0 + C(id)"), built(bg.Model, "y ~ 0 + C(id % 10)")
    group, classes = built(bg.Model, "y ~ (1 | id)"), built(bg.NaiveBayes, "id ~ y")
    assert list(factor.mle().coef.index) == [f"C(id)[{i}]" for i in ids]
    assert_allclose(factor.mle().coef, MEANS)
    assert_allclose(np.sort(last_digit.mle().coef), MEANS)
    assert list(classes.fit(seed=1, draws=50).predict_class({"y": MEANS})) == ids
    fit = group.fit(seed=1)
    assert list(map(int, fit.group_effects("id").index.get_level_values("level"))) == ids
    predicted = fit.predict(table([ids[2], None, ids[1]], [0.0] * 3))["mean"]
    assert_allclose(predicted, [MEANS[2], np.nan, MEANS[1]], atol=0.2)


def test_long_labels_that_floats_have_rounded_are_not_trusted():
    fit = bg.Model("y ~ C(id)", {"y": Y, "id": 2**53 + CODES}).fit(seed=1)
    with pytest.raises(bg.InputError, match="lost the last digits"):
        fit.predict({"id": [float(2**53 + 1)]})
    with pytest.raises(bg.InputError, match="will have merged"):
        bg.Model("y ~ C(id)", {"y": Y, "id": (2**53 + CODES).astype(float)})
    with pytest.warns(bg.DataWarning, match="may have merged"):
        bg.Model("y ~ C(id)", {"y": Y, "id": 1e17 * (1 + CODES)})


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("formula", ["y ~ g", "y ~ (1 | g)"])
def test_a_number_and_its_text_are_two_levels(formula, dtype, tmp_path):
    data = pd.DataFrame({"y": Y, "g": pd.Series([1, "1", "a"] * 20, dtype=dtype)})
    with pytest.warns(bg.DataWarning, match="differ only in type"):
        model = bg.Model(formula, data)
    model.fit(seed=1).save(tmp_path / "fit.nc")
    fit = bg.load(tmp_path / "fit.nc")
    for values, codes in [([1, "1", "a"], [0, 1, 2]), ([1], [0]), (["1"], [1]), ([1, "a"], [0, 2])]:
        assert_allclose(fit.predict({"g": values})["mean"], np.take(MEANS, codes), atol=0.2)


def test_mixed_labels_that_read_differently_are_their_text():
    data = {"y": Y, "g": [1, "a", "b"] * 20}
    fit = bg.Model("y ~ 0 + g", data).fit(seed=1)
    assert list(fit.summary().index[:3]) == ["g[1]", "g[a]", "g[b]"]
    assert list(fit.effects().index) == ["g[T.a]", "g[T.b]"]
    assert_allclose(bg.Model("y ~ 0 + I(g == 'a')", data).mle().coef.iloc[1], MEANS[1])


def test_joined_labels_of_a_group_differ():
    data = {"y": Y, "a": ["p:q", "p", "s:t"] * 20, "b": ["r", "q:r", "u"] * 20}
    fit = bg.Model("y ~ (1 | a:b)", data).fit(seed=1)
    assert list(fit.idata.posterior["level_a:b"].values) == ["p:'q:r'", "'p:q':r", "s:t:u"]
    assert_allclose(fit.predict(data)["mean"][:3], MEANS, atol=0.2)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ 0 + `a:b` + a:b", ["`a:b`", "a:b"]),
        ("y ~ 0 + `exp(a)` + exp(a)", ["`exp(a)`", "exp(a)"]),
        ("y ~ 0 + `exp(a)` + a", ["exp(a)", "a"]),
        ("y ~ 0 + g + `g[u]`", ["g[u]", "g[v]", "`g[u]`"]),
        ("y ~ 0 + h:k", ["h[p]:k['q]:k[r']", "h[p]:k[q]:k[q]:k[r]", "h[p]:k[r]", "h['p]:k[q']:k[r]"]),
    ],
)
def test_columns_of_the_design_have_names_that_differ(formula, names):
    rng = np.random.default_rng(2)
    data = {name: rng.normal(size=60) for name in ("y", "a", "b", "a:b", "exp(a)", "g[u]")}
    data |= {"g": ["u", "v"] * 30, "h": ["p", "p]:k[q"] * 30, "k": ["q]:k[r"] * 30 + ["r"] * 30}
    assert list(bg.Model(formula, data).mle().coef.index) == names


def test_groups_whose_names_coincide_have_their_own_variables():
    rng = np.random.default_rng(3)
    sizes = {"a/b": 3, "a_b": 4, "c/d": 5, "a:b": 6, "a": 2, "b": 4}
    data = {name: rng.integers(size, size=60) for name, size in sizes.items()} | {"y": Y}
    model = bg.Model("y ~ (1 | `a/b`) + (1 | a_b) + (1 | `c/d`) + (1 | `a:b`) + (1 | a:b)", data)
    expected = {"r_a_b_2": 3, "r_a_b": 4, "r_c_d": 5, "r_`a:b`": 6, "r_a:b": 8}
    posterior, pymc = model.fit(seed=1).idata.posterior, model.to_pymc()
    assert {name: posterior[name].shape[2] for name in expected} == expected
    assert {name: len(pymc.coords[pymc.named_vars_to_dims[name][0]]) for name in expected} == expected


@pytest.mark.parametrize(
    "labels", [["0", "1", "2", "3+"], ["<1", "1", "2", "3"], ["1", "2", "3", "4-6"], ["1", "2", "3", "other"]]
)
def test_a_few_whole_numbers_beside_a_band_or_word_are_a_factor(labels):
    model = bg.Model("y ~ 0 + k", {"y": Y, "k": labels * 15})
    assert_allclose(model.mle().coef[[f"k[{label}]" for label in labels]], Y.reshape(15, 4).mean(axis=0))


@pytest.mark.parametrize("odd", ["n/a", "NA", ".", "1,5", "12%", "1 200", "k"])
def test_a_few_whole_numbers_beside_a_misread_one_are_refused(odd):
    with pytest.raises(bg.InputError, match="read as text"):
        bg.Model("y ~ k", {"y": Y, "k": ["0", "1", "2", odd] * 15})


@pytest.mark.parametrize("values", [[f"{x:.3f}".replace(".", ",") for x in X], X.round(3), CODES])
@pytest.mark.parametrize("formula", ["y ~ x", "x ~ y", "y ~ exp(x)"])
def test_a_row_of_units_is_named(values, formula):
    text = "y;x\n0;kg\n" + "\n".join(f"{j};{value}" for j, value in enumerate(values))
    with pytest.raises(bg.InputError, match=r"because of 'kg'\. If the first row holds units"):
        bg.Model(formula, pd.read_csv(io.StringIO(text), sep=";", decimal=","))


@pytest.mark.parametrize("formula", ["y ~ 0 + cr(x, df=2)", "y ~ cr(x, df=1, constraints='center')"])
def test_a_natural_spline_with_no_inner_knot_is_a_line(formula):
    model, line = bg.Model(formula, {"y": Y, "x": X}), np.polyfit(X, Y, 1)
    assert_allclose(model.mle().fitted, np.polyval(line, X))
    far = model.fit(seed=1).predict({"x": [-10, 0, 10]})["mean"]
    assert far[0] + far[2] == pytest.approx(2 * far[1])
