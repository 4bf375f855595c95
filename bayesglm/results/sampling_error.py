"""Averages over a survey's rows, with the error that they have because those rows were themselves a sample.

To first order, an average A of predictions m, with weights w that sum to W, is off by

    Σ w (m − A) / W  +  what the coefficients' error does to it.

The draws have the second part. The first is found at the posterior mean, and simulated once for each draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..design.outcome import SeveralClasses
from ..design.regression import Regression
from .fitted import Fitted
from .labels import NewRows
from .population import Key, Population, Sums, merged
from .scenarios import Scenario, Slope, at_the_mean
from .totals import CHUNK, FEWEST_ROWS, totals
from .units import AnyMultipliers, Place

ROUNDING = 1e-12  # A probability that is this near to 1 has errors that are all rounding.


@dataclass(frozen=True)
class _Simulated:
    """Sums over the rows of each group. Those with multipliers z have a value for each draw."""

    totals: dict[Key, Array]  # Σ w m, shaped (scenarios, settings, the outcome's axis, 1)
    total_errors: dict[Key, Array]  # Σ z w m
    weight_errors: dict[Key, Array]  # Σ z w

    def __add__(self, other: "_Simulated") -> "_Simulated":
        return _Simulated(
            merged(self.totals, other.totals),
            merged(self.total_errors, other.total_errors),
            merged(self.weight_errors, other.weight_errors),
        )


def with_sampling_error(fitted: Fitted, population: Population, found: Sums, scenarios: Sequence[Scenario]) -> Sums:
    """The sums for some scenarios. They are unchanged unless the rows are a survey's."""
    scenarios = list(dict.fromkeys(scenarios))
    if population.sample is None or not scenarios:
        return found
    simulation, centre = population.sample.simulation(population.parts), at_the_mean(fitted)
    multipliers, positions = simulation.multipliers, simulation.positions

    def of_part(part: Any, place: Place) -> _Simulated:
        return _simulated(centre, population, scenarios, multipliers, part, positions[place])

    simulated = population.parts.sum_by_place(of_part)
    result: dict[Scenario, dict[Key, Array]] = {scenario: {} for scenario in scenarios}
    for key, weight in found.weights.items():
        averages = simulated.totals[key] / weight
        errors = (simulated.total_errors[key] - averages * simulated.weight_errors[key]) / weight
        for scenario, average, error in zip(scenarios, averages, simulation.beside_the_draws(errors), strict=True):
            draws = found.totals[scenario][key] / weight
            draws = (
                draws + error if isinstance(scenario, Slope) else _in_range(fitted.regression, draws, error, average)
            )
            result[scenario][key] = weight * draws
    return replace(found, totals=result)


def _simulated(
    centre: Fitted,
    population: Population,
    scenarios: Sequence[Scenario],
    multipliers: AnyMultipliers,
    part: Any,
    positions: Array,
) -> _Simulated:
    """`positions` are those of the rows' units."""
    rows, result = NewRows.of(part, population.names), _Simulated({}, {}, {})
    frame, positions = population.counted(rows), positions[rows.complete][population.counts(rows.frame) > 0]
    if not len(frame):
        return result
    weights, (keys, groups) = population.counts(frame), population.groups(frame)
    shape = len(scenarios), len(population.settings), centre.regression.outcome.axis.size
    order, size = np.lexsort([positions, groups]), max(CHUNK // int(np.prod(shape)), FEWEST_ROWS)
    for top in range(0, len(frame), size):
        chunk = order[top : top + size]
        # A cell is the rows that one group has in one unit.
        first_of_cell = np.append(True, (np.diff(groups[chunk]) != 0) | (np.diff(positions[chunk]) != 0))
        cells, firsts = np.cumsum(first_of_cell) - 1, chunk[first_of_cell]
        as_set = (population.set_to(frame.iloc[chunk], setting) for setting in population.settings)
        of_cells = np.stack([totals(centre, own, weights[chunk], cells, scenarios) for own in as_set], axis=2)
        columns = np.column_stack([np.bincount(cells, weights[chunk]), of_cells.reshape(len(firsts), -1)])
        sums, total_errors, weight_errors = {}, {}, {}
        for group in np.unique(groups[firsts]):
            key, own = keys[group], groups[firsts] == group
            errors = multipliers.times(positions[firsts[own]], columns[own])
            sums[key] = of_cells[own].sum(axis=0)
            weight_errors[key], total_errors[key] = errors[0], errors[1:].reshape(*shape, -1)
        result += _Simulated(sums, total_errors, weight_errors)
    return result


def _in_range(regression: Regression, draws: Array, errors: Array, average: Array) -> Array:
    """Draws (..., the outcome's axis, draws) plus errors, which were found at `average`.

    They are added to the log of a positive mean and to the log odds of a probability, which keeps each in its range.
    """

    def factor(size: Array) -> Array:
        return np.exp(np.divide(errors, size, out=np.zeros(errors.shape), where=size > 0))

    if isinstance(regression.outcome, SeveralClasses):
        moved = draws * factor(average)
        return moved / moved.sum(axis=-2, keepdims=True)
    if regression.outcome.is_probability:
        moved = draws * factor(np.where(1 - average > ROUNDING, average * (1 - average), 0))
        return moved / (moved + np.maximum(1 - draws, 0))
    family = regression.family.distribution
    positive = family.link.name == "log" or not family.in_support(np.array(-1.0))
    return draws * factor(average) if positive and np.all(draws > 0) else draws + errors
