"""Several normal priors as one, each on its own coefficients. Any coefficients that none covers are left alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..compute.arrays import Array
from ..linalg.entries import Penalties, Products
from .normal import Independent, NormalPrior, Weights


class Part(NamedTuple):
    prior: NormalPrior
    places: Array  # of its coefficients
    theta: slice


@dataclass(frozen=True)
class Penalty(NormalPrior):
    parts: tuple[Part, ...]
    size: int
    n_theta: int

    @cached_property
    def _flat(self) -> list[Part]:
        """The parts, with any that is itself a `Penalty` taken apart."""
        flat = []
        for part in self.parts:
            if not isinstance(part.prior, Penalty):
                flat.append(part)
                continue
            for prior, places, theta in part.prior._flat:
                own = range(self.n_theta)[part.theta][theta]
                flat.append(Part(prior, part.places[places], slice(own.start, own.stop)))
        return flat

    @cached_property
    def _merged(self) -> list[Part]:
        """The independent priors are made one, since a sampler asks for the weights at every step."""
        known: list[Array] = []
        which, loadings, covered, others = [], [], [], []
        for part in self._flat:
            if not isinstance(part.prior, Independent):
                others.append(part)
                continue
            which.append(sum(map(len, known)) + part.prior.which)
            known.append(part.prior.known)
            loadings.append(np.eye(self.n_theta)[:, part.theta] @ part.prior.loadings)
            covered.append(part.places)
        if not which:
            return others
        merged = Independent(np.concatenate(which), np.concatenate(known), np.hstack(loadings))
        return [Part(merged, np.concatenate(covered), slice(None)), *others]

    @cached_property
    def _weight_edges(self) -> list[int]:
        return np.cumsum([0, *(part.prior.penalties.which.max() + 1 for part in self._merged)]).tolist()

    @cached_property
    def penalties(self) -> Penalties:
        each = [Penalties.diagonal(np.zeros(0, int))]
        for (prior, places, _), first in zip(self._merged, self._weight_edges, strict=False):
            own = prior.penalties
            each.append(Penalties(places[own.left], places[own.right], own.values, first + own.which))
        return Penalties(*map(np.concatenate, zip(*each, strict=True)))

    def weights(self, theta: Array) -> Weights:
        if len(self._merged) == 1 and self._merged[0].theta == slice(None):
            return self._merged[0].prior.weights(theta)
        each, edges = [part.prior.weights(theta[..., part.theta]) for part in self._merged], self._weight_edges

        def chain_rule(in_weights: Array) -> Array:
            gradient = np.zeros(theta.shape)
            for j, (part, own) in enumerate(zip(self._merged, each, strict=True)):
                gradient[..., part.theta] += own.chain_rule(in_weights[..., edges[j] : edges[j + 1]])
            return gradient

        values = np.concatenate([theta[..., :0], *(own.values for own in each)], axis=-1)
        return Weights(values, sum((own.log_volume for own in each), np.zeros(theta.shape[:-1])), chain_rule)

    def coefficients(self, theta: Array, z: Array) -> Array:
        result = z.copy()
        for prior, places, own in self._by_run:
            result[..., places] = prior.coefficients(theta[..., own], z[..., places])
        return result

    def standardised(self, theta: Array, coefficients: Array) -> Array:
        result = coefficients.copy()
        for prior, places, own in self._by_run:
            result[..., places] = prior.standardised(theta[..., own], coefficients[..., places])
        return result

    @cached_property
    def _by_run(self) -> list[tuple[NormalPrior, Array | slice, slice]]:
        """Consecutive places are given as a slice, which is far quicker on thousands of draws."""
        return [
            (prior, slice(places[0], places[-1] + 1) if np.all(np.diff(places) == 1) else places, theta)
            for prior, places, theta in self._flat
        ]

    @cached_property
    def is_covered(self) -> Array:
        return np.isin(np.arange(self.size), np.concatenate([[], *(part.places for part in self.parts)]))

    @cached_property
    def _products(self) -> Products:
        return Products(self.penalties.left, self.penalties.right, self.size)

    def times(self, weights: Array, b: Array) -> Array:
        """Q b, for a batch of weights and of coefficients."""
        if not self.parts:
            return np.zeros(b.shape)
        return self._products.times(self.penalties.weighted(weights), b)
