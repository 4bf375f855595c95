"""The scales of a `Ridge` or `Horseshoe` prior. Given them, the shrunk slopes are independent and normal.

Under the ridge every standardised slope has the sd τ. Under the regularised horseshoe (Piironen and Vehtari, arXiv
1707.01694) slope j has the variance 1 / (1/(τλ_j)² + 1/c²). Each local scale λ_j is half-Cauchy, so a slope is either
shrunk to almost nothing, or left with the wide normal prior of the slab, whose sd is c.

This term has no coefficients of its own: its prior is on some of the common ones. Its part of θ, the `scales`, holds
log τ, and for the horseshoe then log c² and each log λ_j. Under softmax the categories share them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError
from ..linalg.entries import Penalties
from ..priors import HalfCauchy, HalfStudentT, Horseshoe, InverseGamma, LogNormal, Prior
from ..priors.distributions import Positive
from ..priors.shrinkage import Shrinking
from .base import Learnt, Scales, Variables, no_values
from .common import Common
from .normal import Independent, NormalPrior, Weights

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
class LocalScales(NormalPrior):
    """The horseshoe's algebra. Each local scale gives a weight, which is the precision of its slopes."""

    which: Array

    @property
    def penalties(self) -> Penalties:
        return Penalties.diagonal(self.which)

    @staticmethod
    def _log_precisions(scales: Array) -> Array:
        logs = ScaleParts.of(scales)
        return np.logaddexp(-2 * (logs.of_global + logs.of_locals), -logs.of_slab)

    def weights(self, theta: Array) -> Weights:
        log_precisions, counts = self._log_precisions(theta), np.bincount(self.which)
        precisions = np.exp(log_precisions)

        def chain_rule(in_precisions: Array) -> Array:
            in_logs = precisions * in_precisions + counts / 2
            of_slab = np.exp(-ScaleParts.of(theta).of_slab - log_precisions)  # its share of each precision
            in_locals = -2 * in_logs * (1 - of_slab)
            in_slab = -np.sum(in_logs * of_slab, axis=-1, keepdims=True)
            return np.concatenate([in_locals.sum(axis=-1, keepdims=True), in_slab, in_locals], axis=-1)

        return Weights(precisions, log_precisions @ counts / 2, chain_rule)

    def coefficients(self, theta: Array, z: Array) -> Array:
        return z * np.exp(-self._log_precisions(theta) / 2)[..., self.which]

    def standardised(self, theta: Array, coefficients: Array) -> Array:
        return coefficients * np.exp(self._log_precisions(theta) / 2)[..., self.which]


