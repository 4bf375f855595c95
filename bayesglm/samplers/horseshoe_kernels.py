"""The horseshoe's moves that go through the slopes one at a time, compiled and cached on disk.

Each works on every chain in turn, in place. A chain's `scales` are τ, c² and then each λ, and not their logs. `slots`
gives a shrunk coefficient's place among them, and is −1 for the others. A chain's log likelihood is −Σ w r² / 2, where
w is its row of `weights`, and r its row of `residuals`.
"""

import numpy as np

from ..compute.arrays import Array
from ..compute.compiling import compiled


@compiled
def sweep(
    columns: Array,
    informations: Array,
    slots: Array,
    priors: Array,
    farthest: float,
    x: Array,
    scales: Array,
    residuals: Array,
    weights: Array,
    uniform: Array,
    normal: Array,
    backwards: bool,
) -> None:
    """Move each λ with its slope integrated out, and then draw that slope. `priors` has means and precisions."""
    log_farthest = np.log(farthest)
    for chain in range(len(x)):
        residual, of_global, of_slab = residuals[chain], scales[chain, 0] ** -2, 1 / scales[chain, 1]
        for step in range(len(slots)):
            j = len(slots) - 1 - step if backwards else step
            column, information, precision = columns[j], informations[chain, j], priors[1, j]
            score = _dot(weights[chain], column, residual) + information * x[chain, j] + priors[0, j] * precision
            if slots[j] >= 0:
                u, local = 2 * uniform[chain, j, 0], scales[chain, slots[j]]
                proposed = u / (1 - u) if u < 1 else np.exp((u - 1) * log_farthest)
                precision, other = of_global / local**2 + of_slab, of_global / proposed**2 + of_slab
                odds = _weight(proposed, farthest, log_farthest) / _weight(local, farthest, log_farthest)
                odds *= np.sqrt(other * (information + precision) / (precision * (information + other)))
                odds *= np.exp(score**2 / 2 * (1 / (information + other) - 1 / (information + precision)))
                if uniform[chain, j, 1] < odds:
                    scales[chain, slots[j]], precision = proposed, other
            value = (score + normal[chain, j] * np.sqrt(information + precision)) / (information + precision)
            _subtract(residual, value - x[chain, j], column)
            x[chain, j] = value


@compiled
def _weight(local: float, farthest: float, log_farthest: float) -> float:
    """λ's prior over its proposal, which is half log-logistic, like the prior, and half log-uniform."""
    far = 1 / (local * log_farthest) if 1 < local < farthest else 0.0
    return 1 / ((1 + local**2) * ((1 + local) ** -2 + far))


@compiled
def rescale(
    columns: Array,
    slots: Array,
    x: Array,
    scales: Array,
    residuals: Array,
    weights: Array,
    errors: Array,
    steps: Array,
    hurdles: Array,
) -> None:
    """Add a step to log τ, and accept it if the gain in all but τ's prior is over the chain's hurdle.

    Let a be τλ over a slope's standard error. The same step is added to log a where a is under 1, and to a itself above
    that. Each slope keeps its size in prior sds, so the normal priors cancel.
    """
    for chain in range(len(x)):
        old, new, moved, residual = scales[chain], scales[chain].copy(), x[chain].copy(), residuals[chain].copy()
        growth, gain = np.exp(steps[chain]), 0.0
        new[0] *= growth
        for j in np.flatnonzero(slots >= 0):
            local = old[slots[j]]
            before = old[0] * local / errors[chain]
            if max(before, before * growth) > 1:
                flowed = (before - 1 if before > 1 else np.log(before)) + steps[chain]
                after = 1 + flowed if flowed > 0 else np.exp(flowed)
                new[slots[j]] = after * errors[chain] / new[0]
                of_prior = new[slots[j]] * (1 + local**2) / (local * (1 + new[slots[j]] ** 2))
                gain += np.log(of_prior * max(before, 1) / max(after, 1))  # with the Jacobian
            moved[j] *= np.sqrt(((old[0] * local) ** -2 + 1 / old[1]) / ((new[0] * new[slots[j]]) ** -2 + 1 / old[1]))
            _subtract(residual, moved[j] - x[chain, j], columns[j])
        gain += _dot(weights[chain], residuals[chain] - residual, residuals[chain] + residual) / 2
        if gain > hurdles[chain]:
            scales[chain], x[chain], residuals[chain] = new, moved, residual


@compiled
def _dot(w: Array, a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += w[i] * a[i] * b[i]
    return total


@compiled
def _subtract(residual: Array, multiple: float, column: Array) -> None:
    for i in range(len(column)):
        residual[i] -= multiple * column[i]
