"""Ordered classes: P(Y ≤ j) = F(cut_j − η), where F is the inverse link (McCullagh 1980).

The cutpoints increase. Their positive forms are the exponential of one in the middle, the anchor, and then for each
other its gap from the neighbour on the anchor's side. So a rare class at either end leaves the other cutpoints alone.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit

from ..compute.arrays import Array
from ..compute.blocks import Block
from .abilities import HasClasses
from .copying import changed
from .custom_pymc import CustomDistribution
from .distribution import is_count
from .general import General, Summary
from .links import Link
from .parameter import Parameter

FAR = 1e100  # stands in for the infinite cutpoints at the ends, since under every link F is 0 or 1 there
LATENT_SDS = {"logit": np.pi / np.sqrt(3), "probit": 1.0, "cloglog": np.pi / np.sqrt(6)}
NO_TAIL = 12  # Within this size, differences of probabilities keep eleven digits.
MODERATE = 100  # Within this size, products of a few odds are finite.


class Cuts(NamedTuple):
    """The family's `aux`. Each array has the cutpoints along its last axis."""

    edges: Array  # of the classes: the cutpoints, with one more at each end
    positive: Array

    def around(self, y: Array) -> tuple[Array, Array]:
        """The edges below and above each response."""
        codes = np.broadcast_to(np.asarray(y, int), (*self.edges.shape[:-1], np.shape(y)[-1]))
        return np.take_along_axis(self.edges, codes, -1), np.take_along_axis(self.edges, codes + 1, -1)


