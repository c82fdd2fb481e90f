"""What each column is: its attribute type, and whether it is coded as a number, as a category, or not at all."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.quantities import names_direction
from monitor.analysis.clustering.columns.hierarchy import Hierarchy, fold, path_hierarchy
from monitor.analysis.clustering.columns.scales import Floats, Scale, fit_scale, opening, pile_edges
from monitor.config.clustering import AttributeType, ColumnSettings

MAX_COLUMNS = 200
MAX_CATEGORIES = 200
IDENTIFIER = "an identifier"
_OTHER = "(other)"
_LARGEST = 1e100
_SECTORS = 12
_OFTEN_BLANK = 0.25

_IDENTIFIER = re.compile(r"(^|[^a-z])(id|uuid|serial|unnamed)([^a-z]|$)|^(index|row|no|nr|#|)$", re.IGNORECASE)
_CODE = re.compile(r"(^|[^a-z])(id|code|zip|postcode)$|^(station|device|sensor|site|node)$", re.IGNORECASE)
_PERIODS = (
    (names_direction, 360),
    (re.compile(r"(?i)hour|hour.of.day").fullmatch, 24),
    (re.compile(r"(?i)weekday|day.of.week").fullmatch, 7),
    (re.compile(r"(?i)month").fullmatch, 12),
)
_RANKS = (
    ("none", "very low", "low", "medium", "moderate", "high", "very high", "critical"),
    ("tiny", "small", "medium", "large", "huge"),
    ("very poor", "poor", "bad", "fair", "good", "very good", "excellent"),
    ("never", "rarely", "sometimes", "often", "always"),
    ("cold", "cool", "mild", "warm", "hot"),
)


@dataclass(frozen=True)
class Number:
    """A column coded by a density. A cyclical one is cut open at `cut`."""

    name: str
    type: AttributeType
    scale: Scale
    period: float | None = None
    cut: float = 0.0

    def values(self, frame: pl.DataFrame) -> Floats:
        return _unrolled(numbers(frame[self.name]), self.period, self.cut)


@dataclass(frozen=True)
class Category:
    """A column coded by frequencies: of its texts, of the bins between `edges`, or of its being blank."""

    name: str
    type: AttributeType
    labels: tuple[str, ...]
    concepts: tuple[tuple[str, ...], ...]
    """Those above each label, broadest first."""
    edges: Floats | None = None
    period: float | None = None
    of_blanks: bool = False

    def codes(self, frame: pl.DataFrame) -> NDArray[np.intp]:
        """Positions in `labels`; -1 for a blank."""
        column = frame[self.name]
        if self.of_blanks:
            return column.is_null().to_numpy().astype(np.intp)
        if self.edges is not None:
            values = _unrolled(numbers(column), self.period, 0.0)
            return np.where(np.isnan(values), -1, np.searchsorted(self.edges, values, side="right"))
        codes = texts(column).cast(pl.Enum(self.labels), strict=False).to_physical().cast(pl.Int64)
        unknown = len(self.labels) - 1 if self.labels[-1] == _OTHER else -1
        return np.where(column.is_null().to_numpy(), -1, codes.fill_null(unknown).to_numpy())


Attribute = Number | Category


def numbers(column: pl.Series) -> Floats:
    """Held within a range in which neither squares nor quotients overflow."""
    values = np.clip(column.cast(pl.Float64).to_numpy(), -_LARGEST, _LARGEST)
    return np.where(np.abs(values) < 1 / _LARGEST, 0.0, values)


def bounded(frame: pl.DataFrame) -> pl.DataFrame:
    """With its floats held as `numbers` holds them, for the libraries that take them as they are."""
    floats = (column for column in frame if column.dtype.is_float())
    return frame.with_columns(pl.Series(column.name, numbers(column), nan_to_null=True) for column in floats)


def texts(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def plain(value: object) -> str:
    """A cell as people write it."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return str(value)


def _unrolled(values: Floats, period: float | None, cut: float) -> Floats:
    return values if period is None else (values - cut) % period + cut


