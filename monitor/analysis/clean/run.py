"""From readings to a flag and an estimate for each, and for each step that was missed."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.exceptions import InputError
from connectors.core.readings import Readings
from connectors.core.series import Series
from monitor.alerts.alert import Mark
from monitor.analysis.clean.coded import Band, Coded
from monitor.analysis.clean.corrections import LEVELS, FoundFault, correction
from monitor.analysis.clean.filling import fill
from monitor.analysis.clean.ongoing.hourly import Hourly
from monitor.analysis.clean.ongoing.to_the_end import with_ongoing
from monitor.analysis.clean.panels import Panel, panels_of
from monitor.analysis.clean.reasons import FLAGS, SUSPECT, Reason
from monitor.analysis.clean.records import Record, missed_times, records_of
from monitor.analysis.clean.search.faults import FaultSearch
from monitor.analysis.clean.search.stretches import TESTS, Stretch, typical
from monitor.analysis.clean.side_by_side import compared
from monitor.engine.settings import EngineSettings
from monitor.grid.cadence import by_series
from monitor.grid.strays import without_strays


@dataclass(frozen=True, slots=True, kw_only=True)
class CleanSeries:
    """A row for each reading and each missed step, in time order. Numbers are NaN where there is none."""

    series: Series
    step: int
    time: NDArray[np.int64]
    position: NDArray[np.intp]
    """Of the reading in the input; -1 for a missed step."""
    value: NDArray[np.float64]
    reason: NDArray[np.uint8]
    band: Band
    faults: tuple[FoundFault, ...] = ()
    witnesses: tuple[str, ...] = ()
    visits: tuple[Mark, ...] = ()

    @property
    def flag(self) -> NDArray[np.uint8]:
        return FLAGS[self.reason]


Inspector = Callable[[Hourly, dict[int, CleanSeries]], None]
"""Is shown a panel's comparisons, and its own series by their places in it."""


@dataclass(frozen=True, slots=True)
class Cleaned:
    series: tuple[CleanSeries, ...]
    """In the order of the input."""


def clean_readings(
    readings: Readings,
    settings: EngineSettings,
    marks: Sequence[Mark] = (),
    progress: Callable[[float], None] = lambda _: None,
    each_panel: Inspector | None = None,
) -> Cleaned:
    """`each_panel` is shown every panel as soon as it is cleaned."""
    if not len(readings):
        raise InputError("there are no readings")
    timely = without_strays(readings)[0]
    if len(timely) < len(readings):
        return _with_strays(_clean(timely, settings, marks, progress, each_panel), readings, timely)
    return _clean(readings, settings, marks, progress, each_panel)


def _with_strays(cleaned: Cleaned, readings: Readings, timely: Readings) -> Cleaned:
    """With rows for the `readings` that are dated far from the `timely` ones, such as in 1970."""
    stray = (readings.time < timely.time.min()) | (readings.time > timely.time.max())
    done, places, series = {one.series.name: one for one in cleaned.series}, np.flatnonzero(~stray), []
    for described, at in zip(readings.series, by_series(readings), strict=True):
        added, nothing = at[stray[at]], np.empty(0)
        own = done.get(described.name) or CleanSeries(
            series=described, step=1, time=at[:0], position=at[:0], value=nothing, reason=np.empty(0, np.uint8),
            band=Band(nothing, nothing, nothing),
        )  # fmt: skip
        rows, value = np.searchsorted(own.time, readings.time[added]), readings.value[added]
        joined = replace(
            own,
            time=np.insert(own.time, rows, readings.time[added]),
            position=np.insert(np.where(own.position < 0, -1, places[own.position]), rows, added),
            value=np.insert(own.value, rows, value),
            reason=np.insert(own.reason, rows, Reason.STRAY_TIME),
            band=Band(*(np.insert(part, rows, value) for part in own.band)),
        )
        series += [joined] * bool(len(at))
    return replace(cleaned, series=tuple(series))


def _clean(
    readings: Readings,
    settings: EngineSettings,
    marks: Sequence[Mark],
    progress: Callable[[float], None],
    each_panel: Inspector | None,
) -> Cleaned:
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # the mean of no readings is NaN, as it should be
        records = records_of(readings, settings, marks)
        panels, span = list(panels_of(records, settings)), (int(readings.time.min()), int(readings.time.max()))
        done: dict[str, CleanSeries] = {}
        for panel in map(compared, panels):
            hourly, cleaned = _clean_panel(panel, span)
            done |= {one.series.name: one for one in cleaned.values()}
            if each_panel:
                each_panel(hourly, cleaned)
            progress(len(done) / len(records))
    return Cleaned(tuple(done[one.series.name] for one in records))


