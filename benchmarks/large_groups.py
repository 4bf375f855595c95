"""Groups on large data, beside GPBoost's point estimate.

Usage: python -m benchmarks.large_groups [CASE ...]. Our side is timed as in `benchmarks.point_estimates`, which also
has lme4 and glmmTMB on InstEval. GPBoost gets the finished arrays and its default settings, and is warm.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from .estimate_cases import high_ratings
from .memory import peak_mb
from .timing import print_header, print_row, wants_more, warm_fits

MOST_FITS = 3
SLOPES = ["x0", "x1", "x2", "x3", "x4"]


def tall(levels, rows=1_000_000):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.standard_normal((rows, len(SLOPES))), columns=SLOPES)
    level = rng.integers(levels, size=rows)
    eta = -0.5 + data.to_numpy() @ rng.normal(0, 0.3, len(SLOPES)) + rng.normal(0, 0.7, levels)[level]
    return data.assign(g=level, y=(eta + rng.logistic(size=rows) > 0).astype(int))


CASES = {  # the data, the response, the slopes, the groups and the family
    "insteval": (high_ratings, "y", ["service"], ["s", "d"], "gaussian"),
    "insteval-logistic": (high_ratings, "high", ["service"], ["s", "d"], "bernoulli"),
    "million-50": (partial(tall, 50), "y", SLOPES, ["g"], "bernoulli"),
    "million-1000": (partial(tall, 1000), "y", SLOPES, ["g"], "bernoulli"),
}


def of_ours(name):
    data, response, slopes, groups, family = CASES[name]
    formula = f"{response} ~ {' + '.join([*slopes, *(f'(1 | {group})' for group in groups)])}"
    return warm_fits(formula, data(), {"family": family}, MOST_FITS), peak_mb()


def of_gpboost(name):
    import gpboost

    data, response, slopes, groups, family = CASES[name]
    likelihood = {"bernoulli": "bernoulli_logit"}.get(family, family)

    def seconds(rows):
        X = np.column_stack([np.ones(len(rows)), rows[slopes]])
        levels, y = rows[groups].to_numpy(), rows[response].to_numpy(float)
        start = time.perf_counter()
        gpboost.GPModel(group_data=levels, likelihood=likelihood).fit(y=y, X=X)
        return time.perf_counter() - start

    rows, times = data(), []
    seconds(rows[:2000])
    while wants_more(times, MOST_FITS):
        times.append(seconds(rows))
    return np.median(times)


def in_a_fresh_process(function, name):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, name).result()


if __name__ == "__main__":
    print_header(["case", "bayesglm (s)", "worst ESS", "sampler", "peak MB", "GPBoost (s)", "ratio"])
    for name in sys.argv[1:] or CASES:
        (ours, peak), theirs = in_a_fresh_process(of_ours, name), in_a_fresh_process(of_gpboost, name)
        cells = [f"{ours.seconds:.1f}", f"{ours.ess:,.0f}", ours.sampler + ours.warning, f"{peak:,}"]
        print_row([name, *cells, f"{theirs:.1f}", f"{ours.seconds / theirs:.1f}"])
