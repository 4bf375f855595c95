"""Recording a NumPy function on a `Tape`, by calling it on an array of symbols.

The function may index, reshape, join, sum and multiply arrays, and use the elementary functions that are listed here.
It may not branch on a value. An array that it fills in must come from `np.zeros_like` of its argument.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from .arrays import Array
from .tape import ADD, DIVIDE, EXP, EXPM1, LOG, LOG1P, MAXIMUM, MULTIPLY, SQRT, Tape

ON_NUMBERS: dict[int, Callable[..., Any]] = {
    **{ADD: np.add, MULTIPLY: np.multiply, DIVIDE: np.divide, MAXIMUM: np.maximum},
    **{EXP: np.exp, EXPM1: np.expm1, LOG: np.log, LOG1P: np.log1p, SQRT: np.sqrt},
}


class Symbol:
    """An input, if it has no arguments, or else the result of a step."""

    __slots__ = ("arguments", "operation")

    def __init__(self, operation: int = -1, arguments: tuple[Any, ...] = ()) -> None:
        self.operation, self.arguments = operation, arguments

    # NumPy's own sums and matrix products of symbols need these.

    def __add__(self, other: Any) -> Any:
        return self if _is(other, 0) else Symbol(ADD, (self, other))

    def __mul__(self, other: Any) -> Any:
        return 0.0 if _is(other, 0) else self if _is(other, 1) else Symbol(MULTIPLY, (self, other))

    __radd__, __rmul__ = __add__, __mul__

    def __bool__(self) -> bool:
        raise TypeError("A function that is recorded cannot branch on a value.")


def _is(value: Any, number: float) -> bool:
    return not isinstance(value, Symbol) and value == number


def _step(operation: int) -> Callable[..., Any]:
    def apply(*arguments: Any) -> Any:
        if any(isinstance(argument, Symbol) for argument in arguments):
            return Symbol(operation, arguments)
        return ON_NUMBERS[operation](*arguments)

    return apply


_maximum, _exp, _expm1, _log1p = map(_step, (MAXIMUM, EXP, EXPM1, LOG1P))


def _divide(x: Any, y: Any) -> Any:
    if not isinstance(y, Symbol):
        return x * np.divide(1.0, y)
    return 0.0 if _is(x, 0) else Symbol(DIVIDE, (x, y))


def _minimum(x: Any, y: Any) -> Any:
    return -1 * _maximum(-1 * x, -1 * y)


def _log_add_exp(x: Any, y: Any) -> Any:
    larger = _maximum(x, y)
    return larger + _log1p(_exp(x + y + -2 * larger))


def _log_expit(x: Any) -> Any:
    return -1 * _log_add_exp(0.0, -1 * x)


ELEMENTWISE: dict[Any, Callable[..., Any]] = {
    np.subtract: lambda x, y: x + -1 * y,
    np.negative: lambda x: -1 * x,
    np.divide: _divide,
    np.square: lambda x: x * x,
    np.power: lambda x, power: reduce(lambda product, _: product * x, range(power), 1.0),
    np.maximum: _maximum,
    np.minimum: _minimum,
    np.absolute: lambda x: _maximum(x, -1 * x),
    np.exp: _exp,
    np.expm1: _expm1,
    np.log: _step(LOG),
    np.log1p: _log1p,
    np.sqrt: _step(SQRT),
    np.cosh: lambda x: 0.5 * (_exp(x) + _exp(-1 * x)),
    np.sinh: lambda x: 0.5 * (_expm1(x) + -1 * _expm1(-1 * x)),
    np.tanh: lambda x: _divide(_expm1(2 * x), _expm1(2 * x) + 2),
    np.logaddexp: _log_add_exp,
    special.log_expit: _log_expit,
    special.expit: lambda x: _exp(_log_expit(x)),
}


class Symbols(np.ndarray):
    """An array of symbols and numbers, to which NumPy hands each operation."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc in ELEMENTWISE:
            ufunc = np.frompyfunc(ELEMENTWISE[ufunc], ufunc.nin, 1)
        return _marked(getattr(ufunc, method)(*_plain(inputs), **{key: _plain(own) for key, own in options.items()}))

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _marked(function(*_plain(arguments), **options))


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(map(_plain, value))
    return value.view(np.ndarray) if isinstance(value, Symbols) else value


def _marked(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_marked, value))
    return value.view(Symbols) if isinstance(value, np.ndarray) and value.dtype == object else value


def recorded(function: Callable[[Array], Array], n_inputs: int) -> Tape:
    """The function takes a batch of one, shaped (1, inputs), and returns one shaped (1, outputs)."""
    inputs = [Symbol() for _ in range(n_inputs)]
    (outputs,) = np.asarray(function(np.array([inputs], object).view(Symbols))).tolist()
    steps = _in_order(outputs)

    used = [*outputs, *(argument for step in steps for argument in step.arguments)]
    constants = list(dict.fromkeys(float(value) for value in used if not isinstance(value, Symbol)))
    places = {value: place for place, value in enumerate([*inputs, *constants, *steps])}
    table = [(step.operation, places[step.arguments[0]], places[step.arguments[-1]]) for step in steps]
    return Tape(
        np.array(constants, float),
        np.array(table, np.int64).reshape(-1, 3),
        np.array([places[value] for value in outputs], np.int64),
    )


def _in_order(outputs: list[Any]) -> list[Symbol]:
    """The steps that the outputs need, each after its arguments."""
    done: dict[Symbol, None] = {}

    def is_due(value: Any) -> bool:
        return isinstance(value, Symbol) and bool(value.arguments) and value not in done

    waiting = list(filter(is_due, outputs))
    while waiting:
        if due := list(filter(is_due, waiting[-1].arguments)):
            waiting += due
        else:
            done[waiting.pop()] = None
    return list(done)
