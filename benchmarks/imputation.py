"""Imputation: the coverage of its intervals beside that of complete cases, and its time beside R's mice.

    python -m benchmarks.imputation [--samples 2000] [--only coverage|speed]

Coverage: each sample has 300 rows of y ~ x * z, with x normal given z. x is missing in about a third of them, and more
often where the response is high, or for the logistic model where both it and z are.

Speed: `Model(...).fit()` beside mice with 20 sets, then `glm` and `pool`, timed inside R. Each is the median of three.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesglm as bg
from bayesglm.compute.spreading import spread

TRUTH = pd.Series({"Intercept": 0.0, "x": 0.8, "z": 0.5, "x:z": 0.5})
ROWS, REPEATS = 300, 3
MICE = """
suppressMessages(library(mice)); a <- commandArgs(TRUE); d <- read.csv(a[1], na.strings = "", stringsAsFactors = TRUE)
once <- function() {
  sets <- complete(mice(d, m = 20, printFlag = FALSE), "all")
  summary(pool(lapply(sets, function(own) glm(as.formula(a[2]), family = a[3], data = own))))
}
invisible(once()); cat(median(replicate(as.integer(a[4]), system.time(once())[["elapsed"]])))
"""


def sample(family: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    z = rng.normal(size=rows)
    x = 0.5 * z + rng.normal(size=rows)
    eta = np.column_stack([np.ones(rows), x, z, x * z]) @ TRUTH
    y = eta + rng.normal(size=rows) if family == "gaussian" else 1.0 * (rng.random(rows) < expit(eta))
    chance = expit(-1 + 0.7 * y) if family == "gaussian" else expit(-1.5 + y * (1.2 + z))
    return pd.DataFrame({"y": y, "x": np.where(rng.random(rows) < chance, np.nan, x), "z": z})


def intervals(family: str, seed: int) -> pd.DataFrame:
    data, found = sample(family, ROWS, np.random.default_rng(seed)), {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for missing in ("impute", "drop"):
            table = (
                bg.Model("y ~ x * z", data, family=family, missing=missing).fit(seed=seed).summary().loc[TRUTH.index]
            )
            found[missing, "coverage"] = (table["lower"] <= TRUTH) & (table["upper"] >= TRUTH)
            found[missing, "width"] = table["upper"] - table["lower"]
    return pd.DataFrame(found).astype(float)


def coverage(samples: int) -> None:
    for family in ("gaussian", "bernoulli"):
        tables = spread(partial(intervals, family), range(samples), "samples", None)
        print(
            f"\n{family}, {samples:,} samples\n{pd.concat(tables).groupby(level=0, sort=False).mean().round(3)}",
            flush=True,
        )


def mixed_types(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """A numeric, a skewed, a binary and a three-level predictor, each with a fifth of its values missing."""
    data = pd.DataFrame({"z": rng.normal(size=rows)})
    data["x"] = 0.5 * data["z"] + rng.normal(size=rows)
    data["w"] = np.exp(0.3 * data["x"] + 0.6 * rng.normal(size=rows))
    data["b"] = np.where(rng.random(rows) < expit(data["z"]), "yes", "no")
    data["g"] = rng.choice(["a", "b", "c"], rows)
    data["y"] = 1 * (rng.random(rows) < expit(0.5 * data["x"] - np.log(data["w"]) + (data["b"] == "yes")))
    return data.assign(**{name: data[name].mask(rng.random(rows) < expit(-2 + data["y"])) for name in "xwbg"})


def speed() -> None:
    rng, rscript = np.random.default_rng(0), os.environ.get("RSCRIPT") or shutil.which("Rscript")
    cases = [
        (f"one column, {rows:,} rows", "y ~ x * z", family, sample(family, rows, rng))
        for family in ("gaussian", "bernoulli")
        for rows in (300, 5000)
    ]
    cases += [
        (f"four columns, {rows:,} rows", "y ~ x * z + log(w) + b + g", "bernoulli", mixed_types(rows, rng))
        for rows in (300, 5000)
    ]
    for name, formula, family, data in cases:
        times = []
        for seed in range(1 + REPEATS):
            start = time.perf_counter()
            fit = bg.Model(formula, data, family=family, missing="impute").fit(seed=seed)
            times.append(time.perf_counter() - start)
        line = f"{family:<10} {name:<26} {statistics.median(times[1:]):6.2f} s, {len(fit.imputed()):3} sets"
        if rscript:
            with tempfile.TemporaryDirectory() as folder:
                data.to_csv(path := Path(folder, "data.csv"), index=False)
                arguments = [str(path), formula, family.replace("bernoulli", "binomial"), str(REPEATS)]
                theirs = float(
                    subprocess.run([rscript, "-e", MICE, *arguments], capture_output=True, check=True).stdout
                )
            line += f"; mice {theirs:6.2f} s; ratio {statistics.median(times[1:]) / theirs:.1f}"
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--only", choices=["coverage", "speed"])
    asked = parser.parse_args()
    if asked.only != "coverage":
        speed()
    if asked.only != "speed":
        coverage(asked.samples)
