"""The contrasts that a `C(...)` may ask for. formulaic makes their matrices; here their arguments are read.

R's functions take the number of levels first, and name a base by its position: `contr.treatment(3, base=2)`.
formulaic's take no number, and name the base by its label: `contr.treatment('b')`. Both forms are understood.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from formulaic.transforms.contrasts import (
    UNSET,
    Contrasts,
    DiffContrasts,
    HelmertContrasts,
    PolyContrasts,
    SASContrasts,
    SumContrasts,
    TreatmentContrasts,
)

from ..errors import InputError, listing
from .spelling import position_of


@dataclass(frozen=True)
class AskedContrasts:
    contrasts: Contrasts = field(default_factory=TreatmentContrasts)  # as formulaic reads the arguments
    n: int | None = None  # what R reads as the number of levels
    position: int | None = None  # R's base, counted from 1

    def labelled_base(self, levels: Sequence[Any]) -> int | None:
        """The place among the levels of the one that the arguments name, if they are read as a label."""
        label = getattr(self.contrasts, "base", UNSET)
        return None if label is UNSET else position_of(label, levels)

    def base(self, name: str, levels: Sequence[Any]) -> int | None:
        """The place of the base among the levels; None if it is left to the contrasts. `name` is for refusals."""
        labelled = self.labelled_base(levels)
        if self.n == len(levels):
            usual = len(levels) - 1 if isinstance(self.contrasts, SASContrasts) else 0
            if labelled not in (None, usual):
                raise InputError(
                    f"In {name}, R reads {self.n} as the number of levels, but it is also one of them. For that level "
                    f"as the base, write base={self.n}. For the base {levels[usual]!r}, as in R, leave the number out."
                )
            return None if self.position is None else self.position - 1
        if labelled is None and self.n is not None:
            raise InputError(f"{name} has {len(levels):,} levels in the rows used, not {self.n}: {listing(levels)}.")
        if labelled is None and (label := getattr(self.contrasts, "base", UNSET)) is not UNSET:
            raise InputError(f"In {name}, the base {label!r} is not among the levels, which are {listing(levels, 10)}.")
        return labelled

    def against(self, base: Any) -> Contrasts:
        """With this level as the base, or the usual one for None."""
        if isinstance(self.contrasts, TreatmentContrasts):
            return replace(self.contrasts, base=UNSET if base is None else base)
        return self.contrasts


def _treatment(*arguments: Any, **options: Any) -> AskedContrasts:
    if "n" in options or len(arguments) + len(options) > 1:
        return _treatment_as_in_r(*arguments, **options)
    return _with_base(TreatmentContrasts, *arguments, **options)


def _treatment_as_in_r(n: Any, base: Any = 1) -> AskedContrasts:
    if type(n) is not int or type(base) is not int or not 1 <= base <= n:
        raise TypeError("give the base by its label alone, as in contr.treatment('b')")
    return AskedContrasts(TreatmentContrasts(), n, base)


def _with_base(kind: type[TreatmentContrasts], *arguments: Any, **options: Any) -> AskedContrasts:
    """A lone whole number may be a level, or the number of levels. Only the levels can tell."""
    counts = len(arguments) == 1 and type(arguments[0]) is int
    return AskedContrasts(kind(*arguments, **options), arguments[0] if counts else None)


def _without_base(kind: type[Contrasts], *arguments: Any, **options: Any) -> AskedContrasts:
    if len(arguments) == 1 and type(arguments[0]) is int and arguments[0] >= 2:
        return AskedContrasts(kind(**options), arguments[0])
    return AskedContrasts(kind(*arguments, **options))


CONTRASTS: dict[str, Callable[..., AskedContrasts]] = {
    "contr.treatment": _treatment,
    "contr.SAS": partial(_with_base, SASContrasts),
    "Treatment": lambda reference=UNSET: AskedContrasts(TreatmentContrasts(reference)),
    **dict.fromkeys(["contr.sum", "Sum"], partial(_without_base, SumContrasts)),
    **dict.fromkeys(["contr.helmert", "Helmert"], partial(_without_base, HelmertContrasts)),
    **dict.fromkeys(["contr.diff", "Diff"], partial(_without_base, DiffContrasts)),
    **dict.fromkeys(["contr.poly", "Poly"], partial(_without_base, PolyContrasts)),
}
