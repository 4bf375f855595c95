"""A fitted model."""

import numpy as np
import pandas as pd
import xarray as xr

from .checks.result import Check
from .classical.mle import coefficient_index
from .posterior.specification import Specification
from .posterior.variables import read_draws
from .results import printing
from .results.summary import summarise
from .threads import numerics


class Fit:
    """The posterior of a `Model`. Every method reads the draws afresh from `idata`, and none changes them."""

    def __init__(self, spec: Specification, idata: xr.DataTree) -> None:
        self._spec = spec
        self.idata = idata

    @numerics()
    def summary(self, *, prob: float = 0.95, exponentiate: bool = False, standardize: bool = False) -> pd.DataFrame:
        """Each parameter's mean, sd, equal-tailed interval, median and diagnostics, unrounded."""
        spec, recipe = self._spec, self._spec.recipe
        beta, aux = read_draws(recipe, spec.priors.known_aux, self.idata["posterior"].to_dataset())
        if standardize:
            beta = beta * spec.basis.sds
        draws = np.swapaxes(np.exp(beta) if exponentiate else beta, -1, -2).reshape(*aux.shape, -1)
        index = coefficient_index(recipe)
        if spec.density.aux_prior is not None:
            draws, index = np.dstack([draws, aux]), index.insert(len(index), recipe.family.aux_name)
        return summarise(draws, index, prob)

    @numerics()
    def check(self) -> Check:
        """Prove the computation against PyMC's density, OLS or IRLS, and the draws' own identities."""
        from .checks.run import check

        return check(self._spec, self.idata)

    def __repr__(self) -> str:
        spec, posterior = self._spec, self.idata["posterior"]
        facts = printing.facts(spec.recipe, spec.design.n_rows, spec.design.n_dropped, spec.basis.total_weight)
        facts["Draws"] = (
            f"{posterior.sizes['chain']} chains of {posterior.sizes['draw']:,} ({posterior.attrs['sampler']})"
        )
        table, footnote = printing.readable(self.summary())
        return f"{printing.aligned(facts)}\n\n{table.to_string()}\n\nlower, upper: 95% interval. {footnote}".strip()
