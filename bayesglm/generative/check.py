"""`fit.check()` for a generative classifier."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from ..checks.against_draws import identities_row
from ..checks.against_pymc import MODE_TOLERANCE, density_row
from ..checks.result import Check, Row, compared, not_applicable
from ..compute.arrays import Array
from ..posterior.pymc_density import uncompiled
from .classifier import Classifier
from .component import Labelled, Values
from .tables import parameters

MOST_TESTED = 200  # of the draws' marginals


def check(classifier: Classifier, data: Labelled, posterior: xr.Dataset) -> Check:
    draws, parts = classifier.read(posterior), list(classifier.with_data(data))
    direct = {name: values for prior, _, rows in parts for name, values in prior.estimates(rows).items()}
    implied = {name: values for prior, updated, _ in parts for name, values in updated.implied(prior).items()}
    names = ("density", "estimates", "draws")
    if not direct:
        found = [not_applicable("the model has no parameter")] * 3
    else:
        density = _density_row(classifier, classifier.to_pymc(data), draws)
        if posterior.sizes["draw"] < 20:
            found = [density, *[not_applicable("the chains are too short")] * 2]
        else:
            found = [
                density,
                _estimates_row(direct, implied, draws),
                _draws_row(classifier, draws, posterior.sizes["chain"]),
            ]
    table = dict(zip(names, found, strict=True))
    if classifier.kernels:
        table["kernels"] = not_applicable(f"{', '.join(classifier.kernels)}: a kernel density has no posterior")

    (mle,), index = parameters(classifier, {name: values[None] for name, values in direct.items()})
    mean = parameters(classifier, {name: draws[name] for name in direct})[0].mean(axis=0)
    return Check(table, pd.DataFrame({"mle": mle, "mean": mean}, index))


def _density_row(classifier: Classifier, model: Any, draws: Values) -> Row:
    import pymc as pm

    plain = pm.model.transform.conditioning.remove_value_transforms(model)
    logp, rng = pm.pytensorf.compile(plain.value_vars, plain.logp(), mode=uncompiled()), np.random.default_rng(0)
    some = {name: values[:: len(values) // 50 + 1] for name, values in draws.items()}
    edges = np.cumsum([values[0].size for values in some.values()])[:-1]

    def named(points: Array) -> Values:
        pairs = zip(some.items(), np.split(points, edges, axis=1), strict=True)
        return {name: part.reshape(-1, *values.shape[1:]) for (name, values), part in pairs}

    def theirs(points: Array) -> Array:
        return np.array(
            [logp(*values) for values in zip(*(named(points)[rv.name] for rv in plain.free_RVs), strict=True)]
        )

    def ours(points: Array) -> Array:
        return sum((part.log_density(named(points)) for part in classifier.posteriors), np.zeros(len(points)))

    return density_row(ours, theirs, np.hstack([values.reshape(len(values), -1) for values in some.values()]), rng)


def _estimates_row(direct: Values, implied: Values, draws: Values) -> Row:
    gaps = [np.max(np.abs(implied[name] - direct[name]) / draws[name].std(axis=0)) for name in direct]
    note = "posterior sds between the posterior less its prior and the classes' own estimates"
    return compared(np.max(gaps), MODE_TOLERANCE, note)


def _draws_row(classifier: Classifier, draws: Values, chains: int) -> Row:
    parts = [values.reshape(len(values), -1) for part in classifier.posteriors for values in part.uniforms(draws)]
    z = ndtri(np.hstack([values[:, :: 1 + values.shape[1] * len(parts) // MOST_TESTED] for values in parts]))
    terms = np.hstack([z, z**2 - 1]).reshape(chains, -1, 2 * z.shape[1])
    return identities_row(terms, "their closed-form marginals")
