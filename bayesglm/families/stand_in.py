"""What the stand-ins for a family share. Each has another quantity as its "mean", and serves only to predict."""

from typing import Any, NoReturn

from .general import General


class StandIn(General):
    def __init__(self, family: General) -> None:
        self._family = family
        self.link, self.predictors, self.modelled = family.link, family.predictors, family.modelled
        vars(self).update(name=family.name, means=family.means, as_aux=family.as_aux, in_range=family.in_range)

    @property
    def distribution(self) -> General:
        return self._family.distribution

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("A stand-in has only a mean. Use its distribution.")

    log_density = variance = random = pymc = _refuse
