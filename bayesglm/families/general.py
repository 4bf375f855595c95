"""What the families share that are not exponential families, and so have no deviance and no IRLS of their own."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError
from .base import Family


class General(Family):
    """A family that gives its log density directly.

    Its `information` only guides searches and proposals, so it may be approximate. Standard errors come from the
    observed information.
    """

    exponential: ClassVar[bool] = False

    @abstractmethod
    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array: ...

    def _refuse_exponential_form(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(f"The {self.name} family is not an exponential family. Use its log_density.")

    natural = statistic = log_partition = log_base = deviance = _refuse_exponential_form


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

        self._options = {"logp": logp, "dist": dist}
