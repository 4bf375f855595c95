"""An incomplete Cholesky factor, in time linear in the rows and levels, for a matrix whose exact one would fill.

The coefficients are taken in stages. Each but the last holds terms that factor cheaply together, such as nested groups,
and the links between those stages are left out of the factor. The last holds the common coefficients and the smallest
terms. The regression of all the others on that stage is found exactly, by conjugate gradients, since it is the
intercept that ties crossed terms together (Pandolfi, Papaspiliopoulos and Zanella, arXiv 2411.04729).

So Newton's steps and the last stage's covariance are exact, and so is the rest if only one stage comes before the last.
"""

from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from .entries import symmetric
from .factor import DenseFactor
from .plan import Plan
from .sparse_factor import Exact

MOST_DENSE = 40  # effects in the last stage, each of which is one more system for conjugate gradients
RESIDUAL, MOST_ITERATIONS = 1e-6, 1000  # Conjugate gradients stop at this share of the first residual.
MOST_FILL = 2  # times a stage's own entries; a factor with more is not worth costing


def in_stages(left: Array, right: Array, terms: list[Array], common: Array, most_cost: float) -> list[Array]:
    """Each stage's places, in their order of elimination. The terms are given with the largest first."""
    from_here_on = np.cumsum([len(term) for term in terms[::-1]])[::-1]
    n_large = int(np.sum(from_here_on > MOST_DENSE))

    def is_cheap(places: Array) -> bool:
        own = np.isin(left, places) & np.isin(right, places)
        plan = Plan.of(left[own], right[own], places, MOST_FILL * int(own.sum()))
        return plan is not None and plan.cost_in_a_pack <= most_cost

    stages: list[Array] = []
    for term in terms[:n_large]:
        for j, stage in enumerate(stages):
            if is_cheap(joined := np.append(stage, term)):
                stages[j] = joined
                break
        else:
            stages.append(term)
    return [*stages, np.concatenate([*terms[n_large:], common])]


class Incomplete:
    """What factors the matrices that have entries between the same places."""

    def __init__(self, stages: list[Array], left: Array, right: Array) -> None:
        self.left, self.right = left, right
        self.early, self.last = np.concatenate([np.zeros(0, int), *stages[:-1]]), stages[-1]
        self.stage_of = np.empty(len(self.early) + len(self.last), int)
        for number, places in enumerate(stages):
            self.stage_of[places] = number

        self.within = (self.stage_of[left] == self.stage_of[right]) & (self.stage_of[left] < len(stages) - 1)
        among_early = np.argsort(np.append(self.early, self.last))
        pairs = among_early[left[self.within]], among_early[right[self.within]]
        plan = Plan.of(*pairs, np.arange(len(self.early)))
        assert plan is not None
        self.each_stage = Exact(plan, *pairs)

    def factor(self, values: Array) -> "IncompleteFactor":
        return IncompleteFactor(self, values)


class IncompleteFactor:
    """Given the last stage, the early coefficients have the mean −last @ `regression`."""

    def __init__(self, parts: Incomplete, values: Array) -> None:
        self._parts, self._early, self._last = parts, parts.early, parts.last
        H = symmetric(parts.left, parts.right, values, len(parts.stage_of))
        self._among_early = H[self._early][:, self._early]
        self._of_stages = parts.each_stage.factor(values[parts.within])

        last_rows = H[self._last].toarray()
        self.regression = self._conjugate_gradients(last_rows[:, self._early])
        self._of_last = DenseFactor.of(last_rows[:, self._last] - last_rows[:, self._early] @ self.regression.T)

    @property
    def log_determinant(self) -> Array:
        return self._of_stages.log_determinant + self._of_last.log_determinant

    def _together(self, of_early: Array, of_last: Array) -> Array:
        vectors = np.empty((len(of_early), len(self._parts.stage_of)))
        vectors[:, self._early], vectors[:, self._last] = of_early, of_last
        return vectors

    def solve(self, vectors: Array) -> Array:
        last = self._of_last.solve(vectors[:, self._last])
        return self._together(self._of_stages.solve(vectors[:, self._early]) - last @ self.regression, last)

    def solve_transposed(self, vectors: Array) -> Array:
        early = vectors[:, self._early]
        last = self._of_last.solve_transposed(vectors[:, self._last] - early @ self.regression.T)
        return self._together(self._of_stages.solve_transposed(early), last)

    def inverse_times(self, vectors: Array) -> Array:
        """This is exact, unlike one solve after the other."""
        early = vectors[:, self._early]
        last = self._of_last.inverse_times(vectors[:, self._last] - early @ self.regression.T)
        return self._together(self._conjugate_gradients(early) - last @ self.regression, last)

    def _conjugate_gradients(self, right: Array) -> Array:
        """Solve for all the vectors at once, which SciPy's `cg` cannot. One stage takes one iteration."""
        solution, residual = np.zeros(right.shape), right.copy()
        direction = self._of_stages.inverse_times(residual)
        first_size = size = np.vecdot(residual, direction)
        for _ in range(MOST_ITERATIONS):
            unsolved = size > RESIDUAL**2 * first_size
            if not unsolved.any():
                break
            image = (self._among_early @ direction.T).T
            length = unsolved * size / np.where(unsolved, np.vecdot(direction, image), 1)
            solution += length[:, None] * direction
            residual -= length[:, None] * image
            preconditioned = self._of_stages.inverse_times(residual)
            last_size, size = size, np.vecdot(residual, preconditioned)
            direction = preconditioned + (unsolved * size / np.where(unsolved, last_size, 1))[:, None] * direction
        return solution

    @cached_property
    def _through_last(self) -> Array:
        """Its transpose times itself is the part of H⁻¹ that comes from uncertainty about the last stage."""
        spread = self._of_last.common_spread.T
        return self._together(-spread @ self.regression, spread)

    def spread_of(self, places: Array) -> Array:
        """Times its transpose, H⁻¹ among some places of the last stage."""
        return self._through_last[:, places].T

    def selected_inverse(self) -> Array:
        """Its H⁻¹ at the entries that were factored, which is also the gradient of twice its log determinant."""
        parts = self._parts
        inverse = np.zeros(len(parts.left))
        inverse[parts.within] = self._of_stages.selected_inverse()
        for direction in self._through_last:
            inverse += direction[parts.left] * direction[parts.right]
        return inverse
