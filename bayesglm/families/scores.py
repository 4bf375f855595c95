"""Stand-ins whose "mean" is one number in place of several probabilities: a rating's score, or a linear predictor."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..errors import InputError, check_choice
from .general import General
from .stand_in import StandIn


class ExpectedScore(StandIn):
    """Classes that are numbers score those numbers. Any others score 1, 2, 3 and so on."""

    def __init__(self, family: General, classes: Sequence[Any]) -> None:
        if not family.ordered:
            raise InputError(f"kind='score' is the expected rating under family='ordinal', and not {family.name!r}.")
        super().__init__(family)
        are_numbers = all(isinstance(level, Real) for level in classes)
        self._scores = np.array(classes, float) if are_numbers else np.arange(1.0, len(classes) + 1)

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return np.tensordot(self._scores, self._family.mean(eta, aux), 1)[None]

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        of_classes = self._family.mean_derivative(eta, aux)
        return lambda change: np.tensordot(self._scores, of_classes(change), 1)[None]


class OnLinkScale(StandIn):
    """The linear predictors of the mean, or that of one `parameter` which has a formula."""

    def __init__(self, family: General, parameter: str | None) -> None:
        super().__init__(family)
        names = [own.name for own in family.modelled]
        check_choice("parameter", parameter or "mu", ["mu", *names])
        of_mean = family.predictors - len(names)
        self._places = [of_mean + names.index(parameter)] if parameter in names else list(range(of_mean))
        vars(self).update(means=(-np.inf, np.inf), in_range=np.isfinite)

    def mean(self, eta: Array, aux: Any = None) -> Array:
        return eta[self._places]

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        return lambda change: change[self._places] + np.zeros(eta[:1].shape)
