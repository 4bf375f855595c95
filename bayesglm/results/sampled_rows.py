"""Rows of a survey, and a simulation of how totals over them vary from one survey to the next.

Each sampling unit gets a random multiplier. The same multipliers, applied to the units' scores, simulate the error in
the coefficients too, and so show how the two errors go together. The simulations are then turned so that their errors
in the coefficients are those of the posterior's draws.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..classical.sandwich import degrees_of_freedom
from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.partitions import schema
from ..design.frames import column_names, select
from ..design.recording import opened
from ..design.regression import Design, Regression
from ..design.sample_design import refuse_lone_units
from ..design.usable import usable_rows
from ..errors import InputError, listing
from ..posterior.search import regions
from ..posterior.specification import Specification, specify
from ..posterior.survey import DesignMap, for_an_estimated_variance, row_scores_at
from ..terms.description import Description
from .units import AnyMultipliers, Identities, Multipliers, Place, ReplicateMultipliers, by_unit


@dataclass(frozen=True)
class Source:
    """What a fit was made from. `spec` is None if it was saved without its rows."""

    description: Description
    spec: Specification | None
    posterior: xr.Dataset


def is_a_sample(regression: Regression, present: Sequence[str], weights: str | None, role: str) -> bool:
    """Whether a table with these columns holds rows of a survey, and not the known cells of a population.

    A population's cells have no clusters, and where a survey has none either they are told by having no response.
    """
    weighting = regression.weighting
    if not weighting.sampling:
        return False
    marks = [*weighting.columns, *(() if weighting.cluster else regression.formula.response_variables)]
    lacking = [name for name in marks if name not in present]
    if lacking and weights is None and weighting.column in present:
        raise InputError(
            f"{role}= has the survey's weights, but not {listing(lacking)}. If its rows are the survey's, keep those "
            f"columns. If they are a known population, say so with weights={weighting.column!r}."
        )
    return not lacking


@dataclass(frozen=True)
class SampledRows:
    """Some rows of a survey, which is the model's own or another."""

    source: Source
    table: Any  # the user's, or None for the model's rows
    role: str  # the argument that took it

    @property
    def columns(self) -> list[str]:
        """Those that tell its units apart."""
        regression = self.source.description.regression
        if regression.weighting.cluster:
            return regression.weighting.design_columns
        present = regression.columns if self.table is None else column_names(schema(self.table))
        return [name for name in regression.columns if name in present]

    def simulation(self, parts: Blocks[Any]) -> "Simulation":
        """`parts` are the blocks of these rows."""
        spec, draws = self._spec, self.source.posterior.sizes["chain"] * self.source.posterior.sizes["draw"]
        weighting, columns = spec.regression.weighting, self.columns
        if weighting.replicates:
            return self._of_replicates(parts, draws)
        fitted_rows = Identities.of(weighting, spec.design.frames, lambda frame: frame[columns])
        rows = fitted_rows if self.table is None else Identities.of(weighting, parts, self._reader())
        own = Multipliers.of(weighting, fitted_rows.units, draws)
        both = replace(own, units=pd.concat([own.units, rows.units.drop(own.units.index, errors="ignore")]))
        if not weighting.drawn or all(seen <= weighting.units_drawn(h, 0) for h, seen in both.seen.items()):
            refuse_lone_units(weighting, both.drawn)
            return self._with_the_coefficients(both, both.positions(fitted_rows), both.positions(rows))
        return _apart_from_the_coefficients(own, rows)

    def _of_replicates(self, parts: Blocks[Any], draws: int) -> "Simulation":
        """Each row brings its own replicate weights, so it need not be told apart from the others."""
        weighting = self._spec.regression.weighting
        departures: list[Array] = []
        replicates, weights = weighting.replicates, weighting.column or ""
        assert replicates is not None

        def numbered(blocks: Blocks[Any]) -> dict[Place, Array]:
            positions, names = {}, [weights, *replicates.columns]
            for place, frame in blocks.sum_by_place(lambda part, place: [(place, select(part, names))]):
                factors = replicates.factors(frame.fillna(0), weights)
                positions[place] = sum(map(len, departures)) + np.arange(len(frame))
                departures.append((factors - factors.mean(axis=1, keepdims=True)) * np.sqrt(replicates.scales))
            return positions

        of_fitted, of_rows = numbered(self._spec.design.frames), numbered(parts)
        return self._with_the_coefficients(ReplicateMultipliers(np.vstack(departures), draws), of_fitted, of_rows)

    def _reader(self) -> Callable[[Any], pd.DataFrame]:
        regression, columns = self.source.description.regression, self.columns
        if regression.weighting.cluster:
            return lambda part: select(part, columns)
        return lambda part: opened(regression.formula, select(part, columns))

    @cached_property
    def _spec(self) -> Specification:
        """A fit that was saved without its rows gets them back from a table that has them all."""
        description = self.source.description
        if self.source.spec is not None:
            return self.source.spec
        if set(description.regression.columns) <= set(column_names(schema(self.table))):
            frames = usable_rows(description.regression, self.table)
            if sum(frames.map(len)) == description.n_rows:
                design = Design(description.regression, frames, description.n_rows, description.n_dropped)
                return specify(design, description.layout)
        raise InputError(
            "This fit was saved without its rows, and an average over a survey needs them all, to tell how its error "
            f"goes with that of the coefficients. Pass the whole survey as {self.role}=, and choose a part with by=."
        )

    def _with_the_coefficients(
        self, multipliers: AnyMultipliers, of_fitted: dict[Place, Array], of_rows: dict[Place, Array]
    ) -> "Simulation":
        """From the positions of the units: of the rows that were fitted, and of these."""
        spec = self._spec
        region = regions(spec)[0]
        rows, design_map = row_scores_at(spec, region), DesignMap.at(spec, region)

        def of_frame(frame: pd.DataFrame, place: Place) -> Array:
            return multipliers.times(*by_unit(of_fitted[place], rows.scores(frame)))

        simulated = design_map.errors_from(spec.design.frames.sum_by_place(of_frame).T, np.random.default_rng(1))
        sampled = spec.layout.read(self.source.posterior).reshape(simulated.shape)
        return Simulation(multipliers, of_rows, design_map.found.df, _axes(simulated), _axes(sampled))


