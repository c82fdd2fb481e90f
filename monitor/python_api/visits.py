"""The `visits` keyword."""

from os import PathLike
from pathlib import Path
from typing import Any

from connectors.core.exceptions import InputError
from connectors.tables.cells import TableError
from monitor.alerts.alert import Mark
from monitor.analysis.common.visits import frame_visits, marks_for, unmatched_note
from monitor.python_api.data import Given
from monitor.python_api.frames import accept
from monitor.python_api.keywords import Options


def given_marks(given: Given, visits: Any, options: Options) -> tuple[list[Mark], list[str]]:
    """The config's stored marks and the visits of a file or frame, with a note on those that name no series."""
    if visits is None or isinstance(visits, str | PathLike):
        return marks_for(given.inputs, None if visits is None else Path(visits), options.table)
    try:
        listed = frame_visits(accept(visits)[0], given.inputs.settings.timezone)
    except TableError as error:
        raise InputError(f"visits: {error.cause}" + (f", in row {error.line}" if error.line else "")) from None
    names = [one.name for one in given.inputs.readings.series]
    return [*marks_for(given.inputs, None, options.table)[0], *listed], unmatched_note(listed, names)
