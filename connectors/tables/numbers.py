"""Written numbers: missing words, decimal commas, grouped thousands and units typed into cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.payloads.values import MISSING_WORDS
from connectors.tables.cells import Cells, Report, TableError, distinct, quoted
from connectors.tables.settings import TableSettings

_MISSING_CODES = (-999.0, -9999.0)
_MISSING = MISSING_WORDS | {"mm", "?", ".", "–", "—", "nat", "n.a.", "missing", "#n/a", "#nv", "<na>", "\\n", "(null)"}
_DIGITS = r"(?:[0-9]{1,3}(?:[ '’.,][0-9]{3})+(?:[.,][0-9]*)?|[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_QUANTITY = (
    rf"^(?P<open>\()?(?P<sign>[-+−–])?(?P<currency>[$€£¥])? ?(?P<digits>-?{_DIGITS})(?P<minus>-)?"
    r"(?: ?(?P<unit>[%°º‰$€£][A-Za-z/]{0,4}|[A-Za-zµμΩ][A-Za-z/²³]{0,7}(?:[23]|3/[a-z]{1,3})?))?\)?$"
)
_QUANTITY_RE = re.compile(_QUANTITY)
# Cells that can be read one way only, and those that can be read both ways.
_PROVES = {
    mark: rf"^\D{{0,3}}(?:(?:0|\d{{4,}})?[{own}]\d+|\d+[{own}](?:\d{{1,2}}|\d{{4,}})"
    rf"|\d{{1,3}}(?:[ '’{other}]\d{{3}})+[{own}]\d+|\d{{1,3}}(?:[{other}]\d{{3}}){{2,}})(?:[eE][-+]?\d+)?(?:[^\d.,:/-]\D*)?$"
    for mark, own, other in (("point", ".", ","), ("comma", ",", "."))
}
_EITHER = r"^-?[1-9]\d{0,2}[%s]\d{3}$"


def is_number(cell: str) -> bool:
    return len(cell) < 60 and bool(_QUANTITY_RE.match(cell))


def is_missing(cell: str, also: Iterable[str] = ()) -> bool:
    return cell.lower() in _MISSING or cell in also


@dataclass(frozen=True, slots=True)
class Column:
    """A column's cells as numbers, NaN where they are not, and the words found in their place."""

    number: NDArray[np.float64]
    text: pl.Series | None = None
    """The cells that are neither missing nor bare numbers; null elsewhere. None if there are none."""
    unit: pl.Series | None = None
    """What follows the number, in cells that have both."""


class NumberReader:
    """Reads the columns of one table, which share their decimal mark unless they show otherwise."""

    def __init__(self, cells: Cells, names: list[str], settings: TableSettings, report: Report) -> None:
        self._cells, self._names, self._settings, self._report = cells, names, settings, report
        given = pl.Series(settings.missing, dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        self._codes = [*_MISSING_CODES, *given.drop_nulls()]
        self._words = list(_MISSING | {word.strip().lower() for word in settings.missing})

    def drop_codes(self, number: NDArray[np.float64]) -> NDArray[np.float64]:
        """Put NaN in place of the codes for a missing value."""
        for code in self._codes:
            if (coded := number == code).any():
                number[coded] = np.nan
                self._report.inferred.append(f"{code:g} is missing")
        return number

    def read(self, name: str) -> Column:
        cells = self._cells.frame[name]
        if cells.dtype != pl.String:
            return Column(self.drop_codes(cells.to_numpy(writable=True)))
        cells = cells.str.strip_chars()
        comma = self._mark(name, cells) == "comma"
        number = _plain(cells, comma).to_numpy(writable=True)
        rows = np.flatnonzero(np.isnan(number) & cells.is_not_null().to_numpy())
        if not len(rows):
            return Column(self.drop_codes(number))
        words, place = distinct(cells.gather(rows))
        odd = pl.Series(words).str.replace_all(r"\s+", " ").str.normalize("NFC")
        odd = odd.set(odd.str.to_lowercase().is_in(self._words), None)
        value, unit = _quantities(odd, comma)
        number[rows] = value[place]

        def spread(of_words: pl.Series) -> pl.Series | None:
            index = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True).scatter(rows, place)
            return of_words.gather(index) if of_words.count() else None

        text = odd.set(pl.Series(np.isfinite(value)) & unit.is_null(), None)
        return Column(self.drop_codes(number), spread(text), spread(unit))

    def _mark(self, name: str, cells: pl.Series) -> str:
        if self._settings.decimal:
            return self._settings.decimal
        has_comma = cells.str.contains(",", literal=True).any()
        if not has_comma and self._cells.separator not in (";", "\t", ",", "|"):
            return "point"
        proven = _marks(cells if has_comma else cells.head(1000)) or self._table_marks
        if len(proven) == 1:
            (mark,) = proven
            if mark == "comma":
                self._report.inferred.append("decimal commas")
                if self._table_marks == proven:
                    self._report.learned["decimal"] = mark
            return mark
        either = cells.str.contains(_EITHER % ",")
        if not proven and not either.any() and self._cells.separator == ";" and cells.str.contains(r"^\d{3}$").any():
            either = cells.str.contains(_EITHER % ".")  # 987 beside 1.013
        if either.any() and not _marks(cells):
            row = either.arg_max() or 0
            cause = f"{quoted(cells[row])} in column {quoted(name)} could have decimals or thousands"
            raise TableError("ambiguous", cause, int(self._cells.line[row]), "decimal", "comma point")
        return "both" if len(proven) == 2 else "point"

    @cached_property
    def _table_marks(self) -> set[str]:
        frame = self._cells.frame
        texts = [frame[name] for name in self._names if frame[name].dtype == pl.String]
        spread = pl.concat([one.gather_every(len(one) // 500 + 1) for one in texts])
        floats = (frame[name].head(500).to_numpy() for name in self._names if frame[name].dtype != pl.String)
        return _marks(spread.str.strip_chars()) | ({"point"} if any((one % 1 > 0).any() for one in floats) else set())


def _marks(cells: pl.Series) -> set[str]:
    return {mark for mark, pattern in _PROVES.items() if cells.str.contains(pattern).any()}


def _plain(cells: pl.Series, comma: bool) -> pl.Series:
    """The cells that need no more than their decimal mark replaced."""
    if comma:
        cells = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _quantities(cells: pl.Series, comma: bool) -> tuple[NDArray[np.float64], pl.Series]:
    """The number and the unit in cells such as `1 234,5`, `(3.5)`, `−3.5` and `21.5 °C`."""
    wide = cells.str.contains("[０-９]").fill_null(False)
    parts = cells.str.normalize("NFKC").zip_with(wide, cells).str.extract_groups(_QUANTITY).struct.unnest()
    digits = parts["digits"].str.replace_all("[ '’]", "")
    grouped = digits.str.contains(rf"^-?[1-9]\d{{0,2}}(?:[{'.' if comma else ','}]\d{{3}})+(?:[.,]\d*)?$")
    digits = digits.str.replace_all("." if comma else ",", "", literal=True).zip_with(grouped, digits)
    value = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    negative = (parts["sign"].fill_null("+") != "+") | parts["open"].is_not_null() | parts["minus"].is_not_null()
    unit = parts["unit"].fill_null(parts["currency"])
    return np.where(negative.to_numpy(), -np.abs(value), value), unit.set(pl.Series(np.isnan(value)), None)
