"""`grangerd check`."""

from typing import Annotated

import typer

from monitor.cli.daemon_options import ConfigFile, show_outcomes
from monitor.outputs.display import plural


def check(
    config: ConfigFile,
    connect: Annotated[bool, typer.Option("--connect", help="Also try each source, notifier and Dask.")] = False,
) -> None:
    """Validate the settings. Nothing is consumed or stored, so it is safe beside a running daemon.

    Example: grangerd check --connect --config /etc/grangerd/grangerd.toml
    """
    from monitor.config import load_config

    settings = load_config(config, to_run=True)
    print(f"{config}: ok. {plural(len(settings.sources), 'source')}, state in {settings.state_dir}")
    if connect:
        from monitor.daemon.probes import probe_all

        show_outcomes(probe_all(settings), "ok")
