"""The design-based covariance of a weighted score (Binder 1983), and the classical fit that uses it.

Within each stratum the clusters are taken as drawn with replacement, as R's `svyglm` does by default. So with s the
total weighted score of a cluster, a stratum of n clusters adds n/(n − 1) Σ (s − s̄)(s − s̄)ᵀ, times the share of its
population that was not drawn. Without `cluster=`, each row is a cluster. A cluster with no row in the model is among
the n, with s = 0. Clustered errors are the case of one stratum and no sampling weights.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from ..compute.arrays import Array
from ..design.regression import Design
from ..design.sample_design import WHOLE
from ..design.weighting import Weighting
from .estimate import Estimate
from .joint import JointEstimate
from .leverage import Leverage
from .replicated import replicate_scores
from .restricted import RestrictedEstimate
from .row_scores import RowScores

MOST_HELD = 2e7  # rows × coefficients. With more, and no clusters, no one row has any leverage to speak of.


@dataclass(frozen=True)
class ScoreVariance:
    matrix: Array  # in gamma and then θ
    df: int
    leverage: Leverage | None = None


def score_variance(rows: RowScores, link_scale: float, corrected: bool) -> ScoreVariance:
    """If it is `corrected`, each unit's score is first enlarged to allow for its pull on the fit."""
    design, weighting = rows.design, rows.design.regression.weighting
    if replicates := weighting.replicates:
        scores = replicate_scores(rows, link_scale)
        deviations = (scores - scores.mean(axis=0)) * np.sqrt(replicates.scales)[:, None]
        return ScoreVariance(deviations.T @ deviations, replicates.df)
    if not weighting.cluster and design.n_rows * len(rows.gamma) > MOST_HELD:
        return _of_many_rows(rows)

    leverage, (strata, scores, units) = None, _by_unit(rows)
    if corrected or not weighting.sampling:
        leverage = Leverage.of(rows, units, len(scores))
        scores = leverage.enlarged(scores) if corrected else scores
    sums = pd.DataFrame(scores).groupby(strata, sort=False)
    inflation = _inflation(weighting, sums.size())
    squares = (scores.T * inflation.loc[strata].to_numpy()) @ scores
    return replace(_about_the_strata_means(weighting, squares, sums.sum(), sums.size()), leverage=leverage)


def _strata_of(weighting: Weighting, frame: pd.DataFrame) -> Array:
    return frame[weighting.strata].to_numpy() if weighting.strata else np.full(len(frame), WHOLE, object)


def _by_unit(rows: RowScores) -> tuple[Array, Array, pd.Index | None]:
    """Return each unit's stratum and total score, and the units' labels if they are clusters."""
    frames, weighting = rows.design.frames, rows.design.regression.weighting
    if weighting.cluster is None:
        strata = np.concatenate(list(frames.map(lambda frame: _strata_of(weighting, frame))))
        return strata, np.vstack(list(frames.map(rows.scores))), None

    def totals_in(frame: pd.DataFrame) -> pd.DataFrame:
        keys = [frame[name].to_numpy() for name in weighting.design_columns]
        return pd.DataFrame(rows.scores(frame)).groupby(keys, sort=False).sum()

    parts = pd.concat(frames.map(totals_in))
    totals = parts.groupby(level=list(range(parts.index.nlevels)), sort=False).sum()
    strata = totals.index.get_level_values(0).to_numpy() if weighting.strata else np.full(len(totals), WHOLE, object)
    return strata, totals.to_numpy(), totals.index


def _of_many_rows(rows: RowScores) -> ScoreVariance:
    """In two passes, which hold nothing for each row."""
    frames, weighting = rows.design.frames, rows.design.regression.weighting

    def totals_in(frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(rows.scores(frame)).assign(count=1).groupby(_strata_of(weighting, frame), sort=False).sum()

    def squares(frame: pd.DataFrame) -> Array:
        scores = rows.scores(frame)
        return (scores.T * inflation.loc[_strata_of(weighting, frame)].to_numpy()) @ scores

    totals = pd.concat(frames.map(totals_in)).groupby(level=0, sort=False).sum()
    seen = totals.pop("count")
    inflation = _inflation(weighting, seen)
    return _about_the_strata_means(weighting, frames.sum(squares), totals, seen)


def _drawn(weighting: Weighting, seen: pd.Series) -> Array:
    return np.array([weighting.units_drawn(stratum, count) for stratum, count in seen.items()])


def _inflation(weighting: Weighting, seen: pd.Series) -> pd.Series:
    """What multiplies each stratum's sum of squares. `seen` counts its units that have rows in the model."""
    drawn, undrawn = _drawn(weighting, seen), np.array([weighting.share_undrawn(stratum) for stratum in seen.index])
    return pd.Series(undrawn * drawn / np.maximum(drawn - 1, 1), seen.index)


def _about_the_strata_means(
    weighting: Weighting, squares: Array, totals: pd.DataFrame, seen: pd.Series
) -> ScoreVariance:
    drawn, sums = _drawn(weighting, seen), totals.to_numpy()
    of_means = (sums.T * (_inflation(weighting, seen).to_numpy() / drawn)) @ sums
    return ScoreVariance(squares - of_means, degrees_of_freedom(seen.to_numpy(), drawn))


def degrees_of_freedom(seen: Array, drawn: Array) -> int:
    """The rank that the variance can have, from each stratum's clusters: those with some rows, and all of them.

    For a whole survey it is the clusters less the strata. The totals sum to zero, so it is under the clusters seen.
    """
    return int(min(np.minimum(seen, drawn - 1).sum(), seen.sum() - 1))


def with_sandwich_errors(design: Design, found: Estimate, link_scale: float) -> RestrictedEstimate:
    """In an exponential family the coefficients' errors need nothing of θ, whose own are left out."""
    size, joint = found.likelihood.size, isinstance(found, JointEstimate)
    spread = (
        found.joint_spread
        if isinstance(found, JointEstimate)
        else block_diag(found.spread, np.zeros((len(found.theta), 0)))
    )
    rows = RowScores(design, found.likelihood.basis, found.layout, found.gamma, found.theta)
    variance = score_variance(rows, link_scale, corrected=False)
    matrix = variance.matrix + (variance.leverage.unseen_information if variance.leverage else 0)
    values, vectors = np.linalg.eigh(spread.T @ np.nan_to_num(matrix) @ spread)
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
