"""Saying what sets each cluster apart, in the table's own columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import polars as pl

from monitor.analysis.clustering.columns.attributes import Attribute, Category, Number, plain
from monitor.analysis.clustering.columns.encoded import EncodedTable, Schema
from monitor.analysis.clustering.columns.scales import Floats

_LEAST_BITS = 0.1
_IN_A_SENTENCE = 4
_FIXED = 0.9


@dataclass(frozen=True)
class Trait:
    column: str
    text: str
    """Such as `12 to 15` or `green (92%)`."""
    overall: str
    """The same for the whole table."""
    bits: float
    """Saved on each member."""


class TraitFinder:
    """Compares groups of records with a sample of the whole table."""

    def __init__(
        self,
        attributes: Sequence[Attribute],
        sample: pl.DataFrame,
        switches: Collection[str] = (),
        relative: Collection[str] = (),
    ) -> None:
        """`relative` names the columns that hold differences from a station's usual value."""
        self.switches, self.relative = switches, relative
        self.schema = Schema.of(attributes)
        self.whole = self.schema.encode(sample)
        self.usual = _moments(self.whole)
        self.usual_ranges = [_range(number, sample, number.name in relative) for number in self.schema.numbers]

    def traits(self, members: pl.DataFrame) -> list[Trait]:
        """The attributes and concepts that are specific to `members`, those that save most first.

        Before all come the switches that nearly all members have in one position.
        """
        table = self.schema.encode(members)
        found = self._numbers(table, members)
        found += [self._concept(j, category, table) for j, category in enumerate(self.schema.categories)]
        least = max(_LEAST_BITS, min(np.log2(len(table) + 1) / len(table), 0.5))
        fixed = {
            name for name in self.switches if members[name].unique_counts().to_numpy().max() >= _FIXED * len(members)
        }
        telling = [one for one in found if one.bits > (_LEAST_BITS / 2 if one.column in fixed else least)]
        return sorted(telling, key=lambda one: (one.column not in fixed, -round(one.bits, 6)))

    def _numbers(self, table: EncodedTable, members: pl.DataFrame) -> list[Trait]:
        (count, mean, variance), (known, usual, spread) = _moments(table), self.usual
        variance += spread / (count + 1) ** 2  # a few records say little about a spread
        bits = (np.log(spread / variance) + (variance + (mean - usual) ** 2) / spread - 1) / 2 / np.log(2)
        traits = []
        for j in np.flatnonzero((count > 0) & (known > 0) & (bits > _LEAST_BITS / 2)):
            number = self.schema.numbers[j]
            signed = number.name in self.relative
            text = _range(number, members, signed) + " from usual" * signed
            traits.append(Trait(number.name, text, self.usual_ranges[j], float(bits[j])))
        return traits

    def _concept(self, j: int, category: Category, table: EncodedTable) -> Trait:
        path, forest = self.schema.forest.paths[j], self.schema.forest
        own, usual = _shares(table, j), np.clip(_shares(self.whole, j), 1e-4, 1 - 1e-4)
        bits = sum(p * np.log2(np.maximum(p, 1e-9) / q) for p, q in ((own, usual), (1 - own, 1 - usual)))
        bits = np.where(own > usual, bits, 0)
        if category.type == "asymmetric":
            bits[path[0] > 0] = 0  # an absence characterises nothing
        # Of concepts that say the same, the narrowest, which is numbered last.
        node = int(np.lexsort((-np.arange(len(bits)), -np.round(bits, 9)))[0])
        name = forest.names[int(np.flatnonzero(forest.attribute == j)[node])]
        name += " from usual" * (category.name in self.relative)
        return Trait(category.name, f"{name} ({own[node]:.0%})", f"{usual[node]:.0%}", float(bits[node]))


def sentence(traits: Sequence[Trait], switches: Collection[str], context: Collection[str]) -> str:
    """The switches that lead `traits`, a few more, and any of the `context`, such as the weekday, that says much."""
    leading = len(list(takewhile(lambda one: one.column in switches, traits)))
    count = max(_IN_A_SENTENCE, min(leading, 2 * _IN_A_SENTENCE) + 2)
    shown = [one for at, one in enumerate(traits) if at < count or (one.column in context and one.bits > 0.4)]
    return "; ".join(f"{one.column} {one.text}" for one in shown) or "like the table as a whole"


def _moments(table: EncodedTable) -> tuple[Floats, Floats, Floats]:
    """Each number's count, mean and variance."""
    count = table.seen.sum(axis=0)
    mean = table.x.sum(axis=0) / np.maximum(count, 1)
    squares = ((table.x - mean) ** 2 * table.seen + table.blur).sum(axis=0)
    return count, mean, np.where(count > 0, squares / np.maximum(count, 1), 1)


def _shares(table: EncodedTable, j: int) -> Floats:
    path, codes = table.schema.forest.paths[j], table.codes[:, j]
    counts = np.bincount(codes[codes >= 0], minlength=len(path))
    return counts @ path / max(counts.sum(), 1)


def _range(number: Number, frame: pl.DataFrame, signed: bool) -> str:
    """Where the middle 80% lie."""
    values = np.sort(number.values(frame))
    values = values[~np.isnan(values)]
    if not len(values):
        return ""
    ends = (values[round(share * (len(values) - 1))] for share in (0.1, 0.9))
    low, high = (
        "+" * bool(signed and end > 0) + plain(float(end % number.period if number.period else end)) for end in ends
    )
    return low if low == high else f"{low} to {high}"
