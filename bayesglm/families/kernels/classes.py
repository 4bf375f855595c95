"""Kernels for successes, proportions and classes. Unless it says otherwise, a row's data are y and its trials."""

import math
from collections.abc import Callable
from typing import Any

from ...compute.arrays import Array
from ...compute.compiling import compiled, inner
from ...compute.lanes import lanes
from .loop import Lanes, Row, Tile, nothing_shared, row_loop
from .special import LOG_ROOT_TWO_PI, ROOT_HALF, log_ndtr, log_rising, softplus, stirling_remainder


@compiled
def logistic(tile: Tile) -> None:
    """The data are the successes and the trials.

    A logarithm would double a row's cost, so rows of one trial share that of a product. Each factor is at most 2, so a
    tile's product cannot overflow.
    """
    eta, total = lanes(tile.inputs[0]), lanes(tile.total)[0]
    product = 0 * total + 1
    for i in range(len(tile.weights)):
        successes, trials = tile.weights[i] * tile.data[i, 0], tile.weights[i] * tile.data[i, 1]
        small = math.exp(-abs(eta[i]))
        if tile.with_value:
            total += successes * eta[i] - trials * max(eta[i], 0.0)
            if trials == 1:
                product *= 1 + small
            else:
                total -= trials * math.log1p(small)
        is_positive = 0.5 + math.copysign(0.5, eta[i])
        eta[i] = successes - trials * max(is_positive, small) / (1 + small)
    if tile.with_value:
        lanes(tile.total)[0] = total - math.log(product)


@inner
def probit(data: Array, eta: Lanes, first: Lanes, second: Lanes, shared: Any) -> Row:
    value, score = 0 * eta, 0 * eta
    for count, sign in ((data[0], 1.0), (data[1] - data[0], -1.0)):
        if count > 0:
            log_probability, slope = log_ndtr(sign * eta)
            value, score = value + count * log_probability, score + sign * count * slope
    return value, score, 0.0, 0.0


@inner
def cloglog(data: Array, eta: Lanes, first: Lanes, second: Lanes, shared: Any) -> Row:
    hazard, failures = math.exp(eta), data[1] - data[0]
    success = -math.expm1(-hazard)
    in_successes = hazard * (1 - success) / success
    return data[0] * math.log(success) - failures * hazard, data[0] * in_successes - failures * hazard, 0.0, 0.0


