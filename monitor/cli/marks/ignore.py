"""`grangerd ignore`."""

from typing import Annotated

import typer

from connectors.core.exceptions import InputError
from connectors.core.times import iso, now
from monitor.cli.daemon_options import ConfigFile, Listing, Marked, Note, Undo, at_most_one, required
from monitor.cli.options import duration

DEFAULT_LENGTH = "2h"


def ignore(
    config: ConfigFile,
    series: Marked = None,
    length: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help=f"How long. Default: {DEFAULT_LENGTH}.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="2026-03-10T08:00, or 3h for 3 h ago.")
    ] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="TIME", help="The end, in place of --for.")] = None,
    note: Note = "",
    end: Annotated[bool, typer.Option("--end", help="The work is done early: watch SERIES again from now.")] = False,
    listing: Listing = False,
    undo: Undo = False,
) -> None:
    """Mark a period of maintenance.

    SERIES raises no alerts in it, and nothing is learned from it. The daemon may be running or not.

    Example: grangerd ignore 'ridge/*' --for 4h --note "new mast" --config /etc/grangerd/grangerd.toml
    """
    from monitor.alerts.alert import Mark
    from monitor.cli.marks.actions import end_maintenance, list_marks, place_mark, undo_mark
    from monitor.config import load_config
    from monitor.outputs.display import local_times

    at_most_one({"--for": length, "--to": until, "--end": end, "--list": listing, "--undo": undo})
    at_most_one({"--from": start, "--end": end, "--list": listing, "--undo": undo})
    settings = load_config(config)
    folder = settings.state_dir
    if listing:
        said = list_marks(folder, "ignore", series)
    elif undo:
        said = undo_mark(folder, "ignore", required(series))
    elif end:
        said = end_maintenance(folder, required(series), now())
    else:
        period = _period(start, until, length, settings.timezone)
        said = place_mark(folder, Mark("ignore", required(series), *period, note=note))
    print(local_times(said, settings.timezone, named=True))


def _period(start: str | None, until: str | None, length: str | None, zone: str) -> tuple[int, int]:
    from monitor.analysis.common.job_inputs import parse_moment

    first = parse_moment(start, zone, "--from") if start else now()
    last = first + duration("--for", length or DEFAULT_LENGTH)
    if until and (last := parse_moment(until, zone, "--to")) <= first:
        raise InputError(f"--to {until} is not after the start, {iso(first)}; for a length, use --for")
    try:
        iso(first), iso(last)
    except OverflowError:
        raise InputError("the period must lie between the years 1 and 9999") from None
    return first, last
