"""The allow-list: every function, operator and constant that a formula may use, beside transforms and contrasts."""

import ast
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .transforms import TRANSFORMS

_NUMPY = (
    "log log2 log10 log1p exp exp2 expm1 sqrt cbrt square abs sign floor ceil round "
    "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh"
)


class Function(NamedTuple):
    apply: Callable[..., Any]
    n_arguments: int = 1  # One more would be a ufunc's `out`.


FUNCTIONS = {
    **{name: Function(getattr(np, name)) for name in _NUMPY.split(" ")},
    **{name: Function(getattr(np, name), 2) for name in ("minimum", "maximum", "power")},
    "clip": Function(np.clip, 3),
    "where": Function(np.where, 3),
    "exp10": Function(special.exp10),
    "logit": Function(special.logit),
    "expit": Function(special.expit),
}
FUNCTIONS |= {f"np.{name}": entry for name, entry in FUNCTIONS.items() if hasattr(np, name)}

CONSTANTS = {"np.pi": np.pi, "np.e": np.e}

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}

# What to write in place of functions that people bring from R and pandas.
REPLACEMENTS = {
    **dict.fromkeys(["factor", "as_factor", "character", "Categorical", "astype"], "C(x)"),
    "ordered": "C(x, contr.poly)",
    **dict.fromkeys(["numeric", "double", "integer", "logical"], "the column alone, converted in the data if need be"),
    "na": "missing='impute' among the options. For an indicator, add data['x'].isna() as a column",
    "interaction": "a:b",
    "cut": "the bands into the data first, with pd.cut",
    "pmin": "minimum(a, b)",
    "pmax": "maximum(a, b)",
    "ceiling": "ceil(x)",
    "plogis": "expit(x)",
    "qlogis": "logit(x)",
    **{f"a{name}": f"arc{name}(x)" for name in ("sin", "cos", "tan", "sinh", "tanh")},
    "rcs": "ns(x, df=4), whose df is one less than the number of knots",
    "if_else": "where(condition, a, b)",
    "relevel": "C(x, contr.treatment('level'))",
    **dict.fromkeys(["ti", "t2"], "te(a, b), which has the main effects too"),
    "frailty": "(1 | g)",
    "cluster": "cluster='column' among the options",
    "tt": "tv(x), for an effect that changes with time",
    "ifelse": "where(condition, a, b)",
    "ln": "log(x)",
    "mean": "center(x) for x - x.mean()",
    "std": "scale(x)",
    "sd": "scale(x)",
}

# R's spellings that Python cannot read, or reads as something else, and what to write.
R_SYNTAX = {
    r"\b(TRUE|FALSE)\b|\w\s*=\s*[TF]\s*[,)]": "Write True and False.",
    r"(?<![\w.])c\(": "Write a list as [1, 2] in place of c(1, 2).",
    r"Boundary\.knots": "Write lower_bound= and upper_bound= in place of Boundary.knots.",
    r"\w\$\w": "Write x in place of data$x.",
    r"\w::\w": "Leave out the package and its ::.",
    r"!(?!=)": "Write ~ in place of !, as in I(~(x > 0)).",
    r"&&": "Write & in place of &&.",
    r"%%": "Write % in place of %%.",
    r"%/%": "Write // in place of %/%.",
    r"%in%\s*(c\(|\[)": "In place of g %in% c('a', 'b'), write (g == 'a') | (g == 'b').",
    r"(?<![\w.])log\([^()]*,": "For another base, write log2(x), log10(x) or I(log(x) / log(base)).",
}


def advice_on_r(code: str) -> str:
    """What to write in place of the R in a formula that was refused, from which quoted text has been removed."""
    calls = re.findall(r"(?<![\w.])((?:as|is)\.(\w+))\s*\(", code)
    advice = [f"In place of {call}(), write {REPLACEMENTS[name]}." for call, name in calls if name in REPLACEMENTS]
    advice += [instead for pattern, instead in R_SYNTAX.items() if re.search(pattern, code)]
    return " ".join(dict.fromkeys(advice))


OUTERMOST = ("C", "offset")  # these say what a whole factor is, so they cannot be nested
WHOLE_TERMS = ("s", "te", "gp", "ar1", "rw", "strata", "tv", "per_class")  # terms of their own, never evaluated
KNOWN_FUNCTIONS = ("I", *OUTERMOST, *TRANSFORMS, *FUNCTIONS)
