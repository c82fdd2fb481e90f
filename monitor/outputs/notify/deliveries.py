"""What each destination has been told, kept on disk so that a restart neither loses a change nor repeats one."""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from threading import Lock

from monitor.outputs.notify.destination import Destination
from monitor.outputs.notify.notice import Key, Notice
from monitor.store.atomic import cause_of, write_atomically

log = logging.getLogger(__name__)

FILE = "deliveries.json"
MAX_ENDED = 20_000
"""Ended alerts that wait for delivery. Beyond this the earliest are left out."""


class DeliveryLog:
    """Safe to use from any thread. The file holds only keys; `find` gives their notices after a restart."""

    def __init__(self, folder: Path, find: Callable[[set[Key]], Iterable[Notice]]) -> None:
        self._path = folder / FILE
        self._lock = Lock()
        self._unsaved = False
        self._told = _read(self._path)
        """By destination, the alerts whose end it has not had, and whether it has had their firing."""
        self._notices = {one.key: one for one in find({key for told in self._told.values() for key in told})}

    def set_destinations(self, destinations: Iterable[Destination]) -> None:
        """A new one is owed the open alerts, and what those that it replaces were still owed."""
        with self._lock:
            old, ids = self._told, [_id(one) for one in destinations]
            owed = [key for key, notice in self._notices.items() if notice.resolved is None]
            owed += [key for gone in old.keys() - ids for key in old[gone]]
            self._told = {one: old.get(one, dict.fromkeys(owed, False)) for one in ids}
            if self._told != old:
                self._save()

    def update(self, notices: Iterable[Notice]) -> bool:
        """Returns whether any fired or ended. New wording alone is no change."""
        changed = False
        with self._lock:
            for notice in notices:
                known = self._notices.get(notice.key)
                self._notices[notice.key] = notice
                changed |= not known or (known.resolved is None) != (notice.resolved is None)
                if not known or notice.resolved is None:
                    for told in self._told.values():
                        changed |= notice.key not in told
                        told.setdefault(notice.key, False)
            if changed:
                self._save()
        return changed

    def firing(self) -> list[Notice]:
        with self._lock:
            return [notice for notice in self._notices.values() if notice.resolved is None]

    def owed(self, destination: Destination) -> list[Notice]:
        with self._lock:
            known = [(self._notices[key], told) for key, told in self._told.get(_id(destination), {}).items()]
        return [
            notice if notice.resolved is None else replace(notice, missed=not told)
            for notice, told in known
            if notice.resolved is not None or not told
        ]

    def delivered(self, destination: Destination, notices: Collection[Notice]) -> None:
        with self._lock:
            told = self._told.get(_id(destination), {})
            for notice in notices:
                if notice.resolved is not None:
                    told.pop(notice.key, None)
                elif notice.key in told:
                    told[notice.key] = True
            if notices:
                self._save()

    def save_if_behind(self) -> None:
        """Make up for a write that failed."""
        with self._lock:
            if self._unsaved:
                self._save()

    def _save(self) -> None:
        self._forget([key for key, notice in self._notices.items() if notice.resolved is not None])
        if not self._told and not self._path.exists():
            return
        rows = {one: [[*key, fired] for key, fired in told.items()] for one, told in self._told.items()}
        try:
            write_atomically(self._path, json.dumps(rows, default=int).encode())
        except OSError as error:
            if not self._unsaved:
                log.warning("cannot write %s, so a restart may repeat messages: %s", self._path, cause_of(error))
            self._unsaved = True
        else:
            self._unsaved = False

    def _forget(self, ended: Sequence[Key]) -> None:
        """Those that nobody is owed any more, and those beyond the limit."""
        waiting = [key for key in ended if any(key in told for told in self._told.values())]
        for key in set(ended).difference(sorted(waiting, key=lambda key: key[2])[-MAX_ENDED:]):
            del self._notices[key]
            for told in self._told.values():
                told.pop(key, None)


def _id(destination: Destination) -> str:
    return sha256(destination.address.encode(errors="replace")).hexdigest()[:12]


def _read(path: Path) -> dict[str, dict[Key, bool]]:
    try:
        return {
            one: {(str(series), str(kind), int(fired)): bool(told) for series, kind, fired, told in rows}
            for one, rows in json.loads(path.read_bytes()).items()
        }
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        log.warning("cannot read %s, so the open alerts are sent again: %s", path, cause_of(error))
        return {}
