"""The Tweedie family's kernel. `families/tweedie.py` has its series, and says which terms are summed.

With q = p − 1, the log of term j is j z − log(j! Γ(jα)), where z = (1 + α) log peak + α log α. The gamma functions are
most of the cost and do not involve the row, so those of the first few terms are kept in a table.
"""

import math
from typing import Any

import numpy as np

from ...compute.arrays import Array
from ...compute.compiling import compiled, compiled_freely, inner
from ...compute.lanes import LANES, lanes
from ..tweedie import FEW_TERMS, MARGIN, MOST_PEAK, REACH, STRIDE
from .loop import Lanes, Tile
from .special import LOG_ROOT_TWO_PI, softplus, stirling_remainder

PEAK, SPREAD, FIRST, STEP = range(4)  # the rows of a window


@inner
def _gammas(j: Lanes, alpha: Lanes) -> tuple[Lanes, Lanes]:
    """log(j! Γ(jα)), and its slope in log α."""
    shape = j * alpha
    (of_count, _), (of_shape, slope), log_shape = stirling_remainder(j), stirling_remainder(shape), math.log(shape)
    value = (j + 0.5) * math.log(j) - j + of_count + (shape - 0.5) * log_shape - shape + of_shape + 2 * LOG_ROOT_TWO_PI
    return value, shape * (log_shape + slope) - 0.5


@inner
def _choose_terms(window: Array) -> tuple[int, bool]:
    """Fill in each lane's first j and its stride. Return how many terms they need, and whether the table has those."""
    terms, all_tabled = 1, True
    for lane in range(LANES):
        peak, spread = window[PEAK, lane], window[SPREAD, lane]
        if not (peak < MOST_PEAK and spread < MOST_PEAK):
            window[FIRST, lane], window[STEP, lane], all_tabled = math.nan, 1.0, False
            continue
        last, first = peak + REACH * spread + MARGIN, 1.0
        if last >= FEW_TERMS:
            first, all_tabled = max(np.floor(peak - REACH * spread) - 1, 1.0), False
        stride = max(np.floor(STRIDE * spread), 1.0) if first > 1 else 1.0
        window[FIRST, lane], window[STEP, lane] = first, stride
        terms = max(terms, int((last - first) / stride) + 1)
    return terms, all_tabled


@inner
def _sums(z: Lanes, alpha: Lanes, height: Lanes, terms: int, window: Array, table: Array, tabled: bool) -> Any:
    """Of the terms over exp(height); and the means under them of j, and of the gamma functions' slope."""
    j, stride = lanes(window)[FIRST], lanes(window)[STEP]
    total = of_j = of_slope = 0 * z
    for k in range(terms):
        gammas, slope = (lanes(table[0])[k], lanes(table[1])[k]) if tabled else _gammas(j, alpha)
        term = math.exp(j * z - gammas - height)
        total, of_j, of_slope = total + term, of_j + term * j, of_slope + term * slope
        j += stride
    return stride * total, of_j / total, of_slope / total


@compiled
def _rows(tile: Tile, window: Array, table: Array) -> None:
    eta, log_shape, log_odds = lanes(tile.inputs[0]), lanes(tile.inputs[1]), lanes(tile.inputs[2])
    known, total = 0, lanes(tile.total)[0]  # so many of the table's entries hold for this row
    for i in range(len(tile.weights)):
        y, log_y, known = tile.data[i, 0], tile.data[i, 1], 0 if tile.is_new[i] else known
        minus_log_rest, q, rest = softplus(log_odds[i])  # The rest is 2 − p.
        alpha = rest / q
        count, amount = math.exp(log_shape[i] + rest * eta[i]) / rest, y * math.exp(log_shape[i] - q * eta[i]) / q
        value, in_eta, in_shape = -count - amount, q * amount - rest * count, -count - amount
        in_odds = q * count * (rest * eta[i] - 1) + rest * amount * (q * eta[i] + 1)

        if y > 0:
            log_peak = log_shape[i] + rest * log_y + minus_log_rest
            peak, z = math.exp(log_peak), log_peak / q - alpha * log_odds[i]
            lanes(window)[PEAK], lanes(window)[SPREAD] = peak, math.sqrt(q * peak)
            terms, tabled = _choose_terms(window)
            while tabled and known < terms:
                lanes(table[0])[known], lanes(table[1])[known] = _gammas(lanes(window)[FIRST] + known, alpha)
                known += 1
            height = max(peak, 1.0) * (min(log_peak, 0.0) + 1) / q  # about the log of the largest term
            series, mean_j, mean_slope = _sums(z, alpha, height, terms, window, table, tabled)
            value, in_shape = value + height + math.log(series), in_shape + mean_j / q
            in_odds += mean_j * (1 - rest * log_y - alpha * (log_peak + 1 - log_odds[i])) + mean_slope

        weight = tile.weights[i]
        total += weight * value
        eta[i], log_shape[i], log_odds[i] = weight * in_eta, weight * in_shape, weight * in_odds
    if tile.with_value:
        lanes(tile.total)[0] = total


@compiled_freely
def tweedie(tile: Tile) -> None:
    """y, and its log where it is positive. The link is the log."""
    _rows(tile, np.empty((4, LANES)), np.empty((2, FEW_TERMS, LANES)))
