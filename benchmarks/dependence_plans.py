"""Calibration plans for dependence. Each covariance is written densely, from its definition.

The exceptions are `te()` and `gp()`, whose bases are the package's own. That of `gp()` is held as it is first made,
since one that is fitted to the responses would be no prior.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

import bayesglm as bg
from bayesglm.posterior.specification import specify

KINDS = ("ar1", "rw", "rw of order 2", "map", "pedigree", "gp", "te")
PLANS = [(family, kind) for family in ("gaussian", "poisson") for kind in KINDS]
PLANS += [("gaussian", "ar1 errors"), ("gaussian", "unstructured errors")]
ROWS, TIMES, SIDE = 30, np.array([0, 1, 2, 3, 4, 6, 7, 8, 11, 12, 13, 14, 15, 19, 20]), 4
SD_PRIOR, SIGMA_PRIOR, INTERCEPT_PRIOR = bg.Gamma(2, 4), bg.LogNormal(-0.5, 0.5), bg.Normal(1, 0.5)


def _drawn(rng, covariance):
    return rng.multivariate_normal(np.zeros(len(covariance)), covariance, method="eigh")


def _series(kind, rng):
    """Like the next two: the term, the levels' covariance, other parameters, and options."""
    gaps, t = np.abs(np.subtract.outer(TIMES, TIMES)), TIMES / 20
    low, high = np.minimum.outer(t, t), np.maximum.outer(t, t)
    if kind == "ar1":
        rho = rng.uniform(-1, 1)
        return "ar1(t)", rho**gaps, {"rho[ar1(t)]": rho}, {}
    if kind == "rw":
        return "rw(t)", 6 * (low + 1 / 20), {}, {}
    return "rw(t, order=2)", 420 * (low**2 * (3 * high - low) / 6 + low * high + 20.0**-3 / 12), {}, {}


def _map(rng):
    cells, share = np.argwhere(np.ones((SIDE, SIDE)))[: len(TIMES)], rng.random()
    adjoins = np.abs(cells[:, None] - cells).sum(axis=2) == 1
    spatial = np.linalg.pinv(np.diag(adjoins.sum(axis=1)) - adjoins)
    covariance = share * spatial / stats.gmean(np.diag(spatial)) + (1 - share) * np.eye(len(cells))
    structure = {"t": bg.Neighbours(pd.DataFrame(adjoins, TIMES, TIMES))}
    return "(1 | t)", covariance, {"share_t": share}, {"structure": structure}


def _pedigree(rng):
    parents, A = np.full((len(TIMES), 2), np.nan), np.eye(len(TIMES))
    for j in range(3, len(TIMES)):
        dam, sire = rng.integers(j, size=2)
        parents[j], A[j, :j] = TIMES[[dam, sire]], (A[dam, :j] + A[sire, :j]) / 2
        A[:j, j], A[j, j] = A[j, :j], 1 + A[dam, sire] / 2
    return "(1 | t)", A, {}, {"structure": {"t": bg.Pedigree(pd.DataFrame(np.column_stack([TIMES, parents])))}}


def _model(formula, data, family, **options):
    """Its priors do not depend on the responses, as a Gaussian's link scale would."""
    options |= {"prior_aux": SIGMA_PRIOR} if family == "gaussian" else {}
    model = bg.Model(formula, data, family=family, prior_intercept=INTERCEPT_PRIOR, **options)
    if "errors" not in options and "structure" not in options:
        spec = model._stated
        penalised = tuple(replace(term, unit=0.1) for term in spec.layout.penalised)
        model._stated = replace(spec, layout=replace(spec.layout, penalised=penalised))
    return model


def _ranked(model, truth, rng, eta=()):
    fit = model.fit(draws=150, chains=8, seed=rng, progress=False)
    layout = model._spec.layout
    draws = layout.read_summarised(fit.idata.posterior.to_dataset())[..., layout.index.get_indexer(list(truth))]
    return np.array([*truth.values(), *eta]), np.dstack([draws, fit.predict_draws(kind="linear")[..., : len(eta)]])


