"""Outer spaces and Unicode form make no new label, wherever it is typed. Labels that differ in case are refused."""

import unicodedata

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import bayesglm as bg

APART = unicodedata.normalize("NFD", "café")
SPELLINGS = {"café": ["café", APART, f" {APART}"], "Milk": ["Milk\xa0", "Milk", "\ufeffMilk"], "tea": [" tea", "tea\t"]}
rng = np.random.default_rng(0)
CLEAN = pd.DataFrame({"g": np.repeat(list(SPELLINGS), 30), "x": rng.normal(size=90), "y": rng.normal(size=90)})
MESSY = CLEAN.assign(g=[SPELLINGS[label][j % len(SPELLINGS[label])] for j, label in enumerate(CLEAN.g)])
TWINS = CLEAN.assign(g=["Yes", "yes ", "no"] * 30)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame.copy,
        lambda data: data.astype({"g": object}),
        lambda data: pl.DataFrame(data.to_dict("list")),
        lambda data: dd.from_pandas(data, npartitions=4),
    ],
    ids=["pandas", "object", "polars", "dask"],
)
def test_levels_are_merged_and_sorted_without_regard_to_case(convert):
    coef = bg.Model("y ~ 0 + g", convert(MESSY)).mle().coef
    assert list(coef.index) == ["g[café]", "g[Milk]", "g[tea]"]
    assert_allclose(coef, CLEAN.groupby("g", sort=False).y.mean())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x*g", {}),
        ("y ~ x + (1 | g)", {}),
        ("y ~ x + I(g == 'tea') + I(g != 'café')", {}),
        ("y ~ x + is_tea(g)", {"functions": {"is_tea": lambda g: g == "tea"}}),
        ("y ~ C(g, levels=['tea ', 'Milk', 'café'])", {}),
        ("g ~ x", {"family": "categorical", "reference": " Milk"}),
        ("C(g, levels=['tea', 'Milk', 'café']) ~ x", {"family": "ordinal"}),
    ],
)
def test_messy_rows_give_the_fit_and_the_answers_of_clean_ones(formula, options):
    clean, messy = (bg.Model(formula, data, **options).fit(seed=1, progress=False) for data in (CLEAN, MESSY))
    assert_frame_equal(messy.summary(), clean.summary())
    assert_frame_equal(clean.predict(MESSY), clean.predict(CLEAN))
    assert_frame_equal(messy.means(by="g"), clean.means(by="g"))
    assert_frame_equal(clean.means(MESSY, by="g"), clean.means(by="g"))
    assert_frame_equal(clean.effects(data=MESSY), clean.effects())


def test_a_label_in_an_argument_may_be_spelt_any_way():
    fit = bg.Model("y ~ g", CLEAN).fit(seed=1)
    assert_allclose(fit.means(at={"g": [APART, "tea "]}), fit.means(at={"g": ["café", "tea"]}))
    assert_allclose(fit.effects(change={"g": (APART, " tea")}), fit.effects().loc[["g[T.tea]"]])
    for term in ("C(g, contr.treatment('{}'))", "I(g == '{}')"):
        typed, tidy = (bg.Model(f"y ~ {term.format(label)}", CLEAN).mle().coef for label in (f"{APART} ", "café"))
        assert_allclose(typed, tidy)


def test_the_width_of_a_character_makes_no_label_but_a_superscript_does():
    data = CLEAN.assign(g=["per m2", "per\xa0m2", "per m\uff12", "per m²", "per m² "] * 18)
    assert list(bg.Model("y ~ 0 + g", data).mle().coef.index) == ["g[per m2]", "g[per m²]"]


def test_a_label_with_one_spelling_keeps_it():
    data = CLEAN.assign(g=np.where(CLEAN.x > CLEAN.y, " >50K", " <=50K"))
    fit = bg.Model("g ~ x", data, family="bernoulli").fit(seed=1)
    assert list(fit.predict_proba()) == [" <=50K", " >50K"]


def test_the_spellings_of_a_new_level_share_one_effect():
    fit = bg.Model("y ~ (1 | g)", CLEAN).fit(seed=1)
    draws = fit.predict_draws({"g": ["soda", " soda"]}, seed=1)
    assert_allclose(draws[..., 0], draws[..., 1])


def test_a_surveys_clusters_are_merged():
    options = {"weights": "w", "weight_kind": "sampling", "cluster": "g"}
    clean, messy = (bg.Model("y ~ x", data.assign(w=1.5), **options).mle() for data in (CLEAN, MESSY))
    assert_series_equal(messy.se, clean.se)


def test_the_second_class_in_the_alphabet_is_modelled():
    data = {"y": ["Yes", "no", "no", "no"] * 5}
    assert_allclose(bg.Model("y ~ 1", data, family="bernoulli").mle().coef, np.log(1 / 3), rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ {}", "gaussian"),
        ("y ~ (1 | {})", "gaussian"),
        ("y ~ {0} + s(x, by={0})", "gaussian"),
        ("y ~ I({} == 'yes')", "gaussian"),
        ("{} ~ x", "categorical"),
    ],
)
def test_labels_that_differ_in_case_are_refused_and_both_ways_out_work(formula, family):
    for data in (TWINS, TWINS.astype({"g": "category"})):
        with pytest.raises(bg.InputError, match=r"only in case: 'Yes', 'yes'.*str\.lower\(\).*C\(g\)"):
            bg.Model(formula.format("g"), data, family=family)
    assert bg.Model(formula.format("g"), TWINS.assign(g=TWINS.g.str.lower()), family=family).n_obs == 90
    assert bg.Model(formula.format("C(g)"), TWINS, family=family).n_obs == 90


def test_c_keeps_them_apart():
    coef = bg.Model("y ~ 0 + C(g)", TWINS).mle().coef
    assert list(coef.index) == ["C(g)[no]", "C(g)[Yes]", "C(g)[yes ]"]
    assert bg.Model("y ~ 0 + I(C(g) == 'Yes')", TWINS).mle().coef.iloc[1] == pytest.approx(TWINS.y[::3].mean())


@pytest.mark.parametrize("right", ["(1 | g)", "I(g == 'tea')"])
def test_a_new_row_in_another_case_does_not_pass_for_another_label(right):
    with pytest.raises(bg.InputError, match="only in case"):
        bg.Model(f"y ~ {right}", CLEAN).fit(seed=1).predict({"g": ["TEA"]})
