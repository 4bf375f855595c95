"""The generative models that users hold."""

from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from ..compute.threads import numerics
from ..design.regression import Functions
from ..errors import listing, warn
from ..results import printing
from ..results.population import names_in
from ..samplers.sample import generator
from . import priors
from .classifier import Classifier
from .features import Features, classifier_design
from .fit import fit_of
from .multivariate import Multivariate
from .tables import facts


class _Generative:
    __slots__ = ("_classifier", "_frame")

    @numerics()
    def __init__(
        self,
        kind: str,
        formula: str,
        data: Any,
        weights: str | None,
        proportions: Any,
        functions: Functions | None,
        counts: Any = None,
        kernel: Any = None,
    ) -> None:
        naive, kernel = kind == "NaiveBayes", names_in(kernel)
        design = classifier_design(formula, data, naive, weights, functions)
        (self._frame,) = design.frames.gather("A generative classifier")
        features = Features(design.regression, naive, names_in(counts))
        priors.check_roles(features, kernel)
        rows = features.labelled(self._frame)
        constants = priors.constant_features(features, rows)
        varying = [name for name in features.names if name not in constants]
        dependent = {} if naive else priors.dependent_features(features, rows, varying)
        varying = [name for name in varying if name not in dependent]
        before = [priors.proportions_prior(proportions, features.classes)]
        if naive:
            before += priors.naive_priors(features, rows, varying, kernel)
        else:
            before.append(Multivariate.weak(varying, features.of(rows, varying), shared=kind == "LDA"))
        after = [prior.updated(features.of(rows, prior.names)) for prior in before]
        sizes = design.n_rows, design.n_dropped, float(rows.weights.sum())
        self._classifier = Classifier(kind, features, constants, before, after, *sizes, dependent)

    @property
    def formula(self) -> str:
        return self._classifier.features.regression.formula.text

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self._classifier.n_rows

    def to_pymc(self) -> Any:
        """A fresh `pm.Model` of the labels and the features together."""
        if kernels := self._classifier.kernels:
            warn(f"The PyMC model leaves out {listing(kernels)}: a kernel density has no parameters.")
        return self._classifier.to_pymc(self._classifier.features.labelled(self._frame))

    @numerics()
    def fit(self, *, draws: int | None = None, chains: int | None = None, seed: Any = None) -> Any:
        """Independent draws from the conjugate posterior: by default 4 chains of 1,000, or what fits in 400 MB."""
        posterior = self._classifier.draw(draws, chains, generator(seed))
        return fit_of(self._classifier, self._frame, xr.DataTree.from_dict({"posterior": posterior}))

    def __repr__(self) -> str:
        parts = (printing.aligned(prior.describe(), "  ", "  ") for prior in self._classifier.priors)
        return "\n".join([printing.aligned(facts(self._classifier)), "Priors", *parts])

    def _repr_html_(self) -> str:
        return printing.preformatted(repr(self))


class NaiveBayes(_Generative):
    """Features that are independent within each class: numbers are normal; text, booleans and `C(x)` categorical.

    Args:
        formula: Such as `"species ~ log(mass) + island"`.
        data: A pandas or polars frame, or a dict of columns.
        counts: Columns that are Poisson counts.
        kernel: Terms that get a kernel density in place of a normal one. They have no posterior draws.
        weights: A column of frequencies.
        proportions: The population's share of each class, by label. By default they are learnt from the rows.
        functions: Your own functions for the formula, by name.
    """

    __slots__ = ()

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        counts: str | Sequence[str] | None = None,
        kernel: str | Sequence[str] | None = None,
        weights: str | None = None,
        proportions: Mapping[Any, float] | None = None,
        functions: Functions | None = None,
    ) -> None:
        super().__init__("NaiveBayes", formula, data, weights, proportions, functions, counts, kernel)


class _Discriminant(_Generative):
    __slots__ = ()
    _kind: str

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        weights: str | None = None,
        proportions: Mapping[Any, float] | None = None,
        functions: Functions | None = None,
    ) -> None:
        super().__init__(self._kind, formula, data, weights, proportions, functions)


class LDA(_Discriminant):
    """Linear discriminant analysis: jointly normal features with one covariance. Options are `NaiveBayes`'s."""

    __slots__ = ()
    _kind = "LDA"


class QDA(_Discriminant):
    """Quadratic discriminant analysis: as `LDA`, with a covariance for each class."""

    __slots__ = ()
    _kind = "QDA"
