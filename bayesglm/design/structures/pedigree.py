"""A pedigree, and the sparse inverse of its additive relationship matrix A (Henderson 1976; Quaas 1976).

An individual's breeding value is the mean of its parents', plus a part of its own. With P holding ½ for each parent and
D the variances of those parts, A⁻¹ = (I − P)ᵀ D⁻¹ (I − P). Inbred parents leave less to chance, so D needs their
inbreeding, which is half the relationship between their own parents.
"""

from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from ...compute.arrays import Array
from ...errors import InputError, listing
from ...linalg.entries import Sparse
from .base import Structure, as_frame, in_order, tidy

UNKNOWN = {None, 0, "0", "NA", "*", "."}  # what pedigree files hold for a parent who is not known
NUMBERS_AT_ONCE = 2_000_000  # in the columns of A that are held together


class Pedigree(Structure):
    """Descent, for `structure=`. A group's effects are then breeding values, as in the animal model.

    Args:
        frame: Its first three columns are the individual and its two parents, with rows in any order. A parent who is
            not known is missing or 0. One who has no row is a founder.
    """

    def __init__(self, frame: Any) -> None:
        frame = as_frame(frame, "Pedigree takes a frame of the individual and its two parents")
        if frame.shape[1] < 3:
            raise InputError(f"Pedigree needs the individual and its two parents, and has only {listing(frame)}.")
        individuals, *sides = (tidy(frame.iloc[:, j]) for j in range(3))
        unknown = UNKNOWN - set(individuals) | {None}
        parents_of: dict[Any, list[Any]] = {}
        for individual, *parents in zip(individuals, *sides, strict=True):
            known = [parent for parent in parents if parent not in unknown]
            if parents_of.setdefault(individual, known) != known:
                raise InputError(f"The Pedigree has {individual!r} twice, with different parents.")
        self.labels = in_order([*parents_of, *(parent for own in parents_of.values() for parent in own)], "Pedigree")
        position = {label: j for j, label in enumerate(self.labels)}
        self.values = np.full((len(self.labels), 2), -1)
        for individual, known in parents_of.items():
            self.values[position[individual], : len(known)] = [position[parent] for parent in known]
        self._generations()

    def _generations(self) -> list[Array]:
        """The founders, then those whose parents are all founders, and so on."""
        sorter = TopologicalSorter(
            {j: [p for p in parents if p >= 0] for j, parents in enumerate(self.values.tolist())}
        )
        try:
            sorter.prepare()
        except CycleError as error:
            line = [self.labels[j] for j in error.args[1]]
            raise InputError(
                f"In the Pedigree, {line[0]!r} is its own ancestor, by the line {listing(line, 10)}."
            ) from None
        generations = []
        while sorter.is_active():
            generations.append(np.array(sorter.get_ready()))
            sorter.done(*generations[-1].tolist())
        return generations

    @cached_property
    def _from_parents(self) -> Sparse:
        """P."""
        from scipy import sparse

        children, sides = np.nonzero(self.values >= 0)
        shape = len(self.labels), len(self.labels)
        return sparse.csr_array((np.full(len(children), 0.5), (children, self.values[children, sides])), shape)

    @cached_property
    def _variances(self) -> tuple[Array, Array]:
        """The diagonals of A and of D, a generation at a time."""
        (whole, own), generations = np.ones((2, len(self.labels))), self._generations()
        for number, members in enumerate(generations):
            own[members] = 1 - self._from_parents[members] @ whole / 2
            with_both = members[(self.values[members] >= 0).all(axis=1)]
            whole[with_both] += self._relationships(self.values[with_both], generations[:number], own) / 2
        return whole, own

    def _relationships(self, pairs: Array, generations: list[Array], own: Array) -> Array:
        """A between pairs who are in these generations, by one pass up them and one down (Colleau 2002)."""
        from scipy import sparse

        if len(np.unique(pairs[:, 0])) > len(np.unique(pairs[:, 1])):
            pairs = pairs[:, ::-1]
        sires, column = np.unique(pairs[:, 0], return_inverse=True)
        to_parents = sparse.csr_array(self._from_parents.T)
        ups, downs = ([matrix[members] for members in generations] for matrix in (to_parents, self._from_parents))
        result, width = np.zeros(len(pairs)), max(NUMBERS_AT_ONCE // len(own), 1)
        for first in range(0, len(sires), width):
            A = 1.0 * (np.arange(len(own))[:, None] == sires[first : first + width])
            for members, up in zip(generations[::-1], ups[::-1], strict=True):
                A[members] += up @ A
            A *= own[:, None]
            for members, down in zip(generations, downs, strict=True):
                A[members] += down @ A
            theirs = (first <= column) & (column < first + width)
            result[theirs] = A[pairs[theirs, 1], column[theirs] - first]
        return result

    @property
    def inbreeding(self) -> dict[Any, float]:
        """Each individual's coefficient."""
        return dict(zip(self.labels, (self._variances[0] - 1).tolist(), strict=True))

    @property
    def precision(self) -> Sparse:
        from scipy import sparse

        own_parts = sparse.eye_array(len(self.labels)) - self._from_parents
        return own_parts.T @ sparse.diags_array(1 / self._variances[1]) @ own_parts
