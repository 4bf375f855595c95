"""The saved file: a NetCDF-4 tree with a JSON description of the model. docs/file_format.md gives the format."""

import json
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..errors import InputError, listing, warn
from . import format1, format2, labels
from .disk import PathLike, is_intact, is_sealed, read_whole, seal_for, write_atomically
from .frames import pack_frame, pack_index, unpack_frame, unpack_index

FORMAT = 3
MAGIC = b"\x89HDF\r\n\x1a\n"
NO_ROWS = "This fit was saved without its rows (data=False, or Dask), and this needs them. Pass data where it is taken."


@dataclass(frozen=True)
class Saved:
    idata: xr.DataTree
    model: dict[str, Any]  # what JSON can hold
    arrays: dict[str, Array]
    frame: pd.DataFrame | None


def write(path: PathLike, saved: Saved) -> None:
    groups = {node.path: node.to_dataset(inherit=False) for node in saved.idata.subtree}
    arrays, rows = dict(saved.arrays), None
    if saved.frame is None:
        groups = {name: group for name, group in groups.items() if "row" not in group.dims}
    else:
        rows = pack_frame(saved.frame, arrays)
    coords = _set_aside_coords(groups, arrays)
    writer = labels.Writer()
    description = json.dumps(writer.plain(saved.model | {"rows": rows, "coords": coords}))

    dims = {name: [f"{name}_axis{axis}" for axis in range(values.ndim)] for name, values in arrays.items()}
    groups["/bayesglm"] = xr.Dataset({name: (dims[name], values) for name, values in arrays.items()})
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {**saved.idata.attrs, "bayesglm_format": FORMAT, "bayesglm_model": description}
    # Under a Dask client xarray would lock the buffer on the cluster, which fails: a buffer has no name.
    with sys.modules["dask"].config.set(scheduler="synchronous") if "dask" in sys.modules else nullcontext():
        content = tree.to_netcdf(engine="h5netcdf")
    write_atomically(path, content, seal_for(content))
    if writer.as_text:
        warn(f"A file cannot hold objects of your own classes, so {listing(writer.as_text)} will come back as text.")


def _set_aside_coords(groups: dict[str, xr.Dataset], arrays: dict[str, Array]) -> list[dict[str, Any]]:
    """Describe the coordinates that NetCDF cannot hold, and leave their text in `groups` for other readers."""
    entries: list[dict[str, Any]] = []
    for path, group in groups.items():
        for dim, index in group.indexes.items():
            if not _netcdf_holds(index):
                packed = pack_index(index, f"coordinate{len(entries)}", arrays)
                entries.append({"group": path, "dim": dim, "labels": packed})
                texts = [str(label) if str(label).isprintable() else ascii(label) for label in index]
                groups[path] = groups[path].assign_coords({dim: texts})
    return entries


def _netcdf_holds(index: pd.Index) -> bool:
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "biuf":
        return True
    return all(isinstance(label, str) and label.isprintable() for label in index)


def read(path: PathLike) -> Saved:
    tree, version = _checked_tree(Path(path).expanduser())
    description = tree.attrs.pop("bayesglm_model")
    arrays = {str(name): values.to_numpy() for name, values in tree["bayesglm"].data_vars.items()}
    del tree["bayesglm"]
    if version == 1:
        model = format2.upgraded(format1.upgraded(json.loads(description)), arrays)
        tree["posterior"] = format1.with_distinct_levels(tree["posterior"].to_dataset(), model)
        return Saved(tree, model, arrays, model["rows"] and format1.unpack_frame(model["rows"], arrays))
    model = json.loads(description, object_hook=labels.restored)
    if version == 2:
        model = format2.upgraded(model, arrays)
    groups = {node.path: node.to_dataset(inherit=False) for node in tree.subtree}
    for entry in model["coords"]:
        path, index = entry["group"], unpack_index(entry["labels"], arrays)
        groups[path] = groups[path].assign_coords({entry["dim"]: index})
    return Saved(xr.DataTree.from_dict(groups), model, arrays, model["rows"] and unpack_frame(model["rows"], arrays))


def _checked_tree(path: Path) -> tuple[xr.DataTree, int]:
    """The file's content and its format. The checksum comes first, since HDF5 can hang on a damaged file."""
    name, content = repr(str(path)), read_whole(path)
    sealed = is_sealed(content)
    if sealed and not is_intact(content):
        raise InputError(f"{name} is damaged: its checksum shows that it has changed since it was saved.")
    if not MAGIC.startswith(content[: len(MAGIC)]):
        raise InputError(f"{name} is not a bayesglm fit: it is not a NetCDF-4 file.")
    del content
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{name} is truncated or damaged: {error}") from error
    version = tree.attrs.pop("bayesglm_format", None)
    if not isinstance(version, int | np.integer):
        raise InputError(f"{name} is a NetCDF file, but not a bayesglm fit: fit.save() did not write it.")
    if version > FORMAT:
        raise InputError(
            f"{name} has the newer format version {version}, and this bayesglm reads up to {FORMAT}. Upgrade it."
        )
    if version != 1 and not sealed:
        raise InputError(f"{name} is truncated or damaged, or another program has changed it: its checksum is missing.")
    return tree, int(version)
