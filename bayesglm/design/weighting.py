"""What a column of weights means, and the like for a column of known standard errors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..errors import InputError, check_choice, listing, rows_named
from ..families import General
from ..families.abilities import HasClasses
from .evaluation import numbers_in
from .replicate_weights import Replicates

KINDS = ("frequency", "precision", "sampling")
MEANINGS = (
    " Say what they are: weight_kind='frequency' for copies of a row, 'precision' for rows that are measured more or "
    "less well, as in R's glm, or 'sampling' for survey weights."
)


@dataclass(frozen=True)
class Weighting:
    kind: str | None = None  # one of KINDS, or "se"; None for counts whose kind the user has not said
    column: str | None = None
    cluster: str | None = None
    strata: str | None = None
    scale: float = 1.0  # gives sampling weights a mean of 1
    drawn: tuple[tuple[Any, int], ...] = ()  # each stratum of a survey, with its units, if they are known
    fpc: str | None = None  # the column of each stratum's population
    shares_drawn: tuple[tuple[Any, float], ...] = ()  # each stratum, with its sampling fraction
    replicates: Replicates | None = None

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Weighting":
        replicates = saved.get("replicates")
        return replace(cls(**saved), replicates=Replicates.restored(replicates) if replicates else None)

    @classmethod
    def asked(
        cls,
        weights: Any = None,
        kind: Any = None,
        se: Any = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        replicates: Replicates | None = None,
    ) -> "Weighting":
        for role, name in (("weights", weights), ("se", se), ("cluster", cluster), ("strata", strata), ("fpc", fpc)):
            if not isinstance(name, str | None):
                raise InputError(f"{role}= names a column, as in {role}='n'. Add the values to the data first.")
        if kind is not None:
            check_choice("weight_kind", kind, KINDS)
            if weights is None:
                raise InputError(f"weight_kind={kind!r} needs weights='column'.")
        if (strata or fpc or replicates) and kind != "sampling":
            raise InputError(
                "strata=, fpc= and replicates= describe a survey, so they need weights= and weight_kind='sampling'. If "
                "the weights are all equal, add a column of ones. For separate baseline hazards, write strata(g) in "
                "the formula."
            )
        if cluster and weights and kind is None:
            raise InputError(
                "With cluster=, say what the weights are: weight_kind='sampling' for a survey's, or else 'frequency' "
                "or 'precision'."
            )
        if replicates and (cluster or strata or fpc):
            raise InputError("Replicate weights hold the whole design. Leave out cluster=, strata= and fpc=.")
        if se is not None and weights is not None:
            raise InputError("se= already says how much each row counts. Leave out weights=.")
        if se is not None:
            return cls("se", se, cluster)
        return cls(kind, weights, cluster, strata, fpc=fpc, replicates=replicates)

    @property
    def sets_precision(self) -> bool:
        return self.kind in ("precision", "se")

    @property
    def sampling(self) -> bool:
        return self.kind == "sampling"

    @property
    def adjusted(self) -> bool:
        """Whether the posterior's spread is replaced by that of a design, so that it is not exact."""
        return self.sampling or self.cluster is not None

    def share_undrawn(self, stratum: Any) -> float:
        """The finite population correction, by which the stratum's variance is multiplied."""
        return 1 - self._shares_by_stratum.get(stratum, 0.0)

    @cached_property
    def _shares_by_stratum(self) -> dict[Any, float]:
        return dict(self.shares_drawn)

    def units_drawn(self, stratum: Any, seen: int) -> int:
        """How many clusters, or rows, the survey drew from a stratum of which `seen` are at hand."""
        return max(self._drawn_by_stratum.get(stratum, 0), seen)

    @cached_property
    def _drawn_by_stratum(self) -> dict[Any, int]:
        return dict(self.drawn)

    @property
    def columns(self) -> list[str]:
        named = [name for name in (self.column, self.cluster, self.strata, self.fpc) if name]
        return [*named, *(self.replicates.columns if self.replicates else ())]

    @property
    def design_columns(self) -> list[str]:
        """Those that place a row in a survey's design."""
        return list(dict.fromkeys(filter(None, (self.strata, self.cluster))))

    def check_family(self, family: General) -> None:
        if self.kind == "se" and family.name != "gaussian":
            raise InputError(f"se= is for estimates with normal errors, under family='gaussian', not {family.name!r}.")
        if self.kind == "precision" and not any(parameter.dispersion_power for parameter in family.extra_parameters):
            raise InputError(
                f"Precision weights divide a dispersion, and the {family.name} family has none. For an exposure use "
                "offset(log(exposure)), for trials use trials=, and for copies of a row weight_kind='frequency'."
            )
        if self.adjusted and family.bounded:
            link = "logit" if family.has_trials or isinstance(family, HasClasses) else "log"
            raise InputError(
                f"With {self.adjuster} the link must cover the mean's range, unlike {family}. Use link={link!r}; "
                "effects(scale='ratio') gives ratios under any link."
            )

    @property
    def adjuster(self) -> str:
        """What makes it `adjusted`, for a sentence."""
        return "sampling weights" if self.sampling else "clustered errors"

    def values(self, frame: pd.DataFrame, name: str) -> Array:
        """The weights in a column, or the precisions that its standard errors give."""
        if self.kind in (None, "frequency"):
            return counts(frame, name, "weights", MEANINGS if self.kind is None else "")
        values = numbers_in(frame, name)
        if (bad := values <= 0 if self.kind == "se" else values < 0).any():
            need = "A standard error must be above zero" if self.kind == "se" else "A weight cannot be negative"
            raise InputError(
                f"{need}, but {name} has {listing(pd.unique(values[bad]))} in {rows_named(frame.index[bad])}."
            )
        return values**-2.0 if self.kind == "se" else self.scale * values

    def described(self, total: float) -> str:
        """For a printed model. `total` is the sum of the weights in force."""
        if self.kind == "se":
            return f"{self.column} is each row's known standard error"
        if self.kind == "precision":
            return f"{self.column} is a precision, which divides the row's dispersion"
        if not self.sampling:
            return f"{self.column} is a frequency, and sums to {total:,.0f}"
        roles = {"clusters": self.cluster, "strata": self.strata, "fpc": self.fpc}
        design = [f"{role} {name}" for role, name in roles.items() if name] + [str(self.replicates or "")]
        return "; ".join([f"{self.column} is a sampling weight", *filter(None, design)])


def counts(frame: pd.DataFrame, name: Any, role: str, if_fractions: str = "") -> Array:
    """A column of trials or frequencies. `if_fractions` is added to the refusal if none is negative."""
    values = numbers_in(frame, name).copy()
    if (bad := (values < 0) | (values != np.floor(values))).any():
        raise InputError(
            f"The {role} must be whole numbers, 0 or more, but {name} has {listing(pd.unique(values[bad]))} "
            f"in {rows_named(frame.index[bad])}.{if_fractions if np.all(values >= 0) else ''}"
        )
    return values
