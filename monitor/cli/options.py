"""The options that several commands share, and their notes and progress on stderr."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from connectors.core.exceptions import InputError
from connectors.core.times import parse_duration
from connectors.tables.settings import DateOrder, Decimal, TableSettings
from monitor.outputs.display import printable
from monitor.validation import checked

_WHEN = "2026-03-10, 2026-03-10T12:00Z, or 7d for a week ago"

Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE", help="CSV and logger files, .xlsx, JSON Lines or Parquet; gzip is fine."),
]
StoredConfig = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Use the daemon's settings and, without files, what it has stored."),
]
From = Annotated[str | None, typer.Option("--from", metavar="TIME", help=f"Start here: {_WHEN}.")]
To = Annotated[str | None, typer.Option("--to", metavar="TIME", help="End just before this time.")]
Visits = Annotated[
    Path | None,
    typer.Option("--visits", metavar="FILE", help="Technicians' visits: a table of time,series,kind,offset,note."),
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, not on threads.")
]

_TABLE_OPTIONS = {
    "timezone": (str, "ZONE", "The zone of stamps that name none, such as Europe/Berlin. Default: UTC."),
    "encoding": (str, "NAME", "For text that is not UTF-8, UTF-16 or Windows-1252."),
    "sheet": (list[str], "NAME", "A workbook's sheet, by name or number. Repeatable."),
    "separator": (str, "MARK", "What stands between cells: tab, space or a mark such as ';'."),
    "header": (str, "LINES", "The lines with the columns' names: 3, 3-4 or none."),
    "data_from": (int, "LINE", "The line of the first row."),
    "columns": (list[str], "NAMES", "A name for each column, such as time,level,-,temp. A - leaves one out."),
    "time_column": (list[str], "COLUMN", "The column with the time, by name or number. Repeat it for each part."),
    "time_format": (str, "FORMAT", "Such as '%d/%m/%y %H%M', or 'seconds since 2026-03-10 12:00'."),
    "date_order": (DateOrder, "dmy|mdy|ymd", "How to read a date such as 03/04/26."),
    "id_column": (list[str], "COLUMN", "A column that names each row's station or sensor. Repeatable."),
    "flag_column": (list[str], "FLAG[=COLUMN]", "A column of quality flags, and the one it describes. Repeatable."),
    "bad_flag": (list[str], "FLAG", "A quality flag that marks its value as bad. Repeatable."),
    "missing": (list[str], "CODE", "A code or word that means no reading. Repeatable."),
    "decimal": (Decimal, "point|comma", "How to read a number such as 1,234."),
    "compass": (str, "LETTERS", "The letters for north, east, south and west, such as NESO."),
}


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer --timezone, --missing and the like in place of the command's parameter `table: TableSettings`.

    @table_options
    def graph(table: TableSettings, files: Files = None, config: StoredConfig = None) -> None: ...
    """

    @functools.wraps(command)
    def run(**given: Any) -> None:
        chosen = {name: value for name in _TABLE_OPTIONS if (value := given.pop(name, None)) not in (None, [])}
        try:
            table = checked(TableSettings, chosen)
        except InputError as error:
            name, _, cause = str(error).partition(" ")
            raise InputError(f"--{name.replace('_', '-')} {cause}") from None
        files = given.get("files") or given.get("arguments", [])[:-1]  # the last argument of `similar` is a series
        if given.get("config") and not files and not given.get("visits"):
            refuse_file_options(table)
        command(table=table, **given)

    own = [one for one in inspect.signature(command, eval_str=True).parameters.values() if one.name != "table"]
    for name, (kind, metavar, text) in _TABLE_OPTIONS.items():
        option = typer.Option("--" + name.replace("_", "-"), metavar=metavar, help=text)
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    run.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in own}
    return run


def refuse_file_options(table: TableSettings) -> None:
    """For a command that was given no file, and so would ignore them."""
    for name in table.model_dump(exclude_defaults=True, exclude={"timezone"}):
        raise InputError(f"--{name.replace('_', '-')} says how to read files, but none is named")


def duration(option: str, text: str) -> int:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def pairs(option: str, given: Iterable[str] | None, form: str) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option, by name. Only a name may hold `=`."""
    found = {}
    for text in given or ():
        name, equals, value = text.rpartition("=")
        if not equals:
            raise InputError(f"{option} {text}: write {form}")
        found[name] = value
    return found


def show_notes(notes: Iterable[str]) -> None:
    """Say on stderr what was inferred or skipped. Control characters from a file never reach the terminal."""
    for note in notes:
        print(printable(note), file=sys.stderr)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """A bar on stderr, if that is a terminal. Yields `update(fraction)`."""
    if not sys.stderr.isatty():
        yield lambda fraction: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda fraction: bar.update(task, total=1, completed=fraction)
