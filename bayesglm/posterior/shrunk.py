"""The posterior under a `Ridge` or `Horseshoe` prior.

A point is one of the layout's followed by the shrinkage's scales, as the PyMC model has them: each shrunk slope is
divided by its prior sd. `centred` multiplies that back, which gives an ordinary point.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from ..classical.marginal import Mode
from ..compute.arrays import Array, finite_or_impossible
from ..compute.blocks import Block, joined
from ..terms.base import Variables
from ..terms.shrinkage import ScaleParts
from .mode import climb
from .region import Region
from .search import listed_modes
from .specification import Specification

LEAST_ROWS_PER_COLUMN = 2  # With fewer, any half of the rows can be fitted exactly, so the modes are too many to list.


@dataclass(frozen=True)
class TypicalScales:
    """The ordinary model that has the scales at their posterior medians, and its mode with θ held likewise."""

    scales: Array
    spec: Specification
    mode: Mode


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
        without = spec.density.prior.made_normal(self.shrinkage.is_shrunk, np.inf)
        self.without_their_priors = spec.density.with_prior(without)

    @cached_property
    def block(self) -> Block:
        return joined(self.spec.likelihood.rows, "A shrinkage prior")

    @property
    def start(self) -> Array:
        """The intercept-only fit, with τ at its prior's scale."""
        return self._with_scales(*self.spec.null_start, self.shrinkage.global_prior.scale)

    def start_in(self, mode: Region) -> Array:
        """A mode, with scales that would give slopes of about its size."""
        slopes = mode.mode.b[self.places]
        if not self.shrinkage.sparse:
            return self._with_scales(mode.mode.theta, mode.mode.b, np.hypot(slopes, mode.sds[self.places]).mean())
        global_scale = self.shrinkage.global_prior.scale
        local_scales = np.maximum(np.abs(slopes).max(axis=0) / global_scale, 1)
        return self._with_scales(mode.mode.theta, mode.mode.b, global_scale, local_scales)

    def _with_scales(self, theta: Array, b: Array, global_scale: float, local_scales: Array | float = 1) -> Array:
        scales = np.zeros(self.shrinkage.size)
        logs = ScaleParts.of(scales)
        logs.of_global[...], logs.of_locals[...] = np.log(global_scale), np.log(local_scales)
        return self.joined(self.spec.density.points(theta[None], b[None])[0], scales)

    def modes(self, thorough: bool = False) -> list[Region]:
        """Those of a likelihood that may have several, the heaviest first. Otherwise there is no search, and none.

        The shrunk slopes are held by standard normal priors, which are wide enough to hide no mode. Without rows to
        spare, it is the shrinkage that tells the fits apart, and the samplers move between those with its scales.
        """
        spec = self.spec
        if spec.regression.family.concave or spec.basis.total_weight < LEAST_ROWS_PER_COLUMN * spec.basis.rank:
            return []
        return listed_modes(spec, thorough)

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

    def at_typical_scales(self, points: Array) -> "TypicalScales":
        """From the posterior's draws, along the first axis."""
        scales = np.median(self.split(points)[1], axis=0)
        theta, b = self.spec.density.theta_and_b(self.centred(points) / self.multipliers(scales))
        held, theta = self.given(scales), np.median(theta, axis=0)
        mode = climb(held, held.density, theta, np.median(b, axis=0), held=range(len(theta)))
        return TypicalScales(scales, held, mode)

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
