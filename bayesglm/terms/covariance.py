"""The covariance of one level's effects, as a function of unconstrained parameters θ.

The effects are Λz, with z standard normal and Λ = diag(sds) × the Cholesky factor of their correlations. θ holds the
logs of the unknown sds, and then logit((1 + ρ)/2) for the partial correlation ρ of each pair of columns given the
earlier ones. Under LKJ those are independent, and (1 + ρ)/2 has a symmetric beta distribution (Lewandowski,
Kurowicka and Joe 2009, the C-vine).

The orthonormal contrasts of a factor have their sd's prior on the root mean square of their sds, which they share out
as a Wishart matrix would. With LKJ's correlations, which are a Wishart's too, no rotation of the contrasts changes the
prior, and so no choice of reference level does.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from ..compute.arrays import Array
from ..priors import LKJ, Exponential, Fixed
from ..priors.distributions import Positive
from .normal import MOST_LOG

MOST_LOGIT = 60  # beyond this, a partial correlation is ±1 to 26 digits


@dataclass(frozen=True)
class Covariance:
    sd_priors: tuple[Positive | Fixed, ...]  # for each column
    cor_prior: LKJ
    correlated: tuple[range, ...]  # the runs of columns whose effects are correlated with each other
    contrasts: tuple[tuple[int, ...], ...] = ()  # the columns of each such factor. No sd is then known.

    @cached_property
    def free(self) -> dict[int, Positive]:
        """The priors of the columns whose sd is unknown."""
        return {j: prior for j, prior in enumerate(self.sd_priors) if isinstance(prior, Positive)}

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        return [pair for run in self.correlated for pair in combinations(run, 2)]

    @property
    def n_theta(self) -> int:
        return len(self.free) + len(self.pairs)

    @cached_property
    def lower(self) -> tuple[Array, Array]:
        """The row and column of each pair below the diagonal."""
        columns, rows = np.array(self.pairs, int).reshape(-1, 2).T
        return rows, columns

    @cached_property
    def concentration(self) -> Array:
        """The parameter of each partial correlation's beta distribution."""
        ends = {j: run.stop for run in self.correlated for j in run}
        return np.array([self.cor_prior.eta + (ends[j] - 2 - j) / 2 for j, _ in self.pairs])

    @cached_property
    def _identity(self) -> Array:
        return np.eye(len(self.sd_priors))

    def log_sds(self, theta: Array) -> Array:
        return theta[..., : len(self.free)]

    def logits(self, theta: Array) -> Array:
        return theta[..., len(self.free) :]

    # From θ.

    def sds(self, theta: Array) -> Array:
        unknown = np.exp(np.maximum(self.log_sds(theta), -MOST_LOG))
        if len(self.free) == len(self.sd_priors):
            return unknown
        sds = np.zeros_like(theta, shape=(*theta.shape[:-1], len(self.sd_priors)))
        sds[:] = [prior.value if isinstance(prior, Fixed) else np.nan for prior in self.sd_priors]
        sds[..., list(self.free)] = unknown
        return sds

    def _vine(self, theta: Array) -> tuple[Array, Array, Array]:
        """Matrices of ρ, of √(1 − ρ²), and of the length that the entries to the left leave for the rest of a row."""
        half = np.zeros_like(theta, shape=(*theta.shape[:-1], *self._identity.shape))
        half[..., *self.lower] = np.minimum(np.maximum(self.logits(theta), -MOST_LOGIT), MOST_LOGIT) / 2
        complement = 1 / np.cosh(half)
        return np.tanh(half), complement, np.cumprod(complement, axis=-1) / complement

    def correlation_root(self, theta: Array) -> Array:
        if not self.pairs:
            return self._identity
        partial, _, remaining = self._vine(theta)
        return (partial + self._identity) * remaining

    def correlations(self, theta: Array) -> Array:
        if not self.pairs:
            return self.logits(theta)
        root = self.correlation_root(theta)
        return (root @ root.mT)[..., *self.lower]

    def root(self, theta: Array) -> Array:
        return self.sds(theta)[..., None] * self.correlation_root(theta)

    def chain_rule(self, theta: Array, in_root: Array) -> Array:
        """A function's gradient in θ, from its gradient in Λ."""
        in_log_entries = in_root * self.root(theta)
        in_log_sds = in_log_entries.sum(axis=-1)[..., list(self.free)] * (self.log_sds(theta) > -MOST_LOG)
        if not self.pairs:
            return in_log_sds
        # A partial correlation sets its own entry of Λ, and shrinks all those to its right.
        partial, complement, remaining = self._vine(theta)
        own = in_root * self.sds(theta)[..., None] * complement**2 * remaining
        to_the_right = in_log_entries.sum(axis=-1, keepdims=True) - np.cumsum(in_log_entries, axis=-1)
        in_logits = (own - partial * to_the_right)[..., *self.lower] / 2
        return np.concatenate([in_log_sds, in_logits], axis=-1)

    # The prior of θ, with the Jacobian and up to a constant.

    @cached_property
    def _pooling(self) -> tuple[Array, Array]:
        """The matrix that averages over each factor's contrasts, and the Wishart's degrees of freedom for each."""
        averaging, df = np.eye(len(self.free)), np.zeros(len(self.free))
        for columns in map(list, self.contrasts):
            averaging[np.ix_(columns, columns)] = 1 / len(columns)
            df[columns] = 2 * self.cor_prior.eta - 1 + next(len(run) for run in self.correlated if columns[0] in run)
        return averaging, df

    def _pooled(self, log_sds: Array) -> Array:
        """The log of each contrast's factor's root mean square, and the other log sds as they are."""
        return np.log(np.exp(2 * log_sds) @ self._pooling[0]) / 2

    def _of_each_sd(self, log_sds: Array) -> Array:
        return np.stack([prior.log_density(log_sds[..., j]) for j, prior in enumerate(self.free.values())], axis=-1)

    def _log_prior_of_sds(self, log_sds: Array) -> Array:
        if not self.contrasts:
            return self._of_each_sd(log_sds).sum(axis=-1) if self.free else np.zeros(log_sds.shape[:-1])
        (averaging, df), pooled = self._pooling, self._pooled(log_sds)
        return self._of_each_sd(pooled) @ np.diag(averaging) + (log_sds - pooled) @ df

    def log_prior(self, theta: Array) -> Array:
        half = self.logits(theta) / 2
        return self._log_prior_of_sds(self.log_sds(theta)) - 2 * np.logaddexp(half, -half) @ self.concentration

    def prior_gradient(self, theta: Array) -> Array:
        log_sds = self.log_sds(theta)
        pooled = self._pooled(log_sds) if self.contrasts else log_sds
        in_sds = np.empty(log_sds.shape)
        for j, prior in enumerate(self.free.values()):
            in_sds[..., j] = prior.gradient(pooled[..., j])
        if self.contrasts:
            (averaging, df), squares = self._pooling, np.exp(2 * (log_sds - pooled))
            in_sds = df + squares * (in_sds * np.diag(averaging) - df)
        return np.concatenate([in_sds, -self.concentration * np.tanh(self.logits(theta) / 2)], axis=-1)

    def random(self, rng: np.random.Generator, count: int) -> Array:
        shares = rng.beta(self.concentration, self.concentration, (count, len(self.pairs)))
        log_sds = np.log([prior.random(rng, count) for prior in self.free.values()]).reshape(-1, count).T
        for columns in map(list, self.contrasts):
            squares = len(columns) * rng.dirichlet(self._pooling[1][columns] / 2, count)
            log_sds[:, columns] = log_sds[:, columns[:1]] + np.log(squares) / 2
        return np.hstack([log_sds, np.log(shares / (1 - shares))])

    # From sds and correlations.

    def root_from(self, correlations: Array) -> Array:
        """The Cholesky factor of correlations that are given by pair."""
        matrix = np.tile(self._identity, (*correlations.shape[:-1], 1, 1))
        matrix[..., *self.lower] = correlations * (1 - 1e-14)  # one may have rounded to ±1
        return np.linalg.cholesky(matrix)

    def theta_from(self, sds: Array, correlations: Array) -> Array:
        root = self.root_from(correlations)
        remaining = np.sqrt(np.cumsum(root[..., ::-1] ** 2, axis=-1))[..., ::-1]
        partials = root[..., *self.lower] / remaining[..., *self.lower]
        return np.concatenate([np.log(sds[..., list(self.free)]), 2 * np.arctanh(partials)], axis=-1)

    def stated_log_prior(self, theta: Array) -> Array:
        """Of the sds and the correlation matrix."""
        log_determinant = 2 * np.log(np.diagonal(self.correlation_root(theta), axis1=-2, axis2=-1)).sum(axis=-1)
        of_sds = self._log_prior_of_sds(self.log_sds(theta)) - self.log_sds(theta).sum(axis=-1)
        return of_sds + (self.cor_prior.eta - 1) * log_determinant

    def pymc_pooling(self, sds: Any) -> Any:
        """What turns the log density of independent exponential sds into that of pooled ones."""
        import pymc as pm

        total = 0
        for columns in map(list, self.contrasts):
            own, prior = sds[columns], self.free[columns[0]]
            assert isinstance(prior, Exponential)
            pooled = pm.math.sqrt((own**2).mean())
            total += pm.math.log(pooled) - prior.rate * pooled - (pm.math.log(own) - prior.rate * own).sum()
            total += (self._pooling[1][columns] * pm.math.log(own / pooled)).sum()
        return total

    def pymc_root(self, partials: Any) -> Any:
        """The Cholesky factor of the correlation matrix, from PyMC's partial correlations."""
        import pymc as pm

        size = len(self.sd_priors)
        partial = pm.math.zeros((size, size))[self.lower].set(partials)
        remaining = pm.math.exp(pm.math.dot(0.5 * pm.math.log(1 - partial**2), np.triu(np.ones((size, size)), 1)))
        return (partial + np.eye(size)) * remaining
