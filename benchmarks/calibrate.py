"""Simulation-based calibration (Talts et al., arXiv 1804.06788) of every family and fast sampler.

Parameters are drawn from the prior and data from the model, by SciPy. If the posterior is right, the true value's
rank among the draws is uniform. Usage: python -m benchmarks.calibrate [SIMULATIONS [TEXT]]
"""

import os
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import stats

from .plans import PLANS, simulation

KEPT = 99  # draws of each fit
LEVEL = 0.01  # the chance of a false alarm in a whole run


def ranks(family, sampler, count, fault=None):
    """Shaped (simulations, parameters), from 0 to KEPT. `fault` spoils the draws, to show that the test has power."""
    rng, found = np.random.default_rng(list(f"{family} {sampler}".encode())), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of separation, and of these deliberately short runs
        for _ in range(count):
            truth, draws = simulation(family, sampler, rng)
            flat = draws.reshape(-1, len(truth))
            kept = flat[:: len(flat) // KEPT][:KEPT]  # thinned, since ranks need independent draws
            found.append(((fault(kept) if fault else kept) < truth).sum(axis=0))
    return np.array(found)


def uniformity(ranks):
    """A p-value for each parameter: Neyman's smooth test, whose first terms look for shift and spread."""
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, KEPT + 1), 5, increasing=True))[0][:, 1:] * np.sqrt(KEPT + 1)
    return stats.chi2.sf(np.sum(basis[ranks].sum(axis=0) ** 2, axis=1) / len(ranks), 4)


FAULTS = {
    "draws narrowed by 25%": lambda draws: draws - 0.25 * (draws - draws.mean(axis=0)),
    "draws shifted by 0.3 sd": lambda draws: draws + 0.3 * draws.std(axis=0),
}


def _p_values_and_seconds(family, sampler, count, fault):
    start = time.perf_counter()
    return uniformity(ranks(family, sampler, count, FAULTS.get(fault))), time.perf_counter() - start


def main(count=200, only=""):
    os.environ["BAYESGLM_THREADS"] = "1"
    plans = [(*plan, int(count), None) for plan in PLANS if only in " ".join(plan)]
    plans += [("poisson", "independence", int(count), fault) for fault in FAULTS]
    clean = True
    with ProcessPoolExecutor() as pool:
        results = pool.map(_p_values_and_seconds, *zip(*plans, strict=True))
        for (family, sampler, _, fault), (p, seconds) in zip(plans, results, strict=True):
            alarm = p.min() < LEVEL / (len(plans) * len(p))
            clean &= alarm == bool(fault)
            verdict = f"{'caught' if alarm else 'MISSED'}: {fault}" if fault else "NOT UNIFORM" if alarm else "uniform"
            line = f"{family:<32} {sampler:<21} {seconds:4.0f} s, least p of {len(p)}: {p.min():<8.2g} "
            print(line + verdict, flush=True)
    return not clean


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
