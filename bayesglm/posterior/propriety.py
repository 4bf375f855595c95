"""Refusing a posterior that has no finite integral."""

from dataclasses import replace

import numpy as np

from ..classical.mle import terms_where
from ..classical.separation import Constraints, unbounded_directions
from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import InputError, listing
from ..priors import Flat
from .specification import Specification

REMEDY = "Leave out Flat() to get the weak default, or give a proper prior such as Normal(0, 10)."


def refuse_improper(spec: Specification) -> None:
    flat = spec.priors.flat[: len(spec.priors.unit)]
    if flat.any():
        _refuse_flat_coefficients(spec, flat)
    if spec.density.aux_prior is not None:
        _refuse_free_aux(spec, int(flat.sum()))


def _refuse_flat_coefficients(spec: Specification, flat: Array) -> None:
    def refuse(terms: list[str], cause: str) -> None:
        if terms:
            raise InputError(f"With flat priors the posterior is improper: {cause} {listing(terms, 10)}. {REMEDY}")

    family = spec.regression.family
    if len(spec.basis.aliased):
        null = np.linalg.qr(spec.priors.from_beta @ spec.basis.null_space)[0]
        held, directions = np.linalg.eigh(null[~flat].T @ null[~flat])  # by the proper priors
        loose = null @ directions[:, held < 1e-14]
        refuse(
            terms_where(spec.regression, np.abs(loose.T) > 1e-6),
            "linear dependence (aliasing) leaves no limit on",
        )
    if (side := family.plateau) is not None:
        terms = _escaping(spec, flat, lambda block: (side * block.X, block.X[:0]))
        refuse(terms, f"the likelihood of {family} levels off, and so puts no limit on")
    if spec.estimate.unbounded.size:
        refuse(_escaping(spec, flat, family.recession), "the outcome is separated by")


def _escaping(spec: Specification, flat: Array, constraints: Constraints) -> list[str]:
    """The flat terms that can run off in a direction that the constraints allow."""
    Q, R = np.linalg.qr((spec.basis.R @ spec.priors.to_beta)[:, flat])

    def among_flat(block: Block) -> tuple[Array, Array]:
        return constraints(replace(block, X=block.X @ Q))

    directions = unbounded_directions(spec.basis.rows, among_flat, spec.priors.predictors * len(R))
    moved = np.zeros((directions.shape[1] * spec.priors.predictors, len(flat)))
    moved[:, flat] = np.abs(np.linalg.solve(R, directions.T.reshape(-1, len(R)).T).T)
    return terms_where(spec.regression, moved > 1e-6 * moved.max(initial=0))


def _refuse_free_aux(spec: Specification, flat_count: int) -> None:
    family, found, count = spec.regression.family, spec.estimate, spec.basis.total_weight
    name = family.aux_name
    if found.exact and found.residual_df > 0:
        raise InputError(
            f"The formula fits {spec.regression.response.expression.label} exactly, so the posterior of {name} is "
            f"improper. Check that the response is not constant or among the predictors, or give a known "
            f"{name} as prior_aux=Fixed(value)."
        )
    if not isinstance(spec.priors.aux, Flat):
        return
    if not family.dispersion_power:
        raise InputError(
            f"Flat() on the {family.name} {name} gives an improper posterior, since the likelihood levels off "
            "as it grows. Leave out prior_aux, or give a proper prior such as Gamma(2, 0.1)."
        )
    # The likelihood falls as sigma^-(rows − flat coefficients), and in the shape only through the residuals.
    if count - flat_count < 2 if family.dispersion_power > 0 else found.residual_df <= 0:
        raise InputError(
            f"Flat() on {name} gives an improper posterior: {count:,.0f} rows are too few for "
            f"{len(spec.priors.unit)} coefficients. Leave out prior_aux, or give a proper prior."
        )
