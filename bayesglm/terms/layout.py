"""Which part of a vector belongs to which term.

A point of the posterior holds the PyMC model's unconstrained variables: `scaled`, the common coefficients; θ, which
is the logs of the unknown extra parameters, then the parts of any correlated errors, of each penalised term and of any
shrinkage; and z, the penalised terms' standardised effects. A shrunk slope is standardised too, so in a point it is
over its prior sd.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..priors import LogNormal, Prior
from ..priors.distributions import Positive
from .base import Learnt, Penalised, Term, Variables
from .common import Common
from .constant import Constant, Known, parameter_values
from .cutpoints import Cutpoints
from .errors import Errors
from .penalty import Part, Penalty
from .shrinkage import Shrinkage
from .tweedie_units import ShapeGivenPower


@dataclass(frozen=True)
class Layout:
    common: Common
    extras: tuple[Constant | Known, ...]  # one for each of the family's extra parameters
    penalised: tuple[Penalised, ...]
    cutpoints: Cutpoints | None = None  # In an ordinal model these are the extra parameters, and `extras` is empty.
    shrinkage: Shrinkage | None = None
    shape_per_power: float = 0.0  # how a Tweedie's default for the log of its shape rises with its power
    errors: Errors | None = None  # To the likelihood, the exponentials of their part of θ are more extra parameters.
    stated: tuple[str, ...] = ()  # the labels of the priors that the user gave

    @cached_property
    def _shape_given_power(self) -> ShapeGivenPower | None:
        return ShapeGivenPower(self.constants[1].parameter, self.shape_per_power) if self.shape_per_power else None

    @cached_property
    def constants(self) -> list[Constant]:
        """The extra parameters that are unknown."""
        return [extra for extra in self.extras if isinstance(extra, Constant)]

    @cached_property
    def terms(self) -> list[Term]:
        return [self.common, *self._of_extras, *self.learnt]

    @cached_property
    def learnt(self) -> list[Learnt]:
        """The terms that put a normal prior on some coefficients, given θ."""
        return [*self.penalised, self.shrinkage] if self.shrinkage else [*self.penalised]

    @cached_property
    def _of_extras(self) -> Sequence[Term]:
        return [self.cutpoints] if self.cutpoints else [*self.constants, *filter(None, [self.errors])]

    def with_common(self, common: Common) -> "Layout":
        cutpoints = self.cutpoints and replace(self.cutpoints, common=common)
        shrinkage = self.shrinkage and replace(self.shrinkage, common=common)
        return replace(self, common=common, cutpoints=cutpoints, shrinkage=shrinkage)

    # Sizes and slices.

    @cached_property
    def n_common(self) -> int:
        return self.common.n_coefficients

    @cached_property
    def n_theta(self) -> int:
        return sum(term.n_theta for term in self.terms)

    @cached_property
    def n_effects(self) -> int:
        return sum(term.n_coefficients for term in self.penalised)

    @property
    def dim(self) -> int:
        return self.n_common + self.n_theta + self.n_effects

    @cached_property
    def _theta_slices(self) -> list[slice]:
        return _slices([term.n_theta for term in self.terms])

    @cached_property
    def _effect_slices(self) -> list[slice]:
        return _slices([term.n_coefficients for term in self.learnt])

    def split(self, points: Array) -> tuple[Array, Array, Array]:
        """`scaled`, θ and z."""
        first, second = self.n_common, self.n_common + self.n_theta
        return points[..., :first], points[..., first:second], points[..., second:]

    def each(self, points: Array) -> Iterator[tuple[Term, Array, Array]]:
        """Each term, with its own coefficients and its own part of θ. Cutpoints are given the common ones."""
        scaled, theta, z = self.split(points)
        coefficients = [
            scaled,
            *(scaled if self.cutpoints else z[..., :0] for _ in self._of_extras),
            *(z[..., where] for where in self._effect_slices),
        ]
        return zip(self.terms, coefficients, (theta[..., where] for where in self._theta_slices), strict=True)

    def joined(self, own: Sequence[tuple[Array, Array]]) -> Array:
        """The inverse of `each`: points, from each term's coefficients and part of θ."""
        coefficients, theta = zip(*own, strict=True)
        return np.concatenate([coefficients[0], *theta, *coefficients[1:]], axis=-1)

    def theta_slice(self, term: Term) -> slice:
        return next(where for own, where in zip(self.terms, self._theta_slices, strict=True) if own is term)

    def places(self, term: Learnt) -> Array:
        """Those in b of the coefficients that a term's normal prior is on."""
        if isinstance(term, Shrinkage):
            return term.places.ravel()
        where = next(where for own, where in zip(self.learnt, self._effect_slices, strict=True) if own is term)
        return self.n_common + np.arange(where.start, where.stop)

    # The priors that are learnt.

    @cached_property
    def penalty(self) -> Penalty:
        """All of them, as one prior on b."""
        parts = tuple(Part(term.normal, self.places(term), self.theta_slice(term)) for term in self.learnt)
        return Penalty(parts, self.n_common + self.n_effects, self.n_theta)

    def penalty_after(self, n_common: int) -> Penalty:
        """That of the effects, where aliased columns have been left out and fewer coefficients come before them."""
        parts = (part._replace(places=part.places - self.n_common + n_common) for part in self.penalty.parts)
        return Penalty(tuple(parts)[: len(self.penalised)], n_common + self.n_effects, self.n_theta)

    @property
    def is_shrunk(self) -> Array:
        """For each common coefficient."""
        return self.penalty.is_covered[: self.n_common]

    @property
    def has_local_scales(self) -> bool:
        """A horseshoe gives each slope a scale of its own. Those are too many to search over, and have no mode."""
        return self.shrinkage is not None and self.shrinkage.sparse

    @property
    def local_places(self) -> Array:
        return np.flatnonzero(self.is_shrunk & self.has_local_scales)

    @property
    def ridge_places(self) -> Array:
        return np.flatnonzero(self.is_shrunk & (not self.has_local_scales))

    def centred(self, points: Array) -> Array:
        """Points with each shrunk slope multiplied by its prior sd."""
        return self._with_slopes(points, self.shrinkage.normal.coefficients) if self.shrinkage else points

    def uncentred(self, points: Array) -> Array:
        return self._with_slopes(points, self.shrinkage.normal.standardised) if self.shrinkage else points

    def _with_slopes(self, points: Array, function: Callable[[Array, Array], Array]) -> Array:
        assert self.shrinkage is not None
        changed, places = points.copy(), self.places(self.shrinkage)
        changed[..., places] = function(
            self.split(points)[1][..., self.theta_slice(self.shrinkage)], points[..., places]
        )
        return changed

    # θ.

    @cached_property
    def unknown_extras(self) -> Array:
        """The positions of the constants among the extra parameters."""
        if self.cutpoints:
            return np.arange(self.cutpoints.n_theta)
        of_errors = [True] * (self.errors.n_theta if self.errors else 0)
        return np.flatnonzero([isinstance(extra, Constant) for extra in self.extras] + of_errors)

    def extra_values(self, theta: Array) -> Array:
        """The positive form of every extra parameter, known or not, along the last axis."""
        values = parameter_values(theta[..., : len(self.unknown_extras)])
        if not self.errors:
            return self.with_known(values)
        of_family, of_errors = np.split(values, [len(self.constants)], axis=-1)
        return np.concatenate([self.with_known(of_family), of_errors], axis=-1)

    def aux(self, theta: Array) -> Any:
        """What the family's own methods take."""
        values = self.extra_values(theta)
        return self.common.regression.family.as_aux(values[..., :1] if self.errors else values)

    def with_known(self, unknown: Array) -> Array:
        """Those of the family, from the values of the unknown ones."""
        if len(self.constants) == len(self.extras):
            return unknown
        values = np.zeros_like(unknown, shape=(*unknown.shape[:-1], len(self.extras)))
        values[:] = [e.parameter.positive(e.prior.value) if isinstance(e, Known) else np.nan for e in self.extras]
        values[..., self.unknown_extras[: len(self.constants)]] = unknown
        return values

    def read_extras(self, posterior: xr.Dataset) -> Array:
        """The same for each draw."""
        shape = posterior.sizes["chain"], posterior.sizes["draw"], 0
        unknown = [c.parameter.positive(c.read_summarised(posterior)) for c in self.constants]
        unknown += [np.exp(self.cutpoints.read(posterior)[1])] if self.cutpoints else []
        values = self.with_known(np.dstack([np.zeros(shape), *unknown]))
        return values * self.errors.typical_sd(posterior) if self.errors else values

    def value_of(self, j: int, theta: float) -> float:
        """The parameter or sd whose positive form has this log, as element j of θ."""
        return float(self.constants[j].parameter.value(np.exp(theta)) if j < len(self.constants) else np.exp(theta))

    def theta_start(self, extras: Array) -> Array:
        """A θ with these values of the extra parameters."""
        of_family = np.log(extras[self.unknown_extras[self.unknown_extras < len(extras)]])
        return np.concatenate([of_family, *(term.start for term in [self.errors, *self.learnt] if term)])

    @cached_property
    def dispersion_powers(self) -> Array:
        """The log of the dispersion is θ times these, and a constant."""
        powers = np.zeros(self.n_theta)
        powers[: len(self.constants)] = [constant.parameter.dispersion_power for constant in self.constants]
        return powers

    @property
    def log_sds(self) -> Array:
        """The positions in θ of the learnt priors' log sds."""
        flags = [np.zeros(len(self.unknown_extras), bool), *(term.is_log_sd for term in self.learnt)]
        return np.flatnonzero(np.concatenate(flags))

    @cached_property
    def _with_theta(self) -> list[tuple[Term, slice]]:
        return [(term, where) for term, where in zip(self.terms, self._theta_slices, strict=True) if term.n_theta]

    @cached_property
    def theta_priors(self) -> list[Positive | None]:
        return [prior for term in self.terms for prior in term.theta_priors]

    def _independent(self, theta: Array) -> Array:
        """θ in the coordinates where the terms' priors are independent."""
        return self._shape_given_power.independent(theta) if self._shape_given_power else theta

    def _log_prior_of_independent(self, theta: Array) -> Array:
        return sum((term.log_prior(theta[..., where]) for term, where in self._with_theta), np.zeros(theta.shape[:-1]))

    def theta_log_prior(self, theta: Array) -> Array:
        return self._log_prior_of_independent(self._independent(theta))

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        """At each draw, of the priors that a user states. Only the top of a hierarchy counts."""
        total = np.sum([term.stated_log_prior(posterior) for term in self.terms], axis=0)
        if self._shape_given_power:
            theta = self.split(self.read(posterior))[1]
            total += self.theta_log_prior(theta) - self._log_prior_of_independent(theta)
        return total

    def theta_prior_gradient(self, theta: Array) -> Array:
        gradient, independent = np.empty(theta.shape), self._independent(theta)
        for term, where in self._with_theta:
            gradient[:, where] = term.prior_gradient(independent[:, where])
        return self._shape_given_power.chain_rule(theta, gradient) if self._shape_given_power else gradient

    def random(self, rng: np.random.Generator, count: int) -> Array:
        """Points from the prior."""
        points = self.joined([term.random(rng, count) for term in self.terms])
        if self._shape_given_power:
            theta = self.split(points)[1]
            theta[...] = self._shape_given_power.from_independent(theta)
        return points

    def pymc_extras(self, block: Block) -> tuple[Any, ...]:
        """Add the extra parameters to the open PyMC model."""
        if not self._shape_given_power:
            return tuple(extra.pymc(block) for extra in self.extras)
        prior, power = self.constants[0].prior, self.constants[1].pymc(block)
        assert isinstance(prior, LogNormal)
        return self._shape_given_power.pymc(prior, power), power

    @property
    def prior_notes(self) -> dict[str, str]:
        notes = {label: note for term in self.terms for label, note in term.prior_notes.items()}
        if self._shape_given_power:
            notes["shape"] = "default; where the power is 1.5, and in the same units of the mean at any other"
        return notes

    # What all the terms give, put together.

    @property
    def priors(self) -> dict[str, Prior]:
        owners: list[Term | Known] = [
            self.common,
            *(self._of_extras if self.cutpoints else self.extras),
            *filter(None, [self.errors]),
            *self.learnt,
        ]
        if self.common.regression.weighting.kind == "se" or (
            self.errors and self.errors.schedule.visits
        ):  # Its sigma of 1 is a device, and no prior.
            owners = [owner for owner in owners if not isinstance(owner, Known)]
        return {label: prior for owner in owners for label, prior in owner.priors.items()}

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {dim: labels for term in self.terms for dim, labels in term.coords.items()}

    @property
    def index(self) -> pd.Index:
        """The rows of a summary."""
        return self.common.index.append([term.index for term in self.terms[1:]])

    @cached_property
    def leading_labels(self) -> list[str]:
        """A name for each of the common coefficients and each element of θ, in their order in a point."""
        return [label for term in self.terms for label in term.labels]

    def summarised(self, points: Array) -> Array:
        return np.concatenate([term.summarised(*own) for term, *own in self.each(self.centred(points))], axis=-1)

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return np.dstack([term.read_summarised(posterior) for term in self.terms])

    def watched(self, points: Array) -> Array:
        return np.dstack([term.watched(*own) for term, *own in self.each(self.centred(points))])

    def variables(self, points: Array) -> Variables:
        """The variables that users read, and then the PyMC model's other free ones."""
        reported = [term.reported(*own) for term, *own in self.each(self.centred(points))]
        free = [term.free(*own) for term, *own in self.each(points)]
        return {name: variable for variables in reported + free for name, variable in variables.items()}

    def read(self, posterior: xr.Dataset) -> Array:
        """The points, from the variables that users read."""
        points, common = self.joined([term.read(posterior) for term in self.terms]), self.common
        if common.own_names:  # Those leave the spare coordinates open, so they come from the free variables.
            free = points.copy()
            self.split(free)[0][...] = common.read_free(posterior)
            drawn = self.split(self.centred(free))[0]
            self.split(points)[0][...] += drawn - common.scaled(common.beta(drawn))
        return self.uncentred(points)


def _slices(sizes: list[int]) -> list[slice]:
    return [slice(*edges) for edges in pairwise(accumulate(sizes, initial=0))]
