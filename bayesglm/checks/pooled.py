"""`fit.check()` for several completed data sets. Each has a posterior of its own, so each is a check of its own."""

from dataclasses import replace

import numpy as np
import xarray as xr

from ..posterior.specification import Specification, specify
from ..samplers.diagnostics import MOST_R_HAT
from .against_draws import DIVERGENCE_SCORE
from .result import Check, Row, compared
from .run import check, divergences

CHECKED_SETS = 3  # They share one model and one sampler, so more would only repeat the proof.


def check_pooled(spec: Specification, idata: xr.DataTree) -> Check:
    """The check of any fit. One with no imputed data is a single data set."""
    if not (spec.design.imputation and (completions := spec.design.completions)):
        return check(spec, idata)
    numbers = np.unique(np.linspace(0, completions.count - 1, CHECKED_SETS).astype(int))
    checks = [check(*one_set(spec, idata, number)) for number in numbers]
    rows = {name: _worst([Row(*own.table.loc[name]) for own in checks]) for name in checks[0].table.index}
    rows["convergence"] = _convergence_row(idata)
    footnote = (
        f"Convergence was judged within each of the {completions.count} completed data sets. The other rows are the "
        f"worst of {len(numbers)} of them, and the coefficients are those of the first alone."
    )
    return Check(rows, checks[0].coefficients, footnote)


def one_set(spec: Specification, idata: xr.DataTree, number: int) -> tuple[Specification, xr.DataTree]:
    """The fit of one data set, as if there were no others."""
    assert spec.design.completions is not None
    design = replace(spec.design.of_frame(spec.design.completions.frame(number)), completions=None, imputation=None)
    return specify(design, spec.layout), idata.isel(chain=[number])


def _worst(rows: list[Row]) -> Row:
    return max(rows, key=lambda row: (row.status == "failed", np.nan_to_num(row.value / row.tolerance, nan=-1)))


def _convergence_row(idata: xr.DataTree) -> Row:
    r_hat, count = float(idata["sample_stats"]["r_hat"].max(skipna=False)), divergences(idata)
    worst = np.max([(r_hat - 1) / (MOST_R_HAT - 1), DIVERGENCE_SCORE * count])
    return compared(worst, 1, f"R-hat {r_hat:.3f} in the worst data set, {count} divergences")
