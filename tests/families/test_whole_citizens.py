"""Every family with several parameters, and with a formula for one of them, does all that a plain GLM does."""

from functools import cached_property

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytensor.link.c.op import COp
from scipy import special, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import bayesglm as bg
from benchmarks import laws
from tests.simulate import long_unless

ROWS = 150
MEAN = "y ~ x + offset(t)"


class Case:
    """The law's last parameter has a formula, and the others are constants."""

    def __init__(self, name):
        self.name, self.law = name, laws.LAWS[name]
        *self.constants, self.varying = self.law.typical
        rng, typical = np.random.default_rng(list(name.encode())), self.law.typical[self.varying]
        self.data = pd.DataFrame({"x": rng.normal(size=ROWS), "t": rng.uniform(0, 0.3, ROWS), "m": laws.TRIALS})
        self.data = self.data.assign(z=rng.integers(2, size=ROWS), w=rng.integers(1, 3, ROWS), site=np.arange(ROWS) % 9)
        level = special.logit(typical) if self.varying == "zero" else np.log(typical)
        eta, parameters = self.arguments([1, 0.4, level, 0.5, *map(self.law.typical.get, self.constants)])
        self.data["y"] = self.law.draw(rng, eta, **parameters)
        self.formulas = [MEAN, f"{self.varying} ~ z"]
        self.options = {"family": name, "trials": "m" if name == "beta_binomial" else None}
        self.labels = ["Intercept", "x", f"{self.varying}[Intercept]", f"{self.varying}[z]", *self.constants]

    def arguments(self, values, data=None):
        x, z, t = (self.data if data is None else data)[["x", "z", "t"]].to_numpy().T
        varying = {self.varying: laws.inverse_link(self.varying, values[2] + values[3] * z)}
        return values[0] + values[1] * x + t, dict(zip(self.constants, values[4:], strict=True)) | varying

    def log_densities(self, values):
        eta, parameters = self.arguments(values)
        return self.law.log_density(self.data.y.to_numpy(), eta, **parameters)

    def means(self, values, data=None):
        eta, parameters = self.arguments(values, data)
        return self.law.mean(eta, **parameters) / (laws.TRIALS if self.options["trials"] else 1)

    @cached_property
    def fit(self):
        return bg.Model(self.formulas, self.data, **self.options).fit(seed=1)

    @cached_property
    def first_draw(self):
        draw = self.fit.idata.posterior.isel(chain=0, draw=0)
        return [*draw["beta"].to_numpy(), *(float(draw[name]) for name in self.constants)]


@pytest.fixture(scope="module", params=laws.LAWS)
def case(request):
    return Case(request.param)


def test_the_mle_maximises_scipys_weighted_likelihood_and_has_its_curvature(case):
    mle = bg.Model(case.formulas, case.data, weights="w", **case.options).mle()
    estimate, se = mle.table.loc[case.labels].to_numpy().T

    def log_likelihood(values):
        return case.log_densities(values) @ case.data.w

    assert_allclose(mle.log_likelihood, log_likelihood(estimate))
    assert_allclose(approx_fprime(estimate, log_likelihood, centered=True).ravel() * se, 0, atol=1e-4)
    assert_allclose(se, np.sqrt(np.diag(np.linalg.inv(-approx_hess(estimate, log_likelihood)))), rtol=1e-3)


def test_it_is_sampled_without_nuts_and_passes_its_check_with_no_c_compiler(case, monkeypatch):
    monkeypatch.setattr(COp, "make_c_thunk", lambda op, *_: pytest.fail(f"{op} would be compiled"))
    assert case.fit.idata.posterior.attrs["sampler"] != "nuts"
    assert (case.fit.check().table["status"] == "passed").all()


@pytest.mark.parametrize("name", long_unless(laws.LAWS, "student_t", "weibull", "hurdle_poisson"))
def test_constants_weights_and_groups_pass_the_check_together(name):
    case = Case(name)
    model = bg.Model(f"{MEAN} + (1 | site)", case.data[:72], weights="w", **case.options)
    fit = model.fit(seed=1)
    assert fit.check().passed
    assert model.mle().table.index.equals(fit.summary().index)


