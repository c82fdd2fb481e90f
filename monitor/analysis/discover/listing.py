"""What a source holds: each series' type, rhythm and quality, as a listing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from connectors.core.readings import Readings
from connectors.core.series import Kind, Series
from connectors.core.times import format_duration
from monitor.analysis.common.aligning import aligned
from monitor.analysis.proximity.attribute_types import attribute_type
from monitor.grid.cadence import by_series, cadence, step_for
from monitor.models.data.gaps import HUGE, plausible_range, spikes
from monitor.models.data.kinds import infer_kind


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    name: str
    kind: Kind
    attribute: str
    """nominal, binary, asymmetric binary, interval, ratio or cyclical."""
    unit: str
    cadence: int | None
    readings: int
    missing: float
    """The share of readings that its cadence promised and that did not come."""
    duplicates: int
    outliers: int
    constant: bool
    bad: int
    """Readings that their source marked as bad."""

    @property
    def quality(self) -> str:
        faults = [
            f"{self.missing:.0%} missing" * (self.missing >= 0.005),
            f"{self.duplicates} duplicate" * bool(self.duplicates),
            f"{self.outliers} outlying" * bool(self.outliers),
            f"{self.bad} marked bad" * bool(self.bad),
            "constant" * self.constant,
        ]
        return ", ".join(filter(None, faults)) or ("ok" if self.readings > 1 else "too few to tell")


def profiles(readings: Readings) -> list[Profile]:
    """Of the series that have readings."""
    bad = np.zeros(len(readings), bool) if readings.bad is None else readings.bad
    return [
        _profile(series, readings.time[own], readings.value[own], bad[own])
        for series, own in zip(readings.series, by_series(readings), strict=True)
        if len(own)
    ]


def _profile(series: Series, time: NDArray[np.int64], values: NDArray[np.float64], bad: NDArray[np.bool_]) -> Profile:
    last_at_its_time = np.append(np.diff(time) > 0, True)
    time, good = time[last_at_its_time], values[last_at_its_time & ~bad]
    sane = good[np.abs(good) < HUGE]
    kind = "state" if series.states else series.kind or infer_kind(sane, series.name, series.unit)
    step = step_for(gap) if (gap := cadence(time)) > 0 else None
    absent = np.maximum(np.rint(np.diff(time) / step) - 1, 0).sum() if step else 0
    return Profile(
        name=series.name,
        kind=kind,
        attribute=_attribute(series, kind, sane),
        unit=series.unit,
        cadence=step,
        readings=len(time),
        missing=float(absent / (absent + len(time))),
        duplicates=len(values) - len(time),
        outliers=len(good) - len(sane) + _outliers(kind, sane),
        constant=len(good) > 2 and bool(good.min() == good.max()),
        bad=len(time) - len(good),
    )


def _attribute(series: Series, kind: Kind, values: NDArray[np.float64]) -> str:
    if kind == "binary" and len(values) >= 20 and values.mean() < 0.2:
        return "asymmetric binary"
    return attribute_type(replace(series, kind=kind), values)


def _outliers(kind: Kind, values: NDArray[np.float64]) -> int:
    """Those that the models would leave out as glitches."""
    if kind not in ("gauge", "count", "counter") or not len(values):
        return 0
    low, high = plausible_range(np.sort(values), kind == "count")
    usual = values[(values >= low) & (values <= high)]
    spiky = kind == "gauge" and len(usual) > 20 and usual.std() > 0
    return len(values) - len(usual) + (int(spikes(usual / usual.std()).sum()) if spiky else 0)


def listing(found: Sequence[Profile], excluded: Iterable[str] = ()) -> list[str]:
    """An aligned table, a line per series."""
    left_out = set(excluded)
    rows = [("series", "kind", "type", "unit", "every", "readings", "quality")]
    for one in found:
        every = format_duration(one.cadence) if one.cadence else "-"
        quality = one.quality if one.readings else "retained only"
        quality += "; excluded as a diagnostic" * (one.name in left_out)
        rows.append((one.name, one.kind, one.attribute, one.unit or "-", every, str(one.readings), quality))
    return aligned(rows, widest=80)
