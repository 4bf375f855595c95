"""Comparing draws with quantiles that are known from algebra or from a grid."""

import numpy as np
from numpy.testing import assert_array_less
from scipy import special

PROBS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


def draws_of(fit, label):
    posterior, (name, _, within) = fit.idata.posterior, label.removesuffix("]").partition("[")
    if f"{name}_{within}" in posterior:
        return posterior[f"{name}_{within}"]
    if name not in posterior:
        return posterior["beta"].sel(term=label)
    return posterior[name].sel({posterior[name].dims[-1]: within}) if within else posterior[name]


def assert_quantiles(fit, name, quantiles):
    draws = draws_of(fit, name).to_numpy().ravel()
    ess = fit.summary().loc[name, ["ess_bulk", "ess_tail"]].min()
    assert_array_less(
        np.abs((draws[:, None] < quantiles).mean(axis=0) - PROBS), 4.5 * np.sqrt(PROBS * (1 - PROBS) / ess)
    )


def quantiles_of(grid, log_density):
    mass = special.softmax(log_density + np.log(np.gradient(grid)))
    return np.interp(PROBS, np.cumsum(mass) - mass / 2, grid)


def assert_matches_grid(fit, names, grids, log_density):
    values = log_density(*np.meshgrid(*grids, indexing="ij"))
    for axis, (name, grid) in enumerate(zip(names, grids, strict=True)):
        widths = np.expand_dims(np.gradient(grids[1 - axis]), axis)
        assert_quantiles(fit, name, quantiles_of(grid, special.logsumexp(values, b=widths, axis=1 - axis)))
