"""Fitting the basis of each Gaussian process to the length that the data give it.

The basis is made again at the mode's length, until that settles. It then has every component about which the rows say
anything much, so a short length or precise data get many columns, and a long one few.
"""

from dataclasses import replace

import numpy as np

from ..classical.marginal import Mode
from ..compute.blocks import joined
from ..design.matern import Matern
from ..design.regression import Design
from ..design.smooths import Smooth
from ..terms.requested import Request
from ..terms.surface import SurfaceTerm
from .mode import climb, starting_point
from .specification import Specification, specify

MOST_ROUNDS = 5
SETTLED = 1.25  # the factor by which the length may differ from the basis's
# A component is kept if its prior variance is at least this share of its estimate's. Those below it have about a
# twentieth of the degrees of freedom between them, for a surface, and less for a curve.
LEAST_SIGNAL = 0.02


def with_sized_bases(design: Design, request: Request) -> Specification:
    spec = specify(design, request)
    for round_ in range(MOST_ROUNDS):
        terms = [term for term in spec.layout.penalised if isinstance(term, SurfaceTerm)]
        if not (terms := [term for term in terms if isinstance(term.smooth.basis, Matern)]):
            break
        mode, smooths = climb(spec, spec.density, *starting_point(spec)), list(design.regression.smooths)
        resized = {term.position: _resized(spec, mode, term) for term in terms}
        if round_ and all(_is_like(smooths[position], smooth) for position, smooth in resized.items()):
            break
        smooths = [resized.get(position, smooth) for position, smooth in enumerate(smooths)]
        design = replace(design, regression=replace(design.regression, smooths=tuple(smooths)))
        spec = specify(design, request)
    return spec


def _resized(spec: Specification, mode: Mode, term: SurfaceTerm) -> Smooth:
    (frame,), smooth, likelihood = spec.design.frames.gather(""), term.smooth, spec.likelihood
    sd, length = (float(value[0]) for value in term.values(mode.theta[spec.layout.theta_slice(term)]))
    if not np.isfinite(sd * length):
        return smooth
    block = joined(likelihood.rows, "")
    eta = likelihood.columns.predictor(block, spec.density.gamma(mode.b[None]))
    weights = likelihood.irls_weights(block, eta, spec.layout.aux(mode.theta))[term.formula, term.formula, 0]
    information = (block.weights * weights) @ smooth.multipliers(frame) ** 2
    points = smooth.distinct_points(frame, block.precise_weights)
    basis = Matern.on(*points, smooth.call.k, length, LEAST_SIGNAL / (sd**2 * information))
    return replace(smooth, basis=basis)


def _is_like(smooth: Smooth, other: Smooth) -> bool:
    assert isinstance(smooth.basis, Matern)
    assert isinstance(other.basis, Matern)
    ratio = other.basis.length / smooth.basis.length
    return 1 / SETTLED < ratio < SETTLED and other.width < SETTLED * smooth.width
