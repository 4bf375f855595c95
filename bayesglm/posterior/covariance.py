"""The covariance of one group's effects, as a function of unconstrained parameters θ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..design.groups import Group
from ..priors import Fixed
from ..priors.distributions import Positive
from ..terms.in_force import GroupPriors


@dataclass(frozen=True)
class Covariance:
    """A level's effects are Λz, with z standard normal and Λ = diag(sds) × the correlations' Cholesky factor.

    The group's part of θ holds the logs of its unknown sds, and then logit((1 + ρ)/2) for the partial correlation
    ρ of each pair given the earlier terms. Under LKJ those are independent, with (1 + ρ)/2 a symmetric beta
    (Lewandowski, Kurowicka and Joe 2009, the C-vine).
    """

    group: Group
    priors: GroupPriors
    first: int  # where its part of θ starts
    first_effect: int  # where its effects start among all groups'

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.group.levels), len(self.group.terms)

    @cached_property
    def free(self) -> dict[int, Positive]:
        """The terms whose sd is unknown."""
        return {j: prior for j, prior in enumerate(self.priors.sds) if isinstance(prior, Positive)}

    @cached_property
    def log_sds(self) -> slice:
        return slice(self.first, self.first + len(self.free))

    @cached_property
    def partials(self) -> slice:
        return slice(self.log_sds.stop, self.log_sds.stop + len(self.group.pairs))

    @cached_property
    def effects(self) -> slice:
        return slice(self.first_effect, self.first_effect + self.shape[0] * self.shape[1])

    @cached_property
    def lower(self) -> tuple[Array, Array]:
        """The row and column of each pair below the diagonal."""
        columns, rows = np.array(self.group.pairs, int).reshape(-1, 2).T
        return rows, columns

    @cached_property
    def concentration(self) -> Array:
        """The parameter of each partial correlation's beta distribution."""
        ends = {j: run.stop for run in self.group.correlated for j in run}
        return np.array([self.priors.cor.eta + (ends[j] - 2 - j) / 2 for j, _ in self.group.pairs])

    @property
    def start(self) -> Array:
        return np.append(np.log(self.priors.unit)[list(self.free)] - 1, np.zeros(len(self.group.pairs)))

    def by_level(self, effects: Array) -> Array:
        """This group's part of all the effects, shaped (..., levels, terms)."""
        return effects[..., self.effects].reshape(*effects.shape[:-1], *self.shape)

    def sds(self, theta: Array) -> Array:
        sds = np.empty((*theta.shape[:-1], self.shape[1]))
        sds[:] = [prior.value if isinstance(prior, Fixed) else 0 for prior in self.priors.sds]
        sds[..., list(self.free)] = np.exp(theta[..., self.log_sds])
        return sds

    def correlation_root(self, theta: Array) -> Array:
        half = np.zeros((*theta.shape[:-1], self.shape[1], self.shape[1]))
        half[..., *self.lower] = np.clip(theta[..., self.partials], -60, 60) / 2  # beyond, ρ is ±1 to 26 digits
        sech = 1 / np.cosh(half)  # √(1 − ρ²)
        return (np.tanh(half) + np.eye(self.shape[1])) * np.cumprod(sech, axis=-1) / sech

    def correlations(self, theta: Array) -> Array:
        root = self.correlation_root(theta)
        return (root @ root.mT)[..., *self.lower]

    def root(self, theta: Array) -> Array:
        return self.sds(theta)[..., None] * self.correlation_root(theta)

    def inverse_root(self, theta: Array) -> Array:
        inverse = np.linalg.inv(self.correlation_root(theta)) if self.group.pairs else np.eye(self.shape[1])
        return inverse / self.sds(theta)[..., None, :]

    def log_prior(self, theta: Array) -> Array:
        """With the Jacobian, and up to a constant."""
        value = sum(prior.log_density(theta[..., self.first + j]) for j, prior in enumerate(self.free.values()))
        return (
            value - 2 * np.logaddexp(theta[..., self.partials] / 2, -theta[..., self.partials] / 2) @ self.concentration
        )

    def random(self, rng: np.random.Generator, count: int) -> Array:
        shares = rng.beta(self.concentration, self.concentration, (count, len(self.concentration)))
        log_sds = [np.log(prior.random(rng, count)) for prior in self.free.values()]
        return np.column_stack([*log_sds, np.log(shares / (1 - shares))])

    def root_from(self, correlations: Array) -> Array:
        """The Cholesky factor of correlations that are given by pair."""
        matrix = np.tile(np.eye(self.shape[1]), (*correlations.shape[:-1], 1, 1))
        matrix[..., *self.lower] = correlations * (1 - 1e-14)  # one may have rounded to ±1
        return np.linalg.cholesky(matrix)

    def theta_from(self, sds: Array, correlations: Array) -> Array:
        """The inverse of `sds` and `correlations`: the group's part of θ."""
        root = self.root_from(correlations)
        left = np.sqrt(np.cumsum(root[..., ::-1] ** 2, axis=-1))[..., ::-1]
        partials = root[..., *self.lower] / left[..., *self.lower]
        return np.concatenate([np.log(sds[..., list(self.free)]), 2 * np.arctanh(partials)], axis=-1)


def covariances_of(groups: tuple[Group, ...], priors: tuple[GroupPriors, ...], free_aux: bool) -> list[Covariance]:
    """θ starts with log aux, where that is unknown."""
    found, first, first_effect = [], int(free_aux), 0
    for group, prior in zip(groups, priors, strict=True):
        found.append(Covariance(group, prior, first, first_effect))
        first, first_effect = found[-1].partials.stop, found[-1].effects.stop
    return found
