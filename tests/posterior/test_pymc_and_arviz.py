import arviz as az
import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode

import bayesglm as bg
from tests.simulate import DEFAULT_PAIRS, assert_same_posterior, long_unless, simulate

PYTHON = {"mode": Mode("py", "fast_run").excluding("fusion")}


@pytest.mark.parametrize(("family", "link"), long_unless(DEFAULT_PAIRS, "poisson"))
def test_pymc_and_arviz_agree_with_the_fit(family, link):
    data, options = simulate(family, link, n=80)
    model = bg.Model("y ~ x + g", data, **options)
    fit, pymc_model = model.fit(seed=1), model.to_pymc()
    theirs = pm.sample(model=pymc_model, chains=4, random_seed=1, nuts_sampler="nutpie", progressbar=False)
    for name in {"beta", model.family.aux_name} - {None}:
        transform = np.asarray if name == "beta" else np.log
        assert_same_posterior(transform(fit.idata.posterior[name]), transform(theirs.posterior[name]))

    summary, arviz_summary = fit.summary(), az.summary(fit.idata, var_names="beta", round_to="none")
    for column in ("mean", "sd", "ess_bulk", "r_hat"):
        assert_allclose(summary[column][: len(arviz_summary)], arviz_summary[column])
    centres = az.plot_forest(fit.idata, var_names="beta", combined=True).viz["point_estimate"]["beta"]
    assert_allclose([dot.get_offsets()[0, 0] for dot in centres.to_numpy().ravel()], arviz_summary["mean"])

    few = fit.idata.isel(draw=slice(50), missing_dims="ignore")
    beta = model._spec.layout.common.read_beta(few["posterior"].to_dataset())
    aux = few["posterior"][model.family.aux_name].to_numpy() if model.family.aux_name else np.ones(beta.shape[:2])
    X = np.column_stack([np.ones(80), data.x, data.g == "b", data.g == "c"])
    eta, y, trials = (
        np.moveaxis(beta @ X.T, 2, 0),
        few["observed_data"]["y"].to_numpy(),
        data.m.to_numpy() ** (family == "binomial"),
    )
    pm.compute_log_likelihood(few, model=pymc_model, compile_kwargs=PYTHON, progressbar=False)
    assert_allclose(few["log_likelihood"]["y"], model.family.log_density(y, eta, aux[..., None], trials)[0], rtol=1e-7)
    predictive = pm.sample_posterior_predictive(
        few, pymc_model, random_seed=1, compile_kwargs=PYTHON, progressbar=False
    )
    ours = model.family.random(np.random.default_rng(0), eta, aux[..., None], trials)[0]
    agreement = (predictive["posterior_predictive"]["y"].to_numpy() <= y) * 1.0 - (ours <= y)
    assert np.abs(agreement.mean(axis=(0, 1))).max() < 4.5 * np.sqrt(0.5 / 200)


@pytest.mark.parametrize("family", ["poisson", "categorical", "gaussian"])
def test_pymc_weights_equal_copies(family):
    data, options = simulate(family, dict(DEFAULT_PAIRS)[family], n=30)
    options |= {"prior": {"x": bg.Cauchy(0, 1), "g[T.c]": bg.Flat()}, "prior_intercept": bg.StudentT(3, 0, 2)}
    weighted = bg.Model("y ~ x + g", data, weights="w", **options).to_pymc()
    copies = bg.Model("y ~ x + g", data.loc[data.index.repeat(data.w)], **options).to_pymc()
    point = {name: value + 0.1 for name, value in copies.initial_point().items()}
    assert_allclose(weighted.compile_logp(**PYTHON)(point), copies.compile_logp(**PYTHON)(point))


def test_each_call_gives_a_fresh_model_that_can_be_extended():
    model = bg.Model("y ~ x", simulate("gaussian", "identity")[0])
    with model.to_pymc() as extended:
        pm.Deterministic("doubled", 2 * extended["beta"][1])
    assert "doubled" not in model.to_pymc().named_vars
    assert isinstance(extended["y"].owner.op, pm.Normal)
    assert extended.coords["term"] == ("Intercept", "x")
