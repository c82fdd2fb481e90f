"""`grangerd health`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from connectors.tables.settings import TableSettings
from monitor.cli.options import Files, From, StoredConfig, To, Visits, progress, show_notes, table_options


@table_options
def health(
    table: TableSettings,
    files: Files = None,
    config: StoredConfig = None,
    start: From = None,
    end: To = None,
    visits: Visits = None,
    form: Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="What goes to stdout.")] = "table",
    every: Annotated[Literal["month"] | None, typer.Option(help="A row for each series in each month.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write report.html and the table here.")] = None,
) -> None:
    """Say which sensors most need a visit, and why.

    Example: grangerd health loggers/*.csv --visits visits.csv --out health
    """
    from monitor.allocator import keep_freed
    from monitor.analysis.common.folders import check_folder
    from monitor.analysis.common.job_inputs import load
    from monitor.analysis.common.visits import marks_for
    from monitor.analysis.health.assessment import assess
    from monitor.analysis.health.outputs import FILES, as_csv, as_json, as_table, write_report

    keep_freed()
    inputs = load(files, config, start, end, table, with_bad=True)
    marks, notes = marks_for(inputs, visits, table)
    notes, zone = [*inputs.notes, *notes], inputs.settings.timezone
    if out:
        check_folder(out, FILES, [*(files or ()), *filter(None, [visits])])
    show_notes(notes)
    with progress("Assessing") as update:
        result = assess(inputs.readings, inputs.settings, marks, monthly=bool(every), progress=update)
    show_notes(result.left_out)
    if out:
        write_report(result, out, zone, marks, [*notes, *result.left_out])
        show_notes([f"See {out / FILES[0]}"])
    rows = result.months or result.rows
    print(as_table(rows, zone) if form == "table" else as_csv(rows) if form == "csv" else as_json(rows), end="")
