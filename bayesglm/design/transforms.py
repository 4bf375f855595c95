"""Transforms that learn from the training rows: centring, scaling, polynomials and splines.

Each is a pair of functions. The first sees the weighted training values and returns a state that JSON can
hold; the second applies a state to any values. A weight of 3 teaches exactly what three copies would.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms.basis_spline import basis_spline
from formulaic.transforms.cubic_spline import cubic_spline

from ..compute.arrays import Array
from ..compute.blocks import Blocks
from ..compute.moments import ROUNDING, Moments
from ..errors import InputError, check_choice, check_count

MOST_BASIS_COLUMNS = 200
# The next orthogonal polynomial is only rounding if its norm is under either of these.
ROUNDING_OF_MEAN = 1e-13  # of the values' mean
ROUNDING_OF_SPREAD = 1e-7  # of their sd

type State = dict[str, Any]
type Sample = Blocks[tuple[Array, Array]]  # values and weights


@dataclass(frozen=True)
class Basis:
    """Several columns made from one."""

    columns: Array
    names: tuple[str, ...]
    spans_intercept: bool = False


class OutsideRange(Exception):
    def __init__(self, outside: Array, low: float, high: float) -> None:
        self.outside, self.low, self.high = outside, low, high


def _numbered(columns: Array, first: int = 1, spans_intercept: bool = False) -> Basis:
    return Basis(columns, tuple(str(first + j) for j in range(columns.shape[1])), spans_intercept)


def _total(sample: Sample, function: Callable[[Array], Array]) -> Any:
    """Sum a function of the values, with their weights."""

    def of_block(block: tuple[Array, Array]) -> Any:
        x, weights = block
        return weights @ function(x)

    return sample.sum(of_block)


def _check_size(option: str, value: Any, least: int = 1) -> None:
    check_count(option, value, least)
    if value > MOST_BASIS_COLUMNS:
        raise InputError(f"{option} is {value:,}, and the limit is {MOST_BASIS_COLUMNS}.")


def learn_scale(sample: Sample, center: Any = True, scale: Any = True, ddof: float = 1) -> State:
    moments = sample.sum(lambda part: Moments.of(*part))
    centre = moments.mean if center is True else float(center)
    if scale is True:
        scale = np.sqrt((moments.squares + moments.count * (moments.mean - centre) ** 2) / (moments.count - ddof))
        if not ROUNDING * abs(centre) < scale < np.inf:
            raise InputError("a constant has no spread to scale by.")
    return {"centre": float(centre), "scale": float(scale or 1)}


def learn_standardize(sample: Sample, center: Any = True, rescale: Any = True, ddof: float = 0) -> State:
    return learn_scale(sample, center, rescale, ddof)


def apply_scale(x: Array, state: State) -> Array:
    return (x - state["centre"]) / state["scale"]


def learn_poly(sample: Sample, degree: int = 1, raw: bool = False) -> State:
    """The three-term recurrence of polynomials that are orthonormal on the sample, as in R."""
    _check_size("degree", degree)
    if raw:
        return {"raw": degree}
    centres: list[float] = []
    norms = [float(np.sqrt(_total(sample, np.ones_like)))]
    for step in range(degree):
        centres.append(float(_total(sample, lambda x: x * _orthonormal(x, centres, norms)[-1] ** 2)))
        norm = np.sqrt(_total(sample, lambda x: _orthonormal(x, centres, [*norms, 1.0])[-1] ** 2))
        mean, sd = centres[0], norms[1] if step else norm  # The first step of the recurrence finds both.
        if not norm > max(ROUNDING_OF_MEAN * abs(mean), ROUNDING_OF_SPREAD * sd):
            raise InputError(f"degree {degree} needs more than {degree} distinct values.")
        norms.append(float(norm))
    return {"centres": centres, "norms": norms}


def _orthonormal(x: Array, centres: list[float], norms: list[float]) -> list[Array]:
    columns = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for k, centre in enumerate(centres):
        columns.append(((x - centre) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
    return columns[1:]


def apply_poly(x: Array, state: State) -> Basis:
    if "raw" in state:
        _check_size("degree", state["raw"])
        return _numbered(x[:, None] ** np.arange(1, state["raw"] + 1))
    return _numbered(np.column_stack(_orthonormal(x, state["centres"], state["norms"])[1:]))


def _spline_state(
    sample: Sample,
    df: int | None,
    knots: Any,
    lower_bound: float | None,
    upper_bound: float | None,
    extrapolation: str,
    *,
    least_df: int,
    distinct: bool,
) -> State:
    """Bounds and inner knots. `least_df` is the spline's with no inner knot, and each knot adds one."""
    check_choice("extrapolation", extrapolation, ("raise", "extend", "clip", "zero"))
    lows, highs = zip(*sample.map(_range), strict=True)
    low = float(min(lows) if lower_bound is None else lower_bound)
    high = float(max(highs) if upper_bound is None else upper_bound)
    if df is not None:
        _check_size("df", df)
        if knots is not None:
            raise InputError("give df or knots, not both.")
        if df < least_df:
            raise InputError(f"df must be {least_df} or more.")
        knots = _quantiles(sample, df - least_df, low, high, distinct) if df > least_df else []
    knots = sorted(float(knot) for knot in np.atleast_1d([] if knots is None else knots))
    _check_size("the number of knots", len(knots), 0)
    if not -np.inf < low < high < np.inf or not all(low <= knot <= high for knot in knots):
        raise InputError(f"the knots must lie inside a range, and the range is {low:g} to {high:g}.")
    return {"knots": knots, "lower_bound": low, "upper_bound": high, "extrapolation": extrapolation}


