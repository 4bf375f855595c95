"""A group term, such as `(1 + x | school)`: effects for each level, drawn from one normal distribution.

Each linear predictor has effects and a covariance of its own, under the same priors. A level's effects, and the
term's part of θ, hold those of the first predictor, then those of the second, and so on.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.groups import Group
from ..design.labels import as_coords
from ..design.regression import Regression
from ..linalg.columns import LevelColumns
from ..linalg.qr import RANK_TOLERANCE, Factored
from ..priors import LKJ, Exponential, Fixed, Flat, Prior
from ..priors.distributions import Positive
from .base import Penalised, Scales, Variables
from .covariance import Covariance
from .effects import GroupEffects
from .requested import Request, correlation_priors, group_sd_priors

WATCHED_EFFECTS = 32  # in all groups together; diagnosing thousands would take longer than drawing them
FAR_FROM_ZERO = 10  # a column's mean, in its sds, at which an intercept at zero says little about the data


@dataclass(frozen=True)
class GroupTerm(Penalised):
    kind = "group"

    regression: Regression
    position: int  # among the regression's groups
    sd_priors: tuple[Positive | Fixed, ...]
    cor_prior: LKJ
    unit: tuple[float, ...]  # a natural size for each sd

    @classmethod
    def in_force(cls, regression: Regression, request: Request, scales: Scales) -> list[Self]:
        """By default, one sd of a column moves the linear predictor by about the link's scale."""
        terms = []
        given = zip(group_sd_priors(request, regression), correlation_priors(request, regression), strict=True)
        for position, (sd_priors, cor_prior) in enumerate(given):
            means, sds = _column_moments(scales.basis, position)
            link_scale = 1.0 if regression.groups[position].parameter else scales.link_scale
            unit = link_scale / np.select([sds > 0, means != 0], [sds, np.abs(means)], 1)
            in_force = tuple(prior or Exponential(1 / size) for prior, size in zip(sd_priors, unit, strict=True))
            terms.append(cls(regression, position, in_force, cor_prior or LKJ(2), tuple(unit.tolist())))
        return terms

    def saved(self) -> dict[str, Any]:
        return {"position": self.position, "sd_priors": self.sd_priors, "cor_prior": self.cor_prior, "unit": self.unit}

    @classmethod
    def restored(cls, regression: Regression, saved: Mapping[str, Any]) -> Self:
        return cls(regression, **saved)

    @property
    def group(self) -> Group:
        return self.regression.groups[self.position]

    @property
    def name(self) -> str:
        return self.group.name

    @cached_property
    def covariance(self) -> Covariance:
        """That of one linear predictor's effects."""
        return Covariance(self.sd_priors, self.cor_prior, tuple(self.group.correlated))

    @cached_property
    def _predictors(self) -> int:
        """The linear predictors that it adds to: one, except under softmax."""
        return self.regression.axis.size

    @property
    def formula(self) -> int:
        return self.regression.predictor_of(self.group.parameter)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.group.levels), self._predictors * len(self.sd_priors)

    @property
    def n_theta(self) -> int:
        return self._predictors * self.covariance.n_theta

    def _by_predictor(self, values: Array) -> Array:
        return values.reshape(*values.shape[:-1], self._predictors, values.shape[-1] // self._predictors)

    def columns(self, block: Block) -> LevelColumns:
        rows = block.groups[self.position]
        predictors = np.repeat(self.formula + np.arange(self._predictors), len(self.sd_priors))
        return LevelColumns(rows.codes, np.tile(rows.values, self._predictors), predictors, self.shape[0])

    # The penalty.

    @property
    def start(self) -> Array:
        log_sds = np.log(self.unit)[list(self.covariance.free)] - 1
        return np.tile(np.append(log_sds, np.zeros(len(self.covariance.pairs))), self._predictors)

    @property
    def is_log_sd(self) -> Array:
        return np.tile(np.arange(self.covariance.n_theta) < len(self.covariance.free), self._predictors)

    @cached_property
    def _one_sd(self) -> bool:
        """Whether θ is just the log of Λ. This is the usual case, so samplers gain from short cuts for it."""
        return self.shape[1] == self.n_theta == 1

    def root(self, theta: Array) -> Array:
        if self._one_sd:
            return self.covariance.sds(theta)[..., None]
        return _block_diagonal(self.covariance.root(self._by_predictor(theta)))

    def inverse_root(self, theta: Array) -> Array:
        return _block_diagonal(self.covariance.inverse_root(self._by_predictor(theta)))

    def chain_rule(self, theta: Array, in_root: Array) -> Array:
        if self._one_sd:
            return in_root[..., 0] * np.exp(theta)
        in_blocks = _diagonal_blocks(in_root, self._predictors)
        return self.covariance.chain_rule(self._by_predictor(theta), in_blocks).reshape(theta.shape)

    # Priors.

    @property
    def priors(self) -> dict[str, Prior]:
        labels = (f"sd_{self.name}[{column}]" for column in self.group.terms)
        priors: dict[str, Prior] = dict(zip(labels, self.sd_priors, strict=True))
        if self.covariance.pairs:
            priors[f"cor_{self.name}"] = self.cor_prior
        return priors

    @property
    def theta_priors(self) -> list[Positive | None]:
        return [*self.covariance.free.values(), *[None] * len(self.covariance.pairs)] * self._predictors

    def log_prior(self, theta: Array) -> Array:
        if self._one_sd:
            return self.covariance.free[0].log_density(theta[..., 0])
        return self.covariance.log_prior(self._by_predictor(theta)).sum(axis=-1)

    def prior_gradient(self, theta: Array) -> Array:
        if self._one_sd:
            return self.covariance.free[0].gradient(theta)
        return self.covariance.prior_gradient(self._by_predictor(theta)).reshape(theta.shape)

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        """The distribution of the effects is part of the model, and no prior."""
        return self.covariance.stated_log_prior(self.read_sds(posterior), self._read_cors(posterior)).sum(axis=-1)

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        theta = np.hstack([self.covariance.random(rng, count) for _ in range(self._predictors)])
        return rng.standard_normal((count, self.n_coefficients)), theta

    @property
    def flat_sds(self) -> dict[int, str]:
        pairs = zip(self.group.terms * self._predictors, self.sd_priors * self._predictors, strict=True)
        return {j: f"{column} by {self.name}" for j, (column, prior) in enumerate(pairs) if isinstance(prior, Flat)}

    def cautions(self, basis: Factored, noise: str | None) -> Iterator[str]:
        if "Intercept" not in self.group.terms:
            return
        one_row_each = self.shape[0] == basis.total_weight
        if one_row_each and (noise or self.regression.response.classes):
            rival = f"from {noise}" if noise else "at all"
            yield f"Each level of {self.name} has one row, so the data can hardly tell its sd {rival}. Remove it."
        for column, mean, sd in zip(self.group.terms, *_column_moments(basis, self.position), strict=True):
            if abs(mean) > FAR_FROM_ZERO * sd > 0:
                yield (
                    f"The intercepts of {self.name} are at {column} = 0, far from the data, so their prior also holds "
                    f"the slopes together. Centre it, as in (1 + center({column}) | {self.name})."
                )
                return

    # Names.

    def _named(self, prefix: str) -> str:
        return f"{prefix}_{self.group.suffix}"

    def _dims(self, *own: str) -> tuple[str, ...]:
        return (*map(self._named, own), *self.regression.axis.dims)

    @property
    def standard_normal(self) -> str:
        return self._named("z")

    @property
    def _pair_labels(self) -> list[str]:
        return [f"{self.group.terms[a]}, {self.group.terms[b]}" for a, b in self.covariance.pairs]

    @property
    def coords(self) -> dict[str, list[Any]]:
        coords = {self._named("level"): self.group.labels, self._named("term"): self.group.terms}
        if self.covariance.pairs:
            coords[self._named("pair")] = self._pair_labels
        return coords

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        shown, each = self.regression.axis.shown, self._by_predictor(theta)
        variables = {self._named("sd"): (self._dims("term"), shown(self.covariance.sds(each), -2))}
        if self.covariance.pairs:
            variables[self._named("cor")] = self._dims("pair"), shown(self.covariance.correlations(each), -2)
        effects = self.by_level(coefficients) @ self.root(theta).mT
        return variables | {self._named("r"): (self._dims("level", "term"), shown(self._by_predictor(effects), -2))}

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        shown, each = self.regression.axis.shown, self._by_predictor(theta)
        values = {self._named(f"sd{column}"): shown(each[..., j], -1) for j, column in enumerate(self.covariance.free)}
        if self.covariance.pairs:
            values[self._named("partial")] = shown(self.covariance.logits(each), -2)
        return values | {self.standard_normal: shown(self._by_predictor(self.by_level(coefficients)), -2)}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        values, partial = self.unconstrained(coefficients, theta), self._named("partial")
        sds = (self._named(f"sd{column}") for column in self.covariance.free)
        variables: Variables = {name: (self._dims(), np.exp(values[name])) for name in sds}
        if self.covariance.pairs:
            variables[partial] = self._dims("pair"), expit(values[partial])
        return variables | {self.standard_normal: (self._dims("level", "term"), values[self.standard_normal])}

    def pymc(self, block: Block) -> Any:
        """The non-centred form. The sds, z and effects are worked on with the predictors on their first axis."""
        import pymc as pm

        def deterministic(prefix: str, values: list[Any], *dims: str) -> None:
            shown = pm.math.stack(values, axis=-1) if self.regression.axis.dims else values[0]
            pm.Deterministic(self._named(prefix), shown, dims=self._dims(*dims))

        def of_each_predictor(variable: Any) -> list[Any]:
            return [variable[..., k] for k in range(self._predictors)] if self.regression.axis.dims else [variable]

        def sd(j: int, prior: Positive | Fixed) -> list[Any]:
            if isinstance(prior, Fixed):
                return [np.float64(prior.value)] * self._predictors
            return of_each_predictor(prior.pymc(self._named(f"sd{j}"), dims=self._dims() or None))

        sds = [pm.math.stack(each) for each in zip(*map(sd, range(len(self.unit)), self.sd_priors), strict=True)]
        deterministic("sd", sds, "term")
        correlated = of_each_predictor(pm.Normal(self.standard_normal, dims=self._dims("level", "term")))
        if self.covariance.pairs:
            a = self.regression.axis.shown(np.tile(self.covariance.concentration, (self._predictors, 1)), 0)
            shares = of_each_predictor(pm.Beta(self._named("partial"), a, a, dims=self._dims("pair")))
            roots = [self.covariance.pymc_root(2 * share - 1) for share in shares]
            deterministic("cor", [pm.math.dot(root, root.T)[self.covariance.lower] for root in roots], "pair")
            correlated = [pm.math.dot(z, root.T) for z, root in zip(correlated, roots, strict=True)]
        effects = [values * sd for values, sd in zip(correlated, sds, strict=True)]
        deterministic("r", effects, "level", "term")

        rows = block.groups[self.position]
        codes = pm.Data(self._named("code"), rows.codes, dims="row")
        X = pm.Data(self._named("X"), rows.values, dims=("row", self._named("term")))
        eta = [sum(each[:, j][codes] * X[:, j] for j in range(len(self.unit))) for each in effects]
        return pm.math.stack(eta, axis=-1) if self.regression.axis.dims else eta[0]

    # Reading draws, each shaped (chain, draw, predictors, ...).

    def _read(self, posterior: xr.Dataset, prefix: str, *own: str) -> Array:
        values, dims, coords = posterior[self._named(prefix)], [self._named(dim) for dim in own], self.coords
        labelled = [dim for dim in dims if values.indexes[dim].is_unique]  # Format 1 could repeat a joined label.
        reordered = {dim: coords[dim] for dim in labelled if values[dim].to_numpy().tolist() != coords[dim]}
        return self.regression.axis.read(values.sel(as_coords(reordered)), *dims)

    def read_sds(self, posterior: xr.Dataset) -> Array:
        return self._read(posterior, "sd", "term")

    def _read_cors(self, posterior: xr.Dataset) -> Array:
        return self._read(posterior, "cor", "pair") if self.covariance.pairs else self.read_sds(posterior)[..., :0]

    def read_effects(self, posterior: xr.Dataset) -> Array:
        return self._read(posterior, "r", "level", "term")

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        theta = self.covariance.theta_from(self.read_sds(posterior), self._read_cors(posterior))
        z = self.read_effects(posterior) @ self.covariance.inverse_root(theta).mT
        return z.swapaxes(2, 3).reshape(*z.shape[:2], -1), theta.reshape(*z.shape[:2], self.n_theta)

    def effects(self, posterior: xr.Dataset) -> GroupEffects:
        root = self.read_sds(posterior)[..., None] * self.covariance.root_from(self._read_cors(posterior))
        known, root = (v.reshape(-1, *v.shape[2:]) for v in (self.read_effects(posterior), root))
        known, root = np.ascontiguousarray(known.transpose(2, 3, 1, 0)), np.moveaxis(root, 1, 0)
        earlier_effects = sum(len(group.levels) * len(group.terms) for group in self.regression.groups[: self.position])
        return GroupEffects(
            self.position, known, root, (earlier_effects,), self.formula, len(self.regression.linear_predictors)
        )

    # The rows of a summary: the unknown sds, then the correlations.

    @property
    def index(self) -> pd.Index:
        sds = [f"sd_{self.name}[{self.group.terms[j]}]" for j in self.covariance.free]
        cors = [f"cor_{self.name}[{pair}]" for pair in self._pair_labels]
        return self.regression.axis.crossed(pd.Index(sds + cors, name="term", dtype="str"))

    def _in_index_order(self, sds: Array, correlations: Array) -> Array:
        values = np.concatenate([sds[..., list(self.covariance.free)], correlations], axis=-1)
        return values.mT.reshape(*values.shape[:-2], self.n_theta)

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        each = self._by_predictor(theta)
        return self._in_index_order(self.covariance.sds(each), self.covariance.correlations(each))

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return self._in_index_order(self.read_sds(posterior), self._read_cors(posterior))

    def watched(self, coefficients: Array, theta: Array) -> Array:
        """Some evenly spaced levels stand for the rest."""
        spacing = int(np.ceil(self.n_coefficients * len(self.regression.groups) / WATCHED_EFFECTS))
        effects = self.by_level(coefficients)[..., ::spacing, :] @ self.root(theta).mT
        return np.concatenate([self.summarised(coefficients, theta), effects.reshape(*theta.shape[:-1], -1)], axis=-1)


def _column_moments(basis: Factored, position: int) -> tuple[Array, Array]:
    """The mean and sd of each column that varies by a group."""
    means = basis.rows.sum(lambda b: b.weights @ b.groups[position].values, threaded=False) / basis.total_weight
    squares = basis.rows.sum(lambda b: b.weights @ (b.groups[position].values - means) ** 2, threaded=False)
    sds = np.sqrt(squares / max(basis.total_weight - 1, 1))
    return means, np.where(sds > RANK_TOLERANCE * np.abs(means), sds, 0)


def _block_diagonal(blocks: Array) -> Array:
    """From (..., count, size, size) to (..., count × size, count × size)."""
    *leading, count, size, _ = blocks.shape
    if count == 1:
        return blocks[..., 0, :, :]
    return np.einsum("...aij,ab->...aibj", blocks, np.eye(count)).reshape(*leading, count * size, count * size)


def _diagonal_blocks(matrices: Array, count: int) -> Array:
    size = matrices.shape[-1] // count
    return np.einsum("...aiaj->...aij", matrices.reshape(*matrices.shape[:-2], count, size, count, size))
