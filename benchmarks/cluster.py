"""Logistic regression on Parquet files that do not fit in the workers, beside a fit in memory.

Usage: python -m benchmarks.cluster [PARTITIONS]. The files take 3.2 GB of temporary disk.
"""

import sys
import tempfile
import time

import dask.dataframe as dd
import psutil
from distributed import Client, LocalCluster

import bayesglm as bg

from .cases import logistic_data
from .memory import peak_mb

PARTITIONS, ROWS, COLUMNS, IN_MEMORY = 100, 200_000, 20, 10  # the last is how many partitions pandas gets


def timed_fit(data):
    start = time.perf_counter()
    model = bg.Model("y ~ .", data, family="bernoulli")
    model.mle()
    classical = time.perf_counter() - start
    fit = model.fit(seed=1, progress=False)
    seconds = time.perf_counter() - start
    ess = fit.summary()[["ess_bulk", "ess_tail"]].min(axis=None)
    print(f"  {model.n_obs:,} rows: {seconds:.1f} s, {classical:.1f} s of it to the MLE", end="; ")
    print(f"fit() is {seconds / classical:.2f}× mle(), by the {fit.idata.posterior.sampler} sampler", end="; ")
    print(f"{seconds / model.n_obs * 1e6:.2f} µs a row; least ESS {ess:,.0f}", flush=True)
    return model, seconds / model.n_obs


def loopback_bytes():
    """Between all local processes, so that heartbeats and both directions count."""
    counters = psutil.net_io_counters(pernic=True)
    return sum(counter.bytes_sent for name, counter in counters.items() if name.startswith("lo"))


def main(partitions=PARTITIONS):
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB", "dashboard_address": None}
    with tempfile.TemporaryDirectory() as folder:
        for part in range(int(partitions)):
            logistic_data(ROWS, COLUMNS, part).to_parquet(f"{folder}/{part:04}.parquet", use_dictionary=False)
        with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
            print("Two workers of 1 GB")
            before = loopback_bytes()
            model, ours = timed_fit(dd.read_parquet(folder))
            passes = model._spec.design.frames.source.passes
            print(f"  {passes} passes; {(loopback_bytes() - before) / 1e6:.0f} MB sent")
            print(f"  peak MB: workers {list(client.run(peak_mb).values())}, client and scheduler {peak_mb()}")
        print("In memory")
        theirs = timed_fit(dd.read_parquet(folder).partitions[:IN_MEMORY].compute())[1]
    print(f"Time per row on the cluster: {ours / theirs:.2f}× that in memory")


if __name__ == "__main__":
    main(*sys.argv[1:])
