"""The horseshoe's moves that go through the slopes one at a time, compiled and cached on disk.

Each works on every chain in turn, in place. A chain's log likelihood is −Σ w r² / 2, where w is its row of `weights`,
and r its row of `residuals`. A shrunk slope has the prior precision 1 / (τλ)² + 1 / c².
"""

from typing import NamedTuple

import numpy as np

from ...compute.arrays import Array
from ...compute.compiling import compiled_freely


class Design(NamedTuple):
    columns: Array  # (coefficients, rows)
    local_of: Array  # each coefficient's place among the local scales, or −1 if it is not shrunk
    locations: Array  # of the priors
    farthest: float  # the greatest λ that a far proposal reaches


class Chains(NamedTuple):
    """Each field has the chains on its first axis."""

    coefficients: Array
    global_scales: Array  # τ
    slab_variances: Array  # c²
    local_scales: Array  # λ
    precisions: Array  # of the priors of the coefficients that are not shrunk
    residuals: Array
    weights: Array
    informations: Array  # Σ w a², for each column a


@compiled_freely
def sweep(design: Design, chains: Chains, uniform: Array, normal: Array, backwards: bool) -> None:
    """Move each λ with its slope integrated out, and then draw that slope."""
    count, log_farthest = len(design.local_of), np.log(design.farthest)
    for chain in range(len(chains.coefficients)):
        x, local_scales, residual = chains.coefficients[chain], chains.local_scales[chain], chains.residuals[chain]
        of_global, of_slab = chains.global_scales[chain] ** -2, 1 / chains.slab_variances[chain]
        for step in range(count):
            j = count - 1 - step if backwards else step
            column, place = design.columns[j], design.local_of[j]
            information, precision = chains.informations[chain, j], chains.precisions[chain, j]
            score = _dot(chains.weights[chain], column, residual) + information * x[j] + design.locations[j] * precision
            if place >= 0:
                local, u = local_scales[place], 2 * uniform[chain, j, 0]
                proposed = u / (1 - u) if u < 1 else np.exp((u - 1) * log_farthest)
                precision, other = of_global / local**2 + of_slab, of_global / proposed**2 + of_slab
                odds = _weight(proposed, design.farthest, log_farthest) / _weight(local, design.farthest, log_farthest)
                odds *= np.sqrt(other * (information + precision) / (precision * (information + other)))
                odds *= np.exp(score**2 / 2 * (1 / (information + other) - 1 / (information + precision)))
                if uniform[chain, j, 1] < odds:
                    local_scales[place], precision = proposed, other
            value = (score + normal[chain, j] * np.sqrt(information + precision)) / (information + precision)
            _subtract(residual, value - x[j], column)
            x[j] = value


@compiled_freely
def _weight(local: float, farthest: float, log_farthest: float) -> float:
    """λ's prior over its proposal, which is half log-logistic, like the prior, and half log-uniform."""
    far = 1 / (local * log_farthest) if 1 < local < farthest else 0.0
    return 1 / ((1 + local**2) * ((1 + local) ** -2 + far))


@compiled_freely
def rescale(design: Design, chains: Chains, errors: Array, steps: Array, hurdles: Array) -> None:
    """Add a step to log τ, and accept it if the gain in all but τ's prior is over the chain's hurdle.

    Let a be τλ over a slope's standard error. The same step is added to log a where a is under 1, and to a itself above
    that. Each slope keeps its size in prior sds, so the normal priors cancel.
    """
    for chain in range(len(chains.coefficients)):
        x, local_scales = chains.coefficients[chain].copy(), chains.local_scales[chain].copy()
        residual, of_slab = chains.residuals[chain].copy(), 1 / chains.slab_variances[chain]
        growth, old_global, gain = np.exp(steps[chain]), chains.global_scales[chain], 0.0
        new_global = old_global * growth
        for j in np.flatnonzero(design.local_of >= 0):
            old_local = new_local = local_scales[design.local_of[j]]
            before = old_global * old_local / errors[chain]
            if max(before, before * growth) > 1:
                flowed = (before - 1 if before > 1 else np.log(before)) + steps[chain]
                after = 1 + flowed if flowed > 0 else np.exp(flowed)
                new_local = local_scales[design.local_of[j]] = after * errors[chain] / new_global
                of_prior = new_local * (1 + old_local**2) / (old_local * (1 + new_local**2))
                gain += np.log(of_prior * max(before, 1) / max(after, 1))  # with the Jacobian
            x[j] *= np.sqrt(((old_global * old_local) ** -2 + of_slab) / ((new_global * new_local) ** -2 + of_slab))
            _subtract(residual, x[j] - chains.coefficients[chain, j], design.columns[j])
        old_residual = chains.residuals[chain]
        gain += _dot(chains.weights[chain], old_residual - residual, old_residual + residual) / 2
        if gain > hurdles[chain]:
            chains.global_scales[chain], chains.local_scales[chain] = new_global, local_scales
            chains.coefficients[chain], chains.residuals[chain] = x, residual


@compiled_freely
def _dot(w: Array, a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += w[i] * a[i] * b[i]
    return total


@compiled_freely
def _subtract(residual: Array, multiple: float, column: Array) -> None:
    for i in range(len(column)):
        residual[i] -= multiple * column[i]
