"""Special functions for the kernels. Each gives its derivative too, and has no branch, since lanes cannot part ways."""

import math

from ...compute.compiling import inner
from .loop import Lanes

SHIFT = 6  # From here on, Stirling's series to its fourth correction is right to 1e-10.
ROOT_HALF, LOG_ROOT_TWO_PI = math.sqrt(0.5), 0.5 * math.log(2 * math.pi)
FAR_TAIL = -35.0  # Φ underflows a little beyond this.


@inner
def softplus(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """log(1 + eˣ), its slope expit(x), and 1 less that slope. One exponential gives them all to full precision."""
    small = math.exp(-abs(x))
    is_positive, share = 0.5 + math.copysign(0.5, x), 1 / (1 + small)
    slope, complement = max(is_positive, small) * share, max(1 - is_positive, small) * share
    return max(x, 0.0) + math.log1p(small), slope, complement


@inner
def log_ndtr(x: Lanes) -> tuple[Lanes, Lanes]:
    """log Φ(x), and its slope. In the far tail Φ(x) is φ(x) / |x| times a factor that has all but reached 1."""
    near = max(x, FAR_TAIL)
    stretch, probability = min(x, FAR_TAIL) / FAR_TAIL, 0.5 * math.erfc(-ROOT_HALF * near)
    slope = math.exp(-0.5 * near * near - LOG_ROOT_TWO_PI) / probability
    return math.log(probability / stretch) - 0.5 * (x * x - near * near), stretch * slope


@inner
def stirling_remainder(x: Lanes) -> tuple[Lanes, Lanes]:
    """log Γ(x) − (x − ½) log x + x − ½ log 2π, and its slope. The series is taken at x + 6, and the steps undone."""
    reciprocal, product, cofactors = 1 / x, 1.0, 1.0
    for k in range(1, SHIFT):
        cofactors = cofactors * (1 + k * reciprocal) + product
        product *= 1 + k * reciprocal
    t, log_ratio = 1 / (x + SHIFT), math.log1p(SHIFT * reciprocal)
    series = t * (1 / 12 - t * t * (1 / 360 - t * t * (1 / 1260 - t * t / 1680)))
    series_slope = -t * t * (1 / 12 - t * t * (1 / 120 - t * t * (1 / 252 - t * t / 240)))
    value = series + (x + SHIFT - 0.5) * log_ratio - SHIFT - math.log(product)
    return value, series_slope + log_ratio + 0.5 * (reciprocal - t) - reciprocal * cofactors / product


@inner
def log_rising(y: float, r: Lanes) -> tuple[Lanes, Lanes]:
    """log(Γ(y + r) / (Γ(r) rʸ)), and its slope in log r. Both keep their digits as r grows."""
    (above, above_slope), (below, below_slope) = stirling_remainder(y + r), stirling_remainder(r)
    log_ratio = math.log1p(y / r)
    value = (y + r - 0.5) * log_ratio - y + above - below
    return value, r * (log_ratio + above_slope - below_slope) - y + 0.5 * y / (y + r)
