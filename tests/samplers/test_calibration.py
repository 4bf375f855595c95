"""A short run of `make calibrate`."""

import pytest

from benchmarks.calibrate import FAULTS, ranks, uniformity

ALARM = 1e-3


@pytest.mark.parametrize(
    ("family", "sampler"), [("gaussian", "direct"), ("negative_binomial", "independence"), ("bernoulli", "hmc")]
)
@pytest.mark.long
def test_ranks_are_uniform(family, sampler):
    assert uniformity(ranks(family, sampler, 100)).min() > ALARM


@pytest.mark.long
def test_ranks_are_uniform_in_a_funnel():
    assert uniformity(ranks("gaussian", "groups", 100)).min() > ALARM / 4  # it has four times the parameters


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.long
def test_a_planted_fault_is_caught(fault):
    assert uniformity(ranks("gaussian", "direct", 300, FAULTS[fault])).min() < ALARM