def _clean_panel(panel: Panel, span: tuple[int, int]) -> tuple[Hourly, dict[int, CleanSeries]]:
    values = panel.values()
    coded = Coded([one.series for one in panel.records], values)
    searched = FaultSearch(panel, coded, values).run()
    hourly = Hourly(panel, values, searched)
    found = with_ongoing(searched.faults, hourly, values)
    sound = values.copy()
    for j, stretches in found.items():
        for one in stretches:
            sound[j, one.start : one.stop] = np.nan
    filled = fill(coded.encode(sound), coded.by_channel(panel.allowed()), panel.clock, panel.day)
    bands, own = coded.decode(filled, sound), {}
    for j in np.flatnonzero(panel.own).tolist():
        record, weights = panel.records[j], np.abs(searched.gains[j])
        closest = [coded.encoding.series[c] for c in np.argsort(-weights)[:4] if weights[c] > 0.05]
        witnesses = tuple(dict.fromkeys(panel.records[k].series.name for k in closest))
        faults = [_mend(panel, record, one, values[j], bands[j], searched.day) for one in found[j]]
        own[j] = _by_reading(panel, record, bands[j], faults, witnesses, span)
    return hourly, own


def _mend(
    panel: Panel, record: Record, stretch: Stretch, values: NDArray[np.float64], band: Band, day: int
) -> FoundFault:
    """Name the fault in a stretch, and write its corrected values into `band` if it has any."""
    rows, reason, size = slice(stretch.start, stretch.stop), Reason.ASTRAY, np.nan
    if record.series.kind in LEVELS:
        rough = typical(np.abs(np.diff(values[max(rows.start - 5000, 0) : rows.stop + 5000])))
        estimated, ramp = Band(*(one[rows] for one in band)), stretch.test == TESTS.index("ramp")
        reason, size, mended, reach = correction(values[rows], estimated, rough, ramp=ramp, day=day)
        if mended is not None and (read := ~np.isnan(mended)).any():
            place = np.arange(len(mended))
            middle = band.estimate[rows] + np.interp(place, place[read], (mended - band.estimate[rows])[read])
            reach = np.where(read, reach, np.maximum(reach, (band.high - band.low)[rows] / 2))
            band.estimate[rows], band.low[rows], band.high[rows] = middle, middle - reach, middle + reach
    start, stop = (panel.axis.time(panel.first + row) for row in stretch[:2])
    error = float(np.nanmean(np.abs(values[rows] - band.estimate[rows])))
    return FoundFault(start, stop, reason, size * (panel.axis.step if reason == Reason.CLOCK else 1), error)


def _by_reading(
    panel: Panel,
    record: Record,
    band: Band,
    faults: list[FoundFault],
    witnesses: tuple[str, ...],
    span: tuple[int, int],
) -> CleanSeries:
    reason = record.reason.copy()
    reason[(record.measured != 0) & (FLAGS[reason] < SUSPECT) & (reason != Reason.IGNORED)] = Reason.CALIBRATION
    for fault in faults:
        own = reason[slice(*np.searchsorted(record.time, (fault.start, fault.stop)))]
        own[(own == Reason.NONE) | (own == Reason.CALIBRATION)] = fault.reason
    missed = missed_times(record, *span)
    places = np.searchsorted(record.time, missed)
    time, value = np.insert(record.time, places, missed), np.insert(record.value, places, np.nan)
    reason, measured = np.insert(reason, places, Reason.MISSING), np.insert(record.measured, places, 0)
    estimate, low, high = (value - measured + side * np.abs(measured) / 2 for side in (0, -1, 1))
    replaced = reason > Reason.CALIBRATION
    rows = panel.rows(time[replaced])
    believed = (record.value - record.measured)[record.reason <= Reason.VISIT]
    estimate[replaced], low[replaced], high[replaced] = _as_read(record, believed, Band(*(one[rows] for one in band)))
    return CleanSeries(
        series=record.series, step=record.step, time=time, position=np.insert(record.position, places, -1), value=value,
        reason=reason, band=Band(estimate, low, high), faults=tuple(faults), witnesses=witnesses,
        visits=tuple(mark for mark in record.marks if mark.action == "visit"),
    )  # fmt: skip


def _as_read(record: Record, believed: NDArray[np.float64], band: Band) -> Band:
    """The band in values that the series can take: whole counts, no negative amounts, and no false digits."""
    kind, distinct = record.series.kind, np.unique(believed)
    if record.series.states or not len(distinct):
        return band
    lowest, highest = record.settings.range or (-np.inf, np.inf)
    if kind != "angle":
        # A value at which readings pile up, such as 100% humidity, is a limit.
        piled = [np.mean(believed == end) > max(0.01, 3 / len(distinct)) for end in distinct[[0, -1]]]
        lowest = max(lowest, distinct[0] if piled[0] else 0 if distinct[0] >= 0 else -np.inf)
        highest = min(highest, distinct[-1] if piled[1] and kind != "counter" else np.inf)
    if kind == "binary":
        lowest, highest = 0, 1
    grain = float(np.quantile(np.diff(distinct), 0.1)) if len(distinct) > 1 else 0.0
    whole = kind in ("count", "binary") or (kind == "counter" and not (distinct % 1).any())
    # A bad reading that shares its step with good ones has their mean, which is no surer than the series' steps.
    least = np.where(
        band.low == band.high, 2 * typical(np.abs(np.diff(believed))) * (grain > 0), 0 if whole else grain / 2
    )
    own = (band.estimate, np.minimum(band.low, band.estimate - least), np.maximum(band.high, band.estimate + least))
    digits = 0 if whole else int(np.clip(np.ceil(-np.log10(max(grain, 1e-5 * np.ptp(distinct)))) + 1, 0, 300))
    return Band(*((one.round(digits) if grain else one).clip(lowest, highest) + 0.0 for one in own))
