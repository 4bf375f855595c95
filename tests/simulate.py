"""Simulated data for every family and link. Responses come from NumPy's generators, not from the package."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from bayesglm.families import FAMILIES, Family

EXPONENTIAL = {name: family for name, family in FAMILIES.items() if issubclass(family, Family)}
PAIRS = [(name, link) for name, family in EXPONENTIAL.items() for link in family.links]
DEFAULT_PAIRS = [(name, family.links[0]) for name, family in EXPONENTIAL.items()]

INVERSE_LINKS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "inverse": lambda eta: 1 / eta,
    "inverse_squared": lambda eta: eta**-0.5,
    "sqrt": np.square,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: 1 - np.exp(-np.exp(eta)),
}


def simulate(family, link, n=300, seed=0, site_effects=None):
    """A frame with y, a number x, a factor g, trials m and frequencies w; and the options for `Model`.

    With `site_effects`, the rows take turns among so many sites, which add these to the signal.
    """
    rng = np.random.default_rng(seed)
    x, g, m = rng.uniform(-1, 1, n), rng.choice(["a", "b", "c"], n), rng.integers(1, 9, n)
    signal = 0.6 * x + 0.3 * (g == "b")
    if site_effects is not None:
        site = np.arange(n) % len(site_effects)
        signal = signal + site_effects[site]
    if family == "categorical":
        scores = np.column_stack([np.zeros(n), 2 * signal, 0.3 - x]) + rng.gumbel(size=(n, 3))
        y = np.array(["ant", "bee", "cow"])[scores.argmax(axis=1)]
    else:
        binary = family in ("bernoulli", "binomial")
        level = (-1.6 if link == "log" else -0.2) if binary else 1.0 if link == "log" else 2.5
        mu = INVERSE_LINKS[link](level + signal)
        y = {
            "gaussian": lambda: rng.normal(mu, 0.2 * mu.mean()),
            "lognormal": lambda: rng.lognormal(mu, 0.5),
            "bernoulli": lambda: rng.binomial(1, mu),
            "binomial": lambda: rng.binomial(m, mu),
            "poisson": lambda: rng.poisson(mu),
            "negative_binomial": lambda: rng.negative_binomial(2, 2 / (2 + mu)),
            "gamma": lambda: rng.gamma(5, mu / 5),
            "inverse_gaussian": lambda: rng.wald(mu, 8 * mu.mean()),
        }[family]()
    data = pd.DataFrame({"y": y, "x": x, "g": g, "m": m, "w": rng.integers(1, 4, n)})
    if site_effects is not None:
        data["site"] = site
    return data, {"family": family, "link": link} | ({"trials": "m"} if family == "binomial" else {})


def assert_same_posterior(ours, theirs, errors=4.5):
    """Means and sds of draws shaped (chain, draw, ...) agree within ArviZ's Monte Carlo errors."""
    from arviz_stats.base import array_stats

    a, b = np.asarray(ours), np.asarray(theirs)
    for method, statistic in (("mean", np.mean), ("sd", np.std)):
        error = np.hypot(*(array_stats.mcse(x, chain_axis=0, draw_axis=1, method=method) for x in (a, b)))
        np.testing.assert_array_less(np.abs(statistic(a, axis=(0, 1)) - statistic(b, axis=(0, 1))), errors * error)


def long_unless(cases, *names):
    """The cases as parameters, of which `make test` runs only those that begin with one of these names."""
    cases = [case if isinstance(case, tuple) else (case,) for case in cases]
    return [pytest.param(*case, marks=() if case[0] in names else pytest.mark.long) for case in cases]
