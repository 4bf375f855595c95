"""Each family's posterior on a few rows, against draws from the prior that are weighted by SciPy's likelihood."""

import numpy as np
import pytest
from scipy import special, stats

import bayesglm as bg
from benchmarks.laws import LAWS, TRIALS, Law
from tests.quadrature import PROBS, draws_of

EXPONENTIAL = {
    "poisson": Law(lambda eta: stats.poisson(np.exp(eta)), {}),
    "bernoulli": Law(lambda eta: stats.bernoulli(special.expit(eta)), {}),
    "binomial": Law(lambda eta: stats.binom(TRIALS, special.expit(eta)), {}),
    "lognormal": Law(lambda eta, sigma: stats.lognorm(sigma, scale=np.exp(eta)), {"sigma": 0.7}),
    "gamma": Law(lambda eta, shape: stats.gamma(shape, scale=np.exp(eta) / shape), {"shape": 2}),
    "inverse_gaussian": Law(lambda eta, shape: stats.invgauss(np.exp(eta) / shape, scale=shape), {"shape": 3}),
}
ALL = LAWS | EXPONENTIAL
OPTIONS = {"binomial": {"trials": "n"}, "beta_binomial": {"trials": "n"}}
OPTIONS |= {"gamma": {"link": "log"}, "inverse_gaussian": {"link": "log"}}
ROWS, LEVELS, LEAST_ESS = 9, 3, 200
SLOPE_PRIORS = {"normal": (bg.Normal(0, 0.5), stats.norm(0, 0.5)), "t": (bg.StudentT(4, 0, 0.4), stats.t(4, 0, 0.4))}
# The families take the terms and the priors by turns. A Tweedie's series makes its density too slow for effects.
CASES = [(name, j % 2 == 1 and name != "tweedie", "t" if j % 3 == 0 else "normal") for j, name in enumerate(ALL)]


def prior_of(parameter, typical):
    """Ours, and the same in SciPy."""
    if parameter == "zero":
        return bg.Beta(3, 6), stats.beta(3, 6)
    if parameter == "power":
        return bg.Fixed(typical), None
    return bg.LogNormal(np.log(typical), 0.4), stats.lognorm(0.4, scale=typical)


@pytest.mark.filterwarnings("ignore::bayesglm.DataWarning")  # So few rows are often separated, or short of zeros.
@pytest.mark.parametrize(("family", "grouped", "slope_prior"), CASES)
def test_the_posterior_is_the_prior_times_the_likelihood(family, grouped, slope_prior):
    rng, law = np.random.default_rng(0), ALL[family]
    x, g = np.linspace(-1, 1, ROWS), np.arange(ROWS) % LEVELS  # The intercept's prior is at the mean of x, 0.
    y = law.draw(rng, 0.4 + 0.5 * x, **law.typical)
    priors = {name: prior_of(name, value) for name, value in law.typical.items()}
    fit = bg.Model(
        "y ~ x + (1 | g)" if grouped else "y ~ x",
        {"x": x, "g": g, "y": y, "n": np.full(ROWS, TRIALS)},
        family=family,
        prior=SLOPE_PRIORS[slope_prior][0],
        prior_intercept=bg.Normal(0.2, 0.5),
        prior_aux={name: ours for name, (ours, _) in priors.items()} or None,
        prior_group=bg.HalfNormal(0.5) if grouped else None,
        **OPTIONS.get(family, {}),
    ).fit(seed=1)

    count = 3000 if family == "tweedie" else 60_000
    laws = {"Intercept": stats.norm(0.2, 0.5), "x": SLOPE_PRIORS[slope_prior][1]}
    laws |= {name: theirs for name, (_, theirs) in priors.items() if theirs}
    laws |= {"sd_g[Intercept]": stats.halfnorm(0, 0.5)} if grouped else {}
    drawn = {name: own.rvs(count, random_state=rng) for name, own in laws.items()}
    effects = drawn.get("sd_g[Intercept]", 0) * rng.normal(size=(LEVELS, count))
    eta = drawn["Intercept"] + x[:, None] * drawn["x"] + effects[g]
    parameters = {name: drawn.get(name, value) for name, value in law.typical.items()}
    weights = special.softmax(sum(law.log_density(y[i], eta[i], **parameters) for i in range(ROWS)))
    reference_ess = 1 / np.sum(weights**2)
    assert reference_ess > LEAST_ESS

    for name, values in drawn.items():
        quantiles = np.quantile(values, PROBS, weights=weights, method="inverted_cdf")
        shares = np.mean(draws_of(fit, name).to_numpy().reshape(-1, 1) < quantiles, axis=0)
        ess = fit.summary().loc[name, ["ess_bulk", "ess_tail"]].min()
        errors = np.sqrt(PROBS * (1 - PROBS) * (1 / ess + 1 / reference_ess))
        assert np.all(np.abs(shares - PROBS) < 4.5 * errors), name
