"""The No-U-Turn sampler (Hoffman and Gelman 2014), as nutpie implements it.

It is the last resort, because it assumes least about the posterior's shape and costs most. nutpie is given the log
density in whitened coordinates, so its own tuning has only the step size and the remaining scales to learn.
"""

from typing import Any

import numpy as np

from ..compute.arrays import Array
from .base import Draws, Target, Tick
from .coordinates.whitening import Whitening, starts_in

TUNING_DRAWS = 500  # half of PyMC's default, since the chains start in the bulk of a whitened posterior
MOST_TREE_DEPTH = 8  # It caps a draw at 255 gradients. A path that is cut short costs mixing, and biases nothing.
SEED_LIMIT = 2**62  # A seed must fit a 64-bit integer.

ARVIZ_NAMES = {  # of nutpie's statistics
    "logp": "lp",
    "diverging": "diverging",
    "energy": "energy",
    "depth": "tree_depth",
    "n_steps": "n_steps",
}


class NUTS:
    """Chains whose step size is tuned to the mean acceptance probability `acceptance`."""

    name = "nuts"

    def __init__(
        self, target: Target, whitening: Whitening, chains: int, rng: np.random.Generator, acceptance: float
    ) -> None:
        self.chains = chains
        self.mean_steps = 0.0  # in a trajectory, over the latest draws
        self._target = target
        self._rng = rng
        self._whitening = whitening
        self._acceptance = acceptance
        self._divergences = 0
        self._starts = self._whitening.whiten(starts_in(target, whitening, chains, rng))

    def draw(self, count: int, tick: Tick) -> Draws:
        """Continue each chain from its last draw, after tuning it afresh.

        The density holds the interpreter's lock, so the chains run in turn.
        """
        traces = []
        for start in self._starts:
            traces.append(self._run_chain(start, count))
            tick(count)
        z = np.vstack([trace.posterior["z"].to_numpy() for trace in traces])
        stats = {
            arviz_name: np.vstack([trace.sample_stats[nutpie_name].to_numpy() for trace in traces])
            for nutpie_name, arviz_name in ARVIZ_NAMES.items()
        }
        self._starts = z[:, -1]
        self.mean_steps = stats["n_steps"].mean()
        self._divergences += stats["diverging"].sum()
        return Draws(self._whitening.points(z), stats)

    def doubt(self) -> str | None:
        return f"{self._divergences} trajectories diverged" if self._divergences else None

    def _value_and_gradient(self, z: Array) -> tuple[float, Array]:
        with np.errstate(all="ignore"):  # A diverging path may overflow, and nutpie reports that itself.
            value, gradient = self._target.value_and_gradient(self._whitening.points(z)[None])
            return float(value[0]), self._whitening.whiten_gradient(gradient[0])

    def _run_chain(self, start: Array, count: int) -> Any:
        # nutpie is slow to import, and most fits never need it.
        import nutpie
        from nutpie.compiled_pyfunc import from_pyfunc

        model = from_pyfunc(
            ndim=len(start),
            make_logp_fn=lambda: self._value_and_gradient,
            make_expand_fn=lambda *_: lambda z: {"z": z.copy()},
            expanded_dtypes=[np.dtype(float)],
            expanded_shapes=[start.shape],
            expanded_names=["z"],
            make_initial_point_fn=lambda _: start.copy(),
        )
        trace = nutpie.sample(
            model,
            draws=count,
            tune=TUNING_DRAWS,
            maxdepth=MOST_TREE_DEPTH,
            target_accept=self._acceptance,
            chains=1,
            seed=int(self._rng.integers(SEED_LIMIT)),
            save_warmup=False,
            progress_bar=False,
        )
        if trace.posterior.sizes["draw"] < count:  # nutpie swallows an interrupt, and returns what it has.
            raise KeyboardInterrupt
        return trace
