"""The cutpoints of an ordinal model.

The columns are centred, so the engine's cutpoints are those of a row at their means. Users read the cutpoints for the
columns as given, which are the same plus that row's linear predictor. So this term reads the common coefficients.

By default the class shares of that row are uniform on the simplex. They are differences of F at the cutpoints, so the
cutpoints have the density Π F′(cut_j) where they are in order. A user's prior takes the place of F′.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..compute.blocks import Block
from ..design.ordered import cutpoint_labels
from ..families.ordinal import Ordinal
from ..priors import Dirichlet, Prior
from ..priors.distributions import LocationScale, Positive
from ..priors.student import StudentPriors
from .base import Term, Variables, no_values
from .common import Common
from .constant import parameter_values

FREE = "cutpoint_steps"  # θ's part in the PyMC model: the anchor, and the logs of the gaps


@dataclass(frozen=True)
class Cutpoints(Term):
    name = "cutpoint"

    common: Common
    prior: Dirichlet | LocationScale

    @property
    def _family(self) -> Ordinal:
        family = self.common.regression.family
        assert isinstance(family, Ordinal)
        return family

    @property
    def n_theta(self) -> int:
        return self._family.n_cuts

    def _centred(self, theta: Array) -> Array:
        return self._family.cutpoints(parameter_values(theta))

    def _shift(self, beta: Array) -> Array:
        """The linear predictor at the means of the columns, from coefficients shaped (..., 1, columns)."""
        regression = self.common.regression
        return beta[..., 0, :] @ regression.cutpoint_shifts + regression.offset_centre

    # The prior.

    @cached_property
    def _given(self) -> StudentPriors | None:
        return (
            StudentPriors(*np.outer(self.prior.t, np.ones(self.n_theta)))
            if isinstance(self.prior, LocationScale)
            else None
        )

    @property
    def priors(self) -> dict[str, Prior]:
        return {self.name: self.prior}

    @property
    def prior_notes(self) -> dict[str, str]:
        what = "each, in order," if self._given else "default; of the class shares"
        return {self.name: f"{what} at the means of the columns"}

    @property
    def theta_priors(self) -> list[Positive | None]:
        return [None] * self.n_theta

    def _log_density(self, cuts: Array) -> Array:
        return self._given.log_density(cuts) if self._given else self._family.link.log_derivative(cuts).sum(axis=-1)

    def log_prior(self, theta: Array) -> Array:
        return self._log_density(self._centred(theta)) + np.delete(theta, self._family.anchor, axis=-1).sum(axis=-1)

    def prior_gradient(self, theta: Array) -> Array:
        family, cuts = self._family, self._centred(theta)
        in_cuts = self._given.gradient(cuts) if self._given else family.link.log_derivative_slope(cuts)
        is_gap = np.arange(self.n_theta) != family.anchor
        return in_cuts @ family.steps.T * family.cutpoint_slopes(parameter_values(theta)) + is_gap

    def stated_log_prior(self, posterior: xr.Dataset) -> Array:
        """The flat Dirichlet is stated on the shares, where it is constant."""
        cuts = self._centred(self.read(posterior)[1])
        return self._log_density(cuts) if self._given else np.zeros(cuts.shape[:-1])

    def random(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        link = self._family.link
        cuts = self._given.random(rng, count) if self._given else link.link(rng.random((count, self.n_theta)))
        theta = self._family.log_positive(np.sort(cuts))
        return no_values(theta), theta

    # Names. In these methods the coefficients are the common ones.

    @cached_property
    def _labels(self) -> list[str]:
        return cutpoint_labels(self.common.regression.response.classes)

    @property
    def coords(self) -> dict[str, list[Any]]:
        return {"cut": self._labels}

    @property
    def index(self) -> pd.Index:
        return pd.Index([f"{self.name}[{label}]" for label in self._labels], name="term")

    def summarised(self, coefficients: Array, theta: Array) -> Array:
        return self._centred(theta) + self._shift(self.common.beta(coefficients))

    def reported(self, coefficients: Array, theta: Array) -> Variables:
        return {self.name: (("cut",), self.summarised(coefficients, theta))}

    def free(self, coefficients: Array, theta: Array) -> Variables:
        return {FREE: (("cut",), theta)}

    def unconstrained(self, coefficients: Array, theta: Array) -> dict[str, Array]:
        return {FREE: theta}

    def read_summarised(self, posterior: xr.Dataset) -> Array:
        return posterior[self.name].transpose("chain", "draw", "cut").to_numpy()

    def read(self, posterior: xr.Dataset) -> tuple[Array, Array]:
        theta = self._family.log_positive(
            self.read_summarised(posterior) - self._shift(self.common.read_beta(posterior))
        )
        return no_values(theta), theta

    def pymc(self, block: Block) -> Any:
        import pymc as pm

        family, is_gap = self._family, np.arange(self.n_theta) != self._family.anchor

        def cutpoints(theta: Any) -> Any:
            return pm.math.dot(pm.math.switch(is_gap, pm.math.exp(theta), theta), family.steps)

        def logp(theta: Any, _: Any) -> Any:
            return self._pymc_log_density(cutpoints(theta)).sum(axis=-1) + (is_gap * theta).sum(axis=-1)

        def random(_: Array, rng: np.random.Generator, size: Any = None) -> Array:
            return self.random(rng, int(np.prod(size or 1)))[1].reshape(*(size or ()), self.n_theta)

        options = {"logp": logp, "random": random, "signature": "(k)->(k)", "dims": "cut"}
        centred = cutpoints(pm.CustomDist(FREE, np.zeros(self.n_theta), **options))
        regression = self.common.regression
        shift = pm.math.dot(pm.modelcontext(None)["beta"], regression.cutpoint_shifts) + regression.offset_centre
        pm.Deterministic(self.name, centred + shift, dims="cut")
        return centred

    def _pymc_log_density(self, cuts: Any) -> Any:
        import pymc as pm

        if not isinstance(self.prior, LocationScale):
            return self._family.link.pymc_log_derivative(cuts)
        df, loc, scale = self.prior.t
        if np.isinf(scale):
            return 0 * cuts
        return pm.logp(pm.Normal.dist(loc, scale) if np.isinf(df) else pm.StudentT.dist(df, mu=loc, sigma=scale), cuts)

    def saved(self) -> dict[str, Any]:
        return {"prior": self.prior}