class Ordinal(General, HasClasses, built_in=True):
    name = "ordinal"
    links = ("logit", "probit", "cloglog")
    concave_links: ClassVar[tuple[str, ...]] = links
    support = "ordered labels"
    discrete = True
    ordered = True
    no_general_formula = ("parameter_scores", "information")  # Those are for a mean and separate parameters.

    def __init__(self, link: str | Link | None = None, *, classes: int = 2, anchor: int = 0) -> None:
        super().__init__(link)
        self.n_cuts, self.anchor = classes - 1, anchor

    def with_classes(self, count: int) -> Self:
        return changed(self, n_cuts=count - 1)

    @property
    def unitless_scale(self) -> float:
        """The model is a regression of a latent number, whose errors have the distribution F. This is their sd."""
        return LATENT_SDS.get(self.link.name, 1.0)

    def in_support(self, y: Array, trials: Any = 1) -> Array:
        return is_count(y) & (y <= self.n_cuts)

    # The cutpoints.

    @property
    def extra_parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("cutpoint"),) * self.n_cuts

    @property
    def steps(self) -> Array:
        """The matrix that takes the anchor and the gaps to the cutpoints."""
        own, cut = np.indices((self.n_cuts, self.n_cuts))
        above, below = (self.anchor < own) & (own <= cut), (cut <= own) & (own < self.anchor)
        return np.where(own == self.anchor, 1.0, above) - below

    def cutpoints(self, positive: Array) -> Array:
        anchor_and_gaps = positive.copy()
        anchor_and_gaps[..., self.anchor] = np.log(positive[..., self.anchor])
        return anchor_and_gaps @ self.steps

    def cutpoint_slopes(self, positive: Array) -> Array:
        """The derivatives of the anchor and the gaps in the logs of their positive forms."""
        return np.where(np.arange(self.n_cuts) == self.anchor, 1, positive)

    def log_positive(self, cutpoints: Array) -> Array:
        """The inverse of `cutpoints`, on the log scale. A gap that was lost in rounding is the least that is not."""
        gaps = np.maximum(np.diff(cutpoints), np.spacing(np.abs(cutpoints[..., 1:])))
        return np.insert(np.log(gaps), self.anchor, cutpoints[..., self.anchor], axis=-1)

    def as_aux(self, values: Array) -> Cuts:
        end = np.full((*values.shape[:-1], 1), FAR)
        return Cuts(np.concatenate([-end, self.cutpoints(values), end], axis=-1), values)

    def outcomes(self, y: Array) -> Array:
        return np.equal.outer(np.arange(self.n_cuts + 1), y).astype(float)

    def null_predictor(self, rows_total: Array, trials_total: Array) -> Array:
        return np.zeros(1)

    def first_guess(self, summary: Summary) -> Array:
        """Half a row is added to each class, in case it is empty."""
        running = np.cumsum(summary.totals + 0.5)
        return np.exp(self.log_positive(self.link.link(running[:-1] / running[-1])))

    # The likelihood.

    def _log_between(self, lower: Array, upper: Array) -> Array:
        """log(F(upper) − F(lower)), from whichever tail is the smaller, so that neither underflows."""
        (below_lower, above_lower), (below_upper, above_upper) = map(self.link.log_probabilities, (lower, upper))
        from_above = above_lower < below_upper
        larger = np.where(from_above, above_lower, below_upper)
        smaller = np.where(from_above, above_upper, below_lower)
        return np.where(np.isneginf(larger), larger, larger + np.log(-np.expm1(smaller - larger)))

    def log_density(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        if np.ndim(y) == 1 and np.ndim(eta) == 3 and (odds := self._logit_odds(y, eta, aux)):
            of_widths = np.log(-np.expm1(-np.diff(aux.edges)))[..., y.astype(int)]
            return of_widths - np.log1p(odds[0] + odds[1] * (1 + odds[0]))
        lower, upper = aux.around(y)
        return self._log_between(lower - eta, upper - eta)

    def _has_safe_odds(self, eta: Array, aux: Cuts) -> bool:
        largest = max(np.abs(eta).max(initial=0), np.abs(aux.edges[..., 1:-1]).max())
        return self.link.standard == "logit" and bool(largest < MODERATE)

    def _logit_odds(self, y: Array, eta: Array, aux: Cuts) -> tuple[Array, Array] | None:
        """The odds of a lower class and of a higher one, if the link is the logit and they are safe to form.

        A class then has the probability (1 − e^−width) / ((1 + the first) (1 + the second)), where its width is the
        distance between its edges. That takes one exponential for each row.
        """
        if not self._has_safe_odds(eta, aux):
            return None
        codes, odds = y.astype(int), np.exp(eta)
        return np.exp(aux.edges[..., :-1])[..., codes] / odds, np.exp(-aux.edges[..., 1:])[..., codes] * odds

    def likelihood_and_all_scores(self, block: Block, eta: Array, aux: Any) -> tuple[Array, Array, Array]:
        """Rows are summed within their classes first, since a class's rows share their edges."""
        (of_lower, of_upper), in_class = (
            self._edge_scores(block.y, eta, aux),
            (self.outcomes(block.y) * block.weights).T,
        )
        in_cutpoints = (of_lower[0] @ in_class)[:, 1:] + (of_upper[0] @ in_class)[:, :-1]
        in_logs = in_cutpoints @ self.steps.T * self.cutpoint_slopes(aux.positive)
        return self.log_likelihood(block, eta, aux), -(of_lower + of_upper), in_logs

    def _edge_scores(self, y: Array, eta: Array, aux: Cuts) -> tuple[Array, Array]:
        """The derivatives in the edge below the response and the one above it."""
        if (odds := self._logit_odds(y, eta, aux)) is not None:
            widths = np.diff(aux.edges)
            of_width = (np.exp(-widths) / -np.expm1(-widths))[..., y.astype(int)]
            return -of_width - odds[0] / (1 + odds[0]), of_width + odds[1] / (1 + odds[1])
        lower, upper = (edge - eta for edge in aux.around(y))
        log_density = self._log_between(lower, upper)
        of_lower, of_upper = (np.exp(self.link.log_derivative(edge) - log_density) for edge in (lower, upper))
        return -of_lower, of_upper

    def score(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        return -np.add(*self._edge_scores(y, eta, aux))

    def parameter_scores(self, y: Array, eta: Array, aux: Any, trials: Any = 1) -> tuple[Array, ...]:
        (of_lower, of_upper), codes = self._edge_scores(y, eta, aux), y.astype(int)
        slopes, steps = self.cutpoint_slopes(aux.positive), np.pad(self.steps, [(0, 0), (1, 1)])
        return tuple(
            slopes[..., j, None] * (of_lower * row[codes] + of_upper * row[codes + 1]) for j, row in enumerate(steps)
        )

    def _edges(self, eta: Array, aux: Cuts) -> Array:
        """Every edge less η, shaped (edges, draws, rows)."""
        return np.moveaxis(np.atleast_2d(aux.edges), -1, 0)[..., None] - eta

    def information(self, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        edges = self._edges(eta, aux)
        if self.link.standard == "logit" and np.abs(edges[1:-1]).max() < NO_TAIL:
            below = expit(edges)  # A class's score is then F at both its edges, less 1.
            return np.sum(np.diff(below, axis=0) * (below[1:] + below[:-1] - 1) ** 2, axis=0, keepdims=True)
        slopes = np.diff(np.exp(self.link.log_derivative(edges)), axis=0)
        return np.sum(slopes**2 / np.maximum(self.mean(eta, aux), np.finfo(float).tiny), axis=0, keepdims=True)

    # Predictions.

    def mean(self, eta: Array, aux: Any = None) -> Array:
        """The probability of every class."""
        if self._has_safe_odds(eta, aux):  # as in `_logit_odds`
            odds, edges = np.exp(eta), self._edges(np.zeros(1), aux)
            lower, upper = edges[:-1], edges[1:]
            return -np.expm1(lower - upper) / ((1 + np.exp(lower) / odds) * (1 + np.exp(-upper) * odds))
        edges = self._edges(eta, aux)
        return np.exp(self._log_between(edges[:-1], edges[1:]))

    def mean_derivative(self, eta: Array, aux: Any = None) -> Callable[[Array], Array]:
        slopes = -np.diff(np.exp(self.link.log_derivative(self._edges(eta, aux))), axis=0)
        return lambda change: slopes * change

    def variance(self, mu: Array, aux: Any = None) -> Array:
        return mu * (1 - mu)

    def cdf(self, y: Array, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        upper = aux.around(np.clip(y, 0, self.n_cuts))[1]
        return np.where(y < 0, 0, self.link.inverse(upper - eta))

    def random(self, rng: np.random.Generator, eta: Array, aux: Any = None, trials: Any = 1) -> Array:
        cuts = self._edges(eta, aux)[1:-1]
        return np.sum(self.link.link(rng.random(cuts.shape[1:])) > cuts, axis=0, keepdims=True)

    def pymc(self, eta: Any, aux: Any, trials: Any) -> tuple[Any, dict[str, Any]]:
        """`aux` is the vector of cutpoints. PyMC's own ordered distributions underflow in one tail."""

        def logp(y: Any, eta: Any, *cuts: Any) -> Any:
            return pymc_log_mass(self.link, y, [cut - eta for cut in cuts])

        def random(rng: np.random.Generator, eta: Array, *cuts: Array) -> Array:
            return np.sum(eta + self.link.link(rng.random(eta.shape)) > np.array(cuts), axis=0)

        return CustomDistribution(logp, random, True), {"eta": eta} | {f"cut{j}": aux[j] for j in range(self.n_cuts)}


def pymc_log_mass(link: Link, y: Any, edges: Sequence[Any]) -> Any:
    """For log odds a < b, expit(b) − expit(a) = (1 − exp(a − b)) × expit(−a) × expit(b)."""
    import pymc as pm

    odds = [link.pymc_log_odds(edge) for edge in edges]
    by_class = [-pm.math.log1pexp(-odds[0])]
    for lower, upper in pairwise(odds):
        by_class.append(pm.math.log1mexp(lower - upper) - pm.math.log1pexp(lower) - pm.math.log1pexp(-upper))
    result = -pm.math.log1pexp(odds[-1])
    for code, value in enumerate(by_class):
        result = pm.math.switch(pm.math.eq(y, code), value, result)
    return result
