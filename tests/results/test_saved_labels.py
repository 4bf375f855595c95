"""What `save` writes, `load` opens, with the same types; and nothing else."""

import datetime as dt
import enum
import os
import uuid
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil import tz
from pandas.testing import assert_frame_equal, assert_index_equal

import bayesglm as bg
from tests.simulate import simulate


def objects(*values):
    return pd.Index(np.fromiter(values, object), dtype=object, tupleize_cols=False)


def arrow(values):
    return pd.Index(pd.arrays.ArrowExtensionArray(values))


HOURS = pd.date_range("2020-10-25", periods=3, freq="h", tz="UTC")  # In Paris the clocks go back among them.
LABELS = {
    "dates": objects(*(dt.date(2020, 1, day) for day in (1, 2, 3))),
    "decimals": objects(Decimal("0.10"), Decimal("0.2"), Decimal("1e30")),
    "mixed": objects(1, "b", 2.5),
    "big": objects(2**70, 2**70 + 1, 3),
    "unsigned": pd.Index([2**63 + 1, 2**63 + 2, 3], dtype="uint64"),
    "of both signs": objects(2**63 + 1, 2**63 + 2, -1),
    "dateutil": HOURS.tz_convert(tz.gettz("Europe/Paris")),
    "periods": pd.period_range("2020", periods=3, freq="Q-NOV"),
    "intervals": pd.interval_range(0.0, 3.0, closed="left"),
    "durations": pd.to_timedelta([1, 2, 3], unit="ns"),
    "bytes": objects(b"a", b"\xff", b"c"),
    "control characters": objects("a\0b", "c\nd", "$"),
    "dictionary": arrow(pa.array(["b", "a", "c"]).dictionary_encode()),
}
INDEXES = LABELS | {
    "zoneinfo": HOURS.tz_convert(ZoneInfo("Europe/Paris")).as_unit("s").rename(("a", 1)),
    "offset": HOURS.tz_convert(tz.tzoffset("x", 5400)),
    "arrow decimals": arrow(pa.array([Decimal("1.50"), None, Decimal("2.25")])),
    "arrow dates": arrow(pa.array([dt.date(2020, 1, 1), None, dt.date(1, 1, 1)])),
    "nullable": pd.Index([2**53 + 1, None, 2**53], dtype="Int64"),
    "text": pd.Index(["a", None, ""], dtype="string"),
    "equal but distinct": objects(1, True, 1.0, "1", None, np.nan, pd.NA, pd.NaT),
    "others": objects(uuid.UUID(int=1), Fraction(1, 3), dt.time(1, 2), (1, ("a", 2)), dt.timedelta(1), 1j),
    "moments": objects(dt.datetime(2020, 1, 1, tzinfo=dt.UTC), HOURS[0], pd.Period("2020-03"), pd.Interval(0, 1)),
    "ordered": pd.CategoricalIndex(pd.cut([1, 5, np.nan], [0, 2, 6, 9])),
    "levels": pd.MultiIndex.from_arrays([LABELS["dates"], LABELS["dateutil"], [1, None, 2]], names=["a", 0, None]),
}


@pytest.fixture(scope="module")
def data():
    return simulate("gaussian", "identity", n=48)[0]


@pytest.fixture(scope="module")
def fit(data):
    return bg.Model("y ~ x", data).fit(seed=1)


def reopened(fit, folder):
    fit.save(folder / "fit.nc")
    return bg.load(folder / "fit.nc")


def assert_same_labels(ours, theirs):
    assert_index_equal(ours, theirs, exact=True)
    assert list(map(repr, ours)) == list(map(repr, theirs))


def repeated(labels):
    return labels[np.arange(48) % len(labels)]


@pytest.mark.parametrize("kind", INDEXES)
def test_an_index_comes_back_with_its_types(kind, data, tmp_path):
    index = repeated(INDEXES[kind])
    fit = bg.Model("y ~ x", data.set_axis(index)).fit(seed=1)
    assert_same_labels(reopened(fit, tmp_path).predict().index, index)


