"""`grangerd discover`"""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import unquote

import typer

from connectors.core.exceptions import InputError
from connectors.core.times import SECOND, format_duration
from connectors.tables.settings import TableSettings
from monitor.cli.options import duration, progress, refuse_file_options, show_notes, table_options
from monitor.outputs.display import printable
from monitor.validation import checked

if TYPE_CHECKING:
    from connectors.mqtt.settings import MqttSettings

DEFAULT_OUT = Path("grangerd.toml")


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@table_options
def discover(
    table: TableSettings,
    sources: Annotated[list[str], typer.Argument(metavar="FILE-OR-MQTT-URL", help="Files, or one broker.")],
    topic: Annotated[list[str] | None, typer.Option(metavar="FILTER", help="Repeatable. Default: #.")] = None,
    listen_for: Annotated[
        str, typer.Option("--for", metavar="DURATION", help="How long to listen; Ctrl-C ends it sooner.")
    ] = "30s",
    out: Annotated[Path | None, _file(f"Where to write the config. Default: {DEFAULT_OUT}.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a config that is there.")] = False,
    username: Annotated[str | None, typer.Option(metavar="NAME", help="For the broker.")] = None,
    password_file: Annotated[Path | None, _file("Holds the password for the broker.")] = None,
    ca_file: Annotated[Path | None, _file("The authority that signed the broker's certificate.")] = None,
    cert_file: Annotated[Path | None, _file("A client certificate.")] = None,
    key_file: Annotated[Path | None, _file("Its key.")] = None,
) -> None:
    """List the series in files or on a broker, and draft a config. It publishes nothing.

    Example: grangerd discover mqtt://127.0.0.1:1883 --topic 'plant/#' --for 2m
    """
    target = out or DEFAULT_OUT
    keep = target.exists() and not force
    if keep and out:
        raise InputError(f"{out} is there already; --force replaces it")
    if not target.parent.is_dir():
        raise InputError(f"{target}: there is no folder {target.parent}")
    password_target, password = target.with_suffix(".password"), None
    if any("://" in source for source in sources):
        if len(sources) > 1:
            raise InputError("give one broker, or files; topics go after --topic")
        refuse_file_options(table)
        files = {"password_file": password_file, "ca_file": ca_file, "cert_file": cert_file, "key_file": key_file}
        settings = _broker(sources[0], topic or [], username=username, timezone=table.timezone, **files)
        length = duration("--for", listen_for + "s" * listen_for.replace(".", "").isdecimal())
        text, password = _discover_broker(settings, length, password_target)
    else:
        text = _discover_files([Path(source) for source in sources], table)
    if keep:
        show_notes([f"{target} is there already and was left alone; choose another with --out, or use --force"])
        return
    from monitor.analysis.discover.starting_config import write_new

    if password:
        write_new(password_target, password + "\n", force, private=True)
        show_notes([f"the password is in {password_target}, which only you can read"])
    write_new(target, text, force)
    show_notes([f"wrote {target}; next: grangerd run --config {shlex.quote(str(target))}"])


def _broker(url: str, topics: list[str], **given: Any) -> "MqttSettings":
    from connectors.mqtt.settings import MqttSettings

    if (parts := re.fullmatch(r"(mqtts?://(?:.*@)?[^/@]*)/([^@]+)", url)) is not None:  # a topic filter after the port
        url, topics = parts[1], [unquote(parts[2]), *topics]
    return checked(MqttSettings, {"url": url, "topics": tuple(topics or ["#"]), **given})


def _discover_broker(settings: "MqttSettings", length: int, password_file: Path) -> tuple[str, str]:
    """The config, and the password if it came in the URL."""
    from monitor.analysis.discover.listening import record, survey
    from monitor.analysis.discover.listing import listing
    from monitor.analysis.discover.starting_config import diagnostics, for_broker

    show_notes([f"listening to {settings.label} for {format_duration(length)}"])
    with progress("Listening") as update:
        heard = record(settings, length / SECOND, update)
    result = survey(settings, heard)
    excluded = diagnostics(one.name for one in result.found)
    if result.found:
        _show(listing(result.found, excluded))
    else:
        result.notes.append("no series found: listen for longer with --for, or check --topic and the account's rights")
    show_notes(result.notes)
    return for_broker(settings, result.shared, excluded.values(), password_file), settings.url_password


def _discover_files(paths: list[Path], table: TableSettings) -> str:
    from connectors.tables.read import read_readings
    from monitor.analysis.discover.listing import listing, profiles
    from monitor.analysis.discover.starting_config import for_files

    readings, notes = read_readings(paths, table)
    found = profiles(readings)
    _show(listing(found))
    heard = {one.name for one in found}
    show_notes([*notes, *(f"skipped {one.name}: no readings" for one in readings.series if one.name not in heard)])
    return for_files(paths, table)


def _show(lines: list[str]) -> None:
    print("\n".join(map(printable, lines)), flush=True)
