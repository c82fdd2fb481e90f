"""`grangerd export`"""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from connectors.core.exceptions import InputError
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
    from monitor.analysis.common.inputs import load
    from monitor.analysis.export import stored_blocks, write_readings

    if config and not files:
        blocks = stored_blocks(config, start, end, table.timezone)
    else:
        inputs = load(files, config, start, end, table, with_bad=True)
        show_notes(inputs.notes)
        blocks = partial(iter, [inputs.readings])
    if out is None:
        write_readings(blocks, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    try:
        if out.exists() and any(
            one.exists() and out.samefile(one) for one in [*(files or []), *filter(None, [config])]
        ):
            raise InputError(f"--out {out} is one of the files to read")
        with out.open("wb") as target:
            write_readings(blocks, target)
    except OSError as error:
        raise InputError(f"{out}: cannot write: {error.strerror}") from None
