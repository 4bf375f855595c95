"""Totals over many rows, from the mean at a few values of the linear predictor.

Within a draw, the mean is a smooth function f of one linear predictor. Over the range that the rows span, f is as good
as its interpolant through a few dozen Chebyshev points. The rows' total of that is a weighted sum of f at those points,
with weights that come from the rows' sums of Chebyshev polynomials, and do not involve f. So a costly mean, all the
classes of a rating and all the levels of a factor need only one light pass over the rows between them.

The interpolant's last coefficients show its error. Where that is not negligible, the caller sums the rows themselves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.compiling import compiled
from ..compute.lanes import LANES, lanes
from ..compute.threads import parallel_map
from .fitted import PIECE, Fitted

COUNTS = (16, 24, 32, 48, 64, 96)  # of points, which are tried in turn
TRIAL_DRAWS = 16  # on which that is done
TRIAL_ERROR, MOST_ERROR = 3e-8, 1e-6  # relative to a total: in those draws, and in the worst of them all
LEAST_DRAWS = 16  # in a piece of the pass
TOGETHER = 4  # rows, whose recurrences the processor can overlap


@dataclass(frozen=True)
class Pass:
    """One over the rows. The linear predictor of `change` is added to theirs, and that of `factors` weights them."""

    change: Block | None = None
    factors: Block | None = None


@dataclass(frozen=True)
class Total:
    """Of a function of the linear predictor."""

    which: int  # of the passes
    function: Callable[[Fitted, Array], Array]  # from a fit and eta, to values shaped (the outcome's axis, draws, rows)


def condensed_totals(
    fitted: Fitted, block: Block, weights: Array, passes: Sequence[Pass], totals: Sequence[Total]
) -> Array | None:
    """Shaped (totals, the outcome's axis, draws), or None if the points do not describe some function."""
    with_points, trial = partial(_with_points, block, weights, passes, totals), fitted.thinned(TRIAL_DRAWS)
    for count in COUNTS:
        if with_points(trial, count, TRIAL_ERROR) is None:
            continue
        if (found := with_points(fitted, count, MOST_ERROR)) is not None:
            return found
    return None


def _with_points(
    block: Block,
    weights: Array,
    passes: Sequence[Pass],
    totals: Sequence[Total],
    fitted: Fitted,
    count: int,
    most_error: float,
) -> Array | None:
    size = LANES * (max(PIECE // len(weights), LEAST_DRAWS) // LANES)
    pieces = [np.arange(first, min(first + size, fitted.count)) for first in range(0, fitted.count, size)]
    found = np.concatenate(list(parallel_map(partial(_sums, fitted, block, weights, passes, count), pieces)), axis=1)
    middles, half_widths, sums = found[..., :1], found[..., 1:2], found[..., 2:]

    points = chebpts1(count)
    to_coefficients = np.linalg.inv(chebvander(points, count - 1))
    shares = sums @ to_coefficients

    def of_total(total: Total) -> Array | None:
        own = total.which
        values = total.function(fitted, (middles[own] + half_widths[own] * points)[None])
        size = np.vecdot(np.abs(values), np.abs(shares[own]))
        error = np.abs(values @ to_coefficients[-2:].T).sum(axis=-1) * np.abs(shares[own]).sum(axis=-1)
        return np.vecdot(values, shares[own]) if np.all(error <= most_error * size) else None

    each = list(parallel_map(of_total, totals))
    return None if any(own is None for own in each) else np.array(each)


def _sums(fitted: Fitted, block: Block, weights: Array, passes: Sequence[Pass], count: int, draws: Array) -> Array:
    """For each pass and draw: the middle and half the width of eta's range, and the polynomials' sums."""
    few = fitted.only(np.pad(draws, (0, -len(draws) % LANES), mode="edge"))
    result, padded = np.zeros((len(passes), few.count, 2 + count)), np.pad(weights, (0, -len(weights) % TOGETHER))

    def as_packs(block: Block) -> Array:
        return np.ascontiguousarray(few.predictor(block)[0].T).reshape(-1, LANES)

    given = as_packs(block)
    for own, place in zip(passes, result, strict=True):
        eta = given if own.change is None else given + as_packs(own.change)
        factors = np.zeros((0, LANES)) if own.factors is None else as_packs(own.factors)
        found = np.zeros((few.count // LANES, 2 + count, LANES))
        _add_polynomials(eta, factors, padded, found)
        place[...] = found.mT.reshape(place.shape)
    return result[:, : len(draws)]


@compiled
def _add_polynomials(eta: Array, factors: Array, weights: Array, results: Array) -> None:
    """By the recurrence Tₖ₊₁ = 2x Tₖ − Tₖ₋₁. Each row has a pack for each of the `results`."""
    values, packs = lanes(eta), len(results)
    last = len(eta) // packs - 1
    for pack in range(packs):
        low = high = values[pack]
        for row in range(last + 1):
            low, high = min(low, values[row * packs + pack]), max(high, values[row * packs + pack])
        sums, middle, half_width = lanes(results[pack]), 0.5 * (low + high), 0.5 * (high - low)
        sums[0], sums[1], scale = middle, half_width, 2 / max(half_width, 1e-300)

        for row in range(0, len(weights), TOGETHER):
            a, b = row * packs + pack, min(row + 1, last) * packs + pack
            c, d = min(row + 2, last) * packs + pack, min(row + 3, last) * packs + pack
            xa, xb = scale * (values[a] - middle), scale * (values[b] - middle)  # twice x
            xc, xd = scale * (values[c] - middle), scale * (values[d] - middle)
            ta, tb = weights[row] + 0 * xa, weights[row + 1] + 0 * xa
            tc, td = weights[row + 2] + 0 * xa, weights[row + 3] + 0 * xa
            if len(factors):
                own = lanes(factors)
                ta, tb, tc, td = ta * own[a], tb * own[b], tc * own[c], td * own[d]
            before_a, before_b, before_c, before_d = 0.5 * xa * ta, 0.5 * xb * tb, 0.5 * xc * tc, 0.5 * xd * td
            for k in range(2, results.shape[1]):
                sums[k] += (ta + tb) + (tc + td)
                ta, before_a, tb, before_b = xa * ta - before_a, ta, xb * tb - before_b, tb
                tc, before_c, td, before_d = xc * tc - before_c, tc, xd * td - before_d, td
