"""`grangerd test-alert`."""

from typing import Annotated

import typer

from connectors.errors import InputError
from monitor.cli.daemon_options import ConfigFile, show_outcomes


def test_alert(
    config: ConfigFile,
    series: Annotated[str, typer.Option(metavar="NAME", help="The series label, to try its route.")] = "grangerd/test",
) -> None:
    """Send a trial alert to every Alertmanager instance. It resolves by itself after six minutes.

    Example: grangerd test-alert --config /etc/grangerd/grangerd.toml
    """
    from monitor.config import load_config
    from monitor.notify.trial import send_trial

    settings = load_config(config)
    if not settings.alertmanager:
        raise InputError(f'{config}: nowhere to send it: add [alertmanager] with urls = ["http://127.0.0.1:9093"]')
    show_outcomes(send_trial(settings.alertmanager, series, settings.web.public_url), "sent")
    print("The notification follows after the route's group_wait, 30 s by default.")
