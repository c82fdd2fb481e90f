"""Reading tables written in a test, and looking at the result."""

import io
from collections import defaultdict
from textwrap import dedent

import xlsxwriter

from connectors.core.times import iso
from connectors.tables.read import read_readings
from connectors.tables.settings import TableSettings


def by_series(readings):
    """{name: [(ISO time, number or state)]}, in order of time."""
    found = defaultdict(list)
    for at, time, value in sorted(zip(readings.index, readings.time, readings.value, strict=True), key=lambda r: r[1]):
        series = readings.series[at]
        found[series.name].append((iso(time), series.states[int(value)] if series.states else float(value)))
    return dict(found)


def workbook(**sheets):
    """The bytes of an .xlsx file with these rows in each sheet. Dates and times of day become the spreadsheet's own."""
    target = io.BytesIO()
    with xlsxwriter.Workbook(target, {"in_memory": True, "default_date_format": "mm/dd/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return target.getvalue()


class Table:
    """What the reader makes of some text or bytes."""

    def __init__(self, folder, content, **settings):
        path = folder / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        self.readings, notes = read_readings([path], TableSettings(**settings))
        self.notes = "\n".join(notes)
        self.series = {one.name: one for one in self.readings.series}
        self.rows = by_series(self.readings)
        self.values = {name: [value for _, value in rows] for name, rows in self.rows.items()}
        marked = self.readings.take(slice(0) if self.readings.bad is None else self.readings.bad)
        self.bad = {name: [value for _, value in rows] for name, rows in by_series(marked).items()}
        self.times = sorted({time for rows in self.rows.values() for time, _ in rows})
