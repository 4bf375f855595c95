"""PyMC's log density over a Dask frame: a PyMC model of each partition, summed."""

import threading

import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block, add
from ..posterior.pymc_density import PymcDensity
from ..posterior.specification import Specification

_lock = threading.Lock()  # PyTensor's settings are shared by the threads of a process


class PartitionedPymc:
    """Each call is one pass."""

    def __init__(self, spec: Specification) -> None:
        self._spec = spec

    def value_and_gradient(self, points: Array, flat: bool = False) -> tuple[Array, Array]:
        spec = self._spec
        total, row = spec.design.frames.reduce(
            lambda frame: _likelihood(spec, frame, points), lambda a, b: (add(a[0], b[0]), a[1])
        )
        if flat:
            return total
        # The priors' part is what they add to the model of any one row.
        pymc = PymcDensity(spec, compiled=False, block=row)
        whole, alone = (pymc.value_and_gradient(points, without) for without in (False, True))
        return total[0] + whole[0] - alone[0], total[1] + whole[1] - alone[1]

    def log_density(self, points: Array) -> Array:
        return self.value_and_gradient(points)[0]


def _likelihood(spec: Specification, frame: pd.DataFrame, points: Array) -> tuple[tuple[Array, Array], Block]:
    """With the first row."""
    block = spec.regression.block(frame)
    with _lock:
        return PymcDensity(spec, compiled=False, block=block).value_and_gradient(points, flat=True), block[:1]
