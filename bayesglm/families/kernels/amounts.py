"""Kernels for continuous responses and lifetimes. Each says what a row's data are."""

import math
from typing import Any

from ...compute.arrays import Array
from ...compute.compiling import compiled, inner
from ...compute.lanes import lanes
from .loop import Lanes, Row, Tile, log_mean, row_loop, through_the_power
from .special import log_ndtr, log_rising, softplus, stirling_remainder


@inner
def of_sigma(data: Array, log_sigma: Lanes, second: Lanes) -> Lanes:
    return math.exp(-log_sigma)


@inner
def normal(data: Array, eta: Lanes, log_sigma: Lanes, second: Lanes, reciprocal: Lanes) -> Row:
    """The working response; and 1 if the true one lies above it, −1 if below, or 0 if it is exact."""
    z, side = (data[0] - eta) * reciprocal, data[1]
    if side == 0:
        return -0.5 * z * z - log_sigma, z * reciprocal, z * z - 1, 0.0
    value, slope = log_ndtr(-side * z)
    return value, side * slope * reciprocal, side * slope * z, 0.0


@inner
def of_sigma_and_nu(data: Array, log_sigma: Lanes, log_nu: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    nu = math.exp(log_nu)
    rising, rising_slope = log_rising(0.5, 0.5 * nu)
    return nu, math.exp(-2 * log_sigma - log_nu), rising - log_sigma, rising_slope


@inner
def student(data: Array, eta: Lanes, log_sigma: Lanes, log_nu: Lanes, shared: Any) -> Row:
    """y."""
    residual, (nu, precision, peak, peak_slope) = data[0] - eta, shared
    squares = precision * residual * residual
    weight, bend = (nu + 1) / (1 + squares), math.log1p(squares)
    in_nu = peak_slope + 0.5 * (weight * squares - nu * bend)
    return peak - 0.5 * (nu + 1) * bend, weight * precision * residual, weight * squares - 1, in_nu


@inner
def of_gamma_shape(data: Array, log_shape: Lanes, second: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    shape = math.exp(log_shape)
    remainder, slope = stirling_remainder(shape)
    return shape, 0.5 * log_shape - remainder, 0.5 - shape * slope


@inner
def gamma(data: Array, eta: Lanes, log_shape: Lanes, second: Lanes, shared: Any) -> Row:
    """log y. The link is the log."""
    log_ratio, (shape, peak, peak_slope) = data[0] - eta, shared
    excess = math.expm1(log_ratio)
    half_deviance = shape * (excess - log_ratio)
    return peak - half_deviance, shape * excess, peak_slope - half_deviance, 0.0


@inner
def inverse_gaussian(data: Array, eta: Lanes, log_shape: Lanes, second: Lanes, reciprocal: Lanes) -> Row:
    """log y and 1 / y. The link is the log."""
    excess, precision = math.expm1(data[0] - eta), data[1] / reciprocal
    half_deviance = 0.5 * precision * excess * excess
    return 0.5 * log_shape - half_deviance, precision * excess * (1 + excess), 0.5 - half_deviance, 0.0


@inner
def powered_gamma(data: Array, eta: Lanes, first: Lanes, second: Lanes, shared: Any) -> Row:
    return through_the_power(data, eta, gamma(data, log_mean(data, eta), first, second, shared))


@inner
def powered_inverse_gaussian(data: Array, eta: Lanes, first: Lanes, second: Lanes, shared: Any) -> Row:
    return through_the_power(data, eta, inverse_gaussian(data, log_mean(data, eta), first, second, shared))


@inner
def past_hurdle(is_positive: float, base: Row, log_odds: Lanes) -> Row:
    log_total, zero, positive = softplus(log_odds)
    if is_positive:
        return base[0] - log_total, base[1], base[2], -zero
    return log_odds - log_total, 0 * zero, 0 * zero, positive


@inner
def hurdle_gamma(data: Array, eta: Lanes, log_shape: Lanes, log_odds: Lanes, shared: Any) -> Row:
    """log y, 0, and whether y is positive."""
    return past_hurdle(data[2], gamma(data, eta, log_shape, log_odds, shared), log_odds)


@inner
def hurdle_lognormal(data: Array, eta: Lanes, log_sigma: Lanes, log_odds: Lanes, shared: Any) -> Row:
    """The same."""
    return past_hurdle(data[2], normal(data, eta, log_sigma, log_odds, shared), log_odds)


@inner
def of_weibull_shape(data: Array, log_shape: Lanes, second: Lanes) -> Lanes:
    return math.exp(log_shape)


@inner
def weibull(data: Array, eta: Lanes, log_shape: Lanes, second: Lanes, shape: Lanes) -> Row:
    """The log of the last time, whether it is an event, and the log of the time of entry."""
    log_so_far, event = shape * (data[0] - eta), data[1]
    expected = math.exp(log_so_far)
    in_shape = event + (event - expected) * log_so_far
    if data[2] > -math.inf:
        log_at_entry = shape * (data[2] - eta)
        at_entry = math.exp(log_at_entry)
        expected, in_shape = expected - at_entry, in_shape + at_entry * log_at_entry
    return event * (log_so_far + log_shape) - expected, shape * (expected - event), in_shape, 0.0


@inner
def proportional_hazards(data: Array, eta: Lanes, at_risk: Lanes, at_event: Lanes, shared: Any) -> Row:
    """Whether it is an event, and whether its time is tied.

    The parameters are the baseline's cumulative hazard while the row is at risk, and its hazard at the row's event.
    """
    risk = math.exp(eta)
    expected, hazard = risk * at_risk, risk * at_event
    if not data[0]:
        return -expected, -expected, -risk, 0 * risk
    if not data[1]:
        return math.log(hazard) - expected, 1 - expected, -risk, 1 / at_event
    chance = -math.expm1(-hazard)
    return hazard + math.log(chance) - expected, hazard / chance - expected, -risk, risk / chance


@inner
def height_of(spline: Array, inputs: Array, i: int) -> Lanes:
    """From its part of a row's data, and the row's coefficients of the shapes."""
    log_height = 0 * lanes(inputs[0])[i]
    for j in range(len(spline) - 2):
        log_height += spline[2 + j] * lanes(inputs[1 + j])[i]
    return math.exp(log_height)


@compiled
def reshaped_hazards(tile: Tile) -> None:
    """Proportional hazards, where each row has its own coefficients for the baseline's shapes.

    The inputs are η, those coefficients, and as many again that are room for their scores. After the usual two, the
    data have for each narrow spline its part in the time at risk, its part in the event, and each shape's value there.
    """
    count, eta = len(tile.inputs) // 2, lanes(tile.inputs[0])
    for i in range(len(tile.weights)):
        data, weight, at_event = tile.data[i], tile.weights[i], 0 * eta[i]
        for first in range(2, len(data), count + 2):
            if data[first + 1]:
                at_event += data[first + 1] * height_of(data[first : first + count + 2], tile.inputs, i)
        value, in_eta, in_risk, in_event = proportional_hazards(data, eta[i], 0 * at_event, at_event, 0.0)
        for first in range(2, len(data), count + 2):
            spline = data[first : first + count + 2]
            if spline[0] or spline[1]:
                height = height_of(spline, tile.inputs, i)
                value, in_eta = value + in_risk * spline[0] * height, in_eta + in_risk * spline[0] * height
                in_log_height = (in_risk * spline[0] + in_event * spline[1]) * height
                for j in range(count):
                    lanes(tile.inputs[1 + count + j])[i] += in_log_height * spline[2 + j]
        if tile.with_value:
            lanes(tile.total)[0] += weight * value
        eta[i] = weight * in_eta
        for j in range(count):
            lanes(tile.inputs[1 + j])[i] = weight * lanes(tile.inputs[1 + count + j])[i]


@compiled
def competing_risks(tile: Tile) -> None:
    """The inputs are the causes' linear predictors, and then the two parameters of each. So are the data in pairs."""
    count = len(tile.inputs) // 3
    for k in range(count):
        eta = lanes(tile.inputs[k])
        at_risk, at_event = lanes(tile.inputs[count + 2 * k]), lanes(tile.inputs[count + 2 * k + 1])
        for i in range(len(tile.weights)):
            data, weight = tile.data[i, 2 * k : 2 * k + 2], tile.weights[i]
            value, in_eta, in_risk, in_event = proportional_hazards(data, eta[i], at_risk[i], at_event[i], 0.0)
            if tile.with_value:
                lanes(tile.total)[0] += weight * value
            eta[i], at_risk[i], at_event[i] = weight * in_eta, weight * in_risk, weight * in_event


NORMAL = row_loop(2, normal, of_sigma)
STUDENT = row_loop(3, student, of_sigma_and_nu)
GAMMA = row_loop(2, gamma, of_gamma_shape)
INVERSE_GAUSSIAN = row_loop(2, inverse_gaussian, of_sigma)
POWERED_GAMMA = row_loop(2, powered_gamma, of_gamma_shape)
POWERED_INVERSE_GAUSSIAN = row_loop(2, powered_inverse_gaussian, of_sigma)
HURDLE_GAMMA = row_loop(3, hurdle_gamma, of_gamma_shape)
HURDLE_LOGNORMAL = row_loop(3, hurdle_lognormal, of_sigma)
WEIBULL = row_loop(2, weibull, of_weibull_shape)
PROPORTIONAL_HAZARDS = row_loop(3, proportional_hazards)
