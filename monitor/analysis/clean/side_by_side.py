"""Tests on single readings that need the other series: spikes that others share, and devices that repeat themselves."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.clean.panels import Panel
from monitor.analysis.clean.reasons import Reason
from monitor.analysis.clean.smoother import local_mean

_FEWEST_STALE = 3  # series of one device
_RAREST_REPEAT = 0.02
_ROWS_A_HABIT = 500  # a device that repeats itself once in so many rows does so by nature


def compared(panel: Panel) -> Panel:
    """`panel` with its flags as the other series bear them out."""
    return _with_stale_readings(_without_shared_spikes(panel))


def _without_shared_spikes(panel: Panel) -> Panel:
    """`panel` without the flags of spikes that a related series on another device shows too, since those happened."""
    records = list(panel.records)
    spiky = [j for j, one in enumerate(records) if (one.reason == Reason.SPIKE).any()]
    if not spiky or len(records) < 2:
        return panel
    quick = np.array([own - local_mean(own, 6.0) for own in panel.values(Reason.SPIKE)])
    quick = np.nan_to_num(quick)
    for own in quick:
        own /= np.quantile(np.abs(own[own != 0]), 0.8) if own.any() else 1.0
    tame = quick.clip(-3, 3)
    tame /= np.linalg.norm(tame, axis=1, keepdims=True) + 1e-12
    devices = np.array([one.series.device for one in records])
    related = (tame @ tame.T) * (panel.allowed() & ((devices != devices[:, None]) | (devices == "")))
    for j in spiky:
        at = np.flatnonzero(records[j].reason == Reason.SPIKE)
        sizes = quick[:, panel.rows(records[j].time[at])]
        signs = np.sign(related[j]) * (np.abs(related[j]) > 0.3)
        support = (signs[:, None] * sizes * np.sign(sizes[j])).max(axis=0)
        reason = records[j].reason.copy()
        reason[at[(support > np.abs(sizes[j]) / 5) & (np.abs(sizes[j]) < 50)]] = Reason.NONE
        records[j] = replace(records[j], reason=reason)
    return replace(panel, records=tuple(records))


def _with_stale_readings(panel: Panel) -> Panel:
    """`panel` with flags where most of a device's series repeat at once: its logger sent the last readings again."""
    records, devices = list(panel.records), dict[str, list[int]]()
    for j, one in enumerate(records):
        if panel.own[j] and one.series.kind == "gauge" and not one.on_change:
            devices.setdefault(one.series.device, []).append(j)
    for members in (own for own in devices.values() if len(own) >= _FEWEST_STALE):
        device = replace(panel, records=tuple(records[j] for j in members))
        for j, stale in zip(members, _stale(device.values(Reason.FROZEN)), strict=True):
            reason = records[j].reason.copy()
            reason[stale[panel.rows(records[j].time)] & (reason == Reason.NONE)] = Reason.FROZEN
            records[j] = replace(records[j], reason=reason)
    return replace(panel, records=tuple(records))


def _stale(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Joint repeats that chance would not give once in a record of this length. `values` has a row per series."""
    steps = np.diff(values, prepend=np.nan)
    repeats, found = steps == 0, np.zeros(values.shape, bool)
    chance = np.array([np.maximum(local_mean(own, 6.0), np.nanmean(own)) for own in repeats + 0 * steps])
    surprise = np.where(repeats, -np.log(chance.clip(_RAREST_REPEAT, 1)), 0)
    many = (repeats.sum(axis=0) >= np.isfinite(steps).sum(axis=0) / 2) & ((surprise > 0.5).sum(axis=0) >= _FEWEST_STALE)
    for start, stop in np.flatnonzero(np.diff(many, prepend=False, append=False)).reshape(-1, 2).tolist():
        held = repeats[:, start:stop].all(axis=1)
        if held.sum() >= _FEWEST_STALE and surprise[held, start:stop].sum() > np.log(max(len(many), 1000)):
            found[held, start:stop] = True
    occasions = np.count_nonzero(np.diff(found.any(axis=0), prepend=False)) / 2
    return found & (occasions <= max(len(many) / _ROWS_A_HABIT, 3))
