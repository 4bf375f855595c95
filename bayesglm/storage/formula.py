"""A formula as it was parsed, as plain data and back. Its text is not multiplied out again, so its terms cannot move.

Each factor is saved once, with its label and its source, and is referred to by its position among the factors.
Reading a source passes it through the allow-list, like one that is typed.
"""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from formulaic.parser.algos import tokenize

from ..design.expression import Column, Expression, Reader
from ..design.formula import Bar, Formula, Term
from ..design.observed import Observed
from ..design.series_call import SeriesCall
from ..design.smooth_call import SmoothCall
from ..design.splitting import sides
from ..design.term_algebra import is_factor, read_factor


def describe_formula(formula: Formula) -> dict[str, Any]:
    positions: dict[tuple[str, str], int] = {}  # by label and source
    sources: dict[int, str] = {}  # by a tree's identity, since one factor may be in thousands of terms

    def factor(expression: Expression) -> int:
        if id(expression.tree) not in sources:
            sources[id(expression.tree)] = ast.unparse(_with_quoted_columns(expression.tree))
        return positions.setdefault((expression.label, sources[id(expression.tree)]), len(positions))

    def term(factors: Term) -> list[int]:
        return [factor(each) for each in factors]

    def terms(several: Sequence[Term]) -> list[list[int]]:
        return [term(each) for each in several]

    def series(call: SeriesCall) -> dict[str, Any]:
        return vars(call) | {"time": factor(call.time), "by": factor(call.by) if call.by else None}

    parts = formula.observed.parts.items()
    parsed = {
        "response": factor(formula.response),
        "observed": {role: {"factor": factor(p)} if isinstance(p, Expression) else p for role, p in parts},
        "terms": terms(formula.terms),
        "offsets": term(formula.offsets),
        "others": {parameter: terms(own) for parameter, own in formula.others},
        "bars": [vars(bar) | {"terms": terms(bar.terms), "by": term(bar.by)} for bar in formula.bars],
        "smooths": [
            vars(call) | {"arguments": term(call.arguments), "by": factor(call.by) if call.by else None}
            for call in formula.smooths
        ],
        "series": [series(call) for call in formula.series],
        "strata": terms(formula.strata),
        "varying": terms(formula.varying),
        "per_class": terms(formula.per_class),
        "absorbed": formula.absorbed and factor(formula.absorbed),
        "subset": formula.subset and factor(formula.subset),
        "censored": list(formula.observed.censored),
        "causes": list(formula.observed.causes),
        "errors": formula.errors and series(formula.errors),
    }
    parsed["factors"] = [{"label": label, "source": source} for label, source in positions]
    return {"formula": formula.as_given, "columns": list(formula.columns), "parsed": parsed}


def _with_quoted_columns(node: Any) -> Any:
    """A copy of a tree in which each column is `Q('name')`, which can hold any name."""
    if isinstance(node, Column):
        return ast.Call(ast.Name("Q"), [ast.Constant(node.name)], [])
    if isinstance(node, list):
        return [_with_quoted_columns(child) for child in node]
    if isinstance(node, ast.AST):
        return type(node)(**{name: _with_quoted_columns(child) for name, child in ast.iter_fields(node)})
    return node


def read_formula(saved: Mapping[str, Any], functions: Collection[str]) -> Formula:
    reader, parsed = Reader(dict.fromkeys(saved["columns"]), functions), saved["parsed"]
    texts = [saved["formula"]] if isinstance(saved["formula"], str) else list(saved["formula"])
    factors = [
        replace(reader.read(entry["source"], may_be_constant=True), label=entry["label"]) for entry in parsed["factors"]
    ]
    for text in texts:
        _check_text(text, reader)

    def term(positions: Sequence[int]) -> Term:
        return tuple(factors[j] for j in positions)

    def terms(several: Sequence[Sequence[int]]) -> tuple[Term, ...]:
        return tuple(map(term, several))

    def optional(position: int | None) -> Expression | None:
        return None if position is None else factors[position]

    def smooth(call: dict[str, Any]) -> SmoothCall:
        by = optional(call["by"])
        return SmoothCall(
            term(call["arguments"]), by, call["k"], call["period"], call["parameter"], call.get("kind", "s")
        )

    def series(call: dict[str, Any]) -> SeriesCall:
        by = optional(call["by"])
        return SeriesCall(call["kind"], factors[call["time"]], by, call["order"], call["parameter"])

    parts = {role: factors[p["factor"]] if isinstance(p, dict) else p for role, p in parsed["observed"].items()}
    return Formula(
        "; ".join(texts),
        factors[parsed["response"]],
        terms(parsed["terms"]),
        term(parsed["offsets"]),
        columns=tuple(saved["columns"]),
        bars=tuple(Bar(**bar | {"terms": terms(bar["terms"]), "by": term(bar["by"])}) for bar in parsed["bars"]),
        others=tuple((parameter, terms(own)) for parameter, own in parsed["others"].items()),
        texts=tuple(texts) if len(texts) > 1 else (),
        observed=Observed(parts, tuple(parsed.get("censored", ())), tuple(parsed.get("causes", ()))),
        per_class=terms(parsed.get("per_class", ())),
        absorbed=optional(parsed.get("absorbed")),
        subset=optional(parsed.get("subset")),
        strata=terms(parsed.get("strata", ())),
        varying=terms(parsed.get("varying", ())),
        smooths=tuple(map(smooth, parsed["smooths"])),
        series=tuple(map(series, parsed.get("series", ()))),
        errors=series(parsed["errors"]) if parsed.get("errors") else None,
    )


def _check_text(text: str, reader: Reader) -> None:
    """The text is only shown. But people copy what they are shown, so its terms too must be on the allow-list."""
    for token in filter(is_factor, tokenize(sides(reader.mask(text))[1])):
        read_factor(token, reader)
