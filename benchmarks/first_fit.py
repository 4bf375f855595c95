"""The wait for the compiler: the first fit after installing, and the first fit in a later process.

Usage: python -m benchmarks.first_fit. Each case begins with an empty cache of compiled code. The clock runs from a
frame in memory to the fit, so it counts whatever the fit itself imports.
"""

import os
import subprocess
import sys
import tempfile

from .estimate_cases import CASES
from .timing import one_fit, print_header, print_row

NAMES = ["articles-zip", "schools", "contraception"]  # plain; with groups that integrate out; with groups that do not


def in_a_new_process(name, cache):
    command = [sys.executable, "-m", "benchmarks.first_fit", name]
    return subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, text=True).strip()


if __name__ == "__main__":
    if sys.argv[1:]:
        case = CASES[sys.argv[1]]
        print(f"{one_fit(case.formula, case.data(), case.options, seed=1).seconds:.1f}")
    else:
        print_header(["case", "after installing (s)", "in a later process (s)"])
        for name in NAMES:
            with tempfile.TemporaryDirectory() as cache:
                print_row([name, in_a_new_process(name, cache), in_a_new_process(name, cache)])
