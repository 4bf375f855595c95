"""The sampler for tall data, against the likelihood of all the rows and against quadrature."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_less
from scipy import special, stats

import bayesglm as bg
from bayesglm.compute.threads import numerics
from bayesglm.families import FAMILIES, Poisson
from bayesglm.posterior.search import regions
from bayesglm.samplers import thinning
from bayesglm.samplers.coordinates.profiles import Profiles
from bayesglm.samplers.coordinates.whitening import Whitening
from bayesglm.samplers.estimated import EstimatedPosterior
from tests.quadrature import PROBS, assert_matches_grid
from tests.simulate import PAIRS, assert_same_posterior, simulate

BOUNDED_PAIRS = [(name, link) for name, link in PAIRS if not FAMILIES[name](link).least_squares]


def sampler_of(fit):
    return fit.idata.posterior.attrs["sampler"]


@numerics()
def log_errors(model, radii, repeats):
    """Estimates of the log density less the true one, at a point for each radius; shaped (radii, repeats)."""
    spec, rng = model._spec, np.random.default_rng(0)
    region = regions(spec)[0]
    z = rng.normal(size=(len(radii), spec.layout.dim))
    points = region.centre + (z * (radii / np.linalg.norm(z, axis=1))[:, None]) @ region.spread.T
    estimates = EstimatedPosterior.around(spec, region, rng).log_density(np.repeat(points, repeats, axis=0))
    return estimates.reshape(len(radii), repeats) - spec.density.log_density(points)[:, None]


def assert_unbiased(errors):
    ratios = np.exp(errors)
    error = ratios.std(axis=1) / np.sqrt(ratios.shape[1])
    assert_array_less(np.abs(ratios.mean(axis=1) - 1), 4.5 * error + 1e-8)


@pytest.mark.parametrize(("family", "link"), BOUNDED_PAIRS)
def test_the_estimate_is_unbiased_with_weights_trials_and_offsets(family, link):
    data, options = simulate(family, link, n=6000)
    offset = "" if family == "categorical" else " + offset(m / 100)"
    model = bg.Model(f"y ~ x + g{offset}", data, weights="w", prior=bg.StudentT(5, 0.1, 2), **options)
    assert_unbiased(log_errors(model, np.array([1, 3, 5, 8]), 2000))


@pytest.mark.parametrize("family", ["gamma", "negative_binomial"])
def test_the_estimate_is_unbiased_with_a_known_shape_and_an_aliased_column(family):
    data, options = simulate(family, "log", n=6000)
    with pytest.warns(bg.DataWarning, match="aliased"):
        model = bg.Model("y ~ x + I(2 * x)", data, prior_aux=bg.Fixed(3), **options)
    # Part of each radius moves no row. At a radius of 1 no repeat would read one, and the error could not be judged.
    assert_unbiased(log_errors(model, np.array([3, 5, 8]), 2000))


def test_the_quadratic_alone_would_be_caught(monkeypatch):
    data, options = simulate("poisson", "log", n=6000)
    monkeypatch.setattr(thinning.ThinnedBlock, "log_estimates", lambda self, moves, *_: np.zeros(len(moves)))
    assert np.abs(log_errors(bg.Model("y ~ x + g", data, **options), np.array([3, 5, 8]), 1)).max() > 0.01


def test_every_remainder_in_the_ball_is_within_its_rows_rate():
    """Each row is tried at the move that changes its linear predictor most, in either direction."""
    data, options = simulate("poisson", "log", n=6000)
    spec = bg.Model("y ~ exp(3 * x) + g", data, weights="w", **options)._spec
    target = EstimatedPosterior.around(spec, regions(spec)[0], np.random.default_rng(0))
    for thinned in target._blocks.gather(""):
        block, rates = thinned.block, thinned._rates
        mean = np.exp(block.X @ target._ball.gamma)
        change = np.linalg.norm(block.X @ target._ball.axes, axis=1) * np.array([[1], [-1]])
        remainder = block.weights * mean * (np.expm1(change) - change - change**2 / 2)
        assert np.count_nonzero(rates) + len(thinned.always_read) == len(block)
        assert_array_less(np.abs(remainder[:, rates > 0] / rates[rates > 0]), 0.5)


def test_a_point_outside_the_ball_reads_every_row():
    data, options = simulate("poisson", "log", n=6000)
    assert_allclose(log_errors(bg.Model("y ~ x", data, **options), np.array([7.5, 40]), 3), 0, atol=1e-8)


def test_identical_partitions_get_different_random_numbers():
    """If they shared them, each estimate would be the 8th power of one, and its log would have 8 times the variance."""
    data, options = simulate("poisson", "log", n=700)
    frames = pd.concat([data] * 8, ignore_index=True).assign(x=lambda d: d.x + 1e-9 * d.index)
    copies = dd.from_map(lambda _: data, range(8), meta=data[:0])
    errors = [log_errors(bg.Model("y ~ x", rows, **options), np.array([6]), 4000) for rows in (frames, copies)]
    assert_unbiased(errors[1])
    assert 0.7 < errors[1].var() / errors[0].var() < 1.4


def test_merged_rows_are_thinned_with_their_weights():
    data, options = simulate("bernoulli", "logit", n=4000)
    model = bg.Model("y ~ x + g", data.loc[data.index.repeat(4)], **options)
    assert model._spec.likelihood.distinct[1] == 4000
    errors = log_errors(model, np.array([3, 5, 8]), 2000)
    assert errors.std(axis=1).min() > 0
    assert_unbiased(errors)


def test_profiles_make_a_skewed_density_normal_and_know_their_jacobian():
    def log_density(points):
        """The log of a Gamma(2) variable, and a normal one that follows it."""
        return 2 * points[:, 1] - np.exp(points[:, 1]) - 50 * (points[:, 0] - 0.2 * points[:, 1]) ** 2

    scale = np.array([[0.1, 0.2 * 0.5**0.5], [0, 0.5**0.5]])
    with numerics():
        warp = Profiles.of(log_density, Whitening(np.log(2) * np.array([0.2, 1]), scale))
    y, step = np.random.default_rng(0).normal(0, 3, (50, 2)), 1e-7
    assert_allclose(warp.backward(warp.forward(y)), y)
    jacobians = np.stack([warp.forward(y + step * axis) - warp.forward(y) for axis in np.eye(2)], axis=-1) / step
    assert np.ptp(np.linalg.slogdet(jacobians)[1] - warp.log_jacobian(y)) < 1e-5
    assert_allclose(warp.chain_rule(y, y), np.einsum("pi,pij->pj", y, jacobians), atol=1e-5)
    quantiles = np.sort(warp.forward(np.column_stack([special.ndtri(PROBS), np.zeros(len(PROBS))]))[:, 1])
    assert_allclose(stats.loggamma.cdf(quantiles, 2), PROBS, atol=0.01)


def test_many_rare_columns_with_few_events_or_none_need_no_more_draws():
    rng, level = np.random.default_rng(0), np.minimum(np.arange(20_000) // 10, 8)
    x = rng.normal(size=len(level))
    y = np.where(level < 8, np.arange(len(level)) % 10 < level % 3, rng.random(len(level)) < special.expit(x - 2))
    with pytest.warns(bg.DataWarning, match="separated"):
        fit = bg.Model.from_arrays(np.column_stack([x, level[:, None] == range(8)]), y, family="bernoulli").fit(seed=1)
    assert sampler_of(fit) == "subsampled"
    assert fit.idata.posterior.sizes["draw"] == 1000


def test_a_rare_column_keeps_its_skew():
    rng, x = np.random.default_rng(0), np.arange(20_000) < 12
    exposure = rng.uniform(0.1, 0.4, len(x))
    y = np.where(x, np.arange(len(x)) < 2, rng.poisson(exposure))
    priors = {"prior": bg.Normal(0, 3), "prior_intercept": bg.Normal(0, 1), "center": False}
    fit = bg.Model("y ~ x + offset(log(t))", {"y": y, "x": 1.0 * x, "t": exposure}, family="poisson", **priors).fit(
        seed=1
    )

    def log_density(a, b):
        likelihood = a * y.sum() + b * y[x].sum() - np.exp(a) * (exposure[~x].sum() + np.exp(b) * exposure[x].sum())
        return likelihood + stats.norm.logpdf(a) + stats.norm.logpdf(b, 0, 3)

    assert sampler_of(fit) == "subsampled"
    assert_matches_grid(fit, ["Intercept", "x"], [np.linspace(-0.15, 0.15, 500), np.linspace(-9, 3, 800)], log_density)


@pytest.mark.parametrize(("family", "link"), [("binomial", "probit"), ("gamma", "log"), ("categorical", "softmax")])
def test_tall_data_is_subsampled_and_agrees_with_all_the_rows(family, link):
    data, options = simulate(family, link, n=10_000)
    model = bg.Model("y ~ x + g", data, **options)
    ours, theirs = model.fit(seed=1), model.fit(seed=2, sampler="independence")
    assert sampler_of(ours) == "subsampled"
    for name in ours.idata.posterior:
        assert_same_posterior(ours.idata.posterior[name], theirs.idata.posterior[name])


def test_few_rows_are_read_and_threads_change_no_draw(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 5))
    model = bg.Model.from_arrays(X, rng.random(len(X)) < special.expit(X[:, 0]), family="bernoulli")
    monkeypatch.setenv("BAYESGLM_THREADS", "2")
    expected, rows, original = model.fit(seed=1).idata, [], bg.families.Binomial._kernel
    monkeypatch.setenv("BAYESGLM_THREADS", "1")
    monkeypatch.setattr(
        bg.families.Binomial, "_kernel", lambda self, y, *a: rows.append(len(y)) or original(self, y, *a)
    )
    assert model.fit(seed=1).idata.identical(expected)
    assert 0 < sum(rows) < 10 * 4000


def test_a_dask_fit_takes_few_passes_beyond_the_mle():
    data, options = simulate("bernoulli", "logit", n=40_000)
    model = bg.Model("y ~ x + g", dd.from_pandas(data, npartitions=4), **options)
    source = model._spec.design.frames.source
    model.mle()
    before, fit = source.passes, model.fit(seed=1)
    assert sampler_of(fit) == "subsampled"
    assert source.passes - before <= 5  # two for the mode, and one each for the sums, the pilot and the draws
    theirs = bg.Model("y ~ x + g", data, **options).fit(seed=2, sampler="independence")
    assert_same_posterior(fit.idata.posterior["beta"], theirs.idata.posterior["beta"])


def test_a_family_with_its_own_density_reads_every_row():
    class Mine(Poisson):
        def log_density(self, y, eta, aux=None, trials=1):
            return y * eta - np.exp(eta) + self.log_base(y)

    model = bg.Model("y ~ x", simulate("poisson", "log", n=10_000)[0], family=Mine)
    assert sampler_of(model.fit(seed=1)) == "independence"
    with pytest.raises(bg.InputError, match="does not suit"):
        model.fit(sampler="subsampled")


@pytest.mark.parametrize(
    ("family", "formula", "prior"),
    [("bernoulli", "y ~ x + (1 | site)", None), ("negative_binomial", "y ~ s(x, k=5) + g", bg.Ridge())],
)
def test_learnt_priors_have_the_posterior_that_hmc_finds_from_all_rows(family, formula, prior):
    """One of the eight sites has four rows, so its effect is far from normal, and its rows are always read."""
    data, options = simulate(family, "logit" if family == "bernoulli" else "log", n=3000)
    data["site"] = np.where(np.arange(3000) < 4, 7, np.arange(3000) % 7)
    model = bg.Model(formula, data, prior=prior, **options)
    fit = model.fit(seed=1, sampler="subsampled")
    assert sampler_of(fit) == "subsampled"
    ours, theirs = fit.summary(), model.fit(seed=2, sampler="hmc").summary()
    assert_array_less(np.abs(ours["mean"] - theirs["mean"]), 4.5 * np.hypot(ours["mcse"], theirs["mcse"]))
    least_ess = min(ours["ess_tail"].min(), theirs["ess_tail"].min())
    assert_array_less(np.abs(np.log(ours["sd"] / theirs["sd"])), 4.5 * np.sqrt(2 / least_ess))
