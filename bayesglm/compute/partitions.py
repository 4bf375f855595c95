"""Blocks that are made afresh from a Dask frame's partitions on every pass, and never held."""

import io
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .blocks import Blocks, add
from .caches import PickledWithoutCaches
from .hive import with_written_types
from .progress import Bar, bar_options
from .threads import numerics

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio: odd, so that multiplying by it loses nothing


def is_dask(data: Any) -> bool:
    return type(data).__module__.startswith("dask.") and type(data).__name__ == "DataFrame"


def schema(data: Any) -> Any:
    """Something in memory with the table's columns and types."""
    return data._meta if is_dask(data) else data


def blocks_of(data: Any, names: Sequence[str]) -> Blocks[Any]:
    """A table as one block, or a Dask frame as its partitions, of which only the named columns are read."""
    if not is_dask(data):
        return Blocks([data])
    used = data[[name for name in data.columns if str(name) in names]]
    return Partitions(Source(with_written_types(used)), lambda part: [part])


@dataclass
class Source:
    frame: Any
    passes: int = 0
    fingerprint: int | None = None  # of the rows, as the first pass found them


class Partitions[T](Blocks[T]):
    in_memory = False

    def __init__(self, source: Source, steps: Callable[[pd.DataFrame], list[T]]) -> None:
        self.source, self._steps = source, steps

    def __reduce__(self) -> tuple[Any, ...]:
        """The steps are code for the workers, and go to any other process in the form in which they go to them."""
        return _unpacked, (self.source, _packed(self._steps))

    def derive[U](self, function: Callable[[T], list[U]]) -> "Partitions[U]":
        steps = self._steps
        return Partitions(self.source, lambda part: [new for item in steps(part) for new in function(item)])

    def map[R](self, function: Callable[[T], R], threaded: bool = True) -> Iterator[R]:
        steps = self._steps
        return self._pass(lambda part, _: [function(item) for item in steps(part)])

    def reduce[R](self, function: Callable[[T], R], merge: Callable[[R, R], R], threaded: bool = True) -> R:
        return self._reduce_by_place(lambda item, _: function(item), merge)

    def sum_by_place[R](self, function: Callable[[T, tuple[int, ...]], R]) -> R:
        return self._reduce_by_place(function, add)

    def _reduce_by_place[R](self, function: Callable[[T, tuple[int, ...]], R], merge: Callable[[R, R], R]) -> R:
        """Each partition's blocks are merged where they are, so that one result comes back from it."""
        steps = self._steps

        def merged(part: pd.DataFrame, number: int) -> list[R]:
            items = steps(part)
            results = (function(item, (number, position)) for position, item in enumerate(items))
            return [reduce(merge, results)] if items else []

        return reduce(merge, self._pass(merged))

    def gather(self, purpose: str, remedy: str = "") -> list[T]:
        raise InputError(
            f"{purpose} needs all the rows in memory, and the data is a Dask frame. "
            f"{remedy or 'Use a pandas frame, such as data.sample(frac=0.01).compute().'}"
        )

    def _pass[R](self, work: Callable[[pd.DataFrame, int], list[R]]) -> Iterator[R]:
        """The results of `work` on each partition and its number, in that order, so that rounding never varies."""
        import dask

        source, code, fingerprint = self.source, dask.delayed(_packed(work)), 0
        source.passes += 1
        tasks = [dask.delayed(_read)(code, part, number) for number, part in enumerate(source.frame.to_delayed())]
        for items, mark in _computed(tasks, bar_options("partitions") | {"desc": f"pass {source.passes}"}):
            fingerprint = (fingerprint + mark) % 2**64
            yield from items
        if source.fingerprint not in (None, fingerprint):
            raise InputError(
                "The Dask frame gave different rows on two passes: its files have changed, or it is random. Give "
                "random steps a seed, or write the frame with to_parquet() and read that."
            )
        source.fingerprint = fingerprint

    def lazily(self, function: Callable[[Any, int], Any]) -> Any:
        """The Dask frame or series of `function(frame, number)`, where each partition gives one frame or none."""
        steps, frame = self._steps, self.source.frame
        code = _packed(lambda part, number: function([*steps(part), part.iloc[:0]][0], number))
        return frame.map_partitions(_mapped, code, meta=function(schema(frame), 0), enforce_metadata=False)


def _unpacked(source: Source, steps: bytes) -> Partitions[Any]:
    return Partitions(source, pickle.loads(steps))


def _computed(tasks: list[Any], options: dict[str, Any]) -> Iterator[Any]:
    """On the user's `distributed.Client` if there is one, else on the local scheduler.

    pandas records warnings in a way that is not safe in threads. Two partitions at once can leave the process
    swallowing every later warning, so its settings are put back after the pass.
    """
    import dask
    from tqdm.dask import TqdmCallback

    if client := getattr(dask.base.get_scheduler(), "__self__", None):
        from distributed import as_completed

        with warnings.catch_warnings():
            futures = client.compute(tasks)[::-1]
            for future in Bar(as_completed(futures, loop=client.loop), total=len(tasks), **options):
                if future.status != "finished":  # so that bad input is reported without waiting for the rest
                    break
        while futures:
            yield futures.pop().result()
    else:
        with warnings.catch_warnings(), TqdmCallback(tqdm_class=Bar, **options | {"unit": " tasks"}):
            results = dask.compute(*tasks)
        yield from results


def _packed(function: Callable[..., Any]) -> bytes:
    """A function for the workers. It may hold a whole model, whose rows stay behind."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Blocks):
                return type(None), ()
            if isinstance(value, PickledWithoutCaches):  # Without the rows, a worker could not work them out again.
                return object.__new__, (type(value),), vars(value)
            return super().reducer_override(value)

    Pickler(buffer := io.BytesIO()).dump(function)
    return buffer.getvalue()


@numerics()
def _read(code: bytes, part: pd.DataFrame, number: int) -> tuple[Any, int]:
    return pickle.loads(code)(part, number), _fingerprint(part)


def _fingerprint(part: pd.DataFrame) -> int:
    """The sum of a hash of each whole row, so that it depends on which values go together and not on the rows' order.

    pandas' `hash_pandas_object` does the same, but several times more slowly, and this runs on every pass.
    """
    rows = np.ones(len(part), np.uint64)
    for bits in chain((_bits(values) for _, values in part.items()), [np.uint64(0)]):  # The last round only mixes.
        rows ^= bits
        rows *= MIXER
        rows ^= rows >> 32
    return int(rows.sum())


def _bits(values: pd.Series) -> Any:
    """64 bits that stand for each value."""
    if values.dtype.kind in "bf":
        return values.to_numpy(float, na_value=np.nan).view(np.uint64)
    if values.dtype.kind in "iu":
        # Arrow fills gaps before it widens the type, so the stand-in must fit in one byte, and is marked afterwards.
        bits = values.to_numpy(f"{values.dtype.kind}8", na_value=0).view(np.uint64)
        return np.where(values.isna(), MIXER, bits) if values.hasnans else bits
    codes, labels = pd.factorize(values)
    hashes = pd.util.hash_array(np.array([*map(repr, labels.tolist()), "missing"], object), categorize=False)
    return hashes[codes]


@numerics()
def _mapped(part: pd.DataFrame, code: bytes, partition_info: Any = None) -> Any:
    return pickle.loads(code)(part, partition_info["number"])
