"""The PyMC model, which defines the posterior."""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, joined
from .specification import Specification


def build(spec: Specification, block: Block | None = None) -> Any:
    """The model of all the rows, or of one block of them. Each term adds its own variables."""
    import pymc as pm

    regression, layout, family = spec.regression, spec.layout, spec.regression.family
    if block is None:
        block = joined(spec.design.rows, "A PyMC model")
    with pm.Model(coords=layout.coords | {"row": np.arange(len(block))}) as model:
        eta = layout.common.pymc(block, layout.shrinkage.pymc(block) if layout.shrinkage else None)
        extras = layout.pymc_extras(block)
        if regression.formula.offsets:
            eta[0] += pm.Data("offset", block.offset, dims="row")
        for term in layout.penalised:
            eta[term.formula] += term.pymc(block)

        aux = extras if len(extras) > 1 else next(iter(extras), None)
        aux = layout.cutpoints.pymc(block) if layout.cutpoints else aux
        if layout.errors:  # Each row's distribution is that given the earlier rows of its series.
            values, residuals = layout.errors.pymc(block), family.working(block.y) - eta[0]
            shift, spread = layout.errors.pymc_given_earlier(values, residuals, spec.occasions)
            eta[0], aux = eta[0] + shift, aux * spread
        given = block.trials.astype(np.int64) if block.record is None else block.given
        distribution, arguments = family.pymc(eta if eta[1:] else eta[0], aux, given)
        y = block.y.astype(np.int64) if family.discrete else block.y
        if regression.weights is None:
            distribution("y", **arguments, observed=y, dims="row")
        else:
            _weighted(distribution, arguments, y, pm.Data("weights", block.weights, dims="row"))
    return model


def _weighted(distribution: Any, arguments: dict[str, Any], y: Array, weights: Any) -> None:
    """The family's distribution with each row's log density multiplied by its frequency."""
    import pymc as pm

    def dist(_: Any, *values: Any) -> Any:
        *parameters, size = values
        return distribution.dist(**dict(zip(arguments, parameters, strict=True)), size=size)

    def logp(value: Any, weights: Any, *parameters: Any) -> Any:
        return weights * pm.logp(dist(weights, *parameters, None), value)

    pm.CustomDist("y", weights, *arguments.values(), dist=dist, logp=logp, observed=y, dims="row")
