import numpy as np
import pandas as pd
import pytest

import bayesglm as bg

DATA = pd.DataFrame(
    {
        "x": [-2, -1, -0.5, 0.5, 1, 2],
        "z": [1, 0, 2, 1.5, 0, 1],
        "split": [0, 0, 0, 1, 1, 1],
        "y": [1, 3, 2, 6, 4, 9],
    }
).assign(twice=lambda d: 2 * d.x, line=lambda d: 0.1 + 0.3 * d.x + 1)
FLAT = {"prior": bg.Flat(), "prior_intercept": bg.Flat()}

pytestmark = pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("split ~ x", {"family": "bernoulli", **FLAT}, "separated by 'Intercept', 'x'"),
        ("split ~ x + z", {"family": "bernoulli", "prior": {"x": bg.Flat()}}, "separated by 'x'"),
        ("y ~ x + z + twice", FLAT, "aliasing.*'x', 'twice'"),
        ("y ~ x", {"link": "log", **FLAT}, "levels off"),
        ("y ~ x", {"link": "inverse", "prior": bg.Flat()}, "levels off"),
        ("y ~ x", {"family": "inverse_gaussian", "link": "log", **FLAT}, "levels off"),
        ("y ~ x", {"family": "negative_binomial", "prior_aux": bg.Flat()}, "levels off"),
        ("y ~ poly(x, 4)", {"prior_aux": bg.Flat(), **FLAT}, "too few"),
        ("line ~ x", {}, "exactly"),
        ("line ~ x", {"family": "gamma", "link": "identity"}, "exactly"),
    ],
)
def test_an_improper_posterior_is_refused_by_fit_alone(formula, options, message):
    model = bg.Model(formula, DATA, **options)
    assert len(model.mle().coef) > 1
    with pytest.raises(bg.InputError, match=message):
        model.fit()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("split ~ x + z", {"family": "bernoulli", "prior": {"z": bg.Flat()}}),
        ("y ~ x + twice", {"prior": {"x": bg.Flat()}}),
        ("y ~ x", {"link": "log", "prior": bg.Flat()}),
        ("line ~ x", {"prior_aux": bg.Fixed(1)}),
        ("y ~ poly(x, 5) + z + split", {}),
    ],
)
def test_their_proper_neighbours_are_sampled(formula, options):
    assert np.isfinite(bg.Model(formula, DATA, **options).fit(seed=1).summary()).all(axis=None)


@pytest.mark.parametrize(
    ("formula", "data", "options"),
    [
        # The slope and the levels' effects separate the outcome only together.
        (
            "y ~ x + (1 | g)",
            {"g": np.repeat(range(6), 2), "x": np.repeat(range(6), 2) + np.arange(12) % 2, "y": [0, 1] * 6},
            {"family": "bernoulli", "prior": bg.Flat()},
        ),
        # Three levels bound either sd, but not both.
        ("y ~ 1 + (1 | a) + (1 | b)", DATA.assign(a=[0, 1, 2] * 2, b=[0, 1, 2] * 2), {"prior_intercept": bg.Flat()}),
        ("y ~ z + (1 | a)", DATA[:4].assign(a=[0, 0, 1, 2]), {"prior_aux": bg.Flat(), **FLAT}),
    ],
)
def test_flat_sds_that_are_improper_only_with_other_flat_priors(formula, data, options):
    with pytest.raises(bg.InputError, match=r"Flat.. on the sd of .* improper"):
        bg.Model(formula, data, prior_group=bg.Flat(), **options).fit()
