"""The plans of `calibrate.py`. Each draws parameters from its prior and data from its model, and fits them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special, stats

import bayesglm as bg
from bayesglm.design.thin_plate import ThinPlate
from bayesglm.samplers.subsampled import LEAST_ROWS

from . import dependence_plans, laws, study_plans

ROWS = 25

# For each family: its link, and SciPy's distribution given the linear predictor and the extra parameter.
LAWS = {
    "gaussian": ("identity", stats.norm),
    "lognormal": ("identity", lambda eta, aux: stats.lognorm(aux, scale=np.exp(eta))),
    "bernoulli": ("logit", lambda eta, aux: stats.bernoulli(special.expit(eta))),
    "binomial": ("probit", lambda eta, aux: stats.binom(5, special.ndtr(eta))),
    "poisson": ("log", lambda eta, aux: stats.poisson(np.exp(eta))),
    "negative_binomial": ("log", lambda eta, aux: stats.nbinom(aux, aux / (aux + np.exp(eta)))),
    "gamma": ("log", lambda eta, aux: stats.gamma(aux, scale=np.exp(eta) / aux)),
    "inverse_gaussian": ("log", lambda eta, aux: stats.invgauss(np.exp(eta) / aux, scale=aux)),
    "categorical": ("softmax", None),
}
PLANS = [(family, sampler) for family in LAWS for sampler in ("independence", "hmc")]
PLANS += [(family, sampler) for family in ("gaussian", "lognormal") for sampler in ("direct", "gibbs")]


GROUP_PLANS = [("gaussian", "groups"), ("bernoulli", "groups"), ("categorical", "groups")]
SPIKE_PLANS = [("gaussian", "spikes"), ("bernoulli", "spikes"), ("gaussian", "vague groups")]
ONE_GROUP_PLANS = [(family, "one group") for family in ("binomial", "negative_binomial", "gamma", "categorical")]
ONE_GROUP_PLANS += [(family, "tiny levels") for family in ("bernoulli", "poisson")]
PLANS += GROUP_PLANS + SPIKE_PLANS + ONE_GROUP_PLANS
PLANS += [("poisson", "nested"), ("bernoulli", "crossed"), ("gaussian", "crossed"), ("gamma", "saturated")]
PLANS += [(family, "subsampled") for family in ("bernoulli", "poisson", "negative_binomial", "gamma", "categorical")]
PLANS += [(family, "subsampled groups") for family in ("bernoulli", "negative_binomial")]
PLANS += [(family, "constants") for family in laws.LAWS if family not in LAWS]
PLANS += [(family, "two formulas") for family in ("gaussian", "zero_inflated_poisson", "hurdle_gamma")]
PLANS += [("ordinal", "cutpoints"), ("ordinal", "cutpoints and groups")]
PLANS += [("gaussian", "censored"), ("negative_binomial", "truncated"), ("weibull", "delayed entry")]
PLANS += [("gaussian", "known errors")]
PLANS += [(family, term) for family in ("gaussian", "bernoulli") for term in ("smooth", "ridge", "horseshoe")]
PLANS += [("negative_binomial", "horseshoe")]
PLANS += [(family, "horseshoe by gibbs") for family in ("gaussian", "bernoulli", "negative_binomial")]
PLANS += dependence_plans.PLANS + study_plans.PLANS


def predictors(family):
    return 2 if family == "categorical" else 1


def responses(family, eta, aux, rng):
    """From linear predictors shaped (rows, predictors). None if a class is absent, so that the caller starts again.

    Choosing by the data alone leaves the ranks uniform.
    """
    if law := LAWS[family][1]:
        return law(eta[:, 0], aux).rvs(random_state=rng)
    y = np.argmax(np.column_stack([np.zeros(len(eta)), eta]) + rng.gumbel(size=(len(eta), 3)), axis=1)
    return y if len(set(y)) == 3 else None


def group_simulation(family, rng):
    """Five levels of very unequal size, with correlated slopes and sds that are often near zero: a funnel."""
    g = np.repeat(np.arange(5), [1, 2, 5, 12, 30])
    x, sigma, k = rng.normal(size=len(g)), rng.lognormal(0, 0.5), predictors(family)
    beta, sds = rng.normal(0.3, 0.8, (2, k)), rng.exponential(0.7, (2, k))
    rhos = 2 * rng.beta(2, 2, k) - 1  # LKJ(2) for two terms
    effects = np.dstack([rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 5) for rho in rhos]) * sds
    eta = beta[0] + effects[g, 0] + (beta[1] + effects[g, 1]) * x[:, None]
    if (y := responses(family, eta, sigma, rng)) is None:
        return group_simulation(family, rng)
    data = pd.DataFrame({"y": y, "x": x, "g": g})
    prior, noisy = bg.Normal(0.3, 0.8), family == "gaussian"
    options = {"prior": prior, "prior_intercept": prior, "center": False, "prior_group": bg.Exponential(1 / 0.7)}
    model = bg.Model(
        "y ~ x + (x | g)", data, family=family, prior_aux=bg.LogNormal(0, 0.5) if noisy else None, **options
    )
    posterior = model.fit(draws=75, chains=8, seed=rng, progress=False).idata.posterior
    names = ["beta", "sd_g", "cor_g", "r_g", *["sigma"] * noisy]
    truth = np.concatenate([beta.ravel(), sds.ravel(), rhos, effects.ravel(), [sigma] * noisy])
    return truth, np.dstack([posterior[name].to_numpy().reshape(8, 75, -1) for name in names])


def intercepts_simulation(family, rng, sizes, typical_sd, sampler="auto"):
    """An intercept for each level. The first and last levels' effects are ranked."""
    g, k, name = np.repeat(np.arange(len(sizes)), sizes), predictors(family), bg.families.FAMILIES[family].aux_name
    x, aux = rng.normal(size=len(g)), rng.lognormal(0.5, 0.5)
    beta, sds = rng.normal(0.3, 0.8, (2, k)), rng.gamma(2, typical_sd / 2, k)
    effects = sds * rng.normal(size=(len(sizes), k))
    if (y := responses(family, beta[0] + effects[g] + beta[1] * x[:, None], aux, rng)) is None:
        return intercepts_simulation(family, rng, sizes, typical_sd, sampler)
    prior, data = bg.Normal(0.3, 0.8), pd.DataFrame({"y": y, "x": x, "g": g, "m": 5})
    options = {"prior": prior, "prior_intercept": prior, "center": False, "prior_group": bg.Gamma(2, 2 / typical_sd)}
    options |= {"prior_aux": bg.LogNormal(0.5, 0.5) if name else None, "trials": "m" if family == "binomial" else None}
    model = bg.Model("y ~ x + (1 | g)", data, family=family, link=LAWS[family][0], **options)
    posterior = model.fit(draws=100, chains=8, sampler=sampler, seed=rng, progress=False).idata.posterior
    draws = [posterior["beta"], posterior["sd_g"], posterior["r_g"][:, :, [0, -1]], *[posterior.get(name)] * bool(name)]
    truth = np.concatenate([beta.ravel(), sds, effects[[0, -1]].ravel(), [aux] * bool(name)])
    return truth, np.dstack([each.to_numpy().reshape(8, 100, -1) for each in draws])


