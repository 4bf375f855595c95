"""`fit_each`, in one process, in several, and on a Dask cluster."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from distributed import Client, LocalCluster, get_task_stream
from pandas.testing import assert_frame_equal

import bayesglm as bg

FORMULA, OPTIONS = "y ~ x + g", {"by": "shop", "family": "poisson", "seed": 1}


@pytest.fixture(scope="module")
def data():
    rng, size = np.random.default_rng(0), 12 * 200
    data = pd.DataFrame({"shop": np.arange(size) % 12, "x": rng.normal(size=size), "g": rng.choice(list("abc"), size)})
    return data.assign(y=rng.poisson(np.exp(1.5 + 0.05 * data["shop"] * data["x"])))


@pytest.fixture(scope="module")
def fits(data):
    return bg.fit_each(FORMULA, data, **OPTIONS, processes=1)


def test_each_level_matches_its_own_classical_fit(data, fits):
    table = fits.summary()
    assert list(fits) == list(range(12))
    assert table["problem"].isna().all()
    for shop, rows in data.groupby("shop"):
        classical = smf.poisson(FORMULA, rows).fit(disp=False)
        assert ((table.loc[shop, "mean"] - classical.params).abs() / classical.bse).max(skipna=False) < 0.15
    assert_frame_equal(table.loc[5].drop(columns="problem"), fits[5].summary())
    assert_frame_equal(
        fits.summary(exponentiate=True, terms="x").loc[5].iloc[:, :6],
        fits[5].summary(exponentiate=True, terms="x").iloc[:, :6],
    )
    assert fits[5].check().passed


def test_a_seed_gives_the_same_draws_wherever_the_fits_are_made(data, fits):
    assert_frame_equal(bg.fit_each(FORMULA, data, **OPTIONS, processes=2).summary(), fits.summary())
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
    ):
        with get_task_stream() as stream:
            on_the_cluster = bg.fit_each(FORMULA, data, **OPTIONS)
        of_partitions = bg.fit_each(FORMULA, dd.from_pandas(data, 3), **OPTIONS)
    assert stream.data
    assert_frame_equal(on_the_cluster.summary(), fits.summary())
    assert_frame_equal(of_partitions.summary(), fits.summary())


def test_a_level_does_not_depend_on_the_others(data, fits):
    some = bg.fit_each("y ~ .", pl.from_pandas(data[data["shop"] > 9]), **OPTIONS)
    assert_frame_equal(some[11].summary(), fits[11].summary())


def test_bad_data_costs_only_its_own_level(data, fits):
    shop, first = data["shop"], data.index < 12
    bad = data.assign(
        y=data["y"].mask(first & (shop == 0), -1), x=data["x"].astype(object).mask(first & (shop == 1), "n/a")
    )
    bad = bad[(shop != 2) | (data["g"] != "a")]
    with pytest.warns(bg.DataWarning, match=r"2 could not be fitted \(0, 1\) and 1 gave warnings \(2\)"):
        found = bg.fit_each(FORMULA, bad, **OPTIONS)
    table = found.summary()
    assert list(found.failed) == [0, 1]
    assert 0 not in found
    assert table.loc[0, "mean"].isna().all()
    assert "has -1 in row 0" in table.loc[(0, "x"), "problem"]
    assert "The baseline of g is 'b' here, and 'a' in most levels" in table.loc[(2, "x"), "problem"]
    assert_frame_equal(found[3].summary(), fits[3].summary())
    with pytest.raises(KeyError, match="could not be fitted"):
        found[1]


def test_levels_may_be_pairs_or_dates_and_may_be_imputed(data):
    rows = data[data["shop"] < 2].assign(day=lambda own: pd.Timestamp("2024-01-01") + pd.to_timedelta(own["shop"], "D"))
    assert len(bg.fit_each("y ~ x", rows, by=["day", "g"], family="poisson", seed=1).summary()) == 2 * 3 * 2
    imputed = bg.fit_each(FORMULA, rows.assign(x=rows["x"].mask(rows.index < 240)), **OPTIONS, missing="impute")
    assert imputed.summary()["missing_share"].between(0, 0.5).all()
    assert len(imputed[1].imputed()[0]) == 200


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {"by": "shops"}, "Did you mean 'shop'"),
        ("y ~ x + shop", {}, "'shop' is the same in all of a level's rows"),
        ("y ~ w", {}, "no column 'w'"),
        ("x ~ g", {}, "No level of shop could be fitted. In 0: Under family='poisson'"),
        (FORMULA, {"processes": 0}, "processes must be"),
    ],
)
def test_a_mistake_that_all_levels_share_is_refused(data, formula, options, message):
    with pytest.raises(bg.InputError, match=message):
        bg.fit_each(formula, data, **OPTIONS | options)
