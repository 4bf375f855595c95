"""Refusing a design that is too large, before any of it is allocated."""

from collections import Counter

from ..compute.limits import check_memory
from ..errors import InputError
from .encoder import Coding, Encoder
from .evaluation import Evaluator
from .expression import Expression
from .formula import MOST_COLUMNS, Term, term_label

IDENTIFIER_LEVELS = 1000  # a factor with more levels than this, and under two rows to a level, is an ID


def refuse_identifier(factor: Expression, levels: int, rows: int) -> None:
    if levels > max(IDENTIFIER_LEVELS, rows / 2):
        raise InputError(
            f"{factor.label} has {levels:,} levels in {rows:,} rows, so it looks like an identifier, and would need a "
            "column for each. Remove it."
        )


def checked_encoder(
    terms: tuple[Term, ...],
    codings: dict[str, Coding],
    evaluator: Evaluator,
    held: int,
    copies: int = 1,
) -> Encoder:
    """An encoder whose matrix fits: with `held` rows at once, and `copies` linear predictors."""
    encoder = Encoder(terms, codings, evaluator)
    # The layout takes time in proportion to the size, so two lower bounds are checked before it.
    _check_size({term: encoder.least_width(term) for term in terms}, held, copies)
    widest = max(terms, key=encoder.full_width)
    _check_size({widest: encoder.full_width(widest)}, held, copies)
    widths: Counter[Term] = Counter()
    for term, parts in encoder.layout:
        widths[term] += encoder.width(parts)
    _check_size(widths, held, copies)
    return encoder


def _check_size(widths: dict[Term, int], rows: int, copies: int) -> None:
    columns, largest = sum(widths.values()), max(widths, key=lambda term: widths[term])
    cause = f"The largest term is {term_label(largest)}, with {widths[largest]:,} columns"
    cause += f" for each of {copies:,} categories." if copies > 1 else "."
    cause = cause if widths[largest] * copies > 1 else f"There are {len(widths):,} terms."
    if columns * copies > MOST_COLUMNS:
        raise InputError(f"The formula expands past the limit of {MOST_COLUMNS:,} columns. {cause}")
    # The matrix, its orthonormal basis and one spare; and a dozen square matrices.
    needed = 8 * (3 * rows * columns + 12 * (columns * copies) ** 2)
    check_memory(needed, f"A design of {rows:,} rows and {columns:,} columns", cause)
