"""`grangerd export`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from connectors.tables.settings import TableSettings
from monitor.cli.options import Files, From, StoredConfig, To, show_notes, table_options


@table_options
def export(
    table: TableSettings,
    files: Files = None,
    config: StoredConfig = None,
    start: From = None,
    end: To = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to stdout.")] = None,
) -> None:
    """Write the readings as parsed, as CSV with the columns time, series and value.

    Example: grangerd export logger.dat --timezone Europe/Berlin
    """
    from monitor.batch.export import write_readings
    from monitor.batch.inputs import load

    inputs = load(files, config, start, end, table)
    show_notes(inputs.notes)
    write_readings([inputs.readings], out or sys.stdout.buffer)
