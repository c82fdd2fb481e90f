"""The engine driven over history, a block at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from monitor.alerts.alert import Alert, Mark
from monitor.engine.engine import Engine
from monitor.engine.group import Group
from monitor.engine.refit import Refit
from monitor.engine.settings import EngineSettings
from monitor.engine.views import Backtest, Scored, Trace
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
    readings = in_time_order(readings.good())
    first, last = int(readings.time[0]), int(readings.time[-1])
    head = readings.take(slice(200 * len(readings.series)))
    step = settings.step or common_step(cadences(head))
    check_size(first, last, step, len(readings.series))
    engine, record = Engine(settings), _Record()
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
    scores, misfit = np.full((len(time), len(column)), np.nan, np.float32), np.zeros(len(time))
    traces: dict[str, Trace] = {}
    for group in engine.groups:
        own, total = record.traces(group, readings, last)
        # No row may know a later one, also where a group's step is longer than the grid's.
        rows = np.searchsorted(next(iter(own.values())).time + group.axis.step, time + axis.step, "right") - 1
        known = int(np.searchsorted(rows, 0))
        for name, trace in own.items():
            scores[known:, column[name]] = trace.score[rows[known:]]
        misfit[known:] += total[rows[known:]]
        traces |= own
    traces |= {name: rest for name in column if name not in traces and (rest := engine.trace(name))}
    return Backtest(
        time=time,
        score=misfit,
        alarm=_alarm(kept, time),
        series_scores=scores,
        alerts=tuple(sorted(kept, key=lambda one: (one.fired, one.series))),
        traces=traces,
        snapshot=snapshot,
        taught_until=taught,
        saved=engine.save() if save else b"",
        evidence=np.fmax.reduce(scores, axis=1).astype(np.float64),
    )


class _Record:
    """What the engine made of each row."""

    def __init__(self) -> None:
        self._parts: dict[str, list[tuple[int, NDArray[np.float32], NDArray[np.float64] | None]]] = {}
        self.reached = 0

    def add(self, scored: Scored) -> None:
        """A group is known by its first series, since others may join it."""
        results = np.array([scored.expected, scored.low, scored.high, scored.score, scored.flag], np.float32)
        self._parts.setdefault(scored.names[0], []).append((int(scored.time[0]), results, scored.misfit))
        self.reached = int(scored.time[-1])

    def traces(self, group: Group, readings: Readings, last: int) -> tuple[dict[str, Trace], NDArray[np.float64]]:
        """Those of the group's series up to the time `last`, and its misfit."""
        members, first, stop = group.state.members, group.state.first, group.axis.row(last) + 1
        names, time = [readings.series[i].name for i in members], group.axis.times(first, stop)
        results, misfit = np.full((5, len(members), len(time)), np.nan, np.float32), np.zeros(len(time))
        for start, part, total in self._parts.pop(names[0], []):
            rows = slice(group.axis.row(start) - first, group.axis.row(start) - first + part.shape[1])
            results[:, : part.shape[2], rows], misfit[rows] = part.mT, total
        place = np.full(len(readings.series), -1, np.int32)
        place[members] = np.arange(len(members))
        own = readings if len(members) == len(place) else readings.take(place[readings.index] >= 0)
        observed = bin_readings(
            Readings((), place[own.index], own.time, own.value), group.state.kinds, group.axis, first, stop
        )
        (expected, low, high, score), flags = results[:4], np.nan_to_num(results[4]).astype(np.uint8)
        own_traces = (
            Trace(time, observed[:, j], expected[j], low[j], high[j], score[j], flags[j]) for j in range(len(names))
        )
        return dict(zip(names, own_traces, strict=True)), misfit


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
