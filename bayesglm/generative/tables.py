"""A classifier's parameters as the rows of a table, and its printed facts."""

from itertools import product

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from .classifier import Classifier
from .component import Values

UNLISTED = ("cov", "precision")  # in idata alone

TITLES = {"NaiveBayes": "naive Bayes", "LDA": "linear discriminant analysis", "QDA": "quadratic discriminant analysis"}


def parameters(classifier: Classifier, draws: Values) -> tuple[Array, pd.Index]:
    """Shaped (draws, parameters), with labels such as `mu[Adelie, bill_length_mm]`."""
    coords, listed = classifier.coords, {name: v for name, v in draws.items() if name not in UNLISTED}
    labels = [
        f"{name}[{', '.join(map(str, key))}]"
        for name in listed
        for key in product(*(coords[dim] for dim in classifier.dims[name]))
    ]
    columns = [values.reshape(len(values), -1) for values in listed.values()]
    return np.hstack(columns or [np.zeros((1, 0))]), pd.Index(labels, name="parameter")


def facts(classifier: Classifier) -> dict[str, str]:
    regression = classifier.features.regression
    total = f"; {regression.weights} sums to {classifier.total_weight:,.0f}" if regression.weights else ""
    lines = {
        "Formula": regression.formula.text,
        "Model": TITLES[classifier.kind],
        "Classes": ", ".join(map(repr, classifier.features.classes)),
        "Rows": f"{classifier.n_rows:,} used, {classifier.n_dropped:,} dropped{total}",
        "Constant": ", ".join(classifier.constants),
        "Dependent": ", ".join(classifier.dependent),
        "Kernels": ", ".join(classifier.kernels) + " (no posterior draws)" if classifier.kernels else "",
    }
    return {name: text for name, text in lines.items() if text}
