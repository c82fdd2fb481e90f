"""The starting config that `discover` writes. It never holds a password."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from connectors.core.exceptions import InputError
from connectors.mqtt.settings import MqttSettings
from connectors.tables.paths import is_pattern, matching
from connectors.tables.settings import TableSettings
from monitor.engine.settings import matches

DIAGNOSTICS = (
    "*/linkquality", "*/rssi", "*/RSSI", "*/snr", "*/Wifi/Signal", "*/uptime", "*/uptime/state", "*wifi_signal*",
    "*/free_heap", "$SYS/*",
)  # fmt: skip
"""Series about a device's radio or firmware rather than about what it measures."""

_HEAD = "# Written by grangerd discover. Every key is described in docs/settings.md."


def diagnostics(names: Iterable[str]) -> dict[str, str]:
    """From the names that are diagnostics to the pattern that excludes each."""
    return {name: pattern for name in names for pattern in DIAGNOSTICS if matches(pattern, name)}


def for_files(paths: Sequence[Path], table: TableSettings) -> str:
    given = table.model_dump(exclude_defaults=True)
    lines = _top(given.pop("timezone", None))
    for path in _as_patterns(paths):
        lines += _table("[[file]]", {"path": path, **given})
    return "\n".join([*lines, ""])


def for_broker(settings: MqttSettings, shared: Mapping[str, str], exclude: Iterable[str], password_file: Path) -> str:
    """`password_file` is named if the password came in the URL."""
    keys: dict[str, object] = {"url": settings.label, "topics": settings.topics, "username": settings.user}
    keys["password_file"] = password_file if settings.url_password else settings.password_file
    keys |= settings.model_dump(include={"ca_file", "cert_file", "key_file"})
    lines = _top(settings.timezone) + _table("[[mqtt]]", keys)
    for topic, field in shared.items():
        if topic.isprintable():
            lines += _table("[[mqtt.rule]]", {"topic": topic, "name": f"{{topic}}/{{{field}}}"})
    if patterns := sorted(set(exclude)):
        lines += _table("[ingest]", {"exclude": patterns})
    return "\n".join([*lines, ""])


def write_new(path: Path, text: str, replace: bool, private: bool = False) -> None:
    def opener(name: str, flags: int) -> int:
        descriptor = os.open(name, flags, 0o600 if private else 0o666)
        if private:  # it may have been there before
            os.fchmod(descriptor, 0o600)
        return descriptor

    try:
        content = text.encode()
        with open(path, "wb" if replace else "xb", opener=opener) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from None
    except UnicodeEncodeError:
        raise InputError(f"{path}: a config cannot hold a file name that is not UTF-8") from None


def _as_patterns(paths: Sequence[Path]) -> list[Path]:
    """Undo the shell's expansion: several files that are all of their kind in a folder stand for later ones too."""
    kinds: dict[Path, list[Path]] = {}
    for path in paths:
        plain = path.suffix and path.is_file() and not is_pattern(path)
        kinds.setdefault(path.with_name(f"*{path.suffix}") if plain else path, []).append(path)
    found = []
    for pattern, files in kinds.items():
        shared = os.path.commonprefix([file.stem for file in files])  # noqa: RUF071 - these are names, not paths
        start = re.sub(r"[^-_. ]*$", "", shared)
        wanted = {str(file) for file in files}
        patterns = (pattern, pattern.with_name(start + pattern.name)) if len(wanted) > 1 else ()
        found += [one for one in patterns if set(matching(one)) == wanted][:1] or files
    return found


def _top(timezone: str | None) -> list[str]:
    zone = f"timezone = {_toml(timezone)}" if timezone else '# timezone = "Europe/Berlin"'
    return [_HEAD, "", "# Daily patterns follow this zone, and so do timestamps that name none.", zone]


def _table(header: str, keys: Mapping[str, object]) -> list[str]:
    return ["", header, *(f"{key} = {_toml(value)}" for key, value in keys.items() if value is not None)]


def _toml(value: object) -> str:
    """JSON's strings and arrays are TOML's too, but for one control character."""
    value = str(value.absolute()) if isinstance(value, Path) else value
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
