"""Columns of quality flags: which columns each describes, and which of its flags mean that a value is bad."""

import re
from collections import defaultdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.tables.cells import Cells, Report, distinct, find_column, quoted, some
from connectors.tables.column_names import VALUE, key, tokens
from connectors.tables.settings import TableSettings

_FLAG = {"flag", "flags", "qc", "qa", "qf", "qual", "qualifier", "qualifiers", "qartod", "qflag", "cd", "prufstatus"}
_GRADE = {"quality", "qualitat", "q", "valid"}
"""Measurements are called so too, so the cells must be codes."""
_FILLER = {"data", "code", "is", "value", "status", "control"}
_BAD = re.compile(r"bad.*|invalid.*|fail.*|err(or)?|fault.*|reject.*|missing|suspect|ung[uü]ltig|fehler.*")
_GOOD = re.compile(r"|good.*|ok|valid|pass.*|true|192")
_OPC_GOOD = "192"
_MOST_CODES = 1000


def find_flags(cells: Cells, names: list[str], settings: TableSettings) -> dict[str, str | None]:
    """From each column of flags to the column that it describes, or to None if it describes its whole row."""
    by_words = defaultdict(list)
    for name in names:
        by_words[tuple(word for word in tokens(name) if word not in VALUE)].append(name)
    for name in (name for name in names if _FLAG.isdisjoint(tokens(name))):
        for count in range(1, min(len(tokens(name)), 6)):
            by_words[*tokens(name)[:count], "…"].append(name)
    left = dict(zip(names[1:], names, strict=False))
    flags: dict[str, str | None] = {}
    for given in settings.flag_column:
        flag, _, of = (given, "", "") if given in names else given.partition("=")
        flag = find_column(cells, flag, "flag_column")
        flags[flag] = find_column(cells, of, "flag_column") if of else _described(flag, by_words, left) or None
    for name in () if settings.flag_column else names:
        if (described := _described(name, by_words, left)) is not None and _holds_flags(cells.frame[name]):
            flags[name] = described or None
    if len(unattached := [name for name in flags if flags[name] is None]) > 1:  # value, flag, value, flag
        flags |= {name: left[name] for name in unattached if name in left and left[name] not in flags}
    return flags if len(flags) < len(names) else {}


def _described(name: str, by_words: dict[tuple[str, ...], list[str]], left: dict[str, str]) -> str | None:
    """The column that a name such as `temp_qc` is about. Empty for a bare `quality`, and None for other names."""
    words = tokens(name)
    at = next((at for at, word in enumerate(words) if word in _FLAG or word in _GRADE or word == "status"), None)
    if at is None or words == ("cd",):  # cadmium
        return None
    sure = not _FLAG.isdisjoint(words)
    rest = tuple(word for word in (words[:at] if at and sure else words) if word not in _FLAG | _GRADE | _FILLER)
    if not rest:
        return ""
    # `temp_qc` may be about `temp_c`, if it follows it or there is no other such column.
    others = [other for other in by_words.get(rest, ()) if other != name]
    longer = by_words.get((*rest, "…"), []) if sure and not others else []
    if left.get(name) in others + longer:
        return left[name]
    return next(iter(others or longer * (len(longer) == 1)), None)


def _codes(column: pl.Series) -> tuple[list[str], NDArray[np.intp]]:
    written, place = distinct(column.cast(pl.String))
    return [one.strip().lower().removesuffix(".0") for one in written], place


def _holds_flags(column: pl.Series) -> bool:
    words = set(tokens(column.name))
    if words & _FLAG:
        return True
    codes = set(_codes(column.head(_MOST_CODES))[0])
    if words == {"q"}:  # or else a discharge
        return codes <= {"", "true", "false", "good", "bad"} and codes != {""}
    if not words & _GRADE:  # a status is a state of its own, unless it speaks of quality
        return any(re.fullmatch("good.*|bad.*|(in)?valid|uncertain.*", code) for code in codes)
    numbers = {code for code in codes if re.match(r"[-+]?[\d.]", code)}
    if _OPC_GOOD in numbers:
        return all(code.isdigit() and len(code) < 4 and int(code) % 4 == 0 for code in numbers)
    return all(len(code) == 1 for code in numbers)


def find_bad_rows(
    cells: Cells, flags: dict[str, str | None], names: list[str], settings: TableSettings, report: Report
) -> dict[str, NDArray[np.bool_]]:
    """For each of the columns `names` that has flags, the rows that they mark as bad."""
    if settings.bad_flag and not flags:
        report.doubt("flags", "no column of flags was found", None, "flag_column", "COLUMN")
    found: dict[str, NDArray[np.bool_]] = {}
    for flag, of in flags.items():
        bad = _marked_bad(cells.frame[flag], bool(of or len(names) == 1 or settings.flag_column), settings, report)
        for name in [of] if of else names:
            found[name] = found[name] | bad if name in found else bad
    return found


def _marked_bad(column: pl.Series, of_one: bool, settings: TableSettings, report: Report) -> NDArray[np.bool_]:
    """The rows that a column of flags marks as bad. Numbers are believed only in the flags `of_one` column."""
    codes, place = _codes(column)
    if settings.bad_flag:
        bad = {code.strip().lower().removesuffix(".0") for code in settings.bad_flag}
    else:
        bad, usual = set(filter(_BAD.fullmatch, codes)), codes[int(np.bincount(place).argmax())]
        if of_one:
            bad |= _bad_codes(column.name, codes, usual, report)
        if unknown := sorted(code for code in set(codes) - bad - {usual} if not _GOOD.fullmatch(code)):
            cause = f"the flags {some(list(map(quoted, unknown)))} in {quoted(column.name)} count as good"
            report.doubt("flags", f"{cause}; some may mean bad", None, "bad_flag", "FLAG")
    if found := sorted(bad.intersection(codes)):
        report.inferred.append(f"{some(list(map(quoted, found)))} in {quoted(column.name)} marks a value as bad")
    return np.array([code in bad for code in codes])[place]


def _bad_codes(name: str, codes: list[str], usual: str, report: Report) -> set[str]:
    """By the convention that the usual flag points to."""
    if _OPC_GOOD in codes or f"OPC in {name}" in report.learned:  # a long run of 0 does not show it by itself
        report.learned[f"OPC in {name}"] = True
        return set(map(str, range(64)))
    if _FLAG.isdisjoint(tokens(name)) and ("valid" in key(name) or usual in ("1", "true")):
        return {"false", "4", "9"} | ({"0"} if set(codes) <= {"", "0", "1"} else set())
    if usual in ("0", "false"):  # no flag raised
        return {code for code in codes if code == "true" or (code.isdigit() and code != "0")}
    return {"4", "9"}  # QARTOD's and Argo's fail and missing
