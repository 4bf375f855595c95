"""The effects of an absorbed factor's levels (`design/absorbing.py`). They are independent, with a known sd."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block, joined
from ..design.absorbing import Absorbed
from ..design.regression import Regression
from ..linalg.entries import Sparse
from ..linalg.sparse_columns import LevelColumns
from ..priors import Normal, Prior
from .base import Penalised, Scales, Variables, no_values
from .default_priors import WIDTH
from .latent import WATCHED_EFFECTS
from .normal import Independent, NormalPrior
from .requested import Request

RARE_LEVEL = 4  # Under a link with units the prior is this much wider, since one level may lie far outside the rest.
EFFECTS, STANDARD, DIM = "level_effect", "z_level_effect", "absorbed_level"


@dataclass(frozen=True)
class LevelEffects:
    """The draws, with the chains end to end."""

    place: int  # of the factor's rows in a block
    known: Array  # (draws, levels)

    def predictor(self, block: Block) -> Array:
        rows = block.groups[self.place]
        return (self.known[:, rows.codes] * rows.values[:, 0])[None]

    def reaches(self, block: Block) -> bool:
        return bool(block.groups[self.place].values.any())

    def summed(self, block: Block, summing: Sparse) -> Array:
        from scipy import sparse

        rows, shape = block.groups[self.place], (len(block), self.known.shape[1])
        return (
            summing @ sparse.csr_array((rows.values[:, 0], (np.arange(len(block)), rows.codes)), shape) @ self.known.T
        )

    def thinned(self, kept: Array) -> Self:
        return replace(self, known=self.known[kept])

    def seeded(self, rng: np.random.Generator) -> Self:
        return self


@dataclass(frozen=True)
class Levels(Penalised):
    kind = "levels"

    regression: Regression
    sd: float

    @classmethod
    def in_force(cls, regression: Regression, request: Request, scales: Scales) -> list[Self]:
        if regression.absorbed is None:
            return []
        if not regression.family.link.unitless:
            return [cls(regression, WIDTH * RARE_LEVEL * scales.link_scale)]
        return [cls(regression, WIDTH * max(scales.link_scale, _spread_of_levels(regression, scales)))]

    @classmethod
    def restored(cls, regression: Regression, saved: Mapping[str, Any]) -> Self:
        return cls(regression, saved["sd"])

    def saved(self) -> dict[str, Any]:
        return {"sd": self.sd}

    @property
    def absorbed(self) -> Absorbed:
        assert self.regression.absorbed is not None
        return self.regression.absorbed

    @property
    def name(self) -> str:
        return self.absorbed.factor.label

    @property
    def _place(self) -> int:
        """Counted from the end, since a prediction may leave out the groups that come before it."""
        return -1 - len(self.regression.series) - len(self.regression.smooths)

    # The algebra.

    @property
    def n_coefficients(self) -> int:
        return len(self.absorbed.levels)

    @property
    def units(self) -> int:
        return self.n_coefficients

    @property
    def start(self) -> Array:
        return np.zeros(0)

    @property
    def is_log_sd(self) -> Array:
        return np.zeros(0, bool)

    @cached_property
    def normal(self) -> NormalPrior:
        return Independent(np.zeros(self.n_coefficients, int), np.log([self.sd]), np.zeros((0, 1)))

    def columns(self, block: Block) -> LevelColumns:
        rows = block.groups[self._place]
        return LevelColumns(rows.codes, rows.values, np.zeros(1, int), self.n_coefficients)

    # The prior.

    @property
    def priors(self) -> dict[str, Prior]:
        return {self.name: Normal(0, self.sd)}

    @property
    def prior_notes(self) -> dict[str, str]:
        return {self.name: "default; of each level's departure, at its own means of the columns"}

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        return -0.5 * np.sum(self.read(posterior)[0] ** 2, axis=-1)

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        z = rng.standard_normal((count, self.n_coefficients))
        return z, no_values(z)

    # Names.

    @property
    def standard_normal(self) -> str:
        return STANDARD

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {DIM: list(self.absorbed.levels)}

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        return {EFFECTS: ((DIM,), self.sd * coefficients)}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        return {STANDARD: ((DIM,), coefficients)}

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        return {STANDARD: coefficients}

    def read_effects(self, posterior: xr.Dataset) -> Array:
        return posterior[EFFECTS].transpose("chain", "draw", DIM).to_numpy()

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        z = self.read_effects(posterior) / self.sd
        return z, no_values(z)

    def effects(self, posterior: xr.Dataset) -> LevelEffects:
        return LevelEffects(self._place, self.read_effects(posterior).reshape(-1, self.n_coefficients))

    def pymc(self, block: Block) -> Any:
        import pymc as pm

        effects = pm.Deterministic(EFFECTS, self.sd * pm.Normal(STANDARD, dims=DIM), dims=DIM)
        return effects[block.groups[self._place].codes]

    # A summary's rows for the levels need the slopes too, so they are made in `results/levels.py`.

    @property
    def index(self) -> pd.Index:
        return pd.Index([], name="term", dtype=str)

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        return no_values(coefficients)

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return no_values(self.read_effects(posterior))

    def watched(self, coefficients: Array, theta: Array) -> Array:
        return coefficients[..., :: 1 + self.n_coefficients // WATCHED_EFFECTS]


def _spread_of_levels(regression: Regression, scales: Scales) -> float:
    """The sd of their own means on the link's scale. A prior that is narrow beside it would weaken the slopes."""
    block, family = joined(scales.basis.rows, ""), regression.family
    codes = block.groups[len(regression.groups)].codes
    totals, trials = (np.bincount(codes, block.weights * own) for own in (family.working(block.y), block.trials))
    return float(np.std(family.null_predictor(totals, trials)))
