"""A publisher for each `[[mqtt]]` table that has `publish`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from connectors.mqtt.settings import MqttSettings
from monitor.outputs.notify.publish.topic_payloads import Results

if TYPE_CHECKING:
    from monitor.outputs.notify.publish.publisher import Publisher


class Publishers:
    def __init__(self, instance_id: str, results: Callable[[], Results | None]) -> None:
        self._instance_id, self._results = instance_id, results
        self.running: tuple[Publisher, ...] = ()

    def switch_to(self, tables: Sequence[MqttSettings], seconds: float) -> None:
        """One whose table is unchanged goes on. The others get `seconds` to say that they are offline."""
        kept = [one for one in self.running if one.settings in tables]
        for publisher in self.running:
            if publisher not in kept:
                publisher.stop(seconds)
        for table in tables:
            if table.publish and not any(one.settings == table for one in kept):
                from monitor.outputs.notify.publish.publisher import Publisher

                kept.append(publisher := Publisher(table, self._instance_id, self._results))
                publisher.start()
        self.running = tuple(kept)
