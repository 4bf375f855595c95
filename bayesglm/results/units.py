"""The sampling unit of each row of a survey, and random multipliers for the units' totals.

Σ z t, over the units' totals t and their multipliers z, varies from draw to draw as the survey's total would from one
survey to the next. A unit is known by its values, so that it has the same multipliers in any table that holds it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pandas.util import hash_array

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..design.sample_design import strata_in
from ..design.weighting import Weighting

STREAM = 2**20  # normal numbers, about, of which each unit has a stretch. Stretches overlap only if units are many.
AT_ONCE = 512  # units whose multipliers are held

type Place = tuple[int, ...]  # of a block among the blocks


@dataclass(frozen=True)
class Identities:
    """Which unit each row of some blocks belongs to. It is all that is held of a Dask frame."""

    keys: Array  # a hash for each row
    strata: pd.Index  # each row's, or missing if the row has no place in the design
    spans: dict[Place, slice]  # the rows of each block

    @classmethod
    def of(cls, weighting: Weighting, frames: Blocks[Any], read: Callable[[Any], pd.DataFrame]) -> "Identities":
        """`read` gives the columns that tell a block's units apart."""

        def of_block(block: Any, place: Place) -> list[tuple[Place, Array, pd.Series]]:
            frame = read(block)
            placed = frame[weighting.design_columns].notna().all(axis=1).to_numpy()
            codes, labels = strata_in(weighting, frame)
            strata = np.array([*labels, None], object)[np.where(placed, codes, -1)]
            return [(place, _hashed(frame), pd.Series(strata, dtype=object))]

        places, hashes, strata = zip(*frames.sum_by_place(of_block), strict=True)
        keys, ends = np.concatenate(hashes), np.cumsum([len(own) for own in hashes])
        if weighting.cluster is None:  # Equal rows are units of their own.
            keys = hash_array(keys + pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64))
        spans = {place: slice(end - len(own), end) for place, own, end in zip(places, hashes, ends, strict=True)}
        return cls(keys, pd.Index(pd.concat(strata), dtype=object), spans)

    @property
    def units(self) -> pd.Series:
        """The stratum of each unit, by key, in an order that does not depend on that of the rows."""
        keys, firsts = np.unique(self.keys, return_index=True)
        return pd.Series(self.strata[firsts], keys, dtype=object).dropna()


def _hashed(frame: pd.DataFrame) -> Array:
    """Of each row's values. A whole number has one hash, whether or not a gap has made its column floats."""
    hashes = np.zeros(len(frame), np.uint64)
    for _, values in frame.items():
        if values.dtype.kind == "f":
            own = (values.to_numpy(float, na_value=np.nan) + 0.0).view(np.uint64)  # which makes 0 of −0
        else:
            codes, labels = pd.factorize(values)
            own = np.array([*map(_bits, labels.tolist()), 0], np.uint64)[codes]
        hashes = hash_array(hashes ^ own)
    return hashes


def _bits(label: Any) -> Any:
    if isinstance(label, int | float) and float(label) == label:
        return np.float64(label).view(np.uint64)
    return int.from_bytes(blake2b(str(label).encode(errors="replace"), digest_size=8).digest())


@dataclass(frozen=True)
class Multipliers:
    """Within a stratum of n units they have the covariance n/(n − 1) (I − 11ᵀ/n), which gives the design's variance."""

    weighting: Weighting
    units: pd.Series  # the stratum of each, by key
    draws: int
    stride: int  # from the start of one unit's stretch to the next

    @classmethod
    def of(cls, weighting: Weighting, units: pd.Series, draws: int) -> "Multipliers":
        return cls(weighting, units, draws, int(np.clip(STREAM // len(units), 1, draws)))

    @cached_property
    def seen(self) -> dict[Any, int]:
        """The units at hand in each stratum."""
        return dict(zip(self.units.unique().tolist(), np.bincount(self._strata).tolist(), strict=True))

    @cached_property
    def drawn(self) -> dict[Any, int]:
        return {stratum: self.weighting.units_drawn(stratum, seen) for stratum, seen in self.seen.items()}

    def positions(self, rows: Identities) -> dict[Place, Array]:
        """Each row's position among the units, by block."""
        positions = self.units.index.get_indexer(rows.keys)
        return {place: positions[span] for place, span in rows.spans.items()}

    def times(self, positions: Array, totals: Array) -> Array:
        """Σ z t, shaped (columns, draws), from the totals (units, columns) of the units at some positions."""
        strata, which = np.unique(self._strata[positions], return_inverse=True)
        totals = totals * self._inflation[strata][which, None]
        of_strata = np.zeros((len(strata), totals.shape[1]))
        np.add.at(of_strata, which, totals)
        return self._times_normals(positions, totals) - of_strata.T @ self._centres[strata]

    @cached_property
    def _strata(self) -> Array:
        """Each unit's stratum, numbered as they first occur."""
        return pd.factorize(self.units)[0]

    @cached_property
    def _inflation(self) -> Array:
        drawn = np.array(list(self.drawn.values()))
        undrawn = np.array([self.weighting.share_undrawn(stratum) for stratum in self.drawn])
        return np.sqrt(undrawn * drawn / np.maximum(drawn - 1, 1))

    @cached_property
    def _stream(self) -> Array:
        return np.random.default_rng(0).standard_normal(len(self.units) * self.stride + self.draws)

    def _times_normals(self, positions: Array, totals: Array) -> Array:
        stretches = sliding_window_view(self._stream, self.draws)[:: self.stride]
        pieces = (slice(top, top + AT_ONCE) for top in range(0, len(positions), AT_ONCE))
        return np.asarray(sum(totals[piece].T @ stretches[positions[piece]] for piece in pieces))

    @cached_property
    def _centres(self) -> Array:
        """What each stratum takes from its normals: their mean, or a share of it if only m of its n units are seen.

        The share k solves (1 − k)² = 1 − m/n, which gives the m the covariance that they would have among all n.
        """
        centres = []
        for positions, drawn in zip(_by_code(self._strata), self.drawn.values(), strict=True):
            mean = self._times_normals(positions, np.ones((len(positions), 1)))[0] / len(positions)
            centres.append((1 - np.sqrt(1 - len(positions) / drawn)) * mean)
        return np.array(centres)


@dataclass(frozen=True)
class ReplicateMultipliers:
    """A row's multiplier is a random sum of its departures in the replicates, and so has their covariance."""

    departures: Array  # (rows, replicates), each times the root of its scale
    draws: int

    def times(self, positions: Array, totals: Array) -> Array:
        normals = np.random.default_rng(0).standard_normal((self.departures.shape[1], self.draws))
        return totals.T @ self.departures[positions] @ normals


type AnyMultipliers = Multipliers | ReplicateMultipliers


def _by_code(codes: Array) -> list[Array]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def by_unit(positions: Array, values: Array) -> tuple[Array, Array]:
    """The units that some rows are in, and the totals of the rows' values."""
    units, which = np.unique(positions, return_inverse=True)
    totals = np.zeros((len(units), values.shape[1]))
    np.add.at(totals, which, values)
    return units, totals
