"""A group term, such as `(1 + x | school)`: effects for each level, drawn from one normal distribution.

Under softmax each linear predictor has effects of its own, and a level holds those of the first, then those of the
second, and so on. Its part of θ holds the covariance of each of their sources in turn (`classes.py`). The effects and θ
are for the columns of `group_basis.py`, and users read them for the columns of the formula.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit, logit

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.threads import in_batches
from ..design.groups import Group
from ..design.labels import as_coords
from ..design.regression import Regression
from ..linalg.qr import RANK_TOLERANCE, Factored
from ..linalg.sparse_columns import LevelColumns
from ..priors import LKJ, Exponential, Fixed, Flat, Prior
from ..priors.distributions import Positive
from .base import Penalised, Scales, Variables
from .classes import Sources
from .covariance import Covariance
from .effects import GroupEffects
from .exchangeable import Exchangeable
from .group_basis import GroupBasis
from .normal import NormalPrior
from .requested import Request, correlation_priors, group_sd_priors

WATCHED_EFFECTS = 32  # in all groups together; diagnosing thousands would take longer than drawing them
LEVELS_AT_ONCE = 32  # whose draws are transposed together, within a core's cache
FAR_FROM_ZERO = 10  # a column's mean, in its sds, at which an intercept at zero says little about the data
SAVED = ("position", "sd_priors", "cor_prior", "unit", "symmetric")


@dataclass(frozen=True)
class GroupTerm(Penalised):
    kind = "group"

    regression: Regression
    position: int  # among the regression's groups
    sd_priors: tuple[Positive | Fixed, ...]
    cor_prior: LKJ
    unit: tuple[float, ...]  # a natural size for each sd
    symmetric: bool  # whether the classes of a softmax are treated alike
    basis: GroupBasis

    @classmethod
    def in_force(cls, regression: Regression, request: Request, scales: Scales) -> list[Self]:
        return group_terms(cls, regression, request, scales, related=False)

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SAVED} | vars(self.basis)

    @classmethod
    def restored(cls, regression: Regression, saved: Mapping[str, Any]) -> Self:
        basis = GroupBasis(saved["to_effects"], saved["contrasts"])
        return cls(regression, **{name: saved[name] for name in SAVED}, basis=basis)

    @property
    def group(self) -> Group:
        return self.regression.groups[self.position]

    @property
    def name(self) -> str:
        return self.group.name

    @cached_property
    def covariance(self) -> Covariance:
        """That of one source's effects."""
        return Covariance(self.sd_priors, self.cor_prior, tuple(self.group.correlated), self.basis.contrasts)

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self.regression, self.symmetric)

    @cached_property
    def _n_sources(self) -> int:
        return self._sources.axis.size

    @cached_property
    def _rebased(self) -> bool:
        return not np.array_equal(self.basis.to_effects, np.eye(len(self.unit)))

    @cached_property
    def _reported_as_it_is(self) -> bool:
        """Whether θ holds the very sds and correlations that users read."""
        return not (self._rebased or self._sources.by_class)

    @cached_property
    def _predictors(self) -> int:
        """The linear predictors that it adds to: one, except under softmax."""
        return self.regression.axis.size

    @property
    def formula(self) -> int:
        return self.regression.predictor_of(self.group.parameter)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The numbers of levels and of columns."""
        return len(self.group.levels), self._predictors * len(self.sd_priors)

    @property
    def n_coefficients(self) -> int:
        return self.shape[0] * self.shape[1]

    def by_level(self, values: Array) -> Array:
        return values.reshape(*values.shape[:-1], *self.shape)

    @property
    def n_theta(self) -> int:
        return self._n_sources * self.covariance.n_theta

    def _by_predictor(self, values: Array) -> Array:
        return values.reshape(*values.shape[:-1], self._predictors, values.shape[-1] // self._predictors)

    def _by_source(self, theta: Array) -> Array:
        return theta.reshape(*theta.shape[:-1], self._n_sources, self.covariance.n_theta)

    def as_reported(self, effects: Array) -> Array:
        """Some levels' effects for the formula's columns, shaped (..., predictors, columns)."""
        by_predictor = self._by_predictor(effects)
        return np.tensordot(by_predictor, self.basis.to_effects.T, axes=1) if self._rebased else by_predictor

    def _values(self, block: Block) -> Array:
        values = block.groups[self.position].values
        return values @ self.basis.to_effects if self._rebased else values

    def columns(self, block: Block) -> LevelColumns:
        rows = block.groups[self.position]
        predictors = np.repeat(self.formula + np.arange(self._predictors), len(self.sd_priors))
        return LevelColumns(rows.codes, np.tile(self._values(block), self._predictors), predictors, self.shape[0])

    # The algebra.

    @cached_property
    def _levels(self) -> Exchangeable:
        return Exchangeable(self.shape[0], self.covariance, self._sources)

    @cached_property
    def normal(self) -> NormalPrior:
        return self._levels.simplest()

    @property
    def units(self) -> int:
        return self.shape[0]

    @property
    def start(self) -> Array:
        log_sds = np.log(self.unit)[list(self.covariance.free)] - 1
        return np.tile(np.append(log_sds, np.zeros(len(self.covariance.pairs))), self._n_sources)

    @property
    def is_log_sd(self) -> Array:
        return np.tile(np.arange(self.covariance.n_theta) < len(self.covariance.free), self._n_sources)

    @cached_property
    def _one_sd(self) -> bool:
        """Whether θ is just the log of Λ. This is the usual case, so samplers gain from short cuts for it."""
        return self.shape[1] == self.n_theta == 1

    # Priors.

    @property
    def priors(self) -> dict[str, Prior]:
        labels = (f"sd_{self.name}[{column}]" for column in self.group.terms)
        priors: dict[str, Prior] = dict(zip(labels, self.sd_priors, strict=True))
        if self.covariance.pairs:
            priors[f"cor_{self.name}"] = self.cor_prior
        return priors

    @property
    def prior_notes(self) -> dict[str, str]:
        notes, contrasts = {}, [j for columns in self.basis.contrasts for j in columns]
        for j, column in enumerate(self.group.terms):
            clauses = []
            if j in contrasts:
                clauses.append("of the factor's standardised contrasts together")
            elif np.count_nonzero(self.basis.to_effects[j]) > 1:
                clauses.append("at the means of the columns")
            if self._sources.by_class:
                clauses.append("of each class's own effects")
            if clauses:
                notes[f"sd_{self.name}[{column}]"] = "; ".join(["default", *clauses])
        return notes

    @property
    def theta_priors(self) -> list[Positive | None]:
        return [*self.covariance.free.values(), *[None] * len(self.covariance.pairs)] * self._n_sources

    def log_prior(self, theta: Array) -> Array:
        if self._one_sd:
            return self.covariance.free[0].log_density(theta[..., 0])
        return self.covariance.log_prior(self._by_source(theta)).sum(axis=-1)

    def prior_gradient(self, theta: Array) -> Array:
        if self._one_sd:
            return self.covariance.free[0].gradient(theta)
        return self.covariance.prior_gradient(self._by_source(theta)).reshape(theta.shape)

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        """The distribution of the effects is part of the model, and no prior."""
        return self.covariance.stated_log_prior(self._read_theta(posterior)).sum(axis=-1)

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        theta = np.hstack([self.covariance.random(rng, count) for _ in range(self._n_sources)])
        return rng.standard_normal((count, self.n_coefficients)), theta

    @property
    def flat_sds(self) -> dict[int, str]:
        """The columns whose sd has a flat prior, with a name for each."""
        pairs = zip(self.group.terms * self._predictors, self.sd_priors * self._predictors, strict=True)
        return {j: f"{column} by {self.name}" for j, (column, prior) in enumerate(pairs) if isinstance(prior, Flat)}

    def cautions(self, basis: Factored, noise: str | None) -> Iterator[str]:
        one_row_each = self.shape[0] == basis.total_weight and "Intercept" in self.group.terms
        if one_row_each and (noise or self.regression.response.classes):
            rival = f"from {noise}" if noise else "at all"
            yield f"Each level of {self.name} has one row, so the data can hardly tell its sd {rival}. Remove it."
        yield from self._far_from_zero(basis)

    def _far_from_zero(self, basis: Factored) -> Iterator[str]:
        moments = _column_moments(basis, self.position, self.basis.to_effects)
        for column, mean, sd in zip(self.group.terms, *moments, strict=True):
            if abs(mean) > FAR_FROM_ZERO * sd > 0 and "Intercept" in self.group.terms:
                yield (
                    f"The intercepts of {self.name} are at {column} = 0, far from the data, so their prior also holds "
                    f"the slopes together. Write center({column}) in its place."
                )
                return

    # Names.

    def _named(self, prefix: str) -> str:
        return f"{prefix}_{self.group.suffix}"

    def _dims(self, *own: str) -> tuple[str, ...]:
        return (*map(self._named, own), *self.regression.axis.dims)

    def _source_dims(self, *own: str) -> tuple[str, ...]:
        return (*map(self._named, own), *self._sources.axis.dims)

    @property
    def standard_normal(self) -> str:
        return self._named("z")

    @property
    def _z_dims(self) -> tuple[str, ...]:
        return self._dims("level", "term")

    @property
    def _pair_labels(self) -> list[str]:
        return [f"{self.group.terms[a]}, {self.group.terms[b]}" for a, b in self.covariance.pairs]

    @property
    def coords(self) -> dict[str, list[Any]]:
        coords = {self._named("level"): self.group.labels, self._named("term"): self.group.terms}
        if self.covariance.pairs:
            coords[self._named("pair")] = self._pair_labels
        return coords | self._sources.axis.coords

    @property
    def labels(self) -> list[str]:
        return self._row_labels * self._n_sources

    def _sds_and_correlations(self, theta: Array) -> tuple[Array, Array]:
        """As users read them, with an axis for the predictors."""
        each = self._by_source(theta)
        if self._reported_as_it_is:
            return self.covariance.sds(each), self.covariance.correlations(each)
        roots = self._sources.wide_root(self.basis.to_effects @ self.covariance.root(each))
        roots = roots.reshape(*theta.shape[:-1], self._predictors, len(self.unit), roots.shape[-1])
        sds = np.linalg.norm(roots, axis=-1)
        directions = roots / sds[..., None]
        return sds, (directions @ directions.mT)[..., *self.covariance.lower]

    def reported_spread(self, theta: Array) -> Variables:
        shown, (sds, correlations) = self.regression.axis.shown, self._sds_and_correlations(theta)
        variables = {self._named("sd"): (self._dims("term"), shown(sds, -2))}
        if self.covariance.pairs:
            variables[self._named("cor")] = self._dims("pair"), shown(correlations, -2)
        return variables

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        effects = self.as_reported(self.by_level(self.normal.coefficients(theta, coefficients)))
        shown = self.regression.axis.shown(effects, -2)
        return self.reported_spread(theta) | {self._named("r"): (self._dims("level", "term"), shown)}

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        shown, each = self._sources.axis.shown, self._by_source(theta)
        values = {self._named(f"sd{column}"): shown(each[..., j], -1) for j, column in enumerate(self.covariance.free)}
        if self.covariance.pairs:
            values[self._named("partial")] = shown(self.covariance.logits(each), -2)
        z = self._by_predictor(self.by_level(coefficients))
        return values | {self.standard_normal: self.regression.axis.shown(z, -2)}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        values, partial = self.unconstrained(coefficients, theta), self._named("partial")
        sds = (self._named(f"sd{column}") for column in self.covariance.free)
        variables: Variables = {name: (self._source_dims(), np.exp(values[name])) for name in sds}
        if self.covariance.pairs:
            variables[partial] = self._source_dims("pair"), expit(values[partial])
        return variables | {self.standard_normal: (self._z_dims, values[self.standard_normal])}

    def _pymc_roots(self) -> list[Any]:
        """Add the free variables behind each source's root."""
        import pymc as pm

        sources, covariance = self._sources, self.covariance

        def sd(j: int, prior: Positive | Fixed) -> list[Any]:
            if isinstance(prior, Fixed):
                return [np.float64(prior.value)] * self._n_sources
            return sources.pymc_each(prior.pymc(self._named(f"sd{j}"), dims=self._source_dims() or None))

        sds = [pm.math.stack(each) for each in zip(*map(sd, range(len(self.unit)), self.sd_priors), strict=True)]
        if covariance.contrasts:
            pm.Potential(self._named("pooling"), sum(map(covariance.pymc_pooling, sds)))
        if not covariance.pairs:
            return [own[:, None] * np.eye(len(self.unit)) for own in sds]
        a = sources.axis.shown(np.tile(covariance.concentration, (self._n_sources, 1)), 0)
        shares = sources.pymc_each(pm.Beta(self._named("partial"), a, a, dims=self._source_dims("pair")))
        return [own[:, None] * covariance.pymc_root(2 * share - 1) for own, share in zip(sds, shares, strict=True)]

    def _pymc_levels(self, z: Any) -> dict[str, Any]:
        """The levels' effects before Λ, by the prefix under which they are reported."""
        return {"r": z}

    def pymc(self, block: Block) -> Any:
        """The non-centred form. Lists hold a value for each linear predictor."""
        import pymc as pm

        axis, size, to_effects = self.regression.axis, len(self.unit), self.basis.to_effects
        spans = [slice(k * size, (k + 1) * size) for k in range(self._predictors)]

        def deterministic(prefix: str, values: list[Any], *dims: str) -> None:
            shown = pm.math.stack(values, axis=-1) if axis.dims else values[0]
            pm.Deterministic(self._named(prefix), shown, dims=self._dims(*dims))

        root = self._sources.pymc_root(self._pymc_roots())
        reported = [pm.math.dot(to_effects, root[span]) for span in spans]
        sds = [pm.math.sqrt((own**2).sum(axis=1)) for own in reported]
        deterministic("sd", sds, "term")
        if self.covariance.pairs:
            directions = [own / sd[:, None] for own, sd in zip(reported, sds, strict=True)]
            deterministic("cor", [pm.math.dot(own, own.T)[self.covariance.lower] for own in directions], "pair")

        z = pm.Normal(self.standard_normal, dims=self._z_dims)
        z = pm.math.concatenate([z[..., k] for k in range(self._predictors)], axis=1) if axis.dims else z
        parts = {name: [pm.math.dot(own, root[span].T) for span in spans] for name, own in self._pymc_levels(z).items()}
        for name, effects in parts.items():
            deterministic(name, [pm.math.dot(own, to_effects.T) for own in effects], "level", "term")

        codes = pm.Data(self._named("code"), block.groups[self.position].codes, dims="row")
        X = pm.Data(self._named("X"), self._values(block), dims=("row", self._named("term")))
        eta = [sum(each[:, j][codes] * X[:, j] for j in range(size)) for each in parts["r"]]
        return pm.math.stack(eta, axis=-1) if axis.dims else eta[0]

    # Reading draws, each shaped (chain, draw, predictors, ...).

    def _read(self, posterior: xr.Dataset, prefix: str, *own: str) -> Array:
        values, dims, coords = posterior[self._named(prefix)], [self._named(dim) for dim in own], self.coords
        reordered = {dim: coords[dim] for dim in dims if values[dim].to_numpy().tolist() != coords[dim]}
        axis = self.regression.axis if prefix in ("sd", "cor", "r", "spatial") else self._sources.axis
        return axis.read(values.sel(as_coords(reordered)), *dims)

    def read_sds(self, posterior: xr.Dataset) -> Array:
        return self._read(posterior, "sd", "term")

    def _read_cors(self, posterior: xr.Dataset) -> Array:
        return self._read(posterior, "cor", "pair") if self.covariance.pairs else self.read_sds(posterior)[..., :0]

    def read_effects(self, posterior: xr.Dataset) -> Array:
        return self._read(posterior, "r", "level", "term")

    def _read_theta(self, posterior: xr.Dataset) -> Array:
        """By source. Far from the origin the reported correlations round to ±1, so the free variables are read."""
        if self._reported_as_it_is:
            return self.covariance.theta_from(self.read_sds(posterior), self._read_cors(posterior))
        parts = [np.log(self._read(posterior, f"sd{j}"))[..., None] for j in self.covariance.free]
        if self.covariance.pairs:
            parts.append(logit(self._read(posterior, "partial", "pair")))
        return np.concatenate(parts, axis=-1)

    def _read_levels(self, posterior: xr.Dataset, prefix: str) -> Array:
        """Effects for the basis's columns, shaped (chain, draw, levels, predictors × columns)."""
        effects = self._read(posterior, prefix, "level", "term").swapaxes(2, 3)
        if self._rebased:
            effects = effects @ np.linalg.inv(self.basis.to_effects).T
        return effects.reshape(*effects.shape[:2], *self.shape)

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        effects = self._read_levels(posterior, "r")
        draws = effects.shape[:2]
        theta = self._read_theta(posterior).reshape(*draws, self.n_theta)
        return self.normal.standardised(theta, effects.reshape(*draws, self.n_coefficients)), theta

    def effects(self, posterior: xr.Dataset) -> GroupEffects:
        known = np.concatenate(self.read_effects(posterior))
        root = self._levels.root(np.concatenate(self._read_theta(posterior)).reshape(len(known), self.n_theta))
        root = np.kron(np.eye(self._predictors), self.basis.to_effects) @ root
        earlier_effects = sum(len(group.levels) * len(group.terms) for group in self.regression.groups[: self.position])
        known = in_batches(np.ascontiguousarray, known.transpose(2, 3, 1, 0), LEVELS_AT_ONCE)
        n_formulas = len(self.regression.linear_predictors)
        return GroupEffects(self.position, known, root, (earlier_effects,), self.formula, n_formulas)

    # The rows of a summary: the unknown sds, then the correlations.

    @property
    def _row_labels(self) -> list[str]:
        sds = [f"sd_{self.name}[{self.group.terms[j]}]" for j in self.covariance.free]
        return sds + [f"cor_{self.name}[{pair}]" for pair in self._pair_labels]

    @property
    def index(self) -> pd.Index:
        return self.regression.axis.crossed(pd.Index(self._row_labels, name="term", dtype="str"))

    def _in_index_order(self, sds: Array, correlations: Array) -> Array:
        values = np.concatenate([sds[..., list(self.covariance.free)], correlations], axis=-1)
        return values.mT.reshape(*values.shape[:-2], self._predictors * self.covariance.n_theta)

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        return self._in_index_order(*self._sds_and_correlations(theta))

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return self._in_index_order(self.read_sds(posterior), self._read_cors(posterior))

    def watched(self, coefficients: Array, theta: Array) -> Array:
        """Some evenly spaced levels stand for the rest."""
        spacing = int(np.ceil(self.n_coefficients * len(self.regression.groups) / WATCHED_EFFECTS))
        effects = self.by_level(coefficients)[..., ::spacing, :] @ self._levels.root(theta).mT
        return np.concatenate([self.summarised(coefficients, theta), effects.reshape(*theta.shape[:-1], -1)], axis=-1)


