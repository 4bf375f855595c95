"""A frame or an index as a description and some arrays of numbers, and back with the same types."""

from typing import Any

import numpy as np
import pandas as pd

from ..compute.arrays import Array
from .labels import nameable_zone

type Entry = dict[str, Any]

MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def pack_frame(frame: pd.DataFrame, arrays: dict[str, Array]) -> Entry:
    """Describe the columns and the index, and add their numbers to `arrays`."""
    columns = [_pack(values, f"column{j}", arrays) for j, (_, values) in enumerate(frame.items())]
    return {"names": list(frame.columns), "columns": columns, "index": pack_index(frame.index, "index", arrays)}


def unpack_frame(entry: Entry, arrays: dict[str, Array]) -> pd.DataFrame:
    columns = (_unpack(column, arrays) for column in entry["columns"])
    series = {name: pd.Series(v, dtype=v.dtype) for name, v in zip(entry["names"], columns, strict=True)}
    return pd.DataFrame(series).set_axis(unpack_index(entry["index"], arrays))


def pack_index(index: pd.Index, key: str, arrays: dict[str, Array]) -> Entry:
    if isinstance(index, pd.MultiIndex):
        arrays[key] = np.array(index.codes)
        levels = [pack_index(level, f"{key}_{j}", arrays) for j, level in enumerate(index.levels)]
        return {"kind": "levels", "array": key, "levels": levels, "names": list(index.names)}
    if isinstance(index, pd.RangeIndex):
        return {"kind": "range", "range": [index.start, index.stop, index.step], "name": index.name}
    return _pack(index, key, arrays) | {"name": index.name}


def unpack_index(entry: Entry, arrays: dict[str, Array]) -> pd.Index:
    if entry["kind"] == "levels":
        levels = [unpack_index(level, arrays) for level in entry["levels"]]
        return pd.MultiIndex(levels, list(arrays[entry["array"]]), names=entry["names"])
    if entry["kind"] == "range":
        return pd.RangeIndex(*entry["range"], name=entry["name"])
    values = _unpack(entry, arrays)
    return pd.Index(values, dtype=values.dtype, name=entry["name"], tupleize_cols=False)


def _pack(values: Any, key: str, arrays: dict[str, Array]) -> Entry:
    """`values` is a series or an index of one level."""
    dtype, array = values.dtype, values.array

    def stored(kind: str, numbers: Array, **details: Any) -> Entry:
        arrays[key] = numbers
        return {"kind": kind, "array": key, "dtype": str(dtype)} | details

    def part(name: str, labels: Any) -> Entry:
        return pack_index(labels, f"{key}_{name}", arrays)

    match dtype:
        case np.dtype(kind="b" | "i" | "u" | "f"):
            return stored("numbers", values.to_numpy())
        case np.dtype(kind="m" | "M"):
            return stored("times", values.to_numpy().view(np.int64))
        case pd.DatetimeTZDtype():
            zone = nameable_zone(dtype.tz, pd.Timestamp(0, tz=dtype.tz))
            return {"kind": "zoned", "utc": part("utc", pd.Index(array.tz_convert(None))), "zone": zone}
        case pd.PeriodDtype():
            return stored("periods", array.asi8)
        case pd.IntervalDtype():
            ends = [part("left", array.left), part("right", array.right)]
            return {"kind": "intervals", "ends": ends, "closed": dtype.closed}
        case pd.CategoricalDtype():
            return stored("categories", array.codes, levels=part("levels", dtype.categories), ordered=dtype.ordered)
        case pd.ArrowDtype():
            return stored("arrow", _arrow_bytes(array))
        case pd.StringDtype():
            codes, levels = array.factorize()
            return stored("text", codes, levels=levels.tolist())
    # One by one, since factorising would merge 1 with True, and None with NaN.
    return {"kind": "objects", "values": list(array), "dtype": str(dtype) if isinstance(array, MASKED) else "object"}


def _unpack(entry: Entry, arrays: dict[str, Array]) -> Any:
    numbers: Any = arrays[entry["array"]] if "array" in entry else None
    match entry["kind"]:
        case "numbers":
            return numbers
        case "times":
            return numbers.view(entry["dtype"])
        case "zoned":
            return pd.DatetimeIndex(unpack_index(entry["utc"], arrays), tz="UTC").tz_convert(entry["zone"]).array
        case "periods":
            return pd.arrays.PeriodArray(numbers, dtype=entry["dtype"])
        case "intervals":
            left, right = (unpack_index(end, arrays) for end in entry["ends"])
            return pd.arrays.IntervalArray.from_arrays(left, right, entry["closed"])
        case "categories":
            return pd.Categorical.from_codes(numbers, unpack_index(entry["levels"], arrays), entry["ordered"])
        case "arrow":
            return _arrow_array(numbers)
        case "text":
            return pd.array(entry["levels"], dtype=entry["dtype"]).take(numbers, allow_fill=True)
    objects = np.fromiter(entry["values"], object)
    return objects if entry["dtype"] == "object" else pd.array(objects, dtype=entry["dtype"])


def _arrow_bytes(array: Any) -> Array:
    """Arrow's own stream format holds all of its types, and no code."""
    import pyarrow as pa

    table, sink = pa.table({"values": pa.array(array)}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _arrow_array(content: Array) -> Any:
    import pyarrow as pa

    return pd.arrays.ArrowExtensionArray(pa.ipc.open_stream(content.tobytes()).read_all()["values"])
