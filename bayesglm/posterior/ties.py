"""Refusing a model in which so many rows are tied that the posterior collapses onto sigma = 0.

Under Student t errors, let k of n rows lie exactly on a fit that they pin down in p directions. As sigma falls, each of
them gains a factor of 1/sigma, and each other row loses only sigma^nu. With the coefficients integrated out, and a
prior whose density in log sigma falls as sigma^a, the posterior's is

    sigma^(a + p − k + nu (n − k)).

So it has no finite integral if nu can be as small as the critical value (k − p − a) / (n − k). The default prior lets
nu be as small as you like, so strictly three equal values are enough. But if ties are few, the spike at zero needs
tails that the other rows rule out, and lies beyond a valley that no chain crosses. It is then an artefact of rounding,
and the posterior on this side of the valley is the answer. So a model is refused if the valley is shallow, or if the
common coefficients alone can tie most of the rows, which makes the critical nu 1 or more.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import logsumexp

from ..compute.arrays import Array
from ..compute.blocks import Block, Blocks, joined
from ..errors import InputError
from ..families.gaussian import Gaussian
from ..families.student_t import StudentT
from ..terms.constant import Constant, Known
from .specification import Specification

MOST_ROWS = 2000  # that are looked at, which give the share of ties to about 1%
MOST_COLUMNS = 300  # beyond which only ties at one value are sought
MOST_CELLS = 50  # of a formula for sigma, each of which may collapse by itself
REWEIGHTINGS, NARROWEST = 25, 1e-6  # Least squares is reweighted so often, down to this share of the response's spread.
TIED, ROUNDING = 1e-10, 1e-14  # A tied row's residual is under these shares of the response's spread, and of its size.
JITTER = 1e-10  # of a diagonal, so that aliased columns have a solution
PULL_OF_A_FORMULA = 2.0  # a, for a normal prior of sd 2.5 on log sigma, where sigma has fallen a millionfold
CAUCHY = 1.0  # the nu at which the search for other modes tries its candidates
DEEP = 6.0  # in log density. In trials, samplers fell through valleys of up to 2.5, and through none of 4.9 or more.
LOG_NUS = np.linspace(-4, 6, 41)
LOG_SIGMAS = np.linspace(2, -10, 37)  # beside the other rows' typical residual, from wide to narrow


@dataclass(frozen=True)
class Ties:
    """A fit that passes exactly through some rows."""

    residuals: Array  # zero in those rows
    weights: Array
    directions: int  # p
    needs_effects: bool = False

    @property
    def tied(self) -> float:
        return float(self.weights @ (self.residuals == 0))

    @property
    def others(self) -> float:
        return float(self.weights @ (self.residuals != 0))

    def critical_nu(self, pull: float) -> float:
        """`pull` is the prior's power, a."""
        excess = self.tied - self.directions - pull
        return 0.0 if excess <= 0 else excess / self.others if self.others else np.inf


@dataclass(frozen=True)
class Tails:
    """What is known of nu, on a grid."""

    nus: Array
    log_densities: Array


def refuse_ties(spec: Specification) -> None:
    family = spec.regression.family
    if family.link.name != "identity":
        return
    has_formula = "sigma" in (parameter.name for parameter in family.modelled)
    if isinstance(family.distribution, StudentT) and (has_formula or _constant(spec, "sigma")):
        _refuse_under_heavy_tails(spec, _some_rows(spec))
    if isinstance(family.distribution, StudentT | Gaussian) and has_formula:
        _refuse_cells_without_noise(spec, _some_rows(spec))


def _refuse_under_heavy_tails(spec: Specification, block: Block) -> None:
    sigma, tails = _constant(spec, "sigma"), _tails(spec)
    for ties in _exact_fits(spec, block):
        if ties.others and (critical := _critical_nu(ties, sigma, tails)):  # An exact fit has its own refusal.
            most_rows = critical >= CAUCHY and not ties.needs_effects
            if most_rows or _valley(ties, tails) < DEEP:
                _refuse(spec, ties, "the rows")
    for cell in _cells_of_sigma(spec, block) if sigma is None else ():
        for ties in _exact_fits(spec, block[cell]):
            if ties.others and _critical_nu(ties, sigma, tails) and _valley(ties, _given(tails, block[~cell])) < DEEP:
                _refuse(spec, ties, "the rows that share one sigma")


