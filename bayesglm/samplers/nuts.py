"""Method 4: nutpie's NUTS, in whitened coordinates."""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from .base import Draws, Target, Tick, Whitening, starts_in

STATS = {
    "logp": "lp",
    "diverging": "diverging",
    "energy": "energy",
    "depth": "tree_depth",
    "n_steps": "n_steps",
}


class NUTS:
    name = "nuts"

    def __init__(
        self, target: Target, whitenings: list[Whitening], chains: int, rng: np.random.Generator, acceptance: float
    ) -> None:
        self.chains, self._target, self._rng, self._whitening = chains, target, rng, whitenings[0]
        self._acceptance, self._divergences, self.mean_steps = acceptance, 0, 0.0
        self._starts = self._whitening.whiten(starts_in(target, whitenings, chains, rng))

    def _log_density(self, z: Array) -> tuple[float, Array]:
        with np.errstate(all="ignore"):
            value, gradient = self._target.value_and_gradient(self._whitening.points(z)[None])
            return float(value[0]), self._whitening.whiten_gradient(gradient[0])

    def _chain(self, start: Array, count: int) -> Any:
        import nutpie
        from nutpie.compiled_pyfunc import from_pyfunc

        model = from_pyfunc(
            len(start),
            lambda: self._log_density,
            lambda *_: lambda z: {"z": z.copy()},
            [np.dtype(float)],
            [start.shape],
            ["z"],
            make_initial_point_fn=lambda _: start.copy(),
        )
        seed = int(self._rng.integers(2**62))
        options = {"target_accept": self._acceptance, "save_warmup": False, "progress_bar": False}
        trace = nutpie.sample(model, draws=count, tune=500, maxdepth=8, chains=1, seed=seed, **options)
        if trace.posterior.sizes["draw"] < count:  # nutpie swallows an interrupt, and returns what it has
            raise KeyboardInterrupt
        return trace

    def draw(self, count: int, tick: Tick) -> Draws:
        """The density holds the interpreter's lock, so the chains run in turn."""
        traces = []
        for start in self._starts:
            traces.append(self._chain(start, count))
            tick(count)
        z = np.vstack([trace.posterior["z"].to_numpy() for trace in traces])
        stats = {new: np.vstack([t.sample_stats[old].to_numpy() for t in traces]) for old, new in STATS.items()}
        self._starts, self.mean_steps = z[:, -1], stats["n_steps"].mean()
        self._divergences += stats["diverging"].sum()
        return Draws(self._whitening.points(z), stats)

    def doubt(self) -> str | None:
        return f"{self._divergences} trajectories diverged" if self._divergences else None
