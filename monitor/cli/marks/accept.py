"""`grangerd accept`."""

from typing import Annotated

import typer

from monitor.cli.daemon_options import ConfigFile, Listing, Marked, Note, Undo, at_most_one, required


def accept(
    config: ConfigFile,
    series: Marked = None,
    at: Annotated[
        str | None, typer.Option("--at", metavar="TIME", help="When it changed: 2026-03-10T08:00, or 3h for 3 h ago.")
    ] = None,
    note: Note = "",
    listing: Listing = False,
    undo: Undo = False,
) -> None:
    """Take a lasting change as the new normal.

    Use it when the site has changed for good. Its alert resolves, and the series is learned afresh.

    Example: grangerd accept ridge/temperature --note "hedge cut down" --config /etc/grangerd/grangerd.toml
    """
    from monitor.alerts.alert import Mark
    from monitor.cli.marks.actions import list_marks, past_moment, place_mark, undo_mark
    from monitor.config import load_config
    from monitor.outputs.display import local_times

    at_most_one({"--at": at, "--list": listing, "--undo": undo})
    settings = load_config(config)
    folder = settings.state_dir
    if listing:
        said = list_marks(folder, "accept", series)
    elif undo:
        said = undo_mark(folder, "accept", required(series))
    else:
        said = place_mark(folder, Mark("accept", required(series), past_moment(at, settings.timezone), note=note))
    print(local_times(said, settings.timezone, named=True))
