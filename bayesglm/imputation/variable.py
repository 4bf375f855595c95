"""One column in the imputation: its values, their latent values, and the regression of those on other columns.

A unit is the rows that share one value of it: usually one row, but a whole school for the school's size.

A missing value is drawn by weighing several candidates against the current one, in either of two exact ways.

- A lattice of latent values through the current one spans their whole normal distribution. It finds a far tail, and
  both roots where the response depends on the value's square.
- A centre is drawn near the current latent value, and candidates near the centre, by a step that leaves their normal
  distribution as it is. They are then exchangeable (Tjelmeland 2004). This serves for labels, and with small steps
  where the response says more about a value than the lattice can resolve.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from scipy.special import softmax

from ..compute.arrays import Array
from .columns import Features, Grouping
from .latent import LatentRegression
from .scales import Curve, Scale

CANDIDATES, LATTICE = 12, 20
SPANS = (10, 13)  # of a lattice, in latent sds
FIRST_SWEEPS, SWEEPS = 40, 5  # of the latent regression, whose Gibbs sampler is slow for rare labels
SHRINKAGE = 5  # of the step, from one round of candidates to the next
MOST_ROUNDS = 5
MOST_STAYING = 0.9  # the chance of the likeliest candidate, above which a smaller step is needed


class Variable:
    def __init__(
        self,
        name: str,
        scale: Scale,
        owner: Grouping,
        values: Array,
        observed: Array,
        given: Mapping[str, Features],
        groupings: Sequence[Grouping],
    ) -> None:
        """`values` and `observed` are by row. `given` are the columns on which it is regressed."""
        self.name, self.owner, self.given, self._scale = name, owner, given, scale
        units = owner.codes
        self._sizes = np.bincount(units)
        self._observed = np.bincount(units, observed) > 0
        best_first = np.lexsort([~observed, units])
        firsts = best_first[np.cumsum(self._sizes) - self._sizes]  # an observed row of each unit, if it has one
        self._values = values[firsts]
        self.missing = np.flatnonzero(~self._observed)
        self.rows = np.flatnonzero(~self._observed[units])
        self.places = np.searchsorted(self.missing, units[self.rows])  # of those rows' units among the missing
        wider = [own.codes for own in groupings if own.codes.max() < units.max()]
        self._groupings = [codes[firsts] for codes in wider if np.array_equal(codes[firsts][units], codes)]
        self._z = self._mean = np.zeros((len(firsts), scale.width))
        self._model: LatentRegression | None = None
        self._rounds = 1

    @property
    def by_row(self) -> Array:
        return self._values[self.owner.codes]

    def _by_unit(self, features: Array) -> Array:
        if len(self._sizes) == len(features):
            return features[np.argsort(self.owner.codes)]
        totals = np.zeros((len(self._sizes), features.shape[1]))
        np.add.at(totals, self.owner.codes, features)
        return totals / self._sizes[:, None]

    def _features(self, columns: Mapping[str, Array]) -> Array:
        parts = [features(columns[name]) for name, features in self.given.items()]
        self._spans = dict(zip(self.given, np.cumsum([0] + [part.shape[1] for part in parts]), strict=False))
        return self._by_unit(np.hstack([np.zeros((len(self.owner.codes), 0)), *parts]))

    def update_model(self, columns: Mapping[str, Array], rng: np.random.Generator, is_tuning: bool) -> None:
        """Draw the regression and the latent values, given all the columns as they are now completed."""
        self._used = self._features(columns)
        sweeps = SWEEPS if self._model else FIRST_SWEEPS
        self._model = self._model or LatentRegression(self._used.shape[1], self._scale.width, self._groupings)
        self._model.set_features(self._used)
        if is_tuning and isinstance(self._scale, Curve):
            self._scale = self._scale.with_likeliest_power(self._values, self._model.residuals)
        for _ in range(sweeps):
            z = self._scale.latent(self._values, self._z, self._mean, rng)
            self._z, self._mean = self._model.update(z, rng)
        self._function, self._z = self._scale.function(self._z, self._values, self._observed)

    def drop_normality_if_refuted(self) -> bool:
        """Tell whether it was. The test needs completed values that have settled."""
        before = self._scale
        if isinstance(before, Curve) and before.is_normal:
            self._scale = before.tested(self._z - self._mean)
        return self._scale is not before

    def follow(self, columns: Mapping[str, Array]) -> None:
        """Move the latent means with the other columns, which have changed since the regression was drawn."""
        assert self._model is not None
        features = self._features(columns)
        self._mean, self._used = self._mean + (features - self._used) @ self._model.slopes, features

    def log_density_if(self, other: "Variable", candidates: Array, current: Array) -> Array:
        """That of this column's latent values, for the candidates of each of another's missing units.

        Where one of our units holds several of the other's, each is weighed with the rest left as they are.
        """
        assert self._model is not None
        features, ours = self.given[other.name], self.owner.codes[other.rows]
        change = features(candidates)[:, other.places] - features(current[other.rows])
        first = self._spans[other.name]
        shift = change @ self._model.slopes[first : first + change.shape[-1]]
        _, pairs, shared = np.unique(ours * len(other.missing) + other.places, return_inverse=True, return_counts=True)
        shift *= (shared[pairs] / self._sizes[ours])[:, None]
        by_row = -0.5 * np.sum(((self._z - self._mean)[ours] - shift) ** 2, axis=-1) / shared[pairs]
        return other.summed(by_row)

    def summed(self, by_row: Array) -> Array:
        """From values for each candidate and missing row, those for each candidate and missing unit."""
        return np.array([np.bincount(self.places, own) for own in by_row])

    def draw(self, log_density: Callable[[Array], Array], rng: np.random.Generator, is_tuning: bool) -> Iterator[Array]:
        """Take new values, in one or more rounds. After each, yield the position of each unit's choice.

        `log_density` gives the rest of the density of values shaped (candidates, missing units).
        """
        mean, units, round_ = self._mean[self.missing], np.arange(len(self.missing)), 0
        while round_ < self._rounds:
            current = self._z[self.missing] - mean
            if round_ == 0 and self._scale.width == 1:
                offsets, log_prior = _lattice(current, rng)
            else:
                offsets, log_prior = _near(current, float(SHRINKAGE) ** -round_, rng)
            candidates = self._function(mean + offsets).astype(self._values.dtype)
            candidates[0] = self._values[self.missing]
            log_weights = np.nan_to_num(log_prior + log_density(candidates), nan=-np.inf)
            chosen = np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=0)  # Gumbel's trick
            self._values[self.missing], self._z[self.missing] = candidates[chosen, units], mean + offsets[chosen, units]
            yield chosen
            round_ += 1
            if is_tuning and isinstance(self._scale, Curve) and round_ == self._rounds < MOST_ROUNDS:
                self._rounds += _is_stuck(log_weights)


def _lattice(current: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Offsets from the mean, the current ones first, with their log densities. The lattice wraps round at its ends."""
    span = rng.uniform(*SPANS, current.shape)
    steps = np.arange(1, LATTICE)[:, None, None] / LATTICE
    offsets = np.concatenate([current[None], (current + span * (steps + 0.5)) % span - span / 2])
    return offsets, -0.5 * offsets[..., 0] ** 2


def _near(current: Array, step: float, rng: np.random.Generator) -> tuple[Array, Array]:
    kept = np.sqrt(1 - step**2)
    centre = kept * current + step * rng.standard_normal(current.shape)
    offsets = np.concatenate([current[None], kept * centre + step * rng.standard_normal((CANDIDATES, *current.shape))])
    return offsets, np.zeros(offsets.shape[:2])


def _is_stuck(log_weights: Array) -> bool:
    """Tell whether, in any unit, one candidate has nearly all the weight. Such a unit has great leverage."""
    return bool(softmax(log_weights, axis=0).max() > MOST_STAYING)
