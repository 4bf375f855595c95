"""Which component each feature gets, and the priors."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing, suggestion, warn
from ..linalg.qr import echelon
from .component import Component, Labelled
from .counts import Counts
from .features import Features
from .kernel import Kernel
from .normal import Normal
from .shares import GivenProportions, Levels, Proportions


def constant_features(features: Features, data: Labelled) -> dict[str, float]:
    """They say nothing of the class, and have no density."""
    level = np.ptp(data.x, axis=0) <= 1e-14 * np.abs(data.x[0])
    constants = {features.names[j]: float(data.x[0, j]) for j in np.flatnonzero(level)}
    if level.all():
        raise InputError(f"Every feature is constant in the rows used: {listing(constants)}.")
    if constants:
        warn(f"{listing(constants)} is constant in the rows used, and is left out.")
    return constants


def proportions_prior(given: Any, classes: list[Any]) -> Component:
    if given is None:
        return Proportions([], np.ones(len(classes)))
    given = given.to_dict() if isinstance(given, pd.Series) else given
    if not isinstance(given, Mapping) or set(given) != set(classes):
        raise InputError(f"proportions= must be a dict with a share for each class: {listing(classes, 12)}.")
    shares = np.array([given[level] if isinstance(given[level], Real) else np.nan for level in classes], float)
    if not ((shares > 0).all() and abs(shares.sum() - 1) < 0.011):
        raise InputError(f"The proportions must be above zero and sum to 1, and are {listing(given.values(), 12)}.")
    return GivenProportions([], shares / shares.sum())


def naive_priors(features: Features, data: Labelled, varying: list[str], kernel: list[str]) -> list[Component]:
    levels, counts = features.levels, [name for name in varying if name in features.counts]
    normal = [name for name in varying if name not in {*levels, *counts, *kernel}]
    return [
        *([Normal.weak(normal, features.of(data, normal))] if normal else []),
        *([Counts.weak(counts, features.of(data, counts))] if counts else []),
        *(
            Levels([name], np.ones((data.classes, len(levels[name]))), levels[name])
            for name in varying
            if name in levels
        ),
        *(Kernel.weak([name], features.of(data, [name])) for name in varying if name in kernel),
    ]


def check_roles(features: Features, kernel: list[str]) -> None:
    numeric = [name for name in features.names if name not in features.levels]
    plain = [name for name in numeric if name in features.regression.predictors]
    for option, names, choices, kind in (
        ("counts", features.counts, plain, "column"),
        ("kernel", kernel, numeric, "term"),
    ):
        for name in names:
            if name not in choices:
                hint = suggestion(name, choices) if choices else "It has none."
                raise InputError(f"{option}= names {name!r}, which is not a numeric {kind} of the formula. {hint}")
    if both := [name for name in kernel if name in features.counts]:
        raise InputError(f"{listing(both)} is in both counts= and kernel=. Choose one.")


def dependent_features(features: Features, data: Labelled, varying: list[str]) -> dict[str, list[float]]:
    """Those that are sums of earlier ones: for each, a constant and its multiple of each feature that is kept.

    They say nothing more of the class. Only the prior would give them a density, and it would favour large classes.
    """
    data = features.of(data, varying)
    if len(data.x) <= len(varying):
        warn("There are no more rows than features, so the covariance comes largely from the prior.")
        return {}
    found = echelon(data.x - data.mean, np.linalg.norm(data.x, axis=0))
    dependent = {
        varying[j]: [float(data.mean @ null), *(-null[found.kept]).tolist()]
        for j, null in zip(found.aliased, found.null_space.T, strict=True)
    }
    if dependent:
        warn(
            f"Some features are linearly dependent: {listing(dependent)} is a combination of earlier ones, and is "
            "left out."
        )
    return dependent
