"""The posterior under a `Ridge` or `Horseshoe` prior.

A point is one of the layout's followed by the shrinkage's scales, as the PyMC model has them: each shrunk slope is
divided by its prior sd. `centred` multiplies that back, which gives an ordinary point.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import xarray as xr

from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import Block, joined
from ..terms.base import Variables
from .specification import Specification


class ShrunkPosterior:
    def __init__(self, spec: Specification) -> None:
        assert spec.layout.shrinkage is not None
        self.spec, self.layout, self.shrinkage = spec, spec.layout, spec.layout.shrinkage
        self.dim, self.cost, self.bounded = (
            spec.layout.dim + self.shrinkage.size,
            spec.density.cost,
            spec.density.bounded,
        )
        self.places = self.shrinkage.places
        is_shrunk = np.isin(np.arange(spec.layout.n_common), self.places)
        self.without_their_priors = spec.density.with_prior(spec.density.prior.made_normal(is_shrunk, np.inf))

    @cached_property
    def block(self) -> Block:
        return joined(self.spec.likelihood.rows, "A shrinkage prior")

    @property
    def start(self) -> Array:
        """The intercept-only fit, with τ at its prior's scale."""
        scales = np.zeros(self.shrinkage.size)
        scales[0] = np.log(self.shrinkage.global_prior.scale)
        return self.joined(self.spec.density.points(*(part[None] for part in self.spec.null_start))[0], scales)

    def split(self, points: Array) -> tuple[Array, Array]:
        return points[..., : self.layout.dim], points[..., self.layout.dim :]

    def multipliers(self, scales: Array) -> Array:
        """For each coordinate of an ordinary point: its prior sd if it is shrunk, and otherwise 1."""
        values = np.ones((*scales.shape[:-1], self.layout.dim))
        values[..., self.places] = self.shrinkage.sds(scales)[..., None, :]
        return values

    def centred(self, points: Array) -> Array:
        own, scales = self.split(points)
        return own * self.multipliers(scales)

    def joined(self, centred: Array, scales: Array) -> Array:
        return np.concatenate([centred / self.multipliers(scales), scales], axis=-1)

    def _log_prior(self, points: Array) -> Array:
        return self.shrinkage.log_prior(self.split(points)[1]) - 0.5 * np.sum(points[:, self.places] ** 2, axis=(1, 2))

    def log_density(self, points: Array) -> Array:
        return finite_or_impossible(
            self.without_their_priors.log_density(self.centred(points)) + self._log_prior(points)
        )

    def value_and_gradient(self, points: Array) -> tuple[Array, Array]:
        own, scales = self.split(points)
        multipliers = self.multipliers(scales)
        value, gradient = self.without_their_priors.value_and_gradient(own * multipliers)
        gradient *= multipliers
        in_scales = self.shrinkage.chain_rule(scales, np.sum(gradient[:, self.places] * own[:, self.places], axis=1))
        gradient[:, self.places] -= own[:, self.places]
        gradient = np.hstack([gradient, in_scales + self.shrinkage.prior_gradient(scales)])
        return finite_or_impossible(value + self._log_prior(points)), gradient

    def given(self, scales: Array) -> Specification:
        """The ordinary model that has these scales' normal priors. Its points have the slopes over their sds."""
        common, sds = self.layout.common, self.multipliers(scales)[: self.layout.common.shape[1]]
        common = replace(common, to_beta=common.to_beta * sds, from_beta=common.from_beta / sds[:, None])
        return replace(self.spec, layout=replace(self.layout.with_common(common), shrinkage=None))

    # Names.

    def variables(self, points: Array) -> Variables:
        own, scales = self.split(points)
        free = self.layout.common.free(self.layout.split(own)[0], scales)
        return self.layout.variables(self.centred(points)) | free | self.shrinkage.variables(scales)

    def watched(self, points: Array) -> Array:
        return np.dstack([self.layout.watched(self.centred(points)), self.shrinkage.summarised(self.split(points)[1])])

    def read(self, posterior: xr.Dataset) -> Array:
        """The coefficients that users read leave the spare coordinates open, so those come from the free variables."""
        common, points, scales = self.layout.common, self.layout.read(posterior), self.shrinkage.read(posterior)
        if common.own_names:
            drawn = common.read_free(posterior) * self.layout.split(self.multipliers(scales))[0]
            self.layout.split(points)[0][...] += drawn - common.scaled(common.beta(drawn))
        return self.joined(points, scales)
