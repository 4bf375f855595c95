"""The named variables of the groups.

After the coefficients, a point holds θ (log aux and the covariances' parameters) and then every group's z.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ..compute.arrays import Array
from ..design.groups import Group
from .covariance import Covariance

type Variables = dict[str, tuple[tuple[str, ...], Array]]  # each with its dims after chain and draw


def named(prefix: str, group: Group) -> str:
    """A DataTree cannot hold a slash in a name."""
    return f"{prefix}_{group.name.replace('/', '_')}"


def pair_labels(group: Group) -> list[str]:
    return [f"{group.terms[a]}, {group.terms[b]}" for a, b in group.pairs]


def group_coordinates(group: Group) -> dict[str, list[Any]]:
    coords = {named("level", group): group.labels, named("term", group): group.terms}
    return coords | ({named("pair", group): pair_labels(group)} if group.pairs else {})


def _split(covariances: list[Covariance], tail: Array) -> tuple[Array, Array]:
    count = covariances[-1].partials.stop
    return tail[..., :count], tail[..., count:]


def unconstrained_values(covariances: list[Covariance], tail: Array) -> dict[str, Array]:
    """The groups' free variables on PyMC's unconstrained scale. `tail` is what follows the coefficients."""
    values: dict[str, Array] = {}
    for c in covariances:
        theta, z = _split(covariances, tail)
        values |= {named(f"sd{term}", c.group): theta[..., c.first + j] for j, term in enumerate(c.free)}
        values |= {named("partial", c.group): theta[..., c.partials]} if c.group.pairs else {}
        values[named("z", c.group)] = c.by_level(z)
    return values


def free_group_values(covariances: list[Covariance], tail: Array) -> Variables:
    raw = unconstrained_values(covariances, tail)
    values: Variables = {}
    for c in covariances:
        sds, partial, z = [named(f"sd{t}", c.group) for t in c.free], named("partial", c.group), named("z", c.group)
        found: Variables = {name: ((), np.exp(raw[name])) for name in sds}
        if c.group.pairs:
            found[partial] = (named("pair", c.group),), 1 / (1 + np.exp(-raw[partial]))
        values |= found | {z: ((named("level", c.group), named("term", c.group)), raw[z])}
    return values


def reported_group_values(covariances: list[Covariance], tail: Array) -> Variables:
    values: Variables = {}
    for c in covariances:
        (theta, z), term = _split(covariances, tail), named("term", c.group)
        values[named("sd", c.group)] = (term,), c.sds(theta)
        if c.group.pairs:
            values[named("cor", c.group)] = (named("pair", c.group),), c.correlations(theta)
        values[named("r", c.group)] = (named("level", c.group), term), c.by_level(z) @ c.root(theta).mT
    return values


def parameter_labels(covariance: Covariance) -> list[str]:
    """The rows of a summary: the unknown sds, then the correlations."""
    group = covariance.group
    sds = [f"sd_{group.name}[{group.terms[j]}]" for j in covariance.free]
    return sds + [f"cor_{group.name}[{pair}]" for pair in pair_labels(group)]


def parameter_values(covariance: Covariance, sds: Array, correlations: Array) -> Array:
    return np.concatenate([sds[..., list(covariance.free)], correlations], axis=-1)


@dataclass(frozen=True)
class GroupDraws:
    """One group's draws as the posterior now stands, each shaped (chain, draw, ...)."""

    covariance: Covariance
    posterior: xr.Dataset

    def _read(self, prefix: str, *dims: str) -> Array:
        group = self.covariance.group
        coords, values = group_coordinates(group), self.posterior[named(prefix, group)]
        for dim in (named(dim, group) for dim in dims):
            values = values if values[dim].to_numpy().tolist() == coords[dim] else values.sel({dim: coords[dim]})
        return values.transpose("chain", "draw", *(named(dim, group) for dim in dims)).to_numpy()

    @property
    def sds(self) -> Array:
        return self._read("sd", "term")

    @property
    def correlations(self) -> Array:
        return self._read("cor", "pair") if self.covariance.group.pairs else self.sds[..., :0]

    @property
    def effects(self) -> Array:
        return self._read("r", "level", "term")
