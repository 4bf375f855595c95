"""`fit.check()` for a GLM."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from ..arrays import Array
from ..classical.irls import Optimum
from ..classical.mle import coefficient_index
from ..classical.qr import inverse_of_triangle
from ..posterior.mode import conditional_mode, modes
from ..posterior.pymc_density import PymcDensity
from ..posterior.specification import Specification
from ..posterior.variables import read_draws
from ..samplers.base import Frame
from ..samplers.choice import geometry_of
from ..samplers.stretch import stretched
from .against_draws import convergence_row, draws_row
from .against_pymc import density_row, mode_row
from .result import Check, Row, not_applicable

COMPILE_ABOVE = 20_000  # rows; with fewer, compiling PyMC's density costs more than it saves


def check(spec: Specification, idata: xr.DataTree) -> Check:
    rng, density = np.random.default_rng(0), spec.density
    beta, aux = read_draws(spec.recipe, spec.priors.known_aux, idata["posterior"].to_dataset())
    points, found = density.point(beta, aux), modes(spec)
    flat, geometry = points.reshape(-1, density.dim), geometry_of(spec, found)
    pymc = PymcDensity(spec, compiled=spec.design.n_rows > COMPILE_ABOVE)
    median_aux = float(np.median(aux))
    mode = conditional_mode(spec, median_aux, found[0].point)

    parameters = beta.reshape(*aux.shape, -1)
    if density.aux_prior is not None:
        parameters = np.dstack([parameters, aux])
    walled = density.bounded or bool(spec.estimate.unbounded.size)
    stretch, frame = geometry.stretch, geometry.frames[0]
    rows = {
        "density": density_row(density, pymc, rng.choice(flat, 8), frame, rng),
        "flat-prior mode": _flat_mode_row(spec, pymc, rng),
        "mode": _mode_row(spec, pymc, mode, median_aux, rng),
        "draws": draws_row(stretched(density, stretch), stretch.backward(points), frame, walled, rng),
        "convergence": convergence_row(parameters, divergences(idata)),
    }
    return Check(rows, coefficient_table(spec, density.beta(mode.point), beta.mean(axis=(0, 1))))


def divergences(idata: xr.DataTree) -> int:
    stats = idata.children.get("sample_stats")
    return int(stats["diverging"].sum()) if stats is not None and "diverging" in stats else 0


def _holding_aux(spec: Specification, x: Array, aux: float, scale: Array) -> Frame:
    if spec.density.aux_prior is None:
        return Frame(x, scale)
    return Frame(np.append(x, np.log(aux)), np.vstack([scale, np.zeros(scale.shape[1])]))


def _flat_mode_row(spec: Specification, pymc: PymcDensity, rng: np.random.Generator) -> Row:
    found = spec.estimate
    if found.unbounded.size:
        return not_applicable("the outcome is separated, so the maximum likelihood estimate does not exist")
    if found.boundary or found.unlimited_aux:
        return not_applicable("the maximum likelihood estimate is on a boundary")
    if not found.converged or not spec.likelihood.size:
        return not_applicable("IRLS found no maximum")
    from_beta = np.kron(np.eye(spec.priors.predictors), spec.priors.from_beta)
    scale = from_beta @ found.to_beta @ found.unscaled_spread
    frame = _holding_aux(spec, from_beta @ found.beta.ravel(), found.aux, scale)
    against = "OLS" if spec.recipe.family.least_squares else "IRLS"
    return mode_row(partial(pymc.value_and_gradient, flat=True), frame, against, rng)


def _mode_row(spec: Specification, pymc: PymcDensity, mode: Optimum, aux: float, rng: np.random.Generator) -> Row:
    frame = _holding_aux(spec, mode.point, aux, inverse_of_triangle(mode.local.root))
    if spec.density.bounded and (not mode.converged or _on_boundary(spec, mode.point)):
        return not_applicable("the mode is on a boundary")
    against = "ridge regression" if spec.recipe.family.least_squares else "penalised IRLS"
    return mode_row(pymc.value_and_gradient, frame, against, rng)


def _on_boundary(spec: Specification, x: Array) -> bool:
    return spec.likelihood.slack(spec.density.to_gamma @ x) < 1e-6 * spec.null.link_scale


def coefficient_table(spec: Specification, mode: Array, mean: Array) -> pd.DataFrame:
    found = spec.estimate
    columns = {
        "mle": found.coef,
        "se": found.se,
        "mode": mode,
        "mean": mean,
        "shift": (mode - found.coef) / found.se,
    }
    return pd.DataFrame({name: values.T.ravel() for name, values in columns.items()}, coefficient_index(spec.recipe))
