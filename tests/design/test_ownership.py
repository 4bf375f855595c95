"""A model keeps its own copy of whatever it is given."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import bayesglm as bg

TABLES = {
    "pandas": lambda arrays: pd.DataFrame(arrays, copy=False),
    "dict": dict,
    "dict of Series": lambda arrays: {name: pd.Series(values, copy=False) for name, values in arrays.items()},
    "polars": pl.DataFrame,
    "Arrow": lambda arrays: pa.table(arrays).to_pandas(types_mapper=pd.ArrowDtype),
}


def arrays():
    rng = np.random.default_rng(0)
    labels = {"k": rng.integers(3, size=50), "flag": rng.random(50) < 0.5, "w": rng.integers(1, 4, size=50)}
    return labels | {"y": rng.normal(size=50), "x": rng.normal(size=50)}


def overwrite(*given):
    for values in given:
        values[:] = values[::-1].copy()
        values[:20] = 1


def results(model):
    fit = model.fit(seed=1)
    return fit.predict(seed=1) if isinstance(model, bg.Model) else fit.predict_proba()


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("kind", "formula"), [(bg.Model, "y ~ x + flag + C(k)"), (bg.NaiveBayes, "k ~ x + flag"), (bg.LDA, "k ~ x + y")]
)
def test_later_edits_to_the_data_change_nothing(kind, formula, table):
    given = arrays()
    model = kind(formula, TABLES[table](given), weights="w")
    overwrite(*given.values())
    assert_frame_equal(results(model), results(kind(formula, TABLES[table](arrays()), weights="w")))


def test_later_edits_to_arrays_change_nothing():
    def build(given):
        X = pd.DataFrame({"x": given["x"]}, copy=False)
        return bg.Model.from_arrays(X, pd.Series(given["y"], copy=False), weights=given["w"], offset=given["k"])

    model = build(given := arrays())
    overwrite(*given.values())
    assert_frame_equal(results(model), results(build(arrays())))


@pytest.mark.parametrize(
    "make",
    [
        lambda labels: pd.Index(labels, copy=False),
        lambda labels: pd.Index(pd.arrays.ArrowExtensionArray(pa.array(labels))),
        lambda labels: pd.MultiIndex([pd.Index(labels, copy=False)], [np.arange(50)]),
    ],
)
def test_later_edits_to_the_index_change_nothing(make):
    labels = np.arange(50) ** 2
    model = bg.Model("y ~ x", pd.DataFrame(arrays(), make(labels)))
    overwrite(labels)
    assert_array_equal(model.mle().fitted.index.get_level_values(0), np.arange(50) ** 2)


def test_later_edits_to_priors_change_nothing():
    def build(loc):
        priors = {"x": bg.Normal(loc, 1)}
        return bg.Model("k ~ x", arrays(), family="categorical", prior=priors), priors

    model, priors = build(loc := np.array([1.0, -1.0]))
    loc[:] = 9
    priors["x"] = bg.Normal(5, 0.1)
    assert_series_equal(*(m.fit(seed=1).summary()["mean"] for m in (model, build(np.array([1.0, -1.0]))[0])))
