"""Single transitions of HMC, with steps so large that many need a second try."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

import bayesglm as bg
from bayesglm.posterior.search import regions
from bayesglm.samplers.compiled_hmc import CompiledHMC
from bayesglm.samplers.coordinates import choice
from bayesglm.samplers.coordinates.whitening import Whitening
from bayesglm.samplers.hmc import SplitHMC

NECK = 1.5  # the sd of the log of the funnel's width


def funnel(points):
    """v is standard normal, and x given v is normal with the sd exp(NECK × v)."""
    v, x = points.T
    precision = np.exp(-2 * NECK * v)
    value = -(v**2 + precision * x**2) / 2 - NECK * v
    return value, np.column_stack([NECK * (precision * x**2 - 1) - v, -precision * x])


def test_second_tries_leave_a_funnel_as_it_was(monkeypatch):
    monkeypatch.setattr(SplitHMC, "_warm_up", lambda _: None)
    rng, chains = np.random.default_rng(1), 100_000
    target = SimpleNamespace(dim=2, bounded=False, value_and_gradient=funnel, log_density=lambda x: funnel(x)[0])
    v, z = rng.standard_normal((2, chains))
    with np.errstate(all="ignore"):
        hmc = SplitHMC(target, Whitening(np.zeros(2), np.eye(2)), chains, rng)
        hmc._state = hmc._state_at(np.column_stack([v, z * np.exp(NECK * v)]))
        draws = hmc.draw(10, lambda _: None)

    moved = np.any(np.diff(draws.points, axis=1), axis=2)
    assert np.mean(moved & (draws.stats["acceptance_rate"][:, 1:] < 1e-6)) > 0.02
    v, x = draws.points[:, -1].T
    assert min(stats.kstest(values, "norm").pvalue for values in (v, x * np.exp(-NECK * v))) > 1e-3


def test_a_compiled_transition_is_the_plain_one():
    rng, count = np.random.default_rng(1), 300
    data = {"y": rng.poisson(np.exp(rng.normal(size=6).repeat(2))), "g": np.arange(6).repeat(2)}
    spec = bg.Model("y ~ 1 + (1 | g)", data, family="poisson")._spec
    found = choice.joint(spec, regions(spec)[0])
    hmc = CompiledHMC(found.target, found.whitening, 4, rng)

    # A poor whitening, in which every part has some work to do.
    own = hmc._whitening
    slopes, growth = np.full(own.slopes.shape, 0.2), np.full(own.growth.shape, 0.2)
    hmc._whitening = replace(own, scale=2 * own.scale, spreads=1.5 * own.spreads, slopes=slopes, growth=growth)
    hmc.steps, hmc._streams, same = 2, [np.random.default_rng(2)], np.random.default_rng(2)
    start = hmc._state = hmc._state_at(np.zeros((4, spec.layout.dim)))
    positions, _, recorded = hmc._run(count, lambda _: None, with_gradients=True)

    lengths, momenta = hmc._path_lengths(same, (count, 4)), same.standard_normal((count, spec.layout.dim, 4))
    uniforms, second_tries = same.random((count, 2, 4)), 0
    for t in range(count):
        hmc._state, hmc._path_lengths = start, Mock(return_value=lengths[t, :, None])
        hmc._rng = Mock(standard_normal=Mock(return_value=momenta[t].T), random=Mock(side_effect=uniforms[t]))
        with np.errstate(all="ignore"):
            acceptance, *_ = hmc._transition()
        assert_allclose(positions[:, t], hmc._state.z, atol=1e-6)
        assert_allclose(recorded["lp"][:, t], hmc._state.log_density, atol=1e-6)
        second_tries += np.sum((acceptance < 1e-6) & np.any(hmc._state.z != start.z, axis=1))
        start = hmc._state_at(positions[:, t])
    assert second_tries > 20
