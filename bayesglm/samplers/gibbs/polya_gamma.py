"""Pólya-gamma variables, given which a logistic likelihood is normal in η.

The method of drawing is that of Polson, Scott and Windle (arXiv 1205.0310): propose from the first term of the
density's alternating series, and add terms until they settle whether to accept. It is exact, and nearly always accepts.
"""

import math

import numpy as np

from ...compute.arrays import Array
from ...compute.compiling import compiled_freely

JOIN = 0.64  # where the series for small values gives way to that for large ones; the authors' best choice


@compiled_freely
def polya_gamma(eta: Array, rng: np.random.Generator) -> Array:
    """A draw of PG(1, η) for each element of a vector."""
    return np.array([_jacobi(abs(value) / 2, rng) / 4 for value in eta])


@compiled_freely
def _jacobi(z: float, rng: np.random.Generator) -> float:
    """The proposal is inverse Gaussian below the join, and exponential above it."""
    rate, root = math.pi**2 / 8 + z**2 / 2, math.sqrt(2 * JOIN)
    above = math.pi / (2 * rate) * math.exp(z - rate * JOIN)  # Both masses are multiplied by exp(z).
    below = math.erfc((1 - JOIN * z) / root) + math.exp(2 * z + np.log(math.erfc((1 + JOIN * z) / root)))
    while True:
        in_tail = rng.random() * (above + below) < above
        x = JOIN + rng.standard_exponential() / rate if in_tail else _inverse_gaussian_below_the_join(z, rng)
        if _under_the_series(x, rng.random()):
            return x


@compiled_freely
def _under_the_series(x: float, level: float) -> bool:
    """The terms are relative to the first. Partial sums are lower and upper bounds by turns."""
    decay = math.pi**2 * x / 2 if x > JOIN else 2 / x
    total, n = 1.0, 0
    while True:
        n += 1
        total += (-1) ** n * (2 * n + 1) * math.exp(-n * (n + 1) * decay)
        if (level <= total) == (n % 2 == 1):
            return level <= total


@compiled_freely
def _inverse_gaussian_below_the_join(z: float, rng: np.random.Generator) -> float:
    """Its mean is 1 / z. If that is beyond the join, propose from the limit as z falls to zero."""
    while True:
        if z * JOIN > 1:
            x = rng.wald(1 / z, 1.0)
            if x < JOIN:
                return x
            continue
        excess = rng.standard_exponential()
        x = JOIN / (1 + JOIN * excess) ** 2
        if rng.standard_exponential() > (JOIN * excess**2 + z**2 * x) / 2:
            return x
