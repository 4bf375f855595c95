"""Estimators for scikit-learn's pipelines and searches. They need the extra `bayesglm[sklearn]`."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from .compute.arrays import Array
from .design.columns import is_dictionary
from .errors import ExactFit, InputError, listing, warn
from .families import resolve_family
from .model import Model
from .priors import Fixed, Prior

__all__ = ["BayesianGLMClassifier", "BayesianGLMRegressor"]

WEIGHTS = "sample_weight"  # the column that holds them
SEED_LIMIT = 2**31 - 1
LEAST_NOISE = 1e-6  # beside the outcome's sd. It stands for none, since a search should not stop at noiseless data.


class _Estimator(BaseEstimator):
    family: Any
    prior: Prior | Mapping[str, Prior] | None
    formula: str | Sequence[str] | None
    random_state: Any

    def _frame(self, X: Any, fitting: bool) -> pd.DataFrame:
        """A frame keeps its labels and types. An array's columns are named x0, x1, and so on."""
        is_frame = hasattr(X, "columns")
        least = {} if is_frame else {"ensure_min_samples": 2 if fitting else 1, "dtype": float}
        X = validate_data(self, X, reset=fitting, skip_check_array=is_frame, **least)
        frame = pd.DataFrame(X.to_pandas() if hasattr(X, "to_pandas") else X)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        return frame.set_axis(list(names), axis=1).reset_index(drop=True)

    def _fit(self, frame: pd.DataFrame, y: Array, weights: Array | None, **options: Any) -> None:
        options["prior"] = self.prior
        if self.formula is None and not hasattr(self, "feature_names_in_") and (frame.dtypes == np.float64).all():
            frame, y, weights = _distinct_rows(frame, y, weights)
        if weights is not None:  # Fractions cannot be copies of a row.
            options["weight_kind"] = "sampling" if (weights % 1).any() else "frequency"
        if self.formula is None:
            model = Model.from_arrays(frame, y, weights=weights, **options)
        else:
            first, *others = [self.formula] if isinstance(self.formula, str) else self.formula
            response, _, terms = first.rpartition("~")
            response = response.strip() or "y"
            if not response.isidentifier() or response in frame:
                raise InputError(
                    f"The left of the formula only names y, so it must be a name that X lacks, not {response!r}."
                )
            frame = frame.assign(**{response: y}, **({} if weights is None else {WEIGHTS: weights}))
            formulas = [f"{response} ~ {terms.strip()}", *others]
            model = Model(
                formulas if others else formulas[0], frame, weights=None if weights is None else WEIGHTS, **options
            )
        self._seed = check_random_state(self.random_state).randint(SEED_LIMIT)
        self.fit_ = model.fit(seed=self._seed, progress=False)


def _distinct_rows(frame: pd.DataFrame, y: Array, weights: Array | None) -> tuple[pd.DataFrame, Array, Array | None]:
    """Sort the rows and count the copies. Then a weight and a repeat give the very same draws, as scikit-learn asks."""
    counts = np.ones(len(y)) if weights is None else weights
    if (counts % 1).any() or (counts < 0).any():
        return frame, y, weights
    used = np.flatnonzero(counts)
    _, first, copy_of = np.unique(np.column_stack([frame, y])[used], axis=0, return_index=True, return_inverse=True)
    counts = np.bincount(copy_of, counts[used])
    return frame.iloc[used[first]], y[used[first]], counts if counts.max() > 1 else None