def infer_attributes(
    frame: pl.DataFrame, given: Mapping[str, ColumnSettings], hierarchies: Mapping[str, Hierarchy]
) -> tuple[list[Attribute], dict[str, str]]:
    """The attributes, in an order that depends on their content alone, and why the other columns are set aside."""
    attributes: list[Attribute] = []
    aside: dict[str, str] = {}
    originals: dict[bytes, str] = {}
    blanks: dict[bytes, str] = {}
    ranks = {column.name: _ranks(column) for column in frame}
    for name in sorted(
        ranks,
        key=lambda name: (frame[name].null_count(), not frame[name].dtype.is_numeric(), ranks[name].tobytes(), name),
    ):
        column, known = frame[name], frame[name].drop_nulls()
        told = name in given or name in hierarchies
        distinct = known.n_unique()
        if not told and (reason := _no_attribute(known, distinct)):
            aside[name] = reason
            continue
        if not told and distinct >= 10:
            original = originals.setdefault(_pattern(ranks[name]), name)
            if original != name and not known.is_sorted():
                aside[name] = f"a copy of {original}"
                continue
        often_blank = _OFTEN_BLANK <= column.null_count() / len(column) < 1
        if distinct > 1:
            attributes.append(_attribute(known, given.get(name), hierarchies.get(name)))
        elif not often_blank:
            aside[name] = "constant" if distinct else "blank"
        # Columns that are blank in the same records say so once, or they would seem to confirm each other.
        if often_blank and blanks.setdefault(column.is_null().to_numpy().tobytes(), name) == name:
            attributes.append(Category(name, "nominal", ("present", "blank"), ((), ()), of_blanks=True))
        elif often_blank and distinct == 1:
            aside[name] = f"a copy of {blanks[column.is_null().to_numpy().tobytes()]}"
    return attributes, aside


def _ranks(column: pl.Series) -> NDArray[np.uint32]:
    return (column if column.dtype.is_numeric() else texts(column)).rank("dense").fill_null(0).to_numpy()


def _pattern(ranks: NDArray[np.uint32]) -> bytes:
    """Equal for columns that say the same: in the same order or, where values recur often, in any words."""
    _, first, inverse, count = np.unique(ranks, return_index=True, return_inverse=True, return_counts=True)
    # Blanks and one commonest value, such as 0, recur in unrelated columns too.
    others = np.sort(count[int(ranks.min() == 0) :])[:-1]
    return (np.where(ranks > 0, first[inverse], -1) if others.sum() > 5 * len(others) else ranks).tobytes()


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def _no_attribute(known: pl.Series, distinct: int) -> str | None:
    if known.dtype.is_temporal():
        return "a time"
    named = _IDENTIFIER.search(_spaced(known.name)) is not None
    if known.dtype.is_numeric():
        if distinct < max(3, 0.95 * len(known)) or (known.cast(pl.Float64) % 1 != 0).any():
            return None
        values = numbers(known)
        return IDENTIFIER if named or (distinct >= 12 and np.ptp(values) == distinct - 1) else None
    unique = distinct > 2 and distinct > len(known) * (0.5 if len(known) >= 40 else 0.9)
    return IDENTIFIER if unique else None


def _attribute(known: pl.Series, given: ColumnSettings | None, hierarchy: Hierarchy | None) -> Attribute:
    given = given or (ColumnSettings(type="nominal") if hierarchy else _infer_type(known))
    if given.type == "asymmetric":
        return _presence(known)
    if given.type == "nominal" or (given.type == "ordinal" and (given.order or not known.dtype.is_numeric())):
        return _words(known, given, hierarchy)
    if not known.dtype.is_numeric() and known.dtype != pl.Boolean:
        raise InputError(f"column {known.name!r} cannot be {given.type}: it holds text such as {known[0]!r}")
    values = numbers(known)
    if given.type == "cyclical":
        period = given.period or _period(known)
        if period is None:
            raise InputError(f"cyclical column {known.name!r} needs its period, as in --type {known.name}=cyclical:360")
        cut = opening(values, period)
        if cut is None or np.ptp(_unrolled(values, period, cut)) == 0:
            edges = np.arange(1, _SECTORS) * period / _SECTORS
            return _bins(known.name, "cyclical", values % period, edges, period)
        return Number(known.name, "cyclical", fit_scale(_unrolled(values, period, cut)), period, cut)
    if given.type == "ordinal":
        levels = np.unique(values)
        starts = levels if len(levels) <= 16 else np.unique(np.quantile(values, np.arange(16) / 16, method="lower"))
        return _bins(known.name, "ordinal", values, starts[1:])
    if (piles := pile_edges(values)) is not None:
        return _bins(known.name, given.type, values, piles)
    return Number(known.name, given.type, fit_scale(values))


