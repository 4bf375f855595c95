"""Smooths in a table, and the caution about rows beyond their range."""

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..design.regression import Regression
from ..errors import InputError, rows_named, warn
from ..posterior.smoothness import degrees_of_freedom
from ..posterior.specification import Specification
from ..terms.description import Description
from ..terms.of_smooth import OfSmooth
from .summary import tails

MODAL_SHARE = 0.2  # A mode is the middle of the shortest range that holds this share of the draws.


def smooth_terms(description: Description) -> list[OfSmooth]:
    if not (terms := [term for term in description.layout.penalised if isinstance(term, OfSmooth)]):
        raise InputError("The model has no smooth such as s(x).")
    return terms


def smooths(spec: Specification, posterior: xr.Dataset, prob: float) -> pd.DataFrame:
    """`edf` is at the most probable sd, as mgcv's is, and its interval follows from the sd's."""
    terms, density = smooth_terms(spec.description), spec.density
    theta, b = density.theta_and_b(np.concatenate(spec.layout.read(posterior)))
    of_smooths = np.intersect1d(spec.layout.log_sds, np.r_[*map(spec.layout.theta_slice, terms)])
    modes = np.log([_mode(sds) for sds in np.exp(theta[:, of_smooths].T)])
    columns, at = {}, np.median(theta, axis=0)
    for name, values in zip(
        ("edf", "lower", "upper"), (modes, *np.quantile(theta[:, of_smooths], tails(prob), axis=0)), strict=True
    ):
        at[of_smooths] = values
        factor = density.expand(at, b.mean(axis=0))[0].factor
        columns[name] = np.concatenate([used for _, used in degrees_of_freedom(spec, at, factor)])
    axis = spec.regression.axis
    columns["most"] = np.repeat([term.smooth.width for term in terms], axis.size)
    return pd.DataFrame(columns, axis.crossed(pd.Index([term.name for term in terms], name="smooth")))


def _mode(draws: Array) -> float:
    ordered, span = np.sort(draws), int(MODAL_SHARE * len(draws))
    return float(ordered[np.argmin(ordered[span:] - ordered[: len(draws) - span]) + span // 2])


def warn_outside_smooths(regression: Regression, frame: pd.DataFrame) -> None:
    for smooth in regression.smooths:
        if (outside := smooth.outside(frame)).any():
            extent = " and ".join(f"{low:g} to {high:g}" for low, high in smooth.extent.T)
            warn(
                f"{smooth.name} was fitted from {extent}, and is extrapolated in {rows_named(frame.index[outside])}. "
                "There it runs on without bending, so its intervals are too narrow."
            )
