"""New values for every gap, given one draw of the analysis model's parameters.

This is the substantive-model-compatible imputation of Bartlett, Seaman, White and Carpenter (2015). Each incomplete
predictor x is drawn in turn, with a density in proportion to

    p(x | the other predictors)  ×  p(response | all the predictors)  ×  p(auxiliary columns | predictors, response).

The second factor is the analysis model's own likelihood, so the imputations have its interactions, transforms, groups
and censoring. The others are regressions of latent values (`scales.py`). An auxiliary column is modelled as a
consequence, so it may be related to the response in ways that the analysis leaves out. Its own gaps are filled too.
"""

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..design.completions import Completions, like, raw
from ..design.regression import Regression
from ..results.fitted import Fitted
from .analysis import Analysis
from .columns import Features, Grouping, features_of, groupings_of, is_coded_as_labels, owner_of, scale_of
from .variable import Variable

MOST_DUMMIES = 200  # A complete factor with more levels enters the other columns' models as a grouping.


class Imputer:
    def __init__(
        self, regression: Regression, start: Completions, auxiliary: tuple[str, ...], rng: np.random.Generator
    ) -> None:
        self._regression, self._shared, self._gaps, self._rng = regression, start.shared, start.rows, rng
        self._values = {str(name): raw(column).copy() for name, column in start.shared.items()}
        self._groupings = groupings_of(regression, start.shared)
        self._features: dict[str, Features] = {}
        formula, weighting = regression.formula, regression.weighting
        labels = {name for factor in formula.groupers for name in factor.variables} | {*weighting.design_columns}
        known = [*formula.predictors, *regression.trial_columns, *filter(None, [weighting.column])]
        predictors = [name for name in dict.fromkeys(known) if name not in labels]
        outcomes = [name for name in formula.response_variables if name not in predictors]
        auxiliary = tuple(sorted(auxiliary, key=lambda name: (len(start.rows.get(name, ())), name)))
        for name in [*predictors, *outcomes, *auxiliary]:
            self._add_features(name)
        self._variables = [
            self._variable(name, [other for other in predictors if other != name])
            for name in sorted(set(predictors) & set(start.rows))
        ]
        self._auxiliary = [
            self._variable(name, [*predictors, *outcomes, *auxiliary[:j]]) for j, name in enumerate(auxiliary)
        ]

    def _observed(self, name: str) -> Array:
        observed = np.ones(len(self._shared), bool)
        observed[self._gaps.get(name, [])] = False
        return observed

    def _add_features(self, name: str) -> None:
        column, observed = self._shared[name], self._observed(name)
        may_be_coded = name in self._regression.predictors
        is_labels = column.dtype == "category" or (may_be_coded and is_coded_as_labels(self._regression, name))
        if is_labels and observed.all() and column.nunique() > MOST_DUMMIES:
            self._groupings.append(Grouping(pd.factorize(column)[0]))
        else:
            self._features[name] = features_of(self._values[name][observed], is_labels)

    def _variable(self, name: str, given: list[str]) -> Variable:
        observed = self._observed(name)
        owner = owner_of(self._values[name], observed, self._groupings)
        one_for_each_unit = np.flatnonzero(observed)[np.unique(owner.codes[observed], return_index=True)[1]]
        scale = scale_of(self._regression, self._shared, name, one_for_each_unit)
        features = {other: self._features[other] for other in given if other in self._features}
        variable = Variable(name, scale, owner, self._values[name], observed, features, self._groupings)
        self._values[name] = variable.by_row
        return variable

    def frame(self) -> pd.DataFrame:
        """The rows as they are now completed."""
        return self._shared.assign(**{name: like(self._shared[name], self._values[name]) for name in self._gaps})

    def sweep(self, fitted: Fitted | None, is_tuning: bool) -> None:
        """Draw every gap afresh. `fitted` has one draw; with None the response is ignored, which gives a start."""
        analysis = Analysis(fitted) if fitted else None
        for variable in self._auxiliary:
            variable.update_model(self._values, self._rng, is_tuning)
        for variable in self._variables:
            variable.update_model(self._values, self._rng, is_tuning)
            self._draw(variable, analysis, is_tuning)
        for variable in self._auxiliary:
            variable.follow(self._values)
            self._draw(variable, None, is_tuning)

    def revise(self) -> bool:
        """Give a freer model to any column that is not normal, and tell whether there was one."""
        return sum(variable.drop_normality_if_refuted() for variable in [*self._variables, *self._auxiliary]) > 0

    def _draw(self, variable: Variable, analysis: Analysis | None, is_tuning: bool) -> None:
        name, rows = variable.name, variable.rows
        if not len(rows):
            return
        later = [own for own in self._auxiliary if name in own.given]
        frame = self.frame().iloc[rows]

        def log_density(candidates: Array) -> Array:
            total = np.zeros(candidates.shape)
            for own in later:
                own.follow(self._values)
                total += own.log_density_if(variable, candidates, self._values[name])
            return total + analysis.log_density_if(variable, candidates, frame) if analysis else total

        for chosen in variable.draw(log_density, self._rng, is_tuning):
            self._values[name] = variable.by_row
            if analysis:
                analysis.accept(chosen)