def _range(block: tuple[Array, Array]) -> tuple[float, float]:
    x, _ = block
    return x.min(initial=np.inf), x.max(initial=-np.inf)


def _quantiles(sample: Sample, count: int, low: float, high: float, distinct: bool) -> Array:
    """Evenly spaced quantiles of the values repeated by their weights, or of the distinct values."""
    parts = sample.gather("Placing knots at quantiles", "Give knots=[...] in place of df.")
    x, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    inside = (x >= low) & (x <= high)
    if not inside.any():
        raise InputError(f"no value lies between the bounds, {low:g} and {high:g}.")
    values, position = np.unique(x[inside], return_inverse=True)
    ends = np.cumsum(np.ones(len(values)) if distinct else np.bincount(position, weights[inside]))
    rank = np.linspace(0, ends[-1] - 1, count + 2)[1:-1]
    below, above = (values[np.searchsorted(ends, side(rank), side="right")] for side in (np.floor, np.ceil))
    return below + (rank - np.floor(rank)) * (above - below)


def learn_bs(
    sample: Sample,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
) -> State:
    _check_size("degree", degree, 0)
    least_df = degree + 1 if include_intercept else degree
    state = _spline_state(sample, df, knots, lower_bound, upper_bound, extrapolation, least_df=least_df, distinct=False)
    if least_df == 0 and not state["knots"]:
        raise InputError("degree 0 needs df or knots.")
    return state | {"degree": degree, "include_intercept": bool(include_intercept)}


def learn_cubic(
    sample: Sample,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | None = None,
    extrapolation: str = "extend",
    *,
    cyclic: bool = False,
) -> State:
    if df is None and knots is None:
        raise InputError("give df or knots.")
    least_df = 1 if cyclic else 2  # There is a coefficient for each end, and a cycle's two ends are the same.
    if constraints is not None:
        check_choice("constraints", constraints, ["center"])
        least_df -= 1
    state = _spline_state(sample, df, knots, lower_bound, upper_bound, extrapolation, least_df=least_df, distinct=True)
    state["cyclic"] = cyclic
    if constraints:
        means = _total(sample, lambda x: apply_cubic(x, state).columns) / _total(sample, np.ones_like)
        state["constraints"] = [means.tolist()]
    return state


def _spline_columns(spline: Callable[..., Any], x: Array, state: State) -> Array:
    low, high = state["lower_bound"], state["upper_bound"]
    if state["extrapolation"] == "raise" and (outside := (x < low) | (x > high)).any():
        raise OutsideRange(outside, low, high)
    # formulaic cannot evaluate no rows, so the lower bound rides along.
    return np.column_stack(list(spline(np.append(x, low), **state, _state={}).values()))[:-1]


def apply_bs(x: Array, state: State) -> Basis:
    _check_size("degree", state["degree"], 0)
    whole = state["include_intercept"]
    return _numbered(_spline_columns(basis_spline, x, state), first=0 if whole else 1, spans_intercept=whole)


def apply_cubic(x: Array, state: State) -> Basis:
    if state["knots"] or state["cyclic"]:
        return _numbered(_spline_columns(cubic_spline, x, state))
    # With no inner knot the spline is a straight line. formulaic needs one, so it gets one that lies on that line.
    middle = (state["lower_bound"] + state["upper_bound"]) / 2
    at_knots = _spline_columns(cubic_spline, x, state | {"knots": [middle], "constraints": None})
    columns = at_knots @ np.array([[1, 0], [0.5, 0.5], [0, 1]])
    if "constraints" in state:
        ((left, right),) = state["constraints"]  # the columns' means
        columns = columns @ np.array([[-right], [left]]) / np.hypot(left, right)
    return _numbered(columns)


def learn_ns(
    sample: Sample,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> State:
    state = _spline_state(sample, df, knots, lower_bound, upper_bound, "extend", least_df=1, distinct=False)
    every_knot = [state["lower_bound"], *state["knots"], state["upper_bound"]]
    if len(set(every_knot)) < len(every_knot):
        raise InputError("so many values are tied that two knots coincide. Give a smaller df, or knots=[...].")
    return state


def apply_ns(x: Array, state: State) -> Basis:
    """R's columns: cubic B-splines but the first, rotated to have no curvature at the bounds, and straight beyond."""
    from scipy.interpolate import BSpline

    bounds = [state["lower_bound"], state["upper_bound"]]
    knots = np.sort([*bounds * 4, *state["knots"]])
    splines, inside = BSpline(knots, np.eye(len(knots) - 4)[:, 1:], 3), np.clip(x, *bounds)
    rotation = np.linalg.qr(splines(bounds, nu=2).T, mode="complete")[0][:, 2:]
    return _numbered((splines(inside) + (x - inside)[:, None] * splines(inside, nu=1)) @ rotation)


class Transform(NamedTuple):
    learn: Callable[..., State]
    apply: Callable[[Array, State], Array | Basis]


TRANSFORMS = {
    "center": Transform(partial(learn_scale, scale=False), apply_scale),
    "scale": Transform(learn_scale, apply_scale),
    "standardize": Transform(learn_standardize, apply_scale),
    "poly": Transform(learn_poly, apply_poly),
    "bs": Transform(learn_bs, apply_bs),
    "ns": Transform(learn_ns, apply_ns),
    "cr": Transform(learn_cubic, apply_cubic),
    "cs": Transform(learn_cubic, apply_cubic),
    "cc": Transform(partial(learn_cubic, cyclic=True), apply_cubic),
}
