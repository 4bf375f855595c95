"""The intercept-only fit, from which every search starts and the default priors take their scale."""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, joined
from ..compute.moments import Moments
from ..errors import InputError
from ..families import Family
from ..linalg.qr import Factored
from .likelihood import Likelihood, likelihood_of
from .newton import maximise


@dataclass(frozen=True)
class NullFit:
    intercept: Array  # for each linear predictor
    mean: float  # of the working response, for one trial
    sd: float  # of the same; its size or 1 if it is constant
    link_scale: float  # a natural unit for the linear predictor
    extras: Array  # a first value for each extra parameter


def null_fit(family: Family, basis: Factored, n_rows: int, has_offset: bool) -> NullFit:
    def sums(block: Block) -> tuple[Array, Array, Moments, Moments]:
        """With the moments of the working response, and of its finite values on the link's scale."""
        y, w = family.working(block.y) / block.trials, block.weights
        linked = Moments()
        if not family.link.unitless:
            finite = np.isfinite(eta := family.link.link(y))
            linked = Moments.of(eta[finite], w[finite])
        return family.outcomes(block.y) @ w, w @ block.trials, Moments.of(y, w), linked

    total, trials, plain, linked = basis.rows.sum(sums, threaded=False)
    intercept, mean, scale = family.null_predictor(total, trials), plain.mean, 1.0
    if not family.link.unitless:
        scale = max(plain.sd / abs(family.link.derivative(intercept)[0]), linked.sd) or abs(intercept[0]) or 1.0
    sd = plain.sd or abs(mean) or 1.0
    extras = np.ones(len(family.extra_parameters))
    for j, parameter in enumerate(family.extra_parameters):
        if parameter.dispersion_power:
            dispersion = sd**2 / family.variance(family.link.inverse(intercept), family.as_aux(extras))[0]
            extras[j] = dispersion ** (1 / parameter.dispersion_power)
    if has_offset:
        exists = np.allclose(family.link.inverse(intercept), total / trials, atol=0)
        intercept = _with_offset(family, basis, n_rows, intercept, extras, exists)
    return NullFit(intercept, float(mean), float(sd), float(scale), extras)


def _with_offset(family: Family, basis: Factored, n_rows: int, start: Array, extras: Array, exists: bool) -> Array:
    spans = np.array(list(basis.rows.map(lambda b: (b.offset.min(), b.offset.max(), b.weights @ b.offset))))
    if family.bounded:  # every row must start inside the range
        start = start - (spans[:, 0].min() if np.isfinite(family.bounds[0]) else spans[:, 1].max())
    else:
        start = start - spans[:, 2].sum() / basis.total_weight
    if not exists:
        return start
    ones = basis.rows.derive(lambda block: [replace(block, X=np.ones((len(block), 1)))])
    likelihood = likelihood_of(family, replace(basis, kept=np.arange(1), rows=ones), n_rows)
    barrier = family.bounded / basis.total_weight
    found = maximise(lambda b: likelihood.expansion(b, extras, barrier=barrier).quadratic, start)
    return found.point if found.converged else start


def starting_point(likelihood: Likelihood, null: NullFit) -> Array:
    """The coefficients nearest to the intercept-only fit whose means are all in the family's range."""
    basis, rows, family = likelihood.basis, likelihood.basis.rows, likelihood.family
    ones = basis.R[:, 0] if basis.intercept else rows.sum(lambda block: block.weights @ block.X, threaded=False)
    start = np.outer(null.intercept, ones).ravel()
    if not family.bounded or all(rows.map(lambda block: family.in_range(block.predictor(start)).all())):
        return start

    from scipy.optimize import linprog

    # Maximise the least distance t of a linear predictor from its bound, up to the null fit's distance.
    block = joined(rows, "Finding coefficients whose means are in range", "Add an intercept.")
    side, bound = (1, family.bounds[0]) if np.isfinite(family.bounds[0]) else (-1, family.bounds[1])
    unit = abs(null.intercept[0] - bound) or 1.0
    found = linprog(
        np.append(np.zeros(len(start)), -1),
        A_ub=np.column_stack([-side * block.X, np.ones(len(block))]),
        b_ub=side * (block.offset - bound) / unit,
        bounds=[(None, None)] * len(start) + [(None, 1)],
    )
    if not found.success or found.x[-1] < 1e-9:
        raise InputError(
            f"No coefficients keep every mean in the range of {family}. Add an intercept, or use a link "
            "that covers the range, such as log or logit."
        )
    return unit * found.x[:-1]
