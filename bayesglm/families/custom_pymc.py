"""Distributions that PyMC lacks, in the form that a family's `pymc` method returns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..compute.arrays import Array


class CustomDistribution:
    """A stand-in for the class of a PyMC distribution that PyMC lacks. Its arguments are passed on in their order."""

    def __init__(
        self, logp: Callable[..., Any], random: Callable[..., Array], discrete: bool, logcdf: Any = None
    ) -> None:
        """`logp` takes the response and the arguments, and `random` a generator and the arguments, broadcast."""

        def draw(*arguments: Array, rng: np.random.Generator, size: Any = None) -> Array:
            shape = np.broadcast_shapes(*map(np.shape, arguments)) if size is None else size
            return random(rng, *(np.broadcast_to(argument, shape) for argument in arguments))

        self._options: dict[str, Any] = {
            "logp": logp,
            "logcdf": logcdf,
            "random": draw,
            "dtype": "int64" if discrete else "float64",
        }

    def __call__(self, name: str, observed: Any, dims: str, **arguments: Any) -> Any:
        import pymc as pm

        return pm.CustomDist(name, *arguments.values(), observed=observed, dims=dims, **self._options)

    def dist(self, size: Any = None, **arguments: Any) -> Any:
        import pymc as pm

        return pm.CustomDist.dist(*arguments.values(), size=size, **self._options)


class DerivedDistribution(CustomDistribution):
    """One that draws as another does, and has a log density of its own. `names` are those of the other's arguments."""

    def __init__(self, other: Any, names: list[str], logp: Callable[..., Any]) -> None:
        def dist(*values: Any) -> Any:
            return other.dist(**dict(zip(names, values[:-1], strict=True)), size=values[-1])

        self.logp, self._options = logp, {"logp": logp, "dist": dist}


class LikelihoodOnly(CustomDistribution):
    """One from which PyMC cannot draw, since one number would not describe a new response."""

    def __init__(self, logp: Callable[..., Any]) -> None:
        self._options = {"logp": logp}
