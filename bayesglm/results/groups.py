"""Group effects in predictions and in tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Membership
from ..errors import InputError, check_choice
from ..posterior.covariance import Covariance
from ..posterior.group_variables import GroupDraws
from ..posterior.specification import Description
from .summary import summarise


@dataclass(frozen=True)
class Effects:
    """One group's draws, with the chains end to end."""

    known: Array  # (draws, levels, terms)
    root: Array  # (draws, terms, terms): Λ, for levels that the model has not seen
    key: tuple[int, ...]  # seeds their effects

    @classmethod
    def read(cls, covariance: Covariance, posterior: xr.Dataset) -> "Effects":
        draws, terms = GroupDraws(covariance, posterior), covariance.shape[1]
        root = draws.sds[..., None] * covariance.root_from(draws.correlations)
        return cls(
            draws.effects.reshape(-1, *covariance.shape), root.reshape(-1, terms, terms), (covariance.first_effect,)
        )

    def __getitem__(self, draws: Array) -> "Effects":
        return replace(self, known=self.known[draws], root=self.root[draws])

    def predictor(self, rows: Membership) -> Array:
        """The group's part of the linear predictor, shaped (draws, rows)."""
        effects = self.known[:, np.maximum(rows.codes, 0)]
        for code in np.unique(rows.codes[rows.codes < 0]):
            z = np.random.default_rng([*self.key, -code]).standard_normal(self.root.shape[:2])
            effects[:, rows.codes == code] = np.matvec(self.root, z)[:, None]
        return np.einsum("drt,rt->dr", effects, rows.values)


def chosen_groups(description: Description, name: Any) -> list[Covariance]:
    """All of them if `name` is None."""
    if not description.covariances:
        raise InputError("The model has no group term such as (1 | g).")
    if name is not None:
        check_choice("group", name, (c.group.name for c in description.covariances))
    return [c for c in description.covariances if name in (None, c.group.name)]


def group_effects(description: Description, posterior: xr.Dataset, name: Any, prob: float) -> pd.DataFrame:
    tables = {}
    for c in chosen_groups(description, name):
        effects = GroupDraws(c, posterior).effects
        effects = effects.reshape(*effects.shape[:2], -1)
        index = pd.MultiIndex.from_product([c.group.labels, c.group.terms], names=["level", "term"])
        pieces = (slice(start, start + 256) for start in range(0, len(index), 256))
        tables[c.group.name] = pd.concat([summarise(effects[..., piece], index[piece], prob) for piece in pieces])
    return pd.concat(tables, names=["group"]) if name is None else tables[name]
