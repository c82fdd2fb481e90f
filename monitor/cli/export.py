"""`grangerd export`"""

import sys
from functools import partial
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
    """Write the readings as parsed. The CSV has time, series, value and, if any reading is marked bad, quality.

    Example: grangerd export logger.dat --timezone Europe/Berlin
    """
    from monitor.analysis.common.folders import check_file, writing_to
    from monitor.analysis.common.job_inputs import load
    from monitor.analysis.export import last_of_each_time, stored_blocks, write_readings

    if out:
        check_file(out, [*(files or ()), *filter(None, [config])])
    if config and not files:
        blocks = stored_blocks(config, start, end, table.timezone)
    else:
        inputs = load(files, config, start, end, table, with_bad=True)
        show_notes(inputs.notes)
        blocks = partial(iter, [last_of_each_time(inputs.readings)])
    if out is None:
        write_readings(blocks, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    with writing_to(out), out.open("wb") as target:
        write_readings(blocks, target)
