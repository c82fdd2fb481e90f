"""When a group's models are learned again, and the request to do it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.times import DAY, MINUTE, WEEK
from monitor.detectors.learning import Lesson, learn
from monitor.detectors.reference import NEED, Reference
from monitor.engine.settings import SHORTEST_WINDOW
from monitor.grid.table import with_kind
from monitor.models.settings import ModelSettings

_ROWS = 4096
_GROUP_CELLS = 64 * _ROWS  # a small group can afford more rows, and so can see whole weeks
_CELLS = 25_000_000  # the default windows of all series together
_BETWEEN = 72  # the fewest rows between regular refits
_LONGEST = 200_000


@dataclass(frozen=True, slots=True, eq=False)
class Refit:
    group: str
    lesson: Lesson

    def run(self) -> Reference:
        lesson = self.lesson
        series = tuple(with_kind(one, lesson.values[:, j]) for j, one in enumerate(lesson.series))
        with np.errstate(all="ignore"):
            return learn(replace(lesson, series=series))


def window_rows(model: ModelSettings, step: int, series: int, width: int) -> int:
    """Two weeks, but enough rows to learn from and no more than memory and time allow."""
    if model.window:
        return min(max(model.window // step, SHORTEST_WINDOW), _LONGEST)
    return min(max(min(2 * WEEK // step, _GROUP_CELLS // max(width, 13)), _ROWS), max(_CELLS // series, 8 * NEED))


def rows_until_refit(model: ModelSettings, step: int, window: int, seen: NDArray[np.bool_], steady: bool) -> int:
    """A day, but sooner while history is short or a series is about to have enough.

    `seen` marks the window's values. Where rows are many, a group whose last models stayed `steady` waits longer.
    """
    rows = min(max(DAY // step, _BETWEEN), window // 2)
    if restful := steady and step < 5 * MINUTE and len(seen) >= 4 * NEED:
        rows = min(window, WEEK // step)
    if model.refit_every:
        rows = max(model.refit_every // step, 1)
    if len(seen) < window:
        rows = min(rows, len(seen) if restful else max(NEED, len(seen)) // 4)
    have = seen.sum(axis=0)
    pace = np.maximum(have, 1) / (len(seen) - seen.argmax(axis=0))
    hopeful = (have > 0) & (have < NEED) & (NEED / pace <= window) & seen[-NEED:].any(axis=0)
    if hopeful.any():
        rows = min(rows, max(int(((NEED - have) / pace)[hopeful].max()) + 1, 8))
    return rows
