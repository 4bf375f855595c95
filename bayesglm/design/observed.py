"""The left of a formula that says what was really observed: `Surv`, `censored`, `interval`, `truncated` and `cbind`."""

import ast
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from ..errors import InputError
from .expression import Expression, Reader, function_name

USAGE = {
    "Surv": "Surv(time, event), Surv(entry, time, event) or Surv(time, cause, censored='alive')",
    "censored": "censored(y, lower=0), with lower=, upper= or both",
    "truncated": "truncated(y, lower=1), with lower=, upper= or both",
    "interval": "interval(lower, upper)",
    "cbind": "cbind(successes, failures)",
}
POSITIONAL = {
    ("Surv", 2): ("y", "event"),
    ("Surv", 3): ("entry", "y", "event"),
    ("interval", 2): ("y", "end"),
    ("cbind", 2): ("y", "failures"),
}
LIMITS = {"censored": {"lower": "floor", "upper": "ceiling"}, "truncated": {"lower": "least", "upper": "most"}}


@dataclass(frozen=True)
class Observed:
    """The arguments beside the response, by their roles. An interval's lower end stands as the response."""

    parts: dict[str, Expression | float] = field(default_factory=dict)
    censored: tuple[Any, ...] = ()  # the event's labels that mean none, if it has labels
    causes: tuple[Any, ...] = ()  # its other labels, once they have been learnt

    def __contains__(self, role: str) -> bool:
        return role in self.parts

    def __getitem__(self, role: str) -> Expression:
        part = self.parts[role]
        assert isinstance(part, Expression)
        return part

    @property
    def expressions(self) -> list[Expression]:
        return [part for part in self.parts.values() if isinstance(part, Expression)]

    @property
    def partial(self) -> bool:
        return bool(self.parts.keys() - {"failures"})

    @property
    def competing(self) -> bool:
        return len(self.causes) > 1

    @property
    def truncated(self) -> bool:
        return bool(self.parts.keys() & {"entry", "least", "most"})

    @property
    def can_be_simulated(self) -> bool:
        """Whether every row's limits are known. It is not known when a row with an event would have been censored."""
        return not self.parts.keys() & {"event", "end"}


def is_observed(text: str, reader: Reader) -> bool:
    """A user's own function of the same name wins."""
    name = text.partition("(")[0].strip()
    return name in USAGE and name not in reader.functions


def read_observed(text: str, reader: Reader) -> tuple[Expression, Observed]:
    tree = ast.parse(text, mode="eval").body
    censored = _censored_labels(tree, reader)
    parts = _parts(tree, reader)
    response = parts.pop("y")
    assert isinstance(response, Expression)
    return response, Observed(parts, censored)


def _censored_labels(node: ast.expr, reader: Reader) -> tuple[Any, ...]:
    """Those of Surv's `censored=`, which is taken out of the call."""
    if not isinstance(node, ast.Call) or function_name(node) != "Surv":
        return ()
    given = [keyword.value for keyword in node.keywords if keyword.arg == "censored"]
    node.keywords = [keyword for keyword in node.keywords if keyword.arg != "censored"]
    if not given:
        return ()
    listed = given[0].elts if isinstance(given[0], ast.List | ast.Tuple) else given
    try:
        labels = tuple(ast.literal_eval(label) for label in listed)
    except ValueError:
        labels = ()
    if not labels or not all(isinstance(label, str | Real) for label in labels):
        raise InputError(
            f"censored={reader.unmask(ast.unparse(given[0]))} cannot be read. It takes the label that means no event, "
            "as in censored='alive' or censored=0, or a list of them."
        )
    return labels


def _parts(node: ast.expr, reader: Reader) -> dict[str, Expression | float]:
    name = function_name(node)
    if not isinstance(node, ast.Call) or name not in USAGE or name in reader.functions:
        return {"y": reader.read(ast.unparse(node))}
    misuse = InputError(f"{reader.unmask(ast.unparse(node))} cannot be read. Write {USAGE[name]}.")
    if name not in LIMITS:
        keywords = {str(keyword.arg): keyword.value for keyword in node.keywords}
        arguments = [
            *node.args,
            *(keywords.pop(key) for key in ("time", "time2", "event", "lower", "upper") if key in keywords),
        ]
        if keywords or (name, len(arguments)) not in POSITIONAL:
            raise misuse
        return {
            role: reader.read(ast.unparse(a))
            for role, a in zip(POSITIONAL[name, len(arguments)], arguments, strict=True)
        }

    limits = dict(zip(("lower", "upper"), node.args[1:], strict=False)) | {str(k.arg): k.value for k in node.keywords}
    n_given = len(node.args[1:]) + len(node.keywords)  # more than the limits, if one is repeated or is a third
    if not node.args or not limits or n_given != len(limits) or limits.keys() - LIMITS[name].keys():
        raise misuse
    inner = _parts(node.args[0], reader)
    clashes = {*LIMITS[name].values(), "entry", *(("event", "end") if name == "censored" else ())}
    if inner.keys() & clashes:
        raise misuse
    return inner | {LIMITS[name][side]: _limit(value, reader) for side, value in limits.items()}


def _limit(node: ast.expr, reader: Reader) -> Expression | float:
    try:
        value = ast.literal_eval(node)
    except ValueError:
        return reader.read(ast.unparse(node), may_be_constant=True)
    if not isinstance(value, Real):
        raise InputError(f"A bound is a number or a column, not {value!r}. Write a column's name without quotes.")
    return float(value)
