"""How often 95% intervals under sampling weights cover a population's coefficients.

The population has 4 strata of 500 clusters of 10 people. Clusters are drawn with replacement, with chances that rise
with their mean outcome, so a fit without weights is biased. Usage: python -m benchmarks.coverage [SURVEYS]
"""

import sys

import numpy as np
import pandas as pd

import bayesglm as bg

STRATA, CLUSTERS, PEOPLE = 4, 500, 10
DRAWN = (10, 15, 15, 20)  # clusters from each stratum
FORMULAS = {"gaussian": "y ~ x + z", "bernoulli": "high ~ x + z"}
DESIGN = {"weights": "w", "weight_kind": "sampling", "cluster": "psu", "strata": "stratum"}
LEAST, MOST = 0.90, 0.98


def population():
    rng, cluster = np.random.default_rng(1), np.repeat(np.arange(STRATA * CLUSTERS), PEOPLE)
    x, z = rng.normal(size=len(cluster)), rng.normal(size=STRATA * CLUSTERS)[cluster]
    y = 0.5 * x + 0.3 * z + 0.2 * (cluster // CLUSTERS) + rng.normal(0, 0.7, STRATA * CLUSTERS)[cluster]
    y += rng.normal(size=len(y))
    return pd.DataFrame({"y": y, "high": y > 0.5, "x": x, "z": z, "stratum": cluster // CLUSTERS})


def survey(people, rng):
    """Clusters are numbered afresh within each stratum, as real surveys number them."""
    sizes = 1 + 3 / (1 + np.exp(-2 * people.y.to_numpy().reshape(STRATA, CLUSTERS, PEOPLE).mean(axis=2)))
    parts = []
    for stratum, (chances, count) in enumerate(zip(sizes / sizes.sum(axis=1, keepdims=True), DRAWN, strict=True)):
        drawn = rng.choice(CLUSTERS, count, p=chances)
        rows = people.iloc[((stratum * CLUSTERS + drawn)[:, None] * PEOPLE + np.arange(PEOPLE)).ravel()]
        parts.append(rows.assign(w=np.repeat(1 / (count * chances[drawn]), PEOPLE), psu=np.arange(len(rows)) // PEOPLE))
    return pd.concat(parts, ignore_index=True)


def coverage(family, surveys):
    people, rng, formula = population(), np.random.default_rng(2), FORMULAS[family]
    truth, covered = bg.Model(formula, people, family=family).mle().coef, []
    for _ in range(surveys):
        beta = bg.Model(formula, survey(people, rng), family=family, **DESIGN).fit(seed=rng).idata.posterior["beta"]
        lower, upper = np.quantile(beta, [0.025, 0.975], axis=(0, 1))
        covered.append((lower < truth) & (truth < upper))
    return pd.DataFrame(covered).mean()


if __name__ == "__main__":
    table = pd.DataFrame({family: coverage(family, int(*sys.argv[1:] or [500])) for family in FORMULAS})
    print(table)
    sys.exit(not ((table >= LEAST) & (table <= MOST)).all(axis=None))
