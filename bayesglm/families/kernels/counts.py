"""Kernels for counts under the log link, with extra zeros or without. A row's data is its count.

The parameters are the log of any shape, and then any log odds of `zero`.
"""

import math
from typing import Any

from ...compute.arrays import Array
from ...compute.compiling import inner
from .loop import Lanes, Row, log_mean, row_loop, through_the_power
from .special import log_rising, softplus


@inner
def poisson(data: Array, eta: Lanes, first: Lanes, second: Lanes, shared: Any) -> Row:
    mean = math.exp(eta)
    return data[0] * eta - mean, data[0] - mean, 0.0, 0.0


@inner
def powered_poisson(data: Array, eta: Lanes, first: Lanes, second: Lanes, shared: Any) -> Row:
    return through_the_power(data, eta, poisson(data, log_mean(data, eta), first, second, shared))


@inner
def of_shape(data: Array, log_shape: Lanes, second: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    shape = math.exp(log_shape)
    rising, rising_slope = log_rising(data[0], shape)
    return shape, rising, rising_slope


@inner
def negative_binomial(data: Array, eta: Lanes, log_shape: Lanes, second: Lanes, shared: Any) -> Row:
    y, (shape, rising, rising_slope) = data[0], shared
    bend, share, _ = softplus(eta - log_shape)
    pull = (y + shape) * share
    return rising + y * eta - (y + shape) * bend, y - pull, rising_slope - shape * bend + pull, 0.0


# Extra zeros. `base` is the base's row, and `at_zero` the same for a count of zero.


@inner
def inflated(y: float, base: Row, log_odds: Lanes) -> Row:
    """Its slopes are in the linear predictor, in the base's parameter and in the log odds."""
    value, in_eta, in_shape, _ = base
    log_total, zero, _ = softplus(log_odds)
    if y > 0:
        return value - log_total, in_eta, in_shape, -zero
    bend, from_base, structural = softplus(value - log_odds)
    return log_odds + bend - log_total, from_base * in_eta, from_base * in_shape, structural - zero


@inner
def hurdle(y: float, base: Row, at_zero: Row, log_odds: Lanes) -> Row:
    log_total, zero, positive = softplus(log_odds)
    if y == 0:
        return log_odds - log_total, 0 * zero, 0 * zero, positive
    above_zero = -math.expm1(at_zero[0])
    odds_of_zero = (1 - above_zero) / above_zero
    in_eta, in_shape = base[1] + odds_of_zero * at_zero[1], base[2] + odds_of_zero * at_zero[2]
    return base[0] - math.log(above_zero) - log_total, in_eta, in_shape, -zero


@inner
def inflated_poisson(data: Array, eta: Lanes, log_odds: Lanes, second: Lanes, shared: Any) -> Row:
    mean = math.exp(eta)
    value, in_eta, _, in_odds = inflated(data[0], (data[0] * eta - mean, data[0] - mean, mean, 0.0), log_odds)
    return value, in_eta, in_odds, 0.0


@inner
def inflated_negative_binomial(data: Array, eta: Lanes, log_shape: Lanes, log_odds: Lanes, shared: Any) -> Row:
    return inflated(data[0], negative_binomial(data, eta, log_shape, log_odds, shared), log_odds)


@inner
def hurdle_poisson(data: Array, eta: Lanes, log_odds: Lanes, second: Lanes, shared: Any) -> Row:
    mean = math.exp(eta)
    base, at_zero = (data[0] * eta - mean, data[0] - mean, 0.0, 0.0), (-mean, -mean, 0.0, 0.0)
    value, in_eta, _, in_odds = hurdle(data[0], base, at_zero, log_odds)
    return value, in_eta, in_odds, 0.0


@inner
def hurdle_negative_binomial(data: Array, eta: Lanes, log_shape: Lanes, log_odds: Lanes, shared: Any) -> Row:
    shape, (bend, share, _) = shared[0], softplus(eta - log_shape)
    at_zero = -shape * bend, -shape * share, shape * (share - bend), 0.0
    return hurdle(data[0], negative_binomial(data, eta, log_shape, log_odds, shared), at_zero, log_odds)


POISSON = row_loop(1, poisson)
NEGATIVE_BINOMIAL = row_loop(2, negative_binomial, of_shape)
POWERED_POISSON = row_loop(1, powered_poisson)
INFLATED_POISSON = row_loop(2, inflated_poisson)
INFLATED_NEGATIVE_BINOMIAL = row_loop(3, inflated_negative_binomial, of_shape)
HURDLE_POISSON = row_loop(2, hurdle_poisson)
HURDLE_NEGATIVE_BINOMIAL = row_loop(3, hurdle_negative_binomial, of_shape)
