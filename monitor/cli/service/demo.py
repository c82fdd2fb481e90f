"""`grangerd demo`."""

from typing import Annotated

import typer


def demo(
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: 127.0.0.1:9788, or a free port if that is taken.")
    ] = None,
) -> None:
    """Watch simulated weather stations with planted faults.

    This is the real daemon, offline. It leaves nothing behind.

    Example: grangerd demo --listen 127.0.0.1:8080
    """
    from monitor.daemon.demo import run_demo
    from monitor.daemon.process import leave

    run_demo(listen)
    leave()
