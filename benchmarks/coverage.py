"""How often the 95% intervals of surveys, subpopulations and clustered panels cover the truth.

    python -m benchmarks.coverage [SAMPLES [NAME ...]]

The surveys' population has 4 strata of 500 clusters of 10 people. Clusters are drawn with replacement, with chances
that rise with their mean outcome, so a fit without weights is biased. A panel has 8 years, errors that are correlated
within a unit, and a policy that starts in the fifth year. The run fails unless every share is from 93% to 97%.
"""

import sys
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd

import bayesglm as bg
from bayesglm.compute.spreading import spread

STRATA, CLUSTERS, PEOPLE = 4, 500, 10
DRAWN = (10, 15, 15, 20)  # clusters from each stratum
DESIGN = {"weights": "w", "weight_kind": "sampling", "cluster": "psu", "strata": "stratum"}
YEARS, PERSISTENCE = 8, 0.8
PANEL_TRUTH = pd.Series({"policy": 0.3, "x": 0.2})
LEAST, MOST = 0.93, 0.97


@cache
def population():
    rng, cluster = np.random.default_rng(1), np.repeat(np.arange(STRATA * CLUSTERS), PEOPLE)
    x, z = rng.normal(size=len(cluster)), rng.normal(size=STRATA * CLUSTERS)[cluster]
    y = 0.5 * x + 0.3 * z + 0.2 * (cluster // CLUSTERS) + rng.normal(0, 0.7, STRATA * CLUSTERS)[cluster]
    y += rng.normal(size=len(y))
    old = rng.random(len(y)) < rng.beta(1, 2, STRATA * CLUSTERS)[cluster]
    return pd.DataFrame({"y": y, "high": y > 0.5, "x": x, "z": z, "old": old, "stratum": cluster // CLUSTERS})


def survey(people, rng):
    """Clusters are numbered afresh within each stratum, as real surveys number them."""
    sizes = 1 + 3 / (1 + np.exp(-2 * people.y.to_numpy().reshape(STRATA, CLUSTERS, PEOPLE).mean(axis=2)))
    parts = []
    for stratum, (chances, count) in enumerate(zip(sizes / sizes.sum(axis=1, keepdims=True), DRAWN, strict=True)):
        drawn = rng.choice(CLUSTERS, count, p=chances)
        rows = people.iloc[((stratum * CLUSTERS + drawn)[:, None] * PEOPLE + np.arange(PEOPLE)).ravel()]
        parts.append(rows.assign(w=np.repeat(1 / (count * chances[drawn]), PEOPLE), psu=np.arange(len(rows)) // PEOPLE))
    return pd.concat(parts, ignore_index=True)


@cache
def census(formula, family, subset):
    return bg.Model(formula, population(), family=family, subset=subset).mle().coef


def of_a_survey(formula, family, subset, rng):
    model = bg.Model(formula, survey(population(), rng), family=family, subset=subset, **DESIGN)
    return model, census(formula, family, subset)


def persistent(rng, units):
    series = rng.normal(size=(YEARS, units))
    for year in range(1, YEARS):
        series[year] = PERSISTENCE * series[year - 1] + np.sqrt(1 - PERSISTENCE**2) * series[year]
    return series.T.ravel()


def of_a_panel(units, treated, family, rng):
    """The units differ in the sizes of their errors, and x is correlated with their own effects."""
    unit, year = np.divmod(np.arange(units * YEARS), YEARS)
    effects, sds = rng.normal(size=units)[unit], rng.lognormal(0, 0.3, units)[unit]
    data = pd.DataFrame({"unit": unit, "year": year, "x": effects + persistent(rng, units)})
    data["policy"] = 1 * ((unit < treated) & (year >= YEARS // 2))
    eta, errors = data[PANEL_TRUTH.index] @ PANEL_TRUTH + effects / 2, persistent(rng, units) * sds / 2
    data["y"] = eta + errors if family == "gaussian" else rng.poisson(np.exp(2 + eta + errors / 2))
    return bg.Model("y ~ policy + x + C(unit) + C(year)", data, family=family, cluster="unit"), PANEL_TRUTH


STUDIES = {
    "survey, linear": partial(of_a_survey, "y ~ x + z", "gaussian", None),
    "survey, logistic": partial(of_a_survey, "high ~ x + z", "bernoulli", None),
    "subpopulation": partial(of_a_survey, "y ~ x + z", "gaussian", "old"),
    "panel, 20 of 40 treated": partial(of_a_panel, 40, 20, "gaussian"),
    "panel, 5 of 25 treated": partial(of_a_panel, 25, 5, "gaussian"),
    "panel of counts, 15 of 30 treated": partial(of_a_panel, 30, 15, "poisson"),
}


def covers(name, seed):
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model, truth = STUDIES[name](rng)
        beta = model.fit(seed=rng).idata.posterior["beta"].sel(term=truth.index.to_list())
    lower, upper = np.quantile(beta, [0.025, 0.975], axis=(0, 1))
    return (lower < truth) & (truth < upper)


def main():
    samples, names, holds = int(*sys.argv[1:2] or [2000]), sys.argv[2:] or STUDIES, True
    for name in names:
        shares = pd.DataFrame(spread(partial(covers, name), range(samples), "samples", None)).mean()
        print(f"{name:<36}", "  ".join(f"{term} {share:.3f}" for term, share in shares.items()), flush=True)
        holds &= shares.between(LEAST, MOST).all()
    sys.exit(not holds)


if __name__ == "__main__":
    from benchmarks import coverage  # Other processes can find its caches only under this name.

    coverage.main()
