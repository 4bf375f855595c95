"""Reading a file of format 1, which listed a regression's priors under keys of their own, and not term by term."""

from typing import Any

import pandas as pd
import xarray as xr

from ..compute.arrays import Array
from ..design.groups import joined_labels


def upgraded(model: dict[str, Any]) -> dict[str, Any]:
    """The description of the model as format 2 has it. A classifier's is the same in both."""
    if model["kind"] != "glm":
        return model
    common = {name: {"array": name} for name in ("default", "unit", "to_beta", "from_beta")}
    groups = [
        {
            "kind": "group",
            "position": position,
            "sd_priors": [{"prior": prior} for prior in group["sds"]],
            "cor_prior": {"prior": group["cor"]},
            "unit": group["unit"],
        }
        for position, group in enumerate(model["prior_groups"])
    ]
    return model | {
        "common": common | {"column_priors": [{"prior": p} for p in model["priors"]], "centred": model["centred"]},
        "extras": [{"prior": {"prior": model["prior_aux"]}}] if model["prior_aux"] else [],
        "penalised": groups,
    }


def with_distinct_levels(posterior: xr.Dataset, model: dict[str, Any]) -> xr.Dataset:
    """Format 1 joined the labels of a group such as `a:b` without quotes, so two levels could get the same one."""
    repeating = {dim: index.tolist() for dim, index in posterior.indexes.items() if index.has_duplicates}
    for levels in model["levels"]:
        unquoted = [":".join(map(str, level)) for level in levels]
        if dim := next((dim for dim, labels in repeating.items() if labels == unquoted), None):
            posterior = posterior.assign_coords({dim: joined_labels(levels)})
            del repeating[dim]
    return posterior


def unpack_frame(rows: dict[str, Any], arrays: dict[str, Array]) -> pd.DataFrame:
    """Labels were saved as JSON has them, or else as their text, beside the name of their dtype."""

    def unpack(entry: dict[str, Any]) -> pd.Index:
        values = arrays[entry["array"]]
        if "levels" not in entry:
            return pd.Index(values, name=entry["name"])
        levels = pd.Index([tuple(v) if isinstance(v, list) else v for v in entry["levels"]], tupleize_cols=False)
        labels = pd.Index(pd.Categorical.from_codes(values, levels), name=entry["name"])
        if entry["dtype"] == "category":
            return labels
        try:
            return labels.astype(object).astype(entry["dtype"])
        except (TypeError, ValueError, NotImplementedError):  # Not every dtype can be rebuilt from text.
            return labels.astype(levels.dtype)

    levels = [unpack(entry) for entry in rows["index"]]
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    return pd.DataFrame({entry["name"]: unpack(entry).array for entry in rows["columns"]}).set_axis(index)
