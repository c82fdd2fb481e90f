"""`grangerd test-alert`."""

from typing import Annotated

import typer

from connectors.core import times
from connectors.core.exceptions import InputError
from monitor.cli.daemon_options import ConfigFile, show_outcomes


def test_alert(
    config: ConfigFile,
    series: Annotated[str, typer.Option(metavar="NAME", help="The series' name, to try its route.")] = "grangerd/test",
) -> None:
    """Send a trial alert to every destination.

    It goes to every notify URL and every Alertmanager instance. The daemon need not run.

    Example: grangerd test-alert --config /etc/grangerd/grangerd.toml
    """
    from monitor.config import load_config
    from monitor.daemon.probes import try_destinations
    from monitor.outputs.notify.notice import trial_notice

    settings, notice = load_config(config, to_notify=True), trial_notice(series, times.now())
    if not (outcomes := try_destinations(settings, lambda one: one.send_trial(notice))):
        raise InputError(f"{config}: nowhere to send it: add a [[notify]] table with a url, or [alertmanager]")
    show_outcomes(outcomes, "sent")
