"""The scales of a `Ridge` or `Horseshoe` prior. Given them, the shrunk slopes are independent and normal.

Under the ridge every standardised slope has the sd τ. Under the regularised horseshoe (Piironen and Vehtari, arXiv
1707.01694) slope j has the variance 1 / (1/(τλ_j)² + 1/c²). Each local scale λ_j is half-Cauchy, so a slope is either
shrunk to almost nothing, or left with the wide normal prior of the slab, whose sd is c.

A vector of `scales` holds log τ, and for the horseshoe then log c² and each log λ_j. Under softmax the categories share
it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..errors import InputError
from ..priors import HalfCauchy, HalfStudentT, Horseshoe, InverseGamma, Prior
from ..priors.shrinkage import Shrinking
from .base import Scales, Variables
from .common import Common

SLAB = InverseGamma(2, 8)  # of c². It makes the slab a t with 4 degrees of freedom and scale 2, as the authors suggest.
LOCAL = HalfCauchy(1)
RIDGE_DF = 7  # of τ's prior. Wide data are always separated, so the slopes' posterior keeps its tail.
MOST_EXPECTED = 0.5  # of the slopes. With more, the horseshoe's prior for τ would have no scale.


class ScaleParts(NamedTuple):
    """Views of vectors of scales, which keep their last axis. Under the ridge the last two are empty."""

    of_global: Array
    of_slab: Array
    of_locals: Array

    @classmethod
    def of(cls, scales: Array) -> "ScaleParts":
        return cls(scales[..., :1], scales[..., 1:2], scales[..., 2:])


@dataclass(frozen=True)
class Shrinkage:
    common: Common
    prior: Shrinking
    columns: Array  # which of the common coefficients' coordinates it covers
    global_prior: HalfCauchy | HalfStudentT
    by_default: bool  # whether it is there because the data are wide, and not at the user's request

    @classmethod
    def in_force(
        cls, common: Common, given: Sequence[Prior | None], scales: Scales, by_default: bool
    ) -> "Shrinkage | None":
        """Under the ridge, all the slopes together move the predictor by about the link's scale. Under the horseshoe,
        τ is about a slope's standard error times the odds that it matters."""
        priors = list({prior: None for prior in given if isinstance(prior, Shrinking)})
        if not priors:
            return None
        if priors[1:]:
            raise InputError(f"A model has one shrinkage prior, and this has both {priors[0]} and {priors[1]}.")
        if common.regression.weighting.sampling:
            raise InputError(f"Sampling weights cannot be used with {priors[0]}, whose scale they would distort.")
        columns = common.by_coordinate(np.array([isinstance(prior, Shrinking) for prior in given]), True)
        if not isinstance(priors[0], Horseshoe):
            return cls(common, priors[0], columns, HalfStudentT(RIDGE_DF, float(columns.sum() ** -0.5)), by_default)
        share = min(priors[0].expected / columns.sum(), MOST_EXPECTED)
        scale = share / (1 - share) / np.sqrt(scales.information()) / scales.link_scale
        return cls(common, priors[0], columns, HalfCauchy(float(scale)), by_default)

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("prior", "columns", "global_prior", "by_default")}

    @property
    def sparse(self) -> bool:
        return isinstance(self.prior, Horseshoe)

    @property
    def size(self) -> int:
        return 2 + int(self.columns.sum()) if self.sparse else 1

    @cached_property
    def places(self) -> Array:
        """Of the shrunk slopes among all the common coefficients, shaped (predictors, slopes)."""
        return np.arange(self.common.n_coefficients).reshape(self.common.shape)[:, self.columns]

    @cached_property
    def is_shrunk(self) -> Array:
        """For each of the common coefficients."""
        return np.tile(self.columns, self.common.shape[0])

    def sds(self, scales: Array) -> Array:
        if not self.sparse:
            return np.exp(scales) * np.ones(self.columns.sum())
        logs = ScaleParts.of(scales)
        return np.exp(-0.5 * np.logaddexp(-2 * (logs.of_global + logs.of_locals), -logs.of_slab))

    def chain_rule(self, scales: Array, in_log_sds: Array) -> Array:
        if not self.sparse:
            return in_log_sds.sum(axis=-1, keepdims=True)
        of_slab = self.sds(scales) ** 2 * np.exp(-ScaleParts.of(scales).of_slab)  # its share of each slope's precision
        in_local = in_log_sds * (1 - of_slab)
        in_slab = 0.5 * np.sum(in_log_sds * of_slab, axis=-1, keepdims=True)
        return np.concatenate([in_local.sum(axis=-1, keepdims=True), in_slab, in_local], axis=-1)

    # Priors.

    @cached_property
    def labels(self) -> list[str]:
        """Those of the columns that it covers."""
        return self.common.labels_where(self.columns[None, : len(self.common.column_priors)])

    @property
    def priors(self) -> dict[str, Prior]:
        own: dict[str, Prior] = {"scale[global]": self.global_prior} | ({"scale[slab]²": SLAB} if self.sparse else {})
        return dict.fromkeys(self.labels, self.prior) | own

    def _parts(self, scales: Array) -> list[tuple[Any, Array]]:
        return list(zip((self.global_prior, SLAB, LOCAL), ScaleParts.of(scales), strict=True))

    def log_prior(self, scales: Array) -> Array:
        return np.asarray(sum(prior.log_density(own).sum(axis=-1) for prior, own in self._parts(scales)))

    def prior_gradient(self, scales: Array) -> Array:
        return np.concatenate([prior.gradient(own) for prior, own in self._parts(scales)], axis=-1)

    def random(self, rng: np.random.Generator, count: int) -> Array:
        return np.log(
            np.hstack([prior.random(rng, own.shape) for prior, own in self._parts(np.zeros((count, self.size)))])
        )

    def in_place_of_standard_normals(self, posterior: xr.Dataset) -> Array:
        """What turns `Common`'s stated log prior into the model's. Only the top of a hierarchy counts as a prior."""
        shrunk, top = self.common.read(posterior)[0][..., self.places.ravel()], self.read(posterior)[..., :2]
        return 0.5 * np.vecdot(shrunk, shrunk) + self.log_prior(top) - top.sum(axis=-1)

    # Names.

    @property
    def coords(self) -> dict[str, list[Any]]:
        names = [self.common.names[j] for j in np.flatnonzero(self.columns)]
        return {"shrunk_term": names} if self.sparse else {}

    def unconstrained(self, scales: Array) -> dict[str, Array]:
        logs = ScaleParts.of(scales)
        if not self.sparse:
            return {"global_scale": logs.of_global[..., 0]}
        return {
            "global_scale": logs.of_global[..., 0],
            "slab_variance": logs.of_slab[..., 0],
            "local_scale": logs.of_locals,
        }

    def variables(self, scales: Array) -> Variables:
        values = self.unconstrained(scales)
        return {name: (("shrunk_term",) * (name == "local_scale"), np.exp(values[name])) for name in values}

    def read(self, posterior: xr.Dataset) -> Array:
        posterior = posterior.sel(self.coords).transpose("chain", "draw", ...)
        return np.log(np.dstack([posterior[name] for name in self.unconstrained(np.zeros(self.size))]))

    def pymc(self) -> Any:
        """Add its variables to the open PyMC model, and return each common column's multiplier."""
        import pymc as pm

        sds = self.global_prior.pymc("global_scale")
        if self.sparse:
            slab, unbounded = SLAB.pymc("slab_variance"), sds * LOCAL.pymc("local_scale", dims="shrunk_term")
            sds = unbounded * pm.math.sqrt(slab / (slab + unbounded**2))
        return pm.math.ones(len(self.columns))[np.flatnonzero(self.columns)].set(sds)

    @property
    def index(self) -> pd.Index:
        labels = ["scale[global]", "scale[slab]"] if self.sparse else ["scale[global]"]
        return self.common.regression.axis.padded(pd.Index(labels, name="term"))

    def summarised(self, scales: Array) -> Array:
        return np.exp(scales[..., :2] * np.array([1, 0.5])[: self.size])

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return self.summarised(self.read(posterior))
