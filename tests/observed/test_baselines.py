"""Proportional hazards beside Cox's and Breslow's estimates, for baselines that no smooth curve follows."""

from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

import bayesglm as bg

PH = {"family": "proportional_hazards"}
TIMES = {  # from the cumulative hazard that each row survives
    "clumps": lambda h: np.interp(h, [0, 0.02, 0.4, 0.42, 0.9, 0.92, 1.5, 1.6], [0, 1, 1.02, 3, 3.02, 5, 5.02, 9]),
    "bathtub": lambda h: np.interp(h, [0, 0.3, 0.4, 1.5, 9], [0, 0.01, 5, 6, 9]),
    "one tie": lambda h: np.interp(h, [0, 0.3, 0.55, 2], [0, 2, 2, 9]),
    "years": lambda h: np.ceil(4 * h),
    "quarters": lambda h: np.ceil(16 * h) / 4,
}


def simulated(baseline, n=600):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=n)
    time, end = TIMES[baseline](rng.exponential(np.exp(-0.7 * x))), rng.exponential(20, n).clip(max=7)
    return pd.DataFrame({"x": x, "time": np.minimum(time, end), "dead": time <= end})


@cache
def fitted(baseline):
    return bg.Model("Surv(time, dead) ~ x", simulated(baseline), **PH).fit(seed=1)


@pytest.mark.parametrize("baseline", TIMES)
def test_ratios_are_coxs_and_curves_are_kaplan_and_meiers(baseline):
    data, fit = simulated(baseline), fitted(baseline)
    cox = PHReg(data.time, data[["x"]], data.dead, ties="efron").fit()
    assert abs(fit.summary().loc["x", "mean"] - cox.params[0]) < 0.5 * cox.bse[0]
    theirs = SurvfuncRight(data.time, data.dead)
    inner = (theirs.surv_prob < 0.95) & (theirs.surv_prob > 0.15)
    ours = fit.means(
        data.groupby("x").size().reset_index(name="n"), weights="n", kind="survival", times=theirs.surv_times[inner]
    )
    assert_allclose((ours["mean"] - theirs.surv_prob[inner]) / theirs.surv_prob_se[inner], 0, atol=1.25)
    assert_allclose(np.median(ours["sd"] / theirs.surv_prob_se[inner]), 1, atol=0.12)


def test_whole_years_give_the_cloglog_model_of_the_years_lived():
    data = simulated("years")
    years = data.merge(pd.DataFrame({"year": range(1, 8)}), how="cross").query("year <= time")
    X = pd.get_dummies(years.year, dtype=float).assign(x=years.x)
    family = sm.families.Binomial(sm.families.links.CLogLog())
    theirs = sm.GLM(years.dead & (years.year == years.time), X, family).fit(method="newton")
    ours = bg.Model("Surv(time, dead) ~ x", data, **PH).mle()
    assert_allclose(
        [ours.coef["x"], ours.se["x"], ours.log_likelihood], [theirs.params.x, theirs.bse.x, theirs.llf], 1e-4
    )


@pytest.mark.parametrize("baseline", ["quarters", "clumps"])
def test_units_rounding_weights_and_partitions_change_nothing(baseline):
    data = simulated(baseline)
    twice = pd.concat([data, data[:200]], ignore_index=True)
    origins = np.random.default_rng(1).uniform(size=len(twice))
    others = [
        (twice.assign(time=((twice.time + origins) - origins) * 365.25), {}),
        (data.assign(n=1 + (data.index < 200)), {"weights": "n"}),
        (dd.from_pandas(twice[::-1].reset_index(drop=True), npartitions=2), {}),
    ]
    expected = bg.Model("Surv(time, dead) ~ x", twice, **PH).mle().table.loc["x"]
    for frame, options in others:
        assert_allclose(bg.Model("Surv(time, dead) ~ x", frame, **PH, **options).mle().table.loc["x"], expected, 1e-3)


