"""A fit's draws as arrays, and their linear predictors on any rows, a piece at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from ..classical.mle import coefficient_index
from ..compute.arrays import Array
from ..compute.blocks import MOST_ROWS, Block
from ..compute.threads import parallel_map
from ..design.build import Regression
from ..design.groups import Group
from ..posterior.group_variables import GroupDraws, parameter_labels, parameter_values
from ..posterior.specification import Description
from ..posterior.variables import read_draws
from .groups import Effects

PIECE = 2**18  # rows × draws worked on at once


@dataclass(frozen=True)
class Fitted:
    regression: Regression
    beta: Array  # (predictors, draws, columns), with the chains end to end
    aux: Array  # (draws, 1)
    chains: int
    groups: tuple[Effects, ...] = ()

    @classmethod
    def read(cls, description: Description, posterior: xr.Dataset) -> "Fitted":
        beta, aux = read_draws(description.regression, description.priors.known_aux, posterior)
        flat = np.ascontiguousarray(beta.reshape(aux.size, *beta.shape[2:]).transpose(1, 0, 2))
        groups = tuple(Effects.read(covariance, posterior) for covariance in description.covariances)
        return cls(description.regression, flat, aux.reshape(-1, 1), len(aux), groups)

    @property
    def count(self) -> int:
        return len(self.aux)

    @property
    def height(self) -> int:
        """The rows in a piece."""
        return max(PIECE // (self.count * len(self.beta)), 8)

    def thinned(self, count: int) -> "Fitted":
        kept = np.unique(np.linspace(0, self.count - 1, count).astype(int))
        return replace(
            self, beta=self.beta[:, kept], aux=self.aux[kept], chains=1, groups=tuple(g[kept] for g in self.groups)
        )

    def with_groups(self, keep: Callable[[Group], bool]) -> "Fitted":
        """The fit with the effects of the other groups set to zero."""
        kept = [j for j, group in enumerate(self.regression.groups) if keep(group)]
        regression = self.regression.with_groups([self.regression.groups[j] for j in kept])
        return replace(self, regression=regression, groups=tuple(self.groups[j] for j in kept))

    def seeded(self, rng: np.random.Generator) -> "Fitted":
        """The fit with fresh draws for the levels that it has not seen."""
        return replace(self, groups=tuple(replace(g, key=(*g.key, int(rng.integers(2**63)))) for g in self.groups))

    def predictor(self, block: Block) -> Array:
        """Shaped (predictors, draws, rows)."""
        eta = block.predictor(self.beta)
        for effects, rows in zip(self.groups, block.groups, strict=True):
            eta += effects.predictor(rows)
        return eta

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

    def log_likelihood(self, piece: Block, eta: Array) -> Array:
        """Of one copy of each row, shaped (draws, rows)."""
        family = self.regression.family
        values = family.log_density(piece.y, eta, self.aux, piece.trials)[0]
        return np.where(family.in_range(eta[0]), values, -np.inf) if family.bounded else values


def parameters(
    description: Description, posterior: xr.Dataset, exponentiate: bool = False, standardize: bool = False
) -> tuple[Array, pd.Index]:
    """The draws (chains, draws, parameters) that a summary describes, and their labels."""
    regression = description.regression
    beta, aux = read_draws(regression, description.priors.known_aux, posterior)
    beta = beta * description.sds if standardize else beta
    draws = np.swapaxes(np.exp(beta) if exponentiate else beta, -1, -2).reshape(*aux.shape, -1)
    index = coefficient_index(regression)
    if regression.family.aux_name and not description.priors.known_aux:
        draws, index = np.dstack([draws, aux]), index.insert(len(index), regression.family.aux_name)
    for c in description.covariances:
        found = GroupDraws(c, posterior)
        draws = np.dstack([draws, parameter_values(c, found.sds, found.correlations)])
        index = index.append(pd.Index(parameter_labels(c), name=index.name))
    return draws, index