def _apart_from_the_coefficients(own: Multipliers, rows: Identities) -> "Simulation":
    """For rows that the design has no room for: those of another survey, or with changed predictors.

    Without clusters the units go by position, so that two changed copies of a table share their multipliers.
    """
    if own.weighting.cluster is None:
        rows = replace(rows, keys=np.arange(len(rows.keys), dtype=np.uint64))
    multipliers, no_axes = Multipliers.of(own.weighting, rows.units, own.draws), np.zeros((own.draws, 0))
    refuse_lone_units(own.weighting, multipliers.drawn)
    df = degrees_of_freedom(*(np.array(list(n.values())) for n in (multipliers.seen, multipliers.drawn)))
    return Simulation(multipliers, multipliers.positions(rows), df, no_axes, no_axes)


def _axes(errors: Array) -> Array:
    """The orthonormal columns that are nearest to the centred errors in the coefficients."""
    left, _, right = np.linalg.svd(errors - errors.mean(axis=0), full_matrices=False)
    return left @ right


@dataclass(frozen=True)
class Simulation:
    multipliers: AnyMultipliers
    positions: dict[Place, Array]  # of each row's unit, by block
    df: int  # of the design's variance
    simulated: Array  # (draws, parameters): the errors in the coefficients that the multipliers give, made orthonormal
    sampled: Array  # the same of the posterior's draws

    def beside_the_draws(self, errors: Array) -> Array:
        """From errors (..., draws) that the multipliers gave, to those that go with each draw of the posterior."""
        errors = (errors - errors.mean(axis=-1, keepdims=True)) * np.sqrt(for_an_estimated_variance(self.df))
        return errors + errors @ self.simulated @ (self.sampled - self.simulated).T
