"""The family or formula to try, when a fit shows a fault that another model allows for."""

import numpy as np
import pandas as pd

from ..design.regression import Regression
from ..families.categorical import Categorical
from ..results.proportionality import JOINT, TREND

WITH_MORE_ZEROS = ("poisson", "negative_binomial")  # the families that have a zero-inflated and a hurdle version
RARELY = 0.01  # the share of simulated data sets that go as far to one side as the real one


def unlikely(statistics: pd.DataFrame) -> pd.Series:
    """Which rows of `predictive_check`'s table are misfits."""
    is_one_sided = np.array([JOINT in name for name in statistics.index], bool)
    return (statistics["p"] < RARELY) | ((statistics["p"] > 1 - RARELY) & ~is_one_sided)


def for_outliers(regression: Regression) -> str:
    """Student's t has only the identity link, and does not take known standard errors."""
    family = regression.family
    suits = family.name == "gaussian" and family.link.name == "identity" and regression.weighting.kind != "se"
    return " Try family='student_t', which allows for outliers." if suits else ""


def for_unequal_spread(regression: Regression, column: str | None) -> str:
    constants = [p.name for p in regression.family.extra_parameters if p.name in ("sigma", "shape")]
    columns = [factor.as_typed for factor in regression.formula.factors if column is None or column in factor.variables]
    if not constants or not columns or regression.weighting.kind == "se":
        return ""
    return f" Try a second formula, such as '{constants[0]} ~ {' + '.join(columns)}'."


def suggestions(regression: Regression, statistics: pd.DataFrame) -> list[str]:
    """`statistics` is the table of `predictive_check`."""
    family, classes, found = regression.family, regression.response.classes, []
    if family.name in WITH_MORE_ZEROS and statistics["p"].get("share of zeros", 1) < RARELY:
        found.append(
            f"There are more zeros than the model allows. Try family='zero_inflated_{family.name}' or "
            f"'hurdle_{family.name}'{'' if family.link.name == 'log' else ', with no link='}."
        )
    misfits = statistics.index[unlikely(statistics)]
    if changing := {name.partition(kind)[2]: None for name in misfits for kind in (JOINT, TREND) if kind in name}:
        one_cause = ", with one cause at a time" if regression.formula.observed.competing else ""
        found.append(
            f"The effect of {' and of '.join(changing)} seems to change with time, and the model gives it one ratio "
            f"throughout. Under family='proportional_hazards'{one_cause}, tv(x) lets the ratio change, and strata(g) "
            "gives each level a baseline of its own."
        )
    if isinstance(family, Categorical) and len(classes) > 2 and not any(isinstance(level, str) for level in classes):
        found.append("The classes are numbers. If they have an order, family='ordinal' needs far fewer coefficients.")
    return found
