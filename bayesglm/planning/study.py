"""One simulated study: its rows, its response, and its analysis."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..design.recipe import Recipe
from ..errors import InputError, SamplingWarning, collected, suggestion
from ..posterior.sizing import with_sized_bases
from ..posterior.specification import Specification
from ..results.summary import tails
from ..samplers.sample import sampled
from ..terms.requested import Request
from .enlarging import Pattern
from .simulator import Simulator
from .truth import keys_of


class Result(NamedTuple):
    """A study that could not be fitted has no interval, and a `problem`. So may one whose draws are in doubt."""

    lower: float
    upper: float
    problem: str = ""


@dataclass(frozen=True)
class Study:
    recipe: Recipe
    request: Request
    simulator: Simulator
    pattern: Pattern
    term: Any
    by: str | None
    prob: float

    @classmethod
    def of(
        cls, recipe: Recipe, request: Request, spec: Specification, truth: Any, term: Any, by: Any, prob: float
    ) -> "Study":
        tails(prob)
        simulator = Simulator.of(spec, truth)
        if term not in (keys := keys_of(simulator.description.layout.index)):
            raise InputError(f"The model has no parameter {term!r}. {suggestion(term, keys)}")
        return cls(
            recipe, request, simulator, Pattern.of(spec.regression, simulator.responses.pattern, by), term, by, prob
        )

    @property
    def true_value(self) -> float:
        return float(self.simulator.values[keys_of(self.simulator.description.layout.index).index(self.term)])

    def run(self, size_and_seed: tuple[int, Any]) -> Result:
        """It is analysed as a real one would be, with its own default priors. Only scalings and knots are kept."""
        size, rng = size_and_seed[0], np.random.default_rng(size_and_seed[1])
        regression, rows = self.simulator.description.regression, self.pattern.of_size(size, rng)
        frame = rows.assign(**self.simulator.columns(rows, rng))
        try:
            with collected() as notes:
                design = self.recipe.design(frame, states=regression.evaluator.states)
                if design.regression.terms != regression.terms or design.regression.categories != regression.categories:
                    raise InputError("Some level of a factor did not occur.")
                spec = with_sized_bases(design, self.request).with_room_for_the_data
                if self.term not in (keys := keys_of(spec.layout.index)):
                    raise InputError(f"The simulated data had no {self.term}.")
                points = sampled(spec, None, None, rng, "auto").points
        except InputError as error:
            return Result(np.nan, np.nan, str(error))
        lower, upper = np.quantile(spec.layout.summarised(points)[..., keys.index(self.term)], tails(self.prob))
        return Result(lower, upper, next((note.message for note in notes if note.category is SamplingWarning), ""))
