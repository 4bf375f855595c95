"""Each compiled kernel against its family's own methods, which other tests hold to SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesglm as bg
from bayesglm.compute.threads import numerics
from bayesglm.posterior.mode import starting_point
from bayesglm.samplers.coordinates.compiled_plain import CompiledPlain

RNG, ROWS = np.random.default_rng(0), 301  # more than two tiles, and no multiple of four
DATA = pd.DataFrame(
    {
        "x": RNG.normal(size=ROWS).round(),  # so that some rows are merged
        "z": RNG.normal(size=ROWS).round(),
        "count": RNG.negative_binomial(1, 0.3, ROWS),
        "amount": RNG.gamma(2, size=ROWS),
        "share": RNG.beta(2, 3, ROWS),
        "label": RNG.integers(5, size=ROWS),
        "event": RNG.random(ROWS) < 0.7,
        "copies": RNG.integers(1, 4, ROWS),
    }
).assign(
    trials=lambda d: d.label + d["count"] + 1,
    some_zeros=lambda d: d.amount * d.event,
    entry=lambda d: d.amount * d.share * (d.label > 2),
    day=lambda d: np.where(d.label > 1, np.ceil(d.amount), d.amount),
    lower=lambda d: np.where(d.label == 0, np.nan, d.amount),
    upper=lambda d: np.where(d.label == 1, np.nan, d.amount),
)
COUNTS = [f"{kind}{base}" for kind in ("", "zero_inflated_", "hurdle_") for base in ("poisson", "negative_binomial")]
MODELS = [
    *(("count ~ x + offset(z / 3)", {"family": family}) for family in COUNTS),
    *(
        ("label ~ x", {"family": "binomial", "link": link, "trials": "trials"})
        for link in ("logit", "probit", "cloglog")
    ),
    *(("label ~ x", {"family": "ordinal", "link": link}) for link in ("logit", "probit")),
    *(("amount ~ x", {"family": family, "link": "log"}) for family in ("gamma", "inverse_gaussian", "weibull")),
    *(("some_zeros ~ x", {"family": family}) for family in ("hurdle_gamma", "hurdle_lognormal", "tweedie")),
    (["some_zeros ~ x", "shape ~ z"], {"family": "tweedie"}),
    ("I(some_zeros + 20) ~ x", {"family": "tweedie"}),  # whose series has its peak beyond the table
    ("label ~ x", {"family": "beta_binomial", "trials": "trials"}),
    ("label ~ x + z", {"family": "categorical"}),
    ("share ~ x", {"family": "beta"}),
    ("clip(2 * share - 0.3, 0, 1) ~ x", {"family": "ordered_beta"}),
    (["clip(2 * share - 0.3, 0, 1) ~ x", "shape ~ z", "one ~ x"], {"family": "ordered_beta"}),
    *((["label ~ x", "scale ~ z"], {"family": "ordinal", "link": link}) for link in ("logit", "probit")),
    ("Surv(entry, day, label, censored=[0, 1]) ~ x", {"family": "proportional_hazards", "subject": False}),
    ("amount ~ x", {"family": "student_t"}),
    ("amount ~ x", {"family": "student_t", "prior_aux": {"nu": bg.Uniform(2, 9), "sigma": bg.Fixed(2)}}),
    (["amount ~ x", "nu ~ z"], {"family": "student_t"}),
    (["amount ~ x", "sigma ~ z"], {}),
    (["count ~ x", "shape ~ z", "zero ~ x"], {"family": "zero_inflated_negative_binomial"}),
    ("amount ~ x", {"family": "gamma", "link": "log", "weights": "trials", "weight_kind": "precision"}),
    ("Surv(amount, event) ~ x", {"family": "lognormal"}),
    ("interval(lower, upper) ~ x", {}),
    ("Surv(entry, amount, event) ~ x", {"family": "weibull"}),
    ("Surv(entry, amount, event) ~ x", {"family": "proportional_hazards", "subject": False}),
    ("Surv(day, event) ~ tv(x) + strata(z > 0)", {"family": "proportional_hazards"}),
    ("Surv(entry, amount, event) ~ tv(x)", {"family": "proportional_hazards", "subject": False}),
    ("Surv(day, event) ~ x", {"family": "proportional_hazards"}),
]


@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
@pytest.mark.parametrize(("formula", "options"), MODELS, ids=str)
@numerics()
def test_a_kernel_has_its_family_s_density_and_gradient(formula, options):
    spec = bg.Model(formula, DATA, **{"weights": "copies"} | options)._spec
    density, (theta, b) = spec.density, starting_point(spec)
    points = np.append(b, theta) + np.random.default_rng(1).normal(0, 0.3, (6, density.dim))
    expected, expected_gradient = density.value_and_gradient(points)
    target = CompiledPlain(density)
    value, gradient = target.value_and_gradient(points)
    assert np.ptp(value - expected) < 1e-6
    assert_allclose(gradient, expected_gradient, rtol=1e-6, atol=1e-5)
    assert_allclose(target.log_density(points), value)


@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
@pytest.mark.parametrize(
    ("response", "family", "link"),
    [
        ("amount", "gamma", "inverse"),
        ("amount", "inverse_gaussian", "inverse_squared"),
        ("count", "poisson", "sqrt"),
        ("count", "poisson", "identity"),
    ],
)
@numerics()
def test_a_power_link_s_kernel_has_the_same_density_and_the_same_wall(response, family, link):
    spec = bg.Model(f"{response} ~ x", DATA, family=family, link=link)._spec
    density, (theta, b) = spec.density, starting_point(spec)
    points = np.append(b, theta) * np.random.default_rng(1).normal(1, 0.1, (6, density.dim))
    points[-1, 1] = 50
    expected, expected_gradient = density.value_and_gradient(points)
    value, gradient = CompiledPlain(density).value_and_gradient(points)
    assert value[-1] == expected[-1] == -np.inf
    assert np.ptp(value[:-1] - expected[:-1]) < 1e-6
    assert_allclose(gradient[:-1], expected_gradient[:-1], rtol=1e-6, atol=1e-5)


def test_a_subclass_that_changes_the_mathematics_gets_no_kernel():
    class Doubled(bg.families.Poisson):
        def log_density(self, y, eta, aux=None, trials=1):
            return super().log_density(y, 2 * eta, aux, trials)

    assert bg.Model("count ~ x", DATA, family=Doubled())._spec.density.compiled_likelihood is None