def _checked(frame: pd.DataFrame, y: Any, sample_weight: Any, dtype: Any) -> tuple[Array, Array | None]:
    """The response and the weights, as vectors with one value for each row."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
    check_consistent_length(frame, y)
    if sample_weight is None:
        return y, None
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name=WEIGHTS)
    if weights.shape != y.shape:
        raise InputError(f"sample_weight must have the shape {y.shape}, not {weights.shape}.")
    if not weights.any():
        raise InputError("Every sample weight is zero.")
    return y, weights


def _in_order(y: Any, classes: Array) -> Array:
    """The sorted classes in the order that y declares. Numbers need no declaration."""
    declared = _declared_order(y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y)
    if declared is not None:
        return classes[np.argsort([declared.index(label) for label in classes])]
    if any(isinstance(label, str) for label in classes):
        raise InputError(
            f"y holds labels that have no order ({listing(classes)}), and family='ordinal' needs one. Pass "
            "pd.Series(y, dtype=pd.CategoricalDtype(['low', 'medium', 'high'], ordered=True)), or numbers."
        )
    return classes


def _declared_order(y: Any) -> list[Any] | None:
    """The levels of an ordered categorical: pandas', Arrow's, or an Enum of polars."""
    dtype: Any = getattr(y, "dtype", None)
    if type(dtype).__name__ == "Enum" or getattr(dtype, "ordered", False):
        return list(dtype.categories)
    if is_dictionary(dtype) and dtype.pyarrow_dtype.ordered:
        return pa.table({"y": y})["y"].combine_chunks().dictionary.to_pylist()
    return None


class BayesianGLMRegressor(RegressorMixin, _Estimator):
    """A `Model` of a numeric outcome. After `fit`, its `Fit` is at `fit_`.

    Args:
        family: As for `Model`.
        prior: As for `Model`, such as `Ridge()`.
        formula: Such as `"~ s(age) + (1 | site)"`. By default every column has a slope.
        random_state: Fixes the draws.
    """

    def __init__(
        self, *, family: Any = "gaussian", prior: Any = None, formula: Any = None, random_state: Any = None
    ) -> None:
        self.family, self.prior, self.formula, self.random_state = family, prior, formula, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole-number weights are copies of a row. If any is a fraction, they are sampling weights."""
        frame = self._frame(X, fitting=True)
        y, weights = _checked(frame, y, sample_weight, float)
        try:
            self._fit(frame, y, weights, family=self.family)
        except ExactFit:
            if self.family != "gaussian":
                raise
            sd = np.sqrt(np.cov(y, aweights=weights, ddof=0)) or 1
            sigma = LEAST_NOISE * 10 ** np.round(np.log10(sd))  # rounded, so that the rows' order cannot change it
            warn(f"X fits y exactly, so sigma cannot be estimated, and is held at {sigma:.2g}.")
            self._fit(frame, y, weights, family=self.family, prior_aux=Fixed(float(sigma)))
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The posterior mean of the expected outcome. `return_std` adds the sd of a new outcome, noise included."""
        check_is_fitted(self)
        frame = self._frame(X, fitting=False)
        mean = self.fit_.predict(frame, seed=self._seed)["mean"].to_numpy(copy=True)
        if not return_std:
            return mean
        return mean, self.fit_.predict(frame, kind="response", seed=self._seed)["sd"].to_numpy(copy=True)


class BayesianGLMClassifier(ClassifierMixin, _Estimator):
    """A `Model` of classes. After `fit`, its `Fit` is at `fit_`, and numbers them in the order of `classes_`.

    scikit-learn's metrics take `classes_` to be sorted, so it always is. Under "ordinal", `fit_` numbers the classes in
    their own order instead, which is that of `order_`.

    Args:
        family: By default "bernoulli" for two classes, and otherwise "categorical". "ordinal" needs a y of numbers,
            or an ordered categorical.
        prior: As for `Model`, such as `Ridge()`.
        formula: Such as `"~ s(age) + (1 | site)"`. By default every column has a slope.
        random_state: Fixes the draws.
    """

    def __init__(self, *, family: Any = None, prior: Any = None, formula: Any = None, random_state: Any = None) -> None:
        self.family, self.prior, self.formula, self.random_state = family, prior, formula, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole-number weights are copies of a row. If any is a fraction, they are sampling weights."""
        frame = self._frame(X, fitting=True)
        labels, weights = _checked(frame, y, sample_weight, None)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(np.unique(labels if weights is None else labels[weights > 0])) < 2:
            raise InputError("y has only one class, so there is nothing to tell apart.")
        family = self.family or ("bernoulli" if len(self.classes_) == 2 else "categorical")
        self.order_ = _in_order(y, self.classes_) if resolve_family(family, None).ordered else self.classes_
        self._fit(frame, pd.Index(self.order_).get_indexer(labels), weights, family=family)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Each class's posterior predictive probability. A class whose rows all had no weight has none."""
        check_is_fitted(self)
        shares = self.fit_.predict_proba(self._frame(X, fitting=False), seed=self._seed)
        codes = pd.Index(self.order_).get_indexer(self.classes_)
        return shares.reindex(columns=codes, fill_value=0.0).to_numpy(copy=True)

    def predict(self, X: Any) -> Array:
        """The most probable class."""
        shares = self.predict_proba(X)
        if np.isnan(shares).any():
            raise InputError("A row of X has a missing value, so it has no most probable class.")
        return self.classes_[shares.argmax(axis=1)]
