"""When a group's Granger models are learned again, and the request to do it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from connectors.core.times import WEEK
from monitor.detection.model import GroupModel, TrainingWindow, fit_model
from monitor.engine.settings import SHORTEST_WINDOW
from monitor.models.data.screening import MIN_ROWS
from monitor.models.settings import ModelSettings
from monitor.tuning import FEWEST_CHANGES, NEED

_ROWS = 4096
_GROUP_CELLS = 64 * _ROWS  # a small group can afford more rows, and so can see whole weeks
_CELLS = 25_000_000  # the default windows of all series together
_LONGEST = 200_000


@dataclass(frozen=True, slots=True, eq=False)
class Refit:
    group: str
    window: TrainingWindow

    def run(self) -> GroupModel:
        with np.errstate(all="ignore"):
            return fit_model(self.window)


def window_rows(model: ModelSettings, step: int, series: int, width: int) -> int:
    """Two weeks, but enough rows to learn from and no more than memory and time allow."""
    if model.window:
        return min(max(model.window // step, SHORTEST_WINDOW), _LONGEST)
    return min(max(min(2 * WEEK // step, _GROUP_CELLS // max(width, 13)), _ROWS), max(_CELLS // series, 8 * NEED))


def rows_until_refit(model: ModelSettings, step: int, window: int, have: int) -> int:
    """When the `have` rows have doubled or the window is all new, so that few rows are read twice."""
    return min(max(model.refit_every // step, 1) if model.refit_every else window, max(have, NEED // 2))


def unmodelled(model: GroupModel, count: int) -> dict[int, int]:
    """Of `count` series, those that `model` saw too little of, each with the new readings that are worth a refit."""
    changes = np.bincount(model.encoding.series, model.habits.changes)
    have = [*(node.readings for node in model.network.graph.series), *[0] * (count - len(changes))]
    return {
        j: min(max(rows, MIN_ROWS), NEED) for j, rows in enumerate(have) if rows < NEED or changes[j] < FEWEST_CHANGES
    }


def worth_a_refit(values: NDArray[np.float64], needed: int) -> bool:
    """Whether a series' values since the last fit are enough, and vary."""
    read = values[~np.isnan(values)]
    return len(read) >= needed and int(np.count_nonzero(np.diff(read))) >= FEWEST_CHANGES
