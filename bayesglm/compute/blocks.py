"""Data in blocks of rows. Whatever touches rows is a function of one block, and a merge over blocks."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from .arrays import Array, starts_of_runs
from .record import Record
from .threads import parallel_map

MOST_ROWS = 8192  # in a block: small enough for the cache, and for Ctrl-C to be heard between blocks
LEAST_SHARED_ROWS = 400  # in a block that is cut smaller than that only to share work among threads
MOST_SHARES = 8  # of such blocks. Their number is a power of two, which the usual numbers of threads divide.
MOSTLY_DISTINCT = 0.95  # if more of the first block's rows differ, sorting all the rows is unlikely to pay
WORTH_MERGING = 0.6  # the most rows that may be left, since weighted rows cost more than those of weight one
NOT_BY_ROW = ("groups", "splits")  # the fields of a block that are not arrays of its rows


@dataclass(frozen=True)
class Membership:
    """Some rows of one group term. A row's linear predictor gains values · effects[code]."""

    codes: Array  # each row's level; a negative code stands for one level that the model has not seen
    values: Array  # (rows, terms)

    def __getitem__(self, rows: slice | Array) -> "Membership":
        return Membership(self.codes[rows], self.values[rows])


@dataclass(frozen=True)
class Block:
    """Some rows of a regression. `weights` and `trials` are ones, and `offset` zeros, where not given."""

    X: Array
    y: Array
    weights: Array
    trials: Array
    offset: Array
    groups: tuple[Membership, ...] = ()
    splits: tuple[int, ...] = ()  # With several formulas, X has the columns of each in turn, and is split here.
    record: Array | None = None  # the fields of a `Record` as columns, if the model needs one

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: slice | Array) -> "Block":
        groups = tuple(group[rows] for group in self.groups)
        record = None if self.record is None else self.record[rows]
        weights, trials, offset = self.weights[rows], self.trials[rows], self.offset[rows]
        return Block(self.X[rows], self.y[rows], weights, trials, offset, groups, self.splits, record)

    @property
    def given(self) -> Any:
        """What a family's methods take as `trials`."""
        return self.trials if self.record is None else Record(*self.record.T)

    @property
    def precise_weights(self) -> Array:
        """The weights of least squares: each row's copies times its precision."""
        return self.weights if self.record is None else self.weights * self.given.precision

    @property
    def spans(self) -> list[slice]:
        """The columns of each formula."""
        return [slice(*edges) for edges in pairwise([0, *self.splits, self.X.shape[1]])]

    def predictor(self, coef: Array) -> Array:
        """Linear predictors (k, ..., rows) from coefficients (k, ..., columns), in one matrix product.

        With several formulas k is 1, and each formula gives a linear predictor. The offset is the mean's.
        """
        if self.splits:
            eta = np.concatenate([coef[..., span] @ self.X[:, span].T for span in self.spans])
            eta[0] += self.offset
            return eta
        flat = coef.reshape(math.prod(coef.shape[:-1]), coef.shape[-1])
        eta = (flat @ self.X.T).reshape(*coef.shape[:-1], len(self))
        if self.offset.any():
            eta += self.offset
        return eta

    def slope_from(self, other: "Block", distance: Array) -> "Block":
        """The block whose linear predictor is this one's less the other's, over each row's distance."""
        X, offset = (self.X - other.X) / distance[:, None], (self.offset - other.offset) / distance
        pairs = zip(self.groups, other.groups, strict=True)
        groups = tuple(replace(a, values=(a.values - b.values) / distance[:, None]) for a, b in pairs)
        return replace(self, X=X, offset=offset, groups=groups)

    def in_levels_of(self, other: "Block") -> "Block":
        """This block with its rows in the group levels that the other's are in."""
        pairs = zip(self.groups, other.groups, strict=True)
        return replace(self, groups=tuple(replace(a, codes=b.codes) for a, b in pairs))

    def split(self) -> list["Block"]:
        """Blocks of equal size; up to eight on moderate data, so that threads share the work evenly."""
        worth_sharing = max(len(self) // LEAST_SHARED_ROWS, 1)
        for_threads = min(2 ** int(math.log2(worth_sharing)), MOST_SHARES)
        count = max(math.ceil(len(self) / MOST_ROWS), for_threads)
        edges = np.linspace(0, len(self), count + 1).astype(int)
        return [self[start:stop] for start, stop in pairwise(edges) if stop > start]


class Blocks[T]:
    """Blocks held in memory."""

    in_memory = True

    def __init__(self, items: Iterable[T]) -> None:
        self._items = list(items)

    def map[R](self, function: Callable[[T], R], threaded: bool = True) -> Iterator[R]:
        """The function's value on each block, in order. Threads only pay for a millisecond's work or so."""
        return parallel_map(function, self._items) if threaded else map(function, self._items)

    def reduce[R](self, function: Callable[[T], R], merge: Callable[[R, R], R], threaded: bool = True) -> R:
        return reduce(merge, self.map(function, threaded))

    def sum[R](self, function: Callable[[T], R], threaded: bool = True) -> R:
        """The sum over blocks of a number, an array or a tuple of them."""
        return self.reduce(function, add, threaded)

    def sum_by_place[R](self, function: Callable[[T, tuple[int, ...]], R]) -> R:
        """`sum`, where the function also gets numbers that no other block has, with which to seed a generator."""
        arguments = Blocks((item, (position,)) for position, item in enumerate(self._items))
        return arguments.sum(lambda item_and_place: function(*item_and_place))

    def derive[U](self, function: Callable[[T], list[U]]) -> "Blocks[U]":
        """New blocks, any number of them from each of these."""
        return Blocks(item for items in self.map(function) for item in items)

    def gather(self, purpose: str, remedy: str = "") -> list[T]:
        """All the blocks at once. The arguments word the refusal of blocks that are not in memory."""
        return self._items


def add(a: Any, b: Any) -> Any:
    return tuple(map(add, a, b)) if isinstance(a, tuple) else a + b


type Rows = Blocks[Block]


def joined(rows: Rows, purpose: str, remedy: str = "") -> Block:
    """All the rows as one block."""
    blocks = rows.gather(purpose, remedy)
    groups = tuple(Membership(**_stacked(parts)) for parts in zip(*(block.groups for block in blocks), strict=True))
    return Block(**_stacked(blocks), groups=groups, splits=blocks[0].splits)


def _stacked(parts: Sequence[Any]) -> dict[str, Any]:
    names = (field.name for field in fields(parts[0]) if field.name not in NOT_BY_ROW)
    return {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in names
        if getattr(parts[0], name) is not None
    }


def merge_repeats(rows: Rows) -> Rows:
    """The rows with identical ones merged into a weight, if that saves enough. They must have no group terms."""
    sample = _fingerprint(_all_but_weights(rows.gather("")[0]))
    if len(np.unique(sample)) > MOSTLY_DISTINCT * len(sample):
        return rows
    block = joined(rows, "")
    block = block[np.argsort(_fingerprint(_all_but_weights(block)), kind="stable")]
    table = _all_but_weights(block)
    firsts = starts_of_runs(table)
    if len(firsts) > WORTH_MERGING * len(block):
        return rows
    return Blocks(replace(block[firsts], weights=np.add.reduceat(block.weights, firsts)).split())


def merged(block: Block) -> Block:
    """The block with identical rows of the same levels merged into a weight, if that saves enough."""
    memberships = [part for group in block.groups for part in (group.codes, group.values)]
    table = np.column_stack([_all_but_weights(block), *memberships])
    fingerprints = _fingerprint(table)
    order = np.argsort(fingerprints)
    if np.count_nonzero(np.diff(fingerprints[order])) > MOSTLY_DISTINCT * len(block):
        return block
    firsts = starts_of_runs(table[order])
    as_they_were = np.argsort(order[firsts])
    return replace(block[order[firsts]], weights=np.add.reduceat(block.weights[order], firsts))[as_they_were]


def _fingerprint(table: Array) -> Array:
    """A number that differs between distinct rows, but for rare accidents that only cost a merge."""
    return np.nan_to_num(table, posinf=np.pi, neginf=np.e) @ np.sqrt(np.arange(table.shape[1]) + 2.5)


def _all_but_weights(block: Block) -> Array:
    """Everything that the likelihood reads from each row, so that a new field cannot be overlooked."""
    values = (getattr(block, field.name) for field in fields(block) if field.name not in ("weights", *NOT_BY_ROW))
    return np.column_stack([own for own in values if own is not None])
