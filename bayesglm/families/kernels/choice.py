"""Which kernel suits a family and its rows, and what that kernel is given.

Each of a kernel's parameters is a linear function of a few *constants*, which follow from the family's own parameters.
Most are simply one constant. An edge of an ordered class is picked by the row's class, and a baseline hazard is a sum
of splines. A parameter that has a formula is one of the model's linear predictors instead.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...compute.arrays import Array
from ...compute.blocks import Block
from ...compute.record import Record
from ..beta import Beta
from ..beta_binomial import BetaBinomial
from ..binomial import Binomial
from ..categorical import Categorical
from ..competing import CompetingRisks, of_cause
from ..exponential import LARGE_TOTAL
from ..gamma import Gamma
from ..gaussian import Gaussian
from ..general import General
from ..inverse_gaussian import InverseGaussian
from ..negative_binomial import NegativeBinomial
from ..ordered_beta import OrderedBeta
from ..ordinal import FAR, Ordinal
from ..partial import is_followed
from ..poisson import Poisson
from ..proportional_hazards import ProportionalHazards
from ..student_t import StudentT
from ..tweedie import Tweedie
from ..unequal_ordinal import SCALE
from ..varying import Varying
from ..weibull import Weibull
from ..zeros import (
    HurdleGamma,
    HurdleLogNormal,
    HurdleNegativeBinomial,
    HurdlePoisson,
    ZeroInflatedNegativeBinomial,
    ZeroInflatedPoisson,
)
from . import amounts, classes, compound, counts

COUNTS = {
    Poisson: counts.POISSON,
    NegativeBinomial: counts.NEGATIVE_BINOMIAL,
    ZeroInflatedPoisson: counts.INFLATED_POISSON,
    ZeroInflatedNegativeBinomial: counts.INFLATED_NEGATIVE_BINOMIAL,
    HurdlePoisson: counts.HURDLE_POISSON,
    HurdleNegativeBinomial: counts.HURDLE_NEGATIVE_BINOMIAL,
}
MOST_DATA = 5e7  # numbers that a kernel may be given, which take 400 MB
POWERS = {"identity": 1.0, "sqrt": 2.0, "inverse": -1.0, "inverse_squared": -0.5}  # of eta, that give the mean
POWERED = {
    amounts.GAMMA: amounts.POWERED_GAMMA,
    amounts.INVERSE_GAUSSIAN: amounts.POWERED_INVERSE_GAUSSIAN,
    counts.POISSON: counts.POWERED_POISSON,
}


@dataclass(frozen=True)
class Input:
    """One of a kernel's parameters: `columns` times the constants, or else a linear predictor; plus an offset."""

    columns: Array | None = None  # (rows, constants)
    predictor: int | None = None
    offset: Array | float = 0.0


@dataclass(frozen=True)
class RowKernel:
    loop: Any
    data: Array
    constants: Callable[[Array], Array] = np.log  # from the positive forms of the family's parameters
    parameters: list[Input] = field(default_factory=list)
    runs: Array | float = 0.0  # Rows with the same value here and the same parameters have the same shared terms.


def kernel_for(family: General, block: Block) -> RowKernel | None:
    """None if the family, its link or the way that its rows were recorded has none."""
    distribution = family.distribution
    if not (distribution.keeps_mathematics and distribution.link.standard):
        return None
    record = block.given if block.record is not None else Record.exact(block.y, block.trials)
    is_exact = not (record.censored.any() or record.truncated.any())
    if isinstance(distribution, ProportionalHazards) and isinstance(family, Varying) and family.modelled:
        return _of_reshaped_hazards(distribution, family, record)
    if family.bounded:
        kernel = _under_a_power_link(distribution, block) if is_exact else None
    else:
        kernel = _of_partial_rows(distribution, record)
        kernel = kernel or (_of_exact_rows(distribution, block, distribution.link.standard) if is_exact else None)
    if kernel is None:
        return None
    if not kernel.parameters:
        kernel = replace(kernel, parameters=_each_a_constant(distribution, record))
    return _with_formulas(kernel, family) if isinstance(family, Varying) else kernel


