"""Each series' state at the end of a period, and how much it needs a visit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from math import nan
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.times import DAY
from monitor.alerts.alert import Alert, Mark
from monitor.analysis.backtest.run import replayable
from monitor.analysis.clean.corrections import FoundFault
from monitor.analysis.clean.ongoing.hourly import Hourly, spread
from monitor.analysis.clean.ongoing.offsets import offsets
from monitor.analysis.clean.ongoing.response import distortions
from monitor.analysis.clean.reasons import FAIL, MISSING, SUSPECT, Reason
from monitor.analysis.clean.run import Cleaned, CleanSeries, clean_readings
from monitor.analysis.health.advice import Condition, advice, need
from monitor.analysis.health.drift import Drift, drift_of
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings
from monitor.engine.views import Trace
from monitor.grid.strays import without_strays
from monitor.tuning import LONGEST_BLOCK, SHORTEST_DAY


@dataclass(frozen=True, slots=True, kw_only=True)
class SeriesHealth:
    """Shares are of the period, and the rest is as at its end. Numbers are NaN where there is none."""

    month: str
    """Such as 2026-06; empty for the whole record."""
    series: str
    availability: float
    flagged: float
    in_alert: float
    offset: float
    offset_low: float
    offset_high: float
    since: int | None
    advice: str
    need: float
    """By which the rows are ordered. From 1, a visit is advised."""


@dataclass(frozen=True, slots=True)
class Health:
    rows: tuple[SeriesHealth, ...]
    """For the whole record, the neediest first."""
    months: tuple[SeriesHealth, ...]
    """The same month by month, if that was asked for."""
    cleaned: Cleaned
    alerts: tuple[Alert, ...]
    """What the daemon would have raised."""
    left_out: list[str]
    """Notes on the readings that are dated far from the rest, and on outages of the whole network."""


def assess(
    readings: Readings,
    settings: EngineSettings,
    marks: Sequence[Mark] = (),
    *,
    monthly: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> Health:
    readings, left_out = without_strays(readings)
    first, stop = int(readings.time.min()), int(readings.time.max()) + 1
    periods = [("", first, stop), *(_months(first, stop, settings.timezone) if monthly else ())]
    found: dict[tuple[str, int], tuple[Drift | None, FoundFault | None]] = {}

    def measure(hourly: Hourly, series: dict[int, CleanSeries]) -> None:
        for end in {end for *_, end in periods if hourly.hours(end)}:
            changes, distorted = offsets(hourly, end), distortions(hourly, end)
            for j in series.keys() & hourly.judged:
                drift = drift_of(hourly, j, series[j], changes.get(j), end)
                found[series[j].series.name, end] = drift, distorted.get(j)

    cleaned = clean_readings(readings, settings, marks, lambda share: progress(share / 3), measure)
    alerts: tuple[Alert, ...] = ()
    traces: dict[str, Trace] = {}
    if len(good := readings.good()):
        live = replayable(good)[0]
        watched = replay(live, settings, marks=marks, progress=lambda share: progress((1 + 2 * share) / 3))
        alerts, traces = watched.alerts, watched.traces
    tables, outages = [], _outages(cleaned.series, readings.time)
    if (share := np.diff(outages)[::2].sum() / (stop - first)) >= 0.01:
        left_out = [*left_out, f"all devices were silent together for {share:.0%} of the time: no sensor is blamed"]
    for month, start, end in periods:
        rows = []
        for one in (one for one in cleaned.series if one.time[0] < end):
            name = one.series.name
            condition = _condition(one, (start, end), outages, *found.get((name, end), (None, None)))
            share, since = _in_alert(name, alerts, start, end)
            condition = replace(condition, score=_late_score(traces.get(name), end, one.step), alert_since=since)
            rows.append(_row(one, condition, month, share, settings.timezone))
        tables.append(sorted(rows, key=lambda row: (-row.need, row.series)))
    return Health(tuple(tables[0]), tuple(row for rows in tables[1:] for row in rows), cleaned, alerts, left_out)


def _months(first: int, stop: int, timezone: str) -> list[tuple[str, int, int]]:
    zone = ZoneInfo(timezone)
    ends = [datetime.fromtimestamp(time / 1000, zone) for time in (first, stop - 1)]
    counts = range(12 * ends[0].year + ends[0].month - 1, 12 * ends[1].year + ends[1].month + 1)
    return [
        (f"{start:%Y-%m}", max(round(start.timestamp() * 1000), first), min(round(end.timestamp() * 1000), stop))
        for start, end in pairwise(datetime(count // 12, count % 12 + 1, 1, tzinfo=zone) for count in counts)
    ]


def _outages(series: Sequence[CleanSeries], time: NDArray[np.int64]) -> NDArray[np.int64]:
    """The start and the end, in turn, of each time in which two or more devices should have reported, and none did."""
    steps = {one.series.device: one.step for one in sorted(series, key=lambda one: -one.step)}
    if len(steps) < 2:
        return time[:0]
    time = np.unique(time)
    long = np.flatnonzero(np.diff(time) > 2 * sorted(steps.values())[1])
    return np.column_stack([time[long], time[long + 1]]).ravel()


def _row(one: CleanSeries, own: Condition, month: str, in_alert: float, zone: str) -> SeriesHealth:
    words, since = advice(own, one.series.unit, zone)
    size, reach = (own.drift.size, own.drift.reach) if own.drift and own.silent_since is None else (nan, nan)
    return SeriesHealth(
        month=month, series=one.series.name, availability=own.availability, flagged=own.flagged, in_alert=in_alert,
        offset=size, offset_low=size - reach, offset_high=size + reach, since=since, advice=words, need=need(own),
    )  # fmt: skip


def _condition(
    one: CleanSeries,
    period: tuple[int, int],
    outages: NDArray[np.int64],
    drift: Drift | None,
    distortion: FoundFault | None,
) -> Condition:
    first, stop = np.searchsorted(one.time, period).tolist()
    time, reason, flag = one.time[:stop], one.reason[:stop], one.flag[first:stop]
    sent = flag != MISSING
    availability = float(sent.mean()) if len(sent) else nan
    read = np.flatnonzero(reason != Reason.MISSING)
    if not len(read):
        return Condition(availability=availability)
    # Silent for longer than it usually is.
    silent = stop - 1 - read[-1] > max(2 * np.quantile(np.diff(read, prepend=-1), 0.999), 3)
    failing = reason[read] >= Reason.SPIKE
    run = int(np.argmin(np.r_[failing[::-1], False]))
    last, lately = int(time[read[-1]]), read >= max(first, stop - max((stop - first) // 4, 500))
    fault = next((fault for fault in one.faults if fault.start <= last < fault.stop + 3 * one.step), None)
    if distortion and (not fault or fault.reason in (Reason.ASTRAY, distortion.reason)):
        fault = distortion
    if any(visit.start >= time[read[-max(run, 1)]] for visit in one.visits if visit.start <= time[-1]):
        run = 0
    due = sent[sent | (np.searchsorted(outages, time[first:]) % 2 == 0)]
    return Condition(
        availability=availability,
        missed=float(1 - due.mean()) if len(due) else 0.0,
        flagged=float(np.isin(flag[sent], (SUSPECT, FAIL)).mean()) if sent.any() else nan,
        silent_since=last if silent else None,
        failing=(Reason(reason[read[-1]]), int(time[read[-run]])) if run >= 6 else None,
        fault=fault,
        drift=drift,
        glitches=float(failing[lately].mean()) if lately.any() else 0.0,
        spread=spread(one.value[:stop][reason < Reason.SPIKE], _day(one.step)),
        evaluated=not (reason[read] == Reason.TOO_FEW).any(),
    )


def _day(step: int) -> int:
    """In rows."""
    return min(max(DAY // step, SHORTEST_DAY), LONGEST_BLOCK)


def _late_score(trace: Trace | None, end: int, step: int) -> float:
    """The geometric mean of a day's worth of scores before `end`."""
    scores = trace.score[(trace.time < end) & (trace.score > 0)][-_day(step) :] if trace else np.empty(0)
    return float(np.exp(np.log(scores).mean())) if len(scores) else nan


def _in_alert(name: str, alerts: Sequence[Alert], start: int, stop: int) -> tuple[float, int | None]:
    """The share of the period, and the onset of the alert that is open at its end."""
    total, reached, since = 0, start, None
    for alert in alerts:
        if alert.kind not in ("silent", "limit") and name in alert.covered:
            end = min(alert.left.get(name) or alert.resolved or stop, stop)
            total, reached = total + max(end - max(alert.fired, reached), 0), max(reached, end)
            since = alert.since if alert.fired < end == stop else since
    return total / (stop - start), since
