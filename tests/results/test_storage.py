import json
import os
import subprocess
import sys
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayesglm as bg
from bayesglm.storage import file as storage
from tests.simulate import DEFAULT_PAIRS, simulate


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.fixture(scope="module")
def fit():
    return bg.Model("y ~ log(m) + g", simulate("gaussian", "identity")[0]).fit(seed=1)


def assert_same(loaded, fit):
    assert repr(loaded) == repr(fit)
    for method in (
        lambda f: f.summary(standardize=True),
        lambda f: f.predict(kind="response", seed=1),
        lambda f: f.effects(),
    ):
        assert_frame_equal(method(loaded), method(fit), check_exact=True, check_freq=False)


@pytest.mark.parametrize(("family", "link"), DEFAULT_PAIRS)
def test_every_family_comes_back_whole(family, link, path):
    data, options = simulate(family, link, n=400)
    data = data.astype({"g": pd.CategoricalDtype(list("cba"))}).assign(flag=data.m > 3).rename(index="r{}".format)
    fit = bg.Model(
        "y ~ poly(x, 2) + C(g, contr.sum) + flag", data, weights="w", prior={"flag": bg.Cauchy(0, 1)}, **options
    ).fit(seed=1)
    fit.save(path)
    loaded = bg.load(path)
    assert_same(loaded, fit)
    assert loaded.idata.identical(fit.idata)
    assert loaded.loo().elpd == fit.loo().elpd
    loaded.save(path)  # the file is not held open


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-03-01", periods=300, tz="Europe/Paris", name="day"),
        pd.period_range("2020-01", periods=300, freq="M"),
        pd.MultiIndex.from_product([["a", "b", "é"], range(100)], names=["site", None]),
        pd.Index([1, "b", 2.5] * 100),
    ],
)
def test_odd_names_transforms_and_indexes(index, path):
    names = {"x": "a/b c", "g": "性别", "m": "sigma", "w": "term"}
    data = simulate("gaussian", "identity")[0].rename(columns=names).set_axis(index).assign(unused=1)
    formula = "y ~ . - unused - `a/b c` + cr(`a/b c`, df=3, constraints='center') + bs(sigma, df=3):性别 - sigma"
    fit = bg.Model(formula, data).fit(seed=1)
    fit.save(path)
    assert_same(bg.load(path), fit)


def test_a_fresh_process_and_arviz_read_the_file(fit, path):
    fit.save(path)
    script = "import sys, bayesglm as bg; f = bg.load(sys.argv[1]); "
    script += "print(f.summary().to_csv(), f.predict().to_csv(), f.check().passed)"
    printed = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True).stdout
    assert printed == f"{fit.summary().to_csv()} {fit.predict().to_csv()} True\n"
    assert az.from_netcdf(path).posterior["beta"].equals(fit.idata.posterior["beta"])


def test_the_rows_can_be_left_out(fit, path):
    fit.save(path, data=False)
    loaded, data = bg.load(path), simulate("gaussian", "identity")[0]
    assert_frame_equal(loaded.predict(data), fit.predict(), check_exact=True)
    assert_frame_equal(loaded.effects(data=data), fit.effects())
    with az.from_netcdf(path) as tree:
        assert not any(300 in node.sizes.values() for node in tree.subtree)
    with pytest.raises(bg.InputError, match="data=False"):
        loaded.loo()


def test_the_users_own_code_is_asked_for_by_name(path):
    class Root(bg.families.links.Sqrt):
        name = "root"

    data, functions = simulate("poisson", "sqrt")[0], {"cube": lambda x: x**3}
    fit = bg.Model("y ~ cube(x)", data, family="poisson", link=Root, functions=functions).fit(seed=1)
    fit.save(path)
    with pytest.raises(bg.InputError, match=r"functions=\{'cube'.*link=.*'root'"):
        bg.load(path)
    assert_same(bg.load(path, functions=functions, link=Root), fit)


def test_a_fit_from_many_arrays(path):
    rng = np.random.default_rng(0)
    fit = bg.Model.from_arrays(
        rng.normal(size=(60, 30)), rng.normal(size=60), offset=rng.random(60), weights=1 + np.arange(60) % 2
    ).fit(seed=1)
    fit.save(path)
    assert_same(bg.load(path), fit)


def test_a_formula_in_a_file_cannot_run_code(fit, path, tmp_path):
    fit.save(path)
    saved = storage.read(path)
    saved.model["formula"] = f"y ~ I(open('{tmp_path}/ran', 'w')) + g"
    storage.write(path, saved)
    with pytest.raises(bg.InputError, match="not allowed"):
        bg.load(path)
    assert not (tmp_path / "ran").exists()


def test_bad_files_are_told_apart(fit, path):
    def refused(message):
        with pytest.raises(bg.InputError, match=message):
            bg.load(path)

    fit.save(path)
    whole = path.read_bytes()
    with h5py.File(path, "a") as file:
        file.attrs["bayesglm_format"] = 99
    refused("newer format version 99")
    for size in (0, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        refused("truncated")
    path.write_text("x,y\n1,2\n")
    refused("not a NetCDF")
    fit.idata.to_netcdf(path, engine="h5netcdf")
    refused("but not a bayesglm fit")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_earlier_file(fit, path, monkeypatch, failure):
    def fail(_):
        raise failure

    path.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        fit.save(path)
    assert [(p.name, p.read_bytes()) for p in path.parent.iterdir()] == [("fit.nc", b"earlier")]


@pytest.mark.parametrize("fixture", sorted(Path(__file__).parent.glob("fixtures/*.nc")), ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore:.*the mean time")  # The hazards fixture has few late events.
def test_files_of_released_formats_still_open(fixture):
    """Never regenerate these: each sits beside the results that it gave when it was written."""
    fit, expected = bg.load(fixture), json.loads(fixture.with_suffix(".json").read_text())
    np.testing.assert_allclose(fit.summary()["mean"], expected["means"])
    np.testing.assert_allclose(fit.predict_proba() if expected["classes"] else fit.predict(), expected["predictions"])
    assert fit.check().table.status["density"] == "passed"
