"""A fit's draws as arrays, and their linear predictors on any rows, a piece at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import MOST_ROWS, Block
from ..compute.threads import parallel_map
from ..design.groups import AnyLevel, Group
from ..design.regression import Regression
from ..errors import InputError
from ..families.abilities import TimeToEvent
from ..families.competing import NO_SINGLE_TIME
from ..families.incidence import Incidence
from ..families.lifetime import KINDS as LIFETIME_KINDS
from ..families.lifetime import Lifetime, checked_given
from ..families.one_parameter import OneParameter
from ..families.scores import ExpectedScore, OnLinkScale
from ..linalg.entries import Sparse
from ..terms.description import Description
from ..terms.effects import Effects, GroupEffects
from ..terms.errors import Errors
from .all_levels import AllLevels

PIECE = 2**18  # rows × draws worked on at once
LEAST_HEIGHT = 8  # Fewer rows are not worth a call, unless they are wide.
WIDE = 200  # values for each row and draw


@dataclass(frozen=True)
class FittedErrors:
    """The draws of correlated errors' parameters. `correlated.py` puts them to use."""

    term: Errors
    theta: Array
    sigma: Array  # which multiplies the term's own sds
    frame: pd.DataFrame | None  # the training rows, whose residuals tell of other rows' errors

    def thinned(self, kept: Array) -> "FittedErrors":
        return replace(self, theta=self.theta[kept], sigma=self.sigma[kept])


