"""Sentences about what the data and the default priors are doing to a posterior."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..classical.mle import separation_notice, terms_where
from ..compute.arrays import Array
from ..compute.blocks import Block
from ..errors import listing
from ..priors import Flat
from .default_priors import group_moments
from .mode import modes
from .specification import Specification


def aliasing(spec: Specification) -> Iterator[str]:
    terms, basis = spec.regression.terms, spec.basis
    causes = []
    for j, null in zip(basis.aliased[:5], basis.null_space.T, strict=False):
        parts = [terms[i] for i in np.flatnonzero(null) if i != j]
        constant = parts in ([], ["Intercept"])
        causes.append(f"{terms[j]} is {'constant' if constant else 'a combination of ' + listing(parts)}")
    if causes:
        more = f"; and {len(basis.aliased) - 5:,} more" if len(basis.aliased) > 5 else ""
        wide = " There are more columns than rows." if len(terms) > spec.design.n_rows else ""
        yield (
            f"Some columns are linearly dependent (aliased): {'; '.join(causes)}{more}.{wide} Only the priors "
            "tell their coefficients apart."
        )


def awkward_groups(spec: Specification) -> Iterator[str]:
    family = spec.regression.family
    for index, group in enumerate(spec.regression.groups):
        if "Intercept" not in group.terms:
            continue
        noisy = family.aux_name and not spec.priors.known_aux
        if len(group.levels) == spec.basis.total_weight and (noisy or family.most_classes):
            rival = f"from {family.aux_name}" if noisy else "at all"
            yield f"Each level of {group.name} has one row, so the data can hardly tell its sd {rival}. Remove it."
        means, sds = group_moments(spec.basis, index)
        if far := [term for term, mean, sd in zip(group.terms, means, sds, strict=True) if abs(mean) > 10 * sd > 0]:
            yield (
                f"The intercepts of {group.name} are at {far[0]} = 0, far from the data, so their prior also holds "
                f"the slopes together. Centre it, as in (1 + center({far[0]}) | {group.name})."
            )


def separation(spec: Specification) -> Iterator[str]:
    if notice := separation_notice(spec.regression, spec.estimate):
        yield f"{notice} The posterior is finite, but its size there comes from the prior."


def cautions(spec: Specification, mode: Array) -> list[str]:
    return [*separation(spec), *_overdispersion(spec), *_default_priors(spec, mode)]


def _overdispersion(spec: Specification) -> Iterator[str]:
    family, found = spec.regression.family, spec.estimate
    if not family.overdispersion_remedy or found.pearson < 1.5 * found.residual_df or found.residual_df < 1:
        return

    def variance(block: Block) -> float:
        """Of Pearson's statistic, if the family is right: it exceeds a chi-squared's where counts are small."""
        variances = block.trials * family.variance(family.mean(found.predictor(block)[0]))
        return block.weights @ (2 + 1 / np.maximum(variances, 0.01))

    if found.pearson - found.residual_df > 3.5 * np.sqrt(spec.basis.rows.sum(variance)):
        yield (
            f"The counts are overdispersed: the Pearson dispersion is {found.pearson / found.residual_df:.3g}, "
            f"where family={family.name!r} assumes 1, so intervals are too narrow. {family.overdispersion_remedy}"
        )


def _default_priors(spec: Specification, mode: Array) -> Iterator[str]:
    found, priors = spec.estimate, spec.priors
    comparable = priors.default & ~spec.basis.null_space.any(axis=1) & (not found.boundary)

    def moved(reference: Array) -> list[str]:
        return terms_where(spec.regression, comparable & (np.abs(spec.density.beta(mode) - reference) > 2 * found.se))

    terms = moved(found.beta)
    if terms and not priors.default.all() and found.converged and not len(spec.basis.aliased):
        # The user's own priors may be what moved them, so compare with the mode under those alone.
        own = tuple(Flat() if default else p for p, default in zip(priors.coefficients, priors.default, strict=True))
        alone = replace(spec, priors=replace(priors, coefficients=own))
        terms = moved(alone.density.beta(modes(alone)[0].point))
    yield from moved_by_defaults(terms)


def moved_by_defaults(terms: list[str]) -> Iterator[str]:
    if terms:
        yield (
            f"The default prior moves {listing(terms, 10)} by more than two standard errors from the classical "
            "estimate. If such large effects are plausible, give wider priors with prior= and prior_intercept=."
        )
