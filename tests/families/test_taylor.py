"""The expansions and bounds on which subsampling rests, against differences of each family's own density."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesglm.families import FAMILIES, curves
from bayesglm.families.taylor import kernel_of
from tests.simulate import PAIRS

BOUNDED_PAIRS = [(name, link) for name, link in PAIRS if not FAMILIES[name](link).least_squares]
ROWS = 20_000


def rows_of(name, link):
    """A family, and rows whose responses need not be near their means."""
    rng = np.random.default_rng(0)
    family = FAMILIES[name](link, classes=4) if name == "categorical" else FAMILIES[name](link)
    trials = rng.integers(1, 9, ROWS).astype(float) if family.has_trials else np.ones(ROWS)
    eta = rng.normal(0, 2.5, (family.predictors, ROWS))
    if family.bounded or link == "inverse":
        eta = np.exp(eta / 3) * (-1 if link == "log" else 1)
    if family.discrete:
        most = {"bernoulli": 1, "binomial": trials, "categorical": 3}.get(name, 30)
        y = np.floor(rng.random(ROWS) ** 2 * (most + 1))
    else:
        y = rng.lognormal(size=ROWS)
    return family, y, trials, np.vstack([eta, rng.normal(size=(len(family.extra_parameters), ROWS))])


@pytest.mark.parametrize(("name", "link"), BOUNDED_PAIRS)
def test_the_remainder_is_within_its_bound_and_the_bound_is_not_idle(name, link):
    family, y, trials, inputs = rows_of(name, link)
    kernel, rng = kernel_of(family), np.random.default_rng(1)
    reach = np.exp(rng.uniform(-6, 1, inputs.shape))
    move = reach * np.clip(rng.normal(0, 2, inputs.shape), -1, 1)  # most are at the very edge
    with np.errstate(all="ignore"):
        bound = kernel.most_third(y, trials, inputs, reach) / 6
        before, after = kernel.value(y, trials, inputs), kernel.value(y, trials, inputs + move)
        gradient, hessian = kernel.derivatives(y, trials, inputs)
    expansion = before + np.sum(gradient * move, axis=0) + np.einsum("ai,abi,bi->i", move, hessian, move) / 2
    claimed = np.isfinite(bound)
    remainder, rounding = np.abs(after - expansion)[claimed], 1e-12 * (100 + np.abs(before[claimed]))
    assert claimed.mean() > 0.7
    assert family.in_range((inputs + move)[: family.predictors, claimed]).all()
    assert np.all(remainder <= bound[claimed] + rounding)
    assert np.any(remainder > 0.7 * bound[claimed] + rounding)


@pytest.mark.parametrize(("name", "link"), [pair for pair in BOUNDED_PAIRS if FAMILIES[pair[0]].aux_name])
def test_the_kernel_and_the_tally_give_the_change_in_the_log_likelihood(name, link):
    family, y, trials, inputs = rows_of(name, link)
    kernel, weights, log_aux = kernel_of(family), 1.0 + np.arange(ROWS) % 3, np.array([[0.3], [-0.4]])
    responses, tally = kernel.tally(y, weights)
    kernels = [kernel.value(y, trials, np.array([inputs[0], np.full(ROWS, each)])) for each in log_aux]
    found = kernels @ weights + kernel.rest(responses, log_aux) @ tally
    assert_allclose(np.diff(found), np.diff(family.log_density(y, inputs[0], np.exp(log_aux)) @ weights), rtol=1e-9)


@pytest.mark.parametrize(
    ("curve", "most"),
    [
        (curves.Softplus(), curves.SOFTPLUS_THIRD),
        (curves.LogProbit(1), curves.LOG_PROBIT_THIRD),
        (curves.LogCLogLog(), curves.LOG_CLOGLOG_THIRD),
    ],
)
def test_the_greatest_third_derivatives(curve, most):
    eta = np.linspace(-50, 50, 200_001)
    assert 0.97 * most < np.abs(np.gradient(curve.second(eta), eta)).max() < most
