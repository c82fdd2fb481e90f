"""Numbers that stand for a missing value: the usual ones, and those that only look like one."""

import math
import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.tables.cells import Cells, Report, quoted
from connectors.tables.settings import TableSettings

Numbers = NDArray[np.float64]

_USUAL = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -6999.0, -7999.0, 9.96921e36)
"""The last three are Campbell's and NetCDF's."""
# NDBC's archives fill a missing cell with nines, more of them than the quantity can have.
_NINES = dict.fromkeys(["WSPD", "GST", "WVHT", "DPD", "APD", "VIS", "TIDE"], 99.0) | {"GTIME": 9999.0}
_NINES |= {"PRES": 9999.0, "BAR": 9999.0}
_NINES |= dict.fromkeys(["WDIR", "WD", "MWD", "GDR", "ATMP", "WTMP", "DEWP"], 999.0)
_LIKE_A_CODE = re.compile(r"-?(?:\d?99+0*|8{3,}|7{3,}|3276[78]|65535|214748364[78]|4294967295|.*e\d\d+)|-12[78]")


class MissingCodes:
    def __init__(self, cells: Cells, settings: TableSettings, report: Report) -> None:
        self._cells, self._report = cells, report
        given = pl.Series(settings.missing, dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        self._given = given.drop_nulls().to_list()
        self._buoy = cells.separator == " " and cells.frame.columns[1:4] == ["MM", "DD", "hh"]

    def blanked(self, name: str, number: Numbers) -> Numbers:
        """A column with NaN in place of its codes, which are counted."""
        sure = [*self._given, _NINES[name]] if self._buoy and name in _NINES else self._given
        low, high = _ends(number)
        for code in (code for code in (*sure, *_USUAL) if low <= code <= high):
            coded = number == code
            if coded.any() and (code in sure or not self._among_readings(code, number, int(coded.sum()))):
                number = np.where(coded, np.nan, number)
                cause = f"{code:.7g} in {quoted(name)}, a code for a missing value"
                self._report.refuse("missing_code", self._cells.line[coded], cause)
        return number

    def _among_readings(self, code: float, number: Numbers, count: int) -> bool:
        """Whether the column has readings of about this size, as -998 and -1000 W are, and as often."""
        near = number[(np.abs(number - code) <= abs(code) / 2) & ~np.isin(number, [*_USUAL, *self._given])]
        counts = np.unique(near, return_counts=True)[1]
        return len(counts) > 1 and count <= 5 * counts.max()


def _ends(number: Numbers) -> tuple[float, float]:
    return float(np.fmin.reduce(number, initial=np.inf)), float(np.fmax.reduce(number, initial=-np.inf))


def suspected_codes(number: Numbers) -> list[float]:
    """The lowest and the highest value, if far from all the others and either written like a code or recurring."""
    found = []
    few = number[:: len(number) // 20 + 1].tolist()
    for end in {end for end in _ends(number) if math.isfinite(end) and end}:
        # What is not far from a few of the others is not far from all, and that is much quicker to see.
        others = [one for one in few if one != end and not math.isnan(one)]
        if others and not _is_far(end, min(others), max(others), 1):
            continue
        like_a_code = _LIKE_A_CODE.fullmatch(re.sub(r"[.+]", "", f"{end:.10g}"))
        if like_a_code or np.count_nonzero(number == end) >= 3:
            low, high = _ends(number[number != end])
            if low < high and _is_far(end, low, high, 1 if like_a_code else 5):
                found.append(end)
    return found


def _is_far(value: float, low: float, high: float, ranges: float) -> bool:
    return max(low - value, value - high) > ranges * (high - low)
