"""Under the defaults, no prediction depends on units, origin, reference level, labels, or the order of rows or terms.

The data are few and their effects large, so that the priors matter.
"""

import warnings
import zlib

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy.special import expit

import bayesglm as bg

ROWS, ERRORS = 48, 4.5  # The chance of so many Monte Carlo errors is under 1% over all the comparisons here.
LEVELS = {"g": list("abcd"), "h": list("uvw"), "site": [f"s{j}" for j in range(6)]}
CLASSES = np.array(["ant", "bee", "cow"])
IN_THE_UNITS_OF_Y = ("gaussian", "student_t", "lognormal", "gamma", "tweedie", "weibull", "hurdle_gamma")

CASES = [
    ("gaussian", "x + z + g + h", {}),
    ("gaussian", "x + g + x:g + I(x**2) + flag", {}),
    ("gaussian", "x + g + h + g:h", {"prior": bg.Ridge()}),
    ("gaussian", "poly(x, 2, raw=True) + g + flag", {"prior": bg.Horseshoe(2)}),
    ("gaussian", "x + (x | site)", {}),
    ("gaussian", "h + (h | site)", {}),
    ("gaussian", "g + s(x, k=5)", {}),
    ("gaussian", "x + g", {"others": ["sigma ~ h"]}),
    ("student_t", "x + g", {}),
    ("lognormal", "x + g", {"response": "Surv(y, event)"}),
    ("weibull", "x + g", {"response": "Surv(y, event)"}),
    ("proportional_hazards", "x + g", {"response": "Surv(y, event)"}),
    ("gamma", "bs(x, df=4) + g", {"link": "log"}),
    ("tweedie", "flag", {}),
    ("bernoulli", "x + z + flag + g + h", {}),
    ("bernoulli", "g + flag + g:flag", {}),
    ("bernoulli", "x + g", {"prior": bg.Ridge()}),
    ("poisson", "x + g + x:g", {}),
    ("poisson", "x + (x | site)", {}),
    ("negative_binomial", "x + g", {}),
    ("zero_inflated_poisson", "x + flag", {"others": ["zero ~ h"]}),
    ("ordinal", "x + g", {}),
    ("categorical", "x + g", {}),
    ("categorical", "x + h", {"prior": bg.Ridge()}),
    ("categorical", "1 + (1 | site)", {}),
    ("categorical", "1 + s(x, k=4)", {}),
]


def study(family, rng):
    data = pd.DataFrame({name: rng.permutation(np.resize(levels, ROWS)) for name, levels in LEVELS.items()})
    data["x"], data["flag"], data["event"] = rng.normal(size=ROWS), rng.integers(2, size=ROWS), rng.random(ROWS) < 0.7
    data["z"] = data.x + 0.3 * rng.normal(size=ROWS)
    eta = 0.5 * data.x + 2 * (data.g == "a") - 1.5 * (data.h == "u") + 1.5 * (data.site == "s0") + 0.3 * data.flag
    positive = np.exp(eta / 2) * rng.gamma(3, 1 / 3, ROWS)
    responses = {
        "gaussian": eta + rng.normal(size=ROWS),
        "student_t": eta + rng.normal(size=ROWS),
        "tweedie": positive * rng.poisson(1.5, ROWS),
        "bernoulli": CLASSES[rng.binomial(1, expit(2 * eta))],
        "poisson": rng.poisson(np.exp(eta / 2 - 0.5)),
        "negative_binomial": rng.poisson(positive),
        "zero_inflated_poisson": rng.poisson(3 * np.exp(0.3 * data.x)) * (rng.random(ROWS) < expit(1 + eta)),
        "ordinal": np.digitize(2 * eta + rng.logistic(size=ROWS), [-1, 2]),
        "categorical": CLASSES[(np.outer(eta, [2, 0, 0.5]) + rng.gumbel(size=(ROWS, 3))).argmax(axis=1)],
    }
    return data.assign(y=responses.get(family, positive))


def restated(data, family, rng):
    """The same study, and the factor by which its response is multiplied. Each first level becomes the last."""
    changed = data.iloc[rng.permutation(ROWS)].copy()
    for name in ("x", "z"):
        changed[name] = rng.choice([-1, 1]) * 10 ** rng.uniform(-6, 6) * (changed[name] + rng.uniform(100, 2000))
    for name, levels in LEVELS.items():
        changed[name] = changed[name].replace(levels[0], "zz")
    changed["flag"] = 1 - changed.flag
    unit = 1e6 if family in (*IN_THE_UNITS_OF_Y, "proportional_hazards") else 1
    if unit != 1:
        changed["y"] *= unit
    return changed, unit


def predictions(family, terms, data, options):
    """Draws of each row's mean, or of its linear predictor where the mean has a long tail."""
    options = dict(options)
    formulas = [f"{options.pop('response', 'y')} ~ {' + '.join(terms)}", *options.pop("others", [])]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bg.DataWarning)  # These data are often separated.
        fit = bg.Model(formulas, data, family=family, **options).fit(seed=1)
    kind = "mean" if family in ("bernoulli", "categorical", "ordinal") else "linear"
    return fit, fit.predict_draws(data.sort_index(), kind=kind).to_numpy()


def in_the_first_units(draws, family, unit):
    if family in ("gaussian", "student_t"):
        return draws / unit
    return draws - np.log(unit) if family in IN_THE_UNITS_OF_Y else draws


@pytest.mark.parametrize(("family", "formula", "options"), CASES, ids=[f"{f}: {t} {o}" for f, t, o in CASES])
def test_restating_a_study_moves_no_prediction(family, formula, options):
    rng = np.random.default_rng(zlib.crc32(f"{family} {formula}".encode()))
    data, terms = study(family, rng), formula.split(" + ")
    other, unit = restated(data, family, rng)
    first, ours = predictions(family, terms, data, options)
    reference = {"reference": CLASSES[1]} if family in ("bernoulli", "categorical") else {}
    second, theirs = predictions(family, terms[::-1], other, options | reference)
    theirs = 1 - theirs if family == "bernoulli" else in_the_first_units(theirs, family, unit)
    if family == "tweedie":
        ours, theirs = (np.dstack([d, f.idata.posterior["power"]]) for d, f in ((ours, first), (theirs, second)))
    for method, statistic in (("mean", np.mean), ("sd", np.std)):
        errors = (array_stats.mcse(draws, chain_axis=0, draw_axis=1, method=method) for draws in (ours, theirs))
        difference = statistic(ours, axis=(0, 1)) - statistic(theirs, axis=(0, 1))
        np.testing.assert_array_less(np.abs(difference), ERRORS * np.hypot(*errors))
