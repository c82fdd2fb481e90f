"""Records in the form that every method works on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.analysis.clustering.columns.attributes import Attribute, Category, Number
from monitor.analysis.clustering.columns.forest import Forest, forest_of
from monitor.analysis.clustering.columns.scales import Floats

Labels = NDArray[np.intp]
"""A cluster per record, counted from 0, or `NOISE`."""

NOISE = -1


@dataclass(frozen=True)
class Schema:
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    forest: Forest
    factor: tuple[int, Floats] | None = None
    """A category, and the shift of the numbers that is taken out for each of its values."""

    @staticmethod
    def of(attributes: Sequence[Attribute]) -> "Schema":
        categories = tuple(one for one in attributes if isinstance(one, Category))
        return Schema(tuple(one for one in attributes if isinstance(one, Number)), categories, forest_of(categories))

    def encode(self, frame: pl.DataFrame) -> "EncodedTable":
        x, width = np.zeros((2, len(frame), len(self.numbers)))
        for j, number in enumerate(self.numbers):
            x[:, j], width[:, j] = number.scale.cells(number.values(frame))
        blank = np.isnan(x)
        x[blank] = width[blank] = 0
        codes = np.empty((len(frame), len(self.categories)), np.int16)
        for j, category in enumerate(self.categories):
            codes[:, j] = category.codes(frame)
        table = EncodedTable(self, x, width, codes)
        return table.shifted(*self.factor, codes[:, self.factor[0]]) if self.factor else table


@dataclass(frozen=True)
class EncodedTable:
    schema: Schema
    x: Floats
    """The scaled numbers; 0 for a blank."""
    width: Floats
    """Of the interval that each number stands for; 0 for a blank."""
    codes: NDArray[np.int16]

    def __len__(self) -> int:
        return len(self.x)

    def take(self, which: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "EncodedTable":
        return EncodedTable(self.schema, self.x[which], self.width[which], self.codes[which])

    def shifted(self, category: int, shifts: Floats, codes: NDArray[np.int16]) -> "EncodedTable":
        schema = replace(self.schema, factor=(category, shifts))
        return EncodedTable(schema, self.x - shifts[codes] * self.seen, self.width, self.codes)

    @cached_property
    def seen(self) -> Floats:
        return (self.width > 0).astype(float)

    @cached_property
    def design(self) -> Floats:
        """A row for each of the numbers, and a last one of ones."""
        design = np.ones((self.x.shape[1] + 1, len(self)))
        design[:-1] = self.x.T
        return design

    @cached_property
    def blur(self) -> Floats:
        """The variance that rounding hides. Counting it keeps a run of equal values from looking infinitely dense."""
        return self.width**2 / 12

    @cached_property
    def precision_cost(self) -> Floats:
        """The nats that turn each record's density into a probability at the data's resolution."""
        return -np.log(np.where(self.width > 0, self.width, 1)).sum(axis=1)

    @cached_property
    def nodes(self) -> NDArray[np.float32]:
        """Marks the concepts and values that each record falls under."""
        marks = [path[self.codes[:, j]] for j, path in enumerate(self.schema.forest.paths)]
        return np.hstack([np.empty((len(self), 0), np.float32), *marks])

    @cached_property
    def gaps(self) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Groups of records with equally many blank numbers, and the columns of those.

        Records of one kind of device lack the same columns. Their group has one row of columns for all of them.
        """
        blank = self.width == 0
        rows = np.flatnonzero(blank.any(axis=1))
        if not len(rows):
            return []
        packed = np.packbits(blank[rows], axis=1)
        _, pattern, alike = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True, return_counts=True)
        count = blank[rows].sum(axis=1)
        shared = (alike[pattern] - 1) * count**2 > 200
        groups = [rows[pattern == one] for one in np.unique(pattern[shared])]
        found = [(group, np.flatnonzero(blank[group[0]])[None]) for group in groups]
        for many in np.unique(count[~shared]):
            group = rows[~shared & (count == many)]
            for part in np.array_split(group, min(len(group), 1 + len(group) * many**2 // 100_000)):
                found.append((part, np.nonzero(blank[part])[1].reshape(len(part), -1)))
        return found
