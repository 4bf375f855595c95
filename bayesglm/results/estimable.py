"""Which answers rest on coefficients that only the default priors speak for, such as an empty cell's interaction.

An answer is estimable if it stays the same when the coefficients move in a way that changes no row's fit. So it is
worked out again at such coefficients, which serves any link, scale or parameter. A slope can be estimable
although the means on either side of it are not.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.formula import Term, variables_of
from ..design.regression import Regression
from ..errors import listing
from .changes import levels_of
from .fitted import Fitted
from .population import Key, Population
from .prediction import means
from .scenarios import AsGiven, Scenario, Set, at_the_mean, with_value
from .weighting import uncounted

PROBES = 3  # random moves, so that it is no matter if one happens to leave an answer as it was
STEP = 0.1  # of a move, in the coefficients' posterior sds; small enough to keep every mean in its range
NEGLIGIBLE = 1e-3  # of an answer's own spread, for a move of one sd
ROUNDING = 1e-12  # of the averages that an answer is made from
IN_THE_SPAN = 1e-5  # of a row's terms, which cancel if the data cover it; numerical slopes are not much more exact
MOST_CELLS_NAMED = 3
MIDDLE = (0.4, 0.6)  # The draws' spread is between these quantiles, since under a log link an sd can be all tail.


def probes(fitted: Fitted) -> Fitted | None:
    """A fit whose first draw is the posterior mean, and whose others differ from it only where the data are silent."""
    if fitted.prior_only is None:
        return None
    centre, rng = at_the_mean(fitted), np.random.default_rng(0)
    sds = np.sqrt(fitted.beta.var(axis=1).mean(axis=0))
    if not sds.all():  # A single draw shows no spread.
        sds = np.ones(len(sds))
    directions = np.linalg.qr(fitted.prior_only / sds[:, None]).Q.T * sds
    moves = STEP * rng.standard_normal((len(fitted.beta), PROBES, len(directions))) @ directions
    beta = np.concatenate([centre.beta, centre.beta + moves], axis=1)
    return replace(centre, beta=beta, extras=centre.extras.repeat(1 + PROBES, axis=0))


def moved(probed: Array, draws: Array, size: Array | float = 0) -> Array:
    """Whether the probes move an answer. Draws are on the first axis, and `size` is that of the answer's parts."""
    spread = np.ptp(np.quantile(draws, MIDDLE, axis=0), axis=0)
    rounding = ROUNDING * np.maximum(size, np.abs(probed[0]))
    allowed = STEP * NEGLIGIBLE * np.nan_to_num(spread, posinf=0) + rounding
    return np.abs(probed[1:] - probed[0]).max(axis=0) > allowed


def rows_not_estimable(fitted: Fitted, frame: pd.DataFrame) -> Array:
    """Whether each row's own mean rests on the prior. Rows × draws is held, so they must be few."""
    fitted = replace(fitted, regression=uncounted(fitted.regression))
    if (probe := probes(fitted)) is None:
        return np.zeros(len(frame), bool)
    block = fitted.regression.block(frame, response=False)
    with np.errstate(all="ignore"):  # Some rows may be outside a link's range, and are missing anyway.
        probed, draws = (means(own, own.predictor(block)).swapaxes(0, 1) for own in (probe, fitted))
        return moved(probed, draws).any(axis=0)


@dataclass(frozen=True)
class Gap:
    """What the data lack, and an average needs."""

    regression: Regression
    labels: list[str]  # the variables of the columns that the data cannot tell apart: those that have levels
    numbers: list[str]  # and the rest
    cells: list[tuple[Any, ...]]  # values of the `labels`
    interaction: bool  # whether any of those columns is a product

    @classmethod
    def of(cls, fitted: Fitted, population: Population, scenarios: Sequence[Scenario], setting: Key, key: Key) -> "Gap":
        """In the rows of one group of `by`, under one setting of `at`."""
        regression, directions = uncounted(fitted.regression), fitted.prior_only
        assert directions is not None
        terms = [column.term for own in regression.linear_predictors for column in own.columns]

        def in_frame(frame: pd.DataFrame) -> Gap | None:
            frame = population.set_to(population.in_group(frame, key), setting)
            for scenario in [*scenarios, AsGiven()] if len(frame) else ():  # A slope may depend on the rows' means.
                X = scenario.block(regression, frame, regression.block(frame, response=False)).X
                outside = np.abs(X @ directions) > IN_THE_SPAN * np.abs(X).max(axis=0) @ np.abs(directions)
                if outside.any():
                    involved = [terms[j] for j in np.flatnonzero(directions[:, outside.any(axis=0)].any(axis=1))]
                    rows = frame[outside.any(axis=1)]
                    rows = with_value(rows, scenario.variable, scenario.value) if isinstance(scenario, Set) else rows
                    return cls._from_rows(regression, involved, rows)
            return None

        return next(filter(None, list(population.frames.map(in_frame))), cls(regression, [], [], [], False))

    @classmethod
    def _from_rows(cls, regression: Regression, terms: Sequence[Term], rows: pd.DataFrame) -> "Gap":
        names = variables_of([factor for term in terms for factor in term])
        labels = [name for name in names if levels_of(regression, rows, name) or _is_a_flag(regression, name)]
        cells = list(dict.fromkeys(zip(*(rows[name].tolist() for name in labels), strict=True)))
        numbers = [name for name in names if name not in labels]
        return cls(regression, labels, numbers, cells, any(len(term) > 1 for term in terms))

    @property
    def cause(self) -> str:
        """A sentence that names the cells."""
        named = [" and ".join(map("{} = {!r}".format, self.labels, cell)) for cell in self.cells[:MOST_CELLS_NAMED]]
        more = len(self.cells) - len(named)
        cells = ", or ".join(named) + (f", or {more:,} more such combinations" if more else "")
        where = f" where {cells}" if cells else ""
        if absorbed := self.regression.absorbed:
            where += f" within each level of {absorbed.factor.label}"
        if len(self.numbers) > 1:
            return f"In the model's rows, {listing(self.numbers)} do not vary apart from one another{where}."
        if self.numbers:
            return f"In the model's rows, {self.numbers[0]} has too few values{where}."
        return f"No row of the model has {cells}." if cells else "The model's rows do not cover it."

    def remedy(self, fixed: Collection[str]) -> str:
        """`fixed` are the variables that the question already changes, sets or splits by."""
        others = [name for name in self.labels if name not in fixed]
        simpler = "without that interaction" if self.interaction else "with fewer of those columns"
        pooled = "" if self.regression.weighting.adjusted else ", or with prior=bg.Ridge() to learn from the others"
        if absorbed := self.regression.absorbed:
            return f"To compare its levels with each other, write (1 | {absorbed.factor.variables[0]}) in its place."
        if self.interaction and others:
            by = others[0] if len(others) == 1 else others
            return f"For the cells that have rows, use by={by!r}. Or fit the model {simpler}{pooled}."
        return f"Ask about values that the data cover, or fit the model {simpler}{pooled}."


def _is_a_flag(regression: Regression, name: str) -> bool:
    """Whether it is a plain column with just two values."""
    factors = [factor for factor in regression.formula.factors if name in factor.variables]
    return all(factor.is_column and any(regression.encoder.codings[factor.label].gaps) for factor in factors)
