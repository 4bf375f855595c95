"""PyMC's own log density and gradient, as functions of the points that the NumPy density takes."""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from .density import finite_or_impossible
from .group_variables import named, unconstrained_values
from .pymc_model import build
from .specification import Specification
from .variables import free_coefficient_values, point_size


def uncompiled() -> Any:
    """PyTensor's Python back end. Without fusion it calls NumPy on whole arrays, and not on each element."""
    from pytensor.compile.mode import Mode

    return Mode("py", "fast_run").excluding("fusion")


class PymcDensity:
    """With `compiled`, a start of several seconds buys calls that are tens of times faster."""

    def __init__(self, spec: Specification, compiled: bool, block: Block | None = None) -> None:
        self._model, self._compiled = build(spec, block), compiled
        self.dim, self.cost, self.bounded = point_size(spec), spec.density.cost, spec.density.bounded
        positions, size = np.arange(self.dim), spec.density.size
        places = {name: where for name, (_, where) in free_coefficient_values(spec, positions).items()}
        places |= unconstrained_values(spec.description.covariances, positions[size:])
        self._places = [places.get(rv.name, np.array(size)) for rv in self._model.free_RVs]  # the one left is aux
        self._effects = [self._model[named("z", group)] for group in spec.regression.groups]
        self._order = np.argsort(np.concatenate([where.ravel() for where in self._places]))
        self._functions: dict[bool, Any] = {}

    def _function(self, flat: bool) -> Any:
        import pymc as pm

        if flat not in self._functions:
            model = self._model
            logp = pm.pytensorf.rewrite_pregrad(model.logp([*model.observed_RVs, *self._effects] if flat else None))
            mode = None if self._compiled else uncompiled()
            gradient = pm.pytensorf.gradient(logp, model.value_vars)
            self._functions[flat] = pm.pytensorf.compile(model.value_vars, [logp, gradient], mode=mode)
        return self._functions[flat]

    def value_and_gradient(self, points: Array, flat: bool = False) -> tuple[Array, Array]:
        """With `flat`, the model with flat priors: its likelihood and the distribution of its group effects."""
        function = self._function(flat)
        values, gradients = np.empty(len(points)), np.empty(points.shape)
        for i, point in enumerate(points):
            values[i], gradient = function(*(np.asarray(point[where]) for where in self._places))
            gradients[i] = gradient[self._order]
        return finite_or_impossible(values), gradients

    def log_density(self, points: Array) -> Array:
        return self.value_and_gradient(points)[0]
