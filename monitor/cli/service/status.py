"""`grangerd status`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from connectors.core.exceptions import InputError
from monitor.cli.daemon_options import ConfigFile


def status(
    config: ConfigFile,
    search: Annotated[
        list[str] | None, typer.Argument(metavar="WORD", help="List only the series with these in their names.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="In a terminal, list more than the 40 most urgent.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON, in the form of the API.")] = False,
    password_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The pages' password, if it is a systemd credential.")
    ] = None,
) -> None:
    """Show the open alerts, each series' state and the sources.

    If the daemon does not answer, show what it last stored, and exit 1.

    Example: grangerd status --config /etc/grangerd/grangerd.toml
    """
    from connectors.core.http import HttpError
    from monitor.analysis.status import ask_daemon, ask_store
    from monitor.cli.service.status_text import show_status
    from monitor.config import load_config

    settings, words = load_config(config), " ".join(search or ())
    try:
        report = ask_daemon(settings, words, password_file)
    except HttpError as silence:
        try:
            report = ask_store(settings, words) | {"errors": [str(silence)]}
        except InputError as error:
            report = {
                "running": False,
                "status": None,
                "alerts": [],
                "series": [],
                "errors": [str(silence), str(error)],
            }
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        show_status(report, settings.web.public_url, every, settings.timezone)
    raise typer.Exit(0 if report["running"] else 1)
