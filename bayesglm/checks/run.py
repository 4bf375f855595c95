"""`fit.check()` for a GLM."""

import numpy as np
import pandas as pd
import xarray as xr

from ..classical.estimate import Estimate
from ..classical.irls import Optimum
from ..classical.mle import coefficient_index
from ..compute.arrays import Array
from ..linalg.qr import inverse_of_triangle
from ..multilevel.estimate import GroupEstimate
from ..posterior.group_variables import GroupDraws, parameter_values
from ..posterior.mode import conditional_mode, modes
from ..posterior.pymc_density import PymcDensity
from ..posterior.specification import Specification
from ..posterior.variables import read_draws
from ..samplers.choice import geometry_of
from ..samplers.stretch import stretched
from ..samplers.whitening import Whitening
from .against_draws import convergence_row, draws_row
from .against_pymc import density_row, mode_row, newton_row
from .multilevel import group_rows
from .partitioned import PartitionedPymc
from .result import Check, Row, not_applicable

COMPILE_ABOVE = 20_000  # rows; with fewer, compiling PyMC's density costs more than it saves

type Pymc = PymcDensity | PartitionedPymc


def check(spec: Specification, idata: xr.DataTree) -> Check:
    rng, posterior = np.random.default_rng(0), idata["posterior"].to_dataset()
    beta, aux = read_draws(spec.regression, spec.priors.known_aux, posterior)
    points, compiled = spec.density.point(beta, aux), spec.design.n_rows > COMPILE_ABOVE
    found: Estimate | GroupEstimate
    if spec.regression.groups:
        rows, found, mode = group_rows(spec, PymcDensity(spec, compiled), points, posterior, rng)
    else:
        pymc = PymcDensity(spec, compiled) if spec.design.rows.in_memory else PartitionedPymc(spec)
        rows, found, mode = _rows(spec, pymc, points, rng)
    parameters = [beta.reshape(*aux.shape, -1), *[aux] * (spec.density.aux_prior is not None)]
    for c in spec.description.covariances:
        parameters.append(parameter_values(c, (draws := GroupDraws(c, posterior)).sds, draws.correlations))
    rows["convergence"] = convergence_row(np.dstack(parameters), divergences(idata))
    columns = {"mle": found.coef, "se": found.se, "mode": mode, "mean": beta.mean(axis=(0, 1))}
    columns["shift"] = (mode - found.coef) / found.se
    table = pd.DataFrame(
        {name: values.T.ravel() for name, values in columns.items()}, coefficient_index(spec.regression)
    )
    return Check(rows, table)


def _rows(
    spec: Specification, pymc: Pymc, points: Array, rng: np.random.Generator
) -> tuple[dict[str, Row], Estimate, Array]:
    """The rows, the classical estimate, and the coefficients' mode."""
    density, found = spec.density, modes(spec)
    geometry, aux = geometry_of(spec, found), float(np.median(density.aux(points)))
    mode = conditional_mode(spec, aux, found[0].point)
    walled = density.bounded or bool(spec.estimate.unbounded.size)
    stretch, whitening = geometry.stretch, geometry.whitenings[0]
    rows = {
        "density": density_row(density.log_density, pymc.log_density, points.reshape(-1, density.dim), rng),
        "flat-prior mode": _flat_mode_row(spec, pymc, rng),
        "mode": _mode_row(spec, pymc, mode, aux, rng),
        "draws": draws_row(stretched(density, stretch), stretch.backward(points), whitening, walled, rng),
    }
    return rows, spec.estimate, density.beta(mode.point)


def divergences(idata: xr.DataTree) -> int:
    stats = idata.children.get("sample_stats")
    return int(stats["diverging"].sum()) if stats is not None and "diverging" in stats else 0


def _holding_aux(spec: Specification, x: Array, aux: float, scale: Array) -> Whitening:
    if spec.density.aux_prior is None:
        return Whitening(x, scale)
    return Whitening(np.append(x, np.log(aux)), np.vstack([scale, np.zeros(scale.shape[1])]))


def _pymc_mode_row(pymc: Pymc, whitening: Whitening, flat: bool, against: str, rng: np.random.Generator) -> Row:
    def in_whitening(z: Array) -> tuple[Array, Array]:
        value, gradient = pymc.value_and_gradient(whitening.points(z), flat)
        return value, whitening.whiten_gradient(gradient)

    if isinstance(pymc, PartitionedPymc):
        return newton_row(in_whitening, whitening.scale.shape[1], against)
    return mode_row(in_whitening, whitening.scale.shape[1], against, rng)


def _flat_mode_row(spec: Specification, pymc: Pymc, rng: np.random.Generator) -> Row:
    found = spec.estimate
    if found.unbounded.size:
        return not_applicable("the outcome is separated, so the maximum likelihood estimate does not exist")
    if found.boundary or found.unlimited_aux:
        return not_applicable("the maximum likelihood estimate is on a boundary")
    if not found.converged or not spec.likelihood.size:
        return not_applicable("IRLS found no maximum")
    from_beta = np.kron(np.eye(spec.priors.predictors), spec.priors.from_beta)
    scale = from_beta @ found.to_beta @ found.unscaled_spread
    whitening = _holding_aux(spec, from_beta @ found.beta.ravel(), found.aux, scale)
    against = "OLS" if spec.regression.family.least_squares else "IRLS"
    return _pymc_mode_row(pymc, whitening, True, against, rng)


def _mode_row(spec: Specification, pymc: Pymc, mode: Optimum, aux: float, rng: np.random.Generator) -> Row:
    whitening = _holding_aux(spec, mode.point, aux, inverse_of_triangle(mode.local.root))
    if spec.density.bounded and (not mode.converged or _on_boundary(spec, mode.point)):
        return not_applicable("the mode is on a boundary")
    against = "ridge regression" if spec.regression.family.least_squares else "penalised IRLS"
    return _pymc_mode_row(pymc, whitening, False, against, rng)


def _on_boundary(spec: Specification, x: Array) -> bool:
    return spec.likelihood.slack(spec.density.to_gamma @ x) < 1e-6 * spec.null.link_scale
