"""A normal process that a few hyperparameters set, and the same as the `NormalPrior` that the engine takes.

A process's methods take the hyperparameters' own values, each with a last axis of length one. The map from z is written
once, for NumPy and for PyTensor: `xp` is either module. The precision is written apart from it, so `fit.check()` sets
one against the other.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..linalg.entries import Penalties
from .normal import NormalPrior, Weights

IMAGINARY_STEP = 1e-30  # A step along the imaginary axis gives a derivative with no subtraction, so it can be tiny.


class Process(ABC):
    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def penalties(self) -> Penalties: ...

    @abstractmethod
    def weights(self, *values: Array) -> tuple[Array, Array]:
        """The cₖ, and ½ log det Q on a last axis of length one. The values may be complex, or symbols on a tape."""

    @abstractmethod
    def coefficients(self, xp: Any, z: Any, *values: Any) -> Any: ...

    @abstractmethod
    def standardised(self, coefficients: Array, *values: Array) -> Array: ...


@dataclass(frozen=True)
class OfProcess(NormalPrior):
    process: Process
    values: Callable[[Array], list[Array]]  # from θ

    @property
    def penalties(self) -> Penalties:
        return self.process.penalties

    def weights(self, theta: Array) -> Weights:
        def chain_rule(in_weights: Array) -> Array:
            """By complex steps (Squire and Trapp 1998), since θ is short."""
            stepped = theta[..., None, :] + 1j * IMAGINARY_STEP * np.eye(theta.shape[-1])
            of_weights, of_volume = (part.imag / IMAGINARY_STEP for part in self.process.weights(*self.values(stepped)))
            return np.vecdot(of_weights, in_weights[..., None, :]) + of_volume[..., 0]

        weights, log_volume = self.process.weights(*self.values(theta))
        return Weights(weights, log_volume[..., 0], chain_rule)

    def coefficients(self, theta: Array, z: Array) -> Array:
        return self.process.coefficients(np, z, *self.values(theta))

    def standardised(self, theta: Array, coefficients: Array) -> Array:
        return self.process.standardised(coefficients, *self.values(theta))


class Diagonal(Process):
    """One whose coefficients are independent."""

    @abstractmethod
    def log_precisions(self, xp: Any, *values: Any) -> Any: ...

    @property
    def penalties(self) -> Penalties:
        return Penalties.diagonal(np.arange(self.size))

    def weights(self, *values: Array) -> tuple[Array, Array]:
        logs = self.log_precisions(np, *values)
        return np.exp(logs), logs.sum(axis=-1, keepdims=True) / 2

    def coefficients(self, xp: Any, z: Any, *values: Any) -> Any:
        return z * xp.exp(-self.log_precisions(xp, *values) / 2)

    def standardised(self, coefficients: Array, *values: Array) -> Array:
        return coefficients * np.exp(self.log_precisions(np, *values) / 2)