def _of_partial_rows(family: General, record: Record) -> RowKernel | None:
    """The kernels that can also take censored rows."""
    events, link = ~record.censored, family.link.standard
    one_sided = np.all(events | np.isinf(record.lower) | np.isinf(record.upper))
    if isinstance(family, Gaussian) and link == "identity" and one_sided and not record.truncated.any():
        side = np.select([events, np.isinf(record.upper)], [0, 1], -1)
        return RowKernel(amounts.NORMAL, _data(family.working(np.where(side < 0, record.upper, record.lower)), side))
    if isinstance(family, Weibull) and link == "log" and is_followed(record):
        return RowKernel(amounts.WEIBULL, _data(np.log(record.lower), events, np.log(np.maximum(record.least, 0))))
    if isinstance(family, ProportionalHazards) and is_followed(record):
        return _of_hazards(family, record)
    if isinstance(family, CompetingRisks):
        return _of_causes(family, record)
    return None


def _under_a_power_link(family: General, block: Block) -> RowKernel | None:
    kernel, power = _of_exact_rows(family, block, "log"), POWERS.get(family.link.standard or "")
    if kernel is None or power is None or kernel.loop not in POWERED:
        return None
    return replace(kernel, loop=POWERED[kernel.loop], data=_data(kernel.data, np.full(len(block), power)))


def _of_exact_rows(family: General, block: Block, link: str) -> RowKernel | None:
    y, trials = block.y, block.trials
    if family.discrete and max(y.sum(), trials.sum()) >= LARGE_TOTAL:  # The kernels' terms would cancel.
        return None
    log_of_positive = _data(np.log(np.where(y > 0, y, 1)), 0 * y, y > 0)
    match family, link:
        case Binomial(), "logit" | "probit" | "cloglog":
            return RowKernel(classes.BINOMIAL[link], _data(y, trials))
        case BetaBinomial(), "logit":
            return RowKernel(classes.BETA_BINOMIAL, _data(y, trials), runs=trials)
        case Beta(), "logit":
            return RowKernel(classes.BETA, _data(np.log(y), np.log1p(-y)))
        case OrderedBeta(), "logit":
            inside = np.where((y > 0) & (y < 1), y, 0.5)
            return RowKernel(classes.ordered_beta, _data(np.log(inside), np.log1p(-inside), y))
        case Categorical(), _:
            return RowKernel(classes.softmax, _data(y))
        case Ordinal() as ordinal, "logit" | "probit":
            return _of_ordered_classes(ordinal, y)
        case StudentT(), "identity":
            return RowKernel(amounts.STUDENT, _data(y))
        case Gamma(), "log":
            return RowKernel(amounts.GAMMA, _data(np.log(y)))
        case InverseGaussian(), "log":
            return RowKernel(amounts.INVERSE_GAUSSIAN, _data(np.log(y), 1 / y))
        case Tweedie(), "log":
            return RowKernel(compound.tweedie, _data(y, log_of_positive[:, 0]))
        case HurdleGamma(), "log":
            return RowKernel(amounts.HURDLE_GAMMA, log_of_positive)
        case HurdleLogNormal(), "identity":
            return RowKernel(amounts.HURDLE_LOGNORMAL, log_of_positive)
    loop = next((loop for kind, loop in COUNTS.items() if isinstance(family, kind) and link == "log"), None)
    return loop and RowKernel(loop, _data(y), runs=y if family.extra_parameters else 0.0)


def _data(*columns: Array) -> Array:
    return np.column_stack(columns).astype(float)


def _each_a_constant(family: General, record: Record) -> list[Input]:
    """A row's precision divides its dispersion."""
    parameters, n_rows = family.extra_parameters, len(record.precision)
    return [
        Input(
            columns=np.broadcast_to(np.eye(len(parameters))[j], (n_rows, len(parameters))),
            offset=-np.log(record.precision) / parameter.dispersion_power if parameter.dispersion_power else 0.0,
        )
        for j, parameter in enumerate(parameters)
    ]


