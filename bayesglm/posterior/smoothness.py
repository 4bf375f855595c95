"""The effective degrees of freedom of smooths, and the caution that a basis is too small.

A coefficient counts for 1 less its posterior variance over its prior's, given θ. The sum is the trace of the hat
matrix.
"""

from collections.abc import Iterator

import numpy as np

from ..classical.marginal import Mode
from ..compute.arrays import Array
from ..linalg.factor import Factor
from ..terms.of_smooth import OfSmooth
from .specification import Specification

NEARLY_ALL = 0.9  # of its columns. A smooth that uses more is held back by its basis, and not by its penalty.
MOST_OF_A_PROCESS = 0.6  # A Gaussian process is rougher, so it misses the columns that it lacks sooner.


def degrees_of_freedom(spec: Specification, theta: Array, factor: Factor) -> Iterator[tuple[OfSmooth, Array]]:
    """For each smooth, a number for each of its linear predictors. `factor` is that of b's precision at θ."""
    layout, size = spec.layout, spec.density.size
    for term in layout.penalised:
        if isinstance(term, OfSmooth):
            own = layout.places(term)
            covariances = factor.inverse_times((np.arange(size) == own[:, None]).astype(float))
            relative = layout.penalty.times(layout.penalty.weights(theta[None]).values, covariances)
            yield term, term.by_predictor(1 - np.diag(relative[:, own])).sum(axis=1)


def small_bases(spec: Specification, mode: Mode) -> Iterator[str]:
    for term, used in degrees_of_freedom(spec, mode.theta, mode.factor):
        smooth, wiggles = term.smooth, term.smooth.width - term.smooth.basis.n_plane
        most = MOST_OF_A_PROCESS * smooth.call.k if smooth.call.kind == "gp" else NEARLY_ALL * wiggles
        if smooth.could_grow and term.n_theta and used.max() - smooth.basis.n_plane > most:
            yield (
                f"{smooth.name} uses {used.max():.1f} of its {smooth.width} degrees of freedom, so k may be too small "
                f"for its shape. Try k={2 * smooth.call.k}, and see whether the curve changes."
            )
