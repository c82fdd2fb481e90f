"""The top level of the config file."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from pydantic import Field, field_validator, model_validator

from connectors.core.settings import ConfigPath, Duration, SourceSettings
from connectors.core.times import MINUTE, SECOND
from connectors.files.settings import FileSettings
from connectors.mqtt.settings import MqttSettings
from connectors.payloads.settings import Rule, own_topics
from connectors.prometheus.settings import PrometheusSettings
from monitor.config.clustering import ClusterSettings
from monitor.engine.settings import EngineSettings
from monitor.ingest.settings import IngestSettings
from monitor.outputs.notify.alertmanager import AlertmanagerSettings
from monitor.outputs.notify.apprise_url import AppriseSettings
from monitor.outputs.web.settings import WebSettings
from monitor.store.settings import StoreSettings


def default_state_dir(config_folder: Path | None = None) -> Path:
    if given := os.environ.get("STATE_DIRECTORY"):
        return Path(given.split(":")[0])
    if config_folder == Path("/etc/grangerd"):  # commands run outside the unit must find the unit's state
        return Path("/var/lib/grangerd")
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "grangerd"


class Config(EngineSettings):
    """The engine's keys stand at the top level of the file, beside the other parts' tables."""

    state_dir: ConfigPath = Field(default_factory=default_state_dir)
    scheduler: str | None = None
    """The address of a Dask scheduler."""
    refit_timeout: Duration = Field(2 * MINUTE, ge=SECOND)
    mqtt: tuple[MqttSettings, ...] = ()
    file: tuple[FileSettings, ...] = ()
    prometheus: tuple[PrometheusSettings, ...] = ()
    ingest: IngestSettings = Field(default_factory=IngestSettings)
    store: StoreSettings = Field(default_factory=StoreSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    notify: tuple[AppriseSettings, ...] = ()
    alertmanager: AlertmanagerSettings | None = None
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)

    @model_validator(mode="before")
    @classmethod
    def _share_timezone(cls, document: Any) -> Any:
        """The top-level zone is also that of zoneless stamps, unless a source names its own."""
        if not isinstance(document, dict) or "timezone" not in document:
            return document
        zone = {"timezone": document["timezone"]}
        return document | {
            kind: [zone | table if isinstance(table, dict) else table for table in document[kind]]
            for kind, model in cls.source_kinds().items()
            if "timezone" in model.model_fields and isinstance(document.get(kind), list)
        }

    @field_validator("mqtt")
    @classmethod
    def _skip_own_results(cls, tables: tuple[MqttSettings, ...]) -> tuple[MqttSettings, ...]:
        """Two tables may be one broker, or bridged, so each skips what the others publish."""

        def rules(reader: MqttSettings) -> tuple[Rule, ...]:
            prefixes = sorted({one.publish for one in tables if one.publish and one.publish != reader.publish})
            return *reader.rule, *(Rule(topic=topic, skip=True) for one in prefixes for topic in own_topics(one))

        return tuple(table.model_copy(update={"rule": rules(table)}) for table in tables)

    @classmethod
    def source_kinds(cls) -> dict[str, type[SourceSettings]]:
        """The settings of each kind of source, by its key in the file."""
        parts = ((key, part) for key, field in cls.model_fields.items() for part in get_args(field.annotation))
        return {key: part for key, part in parts if isinstance(part, type) and issubclass(part, SourceSettings)}

    @cached_property
    def engine(self) -> EngineSettings:
        given = {key: getattr(self, key) for key in self.model_fields_set & EngineSettings.model_fields.keys()}
        return EngineSettings.model_construct(**given)

    @property
    def sources(self) -> tuple[SourceSettings, ...]:
        return tuple(table for kind in self.source_kinds() for table in getattr(self, kind))

    def siblings_of(self, source: SourceSettings) -> tuple[SourceSettings, ...]:
        """All the tables of its kind, itself included."""
        return tuple(one for one in self.sources if type(one) is type(source))
