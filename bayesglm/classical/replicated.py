"""The estimate under each set of a survey's replicate weights, as R's `svyglm` finds it.

Each is returned as the score that would move the full estimate so far, so that all designs have one kind of variance.
"""

from dataclasses import replace

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Blocks, joined
from ..linalg.factor import DenseFactor
from .joint import observed_information
from .likelihood import Likelihood
from .newton import Quadratic, cautious_factor, maximise
from .row_scores import RowScores

TOLERANCE = 1e-6  # the Newton decrement: a thousandth of a standard error
# A replicate that moves this many times as far as its first step has lost some class or level, and has no estimate.
RAN_OFF = 3.0
HELD = 1e-8  # of the full information, which holds still a coefficient that has no rows in a replicate


def replicate_scores(rows: RowScores, link_scale: float) -> Array:
    """Shaped (replicates, gamma and θ). One with no estimate keeps its own score, which is right to first order."""
    design, regression = rows.design, rows.design.regression
    assert regression.weighting.replicates is not None
    (frame,), block = design.frames.gather(""), joined(rows.basis.rows, "")
    factors = regression.weighting.replicates.factors(frame, regression.weights or "")
    start = np.append(rows.gamma, rows.theta)

    def likelihood_with(own: Array) -> Likelihood:
        reweighted = replace(block, weights=block.weights * own)[own > 0]
        return Likelihood(regression.family, replace(rows.basis, rows=Blocks([reweighted])), len(reweighted))

    full = observed_information(likelihood_with(np.ones(len(block))), rows.layout, start, link_scale)[2]
    # An exponential family's coefficients need nothing of its dispersion, which is held, and keeps its own score.
    n_free = len(rows.gamma) if regression.family.exponential else len(start)
    values, vectors = np.linalg.eigh(full[:n_free, :n_free])
    informed = values > HELD * values.max()
    spread = np.pad(vectors[:, informed] / np.sqrt(values[informed]), [(0, len(start) - n_free), (0, 0)])

    def refitted(own: Array, first_order: Array) -> Array:
        """The search is in units of the full fit's standard errors."""
        likelihood, identity = likelihood_with(own), np.eye(spread.shape[1])

        def expand(move: Array) -> Quadratic[DenseFactor]:
            value, score, information = observed_information(likelihood, rows.layout, start + spread @ move, link_scale)
            score, information = score @ spread, spread.T @ information @ spread + HELD * identity
            return Quadratic(value, score, cautious_factor(information, score))

        found = maximise(expand, np.zeros(len(identity)), TOLERANCE, noisy=True)
        if not found.converged or np.linalg.norm(found.point) > RAN_OFF * np.linalg.norm(first_order @ spread):
            return first_order
        return np.append((full @ spread @ found.point)[:n_free], first_order[n_free:])

    return np.array(
        [refitted(own, first) for own, first in zip(factors.T, factors.T @ rows.scores(frame), strict=True)]
    )