@pytest.mark.parametrize("kind", LABELS)
def test_levels_and_classes_come_back_with_their_types(kind, data, tmp_path):
    if kind == "dictionary" and pd.__version__.startswith("2."):
        pytest.skip("pandas 2 cannot make a Categorical of an index of Arrow dictionaries.")
    data = data.assign(g=pd.Categorical(repeated(LABELS[kind])))
    fit = bg.Model("y ~ g", data).fit(seed=1)
    assert_frame_equal(reopened(fit, tmp_path).predict(data), fit.predict())
    fit = bg.LDA("g ~ x", data).fit(seed=1)
    loaded = reopened(fit, tmp_path)
    assert loaded.idata.identical(fit.idata)
    assert_same_labels(loaded.predict_proba().columns, fit.predict_proba().columns)


@pytest.mark.parametrize("kind", ["big", "unsigned", "of both signs", "dates"])
def test_group_levels_and_softmax_classes_stay_distinct_in_the_draws(kind, data, tmp_path):
    data = data.assign(g=pd.Categorical(repeated(LABELS[kind])))
    grouped = bg.Model("y ~ x + (1 | g)", data).fit(seed=1)
    softmax = bg.Model("g ~ x", data, family="categorical").fit(seed=1)
    for fit in (grouped, softmax, bg.LDA("g ~ x", data).fit(seed=1)):
        loaded = reopened(fit, tmp_path)
        assert loaded.idata.identical(fit.idata)
        assert all(index.is_unique for index in loaded.idata.posterior.indexes.values())
    assert_frame_equal(reopened(grouped, tmp_path).group_effects(), grouped.group_effects())
    assert reopened(softmax, tmp_path).predict_draws()["category"].to_numpy().tolist() == list(softmax.predict_proba())


def test_large_integers_beside_a_fraction_are_levels_of_their_own(data, tmp_path):
    fit = bg.Model("y ~ x + (1 | g)", data.assign(g=repeated(objects(0.5, 2**60 + 1, 2**60 + 2)))).fit(seed=1)
    assert reopened(fit, tmp_path).group_effects().index.nunique() == 3


def test_labels_of_the_users_own_class_come_back_as_text_with_a_warning(data, tmp_path):
    side = enum.Enum("Side", "left right")
    fit = bg.Model("y ~ x", data.set_axis(repeated(objects(*side)))).fit(seed=1)
    with pytest.warns(bg.DataWarning, match="come back as text"):
        assert list(reopened(fit, tmp_path).predict().index[:2]) == ["Side.left", "Side.right"]


def test_a_flipped_bit_anywhere_is_refused(fit, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    whole = path.read_bytes()
    for position in [*range(0, len(whole), len(whole) // 100), len(whole) - 70, len(whole) - 1]:
        damaged = bytearray(whole)
        damaged[position] ^= 1
        path.write_bytes(damaged)
        with pytest.raises(bg.InputError, match="checksum"):
            bg.load(path)


def test_draws_edited_by_another_program_are_refused(fit, tmp_path):
    fit.save(path := tmp_path / "fit.nc")
    with h5py.File(path, "a") as file:
        file["posterior/beta"][0, 0, 0] = 0
    with pytest.raises(bg.InputError, match="checksum"):
        bg.load(path)


def test_only_a_regular_file_is_replaced(fit, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "folder").mkdir()
    for name, target in {"to_pipe": "pipe", "to_folder": "folder", "circle": "circle"}.items():
        (tmp_path / name).symlink_to(target)
    before = {path: path.lstat().st_mode for path in tmp_path.iterdir()}
    for path in before:
        with pytest.raises(bg.InputError, match="Cannot write"):
            fit.save(path)
    assert {path: path.lstat().st_mode for path in tmp_path.iterdir()} == before
    with pytest.raises(bg.InputError, match="not a regular file"):
        bg.load(tmp_path / "pipe")


def test_a_link_to_a_file_is_followed(fit, tmp_path):
    (tmp_path / "file").write_text("earlier")
    (tmp_path / "link").symlink_to("file")
    fit.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert repr(bg.load(tmp_path / "file")) == repr(fit)
