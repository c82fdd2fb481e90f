"""The daemon's engine over history."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from connectors.errors import InputError
from connectors.readings import Readings
from connectors.tables.read import frame_readings, read_readings
from connectors.tables.settings import TableSettings
from monitor.alerts.alert import Mark
from monitor.batch.backtest_outputs import prepare_folder, write_outputs
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings
from monitor.engine.views import Backtest
from monitor.executors import make_executor
from monitor.validation import overlaid


def backtest(
    data: Any,
    *,
    train: int | None = None,
    step: str | None = None,
    budget: float | None = None,
    timezone: str | None = None,
    out: str | PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Backtest:
    """Replay history and return the scores and alerts that the daemon would have given.

    `data` is a path, a list of paths, a pandas or polars frame, or a 2-D array with a row per step. The first `train`
    steps only teach. `step` is a duration such as "5m", and `budget` the false alerts allowed per 100 series per
    week. With `out`, the files of `grangerd backtest` are written to that folder. Bad input raises a ValueError.
    """
    settings = adjusted(EngineSettings(), step=step, budget=budget, timezone=timezone)
    given = data if isinstance(data, list | tuple) else [data]
    files = [Path(one) for one in given if isinstance(one, str | PathLike)]
    if out:
        prepare_folder(Path(out), files)
    table = TableSettings(timezone=timezone)
    readings, notes = read_readings(files, table) if files else (frame_readings(data, table), [])
    result = run_backtest(readings, settings, train=train, scheduler=scheduler)
    if out:
        write_outputs(result, Path(out), files, settings, notes)
    return result


def adjusted(
    settings: EngineSettings, *, step: str | None, budget: float | None, timezone: str | None = None
) -> EngineSettings:
    """`settings` with those of the options that are given."""
    alerts = overlaid(settings.alerts, {"budget": budget})
    return overlaid(settings, {"step": step, "timezone": timezone, "alerts": alerts})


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
    if not len(readings):
        raise InputError("there are no readings")
    if train is not None and train < 0:
        raise InputError(f"train: {train} is not a number of steps")
    with make_executor(scheduler) as executor:
        return replay(readings, settings, train=train, marks=marks, executor=executor, progress=progress, save=save)
