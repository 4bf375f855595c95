"""A tree for ArviZ, with the groups that hold a value for every row and draw."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..design.labels import EXACT
from ..posterior.specification import Specification
from ..samplers.sample import draws_dataset
from .fitted import Fitted
from .loo import of_subjects
from .prediction import check_fits_in_memory, raw_draws
from .prior import prior_draws
from .replicates import copies, refuse_unless_simulable, replicates
from .subjects import Subjects, require_subjects
from .weighting import frequencies, refuse_if_adjusted

PRIOR_DRAWS = 1000


def to_arviz(
    spec: Specification,
    frame: pd.DataFrame,
    idata: xr.DataTree,
    log_likelihood: bool,
    prior: bool,
    predictive: bool,
    rng: np.random.Generator,
) -> xr.DataTree:
    """A weighted row appears once for each copy, because ArviZ knows nothing of weights."""
    tree, fitted = idata.copy(deep=True), Fitted.read(spec.description, idata["posterior"].to_dataset(), frame)
    if not (log_likelihood or prior or predictive):
        return tree
    refuse_if_adjusted(spec.regression, "ArviZ's criticism")
    groups_by_row = [log_likelihood, predictive].count(True)
    check_fits_in_memory(spec.basis.total_weight * groups_by_row, fitted.count)
    if log_likelihood:
        require_subjects(spec.regression, "ArviZ's cross-validation")
        tree["log_likelihood"] = _log_likelihood(fitted, frame)
    fitted, frame = copies(fitted, frame)
    rows = {"row": np.arange(len(frame))}

    def by_row(values: Array, chains: int) -> xr.Dataset:
        return draws_dataset({"y": (("row",), values.reshape(chains, -1, len(frame)))}, rows)

    observed = idata["observed_data"]["y"].to_numpy()
    weights = np.concatenate(list(spec.basis.rows.map(lambda block: block.weights))).astype(int)
    tree["observed_data"] = xr.Dataset({"y": ("row", np.repeat(observed, weights))}, rows)
    if log_likelihood or prior:
        log_prior = spec.layout.stated_log_prior(idata["posterior"].to_dataset())
        tree["log_prior"] = draws_dataset({"priors": ((), log_prior)}, {})

    def like_the_data(fitted: Fitted) -> Array:
        if not spec.regression.formula.observed.partial:
            return raw_draws(fitted, frame, "response", rng)
        refuse_unless_simulable(spec.regression)
        return np.hstack(list(replicates(fitted, frame, lambda _, __, y, ___: y[1:], rng)))

    if predictive:
        tree["posterior_predictive"] = by_row(like_the_data(fitted), fitted.chains)
    if prior:
        tree["prior"] = draws = prior_draws(spec, PRIOR_DRAWS, rng)
        if spec.regression.formula.observed.can_be_simulated:
            from_priors = replace(Fitted.read(spec.description, draws), regression=fitted.regression)
            tree["prior_predictive"] = by_row(like_the_data(from_priors), 1)
    if spec.regression.family.discrete:
        _as_integers(tree)
    return tree


def _log_likelihood(fitted: Fitted, frame: pd.DataFrame) -> xr.Dataset:
    """By subject if the model has subjects, so that ArviZ leaves each out whole."""
    regression = fitted.regression
    counts = frequencies(regression, frame)[Subjects.of(regression, frame).first_rows].astype(int)
    values = np.repeat(np.hstack(list(of_subjects(fitted, frame, np.asarray))), counts, axis=1)
    dim = "subject" if regression.cohort.columns else "row"
    return draws_dataset(
        {"y": ((dim,), values.reshape(fitted.chains, -1, counts.sum()))}, {dim: np.arange(counts.sum())}
    )


def _as_integers(tree: xr.DataTree) -> None:
    """ArviZ tells counts by their type. A wide prior can predict some that no integer holds."""
    for name in {"observed_data", "posterior_predictive", "prior_predictive"} & set(tree.children):
        group = tree[name].to_dataset()
        y = group["y"].to_numpy()
        if np.all(np.abs(y) < EXACT) and not np.any(y % 1):
            tree[name] = group.astype(np.int64)
