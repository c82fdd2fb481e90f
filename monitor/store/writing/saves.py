"""What the engine saves: its state, in a file, and its alerts."""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress
from io import BufferedIOBase
from uuid import uuid4

from monitor import checksums
from monitor.alerts.alert import Alert
from monitor.store.atomic import Parts, cause_of, move_to_damaged, write_atomically
from monitor.store.format.schema import ENGINE, alert_row
from monitor.store.format.segments import open_checked
from monitor.store.writing.database import WRITE_ERRORS, Database

log = logging.getLogger(__name__)


class Saves:
    """The state is large, so it is written outside the database's lock and takes effect when a transaction names it."""

    def __init__(self, database: Database) -> None:
        self.lock = threading.Lock()
        self._database, self._folder = database, database.folder / ENGINE
        self._unsaved: dict[tuple[str, str, int], Alert] = {}
        self._remove_old_states()

    def open_state(self) -> BufferedIOBase | None:
        database = self._database
        with self.lock:
            for name, checksum in database.query("SELECT * FROM engine"):
                if file := open_checked(path := self._folder / name, checksum):
                    return file
                database.report_damage(f"{path} is damaged or missing: the models are learned again from the store")
                with suppress(*WRITE_ERRORS):
                    move_to_damaged(database.folder, path)
                    database.query("DELETE FROM engine")
        return None

    def save(self, state: Parts | None, alerts: Iterable[Alert] = ()) -> bool:
        with self._database.lock:  # queued before the slow part, so that they cannot overtake later changes
            self._unsaved |= {alert.key: alert for alert in alerts}
        if state is None:
            return self._commit(None)
        with self.lock:
            path = self._folder / uuid4().hex
            try:
                if not self._database.has_room():
                    raise OSError("the store takes no writes")
                write_atomically(path, state)
            except OSError as error:
                log.warning("the models were not saved: %s", cause_of(error))
                self._commit(None)
                return False
            saved = self._commit((path.name, checksums.of_parts(state)))
            with suppress(*WRITE_ERRORS):
                self._remove_old_states()
            return saved

    def _commit(self, state: tuple[str, int] | None) -> bool:
        database = self._database
        with database.lock:
            alerts = [alert_row(alert, database.running_time()) for alert in self._unsaved.values()]
            for _ in range(0 if database.closed else 2):  # the first failure frees the reserve
                try:
                    with database.transaction() as sql:
                        sql.executemany("REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?)", alerts)
                        if state:
                            sql.execute("DELETE FROM engine")
                            sql.execute("INSERT INTO engine VALUES (?, ?)", state)
                except WRITE_ERRORS as error:
                    database.failed(error)
                else:
                    self._unsaved.clear()
                    return True
            return False

    def _remove_old_states(self) -> None:
        current = {name for (name,) in self._database.query("SELECT file FROM engine")}
        for path in self._folder.glob("*"):
            if path.name not in current:
                path.unlink()