def two_group_simulation(family, nested, rng):
    """140 levels within 10; or 330 crossed with 310, which is enough for the incomplete factor."""
    inner = np.arange(280) % 140 if nested else np.arange(1000) % 330
    outer = inner % 10 if nested else rng.permutation(np.arange(1000) % 310)
    intercept, sds, sigma = rng.normal(0.3, 0.8), rng.exponential(0.7, 2), rng.lognormal(0, 0.5)
    a, b = (sd * rng.normal(size=codes.max() + 1) for sd, codes in zip(sds, (inner, outer), strict=True))
    y, noisy = responses(family, (intercept + a[inner] + b[outer])[:, None], sigma, rng), family == "gaussian"
    options = {"prior_intercept": bg.Normal(0.3, 0.8), "prior_group": bg.Exponential(1 / 0.7)}
    options["prior_aux"] = bg.LogNormal(0, 0.5) if noisy else None
    model = bg.Model("y ~ 1 + (1 | a) + (1 | b)", {"y": y, "a": inner, "b": outer}, family=family, **options)
    posterior = model.fit(draws=75, chains=8, seed=rng, progress=False).idata.posterior
    names = ["beta", "sd_a", "sd_b", "r_a", "r_b", *["sigma"] * noisy]
    draws = [posterior[name].to_numpy().reshape(8, 75, -1)[..., 0] for name in names]
    return np.array([intercept, *sds, a[0], b[0], *[sigma] * noisy]), np.dstack(draws)


