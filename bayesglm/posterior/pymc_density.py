"""PyMC's own log density and gradient, as functions of the points that the NumPy density takes."""

from functools import cached_property
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import Block
from .pymc_model import build
from .specification import Specification

MOST_TERMS = 30  # in one sum, since NumPy takes only 32 operands
LAST_REWRITE = 1000  # a position in PyTensor's sequence of rewrites, beyond all its own


def uncompiled() -> Any:
    """PyTensor's Python back end, made to call NumPy on whole arrays.

    It would loop in Python over the elements of fused operations, and of those that NumPy lacks. So nothing is fused,
    and the few others that likelihoods use are written out, after all the rewrites that would recognise them again.
    An operation with a graph of its own, such as logaddexp, is opened up too, or that graph would go to a C compiler.
    """
    import pytensor.tensor as pt
    from pytensor.compile.builders import OpFromGraph
    from pytensor.compile.mode import Mode
    from pytensor.graph.replace import clone_replace
    from pytensor.graph.rewriting.basic import in2out, node_rewriter

    written_out = {
        pt.softplus: lambda x: pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x))),
        pt.log1mexp: lambda x: pt.switch(x < -np.log(2), pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x))),
    }

    @node_rewriter(list(written_out))
    def write_out(_: Any, node: Any) -> list[Any]:
        return [written_out[node.op](*node.inputs).astype(node.outputs[0].dtype)]

    @node_rewriter([OpFromGraph])
    def open_up(_: Any, node: Any) -> list[Any]:
        inner = node.op.fgraph.unfreeze()
        return clone_replace(inner.outputs, dict(zip(inner.inputs, node.inputs, strict=True)))

    @node_rewriter([pt.add])
    def in_halves(_: Any, node: Any) -> list[Any] | None:
        half = len(node.inputs) // 2
        return [pt.add(*node.inputs[:half]) + pt.add(*node.inputs[half:])] if len(node.inputs) > MOST_TERMS else None

    mode = Mode("py", "fast_run").excluding("fusion", "inplace")
    rewrites = enumerate((open_up, write_out, in_halves))
    return mode.register(*((in2out(rewrite), LAST_REWRITE + later) for later, rewrite in rewrites))


def _can_compile() -> bool:
    """PyTensor cannot compile without a folder to write in. The density is then the same, and slower."""
    import pytensor

    folder = pytensor.config.base_compiledir / "numba"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


class PymcDensity:
    """With `compiled`, a start of many seconds buys the quick calls that a sampler needs by the thousand."""

    def __init__(self, spec: Specification, compiled: bool, block: Block | None = None) -> None:
        self._model, self._compiled = build(spec, block), compiled
        self.dim, self.cost, self.bounded = spec.density.dim, spec.density.cost, spec.density.bounded
        places: dict[str, Array] = {}  # of each free variable's elements in a point
        for term, *positions in spec.layout.each(np.arange(self.dim)):
            places |= term.unconstrained(*positions)
        self._places = [places[variable.name] for variable in self._model.free_RVs]
        self._effects = [self._model[term.standard_normal] for term in spec.layout.penalised]
        self._order = np.argsort(np.concatenate([where.ravel() for where in self._places]))

    @cached_property
    def _function(self) -> Any:
        """One function serves with and without the priors, since preparing it takes longer than a check's calls."""
        import pymc as pm
        import pytensor.tensor as pt

        model, flat = self._model, pt.scalar("flat", dtype="bool")
        kept = [*model.observed_RVs, *self._effects]
        with_priors = [variable for variable in model.free_RVs if variable not in kept]
        parts = [part.sum() for part in model.logp([*kept, *with_priors, *model.potentials], sum=False)]
        logp = pm.pytensorf.rewrite_pregrad(sum(parts[: len(kept)]) + pt.switch(flat, 0, sum(parts[len(kept) :])))
        gradient = pm.pytensorf.gradient(logp, model.value_vars)
        mode = None if self._compiled and _can_compile() else uncompiled()
        return pm.pytensorf.compile([flat, *model.value_vars], [logp, gradient], mode=mode)

    def value_and_gradient(self, points: Array, flat: bool = False) -> tuple[Array, Array]:
        """With `flat`, the model with flat priors: its likelihood and the distribution of its effects."""
        values, gradients = np.empty(len(points)), np.empty(points.shape)
        for i, point in enumerate(points):
            values[i], gradient = self._function(flat, *(np.asarray(point[where]) for where in self._places))
            gradients[i] = gradient[self._order]
        return finite_or_impossible(values), gradients

    def log_density(self, points: Array) -> Array:
        return self.value_and_gradient(points)[0]
