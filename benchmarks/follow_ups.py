"""The seconds of what follows a fit, beside the fit's own.

Usage: python -m benchmarks.follow_ups [CASE ...], with any case of `benchmarks.point_estimates` or one of those here.

Each time is the wall's, for one call with the default settings on a new fit. A small model goes through every step
first, so that no time includes an import.
"""

import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayesglm as bg

from . import estimate_cases
from .estimate_cases import from_r, mixed
from .point_estimates import print_row


def many_levels(rows=10_000, levels=2_000):
    rng = np.random.default_rng(1)
    x, g = rng.standard_normal(rows), np.arange(rows) % levels
    return pd.DataFrame({"y": x + rng.standard_normal(levels)[g] + rng.standard_normal(rows), "x": x, "g": g})


CASES = estimate_cases.CASES | {
    "chem97": mixed(partial(from_r, "mlmRev", "Chem97"), "score ~ gcsecnt + (1 | school) + (1 | lea)", "gaussian"),
    "fixed-factor": mixed(many_levels, "y ~ x + C(g)", "gaussian"),
}
BY_DEFAULT = ["cbpp", "grouseticks", "verbagg", "chem97"]
FOLLOW_UPS = {
    "summary": lambda fit, _: fit.summary(),
    "predict": lambda fit, _: fit.predict(),
    "effects": lambda fit, _: fit.effects(),
    "loo": lambda fit, _: fit.loo(),
    "check": lambda fit, _: fit.check(),
    "report": lambda fit, folder: fit.report(folder / "report.html"),
    "save": lambda fit, folder: fit.save(folder / "fit.nc"),
}


def fitted(case, data):
    return bg.Model(case.formula, data, **case.options).fit(seed=1, progress=False)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def measure(case):
    fit, seconds = timed(fitted, case, case.data())
    with tempfile.TemporaryDirectory() as folder:
        return [seconds, *(timed(follow_up, fit, Path(folder))[1] for follow_up in FOLLOW_UPS.values())]


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"There is no case {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}.")
    warnings.simplefilter("ignore", bg.DataWarning)
    measure(CASES["cbpp"])
    print_row(["seconds", "fit", *FOLLOW_UPS])
    print_row(["---"] * (2 + len(FOLLOW_UPS)))
    for name in sys.argv[1:] or BY_DEFAULT:
        print_row([name, *(f"{seconds:.2f}" for seconds in measure(CASES[name]))])
