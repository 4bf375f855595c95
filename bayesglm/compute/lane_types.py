"""Teaching numba the vectors of `lanes.py`. Each operation becomes one on the processor's own vectors.

numba would call the C library's `exp` and `log` once for each lane, so those are series. They are right to about 14
digits.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from .lanes import LANES, lanes

VECTOR, INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)
ALIGNMENT = 8  # bytes, which is all that NumPy promises

MANTISSA_BITS, EXPONENT_BIAS = 52, 1023
LEAST_EXPONENT, MOST_EXPONENT = -708.0, 710.0  # Below the first exp would underflow, and at the second it is infinite.
EXP_SERIES = [1 / math.factorial(power + 1) for power in range(12)]  # of (exp r − 1) / r, for |r| ≤ ½ log 2
LOG_SERIES = [2 / (2 * power + 1) for power in range(9)]  # of log((1 + s) / (1 − s)) / s in s², for |s| ≤ 0.172


class Element(types.Type):
    """Four numbers. A plain number stands for four copies of itself."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Float | types.Integer) else None


class Elements(types.Type):
    """A pack, seen as a vector of them."""


ELEMENT, ELEMENTS = Element("four lanes"), Elements("a vector of four lanes")
register_model(Element)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(Elements)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR.as_pointer()))


@lower_cast(types.Number, Element)
def _copies(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))


# Reading and writing.


@type_callable(lanes)
def _type_of_lanes(_: Any) -> Callable[[Any], Any]:
    return lambda pack: pack if pack.ndim == 1 else ELEMENTS if pack.layout == "C" else None


@lower_builtin(lanes, types.Array)
def _lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (kind,), (pack,) = signature.args, arguments
    if kind.ndim == 1:
        return pack
    return builder.bitcast(context.make_array(kind)(context, builder, pack).data, VECTOR.as_pointer())


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [context.cast(builder, arguments[1], signature.args[1], types.intp)])


@type_callable(operator.getitem)
def _type_of_reading(_: Any) -> Callable[..., Any]:
    return lambda pack, index: ELEMENT if pack == ELEMENTS else None


@lower_builtin(operator.getitem, Elements, types.Integer)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=ALIGNMENT)


@type_callable(operator.setitem)
def _type_of_writing(_: Any) -> Callable[..., Any]:
    return lambda pack, index, value: types.none(ELEMENTS, index, ELEMENT) if pack == ELEMENTS else None


@lower_builtin(operator.setitem, Elements, types.Integer, Element)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _address(context, builder, signature, arguments), align=ALIGNMENT)
    return context.get_dummy_value()


# Arithmetic.


def _constant(value: float) -> Any:
    return VECTOR([float(value)] * LANES)


def _integer(value: int) -> Any:
    return INTEGERS([value] * LANES)


def _instruction(name: str) -> Callable[..., Any]:
    def apply(builder: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(VECTOR, [VECTOR] * len(arguments))
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, arguments)

    return apply


def _erfc(builder: Any, x: Any) -> Any:
    """The C library's, one lane at a time."""
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(VECTOR.element, [VECTOR.element]), "erfc")
    for lane in map(ir.IntType(32), range(LANES)):
        x = builder.insert_element(x, builder.call(function, [builder.extract_element(x, lane)]), lane)
    return x


def _larger(builder: Any, x: Any, bound: Any) -> Any:
    """As with Python's `max`, NaN is kept if it comes first."""
    return builder.select(builder.fcmp_ordered(">", bound, x), bound, x)