def saturated_simulation(rng):
    """A gamma model with more columns than rows."""
    X, beta, shape = rng.normal(size=(5, 7)), rng.normal(0, 0.4, 7), rng.lognormal(1.5, 0.7)
    options = {"family": "gamma", "link": "log", "prior": bg.Normal(0, 0.4), "prior_aux": bg.LogNormal(1.5, 0.7)}
    model = bg.Model.from_arrays(X, responses("gamma", X @ beta[:, None], shape, rng), intercept=False, **options)
    posterior = model.fit(draws=75, chains=8, seed=rng, progress=False).idata.posterior
    return np.append(beta, shape), np.dstack([posterior["beta"], posterior["shape"]])


def spike_simulation(family, rng):
    """Narrow Cauchy priors, from whose tails a slope sometimes comes. A posterior may then have a mode at each."""
    X, beta, sigma = rng.normal(size=(ROWS, 2)), 0.03 * rng.standard_cauchy(2), rng.lognormal(-0.5, 0.5)
    y, noisy = responses(family, X @ beta[:, None], sigma, rng), family == "gaussian"
    options = {"prior": bg.Cauchy(0, 0.03), "prior_aux": bg.LogNormal(-0.5, 0.5) if noisy else None}
    model = bg.Model.from_arrays(X, y, intercept=False, family=family, **options)
    posterior = model.fit(draws=150, chains=8, seed=rng, progress=False).idata.posterior
    return np.append(beta, [sigma] * noisy), np.dstack([posterior[name] for name in ["beta", *["sigma"] * noisy]])


def vague_simulation(rng):
    """A gamma prior under which the sd is often all but zero."""
    g, intercept, sd = np.repeat(np.arange(5), 5), rng.normal(0, 3), rng.gamma(0.1, 10)
    data = {"y": intercept + sd * rng.normal(size=5)[g] + rng.normal(size=len(g)), "g": g}
    options = {"prior_intercept": bg.Normal(0, 3), "prior_group": bg.Gamma(0.1, 0.1), "prior_aux": bg.Fixed(1)}
    posterior = bg.Model("y ~ 1 + (1 | g)", data, **options).fit(draws=150, chains=8, seed=rng).idata.posterior
    return np.array([intercept, sd]), np.dstack([posterior["beta"], posterior["sd_g"]])


def general_simulation(family, modelled, rng):
    """A family of `laws.py`. If `modelled`, its last parameter has a formula."""
    law, prior, x = laws.LAWS[family], bg.Normal(0.3, 0.5), rng.normal(size=2 * ROWS)
    names, beta = list(law.typical), rng.normal(0.3, 0.5, 4 if modelled else 2)
    constants = {name: PRIORS[name][1].rvs(random_state=rng) for name in (names[:-1] if modelled else names)}
    varying = {names[-1]: laws.inverse_link(names[-1], beta[2] + beta[3] * x)} if modelled else {}
    y = law.draw(rng, beta[0] + beta[1] * x, **constants, **varying)
    if not y.any() or not law.possible(y).all():  # A draw can round to an end of the support.
        return general_simulation(family, modelled, rng)
    model = bg.Model(
        ["y ~ x", *(f"{name} ~ x" for name in varying)],
        {"y": y, "x": x, "m": np.full(len(y), laws.TRIALS)},
        family=family,
        trials="m" if family == "beta_binomial" else None,
        center=False,
        prior=dict.fromkeys(["x", *(f"{name}[x]" for name in varying)], prior),
        prior_intercept=dict.fromkeys(["mu", *varying], prior),
        prior_aux={name: PRIORS[name][0] for name in constants},
    )
    posterior = model.fit(draws=150, chains=8, seed=rng, progress=False).idata.posterior
    return np.array([*beta, *constants.values()]), np.dstack([posterior[name] for name in ["beta", *constants]])


