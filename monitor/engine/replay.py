"""The engine driven over history, a block at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from connectors.errors import InputError
from connectors.readings import Readings
from monitor.alerts.alert import Alert, Mark
from monitor.engine.engine import Engine
from monitor.engine.group import Group
from monitor.engine.judge import Judged
from monitor.engine.refit import Refit
from monitor.engine.settings import EngineSettings
from monitor.engine.views import Backtest, Trace
from monitor.grid.axis import Axis
from monitor.grid.binning import bin_readings, in_time_order
from monitor.grid.cadence import cadences, common_step, origin_for
from monitor.grid.table import check_size


def drive(
    engine: Engine, now: int | None, executor: Executor | None = None, tell: Callable[[], None] | None = None
) -> list[Alert]:
    """Advance as far as the readings go, waiting for each refit. Returns the alerts' changes."""
    changes = []
    while True:
        changes += engine.advance(now)
        refits = [] if engine.busy else engine.requests()
        for refit, result in zip(refits, (executor.map if executor else map)(Refit.run, refits), strict=True):
            engine.apply(refit, result)
        if tell:
            tell()
        if not engine.busy:
            return changes


def replay(
    readings: Readings,
    settings: EngineSettings,
    *,
    train: int | None = None,
    marks: Sequence[Mark] = (),
    executor: Executor | None = None,
    progress: Callable[[float], None] | None = None,
    save: bool = False,
) -> Backtest:
    """The first `train` rows only teach; without it, judging starts as soon as there is enough to go on."""
    if not len(readings):
        raise InputError("there are no readings")
    readings = in_time_order(readings)
    first, last = int(readings.time[0]), int(readings.time[-1])
    head = readings.take(slice(200 * len(readings.series)))
    step = settings.step or common_step(cadences(head))
    check_size(first, last, step, len(readings.series))
    engine, record = Engine(settings), _Record(last)
    engine.teach, engine.record = (first, train) if train else None, record.add
    engine.set_marks(marks)
    engine.add(readings, None)

    def tell() -> None:
        if progress and record.reached:
            progress((record.reached - first) / max(last - first, 1))

    alerts = {alert.key: alert for alert in (*drive(engine, None, executor, tell), *engine.open_alerts)}
    axis = min(
        (group.axis for group in engine.groups),
        key=lambda one: one.step,
        default=Axis(step, origin_for(head.time, step)),
    )
    check_size(first, last, axis.step, len(readings.series))
    time = axis.times(axis.row(first), axis.row(last) + 1)
    taught = min(
        (group.axis.time(group.state.teach_until) for group in engine.groups), default=int(time[-1]) + axis.step
    )
    kept = [one for one in alerts.values() if not train or one.resolved is None or one.resolved > taught]
    snapshot = engine.snapshot()
    column = {view.name: j for j, view in enumerate(snapshot.series)}
    oddness, unrest, evidence = (
        np.full((len(time), len(column)), np.nan, np.float32),
        np.zeros(len(time)),
        np.full(len(time), np.nan),
    )
    traces: dict[str, Trace] = {}
    for group in engine.groups:
        traces |= (own := record.traces(group, readings))
        (score, odd), total = record.on_grid(group, time, axis.step)
        oddness[:, [column[name] for name in own]] = odd
        unrest, evidence = unrest + total, np.fmax(evidence, np.fmax.reduce(score, axis=1))
    traces |= {name: trace for name in column if name not in traces and (trace := engine.trace(name))}
    kept.sort(key=lambda one: (one.fired, one.series))
    saved = engine.save() if save else b""
    return Backtest(time, unrest, _alarm(kept, time), oddness, tuple(kept), traces, snapshot, taught, saved, evidence)


class _Record:
    """What the engine made of each row, by group."""

    def __init__(self, last: int) -> None:
        self._last = last
        self._results: dict[Group, NDArray[np.float32]] = {}
        self._unrest: dict[Group, NDArray[np.float64]] = {}
        self.reached = 0

    def add(self, group: Group, judged: Judged) -> None:
        start = group.axis.row(judged.time[0]) - group.axis.row(self._last) - 1
        results, rows = self.results(group), slice(start, start + len(judged.time) or None)
        results[:3, rows], results[3, rows], results[4, rows] = judged.band, judged.score, judged.oddness
        self._unrest[group][rows], self.reached = judged.unrest, int(judged.time[-1])

    def time(self, group: Group) -> NDArray[np.int64]:
        return group.axis.times(group.state.first, group.axis.row(self._last) + 1)

    def results(self, group: Group) -> NDArray[np.float32]:
        """Expected, low, high, score and oddness, up to the last row. Grows when series join."""
        shape = (5, group.axis.row(self._last) + 1 - group.state.first, len(group.state.members))
        old = self._results.get(group, np.empty((5, 0, 0), np.float32))
        if old.shape != shape:
            self._results[group] = np.full(shape, np.nan, np.float32)
            self._results[group][:, shape[1] - old.shape[1] :, : old.shape[2]] = old
            self._unrest[group] = np.pad(self._unrest.get(group, np.empty(0)), (shape[1] - old.shape[1], 0))
        return self._results[group]

    def traces(self, group: Group, readings: Readings) -> dict[str, Trace]:
        members, time, results = group.state.members, self.time(group), self.results(group)
        place = np.full(len(readings.series), -1, np.int32)
        place[members] = np.arange(len(members))
        own = readings if len(members) == len(place) else readings.take(place[readings.index] >= 0)
        first = group.state.first
        observed = bin_readings(
            Readings((), place[own.index], own.time, own.value), group.state.kinds, group.axis, first, first + len(time)
        )
        return {readings.series[i].name: Trace(time, observed[:, j], *results[:4, :, j]) for j, i in enumerate(members)}

    def on_grid(
        self, group: Group, grid: NDArray[np.int64], step: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """Scores and oddness, and the unrest, each from the row of `grid` in which its own step ends.

        No row may know a later one, also where a group's step is longer than the grid's.
        """
        results, time = self.results(group)[3:], self.time(group)
        if len(time) == len(grid) and time[0] == grid[0]:
            return results, self._unrest[group]
        rows = np.searchsorted(time + group.axis.step, grid + step, "right") - 1
        return np.where(rows[:, None] >= 0, results[:, rows], np.nan), self._unrest[group][rows] * (rows >= 0)


def _alarm(alerts: Sequence[Alert], time: NDArray[np.int64]) -> NDArray[np.bool_]:
    alarm = np.zeros(len(time), bool)
    for alert in alerts:
        if alert.kind != "silent":
            alarm[
                np.searchsorted(time, alert.fired) : None
                if alert.resolved is None
                else np.searchsorted(time, alert.resolved)
            ] = True
    return alarm
