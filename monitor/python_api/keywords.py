"""A function's keywords and config as settings. Every keyword is used or refused."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from difflib import get_close_matches
from os import PathLike
from typing import TYPE_CHECKING, Any

from connectors.core.exceptions import InputError
from connectors.core.times import duration_text
from connectors.tables.settings import TableSettings
from monitor.engine.settings import AlertSettings, EngineSettings
from monitor.models.settings import ModelSettings
from monitor.validation import checked, overlaid

if TYPE_CHECKING:
    from monitor.config import Config

_TABLES = {"model": ModelSettings, "alerts": AlertSettings}
READING = frozenset({"start", "end", *TableSettings.model_fields})
"""The options that say how to read a table, and which period of it."""
GRID = frozenset({"step", "timezone", "series"})
ENGINE = frozenset({*EngineSettings.model_fields, *ModelSettings.model_fields, *AlertSettings.model_fields})
"""The config's keys for the engine. Those of `[model]` and `[alerts]` may stand alone, as `lags` and `budget`."""


@dataclass(frozen=True)
class Options:
    config: "Config | None" = None
    engine: EngineSettings = field(default_factory=EngineSettings)
    """The config's, with the keywords laid over them."""
    table: TableSettings = field(default_factory=TableSettings)
    start: str | None = None
    end: str | None = None


def read_options(function: str, config: Any, keywords: Mapping[str, Any], accepted: Collection[str]) -> Options:
    """`config` is None, a file, or a file's content as nested dicts. A keyword that is None counts as not given."""
    refuse_others(function, keywords, accepted)
    given = {name: value for name, value in keywords.items() if value is not None}
    loaded = _config(config)
    engine = loaded.engine if loaded else EngineSettings()
    top = _keys_of(EngineSettings, given)
    for name, kind in _TABLES.items():
        if not isinstance(whole := top.get(name, {}), Mapping):
            raise InputError(f"{name} must be a dict of the keys of [{name}]")
        top[name] = overlaid(getattr(engine, name), {**whole, **_keys_of(kind, given)})
    return Options(
        config=loaded,
        engine=overlaid(engine, top),
        table=checked(TableSettings, _keys_of(TableSettings, given)),
        start=_moment(given.get("start")),
        end=_moment(given.get("end")),
    )


def refuse_others(function: str, keywords: Collection[str], accepted: Collection[str]) -> None:
    for name in keywords:
        if name not in accepted:
            hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, accepted, 1, 0.75))
            raise InputError(f"{name} is not an option of {function}{hint}")


def _keys_of(kind: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name in kind.model_fields}


def _config(config: Any) -> "Config | None":
    if config is None:
        return None
    from monitor.config import Config, load_config

    if isinstance(config, str | PathLike):
        return load_config(str(config))
    if isinstance(config, Mapping):
        return checked(Config, config, "config: ")
    if isinstance(config, Config):
        return config
    raise InputError("config must be the path of a config file, or its content as a dict")


def _moment(value: object) -> str | None:
    """As `--from` and `--to` take it."""
    if isinstance(value, date):
        return value.isoformat()
    return duration_text(value) if isinstance(value, timedelta) else None if value is None else str(value)
