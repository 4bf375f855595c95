"""Each term's share of the variance that the predictors leave: the intraclass correlation, heritability and I².

All are on the scale of the mean's linear predictor. The residual's is that of the error where there is one, such as the
logistic error behind a yes or a no. Otherwise it is that of the link of an average row's response (Nakagawa, Johnson
and Schielzeth 2017, J. R. Soc. Interface 14).
"""

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError
from ..families.unequal_ordinal import SCALE
from ..terms.description import Description
from ..terms.effects import GroupEffects
from ..terms.latent import Latent
from ..terms.surface import Products
from .fitted import Fitted
from .summary import describe

LATENT_ERRORS = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}  # their variances, by link


def variances(description: Description, posterior: xr.Dataset, frame: pd.DataFrame, prob: float) -> pd.DataFrame:
    regression, fitted = description.regression, Fitted.read(description, posterior)
    if regression.axis.size > 1:
        raise InputError("Under family='categorical' each class has its own variances, so they have no one share.")
    block, parts = regression.block(frame), {}
    for term, effects in zip(description.layout.penalised, fitted.effects, strict=True):
        if isinstance(effects, GroupEffects) and not term.formula:
            values = block.groups[effects.position].values
            moments = values.T * block.weights @ values / block.weights.sum()
            parts[term.name] = np.einsum("ab,dac,dbc->d", moments, effects.root, effects.root)
        elif isinstance(term, Latent) and not isinstance(term.process, Products) and not term.formula:
            parts[term.name] = term.values(np.concatenate(term.read_theta(posterior)))[0][:, 0] ** 2
    if not parts:
        raise InputError("The mean has no group, series or Gaussian process among which to share out the variance.")
    draws = np.column_stack([*parts.values(), _residual_variance(fitted, frame, block)])
    table = describe(draws / draws.sum(axis=1, keepdims=True), pd.Index([*parts, "residual"], name="term"), prob)
    table.insert(0, "variance", np.median(draws, axis=0))
    return table.rename(columns={"mean": "share"})


def _residual_variance(fitted: Fitted, frame: pd.DataFrame, block: Block) -> Array:
    family, ones = fitted.regression.family, np.ones(fitted.count)
    if fitted.regression.weighting.kind == "se":  # the typical one of Higgins and Thompson (2002)
        w = block.precise_weights
        return ones * (len(w) - 1) * w.sum() / (w.sum() ** 2 - w @ w)
    link = family.link.standard
    is_latent = link in LATENT_ERRORS and (family.ordered or family.name in ("bernoulli", "binomial"))
    if is_latent and SCALE not in dict(fitted.regression.formula.others):
        return ones * LATENT_ERRORS[link or ""]

    def total(piece: Block, eta: Array, _: object) -> Array:
        if is_latent:
            return LATENT_ERRORS[link or ""] * np.exp(2 * eta[1]) @ piece.weights
        if family.name == "lognormal":
            sigma = np.exp(eta[1]) if family.modelled else fitted.aux
            return (sigma**2 * piece.weights / piece.precise_weights) @ piece.weights
        return family.outcome_variance(eta, fitted.aux, piece.given)[0] @ piece.weights

    if link == "identity" or is_latent:
        return np.sum(list(fitted.map(frame, total, response=True)), axis=0) / block.weights.sum()
    if link != "log" or family.name == "proportional_hazards":
        raise InputError(f"Under {family} the residual has no variance on the link's scale. See the sds in summary().")

    def sums(piece: Block, eta: Array, _: object) -> Array:
        return np.concatenate([np.exp(eta[:1]), eta[1:]]) @ piece.weights

    average = np.sum(list(fitted.map(frame, sums)), axis=0)[..., None] / block.weights.sum()
    average[0] = np.log(average[0])
    return np.log1p(family.outcome_variance(average, fitted.aux, 1) / family.mean(average, fitted.aux) ** 2)[0, :, 0]
