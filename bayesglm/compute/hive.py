"""Columns that are stored in the names of folders, as in `year=2020/`. Dask reads them all as categories."""

from typing import Any

import pandas as pd


def with_written_types(data: Any) -> Any:
    """The Dask frame with such columns as numbers or booleans again, so that a year is not fitted as a factor."""
    categorical = [name for name, dtype in data.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
    in_folders = _in_folders(data) - _made_categorical(data) if categorical else set()
    written = {name: _written_type(data.dtypes[name].categories) for name in categorical if name in in_folders}
    dtypes = {name: dtype for name, dtype in written.items() if dtype}
    return data.map_partitions(_converted, dtypes, meta=_converted(data._meta, dtypes)) if dtypes else data


def _in_folders(data: Any) -> set[str]:
    """Without those that the files record as text or categories."""
    from dask.dataframe.dask_expr.io.parquet import ReadParquet

    names = set()
    for read in data.expr.find_operations(ReadParquet):
        dataset = read._dataset_info
        recorded = (dataset["schema"].pandas_metadata or {}).get("columns", [])
        labels = {c["name"] for c in recorded if c["pandas_type"] in ("categorical", "unicode", "object")}
        # With filesystem="arrow" the folders' names are not listed, but no other numbers are read as categories.
        unlisted = read._meta.select_dtypes("category") if isinstance(read._meta, pd.DataFrame) else [read._meta.name]
        names |= set(dataset.get("partition_names", unlisted)) - labels - set(read.operand("categories") or ())
    return names


def _made_categorical(data: Any) -> set[str]:
    """The columns whose type the user has set since reading them."""
    from dask.dataframe.dask_expr._categorical import Categorize
    from dask.dataframe.dask_expr._expr import AsType

    names = set()
    for step in data.expr.find_operations((AsType, Categorize)):
        chosen = step.operand("dtypes" if isinstance(step, AsType) else "categories")
        names |= set(chosen if isinstance(chosen, dict) else step.columns)
    return names


def _written_type(categories: pd.Index) -> str | None:
    """Arrow recognises only 32-bit integers in a folder's name, and leaves other values as text."""
    if categories.dtype.kind == "i":
        return "Int64"
    if categories.empty:
        return None
    texts = categories.astype("str")
    if texts.str.lower().isin(["true", "false"]).all():
        return "boolean"
    if texts.str.fullmatch(r"-?(0|[1-9]\d{0,17})").all():
        return "Int64"
    return "float64" if texts.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]?\d+)?").all() else None


def _converted(part: pd.DataFrame, dtypes: dict[str, str]) -> pd.DataFrame:
    part = part.copy(deep=False)
    for name, dtype in dtypes.items():
        read: Any = {"Int64": int, "float64": float, "boolean": lambda text: str(text).lower() == "true"}[dtype]
        codes, values = pd.factorize(part[name])  # It may be Arrow's kind of categorical, whatever Dask says.
        part[name] = pd.array(list(map(read, values)), dtype).take(codes, allow_fill=True)
    return part