PRIORS = {
    "sigma": (bg.LogNormal(-0.5, 0.5), stats.lognorm(0.5, scale=np.exp(-0.5))),
    "shape": (bg.LogNormal(1.2, 0.5), stats.lognorm(0.5, scale=np.exp(1.2))),
    "zero": (bg.Beta(1, 2), stats.beta(1, 2)),
    "nu": (bg.Gamma(2, 0.2), stats.gamma(2, scale=5)),
    "power": (bg.Uniform(1.2, 1.8), stats.uniform(1.2, 0.6)),
}


def ordinal_simulation(grouped, rng):
    """Four classes, of which some may be empty, under the default prior of the cutpoints."""
    x, g = stats.zscore(rng.normal(size=2 * ROWS)), np.arange(2 * ROWS) % 6
    slope, cutpoints, sd = rng.normal(0.3, 0.8), special.logit(np.sort(rng.random(3))), rng.exponential(0.7) * grouped
    y = np.searchsorted(cutpoints, slope * x + sd * rng.normal(size=6)[g] + rng.logistic(size=len(x)))
    if len(set(y)) < 2:
        return ordinal_simulation(grouped, rng)
    formula = "C(y, levels=[0, 1, 2, 3]) ~ x" + " + (1 | g)" * grouped
    priors = {"prior": bg.Normal(0.3, 0.8), "prior_group": bg.Exponential(1 / 0.7) if grouped else None}
    model = bg.Model(formula, {"y": y, "x": x, "g": g}, family="ordinal", **priors)
    posterior = model.fit(draws=150, chains=8, seed=rng, progress=False).idata.posterior
    names = ["beta", "cutpoint", *["sd_g"] * grouped]
    return np.array([slope, *cutpoints, *[sd] * grouped]), np.dstack([posterior[name] for name in names])


def partial_simulation(family, how, rng):
    law, prior, x = laws.LAWS[family], bg.Normal(0.3, 0.5), rng.normal(size=3 * ROWS)
    (name,), beta = law.typical, rng.normal(0.3, 0.5, 2)
    constant = PRIORS[name][1].rvs(random_state=rng)
    entry = rng.uniform(0, 0.8, len(x))
    response, least = {
        "censored": ("censored(y, lower=0, upper=1.5)", -np.inf),
        "truncated": ("truncated(y, lower=1)", 1),
        "delayed entry": ("Surv(entry, time, event)", entry),
    }[how]
    whole = law.of(beta[0] + beta[1] * x, **{name: constant})
    y = np.maximum(whole.isf(rng.random(len(x)) * whole.sf(least - (how == "truncated"))), least)
    if how == "delayed entry":  # The chance of surviving to a late entry can underflow, but its log cannot.
        hazards = rng.exponential(size=len(x)) - whole.logsf(entry)
        y = np.exp(beta[0] + beta[1] * x) * hazards ** (1 / constant)
    end = entry + rng.exponential(1.5, len(x))
    unseen = {"censored": np.all(y <= 0) or np.all(y >= 1.5), "delayed entry": np.any(y <= entry) or np.all(y >= end)}
    if unseen.get(how):  # These data are refused. A time can also round to its entry.
        return partial_simulation(family, how, rng)
    data = {"y": y, "x": x, "entry": entry, "time": np.minimum(y, end), "event": y < end}
    options = {"prior": prior, "prior_intercept": prior, "center": False, "prior_aux": PRIORS[name][0]}
    if how == "delayed entry":
        options["subject"] = False
    fit = bg.Model(f"{response} ~ x", data, family=family, **options).fit(draws=150, chains=8, seed=rng, progress=False)
    return np.append(beta, constant), np.dstack([fit.idata.posterior["beta"], fit.idata.posterior[name]])


