"""From a piece of a file to what is delivered: named, in one unit, without repeats, and with its notes logged."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from connectors.core.readings import Readings
from connectors.core.series import Series
from connectors.files.buffer import DeliveryBuffer
from connectors.files.deduplication import Deduplicator
from connectors.files.pieces import Piece
from connectors.files.prefixes import Prefixes
from connectors.tables.columns.one_unit import OneUnit

log = logging.getLogger(__name__)

KEY = "unit:"
_DESCRIBED_STATIONS = 20
_MOST_WARNINGS = 200


class Deliverer:
    def __init__(self, prefixes: Prefixes, stored: Mapping[str, str], buffer: DeliveryBuffer) -> None:
        self._prefixes, self._buffer, self._deduplicator = prefixes, buffer, Deduplicator()
        self._units = OneUnit({key.removeprefix(KEY): unit for key, unit in stored.items() if key.startswith(KEY)})
        self._described: set[str] = set()
        self._warned: set[tuple[str, str]] = set()

    def readings(self, path: str, piece: Piece, *, again: bool, clashing: bool) -> Readings:
        """The piece's refusals, and the names and units that it settles, go to the buffer."""
        report, readings = piece.report, self._units.join(self._prefixes.named(piece, clashing=clashing))
        if former := piece.cursor.former:
            readings = replace(readings, series=tuple(_with_former_name(one, former) for one in readings.series))
        self._log(path, piece)
        for reason, count in report.rejected.items():
            self._buffer.refuse(reason, count, f"{report.samples[reason][1]} in {path}")
        self._buffer.cursors |= self._prefixes.changes | {
            KEY + name: unit for name, unit in self._units.take_new().items()
        }
        self._prefixes.changes.clear()
        return self._deduplicator.new(piece.cursor.station, readings, again=again)

    def _log(self, path: str, piece: Piece) -> None:
        """Each thing once for each station."""
        station = piece.cursor.station
        if piece.names and station not in self._described:
            self._described.add(station)
            for note in piece.report.inferences(path):
                log.log(logging.INFO if len(self._described) <= _DESCRIBED_STATIONS else logging.DEBUG, "%s", note)
        warnings = {about: doubt.for_config(path) for about, doubt in piece.report.doubts.items()}
        warnings |= {name: f"{path}: {note}" for name, note in self._units.notes.items()}
        self._units.notes.clear()
        for about, warning in warnings.items():
            if (station, about) not in self._warned and len(self._warned) < _MOST_WARNINGS:
                self._warned.add((station, about))
                log.warning("%s", warning)


def _with_former_name(series: Series, former: Mapping[str, str]) -> Series:
    for column in sorted(former, key=len, reverse=True):
        if f"/{series.name}".endswith(f"/{column}"):
            return replace(series, former_name=series.name.removesuffix(column) + former[column])
    return series
