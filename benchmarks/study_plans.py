"""The calibration plans of proportional hazards, unequal ratings, bounded proportions and absorbed factors."""

from dataclasses import replace
from unittest import mock

import numpy as np
from scipy import special, stats
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import BSpline

import bayesglm as bg
from bayesglm.families.baseline import Baseline

PLANS = [("proportional_hazards", plan) for plan in ("plain", "strata", "tv", "competing", "frailty")]
PLANS += [("ordinal", "scale"), ("ordinal", "per_class"), ("ordered_beta", "plain"), ("poisson", "absorbed")]

ROWS, LAST = 120, 3.0
PRIOR, SMALL = bg.Normal(0.1, 0.4), bg.Normal(0, 0.3)
STATED = {"center": False, "prior": PRIOR, "prior_intercept": PRIOR}
KNOTS, TIMES = np.linspace(0, LAST, 7), np.linspace(0, LAST, 3000)
SHAPES = np.array([np.linspace(-1.5, 1.5, 8), np.linspace(-1, 1, 8) ** 2 - 0.5])
SPLINES = BSpline(np.pad(KNOTS, 2, mode="edge"), np.eye(8), 2)(TIMES)


def draws_of(model, names, rng):
    posterior = model.fit(draws=100, chains=8, seed=rng, progress=False).idata.posterior
    return np.dstack([posterior[name].to_numpy().reshape(8, 100, -1) for name in names])


def event_times(eta, shapes, rng):
    """By inverting each row's cumulative hazard on a fine grid. `shapes` has each row's coefficients."""
    hazards = np.exp(eta[:, None] + shapes @ SHAPES) @ SPLINES.T
    cumulative = cumulative_trapezoid(hazards, TIMES, initial=0)
    return np.array([np.interp(rng.exponential(), own, TIMES, right=np.inf) for own in cumulative])


def hazards_simulation(plan, rng):
    """A model places its knots by the times, so for calibration it is handed knots that were fixed before them."""
    x, g, causes = rng.normal(size=ROWS), np.arange(ROWS) % 6, 1 + (plan == "competing")
    x = 1.0 * (x > 0) if plan == "strata" else x
    X, varies, sd = np.column_stack([np.ones(ROWS), x]), plan in ("strata", "tv"), rng.exponential(0.5)
    beta, shapes = rng.normal(0.1, 0.4, (2, causes)), rng.normal(0, 0.3, (causes, 2, 1 + varies))
    eta = X @ beta + (plan == "frailty") * sd * rng.normal(size=(6, 1))[g]
    times = [event_times(eta[:, k], X[:, : 1 + varies] @ shapes[k].T, rng) for k in range(causes)]
    times = np.array([rng.uniform(0.5, LAST, ROWS), *times])
    data = {"time": times.min(axis=0), "cause": times.argmin(axis=0), "x": x.astype(int) if plan == "strata" else x}
    if np.bincount(data["cause"], minlength=causes + 1).min() < 1 or (plan == "strata" and data["cause"].sum() < 36):
        return hazards_simulation(plan, rng)  # Each label must occur, and few events give fewer coefficients.

    right = {"strata": "strata(x)", "tv": "tv(x)", "frailty": "x + (1 | g)"}.get(plan, "x")
    names = [f"baseline_{k + 1}_{j + 1}" if causes > 1 else f"baseline_{j + 1}" for k in range(causes) for j in (0, 1)]
    options = STATED | {"prior_group": bg.Exponential(2) if plan == "frailty" else None}
    if varies:
        options["prior"] = {"x": PRIOR} | {f"{name}[x]": SMALL for name in names}
        options["prior_intercept"] = {"mu": PRIOR} | dict.fromkeys(names, SMALL)
    else:
        options["prior_aux"] = dict.fromkeys(names, bg.LogNormal(0, 0.3))
    baseline = Baseline(tuple(KNOTS), tuple(map(tuple, SHAPES)))
    with mock.patch("bayesglm.design.lifetimes.learn_baseline", return_value=baseline):
        model = bg.Model(f"Surv(time, cause, censored=0) ~ {right}", data | {"g": g}, family=PLANS[0][0], **options)
    truth = [*beta.ravel(), *(shapes if varies else np.exp(shapes)).ravel(), *[sd] * (plan == "frailty")]
    return np.array(truth), draws_of(model, ["beta", *names * (not varies), *["sd_g"] * (plan == "frailty")], rng)


