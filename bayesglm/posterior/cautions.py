"""Sentences about what the data and the default priors are doing to a posterior."""

from collections.abc import Iterator

import numpy as np

from ..classical.marginal import Mode
from ..classical.newton import ROUGH
from ..classical.table import separation_notice
from ..compute.arrays import Array
from ..design.regression import Regression
from ..errors import listing
from ..terms.wide import WIDE
from .dispersion import dispersion_cautions
from .smoothness import small_bases
from .specification import Specification

MOST_ALIASES_NAMED = 5
MANY_COLUMNS = 20  # Fewer get no warning of overfitting, however few the rows.
NOTABLE_SHIFT = 2.0  # standard errors by which a default prior must move a coefficient to be mentioned


def design_cautions(spec: Specification) -> list[str]:
    """Those that need no fit."""
    noise = next((constant.name for constant in spec.layout.constants), None)
    of_terms = (caution for term in spec.layout.penalised for caution in term.cautions(spec.basis, noise))
    return [*_aliasing(spec), *of_terms, *_outcome_as_predictor(spec)]


def _outcome_as_predictor(spec: Specification) -> Iterator[str]:
    """`Model` refuses predictors that give the outcome away. In Surv(end - start, event) it cannot tell which would."""
    formula = spec.regression.formula
    if "event" not in formula.observed:
        return
    at_entry = formula.observed["entry"].variables if "entry" in formula.observed else ()
    if shared := [name for name in formula.response_variables if name in formula.predictors and name not in at_entry]:
        yield (
            f"The predictors use {listing(shared)}, which is part of the outcome. Unless it was known when each row "
            "came to be at risk, that biases the effects, and can reverse them."
        )


def fit_cautions(spec: Specification, mode: Mode) -> list[str]:
    """Shrunk slopes need have no classical estimate, so there is none to set the mode beside."""
    beside_the_estimate = [] if spec.layout.shrinkage else [*_separation(spec), *_default_priors(spec, mode)]
    return [*beside_the_estimate, *dispersion_cautions(spec, mode), *small_bases(spec, mode)]


def _aliasing(spec: Specification) -> Iterator[str]:
    terms, basis, common = spec.regression.terms, spec.basis, spec.layout.common
    if spec.layout.shrinkage and spec.layout.shrinkage.columns[basis.aliased].all():  # That is what it is for.
        return
    if not len(basis.aliased):
        if common.default.sum() > max(MANY_COLUMNS, basis.total_weight * WIDE):
            yield (
                f"There are {len(terms):,} columns for {basis.total_weight:,.0f} rows. The default priors are too weak "
                "for so many, and will overfit. Consider prior=bg.Ridge() or prior=bg.Horseshoe()."
            )
        return
    causes, absorbed = [], spec.regression.absorbed
    within = f" within each level of {absorbed.factor.label}" if absorbed else ""
    for j, null in zip(basis.aliased[:MOST_ALIASES_NAMED], basis.null_space.T, strict=False):
        parts = [terms[i] for i in np.flatnonzero(null) if i != j]
        constant = parts in ([], ["Intercept"])
        causes.append(f"{terms[j]} is {'constant' if constant else 'a combination of ' + listing(parts)}{within}")
    if unnamed := len(basis.aliased) - len(causes):
        causes.append(f"and {unnamed:,} more")
    wide = ""
    if len(terms) > spec.design.n_rows:
        wide = " There are more columns than rows, so consider prior=bg.Ridge() or prior=bg.Horseshoe()."
    yield (
        f"Some columns are linearly dependent (aliased): {'; '.join(causes)}.{wide} Only the priors "
        "tell their coefficients apart."
    )


def _separation(spec: Specification) -> Iterator[str]:
    """A stratum that is followed for only part of the time leaves the rest of its baseline open, which does no harm."""
    regression = spec.regression
    if eventless := regression.cohort.eventless:
        yield f"There are no events where {', or where '.join(eventless)}, so those rows say nothing of any ratio."
    if np.any(spec.estimate.separated & ~_places_the_strata(regression)):
        yield f"{separation_notice(spec.estimate)} The posterior is finite, but its size there comes from the prior."


def _places_the_strata(regression: Regression) -> Array:
    """Which columns only shape the strata's baselines, and are nobody's question."""
    strata = regression.formula.strata
    terms = (column.term for own in regression.linear_predictors for column in own.columns)
    return np.array([bool(strata) and term in ((), *strata) for term in terms], bool)


def _default_priors(spec: Specification, mode: Mode) -> Iterator[str]:
    """Name the coefficients that would be far from their mode if the default priors were flat."""
    density, common, found = spec.density, spec.layout.common, spec.estimate
    comparable = common.default & ~spec.basis.null_space.any(axis=1) & ~_places_the_strata(spec.regression)
    if found.boundary or not comparable.any():
        return
    beta = common.beta(density.split(mode.b)[0])

    def moved_from(reference: Array, se: Array) -> list[str]:
        return common.labels_where(comparable & (np.abs(beta - reference) > NOTABLE_SHIFT * se))

    # The maximum likelihood estimate is that reference already, unless effects or other priors move it too.
    is_another_model = spec.layout.penalised or spec.layout.errors
    terms = [] if is_another_model else moved_from(found.beta, found.se)
    needs_a_refit = is_another_model or (terms and (spec.layout.n_theta or not common.default.all()))
    if needs_a_refit and not found.unbounded.size and not len(spec.basis.aliased):
        without_defaults = density.with_prior(density.prior.made_normal(common.has_default_prior, np.inf))
        alone = without_defaults.conditional_mode(mode.theta, mode.b, ROUGH)
        if alone.converged:
            se = np.linalg.norm(common.beta(alone.local.factor.common_spread.T), axis=0)
            terms = moved_from(common.beta(density.split(alone.point)[0]), se)
    if terms:
        yield (
            f"The default prior moves {listing(terms, 10)} by more than two standard errors from the classical "
            "estimate. If such large effects are plausible, give wider priors with prior= and prior_intercept=."
        )
