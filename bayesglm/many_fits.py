"""One model, fitted to each level of a column."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .compute.arrays import Array
from .compute.partitions import is_dask, schema
from .compute.progress import showing
from .compute.spreading import spread
from .compute.threads import numerics
from .design.build import checked_blocks
from .design.completions import are_several
from .design.frames import as_pandas, column_names, select, with_one_spelling
from .design.recipe import Recipe
from .design.regression import Design
from .design.text import disguise
from .errors import InputError, check_choice, collected, listing, warn
from .fit import Fit
from .imputation.chain import posterior_of
from .model import Model
from .posterior.cautions import design_cautions
from .posterior.sizing import with_sized_bases
from .posterior.specification import specify
from .results import printing
from .results.parameter_table import quick_table
from .results.population import names_in
from .samplers.route import METHODS
from .samplers.sample import as_tree, generator
from .samplers.sampled import Sampled
from .samplers.size import check_draws
from .terms.description import Description
from .terms.requested import Request

FIRST_DRAWS = 2000  # of each level, which are doubled until they are healthy. They are most of what a level holds.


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
    job = _Job(unfitted._recipe, unfitted._request, draws, chains, sampler, int(generator(seed).integers(2**63)))
    with showing(progress):
        results = spread(job.run, [(level, table.iloc[rows]) for level, rows in levels.items()], "fits", processes)
    fits = Fits(names, dict(zip(levels, _with_odd_baselines_noted(results), strict=True)))
    fits._report()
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


@dataclass(frozen=True)
class _Kept:
    """All that a `Fit` is made from, without its workings."""

    description: Description
    design: Design
    draws: Sampled


@dataclass(frozen=True)
class _Result:
    kept: _Kept | None
    problems: tuple[str, ...]


@dataclass(frozen=True)
class _Job:
    recipe: Recipe
    request: Request
    draws: int | None
    chains: int | None
    sampler: str
    key: int

    def run(self, level_and_rows: tuple[Any, pd.DataFrame]) -> _Result:
        level, rows = level_and_rows
        seed = [self.key, *hashlib.blake2b(repr(level).encode(), digest_size=8).digest()]
        try:
            with collected() as notes:
                stated = with_sized_bases(self.recipe.design(rows), self.request)
                cautions = list(design_cautions(stated))
                spec = stated.with_room_for_the_data
                spec, draws = posterior_of(spec, self.draws, self.chains, seed, self.sampler, FIRST_DRAWS)
        except InputError as error:
            return _Result(None, (str(error),))
        except (ArithmeticError, ValueError) as error:  # from a user's own function, or from extreme numbers
            return _Result(None, (repr(error),))
        draws = draws if spec.design.imputation else draws.diagnosed(spec.layout)
        kept = _Kept(spec.description, replace(spec.design), draws)  # The copy of the design has no arrays.
        return _Result(kept, (*(note.message for note in notes), *cautions))


def _baselines(kept: _Kept) -> dict[str, Any]:
    regression = kept.description.regression
    factors = {label: own.levels[own.base or 0] for label, own in regression.encoder.codings.items() if own.levels}
    has_baseline = regression.response.classes and not regression.family.ordered
    return factors | ({regression.response.expression.label: regression.response.reference} if has_baseline else {})


def _with_odd_baselines_noted(results: list[_Result]) -> Iterator[_Result]:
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


class Fits(Mapping[Any, Fit]):
    """A mapping from each level that could be fitted to its `Fit`, which is put together when it is asked for."""

    def __init__(self, names: list[str], results: dict[Any, _Result]) -> None:
        self._names, self._results = names, results
        self._kept = {level: result.kept for level, result in results.items() if result.kept}

    def __len__(self) -> int:
        return len(self._kept)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._kept)

    def __contains__(self, level: object) -> bool:
        return level in self._kept

    @numerics()
    def __getitem__(self, level: Any) -> Fit:
        result = self._results[level]
        if not (kept := result.kept):
            raise KeyError(f"{level!r} could not be fitted. {result.problems[0]}")
        design, layout = replace(kept.design), kept.description.layout
        return Fit(kept.description, specify(design, layout), as_tree(layout, design, kept.draws))

    @property
    def failed(self) -> dict[Any, str]:
        """The levels that could not be fitted, each with the cause."""
        return {level: result.problems[0] for level, result in self._results.items() if not result.kept}

    @numerics()
    def summary(self, *, prob: float = 0.95, exponentiate: bool = False, terms: Any = None) -> pd.DataFrame:
        """Every level's `summary()`, with any warning or refusal under `problem`. A level that failed has NaN."""
        tables, refusal = {}, None
        for level, kept in self._kept.items():
            try:
                tables[level] = quick_table(kept.description, kept.draws, prob, exponentiate, terms)
            except InputError as error:  # It may lack a level of a factor that `terms` names.
                refusal = error
        if not tables and refusal:
            raise refusal
        blank = max(tables.values(), key=len) * np.nan
        each = [tables.get(level, blank) for level in self._results]
        table = pd.concat(each, keys=list(self._results), names=self._names)
        problems = [" ".join(result.problems) or None for result in self._results.values()]
        return table.assign(problem=np.repeat(np.array(problems, object), list(map(len, each))))

    def _report(self) -> None:
        failed, by = self.failed, " and ".join(self._names)
        if not self._kept:
            level, cause = next(iter(failed.items()))
            raise InputError(f"No level of {by} could be fitted. In {level!r}: {cause}")
        doubtful = [level for level in self._kept if self._results[level].problems]
        found = {"could not be fitted": list(failed), "gave warnings": doubtful}
        if clauses := [f"{len(own):,} {words} ({listing(own, 3)})" for words, own in found.items() if own]:
            warn(f"Of {len(self._results):,} levels of {by}, {' and '.join(clauses)}. See summary()['problem'].")

    def __repr__(self) -> str:
        facts = printing.facts(next(iter(self._kept.values())).description)
        counts = f"{len(self):,} fitted ({listing(self, 3)}), {len(self.failed):,} failed"
        return printing.aligned(
            {name: facts[name] for name in ("Formula", "Family")} | {", ".join(self._names): counts}
        )
