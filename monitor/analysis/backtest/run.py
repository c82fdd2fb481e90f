"""The daemon's engine over history."""

from collections.abc import Callable, Sequence

import numpy as np

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from monitor.alerts.alert import Mark
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings
from monitor.engine.views import Backtest
from monitor.executors import make_executor
from monitor.grid.strays import only_series, without_strays
from monitor.tuning import NEED
from monitor.validation import overlaid

_SHORT_LIVED = 100  # more series than this that end before they could be judged are left out


def adjusted(settings: EngineSettings, *, step: str | None, budget: float | None) -> EngineSettings:
    """`settings` with those of the options that are given."""
    alerts = overlaid(settings.alerts, {"budget": budget})
    return overlaid(settings, {"step": step, "alerts": alerts})


def replayable(readings: Readings) -> tuple[Readings, list[str]]:
    """Without what would make the table of scores far larger than the history is, and with notes on that."""
    readings, notes = without_strays(readings)
    counts = np.bincount(readings.index, minlength=len(readings.series))
    if (
        np.count_nonzero(counts < NEED) > _SHORT_LIVED
        and counts.sum() < len(counts) * len(np.unique(readings.time)) / 10
    ):
        readings, note = only_series(readings, (counts >= NEED) | (np.arange(len(counts)) == counts.argmax()))
        notes += note
    return readings, notes


def run_backtest(
    readings: Readings,
    settings: EngineSettings,
    *,
    train: int | None = None,
    marks: Sequence[Mark] = (),
    scheduler: str | None = None,
    progress: Callable[[float], None] | None = None,
    save: bool = False,
) -> Backtest:
    if train is not None and train < 0:
        raise InputError(f"train: {train} is not a number of steps")
    with make_executor(scheduler) as executor:
        return replay(readings, settings, train=train, marks=marks, executor=executor, progress=progress, save=save)
