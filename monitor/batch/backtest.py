"""The daemon's engine over history."""

from collections.abc import Callable, Sequence

from connectors.errors import InputError
from connectors.readings import Readings
from monitor.alerts.alert import Mark
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings
from monitor.engine.views import Backtest
from monitor.executors import make_executor
from monitor.validation import overlaid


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
