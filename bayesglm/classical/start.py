"""The intercept-only fit, from which every search starts and the default priors take their scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..compute.blocks import Block, Rows, joined
from ..compute.moments import Moments
from ..design.regression import Regression
from ..errors import InputError
from ..families import General
from ..families.general import Summary
from ..families.proportional_hazards import last_time_of
from ..linalg.qr import Factored
from ..priors import Fixed, Prior
from .likelihood import Likelihood
from .newton import maximise
from .noise import Guess, fitted, noise_sd, of_ones, with_known_values


@dataclass(frozen=True)
class NullFit:
    intercept: Array  # for each linear predictor
    mean: float  # of the working response, for one trial
    sd: float  # of the same; its size or 1 if it is constant
    link_scale: float  # a natural unit for the linear predictor
    extras: Array  # a first value for each extra parameter
    precision: float = 1.0  # the mean of the rows'


def null_fit(regression: Regression, basis: Factored, n_rows: int, priors: Mapping[str, Prior]) -> NullFit:
    """`basis` is that of the mean's columns, and `priors` are the user's for the family's parameters, by name."""
    family, plain = regression.family, regression.family.plain

    def sums(block: Block) -> tuple[Array, Array, Array, Array, Moments, Moments]:
        """With the moments of the working response, and of its finite values on the link's scale."""
        zeros, offset = block.weights @ (block.y == 0), block.weights @ block.offset
        informative = plain.informs_mean(block.y)
        block = block if informative.all() else block[informative]
        y, w = plain.working(block.y) / block.trials, block.weights
        linked = Moments()
        if not plain.link.unitless:
            finite = np.isfinite(eta := plain.link.link(y))
            linked = Moments.of(eta[finite], w[finite])
        return zeros, offset, plain.outcomes(block.y) @ w, w @ block.trials, Moments.of(y, w), linked

    zeros, offset, total, trials, moments, linked = basis.rows.sum(sums, threaded=False)
    if not trials:
        raise InputError(f"The response is always zero, so family={family.name!r} has nothing to fit above its hurdle.")
    eta, mean, scale = plain.null_predictor(total, trials), moments.mean, plain.unitless_scale
    if not plain.link.unitless:
        scale = max(moments.sd / abs(plain.link.derivative(eta)[0]), linked.sd) or abs(eta[0]) or 1.0
    sd = moments.sd or abs(mean) or 1.0
    extras = plain.first_guess(Summary(eta, mean, sd, total, float(zeros + 0.5) / (basis.total_weight + 1)))
    # A dispersion is that of a row whose precision is 1.
    precision = _mean_precision(plain, basis)
    extras = extras * [
        precision ** (1 / p.dispersion_power) if p.dispersion_power else 1 for p in plain.extra_parameters
    ]
    guess = with_known_values(plain, Guess(eta, extras), priors)
    if regression.formula.offsets and not plain.ordered:  # An ordinal model's offset is centred.
        exists = np.allclose(plain.link.inverse(eta), total / trials, atol=0)
        guess = replace(guess, intercept=_with_offset(plain, basis, n_rows, eta, guess.extras, exists))

    # A baseline hazard has the level of the events already.
    censored = regression.formula.observed.partial and np.isinf(last_time_of(plain))
    stated = not plain.link.unitless and not all(isinstance(prior, Fixed) for prior in priors.values())
    if censored or stated:
        guess = fitted(of_ones(plain, basis, n_rows), guess, scale, priors)
    if censored:
        eta = guess.intercept + offset / basis.total_weight
        mean, scale = plain.link.inverse(eta)[0], max(scale, guess.intercept_error)
    if censored or not plain.link.unitless:
        noise = noise_sd(plain, guess, eta) / float(np.sqrt(precision * trials / moments.count))
        sd, scale = max(sd, noise), max(scale, _on_the_link_scale(plain, eta, noise))
    intercept, extras = family.from_plain(guess.intercept, guess.extras)
    return NullFit(intercept, float(mean), float(sd), float(scale), extras, precision)


def _on_the_link_scale(family: General, eta: Array, sd: float) -> float:
    """Under a link without units this is the sd of the log of a lognormal, which a long tail does not blow up."""
    linear = float(sd / abs(family.link.derivative(eta)[0]))
    if not family.link.unitless:
        return linear
    return 0.0 if family.discrete else float(np.sqrt(np.log1p(linear**2)))


def _mean_precision(family: General, basis: Factored) -> float:
    if family.distribution is family:
        return 1.0
    return float(basis.rows.sum(lambda block: block.precise_weights.sum(), threaded=False) / basis.total_weight)


def total_information(family: General, null: NullFit, rows: Rows) -> float:
    def of_block(block: Block) -> float:
        eta = null.intercept[:, None, None] + np.zeros(len(block))
        eta[0] += block.offset
        weights = family.information(eta, family.as_aux(null.extras[None]), block.given)
        return float(weights.reshape(-1, len(block))[0] @ block.weights)

    return rows.sum(of_block, threaded=False)


def _with_offset(family: General, basis: Factored, n_rows: int, start: Array, extras: Array, exists: bool) -> Array:
    spans = np.array(list(basis.rows.map(lambda b: (b.offset.min(), b.offset.max(), b.weights @ b.offset))))
    if family.bounded:  # every row must start inside the range
        start = start - (spans[:, 0].min() if np.isfinite(family.bounds[0]) else spans[:, 1].max())
    else:
        start = start - spans[:, 2].sum() / basis.total_weight
    if not exists:
        return start
    likelihood = of_ones(family, basis, n_rows)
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


def _in_range(family: General, basis: Factored, intercept: Array) -> Array:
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
