import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayesglm as bg
from tests.dependence.dense import STANDARD, assert_normal, autoregression, drawn, given, log_density, marginal
from tests.quadrature import assert_quantiles, quantiles_of

SERIAL, VISITS = "ar1(t, by=id)", "unstructured(t, by=id)"
KNOWN = {"prior_aux": {"sigma": bg.Fixed(1.5), "rho": bg.Fixed(0.7)}} | STANDARD


def panel(rho=0.6, subjects=6, times=(0, 1, 2, 5, 6, 8), seed=0):
    """Some visits are missed, and the rows are in no order."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"id": np.repeat(np.arange(subjects), len(times)), "t": np.tile(times, subjects)})
    data = data.sample(frac=0.8, random_state=rng).reset_index(drop=True)
    data["x"] = rng.normal(size=len(data))
    return data.assign(y=0.5 * data.x + drawn(rng, covariance(data, rho)))


def covariance(data, rho):
    return autoregression(rho, data.t.to_numpy(), data.id.to_numpy())


@pytest.mark.parametrize("sampler", ["auto", "hmc"])
@pytest.mark.parametrize(("rho", "times"), [(-0.5, (0, 1, 2, 5, 6, 8)), (0.6, (0, 0.4, 1.4, 2.4, 3.4, 6.1))])
def test_an_autoregression_beside_a_group_has_the_posterior_of_quadrature(rho, times, sampler):
    data, priors = panel(rho, times=times), {"prior_aux": bg.Exponential(1), "prior_group": bg.Fixed(0.4)}
    fit = bg.Model("y ~ 1 + (1 | id)", data, errors=SERIAL, **STANDARD, **priors).fit(seed=1, sampler=sampler)

    rhos, sigmas = np.linspace(-0.99 if rho < 0 else 1e-6, 0.99, 200), np.linspace(0.4, 4, 120)
    of_effects = 1 + 0.16 * covariance(data, 1.0)
    grid = log_density(data.y, [[s**2 * covariance(data, r) + of_effects for s in sigmas] for r in rhos]) - sigmas
    assert_quantiles(fit, "rho", quantiles_of(rhos, marginal(grid, 0)))
    assert_quantiles(fit, "sigma", quantiles_of(sigmas, marginal(grid, 1)))


def test_both_signs_of_rho_are_found_where_nearly_every_gap_is_even():
    data = pd.DataFrame({"t": [*range(0, 120, 2), 125], "id": 0})
    data["y"] = drawn(np.random.default_rng(0), covariance(data, 0.85))
    priors = {"prior_aux": {"sigma": bg.Fixed(1), "rho": bg.Uniform(-1, 1)}}
    with pytest.warns(bg.DataWarning, match="more than one mode"):
        fit = bg.Model("y ~ 1", data, errors="ar1(t)", **STANDARD, **priors).fit(seed=1)
    rhos = np.linspace(-0.99, 0.99, 600)
    assert_quantiles(fit, "rho", quantiles_of(rhos, log_density(data.y, [covariance(data, r) + 1 for r in rhos])))


def restricted_fit(data, covariance_of, start):
    X = np.column_stack([np.ones(len(data)), data.x])

    def fitted(parameters):
        V = covariance_of(parameters)
        information = X.T @ np.linalg.solve(V, X)
        beta = np.linalg.solve(information, X.T @ np.linalg.solve(V, data.y))
        return np.linalg.slogdet(information)[1] / 2 - log_density(data.y - X @ beta, V), beta, information

    best = optimize.minimize(lambda own: fitted(own)[0], start, tol=1e-9).x
    _, beta, information = fitted(best)
    return best, beta, np.sqrt(np.diag(np.linalg.inv(information)))


def test_the_classical_fit_of_an_autoregression_is_reml():
    data = panel(subjects=20)
    (log_sigma, z), beta, se = restricted_fit(
        data, lambda p: np.exp(2 * p[0]) * covariance(data, np.tanh(p[1])), [0, 0.3]
    )
    found = bg.Model("y ~ x", data, errors=SERIAL).mle()
    np.testing.assert_allclose(found.table["estimate"], [*beta, np.exp(log_sigma), np.tanh(z)], atol=1e-4)
    np.testing.assert_allclose(found.se, se, rtol=1e-4)


def test_the_classical_fit_of_repeated_measures_is_reml():
    data = panel(subjects=30, times=(0, 1, 2))
    data["y"] *= 1 + data.t

    def of_visits(parameters):
        root = np.zeros((3, 3))
        root[np.tril_indices(3)] = parameters
        return root @ root.T

    start, t = np.eye(3)[np.tril_indices(3)], data.t.to_numpy()
    best, beta, se = restricted_fit(data, lambda p: of_visits(p)[t][:, t] * covariance(data, 1.0), start)
    sds = np.sqrt(np.diag(of_visits(best)))
    correlations = (of_visits(best) / np.outer(sds, sds))[np.triu_indices(3, 1)]
    found = bg.Model("y ~ x", data, errors=VISITS).mle()
    np.testing.assert_allclose(found.table["estimate"], [*beta, *sds, *correlations], atol=2e-4)
    np.testing.assert_allclose(found.se, se, rtol=2e-4)


@pytest.mark.parametrize("sampler", ["auto", "hmc"])
def test_two_visits_have_the_posterior_of_quadrature(sampler):
    data = panel(subjects=14, times=(0, 1))
    priors = {"prior_aux": bg.Exponential(1), "prior_cor": bg.LKJ(2)}
    fit = bg.Model("y ~ 1", data, errors=VISITS, **STANDARD, **priors).fit(seed=1, sampler=sampler)

    rhos, sds = np.tanh(np.linspace(-1.5, 3.5, 70)), np.linspace(0.3, 3.5, 45)
    by_row = np.stack(np.meshgrid(sds, sds, indexing="ij"), axis=-1)[..., data.t]
    scales = by_row[..., None] * by_row[..., None, :]
    grid = np.array([log_density(data.y, scales * covariance(data, r) + 1) + np.log1p(-r * r) for r in rhos])
    grid -= np.add.outer(sds, sds)
    assert_quantiles(fit, "cor[0, 1]", quantiles_of(rhos, marginal(grid, 0)))
    assert_quantiles(fit, "sigma[1]", quantiles_of(sds, marginal(grid + np.log(np.gradient(rhos))[:, None, None], 2)))


def test_new_responses_follow_the_residuals_of_their_series_and_one_another():
    data = panel()
    new = pd.DataFrame({"id": [0, 0, 0, 0, 1, 9, 9, 0], "t": [3, 4, 9, 12, -2, 1, 2, 4]})
    fit = bg.Model("y ~ 1", data, errors=SERIAL, **KNOWN).fit(seed=1)
    mean, spread = given(2.25 * covariance(pd.concat([data, new]), 0.7) + 1, data.y)
    assert_normal(fit.predict_draws(new, kind="response", seed=1), mean, spread)
    np.testing.assert_allclose(fit.predict(new, kind="response", seed=1)["sd"], np.sqrt(np.diag(spread)), rtol=0.06)
    held_out = stats.norm(mean, np.sqrt(np.diag(spread))).logpdf(1)
    np.testing.assert_allclose(fit.log_predictive_density(new.assign(y=1.0)), held_out, atol=0.03)


def test_a_response_at_a_fitted_time_is_a_replicate():
    data = panel()
    fit = bg.Model("y ~ 1", data, errors=SERIAL, **KNOWN).fit(seed=1)
    errors = fit.predict_draws(kind="response", seed=1).to_numpy() - fit.predict_draws().to_numpy()
    assert_normal(errors, np.zeros(len(data)), 2.25 * covariance(data, 0.7))


def test_a_missed_visit_is_predicted_from_the_others():
    data = panel(subjects=30, times=(0, 1, 2))
    data = pd.concat([data, pd.DataFrame({"id": 99, "t": [0, 2], "y": [2.0, 3.0], "x": 0.0})], ignore_index=True)
    fit = bg.Model("y ~ 1", data, errors=VISITS).fit(seed=1)
    posterior = fit.idata.posterior.to_dataset().stack(sample=["chain", "draw"])
    (level,), (a, b, c), (ab, ac, bc) = (posterior[name].to_numpy() for name in ("beta", "sigma", "cor"))
    slopes = np.array([ab - bc * ac, bc - ab * ac]) / (1 - ac**2)
    mean = level + b * (slopes[0] * (2 - level) / a + slopes[1] * (3 - level) / c)
    sd = b * np.sqrt(1 - slopes[0] * ab - slopes[1] * bc)
    found = fit.log_predictive_density({"id": [99], "t": [1], "y": [2.2]}).iloc[0]
    assert found == pytest.approx(np.log(stats.norm(mean, sd).pdf(2.2).mean()))


def test_loo_takes_each_row_given_all_the_others_and_says_so():
    data = panel()
    loo = bg.Model("y ~ 1", data, errors=SERIAL, **KNOWN).fit(seed=1).loo()
    precision = np.linalg.inv(2.25 * covariance(data, 0.7) + 1)
    exact = stats.norm(0, np.diag(precision) ** -0.5).logpdf(precision @ data.y / np.diag(precision))
    np.testing.assert_allclose(loo.pointwise["elpd"], exact, atol=0.03)
    assert "only interpolation" in repr(loo)
    with pytest.warns(bg.DataWarning, match="For 'serial': .* only interpolation"):
        bg.compare({"serial": loo, "plain": bg.Model("y ~ 1", data).fit(seed=1)})


def test_forecasts_are_scored_from_the_rows_before_them():
    data = panel(times=tuple(range(8)))
    found = bg.Model("y ~ 1", data, errors=SERIAL, **KNOWN).fit(seed=1).kfold(2, ahead="t", seed=1)
    assert sorted(found.pointwise.index) == sorted(data.index[data.t >= 4])
    for start in (4, 6):
        past, block = data[data.t < start], data[data.t.between(start, start + 1)]
        mean, spread = given(2.25 * covariance(pd.concat([past, block]), 0.7) + 1, past.y)
        exact = stats.norm(mean, np.sqrt(np.diag(spread))).logpdf(block.y)
        np.testing.assert_allclose(found.pointwise.loc[block.index, "elpd"], exact, atol=0.03)


def test_quantile_residuals_are_independent():
    data = panel(0.9, subjects=1, times=tuple(range(600))).sort_values("t")
    scores = stats.norm.ppf(bg.Model("y ~ x", data, errors="ar1(t)").fit(seed=1).residuals(seed=1))
    assert abs(np.corrcoef(scores[1:], scores[:-1])[0, 1]) < 4 / np.sqrt(len(data))


def test_neither_the_units_of_time_nor_the_order_of_rows_moves_the_posterior():
    data = panel(times=(0, 0.5, 1, 2.5, 3, 4))
    first, second = (
        bg.Model("y ~ x", own, errors=SERIAL).fit(seed=1).summary()["median"]
        for own in (data, data.assign(t=1990 + data.t / 7).sort_values("x"))
    )
    second["rho"] **= 1 / 7
    np.testing.assert_allclose(first.to_numpy(), second.to_numpy(), atol=1e-3)


def test_a_gap_of_a_tiny_share_of_the_unit_has_a_row_of_its_own():
    data = panel().assign(t=lambda rows: rows.t / 8192, rho=lambda rows: rows.x)
    fit = bg.Model("y ~ rho", data, errors=SERIAL).fit(seed=1)
    assert list(fit.summary().index) == ["Intercept", "`rho`", "sigma", "rho", "rho**0.0001221"]
    assert fit.check().passed


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"errors": "ar1(t)"}, "t is repeated in rows .* add by=id"),
        ({"t": lambda d: d.t // 2}, {"errors": VISITS}, "t is repeated within one id in rows"),
        ({"t": lambda d: pd.to_datetime(d.t, unit="D")}, {}, "t holds dates.*needs a number"),
        ({"t": lambda d: "week " + d.t.astype(str)}, {}, "t must be a number"),
        ({"id": lambda d: d.index}, {}, "needs two times or more"),
        ({"y": lambda d: d.y * d.t}, {"errors": VISITS}, "in every row where t is 0"),
        ({}, {"errors": "ar2(t)"}, "errors= is written"),
        ({}, {"errors": "unstructured(t)"}, "whose visits"),
        ({}, {"errors": "ar1(time)"}, "time"),
        ({}, {"family": "student_t"}, r"in the formula instead, as \+ ar1\(t, by=id\)"),
        ({"w": 2}, {"weights": "w"}, "cannot be used with weights"),
        ({"t": lambda d: d.t * 2}, {"prior_aux": {"rho": bg.Uniform(-1, 1)}}, "rho lies between 0 and 1"),
    ],
)
def test_bad_input_is_refused_by_name(change, options, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Model("y ~ x", panel().assign(**change), **{"errors": SERIAL} | options)