def _smaller(builder: Any, x: Any, bound: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", bound, x), bound, x)


def _series(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """By Estrin's scheme, which pairs the terms so that few steps wait on one another."""
    terms = [_constant(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [builder.fadd(low, builder.fmul(high, x)) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], builder.fmul(x, x)
    return terms[0]


def _exp_parts(builder: Any, x: Any) -> tuple[Any, Any]:
    """With x = k log 2 + r, exp x = 2ᵏ exp r. Return 2ᵏ and exp r − 1."""
    x = _smaller(builder, _larger(builder, x, _constant(LEAST_EXPONENT)), _constant(MOST_EXPONENT))
    k = _instruction("rint")(builder, builder.fmul(x, _constant(1 / math.log(2))))
    r = builder.fsub(x, builder.fmul(k, _constant(math.log(2))))
    # Adding 2⁵² leaves a whole number in the lowest bits, from where it is shifted into the exponent's.
    exponent = builder.bitcast(builder.fadd(k, _constant(2**MANTISSA_BITS + EXPONENT_BIAS)), INTEGERS)
    power = builder.bitcast(builder.shl(exponent, _integer(MANTISSA_BITS)), VECTOR)
    return power, builder.fmul(r, _series(builder, r, EXP_SERIES))


def _exp(builder: Any, x: Any) -> Any:
    power, excess = _exp_parts(builder, x)
    return builder.fmul(power, builder.fadd(excess, _constant(1)))


def _expm1(builder: Any, x: Any) -> Any:
    power, excess = _exp_parts(builder, x)
    far = builder.fsub(builder.fmul(power, builder.fadd(excess, _constant(1))), _constant(1))
    return builder.select(builder.fcmp_ordered("==", power, _constant(1)), excess, far)


def _log(builder: Any, x: Any, x_less_one: Any = None) -> Any:
    """With x = 2ᵏ m and m between √½ and √2, log x = k log 2 + log m. Whatever is not positive gives −∞."""
    bits, lowest = builder.bitcast(x, INTEGERS), int(np.sqrt(0.5).view(np.int64))
    k = builder.ashr(builder.sub(bits, _integer(lowest)), _integer(MANTISSA_BITS))
    m = builder.bitcast(builder.sub(bits, builder.shl(k, _integer(MANTISSA_BITS))), VECTOR)
    excess = builder.fsub(m, _constant(1))
    if x_less_one is not None:  # It has the digits that x has lost.
        excess = builder.select(builder.fcmp_ordered("==", m, x), x_less_one, excess)
    s = builder.fdiv(excess, builder.fadd(excess, _constant(2)))
    log_m = builder.fmul(s, _series(builder, builder.fmul(s, s), LOG_SERIES))
    k = builder.sitofp(builder.trunc(k, ir.VectorType(ir.IntType(32), LANES)), VECTOR)
    value = builder.fadd(builder.fmul(k, _constant(math.log(2))), log_m)
    value = builder.select(builder.fcmp_ordered("<", x, _constant(math.inf)), value, x)
    return builder.select(builder.fcmp_ordered("<=", x, _constant(0)), _constant(-math.inf), value)


def _log1p(builder: Any, x: Any) -> Any:
    return _log(builder, builder.fadd(x, _constant(1)), x)


def _teach_unary(function: Any, operation: Callable[[Any, Any], Any]) -> None:
    type_callable(function)(lambda _: lambda x: ELEMENT if x == ELEMENT else None)
    lower_builtin(function, Element)(lambda context, builder, signature, arguments: operation(builder, *arguments))


def _teach_binary(function: Any, operation: Callable[[Any, Any, Any], Any]) -> None:
    type_callable(function)(lambda _: lambda x, y: ELEMENT(ELEMENT, ELEMENT) if ELEMENT in (x, y) else None)
    lower_builtin(function, Element, Element)(
        lambda context, builder, signature, arguments: operation(builder, *arguments)
    )


for _function, _unary in {
    operator.neg: ir.IRBuilder.fneg,
    abs: _instruction("fabs"),
    math.sqrt: _instruction("sqrt"),
    math.exp: _exp,
    math.expm1: _expm1,
    math.log: _log,
    math.log1p: _log1p,
    math.erfc: _erfc,
}.items():
    _teach_unary(_function, _unary)

for _functions, _binary in {
    (operator.add, operator.iadd): ir.IRBuilder.fadd,
    (operator.sub, operator.isub): ir.IRBuilder.fsub,
    (operator.mul, operator.imul): ir.IRBuilder.fmul,
    (operator.truediv, operator.itruediv): ir.IRBuilder.fdiv,
    (math.copysign,): _instruction("copysign"),
    (max,): _larger,
    (min,): _smaller,
}.items():
    for _each in _functions:
        _teach_binary(_each, _binary)
