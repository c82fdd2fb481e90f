from collections import Counter
from threading import Event

import pytest

from connectors.core.readings import Readings
from connectors.files.buffer import DeliveryBuffer
from connectors.files.follower import Follower
from connectors.files.settings import FileSettings
from tests.support.tables import by_series


class Following:
    """A follower that is polled by hand, with a sink that keeps every delivery and a clock that the test moves."""

    def __init__(self, path, others=(), **settings):
        self.settings, self.others = FileSettings(path=path, **settings), others
        self.stored, self.parts, self.rejected, self.now = {}, [], Counter(), 0.0
        self.restart()

    def restart(self):
        self.follower = Follower(
            self.settings, self.others, self.stored, DeliveryBuffer("f", self, Event()), lambda: self.now
        )

    def commit(self, delivery):
        self.parts.append(delivery.readings)
        self.rejected.update(delivery.rejected)
        self.stored = {key: text for key, text in (self.stored | delivery.cursors).items() if text is not None}
        return True

    def poll(self, after=1):
        """Returns all that was ever delivered, repeats included, by series."""
        self.now += after
        self.follower.poll()
        self.rows = by_series(Readings.join(self.parts))
        self.kept = {name: list(dict(rows).values()) for name, rows in self.rows.items()}  # as the store would
        self.problems = " ".join(problem.message for problem in self.follower.problems.values())
        return {name: [value for _, value in rows] for name, rows in self.rows.items()}


@pytest.fixture
def follow():
    return Following
