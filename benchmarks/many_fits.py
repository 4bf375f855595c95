"""Many small fits, and power.

    python -m benchmarks.many_fits

1,000 Poisson regressions of 50 rows each, by `fit_each`, by a loop of `fit()`, and by loops of statsmodels' point
estimates from the formula and from arrays. Each is timed once, from the long frame, with any processes' start. Memory
is what the result holds, by tracemalloc, on 200 levels in one process.

Then the power of two equal arms, beside the t test's.
"""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.stats.power import TTestIndPower

import bayesglm as bg

LEVELS, ROWS, FORMULA = 1000, 50, "count ~ dose + batch"


def genes(levels: int) -> pd.DataFrame:
    rng, size = np.random.default_rng(0), levels * ROWS
    data = pd.DataFrame({"gene": np.repeat(np.arange(levels), ROWS), "dose": rng.normal(size=size)})
    data["batch"] = np.tile(["a", "b"], size // 2)
    return data.assign(count=rng.poisson(np.exp(rng.normal(1.5, 0.5, levels)[data["gene"]] + 0.3 * data["dose"])))


def from_arrays(rows: pd.DataFrame) -> Any:
    X = np.column_stack([np.ones(len(rows)), rows["dose"], rows["batch"] == "b"])
    return sm.GLM(rows["count"].to_numpy(), X, family=sm.families.Poisson()).fit()


def looped(fit: Callable[[pd.DataFrame], Any]) -> Callable[[pd.DataFrame], Any]:
    return lambda data: [fit(rows) for _, rows in data.groupby("gene")]


WAYS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "fit_each": lambda data: bg.fit_each(FORMULA, data, by="gene", family="poisson", seed=0),
    "fit_each, one process": lambda data: bg.fit_each(FORMULA, data, by="gene", family="poisson", seed=0, processes=1),
    "a loop of fit()": looped(lambda rows: bg.Model(FORMULA, rows, family="poisson").fit(seed=0)),
    "statsmodels, formula": looped(lambda rows: smf.glm(FORMULA, rows, family=sm.families.Poisson()).fit()),
    "statsmodels, arrays": looped(from_arrays),
}


def many_fits() -> None:
    data = genes(LEVELS)
    for name, way in WAYS.items():
        way(genes(3))
        start = time.perf_counter()
        result = way(data)
        print(f"{name:<24} {time.perf_counter() - start:6.1f} s", flush=True)
        if name == "fit_each":
            start = time.perf_counter()
            result.summary()
            print(f"{'its summary()':<24} {time.perf_counter() - start:6.1f} s", flush=True)
    for name in ("fit_each, one process", "a loop of fit()"):
        tracemalloc.start()
        result = WAYS[name](genes(200))
        print(f"{name:<24} {tracemalloc.get_traced_memory()[0] / len(result) / 1000:6.0f} kB for each level")
        tracemalloc.stop()


def two_arms() -> None:
    model = bg.Model("y ~ arm", {"arm": ["control", "treated"] * 2, "y": [0.0, 1.0, 2.0, 0.5]})
    start = time.perf_counter()
    table = model.power(
        {"Intercept": 0, "arm[T.treated]": 0.5, "sigma": 1},
        "arm[T.treated]",
        sizes=[20, 60, 128, 200],
        runs=1000,
        seed=0,
    )
    table["t test"] = [TTestIndPower().power(0.5, size / 2, 0.05) for size in table.index]
    print(f"\n{table.round(3).to_string()}\n4,000 studies in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", bg.DataWarning)  # One level in 500 looks overdispersed by chance.
    many_fits()
    two_arms()
