"""What a user can say about a table that the table does not say itself."""

import codecs
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from connectors.settings import Settings, Zone

DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal["point", "comma"]


def _words(value: object) -> object:
    """One word or number, or a list of them."""
    values = value if isinstance(value, list | tuple) else [value]
    return tuple(str(one) if type(one) in (int, float) else one for one in values)


def _text_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not an encoding such as 'cp1250'") from None


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


class TableSettings(Settings):
    """Whatever is left unset is inferred from the table."""

    timezone: Zone | None = None
    """For stamps that name no zone. Default: the zone that the file's heading names, else UTC."""
    missing: Words = ()
    """Codes and words that mean no reading, beside the usual ones."""
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    time_column: Words = ()
    """The column that holds the time, or a date column and a time column."""
    id_column: Words = ()
    """The columns that say which station or sensor a row is about."""
    encoding: Annotated[str, AfterValidator(_text_encoding)] | None = None
