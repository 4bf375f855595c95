"""Randomly shifted lattice rules, which estimate the integral of a hump near the standard normal without bias.

A rule has K points p_k, evenly spread over the unit cube and all shifted, modulo 1, by one uniform vector (Cranley and
Patterson 1976). Each is then uniform, so its node u_k = width × logit(p_k) has a logistic density g, and

    Σ_k f(u_k) / (K g(u_k))

has the expectation ∫ f. The logistic's tails are longer than a normal's, so f / g is bounded, and falls smoothly to
zero at the cube's faces. The variance therefore falls far faster than 1 / K: in one dimension, about tenfold a node.
"""

import math
from functools import cache

import numpy as np

from ..compute.arrays import Array

# The logistic's scale is this times a power of the nodes along one axis. More nodes can afford to reach further.
# Both are fitted to the least variance for normal and skewed humps whose centre and sd are known to about 20%.
WIDTH, WIDTH_POWER = 0.75, 0.37

# The cube is worked in single precision, whose logarithms are several times faster. Its nodes still reach 16 widths.
BITS = 24
EDGE = np.float32(2.0**-BITS)  # A point that rounds to a face of the cube is moved this far inside.

# SplitMix64 (Steele, Lea and Flood 2014): the step between its states, and the shifts and factors that scramble one.
STEP = np.uint64(0x9E3779B97F4A7C15)
ROUNDS = ((30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB)))
LAST_SHIFT = 31


def nodes_and_log_weights(count: int, shifts: Array) -> tuple[Array, Array]:
    """From shifts shaped (dim, integrals, points): u, shaped (dim, integrals, count, points), and −log(K g(u))."""
    dim = len(shifts)
    width = WIDTH * count ** (WIDTH_POWER / dim)
    p = _lattice(count, dim)[:, None, :, None] + shifts[:, :, None]
    p -= np.floor(p)
    np.maximum(p, EDGE, out=p)
    log_p, log_complement = np.log(p), np.log(1 - p)
    log_weights = math.log(width**dim / count) - (log_p + log_complement).sum(axis=0)
    return width * (log_p - log_complement), log_weights.astype(float)


@cache
def _lattice(count: int, dim: int) -> Array:
    """Korobov's points k (1, a, a², …) / K modulo 1, shaped (dim, count), for the a that keeps them farthest apart."""

    def points(a: int) -> Array:
        return np.outer([pow(a, j, count) for j in range(dim)], np.arange(count)) % count / count

    def roughness(p: Array) -> float:
        """The criterion P₂, which is the rule's worst error over periodic functions of a given smoothness."""
        return float(np.prod(1 + 2 * np.pi**2 * (p**2 - p + 1 / 6), axis=0).sum())

    return min(map(points, range(1, count // 2 + 1)), key=roughness).astype(np.float32)


def uniforms_seeded_by(points: Array, key: np.uint64, count: int) -> Array:
    """Give each point `count` uniform variates from a stream of its own, shaped (count, points).

    The seed is the key and the point in single precision. So a point gets the same variates whenever it is met, even if
    its last digits have been rounded differently on the way, and any other point gets unrelated ones.
    """
    seeds = np.full(len(points), key)
    for coordinate in points.astype(np.float32).view(np.uint32).T:
        seeds = _scrambled(seeds + coordinate)
    states = seeds + STEP * np.arange(1, count + 1, dtype=np.uint64)[:, None]
    return (_scrambled(states) >> (64 - BITS)).astype(np.int32).astype(np.float32) * EDGE


def _scrambled(states: Array) -> Array:
    for shift, factor in ROUNDS:
        states = (states ^ (states >> shift)) * factor
    return states ^ (states >> LAST_SHIFT)
