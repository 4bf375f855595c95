"""The intercept-only fit, from which every search starts and the default priors take their scale."""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, Rows, joined
from ..compute.moments import Moments
from ..errors import InputError
from ..families import Family
from ..families.base import Summary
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
    precision: float = 1.0  # the mean of the rows'


def null_fit(family: Family, basis: Factored, n_rows: int, has_offset: bool) -> NullFit:
    """`basis` is that of the mean's columns. Any other parameter is given only a rough value."""
    plain = family.plain

    def sums(block: Block) -> tuple[float, Array, Array, Moments, Moments]:
        """With the moments of the working response, and of its finite values on the link's scale."""
        zeros, informative = block.weights @ (block.y == 0), plain.informs_mean(block.y)
        block = block if informative.all() else block[informative]
        y, w = plain.working(block.y) / block.trials, block.weights
        linked = Moments()
        if not plain.link.unitless:
            finite = np.isfinite(eta := plain.link.link(y))
            linked = Moments.of(eta[finite], w[finite])
        return zeros, plain.outcomes(block.y) @ w, w @ block.trials, Moments.of(y, w), linked

    zeros, total, trials, moments, linked = basis.rows.sum(sums, threaded=False)
    if not trials:
        raise InputError(f"The response is always zero, so family={family.name!r} has nothing to fit above its hurdle.")
    intercept, mean, scale = plain.null_predictor(total, trials), moments.mean, plain.unitless_scale
    if not plain.link.unitless:
        scale = max(moments.sd / abs(plain.link.derivative(intercept)[0]), linked.sd) or abs(intercept[0]) or 1.0
    sd = moments.sd or abs(mean) or 1.0
    extras = plain.first_guess(Summary(intercept, mean, sd, total, (zeros + 0.5) / (basis.total_weight + 1)))
    # A dispersion is that of a row whose precision is 1.
    precision = _mean_precision(plain, basis)
    extras = extras * [
        precision ** (1 / p.dispersion_power) if p.dispersion_power else 1 for p in plain.extra_parameters
    ]
    if has_offset and not plain.ordered:  # An ordinal model's offset is centred.
        exists = np.allclose(plain.link.inverse(intercept), total / trials, atol=0)
        intercept = _with_offset(plain, basis, n_rows, intercept, extras, exists)
    intercept, extras = family.from_plain(intercept, extras)
    return NullFit(intercept, float(mean), float(sd), float(scale), extras, precision)


def _mean_precision(family: Family, basis: Factored) -> float:
    if family.distribution is family:
        return 1.0
    return float(basis.rows.sum(lambda block: block.precise_weights.sum(), threaded=False) / basis.total_weight)


def total_information(family: Family, null: NullFit, rows: Rows) -> float:
    def of_block(block: Block) -> float:
        eta = null.intercept[:, None, None] + np.zeros(len(block))
        eta[0] += block.offset
        weights = family.information(eta, family.as_aux(null.extras[None]), block.given)
        return float(weights.reshape(-1, len(block))[0] @ block.weights)

    return rows.sum(of_block, threaded=False)


def with_known_errors(null: NullFit, rows: Rows) -> NullFit:
    """Estimates can agree by chance, and the default priors must then still allow effects as large as their errors."""
    total, count = rows.sum(lambda block: (block.given.precision.sum(), len(block)), threaded=False)
    sd = max(null.sd, float(np.sqrt(count / total)))
    return replace(null, sd=sd, link_scale=null.link_scale * sd / null.sd)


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
    basis, n_modelled = likelihood.basis, len(likelihood.family.modelled)
    of_mean, of_others = np.split(null.intercept, [len(null.intercept) - n_modelled])
    others = (level * _ones(part) for level, part in zip(of_others, basis.parts[1:], strict=True))
    return np.concatenate([_in_range(likelihood.family.plain, basis.parts[0], of_mean) / basis.unit, *others])


def _ones(basis: Factored) -> Array:
    """The coefficients that come nearest to a linear predictor of 1."""
    return basis.R[:, 0] if basis.intercept else basis.rows.sum(lambda block: block.weights @ block.X, threaded=False)


def _in_range(family: Family, basis: Factored, intercept: Array) -> Array:
    rows, start = basis.rows, np.outer(intercept, _ones(basis)).ravel()
    if not family.bounded or all(rows.map(lambda block: family.in_range(block.predictor(start)).all())):
        return start

    from scipy.optimize import linprog

    # Maximise the least distance t of a linear predictor from its bound, up to the null fit's distance.
    block = joined(rows, "Finding coefficients whose means are in range", "Add an intercept.")
    side, bound = (1, family.bounds[0]) if np.isfinite(family.bounds[0]) else (-1, family.bounds[1])
    unit = abs(intercept[0] - bound) or 1.0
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