@dataclass(frozen=True)
class Fitted:
    regression: Regression
    beta: Array  # (predictors, draws, columns), with the chains end to end
    extras: Array  # (draws, extra parameters)
    chains: int
    effects: tuple[Effects, ...] = ()  # of each penalised term
    prior_only: Array | None = None  # the `Description`'s directions, if there are any
    all_levels: AllLevels | None = None  # over which averages integrate, in place of the groups' own effects
    errors: FittedErrors | None = None
    sets: Array | None = None  # the completed data set of each draw, in order, if there are several

    @classmethod
    def read(cls, description: Description, posterior: xr.Dataset, frame: pd.DataFrame | None = None) -> "Fitted":
        """Only correlated errors need the training rows."""
        layout = description.layout
        beta = layout.common.read_beta(posterior)
        chains, draws = beta.shape[:2]
        extras = np.concatenate(layout.read_extras(posterior))
        beta = np.ascontiguousarray(beta.reshape(chains * draws, *beta.shape[2:]).transpose(1, 0, 2))
        effects = tuple(term.effects(posterior) for term in layout.penalised)
        prior_only = description.prior_only if description.prior_only.size else None
        errors = None
        if term := layout.errors:
            sigma = np.ones(len(extras)) if term.schedule.visits else extras[:, 0]
            errors = FittedErrors(term, np.concatenate(term.read(posterior)[1]), sigma, frame)
        sets = np.repeat(np.arange(chains), draws) if description.imputation else None
        return cls(description.regression, beta, extras, chains, effects, prior_only, errors=errors, sets=sets)

    @property
    def in_new_series(self) -> "Fitted":
        """The fit for rows whose errors have nothing to do with those of the training rows."""
        return replace(self, errors=self.errors and replace(self.errors, frame=None))

    @property
    def aux(self) -> Any:
        return self.regression.family.as_aux(self.extras)

    @property
    def count(self) -> int:
        return len(self.extras)

    @property
    def height(self) -> int:
        """The rows in a piece."""
        width = max(self.regression.family.predictors, self.regression.outcome.axis.size)
        return max(PIECE // (self.count * width), LEAST_HEIGHT if width <= WIDE else 1)

    def thinned(self, count: int) -> "Fitted":
        return self.only(np.unique(np.linspace(0, self.count - 1, min(count, self.count)).astype(int)))

    def affordable(self, rows: int, evaluations: float, fewest: int) -> "Fitted":
        """With the draws that make so many evaluations on these rows, but no fewer than the `fewest`."""
        count = max(int(evaluations / rows), fewest)
        return self.thinned(count) if count < self.count else self

    def only(self, kept: Array) -> "Fitted":
        """The fit with just the draws at these positions."""
        effects = tuple(term.thinned(kept) for term in self.effects)
        beta, extras, levels = self.beta[:, kept], self.extras[kept], self.all_levels and self.all_levels.thinned(kept)
        errors, sets = self.errors and self.errors.thinned(kept), None if self.sets is None else self.sets[kept]
        return replace(
            self, beta=beta, extras=extras, chains=1, effects=effects, all_levels=levels, errors=errors, sets=sets
        )

    def with_groups(self, keep: Callable[[Group], bool]) -> "Fitted":
        """The fit with the effects of the other groups set to zero."""
        groups = self.regression.groups
        kept = [j for j, group in enumerate(groups) if keep(group)]
        effects: list[Effects] = []
        for term in self.effects:
            if not isinstance(term, GroupEffects):
                effects.append(term)
            elif term.position in kept:
                effects.append(replace(term, position=kept.index(term.position)))
        fitted = self if len(kept) == len(groups) else self.in_new_series
        return replace(
            fitted, regression=self.regression.with_groups([groups[j] for j in kept]), effects=tuple(effects)
        )

    def for_averages(self, groups: Any) -> "Fitted":
        """Over the sampled levels, over a level whose effects are zero, or over the "population" of levels."""
        if not isinstance(groups, str):
            return self.with_groups(lambda _: groups)
        if groups != "population":
            raise InputError(f"groups= is True, False or 'population', and not {groups!r}.")
        regression, others = self.regression, tuple(own for own in self.effects if not isinstance(own, GroupEffects))
        if regression.family.mean_is_linear and not regression.family.bounded:  # The effects average to zero.
            return self.with_groups(lambda _: False)
        if not regression.groups:
            return self
        if regression.family.bounded:
            raise InputError(
                f"Under {regression.family} some levels of a normal population have no mean, so there is no average "
                "over them. Use a link that covers the range, or groups=True."
            )
        spreads = tuple(replace(own, known=own.known[:0]) for own in self.effects if isinstance(own, GroupEffects))
        regression = regression.with_groups([AnyLevel.of(group) for group in regression.groups])
        levels = AllLevels(spreads, regression.outcome.is_probability)
        return replace(self, regression=regression, effects=others, all_levels=levels)

    def of_parameter(self, name: str | None) -> "Fitted":
        """The fit whose "mean" is one parameter, or itself for None."""
        if name is None:
            return self
        return replace(self, regression=replace(self.regression, family=OneParameter(self.regression.family, name)))

    def of_kind(self, kind: str, times: Any, parameter: str | None = None, given: Any = None) -> "Fitted":
        """The fit whose "mean" is what was asked for, if that is a parameter or a summary of times to an event."""
        if parameter is not None and kind not in ("linear", "mean"):
            raise InputError(f"kind={kind!r} comes from all the parameters. Leave out parameter=, or use kind='mean'.")
        regression, family = self.regression, self.regression.family
        competing = regression.formula.observed.competing
        if competing and (parameter is not None or kind in ("mean", "response")):
            raise InputError(NO_SINGLE_TIME)
        is_lifetime = isinstance(family.distribution, TimeToEvent)
        is_mean_time = is_lifetime and kind == "mean" and parameter is None and times is None
        if kind in LIFETIME_KINDS or (is_mean_time and (regression.first_entry or given is not None)):
            start = max(regression.first_entry, 0 if given is None else checked_given(given, family))
            stand_in = Incidence if competing or kind == "incidence" else Lifetime
            return replace(self, regression=replace(regression, family=stand_in(family, kind, times, start)))
        for name, value in (("times", times), ("given", given)):
            if value is not None:
                raise InputError(f"{name}= is for kind='survival', 'incidence', 'hazard' or 'rmst', and not {kind!r}.")
        if kind == "score":
            return replace(
                self, regression=replace(regression, family=ExpectedScore(family, regression.response.classes))
            )
        return self.of_parameter(parameter)

    def on_link_scale(self, parameter: str | None) -> "Fitted":
        """The fit whose "mean" is a linear predictor, from the columns as given."""
        regression = self.regression
        if regression.formula.per_class and parameter is None:
            raise InputError("Under per_class() each cutpoint has its own linear predictor. Use kind='score'.")
        if regression.formula.varying or regression.formula.strata:
            raise InputError("Under tv() and strata() no one linear predictor gives the hazard. Use kind='hazard'.")
        if regression.centre is not None:
            regression = replace(regression, centre=0 * regression.centre, offset_centre=0.0)
        return replace(self, regression=replace(regression, family=OnLinkScale(regression.family, parameter)))

    def linear(self, eta: Array) -> Array:
        """What users mean by the linear predictor: the mean's, from the columns as given."""
        regression = self.regression
        if isinstance(regression.family, OneParameter):
            return regression.family.linear(eta, self.aux)
        if regression.centre is not None:
            shift = self.beta[..., : len(regression.centre)] @ regression.centre + regression.offset_centre
            return eta[:1] + shift[..., None]
        return eta[: regression.axis.size]

    def seeded(self, rng: np.random.Generator) -> "Fitted":
        """The fit with fresh draws for the levels that it has not seen."""
        return replace(self, effects=tuple(term.seeded(rng) for term in self.effects))

    def predictor(self, block: Block) -> Array:
        """Shaped (predictors, draws, rows). In memory each row's draws lie together, ready to be sorted."""
        eta = self.common_predictor(block)
        for term in self.effects:
            if term.reaches(block):
                eta += term.predictor(block)
        return eta

    def common_predictor(self, block: Block) -> Array:
        """The part that is due to the common coefficients and the offset."""
        if block.splits:
            eta = np.concatenate([block.X[:, span] @ self.beta[..., span].mT for span in block.spans]).mT
            eta[0] += block.offset
            return eta
        eta = (block.X @ self.beta.mT).mT
        if block.offset.any():
            eta += block.offset
        return eta

    def summed_predictor(self, block: Block, summing: Sparse) -> Array:
        """Weighted sums of the first linear predictor, shaped (sums, draws). `summing` has a row for each."""
        own = block.spans[0]
        common = summing @ block.X[:, own] @ self.beta[0, :, own].T + (summing @ block.offset)[:, None]
        return sum((term.summed(block, summing) for term in self.effects), common)

    def map[R](
        self,
        frame: pd.DataFrame,
        function: Callable[[Block, Array, np.random.Generator], R],
        response: bool = False,
        rng: np.random.Generator | None = None,
    ) -> Iterator[R]:
        """`function(piece, eta, rng)` for each piece of a complete frame, in order. Each has its own stream."""
        key = 0 if rng is None else int(rng.integers(2**63))
        for start in range(0, max(len(frame), 1), MOST_ROWS):
            block = self.regression.block(frame.iloc[start : start + MOST_ROWS], response)

            def work(top: int, block: Block = block, start: int = start) -> R:
                piece = block[top : top + self.height]
                return function(piece, self.predictor(piece), np.random.default_rng([key, start + top]))

            yield from parallel_map(work, range(0, max(len(block), 1), self.height))

    def observed(self, frame: pd.DataFrame) -> tuple[Array, Array, Array]:
        """Return the rows' responses, trials and weights, without holding their whole design."""

        def of_piece(piece: Block, *_: object) -> Array:
            return np.array([piece.y, piece.trials, piece.weights])

        y, trials, weights = np.hstack(list(self.thinned(1).map(frame, of_piece, response=True)))
        return y, trials, weights

    def log_likelihood(self, piece: Block, eta: Array) -> Array:
        """Of one copy of each row, shaped (draws, rows)."""
        family = self.regression.family
        values = family.log_density(piece.y, eta, self.aux, piece.given)[0]
        return np.where(family.in_range(eta)[0], values, -np.inf) if family.bounded else values


def parameters(
    description: Description, posterior: xr.Dataset, exponentiate: bool = False, standardize: bool = False
) -> tuple[Array, pd.Index]:
    """The draws (chains, draws, parameters) that a summary describes, and their labels."""
    draws = description.layout.read_summarised(posterior)
    return rescaled(description, draws, exponentiate, standardize), description.layout.index


def rescaled(description: Description, draws: Array, exponentiate: bool, standardize: bool) -> Array:
    """Change the coefficients among a summary's draws in place."""
    common = description.layout.common
    coefficients = draws[..., : common.n_reported]
    if standardize:
        coefficients *= np.repeat(description.sds, common.shape[0])
    if exponentiate:
        np.exp(coefficients, out=coefficients)
    return draws
