"""bayesglm beside Bambi, PyMC and rstanarm: effective draws per second, the first fit, and peak memory.

Usage: python -m benchmarks.speed [CASE ...]. rstanarm runs if the Rscript on PATH has it.
"""

import contextlib
import json
import os
import pickle
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from arviz_stats.base import array_stats

from .cases import CASES, prepare
from .contenders import has_parts
from .report import RESULTS, write_report

LIMIT, GROUP_LIMIT = 150, 200  # seconds for one fit
WARM_RUNS, WARM_SECONDS = 7, 10  # warm fits stop at this many, or once they have taken this long


def commands(job, folder):
    found = {n: [sys.executable, "-m", "benchmarks.contenders", n, folder] for n in ("bayesglm", "bambi", "pymc")}
    if has_parts(job):
        return {name: found[name] for name in ("bayesglm", "bambi")}
    has_it = (
        shutil.which("Rscript")
        and not subprocess.run(["Rscript", "-e", "find.package('rstanarm')"], capture_output=True).returncode
    )
    if has_it and job["case"]["family"] != "categorical":  # it has no softmax
        numbers = map(str, [*job["intercept"], job["slope_sd"], job["aux_mean"], job["bars"]])
        found["rstanarm"] = ["Rscript", Path(__file__).with_name("rstanarm.R"), folder, job["case"]["family"], *numbers]
    return found


def memory(process):
    """Of a process and its children, with shared pages counted once."""
    with contextlib.suppress(psutil.Error):
        children = process.children(recursive=True)
        return sum(p.memory_full_info().pss for p in [process, *children]) if children else process.memory_info().rss
    return 0


def race(command, log, limit):
    """Seconds for the first fit with start-up; seconds for each warm fit; and the peak memory."""
    start, times, peak = time.perf_counter(), [], 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
    with psutil.Popen(command, **pipes, bufsize=0, start_new_session=True) as process:
        try:
            while len(times) <= WARM_RUNS and sum(times[1:]) < WARM_SECONDS and time.perf_counter() - start < limit:
                if not select.select([process.stdout], [], [], 0.25)[0]:
                    peak = max(peak, memory(process))
                elif not (line := process.stdout.readline()):
                    raise RuntimeError(f"{command} failed:\n{Path(log.name).read_text()[-2000:]}")
                elif line.startswith(b"seconds"):
                    times.append(float(line.split()[1]) if times else time.perf_counter() - start)
                    start, peak = time.perf_counter(), max(peak, memory(process))
                    process.stdin.write(b"\n")
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    return times, peak


def read_draws(folder, name, seed):
    if name == "rstanarm":
        return np.fromfile(folder / f"{name}-{seed}.bin").reshape(4, 1000, -1, 1)
    return np.load(folder / f"{name}-{seed}.npy")


def measure(case):
    job, rows = prepare(case), {}
    limit = GROUP_LIMIT if job["groups"] else LIMIT
    with tempfile.TemporaryDirectory() as temporary, open(Path(temporary) / "log", "w") as log:
        folder = Path(temporary)
        (folder / "job.pickle").write_bytes(pickle.dumps(job))
        job["standard"].to_csv(folder / "standard.csv", index=False)
        for name, command in commands(job, folder).items():
            times, peak = race(command, log, limit)
            rows[name] = {"peak_mb": round(peak / 1e6), "limit": limit}
            if len(times) > 1:
                runs = [read_draws(folder, name, seed + 1) for seed in range(1, len(times))]
                ess = np.array([array_stats.ess(draws, chain_axis=0, draw_axis=1).min() for draws in runs])
                shared = slice(1, 1 + len(job["terms"]) + sum(len(means) for *_, means in job["groups"]))
                ours, theirs = read_draws(folder, "bayesglm", 1)[:, :, shared], runs[0][:, :, shared]
                rows[name] |= {
                    "first": times[0],
                    "warm": np.median(times[1:]),
                    "runs": len(runs),
                    "ess_per_second": np.median(ess / times[1:]),
                    "mean_gap": np.max(np.abs(ours.mean((0, 1)) - theirs.mean((0, 1))) / ours.std((0, 1))),
                    "sd_gap": np.max(np.abs(theirs.std((0, 1)) / ours.std((0, 1)) - 1)),
                }
            print(case.source, name, {key: float(f"{value:.3g}") for key, value in rows[name].items()}, flush=True)
    return rows


if __name__ == "__main__":
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.parent.mkdir(exist_ok=True)
    for name in sys.argv[1:] or CASES:
        results[name] = measure(CASES[name])
        RESULTS.write_text(json.dumps(results))
    write_report(results)
