"""An unbiased estimate of a block's likelihood that reads few of its rows.

Row i's log likelihood is its second-order expansion at a centre, plus a remainder r_i. The expansions add up to one
quadratic. At a point whose whitened distance from the centre is a share s ≤ 1 of a fixed radius, |r_i| ≤ b_i s³
(`families/taylor.py`). Read the row N_i times, where N_i is Poisson with mean λ_i = 2 b_i s³. Since E xᴺ = exp(λx − λ),

    E Π_i (1 + r_i / λ_i)^N_i = exp Σ_i r_i,

and the bound keeps every factor positive. This is the Poisson estimator (Wagner 1987), with the control variates of
Cornish and others (arXiv 1901.09881). Over n rows the bounds add up to a multiple of 1/√n, so the more rows there are,
the fewer are read. A row with a large bound or none, such as one of the few in a rare level, is always read in full.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from ..classical.likelihood import Likelihood
from ..compute.arrays import Array
from ..compute.blocks import Block
from ..families.taylor import Kernel

READS_PER_BOUND = 2  # With 1, a factor could be zero. With 2, each lies between ½ and 1½.
READ_COST = 40  # A row that is picked out costs about as much as this many that share a matrix product.
READS_AT_ONCE = 4096  # Their rows and coefficients then stay in a core's cache.


@dataclass(frozen=True)
class Ball:
    """Where the bounds hold. A move is `axes` times a vector no longer than 1.

    A move is a change in gamma, followed by one in the log of the extra parameter if the family has one.
    """

    gamma: Array  # at the centre
    extras: Array  # at the centre
    axes: Array
    typical_share: float  # the s³ of a typical draw


@dataclass(frozen=True)
class Sums:
    """What the thinned rows add up to at the centre. Derivatives are with respect to a move."""

    value: float
    gradient: Array
    hessian: Array
    responses: Array  # with `weights`, the kernel's tally
    weights: Array
    rows_read: float  # for a typical draw, in units of a row that shares a matrix product

    def __add__(self, other: "Sums") -> "Sums":
        responses, position = np.unique(np.append(self.responses, other.responses), return_inverse=True)
        return Sums(
            self.value + other.value,
            self.gradient + other.gradient,
            self.hessian + other.hessian,
            responses,
            np.bincount(position, np.append(self.weights, other.weights), len(responses)),
            self.rows_read + other.rows_read,
        )


class ThinnedBlock:
    """A block's rows, parted into those that are always read and those that are thinned."""

    def __init__(self, block: Block, likelihood: Likelihood, kernel: Kernel, ball: Ball) -> None:
        self.block, self._likelihood, self._kernel, self._ball = block, likelihood, kernel, ball
        self._predictors = likelihood.family.predictors
        inputs = self._inputs_at_centre(block)
        bounds = block.weights * kernel.most_third(block.y, block.trials, inputs, self._reach()) / 6
        rates = READS_PER_BOUND * bounds  # λ, for a point at the edge of the ball
        smooth = np.isfinite(kernel.derivatives(block.y, block.trials, inputs)[1]).all(axis=(0, 1))
        self._thinned = smooth & (READ_COST * rates * ball.typical_share < 1)
        self._rates = np.where(self._thinned, rates, 0)
        self.always_read = block[np.flatnonzero(~self._thinned)]

    def sums(self) -> Sums:
        block, thinned, ball = self.block, self._thinned, self._ball
        (of_all,), (of_always_read,) = (
            self._likelihood.block_value(rows, ball.gamma[None], ball.extras[None])
            for rows in (block, self.always_read)
        )
        derivatives = self._kernel.derivatives(block.y, block.trials, self._inputs_at_centre(block))
        gradient, hessian = self._summed(*(np.where(thinned, by_row * block.weights, 0) for by_row in derivatives))
        responses, weights = self._kernel.tally(block.y[thinned], block.weights[thinned])
        rows_read = len(self.always_read) + READ_COST * ball.typical_share * self._rates.sum()
        return Sums(of_all - of_always_read, gradient, hessian, responses, weights, rows_read)

    def _by_input(self, moves: Array) -> tuple[list[Array], Array]:
        """Split the first axis of some moves into each predictor's coefficients, and the extra parameter."""
        size = len(self._ball.gamma)
        return np.split(moves[:size], self._predictors), moves[size:]

    def _inputs_at_centre(self, block: Block) -> Array:
        eta = block.predictor(self._ball.gamma.reshape(self._predictors, -1))
        return np.vstack([eta, np.outer(np.log(self._ball.extras), np.ones(len(block)))])

    def _reach(self) -> Array:
        """The most that each input of each row can change within the ball, by the Cauchy–Schwarz inequality."""
        of_predictors, of_extras = self._by_input(self._ball.axes)
        changes = (axes.T @ self.block.X.T for axes in of_predictors)
        squares = [np.einsum("ai,ai->i", change, change) for change in changes]
        return np.sqrt(squares + [np.full(len(self.block), axes @ axes) for axes in of_extras])

    def _summed(self, gradient: Array, hessian: Array) -> tuple[Array, Array]:
        """From each row's derivatives in its inputs to the block's in a move. An extra parameter's column is ones."""
        columns = [self.block.X] * self._predictors + [np.ones((len(self.block), 1))] * len(self._ball.extras)
        each = range(len(columns))
        parts: dict[tuple[int, int], Array] = {}
        for a, b in combinations_with_replacement(each, 2):
            parts[a, b] = (columns[a].T * hessian[a, b]) @ columns[b]
            parts[b, a] = parts[a, b].T
        summed_gradient = np.concatenate([gradient[a] @ columns[a] for a in each])
        return summed_gradient, np.block([[parts[a, b] for b in each] for a in each])

    def log_estimates(self, moves: Array, shares: Array, rng: np.random.Generator) -> Array:
        """For each move, the log of an independent estimate of exp Σ r_i. `shares` holds each move's s³.

        Each row's reads for all the moves are one Poisson count, dealt out among them in proportion to their shares.
        """
        total, edges = np.zeros(len(moves)), np.cumsum(np.append(0, shares))
        counts = rng.poisson(self._rates * edges[-1])
        read = np.flatnonzero(counts)
        if not len(read):
            return total
        block, rates, kernel = self.block[read], self._rates[read], self._kernel
        inputs = self._inputs_at_centre(block)
        value, (gradient, hessian) = (f(block.y, block.trials, inputs) for f in (kernel.value, kernel.derivatives))

        reads = np.repeat(np.arange(len(read)), counts[read])
        for first in range(0, len(reads), READS_AT_ONCE):
            row = reads[first : first + READS_AT_ONCE]
            move = np.searchsorted(edges[1:-1], edges[-1] * rng.random(len(row)), side="right")
            (of_predictors, of_extras), X = self._by_input(moves[move].T), block.X[row]
            change = np.vstack([*(np.einsum("ij,ji->i", X, part) for part in of_predictors), of_extras])
            slope = gradient[:, row] + np.einsum("abi,bi->ai", hessian[:, :, row], change) / 2
            expansion = value[row] + np.sum(slope * change, axis=0)
            remainder = kernel.value(block.y[row], block.trials[row], inputs[:, row] + change) - expansion
            ratio = block.weights[row] * remainder / (rates[row] * shares[move])
            # Only rounding can take a remainder past its bound, and the true one is then nearer to the bound.
            ratio = np.clip(ratio, -1 / READS_PER_BOUND, 1 / READS_PER_BOUND)
            total += np.bincount(move, np.log1p(ratio), len(moves))
        return total
