"""Refusals and warnings that depend on the groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..classical.mle import terms_where
from ..compute.arrays import Array
from ..compute.blocks import Membership
from ..errors import InputError
from ..posterior.cautions import moved_by_defaults, separation
from ..posterior.specification import Specification
from ..priors import Flat
from .density import JointDensity
from .estimate import coefficients_at
from .surrogate import Mode, conditional_mode

LEAST_DISPERSION = 1e-10  # beside that of the fit without groups; below it, rounding swamps the marginal density


def refuse_flat_sds(density: JointDensity) -> None:
    """The likelihood falls as sd^−(levels that bound it − flat coefficients that those levels repeat)."""
    for c, membership in zip(density.covariances, density.block.groups, strict=True):
        for term in (term for term, prior in c.free.items() if isinstance(prior, Flat)):
            column = Membership(membership.codes, membership.values[:, term])
            if (count := _bounding_levels(density, column)) - _flat_repeats(density, column) < 2:
                raise InputError(
                    f"Flat() on the sd of {c.group.terms[term]} by {c.group.name} gives an improper posterior: "
                    f"{count} informative levels are too few. Leave out prior_group, or give a proper prior."
                )


def _bounding_levels(density: JointDensity, column: Membership) -> int:
    """The levels whose effect cannot run off in either direction without lowering the likelihood."""
    tagged = replace(density.block, X=((column.codes + 1) * np.sign(column.values))[:, None])
    one_way, both_ways = (set(part[:, 0]) - {0} for part in density.family.recession(tagged))
    return len({abs(tag) for tag in both_ways} | {abs(tag) for tag in one_way if -tag in one_way})


def _flat_repeats(density: JointDensity, column: Membership) -> int:
    """The dimension shared by the flat coefficients' columns and one group term's."""
    Q = np.linalg.qr((density.block.X @ np.linalg.inv(density.to_x))[:, density.spec.priors.flat])[0]
    sums = np.zeros((column.codes.max() + 1, Q.shape[1]))
    np.add.at(sums, column.codes, column.values[:, None] * Q)
    sums /= np.sqrt(np.maximum(np.bincount(column.codes, column.values**2), 1e-300))[:, None]
    return int(np.sum(np.linalg.eigvalsh(sums.T @ sums) > 1 - 1e-9))


def refuse_exact_fit(density: JointDensity, theta: Array) -> None:
    power, regression = density.family.dispersion_power, density.spec.regression
    if power and density.free_aux and power * (theta[0] - density.start[0]) < np.log(LEAST_DISPERSION):
        raise InputError(
            f"The groups fit {regression.response.expression.label} exactly or nearly so, which leaves nothing to "
            f"estimate {regression.family.aux_name} from. If it is constant within levels, keep one row for each; or "
            "give prior_aux=Fixed(value)."
        )


def group_cautions(spec: Specification, theta: Array, mode: Mode) -> Iterator[str]:
    """The default priors are judged against the mode without them, with the variances held at θ."""
    yield from separation(spec)
    priors = spec.priors
    if not priors.default.any() or spec.estimate.unbounded.size or len(spec.basis.aliased):
        return
    own = tuple(Flat() if default else p for p, default in zip(priors.coefficients, priors.default, strict=True))
    alone = conditional_mode(mode.surrogate.density.with_coefficient_priors(own), theta, mode.b, 1e-3)
    if alone.converged:
        (beta, _), (reference, se) = coefficients_at(mode), coefficients_at(alone)
        yield from moved_by_defaults(terms_where(spec.regression, priors.default & (np.abs(beta - reference) > 2 * se)))
