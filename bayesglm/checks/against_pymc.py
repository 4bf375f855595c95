"""The rows of `fit.check()` that set PyMC's model against the NumPy density and the classical routines.

The PyMC model has its own likelihood and automatic derivatives, so it is an independent witness. If both describe the
same posterior, their log densities differ by a constant and their modes coincide.

The modes are compared in whitened coordinates z: our answer is at z = 0, a unit is one standard error, and the
curvature is about the identity. So a gradient in z is also a Newton step, and its length is a distance from the mode.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, root

from ..compute.arrays import Array
from .result import Row, compared

type Loss = Callable[[Array], tuple[float, Array]]  # minus the log density at one z, and its gradient

COMPARED_DRAWS = 8  # A wrong formula shows at almost any point, so a few are enough.
DENSITY_TOLERANCE = 1e-6  # in the log density: too little to affect any inference
NUDGE = 1e-4  # the share of the way to another draw by which a point is moved, to measure rounding
ROUNDING_MARGIN = 10  # The rounding is measured at only a few points, and may be larger at others.

MODE_TOLERANCE = 1e-3  # in standard errors: far below the Monte Carlo error, and far above the optimisers'
STEEP_GRADIENT = 100  # One standard error from the mode the gradient is about 1, so this is near a boundary or past it.
NEAREST_START = 20 * MODE_TOLERANCE  # A search that started any nearer to our answer might pass without moving.
IMPOSSIBLE_LOSS, IMPOSSIBLE_GRADIENT = 1e100, 1e10  # They stand in for infinities, on which line searches fail.

# Both searches aim well inside MODE_TOLERANCE. Their budgets are small, since a whitened problem needs few steps.
MINIMISER_OPTIONS = {"gtol": 1e-6, "ftol": 0, "maxfun": 60}
ROOT_FINDER_OPTIONS = {"fatol": 1e-5, "ftol": 0, "maxfev": 200}


def density_row(
    ours: Callable[[Array], Array], pymc: Callable[[Array], Array], draws: Array, rng: np.random.Generator
) -> Row:
    """Test that the two log densities differ by a constant, to within their rounding.

    A small nudge of the points hardly changes a real difference, but changes the rounding errors altogether. So the
    change that it makes measures the rounding.
    """
    points = rng.choice(draws, COMPARED_DRAWS)
    nudged = points + NUDGE * (np.roll(points, 1, axis=0) - points)
    both = np.vstack([points, nudged])
    gap, nudged_gap = np.split(pymc(both) - ours(both), 2)
    rounding = np.nanmax(np.abs(gap - nudged_gap), where=np.isfinite(nudged_gap), initial=0)
    tolerance = DENSITY_TOLERANCE + ROUNDING_MARGIN * rounding
    return compared(np.ptp(gap), tolerance, f"PyMC's log density less NumPy's, range over {len(gap)} draws")


def mode_row(
    value_and_gradient: Callable[[Array], tuple[Array, Array]], size: int, against: str, rng: np.random.Generator
) -> Row:
    """Search PyMC's density, given as a function of z, for its mode, and test that it is at our answer."""

    def loss(z: Array) -> tuple[float, Array]:
        value, gradient = value_and_gradient(z[None])
        if np.isfinite(value[0]) and np.isfinite(gradient).all():
            return -value[0], -gradient[0]
        return IMPOSSIBLE_LOSS, np.full(len(z), IMPOSSIBLE_GRADIENT)

    start = _search_start(loss, size, rng)
    near = minimize(loss, start, jac=True, method="L-BFGS-B", options=MINIMISER_OPTIONS).x
    # With huge counts the density's rounding stops that search early; the gradient alone can finish it.
    found = root(lambda z: loss(z)[1], near, method="df-sane", options=ROOT_FINDER_OPTIONS)
    # The remaining Newton step counts too, so that a search cannot pass by stopping short.
    distance = np.linalg.norm(found.x) + np.linalg.norm(found.fun)
    return compared(distance, MODE_TOLERANCE, f"standard errors between PyMC's mode and {against}")


def newton_row(value_and_gradient: Callable[[Array], tuple[Array, Array]], size: int, against: str) -> Row:
    """Test the same as `mode_row` with one call of PyMC's density, by the length of its Newton step from our answer."""
    _, gradient = value_and_gradient(np.zeros((1, size)))
    return compared(np.linalg.norm(gradient), MODE_TOLERANCE, f"standard errors in PyMC's Newton step from {against}")


def _search_start(loss: Loss, size: int, rng: np.random.Generator) -> Array:
    """Start one standard error from our answer in a random direction, or nearer if the density is steep or zero."""
    start = rng.standard_normal(size)
    start /= np.linalg.norm(start)
    while np.linalg.norm(loss(start)[1]) > STEEP_GRADIENT and np.linalg.norm(start) > NEAREST_START:
        start /= 2
    return start
