"""`grangerd accept`."""

from monitor.cli.daemon_options import ConfigFile, Listing, Marked, Note, Undo, at_most_one, required


def accept(
    config: ConfigFile, series: Marked = None, note: Note = "", listing: Listing = False, undo: Undo = False
) -> None:
    """Take a lasting change as the new normal.

    Use it after moving or replacing a sensor. Its alert resolves, and the series is learned afresh.

    Example: grangerd accept ridge/temperature --note "moved to the mast" --config /etc/grangerd/grangerd.toml
    """
    from connectors.times import now
    from monitor.alerts.alert import Mark
    from monitor.cli.marks import list_marks, place_mark, undo_mark
    from monitor.config import load_config

    at_most_one({"--list": listing, "--undo": undo})
    folder = load_config(config).state_dir
    if listing:
        print(list_marks(folder, "accept", series))
    elif undo:
        print(undo_mark(folder, "accept", required(series)))
    else:
        print(place_mark(folder, Mark("accept", required(series), now(), note=note)))
