"""A model before it is fitted."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal

import pandas as pd
import xarray as xr

from .classical.general_mle import GeneralMLE
from .classical.group_mle import GroupMLE
from .classical.joint import JointEstimate
from .classical.mle import MLE
from .classical.survey_mle import SurveyMLE
from .compute.progress import showing
from .compute.threads import numerics
from .design.from_arrays import as_table
from .design.recipe import Recipe
from .design.replicate_weights import Replicates
from .design.structures import Structure
from .design.weighting import Weighting
from .errors import InputError, warn
from .families import FamilyLike, General, LinkLike, resolve_family
from .fit import Fit
from .imputation.chain import posterior_of
from .planning.power import Power, power_table
from .planning.simulator import Simulator
from .planning.study import Study
from .posterior import pymc_model
from .posterior.cautions import design_cautions
from .posterior.sizing import with_sized_bases
from .posterior.specification import Specification, specify
from .priors import Prior
from .results import printing
from .results.prior import prior_draws
from .samplers.sample import as_tree, generator
from .samplers.size import check_draws
from .terms.requested import Request


class Model:
    """A Bayesian generalised linear model. It cannot be changed once made.

    Args:
        formula: Such as `"y ~ x*g + log(z) + offset(log(t)) + (1 + x | school)"`. In a list, each further one
            is for a parameter: `["y ~ x", "sigma ~ x"]`. The response may be `Surv(time, event)`,
            `censored(y, lower=0)`, `interval(lower, upper)`, `truncated(y, lower=1)` or `cbind(successes, failures)`.
        data: A pandas, polars or Dask frame, or a dict of columns; or a list of data sets that were imputed elsewhere.
        family: "gaussian", "bernoulli", "binomial", "poisson", "categorical", "gamma", "inverse_gaussian",
            "negative_binomial", "lognormal", "ordinal", "beta", "ordered_beta", "beta_binomial", "student_t",
            "tweedie", "weibull", "proportional_hazards",
            "zero_inflated_" before "poisson" or "negative_binomial", or "hurdle_" before those, "gamma" or "lognormal".
        link: The family's default if None.
        trials: The column that holds a binomial's trials.
        weights: A column of weights. Unless they are evidently counts, `weight_kind` must say what they are.
        weight_kind: "frequency" for copies of a row, "precision" to divide its dispersion, or "sampling" for a survey.
        cluster: The column of a survey's primary sampling units; or, with no sampling weights, that of the clusters
            within which errors may be correlated.
        strata: The column of a survey's strata.
        fpc: The column that holds the number of units in each stratum's population.
        replicates: The columns of a survey's replicate weights.
        replicate_kind: "jackknife", "brr", "fay", "bootstrap" or "successive_difference".
        replicate_scale: What multiplies each replicate's squared deviation, if it is not to follow from the kind.
        subset: A condition that chooses the rows, such as "age > 59". A survey keeps its whole design.
        se: The column of each row's known standard error, as in a meta-analysis.
        subject: After `Surv(start, stop, event)`, the column that says which rows are one person's, or False if each
            row is a person. Averages and cross-validation need it.
        reference: The baseline level of a response of labels; by default the first.
        center: Whether `prior_intercept` is at the means of the columns, or else at zero.
        prior: One prior for all the mean's slopes, or a dict by term, in the data's units; or `Ridge()` or
            `Horseshoe()`.
        prior_intercept: The prior of the intercept or of each cutpoint, or a dict by parameter; the mean's is "mu".
        prior_aux: The prior of `sigma` or `shape`, or a dict by name if the family has several such parameters.
        prior_group: The prior of the sds of groups, smooths and series: one for all, or a dict by name of priors or
            of dicts by term or by parameter, such as `{"ar1(t)": {"sd": ..., "rho": ...}}`.
        prior_cor: The `LKJ` prior of the correlations between a group's effects, or a dict by group.
        functions: Your own functions for the formula, by name.
        errors: "ar1(time, by=id)" or "unstructured(visit, by=id)", for Gaussian errors that are correlated.
        structure: A dict from a group's name to the `Neighbours`, `Pedigree` or `Covariance` that relates its levels.
        missing: "drop" leaves out incomplete rows. "impute" keeps those that have a response, and assumes that their
            predictors are missing at random.
        auxiliary: Columns that inform the imputations, and are not in the model.
    """

    __slots__ = ("_recipe", "_request", "_stated")

    @numerics()
    def __init__(
        self,
        formula: str | Sequence[str],
        data: Any,
        *,
        family: FamilyLike = "gaussian",
        link: LinkLike = None,
        trials: str | None = None,
        weights: str | None = None,
        reference: Any = None,
        center: bool = True,
        prior: Prior | Mapping[str, Prior] | None = None,
        prior_intercept: Prior | Mapping[str, Prior] | None = None,
        prior_aux: Prior | Mapping[str, Prior] | None = None,
        prior_group: Prior | Mapping[str, Any] | None = None,
        prior_cor: Prior | Mapping[str, Prior] | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        weight_kind: str | None = None,
        cluster: str | None = None,
        strata: str | None = None,
        se: str | None = None,
        subject: str | Literal[False] | None = None,
        errors: str | None = None,
        structure: Mapping[str, Structure] | None = None,
        missing: Literal["drop", "impute"] = "drop",
        auxiliary: str | Sequence[str] | None = None,
        subset: str | None = None,
        fpc: str | None = None,
        replicates: Sequence[str] | None = None,
        replicate_kind: str | None = None,
        replicate_scale: float | Sequence[float] | None = None,
    ) -> None:
        replicated = Replicates.asked(replicates, replicate_kind, replicate_scale)
        self._recipe = Recipe.read(
            formula,
            data,
            weighting=Weighting.asked(weights, weight_kind, se, cluster, strata, fpc, replicated),
            family=resolve_family(family, link),
            trials=trials,
            reference=reference,
            functions=functions,
            subject=subject,
            errors=errors,
            structure=structure,
            missing=missing,
            auxiliary=auxiliary,
            subset=subset,
        )
        self._request = deepcopy(Request(prior, prior_intercept, prior_aux, center, prior_group, prior_cor))
        self._learn(data)

    def _learn(self, data: Any) -> None:
        self._stated = with_sized_bases(self._recipe.design(data, absorbs_unless=self._request.named), self._request)
        for caution in design_cautions(self._stated):
            warn(caution)

    @property
    @numerics()
    def _spec(self) -> Specification:
        """Settling the default priors takes the classical fit, so it waits until they are needed."""
        return self._stated.with_room_for_the_data

    @property
    def _written_out(self) -> Specification:
        """With a column for each level of a large factor, for whatever needs each to be a coefficient."""
        spec = self._stated
        if spec.regression.absorbed is None:
            return spec
        return specify(replace(spec.design, regression=spec.regression.written_out), self._request)

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        *,
        names: Sequence[str] | None = None,
        intercept: bool = True,
        offset: Any = None,
        trials: Any = None,
        weights: Any = None,
        **options: Any,
    ) -> "Model":
        """The same from arrays. Columns are named x0, x1, ... unless `names` is given; `options` are Model's."""
        formula: Any
        formula, frame = as_table(X, y, names, intercept, {"offset": offset, "trials": trials, "weights": weights})
        trials, weights = (None if trials is None else "trials"), (None if weights is None else "weights")
        return cls(formula, frame, trials=trials, weights=weights, **options)

    @property
    def formula(self) -> Any:
        """The text, or the list of texts if there are several."""
        return self._stated.regression.formula.as_given

    @property
    def family(self) -> General:
        """The exponential family with its link: see its `natural`, `statistic`, `log_partition`, `log_base`."""
        return self._stated.regression.family

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self._stated.design.n_rows

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors in force by term, with the defaults filled in."""
        return self._spec.layout.priors

    def _refuse_if_imputed(self, what: str) -> None:
        if self._stated.design.imputation:
            raise InputError(
                f"{what} is of one data set, and an imputed model has several. Make a model of one of fit.imputed(), "
                "or of the complete rows with missing='drop'."
            )

    def to_pymc(self) -> Any:
        """A fresh `pm.Model` of this posterior, to extend or to pass to `pm.sample`."""
        self._refuse_if_imputed("to_pymc()")
        return pymc_model.build(self._spec)

    @numerics()
    def mle(self) -> Any:
        """The classical fit: by QR, IRLS or Newton's method; with groups, by REML or Laplace's approximation."""
        self._refuse_if_imputed("mle()")
        spec = self._written_out
        if spec.layout.shrinkage and spec.layout.shrinkage.by_default:
            spec = specify(spec.design, replace(self._request, shrinks_wide_data=False))
        result: GroupMLE | GeneralMLE | SurveyMLE | MLE
        if spec.regression.weighting.adjusted:
            result = SurveyMLE(spec.classical)
        elif spec.layout.learnt or spec.layout.errors:
            result = GroupMLE(spec.classical)
        elif isinstance(spec.estimate, JointEstimate):
            result = GeneralMLE(spec.estimate)
        else:
            result = MLE(spec.design, spec.estimate)
        result._warn()
        return result

    @numerics()
    def fit(
        self,
        *,
        draws: int | None = None,
        chains: int | None = None,
        seed: Any = None,
        sampler: str = "auto",
        progress: bool | None = None,
    ) -> Fit:
        """Draw from the posterior.

        Args:
            draws: For each chain. By default 4,000 in all, doubled up to 32,000 until every effective
                sample size is 400 and every R-hat under 1.01. Each completed data set gets such a run.
            chains: By default 4, or 8 for Hamiltonian Monte Carlo.
            seed: Fixes the draws.
            sampler: "auto" picks the fastest that suits; or "direct", "subsampled", "independence", "gibbs", "hmc"
                or "nuts".
            progress: Whether to show a bar; by default only after two seconds, in a terminal or notebook.
        """
        with showing(progress):
            spec, result = posterior_of(self._spec, draws, chains, seed, sampler)
        return Fit(spec.description, spec, as_tree(spec.layout, spec.design, result))

    @numerics()
    def simulate(self, truth: Any, *, data: Any = None, seed: Any = None) -> pd.DataFrame:
        """The model's rows, or those of `data`, with a new response.

        `truth` is a dict or a Series with a value for each row of `summary()`. The effects of groups, smooths and
        series are drawn afresh from their distributions.
        """
        return Simulator.of(self._written_out, truth).frame(data, generator(seed))

    @numerics()
    def power(
        self,
        truth: Any,
        term: Any,
        *,
        sizes: int | Sequence[int],
        by: str | None = None,
        runs: int = 200,
        prob: float = 0.95,
        seed: Any = None,
        processes: int | None = None,
        progress: bool | None = None,
    ) -> Power:
        """Simulate and fit `runs` studies of each size, and tell how well they estimate one parameter, the `term`.

        A size is a number of rows, or of levels of the column `by`. The model's own rows are the pattern for them.
        `power` is the share of intervals that exclude zero, `coverage` the share that hold the truth, and `width`
        their mean width. The table's `plot()` draws them. `processes` is as in `fit_each`.
        """
        study = Study.of(self._recipe, self._request, self._written_out, truth, term, by, prob)
        with showing(progress):
            return power_table(study, sizes, runs, generator(seed), processes)

    @numerics()
    def prior_predictive(
        self, new: Any = None, *, kind: str = "response", draws: int = 1000, seed: Any = None
    ) -> xr.DataArray:
        """What the priors alone predict, as `Fit.predict_draws` gives it for the posterior."""
        check_draws(draws, 1, self._spec.layout.dim)
        rng = generator(seed)
        prior = xr.DataTree.from_dict({"posterior": prior_draws(self._spec, draws, rng)})
        return Fit(self._spec.description, self._spec, prior).predict_draws(new, kind=kind, seed=rng)

    def __repr__(self) -> str:
        spec = self._spec
        facts = printing.facts(spec.description)
        priors = printing.aligned(printing.prior_lines(spec.layout), " ~ ", "  ")
        return f"{printing.aligned(facts)}\nPriors\n{priors}"

    def _repr_html_(self) -> str:
        return printing.preformatted(repr(self))
