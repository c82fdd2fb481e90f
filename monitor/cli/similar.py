"""`grangerd similar`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast, get_args

import typer
from typer import Option

from connectors.core.exceptions import InputError
from connectors.tables.settings import TableSettings
from monitor.analysis.proximity.measures import Measure
from monitor.cli.options import From, StoredConfig, To, duration, progress, show_notes, table_options
from monitor.outputs.display import number, printable

if TYPE_CHECKING:
    from monitor.analysis.similar import Ranking

_MEASURES = ", ".join(get_args(Measure)) + " or all"


@table_options
def similar(
    table: TableSettings,
    arguments: Annotated[list[str], typer.Argument(metavar="[FILE...] SERIES", help="The files, then a series' name.")],
    measure: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"{_MEASURES}. Repeatable; the first ranks.")
    ] = None,
    deseason: Annotated[bool, Option("--deseason", help="Remove daily and weekly cycles first.")] = False,
    raw: Annotated[bool, Option("--raw", help="Take distances in the series' own units, not in z-scores.")] = False,
    half_life: Annotated[str | None, Option(metavar="DURATION", help="Halve the weight of steps this old.")] = None,
    top: Annotated[int, Option(metavar="N", min=0, help="How many to list; 0 for all.")] = 20,
    format: Annotated[Literal["table", "json"], Option(help="How to print the ranking.")] = "table",
    config: StoredConfig = None,
    start: From = None,
    end: To = None,
) -> None:
    """Rank the other series by their proximity to one.

    \b
    measure         closest   suits
    correlation     1 or -1   numbers and switches
    manhattan, euclidean, chebyshev, mahalanobis
                    0         numbers and switches
    cosine          1         numbers with a true zero, unlike °C or pH
    matching        1         two series of states, or two switches
    gower           1         two series of the same type
    jaccard         1         what is present or absent, such as rain
    information     highest   any two series
    mic             1         numbers, in any relation

    --half-life does not affect chebyshev, mahalanobis, information or mic.

    Example: grangerd similar stations.csv north/temperature --measure mic --deseason
    """
    asked = [name.lower() for name in measure or ()]
    if unknown := [name for name in asked if name not in (*get_args(Measure), "all")]:
        raise InputError(f"--measure: {unknown[0]!r} is none of {_MEASURES}")
    halving = duration("--half-life", half_life) if half_life else None
    *files, name = arguments
    if not files and not config:
        raise InputError("name the files and then the series, or give --config and the series")
    from monitor.analysis.common.job_inputs import load
    from monitor.analysis.common.series_settings import configured
    from monitor.analysis.similar import rank_similar
    from monitor.grid.table import to_table

    inputs = load([Path(file) for file in files], config, start, end, table, untimed=True, skip_ignored=True)
    show_notes(inputs.notes)
    with progress("Comparing") as update:
        ranking = rank_similar(
            to_table(
                configured(inputs.readings, inputs.settings),
                inputs.settings.step,
                inputs.settings.timezone,
                around=name,
            ),
            name,
            [cast(Measure, one) for one in asked if one != "all"],
            every_measure="all" in asked,
            deseason=deseason,
            raw=raw,
            half_life=halving,
            progress=update,
        )
    show_notes(ranking.notes)
    del ranking.matches[top or len(ranking.matches) :]
    typer.echo(json.dumps(asdict(ranking), indent=1) if format == "json" else _as_table(ranking))


def _as_table(ranking: "Ranking") -> str:
    rows = [["series", *ranking.measures, "steps"]]
    for one in ranking.matches:
        name = printable(one.series)
        rows.append([name, *(number(score and round(score, 6), 3) for score in one.scores.values()), f"{one.steps:,}"])
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows)
