"""Replicate weights, which a survey may publish in place of its clusters and strata.

An estimate is made again with each set, and its variance is Σ scale × (estimate − their mean)². The scale follows from
the way in which the sets were made (Wolter 2007).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..compute.arrays import Array
from ..errors import InputError, check_choice, rows_named
from .evaluation import numbers_in

KINDS = ("jackknife", "brr", "fay", "bootstrap", "successive_difference")
ROUNDING = 2e-3  # of a replicate's weight over the full one, since files keep only a few digits
HALF_SAMPLE = 0.25  # A balanced replicate gives at least this share of the rows no weight, and one of Fay's gives none.
SEE_THE_SURVEY = "Give replicate_scale= as the survey's documentation states it"


@dataclass(frozen=True)
class Replicates:
    columns: tuple[str, ...]
    kind: str | None
    scales: tuple[float, ...] = ()  # one for each column
    df: int = 0

    @classmethod
    def asked(cls, columns: Any, kind: Any, scale: Any) -> "Replicates | None":
        if columns is None:
            if kind is not None or scale is not None:
                raise InputError("replicate_kind= and replicate_scale= need replicates=, a list of columns.")
            return None
        names = tuple(columns) if is_list_like(columns) else ()
        if len(set(map(str, names))) < max(len(names), 2) or not all(isinstance(name, str) for name in names):
            raise InputError("replicates= names two or more different columns, as in replicates=['w1', 'w2', 'w3'].")
        if kind is None and scale is None:
            raise InputError(
                f"The variance depends on how the replicate weights were made. Give replicate_kind=, one of {KINDS}."
            )
        if kind is not None:
            check_choice("replicate_kind", kind, KINDS)
        return cls(names, kind, () if scale is None else _checked_scales(scale, len(names)))

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Replicates":
        return cls(tuple(saved["columns"]), saved["kind"], tuple(saved["scales"]), saved["df"])

    def __str__(self) -> str:
        scales = " to ".join(dict.fromkeys(f"{end(self.scales):.4g}" for end in (min, max)))
        return f"{len(self.columns)} replicates ({self.kind + ', ' if self.kind else ''}scale {scales})"

    def factors(self, frame: pd.DataFrame, weights: str) -> Array:
        """Each replicate's weight over the full one, shaped (rows, replicates); or 1 where that is zero."""
        full, *each = (numbers_in(frame, name) for name in (weights, *self.columns))
        return np.divide(each, full, out=np.ones((len(each), len(frame))), where=full > 0).T

    def learnt(self, frame: pd.DataFrame, weights: str) -> "Replicates":
        """From all the survey's rows."""
        frame = frame[[weights, *self.columns]].dropna()
        full = numbers_in(frame, weights)
        frame, full = frame[full > 0], full[full > 0]
        factors = self.factors(frame, weights)
        if (negative := (factors < 0).any(axis=1)).any():
            raise InputError(f"A replicate weight is negative in {rows_named(frame.index[negative])}.")
        averages = factors.mean(axis=1) * full
        if np.abs(averages - 1).mean() < np.abs(averages - full).mean() / 2:
            raise InputError(
                f"The replicates average about 1 in each row, so they seem to be factors. Multiply each by {weights}."
            )
        if (df := int(np.linalg.matrix_rank(factors, rtol=ROUNDING**2)) - 1) < 1:
            raise InputError("The replicate weights do not differ from each other, so they show no variance.")
        scales = self.scales or tuple(np.broadcast_to(_scale_of(self.kind, factors), len(self.columns)).tolist())
        return replace(self, scales=scales, df=df)


def _checked_scales(scale: Any, count: int) -> tuple[float, ...]:
    scales = np.ravel(scale)
    if (
        scales.dtype.kind not in "iuf"
        or len(scales) not in (1, count)
        or not np.all(np.isfinite(scales) & (scales > 0))
    ):
        raise InputError(f"replicate_scale= is a number above zero, or one for each of the {count} replicates.")
    return tuple(np.broadcast_to(scales, count).astype(float).tolist())


def _scale_of(kind: str | None, factors: Array) -> Any:
    count = factors.shape[1]
    if kind == "jackknife":
        return _of_a_jackknife(factors)
    if kind == "bootstrap":
        return 1 / (count - 1)
    if kind == "successive_difference":
        return 4 / count
    if kind == "brr" and np.mean(factors == 0) > HALF_SAMPLE:
        return 1 / count
    moves = np.abs(factors - 1)  # Fay's multiply each half of the sample by ρ or 2 − ρ.
    if np.ptp(moves) > 2 * ROUNDING:
        raise InputError(
            "The replicate weights are not simply ρ or 2 − ρ times the full ones, so Fay's ρ cannot be read from them. "
            f"{SEE_THE_SURVEY}: 1 / ({count} * (1 - rho)**2)."
        )
    return 1 / (count * np.median(moves) ** 2)


def _of_a_jackknife(factors: Array) -> Array:
    """A replicate drops one of a stratum's n units, and raises the rest by n/(n − 1).

    Its scale is n − 1 over the number of that stratum's replicates, which is n, or is 1 in a paired jackknife.
    """
    raised, is_changed = factors.max(axis=0), np.abs(factors - 1) > ROUNDING / 10
    is_plain = (factors == 0) | ~is_changed | (np.abs(factors - raised) < ROUNDING)
    if not is_plain.all() or not (factors == 0).any(axis=0).all() or raised.min() <= 1:
        raise InputError(
            "The replicate weights were adjusted after units were dropped, so the jackknife's strata cannot be read "
            f"from them. {SEE_THE_SURVEY}: often {len(raised) - 1}/{len(raised)} with no strata, or 1 for pairs."
        )
    typical = np.nanmedian(np.where(is_changed & (factors > 0), factors, np.nan), axis=0)
    dropped_row = np.argmax(factors == 0, axis=0)
    return np.round(1 / (typical - 1)) / is_changed[dropped_row].sum(axis=1)