def test_predictions_go_through_every_parameter(case):
    fit, values = case.fit, case.first_draw
    assert_allclose(fit.predict_draws()[0, 0], case.means(values))
    assert_allclose(fit.predict_draws(parameter=case.varying)[0, 0], case.arguments(values)[1][case.varying])
    assert_allclose(fit.predict_draws(kind="linear")[0, 0], case.arguments(values)[0])
    assert_allclose(fit.means_draws()[0, 0], case.means(values).mean())


def test_effects_go_through_every_parameter(case):
    def average(**changes):
        return case.means(case.first_draw, case.data.assign(**changes)).mean()

    effects, x = case.fit.effects_draws(["x", "z"])[0, 0], case.data.x
    assert_allclose(effects[0], (average(x=x + 1e-5) - average(x=x - 1e-5)) / 2e-5, rtol=1e-5)
    assert_allclose(effects[1], average(z=1) - average(z=0), atol=1e-12)
    ends = laws.inverse_link(case.varying, np.cumsum(case.first_draw[2:4]))
    assert_allclose(case.fit.effects_draws("z", parameter=case.varying)[0, 0], np.diff(ends))


def test_the_distribution_function_and_new_responses_are_scipys(case):
    new = case.data[:1]
    eta, parameters = case.arguments(case.first_draw, new)
    family, fitted = case.fit._regression.family, case.fit._fitted.only(np.array([0]))
    predictor, points = fitted.predictor(case.fit._regression.block(new)), np.unique(case.data.y)[:40]
    expected = case.law.cdf(points, eta, **parameters)
    assert_allclose(family.cdf(points, predictor, fitted.aux, laws.TRIALS)[0, 0], expected, atol=1e-10)
    draws = family.random(np.random.default_rng(1), np.repeat(predictor, 20_000, -1), fitted.aux, laws.TRIALS).ravel()
    assert_allclose(np.mean(draws <= points[:, None], axis=1), expected, atol=2.2 / np.sqrt(len(draws)))  # Kolmogorov


def test_residuals_are_uniform_and_loo_is_near_aic(case):
    assert stats.kstest(case.fit.residuals(seed=1), "uniform").pvalue > 1e-3
    pointwise = case.fit.to_arviz(log_likelihood=True)["log_likelihood"]["y"]
    assert_allclose(pointwise[0, 0], case.log_densities(case.first_draw))
    aic = bg.Model(case.formulas, case.data, **case.options).mle().aic
    assert abs(case.fit.loo(refit=True).elpd + aic / 2) < len(case.labels) / 2


def test_dask_gives_the_same_fit(case):
    model = bg.Model(case.formulas, dd.from_pandas(case.data, npartitions=2), **case.options)
    assert_allclose(model.mle().table, bg.Model(case.formulas, case.data, **case.options).mle().table, rtol=1e-5)


def test_it_is_saved_whole(case, tmp_path):
    case.fit.save(tmp_path / "fit.nc")
    loaded = bg.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(case.fit)
    pd.testing.assert_frame_equal(loaded.predict(kind="response", seed=1), case.fit.predict(kind="response", seed=1))


def test_it_is_plotted(case):
    labels = [label.get_text() for label in case.fit.plot_coefficients().axes[0].get_yticklabels()]
    assert labels == ["x (per sd)", f"{case.varying}[z]"]
    assert case.fit.plot_predictive_check(seed=1).axes[0].has_data()
    assert case.fit.plot_means(at={"z": [0, 1]}, parameter=case.varying).axes[0].get_xlabel().startswith(case.varying)


@pytest.mark.parametrize("name", long_unless(["beta", "hurdle_gamma"], "beta"))
def test_the_report_describes_a_group_in_a_second_formula(name, tmp_path):
    case = Case(name)
    formulas = [MEAN, f"{case.varying} ~ (1 | site)"]
    bg.Model(formulas, case.data[:100], **case.options).fit(seed=1).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"Each of the 9 values of site has its own baseline for {case.varying}" in page
    assert "FAILED" not in page