def meta_simulation(rng):
    errors, mean, sd = np.geomspace(0.1, 2, 7), rng.normal(0.3, 0.8), rng.exponential(0.7)
    effects = sd * rng.normal(size=7)
    data = {"y": mean + effects + errors * rng.normal(size=7), "s": errors, "g": np.arange(7)}
    priors = {"prior_intercept": bg.Normal(0.3, 0.8), "prior_group": bg.Exponential(1 / 0.7)}
    posterior = bg.Model("y ~ 1 + (1 | g)", data, se="s", **priors).fit(draws=150, chains=8, seed=rng).idata.posterior
    return np.array([mean, sd, effects[0]]), np.dstack(
        [posterior["beta"], posterior["sd_g"], posterior["r_g"][:, :, 0]]
    )


def smooth_simulation(family, rng):
    """The basis is the package's own, and the curve's value at three rows is ranked."""
    x, intercept, sd, sigma = (
        rng.uniform(size=2 * ROWS),
        rng.normal(0.3, 0.8),
        rng.exponential(0.7),
        rng.lognormal(0, 0.5),
    )
    basis = (
        ThinPlate.on(np.sort(x)[:, None], 7, None).standardised(x[:, None], np.ones(len(x)), True).columns(x[:, None])
    )
    curve, noisy = basis @ rng.normal(0, [2.5] + [sd] * 5), family == "gaussian"
    y = responses(family, (intercept + curve)[:, None], sigma, rng)
    options = {"prior_intercept": bg.Normal(0.3, 0.8), "prior_group": bg.Exponential(1 / 0.7)}
    model = bg.Model("y ~ s(x, k=7)", {"y": y, "x": x}, family=family, **options, **noise_prior(family))
    model = with_link_scale_of_one(model)
    fit = model.fit(draws=150, chains=8, seed=rng, progress=False)
    draws = [
        fit.predict_draws(kind="linear")[..., :3],
        *(fit.idata.posterior[name] for name in ["sd_s(x)", *["sigma"] * noisy]),
    ]
    return np.array([*(intercept + curve[:3]), sd, *[sigma] * noisy]), np.dstack(draws)


def noise_prior(family):
    return {"prior_aux": bg.LogNormal(0, 0.5)} if bg.families.FAMILIES[family].aux_name else {}


def with_link_scale_of_one(model):
    """Calibration needs priors that do not depend on the response, as a Gaussian's link scale does."""
    spec = model._spec
    penalised = tuple(replace(term, unit=1.0) for term in spec.layout.penalised)
    model._stated = replace(spec, layout=replace(spec.layout, penalised=penalised))
    return model


def shrinkage_simulation(family, sparse, sampler, rng):
    """12 rows and 15 correlated columns. The priors that would depend on the response are replaced by fixed ones."""
    X = stats.zscore(rng.normal(size=(12, 15)) + rng.normal(size=(12, 1)), ddof=1)
    tau, slab = 0.1 * abs(rng.standard_cauchy()), np.sqrt(stats.invgamma.rvs(2, scale=8, random_state=rng))
    sds = ((tau * rng.standard_cauchy(15)) ** -2 + slab**-2) ** -0.5 if sparse else tau
    intercept, slopes, aux = rng.normal(0.3, 0.8), sds * rng.normal(size=15), rng.lognormal(0, 0.5)
    eta = intercept + X @ slopes
    if family == "negative_binomial" and eta.max() > 25:  # too large a count to draw, which is rare enough to ignore
        return shrinkage_simulation(family, sparse, sampler, rng)
    options = {"prior": bg.Horseshoe() if sparse else bg.Ridge(), "prior_intercept": bg.Normal(0.3, 0.8)}
    model = bg.Model.from_arrays(
        X, responses(family, eta[:, None], aux, rng), family=family, **options, **noise_prior(family)
    )
    spec, scale = model._spec, np.append(1, np.full(15, model._spec.null.link_scale))
    common = spec.layout.common
    common = replace(
        common, unit=common.unit / scale, to_beta=common.to_beta / scale, from_beta=common.from_beta * scale[:, None]
    )
    common = replace(common, column_priors=(common.column_priors[0], *(bg.Normal(0, unit) for unit in common.unit[1:])))
    shrinkage = replace(spec.layout.shrinkage, common=common, global_prior=bg.HalfCauchy(0.1))
    model._stated = replace(spec, layout=replace(spec.layout, common=common, shrinkage=shrinkage))
    posterior, name = (
        model.fit(draws=60, chains=8, sampler=sampler, seed=rng, progress=False).idata.posterior,
        spec.regression.family.aux_name,
    )
    draws = [posterior["beta"][..., :3], posterior["global_scale"], *[posterior.get(name)] * bool(name)]
    return np.array([intercept, *slopes[:2], tau, *[aux] * bool(name)]), np.dstack(draws)


