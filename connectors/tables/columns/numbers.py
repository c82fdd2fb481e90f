"""Written numbers: missing words, decimal commas, grouped thousands and units typed into cells."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.core.words import MISSING_WORDS
from connectors.tables.cells import Cells, Report, TableError, distinct, quoted
from connectors.tables.column_names import tidy
from connectors.tables.columns.codes import MissingCodes
from connectors.tables.settings import TableSettings

_MISSING = MISSING_WORDS | {"mm", "?", ".", "–", "—", "nat", "n.a.", "missing", "#n/a", "#nv", "<na>", "\\n", "(null)"}
_MISSING |= {"--.-", "--.--", "---.-"}
_DIGITS = r"(?:[0-9]{1,3}(?:[ '’.,][0-9]{3})+(?:[.,][0-9]*)?|[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_QUANTITY = re.compile(
    rf"^(?P<open>\()?(?P<sign>[-+−–])?(?P<currency>[$€£¥])? ?(?P<digits>-?{_DIGITS})(?P<minus>-)?"
    r"(?: ?(?P<unit>[%°º‰$€£][A-Za-z/]{0,4}|[A-Za-zµμΩ][A-Za-z/²³]{0,7}(?:[23]|3/[a-z]{1,3})?))?\)?$"
)
MULTIPLIERS = {"K": 1e3, "k": 1e3, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12}
"""As dashboards shorten a number that has no unit."""
_PADDED = r"^[-+]?0\d+,\d$"
# What a logger or a spreadsheet writes where a number failed.
_FAILURE = re.compile(r"(?i)#.*[!?]|#{3,}|err(or)?\d*|[<>]=? ?[-\d.,]+|over(range|flow)?|ovf|\*+|invalid")
# Cells that can be read one way only.
_PROVES = {
    mark: rf"^\D{{0,3}}(?:(?:0|\d{{4,}})?[{own}]\d+|\d+[{own}](?:\d{{1,2}}|\d{{4,}})"
    rf"|\d{{1,3}}(?:[ '’{other}]\d{{3}})+[{own}]\d+|\d{{1,3}}(?:[{other}]\d{{3}}){{2,}})"
    r"(?:[eE][-+]?\d+)?(?:[^\d.,:/-]\D*)?$"
    for mark, own, other in (("point", ".", ","), ("comma", ",", "."))
}


def is_number(cell: str) -> bool:
    return len(cell) < 60 and bool(_QUANTITY.match(cell))


def is_missing(cell: str, also: Iterable[str] = ()) -> bool:
    return cell.lower() in _MISSING or cell in also


def is_failure(word: str) -> bool:
    return bool(_FAILURE.fullmatch(word))


def hundreds_beside_thousands(numbers: NDArray[np.float64]) -> int:
    """How many different numbers such as 987 stand among far smaller ones such as 1,013, read with a decimal comma."""
    size = np.abs(numbers)
    whole = size == np.floor(size)
    hundreds, marked = size[whole & (size >= 100) & (size < 999)], size[~whole & (size >= 1)]
    return len(np.unique(hundreds)) if len(hundreds) and len(marked) and 10 * marked.min() < hundreds.max() else 0


@dataclass(frozen=True, slots=True)
class Column:
    """A column's cells as numbers, NaN where they are not, and the words found in their place."""

    number: NDArray[np.float64]
    words: list[str] = field(default_factory=list)
    """The different cells that are neither missing nor bare numbers."""
    units: list[str] = field(default_factory=list)
    """For each word that is a number with something after it, that something."""
    word: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    """If there are words: each row's place among them, or -1."""

    @np.errstate(over="ignore", invalid="ignore")
    def multipliers(self, rows: NDArray[np.intp], bare: NDArray[np.intp]) -> NDArray[np.float64]:
        """For `rows` with words, beside `bare` ones: `1.05 K` beside `950` is 1050, but `293 K` beside `294` is not."""
        present, place = np.unique(self.word[rows], return_inverse=True)
        factors = np.array([MULTIPLIERS.get(self.units[at], 1.0) for at in present])[place]
        if factors.max() == 1e3 and (
            not len(bare) or np.isclose(np.median(self.number[bare]), np.median(self.number[rows[factors > 1]]), 0.1)
        ):
            return np.ones(len(rows))
        return factors

    def cells(self, rows: NDArray[np.bool_] | slice) -> pl.Series:
        return pl.Series([None, *self.words], dtype=pl.String).gather(self.word[rows] + 1)


