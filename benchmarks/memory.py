"""Peak memory of the largest jobs, each in a fresh process, imports included."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import bayesglm as bg

from .cases import Case, load, logistic_data


def peak_mb():
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def loo():
    result = bg.Model("y ~ .", logistic_data(200_000, 10), family="bernoulli").fit(seed=1, progress=False).loo()
    return f"fit() and loo() on 200,000 × 10, p = {result.p:.1f}"


def insteval():
    case = Case("lme4/InstEval", "y ~ service + (1 | s) + (1 | d)", "gaussian", 0)
    table = bg.Model(case.formula, load(case)).fit(seed=1, progress=False).summary()
    return f"InstEval, least ESS {table.ess_bulk.min():,.0f}, R-hat at most {table.r_hat.max():.3f}"


def measured(job):
    start = time.perf_counter()
    return f"{job()}: {time.perf_counter() - start:.0f} s, peak {peak_mb():,} MB"


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for line in pool.map(measured, [loo, insteval]):
            print(line, flush=True)
