"""The family or formula to try, when a fit shows a fault that another model allows for."""

import pandas as pd

from ..design.regression import Regression

WITH_MORE_ZEROS = ("poisson", "negative_binomial")  # the families that have a zero-inflated and a hurdle version
RARELY_SO_MANY = 0.01  # the share of simulated data sets that have as many zeros as the real one


def for_outliers(regression: Regression) -> str:
    return " Try family='student_t', which allows for outliers." if regression.family.name == "gaussian" else ""


def for_unequal_spread(regression: Regression, column: str | None) -> str:
    constants = [p.name for p in regression.family.extra_parameters if p.name in ("sigma", "shape")]
    if not constants:
        return ""
    columns = [factor.as_typed for factor in regression.formula.factors if column is None or column in factor.variables]
    return f" Try a second formula, such as '{constants[0]} ~ {' + '.join(columns)}'."


def suggestions(regression: Regression, statistics: pd.DataFrame) -> list[str]:
    """`statistics` is the table of `predictive_check`."""
    family, classes, found = regression.family, regression.response.classes, []
    if family.name in WITH_MORE_ZEROS and statistics["p"].get("share of zeros", 1) < RARELY_SO_MANY:
        found.append(
            f"There are more zeros than the model allows. Try family='zero_inflated_{family.name}' or "
            f"'hurdle_{family.name}'."
        )
    if family.predictor_per_class and len(classes) > 2 and not any(isinstance(level, str) for level in classes):
        found.append("The classes are numbers. If they have an order, family='ordinal' needs far fewer coefficients.")
    return found
