"""Restating the same data changes neither the classical fit nor the posterior under default priors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.compute.blocks import joined
from bayesglm.posterior.mode import starting_point
from tests.simulate import simulate

pytestmark = pytest.mark.parametrize(
    ("family", "link"),
    [("gaussian", "identity"), ("binomial", "logit"), ("poisson", "log"), ("categorical", "softmax")],
)
quick = settings(derandomize=True, deadline=None, database=None, max_examples=8)
TERMS = ["x", "g", "x:g", "I(x**2)"]


def predictions(data, options, terms=TERMS):
    """Linear predictors at the classical estimate and at the posterior mode, shaped (2, predictors, rows)."""
    spec = bg.Model("y ~ " + " + ".join(terms), data, **options)._spec
    mode = spec.density.conditional_mode(np.log(spec.null.extras), starting_point(spec)[1]).point
    return joined(spec.design.rows, "A test").predictor(np.stack([spec.estimate.beta, spec.layout.common.beta(mode)]))


@quick
@given(power=st.integers(-9, 9), sign=st.sampled_from([-1, 1]), origin=st.floats(-2000, 2000))
def test_units_and_origin(family, link, power, sign, origin):
    data, options = simulate(family, link, n=100)
    restated = data.assign(x=sign * 10.0**power * (data.x + origin))
    assert_allclose(predictions(restated, options), predictions(data, options), atol=1e-5)


@quick
@given(rows=st.permutations(range(100)), terms=st.permutations(TERMS))
def test_order_of_rows_and_terms(family, link, rows, terms):
    data, options = simulate(family, link, n=100)
    assert_allclose(predictions(data.iloc[rows], options, terms), predictions(data, options)[..., rows], atol=1e-6)


@quick
@given(seed=st.integers(0, 1000), terms=st.sampled_from([TERMS, ["0", "g", "scale(x)"], ["bs(x, df=4)"]]))
def test_weights_are_copies(family, link, seed, terms):
    data, options = simulate(family, link, n=100, seed=seed)
    weighted = predictions(data, options | {"weights": "w"}, terms)
    copied = predictions(data.loc[data.index.repeat(data.w)], options, terms)
    assert_allclose(np.repeat(weighted, data.w, axis=-1), copied, atol=1e-6)
