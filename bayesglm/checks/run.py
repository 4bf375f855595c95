"""`fit.check()` for a regression. Modes are compared over all the coefficients, with θ held."""

import numpy as np
import pandas as pd
import xarray as xr

from ..classical.newton import Optimum
from ..classical.restricted import UNINFORMED
from ..compute.arrays import Array
from ..linalg.factor import Factor
from ..posterior.bend import precise_mode
from ..posterior.pymc_density import PymcDensity
from ..posterior.region import Region
from ..posterior.search import has_one_mode, regions
from ..posterior.specification import Specification
from ..posterior.survey import DesignMap
from ..samplers.coordinates.choice import joint
from ..samplers.reach import MOST_MISSED, reach
from ..terms.normal import MOST_LOG
from .against_draws import convergence_row, draws_row
from .against_pymc import density_row, mode_row, newton_row
from .local_scales import conditional_draws_row
from .partitioned import PartitionedPymc
from .result import Check, Row, compared, not_applicable

# The draws are thinned until their gradients take QUICK_WORK operations, if that leaves ENOUGH_DRAWS, with which a
# shift of 0.2 sd still fails. Only beyond MOST_WORK are they thinned further.
QUICK_WORK, ENOUGH_DRAWS, MOST_WORK = 4e9, 1000, 1e12
LEAST_DRAWS, LEAST_DRAWS_BY_CHAIN = 200, 20  # with fewer, the test of their identities has no power
AT_A_BOUND = 1e-6  # the distance of a linear predictor from it, in units of the link's scale
MOST_MISMATCH = 1e-3  # of a value, far above what rounding leaves of a change of basis
MODES_WITH_GROUPS = (
    "With groups, mle is by Laplace's approximation, and the mode is often nearer zero. Report the mean."
)

type Pymc = PymcDensity | PartitionedPymc


def check(spec: Specification, idata: xr.DataTree) -> Check:
    rng, posterior = np.random.default_rng(0), idata["posterior"].to_dataset()
    layout, density, pymc = spec.layout, spec.density, _pymc_density(spec)
    points, found = layout.read(posterior), regions(spec, thorough=True)
    mismatch = _mismatch_row(spec, points, posterior)
    if spec.regression.weighting.adjusted:  # It is the draws before the map that follow a density.
        points = DesignMap.at(spec, regions(spec)[0]).undone(points)
    flat_points = points.reshape(-1, density.dim)
    theta = np.median(layout.split(flat_points)[1], axis=0)
    start = np.median(density.theta_and_b(flat_points)[1], axis=0) if layout.has_local_scales else found[0].mode.b
    mode = precise_mode(density, theta, start)
    rows = {
        "density": density_row(density.log_density, pymc.log_density, flat_points, rng),
        "flat-prior mode": _flat_mode_row(spec, pymc, rng),
        "mode": _mode_row(spec, pymc, theta, mode, rng),
        "draws": mismatch or _draws_row(spec, found, points, rng),
        "reach": _reach_row(spec, found, points),
        "convergence": convergence_row(layout.read_summarised(posterior), divergences(idata)),
    }
    footnote = MODES_WITH_GROUPS if spec.regression.groups and not spec.regression.family.least_squares else ""
    return Check(rows, _coefficients(spec, layout.common.beta(density.split(mode.point)[0]), posterior), footnote)


def divergences(idata: xr.DataTree) -> int:
    stats = idata.children.get("sample_stats")
    return int(stats["diverging"].sum()) if stats is not None and "diverging" in stats else 0


def _pymc_density(spec: Specification) -> PymcDensity | PartitionedPymc:
    if not spec.design.rows.in_memory:
        return PartitionedPymc(spec)
    return PymcDensity(spec, compiled=False)


def _coefficients(spec: Specification, mode: Array, posterior: xr.Dataset) -> pd.DataFrame:
    common = spec.layout.common
    mean = common.read_beta(posterior).mean(axis=(0, 1))
    mle, se = (np.nan * mode,) * 2 if spec.lacks_classical_fit else (spec.classical.coef, spec.classical.se)
    columns = {"mle": mle, "se": se, "mode": mode, "mean": mean, "shift": (mode - mle) / se}
    return pd.DataFrame({name: common.in_index_order(values) for name, values in columns.items()}, common.index)


def _mismatch_row(spec: Specification, points: Array, posterior: xr.Dataset) -> Row | None:
    """Some sds are read from the free variables, so those that users read must be shown to follow from them."""
    shown, implied = spec.layout.read_summarised(posterior), spec.layout.summarised(points)
    spread = np.diff(np.quantile(shown, [0.25, 0.75], axis=(0, 1)), axis=0) + np.abs(shown)
    gap = np.max(np.abs(shown - implied) / spread, initial=0)
    return compared(gap, MOST_MISMATCH, "between the summary and the free variables") if gap > MOST_MISMATCH else None


