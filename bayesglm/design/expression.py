"""One factor of a formula, such as `log(x + 1)`, parsed and checked against the allow-list.

Python parses the text, but never runs it: `evaluation.py` walks the tree.
"""

import ast
import keyword
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import InputError, suggestion
from .contrasts import CONTRASTS
from .transforms import TRANSFORMS
from .vocabulary import CONSTANTS, FUNCTIONS, KNOWN_FUNCTIONS, OPERATORS, OUTERMOST, REPLACEMENTS, WHOLE_TERMS

MOST_DEPTH = 100
MOST_SHOWN = 200  # characters of the formula that a refusal quotes
RESERVED = ("Intercept", "sigma", "shape")  # rows of a summary, so columns with these names keep backticks


class UnknownColumn(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(f"There is no column {name!r}.")
        self.name = name


class Column(ast.Name):
    """A name that is a column. Its `id` is in backticks if it needs them."""

    @property
    def name(self) -> str:
        return self.id[1:-1] if self.id.startswith("`") else self.id


Column.__name__ = "Name"  # ast.unparse picks its method by the name of the class


@dataclass(frozen=True)
class Expression:
    """A checked tree, and its label in term names."""

    label: str
    tree: ast.expr = field(compare=False)
    variables: tuple[str, ...] = field(compare=False)

    @property
    def function(self) -> str | None:
        """The outermost function's name."""
        return function_name(self.tree)

    @property
    def as_typed(self) -> str:
        """With the backticks that a formula needs, which the label of a plain column leaves out."""
        return self.label if self.label.startswith("`") else ast.unparse(self.tree)

    @property
    def is_column(self) -> bool:
        return isinstance(self.tree, Column)


def function_name(node: ast.expr) -> str | None:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else None


def column(name: str) -> Expression:
    plain = all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split("."))
    tree = Column(name if plain else f"`{name}`")
    return Expression(f"`{name}`" if name in RESERVED or not name else name, tree, (name,))


def with_tree(tree: ast.expr) -> Expression:
    """The expression of a tree that has been checked."""
    variables = tuple(dict.fromkeys(node.name for node in ast.walk(tree) if isinstance(node, Column)))
    return column(variables[0]) if isinstance(tree, Column) else Expression(ast.unparse(tree), tree, variables)