def _infer_type(known: pl.Series) -> ColumnSettings:
    if not known.dtype.is_numeric() and known.dtype != pl.Boolean:
        words = {fold(word): word for word in texts(known).unique().sort()}
        for ranks in _RANKS:
            if 2 < len(words) == known.n_unique() and words.keys() <= set(ranks):
                return ColumnSettings(type="ordinal", order=tuple(words[rank] for rank in ranks if rank in words))
        return ColumnSettings(type="nominal")
    values = numbers(known)
    if np.isin(values, (0, 1)).all():
        return ColumnSettings(type="asymmetric" if values.mean() < 0.2 else "nominal")
    if _CODE.search(_spaced(known.name)) and (values % 1 == 0).all():
        return ColumnSettings(type="nominal")
    if _period(known):
        return ColumnSettings(type="cyclical")
    return ColumnSettings(type="ratio" if values.min() >= 0 else "interval")


def _period(known: pl.Series) -> float | None:
    values = numbers(known)
    for is_named, period in _PERIODS:
        if is_named(known.name) and values.min() >= 0 and period / 2 < values.max() <= period:
            return period
    return None


def _presence(known: pl.Series) -> Category:
    counts = texts(known).rename("value").value_counts().sort("count", "value", descending=[True, False])
    if len(counts) > 2:
        raise InputError(f"column {known.name!r} cannot be asymmetric: it has {len(counts)} values, not two")
    absent_first = sorted(counts["value"], key=lambda label: fold(label) not in ("0", "false", "no", "off"))
    return Category(known.name, "asymmetric", tuple(absent_first), ((), ()))


def _words(known: pl.Series, given: ColumnSettings, hierarchy: Hierarchy | None) -> Category:
    counts = texts(known).rename("value").value_counts().sort("count", "value", descending=[True, False])
    labels = counts["value"].to_list()
    if given.type == "ordinal":
        order = tuple(dict.fromkeys(given.order))
        if unplaced := [label for label in labels if label not in order]:
            example = f"--type {known.name}=ordinal:low,medium,high"
            raise InputError(f"ordinal column {known.name!r} needs {unplaced[0]!r} in its order, as in {example}")
        return Category(known.name, "ordinal", order, _runs(order, order))
    if len(labels) > MAX_CATEGORIES:
        labels = [*(label for label in labels[:MAX_CATEGORIES] if label != _OTHER), _OTHER]
    if hierarchy is None:
        hierarchy = path_hierarchy(labels) if sum("/" in label for label in labels) > len(labels) / 2 else {}
    folded = {fold(value): concepts for value, concepts in hierarchy.items()}
    concepts = tuple(hierarchy.get(label, folded.get(fold(label), ())) for label in labels)
    return Category(known.name, "nominal", tuple(labels), concepts)


def _bins(name: str, type: AttributeType, values: Floats, edges: Floats, period: float | None = None) -> Category:
    codes = np.searchsorted(edges, values, side="right")
    bounds = np.r_[values.min(), edges]
    held = [values[codes == i] if (codes == i).any() else bounds[i : i + 1] for i in range(len(bounds))]
    lows, highs = [plain(part.min()) for part in held], [plain(part.max()) for part in held]
    labels = tuple(low if low == high else f"{low} to {high}" for low, high in zip(lows, highs, strict=True))
    return Category(name, type, labels, _runs(lows, highs), edges, period)


def _runs(lows: Sequence[str], highs: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    """Concepts for ordered values: each half of them, each half of a half, and so on."""
    if len(lows) <= 3:
        return ((),) * len(lows)
    half = len(lows) // 2
    return tuple(
        (f"{lows[part][0]} to {highs[part][-1]}", *narrower)
        for part in (slice(half), slice(half, None))
        for narrower in _runs(lows[part], highs[part])
    )