def group_terms[T: GroupTerm](
    kind: type[T], regression: Regression, request: Request, scales: Scales, related: bool
) -> list[T]:
    """Those of the groups whose levels are `related`, or of the others.

    By default, one sd of a column moves the linear predictor by about the link's scale. A prior of the user's is for
    the sds or correlations as they are reported.
    """
    terms = []
    given = zip(group_sd_priors(request, regression), correlation_priors(request, regression), strict=True)
    for position, (sd_priors, cor_prior) in enumerate(given):
        group = regression.groups[position]
        if related != (group.structure is not None):
            continue
        default = not any(sd_priors) and not (cor_prior and group.pairs)
        as_written = GroupBasis(np.eye(len(group.terms)), ())
        basis = GroupBasis.of(group, position, scales.basis.rows) if default else as_written
        link_scale = 1.0 if group.parameter else scales.link_scale
        means, sds = _column_moments(scales.basis, position, basis.to_effects)
        link_scale /= np.sqrt(group.level_variance)
        unit = link_scale / np.select([sds > 0, means != 0], [sds, np.abs(means)], 1)
        unit[[j for columns in basis.contrasts for j in columns]] = link_scale  # They are standardised together.
        in_force = tuple(prior or Exponential(1 / size) for prior, size in zip(sd_priors, unit, strict=True))
        terms.append(kind(regression, position, in_force, cor_prior or LKJ(2), tuple(unit.tolist()), default, basis))
    return terms


def _column_moments(basis: Factored, position: int, to_effects: Array) -> tuple[Array, Array]:
    """The mean and sd of each column that varies by a group. What is only rounding is returned as zero."""

    def mean_of(function: Callable[[Array], Array]) -> Array:
        total = basis.rows.sum(lambda block: block.weights @ function(block.groups[position].values), threaded=False)
        return total / basis.total_weight

    means, sizes = mean_of(lambda values: values) @ to_effects, mean_of(np.abs) @ np.abs(to_effects)
    squares = mean_of(lambda values: (values @ to_effects - means) ** 2)
    sds = np.sqrt(squares * basis.total_weight / max(basis.total_weight - 1, 1))
    return means * (np.abs(means) > RANK_TOLERANCE * sizes), sds * (sds > RANK_TOLERANCE * sizes)
