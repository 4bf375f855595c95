"""What kind of thing the response is, and so how results on its scale are arranged, labelled and put in words.

An outcome is a number, a share of trials, one of two classes, or one of several. Its mean has one value for each
row, or else one for each class. That is apart from the number of linear predictors, which `Regression.axis`
labels: a family may give the probabilities of several classes from one predictor.

Inside the package a class is its code, which is its position in `coded`. Users see classes in their natural order.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from ..errors import InputError, listing
from ..families import General
from ..families.abilities import HasClasses
from .axis import Axis, CategoryAxis, GridAxis
from .text import check_odd_labels, warn_of_mixed_kinds

MOST_CLASSES = 200  # A response with more distinct values is surely a measurement or an identifier.


@dataclass(frozen=True)
class Outcome:
    """A number. The other kinds of outcome override what differs for them."""

    label: str  # the response as the formula writes it
    trials: str | None = None  # the column of trials
    classes: tuple[Any, ...] = ()  # in their natural order
    coded: tuple[Any, ...] = ()  # the same, in the order of their codes

    is_probability: ClassVar[bool] = False  # whether the mean is one

    @property
    def axis(self) -> Axis:
        """The labels of the mean's values in one row."""
        return Axis()

    def arranged(self, means: Array) -> Array:
        """A family's means, or changes in them, with their first axis in the order of `axis`."""
        return means

    def totals(self, y: Array) -> Array:
        """What the mean is the expectation of, summed over a row's trials, with a new first axis for `axis`."""
        return y[None]

    def labels(self, y: Array) -> Array:
        """Observed responses as the data has them."""
        return y

    def shown(self, draws: Array) -> Array:
        """Simulated responses as users see them."""
        return draws

    @property
    def name(self) -> str:
        """The mean, as the axis of a plot names it."""
        return self.label

    @property
    def titles(self) -> list[str]:
        """A title for each place on `axis`, which is empty if there is only one."""
        return [""]

    def phrase(self, category: Any = None) -> str:
        """The mean, or its value for one category, as the subject of a sentence."""
        return f"the average {self.label}"


class Probability(Outcome):
    """A parameter that is a probability, such as `zero`."""

    is_probability = True


@dataclass(frozen=True)
class OnLink(Outcome):
    """The linear predictor, or that of each of some `categories`."""

    categories: tuple[Any, ...] = ()

    @property
    def axis(self) -> Axis:
        return CategoryAxis(self.categories) if self.categories else Axis()


@dataclass(frozen=True)
class OfLifetimes(Outcome):
    """A summary of the times to an event: their median, or a hazard or restricted mean at each of some `times`."""

    kind: str = "median"
    times: tuple[float, ...] = ()
    causes: tuple[Any, ...] = ()  # if it has a value for each of some that compete

    @property
    def axis(self) -> Axis:
        if self.causes:
            return GridAxis(CategoryAxis(self.times, "time"), CategoryAxis(self.causes))
        return CategoryAxis(self.times, "time") if self.times else Axis()

    @property
    def name(self) -> str:
        names = {
            "median": f"median {self.label}",
            "rmst": f"restricted mean {self.label}",
            "survival": "chance of survival",
            "incidence": "cumulative incidence",
        }
        return names.get(self.kind, self.kind)

    @property
    def titles(self) -> list[str]:
        return [str(cause) for cause in self.causes or [""]] * max(len(self.times), 1)

    def phrase(self, category: Any = None) -> str:
        if len(self.times) == 1 and self.kind == "rmst":
            return f"the average {self.label} up to {self.times[0]:g}"
        if len(self.times) == 1 and self.kind == "incidence" and self.causes:
            return f"the chance of {'each cause' if category is None else category} by {self.label} = {self.times[0]:g}"
        return f"the {self.name}"


class Survival(OfLifetimes):
    is_probability = True


class Share(Outcome):
    """Successes out of a known number of trials. The mean is that of one trial."""

    is_probability = True

    @property
    def name(self) -> str:
        return f"{self.label} / {self.trials}"

    def phrase(self, category: Any = None) -> str:
        return f"{self.label} as a share of {self.trials}"


