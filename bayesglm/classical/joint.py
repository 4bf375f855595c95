"""The maximum likelihood estimate of a family that is not an exponential one, or that has several formulas.

Newton's method climbs in the coefficients and θ together, with the observed information, which also gives the standard
errors. That comes from central differences of each row's scores. Where there is no maximum, as under separation or
when a `zero` runs to 0, the climb ends where the likelihood is level, and those directions are reported.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..linalg.factor import DenseFactor
from ..terms.layout import Layout
from .estimate import Estimate
from .likelihood import LOG_STEP, Likelihood
from .newton import Quadratic, cautious_factor, maximise
from .start import NullFit

FIRST_TOLERANCE = 1.0  # Fisher scoring, which is safer far from the top, first gets this near in the coefficients.
TOLERANCE = 1e-10  # the Newton decrement: a hundred-thousandth of a standard error
LEVEL = 1e-7  # A direction has less information than this, per squared unit of a link, only if the climb ran off in it.
NO_SHARE = 1e-3  # A coordinate with less than this share of such a direction is in it only because the climb stopped.
EXACT = np.log(1e-14)  # the log of a dispersion, beside its first guess, that only an exact fit gives
ROUNDING = np.log(1e-26)  # the same, where a climb may seem to end because the residuals are only rounding


@dataclass(frozen=True)
class JointEstimate(Estimate):
    joint_spread: Array  # Times its transpose, the inverse information of gamma and θ, in directions that have some.
    level_theta: Array  # which elements of θ have no finite estimate
    log_likelihood: float

    @cached_property
    def spread(self) -> Array:
        return self.joint_spread[: self.likelihood.size]

    @cached_property
    def theta_spread(self) -> Array:
        return np.where(self.level_theta[:, None], np.nan, self.joint_spread[self.likelihood.size :])


def joint_estimate(likelihood: Likelihood, layout: Layout, null: NullFit, start: Array) -> JointEstimate:
    family, basis, size = likelihood.family, likelihood.basis, likelihood.size
    first_theta = np.log(null.extras[layout.unknown_extras])
    barrier = family.bounded / basis.total_weight
    first = maximise(
        lambda gamma: likelihood.expansion(gamma, layout.extra_values(first_theta), barrier=barrier).quadratic,
        start,
        FIRST_TOLERANCE,
    )

    # The climb is in units that move a typical row's linear predictor by the link's scale, as one of θ moves a log.
    per_row = np.append(np.full(size, null.link_scale / basis.unit), np.ones(len(first_theta)))
    units = per_row * np.where(np.arange(len(per_row)) < size, np.sqrt(basis.total_weight), 1)

    def expand(point: Array) -> Quadratic[DenseFactor]:
        value, score, information = observed_information(likelihood, layout, units * point, null.link_scale)
        return Quadratic(value, units * score, cautious_factor(np.outer(units, units) * information, units * score))

    found = maximise(expand, np.append(first.point, first_theta) / units, TOLERANCE, noisy=True)
    gamma, theta = np.split(units * found.point, [size])
    information = observed_information(likelihood, layout, units * found.point, null.link_scale)[2]
    values, vectors = np.linalg.eigh(np.nan_to_num(np.outer(per_row, per_row) * information, posinf=0, neginf=0))
    level, extras = vectors[:, values < LEVEL], layout.extra_values(theta)
    directions, shares, _ = np.linalg.svd(level[:size], full_matrices=False)
    unbounded, level_theta = directions[:, shares > NO_SHARE], np.linalg.norm(level[size:], axis=1) > NO_SHARE
    slack = likelihood.slack(gamma) if family.bounded else np.inf
    # Gross outliers also leave a Student t's sigma far below its first guess, but at a true maximum.
    fall = (theta - first_theta) @ layout.dispersion_powers[: len(theta)]
    exact = bool(fall < EXACT) and _fits_every_row(likelihood, gamma, null.sd)
    collapsed = exact or bool(fall < (ROUNDING if found.converged else EXACT))
    if collapsed:  # The other directions only seem level beside the vast information in the rows that are fitted.
        unbounded = unbounded[:, :0]
    return JointEstimate(
        likelihood,
        layout,
        gamma=gamma,
        beta=gamma.reshape(layout.common.shape[0], -1) @ basis.inverse.T,
        extras=extras,
        factor=likelihood.expansion(gamma, extras).quadratic.factor,
        inflation=1.0,
        unbounded=unbounded,
        deviance=np.nan,
        pearson=np.nan,
        converged=found.converged and not unbounded.size and not collapsed,
        boundary=(collapsed and not exact) or (not found.converged and slack < LEVEL * null.link_scale),
        exact=exact,
        unlimited_shape=bool(level_theta.any()),
        joint_spread=per_row[:, None] * vectors[:, values >= LEVEL] / np.sqrt(values[values >= LEVEL]),
        level_theta=level_theta,
        log_likelihood=found.local.value,
    )


def _fits_every_row(likelihood: Likelihood, gamma: Array, sd: float) -> bool:
    """With rows to spare. A Student t also collapses onto a few rows, as does a hurdle onto its only positive ones."""
    family = likelihood.family

    def counts(block: Block) -> Array:
        block = block[family.informs_mean(block.y)]
        residuals = family.working(block.y) - family.link.inverse(
            likelihood.columns.predictor(block, gamma[None])[0, 0]
        )
        return np.array([block.weights.sum(), np.sum(np.abs(residuals) > np.exp(EXACT / 4) * sd)])

    rows, missed = likelihood.rows.sum(counts)
    return bool(rows > likelihood.basis.parts[0].rank and not missed)


def observed_information(
    likelihood: Likelihood, layout: Layout, point: Array, link_scale: float
) -> tuple[float, Array, Array]:
    """The log likelihood with its constant, and its score and observed information in gamma and θ."""
    family, columns, (gamma, theta) = likelihood.family, likelihood.columns, np.split(point, [likelihood.size])
    k, unknown, extras = family.predictors, layout.unknown_extras, layout.extra_values(theta)
    # The draws are the point itself, then a step up along each predictor and element of θ, and then a step down.
    moves = LOG_STEP * np.vstack([np.zeros(k + len(theta)), np.eye(k + len(theta)), -np.eye(k + len(theta))])
    aux = family.as_aux(layout.extra_values(theta + moves[:, k:]))
    of_theta = moves[~moves[:, :k].any(axis=1), k:]
    theta_aux = family.as_aux(layout.extra_values(theta + of_theta))

    def of_block(block: Block) -> tuple[float, Array, Array]:
        eta, w = columns.predictor(block, gamma[None]), block.weights
        log_density = family.log_density(block.y, eta, family.as_aux(extras), block.given)[0, 0]
        value = log_density @ w if family.in_range(eta).all() else -np.inf

        # A step in the mean is small beside both the row's own spread and its distance from any bound.
        units = np.ones((k + len(theta), len(block)))
        spread = likelihood.irls_weights(block, eta, family.as_aux(extras))[0, 0, 0] ** -0.5
        units[0] = np.fmin(np.minimum(link_scale, likelihood.gaps(eta)[0, 0]), spread)
        arguments = block.y, eta + moves.T[:k, :, None] * units[:k, None], aux, block.given
        scores = w * family.score(*arguments)
        above, below = np.split(scores[:, 1:], 2, axis=1)
        curvature = (below - above) / (2 * LOG_STEP * units)
        among_coefficients = columns.gram(block, (curvature[:, :k] + curvature[:, :k].swapaxes(0, 1)) / 2).common
        mixed, in_theta, among_theta = columns.summed(block, curvature[:, k:]), np.zeros(0), np.zeros((0, 0))
        if len(theta):  # Their scores are summed before they are differenced, since they may be many.
            sums = family.likelihood_and_all_scores(block, np.repeat(eta, len(of_theta), axis=1), theta_aux)[2][
                :, unknown
            ]
            in_theta, among_theta = sums[0], np.subtract(*np.split(sums[1:], 2)[::-1]) / (2 * LOG_STEP)
        information = np.block([[among_coefficients, mixed.T], [mixed, (among_theta + among_theta.T) / 2]])
        return value, np.append(columns.summed(block, scores[:, :1]), in_theta), information

    return likelihood.rows.sum(of_block, likelihood.threaded_gram)
