"""Errors with an sd for each visit and a correlation for each pair: the mixed model for repeated measures (MMRM).

Subjects who came to the same visits share a pattern. The precision of their errors is the inverse of that part of the
covariance, and its entries are the weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit, logit

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.occasions import Occasions
from ..design.regression import Regression
from ..linalg.entries import Penalties
from ..linalg.small import inverses_among
from ..priors import LKJ, Fixed, Prior
from ..priors.distributions import Positive
from .base import Variables, no_values
from .covariance import Covariance
from .errors import Errors, RowPrecision
from .normal import Weights


@dataclass(frozen=True)
class UnstructuredErrors(Errors):
    regression: Regression
    sd_priors: tuple[Positive | Fixed, ...]
    cor_prior: LKJ
    unit: tuple[float, ...]  # a natural size for each sd
    shares: tuple[float, ...]  # of each visit in the training rows

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("sd_priors", "cor_prior", "unit", "shares")}

    @cached_property
    def _form(self) -> Covariance:
        return Covariance(self.sd_priors, self.cor_prior, (range(len(self.unit)),))

    @property
    def n_theta(self) -> int:
        return self._form.n_theta

    @property
    def start(self) -> Array:
        return np.append(np.log(self.unit)[list(self._form.free)], np.zeros(len(self._form.pairs)))

    # The algebra.

    def matrices(self, theta: Array) -> Array:
        root = self._form.root(theta)
        return root @ root.mT

    def covariance(self, theta: Array, first: Array, second: Array) -> Array:
        return np.moveaxis(self.matrices(theta), 0, -1)[first.astype(int), second.astype(int)]

    def _table(self, occasions: Occasions) -> tuple[Array, Array, Array]:
        """Each subject's row at each visit, or −1; the patterns; and each subject's position among those."""
        subjects = np.unique(occasions.owners, return_inverse=True)[1]
        rows = np.full((subjects.max() + 1, len(self.unit)), -1)
        rows[subjects, occasions.times] = np.arange(len(subjects))
        return rows, *np.unique(rows >= 0, axis=0, return_inverse=True)

    def precision(self, occasions: Occasions) -> RowPrecision:
        rows, patterns, pattern_of = self._table(occasions)
        counts, has_weight = np.bincount(pattern_of), np.triu(patterns[:, :, None] & patterns[:, None])
        pattern, first, second = np.nonzero(has_weight)
        numbers = np.cumsum(has_weight).reshape(has_weight.shape) - 1
        subject, left, right = np.nonzero(has_weight[pattern_of])
        which = numbers[pattern_of[subject], left, right]
        penalties = Penalties(rows[subject, left], rows[subject, right], np.ones(len(which)), which)

        def weights(theta: Array) -> Weights:
            root = self._form.root(theta)
            inverses, log_determinants = inverses_among(np.moveaxis(root @ root.mT, 0, -1)[None], patterns)

            def chain_rule(in_weights: Array) -> Array:
                W = np.moveaxis(inverses, -1, 0)
                in_inverses = np.zeros(W.shape)
                in_inverses[:, pattern, first, second] = in_weights
                twice = -(W @ (in_inverses + in_inverses.mT) @ W + counts[:, None, None] * W).sum(axis=1)
                return self._form.chain_rule(theta, np.tril(twice @ root))

            return Weights(inverses[pattern, first, second].T, -counts @ log_determinants / 2, chain_rule)

        return RowPrecision(penalties, weights)

    # Priors.

    @property
    def _sd_labels(self) -> list[str]:
        return [f"sigma[{visit}]" for visit in self.schedule.visits]

    @property
    def priors(self) -> dict[str, Prior]:
        return {**dict(zip(self._sd_labels, self.sd_priors, strict=True)), "cor": self.cor_prior}

    @property
    def theta_priors(self) -> list[Positive | None]:
        return [*self._form.free.values(), *[None] * len(self._form.pairs)]

    def log_prior(self, theta: Array) -> Array:
        return self._form.log_prior(theta)

    def prior_gradient(self, theta: Array) -> Array:
        return self._form.prior_gradient(theta)

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        return self._form.stated_log_prior(self.read(posterior)[1])

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        theta = self._form.random(rng, count)
        return no_values(theta), theta

    # Names.

    @property
    def _pair_labels(self) -> list[str]:
        visits = self.schedule.visits
        return [f"{visits[a]}, {visits[b]}" for a, b in self._form.pairs]

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {"visit": list(map(str, self.schedule.visits)), "pair": self._pair_labels}

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        return {"sigma": (("visit",), self._form.sds(theta)), "cor": (("pair",), self._form.correlations(theta))}

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        sds = {f"sigma{visit}": theta[..., j] for j, visit in enumerate(self._form.free)}
        return sds | {"partial": self._form.logits(theta)}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        *sds, (_, logits) = self.unconstrained(coefficients, theta).items()
        variables: Variables = {name: ((), np.exp(values)) for name, values in sds}
        return variables | {"partial": (("pair",), expit(logits))}

    def _read(self, posterior: xr.Dataset, name: str, dim: str) -> Array:
        return posterior[name].sel({dim: self.coords[dim]}).transpose("chain", "draw", dim).to_numpy()

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        log_sds = np.log(self._read(posterior, "sigma", "visit")[..., list(self._form.free)])
        return no_values(log_sds), np.dstack([log_sds, logit(self._read(posterior, "partial", "pair"))])

    def typical_sd(self, posterior: xr.Dataset) -> Array:
        return np.sqrt(self._read(posterior, "sigma", "visit") ** 2 @ self.shares)[..., None]

    def pymc(self, block: Block) -> Any:
        """The covariance."""
        import pymc as pm

        each = [
            np.float64(prior.value) if isinstance(prior, Fixed) else prior.pymc(f"sigma{j}")
            for j, prior in enumerate(self.sd_priors)
        ]
        sds, form = pm.Deterministic("sigma", pm.math.stack(each), dims="visit"), self._form
        root = form.pymc_root(2 * pm.Beta("partial", form.concentration, form.concentration, dims="pair") - 1)
        correlations = pm.math.dot(root, root.T)
        pm.Deterministic("cor", correlations[form.lower], dims="pair")
        return sds[:, None] * correlations * sds

    def pymc_given_earlier(self, values: Any, residuals: Any, occasions: Occasions) -> tuple[Any, Any]:
        """From the Cholesky factor of each pattern's covariance, in which a missed visit is cut off from the rest."""
        import pytensor.tensor as pt

        (rows, patterns, pattern_of), identity = self._table(occasions), np.eye(len(self.unit))
        roots = pt.linalg.cholesky(pt.where(patterns[:, :, None] & patterns[:, None], values, identity))
        whitening = pt.linalg.inv(roots)
        subjects, visits = np.unique(occasions.owners, return_inverse=True)[1], occasions.times
        sds = roots[pattern_of[subjects], visits, visits]
        innovations = (whitening[pattern_of[subjects], visits] * residuals[rows[subjects]]).sum(axis=1)
        return residuals - sds * innovations, sds

    # The rows of a summary.

    @property
    def index(self) -> pd.Index:
        sds = [self._sd_labels[j] for j in self._form.free]
        return pd.Index(sds + [f"cor[{pair}]" for pair in self._pair_labels], name="term")

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        return np.concatenate([np.exp(self._form.log_sds(theta)), self._form.correlations(theta)], axis=-1)

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        sds = self._read(posterior, "sigma", "visit")[..., list(self._form.free)]
        return np.dstack([sds, self._read(posterior, "cor", "pair")])
