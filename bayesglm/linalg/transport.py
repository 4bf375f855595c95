"""The map from standard normal u to the coefficients that a `Guide` gives, and its chain rule, compiled.

With L Lᵀ a stage's precision and r its precision times its mean, the stage's coefficients are

    x = L⁻ᵀ(centre + u),    where centre = L⁻¹r.

Every array but the guide's is a pack of four values of θ (`compute/lanes.py`). u and w are in the coefficients' own
order, and x is w in the order of elimination. In names, `in_x` is the gradient of some function with respect to x.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compute.arrays import Array
from ..compute.compiling import compiled, pasted
from ..compute.lanes import LANES, lanes
from .cholesky import Pattern, factorise, solve_lower, solve_upper, through_factorisation, times_upper
from .entries import Penalties
from .guide import Guide, Pencil


class Workings(NamedTuple):
    """What the map leaves behind, and its chain rule needs."""

    tau: Array
    weights: Array
    L: Array
    score: Array  # each stage's, given the later ones
    centre: Array
    x: Array

    @classmethod
    def empty(cls, guide: Guide, tau: Array, weights: Array) -> "Workings":
        return cls(tau, weights, np.empty((len(guide.pencil.fixed), LANES)), *np.empty((3, len(guide.order), LANES)))


@compiled
def factor_pencil(pencil: Pencil, tau: Array, weights: Array, entries: Array) -> None:
    H, c, scale, penalties = lanes(entries), lanes(weights), lanes(tau)[0], pencil.penalties
    for j in range(len(entries)):
        H[j] = scale * pencil.information[j] + pencil.fixed[j]
    for j in range(len(penalties.values)):
        H[pencil.penalty_slots[j]] += penalties.values[j] * c[penalties.which[j]]
    factorise(pencil.pattern, entries, len(pencil.pattern.starts) - 1)


@compiled
def log_determinant(pattern: Pattern, entries: Array, result: Array) -> None:
    """Of L."""
    L, total = lanes(entries), 0.0
    for k in range(len(pattern.starts) - 1):
        total -= math.log(L[pattern.starts[k]])
    lanes(result)[0] = total


@compiled
def find_centre(guide: Guide, workings: Workings, first: int, last: int) -> None:
    """Of one stage, once x holds the later ones."""
    tau, x = lanes(workings.tau)[0], lanes(workings.x)
    for i in range(first, last):
        score = guide.score[i]
        for j in range(guide.coupling_starts[i], guide.coupling_starts[i + 1]):
            score -= guide.coupling[np.uint64(j)] * x[guide.coupling_columns[np.uint64(j)]]
        lanes(workings.score)[i] = score
        lanes(workings.centre)[i] = tau * score + guide.prior_gradient[i]
    solve_lower(guide.pencil.pattern, workings.L, workings.centre, first, last)


@compiled
def to_coefficients(guide: Guide, workings: Workings, u: Array, w: Array) -> None:
    factor_pencil(guide.pencil, workings.tau, workings.weights, workings.L)
    x = lanes(workings.x)
    for stage in range(len(guide.edges) - 2, -1, -1):
        first, last = guide.edges[stage], guide.edges[stage + 1]
        find_centre(guide, workings, first, last)
        for i in range(first, last):
            x[i] = lanes(workings.centre)[i] + lanes(u)[guide.order[i]]
        solve_upper(guide.pencil.pattern, workings.L, workings.x, first, last)
        for i in range(first, last):
            lanes(w)[guide.order[i]] = x[i]


def from_coefficients(guide: Guide, workings: Workings, w: Array) -> Array:
    """The inverse of that map, which returns u."""
    size = len(guide.order)
    factor_pencil(guide.pencil, workings.tau, workings.weights, workings.L)
    workings.x[...] = w[guide.order]
    find_centre(guide, workings, 0, size)
    times_upper(guide.pencil.pattern, workings.L, workings.x, 0, size)
    u = np.empty(w.shape)
    u[guide.order] = workings.x - workings.centre
    return u


@pasted
def penalise(penalties: Penalties, weights: Array, coefficients: Array, gradient: Array, in_weights: Array) -> None:
    """Add the gradients of −½ Σ cₖ wᵀQₖw to those in w and in the weights."""
    w, in_w, c, in_c = lanes(coefficients), lanes(gradient), lanes(weights), lanes(in_weights)
    for entry in range(len(penalties.values)):
        i, j, k, value = penalties.left[entry], penalties.right[entry], penalties.which[entry], penalties.values[entry]
        in_w[i] -= value * c[k] * w[j]
        if i == j:
            in_c[k] -= 0.5 * value * w[i] * w[i]
        else:
            in_w[j] -= value * c[k] * w[i]
            in_c[k] -= value * w[i] * w[j]


@pasted
def chain_rule(guide: Guide, workings: Workings, in_w: Array, in_u: Array, gradients: Workings) -> None:
    """From a function's gradient in w, find those in u and in τ of the function less log det L.

    That in the weights is added to what `gradients` holds. Its other arrays are room to work in.
    """
    pencil, pattern = guide.pencil, guide.pencil.pattern
    tau, L, x, centre = lanes(workings.tau)[0], lanes(workings.L), lanes(workings.x), lanes(workings.centre)
    in_x, in_r, in_L = lanes(gradients.x), lanes(gradients.score), lanes(gradients.L)
    in_tau = 0.0
    for i in range(len(guide.order)):
        in_x[i] = lanes(in_w)[guide.order[i]]

    for stage in range(len(guide.edges) - 1):
        first, last = guide.edges[stage], guide.edges[stage + 1]
        solve_lower(pattern, workings.L, gradients.x, first, last)  # It is now the gradient in centre + u.
        for i in range(first, last):
            in_r[i] = lanes(in_u)[guide.order[i]] = in_x[i]
        solve_upper(pattern, workings.L, gradients.score, first, last)

        for k in range(first, last):
            # L is in both solves, and its diagonal is in the determinant.
            for a in range(pattern.starts[k], pattern.starts[k + 1]):
                in_L[a] = -(x[pattern.rows[a]] * in_x[k] + in_r[pattern.rows[a]] * centre[k])
            in_L[pattern.starts[k]] -= L[pattern.starts[k]]

            # r is τ times the score, which falls with the later stages' coefficients.
            in_tau += in_r[k] * lanes(workings.score)[k]
            in_score = tau * in_r[k]
            for j in range(guide.coupling_starts[k], guide.coupling_starts[k + 1]):
                in_x[guide.coupling_columns[np.uint64(j)]] -= guide.coupling[np.uint64(j)] * in_score

    through_factorisation(pattern, workings.L, gradients.L, len(guide.order))
    for a in range(len(pencil.information)):
        in_tau += pencil.information[a] * in_L[a]
    lanes(gradients.tau)[0] = in_tau
    penalties = pencil.penalties
    for j in range(len(penalties.values)):
        lanes(gradients.weights)[penalties.which[j]] += penalties.values[j] * in_L[pencil.penalty_slots[j]]
