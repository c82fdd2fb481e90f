"""`grangerd visit`."""

from pathlib import Path
from typing import Annotated

import typer

from connectors.core.exceptions import InputError
from connectors.tables.settings import DateOrder, Decimal, TableSettings
from monitor.alerts.alert import Mark, VisitKind
from monitor.cli.daemon_options import ConfigFile, Listing, Marked, Note, Undo, at_most_one, required
from monitor.validation import checked


def visit(
    config: ConfigFile,
    series: Marked = None,
    at: Annotated[
        str | None, typer.Option("--at", metavar="TIME", help="2026-03-10T08:00, or 3h for 3 h ago. Default: now.")
    ] = None,
    kind: Annotated[VisitKind | None, typer.Option(help="What was done. Default: calibrated.")] = None,
    offset: Annotated[
        float | None, typer.Option(metavar="X", help="What the sensor read too high just before, in its unit.")
    ] = None,
    note: Note = "",
    table: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Record a table of time,series,kind,offset,note.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The zone of times that name none. Default: from the settings.")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How --import reads a date such as 03/04/26.")] = None,
    decimal: Annotated[Decimal | None, typer.Option(help="How --import reads a number such as 1,234.")] = None,
    listing: Listing = False,
    undo: Undo = False,
) -> None:
    """Record a technician's visit to a sensor.

    The step that the visit causes raises no alert, and drift is measured from it. The daemon may be running or not.

    Example: grangerd visit weir/ph --at 2026-03-10T08:00 --offset 0.4 --config /etc/grangerd/grangerd.toml
    """
    from monitor.cli.marks.actions import import_visits, list_marks, past_moment, place_mark, undo_mark
    from monitor.config import load_config
    from monitor.outputs.display import local_times

    details = {"--at": at, "--kind": kind, "--offset": offset is not None, "--note": note}
    for option, value in details.items():
        at_most_one({option: value, "--import": table, "--list": listing, "--undo": undo})
    if table and series:
        raise InputError("--import takes the series from its table; name none")
    settings = load_config(config)
    given = {"timezone": timezone, "date_order": date_order, "decimal": decimal}
    chosen = settings.model_dump(include={"timezone"}, exclude_unset=True) | {k: v for k, v in given.items() if v}
    reading, folder = checked(TableSettings, chosen, "--"), settings.state_dir
    if table:
        said = import_visits(folder, table, reading)
    elif listing:
        said = list_marks(folder, "visit", series)
    elif undo:
        said = undo_mark(folder, "visit", required(series))
    else:
        start = past_moment(at, reading.timezone or "UTC")
        mark = Mark("visit", required(series), start, note=note, visit_kind=kind or "calibrated", offset=offset)
        said = place_mark(folder, mark)
    print(local_times(said, settings.timezone, named=True))
