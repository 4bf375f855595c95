"""A short calculation, recorded step by step, which compiled code can repeat and differentiate.

The priors of θ, and the weights that θ gives a precision, are a few dozen operations on a few numbers. NumPy would
spend a hundred times as long on calling them as on the arithmetic. So they are written once, in NumPy, and recorded
(`tracing.py`). Replaying the record backwards gives the chain rule.
"""

import math
from typing import NamedTuple

import numpy as np

from .arrays import Array
from .compiling import compiled
from .lanes import LANES, lanes

ADD, MULTIPLY, DIVIDE, MAXIMUM, EXP, EXPM1, LOG, LOG1P, SQRT = range(9)


class Tape(NamedTuple):
    """Its values are the inputs, then the constants, and then the result of each step."""

    constants: Array
    steps: Array  # for each: the operation, and the places of its two arguments
    outputs: Array  # their places


class Replay(NamedTuple):
    """Room for a pack of problems (`lanes.py`)."""

    values: Array
    slopes: Array  # of each step in its two arguments
    gradients: Array

    @classmethod
    def of(cls, tape: Tape, n_inputs: int) -> "Replay":
        values = np.zeros((n_inputs + len(tape.constants) + len(tape.steps), LANES))
        values[n_inputs : n_inputs + len(tape.constants)] = tape.constants[:, None]
        return cls(values, np.empty((2 * len(tape.steps), LANES)), np.empty(values.shape))


@compiled
def play(tape: Tape, replay: Replay, outputs: Array) -> None:
    """The inputs are the first of the replay's values."""
    values, slopes, first = lanes(replay.values), lanes(replay.slopes), len(replay.values) - len(tape.steps)
    for j in range(len(tape.steps)):
        operation, x, y = tape.steps[j, 0], values[tape.steps[j, 1]], values[tape.steps[j, 2]]
        in_x, in_y = 1.0, 0.0
        if operation == ADD:
            result, in_y = x + y, 1.0
        elif operation == MULTIPLY:
            result, in_x, in_y = x * y, y, x
        elif operation == DIVIDE:
            result, in_x, in_y = x / y, 1 / y, -x / y / y
        elif operation == MAXIMUM:
            in_x = 0.5 + math.copysign(0.5, x - y)
            result, in_y = max(x, y), 1 - in_x
        elif operation == EXP:
            result = in_x = math.exp(x)
        elif operation == EXPM1:
            result = math.expm1(x)
            in_x = result + 1
        elif operation == LOG:
            result, in_x = math.log(x), 1 / x
        elif operation == LOG1P:
            result, in_x = math.log1p(x), 1 / (1 + x)
        else:
            result = math.sqrt(x)
            in_x = 0.5 / result
        values[first + j], slopes[2 * j], slopes[2 * j + 1] = result, in_x, in_y
    for j in range(len(tape.outputs)):
        lanes(outputs)[j] = values[tape.outputs[j]]


@compiled
def rewind(tape: Tape, replay: Replay, in_outputs: Array) -> None:
    """From a function's gradient in the outputs, leave that in the inputs as the first of the replay's gradients."""
    gradients, slopes, first = lanes(replay.gradients), lanes(replay.slopes), len(replay.values) - len(tape.steps)
    for j in range(len(replay.gradients)):
        gradients[j] = 0.0
    for j in range(len(tape.outputs)):
        gradients[tape.outputs[j]] += lanes(in_outputs)[j]
    for j in range(len(tape.steps) - 1, -1, -1):
        gradients[tape.steps[j, 1]] += slopes[2 * j] * gradients[first + j]
        gradients[tape.steps[j, 2]] += slopes[2 * j + 1] * gradients[first + j]
