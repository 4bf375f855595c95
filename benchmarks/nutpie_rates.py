"""Effective draws per second beside those of nutpie on our own PyMC model.

Usage: python -m benchmarks.nutpie_rates [CASE ...], with any case of `benchmarks.point_estimates`. The method:

- A rate is the least ESS, bulk or tail, of the parameters that `summary()` shows, over the wall's time.
- Our time is that of a warm default fit, from the frame.
- nutpie samples `to_pymc()` once, with its default warm-up and a chain of 500 draws on each of two cores. Its
  compilation is not counted. It is stopped after a minute, and the ratio is then a floor: it is credited with
  independent draws.
"""

import sys
import time
import warnings

import numpy as np
import nutpie
from arviz_stats.base import array_stats

import bayesglm as bg

from .estimate_cases import CASES, ORDINARY
from .timing import print_header, print_row, warm_fits

CHAINS, DRAWS, PATIENCE = 2, 500, 60


def least_ess(model, posterior):
    layout = model._spec.layout
    watched = layout.watched(layout.read(posterior))
    ess = [array_stats.ess(watched, chain_axis=0, draw_axis=1, **how) for how in ({}, {"method": "tail", "prob": 0.05})]
    return np.min(ess)


def of_nutpie(case, data):
    """Its least ESS, which is None if it was stopped, and its seconds."""
    model = bg.Model(case.formula, data, **case.options)
    compiled = nutpie.compile_pymc_model(model.to_pymc())
    start = time.perf_counter()
    running = nutpie.sample(compiled, draws=DRAWS, chains=CHAINS, seed=1, progress_bar=False, blocking=False)
    try:
        trace = running.wait(timeout=PATIENCE)
    except TimeoutError:
        running.cancel()
        return None, PATIENCE
    seconds = time.perf_counter() - start
    return least_ess(model, trace.posterior.to_dataset()), seconds


def measure(name):
    case, data = CASES[name], CASES[name].data()
    ours = warm_fits(case.formula, data, case.options, most=2)
    ess, seconds = of_nutpie(case, data)
    ratio = ours.ess / ours.seconds * seconds / (ess or CHAINS * DRAWS)
    theirs = [f"{ess:,.0f} in {seconds:.1f} s", f"{ratio:.1f}"] if ess else [f"over {seconds} s", f"> {ratio:.1f}"]
    return [name, f"{ours.ess:,.0f} in {ours.seconds:.2f} s{ours.warning}", *theirs]


if __name__ == "__main__":
    warnings.simplefilter("ignore", bg.DataWarning)
    print_header(["case", "bayesglm: worst ESS", "nutpie", "ratio of ESS per second"])
    for name in sys.argv[1:] or ORDINARY:
        print_row(measure(name))
