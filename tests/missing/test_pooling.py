"""One fit of several completed data sets, against Rubin's rules and against the data sets' own fits."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import bayesglm as bg

FORMULA, SETS, ROWS = "y ~ x * g", 25, 400


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=ROWS), rng.choice(["a", "b"], ROWS)
    y, gap = 1 * (rng.random(ROWS) < expit(x + (g == "b"))), np.arange(ROWS) < 120
    return [
        pd.DataFrame(
            {
                "y": y,
                "x": x + gap * rng.normal(0.3 * rng.normal(), 0.5, ROWS),
                "g": np.where(gap, rng.permutation(g), g),
            },
            [f"row {j}" for j in range(ROWS)],
        )
        for _ in range(SETS)
    ]


@pytest.fixture(scope="module")
def fit(frames):
    return bg.Model(FORMULA, frames, family="bernoulli").fit(seed=1)


def chances(fit, number, frame):
    """Shaped (draws, rows), by hand."""
    is_b = frame["g"] == "b"
    X = pd.DataFrame({"Intercept": 1.0, "x": frame["x"], "g[T.b]": 1.0 * is_b, "x:g[T.b]": frame["x"] * is_b})
    return expit(fit.idata.posterior["beta"].sel(chain=number, term=list(X)).to_numpy() @ X.to_numpy().T)


def test_the_summary_follows_rubins_rules(frames):
    classical = [smf.ols("x ~ y + g", frame).fit() for frame in frames]
    estimates, variances = (
        pd.DataFrame([own.params for own in classical]),
        pd.DataFrame([own.bse**2 for own in classical]),
    )
    between, within = estimates.var(), variances.mean()
    table = bg.Model("x ~ y + g", frames).fit(seed=1).summary().loc[between.index]
    assert np.all(np.abs(table["mean"] - estimates.mean()) < 4 * np.sqrt(within / 8000) + 0.02 * np.sqrt(within))
    assert_allclose(table["sd"], np.sqrt(within + between), rtol=0.04)
    assert_allclose(table["missing_share"], between / (within + between), atol=0.03)
    assert table["missing_share"].max() > 0.3
    assert table["r_hat"].max() < 1.01


def test_each_draw_meets_its_own_rows(fit, frames):
    each = [chances(fit, number, frame) for number, frame in enumerate(frames)]
    assert_allclose(fit.predict_draws(), each)
    assert_allclose(fit.predict()["mean"], np.mean(each, axis=(0, 1)))
    assert fit.predict().index.equals(frames[0].index)
    in_b = [own[:, frame["g"] == "b"].mean(axis=1) for own, frame in zip(each, frames, strict=True)]
    assert_allclose(fit.means_draws(by="g").sel(g="b"), in_b)
    differences = [
        chances(fit, j, own.assign(g="b")) - chances(fit, j, own.assign(g="a")) for j, own in enumerate(frames)
    ]
    assert_allclose(fit.effects_draws("g").squeeze("effect"), np.mean(differences, axis=-1))
    assert_allclose(fit.predict_draws(frames[3]), [chances(fit, number, frames[3]) for number in range(SETS)])


def test_the_data_sets_share_one_coding_and_one_set_of_priors(frames):
    sets = [frames[0].assign(g=np.where(np.arange(ROWS) < 9, "c", frames[0]["g"])), *frames[1:5]]
    sets[2] = sets[2].assign(x=sets[2]["x"].mask(np.arange(ROWS) == 0, 9.0))
    sets[1:] = [own.assign(g=own["g"].mask(np.arange(ROWS) == 50, "c")) for own in sets[1:]]
    forwards, backwards = (bg.Model("y ~ bs(x, df=4) + g", own) for own in (sets, sets[::-1]))
    assert "g[T.c]" in forwards.priors
    assert_allclose(
        [p.t for p in list(forwards.priors.values())[:-1]], [p.t for p in list(backwards.priors.values())[:-1]]
    )


def test_it_is_checked_drawn_reported_and_saved(fit, frames, tmp_path):
    assert fit.check().passed
    assert [axes.get_xlabel()[0] for axes in fit.plot_imputed().axes] == ["x", "g"]
    plt.close("all")
    fit.report(tmp_path / "report.html")
    assert "<b>missing at random</b>" in (tmp_path / "report.html").read_text()
    fit.save(tmp_path / "fit.nc")
    loaded = bg.load(tmp_path / "fit.nc")
    assert_frame_equal(loaded.summary(), fit.summary())
    assert_frame_equal(loaded.means(by="g"), fit.means(by="g"))
    assert_frame_equal(loaded.imputed()[7].astype({"g": str}), frames[7])
    fit.save(tmp_path / "fit.nc", data=False)
    assert_frame_equal(bg.load(tmp_path / "fit.nc").summary(), fit.summary())


def test_the_check_fails_if_draws_are_given_the_wrong_data_set(fit):
    moved = bg.Fit(fit._description, fit._spec, fit.idata.isel(chain=np.roll(np.arange(SETS), 1)))
    assert not moved.check().passed


@pytest.mark.parametrize("method", ["loo", "kfold", "sensitivity"])
def test_what_has_no_sound_meaning_is_refused(fit, method):
    with pytest.raises(bg.InputError, match=rf"{method}\(\) has no sound meaning"):
        getattr(fit, method)()


def test_too_few_data_sets_give_a_warning(frames):
    with pytest.warns(bg.DataWarning, match="2 data sets make its interval too narrow"):
        bg.Model("x ~ 1", [frames[0], frames[0].assign(x=frames[0]["x"] + 0.1)]).fit(seed=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame[1:], r"data\[0\] has 400 rows and data\[1\] has 399"),
        (lambda frame: frame[::-1], "the index of data"),
        (lambda frame: frame.drop(columns="g"), "only one of .* has 'g'"),
        (lambda frame: frame.assign(x=frame["x"].shift()), "still has gaps in row 'row 0'"),
        (lambda frame: frame.assign(g=1), "labels in some of the data sets and numbers in others"),
    ],
)
def test_frames_that_differ_are_refused(frames, change, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model(FORMULA, [frames[0], change(frames[1])])
