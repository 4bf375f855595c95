import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

import bayesglm as bg
from tests.dependence.dense import STANDARD, assert_normal, drawn, given, log_density


def matern(points, length):
    scaled = np.sqrt(3) * cdist(points, points) / length
    return (1 + scaled) * np.exp(-scaled)


def field(count, columns, length, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 10, (count, len(columns)))
    return pd.DataFrame(points, columns=columns).assign(z=drawn(rng, matern(points, length) + 0.09 * np.eye(count)))


@pytest.mark.parametrize(("columns", "length"), [(["x"], 0.5), (["x", "y"], 2.5)])
def test_a_process_with_a_known_length_is_as_dense_algebra_has_it(columns, length):
    data, term = field(50, columns, length), f"gp({', '.join(columns)})"
    priors = {"prior_group": {term: {"sd": bg.Fixed(1), "length": bg.Fixed(length)}}, "prior_aux": bg.Fixed(0.3)}
    fit = bg.Model(f"z ~ {term}", data, **priors, **STANDARD).fit(seed=1)
    new = pd.concat([data[:10], pd.DataFrame([[500.0] * len(columns)], columns=columns)])
    kernel = matern(pd.concat([data, new])[columns], length) + 1 + np.diag(0.09 * (np.arange(61) < 50))
    assert_normal(fit.predict_draws(new[columns]), *given(kernel, data.z))


@pytest.mark.parametrize(("columns", "length"), [(["x"], 0.4), (["x", "y"], 2.5)])
def test_the_basis_predicts_as_the_process_itself_does_when_the_length_is_learnt(columns, length):
    """The basis ignores how the components turn with the length. That adds noise to the length, and little else."""
    data, term = field(100, columns, length), f"gp({', '.join(columns)})"
    priors = {"prior_group": {term: {"sd": bg.Fixed(1), "length": bg.LogNormal(0.5, 1)}}}
    fit = bg.Model(f"z ~ {term}", data, prior_aux=bg.Fixed(0.3), **priors, **STANDARD).fit(seed=1)
    logs, noise = np.log(length) + np.linspace(-1.2, 1.2, 60), np.diag(0.09 * (np.arange(200) < 100))
    kernels = np.array([matern(pd.concat([data, data])[columns], np.exp(own)) + 1 + noise for own in logs])
    shares = softmax(log_density(data.z, kernels[:, :100, :100]) - (logs - 0.5) ** 2 / 2)
    means, spreads = map(np.array, zip(*(given(kernel, data.z) for kernel in kernels), strict=True))
    sds = np.sqrt(shares @ (spreads.diagonal(axis1=1, axis2=2) + means**2) - (shares @ means) ** 2)

    found = fit.predict()
    assert np.sqrt(np.mean(((found["mean"] - shares @ means) / sds) ** 2)) < 0.1
    assert np.median(found["sd"] / sds) == pytest.approx(1, abs=0.03)
    lower, upper = np.exp(np.interp([0.25, 0.75], np.cumsum(shares) - shares / 2, logs))
    assert lower < fit.summary().loc[f"length[{term}]", "median"] < upper


def test_the_basis_grows_as_the_length_shrinks():
    widths = [bg.Model("z ~ gp(x)", field(400, ["x"], own))._spec.regression.smooths[0].width for own in (5, 0.3)]
    assert widths[1] > 3 * widths[0]


def surface(seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.uniform(0, 3, 300), "b": rng.uniform(0, 1, 300)})
    data["truth"] = np.sin(2 * data.a) * (2 * data.b - 0.5)
    return data.assign(z=data.truth + 0.2 * rng.normal(size=300))


def test_a_tensor_product_finds_a_surface_that_bends_along_one_variable():
    data = surface()
    fit = bg.Model("z ~ te(a, b, k=7)", data).fit(seed=1)
    found, sds = fit.predict(), fit.summary()["median"]
    assert data.truth.between(found["lower"], found["upper"]).mean() > 0.85
    assert np.std(found["mean"] - data.truth) < 0.06
    assert sds["sd1[te(a, b)]"] > 5 * sds["sd2[te(a, b)]"]


@pytest.mark.parametrize(("term", "factors"), [("te(a, b)", (1e4, -0.01)), ("gp(a, b)", (1e3, 1e3))])
def test_no_change_of_units_moves_a_surface(term, factors):
    data = surface()[:80]
    moved = data.assign(a=7 + factors[0] * data.a, b=factors[1] * data.b)
    first, second = (bg.Model(f"z ~ {term}", own).fit(seed=1).predict() for own in (data, moved))
    assert np.max(np.abs(first["mean"] - second["mean"]) / first["sd"]) < 0.2
    np.testing.assert_allclose(first["sd"], second["sd"], rtol=0.12)
