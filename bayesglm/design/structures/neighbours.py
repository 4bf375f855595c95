"""Which areas of a map adjoin."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from .base import Structure, as_frame, in_order, refuse_asymmetry, square, tidy


class Neighbours(Structure):
    """The areas that adjoin, for `structure=`. A group's effects then follow the BYM2 model.

    Args:
        pairs: A frame of two columns, in which an island is paired with itself; a dict of each area's neighbours; or
            a labelled matrix of 0 and 1. A pair may be listed once or twice.
    """

    def __init__(self, pairs: Any) -> None:
        if isinstance(pairs, Mapping):
            both = [(area, other) for area, others in pairs.items() for other in [area, *_listed(area, others)]]
            frame = pd.DataFrame(both, columns=["area", "neighbour"], dtype=object)
        else:
            frame = as_frame(pairs, "Neighbours takes a frame of pairs, a dict of lists or a labelled matrix")
        if frame.shape[1] != 2 or list(map(str, frame.index)) == list(map(str, frame.columns)):
            frame = _pairs_in(frame)
        first, second = (tidy(frame.iloc[:, j]) for j in (0, 1))
        second = [area if other is None else other for area, other in zip(first, second, strict=True)]
        self.labels = in_order([*first, *second], "Neighbours")
        position = {label: j for j, label in enumerate(self.labels)}
        ends = np.sort([[position[label] for label in side] for side in (first, second)], axis=0).T
        self.values = np.unique(ends[ends[:, 0] != ends[:, 1]], axis=0)
        if not len(self.values):
            raise InputError("Neighbours has no two areas that adjoin. For unrelated levels, leave out structure=.")


def _listed(area: Any, others: Any) -> list[Any]:
    if not pd.api.types.is_list_like(others):
        raise InputError(f"In Neighbours, {area!r} has {others!r} in place of a list of its neighbours.")
    return list(others)


def _pairs_in(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.shape[1] - len(frame) not in (0, 1):
        raise InputError(f"Neighbours takes two columns of pairs or a square matrix, and this has shape {frame.shape}.")
    labels, matrix = square(frame, "the neighbour matrix")
    if not np.isin(matrix, (0, 1)).all():
        raise InputError("The neighbour matrix must hold only 0 and 1. If it holds weights, pass matrix > 0.")
    refuse_asymmetry(labels, matrix != matrix.T, "The neighbour matrix")
    return pd.DataFrame(np.array(labels, object)[np.argwhere(matrix + np.eye(len(labels)))])
