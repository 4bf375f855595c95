"""Peak memory of the largest jobs, each in a fresh process, imports included."""

import multiprocessing
import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import bayesglm as bg

from .cases import Case, load, logistic_data


def peak_mb():
    """This process's own. Linux's `ru_maxrss` will not do, for a child inherits its parent's."""
    if sys.platform == "darwin":
        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return round(int(kibibytes) * 1024 / 1e6)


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
