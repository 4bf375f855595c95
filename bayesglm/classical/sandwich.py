"""The design-based covariance of a survey's weighted score (Binder 1983), and the classical fit that uses it.

Within each stratum the clusters are taken as drawn with replacement, as R's `svyglm` does by default. So with s the
total weighted score of a cluster, a stratum of n clusters adds n/(n − 1) Σ (s − s̄)(s − s̄)ᵀ. Without `cluster=`, each
row is a cluster. A cluster with no row in the model is among the n, with s = 0.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..design.regression import Design
from ..design.sample_design import WHOLE
from ..linalg.qr import Factored
from ..terms.layout import Layout
from .estimate import Estimate
from .joint import JointEstimate
from .restricted import RestrictedEstimate


@dataclass(frozen=True)
class ScoreVariance:
    matrix: Array  # in gamma and then θ
    df: int


def score_variance(design: Design, basis: Factored, layout: Layout, gamma: Array, theta: Array) -> ScoreVariance:
    weighting = design.regression.weighting

    def strata_of(frame: pd.DataFrame) -> Array:
        return frame[weighting.strata].to_numpy() if weighting.strata else np.full(len(frame), WHOLE, object)

    def totals_in(frame: pd.DataFrame) -> pd.DataFrame:
        """Total scores and counts of rows, by stratum and any cluster."""
        keys = [strata_of(frame), frame[weighting.cluster].to_numpy()] if weighting.cluster else [strata_of(frame)]
        scores = row_scores(design, basis, layout, frame, gamma, theta)
        return pd.DataFrame(scores).assign(count=1).groupby(keys, sort=False).sum()

    def squares(frame: pd.DataFrame) -> Array:
        scores = row_scores(design, basis, layout, frame, gamma, theta)
        return (scores.T * inflation.loc[strata_of(frame)].to_numpy()) @ scores

    parts = pd.concat(design.frames.map(totals_in))
    units = parts.groupby(level=list(range(parts.index.nlevels)), sort=False).sum()
    units = units.assign(count=1) if weighting.cluster else units
    strata = units.groupby(level=0, sort=False).sum()
    seen, totals = strata.pop("count"), strata.to_numpy()
    drawn = pd.Series([weighting.units_drawn(stratum, n) for stratum, n in seen.items()], seen.index)
    inflation = drawn / (drawn - 1)
    if weighting.cluster:
        scores = units.drop(columns="count").to_numpy()
        raw = (scores.T * inflation.loc[units.index.get_level_values(0)].to_numpy()) @ scores
    else:
        raw = design.frames.sum(squares)
    df = degrees_of_freedom(seen.to_numpy(), drawn.to_numpy())
    return ScoreVariance(raw - (totals.T / (drawn.to_numpy() - 1)) @ totals, df)


def degrees_of_freedom(seen: Array, drawn: Array) -> int:
    """The rank that the variance can have, from each stratum's clusters: those with some rows, and all of them.

    For a whole survey it is the clusters less the strata. The totals sum to zero, so it is under the clusters seen.
    """
    return int(min(np.minimum(seen, drawn - 1).sum(), seen.sum() - 1))


def row_scores(
    design: Design, basis: Factored, layout: Layout, frame: pd.DataFrame, gamma: Array, theta: Array
) -> Array:
    """Shaped (rows, gamma and θ)."""
    family, block = design.regression.family, design.regression.block(frame)
    beta = gamma.reshape(layout.common.shape[0], 1, -1) @ basis.inverse.T
    arguments = block.y, block.predictor(beta), family.as_aux(layout.extra_values(theta[None])), block.given
    in_eta = family.score(*arguments)[:, 0]
    if block.splits:
        in_gamma = (
            np.hstack([block.X[:, span] * own[:, None] for span, own in zip(block.spans, in_eta, strict=True)])
            @ basis.inverse
        )
    else:
        in_gamma = np.hstack([block.X @ basis.inverse * own[:, None] for own in in_eta])
    in_extras = family.parameter_scores(*arguments) if len(theta) else ()
    return block.weights[:, None] * np.column_stack([in_gamma, *(in_extras[j][0, 0] for j in layout.unknown_extras)])


def with_sandwich_errors(design: Design, found: Estimate) -> RestrictedEstimate:
    """In an exponential family the coefficients' errors need nothing of θ, whose own are left out."""
    size, joint = found.likelihood.size, isinstance(found, JointEstimate)
    spread = (
        found.joint_spread
        if isinstance(found, JointEstimate)
        else block_diag(found.spread, np.zeros((len(found.theta), 0)))
    )
    variance = score_variance(design, found.likelihood.basis, found.layout, found.gamma, found.theta)
    values, vectors = np.linalg.eigh(spread.T @ np.nan_to_num(variance.matrix) @ spread)
    spread = spread @ vectors * np.sqrt(np.maximum(values, 0))
    se = np.linalg.norm(found.to_beta @ spread[:size], axis=1).reshape(found.beta.shape)
    return RestrictedEstimate(
        beta=found.beta,
        coef=found.coef,
        se=np.where(found.estimable, se, np.nan),
        effects=found.effects,
        theta=found.theta,
        theta_spread=spread[size:] if joint else np.nan * spread[size:],
        factor=found.factor,
        converged=found.converged,
        obstacle=found.obstacle,
        layout=found.layout,
        to_beta=found.to_beta,
        separated=found.separated,
        aliased=found.aliased,
        joint_spread=spread,
    )
