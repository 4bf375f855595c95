"""The time of a whole posterior beside that of R's point estimates.

Usage: python -m benchmarks.point_estimates [CASE ...]. R's packages run if the Rscript on PATH has them.

The method:

- Every contender has the same rows and formula, its default settings, a fresh process and the whole machine.
- The clock is the wall's. It runs from a frame in memory to the result: `Model(...).fit()`, or the one call that the
  case names. R's time counts whether or not it warns about convergence.
- A time is the median of five fits, or of as many as begin within ten seconds.
- Fits are warm. R first fits a small model. We first fit the case itself, and discard that fit unless it took over
  a minute, beside which a cold start is slight.
- Only the faster R package matters, so the second is stopped once a fit has outlasted the first one's time, or one
  second if that is longer. The table shows that as "> limit".
- The ratio is our time over the faster package's, which counts as at least 0.1 s.
- The worst ESS is the least, bulk or tail, in `summary()` of any timed fit. Any `SamplingWarning` is shown.
- Peak memory is that of our whole process, imports included.
"""

import multiprocessing
import select
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from .estimate_cases import CASES, ORDINARY
from .memory import peak_mb
from .timing import print_header, print_row, wants_more, warm_fits

HEADER = ["case", "rows", "bayesglm (s)", "worst ESS", "sampler", "peak MB", "R (s)", "ratio"]
MOST_FITS = 5
LEAST_R_SECONDS = 0.1
SHORTEST_LIMIT, LONGEST_LIMIT = 1, 3600  # seconds for one of R's fits


def our_fits(formula, data, options):
    return warm_fits(formula, data, options, MOST_FITS), peak_mb()


@cache
def has_r_package(package):
    command = ["Rscript", "-e", f"find.package('{package}')"]
    return bool(shutil.which("Rscript")) and not subprocess.run(command, capture_output=True).returncode


def r_seconds(package, case, csv, limit):
    """The median time, which is infinite if the first fit outlasts the limit."""
    command = ["Rscript", Path(__file__).with_suffix(".R"), package, csv, case.r_calls[package]]
    times = []
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0) as r,
    ):

        def answer():
            if line := r.stdout.readline():
                return line
            log.seek(0)
            raise RuntimeError(f"{package} failed:\n{log.read()}")

        try:
            answer()
            while wants_more(times, MOST_FITS):
                r.stdin.write(b"\n")
                if not select.select([r.stdout], [], [], limit)[0]:
                    break
                times.append(float(answer()))
        finally:
            r.kill()
    return np.median(times) if times else np.inf


def r_times(case, data):
    """The faster package's seconds, and each one's as text."""
    best, shown = np.inf, []
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(csv := Path(folder) / "rows.csv", index=False)
        for package in filter(has_r_package, case.r_calls):
            limit = np.clip(best, SHORTEST_LIMIT, LONGEST_LIMIT)
            seconds = r_seconds(package, case, csv, limit)
            shown.append(f"{package} {seconds:.2f}" if np.isfinite(seconds) else f"{package} > {limit:.2f}")
            best = min(best, seconds)
    return best, ", ".join(shown)


def measure(name, case):
    data = case.data()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        ours, peak = pool.submit(our_fits, case.formula, data, case.options).result()
    best, shown = r_times(case, data)
    ratio = f"{ours.seconds / max(best, LEAST_R_SECONDS):.2f}" if np.isfinite(best) else ""
    of_ours = [f"{ours.seconds:.2f}", f"{ours.ess:,.0f}", ours.sampler + ours.warning, f"{peak:,}"]
    return [name, f"{len(data):,}", *of_ours, shown, ratio]


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"There is no case {', '.join(sorted(unknown))}. Choose from {', '.join(CASES)}.")
    print_header(HEADER)
    rows = {}
    for name in sys.argv[1:] or CASES:
        print_row(rows.setdefault(name, measure(name, CASES[name])))
    for kind, names in (("ordinary", ORDINARY), ("all", CASES)):
        if ratios := [float(row[-1]) for name, row in rows.items() if name in names and row[-1]]:
            print(f"{len(ratios)} cases ({kind}): median ratio {np.median(ratios):.1f}, worst {max(ratios):.1f}")