def _refuse_cells_without_noise(spec: Specification, block: Block) -> None:
    """If there are no other rows, even normal errors collapse."""
    for cell in [np.ones(len(block), bool), *_cells_of_sigma(spec, block)]:
        if any(not ties.others and ties.critical_nu(PULL_OF_A_FORMULA) for ties in _exact_fits(spec, block[cell])):
            raise InputError(
                f"The formula fits {spec.regression.response.expression.label} exactly in some rows that have a sigma "
                "of their own, so the posterior of that sigma collapses onto 0. Leave out the formula for sigma, or "
                "those rows."
            )


def _refuse(spec: Specification, ties: Ties, among: str) -> None:
    y = spec.regression.response.expression.as_typed
    enough = max(np.ceil(2 * ties.critical_nu(0)), 4)  # twice the critical value, and no less than is customary
    raise InputError(
        f"{y} is too heavily tied for family='student_t': the formula can fit {ties.tied / ties.weights.sum():.0%} of "
        f"{among} exactly, so the posterior collapses onto sigma = 0, and is not a proper one. If {y} was rounded, say "
        f"by how much, as in interval({y} - 0.5, {y} + 0.5). For a rating use family='ordinal', and for many zeros a "
        f"hurdle family. Or give lighter tails, with prior_aux={{'nu': bg.Fixed({enough:.0f})}}."
    )


# Whether the ties matter.


def _constant(spec: Specification, name: str) -> Constant | None:
    return next((constant for constant in spec.layout.constants if constant.name == name), None)


def _tails(spec: Specification) -> Tails:
    if nu := _constant(spec, "nu"):
        return Tails(nu.parameter.value(np.exp(LOG_NUS)), nu.prior.log_density(LOG_NUS))
    for extra in spec.layout.extras:
        if isinstance(extra, Known) and extra.parameter.name == "nu":
            return Tails(np.array([extra.prior.value]), np.zeros(1))
    return Tails(np.exp(LOG_NUS), np.zeros(len(LOG_NUS)))  # With a formula, nu may be anything.


def _given(tails: Tails, rows: Block) -> Tails:
    """With what some other rows say of nu, judged by their residuals from least squares."""
    y, X = rows.y - rows.offset, rows.X[:, rows.spans[0]]
    residuals = y - X @ np.linalg.lstsq(X, y)[0]
    if not residuals.any():
        return tails
    return Tails(tails.nus, _log_densities(residuals, rows.weights, tails).max(axis=0))


def _critical_nu(ties: Ties, sigma: Constant | None, tails: Tails) -> float:
    """Zero if the priors rule out so small a nu, or so small a sigma."""
    if not ties.critical_nu(0):
        return 0.0
    pull = PULL_OF_A_FORMULA if sigma is None else _pull(sigma, NARROWEST * _typical(ties.residuals))
    critical = ties.critical_nu(pull)
    return critical if critical >= tails.nus.min() else 0.0


def _typical(residuals: Array) -> float:
    return float(np.median(np.abs(residuals[residuals != 0])))


def _pull(sigma: Constant, near_zero: float) -> float:
    """The power a. A prior that keeps sigma above some least value allows no collapse."""
    if sigma.parameter.limits[0] > 0:
        return np.inf
    return round(float(sigma.prior.gradient(np.log([sigma.parameter.positive(near_zero)]))[0]), 3)


def _valley(ties: Ties, tails: Tails) -> float:
    """How far the density of log sigma falls from its peak before it rises to the spike, with the fit on the ties."""
    heights = logsumexp(_log_densities(ties.residuals, ties.weights, tails), axis=1)
    heights += (ties.directions + 1) * LOG_SIGMAS  # the volume left to the coefficients, and a level prior for sigma
    return float(np.max(np.maximum.accumulate(heights) - heights))


def _log_densities(residuals: Array, weights: Array, tails: Tails) -> Array:
    """Of the residuals and nu, shaped (LOG_SIGMAS, nus)."""
    sizes, places = np.unique(np.abs(residuals) / _typical(residuals), return_inverse=True)
    counts, student, nus = np.bincount(places, weights), StudentT(), tails.nus[:, None]
    by_sigma = [student.log_density(sizes, np.zeros(1), (sigma, nus)) @ counts for sigma in np.exp(LOG_SIGMAS)]
    return np.array(by_sigma) + tails.log_densities


# Finding the ties.


