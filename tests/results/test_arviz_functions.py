"""ArviZ's main functions work on our trees."""

import arviz as az
import numpy as np
import pytest

import bayesglm as bg
from tests.simulate import simulate


@pytest.fixture(scope="module")
def fit():
    return bg.Model("y ~ x + g", simulate("poisson", "log", n=80)[0], family="poisson").fit(seed=1, sampler="hmc")


@pytest.fixture(scope="module")
def tree(fit):
    return fit.to_arviz(log_likelihood=True, prior=True, predictive=True, seed=1)


def test_power_scaling_agrees_with_our_own(fit, tree):
    theirs = az.psense_summary(tree, var_names=["beta"], round_to=6)[["prior", "likelihood"]]
    np.testing.assert_allclose(theirs, fit.sensitivity()[["prior", "likelihood"]], atol=2e-3)


def test_the_kinetic_energy_is_half_a_chi_square(fit, tree):
    kinetic, dim = tree["sample_stats"]["energy"] + tree["sample_stats"]["lp"], len(fit.summary())
    assert abs(kinetic.mean() - dim / 2) < 4 * np.sqrt(dim / 2 / kinetic.size)


@pytest.mark.parametrize("name", ["energy", "trace", "forest", "dist", "rank", "prior_posterior", "ppc_rootogram"])
def test_plots_are_drawn(name, tree):
    options = {} if name in ("energy", "ppc_rootogram") else {"var_names": ["beta"]}
    figure = getattr(az, f"plot_{name}")(tree, backend="matplotlib", **options).viz["figure"].item()
    assert any(axes.has_data() for axes in figure.axes)
