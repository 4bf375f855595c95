"""A formula once it has been read: its response, terms, group terms, smooths and series."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from .expression import Expression, function_name
from .observed import Observed
from .series_call import SeriesCall
from .smooth_call import SmoothCall

MOST_COLUMNS = 20_000


type Term = tuple[Expression, ...]  # the factors that are multiplied; none for the intercept


@dataclass(frozen=True)
class Bar:
    """A group term `(terms | by)`. With `||` its effects are not correlated."""

    terms: tuple[Term, ...]
    by: Term
    correlated: bool
    name: str = ""  # of the group, in tables
    suffix: str = ""  # of the group's variables in `idata`
    parameter: str = ""  # whose formula it is in; empty for the mean's

    @property
    def group(self) -> tuple[str, frozenset[Expression]]:
        """What the bars of one group have in common."""
        return self.parameter, frozenset(self.by)


@dataclass(frozen=True)
class Formula:
    text: str
    response: Expression
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...]
    columns: tuple[str, ...]  # those that the text names or a dot stands for
    bars: tuple[Bar, ...] = ()
    others: tuple[tuple[str, tuple[Term, ...]], ...] = ()  # each parameter that has a formula, with its common terms
    texts: tuple[str, ...] = ()  # of all the formulas, if there are several
    observed: Observed = field(default_factory=Observed)  # the other parts of a response such as Surv(time, event)
    smooths: tuple[SmoothCall, ...] = ()
    series: tuple[SeriesCall, ...] = ()  # the latent ones
    errors: SeriesCall | None = None
    strata: tuple[Term, ...] = ()  # the terms that tell apart the rows with baseline hazards of their own
    varying: tuple[Term, ...] = ()  # those whose hazard ratios change with time
    per_class: tuple[Term, ...] = ()  # those with a coefficient for each cutpoint
    absorbed: Expression | None = None  # a factor with so many levels that they have no columns (`absorbing.py`)
    subset: Expression | None = None  # the condition that the rows meet

    @property
    def as_given(self) -> str | list[str]:
        return list(self.texts) or self.text

    @property
    def intercept(self) -> bool:
        return () in self.terms

    def with_intercept(self) -> "Formula":
        """An ordinal model's factors are coded as if it had an intercept, whatever its formula says."""
        return self if self.intercept else replace(self, terms=((), *self.terms))

    def apart_from(self, parameters: Collection[str]) -> "Formula":
        """A column whose coefficient would have the name of one of these keeps its backticks."""
        clashing = {term[0] for term in self.terms if len(term) == 1 and term[0].label in parameters}

        def factor(old: Expression) -> Expression:
            return replace(old, label=f"`{old.label}`") if old in clashing else old

        def terms(old: tuple[Term, ...]) -> tuple[Term, ...]:
            return tuple(tuple(map(factor, term)) for term in old)

        def smooth(old: SmoothCall) -> SmoothCall:
            return replace(old, arguments=tuple(map(factor, old.arguments)), by=old.by and factor(old.by))

        return replace(
            self,
            terms=terms(self.terms),
            bars=tuple(replace(bar, terms=terms(bar.terms)) for bar in self.bars),
            others=tuple((name, terms(own)) for name, own in self.others),
            smooths=tuple(map(smooth, self.smooths)),
        )

    def terms_of(self, parameter: str) -> tuple[Term, ...]:
        """The common terms of one formula. The mean's has no name."""
        return dict(self.others).get(parameter, self.terms)

    @property
    def common_terms(self) -> list[Term]:
        """Those of every formula."""
        return [*self.terms, *self.per_class, *(term for _, own in self.others for term in own)]

    @property
    def term_lists(self) -> list[tuple[Term, ...]]:
        """The terms that are coded together: those of each formula, and of each group term."""
        return [self.terms, *(own for _, own in self.others), *(bar.terms for bar in self.bars)]

    @property
    def factors(self) -> tuple[Expression, ...]:
        """Those that have coefficients: common, by group, or of a smooth."""
        terms = [*self.common_terms, *(term for bar in self.bars for term in bar.terms)]
        terms += [smooth.factors for smooth in self.smooths]
        return tuple(dict.fromkeys(factor for term in terms for factor in term))

    @property
    def groupers(self) -> tuple[Expression, ...]:
        """Those whose values are labels: of a group's levels, or of several series."""
        of_series = (call.by for call in self.series if call.by)
        return tuple(dict.fromkeys([*(factor for bar in self.bars for factor in bar.by), *of_series]))

    @property
    def _placing(self) -> list[Expression]:
        """Those that say which effect is a row's, and have no coefficient."""
        return [*self.groupers, *(call.time for call in self.series), *filter(None, [self.absorbed])]

    @property
    def of_errors(self) -> tuple[Expression, ...]:
        return self.errors.factors if self.errors else ()

    @property
    def expressions(self) -> list[Expression]:
        on_the_right = [*self.factors, *self.offsets, *self._placing]
        return [self.response, *self.observed.expressions, *on_the_right, *self.of_errors]

    @property
    def response_variables(self) -> tuple[str, ...]:
        return variables_of([self.response, *self.observed.expressions])

    @property
    def trials(self) -> str | None:
        """The name of the trials that cbind() gives."""
        return f"{self.response.label} + {self.observed['failures'].label}" if "failures" in self.observed else None

    @property
    def functions(self) -> set[str | None]:
        """The names of those that it calls."""
        nodes = (node for expression in self.expressions for node in ast.walk(expression.tree))
        return {function_name(node) for node in nodes if isinstance(node, ast.Call)}

    @property
    def predictors(self) -> tuple[str, ...]:
        """The columns that a prediction reads."""
        return variables_of([*self.factors, *self.offsets, *self._placing])


def variables_of(expressions: Sequence[Expression]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for expression in expressions for name in expression.variables))


def term_label(term: Term) -> str:
    return ":".join(factor.label for factor in term) or "Intercept"
