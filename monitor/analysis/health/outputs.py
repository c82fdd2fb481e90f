"""The health table as text, CSV and JSON, and the report with its plots."""

import json
from collections.abc import Sequence
from io import BytesIO
from math import floor, isfinite, log10
from pathlib import Path

import numpy as np
import polars as pl

from connectors.core.times import iso
from connectors.tables.write import write_csv
from monitor.alerts.alert import Mark
from monitor.analysis.clean.reasons import FAIL, WORDS, Reason
from monitor.analysis.clean.run import CleanSeries
from monitor.analysis.common.aligning import aligned
from monitor.analysis.common.folders import writing_to
from monitor.analysis.health.assessment import Health, SeriesHealth
from monitor.engine.views import Trace
from monitor.outputs.display import NOTHING, moment, number
from monitor.outputs.web.pages import render
from monitor.outputs.web.plots.embedded import Plotted, embedded

COLUMNS = ("series", "availability", "flagged", "in_alert", "offset", "offset_low", "offset_high", "since", "advice")
FILES = ("report.html", "health.csv", "months.csv")
_MOST_PLOTTED = 200


def _plain(row: SeriesHealth) -> dict[str, object]:
    cells = {name: getattr(row, name) for name in ("month",) * bool(row.month) + COLUMNS}
    cells |= {name: float(f"{x:.4g}") if isfinite(x) else None for name, x in cells.items() if isinstance(x, float)}
    return cells | {"since": None if row.since is None else iso(row.since)}


def as_json(rows: Sequence[SeriesHealth]) -> str:
    return json.dumps(list(map(_plain, rows)), indent=1, ensure_ascii=False) + "\n"


def as_csv(rows: Sequence[SeriesHealth]) -> str:
    write_csv(pl.DataFrame(list(map(_plain, rows)), infer_schema_length=None), target := BytesIO())
    return target.getvalue().decode()


def _readable(row: SeriesHealth, zone: str) -> list[str]:
    shares = (f"{share:.1%}" if isfinite(share) else NOTHING for share in (row.availability, row.flagged, row.in_alert))
    width = row.offset_high - row.offset_low
    digits = 1 - floor(log10(width)) if width > 0 else 6  # no more than the interval bears out
    offsets = (number(round(one, digits) + 0.0, 4) for one in (row.offset, row.offset_low, row.offset_high))
    return [*[row.month] * bool(row.month), row.series, *shares, *offsets, moment(row.since, zone)[:16], row.advice]


def as_table(rows: Sequence[SeriesHealth], zone: str) -> str:
    return "\n".join(aligned([list(_plain(rows[0])), *(_readable(row, zone) for row in rows)], ruled=True)) + "\n"


def write_report(health: Health, folder: Path, zone: str, marks: Sequence[Mark], notes: Sequence[str]) -> None:
    by_name = {one.series.name: one for one in health.cleaned.series}
    shown = {row.series: by_name[row.series] for row in health.rows[:_MOST_PLOTTED]}
    plotted = {*shown, *(name for one in shown.values() for name in one.witnesses)}
    page = render(
        "health.html",
        zone,
        rows=[(row, _readable(row, zone)) for row in health.rows],
        months=[(row, _readable(row, zone)) for row in health.months],
        shown=shown,
        words=WORDS,
        start=min(int(one.time[0]) for one in by_name.values()),
        end=max(int(one.time[-1]) for one in by_name.values()),
        notes=notes,
        plot_data=embedded({name: _plotted(by_name[name]) for name in sorted(plotted)}, health.alerts, marks),
    )
    with writing_to(folder):
        (folder / FILES[0]).write_text(page, "utf-8")
        (folder / FILES[1]).write_text(as_csv(health.rows), "utf-8")
        if health.months:
            (folder / FILES[2]).write_text(as_csv(health.months), "utf-8")
        else:
            (folder / FILES[2]).unlink(missing_ok=True)


def _plotted(one: CleanSeries) -> Plotted:
    """With an estimate only where it is not the value itself. Only failed readings get crosses, which would hide it."""
    estimate, low, high = (np.where(one.reason >= Reason.CALIBRATION, part, np.nan) for part in one.band)
    flag = np.where(one.flag == FAIL, one.reason, 0).astype(np.uint8)
    trace = Trace(one.time, one.value, estimate, low, high, np.full(len(one.time), np.nan), flag)
    return Plotted(trace, one.series.unit, one.series.states, WORDS)
