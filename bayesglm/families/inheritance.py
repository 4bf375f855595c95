"""What a subclass of a built-in family or link may inherit.

A built-in class has closed forms that hold only for its own mathematics: a score, a quick sum over rows, a proof of
concavity. A subclass that leaves the mathematics alone keeps them all, and so its parent's speed. One that rewrites
some of it gets the general formulas in place of the closed forms that depended on that part. What a subclass writes
itself is never replaced, and `super()` still gives the parent's.
"""

import inspect
from abc import abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, NoReturn

from ..errors import InputError

# A subclass can rewrite these, and add anything new, and still have its parent's likelihood.
HARMLESS = {
    *("name", "links", "support", "in_support", "overdispersion_remedy", "default_prior", "first_guess"),
    *("mean", "mean_derivative", "response_variance", "outcome_variance", "median", "restricted_mean"),
    *("random", "cdf", "cdf_below", "pymc", "pymc_inverse", "unitless"),
}
BOOKKEEPING = {"is_built_in", "keeps_mathematics", "standard", "_abc_impl", "_is_protocol"}

EXPONENTIAL_FORM = {"natural", "statistic", "log_partition", "log_base", "exponential_form"}
DENSITY = {*EXPONENTIAL_FORM, "log_density", "log_hazard", "cumulative_hazard"}

NEED_EVERYTHING = ("concave_links", "likelihood_and_score", "likelihood_and_all_scores")
NEED_THE_DENSITY = (
    *("log_likelihood", "least_squares"),
    *("score", "aux_score", "parameter_scores", "information", "deviance"),
)
NEED_THE_CDF = ("log_tails", "least_tail")
NEED_THE_DISTRIBUTION = ("median", "restricted_mean")


class BuiltIn:
    """The root of families and of links. The package's own classes are declared with `built_in=True`."""

    is_built_in: ClassVar[bool] = True
    keeps_mathematics: ClassVar[bool] = True  # whether its likelihood, or its link function, is a built-in class's
    written_by_user: ClassVar[frozenset[str]] = frozenset()  # the built-in parent's names that were rewritten
    no_general_formula: ClassVar[tuple[str, ...]] = ()  # A subclass that changes the density must write these too.

    def __init_subclass__(cls, built_in: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.is_built_in = built_in
        cls.written_by_user = _written_by_the_user(cls)
        cls.keeps_mathematics = cls.written_by_user <= HARMLESS
        if not built_in:
            cls._withdraw_closed_forms()

    @classmethod
    def _withdraw_closed_forms(cls) -> None:
        raise NotImplementedError


def built_in_parent(cls: type) -> type:
    """The class itself, if it is built in."""
    return next(parent for parent in cls.__mro__ if vars(parent).get("is_built_in"))


def _written_by_the_user(cls: type) -> frozenset[str]:
    """Mixins count too. Names that the built-in parent lacks do not, and nor do the replacements that are made here."""
    parent, names = built_in_parent(cls), set[str]()
    for own in cls.__mro__[: cls.__mro__.index(parent)]:
        names |= vars(own).get("written_by_user", vars(own).keys())
    return frozenset(name for name in names - BOOKKEEPING if hasattr(parent, name) and not name.startswith("__"))


def withdraw(cls: type[BuiltIn], names: Collection[str], general: type) -> None:
    """Replace the closed forms that a class inherits by those of a more general class."""
    for name in set(names) - cls.written_by_user:
        setattr(cls, name, inspect.getattr_static(general, name))


def withdraw_from_family(cls: type[BuiltIn], general: type) -> None:
    changes = cls.written_by_user
    if not cls.keeps_mathematics:
        withdraw(cls, NEED_EVERYTHING, general)
    if "cdf" in changes:
        withdraw(cls, NEED_THE_CDF, general)
    if changes & EXPONENTIAL_FORM:
        withdraw(cls, ["log_density"], general)
    if not changes & DENSITY:
        return
    withdraw(cls, NEED_THE_DENSITY, general)
    # A density alone may have been rewritten for speed. With new draws or a new cdf, it is another distribution's.
    if changes & {"random", "cdf"}:
        withdraw(cls, [name for name in NEED_THE_DISTRIBUTION if hasattr(cls, name)], _Missing)
    for name in set(cls.no_general_formula) - changes:
        setattr(cls, name, _Missing.required)


class _Missing:
    """What takes the place of a closed form that has no general formula."""

    @abstractmethod
    def required(self) -> None:
        """Python refuses to make an instance of a class that has this, and names the methods to write."""

    def median(self, *_: Any) -> NoReturn:
        raise InputError(
            f"{type(self).__name__} changes its parent's distribution, so it needs median and restricted_mean methods "
            "of its own."
        )

    restricted_mean = median
