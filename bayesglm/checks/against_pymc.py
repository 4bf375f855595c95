"""The rows that set PyMC's model against the NumPy density and the classical routines."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, root

from ..compute.arrays import Array
from .result import Row, compared

MODE_TOLERANCE = 1e-3  # in standard errors


def density_row(
    ours: Callable[[Array], Array], pymc: Callable[[Array], Array], draws: Array, rng: np.random.Generator
) -> Row:
    """The two log densities must differ by a constant, to within their rounding."""
    points = rng.choice(draws, 8)
    nudged = points + 1e-4 * (np.roll(points, 1, axis=0) - points)
    gap, nudged_gap = np.split(pymc(both := np.vstack([points, nudged])) - ours(both), 2)
    # A nudge changes a real difference by 1e-4 of itself, and rounding by all of itself.
    rounding = np.nanmax(np.abs(gap - nudged_gap), where=np.isfinite(nudged_gap), initial=0)
    return compared(np.ptp(gap), 1e-6 + 10 * rounding, f"PyMC's log density less NumPy's, range over {len(gap)} draws")


def mode_row(
    value_and_gradient: Callable[[Array], tuple[Array, Array]], size: int, against: str, rng: np.random.Generator
) -> Row:
    """Find PyMC's mode from its own density, which is given in standard errors from our answer."""

    def loss(z: Array) -> tuple[float, Array]:
        value, slope = value_and_gradient(z[None])
        usable = np.isfinite(value[0]) and np.isfinite(slope).all()
        return (-value[0], -slope[0]) if usable else (1e100, np.full(len(z), 1e10))

    start = rng.standard_normal(size)
    start /= np.linalg.norm(start)
    while np.linalg.norm(loss(start)[1]) > 100 and np.linalg.norm(start) > 20 * MODE_TOLERANCE:
        start /= 2  # out of a wall, or back into the family's range
    near = minimize(loss, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-6, "ftol": 0, "maxfun": 60}).x
    # With huge counts the density's rounding stops that search early; the gradient alone can finish it.
    found = root(lambda z: loss(z)[1], near, method="df-sane", options={"fatol": 1e-5, "ftol": 0, "maxfev": 200})
    distance = np.linalg.norm(found.x) + np.linalg.norm(found.fun)
    return compared(distance, MODE_TOLERANCE, f"standard errors between PyMC's mode and {against}")


def newton_row(value_and_gradient: Callable[[Array], tuple[Array, Array]], size: int, against: str) -> Row:
    """The same from one call: in standard errors, PyMC's gradient at our answer is its Newton step from there."""
    distance = np.linalg.norm(value_and_gradient(np.zeros((1, size)))[1])
    return compared(distance, MODE_TOLERANCE, f"standard errors in PyMC's Newton step from {against}")
