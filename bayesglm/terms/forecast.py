"""The draws of a latent series, ready to predict with at any time: seen, between, later, or in a new series.

An unseen time is drawn given the nearest states on either side. Rows are predicted a piece at a time, and all pieces
must lie on one path. So a time is reached by way of landmarks that depend on nothing else: in doubling strides beyond
the ends, and then by halving the interval that holds it, as in Lévy's construction of Brownian motion. Each landmark's
noise is seeded by its code.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, Membership
from ..design.series import FIRST_TICK, TICK_BITS, Series
from ..linalg.entries import Sparse
from .autoregression import Autoregression
from .classes import difference_root
from .effects import LEVELS_AT_ONCE, among_formulas
from .walk import Walk


def state_columns(series: Series, rows: Membership) -> tuple[Array, Array]:
    """Each row's state, or −1, and what multiplies that state's level and any slope."""
    states, since = series.located(rows.codes)
    spans = np.where(states >= 0, since / series.spacing.span, 0)
    return states, rows.values * np.column_stack([np.ones(len(states)), spans])[:, : series.call.order]


class Landmark(NamedTuple):
    code: int
    state: Array  # (draws, level and any slope, predictors)


@dataclass(frozen=True)
class SeriesEffects:
    series: Series
    process: Autoregression | Walk
    known: Array  # (states, draws, level and any slope, predictors)
    values: list[Array]  # of the hyperparameters
    key: tuple[int, ...]
    place: int  # of its rows in a block
    formula: int
    n_formulas: int

    def predictor(self, block: Block) -> Array:
        return among_formulas(self._of_rows(block.groups[self.place]), self.formula, self.n_formulas)

    def _of_rows(self, rows: Membership) -> Array:
        states, values = state_columns(self.series, rows)
        of_rows, drawn = self.known[states], dict[int, Landmark]()
        for code in np.unique(rows.codes[(states < 0) & values.any(axis=1)]).tolist():
            of_rows[rows.codes == code] = self._at(code, drawn)
        return np.einsum("rdck,rc->rkd", of_rows, values).transpose(1, 2, 0)

    def reaches(self, block: Block) -> bool:
        return bool(block.groups[self.place].values.any())

    def summed(self, block: Block, summing: Sparse) -> Array:
        rows, total = block.groups[self.place], np.zeros((summing.shape[0], self.known.shape[1]))
        for top in range(0, len(block) if self.reaches(block) and not self.formula else 0, LEVELS_AT_ONCE):
            own = slice(top, top + LEVELS_AT_ONCE)
            total += summing[:, own] @ self._of_rows(rows[own])[0].T
        return total

    def thinned(self, kept: Array) -> Self:
        return replace(self, known=self.known[:, kept], values=[own[kept] for own in self.values])

    def seeded(self, rng: np.random.Generator) -> Self:
        return replace(self, key=(*self.key, int(rng.integers(2**63))))

    # Times that the model has not seen.

    def _at(self, code: int, drawn: dict[int, Landmark]) -> Array:
        """`drawn` holds the landmarks that have been made so far."""
        before, after = self._neighbours(code)
        end, stride = (before or after).code, max(round(self.series.spacing.step / self.series.tick), 1)  # type: ignore[union-attr]
        while True:
            for side in (before, after):
                if side and side.code == code:
                    return side.state
            if before and after:
                dropped = (before.code ^ (after.code - 1)).bit_length() - 1  # leaves the roundest code between them
                landmark = (after.code - 1) >> dropped << dropped
            else:
                landmark, stride = end + (stride if before else -stride), 2 * stride
            if landmark not in drawn:
                drawn[landmark] = Landmark(landmark, self._between(before, landmark, after))
            before, after = (drawn[landmark], after) if landmark <= code else (before, drawn[landmark])

    def _neighbours(self, code: int) -> tuple[Landmark | None, Landmark | None]:
        """The states on either side in the same series. A new series has one, at the earliest time of any."""
        codes, owner = self.series.codes, code >> TICK_BITS
        place = int(np.searchsorted(codes, code))
        before, after = (
            Landmark(int(codes[j]), self.known[j]) if 0 <= j < len(codes) and codes[j] >> TICK_BITS == owner else None
            for j in (place - 1, place)
        )
        if before or after:
            return before, after
        start = (owner << TICK_BITS) + FIRST_TICK
        first = Landmark(start, self.process.first_root(*self.values) @ self._noise(start)[0])
        return (first, None) if start <= code else (None, first)

    def _noise(self, code: int) -> Array:
        z = np.random.default_rng([*self.key, code % 2**63]).standard_normal((2, *self.known.shape[1:]))
        return z if z.shape[-1] == 1 else z @ difference_root(z.shape[-1]).T

    def _between(self, before: Landmark | None, code: int, after: Landmark | None) -> Array:
        """Step from one side, and on to the other, and then share out the amount by which that missed."""
        (source, *others), (first, second) = filter(None, (before, after)), self._noise(code)
        time = float(self.series.times_of(code))
        carry, root = self.process.transition(float(self.series.times_of(source.code)), time, *self.values)
        state = carry @ source.state + root @ first
        for target in others:
            onward, onward_root = self.process.transition(time, float(self.series.times_of(target.code)), *self.values)
            shared = root @ root.mT @ onward.mT
            variance, miss = onward @ shared + onward_root @ onward_root.mT, target.state - onward @ state
            miss -= onward_root @ second
            state += shared @ (miss / variance if variance.shape[-1] == 1 else np.linalg.solve(variance, miss))
        return state