def _some_rows(spec: Specification) -> Block:
    """A random sample. With groups it has whole levels of the one that has the most, since ties lie within those."""
    share, groups = MOST_ROWS / spec.design.n_rows, spec.regression.groups

    def sample(block: Block) -> Block:
        rng = np.random.default_rng(0)
        levels = [len(group.levels) for group in groups]
        if max(levels, default=0) * share < 1:
            return block[rng.random(len(block)) < share]
        return block[(rng.random(max(levels)) < share)[block.groups[int(np.argmax(levels))].codes]]

    return joined(Blocks(spec.basis.rows.map(sample, threaded=False)), "")


def _cells_of_sigma(spec: Specification, block: Block) -> Iterator[Array]:
    """Each set of rows whose sigma the formula can move alone."""
    X = block.X[:, block.spans[spec.regression.predictor_of("sigma")]]
    distinct, cells = np.unique(np.round(X / np.abs(X).max(initial=0), 8), axis=0, return_inverse=True)
    if 1 < len(distinct) <= MOST_CELLS:
        leverages = np.diagonal(distinct @ np.linalg.pinv(distinct, rtol=1e-6))
        yield from (cells == cell for cell in np.flatnonzero(np.isclose(leverages, 1)))


def _exact_fits(spec: Specification, block: Block) -> Iterator[Ties]:
    """Through the commonest value, through the common columns, and through those with the groups' effects."""
    y, X, weights = spec.regression.family.working(block.y) - block.offset, block.X[:, block.spans[0]], block.weights
    exact = ~block.given.censored if spec.regression.formula.observed.partial else np.ones(len(y), bool)
    if not exact.any():
        return
    values, places = np.unique(y[exact], return_inverse=True)
    commonest = values[np.argmax(np.bincount(places, weights[exact]))]
    spread = np.median(np.abs(y - commonest)[y != commonest]) if np.ptp(y) else 1.0
    tolerance = max(TIED * spread, ROUNDING * abs(commonest))

    def through(columns: sparse.csr_array, residuals: Array) -> Ties:
        """A censored row has a probability, which cannot grow without limit. So it is no tie, and is left out."""
        tied = exact & (np.abs(residuals) <= tolerance)
        counted = tied | (np.abs(residuals) > tolerance)
        return Ties(np.where(tied, 0, residuals)[counted], weights[counted], _rank(columns[tied]))

    common = sparse.csr_array(X)
    if spec.regression.linear_predictors[0].intercept or commonest == 0:
        yield through(common, y - commonest)
    if not 0 < X.shape[1] <= MOST_COLUMNS:
        return
    yield through(common, _robust_residuals(X, y, weights * exact, spread))
    if len(values) < weights[exact].sum() and (effects := _columns_of_effects(spec, block)):
        columns = sparse.hstack([common, *effects], format="csr")
        yield replace(through(columns, _robust_residuals(columns, y, weights * exact, spread)), needs_effects=True)


def _columns_of_effects(spec: Specification, block: Block) -> list[sparse.csr_array]:
    """Of the groups in the mean's formula, for the levels that these rows have."""
    columns = []
    for group, membership in zip(spec.regression.groups, block.groups, strict=False):
        if not group.parameter:
            places = np.arange(len(block)), np.unique(membership.codes, return_inverse=True)[1]
            columns += [sparse.csr_array((values, places)) for values in membership.values.T]
    return columns


def _normal_equations(X: Array | sparse.csr_array, weights: Array) -> sparse.csc_array:
    gram = sparse.csc_array(X.T @ (X * weights[:, None]))
    diagonal = gram.diagonal()
    return sparse.csc_array(gram + sparse.diags_array(np.where(diagonal > 0, JITTER * diagonal, 1)))


def _robust_residuals(X: Array | sparse.csr_array, y: Array, weights: Array, spread: float) -> Array:
    """Those of a fit under ever narrower Cauchy errors, which is drawn onto any rows that it can fit exactly."""
    residuals = y
    widest = max(np.abs(y).max(), spread)
    for scale in [widest, *np.geomspace(max(y.std(), spread), NARROWEST * spread, REWEIGHTINGS)]:
        pull = weights / (1 + (residuals / scale) ** 2)
        residuals = residuals - X @ splu(_normal_equations(X, pull), "MMD_AT_PLUS_A").solve(X.T @ (pull * residuals))
    return residuals


def _rank(X: sparse.csr_array) -> int:
    """The pivots that are more than the jitter."""
    if min(X.shape) < 2:
        return min(X.shape)
    gram = _normal_equations(X, np.ones(X.shape[0]))
    factor = splu(gram, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    kept = factor.U.diagonal()[factor.perm_c] > np.sqrt(JITTER) * gram.diagonal()
    return int(np.sum(kept & (abs(X).sum(axis=0) > 0)))
