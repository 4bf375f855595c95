"""How often studies of each size find an effect."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..compute.spreading import spread
from ..errors import InputError, SamplingWarning, check_count, warn
from ..results.population import names_in
from .study import Result, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Power(pd.DataFrame):
    """A frame by size. Each of `power`, `coverage` and `width` has its Monte Carlo error beside it."""

    _metadata: ClassVar[list[str]] = ["_term", "_prob"]

    def plot(self, *, ax: Any = None) -> "Figure":
        """The power and the width of the interval along the size, each with two Monte Carlo errors either way."""
        from ..reporting.power import plot_power

        return plot_power(self, self._term, self._prob, ax)


def power_table(study: Study, sizes: Any, runs: int, rng: np.random.Generator, processes: int | None) -> Power:
    check_count("runs", runs, 2)
    if not (sizes := list(dict.fromkeys(names_in(sizes)))):
        raise InputError("sizes= needs some numbers, as in sizes=[50, 100].")
    for size in sizes:
        check_count("Each of sizes", size, 2)
    key = int(rng.integers(2**63))
    jobs = [(size, [key, size, run]) for run in range(runs) for size in sizes]
    results = spread(study.run, jobs, "studies", processes)
    by_size = {size: results[j :: len(sizes)] for j, size in enumerate(sizes)}
    for size, own in by_size.items():
        _report_problems(size, own)
    rows = [_row(np.array([result[:2] for result in own]), study.true_value) for own in by_size.values()]
    table = Power(rows, pd.Index(sizes, name=study.by or "rows"))
    table._term, table._prob = study.term, study.prob
    return table


def _row(intervals: Array, truth: float) -> dict[str, float]:
    """A study that could not be fitted has found nothing, and has no interval to cover or to measure."""
    lower, upper = intervals.T
    fitted = ~np.isnan(lower)
    columns = {
        "power": (lower > 0) | (upper < 0),
        "coverage": ((lower <= truth) & (truth <= upper))[fitted],
        "width": (upper - lower)[fitted],
    }
    row = {}
    for name, values in columns.items():
        row[name] = values.mean() if len(values) else np.nan
        row[f"{name}_mcse"] = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return row


def _report_problems(size: int, results: list[Result]) -> None:
    failed = [result.problem for result in results if np.isnan(result.lower)]
    doubted = [result.problem for result in results if result.problem and not np.isnan(result.lower)]
    of_them = f"of the {len(results)} studies of size {size:,}"
    if failed:
        warn(f"{len(failed)} {of_them} could not be fitted, and count as finding nothing. The first: {failed[0]}")
    if doubted:
        warn(f"In {len(doubted)} {of_them}: {doubted[0]}", SamplingWarning)