def _with_formulas(kernel: RowKernel, family: Varying) -> RowKernel:
    """A parameter with a formula keeps its place among the constants, where it is not used."""
    each = family.base_values(np.ones((1, len(family.extra_parameters))))

    def constants(values: Array) -> Array:
        forms = [np.ones(len(values)) if isinstance(own, int) else own for own in family.base_values(values)]
        return kernel.constants(np.stack(forms, axis=-1))

    parameters = [
        Input(predictor=own, offset=parameter.offset) if isinstance(own, int) else parameter
        for own, parameter in zip(each, kernel.parameters, strict=True)
    ]
    return replace(kernel, constants=constants, parameters=parameters)


def _of_ordered_classes(family: Ordinal, y: Array) -> RowKernel | None:
    cuts = np.arange(family.n_cuts)
    lower = Input(columns=cuts == y[:, None] - 1, offset=np.where(y == 0, -FAR, 0))
    upper = Input(columns=cuts == y[:, None], offset=np.where(y == family.n_cuts, FAR, 0))
    link, modelled = family.link.standard or "", [parameter.name for parameter in family.modelled]
    if modelled == [SCALE]:
        data, inputs = _data(y, y == 0, y == family.n_cuts), [lower, upper, Input(predictor=1)]
        return RowKernel(classes.SCALED_ORDINAL[link], data, family.cutpoints, inputs)
    return None if modelled else RowKernel(classes.ORDINAL[link], _data(y), family.cutpoints, [lower, upper], runs=y)


def _of_hazards(family: ProportionalHazards, record: Record) -> RowKernel:
    baseline, events = family.baseline, ~record.censored
    tied = baseline.ties.hold(record.lower) if baseline.ties else np.zeros(len(events))
    at_risk = Input(columns=baseline.between(record.least, record.lower))
    at_event = Input(columns=events[:, None] * baseline.of_events(record.lower))

    def heights(values: Array) -> Array:
        return baseline.heights(np.log(values))

    return RowKernel(amounts.PROPORTIONAL_HAZARDS, _data(events, tied), heights, [at_risk, at_event])


def _of_causes(family: CompetingRisks, record: Record) -> RowKernel:
    """The constants are the heights of each cause's baseline in turn."""
    baselines = family.baselines
    each = [_of_hazards(ProportionalHazards(baseline=own), of_cause(record, k)) for k, own in enumerate(baselines)]
    edges = np.cumsum([0, *(own.size for own in baselines)])
    inputs = [
        Input(columns=np.pad(np.asarray(own.columns), [(0, 0), (edges[k], edges[-1] - edges[k + 1])]))
        for k, kernel in enumerate(each)
        for own in kernel.parameters
    ]

    def heights(values: Array) -> Array:
        pairs = zip(each, family.places, strict=True)
        return np.hstack([kernel.constants(values[:, first:last]) for kernel, (first, last) in pairs])

    return RowKernel(amounts.competing_risks, _data(*(kernel.data for kernel in each)), heights, inputs)


def _of_reshaped_hazards(distribution: ProportionalHazards, family: Varying, record: Record) -> RowKernel | None:
    baseline, shared, n_rows = distribution.baseline, _of_hazards(distribution, record), len(record.lower)
    if n_rows * baseline.shape_matrix.size > MOST_DATA:
        return None
    parts = [np.asarray(own.columns) * baseline.level for own in shared.parameters]
    by_spline = np.stack(np.broadcast_arrays(*parts, *baseline.shape_matrix), axis=-1)
    data, shapes = _data(shared.data, by_spline.reshape(n_rows, -1)), _each_a_constant(distribution, record)
    kernel = _with_formulas(RowKernel(amounts.reshaped_hazards, data, parameters=shapes), family)
    return replace(kernel, parameters=kernel.parameters + [Input(np.zeros((n_rows, len(shapes))))] * len(shapes))
