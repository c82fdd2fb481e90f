"""The options and the output that the commands around the daemon share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from connectors.core.exceptions import InputError
from monitor.outputs.display import printable

if TYPE_CHECKING:
    from monitor.daemon.probes import Outcome

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The daemon's settings.")]
Marked = Annotated[str | None, typer.Argument(metavar="SERIES", help="A name, or a quoted pattern with * and ?.")]
Note = Annotated[str, typer.Option("--note", metavar="TEXT", help="Why, for whoever lists the marks.")]
Listing = Annotated[bool, typer.Option("--list", help="Show the marks instead.")]
Undo = Annotated[bool, typer.Option("--undo", help="Remove the mark that was last made on SERIES instead.")]


def required(series: str | None) -> str:
    if not series:
        raise InputError("name a series, or a pattern such as 'ridge/*'; --list shows the marks")
    return series


def at_most_one(given: dict[str, object]) -> None:
    if len(chosen := [option for option, value in given.items() if value]) > 1:
        raise InputError(f"{' and '.join(chosen)} cannot be combined")


def show_outcomes(outcomes: Sequence["Outcome"], success: str) -> None:
    """A line for each server tried. Exits 1 if any failed."""
    for name, ok, detail in outcomes:
        print(printable(f"{success if ok else 'FAILED':7}{name}" + (f": {detail}" if detail else "")))
    if not all(one.ok for one in outcomes):
        raise typer.Exit(1)
