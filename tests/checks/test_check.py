from dataclasses import replace

import numpy as np
import pytest

import bayesglm as bg
from bayesglm.checks.against_draws import draws_row
from bayesglm.compute.blocks import joined
from bayesglm.families import links
from bayesglm.posterior.search import regions
from bayesglm.priors.student import StudentPriors
from bayesglm.samplers.coordinates.choice import joint
from tests.simulate import DEFAULT_PAIRS, PAIRS, simulate


def failed(fit):
    check = fit.check()
    names = set(check.table.index[check.table.status == "failed"])
    assert check.passed == (not names)
    return names


@pytest.fixture
def fit():
    data, options = simulate("poisson", "log")
    return bg.Model("y ~ I(x + 2000) + g + offset(0.1 * log(m))", data, **options).fit(seed=1)


@pytest.mark.parametrize(("family", "link"), PAIRS)
def test_every_row_passes_for_every_family_and_link(family, link):
    data, options = simulate(family, link)
    check = bg.Model("y ~ I(1e4 * x + 1e6) + g", data, weights="w", **options).fit(seed=1).check()
    assert check.table.status.tolist() == ["passed"] * 6, check
    assert "not that the model fits" in str(check)


def test_a_wrong_link_fails_the_density_and_both_modes(monkeypatch):
    data, options = simulate("bernoulli", "probit")
    fit = bg.Model("y ~ x", data, **options).fit(seed=1)
    monkeypatch.setattr(links.Probit, "pymc_log_odds", links.Logit.pymc_log_odds)
    assert failed(fit) == {"density", "flat-prior mode", "mode"}


def test_a_dropped_offset_fails_them_too(fit, monkeypatch):
    monkeypatch.setattr("bayesglm.posterior.pymc_model.joined", lambda *a: replace(joined(*a), offset=np.zeros(300)))
    assert failed(fit) == {"density", "flat-prior mode", "mode"}


def test_a_wrong_penalty_fails_the_mode_but_not_the_flat_one(monkeypatch):
    data, options = simulate("poisson", "log", n=30)
    fit, precision = bg.Model("y ~ x", data, prior=bg.Normal(0, 0.3), **options).fit(seed=1), StudentPriors.precision
    monkeypatch.setattr(StudentPriors, "precision", lambda self, x: 1.02 * precision(self, x))
    assert failed(fit) == {"mode"}


def test_shifted_draws_fail(fit):
    beta = fit.idata.posterior["beta"].values
    beta[..., 2] += 0.2 * beta[..., 2].std()
    assert failed(fit) == {"draws"}


def test_narrowed_draws_fail(fit):
    beta = fit.idata.posterior["beta"].values
    beta -= 0.12 * (beta - beta.mean(axis=(0, 1)))
    assert failed(fit) == {"draws"}


def test_a_stuck_chain_or_a_divergence_fails_convergence(fit):
    fit.idata["sample_stats/diverging"] = fit.idata["sample_stats/lp"] == fit.idata["sample_stats/lp"].max()
    assert failed(fit) == {"convergence"}
    del fit.idata["sample_stats"]
    fit.idata.posterior["beta"].values[0] = fit.idata.posterior["beta"].values[0, 0]
    assert "convergence" in failed(fit)


@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
@pytest.mark.parametrize(
    ("formula", "options", "skipped"),
    [
        ("split ~ x", {"family": "bernoulli"}, ["flat-prior mode"]),
        ("split ~ x", {"family": "bernoulli", "prior": bg.Cauchy(0, 2.5)}, ["flat-prior mode"]),
        ("y ~ x", {"family": "poisson", "link": "identity"}, ["flat-prior mode", "mode", "draws"]),
        ("y ~ x + I(2 * x)", {}, []),
        ("y ~ poly(x, 7) + split", {"prior": bg.Normal(0, 30)}, []),
        ("y ~ poly(x, 7) + split", {}, ["flat-prior mode"]),  # It is wide, so the default is the ridge.
        ("I(y * 1e-9) ~ x", {}, []),
        ("I(10**9 + 10**4 * y) ~ x", {"family": "poisson"}, []),
    ],
)
def test_awkward_posteriors_pass_with_only_the_impossible_rows_left_out(formula, options, skipped):
    data = {"x": np.arange(8), "y": [0, 0, 0, 1, 3, 6, 9, 14], "split": np.arange(8) > 3}
    check = bg.Model(formula, data, **options).fit(seed=1).check()
    assert check.passed, check
    assert check.table.index[check.table.status != "passed"].tolist() == skipped


@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")
@pytest.mark.long
def test_false_alarms_are_under_one_in_a_hundred():
    """Of the only row that is random by design, on small data where posteriors are skewed."""
    statuses = []
    for seed in range(360):
        data, options = simulate(*DEFAULT_PAIRS[seed % 9], n=40, seed=seed)
        model = bg.Model("y ~ x + g", data, **options)
        spec, posterior = model._spec, model.fit(seed=seed).idata["posterior"].to_dataset()
        with np.errstate(all="ignore"):
            points, frame = spec.layout.read(posterior), joint(spec, regions(spec)[0]).whitening
            statuses.append(
                draws_row(spec.density, points, frame, spec.density.bounded, np.random.default_rng(0)).status
            )
    assert statuses.count("failed") < 0.01 * statuses.count("passed")
