"""Arithmetic on lanes, and recorded calculations, against NumPy and SciPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from bayesglm.compute.compiling import compiled
from bayesglm.compute.lanes import LANES, lanes, packed, unpacked
from bayesglm.compute.tape import Replay, play, rewind
from bayesglm.compute.tracing import recorded
from bayesglm.families.kernels.special import log_ndtr, log_rising, stirling_remainder


@compiled
def elementary(pack, results):
    for i in range(len(pack)):
        x = lanes(pack)[i]
        values = (math.exp(x), math.expm1(x), math.log(abs(x)), math.log1p(abs(x))) + log_ndtr(x)  # noqa: RUF005
        values = values + stirling_remainder(abs(x)) + log_rising(3.0, abs(x))
        for j in range(len(values)):
            lanes(results[j])[i] = values[j]


def on_lanes(x):
    results = np.empty((10, len(x) // LANES, LANES))
    elementary(x.reshape(-1, LANES), results)
    return results.reshape(10, -1)


def test_the_elementary_functions_keep_their_digits_at_every_size():
    x = np.outer([-1, 1], np.geomspace(1e-200, 700, 4000)).ravel()
    expected = np.exp(x), np.expm1(x), np.log(np.abs(x)), np.log1p(np.abs(x))
    assert_allclose(on_lanes(x)[:4], expected, rtol=1e-13)


def test_the_elementary_functions_keep_infinities_and_nan():
    exp, _, log, *_ = on_lanes(np.array([np.inf, 711, np.nan, 0]))
    assert_array_equal(exp, [np.inf, np.inf, np.nan, 1])
    assert_allclose(log, [np.inf, np.log(711), np.nan, -np.inf])


def test_the_normal_s_tail():
    x = np.linspace(-60, 8, 400)
    value, slope = on_lanes(x)[4:6]
    assert_allclose(value, special.log_ndtr(x), rtol=2e-6, atol=1e-15)
    assert_allclose(value[x > -35], special.log_ndtr(x[x > -35]), rtol=1e-12, atol=1e-14)
    assert_allclose(slope, np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2)), rtol=1e-3)


def test_the_gamma_functions():
    x = np.geomspace(1e-8, 1e3, 400)
    value, slope = on_lanes(x)[6:8]
    assert_allclose(value, special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2, atol=1e-9)
    assert_allclose(slope, special.digamma(x) - np.log(x) + 0.5 / x, rtol=1e-9, atol=1e-9)
    r = np.geomspace(1e-8, 1e100, 400)
    value, slope = on_lanes(r)[8:]
    assert_allclose(value, np.log1p(1 / r) + np.log1p(2 / r), atol=1e-9)
    assert_allclose(slope, -1 / (r + 1) - 2 / (r + 2), atol=1e-8)


def calculation(x):
    filled = np.zeros_like(x, shape=(len(x), 2))
    filled[:, 1] = np.logaddexp(x[:, 0], x[:, 1]) / np.cosh(x[:, 2])
    others = np.tanh(x) ** 2, np.cumprod(special.expit(x), axis=1), np.sqrt(np.abs(x)) @ np.tri(3), np.minimum(x, 0.3)
    return np.hstack([filled, *others, np.log(np.exp(x).sum(axis=1, keepdims=True)) - np.sinh(x[:, :1])])


def test_a_tape_repeats_a_calculation_and_gives_its_gradient():
    rng, tape = np.random.default_rng(0), recorded(calculation, 3)
    x, multiples, replay = rng.normal(size=(LANES, 3)), rng.normal(size=(LANES, len(tape.outputs))), Replay.of(tape, 3)
    replay.values[:3], outputs = x.T, np.empty((1, len(tape.outputs), LANES))
    play(tape, replay, outputs[0])
    assert_allclose(unpacked(outputs, LANES), calculation(x), rtol=1e-12)
    rewind(tape, replay, packed(multiples)[0])
    slopes = [np.vecdot(calculation(x + step) - calculation(x - step), multiples) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(replay.gradients[:3], slopes, atol=1e-7)


def test_a_calculation_that_branches_on_a_value_is_refused():
    with pytest.raises(TypeError):
        recorded(lambda x: np.where(x > 0, x, 0), 1)
