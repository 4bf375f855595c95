"""A stand-in for a family whose "mean" is one of the family's parameters, so that any result can be about that."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError, check_choice
from .base import Family
from .general import General


class OneParameter(General):
    def __init__(self, family: Family, name: str) -> None:
        if family.most_classes > 2:
            raise InputError(f"Under family={family.name!r} results are by class, so leave out parameter=.")
        by_name = {parameter.name: parameter for parameter in family.distribution.extra_parameters}
        check_choice("parameter", name, ["mu", *by_name])
        self._family, self.shown, self._parameter = family, name, by_name.get(name)
        self.link, self.predictors, self.modelled = family.link, family.predictors, family.modelled
        vars(self).update(name=family.name, means=family.means, as_aux=family.as_aux, in_range=family.in_range)

    @property
    def is_probability(self) -> bool:
        return (self._parameter.limits if self._parameter else self.means) == (0, 1)

    @property
    def distribution(self) -> Family:
        return self._family.distribution

    def linear(self, eta: Array, aux: Any) -> Array:
        """The parameter on its link's scale."""
        return np.log(self._parameter.positive(self.mean(eta, aux))) if self._parameter else eta[:1]

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return self._family.parameter_value(self.shown, eta, aux) if self._parameter else self.link.inverse(eta[:1])

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        place, slope = 0, np.zeros(())
        if self._parameter is None:
            slope = self.link.derivative(eta[:1])
        elif self._parameter in self.modelled:
            place = 1 + self.modelled.index(self._parameter)
            slope = self._parameter.slope(np.exp(eta[place]))
        return lambda change: slope * change[place : place + 1]

    log_density = variance = random = pymc = General._refuse_exponential_form
