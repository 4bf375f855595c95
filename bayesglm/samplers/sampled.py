"""A posterior's draws as bare arrays. They are small and quick to make, which matters where there are many fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..terms.layout import Layout
from .diagnostics import Diagnostics, diagnose


@dataclass(frozen=True)
class Sampled:
    points: Array  # (chains, draws, dim)
    stats: dict[str, Array]  # each (chains, draws)
    sampler: str
    diagnostics: Diagnostics | None  # of a summary's rows, if they have been worked out
    r_hats: Array | None = None  # (chains, those rows), if each chain stands for the whole fit of one data set

    def diagnosed(self, layout: Layout) -> "Sampled":
        return self if self.diagnostics else replace(self, diagnostics=diagnose(layout.summarised(self.points)))

    def as_one_chain(self, most: int | None) -> "Sampled":
        """The chains end to end, thinned evenly to at `most` so many draws. Its diagnostics stay those of them all."""
        count = self.points.shape[0] * self.points.shape[1]
        kept = np.linspace(0, count - 1, min(most or count, count)).astype(int)
        stats = {name: values.ravel()[None, kept] for name, values in self.stats.items()}
        return replace(self, points=self.points.reshape(count, -1)[None, kept], stats=stats)

    @classmethod
    def side_by_side(cls, each: Sequence["Sampled"], most: int | None) -> "Sampled":
        """Fits of several data sets, as a chain for each. They count alike, so each has as many draws."""
        length = min(own.points.shape[0] * own.points.shape[1] for own in each)
        each = [own.as_one_chain(min(most or length, length)) for own in each]
        shared = [name for name in each[0].stats if all(name in own.stats for own in each)]
        stats = {name: np.vstack([own.stats[name] for own in each]) for name in shared}
        r_hats = np.array([own.diagnostics.r_hat for own in each if own.diagnostics])
        sampler = ", ".join(dict.fromkeys(own.sampler for own in each))
        return cls(np.vstack([own.points for own in each]), stats, sampler, None, r_hats)
