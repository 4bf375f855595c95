"""Logistic regression on a million rows: time and memory, and the kernel beside its bare arithmetic."""

import time
import tracemalloc

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor

import bayesglm as bg
from bayesglm.compute.threads import numerics, parallel_map

from .cases import logistic_data


def seconds(function, runs=7):
    """The median. The first runs are slower, while the process is still taking memory from the system."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return np.median(times), result


def model(data):
    return bg.Model("y ~ .", data, family="bernoulli")


def classical(data):
    X, y = data.drop(columns="y").to_numpy(), data.y.to_numpy()
    ours, mle = seconds(lambda: model(data).mle())
    print(f"mle(), frame to estimate: {ours:.2f} s")
    glum = GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=1e-8)
    peers = {
        "statsmodels GLM": (lambda: sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit().params[1:], 1),
        "statsmodels Logit": (lambda: sm.Logit(y, sm.add_constant(X)).fit(disp=False).params[1:], 7),
        "glum": (lambda: glum.fit(X, y).coef_, 7),
    }
    for name, (function, runs) in peers.items():
        theirs, coef = seconds(function, runs)
        print(
            f"{name}: {theirs:.2f} s, {theirs / ours:.2f}× ours; slopes within {np.abs(coef - mle.coef[1:]).max():.0e}"
        )


def posterior(data):
    small = seconds(lambda: model(data[:100_000]).fit(seed=1, progress=False))[0]
    large, fit = seconds(lambda: model(data).fit(seed=1, progress=False), runs=1)
    print(f"fit(): {small:.2f} s on 100,000 rows, {large:.1f} s on 1,000,000 ({large / small:.1f}×)", end="; ")
    print(f"least ESS {fit.summary().ess_bulk.min():,.0f}")
    tracemalloc.start()
    model(data).fit(seed=1, progress=False)
    print(f"peak allocation by Model and fit(): {tracemalloc.get_traced_memory()[1] / (8 * data.size):.2f}× the design")
    tracemalloc.stop()


@numerics()
def kernel(data):
    spec = model(data[:100_000])._spec
    gamma = spec.estimate.gamma + np.random.default_rng(0).normal(size=(1024, spec.likelihood.size))

    def bare(block):
        for top in range(0, len(block), 512):
            for left in range(0, len(gamma), 64):
                eta = gamma[left : left + 64] @ block.X[top : top + 512].T
                np.exp(eta, out=eta)

    ours = seconds(lambda: spec.likelihood.value(gamma, np.ones((len(gamma), 0))))[0]
    floor = seconds(lambda: list(parallel_map(bare, spec.basis.rows.gather(""))))[0]
    print(f"kernel: {ours / 1024e5 * 1e9:.2f} ns a row and draw, {ours / floor:.2f}× a bare matrix product and exp")


if __name__ == "__main__":
    million = logistic_data(1_000_000, 30)
    for part in (classical, posterior, kernel):
        part(million)