def tall_column(rng):
    """As many rows as `fit()` starts to subsample at. A few hold most of the information, so the slope is skewed."""
    return 0.01 * rng.lognormal(size=LEAST_ROWS) + (np.arange(LEAST_ROWS) < 10)


def simulation(family, sampler, rng):
    """The true parameters, and the draws shaped (chains, draws, parameters)."""
    for plans in (dependence_plans, study_plans):
        if (family, sampler) in plans.PLANS:
            return plans.simulation(family, sampler, rng)
    if sampler in ("censored", "truncated", "delayed entry"):
        return partial_simulation(family, sampler, rng)
    if sampler == "smooth":
        return smooth_simulation(family, rng)
    if sampler in ("ridge", "horseshoe", "horseshoe by gibbs"):
        return shrinkage_simulation(family, sampler != "ridge", "gibbs" if "gibbs" in sampler else "auto", rng)
    if sampler == "known errors":
        return meta_simulation(rng)
    if family == "ordinal":
        return ordinal_simulation("groups" in sampler, rng)
    if sampler in ("constants", "two formulas"):
        return general_simulation(family, sampler == "two formulas", rng)
    if sampler == "groups":
        return group_simulation(family, rng)
    if sampler == "one group":
        return intercepts_simulation(family, rng, sizes=np.arange(1, 13), typical_sd=0.7)
    if sampler == "subsampled groups":
        return intercepts_simulation(family, rng, [20, 500, 1000, 1000, 2000, 500], 0.5, "subsampled")
    if sampler == "tiny levels":
        return intercepts_simulation(family, rng, np.repeat([1, 2], 25), typical_sd=5 if family == "bernoulli" else 1.5)
    if sampler in ("nested", "crossed"):
        return two_group_simulation(family, sampler == "nested", rng)
    if sampler == "saturated":
        return saturated_simulation(rng)
    if sampler == "spikes":
        return spike_simulation(family, rng)
    if sampler == "vague groups":
        return vague_simulation(rng)
    link, k = LAWS[family][0], predictors(family)
    x = tall_column(rng) if sampler == "subsampled" else rng.normal(size=ROWS) + 0.5
    heavy = sampler == "gibbs"  # which is for Student priors
    prior = bg.StudentT(4, 0.3, 0.2) if heavy else bg.Normal(0.3, 0.8)
    beta = 0.3 + prior.scale * (rng.standard_t(4, (2, k)) if heavy else rng.normal(size=(2, k)))
    aux = rng.lognormal(0.5, 0.5)
    eta = beta[0] + x[:, None] * beta[1]
    if (y := responses(family, eta, aux, rng)) is None:
        return simulation(family, sampler, rng)
    name = bg.families.FAMILIES[family].aux_name
    options = {"prior": prior, "prior_intercept": prior, "center": False}
    options |= {"prior_aux": bg.LogNormal(0.5, 0.5) if name else None, "trials": "m" if family == "binomial" else None}
    model = bg.Model("y ~ x", pd.DataFrame({"y": y, "x": x, "m": 5}), family=family, link=link, **options)
    posterior = model.fit(draws=75, chains=8, sampler=sampler, seed=rng, progress=False).idata.posterior
    draws = [posterior[variable].to_numpy().reshape(8, 75, -1) for variable in ("beta", name) if variable]
    return np.append(beta, [aux] * bool(name)), np.dstack(draws)