@inner
def of_beta_shape(data: Array, log_shape: Lanes, second: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    shape = math.exp(log_shape)
    remainder, slope = stirling_remainder(shape)
    return shape, remainder + 0.5 * log_shape, shape * slope + 0.5


@inner
def beta(data: Array, eta: Lanes, log_shape: Lanes, second: Lanes, shared: Any) -> Row:
    """Its data are log y and log(1 − y). The gamma functions are in Stirling's form, whose terms do not cancel."""
    shape, of_shape, of_shape_slope = shared
    bend, mean, complement = softplus(eta)
    a, b, log_mean, log_complement = shape * mean, shape * complement, eta - bend, -bend
    (of_a, slope_of_a), (of_b, slope_of_b) = stirling_remainder(a), stirling_remainder(b)
    above, below = data[0] - log_mean, data[1] - log_complement
    value = a * above + b * below + 0.5 * (log_mean + log_complement) + of_shape - of_a - of_b
    in_a, in_b = above - slope_of_a, below - slope_of_b
    return value, a * complement * (in_a - in_b) + 0.5 - mean, a * in_a + b * in_b + of_shape_slope, 0.0


@inner
def of_trials(data: Array, log_shape: Lanes, second: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    shape = math.exp(log_shape)
    rising, rising_slope = log_rising(data[1], shape)
    return shape, rising, rising_slope


@inner
def beta_binomial(data: Array, eta: Lanes, log_shape: Lanes, second: Lanes, shared: Any) -> Row:
    """It is the binomial's, times rising factorials that tend to 1 as the shape grows."""
    y, trials, (shape, of_all, in_all) = data[0], data[1], shared
    bend, mean, complement = softplus(eta)
    (of_a, in_a), (of_b, in_b) = log_rising(y, shape * mean), log_rising(trials - y, shape * complement)
    in_eta = y - trials * mean + complement * in_a - mean * in_b
    return y * eta - trials * bend + of_a + of_b - of_all, in_eta, in_a + in_b - in_all, 0.0


# Ordered classes. The parameters are the edges below and above the row's class.


@inner
def of_width(data: Array, lower: Lanes, upper: Lanes) -> tuple[Lanes, Lanes]:
    factor = -math.expm1(lower - upper)
    return math.log(factor), (1 - factor) / factor


@inner
def ordered_logit(data: Array, eta: Lanes, lower: Lanes, upper: Lanes, shared: Any) -> Row:
    """A class's probability is (1 − e^−width) × P(not below it) × P(not above it)."""
    log_factor, in_width = shared
    (not_below, below, _), (not_above, above, _) = softplus(lower - eta), softplus(eta - upper)
    return log_factor - not_below - not_above, below - above, -in_width - below, in_width + above


@inner
def ordered_probit(data: Array, eta: Lanes, lower: Lanes, upper: Lanes, shared: Any) -> Row:
    """The difference of two tails, on whichever side they are the smaller."""
    low, high = lower - eta, upper - eta
    side = math.copysign(ROOT_HALF, low + high)
    probability = 0.5 * abs(math.erfc(side * low) - math.erfc(side * high))
    in_lower = -math.exp(-0.5 * low * low - LOG_ROOT_TWO_PI) / probability
    in_upper = math.exp(-0.5 * high * high - LOG_ROOT_TWO_PI) / probability
    return math.log(probability), -in_lower - in_upper, in_lower, in_upper


def scaled_classes(row: Callable[..., Row], shared: Callable[..., Any]) -> Any:
    """The kernel of ordered classes with a fourth input, the log of a scale that divides the others."""

    def kernel(tile: Tile) -> None:
        eta, lower, upper = lanes(tile.inputs[0]), lanes(tile.inputs[1]), lanes(tile.inputs[2])
        log_scale = lanes(tile.inputs[3])
        for i in range(len(tile.weights)):
            factor, weight = math.exp(-log_scale[i]), tile.weights[i]
            low, high = factor * (lower[i] - eta[i]), factor * (upper[i] - eta[i])
            value, in_eta, in_low, in_high = row(tile.data[i], 0 * low, low, high, shared(tile.data[i], low, high))
            if tile.with_value:
                lanes(tile.total)[0] += weight * value
            is_first, is_last = tile.data[i, 1], tile.data[i, 2]  # Their outer edges are infinite, and do not move.
            log_scale[i] = -weight * ((1 - is_first) * low * in_low + (1 - is_last) * high * in_high)
            eta[i], lower[i], upper[i] = weight * factor * in_eta, weight * factor * in_low, weight * factor * in_high

    return compiled(kernel)


@compiled
def ordered_beta(tile: Tile) -> None:
    """The inputs are η, the log shape, and the log odds of `zero` and `one`. The data are the beta's, and y."""
    eta, log_shape = lanes(tile.inputs[0]), lanes(tile.inputs[1])
    log_zero, log_one = lanes(tile.inputs[2]), lanes(tile.inputs[3])
    for i in range(len(tile.weights)):
        y, weight = tile.data[i, 2], tile.weights[i]
        above_zero, _, not_zero = softplus(log_zero[i])
        gap, in_gap, _ = softplus(above_zero - log_zero[i] - log_one[i])
        lower, upper = log_zero[i], log_zero[i] + gap
        if y == 0:
            bend, slope, _ = softplus(eta[i] - lower)
            value, in_eta, in_lower, in_upper, in_shape = -bend, -slope, slope, 0 * slope, 0 * slope
        elif y == 1:
            bend, slope, _ = softplus(upper - eta[i])
            value, in_eta, in_lower, in_upper, in_shape = -bend, slope, 0 * slope, -slope, 0 * slope
        else:
            data = tile.data[i]
            value, in_eta, in_lower, in_upper = ordered_logit(data, eta[i], lower, upper, of_width(data, lower, upper))
            of_beta, beta_in_eta, in_shape, _ = beta(
                data, eta[i], log_shape[i], gap, of_beta_shape(data, log_shape[i], gap)
            )
            value, in_eta = value + of_beta, in_eta + beta_in_eta
        if tile.with_value:
            lanes(tile.total)[0] += weight * value
        eta[i], log_shape[i] = weight * in_eta, weight * in_shape
        log_zero[i], log_one[i] = weight * (in_lower + in_upper * (1 - in_gap * not_zero)), -weight * in_upper * in_gap


@compiled
def softmax(tile: Tile) -> None:
    """Each input is the linear predictor of a class other than the reference, and a row's data is its class."""
    for i in range(len(tile.weights)):
        own, weight, largest = int(tile.data[i, 0]) - 1, tile.weights[i], 0.0
        for k in range(len(tile.inputs)):
            largest = max(lanes(tile.inputs[k])[i], largest)
        total, value = math.exp(-largest), (lanes(tile.inputs[own])[i] if own >= 0 else 0.0) - largest
        for k in range(len(tile.inputs)):
            lanes(tile.inputs[k])[i] = odds = math.exp(lanes(tile.inputs[k])[i] - largest)
            total += odds
        if tile.with_value:
            lanes(tile.total)[0] += weight * (value - math.log(total))
        share = weight / total
        for k in range(len(tile.inputs)):
            lanes(tile.inputs[k])[i] = (weight if k == own else 0.0) - share * lanes(tile.inputs[k])[i]


BINOMIAL = {"logit": logistic, "probit": row_loop(1, probit), "cloglog": row_loop(1, cloglog)}
BETA = row_loop(2, beta, of_beta_shape)
BETA_BINOMIAL = row_loop(2, beta_binomial, of_trials)
ORDINAL = {"logit": row_loop(3, ordered_logit, of_width), "probit": row_loop(3, ordered_probit)}
SCALED_ORDINAL = {
    "logit": scaled_classes(ordered_logit, of_width),
    "probit": scaled_classes(ordered_probit, nothing_shared),
}
