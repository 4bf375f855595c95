"""A stand-in for a family whose "mean" is one of the family's parameters, so that any result can be about that."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError, check_choice
from .abilities import HasClasses
from .general import General
from .stand_in import StandIn


class OneParameter(StandIn):
    def __init__(self, family: General, name: str) -> None:
        if isinstance(family, HasClasses) and family.most_classes > 2:
            raise InputError(f"Under family={family.name!r} results are by class, so leave out parameter=.")
        by_name = {parameter.name: parameter for parameter in family.distribution.extra_parameters}
        check_choice("parameter", name, ["mu", *by_name])
        super().__init__(family)
        self.shown, self._parameter = name, by_name.get(name)

    @property
    def is_probability(self) -> bool:
        return (self._parameter.limits if self._parameter else self.means) == (0, 1)

    def linear(self, eta: Array, aux: Any) -> Array:
        """The parameter on its link's scale."""
        return np.log(self._parameter.positive(self.mean(eta, aux))) if self._parameter else eta[:1]

    def mean(self, eta: Array, aux: Any = None) -> Array:
        if self._parameter is None:
            return self.link.inverse(eta[:1])
        distribution, eta, aux = self._family.unwrapped(eta, aux)
        positive_forms = aux if isinstance(aux, tuple) else [aux]
        positive = positive_forms[distribution.extra_parameters.index(self._parameter)]
        return self._parameter.value(positive) + np.zeros(eta[:1].shape)

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        place, slope = 0, np.zeros(())
        if self._parameter is None:
            slope = self.link.derivative(eta[:1])
        elif self._parameter in self.modelled:
            place = 1 + self.modelled.index(self._parameter)
            slope = self._parameter.slope(np.exp(eta[place]))
        return lambda change: slope * change[place : place + 1]
