"""A normal likelihood with normal priors, which is what each move of a Gibbs sampler on local scales is given."""

from dataclasses import dataclass

from ...compute.arrays import Array


@dataclass(frozen=True)
class NormalModel:
    """The log likelihood is −Σ k (t − A x)² / 2, where the move holds A. The chains are on the first axis."""

    response: Array  # t
    weights: Array  # k: one for all the rows, or one for each
    precisions: Array  # of the common coefficients' priors. The move sets those of the shrunk slopes.
