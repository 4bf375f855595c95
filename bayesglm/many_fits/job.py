"""The fit of one level, which may run in another process, and what is kept of it."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..design.recipe import Recipe
from ..design.regression import Design
from ..errors import InputError, collected
from ..imputation.chain import posterior_of
from ..posterior.cautions import design_cautions
from ..posterior.sizing import with_sized_bases
from ..samplers.sampled import Sampled
from ..terms.description import Description
from ..terms.requested import Request

FIRST_DRAWS = 2000  # of each level, which are doubled until they are healthy. They are most of what a level holds.


@dataclass(frozen=True)
class Kept:
    """All that a `Fit` is made from, without its workings."""

    description: Description
    design: Design
    draws: Sampled


@dataclass(frozen=True)
class Result:
    kept: Kept | None
    problems: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    request: Request
    draws: int | None
    chains: int | None
    sampler: str
    key: int

    def run(self, level_and_rows: tuple[Any, pd.DataFrame]) -> Result:
        level, rows = level_and_rows
        seed = [self.key, *hashlib.blake2b(repr(level).encode(), digest_size=8).digest()]
        try:
            with collected() as notes:
                stated = with_sized_bases(self.recipe.design(rows), self.request)
                cautions = list(design_cautions(stated))
                spec = stated.with_room_for_the_data
                spec, draws = posterior_of(spec, self.draws, self.chains, seed, self.sampler, FIRST_DRAWS)
        except InputError as error:
            return Result(None, (str(error),))
        except (ArithmeticError, ValueError) as error:  # from a user's own function, or from extreme numbers
            return Result(None, (repr(error),))
        draws = draws if spec.design.imputation else draws.diagnosed(spec.layout)
        kept = Kept(spec.description, replace(spec.design), draws)  # The copy of the design has no arrays.
        return Result(kept, (*(note.message for note in notes), *cautions))
