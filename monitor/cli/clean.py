"""`grangerd clean`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from connectors.core.exceptions import InputError
from connectors.tables.settings import TableSettings
from monitor.cli.options import Files, From, StoredConfig, To, Visits, progress, show_notes, table_options


@table_options
def clean(
    table: TableSettings,
    files: Files = None,
    config: StoredConfig = None,
    start: From = None,
    end: To = None,
    visits: Visits = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to stdout.")] = None,
    wide: Annotated[
        bool, typer.Option("--wide", help="A row per time, and each series' estimates in a column.")
    ] = False,
    form: Annotated[
        Literal["csv", "parquet"] | None, typer.Option("--format", help="Default: parquet if --out ends so, else csv.")
    ] = None,
) -> None:
    """Flag every reading, and estimate the bad and missing ones.

    The CSV has time, series, value, flag, reason, estimate, low and high. Flags are QARTOD's: 1 pass, 2 not evaluated,
    3 suspect, 4 fail, 9 missing. Low to high is a 95% interval. What was read or stored is never changed.

    Example: grangerd clean loggers/*.csv --visits visits.csv --out clean.csv
    """
    if form == "parquet" and out is None and sys.stdout.isatty():
        raise InputError("Parquet is not for a terminal: give --out FILE")

    from monitor.allocator import keep_freed
    from monitor.analysis.clean.output import is_parquet, long_table, wide_table, write_table
    from monitor.analysis.clean.run import clean_readings
    from monitor.analysis.common.folders import check_file, writing_to
    from monitor.analysis.common.job_inputs import load
    from monitor.analysis.common.visits import marks_for

    keep_freed()
    if out:
        check_file(out, [*(files or ()), *filter(None, (config, visits))])
    inputs = load(files, config, start, end, table, with_bad=True)
    marks, notes = marks_for(inputs, visits, table)
    show_notes([*inputs.notes, *notes])
    with progress("Cleaning") as update:
        series = clean_readings(inputs.readings, inputs.settings, marks, update).series
    parquet = form == "parquet" if form or not out else is_parquet(out)
    result = wide_table(series) if wide else long_table(series)
    if out is None:
        write_table(result, sys.stdout.buffer, parquet=parquet, wide=wide)
        sys.stdout.buffer.flush()
        return
    with writing_to(out), out.open("wb") as target:
        write_table(result, target, parquet=parquet, wide=wide)
