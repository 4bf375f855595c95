"""The allow-list: every function, operator and constant that a formula may use."""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np
from formulaic.transforms import contrasts
from scipy import special

from .transforms import TRANSFORMS

_NUMPY = (
    "log log2 log10 log1p exp exp2 expm1 sqrt cbrt square abs sign floor ceil round "
    "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh"
)

# Each with the numbers of arguments that it takes: one more would be a ufunc's `out`.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), 1) for name in _NUMPY.split(" ")},
    **{name: (getattr(np, name), 2) for name in ("minimum", "maximum", "power")},
    "clip": (np.clip, 3),
    "where": (np.where, 3),
    "exp10": (special.exp10, 1),
    "logit": (special.logit, 1),
    "expit": (special.expit, 1),
}
FUNCTIONS |= {f"np.{name}": entry for name, entry in FUNCTIONS.items() if hasattr(np, name)}

CONSTANTS = {"np.pi": np.pi, "np.e": np.e}

CONTRASTS: dict[str, Callable[..., contrasts.Contrasts]] = {
    "contr.treatment": contrasts.TreatmentContrasts,
    "contr.SAS": contrasts.SASContrasts,
    "contr.sum": contrasts.SumContrasts,
    "contr.helmert": contrasts.HelmertContrasts,
    "contr.diff": contrasts.DiffContrasts,
    "contr.poly": contrasts.PolyContrasts,
    "Treatment": lambda reference=contrasts.UNSET: contrasts.TreatmentContrasts(reference),
    "Sum": contrasts.SumContrasts,
    "Helmert": contrasts.HelmertContrasts,
    "Diff": contrasts.DiffContrasts,
    "Poly": contrasts.PolyContrasts,
}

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
    "factor": "C(x)",
    "relevel": "C(x, contr.treatment('level'))",
    "ns": "cr(x, df=4, constraints='center')",
    "s": "bs(x, df=5)",
    "ifelse": "where(condition, a, b)",
    "ln": "log(x)",
    "mean": "center(x) for x - x.mean()",
    "std": "scale(x)",
    "sd": "scale(x)",
}

OUTERMOST = ("C", "offset")  # these say what a whole factor is, so they cannot be nested
KNOWN_FUNCTIONS = ("I", *OUTERMOST, *TRANSFORMS, *FUNCTIONS)
