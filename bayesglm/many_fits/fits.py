"""The fits of all the levels, as a mapping and as one table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.threads import numerics
from ..errors import InputError, listing, warn
from ..fit import Fit
from ..posterior.specification import specify
from ..results import printing
from ..results.parameter_table import quick_table
from ..samplers.sample import as_tree
from .job import Result


class Fits(Mapping[Any, Fit]):
    """A mapping from each level that could be fitted to its `Fit`, which is put together when it is asked for."""

    def __init__(self, names: list[str], results: dict[Any, Result]) -> None:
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

    def _warn_of_problems(self) -> None:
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
