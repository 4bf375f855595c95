"""A model below the door: its rows and terms, and what is worked out from them once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..classical.estimate import Estimate, estimate
from ..classical.generalised import GeneralisedLeastSquares
from ..classical.joint import joint_estimate
from ..classical.laplace_estimate import laplace_estimate
from ..classical.likelihood import Likelihood, likelihood_of
from ..classical.penalised import PenalisedLikelihood
from ..classical.restricted import RestrictedEstimate, no_estimate, restricted_estimate
from ..classical.sandwich import with_sandwich_errors
from ..classical.start import NullFit, null_fit, starting_point, total_information
from ..classical.steepness import widening
from ..compute.arrays import Array
from ..compute.blocks import Block
from ..compute.caches import PickledWithoutCaches
from ..compute.moments import Moments
from ..design.occasions import Occasions
from ..design.regression import Design, Regression
from ..linalg.qr import Factored, factor_each, side_by_side
from ..priors import Fixed, LogNormal, Prior, Ridge
from ..terms.base import Scales
from ..terms.build import layout_of, stated_labels
from ..terms.build_errors import errors_in_force
from ..terms.constant import with_known_parameter
from ..terms.description import Description
from ..terms.layout import Layout
from ..terms.requested import Request, extra_priors
from ..terms.shrinkage import Shrinkage
from .density import Posterior
from .prior_only import prior_only_directions

MOST_CROSSED = 2000  # effects beside those of the largest group, with which the classical fit takes a few seconds
ALL_BUT_FLAT = LogNormal(0, 30)  # in the log of a ridge's scale, whose estimate it only keeps from running off


@dataclass(frozen=True)
class Specification(PickledWithoutCaches):
    design: Design
    basis: Factored
    null: NullFit
    layout: Layout

    @property
    def regression(self) -> Regression:
        return self.design.regression

    @cached_property
    def description(self) -> Description:
        design, sds = self.design, self._column_sds()
        prior_only = prior_only_directions(self.basis, self.layout.common)
        rows = design.n_rows, design.n_dropped, self.basis.total_weight
        return Description(self.layout, *rows, sds, prior_only, design.imputation)

    def _column_sds(self) -> Array:
        """Each column's sd, with a row counting by its weight times its trials; 1 for the intercept."""
        if self.regression.trials is None and self.regression.absorbed is None:
            return self.basis.sds

        def moments(block: Block) -> tuple[Moments, ...]:
            cases = block.weights * block.trials
            return tuple(Moments.of(column, cases) for column in block.X.T)

        as_given = replace(self.design, regression=replace(self.regression, absorbed=None))
        sds = np.array([column.sd for column in as_given.rows.sum(moments, threaded=False)])
        sds[self.regression.is_intercept] = 1
        return sds

    @cached_property
    def likelihood(self) -> Likelihood:
        arguments = self.regression.family, self.basis, self.design.n_rows, self.layout.penalised
        if self.layout.errors:
            return GeneralisedLeastSquares(*arguments, self.layout.errors.precision(self.occasions))
        return likelihood_of(*arguments)

    @property
    def occasions(self) -> Occasions:
        """Of the rows, under correlated errors."""
        assert self.regression.schedule is not None
        return self.regression.schedule.occasions(self.design.frames.gather("")[0])

    @cached_property
    def density(self) -> Posterior:
        return Posterior(self.likelihood, self.layout)

    @property
    def searched(self) -> "Specification":
        """The model whose modes are searched for. Local scales have none, so standard normal priors stand in."""
        return self._without_shrinkage if self.layout.has_local_scales else self

    @cached_property
    def _without_shrinkage(self) -> "Specification":
        return replace(self, layout=replace(self.layout, shrinkage=None))

    @cached_property
    def _null_gamma(self) -> Array:
        """Common coefficients near the intercept-only fit, at which every mean is in range."""
        return starting_point(self.likelihood.without_effects, self.null)

    @cached_property
    def estimate(self) -> Estimate:
        """The maximum likelihood estimate with every effect at zero and independent errors. It finds any separation."""
        if not self.regression.family.exponential:
            return joint_estimate(self.likelihood.without_effects, self.layout, self.null, self._null_gamma)
        layout = replace(self.layout, errors=None) if self.layout.errors else self.layout
        return estimate(self.likelihood.without_effects, layout, self.design.rows, self.null, self._null_gamma)

    @cached_property
    def _widened(self) -> "Specification | None":
        common = self.layout.common
        has_default_slopes = np.any(common.defaults_of_the_mean & ~self.regression.is_intercept)
        if self.layout.shrinkage or not has_default_slopes or not self.regression.family.link.unitless:
            return None
        factor = widening(self.estimate, self.null.link_scale)
        return replace(self, layout=self.layout.with_common(common.widened(factor))) if factor > 1 else None

    @property
    def with_room_for_the_data(self) -> "Specification":
        """The same model, with wider defaults if the classical estimate is too steep for these."""
        return self._widened or self

    @cached_property
    def start(self) -> tuple[Array, Array]:
        """Where searches start, as θ and gamma: at `estimate` if it is an ordinary maximum, else at the null fit."""
        if self.layout.shrinkage or self.estimate.obstacle:  # Shrunk columns may be too many to estimate.
            return self.layout.theta_start(self.null.extras), self._null_gamma
        return self.layout.theta_start(self.estimate.extras), self.estimate.gamma

    @cached_property
    def classical_objective(self) -> PenalisedLikelihood:
        return PenalisedLikelihood.classical(self.likelihood, self.layout)

    @cached_property
    def classical(self) -> Estimate | RestrictedEstimate:
        """The classical fit of the whole model."""
        if self.regression.weighting.adjusted and not self.layout.penalised:
            return with_sandwich_errors(self.design, self.estimate, self.null.link_scale)
        if self.layout.shrinkage:
            return self._ridge_regression(self.layout.shrinkage)
        if not self.layout.penalised and not self.layout.errors:
            return self.estimate
        found = self.estimate
        if (self.regression.groups or self.regression.series) and not self.regression.family.least_squares:
            return laplace_estimate(self.classical_objective, found, *self.start, self.null.link_scale)
        if found.unbounded.size or not (found.gamma.size or self.layout.cutpoints):
            return no_estimate(found)
        return restricted_estimate(self.classical_objective, found.to_beta, *self.start, self.null.link_scale).beside(
            found
        )

    @property
    def lacks_classical_fit(self) -> str | None:
        """Why a check or a plot should go without it, if they should."""
        if self.layout.shrinkage:
            return "the slopes are shrunk, so they need have no classical estimate"
        if self.regression.absorbed and self.regression.weighting.adjusted:
            return "clustered errors for so large a factor need its dummies, with which the classical fit would be slow"
        sizes = sorted(term.n_coefficients for term in self.layout.penalised)
        if sum(sizes[:-1]) > MOST_CROSSED and self.density.structure.exact is None:
            return "the crossed groups are so large that the classical fit would be slow"
        return None

    def _ridge_regression(self, shrinkage: Shrinkage) -> RestrictedEstimate:
        """A horseshoe has no classical form, so it becomes a ridge too. The other priors stay in force."""
        ridge = replace(shrinkage, prior=Ridge(), global_prior=ALL_BUT_FLAT)
        density, common = Posterior(self.likelihood, replace(self.layout, shrinkage=ridge)), self.layout.common
        theta = np.append(self.start[0][: self.layout.theta_slice(shrinkage).start], np.log(ridge.units) / -2)
        scaled = common.scaled(self._null_gamma.reshape(common.shape[0], -1) @ self.basis.inverse.T)
        to_beta = common.from_scaled(np.eye(len(common.to_beta)))
        return restricted_estimate(density, to_beta, theta, scaled, self.null.link_scale)


