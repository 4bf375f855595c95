"""The horseshoe's speed beside nutpie's, and both shrinkage priors' errors beside scikit-learn's.

Usage: python -m benchmarks.shrinkage [speed] [error]. The method:

- Speed is the least bulk ESS of any row of `summary()`, over the wall time from frame to draws, on 100 rows and 1,000
  columns of which five matter. Ours keeps 100 draws a chain, after a small one that loads the compiled kernel. nutpie
  samples `to_pymc()` with four chains of 500 draws after 500 of tuning, on every core, and its compilation is not
  counted.
- Error is the root mean square on held-out rows. The peers get standardised columns, and cross-validate their penalty.
  On permeability_qsar it is over five folds. On sparse truth it is against the true mean, over three data sets,
  and the horseshoe keeps 25 draws a chain, which is enough for a mean.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesglm as bg

from .estimate_cases import from_r

SLOPES = np.array([2, -1.5, 1.5, -1, 1])


def sparse(family, seed, rows=100, columns=1000):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    eta = X[:, : len(SLOPES)] @ SLOPES
    return X, eta + rng.normal(size=rows) if family == "gaussian" else (eta + rng.logistic(size=rows) > 0) * 1


def least_ess(posterior):
    names = [name for name in ("beta", "sigma", "global_scale", "slab_variance") if name in posterior]
    return array_stats.ess(np.dstack([posterior[name] for name in names]), chain_axis=0, draw_axis=1).min()


def speed(family):
    import nutpie

    bg.Model.from_arrays(*sparse(family, 0, 30, 10), family=family, prior=bg.Horseshoe()).fit(seed=1, progress=False)
    start = time.perf_counter()
    model = bg.Model.from_arrays(*sparse(family, 1), family=family, prior=bg.Horseshoe())
    ours = model.fit(draws=100, seed=1, progress=False).idata.posterior
    our_seconds, compiled = time.perf_counter() - start, nutpie.compile_pymc_model(model.to_pymc())
    start = time.perf_counter()
    trace = nutpie.sample(compiled, draws=500, tune=500, chains=4, seed=1, progress_bar=False)
    seconds, ess = np.array([our_seconds, time.perf_counter() - start]), [least_ess(ours), least_ess(trace.posterior)]
    rates = ess / seconds
    print(
        f"{family}: ESS {ess[0]:,.0f} in {seconds[0]:.1f} s; nutpie {ess[1]:,.0f} in {seconds[1]:.1f} s, with "
        f"{int(trace.sample_stats['diverging'].sum())} divergences; ratio {rates[0] / rates[1]:.1f}",
        flush=True,
    )


def predictions(prior, peer, X, y, new, draws=None):
    fit = bg.Model.from_arrays(X, y, prior=prior).fit(draws=draws, seed=1, progress=False)
    ours = fit.predict(pd.DataFrame(new).add_prefix("x"))["mean"]
    return np.array([ours, make_pipeline(StandardScaler(), peer).fit(X, y).predict(new)])


def error():
    data = from_r("modeldata", "permeability_qsar")
    y, X = (
        data.pop("permeability").to_numpy(),
        data.loc[:, data.apply(lambda c: 0.05 < c.mean() < 0.95)].to_numpy(float),
    )
    folds, peer = KFold(5, shuffle=True, random_state=1).split(X), RidgeCV(np.geomspace(0.1, 1e5, 60))
    misses = np.hstack([predictions(bg.Ridge(), peer, X[a], y[a], X[b]) - y[b] for a, b in folds])
    print(
        f"permeability_qsar, {X.shape[1]} columns: Ridge() and RidgeCV", np.sqrt(np.mean(misses**2, axis=1)), flush=True
    )
    new = sparse("gaussian", 0, rows=500)[0]
    each = [predictions(bg.Horseshoe(), LassoCV(), *sparse("gaussian", seed), new, 25) for seed in (1, 2, 3)]
    print("sparse truth: Horseshoe() and LassoCV", np.sqrt(np.mean((each - new[:, :5] @ SLOPES) ** 2, axis=(0, 2))))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    if "speed" in sys.argv or not sys.argv[1:]:
        speed("gaussian")
        speed("bernoulli")
    if "error" in sys.argv or not sys.argv[1:]:
        error()
