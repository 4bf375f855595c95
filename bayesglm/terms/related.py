"""A group whose levels are related by `structure=`. It is a group in every other way, with slopes and under softmax.

Its part of θ is a plain group's, and then a map's share. A map also has hidden levels, after the areas (`Spatial`).
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.axis import Axis
from ..design.regression import Regression
from ..design.structures import Covariance, Neighbours, Pedigree
from ..linalg.qr import Factored
from ..linalg.sparse_columns import LevelColumns
from ..priors import Beta, Fixed, Prior
from ..priors.distributions import Positive
from .base import Scales, Variables
from .effects import GroupEffects
from .group import WATCHED_EFFECTS, GroupTerm, group_terms
from .hyperparameters import Hyperparameter, WithHyperparameters, bounded_prior
from .kronecker import Kronecker
from .normal import NormalPrior
from .process import OfProcess
from .relations import Kinship, Spatial
from .requested import Request, share_prior

ALL_RELATED = Fixed(1)  # the share, unless the levels are areas of a map


@dataclass(frozen=True)
class Share(WithHyperparameters):
    term: "RelatedGroup"

    @cached_property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        return (Hyperparameter(f"share_{self.term.name}", f"share_{self.term.group.suffix}", self.term.share_prior),)

    @property
    def axis(self) -> Axis:
        return self.term.regression.axis

    def pymc(self, block: Block) -> Any:
        return self.pymc_values()

    def saved(self) -> dict[str, Any]:
        return {"prior": self.hyperparameters[0].prior}


@dataclass(frozen=True)
class RelatedGroup(GroupTerm):
    kind = "related"

    share_prior: Any = ALL_RELATED

    @classmethod
    def in_force(cls, regression: Regression, request: Request, scales: Scales) -> list[Self]:
        terms = []
        for term in group_terms(cls, regression, request, scales, related=True):
            prior: Any = ALL_RELATED
            if term._is_a_map:
                given = share_prior(request, term.name)
                prior = Beta(1, 1) if given is None else bounded_prior(given, "share", 0)
            terms.append(replace(term, share_prior=prior))
            _ = terms[-1].relation  # It is factored now, so that one that is too large is refused at once.
        return terms

    def saved(self) -> dict[str, Any]:
        return super().saved() | self.share.saved()

    @classmethod
    def restored(cls, regression: Regression, saved: Mapping[str, Any]) -> Self:
        return replace(super().restored(regression, saved), share_prior=saved["prior"])

    @cached_property
    def _plain(self) -> GroupTerm:
        """The same group with unrelated levels, which knows all about the sds and correlations."""
        return GroupTerm.restored(self.regression, super().saved())

    @cached_property
    def share(self) -> Share:
        return Share(self)

    @cached_property
    def relation(self) -> Kinship | Spatial:
        structure = self.group.structure
        if isinstance(structure, Neighbours):
            return Spatial(structure)
        assert isinstance(structure, Pedigree | Covariance)
        return Kinship(structure.precision)

    @property
    def _is_a_map(self) -> bool:
        return isinstance(self.group.structure, Neighbours)

    def _parts(self, theta: Array) -> list[Array]:
        return np.split(theta, [self._plain.n_theta], axis=-1)

    # The algebra.

    @property
    def n_coefficients(self) -> int:
        return self.relation.size * self.shape[1]

    @property
    def n_theta(self) -> int:
        return self._plain.n_theta + self.share.n_theta

    def by_level(self, values: Array) -> Array:
        return self._plain.by_level(values[..., : self._plain.n_coefficients])

    def _by_any_level(self, values: Array) -> Array:
        return values.reshape(*values.shape[:-1], self.relation.size, self.shape[1])

    def columns(self, block: Block) -> LevelColumns:
        return replace(super().columns(block), levels=self.relation.size)

    @cached_property
    def normal(self) -> NormalPrior:
        within, between = replace(self._levels, levels=1).simplest(), OfProcess(self.relation, self.share.values)
        return Kronecker(within, between, (self.relation.size, self.shape[1]), self._plain.n_theta)

    @property
    def start(self) -> Array:
        return np.append(self._plain.start, self.share.start)

    @property
    def is_log_sd(self) -> Array:
        return np.append(self._plain.is_log_sd, self.share.is_log_sd)

    # Priors.

    @property
    def priors(self) -> dict[str, Prior]:
        return self._plain.priors | (self.share.priors if self._is_a_map else {})

    @property
    def theta_priors(self) -> list[Positive | None]:
        return self._plain.theta_priors + self.share.theta_priors

    def log_prior(self, theta: Array) -> Array:
        of_sds, of_share = self._parts(theta)
        return self._plain.log_prior(of_sds) + self.share.log_prior(of_share)

    def prior_gradient(self, theta: Array) -> Array:
        of_sds, of_share = self._parts(theta)
        return np.concatenate([self._plain.prior_gradient(of_sds), self.share.prior_gradient(of_share)], axis=-1)

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        return self._plain.stated_log_prior(posterior) + self.share.stated_log_prior(posterior)

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        theta = np.hstack([part.random(rng, count)[1] for part in (self._plain, self.share)])
        return rng.standard_normal((count, self.n_coefficients)), theta

    def cautions(self, basis: Factored, noise: str | None) -> Iterator[str]:
        """Relatives tell its sd from the noise, even with one row to a level."""
        return self._far_from_zero(basis)

    # Names.

    @property
    def _z_dims(self) -> tuple[str, ...]:
        return self._dims("basis" if self._is_a_map else "level", "term")

    @property
    def coords(self) -> dict[str, list[Any]]:
        return self._plain.coords | ({self._named("basis"): list(range(self.relation.size))} if self._is_a_map else {})

    @property
    def labels(self) -> list[str]:
        return self._plain.labels + self.share.labels

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        (of_sds, of_share), shown = self._parts(theta), self.regression.axis.shown
        effects = self._by_any_level(self.normal.coefficients(theta, coefficients))
        parts = {"r": effects[..., : self.shape[0], :]}
        if isinstance(self.relation, Spatial):
            parts["spatial"] = self.relation.spatial_part(np, effects[..., self.shape[0] :, :].mT).mT
        dims = self._dims("level", "term")
        by_level: Variables = {
            self._named(name): (dims, shown(self.as_reported(own), -2)) for name, own in parts.items()
        }
        return self._plain.reported_spread(of_sds) | self.share.reported(coefficients, of_share) | by_level

    def _shown_z(self, z: Array) -> Array:
        return self.regression.axis.shown(self._by_predictor(self._by_any_level(z)), -2)

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        (of_sds, of_share), z = self._parts(theta), coefficients[..., : self._plain.n_coefficients]
        values = self._plain.unconstrained(z, of_sds) | self.share.unconstrained(z, of_share)
        return values | {self.standard_normal: self._shown_z(coefficients)}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        (of_sds, of_share), z = self._parts(theta), coefficients[..., : self._plain.n_coefficients]
        variables = self._plain.free(z, of_sds) | self.share.free(z, of_share)
        return variables | {self.standard_normal: (self._z_dims, self._shown_z(coefficients))}

    def _pymc_levels(self, z: Any) -> dict[str, Any]:
        import pytensor.tensor as pt

        related = self.relation.coefficients(pt, z.T, *self.share.pymc_values())
        parts = {"r": related[:, : self.shape[0]].T}
        if isinstance(self.relation, Spatial):
            parts["spatial"] = self.relation.spatial_part(pt, related[:, self.shape[0] :]).T
        return parts

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        effects = self._read_levels(posterior, "r")
        if isinstance(self.relation, Spatial):
            totals = self.relation.totals(self._read_levels(posterior, "spatial").mT).mT
            effects = np.concatenate([effects, totals], axis=2)
        draws = effects.shape[:2]
        of_sds = self._read_theta(posterior).reshape(*draws, self._plain.n_theta)
        theta = np.dstack([of_sds, self.share.read_theta(posterior)])
        return self.normal.standardised(theta, effects.reshape(*draws, self.n_coefficients)), theta

    def effects(self, posterior: xr.Dataset) -> GroupEffects:
        effects = self._plain.effects(posterior)
        return replace(effects, root=effects.root * np.sqrt(self.group.level_variance))

    # The rows of a summary.

    @property
    def index(self) -> pd.Index:
        return self._plain.index.append(self.share.index)

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        of_sds, of_share = self._parts(theta)
        each = self._plain.summarised(coefficients, of_sds), self.share.summarised(coefficients, of_share)
        return np.concatenate(each, axis=-1)

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return np.dstack([self._plain.read_summarised(posterior), self.share.read_summarised(posterior)])

    def watched(self, coefficients: Array, theta: Array) -> Array:
        effects = self.normal.coefficients(theta, coefficients)[..., : self._plain.n_coefficients]
        some = effects[..., :: 1 + effects.shape[-1] // WATCHED_EFFECTS]
        return np.concatenate([self.summarised(coefficients, theta), some], axis=-1)
