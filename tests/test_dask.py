"""Dask frames against the same rows in pandas, on worker processes and on the local scheduler."""

import os
import threading
import time
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import bayesglm as bg
from tests.simulate import DEFAULT_PAIRS, assert_same_posterior, long_unless, simulate


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    with cluster.as_current():
        yield cluster


def partitioned(data):
    """Sorted by g, so that partitions lack levels; and one is empty."""
    parts = [data[:0], *(data[start : start + len(data) // 3] for start in range(0, len(data), len(data) // 3))]
    return dd.from_map(lambda part: part, parts, meta=data[:0])


def sorted_data(family, link, n=900):
    data, options = simulate(family, link, n=n)
    return data.sort_values("g", ascending=False, kind="stable"), options


def passes(model):
    return model._spec.design.frames.source.passes


@pytest.mark.parametrize(("family", "link"), long_unless(DEFAULT_PAIRS, "gaussian", "binomial", "poisson"))
def test_every_family_matches_pandas_on_a_cluster(family, link, client):
    data, options = sorted_data(family, link)
    theirs, ours = (bg.Model("y ~ scale(x) + g", rows, weights="w", **options) for rows in (data, partitioned(data)))
    assert repr(ours) == repr(theirs)
    for name in ("coef", "se", "deviance", "log_likelihood"):
        assert_allclose(getattr(ours.mle(), name), getattr(theirs.mle(), name), rtol=1e-8)
    assert_same_posterior(ours.fit(seed=1).idata.posterior["beta"], theirs.fit(seed=2).idata.posterior["beta"])


def test_killing_a_worker_changes_nothing(client):
    data, options = sorted_data("poisson", "log")
    model = bg.Model("y ~ x + g", partitioned(data).map_partitions(lambda part: time.sleep(0.05) or part), **options)
    expected, before = model.fit(seed=1).idata, passes(model)
    victim = psutil.Process(next(iter(client.run(os.getpid).values())))
    killed_in = []

    def kill():
        while passes(model) < before + 2:
            time.sleep(0.001)
        time.sleep(0.04)
        victim.kill()
        killed_in.append(passes(model))

    killer = threading.Thread(target=kill, daemon=True)
    killer.start()
    found = model.fit(seed=1).idata
    assert killed_in
    assert found.identical(expected)


def test_a_logistic_model_takes_few_passes_and_sends_no_rows(tmp_path, monkeypatch):
    data, options = simulate("bernoulli", "logit", n=30_000)
    dd.from_pandas(data, npartitions=4).to_parquet(tmp_path)
    sizes, packed = [], bg.compute.partitions._packed
    monkeypatch.setattr(
        bg.compute.partitions, "_packed", lambda function: sizes.append(len(code := packed(function))) or code
    )
    model = bg.Model("y ~ x + g", dd.read_parquet(tmp_path), **options)
    model.mle()
    assert max(sizes) < 30_000
    assert "observed_data" not in model.fit(seed=1).idata
    assert passes(model) <= 18


def test_missing_values_and_bad_rows_are_found_in_any_partition():
    data, options = sorted_data("poisson", "log")
    gappy = data.assign(g=data.g.where(np.arange(900) >= 300), x=data.x.where(data.index != data.index[-1]))
    models = []
    for rows in (gappy, partitioned(gappy)):
        with pytest.warns(bg.DataWarning, match=r"Dropped 301 of 900 .*\(x: 1, g: 300\)"):
            models.append(bg.Model("y ~ poly(x, 2) + bs(m, knots=[4]) + g + offset(log(w))", rows, **options))
    assert_series_equal(models[0].mle().coef, models[1].mle().coef, rtol=1e-8)
    with pytest.raises(bg.InputError, match=f"-1.* in row {data.index[-1]}"):
        bg.Model("y ~ x", partitioned(data.assign(y=[*data.y[:-1], -1])), **options)
    with pytest.raises(bg.InputError, match="no column 'xx'"):
        bg.Model("y ~ xx", partitioned(data))
    with pytest.raises(bg.InputError, match="data is empty"):
        bg.Model("y ~ x", partitioned(data).query("x > 9"))


@pytest.mark.parametrize(
    ("family", "link"), long_unless([("negative_binomial", "log"), ("categorical", "softmax")], "categorical")
)
def test_results_match_those_from_pandas(family, link, tmp_path, client):
    data, options = sorted_data(family, link)
    rows = partitioned(data)
    fit = bg.Model("y ~ x*g + m", rows, weights="w", **options).fit(seed=1)
    check = fit.check()
    assert (check.table.status == "passed").all(), check
    for how in ({}, {"by": ["g", "w"], "at": {"m": [2, 1]}}):
        assert_frame_equal(fit.effects(**how), fit.effects(data=data, **how), rtol=1e-6)
    expected = fit.predict(data)
    for lazy in (fit.predict(), fit.predict(rows)):
        assert isinstance(lazy, dd.DataFrame)
        found = lazy.compute()
        assert_frame_equal(found.set_index("category", append=True) if family == "categorical" else found, expected)
    assert_series_equal(fit.log_predictive_density(rows).compute(), fit.log_predictive_density(data))
    if family == "categorical":
        assert fit.predict_class(rows).compute().tolist() == fit.predict_class(data).tolist()
    fit.save(tmp_path / "fit.nc")
    assert_frame_equal(bg.load(tmp_path / "fit.nc").predict(data), expected)


def test_the_check_sees_a_row_lost_from_each_partition():
    data, options = sorted_data("poisson", "log")
    model = bg.Model("y ~ x", partitioned(data), **options)
    basis = model._stated.basis  # before any likelihood is made of it
    object.__setattr__(basis, "rows", basis.rows.derive(lambda block: [block[1:]]))
    table = model.fit(seed=1).check().table
    assert set(table.index[table.status == "failed"]) == {"density", "flat-prior mode", "mode"}


def test_partitions_draw_different_responses():
    data, _ = simulate("gaussian", "identity")
    fit, new = bg.Model("y ~ x", data).fit(seed=1), dd.from_pandas(pd.DataFrame({"x": [0.0, 0.0]}), npartitions=2)
    first, again = (fit.predict(new, kind="response", seed=1).compute() for _ in range(2))
    assert first.equals(again)
    assert first["mean"].is_unique


def test_what_needs_all_the_rows_is_refused_with_the_way_round():
    data, options = sorted_data("poisson", "log")
    rows = partitioned(data)
    model = bg.Model("y ~ x + I(m > 3)", rows, **options)
    fit = model.fit(seed=1)
    refused = {
        "sample": [model.to_pymc, fit.loo, fit.effects, lambda: model.mle().leverage, lambda: bg.LDA("g ~ x", rows)],
        r"Use predict\(\)": [fit.predict_draws],
        "sampler='auto'": [lambda: model.fit(sampler="nuts")],
        "group term.*pandas": [lambda: bg.Model("y ~ x + (1 | g)", rows)],
        r"bs\(x, df=5\).*knots=": [lambda: bg.Model("y ~ bs(x, df=5)", rows)],
    }
    for message, calls in refused.items():
        for call in calls:
            with pytest.raises(bg.InputError, match=message):
                call()


def test_a_many_pass_sampler_is_announced_before_it_starts():
    data, options = sorted_data("poisson", "log")
    model = bg.Model("y ~ x", partitioned(data), **options)
    with pytest.raises(bg.SamplingWarning, match="1,000 times or more"):  # warnings are errors here
        model.fit(sampler="hmc")
    assert passes(model) < 20


@pytest.mark.parametrize(("name", "dtype"), [("x", float), ("k", int), ("k", "Int64"), ("g", "str"), ("g", "category")])
def test_columns_that_pair_up_differently_between_passes_are_refused(name, dtype):
    data = sorted_data("gaussian", "identity")[0].sample(frac=1, random_state=0)
    data = data.assign(k=np.arange(len(data))).astype({name: dtype})
    rng = np.random.default_rng(0)

    def shuffled(part):
        return part.assign(**{name: part[name].array.take(rng.permutation(len(part)))})

    with pytest.raises(bg.InputError, match="different rows on two passes"):
        bg.Model("y ~ x + k + g", partitioned(data).map_partitions(shuffled, meta=data[:0]))


def test_the_same_rows_in_another_order_are_accepted():
    data, rng = sorted_data("gaussian", "identity")[0], np.random.default_rng(0)
    rows = partitioned(data).map_partitions(lambda part: part.iloc[rng.permutation(len(part))], meta=data[:0])
    assert_allclose(bg.Model("y ~ x + g", rows).mle().coef, bg.Model("y ~ x + g", data).mle().coef)


def test_few_labels_are_judged_over_all_partitions():
    data = pd.DataFrame({"y": np.sin(np.arange(60)), "children": np.repeat(["0", "1", "2", "3+"], 15)})
    assert_allclose(*(bg.Model("y ~ children", rows).mle().coef for rows in (data, partitioned(data))))


@pytest.mark.parametrize("writer", ["dask", "pandas"])
def test_partition_columns_have_the_types_that_were_written(writer, tmp_path):
    rng = np.random.default_rng(0)
    choices = {"year": [2, 10, 11], "dose": [0.5, 1.5], "flag": [False, True], "site": ["b", "a"]}
    data = pd.DataFrame({name: rng.choice(values, 200) for name, values in choices.items()} | {"y": rng.random(200)})
    if writer == "dask":
        dd.from_pandas(data, npartitions=1).to_parquet(tmp_path, partition_on=list(choices))
    else:
        data.to_parquet(tmp_path, partition_cols=list(choices))
    rows, formula = dd.read_parquet(tmp_path), "y ~ year + log(dose) + flag + site"
    assert_series_equal(bg.Model(formula, rows).mle().coef, bg.Model(formula, data).mle().coef)
    assert "year[T.10]" in bg.Model("y ~ year", rows.astype({"year": "category"})).priors
    assert "year" in bg.Model("y ~ year", dd.read_parquet(tmp_path, filesystem="arrow")).priors
    fit = bg.Model(formula, data).fit(seed=1, draws=500)
    assert_allclose(np.sort(fit.predict(rows).compute()["mean"]), np.sort(fit.predict(data)["mean"]))
    with pytest.raises(bg.InputError, match="numbers as categories"):
        bg.Model("y ~ log(year)", pd.read_parquet(tmp_path).astype({"year": "category"}))


def test_rows_that_change_between_passes_are_refused():
    rows = partitioned(sorted_data("gaussian", "identity")[0])
    with pytest.raises(bg.InputError, match="different rows on two passes"):
        bg.Model("y ~ x", rows.map_partitions(lambda part: part.assign(x=np.random.default_rng().random(len(part)))))


@pytest.mark.parametrize("dtype", ["int8[pyarrow]", "uint16[pyarrow]", "int32[pyarrow]", "bool[pyarrow]", "Int8"])
def test_arrow_columns_with_gaps(dtype):
    data = pd.DataFrame({"x": pd.array([0, 1, 1, None] * 5, "Int64").astype(dtype), "y": np.sin(np.arange(20))})
    with pytest.warns(bg.DataWarning, match="Dropped 5"):
        slope = bg.Model("y ~ x", dd.from_pandas(data, 2)).mle().coef.iloc[1]
    assert slope == pytest.approx(data.groupby("x").y.mean().diff().iloc[1])


def test_a_partition_column_that_arrow_reads(tmp_path):
    data = pd.DataFrame({"x": np.arange(20) % 4, "y": np.sin(np.arange(20))})
    dd.from_pandas(data, 2).to_parquet(tmp_path, partition_on="x")
    read = dd.read_parquet(tmp_path, dtype_backend="pyarrow", filesystem="arrow")
    assert bg.Model("y ~ x", read).mle().coef["x"] == pytest.approx(np.polyfit(data.x, data.y, 1)[0])


def test_a_partition_that_leaves_warnings_recorded_loses_none_of_ours():
    def leaky(part):
        """Two threads in pandas' `catch_warnings` have this effect if the first to enter is the first to leave."""
        warnings.catch_warnings(record=True).__enter__()
        return part

    data = pd.DataFrame({"x": [1.0, 2, 3, 4], "y": [1.0, 3, 2, 5]})
    frame = dd.from_pandas(data, 2).map_partitions(leaky, meta=data[:0])
    with pytest.warns(bg.DataWarning, match="aliased"):
        bg.Model("y ~ x + I(2 * x)", frame)
