import _thread
import subprocess
import sys
from signal import SIGINT, default_int_handler
from signal import signal as handle

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats
from threadpoolctl import threadpool_info, threadpool_limits

import bayesglm as bg
from bayesglm.samplers.diagnostics import diagnose, mean_error, pareto_k
from bayesglm.samplers.pilot import heavy_tailed
from tests.simulate import simulate


@pytest.fixture(scope="module")
def model():
    data, options = simulate("bernoulli", "logit", n=5000)
    return bg.Model("y ~ x + g", data, **options)


@pytest.mark.parametrize("memory", [-0.3, 0.0, 0.9])
def test_diagnostics_equal_arvizs(memory):
    draws = signal.lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4, 500, 3)), axis=1).round(2)
    ours, axes = diagnose(draws), {"chain_axis": 0, "draw_axis": 1}
    assert_allclose(ours.ess_bulk, array_stats.ess(draws, **axes))
    assert_allclose(ours.ess_tail, array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes))
    assert_allclose(ours.r_hat, array_stats.rhat(draws, **axes))
    assert_allclose(mean_error(draws), array_stats.mcse(draws, **axes))


def test_a_proposal_with_too_light_a_tail_is_caught():
    x = stats.norm.rvs(size=4000, random_state=0)
    ratios = stats.cauchy.logpdf(x, scale=3) - stats.norm.logpdf(x)
    assert_allclose(pareto_k(ratios), array_stats.psislw(-ratios)[1])
    assert heavy_tailed(ratios)
    assert not heavy_tailed(stats.norm.logpdf(x, scale=0.8) - stats.norm.logpdf(x))


@pytest.mark.parametrize("sampler", ["independence", "hmc"])
def test_a_seed_fixes_the_draws_whatever_the_threads(model, sampler, monkeypatch):
    def draws(seed, threads):
        monkeypatch.setenv("BAYESGLM_THREADS", str(threads))
        with threadpool_limits(threads):
            return model.fit(seed=seed, sampler=sampler).idata.posterior["beta"].to_numpy()

    assert_array_equal(draws(1, 1), draws(1, 3))
    assert not np.array_equal(draws(1, 1), draws(2, 1))


@pytest.fixture
def interruptible():
    """A shell starts a background job with interrupts ignored."""
    before = handle(SIGINT, default_int_handler)
    yield
    handle(SIGINT, before)


def test_an_interrupt_stops_the_fit_and_blas_is_restored(model, monkeypatch, interruptible):
    calls, original = [], type(model.family).log_likelihood

    def interrupting(*arguments):
        calls.append({library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"})
        if len(calls) == 3:
            _thread.interrupt_main()
        return original(*arguments)

    monkeypatch.setattr(type(model.family), "log_likelihood", interrupting)
    with threadpool_limits(2):
        before = threadpool_info()
        with pytest.raises(KeyboardInterrupt):
            model.fit(seed=1)
        assert threadpool_info() == before
    assert calls[0] == {1}
    assert len(calls) < 100  # a whole fit makes about 700


def test_draws_and_chains_are_as_asked_and_too_few_are_a_warning(model):
    with pytest.warns(bg.SamplingWarning, match="effective sample size.*more draws"):
        fit = model.fit(draws=30, chains=3, seed=1)
    assert fit.idata.posterior["beta"].shape == (3, 30, 4)


def test_progress_is_shown_on_request(model, capsys):
    model.fit(seed=1, progress=False)
    assert not capsys.readouterr().err
    model.fit(seed=1, progress=True)
    assert "draws" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options", [{"draws": 0}, {"chains": 2.5}, {"sampler": "slice"}, {"sampler": "direct"}, {"seed": -1}]
)
def test_bad_options_are_refused(model, options):
    with pytest.raises(bg.InputError, match=next(iter(options))):
        model.fit(**options)


def test_a_fast_fit_imports_nothing_heavy():
    script = (
        "import sys, bayesglm as bg;"
        "bg.Model('y ~ x', {'x': [1, 2, 3, 4], 'y': [0, 1, 0, 1]}, family='bernoulli').fit(seed=1).summary();"
        "print({'pymc', 'matplotlib', 'arviz', 'numba', 'dask.dataframe'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_repeated_rows_are_merged_without_changing_the_density():
    data, options = simulate("poisson", "log", n=3000)
    density = bg.Model("y ~ g + offset(log(m))", data, weights="w", **options)._spec.density
    points = np.random.default_rng(0).normal(size=(5, 3))
    mu = data.m.to_numpy() * np.exp(
        density.layout.common.beta(points)[:, 0] @ [np.ones(3000), data.g == "b", data.g == "c"]
    )
    expected = stats.poisson.logpmf(data.y, mu) @ data.w + density.log_prior(points)
    assert_allclose(np.diff(density.log_density(points)), np.diff(expected))
    assert density.likelihood.distinct[1] < 500


def test_a_fit_leaves_the_start_method_of_processes_open():
    script = (
        "import multiprocessing, bayesglm as bg;"
        "bg.Model('y ~ 1', {'y': [1.0, 2, 4]}).fit(seed=1, progress=True);"
        "multiprocessing.set_start_method('spawn')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
