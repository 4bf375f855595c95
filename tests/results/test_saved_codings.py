"""A saved fit keeps its coding, whatever its formula would mean today."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayesglm as bg
from bayesglm.storage import file as storage
from tests.results.fixtures.codings import FORMULAS, rows

FIXTURES = Path(__file__).parent / "fixtures"
pytestmark = pytest.mark.filterwarnings("ignore::bayesglm.DataWarning", "ignore::bayesglm.SamplingWarning")


@pytest.mark.parametrize("name", FORMULAS)
def test_an_old_fit_reads_new_rows_as_it_did_even_when_saved_again(name, tmp_path):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    old = bg.load(FIXTURES / f"{name}.nc")
    old.save(tmp_path / "again.nc", data=False)
    for fit in (old, bg.load(tmp_path / "again.nc")):
        assert fit.summary().index.tolist() == expected["terms"]
        assert_allclose(fit.predict(rows()), expected["predictions"])


def test_an_old_fit_keeps_its_spellings_apart_in_averages_and_learns_to_match_new_ones():
    fit = bg.load(FIXTURES / "format2_spellings.nc")
    by_drink = fit.predict()["mean"].groupby(rows().drink).mean()
    assert_allclose(fit.means(rows(), by="drink")["mean"][by_drink.index], by_drink)
    assert_frame_equal(fit.predict(rows().assign(drink="coffee ")), fit.predict(rows().assign(drink="coffee")))


def test_an_old_fit_knows_its_empty_cell_without_its_rows(tmp_path):
    bg.load(FIXTURES / "format2_empty_cell.nc").save(tmp_path / "again.nc", data=False)
    fit = bg.load(tmp_path / "again.nc")
    assert len(fit.means(rows(), at={"grade": "low", "flag": True})) == 1
    with pytest.raises(bg.InputError, match="prior"):
        fit.means(rows(), at={"grade": "high", "flag": True})


def test_two_levels_that_format_1_labelled_alike_are_told_apart():
    """The file is of `y ~ 1 + (1 | a:b)`. The predictions are those that the code which saved it gave."""
    fit = bg.load(FIXTURES / "labels" / "format1_repeated.nc")
    assert fit.idata.posterior.indexes["level_a:b"][:2].tolist() == ["p:'q:r'", "'p:q':r"]
    assert_allclose(fit.predict({"a": ["p:q", "p"], "b": ["r", "q:r"]})["mean"], [2.733849, -2.884368], atol=1e-6)


def test_an_old_base_is_still_the_baseline_of_effects():
    assert bg.load(FIXTURES / "format2_contrasts.nc").effects("k").index.tolist() == ["k[T.1]", "k[T.2]"]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 0 + flag/x + drink + I(drink == 'tea '):z + offset(z / 9)",
        "y ~ C(k, contr.treatment(3, base=2)) + grade + s(x, k=4) + s(x, by=grade, k=4)",
        "y ~ . - z - drink - answer - grade - bought + log(k) + (0 + flag | C(site))",
        ["censored(y, lower=-9, upper=k + 99) ~ x", "sigma ~ 0 + flag"],
    ],
    ids=range(4),
)
def test_a_formula_comes_back_as_it_was_parsed(formula, tmp_path):
    data = rows().assign(**{"a`b": np.arange(60) % 13, "log(k)": np.arange(60) % 11})
    fit = bg.Model(formula, data).fit(draws=50, chains=2, seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = bg.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    assert_frame_equal(loaded.predict(data), fit.predict(), check_exact=True)


def test_the_saved_terms_are_read_and_must_be_on_the_allow_list(tmp_path):
    path = tmp_path / "fit.nc"
    bg.Model("y ~ exp(x)", rows()).fit(draws=50, chains=2, seed=1).save(path)
    saved = storage.read(path)
    saved.model["parsed"]["factors"][1]["source"] = f"open('{tmp_path}/ran', 'w')"
    storage.write(path, saved)
    with pytest.raises(bg.InputError, match="not allowed"):
        bg.load(path)
    assert not (tmp_path / "ran").exists()
