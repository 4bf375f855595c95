"""One contender fitting one case again and again, in a process of its own.

Usage: python -m benchmarks.contenders NAME FOLDER. Each fit writes its draws of the standardised coefficients,
the intercept first, and prints its seconds. All use four chains of 1,000 draws on every core, and the same priors.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path

import numpy as np


def bayesglm(job, seed):
    import bayesglm as bg

    case = job["case"]
    priors = {
        "prior": {term: bg.Normal(0, job["slope_sd"] / sd) for term, sd in zip(job["terms"], job["sds"], strict=True)},
        "prior_intercept": bg.Normal(*job["intercept"]),
        "prior_aux": bg.Exponential(1) if case["family"] in ("gaussian", "negative_binomial") else None,
    }
    fit = bg.Model(case["formula"], job["raw"], family=case["family"], **priors).fit(seed=seed, progress=False)
    beta = fit.idata.posterior["beta"].to_numpy()
    return beta.reshape(*beta.shape[:3], -1) * np.append(1, job["sds"])[:, None]


def bambi(job, seed):
    import bambi as bmb

    data, family = job["standard"], job["case"]["family"].replace("_", "")
    slopes = [name for name in data if name.startswith("z")]
    priors = {name: bmb.Prior("Normal", mu=0, sigma=job["slope_sd"]) for name in slopes}
    priors["Intercept"] = bmb.Prior("Normal", mu=job["intercept"][0], sigma=job["intercept"][1])
    if aux := {"gaussian": "sigma", "negativebinomial": "alpha"}.get(family):
        priors[aux] = bmb.Prior("Exponential", lam=1)
    if family == "categorical":
        data = data.astype({"y": "category"})
    model = bmb.Model("y ~ " + " + ".join(slopes), data, family=family, priors=priors)
    options = {"nuts": {"adaptation": "low_rank"}, "progressbar": False, "random_seed": seed}
    posterior = model.fit(draws=1000, tune=400, chains=4, inference_method="nutpie", **options).posterior
    return np.stack([posterior[name].to_numpy().reshape(4, 1000, -1) for name in ["Intercept", *slopes]], axis=2)


def pymc(job, seed):
    import pymc as pm

    X, y, family = job["standard"].filter(like="z").to_numpy(), job["standard"].y.to_numpy(), job["case"]["family"]
    k = y.max() if family == "categorical" else 1
    with pm.Model():
        intercept = pm.Normal("intercept", *job["intercept"], shape=(1, k))
        slopes = pm.Normal("slopes", 0, job["slope_sd"], shape=(X.shape[1], k))
        eta = intercept + X @ slopes if k > 1 else intercept[0, 0] + X @ slopes[:, 0]
        if family == "categorical":
            pm.Categorical("y", logit_p=pm.math.concatenate([np.zeros((len(y), 1)), eta], axis=1), observed=y)
        elif family == "gaussian":
            pm.Normal("y", eta, pm.Exponential("aux", 1), observed=y)
        elif family == "negative_binomial":
            pm.NegativeBinomial("y", mu=eta.exp(), alpha=pm.Exponential("aux", 1), observed=y)
        elif family == "poisson":
            pm.Poisson("y", eta.exp(), observed=y)
        else:
            pm.Bernoulli("y", logit_p=eta, observed=y)
        trace = pm.sample(chains=4, cores=2, nuts_sampler="pymc", random_seed=seed, progressbar=False)
    return np.concatenate([trace.posterior["intercept"], trace.posterior["slopes"]], axis=2)


def main(name, folder):
    warnings.simplefilter("ignore")
    job = pickle.loads((folder / "job.pickle").read_bytes())
    for seed in range(1, 100):
        start = time.perf_counter()
        draws = globals()[name](job, seed)
        seconds = time.perf_counter() - start
        np.save(folder / f"{name}-{seed}.npy", draws)
        print("seconds", seconds, flush=True)
        if not sys.stdin.readline():
            break


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
