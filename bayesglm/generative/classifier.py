"""A generative model below the door: its features and its components, before and after the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import log_softmax, softmax

from ..compute.arrays import Array
from ..compute.threads import in_batches
from ..design.labels import as_coords
from ..errors import SamplingWarning, listing, warn
from ..results.fitted import PIECE
from ..results.summary import BY_ROW, by_row
from ..samplers.diagnostics import LEAST_ESS
from ..samplers.run import DEFAULT_DRAWS
from ..samplers.sample import draws_dataset
from ..samplers.size import check_draws
from .component import Component, Labelled, Values
from .features import Features
from .kernel import MOST_CENTRES, Kernel

MOST_NUMBERS = 5e7  # in the default draws


@dataclass(frozen=True)
class Classifier:
    kind: str  # "NaiveBayes", "LDA" or "QDA"
    features: Features
    constants: dict[str, float]  # the features that are left out
    priors: list[Component]  # the class proportions come first
    posteriors: list[Component]
    n_rows: int
    n_dropped: int
    total_weight: float
    dependent: dict[str, list[float]]  # more that are left out: each as a constant, and multiples of the features kept

    @property
    def kernels(self) -> list[str]:
        return [part.names[0] for part in self.priors if isinstance(part, Kernel)]

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {name: dims for part in self.priors for name, dims in part.dims.items()}

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {"category": self.features.classes} | {k: v for part in self.priors for k, v in part.coords.items()}

    def _split(self, x: Array) -> Iterator[Array]:
        return (x[:, [self.features.positions[name] for name in part.names]] for part in self.priors)

    def with_data(self, data: Labelled) -> Iterator[tuple[Component, Component, Labelled]]:
        """Each prior and posterior, with its features."""
        for prior, posterior in zip(self.priors, self.posteriors, strict=True):
            yield prior, posterior, self.features.of(data, prior.names)

    def draw(self, draws: int | None, chains: int | None, rng: np.random.Generator) -> xr.Dataset:
        coords = self.coords
        size = sum(np.prod([len(coords[dim]) for dim in dims]) for dims in self.dims.values())
        check_draws(draws, chains, size)
        chains = chains or 4
        if draws is None:
            draws = max(int(min(DEFAULT_DRAWS, MOST_NUMBERS / size) / chains), 1)
            if draws * chains < LEAST_ESS:
                warn(
                    f"A draw holds {size:,} numbers, so only {draws * chains} were made, and intervals are rough. "
                    "Probabilities and loo() need no draws. Ask for more with draws=.",
                    SamplingWarning,
                )
        values = {name: v for part in self.posteriors for name, v in part.draw(chains * draws, rng).items()}
        variables = {name: (self.dims[name], v.reshape(chains, draws, *v.shape[1:])) for name, v in values.items()}
        notes = {"no_draws_for": listing(self.kernels, 100)} if self.kernels else {}
        return draws_dataset(variables, coords, sampler="direct", **notes)

    def read(self, posterior: xr.Dataset) -> Values:
        """The draws as they now stand, with the chains end to end."""
        coords, values = self.coords, {}
        for name, dims in self.dims.items():
            moved = {dim: coords[dim] for dim in dims if posterior[dim].to_numpy().tolist() != coords[dim]}
            draws = posterior[name].sel(as_coords(moved)).transpose("chain", "draw", *dims).to_numpy()
            values[name] = draws.reshape(-1, *draws.shape[2:])
        return values

    def _in_pieces(self, function: Callable[[Array], Array], x: Array, draws: int) -> Array:
        """`function` takes the positions of some rows."""
        width = draws * len(self.features.classes) * x.shape[1]
        if self.kernels:
            width = max(width, MOST_CENTRES)
        return in_batches(function, np.arange(len(x)), max(PIECE // width, 4))

    def log_probabilities(self, x: Array, without: Array | None = None) -> Array:
        """log p(y | x, training rows), shaped (rows, classes). `without` is as a component takes it."""

        def of_piece(rows: Array) -> Array:
            pairs = zip(self.posteriors, self._split(x[rows]), strict=True)
            own = None if without is None else without[rows]
            return log_softmax(sum(part.log_predictive(values, own) for part, values in pairs), axis=1)

        return self._in_pieces(of_piece, x, 1)

    def intervals(self, x: Array, draws: Values, ends: tuple[float, float]) -> Array:
        """Of p(y | x, parameters) over the draws, shaped (rows, classes, 2)."""
        likelihoods = [part.log_likelihood(draws) for part in self.posteriors]

        def of_piece(rows: Array) -> Array:
            joint = sum(function(values) for function, values in zip(likelihoods, self._split(x[rows]), strict=True))
            table = by_row(softmax(joint, axis=2).transpose(2, 0, 1), ends)
            return table[:, :, BY_ROW.index("lower") :]

        return self._in_pieces(of_piece, x, len(draws["proportion"]))

    def sample(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        features, formula = self.features, self.features.regression.formula
        y = rng.choice(len(features.classes), count, p=np.exp(self.posteriors[0].log_predictive(np.zeros((1, 0)))[0]))
        columns: dict[str, Any] = {name: np.full(count, value) for name, value in self.constants.items()}
        for part in self.posteriors:
            columns |= zip(part.names, part.sample(y, rng).T, strict=True)
        for name, (constant, *multiples) in self.dependent.items():
            columns[name] = constant + np.column_stack([columns[kept] for kept in self.posteriors[1].names]) @ multiples
        for name, levels in features.levels.items():
            columns[name] = _labels(levels, columns[name])
        columns = {formula.response.label: _labels(features.classes, y)} | {n: columns[n] for n in features.names}
        plain = (e for e in formula.expressions if e.is_column or e.label == f"C({e.variables[0]})")
        return pd.DataFrame(columns).rename(columns={e.label: e.variables[0] for e in plain})

    def to_pymc(self, data: Labelled) -> Any:
        import pymc as pm

        def observe(name: str, distribution: Any, values: Array, weights: Array, **parameters: Any) -> None:
            if self.features.regression.weights is None:
                distribution(name, **parameters, observed=values)
            else:
                pm.Potential(name, weights * pm.logp(distribution.dist(**parameters), values))

        with pm.Model(coords=self.coords) as model:
            for prior, _, rows in self.with_data(data):
                prior.pymc(rows, observe)
        return model


def _labels(levels: list[Any], codes: Array) -> Array:
    return pd.Index(levels).to_numpy()[codes.astype(int)]
