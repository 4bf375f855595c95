"""The result of `fit.check()`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

CAVEAT = "A passed check says that the computation is right, not that the model fits the data."


@dataclass(frozen=True)
class Row:
    value: float
    tolerance: float
    status: str
    note: str


def compared(value: float, tolerance: float, note: str) -> Row:
    """NaN fails."""
    return Row(float(value), float(tolerance), "passed" if value <= tolerance else "failed", note)


def not_applicable(reason: str) -> Row:
    return Row(np.nan, np.nan, "not applicable", reason)


class Check:
    """`table` has a row for each comparison; `coefficients` sets the posterior beside the classical fit."""

    def __init__(self, rows: dict[str, Row], coefficients: pd.DataFrame, footnote: str = "") -> None:
        self.table = pd.DataFrame(rows.values(), pd.Index(rows, name="check"))
        self.coefficients = coefficients
        self._caveats = [footnote, CAVEAT] if footnote else [CAVEAT]

    @property
    def passed(self) -> bool:
        return not (self.table["status"] == "failed").any()

    def __bool__(self) -> bool:
        return self.passed

    @property
    def _verdict(self) -> str:
        failed = self.table.index[self.table["status"] == "failed"]
        return "Check passed." if self.passed else f"Check FAILED: {', '.join(failed)}."

    def __repr__(self) -> str:
        lines = [self._verdict]
        for name, (value, tolerance, status, note) in self.table.iterrows():
            numbers = "" if np.isnan(tolerance) else f"{value:.2g} (limit {tolerance:.2g}): "
            lines.append(f"  {name:<16} {status:<15} {numbers}{note}")
        return "\n".join([*lines, "", self.coefficients.to_string(float_format="{:.4g}".format), "", *self._caveats])

    def _repr_html_(self) -> str:
        tables = (frame.to_html(float_format="{:.4g}".format, na_rep="") for frame in (self.table, self.coefficients))
        body = f"<p><b>{self._verdict}</b> {' '.join(self._caveats)}</p>{''.join(tables)}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