def _draws_row(spec: Specification, found: list[Region], points: Array, rng: np.random.Generator) -> Row:
    """The identities are tested where the sampler worked, since long tails and funnels would hide a fault."""
    if np.abs(spec.layout.split(points)[1]).max(initial=0) > MOST_LOG - 1:
        return not_applicable("a variance runs beyond the range that is recorded")
    if spec.layout.has_local_scales:
        return conditional_draws_row(spec.density, points)
    coordinates, (chains, draws, _) = joint(spec, found[0]), points.shape
    cost = coordinates.target.cost
    affordable = max(QUICK_WORK / cost, min(ENOUGH_DRAWS, MOST_WORK / cost), LEAST_DRAWS, LEAST_DRAWS_BY_CHAIN * chains)
    y = coordinates.y(points[:, :: max(int(chains * draws // affordable), 1)])
    walled = spec.density.bounded or (not spec.layout.shrinkage and bool(spec.estimate.unbounded.size))
    return draws_row(coordinates.target, y, coordinates.whitening, walled, rng)


def _reach_row(spec: Specification, found: list[Region], points: Array) -> Row:
    if not found:
        cause = "the likelihood is log-concave" if spec.regression.family.concave else "the columns rival the rows"
        return not_applicable(f"{cause}, so its modes are not searched")
    result = reach(spec, found, points)
    if result.doubt:
        note = f"of the mass lies where the draws never went, {result.where}"
    elif has_one_mode(spec):
        note = "of the mass was missed; the posterior is log-concave, so it has one mode"
    else:
        note = f"of the mass was missed; a search found it in {len(found)} place{'s' if len(found) > 1 else ''}"
    return compared(result.missed, MOST_MISSED, note)


def _flat_mode_row(spec: Specification, pymc: Pymc, rng: np.random.Generator) -> Row:
    if reason := spec.lacks_classical_fit:
        return not_applicable(reason)
    found, common = spec.classical, spec.layout.common
    if found.obstacle:
        return not_applicable(found.obstacle)
    beta, effects, factor = found.beta, found.effects, found.factor
    if factor is None:  # Laplace's estimate is no mode, but one is near it.
        objective, start = spec.classical_objective, np.append(beta @ spec.basis.R.T, effects)
        mode = objective.conditional_mode(found.theta, start)
        (gamma, effects), factor = objective.split(mode.point), mode.local.factor
        if not mode.converged or _has_run_off(spec, factor):
            return not_applicable("with flat priors the coefficients and effects have no joint mode")
        beta = (found.to_beta @ gamma).reshape(beta.shape)
    b, to_scaled = np.append(common.scaled(beta), effects), common.to_scaled(spec.basis.inverse)
    return _pymc_mode_row(spec, pymc, found.theta, b, factor, to_scaled, True, rng)


def _has_run_off(spec: Specification, factor: Factor) -> bool:
    """Whether a climb ended only because the likelihood is level."""
    per_row = spec.basis.unit / np.sqrt(spec.basis.total_weight) / spec.null.link_scale
    return bool(per_row * np.linalg.norm(factor.common_spread) > UNINFORMED)


def _mode_row(spec: Specification, pymc: Pymc, theta: Array, mode: Optimum[Factor], rng: np.random.Generator) -> Row:
    if spec.density.bounded:
        slack = spec.likelihood.slack(spec.density.gamma(mode.point))
        if not mode.converged or slack < AT_A_BOUND * spec.null.link_scale:
            return not_applicable("the mode is on a boundary")
    return _pymc_mode_row(spec, pymc, theta, mode.point, mode.local.factor, np.eye(spec.layout.n_common), False, rng)


def _pymc_mode_row(
    spec: Specification,
    pymc: Pymc,
    theta: Array,
    b: Array,
    factor: Factor,
    to_scaled: Array,
    flat: bool,
    rng: np.random.Generator,
) -> Row:
    """Measure the distance from b to PyMC's mode. `factor` has its common coefficients in the basis of `to_scaled`."""
    layout, rank, penalty = spec.layout, to_scaled.shape[1], spec.layout.penalty

    def in_standard_errors(move: Array) -> tuple[Array, Array]:
        of_common, of_effects = np.split(factor.solve(move), [rank], axis=1)
        points = spec.density.points(theta[None], b + np.hstack([of_common @ to_scaled.T, of_effects]))
        value, gradient = pymc.value_and_gradient(points, flat)
        in_scaled, _, in_z = layout.split(gradient)
        in_standard = np.hstack([in_scaled, in_z])
        # If b = Λz, a gradient in z becomes one in b under Λ⁻ᵀ, which is QΛ.
        of_learnt = penalty.times(penalty.weights(theta[None]).values, penalty.coefficients(theta[None], in_standard))
        in_scaled, in_effects = spec.density.split(np.where(penalty.is_covered, of_learnt, in_standard))
        return value, factor.solve_transposed(np.hstack([in_scaled @ to_scaled, in_effects]))

    size, against = rank + layout.n_effects, _classical_method(spec, flat)
    if isinstance(pymc, PartitionedPymc):  # each of its calls is a pass over the rows
        return newton_row(in_standard_errors, size, against)
    return mode_row(in_standard_errors, size, against, rng)


def _classical_method(spec: Specification, flat: bool) -> str:
    least_squares = spec.regression.family.least_squares
    if spec.layout.errors:
        return "generalised least squares"
    if spec.layout.penalised:
        return "the mixed model equations" if least_squares else "penalised IRLS"
    if flat:
        return "OLS" if least_squares else "IRLS"
    return "ridge regression" if least_squares else "penalised IRLS"
