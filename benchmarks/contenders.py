"""One contender fitting one case again and again, in a process of its own.

Usage: python -m benchmarks.contenders NAME FOLDER. Each fit writes its draws of the standardised coefficients,
the intercept first (with groups, then their sds, sigma and correlations), and prints its seconds. All use 4,000
draws on every core, and the same priors as far as they can.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

BAMBI = {"draws": 1000, "tune": 400, "chains": 4, "inference_method": "nutpie", "progressbar": False}
BAMBI["nuts"] = {"adaptation": "low_rank"}


def has_parts(job):
    """Whether the model has cutpoints, a `zero` or a second formula. Bambi is the only peer that fits all of those."""
    return job["case"]["second"] or job["case"]["family"] in ("ordinal", "zero_inflated_poisson")


def with_variances(job, coefficients, variances):
    shaped = [np.reshape(np.asarray(draws), (*coefficients.shape[:2], -1, 1)) for draws in variances]
    return np.concatenate([coefficients, *shaped], axis=2) if job["groups"] or has_parts(job) else coefficients


def bayesglm(job, seed):
    import bayesglm as bg

    case = job["case"]
    priors = {
        "prior": {term: bg.Normal(0, job["slope_sd"] / sd) for term, sd in zip(job["terms"], job["sds"], strict=True)},
        "prior_intercept": bg.Normal(*job["intercept"]),
        "prior_aux": bg.Exponential(1 / job["aux_mean"])
        if case["family"] in ("gaussian", "negative_binomial") and not case["second"]
        else None,
    }
    fit = bg.Model(case["formula"], job["raw"], family=case["family"], **priors).fit(seed=seed, progress=False)
    posterior, count = fit.idata.posterior, len(job["terms"])
    beta, more = posterior["beta"].to_numpy(), []
    if "cutpoint" in posterior:  # The first takes the intercept's place.
        beta = np.dstack([posterior["cutpoint"][..., :1], beta, posterior["cutpoint"][..., 1:]])
    if has_parts(job):
        beta, more = beta[..., : 1 + count], [beta[..., 1 + count :], *[posterior.get("zero")] * ("zero" in posterior)]
    coefficients = beta.reshape(*beta.shape[:3], -1) * np.append(1, job["sds"])[:, None]
    names = [name for start in ("sd_", "sigma", "cor_") for name in posterior if name.startswith(start)]
    return with_variances(job, coefficients, [posterior[name] for name in names] + [m for m in more if m.size])


def bambi_with_parts(job, seed):
    import bambi as bmb

    data, (family, second) = job["standard"], (job["case"]["family"], job["case"]["second"])
    slopes = [name for name in data if name.startswith("z")]
    priors = {name: bmb.Prior("Normal", mu=0, sigma=job["slope_sd"]) for name in slopes}
    for name, _, (mean,) in job["groups"]:
        priors[f"1|{name}"] = bmb.Prior("Normal", mu=0, sigma=bmb.Prior("Exponential", lam=1 / mean))
    if family == "ordinal":  # Its cutpoints keep Bambi's prior, whose ordered means are also where it starts.
        data, family = data.assign(y=pd.Categorical(data.y, ordered=True)), "cumulative"
    else:
        priors["Intercept"] = bmb.Prior("Normal", mu=job["intercept"][0], sigma=job["intercept"][1])
    if family == "zero_inflated_poisson":
        priors["psi"] = bmb.Prior("Beta", alpha=1, beta=1)
    if second:
        priors[second] = {name: bmb.Prior("Normal", mu=0, sigma=2.5) for name in slopes}
        priors[second]["Intercept"] = bmb.Prior("Normal", mu=job["second_intercept"].loc, sigma=2.5)
    right = " + ".join(slopes)
    formula = bmb.Formula(f"y ~ {right}{job['bars']}", *[f"{second} ~ {right}"] * bool(second))
    posterior = bmb.Model(formula, data, family=family, priors=priors).fit(**BAMBI, random_seed=seed).posterior
    first = posterior["threshold"][..., 0] if family == "cumulative" else posterior["Intercept"]
    coefficients = np.stack([first, *(posterior[name] for name in slopes)], axis=2)[..., None]
    names = [name for name in posterior if name.endswith("_sigma")]
    names += [name for name in posterior if name in ("threshold", "psi") or name.startswith(f"{second}_")]
    return with_variances(job, coefficients, [posterior[name] for name in names])


def bambi(job, seed):
    import bambi as bmb

    if has_parts(job):
        return bambi_with_parts(job, seed)
    data, family = job["standard"], job["case"]["family"].replace("_", "")
    slopes = [name for name in data if name.startswith("z")]
    priors = {name: bmb.Prior("Normal", mu=0, sigma=job["slope_sd"]) for name in slopes}
    priors["Intercept"] = bmb.Prior("Normal", mu=job["intercept"][0], sigma=job["intercept"][1])
    if aux := {"gaussian": "sigma", "negativebinomial": "alpha"}.get(family):
        priors[aux] = bmb.Prior("Exponential", lam=1 / job["aux_mean"])
    if family == "categorical":
        data = data.astype({"y": "category"})
    sds = {
        f"{term}|{name}": mean
        for name, more, means in job["groups"]
        for term, mean in zip(["1", *more], means, strict=True)
    }
    priors |= {term: bmb.Prior("Normal", mu=0, sigma=bmb.Prior("Exponential", lam=1 / m)) for term, m in sds.items()}
    model = bmb.Model("y ~ " + " + ".join(slopes) + job["bars"], data, family=family, priors=priors)
    posterior = model.fit(**BAMBI, random_seed=seed).posterior
    coefficients = np.stack(
        [posterior[name].to_numpy().reshape(4, 1000, -1) for name in ["Intercept", *slopes]], axis=2
    )
    names = [f"{term}_sigma" for term in sds] + ["sigma"] * (family == "gaussian")  # it has no correlations
    return with_variances(job, coefficients, [posterior[name] for name in names])


def pymc(job, seed):
    import pymc as pm

    X, y, family = job["standard"].filter(like="z").to_numpy(), job["standard"].y.to_numpy(), job["case"]["family"]
    k = y.max() if family == "categorical" else 1
    with pm.Model():
        intercept = pm.Normal("intercept", *job["intercept"], shape=(1, k))
        slopes = pm.Normal("slopes", 0, job["slope_sd"], shape=(X.shape[1], k))
        eta = intercept + X @ slopes if k > 1 else intercept[0, 0] + X @ slopes[:, 0]
        for name, more, means in job["groups"]:
            codes, Z = job["standard"][name].to_numpy(), job["standard"].assign(one=1.0)[["one", *more]].to_numpy()
            z = pm.Normal(f"z_{name}", shape=(codes.max() + 1, len(means)))
            if more:
                spread = pm.Exponential.dist(1 / np.array(means))
                root, cor, sd = pm.LKJCholeskyCov(f"root_{name}", n=len(means), eta=2, sd_dist=spread)
                pm.Deterministic(f"sd_{name}", sd), pm.Deterministic(f"cor_{name}", cor[np.triu_indices(len(means), 1)])
                eta = eta + ((z @ root.T)[codes] * Z).sum(axis=1)
            else:
                eta = eta + (pm.Exponential(f"sd_{name}", 1 / means[0]) * z[:, 0])[codes]
        if family == "categorical":
            pm.Categorical("y", logit_p=pm.math.concatenate([np.zeros((len(y), 1)), eta], axis=1), observed=y)
        elif family == "gaussian":
            pm.Normal("y", eta, pm.Exponential("aux", 1 / job["aux_mean"]), observed=y)
        elif family == "negative_binomial":
            pm.NegativeBinomial("y", mu=eta.exp(), alpha=pm.Exponential("aux", 1), observed=y)
        elif family == "poisson":
            pm.Poisson("y", eta.exp(), observed=y)
        else:
            pm.Bernoulli("y", logit_p=eta, observed=y)
        sampler = "nutpie" if job["groups"] else "pymc"  # with groups, its diagonal metric rivals Bambi's low-rank one
        trace = pm.sample(chains=4, cores=2, nuts_sampler=sampler, random_seed=seed, progressbar=False).posterior
    names = [name for start in ("sd_", "aux", "cor_") for name in trace if name.startswith(start)]
    return with_variances(job, np.concatenate([trace["intercept"], trace["slopes"]], axis=2), [trace[n] for n in names])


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
