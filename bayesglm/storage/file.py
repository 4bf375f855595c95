"""The saved file: a NetCDF-4 tree with a JSON description of the model. docs/saving.md gives the format."""

import json
import os
import sys
import uuid
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..errors import InputError
from . import format1

FORMAT = 2
MAGIC = b"\x89HDF\r\n\x1a\n"
NO_ROWS = "This fit was saved without its rows (data=False, or Dask), and this needs them. Pass data where it is taken."

type PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Saved:
    idata: xr.DataTree
    model: dict[str, Any]  # what JSON can hold
    arrays: dict[str, Array]
    frame: pd.DataFrame | None


def write_atomically(path: PathLike, content: bytes | memoryview) -> None:
    """An interrupt or a full disk leaves any earlier file as it was."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(f"Cannot write {str(path)!r}: it must name a file in a folder that exists.")
    temporary = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def write(path: PathLike, saved: Saved) -> None:
    groups = {node.path: node.to_dataset(inherit=False) for node in saved.idata.subtree}
    arrays, rows = dict(saved.arrays), None
    if saved.frame is None:
        groups = {name: group for name, group in groups.items() if "row" not in group.dims}
    else:
        rows = _pack_frame(saved.frame, arrays)
    dims = {name: [f"{name}_{axis}" for axis in range(values.ndim)] for name, values in arrays.items()}
    groups["/bayesglm"] = xr.Dataset({name: (dims[name], values) for name, values in arrays.items()})
    tree = xr.DataTree.from_dict(groups)
    description = json.dumps(saved.model | {"rows": rows}, default=_plain)
    tree.attrs = {**saved.idata.attrs, "bayesglm_format": FORMAT, "bayesglm_model": description}
    # Under a Dask client xarray would lock the buffer on the cluster, which fails: a buffer has no name.
    with sys.modules["dask"].config.set(scheduler="synchronous") if "dask" in sys.modules else nullcontext():
        content = tree.to_netcdf(engine="h5netcdf")
    write_atomically(path, content)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def read(path: PathLike) -> Saved:
    path = Path(path).expanduser()
    with open(path, "rb") as file:
        if not MAGIC.startswith(file.read(len(MAGIC))):
            raise InputError(f"{str(path)!r} is not a bayesglm fit: it is not a NetCDF-4 file.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{str(path)!r} is truncated or damaged: {error}") from error
    version = tree.attrs.pop("bayesglm_format", None)
    if not isinstance(version, int | np.integer):
        raise InputError(f"{str(path)!r} is a NetCDF file, but not a bayesglm fit: fit.save() did not write it.")
    if version > FORMAT:
        raise InputError(
            f"{str(path)!r} has the newer format version {version}, and this bayesglm reads up to {FORMAT}. Upgrade it."
        )
    model = json.loads(tree.attrs.pop("bayesglm_model"))
    if version == 1:
        model = format1.upgraded(model)
    arrays = {str(name): values.to_numpy() for name, values in tree["bayesglm"].data_vars.items()}
    del tree["bayesglm"]
    return Saved(tree, model, arrays, model["rows"] and _unpack_frame(model["rows"], arrays))


def _pack_frame(frame: pd.DataFrame, arrays: dict[str, Array]) -> dict[str, Any]:
    """Describe the columns and the levels of the index, and add their values to `arrays`."""

    def pack(key: str, values: pd.Index) -> dict[str, Any]:
        entry = {"array": key, "name": values.name, "dtype": str(values.dtype)}
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            arrays[key] = values.to_numpy()
            return entry
        if isinstance(values, pd.CategoricalIndex):
            arrays[key], levels = values.codes, values.categories
        else:
            arrays[key], levels = values.factorize()
        return entry | {"levels": levels.tolist()}

    return {
        "columns": [pack(f"column{j}", pd.Index(values)) for j, (_, values) in enumerate(frame.items())],
        "index": [pack(f"index{j}", frame.index.get_level_values(j)) for j in range(frame.index.nlevels)],
    }


def _unpack_frame(rows: dict[str, Any], arrays: dict[str, Array]) -> pd.DataFrame:
    def unpack(entry: dict[str, Any]) -> pd.Index:
        values = arrays[entry["array"]]
        if "levels" not in entry:
            return pd.Index(values, name=entry["name"])
        levels = pd.Index([tuple(v) if isinstance(v, list) else v for v in entry["levels"]], tupleize_cols=False)
        labels = pd.Index(pd.Categorical.from_codes(values, levels), name=entry["name"])
        if entry["dtype"] == "category":
            return labels
        restorable = not entry["dtype"].startswith("interval")  # which stays as its text
        return labels.astype(object).astype(entry["dtype"] if restorable else "str")

    levels = [unpack(entry) for entry in rows["index"]]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return pd.DataFrame({entry["name"]: unpack(entry).array for entry in rows["columns"]}).set_axis(index)
