"""Regression on a million rows: time and memory, and the kernel beside its bare arithmetic.

Usage: python -m benchmarks.scale [PART ...], where a part is classical, counts, posterior, ratios or kernel.
"""

import sys
import time
import tracemalloc

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor

import bayesglm as bg
from bayesglm.compute.threads import numerics, parallel_map

from .cases import awkward_data, logistic_data


def seconds(function, runs=7):
    """The median. The first runs are slower, while the process is still taking memory from the system."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return np.median(times), result


def model(data, family="bernoulli"):
    return bg.Model("y ~ .", data, family=family)


def least_ess(fit):
    return fit.summary()[["ess_bulk", "ess_tail"]].min(axis=None)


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


def counts(data):
    """The same columns under a Poisson response."""
    X = data.drop(columns="y").to_numpy()
    data = data.assign(y=np.random.default_rng(1).poisson(np.exp(0.1 * (X - X.mean(axis=0)) @ (1 / X.std(axis=0)))))
    glum = GeneralizedLinearRegressor(family="poisson", alpha=0, gradient_tol=1e-8)
    print(f"glum, Poisson: {seconds(lambda: glum.fit(X, data.y.to_numpy()), runs=3)[0]:.2f} s")
    ratio("Poisson", data, "poisson")


def posterior(data):
    small = seconds(lambda: model(data[:100_000]).fit(seed=1, progress=False))[0]
    large, fit = seconds(lambda: model(data).fit(seed=1, progress=False))
    print(f"fit(): {small:.2f} s on 100,000 rows, {large:.1f} s on 1,000,000 ({large / small:.1f}×)", end="; ")
    print(f"least ESS {least_ess(fit):,.0f}")
    tracemalloc.start()
    model(data).fit(seed=1, progress=False)
    print(f"peak allocation by Model and fit(): {tracemalloc.get_traced_memory()[1] / (8 * data.size):.2f}× the design")
    tracemalloc.stop()


def ratio(name, data, family):
    classical = seconds(lambda: model(data, family).mle(), runs=3)[0]
    bayesian, fit = seconds(lambda: model(data, family).fit(seed=1, progress=False), runs=3)
    draws = fit.idata.posterior
    print(f"{name}: mle() {classical:.2f} s, fit() {bayesian:.2f} s, {bayesian / classical:.2f}×", end="; ")
    print(f"{draws.sampler}, {draws.chain.size * draws.draw.size:,} draws, least ESS {least_ess(fit):,.0f}", flush=True)


def ratios(data):
    """`fit()` over `mle()`, both from the frame. Rare events leave the rarest columns with one event or none."""
    ratio("logistic", data, "bernoulli")
    for name, family in (("logistic", "bernoulli"), ("Poisson", "poisson")):
        for events, level in (("", -0.5), (", rare events", -4.5)):
            ratio(f"{name}, skewed and rare columns{events}", awkward_data(len(data), 30, family, level), family)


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
    for part in (classical, counts, posterior, ratios, kernel):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(million)
