"""Completed data sets in a saved file. Its frame is one of them, and each column's imputed values are two arrays."""

from typing import Any

import pandas as pd

from ..compute.arrays import Array
from ..design.completions import Completions


def describe_completions(completions: Completions, arrays: dict[str, Array]) -> dict[str, Any]:
    for j, name in enumerate(completions.rows):
        arrays[f"imputed_rows{j}"], arrays[f"imputed_values{j}"] = completions.rows[name], completions.values[name]
    return {"columns": list(completions.rows), "count": completions.count}


def read_completions(saved: dict[str, Any], arrays: dict[str, Array], frame: pd.DataFrame) -> Completions:
    rows = {name: arrays[f"imputed_rows{j}"] for j, name in enumerate(saved["columns"])}
    values = {name: arrays[f"imputed_values{j}"] for j, name in enumerate(saved["columns"])}
    return Completions(frame, rows, values, saved["count"])
