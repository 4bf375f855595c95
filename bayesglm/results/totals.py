"""The total of the predictions over some rows, within each draw, under each of some scenarios.

Rows are predicted a piece at a time and summed at once, so that rows × draws is never held.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.threads import parallel_map
from ..design.regression import Regression
from ..errors import InputError, rows_named
from .all_levels import SPACINGS
from .condensed import Pass, Total, condensed_totals
from .fitted import Fitted
from .scenarios import Scenario, SharedDesign, Slope, shared_designs
from .weighting import uncounted

CHUNK = 2**22  # numbers held in the changed designs at once
FEWEST_ROWS = 64  # in a chunk, however wide its designs are
FEW_GROUPS = 16  # in a piece, up to which a matrix product sums them fastest
MANY_ROWS = 150  # With fewer, neither merging them nor condensing a group of them pays.
WORTH_CONDENSING = 3e7  # rows × draws × scenarios of an exponential family, whose mean is too cheap to compile for less
SAME_SHIFT = 1e-9  # of a column's size. Numerical slopes that differ by less are one slope.
TRIAL_ROWS, TRIAL_DRAWS, SPACING_ERROR = 100, 8, 1e-5  # on which the nodes of an average over all levels are tried


def totals(fitted: Fitted, frame: pd.DataFrame, weights: Array, groups: Array, scenarios: Sequence[Scenario]) -> Array:
    """Shaped (groups, scenarios, the outcome's axis, draws). `groups` numbers the rows' groups, and is in order."""
    if scenarios and len(frame) > MANY_ROWS:
        frame, weights, groups = _merged(fitted.regression, frame, weights, groups)
    if scenarios and fitted.all_levels:
        fitted = _with_enough_nodes(fitted, frame, scenarios)
    return _summed(fitted, frame, weights, groups, scenarios)


def _merged(
    regression: Regression, frame: pd.DataFrame, weights: Array, groups: Array
) -> tuple[pd.DataFrame, Array, Array]:
    """Rows that are alike count as one. Where a mean can leave its range, each must stay, to be named."""
    if regression.family.bounded:
        return frame, weights, groups
    keys = [groups, *(frame[name].values for name in regression.predictors)]
    kinds = frame.groupby(keys, observed=True, sort=False).ngroup().to_numpy()
    firsts = np.unique(kinds, return_index=True)[1]
    return frame.iloc[firsts], np.bincount(kinds, weights), groups[firsts]


def _with_enough_nodes(fitted: Fitted, frame: pd.DataFrame, scenarios: Sequence[Scenario]) -> Fitted:
    """Halve their spacing until that changes nothing in a few rows and draws."""
    assert fitted.all_levels is not None
    levels, rows = fitted.all_levels, frame.iloc[:: 1 + len(frame) // TRIAL_ROWS]
    draws = np.append(np.linspace(0, fitted.count - 1, TRIAL_DRAWS).astype(int), levels.widest_draws)
    each = [replace(fitted, all_levels=replace(levels, spacing=spacing)) for spacing in SPACINGS]
    trials = (_summed(own.only(draws), rows, np.ones(len(rows)), np.zeros(len(rows), int), scenarios) for own in each)
    for own, (coarse, fine) in zip(each, pairwise(trials), strict=False):
        if np.all(np.abs(coarse - fine) <= SPACING_ERROR * (np.abs(fine) + np.median(np.abs(fine), -1, keepdims=True))):
            return own
    return each[-1]


def _summed(fitted: Fitted, frame: pd.DataFrame, weights: Array, groups: Array, scenarios: Sequence[Scenario]) -> Array:
    regression = uncounted(fitted.regression)
    result = np.zeros((groups[-1] + 1, len(scenarios), regression.outcome.axis.size, fitted.count))
    designs = shared_designs(regression, frame.iloc[:1], scenarios)
    size = max(CHUNK // (len(regression.terms) * (len(designs) + 1)), FEWEST_ROWS)
    for top in range(0, len(frame) if scenarios else 0, size):
        rows = slice(top, top + size)
        chunk = _Chunk(fitted, regression, frame.iloc[rows], weights[rows], groups[rows], designs)
        chunk.add_to(result)
    return result


class _Design(NamedTuple):
    shared: SharedDesign
    block: Block  # under its first scenario
    change: Block  # whose linear predictor is the slope of the rows' own, or else what the scenario adds to that
    is_constant: bool  # whether that is the same in every row

    @classmethod
    def of(cls, shared: SharedDesign, block: Block, given: Block) -> "_Design":
        change = block if isinstance(shared.first, Slope) else block.slope_from(given, np.ones(len(given)))
        columns = np.column_stack([change.X, change.offset])
        is_alike = np.all(np.ptp(columns, axis=0) <= SAME_SHIFT * np.abs(columns).max(axis=0))
        return cls(shared, block, change, bool(is_alike) and not any(own.values.any() for own in change.groups))


class _Chunk:
    """Some rows, with their design under each scenario."""

    def __init__(
        self,
        fitted: Fitted,
        regression: Regression,
        frame: pd.DataFrame,
        weights: Array,
        groups: Array,
        designs: Sequence[SharedDesign],
    ) -> None:
        self._fitted, self._index, self._weights, self._groups = fitted, frame.index, weights, groups
        self._given = regression.block(frame, response=False)
        self._designs = [
            _Design.of(own, own.first.block(regression, frame, self._given), self._given) for own in designs
        ]
        self._linear = regression.family.mean_is_linear and not regression.family.bounded

    def add_to(self, result: Array) -> None:
        if self._linear:
            self._add_linear(result)
            return
        is_left = np.ones(len(self._groups), bool)
        for group in self._worth_condensing(result.shape[1]):
            rows = slice(*np.searchsorted(self._groups, [group, group + 1]))
            if (found := self._condensed(rows)) is not None:
                result[group] += found
                is_left[rows] = False
        left, height = np.flatnonzero(is_left), self._fitted.height
        pieces = [left[top : top + height] for top in range(0, len(left), height)]
        for groups, sums in parallel_map(self._of_piece, pieces):
            result[groups] += sums

    def _add_linear(self, result: Array) -> None:
        """Where the mean is the linear predictor, rows can be summed before they meet the draws."""
        from scipy import sparse

        groups, places = np.unique(self._groups, return_inverse=True)
        summing = sparse.csr_array((self._weights, (places, np.arange(len(places)))))
        for design, block, *_ in self._designs:
            first = self._fitted.summed_predictor(block, summing)
            for j, shift in zip(design.places, self._fitted.common_predictor(design.shifts)[0].T, strict=True):
                result[groups, j, 0] += first + np.outer(summing.sum(axis=1), shift)

    # Row by row.

    def _of_piece(self, rows: Array) -> tuple[Array, Array]:
        fitted, given, weights = self._fitted, self._given[rows], self._weights[rows]
        groups, starts = np.unique(self._groups[rows], return_index=True)
        shares = weights[:, None] * (self._groups[rows, None] == groups) if len(groups) <= FEW_GROUPS else None

        def total(values: Array) -> Array:
            sums = np.add.reduceat(values * weights, starts, axis=-1) if shares is None else values @ shares
            return fitted.regression.outcome.arranged(sums)

        at_given, derivative = fitted.predictor(given), None
        sums: dict[int, Array] = {}
        for design, block, of_rows, is_constant in self._designs:
            change = fitted.predictor(of_rows[:1] if is_constant else of_rows[rows])
            if isinstance(design.first, Slope):
                eta = self._in_range(at_given, rows)
                if fitted.all_levels:
                    slopes = _slope_over_all_levels(fitted, given, block[rows], eta, change)
                else:
                    derivative = derivative or fitted.regression.family.mean_derivative(eta, fitted.aux)
                    slopes = derivative(np.broadcast_to(change, eta.shape))
                sums[design.places[0]] = total(slopes)
                continue
            first, shifts = at_given + change, fitted.common_predictor(design.shifts)
            for number, j in enumerate(design.places):
                eta = self._in_range(first + shifts[..., [number]] if number else first, rows)
                sums[j] = total(_mean(fitted, block[rows], eta))
        return groups, np.moveaxis(np.array([sums[j] for j in sorted(sums)]), -1, 0)

    def _in_range(self, eta: Array, rows: Array) -> Array:
        family = self._fitted.regression.family
        if family.bounded and (outside := ~family.in_range(eta).all(axis=(0, 1))).any():
            raise InputError(
                f"Changing a predictor takes the mean outside the range of {family} in "
                f"{rows_named(self._index[rows][outside])}. Use a link that covers the range, or choose variables."
            )
        return eta

    # Many rows at once (`condensed.py`).

    def _worth_condensing(self, n_scenarios: int) -> Iterable[int]:
        """The groups that have enough rows."""
        fitted, family, levels = self._fitted, self._fitted.regression.family, self._fitted.all_levels
        if family.predictors > 1 or family.bounded or fitted.count < MANY_ROWS:
            return ()
        if levels and not all(map(levels.is_alike_in, [self._given, *(own.block for own in self._designs)])):
            return ()
        if family.exponential and not levels and len(self._given) * fitted.count * n_scenarios < WORTH_CONDENSING:
            return ()
        return np.flatnonzero(np.bincount(self._groups) > MANY_ROWS)

    def _condensed(self, rows: slice) -> Array | None:
        """A change that is the same in every row needs no pass of its own."""
        given, passes, found = self._given[rows], [Pass()], {}
        for design, block, change, is_constant in self._designs:
            is_slope, which = isinstance(design.first, Slope), 0 if is_constant else len(passes)
            if not is_constant:
                passes.append(Pass(factors=change[rows]) if is_slope else Pass(change=change[rows]))
            if is_slope:
                if self._fitted.all_levels and _has_varying_slopes(self._fitted, block):
                    return None
                found[design.places[0]] = Total(which, partial(_slope_at_points, given[:1], block[:1], is_constant))
                continue
            for number, j in enumerate(design.places):
                own = design.shifts[number : number + 1]
                shifts = [own, change[:1]] if is_constant else [own]
                found[j] = Total(which, partial(_mean_at_points, block[:1], shifts))
        sums = condensed_totals(self._fitted, given, self._weights[rows], passes, [found[j] for j in sorted(found)])
        return None if sums is None else self._fitted.regression.outcome.arranged(sums.swapaxes(0, 1)).swapaxes(0, 1)


def _has_varying_slopes(fitted: Fitted, slopes: Block) -> bool:
    return any(own.values.any() for own in slopes.groups[: len(fitted.regression.groups)])


def _mean_at_points(row: Block, shifts: list[Block], fitted: Fitted, eta: Array) -> Array:
    return _mean(fitted, row, eta + sum(map(fitted.common_predictor, shifts)))


def _slope_at_points(row: Block, slopes: Block, is_constant: bool, fitted: Fitted, eta: Array) -> Array:
    """Unless the slope of the linear predictor is constant, it is in the weights of the points."""
    change = fitted.common_predictor(slopes) if is_constant else np.ones((1, 1, 1))
    if fitted.all_levels:
        return _slope_over_all_levels(fitted, row, slopes, eta, change)
    return fitted.regression.family.mean_derivative(eta, fitted.aux)(change)


def _mean(fitted: Fitted, block: Block, eta: Array) -> Array:
    mean, aux = fitted.regression.family.mean, fitted.aux
    if not fitted.all_levels:
        return mean(eta, aux)
    return np.asarray(sum(weight * mean(eta + move, aux) for weight, move, _ in fitted.all_levels.moves(block)))


def _slope_over_all_levels(fitted: Fitted, given: Block, slopes: Block, eta: Array, change: Array) -> Array:
    assert fitted.all_levels is not None
    derivative, moves = fitted.regression.family.mean_derivative, fitted.all_levels.moves(given, slopes)
    return np.asarray(sum(weight * derivative(eta + move, fitted.aux)(change + own) for weight, move, own in moves))