def specify(design: Design, priors: Request | Layout) -> Specification:
    """`priors` are the user's request, or the terms of a saved fit."""
    if isinstance(priors, Request):
        family = with_known_parameter(design.regression.family, extra_priors(priors, design.regression))
        design = replace(design, regression=replace(design.regression, family=family))
    regression = design.regression
    parts = factor_each(design.rows, [own.intercept for own in regression.linear_predictors])
    null = null_fit(regression, parts[0], design.n_rows, _stated_priors(regression, priors))
    basis = side_by_side(design.rows, parts, null.link_scale)
    if isinstance(priors, Request):
        information = partial(total_information, regression.family, null, design.rows)
        censored = _censored_weight(design) / basis.total_weight
        of_response = null.mean, null.sd, null.precision, censored
        scales = Scales(basis, null.intercept, null.link_scale, *of_response, information)
        layout = replace(layout_of(regression, priors, scales), errors=errors_in_force(design, priors, null.sd))
        priors = replace(layout, stated=stated_labels(layout, priors))
    if priors.shrinkage:
        design.rows.gather("A Ridge or Horseshoe prior")
    return Specification(design, basis, null, priors)


def _stated_priors(regression: Regression, priors: Request | Layout) -> dict[str, Prior]:
    """Those of the family's parameters that are no defaults. Of a saved fit's, that is known only of fixed values."""
    if isinstance(priors, Layout):
        return {extra.parameter.name: extra.prior for extra in priors.extras if isinstance(extra.prior, Fixed)}
    pairs = zip(regression.family.extra_parameters, extra_priors(priors, regression), strict=True)
    return {parameter.name: prior for parameter, prior in pairs if prior}


def _censored_weight(design: Design) -> float:
    if not design.regression.formula.observed.partial:
        return 0.0
    return float(design.rows.sum(lambda block: block.weights @ np.isinf(block.given.upper - block.given.lower)))
