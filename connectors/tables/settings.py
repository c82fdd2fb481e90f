"""What a user can say about a table that the table does not say itself."""

import codecs
import re
import string
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from connectors.core.settings import Settings, Zone
from connectors.tables.size_limits import MAX_GIVEN_LINE
from connectors.tables.time_format import check_time_format

DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal["point", "comma"]
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
"""Those that are tried, in order of preference: the earlier ones are rarer inside cells."""
LAYOUT_SETTINGS = ("separator", "header", "data_from", "columns")


def _words(value: object) -> object:
    """One word or number, or a list of them."""
    values = value if isinstance(value, list | tuple) else [value]
    return tuple(str(one) if type(one) in (int, float) else one for one in values)


def _names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(names[0].split(",")) if len(names) == 1 else names


def _text_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not an encoding such as 'cp1250'") from None


def _separator(text: str) -> str:
    text = ({name: mark for mark, name in SEPARATORS.items()} | {"\\t": "\t"}).get(text.lower(), text)
    if len(text) != 1 or text not in string.punctuation.replace('"', "\t "):
        raise ValueError(f"{text!r} is not 'tab', 'space' or one punctuation mark")
    return text


def _header(value: object) -> str:
    text = str(value).strip().lower()
    found = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", text)
    if text != "none" and not (found and 1 <= int(found[1]) <= int(found[2] or found[1]) <= MAX_GIVEN_LINE):
        raise ValueError(f"{text!r} is not a line such as 3, lines such as 3-4, or 'none'")
    return text


def _compass(letters: str) -> str:
    if not letters.isalpha() or len(letters) != 4 or len(set(letters.lower())) != 4:
        raise ValueError(f"{letters!r} is not the four letters for north, east, south and west, such as NESO")
    return letters.upper()


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


class TableSettings(Settings):
    """Whatever is left unset is inferred from the table."""

    encoding: Annotated[str, AfterValidator(_text_encoding)] | None = None
    sheet: Words = ()
    """The sheets of a workbook to read. Default: all that hold readings."""
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    header: Annotated[str, BeforeValidator(_header)] | None = None
    """The line with the columns' names (`3`), several lines (`3-4`), or `none`."""
    data_from: int | None = Field(None, ge=1, le=MAX_GIVEN_LINE)
    """The line of the first row."""
    columns: Annotated[Words, AfterValidator(_names)] = ()
    """A name for each column. An empty one keeps the header's, and `-` leaves the column out."""
    time_column: Words = ()
    """The column that holds the time, or the columns that hold its parts."""
    time_format: Annotated[str, AfterValidator(check_time_format)] | None = None
    date_order: DateOrder | None = None
    timezone: Zone | None = None
    """For stamps that name no zone. Default: the zone that the file's heading names, else UTC."""
    id_column: Words = ()
    """The columns that say which station or sensor a row is about."""
    flag_column: Words = ()
    """The columns of quality flags, each as `FLAG` or `FLAG=COLUMN`."""
    bad_flag: Words = ()
    """The flags that mark a value as bad."""
    missing: Words = ()
    """Codes and words that mean no reading, beside the usual ones."""
    decimal: Decimal | None = None
    compass: Annotated[str, AfterValidator(_compass)] | None = None
    """The letters for north, east, south and west."""

    @property
    def header_lines(self) -> range | None:
        """Counted from 0. Empty if there is no header, and None if it is to be found."""
        if self.header is None:
            return None
        first, _, last = self.header.partition("-")
        return range(0) if self.header == "none" else range(int(first) - 1, int(last or first))
