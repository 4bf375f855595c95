"""A classifier as plain data for a saved file, and back."""

from dataclasses import fields
from typing import Any

from ..compute.arrays import Array
from ..storage.file import Saved
from ..storage.model import describe_regression, read_regression
from .classifier import Classifier
from .component import Component
from .counts import Counts
from .features import Features
from .kernel import Kernel
from .multivariate import Multivariate
from .normal import Normal
from .shares import GivenProportions, Levels, Proportions

COMPONENTS: dict[str, Any] = {
    kind.__name__: kind for kind in (Proportions, GivenProportions, Normal, Counts, Levels, Kernel, Multivariate)
}
LISTS = ("names", "levels")  # a component's other fields are arrays
PLAIN = ("kind", "constants", "n_rows", "n_dropped", "total_weight")


def describe_classifier(classifier: Classifier) -> tuple[dict[str, Any], dict[str, Array]]:
    components = []
    arrays: dict[str, Array] = {}
    for j, (prior, posterior) in enumerate(zip(classifier.priors, classifier.posteriors, strict=True)):
        names = [field.name for field in fields(prior)]
        components.append({"type": type(prior).__name__} | {n: getattr(prior, n) for n in names if n in LISTS})
        for stage, part in (("prior", prior), ("posterior", posterior)):
            arrays |= {f"{stage}{j}_{name}": getattr(part, name) for name in names if name not in LISTS}
    model = describe_regression(classifier.features.regression) | {name: getattr(classifier, name) for name in PLAIN}
    return model | {
        "counts": classifier.features.counts,
        "components": components,
        "dependent": classifier.dependent,
    }, arrays


def read_classifier(saved: Saved, functions: Any) -> Classifier:
    model = saved.model

    def components(stage: str) -> list[Component]:
        found = []
        for j, entry in enumerate(model["components"]):
            kind = COMPONENTS[entry["type"]]
            names = (field.name for field in fields(kind))
            found.append(kind(*(entry[n] if n in LISTS else saved.arrays[f"{stage}{j}_{n}"] for n in names)))
        return found

    return Classifier(
        features=Features(
            read_regression(model, functions, None, None), model["kind"] == "NaiveBayes", model["counts"]
        ),
        priors=components("prior"),
        posteriors=components("posterior"),
        dependent=model["dependent"],
        **{name: model[name] for name in PLAIN},
    )