def ratings_simulation(plan, rng):
    """Three classes. Where lines cross, the lower cutpoint stays, as it does if it splits the rows more evenly."""
    x, slopes = stats.zscore(rng.normal(size=ROWS // 2)), rng.normal(0.1, 0.4, 2)
    cutpoints = special.logit(np.sort(rng.random(2)))
    if plan == "scale":
        lower, upper = (cutpoints[:, None] - slopes[0] * x) / np.exp(slopes[1] * x)
    else:
        lower, upper = cutpoints[:, None] - slopes[:, None] * x
        upper = lower + (upper - lower + np.hypot(upper - lower, 2e-3)) / 2
    latent = rng.logistic(size=len(x))
    y = 1 * (latent > lower) + (latent > upper)
    if len(set(y)) < 2 or (plan == "per_class" and abs(np.mean(y < 1) - 0.5) > abs(np.mean(y < 2) - 0.5) - 1e-9):
        return ratings_simulation(plan, rng)
    response = "C(y, levels=[0, 1, 2])"
    formula = [f"{response} ~ x", "scale ~ x"] if plan == "scale" else f"{response} ~ per_class(x)"
    prior = {"x": PRIOR} | ({"scale[x]": PRIOR} if plan == "scale" else {})
    model = bg.Model(formula, {"y": y, "x": x}, family="ordinal", prior=prior)
    return np.append(slopes, cutpoints), draws_of(model, ["beta", "cutpoint"], rng)


def proportions_simulation(rng):
    """The shares of 0, between and 1 have their default prior."""
    x, beta, shape = rng.normal(size=ROWS // 2), rng.normal(0.1, 0.4, 2), rng.lognormal(1.5, 0.4)
    zero, between, one = rng.dirichlet(np.ones(3))
    eta = beta[0] + beta[1] * x
    kind = np.searchsorted(special.logit([zero, zero + between]), eta + rng.logistic(size=len(x)))
    y = np.choose(kind, [0, rng.beta(shape * special.expit(eta), shape * special.expit(-eta)), 1])
    if not np.ptp(y):
        return proportions_simulation(rng)
    model = bg.Model("y ~ x", {"y": y, "x": x}, family="ordered_beta", prior_aux=bg.LogNormal(1.5, 0.4), **STATED)
    return np.array([*beta, shape, zero, one / (1 - zero)]), draws_of(model, ["beta", "shape", "zero", "one"], rng)


def absorbed_simulation(rng):
    """The levels' prior would be scaled by the response, so it is replaced by a fixed one."""
    g, x = np.arange(1200) % 600, np.repeat([-1.0, 1.0], 600)
    beta, effects = rng.normal(0.1, 0.4, 2), rng.normal(size=600)
    data = {"y": rng.poisson(np.exp(beta[0] + beta[1] * x + effects[g])), "x": x, "g": g}
    with mock.patch("bayesglm.terms.requested.Request.named", []):
        model = bg.Model("y ~ x + C(g)", data, family="poisson", **STATED | {"prior": {"x": PRIOR}})
    layout = model._spec.layout
    model._stated = replace(model._spec, layout=replace(layout, penalised=(replace(layout.penalised[0], sd=1.0),)))
    return np.append(beta, effects[:2]), draws_of(model, ["beta", "level_effect"], rng)[..., :4]


def simulation(family, plan, rng):
    if family == "proportional_hazards":
        return hazards_simulation(plan, rng)
    if family == "ordinal":
        return ratings_simulation(plan, rng)
    return proportions_simulation(rng) if family == "ordered_beta" else absorbed_simulation(rng)