@dataclass(frozen=True)
class Shrinkage(Learnt):
    common: Common
    prior: Shrinking
    columns: Array  # which of the common coefficients' coordinates it covers
    global_prior: HalfCauchy | HalfStudentT | LogNormal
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
        if common.regression.weighting.adjusted:
            adjuster = common.regression.weighting.adjuster.capitalize()
            raise InputError(f"{adjuster} cannot be used with {priors[0]}, whose scale they would distort.")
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
    def n_theta(self) -> int:
        return 2 + int(self.columns.sum()) if self.sparse else 1

    @cached_property
    def places(self) -> Array:
        """Of the shrunk slopes among all the common coefficients, shaped (predictors, slopes)."""
        return np.arange(self.common.n_coefficients).reshape(self.common.shape)[:, self.columns]

    @cached_property
    def is_shrunk(self) -> Array:
        """For each of the common coefficients."""
        return np.tile(self.columns, self.common.shape[0])

    # The algebra, of the slopes in the order of their places.

    @cached_property
    def normal(self) -> NormalPrior:
        predictors, slopes = self.places.shape
        if self.sparse:
            return LocalScales(np.tile(np.arange(slopes), predictors))
        return Independent(np.zeros(self.places.size, int), known=np.zeros(1), loadings=np.ones((1, 1)))

    @property
    def units(self) -> int:
        return self.places.size

    @property
    def start(self) -> Array:
        """τ is at its prior's scale, and any others are 1."""
        return self.scales_for(np.zeros(self.places.shape), self.global_prior.scale)

    @property
    def is_log_sd(self) -> Array:
        return np.arange(self.n_theta) == 0

    def scales_for(self, slopes: Array, least_global: float) -> Array:
        """Scales that would give slopes of about these sizes, which are shaped (..., predictors, slopes)."""
        scales = np.zeros((*slopes.shape[:-2], self.n_theta))
        logs = ScaleParts.of(scales)
        if self.sparse:
            logs.of_global[...] = np.log(least_global)
            logs.of_locals[...] = np.log(np.maximum(np.abs(slopes).max(axis=-2) / least_global, 1))
        else:
            logs.of_global[..., 0] = np.log(np.maximum(np.sqrt(np.mean(slopes**2, axis=(-2, -1))), least_global))
        return scales

    # Priors.

    @cached_property
    def covered(self) -> list[str]:
        """The labels of the columns that it covers."""
        return self.common.labels_where(self.columns[None, : len(self.common.column_priors)])

    @property
    def priors(self) -> dict[str, Prior]:
        own: dict[str, Prior] = {"scale[global]": self.global_prior} | ({"scale[slab]²": SLAB} if self.sparse else {})
        return dict.fromkeys(self.covered, self.prior) | own

    @property
    def theta_priors(self) -> list[Positive | None]:
        priors: list[Positive | None] = [self.global_prior, SLAB, *[LOCAL] * self.places.shape[1]]
        return priors[: self.n_theta]

    def _parts(self, scales: Array) -> list[tuple[Any, Array]]:
        each = zip((self.global_prior, SLAB, LOCAL), ScaleParts.of(scales), strict=True)
        return [(prior, own) for prior, own in each if own.shape[-1]]

    def log_prior(self, theta: Array) -> Array:
        return np.asarray(sum(prior.log_density(own).sum(axis=-1) for prior, own in self._parts(theta)))

    def prior_gradient(self, theta: Array) -> Array:
        return np.concatenate([prior.gradient(own) for prior, own in self._parts(theta)], axis=-1)

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        each = self._parts(np.zeros((count, self.n_theta)))
        scales = np.log(np.hstack([prior.random(rng, own.shape) for prior, own in each]))
        return no_values(scales), scales

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        """Only the top of a hierarchy counts, so this also takes back the standard normals that `Common` counts."""
        shrunk, top = self.common.read(posterior)[0][..., self.places.ravel()], self.read(posterior)[1][..., :2]
        return 0.5 * np.vecdot(shrunk, shrunk) + self.log_prior(top) - top.sum(axis=-1)

    # Names.

    @property
    def coords(self) -> dict[str, list[Any]]:
        names = [self.common.names[j] for j in np.flatnonzero(self.columns)]
        return {"shrunk_term": names} if self.sparse else {}

    @property
    def labels(self) -> list[str]:
        return [*super().labels, *(f"scale[{name}]" for name in self.coords.get("shrunk_term", ()))]

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        logs = ScaleParts.of(theta)
        if not self.sparse:
            return {"global_scale": logs.of_global[..., 0]}
        return {
            "global_scale": logs.of_global[..., 0],
            "slab_variance": logs.of_slab[..., 0],
            "local_scale": logs.of_locals,
        }

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        values = self.unconstrained(coefficients, theta)
        return {name: (("shrunk_term",) if name == "local_scale" else (), np.exp(values[name])) for name in values}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        return self.reported(coefficients, theta)

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        posterior = posterior.sel(self.coords).transpose("chain", "draw", ...)
        scales = np.log(np.dstack([posterior[name] for name in self.unconstrained(np.zeros(0), self.start)]))
        return no_values(scales), scales

    def pymc(self, block: Block) -> Any:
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

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        return np.exp(theta[..., :2] * np.array([1, 0.5])[: self.n_theta])

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return self.summarised(*self.read(posterior))
