"""A baseline hazard whose integral has a closed form.

The hazard is a sum of many narrow B-splines with positive heights, so its integral is the same sum of theirs. The logs
of the heights follow a natural cubic spline in log time, which has only a few coefficients. So the log hazard is nearly
linear in those, as in a Poisson regression, and their posterior is nearly normal. The first coefficient alone gives
about a Weibull's hazard. After the last observed time, the hazard is taken to stay as it was then.

Where the data ask for it, the hazard also has steps, each with a coefficient for its size; `design/steps.py` finds
them. A knot that is repeated lets the narrow splines jump there. And the hazard before a tied time falls all at once.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..compute.arrays import Array
from .ties import Ties

DEGREE = 2  # of the narrow splines: the least at which the hazard has no corners
SPANS = 12  # that share the events equally; any that is long on the log scale is then split
WIDEST_SPAN = 2.0  # the ratio of a span's ends, so that a power of time is followed to about 1%
EARLIEST = 1 / 16  # The first knot is this share of the time by which the first of those spans ends.
MOST_COEFFICIENTS, EVENTS_PER_CUBE = 6, 3  # So 81 events get a third coefficient, and 648 a sixth.
TIMES_PER_COEFFICIENT = 3  # With fewer distinct times of events, the hazard could spike at each.
OUTER_BENDS = 0.05, 0.95  # the shares of the events before the first bend of the log hazard, and the last
TYPICAL = 200  # quantiles stand for all the events
NODES = 3  # of Gauss-Legendre quadrature in each span
GRID = 8  # points in a span, between which the inverse of the cumulative hazard is interpolated
NEWTON_STEPS = 2  # that finish that inverse
TREND_WIDTH, BEND_WIDTH = 2.0, 0.5  # of the default priors for the log hazard's rise with log time, and for its bends
STEP_WIDTH = 3.0  # of that for the log of a step, about the size that `level` gives it; one event says more
NO_TIES = Ties()


@dataclass(frozen=True)
class Baseline:
    knots: tuple[float, ...]  # from 0 to the last observed time
    shapes: tuple[tuple[float, ...], ...]  # for each coefficient, what a unit of it adds to the log of each height
    level: float | tuple[float, ...] = 1.0  # the heights when every coefficient is zero
    n_steps: int = 0  # how many of the shapes are steps; they come last
    ties: Ties = NO_TIES
    start: float = 0.0  # the first entry, before which there is no hazard

    @classmethod
    def placed(cls, events: Array, weights: Array, last: float) -> "Baseline":
        """From the times of the events. Over those, the shapes are orthonormal and have mean zero."""

        def quantiles(shares: Array) -> Array:
            return np.quantile(events, shares, weights=weights, method="inverted_cdf")

        marks = quantiles(np.arange(1, SPANS) / SPANS)
        marks = np.unique([EARLIEST * marks[0], *marks, last])
        parts = np.ceil(np.diff(np.log(marks)) / np.log(WIDEST_SPAN)).astype(int)
        inner = [np.geomspace(marks[j], marks[j + 1], count, endpoint=False) for j, count in enumerate(parts)]
        knots = np.concatenate([[0], *inner, [last]])

        count = min((weights.sum() / EVENTS_PER_CUBE) ** (1 / 3), len(np.unique(events)) / TIMES_PER_COEFFICIENT)
        bends = np.unique(quantiles(np.linspace(*OUTER_BENDS, int(np.clip(count, 2, MOST_COEFFICIENTS)) + 1)))
        bends = np.log(bends if len(bends) > 2 else np.geomspace(marks[0], last, 3))
        shapes = _smooth_shapes(np.log(_centres(knots)), bends, np.log(quantiles(np.linspace(0, 1, TYPICAL))))
        return cls(tuple(knots.tolist()), tuple(map(tuple, shapes.tolist())))

    def with_steps(self, steps: Array, times: Array, shares: Array) -> "Baseline":
        """With a step just after each of some times. `shares` are those of the events that have come by the `times`.

        The smooth shapes then follow the log of that share, since in log time they would swing wildly between clumps.
        """
        jumps = np.nextafter(steps, np.inf)
        # Only the sum of the hazard in a tied time's period is seen, so a knot there becomes a break at its end.
        old = np.array(self.knots)
        is_tied = self.ties.hold(old) & (old < self.last)
        period_ends = self.ties.around(old[is_tied])[1]
        breaks = np.union1d(jumps, np.nextafter(period_ends[period_ends < self.last], np.inf))
        knots = np.sort(np.append(np.setdiff1d(old[~is_tied], breaks), np.repeat(breaks, DEGREE + 1)))
        shapes = []
        if self.shapes:
            typical, bends = np.arange(0.5, TYPICAL) / TYPICAL, np.linspace(*OUTER_BENDS, len(self.shapes) + 1)
            at_centres = np.maximum(np.interp(self.ties.around(_centres(knots))[1], times, shares), typical[0])
            shapes += list(_smooth_shapes(np.log(at_centres), np.log(bends), np.log(typical)))
        stepped = replace(self, knots=tuple(knots.tolist()), n_steps=len(steps))
        shapes += [np.where(stepped.first_knots >= jump, 0, -1) + np.interp(jump, times, shares) for jump in jumps]
        return replace(stepped, shapes=tuple(tuple(shape.tolist()) for shape in shapes))

    def saved(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Baseline":
        level = tuple(saved["level"]) if np.ndim(saved["level"]) else saved["level"]
        ties = Ties(**{name: tuple(times) for name, times in saved["ties"].items()})
        shapes = tuple(map(tuple, saved["shapes"]))
        return cls(tuple(saved["knots"]), shapes, level, saved["n_steps"], ties, saved["start"])

    @property
    def prior_widths(self) -> list[float]:
        """The sd of each coefficient's default prior."""
        n_smooth = len(self.shapes) - self.n_steps
        return [BEND_WIDTH if j else TREND_WIDTH for j in range(n_smooth)] + [STEP_WIDTH] * self.n_steps

    @property
    def last(self) -> float:
        return self.knots[-1]

    @property
    def size(self) -> int:
        return len(self.knots) - 1 + DEGREE

    @property
    def first_knots(self) -> Array:
        """Where each narrow spline begins."""
        return np.pad(self.knots, DEGREE, mode="edge")[: self.size]

    @cached_property
    def shape_matrix(self) -> Array:
        return np.reshape(self.shapes, (len(self.shapes), self.size))

    def heights(self, coefficients: Array) -> Array:
        """Both are along the last axis."""
        return np.exp(coefficients @ self.shape_matrix) * self.level

    def hazards(self, times: Array) -> Array:
        """Each narrow spline, along a new last axis."""
        return _splines_at(self.knots, np.clip(times, 0, self.last), integrated=False)

    def integrals(self, times: Array) -> Array:
        """Their integrals from the start. Only the last spline goes on after the last knot."""
        integrals = _splines_at(self.knots, np.clip(times, self.start, self.last), integrated=True)
        if self.start:
            integrals = np.maximum(integrals - _splines_at(self.knots, np.array([self.start]), integrated=True)[0], 0)
        if np.max(times, initial=0) <= self.last:
            return integrals
        return integrals + np.maximum(times - self.last, 0)[..., None] * np.eye(self.size)[-1]

    def cumulative(self, times: Array) -> Array:
        """What each spline adds to the cumulative hazard, which waits for a tied time."""
        return self.integrals(self.ties.reached(times) if self.ties else times)

    def between(self, entry: Array, leaving: Array) -> Array:
        """What each adds to the cumulative hazard of each row, while it is at risk."""
        return (
            self.cumulative(leaving) - self.cumulative(entry)
            if np.any(entry > self.start)
            else self.cumulative(leaving)
        )

    def of_events(self, times: Array) -> Array:
        """What each adds to the hazard of an event: its height, or at a tied time its integral over the period."""
        if not self.ties:
            return self.hazards(times)
        start, end = self.ties.around(times)
        return np.where((start < end)[..., None], self.integrals(end) - self.integrals(start), self.hazards(times))

    def quadrature(self, since: float, time: float) -> tuple[Array, Array]:
        """Nodes and weights between two times, or up to the last knot if that comes first."""
        edges = np.unique(np.clip([*self.knots, self.start, *self.ties.starts, *self.ties.ends], since, time))
        nodes, weights = np.polynomial.legendre.leggauss(NODES)
        halves = np.diff(edges)[:, None] / 2
        return (edges[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()

    def inverse(self, cumulative: Array, heights: Array) -> Array:
        """The times at which the cumulative hazard has these values. `heights` has the splines on its last axis."""
        grid = np.interp(np.arange((len(self.knots) - 1) * GRID + 1) / GRID, np.arange(len(self.knots)), self.knots)
        grid = np.unique(np.maximum(grid, self.start))
        on_grid = heights @ self.integrals(grid).T
        on_grid = np.broadcast_to(on_grid, (*cumulative.shape, len(grid)))
        low, high = np.zeros(cumulative.shape, int), np.full(cumulative.shape, len(grid) - 1)
        while (high - low > 1).any():
            middle = (low + high) // 2
            reached = np.take_along_axis(on_grid, middle[..., None], -1)[..., 0] > cumulative
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        start, end = (np.take_along_axis(on_grid, place[..., None], -1)[..., 0] for place in (low, high))
        times = grid[low] + (grid[high] - grid[low]) * (cumulative - start) / (end - start)
        for _ in range(NEWTON_STEPS):
            excess = np.vecdot(self.integrals(times), heights) - cumulative
            times = np.clip(times - excess / np.vecdot(self.hazards(times), heights), grid[low], grid[high])
        beyond = cumulative - on_grid[..., -1]
        return self.ties.around(np.where(beyond > 0, self.last + beyond / heights[..., -1], times))[1]

    def pymc(self, times: Any) -> tuple[Any, Any]:
        """`hazards` and their integrals from 0 to the last knot, by de Boor's recursion, as a check on them."""
        import pytensor.tensor as pt

        knots = np.pad(self.knots, DEGREE + 1, mode="edge")
        x = pt.minimum(pt.as_tensor(times), np.nextafter(self.last, 0))[..., None]
        splines = [(knots[:-1] <= x) * (x < knots[1:])]
        for degree in range(1, DEGREE + 2):
            widths = knots[degree:] - knots[:-degree]
            rising = (x - knots[:-degree]) / np.where(widths > 0, widths, 1)
            splines.append((rising * splines[-1])[..., :-1] + ((1 - rising) * splines[-1])[..., 1:])
        # A spline's integral is its area times the sum of all the later splines of the next degree.
        areas = widths[1:-1] / (DEGREE + 1)
        return splines[-2][..., 1:-1], pt.dot(splines[-1], np.tri(self.size + 1, self.size, -1) * areas)


def _smooth_shapes(x: Array, bends: Array, typical: Array) -> Array:
    """Natural splines at x, as rows. Over the typical values they are orthonormal and have mean zero."""
    columns = _natural_splines(np.append(typical, bends), bends)
    R = np.linalg.qr(columns, mode="r") / np.sqrt(len(columns))
    return np.linalg.solve(R.T * np.sign(np.diag(R)), _natural_splines(x, bends).T)[1:]


def _centres(knots: Array) -> Array:
    """Of the narrow splines. The first is kept off zero, since its log is taken."""
    padded = np.pad(knots, DEGREE - 1, mode="edge")
    return np.maximum(np.convolve(padded, np.ones(DEGREE) / DEGREE, "valid"), knots[1] / 4)


def _natural_splines(x: Array, knots: Array) -> Array:
    """A constant, x, and the cubics that are linear beyond the outer knots, as columns."""
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, slopes[:, :-1] - slopes[:, -1:]])


def _splines_at(knots: tuple[float, ...], times: Array, integrated: bool) -> Array:
    """A sampler asks again and again about the same rows' times."""
    if times.ndim == 1:
        return _remembered(knots, times.astype(float).tobytes(), integrated)
    return _narrow_splines(knots)[integrated](times)


@lru_cache(maxsize=32)
def _remembered(knots: tuple[float, ...], times: bytes, integrated: bool) -> Array:
    return _narrow_splines(knots)[integrated](np.frombuffer(times))


@lru_cache(maxsize=8)
def _narrow_splines(knots: tuple[float, ...]) -> tuple[Any, Any]:
    from scipy.interpolate import BSpline

    splines = BSpline(np.pad(knots, DEGREE, mode="edge"), np.eye(len(knots) - 1 + DEGREE), DEGREE)
    return splines, splines.antiderivative()