def test_a_baseline_can_jump_where_a_predictor_does():
    """The hazard has no jump, but that of a row with x = 0 does, since x is far from zero."""
    rng = np.random.default_rng(0)
    x = rng.normal(10, 1, 500)
    time = rng.exponential(np.exp(10 - x))
    time = np.where(time < 0.5, time, 0.5 + rng.exponential(size=500))
    early = pd.DataFrame({"start": 0, "stop": time.clip(max=0.5), "dead": time < 0.5, "early": x})
    split = pd.concat([early, pd.DataFrame({"start": 0.5, "stop": time, "dead": True, "early": 0})[time > 0.5]])
    cox = PHReg(early.stop, early[["early"]], early.dead).fit()
    ours = bg.Model("Surv(start, stop, dead) ~ early", split, **PH).mle()
    assert abs(ours.coef["early"] - cox.params[0]) < 0.5 * cox.bse[0]


@pytest.mark.parametrize("baseline", ["years", "one tie"])
def test_tied_times_are_checked_criticised_and_saved(baseline, tmp_path):
    fitted(baseline).save(tmp_path / "fit.nc")
    fit, rows = bg.load(tmp_path / "fit.nc"), {"x": [0, 1]}
    assert fit.predict(rows, kind="rmst", times=4).equals(fitted(baseline).predict(rows, kind="rmst", times=4))
    assert fit.check().passed
    assert fit.predictive_check(seed=1)["p"].between(0.01, 0.99).all()
    assert stats.kstest(fit.residuals(seed=1), "uniform").pvalue > 1e-3
    data, (model, *_) = simulated(baseline), fit.plot_survival().axes[0].lines
    theirs = SurvfuncRight(data.time, data.dead)
    place = np.searchsorted(theirs.surv_times, 2)
    assert abs(np.interp(2, *model.get_data()) - theirs.surv_prob[place]) < theirs.surv_prob_se[place]


@pytest.mark.filterwarnings("ignore:.*after the last observed time")
def test_a_curve_of_whole_years_is_a_staircase():
    fit, row = fitted("years"), {"x": [1]}
    survival = fit.predict_draws(row, kind="survival", times=[0.9, 1, 1.9, 2, 3])[0, 0, 0].to_numpy()
    assert_allclose(survival[[0, 2]], [1, survival[1]])
    assert_allclose(fit.predict_draws(row, kind="rmst", times=3.5)[0, 0, 0], survival @ [1, 1, 0, 1, 0.5])
    assert set(np.unique(fit.predict_draws(row, kind="median"))) <= {1, 2, 3}
    times = fit.predict_draws(row, kind="response", seed=1)
    chance = fit.predict(row, kind="survival", times=1)["mean"].item()
    assert_allclose((times == 1).mean(), 1 - chance, atol=4.5 * 0.5 / np.sqrt(times.size))


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_times_of_events_with_follow_up_after_them(count):
    data = simulated("years")
    data = data.assign(dead=data.dead & (data.time <= count))
    fit, theirs = bg.Model("Surv(time, dead) ~ x", data, **PH).fit(seed=1), SurvfuncRight(data.time, data.dead)
    ours = fit.means(kind="survival", times=[count, 7])["mean"]
    assert_allclose(ours, theirs.surv_prob[-1], atol=0.5 * theirs.surv_prob_se[-1])


def test_a_last_time_at_which_all_fail_says_nothing_of_the_ratio():
    data = simulated("years").query("dead")
    ending, censored = (data.assign(time=data.time.clip(upper=4), dead=data.time < 4 + extra) for extra in (9, 0))
    ours = bg.Model("Surv(time, dead) ~ x", ending, **PH)
    theirs = bg.Model("Surv(time, dead) ~ x", censored.assign(time=censored.time.clip(upper=3)), **PH)
    assert_allclose(ours.mle().table.loc["x"], theirs.mle().table.loc["x"], rtol=1e-4)
    assert ours.fit(seed=1).means(kind="survival", times=4)["upper"].item() < 1e-6


def test_rounded_times_given_as_intervals_suit_any_family():
    data = simulated("years")
    data = data.assign(lower=np.where(data.dead, data.time - 1, data.time // 1), upper=data.time.where(data.dead))
    fits = {
        family: bg.Model("interval(lower, upper) ~ x", data[data.time >= 1], family=family).fit(seed=1)
        for family in ("weibull", "proportional_hazards")
    }
    for fit in fits.values():
        got = fit.predict({"x": [0]}, kind="survival", times=1).iloc[0]
        assert abs(got["mean"] - np.exp(-0.25)) < 3 * got["sd"]
    assert bg.compare(fits)["elpd_diff"].min() > -6  # Both are true, and the spline has four more unknowns.
