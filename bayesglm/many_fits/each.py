"""`fit_each`, which reads the formula once, divides the rows by level, and spreads the fits over processes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..compute.arrays import Array
from ..compute.partitions import is_dask, schema
from ..compute.progress import showing
from ..compute.spreading import spread
from ..design.completions import are_several
from ..design.frames import as_pandas, column_names, select, with_one_spelling
from ..design.text import disguise
from ..design.usable import checked_blocks
from ..errors import InputError, check_choice, listing, warn
from ..model import Model
from ..results.population import names_in
from ..samplers.route import METHODS
from ..samplers.sample import generator
from ..samplers.size import check_draws
from .fits import Fits
from .job import Job, Kept, Result


def fit_each(
    formula: str | Sequence[str],
    data: Any,
    by: str | Sequence[str],
    *,
    draws: int | None = None,
    chains: int | None = None,
    seed: Any = None,
    sampler: str = "auto",
    processes: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> "Fits":
    """Fit the model to the rows of each level of `by`, which is a column or a list of them.

    `options` are those of `Model`. Each level has its own default priors. A level's draws depend only on its rows, its
    label and the `seed`. A long job goes to your Dask client if you have one, or else to a process for each core;
    `processes=1` keeps it here.
    """
    if not (names := names_in(by)) or not all(isinstance(name, str) for name in names):
        raise InputError(f"by= takes the name of a column, as in by='gene', not {by!r}.")
    if are_several(data):
        raise InputError("fit_each takes one frame. To fill its gaps, give missing='impute'.")
    check_choice("sampler", sampler, METHODS)
    check_draws(draws, chains, 1)
    checked_blocks(data, names)
    unfitted = _Unfitted(formula, data, **options)
    if set(names) & set(unfitted._recipe.formula.columns):  # A dot does not stand for them, and they may not be named.
        others = {name: [] for name in column_names(schema(data)) if name not in names}  # type: ignore[var-annotated]
        try:
            unfitted = _Unfitted(formula, others, **options)
        except InputError:
            raise InputError(
                f"{listing(names)} is the same in all of a level's rows. Leave it out of the formula."
            ) from None
    columns = list(dict.fromkeys([*unfitted._recipe.columns, *names]))
    checked_blocks(data, columns)
    table = as_pandas(data[columns].compute() if is_dask(data) else data, columns).rename(columns=str)[columns]
    levels, table = _levels(table, names), _with_labels_read(table)
    job = Job(unfitted._recipe, unfitted._request, draws, chains, sampler, int(generator(seed).integers(2**63)))
    with showing(progress):
        results = spread(job.run, [(level, table.iloc[rows]) for level, rows in levels.items()], "fits", processes)
    fits = Fits(names, dict(zip(levels, _with_odd_baselines_noted(results), strict=True)))
    fits._warn_of_problems()
    return fits


class _Unfitted(Model):
    """A model that has read its formula and options, and no rows."""

    def _learn(self, data: Any) -> None:
        pass


def _levels(table: pd.DataFrame, names: list[str]) -> dict[Any, Array]:
    """The positions of each one's rows. Labels are read as a model reads them, and dates may be levels too."""
    labels = [name for name in names if table[name].dtype.kind not in "mM"]
    keys = table[names].assign(**dict(with_one_spelling(select(table, labels)).items())).reset_index(drop=True)
    if unlabelled := int(keys.isna().any(axis=1).sum()):
        warn(f"Left out {unlabelled:,} of {len(keys):,} rows, in which {' or '.join(names)} is missing.")
    groups = keys.groupby(names if len(names) > 1 else names[0], observed=True).groups
    if not (
        levels := {
            _plain(level): rows.to_numpy()
            for level, rows in groups.items()
            if not np.any(pd.isna(np.array(level, object)))
        }
    ):
        raise InputError(f"There are no rows with a level of {' and '.join(names)}.")
    return levels


def _with_labels_read(table: pd.DataFrame) -> pd.DataFrame:
    """Columns of plain text are read once for all the levels. Any other may be at fault in only some of them."""
    texts = select(table, [name for name in table if infer_dtype(table[name], skipna=True) == "string"])
    return table.assign(**{str(name): own.array for name, own in texts.items() if not disguise(str(name), own.array)})


def _plain(level: Any) -> Any:
    if isinstance(level, tuple):
        return tuple(map(_plain, level))
    return level.item() if isinstance(level, np.number | np.bool_) else level


def _baselines(kept: Kept) -> dict[str, Any]:
    regression = kept.description.regression
    factors = {label: own.levels[own.base or 0] for label, own in regression.encoder.codings.items() if own.levels}
    has_baseline = regression.response.classes and not regression.family.ordered
    return factors | ({regression.response.expression.label: regression.response.reference} if has_baseline else {})


def _with_odd_baselines_noted(results: list[Result]) -> Iterator[Result]:
    """Where a factor lacks its usual baseline, a coefficient keeps its name and changes its meaning."""
    each = [_baselines(result.kept) if result.kept else {} for result in results]
    counts = Counter(pair for own in each for pair in own.items())
    usual = dict(pair for pair, _ in reversed(counts.most_common()))
    for result, own in zip(results, each, strict=True):
        odd = [
            f"The baseline of {name} is {level!r} here, and {usual[name]!r} in most levels."
            for name, level in own.items()
            if level != usual[name]
        ]
        yield replace(result, problems=(*result.problems, *odd))