class Classes(Outcome):
    """A label. This holds what two classes and several have in common."""

    is_probability = True

    @staticmethod
    def checked(label: str, classes: list[Any], declared: list[Any], labelled: bool, family: General) -> list[Any]:
        """The classes to model, from those that occur and those that the column declares.

        `labelled` is whether the column holds text or categories, and not numbers.
        """
        raise NotImplementedError

    @property
    def codes(self) -> list[int]:
        """The code of each class, in their natural order."""
        return [self.coded.index(level) for level in self.classes]

    def labels(self, y: Array) -> Array:
        return pd.Index(list(self.coded)).to_numpy()[y.astype(int)]

    def probabilities(self, means: Array) -> Array:
        """The probability of every class along the first axis, from means that are `arranged`."""
        return means


class TwoClasses(Classes):
    """One of two labels. The mean is the probability of the one that is not the reference."""

    @staticmethod
    def checked(label: str, classes: list[Any], declared: list[Any], labelled: bool, family: General) -> list[Any]:
        warn_of_mixed_kinds(label, classes)
        if not labelled and set(classes) <= {0, 1}:
            return [False, True] if isinstance(classes[0], bool) else [0, 1]
        if len(classes) > 2 or not labelled:
            raise InputError(
                f"Under family={family.name!r} the response must be {family.support}, but {label} has "
                f"{listing(classes, 8)}."
            )
        if len(classes) == 1 and len(declared) != 2:
            raise InputError(
                f"The response {label} is always {classes[0]!r}, so it is unclear which outcome to model. Code "
                "it as 0 and 1, or make it a categorical with both levels."
            )
        return classes if len(classes) == 2 else declared

    def probabilities(self, means: Array) -> Array:
        return np.concatenate([1 - means, means])[self.codes]

    @property
    def name(self) -> str:
        return f"probability that {self.label} is {self.coded[1]}"

    def phrase(self, category: Any = None) -> str:
        return f"the chance that {self.label} is {self.coded[1]}"


class SeveralClasses(Classes):
    """One of any number of labels. The family's mean is the probability of each, in the order of their codes."""

    @staticmethod
    def checked(label: str, classes: list[Any], declared: list[Any], labelled: bool, family: General) -> list[Any]:
        if len(classes) < 2:
            raise InputError(f"The response {label} has only one level, {listing(classes)}, in the rows used.")
        if len(classes) > MOST_CLASSES or (not labelled and any(level % 1 for level in classes)):
            raise InputError(
                f"The response {label} has {len(classes):,} distinct values ({listing(classes)}), and looks like "
                f"a measurement or an identifier. Classes are up to {MOST_CLASSES} labels or whole numbers."
            )
        check_odd_labels(label, classes)
        return classes

    @property
    def axis(self) -> Axis:
        return CategoryAxis(self.classes)

    def arranged(self, means: Array) -> Array:
        return means[self.codes]

    def totals(self, y: Array) -> Array:
        return np.equal.outer(self.codes, y)

    def shown(self, draws: Array) -> Array:
        return self.labels(draws)

    @property
    def name(self) -> str:
        return f"probability of {self.label}"

    @property
    def titles(self) -> list[str]:
        return [str(level) for level in self.classes]

    def phrase(self, category: Any = None) -> str:
        if category is None:
            return f"the chance of each {self.label}"
        return f"the chance that {self.label} is {category}"


class OrderedClasses(SeveralClasses):
    """One of some classes that have an order. A class that is declared keeps its place even if no row has it."""

    @staticmethod
    def checked(label: str, classes: list[Any], declared: list[Any], labelled: bool, family: General) -> list[Any]:
        if len(classes) < 2 or len(declared if labelled else classes) > MOST_CLASSES:
            return SeveralClasses.checked(label, classes if len(classes) < 2 else declared, declared, labelled, family)
        return declared if labelled else classes


def kind_of_outcome(family: General) -> type[Outcome]:
    """The kind of outcome that a family models."""
    if family.ordered:
        return OrderedClasses
    if isinstance(family, HasClasses):
        return TwoClasses if family.most_classes == 2 else SeveralClasses
    return Share if family.has_trials else Outcome
