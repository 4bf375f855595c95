"""What the residuals show to be wrong with a model, in sentences.

A fault is named only if it is both clear and large: with enough rows, every model fails a test.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import iqr

from ..compute.arrays import Array
from ..design.formula import variables_of
from ..design.regression import Regression
from ..results.residual_checks import QQ, Pattern, Scores
from . import remedies

FALSE_ALARM = 0.01  # the chance, for a right model, of a remark on the scores' distribution; and of one on a pattern
LEAST_GAP = 0.2  # between a sorted score and its expectation, in standard deviations
LEAST_DRIFT = 0.2  # between the mean scores of two bins, in the same units
LEAST_FAN = 1.25  # the ratio of two bins' spreads
LEAST_SPREAD = 1.1  # the ratio between the scores' sd and 1, either way
FAR = 2.0  # A score beyond this is in a tail.


@dataclass(frozen=True)
class Misfit:
    sentence: str
    column: str | None = None  # along which it shows


def misfits(regression: Regression, frame: pd.DataFrame, scores: Scores, qq: QQ) -> list[Misfit]:
    along: dict[str | None, pd.Series] = {None: pd.Series(scores.fitted)}
    for name in variables_of(regression.formula.factors):
        along[name] = frame[name].iloc[scores.rows]
    threshold = FALSE_ALARM / (2 * len(along))  # shared among two tests of each
    found = [Misfit(sentence)] if (sentence := _of_the_distribution(regression, scores.values, qq)) else []
    patterns = {column: Pattern.along(scores.values, values) for column, values in along.items()}
    drifts = [c for c, pattern in patterns.items() if pattern.p_drift < threshold and pattern.drift > LEAST_DRIFT]
    fans = [c for c, pattern in patterns.items() if pattern.p_fan < threshold and pattern.fan > LEAST_FAN]
    if drifts:
        drifts.sort(key=lambda column: (column is None, patterns[column].p_drift))
        sentence = (
            f"The model predicts too high for some values of {_named(drifts)}, and too low for others. It may lack a "
            "curve or an interaction, or need another link."
        )
        found.append(Misfit(sentence, drifts[0]))
    if fans:
        fans.sort(key=lambda column: patterns[column].p_fan)
        sentence = (
            f"The outcome's scatter changes with {_named(fans)} in a way that the model does not allow for, so its "
            "ranges are too narrow for some rows and too wide for others."
        ) + remedies.for_unequal_spread(regression, fans[0])
        found.append(Misfit(sentence, fans[0]))
    return found


def _named(columns: list[str | None]) -> str:
    *others, last = ("the prediction" if column is None else column for column in columns)
    return f"{', '.join(others)} and {last}" if others else last


def _of_the_distribution(regression: Regression, scores: Array, qq: QQ) -> str | None:
    lower, upper = qq.band(1 - FALSE_ALARM / 2)
    # The band shares its chance of error among all the ranks. The two extremes get the other half to themselves.
    extreme = -ndtri(FALSE_ALARM / 4 / len(scores))
    lower[0], upper[-1] = max(lower[0], -extreme), min(upper[-1], extreme)
    gaps = qq.observed - qq.expected
    strays = ((qq.observed < lower) | (qq.observed > upper)) & (np.abs(gaps) > LEAST_GAP)
    if not strays.any():
        return None
    far = f"{np.mean(np.abs(scores) > FAR):.1%} of the rows are far from their prediction, where it expects "
    far += f"{2 * ndtr(-FAR):.1%}."
    spread = iqr(scores, scale="normal")  # which a few outliers do not move
    if spread > LEAST_SPREAD and scores.std() > LEAST_SPREAD:
        return f"The outcome varies more than the model allows: {far} The ranges in this report may be too narrow."
    if spread < 1 / LEAST_SPREAD and scores.std() < 1 / LEAST_SPREAD:
        return f"The outcome mostly varies less than the model allows: {far} The ranges in this report may be too wide."
    too_high = np.any(strays & (qq.expected > FAR) & (gaps > 0))
    too_low = np.any(strays & (qq.expected < -FAR) & (gaps < 0))
    if too_high or too_low:
        side = "above or below" if too_high and too_low else "above" if too_high else "below"
        return (
            f"Some rows lie further {side} their prediction than the model allows.{remedies.for_outliers(regression)}"
        )
    return "The outcome's scatter around its predictions has another shape than the model assumes."