def _responses(family, eta, truth, rng):
    if family == "poisson":
        return rng.poisson(np.exp(eta))
    truth["sigma"] = rng.lognormal(-0.5, 0.5)
    return rng.normal(eta, truth["sigma"])


def _latent(family, kind, rng):
    term, covariance, truth, options = {"map": _map, "pedigree": _pedigree}.get(kind, lambda r: _series(kind, r))(rng)
    sd, levels = rng.gamma(2, 1 / 4), np.arange(ROWS) % len(TIMES)
    if kind == "rw of order 2":  # Its first slope wanders so far that only a small sd leaves counts that can be drawn.
        sd, options = sd / 10, {"prior_group": bg.Gamma(2, 40)}
    line = 0.25 * np.sqrt(12) * rng.normal() * TIMES / 20 * (kind == "rw of order 2")
    eta = rng.normal(1, 0.5) + (sd * _drawn(rng, covariance) + line)[levels]
    truth["sd_t[Intercept]" if "|" in term else f"sd[{term}]"] = sd
    data = {"y": _responses(family, eta, truth, rng), "t": TIMES[levels]}
    return _ranked(_model(f"y ~ {term}", data, family, **{"prior_group": SD_PRIOR} | options), truth, rng, eta[:2])


def _surface(family, kind, rng):
    data = pd.DataFrame(rng.random((ROWS, 2)), columns=["a", "b"]).assign(y=np.arange(ROWS) % 7)
    first = _model(f"y ~ {'te(a, b, k=4)' if kind == 'te' else 'gp(a, b)'}", data, family, prior_group=SD_PRIOR)
    spec = first._stated
    (term,) = spec.layout.penalised
    z, theta = term.random(rng, 1)
    curve = term.smooth.membership(data).values @ term.normal.coefficients(theta, z)[0]
    eta, truth = rng.normal(1, 0.5) + curve, dict(zip(term.labels, np.exp(theta[0]), strict=True))
    y = _responses(family, eta, truth, rng)
    design = replace(spec.design, frames=spec.design.frames.derive(lambda frame: [frame.assign(y=y)]))
    first._stated = specify(design, spec.layout)
    return _ranked(first, truth, rng, eta[:2])


def _errors(kind, rng):
    """Ten subjects at four visits, of which a quarter are missed."""
    visits = np.array([0, 1, 2, 5])
    if kind == "ar1 errors":
        truth = {"rho": rng.uniform(-1, 1), "sigma": rng.lognormal(-0.5, 0.5)}
        covariance = truth["sigma"] ** 2 * truth["rho"] ** np.abs(np.subtract.outer(visits, visits))
        options = {"errors": "ar1(t, by=id)", "prior_aux": {"rho": bg.Uniform(-1, 1), "sigma": SIGMA_PRIOR}}
    else:  # The correlations of a Wishart matrix with 5 degrees of freedom are LKJ(1) in four dimensions.
        wishart, sds = stats.wishart(5, np.eye(4)).rvs(random_state=rng), rng.lognormal(-0.5, 0.5, 4)
        correlations = wishart / np.sqrt(np.outer(np.diag(wishart), np.diag(wishart)))
        truth = {"cor[0, 1]": correlations[0, 1], "cor[2, 5]": correlations[2, 3], "sigma[5]": sds[3]}
        covariance = correlations * np.outer(sds, sds)
        options = {"errors": "unstructured(t, by=id)", "prior_aux": SIGMA_PRIOR}
    truth["Intercept"] = rng.normal(1, 0.5)
    y = truth["Intercept"] + np.concatenate([_drawn(rng, covariance) for _ in range(10)])
    data = pd.DataFrame({"y": y, "t": np.tile(visits, 10), "id": np.repeat(np.arange(10), 4)})
    data = data.drop(4 * np.arange(10) + np.arange(10) % 4)
    return _ranked(bg.Model("y ~ 1", data, prior_intercept=INTERCEPT_PRIOR, **options), truth, rng)


def simulation(family, kind, rng):
    """The true parameters, and the draws shaped (chains, draws, parameters)."""
    if kind.endswith("errors"):
        return _errors(kind, rng)
    return (_surface if kind in ("gp", "te") else _latent)(family, kind, rng)
