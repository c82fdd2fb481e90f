"""The engine driven over history, a block at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from connectors.errors import InputError
from connectors.readings import Readings
from monitor.alerts.alert import Alert, Mark
from monitor.engine.engine import Engine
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
    engine, judged = Engine(settings), list[Judged]()
    engine.teach, engine.record = (first, train) if train else None, lambda block: judged.append(block.compact())
    engine.set_marks(marks)
    engine.add(readings, None)

    def tell() -> None:
        if progress and judged:
            progress((int(judged[-1].time[-1]) - first) / max(last - first, 1))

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
    traces = _traces(engine, readings, judged, last)
    scores = np.full((len(snapshot.series), len(time)), np.nan, np.float32)
    for row, view in zip(scores, snapshot.series, strict=True):
        row[:] = _on_grid(traces[view.name].time, traces[view.name].score, time, view.step)
    return Backtest(
        time, _total(engine, judged, time), _alarm(kept, time), scores.T, tuple(sorted(kept, key=lambda one: one.fired)),
        traces, snapshot, taught, engine.save() if save else b"",
    )  # fmt: skip


def _traces(engine: Engine, readings: Readings, judged: Sequence[Judged], last: int) -> dict[str, Trace]:
    traces = {}
    for group in engine.groups:
        state, axis = group.state, group.axis
        start, stop = state.first, axis.row(last) + 1
        place = np.full(len(readings.series), -1, np.int32)
        place[state.members] = np.arange(len(state.members))
        own = readings if len(state.members) == len(place) else readings.take(place[readings.index] >= 0)
        observed = bin_readings(Readings((), place[own.index], own.time, own.value), group.binned(), axis, start, stop)
        results = np.full((4, *observed.shape), np.nan, np.float32)
        for block in judged:
            if block.members is state.members:
                at = np.s_[
                    axis.row(block.time[0]) - start : axis.row(block.time[-1]) + 1 - start, : block.score.shape[1]
                ]
                results[:3][:, *at], results[3][at] = block.band, block.score
        time = axis.times(start, stop)
        for j, i in enumerate(state.members):
            traces[readings.series[i].name] = Trace(time, observed[:, j], *results[:, :, j])
    for one in readings.series:
        if one.name not in traces and (trace := engine.trace(one.name)):
            traces[one.name] = trace
    return traces


def _on_grid(
    time: NDArray[np.int64], values: NDArray[np.floating], grid: NDArray[np.int64], step: int
) -> NDArray[np.floating]:
    """Each value from the row of the finer `grid` in which its own step ends: no row may know a later one."""
    if len(time) == len(grid) and time[0] == grid[0]:
        return values
    fine = int(grid[1] - grid[0]) if len(grid) > 1 else step
    return np.append(values, np.nan)[np.searchsorted(time + step, grid + fine, "right") - 1]


def _total(engine: Engine, judged: Sequence[Judged], time: NDArray[np.int64]) -> NDArray[np.float64]:
    total = np.zeros(len(time))
    for group in engine.groups:
        if blocks := [block for block in judged if block.members is group.state.members]:
            own = (
                np.concatenate(parts) for parts in zip(*((block.time, block.unrest) for block in blocks), strict=True)
            )
            total += np.nan_to_num(_on_grid(next(own), next(own), time, group.axis.step))
    return total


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