class NumberReader:
    """Reads the columns of one table, which share their decimal mark unless they show otherwise."""

    def __init__(self, cells: Cells, names: list[str], settings: TableSettings, report: Report) -> None:
        self._cells, self._names, self._settings, self._report = cells, names, settings, report
        self._codes = MissingCodes(cells, settings, report)
        self._only_points = settings.decimal == "point" and cells.separator == ","
        self._words = _MISSING | {word.strip().lower() for word in settings.missing}
        if cells.decimal == "comma":
            report.inferred.append("decimal commas")
            report.learned["decimal"] = "comma"

    def read(self, name: str) -> Column:
        cells = self._cells.frame[name]
        if cells.dtype != pl.String or not cells.count():
            number = self._codes.blanked(name, cells.cast(pl.Float64).to_numpy())
            if self._cells.decimal == "comma":
                self._note_doubt(name, number)
            return Column(number)
        cells = cells.str.strip_chars()
        comma = self._mark(name, cells) == "comma"
        number = _plain(cells, comma).to_numpy(writable=True)
        if comma and self._groups_thousands(name, cells, number):
            comma, number = False, _plain(cells, False).to_numpy(writable=True)
        rows = np.flatnonzero(np.isnan(number))
        written, place = distinct(cells.gather(rows)) if len(rows) else ([], rows)
        words: dict[str, int] = {}
        units, values, places = [], np.full(len(written), np.nan), np.full(len(written), -1)
        for at, cell in enumerate(map(tidy, written)):
            if cell.lower() not in self._words:
                values[at], unit = _quantity(cell, comma, self._only_points)
                if unit or math.isnan(values[at]):
                    units += [unit] * (cell not in words)
                    places[at] = words.setdefault(cell, len(words))
        number[rows] = values[place]
        word = np.full(len(number) if words else 0, -1)
        if words:
            word[rows] = places[place]
        number = self._codes.blanked(name, number)
        if comma:
            self._note_doubt(name, number)
        return Column(number, list(words), units, word)

    def _note_doubt(self, name: str, number: NDArray[np.float64]) -> None:
        """Say so where only the other columns show that the comma in cells such as 4,436 is a decimal one."""
        size = np.abs(number[:1000][np.isfinite(number[:1000])])
        if self._settings.decimal or not len(size) or size.min() < 1 or size.max() >= 1000:
            return
        if (size.round(3) == size).all() and (size.round(2) != size).any():
            self._report.inferred.append(f"{quoted(name)} has three decimals (--decimal point reads them as thousands)")

    @cached_property
    def _with_commas(self) -> set[str]:
        texts = self._cells.frame[self._names].select(pl.col(pl.String).str.contains(",", literal=True).any())
        return {column.name for column in texts if column[0]}

    def _groups_thousands(self, name: str, cells: pl.Series, number: NDArray[np.float64]) -> bool:
        """Whether a column groups its thousands with commas, although the table has them for decimals."""
        if name not in self._with_commas or not (hundreds := hundreds_beside_thousands(number)) or _marks(cells):
            return False
        if hundreds > 1:
            self._report.inferred.append(f"commas group thousands in {quoted(name)}")
        elif not self._settings.decimal:  # one such number may be a code
            self._refuse_doubt(name, cells, cells.str.contains(",", literal=True))
        return hundreds > 1

    def _refuse_doubt(
        self, name: str, cells: pl.Series, doubtful: pl.Series, what: str = "decimals or thousands"
    ) -> NoReturn:
        row = doubtful.arg_max() or 0
        cause = f"{quoted(cells[row])} in column {quoted(name)} could have {what}"
        raise TableError("ambiguous", cause, int(self._cells.line[row]), "decimal", "comma point")

    def _mark(self, name: str, cells: pl.Series) -> str:
        if self._settings.decimal:
            return self._settings.decimal
        has_comma = name in self._with_commas
        if not (self._with_commas or self._cells.separator == ";" or self._cells.decimal == "comma"):
            return "point"
        if not has_comma and not cells.str.contains(".", literal=True).any():
            return "point"
        if self._cells.separator == "," and (packed := cells.str.contains(_PADDED)).any():
            self._refuse_doubt(name, cells, packed, "a decimal or two fields in one cell")
        proven = _marks(cells if has_comma else cells.head(1000)) or self._table_marks
        if len(proven) == 1:
            (mark,) = proven
            if mark == "comma":
                self._report.inferred.append("decimal commas")
                if self._table_marks == proven:
                    self._report.learned["decimal"] = mark
            return mark
        either = cells.str.contains(r"^-?[1-9]\d{0,2},\d{3}$")
        if not proven and not either.any() and self._cells.separator == ";" and cells.str.contains(r"^\d{3}$").any():
            either = cells.str.contains(r"^[1-9]\.\d{3}$")  # 987 beside 1.013
        if either.any() and not _marks(cells):
            self._refuse_doubt(name, cells, either)
        return "both" if len(proven) == 2 else "point"

    @cached_property
    def _table_marks(self) -> set[str]:
        frame = self._cells.frame
        texts = [frame[name] for name in self._names if frame[name].dtype == pl.String]
        spread = pl.concat([one.gather_every(len(one) // 500 + 1) for one in texts])
        floats = (frame[name].head(500).to_numpy() for name in self._names if frame[name].dtype != pl.String)
        return _marks(spread.str.strip_chars()) | (
            {self._cells.decimal} if any((one % 1 > 0).any() for one in floats) else set()
        )


def _marks(cells: pl.Series) -> set[str]:
    return {mark for mark, pattern in _PROVES.items() if cells.str.contains(pattern).any()}


def _plain(cells: pl.Series, comma: bool) -> pl.Series:
    """The cells that need no more than their decimal mark replaced."""
    if comma:
        cells = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _quantity(cell: str, comma: bool, only_points: bool) -> tuple[float, str]:
    """The number and the unit in a cell such as `1 234,5`, `(3.5)`, `−3.5` or `21.5 °C`. Else NaN."""
    if re.search("[０-９]", cell):
        cell = unicodedata.normalize("NFKC", cell)
    if len(cell) >= 60 or not (found := _QUANTITY.match(cell)):
        return math.nan, ""
    digits, grouping = re.sub("[ '’]", "", found["digits"]), "." if comma else ","
    if re.fullmatch(rf"-?[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+(?:[.,]\d*)?", digits):
        digits = digits.replace(grouping, "")
    try:
        value = float(digits if only_points else digits.replace(",", "."))
    except ValueError:
        return math.nan, ""
    negative = found["sign"] not in (None, "+") or found["open"] or found["minus"]
    return -abs(value) if negative else value, found["unit"] or found["currency"] or ""
