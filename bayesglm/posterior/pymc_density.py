"""PyMC's own log density and gradient, as functions of the points that the NumPy density takes."""

from typing import Any

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import Block
from .pymc_model import build
from .specification import Specification


def uncompiled() -> Any:
    """PyTensor's Python back end. Without fusion it calls NumPy on whole arrays, and not on each element."""
    from pytensor.compile.mode import Mode

    return Mode("py", "fast_run").excluding("fusion")


class PymcDensity:
    """With `compiled`, a start of several seconds buys calls that are tens of times faster."""

    def __init__(self, spec: Specification, compiled: bool, block: Block | None = None) -> None:
        self._model, self._compiled = build(spec, block), compiled
        self.dim, self.cost, self.bounded = spec.density.dim, spec.density.cost, spec.density.bounded
        places: dict[str, Array] = {}  # of each free variable's elements in a point
        for term, *positions in spec.layout.each(np.arange(self.dim)):
            places |= term.unconstrained(*positions)
        self._places = [places[variable.name] for variable in self._model.free_RVs]
        self._effects = [self._model[term.standard_normal] for term in spec.layout.penalised]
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
        """With `flat`, the model with flat priors: its likelihood and the distribution of its effects."""
        function = self._function(flat)
        values, gradients = np.empty(len(points)), np.empty(points.shape)
        for i, point in enumerate(points):
            values[i], gradient = function(*(np.asarray(point[where]) for where in self._places))
            gradients[i] = gradient[self._order]
        return finite_or_impossible(values), gradients

    def log_density(self, points: Array) -> Array:
        return self.value_and_gradient(points)[0]
