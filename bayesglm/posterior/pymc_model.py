"""The PyMC model, which defines the posterior."""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, Membership, joined
from ..priors.distributions import Fixed, Positive
from .covariance import Covariance
from .group_variables import named
from .specification import Specification
from .variables import by_term, coordinates, free_coefficients


def build(spec: Specification, block: Block | None = None) -> Any:
    """The model of all the rows, or of one block of them."""
    import pymc as pm

    regression, priors, family = spec.regression, spec.priors, spec.regression.family
    if block is None:
        block = joined(spec.design.rows, "A PyMC model")
    with pm.Model(coords=coordinates(spec) | {"row": np.arange(len(block))}) as model:
        scaled = _scaled_coefficients(spec)
        dims = ("term",) if regression.categories is None else ("term", "category")
        pm.Deterministic("beta", pm.math.dot(priors.to_beta, scaled), dims=dims)
        aux = priors.aux.pymc(str(family.aux_name)) if isinstance(priors.aux, Positive) else priors.known_aux

        # This is X @ beta, with the constant product taken first so that large columns do not cancel.
        eta = pm.math.dot(pm.Data("scaled_X", block.X @ priors.to_beta, dims=("row", "term")), scaled)
        if regression.formula.offsets:
            eta = eta + pm.Data("offset", block.offset, dims="row")
        for covariance, membership in zip(spec.description.covariances, block.groups, strict=True):
            eta = eta + _group_term(covariance, membership)

        distribution, arguments = family.pymc(eta, aux, block.trials.astype(np.int64))
        y = block.y.astype(np.int64) if family.discrete else block.y
        if regression.weights is None:
            distribution("y", **arguments, observed=y, dims="row")
        else:
            _weighted(distribution, arguments, y, pm.Data("weights", block.weights, dims="row"))
    return model


def _scaled_coefficients(spec: Specification) -> Any:
    """The priors' coordinates, each of about unit size, in the order of the terms."""
    import pymc as pm

    df, loc, scale = (part.reshape(spec.priors.predictors, -1) for part in spec.priors.t)
    free, parts = free_coefficients(spec.priors), []
    for name, (dim, columns) in free.items():
        (dims, nu), (_, mu), (_, sigma) = (by_term(spec.regression, dim, p[:, columns]) for p in (df, loc, scale))
        kind = type(spec.priors.coefficients[columns[0]]).__name__
        arguments = {
            "Normal": {"mu": mu, "sigma": sigma},
            "StudentT": {"nu": nu, "mu": mu, "sigma": sigma},
            "Cauchy": {"alpha": mu, "beta": sigma},
            "Flat": {},
        }[kind]
        parts.append(getattr(pm, kind)(name, **arguments, dims=dims))
    if len(parts) == 1:
        return parts[0]
    return pm.math.concatenate(parts)[np.argsort(np.concatenate([columns for _, columns in free.values()]))]


def _group_term(covariance: Covariance, membership: Membership) -> Any:
    """What one group adds to the linear predictor, in the non-centred form."""
    import pymc as pm

    group = covariance.group
    level, term = named("level", group), named("term", group)
    priors = enumerate(covariance.priors.sds)
    sds = [np.float64(p.value) if isinstance(p, Fixed) else p.pymc(named(f"sd{j}", group)) for j, p in priors]
    sd = pm.Deterministic(named("sd", group), pm.math.stack(sds), dims=term)
    z = pm.Normal(named("z", group), dims=(level, term))
    correlated = pm.math.dot(z, _correlation_root(covariance).T) if group.pairs else z
    effects = pm.Deterministic(named("r", group), correlated * sd, dims=(level, term))
    codes = pm.Data(named("code", group), membership.codes, dims="row")
    values = pm.Data(named("X", group), membership.values, dims=("row", term))
    return sum(effects[:, j][codes] * values[:, j] for j in range(len(group.terms)))


def _correlation_root(covariance: Covariance) -> Any:
    """The Cholesky factor of an LKJ matrix, from its partial correlations: each is 2 × a beta variable − 1."""
    import pymc as pm

    group, size, a = covariance.group, covariance.shape[1], covariance.concentration
    share = pm.Beta(named("partial", group), a, a, dims=named("pair", group))
    partial = pm.math.zeros((size, size))[covariance.lower].set(2 * share - 1)
    left = pm.math.exp(pm.math.dot(0.5 * pm.math.log(1 - partial**2), np.triu(np.ones((size, size)), 1)))
    root = (partial + np.eye(size)) * left
    pm.Deterministic(named("cor", group), pm.math.dot(root, root.T)[covariance.lower], dims=named("pair", group))
    return root


def _weighted(distribution: Any, arguments: dict[str, Any], y: Array, weights: Any) -> None:
    """The family's distribution with each row's log density multiplied by its frequency."""
    import pymc as pm

    def dist(_: Any, *values: Any) -> Any:
        *parameters, size = values
        return distribution.dist(**dict(zip(arguments, parameters, strict=True)), size=size)

    def logp(value: Any, weights: Any, *parameters: Any) -> Any:
        return weights * pm.logp(dist(weights, *parameters, None), value)

    pm.CustomDist("y", weights, *arguments.values(), dist=dist, logp=logp, observed=y, dims="row")