class Reader:
    """Reads the factors of one formula, against the columns and the user's functions that exist."""

    def __init__(self, columns: Collection[str], functions: Collection[str]) -> None:
        self.columns, self.functions = columns, functions
        self._quoted: dict[str, str] = {}
        self.named: set[str] = set()
        self.computed: set[str] = set()  # the labels of factors that are not plain columns
        self.plain: set[str] = set()  # the labels of those that are
        self.backticked: set[str] = set()  # columns that keep backticks, since a computed factor has their name

    def mask(self, text: str) -> str:
        """Swap each name in backticks for a plain one that both formulaic and Python will leave alone."""

        def swap(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0]
            alias = f"_quoted{len(self._quoted)}_"
            self._quoted[alias] = match[1]
            return alias

        return re.sub(r"""`([^`]*)`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", swap, text)

    def unmask(self, text: str) -> str:
        return re.sub(r"_quoted\d+_", lambda match: f"`{self._quoted.get(match[0], match[0])}`", text)

    def noted(self, factor: Expression) -> Expression:
        """A factor of the right-hand side, under a label that no other has."""
        (self.plain if factor.is_column else self.computed).add(factor.label)
        clashes = factor.is_column and factor.label in self.backticked
        return replace(factor, label=factor.as_typed) if clashes else factor

    def lookup(self, name: str) -> Expression:
        name = self._quoted.get(name, name)
        if name not in self.columns:
            # Python folds look-alike characters in names, such as the micro sign into a Greek mu.
            alike = [c for c in self.columns if unicodedata.normalize("NFKC", c) == name]
            if len(alike) != 1:
                raise UnknownColumn(name)
            name = alike[0]
        self.named.add(name)
        return column(name)

    def read(self, text: str, may_be_constant: bool = False) -> Expression:
        expression = with_tree(self._check(ast.parse(text, mode="eval").body, 0))
        if not expression.variables and not may_be_constant:
            raise InputError(f"{expression.label} uses no column.")
        return expression

    def _check(self, node: ast.expr, depth: int) -> ast.expr:
        """The node with its columns resolved."""
        if depth > MOST_DEPTH:
            raise InputError(f"A term of the formula is nested more than {MOST_DEPTH} deep.")

        def check(child: ast.expr) -> ast.expr:
            return self._check(child, depth + 1)

        match node:
            case ast.Constant(value=int() | float() | str()):
                return node
            case ast.Name():
                return self.lookup(node.id).tree
            case ast.Attribute() if ast.unparse(node) in self.columns:
                return self.lookup(ast.unparse(node)).tree
            case ast.Attribute() if ast.unparse(node) in CONSTANTS:
                return node
            case ast.BinOp(op=ast.BitXor()):
                raise InputError(f"In {self._show(node)}, write ** for a power in place of ^.")
            case ast.BinOp() if type(node.op) in OPERATORS:
                return ast.BinOp(check(node.left), node.op, check(node.right))
            case ast.UnaryOp() if type(node.op) in OPERATORS:
                return ast.UnaryOp(node.op, check(node.operand))
            case ast.Compare() if any(_joins_conditions(side) for side in [node.left, *node.comparators]):
                raise InputError(f"In {self._show(node)}, put each condition in brackets: (a > 0) & (b > 0).")
            case ast.Compare() if all(type(op) in OPERATORS for op in node.ops):
                # C(g) == 'a' tells 'a' from 'A', so here a C(...) may stand inside.
                sides = [node.left, *node.comparators]
                left, *others = (self._check(side, 0) if _is_plain_c(side) else check(side) for side in sides)
                return ast.Compare(left, node.ops, others)
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                return self.lookup(name).tree
            case ast.Call(func=ast.Name(id=name)) if name in WHOLE_TERMS and name not in self.functions:
                if depth:
                    raise InputError(f"{self._show(node)} cannot stand inside another function or sum.")
                return self.with_columns(node)
            case ast.Call():
                self._check_call(node, depth)
                if function_name(node) in self.functions:
                    keywords = [ast.keyword(k.arg, self._option(k.value, depth)) for k in node.keywords]
                    return ast.Call(node.func, [self._option(a, depth) for a in node.args], keywords)
                data = len(node.args) if function_name(node) in FUNCTIONS else 1
                return ast.Call(node.func, [*map(check, node.args[:data]), *node.args[data:]], node.keywords)
        raise InputError(
            f"{self._show(node)} is not allowed: a formula holds only columns, numbers, text, operators and "
            "known functions. Put a name with dots or spaces in backticks, and join conditions with & or |."
        )

    def with_columns(self, call: ast.Call) -> ast.Call:
        """A smooth or a series. Its `by` is a factor in its own right, and may be a C(...), so it starts afresh."""
        keywords = [ast.keyword(k.arg, self._check(k.value, 0)) if k.arg == "by" else k for k in call.keywords]
        return ast.Call(call.func, [self._check(argument, 1) for argument in call.args], keywords)

    def _check_call(self, node: ast.Call, depth: int) -> None:
        name = ast.unparse(node.func)
        if any(k.arg is None for k in node.keywords):
            raise InputError(f"{self._show(node)} is not allowed: write its arguments out.")
        if name in self.functions:
            return
        if name not in KNOWN_FUNCTIONS:
            instead = REPLACEMENTS.get(name.rpartition(".")[2])
            hint = f"Write {instead}." if instead else suggestion(name, [*self.functions, *KNOWN_FUNCTIONS])
            raise InputError(
                f"{self.unmask(name)[:MOST_SHOWN]}() is not allowed: it is not a known function. {hint} "
                "Pass your own functions as functions={'name': f}."
            )
        if name == "cs" and len(node.args) == 1 and not node.keywords:  # as brms and glmmTMB write theirs
            raise InputError(f"In {self._show(node)}: give df or knots.")
        if name in OUTERMOST and depth:
            raise InputError(f"{self._show(node)} cannot stand inside another function or sum.")
        if name == "C" or name in TRANSFORMS:
            if not node.args:
                raise InputError(f"{self._show(node)} needs a column as its first argument.")
            options(node)
            return
        count = FUNCTIONS[name].n_arguments if name in FUNCTIONS else 1
        if len(node.args) != count or node.keywords:
            raise InputError(f"In {self._show(node)}, {name} takes {count} unnamed argument(s).")

    def _option(self, node: ast.expr, depth: int) -> ast.expr:
        """An argument of the user's own function: a list of literals, or an expression."""
        if isinstance(node, ast.List | ast.Tuple):
            literal(node)
            return node
        return self._check(node, depth + 1)

    def _show(self, node: ast.expr) -> str:
        return self.unmask(ast.unparse(node))[:MOST_SHOWN]


def _is_plain_c(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and function_name(node) == "C" and len(node.args) == 1 and not node.keywords


def _joins_conditions(node: ast.expr) -> bool:
    """Python reads `a > 0 & b > 0` as `a > (0 & b) > 0`."""
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


def literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise InputError(f"{ast.unparse(node)} is not allowed here: write a number, text or list.") from None


def options(call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
    """A call's arguments after the first: literals, or one of the known contrasts."""

    def value(node: ast.expr) -> Any:
        name = function_name(node) or ast.unparse(node)
        if function_name(call) != "C" or name not in CONTRASTS:
            return literal(node)
        args, keywords = (node.args, node.keywords) if isinstance(node, ast.Call) else ([], [])
        try:
            return CONTRASTS[name](*map(literal, args), **{str(k.arg): literal(k.value) for k in keywords})
        except TypeError as error:
            raise InputError(f"In {ast.unparse(node)}: {error}.") from None

    return [value(arg) for arg in call.args[1:]], {str(k.arg): value(k.value) for k in call.keywords}
