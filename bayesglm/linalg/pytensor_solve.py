"""A solve with a fixed sparse factor, as an operation that PyTensor can differentiate. It has none of its own."""

from typing import Any

import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from .sparse_factor import SparseFactor


class Solve(Op):
    def __init__(self, factor: SparseFactor, transposed: bool) -> None:
        self.factor, self.transposed = factor, transposed

    def make_node(self, *inputs: Any) -> Apply:
        values = pt.as_tensor_variable(inputs[0])
        return Apply(self, [values], [values.type()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        (values,), solve = inputs, self.factor.solve_transposed if self.transposed else self.factor.solve
        output_storage[0][0] = solve(values.reshape(-1, values.shape[-1])).reshape(values.shape)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [Solve(self.factor, not self.transposed)(cotangents[0])]
