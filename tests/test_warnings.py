"""The suite fails on any RuntimeWarning that a user would see.

Inside `numerics()` NumPy's floating-point warnings are off, for users and tests alike, so no filter can see them.
The families' own suite therefore calls their methods outside it.
"""

import warnings

import numpy as np
import pytest

import bayesglm as bg
from bayesglm.compute.threads import numerics


def test_an_overflow_in_the_package_is_an_error_outside_numerics():
    with pytest.raises(RuntimeWarning, match="overflow"):
        bg.families.Poisson().mean(np.array([1000.0]))


def test_numerics_silences_it():
    with numerics():
        assert bg.families.Poisson().mean(np.array([1000.0])) == np.inf


@pytest.mark.parametrize("module", ["numpy._core.fromnumeric", "scipy.optimize", "bayesglm.fit"])
def test_a_warning_that_numerics_lets_through_is_an_error_whoever_gives_it(module):
    with numerics(), pytest.raises(RuntimeWarning):
        warnings.warn_explicit("Mean of empty slice", RuntimeWarning, "file.py", 1, module)


def test_an_empty_mean_is_an_error_inside_numerics():
    with numerics(), pytest.raises(RuntimeWarning, match="empty slice"):
        np.mean(np.zeros(0))
